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

/* The first span that is still open when the one at `index` starts; `index` when there is none. */
static size_t first_open_at(const tpa_outermost *spans, const int64_t *block_ends, size_t index)
{
    int64_t time = spans->all[index].start;
    for (size_t i = 0; i < index;) {
        if (i % TPA_SPANS_PER_BLOCK == 0 && i + TPA_SPANS_PER_BLOCK <= index &&
            block_ends[i / TPA_SPANS_PER_BLOCK] <= time)
            i += TPA_SPANS_PER_BLOCK;
        else if (spans->all[i].end <= time || only_marks(spans, &spans->all[i]))
            i++;
        else
            return i;
    }
    return index;
}

tpa_outermost tpa_outermost_of(const tpa_linked *linked, tpa_lane lane, tpa_lane_piece piece)
{
    assert(lane <= TPA_LANE_CALLS);
    const int64_t *block_ends = linked->tracks[piece.track].block_ends[lane];
    tpa_outermost spans = {linked, lane,
                           (const tpa_span *)linked->trace->tracks.items[piece.track].lanes[lane].items,
                           .end = piece.first, .reach = INT64_MIN};
    /* What reaches into the piece shows from the last moment with nothing open. Where spans overlap without
     * nesting, that is not sought further. */
    size_t around = first_open_at(&spans, block_ends, piece.first);
    spans.next = first_open_at(&spans, block_ends, around) == around ? around : 0;
    while (tpa_next_outermost(&spans))
        continue;
    spans.end = piece.end;
    return spans;
}
