#include "reachable.h"

#include "tpa/link/timing.h"

#include <math.h>

/* What tuned kernels reach of a datasheet's peak, for a trace with nothing to compare with; and the most that
 * is believed, as caches can flatter a kernel. */
static const double assumed_share = 0.6, highest_share = 0.9;
/* Nanoseconds. A shorter call may run from the cache, and shows no rate that others could reach. */
static const double shortest_example = 20000;
/* A lone row cannot be its own example. */
enum { FEWEST_EXAMPLES = 2 };

bool tpa_can_be_judged(const tpa_advisor *a, const tpa_op_shape *shape)
{
    const char *bound = tpa_bound_of_shape(shape);
    const tpa_op_cost *cost = &a->rank->linked->costs.items[shape->heaviest->key.cost];
    return bound && !tpa_equal(bound, "latency") && shape->rates.ideal > 0 &&
           (!cost->cost.approximate || cost->from_user || cost->from_inductor);
}

static tpa_reached_rate best_rate(const tpa_advisor *a, const char *bound)
{
    tpa_reached_rate best = {0};
    size_t examples = 0;
    TPA_EACH (shape, a->rank->job->results->shapes->rows) {
        if (!tpa_can_be_judged(a, shape) || !tpa_equal(tpa_bound_of_shape(shape), bound) ||
            (double)shape->time < shortest_example * (double)shape->calls)
            continue;
        examples++;
        double share = fmin(highest_share, shape->rates.ideal / (double)shape->rates.modelled_time);
        if (share > best.share)
            best = (tpa_reached_rate){share, shape};
    }
    return examples >= FEWEST_EXAMPLES ? best : (tpa_reached_rate){assumed_share};
}

static tpa_advised_op *op_of(const tpa_advisor *a, const tpa_op_rates *rates, const tpa_work *work)
{
    const tpa_linked *linked = a->rank->linked;
    return &rates->ops.items[a->rank->job->results->shapes
                                 ->row_of_site[tpa_site_of(linked, work) - linked->selected.sites.items]];
}

tpa_op_rates tpa_op_rates_of(const tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    tpa_op_rates rates = {.compute = best_rate(a, "compute"), .memory = best_rate(a, "memory")};
    TPA_EACH (shape, a->rank->job->results->shapes->rows) {
        const tpa_site_key *site = &shape->heaviest->key;
        TPA_PUSH(a->arena, rates.ops,
                 (tpa_advised_op){shape, tpa_text_of(linked, site->owner_name),
                                  linked->categories.items[linked->kernels.items[site->kernel].category]});
    }
    for (const tpa_work *work = linked->work.items;
         rates.ops.count && work < linked->work.items + linked->work.count; work++) {
        if (!tpa_is_open_to_advice(a, work))
            continue;
        tpa_advised_op *op = op_of(a, &rates, work);
        double time = (double)tpa_exclusive_time(linked, work), bytes = tpa_work_bytes(linked, work),
               flop = tpa_work_flop(linked, work);
        op->target = op->time += time;
        op->modelled_time += work->owner ? time : 0;
        if (op->shape->rates.bytes > 0 && bytes > 0)
            op->share += bytes / op->shape->rates.bytes;
        else if (op->shape->rates.bytes == 0 && flop > 0)
            op->share += flop / op->shape->rates.flop;
    }
    return rates;
}

double tpa_reachable_share(tpa_reached_rate best, const char *category)
{
    /* These kernels do other work between their GEMMs, and reach about this share of a plain kernel's rate.
     */
    static const double share_of_plain_rate = 0.7;
    if (tpa_equal(category, "attention") || tpa_equal(category, "conv"))
        return best.share * share_of_plain_rate;
    return best.share;
}

void tpa_reach_targets(const tpa_advisor *a, const tpa_op_rates *rates, bool only_modelled, tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    for (const tpa_work *work = linked->work.items;
         rates->ops.count && work < linked->work.items + linked->work.count; work++) {
        if (!tpa_is_work_selected(linked, work) || !tpa_can_be_fixed(a, work) ||
            (only_modelled && !work->owner))
            continue;
        const tpa_advised_op *op = op_of(a, rates, work);
        if (op->target < op->time)
            tpa_scale_work(fix, work,
                           1 - (op->time - op->target) / (only_modelled ? op->modelled_time : op->time));
    }
}
