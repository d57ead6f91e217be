#include "module_sums.h"

#include "tpa/link/timing.h"

#include "tpa/base/sort.h"

static void add(tpa_module_sums *sums, int64_t time, bool backward, uint64_t workload)
{
    sums->self += time;
    sums->self_backward += backward ? time : 0;
    sums->count++;
    sums->workload += workload;
}

static void add_main(tpa_module_sums *sums, const tpa_linked *linked, const tpa_work *work)
{
    sums->main_time += tpa_work_time(work);
    sums->main_exclusive += tpa_exclusive_time(linked, work);
    sums->main_backward += work->launch && work->launch->backward ? tpa_work_time(work) : 0;
}

static uint64_t shapes_hash(const tpa_linked *linked, uint32_t name, uint32_t args)
{
    tpa_span op = {.args = args};
    return tpa_mix(tpa_pair(name, tpa_arg_id(linked->trace, &op, TPA_ARG_DIMS)), 0);
}

static const void *sum_modules(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_module_sums *sums = TPA_NEW(arena, tpa_module_sums, linked->modules.count);
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        tpa_place place = tpa_place_of(linked, work);
        const tpa_op_call *op = &linked->ops.items[place.op];
        uint64_t workload =
            op->args ? shapes_hash(linked, op->name, op->args)
                     : tpa_mix(work->kernel, tpa_arg_id(linked->trace, &work->event->span, TPA_ARG_GRID));
        add(&sums[place.module], tpa_work_time(work), work->launch && work->launch->backward, workload);
        sums[place.module].exclusive += tpa_exclusive_time(linked, work);
        if (tpa_is_in_main_step(linked, work))
            add_main(&sums[place.module], linked, work);
    }
    TPA_EACH (item, linked->selected.host_ops)
        add(&sums[item->place.module], tpa_duration(&item->op->span), item->backward,
            shapes_hash(linked, item->op->span.name, item->op->span.args));
    for (size_t i = linked->modules.count; i-- > 0;) {
        const tpa_module *module = &linked->modules.items[i];
        tpa_module_sums *own = &sums[i], *parent = &sums[module->parent];
        own->total += own->self;
        own->backward += own->self_backward;
        own->self_host = tpa_max(0, own->self_host + tpa_duration(&module->span));
        if (!module->parent)
            continue;
        parent->total += own->total;
        parent->exclusive += own->exclusive;
        parent->backward += own->backward;
        parent->count += own->count;
        parent->main_time += own->main_time;
        parent->main_exclusive += own->main_exclusive;
        parent->main_backward += own->main_backward;
        parent->self_host -= tpa_duration(&module->span);
        parent->workload += own->workload;
    }
    return sums;
}

const tpa_module_sums *tpa_sum_modules(tpa_job *job)
{
    return tpa_made_once(job, &job->results->module_sums, sum_modules);
}
