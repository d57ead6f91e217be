/* Clocks that differ between ranks. Ranks leave most collectives together, so their ends show by how much. */
#include "tpa/simulate/joined.h"

#include "tpa/base/sort.h"

#include <stdlib.h>

enum {
    SMALLEST_OFFSET = 100000,        /* ns: ranks leave a collective this far apart even on one clock */
    SMALLEST_LONE_OFFSET = 50000000, /* ns: one collective alone may be far off */
    SCATTERS_PER_OFFSET = 4,         /* an offset must be this many times the differences' scatter */
    WAITED_RATIO = 2, /* a side of a transfer that took this many times the other's time waited */
};

/* Nanoseconds: 73 years, as between a clock that counts from 1970 and one that does not. More would overflow.
 */
static const int64_t largest_offset = INT64_MAX / 4;

typedef struct {
    tpa_joined_run *run;
    tpa_arena *arena;
    bool *is_reached, *is_settled; /* by rank */
    bool *is_used;                 /* by collective */
    tpa_integers *differences;     /* by rank */
    tpa_indices queue;             /* of ranks, as they are reached */
} estimator;

/* A send may be buffered and end long before its receive starts; but then neither waits. */
static bool ends_together(const tpa_joined_run *run, tpa_index_range members)
{
    const uint32_t *calls = run->members.items + members.first;
    if (members.end - members.first < 2)
        return false;
    if (!tpa_is_transfer(run, calls[0]))
        return tpa_kind_of_form(tpa_form_of(run, calls[0]))->ends_together;
    int64_t times[2];
    for (int i = 0; i < 2; i++) {
        const tpa_collective_call *call = &run->graphs.calls.items[calls[i]];
        bool is_batched = tpa_batch_of(run, calls[i]) != calls[i] ||
                          (calls[i] + 1 < run->graphs.calls.count && call[1].end == call->end);
        if (is_batched)
            return false;
        times[i] = tpa_call_time(&run->graphs, call);
    }
    return tpa_max(times[0], times[1]) / WAITED_RATIO > tpa_min(times[0], times[1]);
}

/* The median difference, if it stands clear of the differences' own scatter. */
static int64_t significant_median(tpa_integers differences)
{
    int64_t median = tpa_median(differences.items, differences.count);
    TPA_EACH (difference, differences)
        *difference = llabs(*difference - median);
    int64_t smallest = differences.count > 1 ? SMALLEST_OFFSET : SMALLEST_LONE_OFFSET;
    bool stands_clear = llabs(median) > smallest && llabs(median) / SCATTERS_PER_OFFSET >
                                                        tpa_median(differences.items, differences.count);
    return stands_clear ? median : 0;
}

static void compare_ends(estimator *e, uint32_t reference)
{
    const tpa_joined_run *run = e->run;
    uint32_t collective = run->collective_of[reference];
    if (!collective || e->is_used[collective - 1] ||
        !ends_together(run, run->collectives.items[collective - 1]))
        return;
    e->is_used[collective - 1] = true;
    TPA_EACH_IN (call, run->members, run->collectives.items[collective - 1]) {
        uint32_t rank = tpa_rank_of(run, *call);
        int64_t difference = tpa_time_of_call(run, *call).end - tpa_time_of_call(run, reference).end;
        if (e->is_settled[rank])
            continue;
        TPA_PUSH(e->arena, e->differences[rank],
                 tpa_max(-largest_offset, tpa_min(difference, largest_offset)));
        if (!e->is_reached[rank])
            TPA_PUSH(e->arena, e->queue, rank);
        e->is_reached[rank] = true;
    }
}

/* Ranks that share no group with the first are reached through those that do, a round at a time. */
static void spread_from(estimator *e, uint32_t first)
{
    tpa_joined_run *run = e->run;
    size_t next = e->queue.count;
    TPA_PUSH(e->arena, e->queue, first);
    e->is_reached[first] = e->is_settled[first] = true;
    while (next < e->queue.count) {
        for (size_t end = e->queue.count; next < end; next++)
            TPA_EACH_IN (recording, run->graphs.recordings, run->ranks.items[e->queue.items[next]].recordings)
                for (uint32_t call = recording->calls.first; call < recording->calls.end; call++)
                    compare_ends(e, call);
        for (size_t i = next; i < e->queue.count; i++) {
            uint32_t rank = e->queue.items[i];
            run->ranks.items[rank].clock_offset = significant_median(e->differences[rank]);
            e->is_settled[rank] = true;
            tpa_release(e->differences[rank].items);
        }
    }
}

void tpa_estimate_offsets(tpa_joined_run *run)
{
    tpa_arena *arena = tpa_arena_new();
    size_t count = run->ranks.count;
    estimator e = {run,
                   arena,
                   TPA_NEW(arena, bool, count),
                   TPA_NEW(arena, bool, count),
                   TPA_NEW(arena, bool, run->collectives.count),
                   TPA_NEW(arena, tpa_integers, count)};
    for (uint32_t rank = 0; rank < count; rank++)
        if (!e.is_reached[rank])
            spread_from(&e, rank);
    tpa_arena_free(arena);
}
