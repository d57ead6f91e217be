/* Time by module: by type, as a tree of types, and by path. */
#include "module_rows.h"
#include "top_kernels.h"

#include "tpa/analysis/columns.h"

#include <math.h>

#define HOST_COLUMNS \
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_MEASURE, "Host time in its forward calls"}, \
    { \
        "self_cpu_time_us", TPA_TIME, TPA_SUM, TPA_MEASURE, "The same outside the modules inside it" \
    }

static const tpa_column type_columns[] = {
    {"type", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The module's class"},
    {"calls", TPA_INTEGER, TPA_SUM, TPA_BRIEF | TPA_COMPARED, "Forward calls"},
    {"self_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "GPU time of which it is the innermost module, forward and backward"},
    TPA_SHARE_COLUMN,
    {"forward_time_us", TPA_TIME, TPA_SUM, 0, "The forward part of the self time"},
    {"backward_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The backward part of the self time"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "GPU time with the modules inside it; nested calls of the type count once"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "GPU events of the self time"},
    {"self_cpu_time_us", TPA_TIME, TPA_SUM, TPA_MEASURE,
     "Host time in its forward calls, outside the modules inside it"},
    {"cpu_time_us", TPA_TIME, TPA_SUM, 0, "Host time with the modules inside it"},
    {"inferred", TPA_FLAG, TPA_MAX, 0, "Inferred from a graph's kernel sequence"},
    {"category_mix", TPA_TEXT, TPA_HEAVIEST, 0, "The main categories of the self time"},
    {"top_kernel", TPA_TEXT, TPA_HEAVIEST, 0, "The kernel with most of the self time"},
    TPA_RATE_COLUMNS(0),
};

static const tpa_schema module_types = {"module_types", "Module types",
                                        "Time by the type of the innermost module", TPA_COLUMNS(type_columns),
                                        TPA_ADDS_UP | TPA_DIFFED};

static const tpa_column tree_columns[] = {
    {"label", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "The last part of the path; [A] and [B] are variants of one type that differ in structure"},
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The serving phase; calls of different phases are kept apart"},
    {"calls", TPA_INTEGER, TPA_SUM, TPA_BRIEF | TPA_COMPARED, "Forward calls"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "GPU time with the modules inside it, forward and backward"},
    {"parent_pct", TPA_PERCENT, TPA_OF_PARENT, TPA_BRIEF | TPA_BAR,
     "Share of the parent's time; at the top, of all"},
    {"exclusive_us", TPA_TIME, TPA_SUM, 0,
     "Its time less what earlier events of their streams cover, as under dependent launch"},
    {"self_time_us", TPA_TIME, TPA_SUM, 0, "GPU time of which it is the innermost module"},
    {"forward_time_us", TPA_TIME, TPA_SUM, 0, "The forward part of its time"},
    {"backward_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The backward part of its time"},
    {"mean_us", TPA_TIME, TPA_RATIO, TPA_BRIEF | TPA_COMPARED, "Exclusive GPU time per call", "exclusive_us",
     "calls"},
    {"stddev_us", TPA_TIME, TPA_DEVIATION, 0, "The sample deviation of that", "exclusive_us", "calls"},
    {"min_us", TPA_TIME, TPA_MIN, 0, "The fastest call"},
    {"max_us", TPA_TIME, TPA_MAX, 0, "The slowest call"},
    {"outlier", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF,
     "The call furthest above the median of those with the same ops and shapes"},
    {"outlier_count", TPA_INTEGER, TPA_SUM, 0,
     "Calls more than a quarter, 10 us and six median deviations above that median"},
    {"category_mix", TPA_TEXT, TPA_HEAVIEST, 0, "Its main categories"},
    {"top_kernel", TPA_TEXT, TPA_HEAVIEST, 0,
     "The kernel with most of its time; without GPU events, the op. In a run's modules, on slowest_rank"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "GPU events; without any, outermost ops"},
    {"instances", TPA_INTEGER, TPA_MAX, 0, "Distinct modules among the calls"},
    {"inferred", TPA_FLAG, TPA_MAX, 0, "Inferred from a graph's kernel sequence"},
    HOST_COLUMNS,
    {"mean_cpu_us", TPA_TIME, TPA_RATIO, 0, "Host time per call", "cpu_time_us", "calls"},
    {"stddev_cpu_us", TPA_TIME, TPA_DEVIATION, 0, "The sample deviation of that", "cpu_time_us", "calls"},
    {"op_cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "Without GPU events: host time in its ops, forward and backward, nested ones counted once"},
    {"backward_cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The backward part of that"},
    TPA_RATE_COLUMNS(0),
    {"type", TPA_TEXT, TPA_SAME, 0, "The module's class"},
    {"is_layer", TPA_FLAG, TPA_MAX, 0, "Its calls are layers of the model"},
    {"depth", TPA_INTEGER, TPA_SAME, 0, "0 at the top"},
    {"order", TPA_INTEGER, TPA_MIN, 0, "Rises in the order in which modules run within a step"},
    {"path", TPA_TEXT, TPA_KEY, TPA_LONG, "The labels from the top down"},
    {"parent", TPA_TEXT, TPA_SAME, TPA_LONG, "The parent's path"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
    TPA_STEP_COLUMN("calls", TPA_REAL),
    TPA_STEP_COLUMN("exclusive_us", TPA_TIME),
    TPA_STEP_COLUMN("backward_time_us", TPA_TIME),
};

static const tpa_schema module_tree = {
    "module_tree",
    "Module tree",
    "Modules by type within their parents; self time adds up to the GPU time",
    TPA_COLUMNS(tree_columns),
    TPA_TREE | TPA_DIFFED,
    .brief_rows = 8};
static const tpa_schema modules = {"modules", "Modules",
                                   "Every module by its path; self time adds up to the GPU time",
                                   TPA_COLUMNS(tree_columns), TPA_TREE};

static void put_items(tpa_job *job, tpa_row row, const tpa_module_row *sums)
{
    const tpa_linked *linked = job->linked;
    int64_t *by_category = TPA_NEW(job->arena, int64_t, linked->categories.count);
    const tpa_item_time *top = NULL;
    TPA_EACH (item, sums->items) {
        top = !top || item->time > top->time ? item : top;
        if (linked->work.count)
            by_category[linked->kernels.items[item->item].category] += item->time;
        /* Every instance's kernels would be many times the rest of a saved report. */
        if (linked->work.count && row.table->schema != &modules)
            tpa_add_row_kernel(job, &tpa_module_kernels_schema, row, item->item, item->time);
    }
    if (top)
        tpa_put_text(row, "top_kernel",
                     linked->work.count ? linked->kernels.items[top->item].short_name
                                        : tpa_text_of(linked, top->item));
    tpa_put_text(row, "category_mix", tpa_category_mix(job->arena, linked->categories, by_category));
    tpa_put(row, "inferred", sums->is_inferred);
    tpa_put_rates(row, &sums->rates);
    if (sums->has_host_time) {
        tpa_put(row, "cpu_time_us", sums->host_time.sum);
        tpa_put(row, "self_cpu_time_us", sums->self_host);
    }
    tpa_release(by_category);
}

static void put_gpu_times(const tpa_linked *linked, tpa_row row, const tpa_module_row *sums, int64_t total)
{
    tpa_put(row, "time_us", sums->time.sum);
    tpa_put(row, "self_time_us", sums->self);
    if (linked->is_training) {
        tpa_put(row, "forward_time_us", total - sums->backward);
        tpa_put(row, "backward_time_us", sums->backward);
    }
}

static void put_statistics(tpa_job *job, tpa_row row, const tpa_module_row *sums)
{
    const tpa_linked *linked = job->linked;
    tpa_put(row, "calls", sums->calls);
    tpa_put(row, "instances", sums->instances);
    tpa_put(row, "outlier_count", sums->outlier_count);
    if (sums->worst_outlier)
        tpa_put_text(row, "outlier",
                     tpa_format(job->arena, "%s %.1fx",
                                tpa_text_of(linked, linked->modules.items[sums->worst_outlier].span.name),
                                sums->worst_ratio));
    if (sums->has_host_time)
        tpa_put_real(row, "stddev_cpu_us", tpa_moments_deviation(&sums->host_time));
    if (linked->work.count) {
        tpa_put_real(row, "stddev_us", tpa_moments_deviation(&sums->exclusive));
        tpa_put(row, "min_us", sums->exclusive.min);
        tpa_put(row, "max_us", sums->exclusive.max);
    }
}

static void put_step(const tpa_linked *linked, tpa_row row, const tpa_module_row *sums, bool has_calls)
{
    tpa_put_per_step(row, linked, "step_time_us", (double)sums->main_time);
    tpa_put_per_step(row, linked, "step_exclusive_us", (double)sums->main_exclusive);
    if (has_calls)
        tpa_put_per_step(row, linked, "step_calls", (double)sums->main_calls);
    if (linked->is_training)
        tpa_put_per_step(row, linked, "step_backward_time_us", (double)sums->main_backward);
}

static void add_tree(tpa_job *job, const tpa_schema *schema, tpa_grouping grouping,
                     const tpa_module_row *rows)
{
    const tpa_linked *linked = job->linked;
    for (uint32_t i = 0; i < linked->groups[grouping].count; i++) {
        const tpa_module_group *group = &linked->groups[grouping].items[i];
        const tpa_module_row *sums = &rows[i];
        if (i ? !sums->calls : !sums->count)
            continue;
        tpa_row row = tpa_job_row(job, schema);
        tpa_put_text(row, "label", i ? group->label : "(no module)");
        tpa_put_text(row, "path", i ? group->path : "(no module)");
        tpa_put_text(row, "type",
                     i ? tpa_text_of(linked, linked->modules.items[group->first_call].type) : "(no module)");
        tpa_put_text(row, "parent", linked->groups[grouping].items[group->parent].path);
        tpa_put_text(row, "phase", tpa_phase_name(group->phase));
        tpa_put(row, "depth", group->depth);
        tpa_put(row, "is_layer", group->is_layer);
        tpa_put(row, "order", i ? group->order : (int64_t)linked->groups[grouping].count);
        tpa_put(row, "count", sums->count);
        put_items(job, row, sums);
        if (i)
            put_statistics(job, row, sums);
        if (linked->work.count) {
            put_gpu_times(linked, row, sums, sums->time.sum);
            tpa_put(row, "exclusive_us", sums->exclusive.sum);
            put_step(linked, row, sums, i != 0);
        } else {
            tpa_put(row, "op_cpu_time_us", sums->time.sum);
            tpa_put_real(row, "backward_cpu_time_us", linked->is_training ? (double)sums->backward : NAN);
        }
        tpa_row_commit(row);
    }
}

/* Marks the groups that lie inside no other of their type. Parents come first, so depth-first order
 * needs only each group's first child and next sibling. */
static bool *find_outermost(tpa_arena *arena, const tpa_linked *linked)
{
    const tpa_module_group *groups = linked->groups[TPA_BY_TYPE].items;
    uint32_t count = (uint32_t)linked->groups[TPA_BY_TYPE].count;
    uint32_t *child = TPA_NEW(arena, uint32_t, count), *sibling = TPA_NEW(arena, uint32_t, count);
    tpa_sparse open = tpa_sparse_new(arena, tpa_pool_count(linked->trace->strings)); /* by type */
    bool *outermost = TPA_NEW(arena, bool, count);
    for (uint32_t i = count; --i > 0;) {
        sibling[i] = child[groups[i].parent];
        child[groups[i].parent] = i;
    }
    outermost[0] = true;
    for (uint32_t at = 0; at || child[0];) {
        uint32_t next = child[at];
        if (next) {
            child[at] = sibling[next];
            outermost[next] =
                (*tpa_sparse_at(&open, linked->modules.items[groups[next].first_call].type))++ == 0;
        } else {
            (*tpa_sparse_at(&open, linked->modules.items[groups[at].first_call].type))--;
        }
        at = next ? next : groups[at].parent;
    }
    return outermost;
}

static void add_types(tpa_job *job, const tpa_module_row *tree)
{
    const tpa_linked *linked = job->linked;
    size_t group_count = linked->groups[TPA_BY_TYPE].count;
    const bool *outermost = find_outermost(job->arena, linked);
    tpa_module_row *rows = TPA_NEW(job->arena, tpa_module_row, group_count);
    uint32_t *row_of = TPA_NEW(job->arena, uint32_t, group_count),
             *types = TPA_NEW(job->arena, uint32_t, group_count);
    tpa_pool *keys = tpa_pool_new(job->arena);
    for (size_t i = 0; i < group_count; i++) {
        uint32_t type = linked->modules.items[linked->groups[TPA_BY_TYPE].items[i].first_call].type;
        row_of[i] = TPA_GROUP(keys, type);
        types[row_of[i]] = type;
        tpa_module_row *row = &rows[row_of[i]];
        row->calls += tree[i].calls;
        row->self += tree[i].self;
        row->backward += tree[i].self_backward;
        row->self_host += tree[i].self_host;
        row->time.sum += outermost[i] ? tree[i].time.sum : 0;
        row->host_time.sum += outermost[i] ? tree[i].host_time.sum : 0;
        row->is_inferred |= tree[i].is_inferred;
        row->has_host_time |= tree[i].has_host_time;
    }
    tpa_map positions = {.arena = job->arena};
    TPA_EACH (site, linked->selected.sites) {
        uint32_t index = row_of[site->key.module_group];
        tpa_rates rates = tpa_rates_of(linked, &site->key, site->flop, site->bytes, site->time);
        tpa_rates_add(&rows[index].rates, &rates);
        rows[index].count += site->count;
        tpa_add_item(job->arena, &positions, rows, index, (tpa_item_time){site->key.kernel, site->time});
    }
    for (uint32_t i = 0; i + 1 < tpa_pool_count(keys); i++) {
        if (i ? !rows[i].calls : !rows[i].count)
            continue;
        tpa_row row = tpa_job_row(job, &module_types);
        tpa_put_text(row, "type", i ? tpa_text_of(linked, types[i]) : "(no module)");
        put_items(job, row, &rows[i]);
        if (i)
            tpa_put(row, "calls", rows[i].calls);
        if (linked->work.count) {
            tpa_put(row, "count", rows[i].count);
            put_gpu_times(linked, row, &rows[i], rows[i].self);
        }
        tpa_row_commit(row);
    }
}

/* The two groupings are summed side by side, each in an arena of its own. */
typedef struct {
    const tpa_linked *linked;
    const tpa_module_sums *sums;
    const double *outliers;
    tpa_arena *arenas[TPA_GROUPING_COUNT];
    const tpa_module_row *rows[TPA_GROUPING_COUNT];
} groupings;

static void sum_grouping(void *context, size_t grouping)
{
    groupings *g = context;
    g->rows[grouping] =
        tpa_module_rows(g->arenas[grouping], g->linked, g->sums, g->outliers, (tpa_grouping)grouping);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    if (linked->modules.count == 1)
        return;
    const tpa_module_sums *sums = tpa_sum_modules(job);
    groupings g = {linked,
                   sums,
                   tpa_find_outliers(job->arena, linked, sums),
                   {job->arena, tpa_arena_branch(job->arena)}};
    tpa_parallel(job->options->threads, TPA_GROUPING_COUNT, sum_grouping, &g);
    add_types(job, g.rows[TPA_BY_TYPE]);
    add_tree(job, &module_tree, TPA_BY_TYPE, g.rows[TPA_BY_TYPE]);
    add_tree(job, &modules, TPA_BY_PATH, g.rows[TPA_BY_PATH]);
}

const tpa_analysis tpa_modules_analysis = {
    run, {&module_tree, &module_types, &modules}, NULL, .stands_alone = true};
