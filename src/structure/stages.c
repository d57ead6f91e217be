/* The second half of linking: from the graphs on. */
#include "model_run.h"

#include "tpa/link/option_use.h"
#include "tpa/link/timing.h"

/* Stages that need nothing of each other, and add no strings. Of the work, parts write `part`, and costs
 * write `owner` and `share`. */
typedef struct {
    tpa_linked *linked;
    tpa_arena *timing_arena;
    tpa_model_run *model;
} last_stages;

static void link_parts(void *context)
{
    last_stages *stages = context;
    stages->model = tpa_find_parts(stages->linked);
}

static void link_costs(void *stages)
{
    tpa_share_costs(((last_stages *)stages)->linked);
}

static void link_timing(void *context)
{
    const last_stages *stages = context;
    tpa_check_timing(stages->timing_arena, stages->linked);
}

static void run_last_stages(tpa_linked *linked)
{
    last_stages stages = {linked, tpa_arena_branch(linked->arena)};
    TPA_SIDE_BY_SIDE(linked->options->threads, &stages, link_parts, link_costs, link_timing);
    tpa_name_parts(stages.model);
    tpa_add_graph_modules(linked);
    tpa_group_modules(linked);
    if (linked->options->model.config)
        tpa_cost_parts(stages.model);
    tpa_arena_free(stages.model->arena);
}

tpa_linked *tpa_link_whole(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error)
{
    tpa_linked *linked = tpa_link_host(trace, options, error);
    if (!linked)
        return NULL;
    tpa_find_graphs(linked);
    if (linked->replayed.count)
        linked->positions = TPA_NEW(linked->arena, uint32_t, linked->work.count);
    run_last_stages(linked);
    tpa_record_use(linked, TPA_OPTION_CAPTURE, linked->replayed.count ? TPA_APPLIED : TPA_UNNEEDED);
    tpa_record_use(linked, TPA_OPTION_DTYPE, TPA_UNNEEDED); /* unless an op says more */
    return linked;
}

tpa_linked *tpa_link(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error)
{
    tpa_linked *whole = tpa_link_whole(trace, options, error);
    tpa_linked *view = whole ? tpa_select(whole, &options->selection, error) : NULL;
    if (view)
        view->whole = whole;
    else
        tpa_linked_free(whole);
    return view;
}
