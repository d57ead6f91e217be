/* One call of a module, kernel by kernel. */
#include "module_sums.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/rates.h"
#include "tpa/base/sort.h"

#include <inttypes.h>
#include <math.h>

static const tpa_column detail_columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "The number of the detail"},
    {"detail", TPA_TEXT, TPA_KEY, TPA_BRIEF | TPA_HEADING,
     "The module type, its variant and phase, and the call that is shown"},
    TPA_RANK_COLUMN,
    {"position", TPA_INTEGER, TPA_KEY, 0, "In the order in which the events started"},
    {"module", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The innermost module"},
    {"op", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The innermost op"},
    {"shapes", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its tensor inputs"},
    {"short_name", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The kernel's readable name"},
    {"category", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its category"},
    {"part", TPA_TEXT, TPA_SAME, 0, "Its part of the model"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_BAR, "Its duration"},
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_MEASURE, "Without GPU events: the op's host time"},
    {"gap_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time since the call's earlier events had all ended"},
    {"backward", TPA_FLAG, TPA_SAME, 0, "It belongs to the backward pass"},
    {"source", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The application's innermost Python frame"},
    TPA_RATE_COLUMNS(0),
    {"type", TPA_TEXT, TPA_SAME, 0, "The type of the detailed module"},
    {"name", TPA_TEXT, TPA_SAME, TPA_LONG, "The kernel's full name"},
};

static const tpa_schema module_detail = {
    "module_detail", "Module detail", "The median call of the main layers, kernel by kernel",
    TPA_COLUMNS(detail_columns), TPA_PER_RANK | TPA_ASCENDING | TPA_FIRST_RANK};

typedef struct {
    uint32_t index;
    int64_t time;
    tpa_indices calls;
    bool has_children, is_wrapper;
    bool is_block; /* a layer, or a module beside the layers such as the head */
} candidate;

typedef struct {
    tpa_job *job;
    const tpa_module_sums *sums;
    tpa_indices chosen; /* module calls */
} detailer;

/* A smaller share of the time explains nothing. */
enum { TIMES_THE_SMALLEST_BLOCK = 50 };

static int blocks_then_time(const void *a, const void *b, const void *context)
{
    const candidate *x = a, *y = b;
    (void)context;
    return x->is_block != y->is_block ? y->is_block - x->is_block : TPA_ORDER(y->time, x->time);
}

/* Returns the groups by type, those most worth showing first. A wrapper only holds layers. */
static candidate *rank_groups(const detailer *d, size_t count)
{
    const tpa_linked *linked = d->job->linked;
    candidate *all = TPA_NEW(d->job->arena, candidate, count);
    for (uint32_t i = 1; i < linked->modules.count; i++) {
        candidate *group = &all[linked->modules.items[i].group[TPA_BY_TYPE]];
        if (!linked->selected.modules[i] || !d->sums[i].count)
            continue;
        TPA_PUSH(d->job->arena, group->calls, i);
        group->time += tpa_module_time(linked, d->sums, i);
    }
    const tpa_module_group *groups = linked->groups[TPA_BY_TYPE].items;
    int64_t total = 0;
    for (size_t i = count; --i > 0;) {
        candidate *parent = &all[groups[i].parent];
        all[i].index = (uint32_t)i;
        parent->has_children = true;
        parent->is_wrapper |= groups[i].is_layer || all[i].is_wrapper;
        total += groups[i].parent ? 0 : all[i].time;
    }
    for (size_t i = 1; i < count; i++) {
        bool stands_beside_layers =
            all[i].has_children && (!groups[i].parent || all[groups[i].parent].is_wrapper);
        all[i].is_block = !all[i].is_wrapper && (groups[i].is_layer || stands_beside_layers) &&
                          all[i].time > total / TIMES_THE_SMALLEST_BLOCK;
    }
    tpa_sort(all, count, sizeof *all, blocks_then_time, NULL);
    return all;
}

static int by_time(const void *a, const void *b, const void *context)
{
    const detailer *d = context;
    return TPA_ORDER(tpa_module_time(d->job->linked, d->sums, *(const uint32_t *)a),
                     tpa_module_time(d->job->linked, d->sums, *(const uint32_t *)b));
}

/* Chooses the median call, among those of the instance that --module-index names if it is given. */
static bool choose_call(detailer *d, const candidate *group)
{
    const tpa_linked *linked = d->job->linked;
    const char *suffix = tpa_format(d->job->arena, "_%" PRId64, d->job->options->module_index);
    tpa_indices calls = {0};
    TPA_EACH (call, group->calls) {
        const tpa_module *module = &linked->modules.items[*call];
        const char *name = tpa_text_of(linked, module->span.name);
        if (d->job->options->module_index < 0 || tpa_ends_with(name, suffix) ||
            (module->span.name == module->type && !d->job->options->module_index))
            TPA_PUSH(d->job->arena, calls, *call);
    }
    TPA_SORT(calls, by_time, d);
    if (calls.count)
        TPA_PUSH(d->job->arena, d->chosen, calls.items[(calls.count - 1) / 2]);
    return calls.count != 0;
}

static const char *type_of(const tpa_linked *linked, const candidate *group)
{
    return tpa_text_of(linked, linked->modules.items[group->calls.items[0]].type);
}

/* `type` may be NULL, for the most telling ones. */
static void choose(detailer *d, const candidate *groups, size_t count, const char *type)
{
    const tpa_analysis_options *options = d->job->options;
    const tpa_linked *linked = d->job->linked;
    size_t taken = 0;
    bool exists = false;
    for (size_t i = 0; i < count && (!options->most_details || taken < options->most_details); i++) {
        if (!groups[i].calls.count ||
            (type ? !tpa_equal(type_of(linked, &groups[i]), type) : groups[i].is_wrapper))
            continue;
        exists = true;
        taken += choose_call(d, &groups[i]);
    }
    if (taken || (!type && options->module_index < 0) || options->details_are_optional)
        return;
    d->job->failed = true;
    if (exists)
        tpa_fail(&d->job->error, "--module-index: no %s_%" PRId64 " has any work; --table modules lists them",
                 type ? type : "module named Type", options->module_index);
    else
        tpa_fail(&d->job->error,
                 "--detail-module: no module%s%s has any work; --table module_types lists them",
                 type ? " of type " : "", type ? type : "");
}

typedef struct {
    int64_t start;
    const tpa_work *work;
    const tpa_host_op *host_op;
} entry;

typedef TPA_VEC(entry) entries;

static void put_work(tpa_job *job, tpa_row row, const tpa_work *work)
{
    const tpa_linked *linked = job->linked;
    tpa_rates rates = tpa_rates_of(linked, &tpa_site_of(linked, work)->key, tpa_work_flop(linked, work),
                                   tpa_work_bytes(linked, work), tpa_work_time(work));
    tpa_put_kernel(row, linked, work->kernel);
    tpa_put_text(row, "op", tpa_text_of(linked, linked->ops.items[tpa_place_of(linked, work).op].name));
    tpa_put_text(row, "shapes",
                 tpa_shapes_of(job->arena, linked, linked->ops.items[tpa_place_of(linked, work).op].args));
    tpa_put_text(row, "part", work->part ? tpa_part_name(work->part) : NULL);
    tpa_put(row, "time_us", tpa_work_time(work));
    tpa_put_rates(row, &rates);
}

typedef struct {
    int64_t time;
    int64_t number;
} layer_time;

/* The number of the transformer layer that holds the entry, or -1. */
static int64_t layer_number(const tpa_linked *linked, const entry *item)
{
    const tpa_layer *layer = item->work ? tpa_layer_of(linked, item->work) : NULL;
    return layer && layer->source == TPA_FROM_ROLES ? (int64_t)layer->number : -1;
}

/* A compiled model is one module, whose layers only its kernels show. Keeps the entries of its median layer,
 * and returns that one's number; -1 for any other module. */
static int64_t keep_median_layer(tpa_arena *arena, const tpa_linked *linked, entries *list)
{
    enum { FEWEST_LAYERS = 3 }; /* a layer's own module may reach into the next by a kernel or two */
    TPA_VEC(layer_time) layers = {0};
    tpa_pool *numbers = tpa_pool_new(arena);
    TPA_EACH (item, *list) {
        int64_t number = layer_number(linked, item);
        if (number < 0)
            continue;
        uint32_t index = TPA_GROUP(numbers, number);
        if (index >= layers.count)
            TPA_PUSH(arena, layers, (layer_time){0, number});
        layers.items[index].time += tpa_work_time(item->work);
    }
    if (layers.count < FEWEST_LAYERS)
        return -1;
    TPA_SORT(layers, tpa_by_leading_integer, NULL);
    int64_t median = layers.items[(layers.count - 1) / 2].number;
    size_t kept = 0;
    TPA_EACH (item, *list)
        if (layer_number(linked, item) == median)
            list->items[kept++] = *item;
    list->count = kept;
    return median;
}

static void add_detail(tpa_job *job, size_t order, uint32_t call, entries list)
{
    const tpa_linked *linked = job->linked;
    const tpa_module *module = &linked->modules.items[call];
    const tpa_module_group *group = &linked->groups[TPA_BY_TYPE].items[module->group[TPA_BY_TYPE]];
    const char *title =
        tpa_format(job->arena, "%s%s%s: %s", group->label, group->phase ? ", " : "",
                   group->phase ? tpa_phase_name(group->phase) : "", tpa_text_of(linked, module->span.name));
    int64_t layer = job->options->detail_types.count ? -1 : keep_median_layer(job->arena, linked, &list);
    if (layer >= 0)
        title = tpa_format(job->arena, "%s, layer %" PRId64, title, layer);
    int64_t reach = 0;
    bool was_backward = false;
    TPA_SORT(list, tpa_by_leading_integer, NULL);
    TPA_EACH (item, list) {
        const tpa_span *span = item->work ? &item->work->event->span : &item->host_op->op->span;
        tpa_place place = item->work ? tpa_place_of(linked, item->work) : item->host_op->place;
        bool backward = item->work ? item->work->launch->backward : item->host_op->backward;
        tpa_row row = tpa_job_row(job, &module_detail);
        tpa_put(row, "order", (int64_t)order);
        tpa_put_text(row, "detail", title);
        tpa_put_text(row, "type", tpa_text_of(linked, module->type));
        tpa_put(row, "position", item - list.items);
        tpa_put_text(row, "module", tpa_text_of(linked, linked->modules.items[place.module].span.name));
        tpa_put_text(row, "source", tpa_source_text(job->arena, linked, place.source));
        tpa_put_real(row, "backward", linked->is_training ? (double)backward : NAN);
        if (item > list.items && backward == was_backward)
            tpa_put(row, "gap_us", tpa_max(0, span->start - reach));
        if (item->work) {
            put_work(job, row, item->work);
        } else {
            tpa_put_text(row, "op", tpa_text_of(linked, span->name));
            tpa_put_text(row, "shapes", tpa_shapes_of(job->arena, linked, span->args));
            tpa_put(row, "cpu_time_us", tpa_duration(span));
        }
        tpa_row_commit(row);
        reach = item > list.items ? tpa_max(reach, span->end) : span->end;
        was_backward = backward;
    }
}

static void add_details(const detailer *d)
{
    const tpa_linked *linked = d->job->linked;
    const tpa_module *modules = linked->modules.items;
    tpa_arena *arena = d->job->arena;
    uint32_t *detail = TPA_NEW(arena, uint32_t, linked->modules.count),
             *nearest = TPA_NEW(arena, uint32_t, linked->modules.count);
    entries *lists = TPA_NEW(arena, entries, d->chosen.count);
    for (uint32_t i = 0; i < d->chosen.count; i++)
        detail[d->chosen.items[i]] = i + 1;
    for (uint32_t i = 1; i < linked->modules.count; i++)
        nearest[i] = detail[i] ? i : nearest[modules[i].parent];
    TPA_EACH (work, linked->work)
        for (uint32_t call = nearest[tpa_place_of(linked, work).module];
             call && tpa_is_work_selected(linked, work); call = nearest[modules[call].parent])
            TPA_PUSH(arena, lists[detail[call] - 1], (entry){work->event->span.start, work, NULL});
    TPA_EACH (op, linked->selected.host_ops)
        for (uint32_t call = nearest[op->place.module]; call; call = nearest[modules[call].parent])
            TPA_PUSH(arena, lists[detail[call] - 1], (entry){op->op->span.start, NULL, op});
    for (size_t i = 0; i < d->chosen.count; i++)
        add_detail(d->job, i, d->chosen.items[i], lists[i]);
}

static void run(tpa_job *job)
{
    if (job->linked->modules.count == 1 && !job->options->detail_types.count)
        return;
    detailer d = {job, tpa_sum_modules(job), {0}};
    size_t count = job->linked->groups[TPA_BY_TYPE].count;
    const candidate *groups = rank_groups(&d, count);
    TPA_EACH (type, job->options->detail_types)
        choose(&d, groups, count, *type);
    if (!job->options->detail_types.count)
        choose(&d, groups, count, NULL);
    add_details(&d);
}

const tpa_analysis tpa_module_detail_analysis = {run, {&module_detail}};
