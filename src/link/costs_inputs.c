/* Gathering what a formula needs from the trace: an op's arguments, the tensors made in it, its forward op.
 */
#include "costs_lookup.h"
#include "tpa/link/stages.h"

typedef struct {
    int64_t sequence, start;
    const tpa_op_call *op;
} numbered_op;

struct tpa_forward_index {
    const tpa_linked *linked;
    TPA_VEC(numbered_op) ops; /* by sequence number, then start */
};

tpa_op_inputs tpa_inputs_of(const tpa_linked *linked, const tpa_op_call *op)
{
    const tpa_trace *trace = linked->trace;
    tpa_span span = {.args = op->args};
    return (tpa_op_inputs){.name = tpa_name(trace, op->name),
                           .dims = tpa_arg_text(trace, &span, TPA_ARG_DIMS),
                           .types = tpa_arg_text(trace, &span, TPA_ARG_TYPES),
                           .strides = tpa_arg_text(trace, &span, TPA_ARG_STRIDES),
                           .values = tpa_arg_text(trace, &span, TPA_ARG_VALUES),
                           .kernel = "",
                           .assumed_dtype = linked->options->dtype,
                           .is_captured = !op->number};
}

static tpa_strings recorded_allocations(tpa_arena *arena, const tpa_linked *linked, const tpa_op_call *op)
{
    const tpa_track *track = &linked->trace->tracks.items[op->track];
    int64_t end = track->ops.items[op->number - 1].span.end;
    tpa_strings allocations = {0};
    for (size_t i = op->number; i < track->ops.count && track->ops.items[i].span.start < end; i++) {
        const tpa_span *inner = &track->ops.items[i].span;
        if (tpa_equal(tpa_text_of(linked, inner->name), "aten::empty"))
            TPA_PUSH(arena, allocations, tpa_arg_text(linked->trace, inner, TPA_ARG_VALUES));
    }
    return allocations;
}

/* The first recorded call with this name and these shapes, or NULL. */
static const tpa_op_call *find_alike(const tpa_linked *source, const tpa_op_inputs *wanted)
{
    TPA_EACH (op, source->ops)
        if (op->number && tpa_equal(tpa_text_of(source, op->name), wanted->name) &&
            tpa_equal(tpa_inputs_of(source, op).dims, wanted->dims))
            return op;
    return NULL;
}

tpa_strings tpa_allocations_in(tpa_arena *arena, const tpa_linked *linked, const tpa_op_call *op)
{
    if (op->number)
        return recorded_allocations(arena, linked, op);
    const tpa_op_inputs wanted = tpa_inputs_of(linked, op);
    const tpa_captures *captures = linked->options->captures;
    const tpa_linked *source = linked;
    const tpa_op_call *recorded = find_alike(source, &wanted);
    for (size_t i = 0; !recorded && captures && i < captures->sources.count; i++) {
        source = captures->sources.items[i];
        recorded = find_alike(source, &wanted);
    }
    return recorded ? recorded_allocations(arena, source, recorded) : (tpa_strings){0};
}

static numbered_op numbered(const tpa_linked *linked, const tpa_op_call *op)
{
    if (!op->number)
        return (numbered_op){0};
    const tpa_track *track = &linked->trace->tracks.items[op->track];
    return (numbered_op){tpa_op_sequence(track, op->number - 1), track->ops.items[op->number - 1].span.start,
                         op};
}

static int by_sequence_then_start(const void *a, const void *b, const void *context)
{
    int order = tpa_by_leading_integer(a, b, context);
    return order ? order : TPA_ORDER(((const numbered_op *)a)->start, ((const numbered_op *)b)->start);
}

tpa_forward_index *tpa_index_forward_ops(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_forward_index *index = TPA_NEW(arena, tpa_forward_index, 1);
    index->linked = linked;
    TPA_EACH (op, linked->ops)
        if (numbered(linked, op).sequence)
            TPA_PUSH(arena, index->ops, numbered(linked, op));
    TPA_SORT(index->ops, by_sequence_then_start, NULL);
    return index;
}

/* Each thread numbers its ops, and recomputation runs on a thread of its own: the latest call is the one. */
const tpa_op_call *tpa_forward_op(const tpa_forward_index *index, const tpa_op_call *backward)
{
    enum { MOST_WITH_ONE_NUMBER = 64 }; /* bounds the search in a trace whose numbers repeat */
    numbered_op wanted = numbered(index->linked, backward);
    const char *name = tpa_text_of(index->linked, backward->name);
    size_t end = TPA_FIRST_ABOVE(index->ops, wanted.sequence);
    for (size_t back = 1; back <= end && back <= MOST_WITH_ONE_NUMBER; back++) {
        const numbered_op *candidate = &index->ops.items[end - back];
        const char *forward = tpa_text_of(index->linked, candidate->op->name);
        if (candidate->sequence == wanted.sequence && candidate->start < wanted.start &&
            tpa_starts_with(name, forward) && tpa_equal(name + strlen(forward), "Backward"))
            return candidate->op;
    }
    return NULL;
}
