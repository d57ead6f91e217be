#include "event_cells.h"
#include "tpa/base/search.h"

const tpa_lane tpa_host_lanes[TPA_HOST_LANE_COUNT] = {TPA_LANE_ANNOTATIONS, TPA_LANE_FRAMES, TPA_LANE_OPS,
                                                      TPA_LANE_CALLS};

tpa_cell tpa_memo_cell(tpa_text_memo *memo, const tpa_linked *linked, uint32_t id, tpa_text_maker *make)
{
    uint32_t position = tpa_map_get(&memo->positions, id);
    if (!position || position > memo->texts.count) {
        TPA_PUSH(memo->positions.arena, memo->texts, make(memo->positions.arena, linked, id));
        position = (uint32_t)memo->texts.count;
        tpa_map_put(&memo->positions, id, position);
    }
    return tpa_text_cell(memo->texts.items[position - 1]);
}

static int64_t host_span_count(const tpa_track *track)
{
    size_t count = 0;
    for (size_t i = 0; i < TPA_HOST_LANE_COUNT; i++)
        count += track->lanes[tpa_host_lanes[i]].count;
    return (int64_t)count;
}

int64_t *tpa_first_host_ids(tpa_arena *arena, const tpa_trace *trace, int64_t last_id)
{
    int64_t *firsts = TPA_NEW(arena, int64_t, trace->tracks.count + 1);
    firsts[0] = last_id + 1;
    for (size_t i = 0; i < trace->tracks.count; i++)
        firsts[i + 1] = firsts[i] + host_span_count(&trace->tracks.items[i]);
    return firsts;
}

static bool comes_before_call(const void *span, const void *call)
{
    return tpa_by_nesting(span, call, NULL) <= 0;
}

int64_t tpa_spans_before_call(const tpa_track *track, size_t index)
{
    size_t count = index;
    for (const tpa_lane *lane = tpa_host_lanes; *lane != TPA_LANE_CALLS; lane++)
        count += tpa_count_preceding(track->lanes[*lane].items, track->lanes[*lane].count, sizeof(tpa_span),
                                     comes_before_call, &track->calls.items[index].span);
    return (int64_t)count;
}

void tpa_pass_ids(const tpa_linked *linked, tpa_last_ids *ids)
{
    ids->gpu_event += (int64_t)linked->work.count;
    TPA_EACH (track, linked->trace->tracks)
        ids->host_event += host_span_count(track);
}
