/* Many small collectives, each of which pays the latency of the link. */
#include "tpa/ranks/across_ranks.h"

#include "tpa/advice/findings.h"

static void find(tpa_advisor *a)
{
    tpa_row bucketed = tpa_what_if_row(a->run, TPA_BUCKETED);
    if (!bucketed.cells)
        return;
    tpa_add_finding(
        a, (tpa_finding){
               .kind = "small_collectives",
               .title = "Many small collectives each pay the link's latency",
               .evidence = tpa_format(
                   a->arena, "A step has %.0f collectives of %s on average that could share a buffer.",
                   tpa_get_real(bucketed, "calls_per_step"),
                   tpa_format_scaled(a->arena, tpa_get_real(bucketed, "mean_bytes"), "B")),
               .remedy = "Bucket them: flatten the tensors into one buffer, raise DistributedDataParallel's "
                         "bucket_cap_mb, or give FSDP larger units.",
               .recoverable = tpa_what_if_share(bucketed) * a->elapsed,
               .table = "collective_summary"});
}

const tpa_finder tpa_small_collectives_finder = {180, find};
