#include "tpa/link/lanes.h"

#include <assert.h>

typedef struct {
    const tpa_trace *trace;
    tpa_lane lane;
    tpa_lane_task *task;
    void *context;
} lane_loop;

/* Where a cut of the whole loop falls among the `count` events of a track that `before` others precede. */
static size_t cut_within(size_t cut, size_t before, size_t count)
{
    if (cut <= before)
        return 0;
    return cut - before >= count ? count : (cut - before) / TPA_SPANS_PER_BLOCK * TPA_SPANS_PER_BLOCK;
}

static void run_pieces(void *context, tpa_portion portion)
{
    const lane_loop *loop = context;
    size_t before = 0;
    for (uint32_t track = 0; track < loop->trace->tracks.count && before < portion.end; track++) {
        size_t count = loop->trace->tracks.items[track].lanes[loop->lane].count;
        tpa_lane_piece piece = {portion.number, track, cut_within(portion.first, before, count),
                                cut_within(portion.end, before, count)};
        if (piece.first < piece.end)
            loop->task(loop->context, piece);
        before += count;
    }
}

void tpa_parallel_lane(const tpa_linked *linked, tpa_lane lane, tpa_lane_task *task, void *context)
{
    size_t total = 0;
    TPA_EACH (track, linked->trace->tracks)
        total += track->lanes[lane].count;
    tpa_parallel_portions(linked->options->threads, total, run_pieces,
                          &(lane_loop){linked->trace, lane, task, context});
}

static bool only_marks(const tpa_outermost *spans, const tpa_span *span)
{
    return spans->lane == TPA_LANE_OPS && tpa_has_trait(spans->linked, TPA_OF_OP, span->name, TPA_IS_MARKER);
}

const tpa_span *tpa_next_outermost(tpa_outermost *spans)
{
    while (spans->next < spans->end) {
        const tpa_span *span = &spans->all[spans->next++];
        if (span->start < spans->reach || only_marks(spans, span))
            continue;
        spans->reach = span->end;
        return span;
    }
    return NULL;
}

tpa_outermost tpa_outermost_of(const tpa_linked *linked, tpa_lane lane, uint32_t track)
{
    assert(lane <= TPA_LANE_CALLS);
    const tpa_track *own = &linked->trace->tracks.items[track];
    return (tpa_outermost){linked, lane, (const tpa_span *)own->lanes[lane].items,
                           .end = own->lanes[lane].count, .reach = INT64_MIN};
}
