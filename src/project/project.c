/* What faster kernels would do to the step time and the elapsed time, by replaying the schedule. */
#include "projector.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/trace_warnings.h"

#include <math.h>

/* A wait with no recorded cause is worth a word from this share of the elapsed time on. */
static const double notable_wait_share = 0.1;

static const tpa_column summary_columns[] = {
    {"baseline_step_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The mean period of the main kind's warm steps"},
    {"projected_step_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same with the speedups"},
    TPA_PROJECTION_COLUMNS("Elapsed time"),
    {"baseline_ttft_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "Time to first token: the median prefill step, else mixed step"},
    {"projected_ttft_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same with the speedups"},
    {"baseline_itl_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "Inter-token latency: the median time from one decode step's end to the next's"},
    {"projected_itl_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same with the speedups"},
    {"baseline_e2e_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "TTFT plus ITL for each further output token"},
    {"projected_e2e_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same with the speedups"},
    {"output_tokens", TPA_INTEGER, TPA_SAME, 0, "--output-tokens"},
};

static const tpa_column speedup_columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "As given"},
    {"selector", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The --speedup"},
    TPA_COUNT_COLUMN("GPU events for which it is the first match"),
    TPA_TIME_COLUMN,
    {"plain_saving_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The GPU time that it saves"},
};

static const tpa_schema summary = {"summary", "Summary", "Step time and elapsed time, before and after",
                                   TPA_COLUMNS(summary_columns)};
static const tpa_schema speedups = {
    "speedups", "Speedups", "What each selector matched", TPA_COLUMNS(speedup_columns), TPA_ASCENDING,
    NULL,       20};
const tpa_schema *const tpa_project_schemas[] = {&summary, &speedups, &tpa_projected_phases_schema,
                                                 &tpa_projected_steps_schema, NULL};

/* Gives its factor to the matching events that no earlier speedup took, also outside the chosen steps. */
static bool apply_speedup(tpa_projector *p, const tpa_speedup *speedup, size_t order, tpa_error *error)
{
    const tpa_linked *linked = p->linked;
    const bool *matches = tpa_match_work(p->arena, linked, speedup->kind, speedup->pattern, error);
    if (!matches)
        return false;
    int64_t matched = 0, count = 0, time = 0;
    tpa_savings plain = {0};
    for (size_t at = 0; at < linked->work.count; at++) {
        const tpa_work *work = &linked->work.items[at];
        matched += matches[at] && tpa_is_work_selected(linked, work);
        if (!matches[at] || !linked->selected.passes_filters[at] || p->factors[at] > 0)
            continue;
        p->factors[at] = speedup->factor;
        if (!tpa_is_work_selected(linked, work))
            continue;
        count++;
        time += tpa_work_time(work);
        tpa_add_saving(&plain, p, work);
        if (!tpa_is_timing_reliable(linked, work))
            TPA_NOTE(p->report,
                     "The recorder put times on the wrong kernels, so what %s saves is unreliable.",
                     speedup->text);
    }
    tpa_row row = tpa_row_begin(tpa_report_table(p->report, &speedups));
    tpa_put(row, "order", (int64_t)order);
    tpa_put_text(row, "selector", tpa_report_text(p->report, speedup->text));
    tpa_put(row, "count", count);
    tpa_put(row, "time_us", time);
    tpa_put(row, "plain_saving_us", plain.gain - plain.loss);
    tpa_row_commit(row);
    return matched || tpa_fail(error, "it matches no GPU event; tpa analyze lists the names");
}

static bool choose_factors(tpa_projector *p, const tpa_projection_options *options, tpa_error *error)
{
    if (!p->linked->work.count)
        return tpa_fail(error, "the trace has no GPU events to speed up");
    p->factors = TPA_NEW(p->arena, double, p->linked->work.count);
    for (size_t i = 0; i < options->speedups.count; i++) {
        const tpa_speedup *speedup = &options->speedups.items[i];
        if (speedup->is_rank)
            return tpa_fail(error, "--speedup %s: it needs the traces of several ranks", speedup->text);
        if (!apply_speedup(p, speedup, i, error))
            return tpa_fail_in(error, "--speedup %s", speedup->text);
    }
    for (size_t at = 0; at < p->linked->work.count; at++)
        if (p->factors[at] == 0)
            p->factors[at] = 1;
    return true;
}

typedef struct {
    const tpa_schedule *schedule;
    int64_t waited, on_host;
} path_sums;

static void add_leg(void *context, const tpa_leg *leg)
{
    path_sums *sums = context;
    if (leg->kind == TPA_EDGE_WAIT)
        sums->waited += leg->end - leg->start;
    else if (tpa_class_of_leg(sums->schedule, leg) == TPA_PATH_HOST)
        sums->on_host += leg->end - leg->start;
}

/* Where the GPU is nearly always busy, a host that fills the path is waiting in a way that was not recorded.
 */
static void note_unseen_wait(const tpa_projector *p, int64_t on_host, double elapsed)
{
    static const double nearly_all = 0.8;
    double busy = 0;
    TPA_EACH (work, p->linked->work)
        busy += tpa_is_work_selected(p->linked, work) ? (double)tpa_work_time(work) : 0;
    if (busy >= nearly_all * elapsed * (double)p->linked->devices.count &&
        (double)on_host >= nearly_all * elapsed)
        TPA_NOTE(p->report,
                 "The GPU is busy, yet no wait for it is recorded, so the real gain may be larger.");
}

static void state_elapsed(const tpa_projector *p)
{
    tpa_row row = tpa_summary(p->report);
    double baseline = tpa_get_real(row, "baseline_us"), saving = tpa_get_real(row, "saving_us");
    double plain = tpa_get_real(row, "plain_saving_us");
    TPA_HEADLINE(p->report, "Projected elapsed time: %s -> %s (%+.1f%%); the kernels themselves %s %s.",
                 tpa_format_time(p->arena, baseline), tpa_format_time(p->arena, baseline - saving),
                 baseline > 0 ? (0 - saving) * 100 / baseline : 0, plain < 0 ? "lose" : "save",
                 tpa_format_time(p->arena, fabs(plain)));
    path_sums path = {p->schedule};
    tpa_walk_critical_path(p->schedule, add_leg, &path);
    note_unseen_wait(p, path.on_host, baseline);
    if ((double)path.waited > notable_wait_share * baseline)
        TPA_HEADLINE(p->report,
                     "%s of that is a wait for something that the trace does not show, which stays fixed.",
                     tpa_format_time(p->arena, (double)path.waited));
}

tpa_report *tpa_project(const tpa_linked *linked, tpa_origin origin, const tpa_projection_options *options,
                        tpa_error *error)
{
    tpa_projector p = {
        .linked = linked, .report = tpa_report_new("project", &summary), .arena = tpa_arena_new()};
    bool done = choose_factors(&p, options, error);
    if (done) {
        p.schedule = tpa_schedule_build(p.arena, linked);
        tpa_warn_of_trace(p.report, linked, origin);
        tpa_project_elapsed(&p);
        tpa_project_steps(&p, options->output_tokens);
        state_elapsed(&p);
        tpa_report_finish(p.report, tpa_project_schemas);
    } else {
        tpa_report_free(p.report);
    }
    tpa_arena_free(p.arena);
    return done ? p.report : NULL;
}
