/* What the rows of GPU events and of host events share. */
#ifndef TPA_ANALYSIS_EVENT_CELLS_H
#define TPA_ANALYSIS_EVENT_CELLS_H

#include "tpa/analysis/event_rows.h"

#include <math.h>

static inline tpa_cell tpa_integer_cell(int64_t value)
{
    return (tpa_cell){.integer = value, .known = true};
}

static inline tpa_cell tpa_real_cell(double value)
{
    return isfinite(value) ? (tpa_cell){.real = value, .known = true} : (tpa_cell){0};
}

static inline tpa_cell tpa_text_cell(const char *text)
{
    return text && *text ? (tpa_cell){.text = text, .known = true} : (tpa_cell){0};
}

/* Texts that take work to put together, made once for each id. */
typedef struct {
    tpa_map positions;
    tpa_strings texts;
} tpa_text_memo;

typedef const char *tpa_text_maker(tpa_arena *arena, const tpa_linked *linked, uint32_t id);

/* Start the memo with {.positions.arena = ...}. */
tpa_cell tpa_memo_cell(tpa_text_memo *memo, const tpa_linked *linked, uint32_t id, tpa_text_maker *make);

/* Host spans are numbered by track, then in nesting order. So nothing keeps an id per event, and a database
 * only appends. */
enum { TPA_HOST_LANE_COUNT = 4 };
/* Outermost first, for spans with the same start and end. */
extern const tpa_lane tpa_host_lanes[TPA_HOST_LANE_COUNT];
/* By track: the id of its first span. */
int64_t *tpa_first_host_ids(tpa_arena *arena, const tpa_trace *trace, int64_t last_id);
int64_t tpa_spans_before_call(const tpa_track *track, size_t index);

#endif
