/* Long pauses in which the GPU waits while the host does other work. */
#include "finders.h"

#include "tpa/trace/profilers.h"

#include <ctype.h>
#include <math.h>

static tpa_row longest_pause(const tpa_advisor *a)
{
    const tpa_table *pauses = tpa_advisor_table(a, PAUSES_TABLE);
    tpa_row longest = {0};
    for (size_t i = 0; i < tpa_row_count(pauses); i++) {
        tpa_row pause = tpa_row_at(pauses, i);
        const char *activity = tpa_get_text(pause, PAUSES_HOST_ACTIVITY);
        bool is_allocator = tpa_name_has(a, TPA_OF_CALL, activity, TPA_ALLOCATES) ||
                            tpa_name_has(a, TPA_OF_CALL, activity, TPA_FREES);
        if (tpa_get(pause, PAUSES_IS_START_UP) || (is_allocator && tpa_has_finding(a, "allocator_calls")))
            continue;
        if (tpa_pause_time(a, pause) > tpa_pause_time(a, longest))
            longest = pause;
    }
    return longest;
}

static const char *remedy_for(const tpa_advisor *a, const char *activity)
{
    if (tpa_name_has(a, TPA_OF_CALL, activity, TPA_IS_GRAPH_LAUNCH))
        return "Launching a graph is slow under the profiler, which traces each of its kernels: confirm the "
               "step time without it.";
    if (tpa_name_has(a, TPA_OF_ANNOTATION, activity, TPA_IS_OPTIMIZER))
        return "The optimizer's own Python is slow: try fused=True.";
    const char *for_frames =
        tpa_recording_advice(tpa_get_text(tpa_summary(a->report), SUMMARY_PROFILER), TPA_WANTS_MODULES);
    if (a->rank->is_pytorch && for_frames && !tpa_get(tpa_summary(a->report), SUMMARY_PYTHON_FRAME_COUNT))
        return tpa_format(
            a->arena, "Make that work cheaper, or let it run while the GPU is busy. To see where it is, %s.",
            for_frames);
    return "Make that work cheaper, or let it run while the GPU is busy: on another thread, or after the "
           "launches.";
}

static double pauses_of_a_device(const tpa_advisor *a, tpa_row pause)
{
    return ceil(tpa_measured(a, pause, PAUSES_COUNT) / tpa_device_count(a));
}

/* A compiler that no event shows, such as TorchScript's, looks like any other work of the host. */
static bool may_be_start_up(const tpa_advisor *a, tpa_row pause)
{
    return !a->is_warm && a->start_up > 0 && pauses_of_a_device(a, pause) == 1;
}

void tpa_find_host_bound(tpa_advisor *a)
{
    if (!tpa_is_worth_pricing(a, tpa_measured_sum(a, PAUSES_IDLE_US)))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    tpa_remove_work_of_processes(a, &fix, tpa_pauses_by_process(a, false), false);
    tpa_row pause = longest_pause(a);
    double time = a->rank->pauses_left, worst = fmin(time, tpa_pause_time(a, pause));
    /* Pauses of many kinds, none of which matters, are the ordinary cost of a slow host. */
    if (!tpa_price_fix(a, &fix, tpa_is_host_time_worth_saying(a, time) && tpa_is_worth_saying(a, worst)))
        return;
    const char *activity = tpa_get_text(pause, PAUSES_HOST_ACTIVITY);
    const char *evidence = tpa_format(
        a->arena, "It idles for %s in pauses of 0.5 ms or more. The worst place has %s, in %s.",
        tpa_timed(a, time), tpa_timed(a, worst), tpa_counted(a, pauses_of_a_device(a, pause), "pause"));
    const char *remedy = remedy_for(a, activity);
    if (may_be_start_up(a, pause))
        remedy = tpa_format(a->arena,
                            "It came once, in a cold run, so it may be start-up too: first profile after a "
                            "warm-up. If it stays: %c%s",
                            tolower((unsigned char)*remedy), remedy + 1);
    tpa_add_finding(a, (tpa_finding){"The GPU waits while the host does other work", evidence,
                                     tpa_place_phrase(a, pause, activity), remedy, "pauses", activity});
    tpa_claim_host_time(a, time, true);
}

void tpa_list_host_bound(tpa_advisor *a)
{
    if (!tpa_is_of_stragglers_alone(a))
        tpa_list_from_ranks(a);
}
