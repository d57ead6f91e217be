/* Many small collectives, each of which pays the latency of the link. */
#include "tpa/ranks/across_ranks.h"

#include "finders.h"

void tpa_find_small_collectives(tpa_advisor *a)
{
    tpa_bucketing bucketing = tpa_bucket_collectives(a->run->joined);
    if (!bucketing.is_habit && !tpa_is_asked_for(a))
        return;
    if (!tpa_is_worth_saying(a, tpa_price_run_fix(a, (tpa_run_scenario){.transfers = bucketing.shares})) ||
        !bucketing.is_habit)
        return;
    tpa_add_finding(
        a, (tpa_finding){
               .title = "Many small collectives each pay the link's latency",
               .evidence = tpa_format(
                   a->arena, "A step has %.0f collectives of %s on average that could share a buffer.",
                   bucketing.calls_per_step, tpa_format_scaled(a->arena, bucketing.mean_bytes, "B")),
               .remedy = "Bucket them: flatten the tensors into one buffer, raise DistributedDataParallel's "
                         "bucket_cap_mb, or give FSDP larger units.",
               .table = "collective_summary"});
}
