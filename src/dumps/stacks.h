/* What a dump's stack says of who called: the application's line, and the op. */
#ifndef TPA_DUMPS_STACKS_H
#define TPA_DUMPS_STACKS_H

#include "plain.h"

#include "tpa/rules/traits.h"

/* Ids of text; 0 for none. */
typedef struct {
    uint32_t source, op;
} tpa_caller;

typedef struct {
    tpa_caller caller; /* a Python frame has a source, and a C++ frame may have an op */
    int preference;    /* as the source of its stack */
} tpa_frame_facts;

/* It keeps what it has worked out in the memos of the lists of frames, and of the frames. */
typedef struct {
    tpa_plain *data;
    const tpa_traits *traits;
    tpa_arena *arena;
    tpa_pool *texts, *frame_keys;
    TPA_VEC(tpa_frame_facts) frames;
    TPA_VEC(tpa_caller) callers;
} tpa_stack_reader;

tpa_stack_reader tpa_stack_reader_new(tpa_arena *arena, tpa_plain *data, const tpa_traits *traits,
                                      tpa_pool *texts);
/* Of the record's `frames`. */
tpa_caller tpa_caller_of(tpa_stack_reader *reader, tpa_value record);
/* Its Python frames, innermost first. */
tpa_indices tpa_python_stack_of(tpa_stack_reader *reader, tpa_value record);

#endif
