/* The second half of linking: from the graphs on. */
#include "model_run.h"

#include "tpa/link/option_use.h"
#include "tpa/link/timing.h"
#include "tpa/trace/recorded.h"

/* Stages that need nothing of each other, and add no strings. Parts write the work's `part`, and costs its
 * claims. */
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

/* What tpa record saw of the model stands in for the options that were not given. */
static void take_recorded_model(tpa_linked *linked, const tpa_recorded *recorded)
{
    tpa_link_options *own = TPA_NEW(linked->arena, tpa_link_options, 1);
    *own = *linked->options;
    linked->options = own;
    tpa_model_options *model = &own->model;
    tpa_error unfit; /* only a language model's config gives floors */
    if (!model->config && recorded->config && linked->work.count)
        model->config = tpa_config_of_text(linked->arena, "The recorded config", recorded->config, &unfit);
    if (!model->parameters && recorded->parameters) {
        model->parameters = (double)recorded->parameters;
        model->parameters_are_recorded = true;
    }
    if (own->use && (model->config || model->parameters))
        own->use->has_recorded_model = true;
    if (!model->batch_tokens)
        model->batch_tokens = recorded->batch_tokens;
    if (!model->context_length)
        model->context_length = recorded->context_length;
}

tpa_linked *tpa_link_whole(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error)
{
    tpa_linked *linked = tpa_link_host(trace, options, error);
    if (!linked)
        return NULL;
    if (trace->recording->recorded)
        take_recorded_model(linked, trace->recording->recorded);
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
