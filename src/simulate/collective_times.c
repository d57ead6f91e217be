/* Waiting and transfer in one collective. */
#include "tpa/simulate/joined.h"

#include "tpa/base/sort.h"

#include <math.h>

const tpa_collective_kind *tpa_kind_of_form(const tpa_collective_form *form)
{
    static const tpa_collective_kind kinds[] = {
        {"allreduce", true, true, 2},   {"allgather", true, true, 1},  {"reduce_scatter", true, true, 1},
        {"all_to_all", false, true, 1}, {"broadcast", true, false, 0}, {"reduce", false, false, 0},
        {"gather", false, false, 0},    {"scatter", false, false, 0},  {"send", true, false, 0},
        {"recv", true, true, 0}};
    static const tpa_collective_kind other = {NULL, false, true, 0};
    for (size_t i = 0; i < TPA_COUNT(kinds); i++)
        if (tpa_equal(kinds[i].name, form->kind))
            return &kinds[i];
    return &other;
}

void tpa_add_collective(tpa_joined_run *run, const uint32_t *calls, size_t count)
{
    uint32_t first = (uint32_t)run->members.count;
    for (size_t i = 0; i < count; i++) {
        TPA_PUSH(run->arena, run->members, calls[i]);
        run->collective_of[calls[i]] = (uint32_t)run->collectives.count + 1;
    }
    TPA_PUSH(run->arena, run->collectives, (tpa_index_range){first, (uint32_t)run->members.count});
}

tpa_period tpa_time_of_call(const tpa_joined_run *run, uint32_t call)
{
    const tpa_rank_graphs *graphs = &run->graphs;
    const tpa_collective_call *own = &graphs->calls.items[call];
    uint32_t recording = tpa_recording_of(run, call);
    int64_t origin = graphs->recordings.items[recording].origin - graphs->recordings.items[0].origin -
                     run->ranks.items[run->rank_of[recording]].clock_offset;
    return (tpa_period){origin + graphs->nodes.items[own->start].time,
                        origin + graphs->nodes.items[own->end].time};
}

tpa_meeting tpa_meeting_of(const tpa_joined_run *run, tpa_index_range members)
{
    tpa_meeting all = {0, INT64_MAX, INT64_MAX, INT64_MIN, INT64_MAX, INT64_MIN};
    TPA_EACH_IN (call, run->members, members) {
        tpa_period time = tpa_time_of_call(run, *call);
        if (time.start > all.last_start) {
            all.last = *call;
            all.last_start = time.start;
        }
        all.latency = tpa_min(all.latency, time.end - time.start);
        all.first_start = tpa_min(all.first_start, time.start);
        all.first_end = tpa_min(all.first_end, time.end);
        all.last_end = tpa_max(all.last_end, time.end);
    }
    return all;
}

/* No rank waited for longer than it took beyond the fastest, whatever the clocks say. */
int64_t tpa_wait_of(const tpa_joined_run *run, const tpa_meeting *meeting, uint32_t call)
{
    tpa_period time = tpa_time_of_call(run, call);
    return tpa_min(meeting->last_start, time.end - meeting->latency) - time.start;
}

int64_t tpa_transfer_time(const tpa_joined_run *run, uint32_t call)
{
    return tpa_call_time(&run->graphs, &run->graphs.calls.items[call]) -
           tpa_max(0, run->waits[tpa_batch_of(run, call)]);
}

/* The exposed time before the unbroken stretch at the end is taken to be spread evenly. */
int64_t tpa_exposed_wait(const tpa_joined_run *run, uint32_t call)
{
    const tpa_collective_call *own = &run->graphs.calls.items[call];
    int64_t wait = run->waits[call], tail = tpa_min(llroundf(own->exposed_tail), own->exposed);
    int64_t before_tail = tpa_call_time(&run->graphs, own) - tail, scattered = own->exposed - tail;
    if (wait <= 0 || !own->exposed)
        return 0;
    if (wait >= before_tail)
        return tpa_min(own->exposed, scattered + wait - before_tail);
    return llround((double)scattered * (double)wait / (double)before_tail);
}
