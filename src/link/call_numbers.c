#include "tpa/link/call_numbers.h"

tpa_numbered_calls tpa_number_calls(const tpa_linked *linked)
{
    const tpa_trace *trace = linked->trace;
    tpa_arena *arena = tpa_arena_new();
    tpa_numbered_calls calls = {arena, TPA_NEW(arena, uint32_t, trace->tracks.count)};
    for (size_t track = 0; track < trace->tracks.count; track++) {
        calls.first_number[track] = calls.count + 1;
        calls.count += (uint32_t)trace->tracks.items[track].calls.count;
    }
    calls.by_correlation.page_numbers.arena = arena;
    TPA_EACH (track, trace->tracks)
        for (size_t i = 0; i < track->calls.count; i++)
            tpa_id_index_announce(&calls.by_correlation, tpa_call_correlation(track, i));
    tpa_id_index_seal(&calls.by_correlation);
    TPA_EACH (track, trace->tracks) {
        uint64_t previous = 0;
        for (uint32_t i = 0; i < track->calls.count; i++) {
            uint64_t id = tpa_call_correlation(track, i);
            /* A runtime call and the driver call inside it may share an id: the outer one launched. */
            if (id && id != previous)
                tpa_id_index_put(&calls.by_correlation, id,
                                 calls.first_number[track - trace->tracks.items] + i);
            previous = id;
        }
    }
    return calls;
}
