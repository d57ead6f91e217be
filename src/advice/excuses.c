/* Waits for the host that are no fault of the program, or that the trace cannot judge. They get notes, not
 * findings. */
#include "finders.h"

#include <math.h>

static void note_profiler(const tpa_advisor *a)
{
    double time = tpa_on_path(a, TPA_PATH_PROFILER);
    if (tpa_is_worth_saying(a, time))
        tpa_add_excuse(
            a, "profiler", time,
            tpa_format(a->arena,
                       "The profiler's own work holds the run up for %s (%.0f%%). Give it a warm-up step.",
                       tpa_timed(a, time), 100 * time / a->elapsed));
}

static void note_start_up(tpa_advisor *a)
{
    const tpa_table *pauses = tpa_advisor_table(a, PAUSES_TABLE);
    tpa_row longest = {0};
    double time = 0;
    for (size_t i = 0; i < tpa_row_count(pauses); i++) {
        tpa_row pause = tpa_row_at(pauses, i);
        if (!tpa_get(pause, PAUSES_IS_START_UP))
            continue;
        time += tpa_pause_time(a, pause);
        if (tpa_pause_time(a, pause) > tpa_pause_time(a, longest))
            longest = pause;
    }
    time = fmin(time, a->rank->host_left);
    tpa_claim_host_time(a, time, true);
    /* Only what an event names is start-up in the tables. */
    const char *suspected =
        tpa_is_worth_saying(a, time)
            ? tpa_format(a->arena, " The tables count %s of it as the host's.", tpa_timed(a, time))
            : "";
    time += tpa_on_path(a, TPA_PATH_START_UP);
    const char *activity = tpa_get_text(longest, PAUSES_HOST_ACTIVITY);
    /* No warm-up ends a storm of recompiles, which has a finding. */
    if (!tpa_is_worth_saying(a, time) || tpa_has_recompile_storm(a))
        return;
    a->start_up = fmin(time, a->elapsed);
    tpa_add_excuse(
        a, "start_up", time,
        tpa_format(a->arena,
                   "%s (%.0f%%) looks like start-up: the GPU waits while kernels are first used%s%s. No "
                   "finding counts that; to be rid of it, profile after a warm-up.%s",
                   tpa_timed(a, time), 100 * time / a->elapsed, activity ? ", longest in " : "",
                   activity ? activity : "", suspected));
}

bool tpa_lacks_gpu_events(const tpa_report *report)
{
    TPA_EACH (warning, report->warnings)
        if (tpa_equal(warning->code, "gpu_events_lost"))
            return true;
    return false;
}

/* A trace that lacks GPU events shows the GPU idle when it was not. */
static void note_lost_events(tpa_advisor *a)
{
    if (!tpa_lacks_gpu_events(a->report) || !tpa_is_worth_saying(a, a->rank->host_left))
        return;
    tpa_add_excuse(a, "lost_events", a->rank->host_left,
                   "With GPU events lost, idle time is too high, so no finding blames the host for it.");
    tpa_claim_host_time(a, a->rank->host_left, true);
}

/* One recorded step of a server that replays graphs cannot show whether the host's work is hidden. */
static void note_lone_step(tpa_advisor *a)
{
    double time = a->rank->host_left;
    bool blocks = tpa_is_worth_saying(a, tpa_measured_sum(a, SYNCS_STALL_US));
    if (!tpa_has_lone_step(a) || !a->is_serving || !a->rank->runs_graphs || blocks ||
        !tpa_is_worth_saying(a, time))
        return;
    tpa_add_excuse(
        a, "lone_step", time,
        tpa_format(a->arena, "The GPU waits %s for the host, which a server may hide behind the step before.",
                   tpa_timed(a, time)));
    tpa_claim_host_time(a, time, true);
}

void tpa_find_excuses(tpa_advisor *a)
{
    note_start_up(a);
    note_profiler(a);
    note_lost_events(a);
    note_lone_step(a);
}
