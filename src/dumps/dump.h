/* One file's content, once its data has been let go. */
#ifndef TPA_DUMPS_DUMP_H
#define TPA_DUMPS_DUMP_H

#include "plain.h"

#include "tpa/dumps/dumps.h"
#include "tpa/import/dump_kind.h"
#include "tpa/ranks/hang.h"

struct tpa_dump {
    tpa_arena *arena;
    tpa_dump_kind kind;
    const char *failure; /* why it cannot be used; else NULL */
    tpa_report *tables;  /* of a snapshot, as rank 0 */
    /* Of a Flight Recorder dump, as rank 0. Its groups' members are still text. */
    tpa_call_log log;
    tpa_strings members;         /* beside the log's groups; NULL where not listed */
    const char *unnamed_members; /* of gloo's latest group, counted from 0; may be NULL */
};

/* Messages do not name the file. */
bool tpa_read_snapshot(tpa_dump *dump, tpa_plain *data, const tpa_traits *traits, tpa_error *error);
bool tpa_read_flight_record(tpa_dump *dump, tpa_plain *data, const tpa_traits *traits, tpa_error *error);

#endif
