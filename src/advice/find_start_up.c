/* Start-up and the profiler's own time. They are no fault of the program, so they get notes, not findings. */
#include "tpa/advice/findings.h"

#include <math.h>

static void note_profiler(const tpa_advisor *a)
{
    double time = tpa_on_path(a, "profiler");
    if (tpa_is_worth_saying(a, time))
        TPA_NOTE(a->run, "The profiler's own work holds the run up for %s (%.0f%%). Give it a warm-up step.",
                 tpa_timed(a, time), 100 * time / a->elapsed);
}

static void find(tpa_advisor *a)
{
    const tpa_table *pauses = tpa_advisor_table(a, "pauses");
    tpa_row longest = {0};
    double time = 0;
    for (size_t i = 0; i < tpa_row_count(pauses); i++) {
        tpa_row pause = tpa_row_at(pauses, i);
        if (!tpa_get(pause, "is_start_up"))
            continue;
        time += tpa_pause_time(a, pause);
        if (tpa_pause_time(a, pause) > tpa_pause_time(a, longest))
            longest = pause;
    }
    time = fmin(time, a->host_left);
    tpa_claim_host_time(a, time, true);
    time += tpa_on_path(a, "start_up");
    const char *activity = tpa_get_text(longest, "host_activity");
    if (tpa_is_worth_saying(a, time))
        TPA_NOTE(a->run,
                 "%s (%.0f%%) looks like start-up: the GPU waits while kernels are first used%s%s. No "
                 "finding counts that; to be rid of it, profile after a warm-up.",
                 tpa_timed(a, time), 100 * time / a->elapsed, activity ? ", longest in " : "",
                 activity ? activity : "");
    note_profiler(a);
}

const tpa_finder tpa_start_up_finder = {50, find};
