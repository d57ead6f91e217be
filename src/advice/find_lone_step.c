/* One recorded step of a server that replays graphs. It cannot show whether the host's work is hidden. */
#include "tpa/advice/findings.h"

static void find(tpa_advisor *a)
{
    tpa_row summary = tpa_summary(a->run);
    bool is_alone = tpa_get(summary, "step_count") == 1 && !a->run->selection.count;
    bool blocks = tpa_is_worth_saying(a, tpa_measured_sum(a, "syncs", "stall_us"));
    if (!is_alone || !a->is_serving || !a->runs_graphs || blocks || !tpa_is_worth_saying(a, a->host_left))
        return;
    TPA_NOTE(a->run, "The GPU waits %s for the host, which a server may hide behind the step before.",
             tpa_timed(a, a->host_left));
    tpa_claim_host_time(a, a->host_left, true);
}

const tpa_finder tpa_lone_step_finder = {350, find};
