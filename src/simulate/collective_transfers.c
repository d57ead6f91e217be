/* Matching sends with receives: between two ranks of a group, they happen in the same order. */
#include "tpa/simulate/joined.h"

#include <inttypes.h>
#include <math.h>

/* From one rank to another. */
typedef struct {
    tpa_indices sends, receives;
    uint32_t source, target;
} channel;

/* -1 outside the steps that all ranks number alike. */
static int64_t step_number(const tpa_joined_run *run, uint32_t call)
{
    tpa_rank_step step = tpa_step_of_call(run, call);
    return step.is_loop_step ? step.number : -1;
}

/* Takes the leading calls that are in the step. */
static tpa_indices take_step(const tpa_joined_run *run, tpa_indices *calls, int64_t step)
{
    tpa_indices taken = {calls->items};
    while (taken.count < calls->count && step_number(run, calls->items[taken.count]) == step)
        taken.count++;
    if (taken.count)
        *calls = (tpa_indices){calls->items + taken.count, calls->count - taken.count};
    return taken;
}

static void add_alone(tpa_joined_run *run, tpa_indices calls)
{
    TPA_EACH (call, calls)
        tpa_add_collective(run, call, 1);
}

static bool pair_up(tpa_joined_run *run, tpa_indices sends, tpa_indices receives)
{
    bool agree = sends.count == receives.count;
    for (size_t i = 0; agree && i < sends.count; i++)
        agree = !islessgreater(run->graphs.calls.items[sends.items[i]].bytes,
                               run->graphs.calls.items[receives.items[i]].bytes);
    for (size_t i = 0; agree && i < sends.count; i++)
        tpa_add_collective(run, (const uint32_t[]){sends.items[i], receives.items[i]}, 2);
    return agree;
}

static bool cover_the_same_steps(const tpa_joined_run *run, const channel *c)
{
    return c->sends.count && c->receives.count &&
           step_number(run, c->sends.items[0]) == step_number(run, c->receives.items[0]);
}

/* A step that only one side recorded is no mismatch. Returns whether all others were paired. */
static bool match_channel(tpa_joined_run *run, channel c)
{
    if (cover_the_same_steps(run, &c) && pair_up(run, c.sends, c.receives))
        return true;
    bool is_whole = true;
    while (c.sends.count && c.receives.count) {
        int64_t step = step_number(run, c.sends.items[0]), other = step_number(run, c.receives.items[0]);
        step = other < step ? other : step;
        tpa_indices sends = take_step(run, &c.sends, step), receives = take_step(run, &c.receives, step);
        if (pair_up(run, sends, receives))
            continue;
        is_whole &= !sends.count || !receives.count;
        add_alone(run, sends);
        add_alone(run, receives);
    }
    add_alone(run, c.sends);
    add_alone(run, c.receives);
    return is_whole;
}

void tpa_match_transfers(tpa_joined_run *run)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_pool *keys = tpa_pool_new(scratch);
    TPA_VEC(channel) channels = {0};
    for (uint32_t call = 0; call < run->graphs.calls.count; call++) {
        if (!tpa_is_transfer(run, call))
            continue;
        uint32_t own = tpa_rank_of(run, call), peer = tpa_peer_of(run, call);
        if (!peer || peer - 1 == own) {
            tpa_add_collective(run, &call, 1);
            continue;
        }
        bool sends = tpa_is_send(run, call);
        uint32_t source = sends ? own : peer - 1, target = sends ? peer - 1 : own;
        uint32_t key[] = {run->group_of[run->graphs.calls.items[call].form], source, target};
        uint32_t index = TPA_GROUP(keys, key);
        if (index >= channels.count)
            TPA_PUSH(scratch, channels, (channel){.source = source, .target = target});
        tpa_indices *side = sends ? &channels.items[index].sends : &channels.items[index].receives;
        TPA_PUSH(scratch, *side, call);
    }
    const channel *first_mismatch = NULL;
    int64_t mismatch_count = 0;
    TPA_EACH (c, channels)
        if (!match_channel(run, *c) && !mismatch_count++)
            first_mismatch = c;
    if (first_mismatch)
        tpa_report_warn(run->report, "collective_mismatch", mismatch_count,
                        "rank %" PRId64 "'s %zu sends differ in number or size from rank %" PRId64
                        "'s %zu receives%s; those that differ are not paired",
                        run->ranks.items[first_mismatch->source].number, first_mismatch->sends.count,
                        run->ranks.items[first_mismatch->target].number, first_mismatch->receives.count,
                        mismatch_count > 1 ? ", and likewise between other ranks" : "");
    tpa_arena_free(scratch);
}
