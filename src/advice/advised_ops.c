#include "advised_ops.h"

#include "tpa/cost/attainable.h"
#include "tpa/link/timing.h"

#include <math.h>

bool tpa_can_be_judged(const tpa_advisor *a, const tpa_op_shape *shape)
{
    const char *bound = tpa_bound_of_shape(shape);
    const tpa_op_cost *cost = &a->rank->linked->costs.items[shape->heaviest->key.cost];
    return bound && !tpa_equal(bound, "latency") && shape->attainable > 0 &&
           (!cost->cost.approximate || cost->from_user || cost->from_inductor);
}

static const char *basis_of(const tpa_linked *linked, const tpa_site_key *site)
{
    return tpa_attainable_basis(linked->devices.items[site->device].gpu,
                                &linked->costs.items[site->cost].cost);
}

double tpa_least_slowdown(const tpa_linked *linked, const tpa_site_key *site)
{
    /* Few tuned kernels miss their own GPU's benchmarks by this much. The other curves rest on less. */
    static const double of_firm_curve = 1.3, of_rough_curve = 1.6;
    return TPA_CONTAINS(basis_of(linked, site), "benchmarks", "user") ? of_firm_curve : of_rough_curve;
}

const char *tpa_attainable_source(const tpa_advisor *a, const tpa_site_key *site)
{
    const char *basis = basis_of(a->rank->linked, site);
    if (tpa_equal(basis, "user"))
        return "That is by --curves.";
    if (tpa_equal(basis, "borrowed"))
        return "That is by the shares of peak that a similar GPU or type reaches.";
    return tpa_format(a->arena, "That is by a fit to %s of this GPU.", basis);
}

static tpa_advised_op *op_of(const tpa_advisor *a, const tpa_advised_ops *ops, const tpa_work *work)
{
    const tpa_linked *linked = a->rank->linked;
    return &ops->items[a->rank->job->results->shapes
                           ->row_of_site[tpa_site_of(linked, work) - linked->selected.sites.items]];
}

tpa_advised_ops tpa_advised_ops_of(const tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    tpa_advised_ops ops = {0};
    TPA_EACH (shape, a->rank->job->results->shapes->rows) {
        const tpa_site_key *site = &shape->heaviest->key;
        TPA_PUSH(a->arena, ops,
                 (tpa_advised_op){shape, tpa_text_of(linked, site->owner_name),
                                  linked->categories.items[linked->kernels.items[site->kernel].category]});
    }
    for (const tpa_work *work = linked->work.items;
         ops.count && work < linked->work.items + linked->work.count; work++) {
        if (!tpa_is_open_to_advice(a, work))
            continue;
        tpa_advised_op *op = op_of(a, &ops, work);
        double time = (double)tpa_exclusive_time(linked, work), bytes = tpa_work_bytes(linked, work),
               flop = tpa_work_flop(linked, work);
        op->target = op->time += time;
        op->modelled_time += tpa_claim_of(linked, work).owner ? time : 0;
        if (op->shape->rates.bytes > 0 && bytes > 0)
            op->share += bytes / op->shape->rates.bytes;
        else if (op->shape->rates.bytes == 0 && flop > 0)
            op->share += flop / op->shape->rates.flop;
    }
    return ops;
}

void tpa_reach_targets(const tpa_advisor *a, const tpa_advised_ops *ops, bool only_modelled,
                       tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    for (const tpa_work *work = linked->work.items;
         ops->count && work < linked->work.items + linked->work.count; work++) {
        if (!tpa_is_work_selected(linked, work) || !tpa_can_be_fixed(a, work) ||
            (only_modelled && !tpa_claim_of(linked, work).owner))
            continue;
        const tpa_advised_op *op = op_of(a, ops, work);
        if (op->target < op->time)
            tpa_scale_work(fix, work,
                           1 - (op->time - op->target) / (only_modelled ? op->modelled_time : op->time));
    }
}
