/* Steps and phases. */
#ifndef TPA_LINK_STEPS_H
#define TPA_LINK_STEPS_H

#include "tpa/cost/cost.h"
#include "tpa/link/windows.h"
#include "tpa/trace/trace.h"

struct tpa_linked;

typedef enum {
    TPA_NO_PHASE,
    TPA_PREFILL,
    TPA_DECODE,
    TPA_MIXED,
    TPA_FORWARD,
    TPA_BACKWARD,
    TPA_OPTIMIZER,
    TPA_PHASE_COUNT
} tpa_phase;

/* NULL for TPA_NO_PHASE. */
const char *tpa_phase_name(tpa_phase phase);
/* TPA_NO_PHASE for NULL, and for any other text. */
tpa_phase tpa_phase_named(const char *name);

static inline bool tpa_is_serving(tpa_phase phase)
{
    return phase == TPA_PREFILL || phase == TPA_DECODE || phase == TPA_MIXED;
}

/* Nanoseconds. No launch takes this long, on the host or on its way to an idle GPU: something else held it
 * up. */
enum { TPA_SHORTEST_STALL = 1000000 };

/* How a step was found. All but the first are inferred. Slices and saved reports hold these numbers, and
 * those of the next type: add only at the end. */
typedef enum {
    TPA_BY_MARKER,
    TPA_BY_OPTIMIZER,
    TPA_BY_LOADER,
    TPA_BY_LAUNCHES, /* the launches repeat */
    TPA_BY_KERNELS,  /* the GPU events repeat, and have no launches: span and track are on the GPU */
} tpa_step_source;

typedef enum {
    TPA_UNTIMED, /* it ran nothing, or the recording cut it short: it has no period */
    TPA_COLD,
    TPA_STEADY,
    TPA_SLOW,
} tpa_step_status;

/* A slow step passes the median of its kind by at least this share of it. */
#define TPA_SLOW_EXCESS 0.1

typedef struct {
    int64_t start, end;
} tpa_period;

/* A step owns what its process launches from its span's start until the next step's: see step_windows. */
typedef struct {
    tpa_span span;    /* its marker */
    int64_t host_end; /* of the marker, or of what it launched or waited for after that */
    uint32_t track;
    int64_t number;
    tpa_step_source source;
    tpa_phase phase;
    int64_t batch, tokens; /* -1 when not marked */
    int64_t cached_tokens; /* that its requests attend to, in all; -1 when not marked */
    bool is_draft;         /* of speculative decoding */
    bool is_loop_step;     /* marked by the program's loop, so that its number holds across ranks */
    bool is_numbered;      /* by its marker; otherwise steps count from 0 */
    bool has_extent;
    tpa_attention_extent extent;

    /* No selection changes the rest. */
    tpa_period period; /* from the end of the GPU work before it to the end of its own */
    tpa_step_status status;
    uint32_t kind;        /* the first step of the same phase and batch */
    uint32_t peers;       /* the first of its kind that, like it, does or does not run the optimizer */
    uint32_t event_count; /* of its GPU events */
} tpa_step;

typedef TPA_VEC(tpa_step) tpa_steps;

static inline int64_t tpa_period_of(const tpa_step *step)
{
    return step->period.end - step->period.start;
}

/* NULL for TPA_UNTIMED. */
const char *tpa_step_status_name(tpa_step_status status);

/* The steps that a view's step time and findings are measured on: the selected ones that are warm, or the
 * cold ones if it selects no other. */
typedef struct {
    bool *is_selected, *is_measured; /* beside linked->steps */
    bool *is_main;                   /* measured, and of the kind whose measured steps take most time */
    int64_t main_count, main_time;   /* those steps, and the sum of their periods; 0 without steps */
    TPA_VEC(tpa_period) periods;     /* of all measured steps: in time order, joined where they touch */
    int64_t time;                    /* that those cover */
    /* The filters, or those of the slice that this is, leave out GPU work of the selected steps; without
     * steps, between the selected events. Sums over the selection are then no step's. */
    bool lack_work;
} tpa_measured_steps;

/* For tpa_select, which keeps the result in the view's `selected.steps`. */
tpa_measured_steps tpa_measure_steps(tpa_arena *arena, const struct tpa_linked *linked);

tpa_phase tpa_phase_at(const struct tpa_linked *linked, uint32_t track, int64_t time);
/* The serving step whose marker holds that moment of the thread, else the blank step 0. */
const tpa_step *tpa_serving_step_at(const struct tpa_linked *linked, uint32_t track, int64_t time);

#endif
