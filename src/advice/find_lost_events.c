/* A trace that lacks GPU events shows the GPU idle when it was not. */
#include "tpa/advice/findings.h"

static void find(tpa_advisor *a)
{
    bool lacks_events = false;
    TPA_EACH (warning, a->run->warnings)
        lacks_events |= tpa_equal(warning->code, "gpu_events_lost");
    if (!lacks_events || !tpa_is_worth_saying(a, a->host_left))
        return;
    TPA_NOTE(a->run, "With GPU events lost, idle time is too high, so no finding blames the host for it.");
    tpa_claim_host_time(a, a->host_left, true);
}

const tpa_finder tpa_lost_events_finder = {60, find};
