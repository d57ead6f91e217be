/* The projected period of each step, the step time, and a server's latencies. */
#include "projector.h"

#include "tpa/advice/step_phrases.h"

#include <inttypes.h>

static const tpa_column columns[] = {
    {"step", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The number that --step takes"},
    {"name", TPA_TEXT, TPA_KEY, 0, "The step's marker"},
    {"phase", TPA_TEXT, TPA_SAME, TPA_BRIEF, "For serving: prefill, decode or mixed"},
    {"status", TPA_TEXT, TPA_SAME, TPA_BRIEF, "cold, steady or slow"},
    TPA_PROJECTION_COLUMNS("Its period"),
};

const tpa_schema tpa_projected_steps_schema = {
    "steps", "Steps", "The period of each step", TPA_COLUMNS(columns), TPA_ASCENDING | TPA_NEEDS_COMPANY,
    NULL,    10};

/* Where a step keeps less than this share of what its kernels save, the reader is told why. */
static const double notable_share_kept = 0.8;

typedef struct {
    const tpa_projector *p;
    const int64_t *times;      /* by node, with the speedups */
    const int64_t *host_times; /* the same, on a GPU that takes no time */
} replays;

/* The steps of the loop, or those of a server. */
typedef struct {
    const tpa_steps *steps;
    const tpa_windows *windows;
    const tpa_interval *intervals;
} step_list;

typedef struct {
    int64_t start, end; /* of the work before it and of its own, replayed */
    int64_t saving;
    tpa_savings plain;
} outcome;

static uint32_t step_in(const tpa_linked *linked, step_list list, const tpa_work *work)
{
    if (list.steps->items == linked->steps.items)
        return TPA_STEP_OF(linked, work);
    const tpa_linked_call *launch = work->launch;
    const tpa_window *window =
        launch ? tpa_window_at(list.windows, linked->tracks[launch->track].process, launch->call->span.start)
               : NULL;
    return window ? window->item : 0;
}

/* A first period may follow earlier work, which is faster too. */
static void find_starts(const replays *r, step_list list, outcome *outcomes)
{
    tpa_map by_start = {.arena = r->p->arena};
    for (uint32_t i = 1; i < list.steps->count; i++) {
        outcomes[i].start = list.steps->items[i].period.start;
        tpa_map_put(&by_start, (uint64_t)outcomes[i].start, i);
    }
    TPA_EACH (work, r->p->linked->work)
        outcomes[tpa_map_get(&by_start, (uint64_t)work->event->span.end)].start =
            tpa_replayed_end(r->p, r->times, work);
}

/* What the host needs for the step by itself. A first step may also have waited for unrecorded work. */
static int64_t host_pace(const replays *r, step_list list, const tpa_window *window, bool is_first)
{
    const tpa_step *step = &list.steps->items[window->item];
    const tpa_interval *own = &list.intervals[window->item];
    if (step->source == TPA_BY_KERNELS || !own->ends.count)
        return 0;
    bool is_last = window == &TPA_LAST(*list.windows) || window[1].owner != window->owner;
    uint32_t end = is_last ? own->ends.items[0] : list.intervals[window[1].item].start;
    int64_t pace = r->host_times[end] - r->host_times[own->start],
            waited = step->period.start - step->span.start;
    return is_first && waited > 0 && waited <= pace ? pace - waited : pace;
}

/* A period shrinks by what its end gains over the end before it. That holds only within limits, because a
 * short recording lets a queue drain once, which a long run cannot do in every step: no step gets faster than
 * its host, nor saves more than its kernels. What a step loses by that is taken from the next of its kind. */
static outcome *project_periods(const replays *r, step_list list)
{
    const tpa_projector *p = r->p;
    outcome *outcomes = TPA_NEW(p->arena, outcome, list.steps->count);
    int64_t *debts = TPA_NEW(p->arena, int64_t, list.steps->count), reach = 0;
    for (size_t i = 0; i < list.steps->count; i++)
        outcomes[i].end = INT64_MIN;
    TPA_EACH (work, p->linked->work) {
        outcome *own = &outcomes[step_in(p->linked, list, work)];
        own->end = tpa_max(own->end, tpa_replayed_end(p, r->times, work));
        tpa_add_saving(&own->plain, p, work);
    }
    find_starts(r, list, outcomes);
    const tpa_window *previous = NULL;
    TPA_EACH (window, *list.windows) {
        const tpa_step *step = &list.steps->items[window->item];
        outcome *own = &outcomes[window->item];
        if (!step->event_count)
            continue;
        bool is_first = !previous || previous->owner != window->owner;
        if (is_first)
            reach = own->start;
        int64_t period = tpa_period_of(step), replayed = tpa_max(0, own->end - reach);
        int64_t saving = period - replayed - debts[step->kind];
        int64_t above_host = tpa_max(0, period - host_pace(r, list, window, is_first));
        own->saving = tpa_within_savings(tpa_min(saving, above_host), own->plain);
        debts[step->kind] = is_first ? 0 : tpa_max(0, own->saving - saving);
        reach += replayed;
        previous = window;
    }
    return outcomes;
}

static void state_step_time(const tpa_projector *p, const tpa_step *example, double baseline, double saving,
                            double plain)
{
    const char *kind =
        tpa_kind_phrase(p->arena, tpa_phase_name(example->phase), example->batch, example->is_draft);
    TPA_HEADLINE(p->report, "Projected step time%s%s%s: %s -> %s (%+.1f%%).", kind ? " (" : "",
                 kind ? kind : "", kind ? ")" : "", tpa_format_time(p->arena, baseline),
                 tpa_format_time(p->arena, baseline - saving),
                 baseline > 0 ? (0 - saving) * 100 / baseline : 0);
    if (plain > 0 && saving < notable_share_kept * plain)
        TPA_HEADLINE(p->report,
                     "The kernels save %s a step, but the step only %s: the rest is hidden behind the host "
                     "or other streams.",
                     tpa_format_time(p->arena, plain), tpa_format_time(p->arena, saving));
}

static void add_steps(const tpa_projector *p, const outcome *outcomes)
{
    const tpa_linked *linked = p->linked;
    tpa_measured_steps measured = tpa_measure_steps(p->arena, linked);
    const tpa_step *example = NULL;
    int64_t saving = 0, plain = 0;
    for (size_t i = 1; i < linked->steps.count; i++) {
        const tpa_step *step = &linked->steps.items[i];
        if (!measured.is_selected[i] || step->status == TPA_UNTIMED)
            continue;
        tpa_row row = tpa_row_begin(tpa_report_table(p->report, &tpa_projected_steps_schema));
        tpa_put(row, "step", step->number);
        tpa_put_text(row, "name", tpa_text_of(linked, step->span.name));
        tpa_put_text(row, "phase", tpa_phase_name(step->phase));
        tpa_put_text(row, "status", tpa_step_status_name(step->status));
        tpa_put_projection(row, tpa_period_of(step), outcomes[i].saving, outcomes[i].plain);
        tpa_row_commit(row);
        if (!measured.is_main[i])
            continue;
        example = step;
        saving += outcomes[i].saving;
        plain += outcomes[i].plain.gain - outcomes[i].plain.loss;
    }
    if (!example)
        return;
    double count = (double)measured.main_count;
    tpa_put_real(tpa_summary(p->report), "baseline_step_us", (double)measured.main_time / count);
    tpa_put_real(tpa_summary(p->report), "projected_step_us", (double)(measured.main_time - saving) / count);
    state_step_time(p, example, (double)measured.main_time / count, (double)saving / count,
                    (double)plain / count);
}

/* How well a step stands for a latency. Only the best grade that occurs is used. */
enum { COLD, AFTER_A_PAUSE, IN_A_ROW, GRADE_COUNT };

/* The median time of the chosen steps of a phase; NAN for none. Between two decode steps, the scheduler's
 * time and the draft steps count too. Before any other step the server may have had nothing to do. */
static double median_latency(const tpa_projector *p, const outcome *outcomes, tpa_phase phase,
                             bool is_projected)
{
    const tpa_linked *linked = p->linked;
    tpa_integers times[GRADE_COUNT] = {0};
    int64_t drafts = 0;
    bool follows_decode = false;
    TPA_EACH (window, linked->serving_windows) {
        const tpa_step *step = &linked->serving_steps.items[window->item];
        if (step->status == TPA_UNTIMED)
            continue;
        int64_t time = tpa_period_of(step) - (is_projected ? outcomes[window->item].saving : 0);
        if (step->is_draft) {
            drafts += time;
            continue;
        }
        bool is_in_a_row = follows_decode && step->phase == TPA_DECODE;
        int grade = is_in_a_row ? IN_A_ROW : AFTER_A_PAUSE;
        time += is_in_a_row ? drafts : tpa_min(0, step->period.start - step->span.start);
        if (step->phase == phase && tpa_is_chosen(linked, step->track, step->span.start))
            TPA_PUSH(p->arena, times[step->status == TPA_COLD ? COLD : grade], tpa_max(time, 0));
        follows_decode = step->phase == TPA_DECODE;
        drafts = 0;
    }
    if (times[COLD].count && !times[AFTER_A_PAUSE].count && !times[IN_A_ROW].count)
        TPA_NOTE(p->report, "The only %s step is cold, so a warm server is faster than shown.",
                 tpa_phase_name(phase));
    for (int grade = GRADE_COUNT; grade-- > 0;)
        if (times[grade].count)
            return (double)tpa_median(times[grade].items, times[grade].count);
    return NAN;
}

static void put_latency(const tpa_projector *p, const char *key, const char *name, const double values[2])
{
    tpa_put_real(tpa_summary(p->report), tpa_format(p->arena, "baseline_%s_us", key), values[0]);
    tpa_put_real(tpa_summary(p->report), tpa_format(p->arena, "projected_%s_us", key), values[1]);
    if (!isnan(values[0]))
        TPA_HEADLINE(p->report, "%s: %s -> %s.", name, tpa_format_time(p->arena, values[0]),
                     tpa_format_time(p->arena, values[1]));
}

static void add_latencies(const tpa_projector *p, const outcome *outcomes, int64_t tokens)
{
    double ttft[2], itl[2], whole[2];
    for (int run = 0; run < 2; run++) {
        ttft[run] = median_latency(p, outcomes, TPA_PREFILL, run);
        if (isnan(ttft[run]))
            ttft[run] = median_latency(p, outcomes, TPA_MIXED, run);
        itl[run] = median_latency(p, outcomes, TPA_DECODE, run);
        whole[run] = ttft[run] + (tokens > 1 ? (double)(tokens - 1) * itl[run] : 0);
    }
    tpa_put(tpa_summary(p->report), "output_tokens", tokens);
    put_latency(p, "ttft", "TTFT", ttft);
    put_latency(p, "itl", "ITL", itl);
    put_latency(p, "e2e", tpa_format(p->arena, "End to end, for %" PRId64 " tokens", tokens), whole);
    if (isnan(ttft[0]))
        TPA_NOTE(p->report,
                 "The selection has no prefill step, so TTFT and the end-to-end time are unknown.");
    if (isnan(itl[0]))
        TPA_NOTE(p->report, "The selection has no decode step, so ITL and the end-to-end time are unknown.");
    TPA_EACH (step, p->linked->serving_steps)
        if (step->is_draft)
            TPA_NOTE(p->report, "With speculative decoding, ITL here is one draft and verify cycle, which "
                                "may yield several tokens.");
}

static const int64_t *replay_host_alone(const tpa_projector *p)
{
    double *instant = TPA_NEW(p->arena, double, p->linked->work.count);
    for (size_t i = 0; i < p->linked->work.count; i++)
        instant[i] = INFINITY;
    const int64_t *times = tpa_schedule_replay(p->arena, p->schedule, instant);
    tpa_release(instant);
    return times;
}

void tpa_project_steps(const tpa_projector *p, int64_t output_tokens)
{
    const tpa_linked *linked = p->linked;
    replays r = {p, tpa_schedule_replay(p->arena, p->schedule, p->factors), replay_host_alone(p)};
    step_list loop = {&linked->steps, &linked->step_windows, p->schedule->steps};
    step_list serving = {&linked->serving_steps, &linked->serving_windows, p->schedule->serving_steps};
    add_steps(p, project_periods(&r, loop));
    if (output_tokens)
        add_latencies(p, project_periods(&r, serving), output_tokens);
}
