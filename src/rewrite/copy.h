/* What augmenting, merging and slicing share: the scanner's consumer that writes. */
#ifndef TPA_REWRITE_COPY_H
#define TPA_REWRITE_COPY_H

#include "tpa/base/deflate.h"
#include "tpa/rewrite/rewrite.h"

typedef struct {
    const void *context;
    /* Appends the event with its lead to `out`, and new events, each after ",\n", to `later`, by kind. Any
     * thread. */
    void (*event)(const void *context, const tpa_piece *event, tpa_text *out, tpa_text *later);
    const char *first_member; /* to put first in the document, with its comma; may be NULL */
    const char *opening; /* an event to put first, so that each copied one can follow a comma; may be NULL */
    const char *closing; /* events, each after ",\n", to put between the copied and the new; may be NULL */
    /* Gets all that was appended to `later[0]`, before it is written. May be NULL. */
    void (*revise_later)(tpa_text *text);
    /* When set, only the events are written, and this gets what was appended to `later[0]`. */
    tpa_text *notes;
    tpa_guide guide;
} tpa_editor;

/* Appends a metadata event up to the brace that opens its args. */
void tpa_open_mark(tpa_text *out, const char *name);
/* Appends ",\n" and an event that records the damage, if there is any. */
void tpa_append_damage_mark(tpa_text *out, const tpa_damage *damage);

bool tpa_copy_trace(tpa_input input, const tpa_read_options *options, const tpa_editor *editor,
                    tpa_sink *sink, tpa_error *error);

void tpa_block_pack(tpa_block *block, const tpa_sink *sink, bool with_zlib);
bool tpa_sink_write(tpa_sink *sink, const tpa_block *block, tpa_error *error);
/* Packs and writes in one go. */
bool tpa_sink_print(tpa_sink *sink, const char *text, tpa_error *error);

static inline void tpa_append_slice(tpa_text *text, tpa_slice slice)
{
    tpa_append(text, slice.at, slice.length);
}

#endif
