#include "tpa/link/call_numbers.h"

typedef struct {
    const tpa_trace *trace;
    tpa_numbered_calls calls;
} numberer;

static void index_calls(void *context, tpa_lane_piece piece)
{
    numberer *n = context;
    const tpa_track *track = &n->trace->tracks.items[piece.track];
    tpa_id_index index = n->calls.by_correlation[piece.portion];
    uint64_t previous = piece.first ? tpa_call_correlation(track, piece.first - 1) : 0;
    for (size_t i = piece.first; i < piece.end; i++) {
        uint64_t id = tpa_call_correlation(track, i);
        /* A runtime call and the driver call inside it may share an id: the outer one launched. */
        if (id && id != previous)
            tpa_id_index_put(&index, id, n->calls.first_number[piece.track] + (uint32_t)i);
        previous = id;
    }
    n->calls.by_correlation[piece.portion] = index;
}

tpa_numbered_calls tpa_number_calls(const tpa_linked *linked)
{
    const tpa_trace *trace = linked->trace;
    tpa_arena *arena = tpa_arena_new();
    numberer n = {trace, {arena, TPA_NEW(arena, uint32_t, trace->tracks.count)}};
    for (size_t track = 0; track < trace->tracks.count; track++) {
        n.calls.first_number[track] = n.calls.count + 1;
        n.calls.count += (uint32_t)trace->tracks.items[track].calls.count;
    }
    for (size_t i = 0; i < TPA_MOST_PORTIONS; i++)
        n.calls.by_correlation[i] = tpa_id_index_new(
            tpa_arena_branch(arena), TPA_SMALLEST_PORTION + n.calls.count / TPA_MOST_PORTIONS);
    tpa_parallel_lane(linked, TPA_LANE_CALLS, index_calls, &n);
    return n.calls;
}

uint32_t tpa_call_with(tpa_numbered_calls *calls, uint64_t id)
{
    uint32_t number = 0;
    for (size_t i = TPA_MOST_PORTIONS; !number && i-- > 0;)
        if (id >= calls->by_correlation[i].lowest && id <= calls->by_correlation[i].highest)
            number = tpa_id_index_get(&calls->by_correlation[i], id);
    return number;
}
