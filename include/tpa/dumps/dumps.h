/* PyTorch's memory snapshots and Flight Recorder dumps. They hold no events: each run's are gathered, and
 * give tables. */
#ifndef TPA_DUMPS_DUMPS_H
#define TPA_DUMPS_DUMPS_H

#include "tpa/read/source.h"
#include "tpa/rules/traits.h"
#include "tpa/table/report.h"

typedef struct tpa_dump tpa_dump;
typedef struct tpa_dumps tpa_dumps;

/* `traits` may be NULL for the built-in ones. */
tpa_dumps *tpa_dumps_new(const tpa_traits *traits);
/* Accepts NULL. */
void tpa_dumps_free(tpa_dumps *dumps);

/* From any thread. NULL, with nothing read, when the source is no dump. A damaged one is a dump too. */
tpa_dump *tpa_read_dump(tpa_dumps *dumps, tpa_source *source);
/* Accepts NULL. */
void tpa_dump_free(tpa_dump *dump);
/* The rank that only its name gives: `named`, which may be -1, or a number that ends a Flight Recorder's. */
int64_t tpa_rank_of_dump(const tpa_dump *dump, const char *path, int64_t named);

/* One at a time, in the order of the files. `rank` may be -1. */
void tpa_add_dump(tpa_dumps *dumps, const tpa_dump *dump, const char *path, int64_t rank);
/* A file that is named like the Flight Recorder dumps, and was not added, is of a rank whose dump is lost. */
void tpa_add_lost_dump(tpa_dumps *dumps, const char *path);

/* Sets the error only if one was left out. */
bool tpa_has_usable_dump(const tpa_dumps *dumps, tpa_error *first_failure);

/* Adds the tables and warnings to a report, before it is concluded. */
void tpa_report_dumps(tpa_dumps *dumps, bool expects_all_ranks, tpa_report *report);

#endif
