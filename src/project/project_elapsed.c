/* The projected elapsed time of the selection, and its split by phase. */
#include "projector.h"

static const tpa_column columns[] = {
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The phase"},
    TPA_PROJECTION_COLUMNS("The time by which its GPU work moved the end forward"),
};

const tpa_schema tpa_projected_phases_schema = {"phases",
                                                "Phases",
                                                "Elapsed time by phase; adds up to the totals",
                                                TPA_COLUMNS(columns),
                                                TPA_NEEDS_COMPANY | TPA_BUDGET,
                                                "baseline_us",
                                                TPA_PHASE_COUNT};

typedef struct {
    int64_t baseline, saving;
    tpa_savings plain;
} phase_sums;

static tpa_phase phase_of(const tpa_work *work)
{
    return work->launch ? work->launch->phase : TPA_NO_PHASE;
}

/* Time goes to the phase of the GPU event whose end it leads up to; the host's tail goes to none. */
static void split_replay(const tpa_projector *p, tpa_work_list chosen, const double *factors,
                         int64_t *by_phase)
{
    const tpa_interval *whole = &p->schedule->selection;
    int64_t *times = tpa_schedule_replay(p->arena, p->schedule, factors);
    int64_t origin = p->schedule->graph.nodes.items[0].time, reach = origin + times[whole->start];
    TPA_EACH (work, chosen) {
        int64_t end = tpa_max(reach, tpa_replayed_end(p, times, *work));
        by_phase[phase_of(*work)] += end - reach;
        reach = end;
    }
    by_phase[TPA_NO_PHASE] += tpa_max(0, origin + tpa_interval_end(whole, times) - reach);
    tpa_release(times);
}

static int64_t within_bounds(const phase_sums *phase, int64_t saving)
{
    return tpa_min(tpa_within_savings(saving, phase->plain), phase->baseline);
}

/* One phase's kernels may shorten a wait that falls into another. The saving goes back to those that earned
 * it. */
static void credit_savings(phase_sums *phases)
{
    int64_t left = 0;
    for (phase_sums *phase = phases; phase < phases + TPA_PHASE_COUNT; phase++) {
        left += phase->saving - within_bounds(phase, phase->saving);
        phase->saving = within_bounds(phase, phase->saving);
    }
    for (phase_sums *phase = phases; phase < phases + TPA_PHASE_COUNT; phase++) {
        int64_t credited = within_bounds(phase, phase->saving + left);
        left -= credited - phase->saving;
        phase->saving = credited;
    }
}

/* Work outside the selection keeps its speed here, or the selection would gain by a shorter queue before it.
 */
static void measure_phases(const tpa_projector *p, phase_sums *phases)
{
    const tpa_linked *linked = p->linked;
    double *factors = TPA_NEW(p->arena, double, linked->work.count);
    tpa_work_list chosen = {0};
    TPA_EACH (work, linked->work) {
        size_t index = (size_t)(work - linked->work.items);
        factors[index] = 1;
        if (!tpa_is_event_chosen(linked, &work->event->span, work->launch))
            continue;
        factors[index] = p->factors[index];
        tpa_add_saving(&phases[phase_of(work)].plain, p, work);
        TPA_PUSH(p->arena, chosen, work);
    }
    TPA_SORT(chosen, tpa_by_work_start, NULL);
    int64_t before[TPA_PHASE_COUNT] = {0}, after[TPA_PHASE_COUNT] = {0};
    split_replay(p, chosen, NULL, before);
    split_replay(p, chosen, factors, after);
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        phases[phase].baseline = before[phase];
        phases[phase].saving = before[phase] - after[phase];
    }
    credit_savings(phases);
    tpa_release(chosen.items);
    tpa_release(factors);
}

void tpa_project_elapsed(const tpa_projector *p)
{
    phase_sums phases[TPA_PHASE_COUNT] = {0}, total = {0};
    measure_phases(p, phases);
    tpa_phase only = p->linked->selected.filters.phase;
    bool has_phases = p->linked->is_training || p->linked->serving_steps.count > 1;
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        const phase_sums *sums = &phases[phase];
        if ((only && phase != only) || !(sums->baseline || sums->plain.gain || sums->plain.loss))
            continue;
        total.baseline += sums->baseline;
        total.saving += sums->saving;
        total.plain.gain += sums->plain.gain;
        total.plain.loss += sums->plain.loss;
        if (!has_phases)
            continue;
        tpa_row row = tpa_row_begin(tpa_report_table(p->report, &tpa_projected_phases_schema));
        tpa_put_text(row, "phase", phase ? tpa_phase_name(phase) : "(no phase)");
        tpa_put_projection(row, sums->baseline, sums->saving, sums->plain);
        tpa_row_commit(row);
    }
    tpa_put_projection(tpa_summary(p->report), total.baseline, total.saving, total.plain);
}
