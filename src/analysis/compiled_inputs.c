/* What differs between the inputs of two calls of a compiled frame. */
#include "tpa/analysis/compiled_code.h"

#include "tpa/base/text.h"

#include <string.h>

/* The innermost lists of "[[64,64],[],[32,64]]". Empty ones are left out: a graph that has become dynamic
 * gains its sizes as scalar inputs. */
static tpa_strings shapes_of(tpa_arena *arena, const char *dims)
{
    tpa_strings shapes = {0};
    const char *open = NULL;
    for (const char *at = dims; *at; at++) {
        if (*at == ']' && open && at > open + 1)
            TPA_PUSH(arena, shapes, tpa_format(arena, "%.*s", (int)(at + 1 - open), open));
        if (*at == '[' || *at == ']')
            open = *at == '[' ? at : NULL;
    }
    return shapes;
}

const char *tpa_describe_change(tpa_arena *arena, const tpa_linked *linked, const tpa_region *before,
                                const tpa_region *after)
{
    if (!before->inputs || !after->inputs || before->inputs->name != after->inputs->name)
        return NULL;
    const tpa_trace *trace = linked->trace;
    tpa_strings was = shapes_of(arena, tpa_arg_text(trace, before->inputs, TPA_ARG_DIMS)),
                now = shapes_of(arena, tpa_arg_text(trace, after->inputs, TPA_ARG_DIMS));
    const char *owner =
        after->has_all_inputs ? "" : tpa_format(arena, " of %s", tpa_text_of(linked, after->inputs->name));
    if (was.count != now.count)
        return tpa_format(arena, "tensors%s: %zu to %zu", owner, was.count, now.count);
    for (size_t i = 0; i < now.count; i++)
        if (!tpa_equal(was.items[i], now.items[i]))
            return tpa_format(arena, "input %zu%s: %s to %s", i + 1, owner, was.items[i], now.items[i]);
    if (tpa_arg_id(trace, before->inputs, TPA_ARG_DIMS) != tpa_arg_id(trace, after->inputs, TPA_ARG_DIMS))
        return NULL;
    if (tpa_arg_id(trace, before->inputs, TPA_ARG_TYPES) != tpa_arg_id(trace, after->inputs, TPA_ARG_TYPES))
        return tpa_format(arena, "the input types%s", owner);
    if (tpa_arg_id(trace, before->inputs, TPA_ARG_STRIDES) !=
        tpa_arg_id(trace, after->inputs, TPA_ARG_STRIDES))
        return tpa_format(arena, "the input strides%s", owner);
    return after->has_all_inputs ? TPA_SAME_INPUTS : NULL;
}
