/* Gathering one rank's matching ops where they launch nothing, so that their time is the host's. */
#include "inspect_state.h"

#include "tpa/link/compiling.h"
#include "tpa/link/cursor.h"

static void add_caller(tpa_found *found, tpa_rank_matches *matches, tpa_stacks *stacks, const tpa_span *op)
{
    const tpa_linked *linked = matches->linked;
    tpa_place place = tpa_stacks_seek(stacks, op->start);
    const tpa_span *outermost = stacks->ops.open.count ? stacks->ops.open.items[0].span : op;
    struct tpa_caller_key own = {.op = outermost->name,
                                 .module = linked->modules.items[place.module].group[TPA_BY_TYPE],
                                 .source = place.source};
    uint32_t index = tpa_caller_index(found, matches, own);
    found->callers.items[index].count++;
    found->callers.items[index].time += tpa_duration(op);
}

static void add_op(tpa_found *found, tpa_rank_matches *matches, const tpa_span *op)
{
    int64_t time = tpa_duration(op);
    uint32_t index = tpa_inputs_index(found, matches, op->name, op->args);
    tpa_input_set *set = &found->inputs.items[index];
    set->is_match = true;
    set->count++;
    set->time += time;
    TPA_PUSH(found->arena, set->cpu_times, time);
    TPA_PUSH(found->arena, found->call_times, time);
    found->count++;
    found->time += time;
}

/* A matching op inside another is a part of that one's time, and is not counted again. */
void tpa_gather_host_ops(tpa_found *found, tpa_rank_matches *matches)
{
    const tpa_linked *linked = matches->linked;
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        tpa_stacks stacks = tpa_stacks_of(matches->arena, linked, track);
        int64_t counted_until = INT64_MIN;
        TPA_EACH (op, linked->trace->tracks.items[track].ops) {
            if (!tpa_sparse_get(&matches->op_names, op->span.name) || op->span.start < counted_until ||
                !tpa_is_selected(linked, track, op->span.start) || tpa_is_fake_op(linked, track, &op->span))
                continue;
            counted_until = op->span.end;
            add_op(found, matches, &op->span);
            add_caller(found, matches, &stacks, &op->span);
        }
    }
}
