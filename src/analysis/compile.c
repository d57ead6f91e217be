/* The tables of torch.compile: its regions, breaks and compilations, and the ops that it leaves eager. */
#include "tpa/analysis/compiled_code.h"

#include "tpa/base/sort.h"
#include "tpa/link/compiling.h"
#include "tpa/table/fields.h"

#define REGION_COLUMN(help) \
    { \
        "region", TPA_TEXT, TPA_KEY, TPA_BRIEF, help \
    }

static const tpa_column region_columns[] = {
    REGION_COLUMN("FRAME/COMPILATION, both counted from 0"),
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Calls"},
    {"graphs", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "The forward graphs that they ran"},
    {"self_cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "Host time outside the regions and the compiling inside it"},
};
static const tpa_schema regions = {"compiled_regions", "Compiled regions",
                                   "The frames that torch.compile ran", TPA_COLUMNS(region_columns)};

static const tpa_column break_columns[] = {
    {"source", TPA_TEXT, TPA_KEY, TPA_BRIEF, "Its line, if stacks were recorded"},
    REGION_COLUMN("The region that goes on after it"),
    {"op", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "An op in it that reads a tensor's value: the likely cause"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Times that it was passed"},
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "Host time from the graph before it to the next, without compiling"},
};
static const tpa_schema breaks = {"graph_breaks", "Graph breaks",
                                  "Where a compiled function leaves its graph", TPA_COLUMNS(break_columns)};

static const tpa_column compilation_columns[] = {
    TPA_RANK_COLUMN,
    {"step", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The step's number"},
    REGION_COLUMN("What was compiled"),
    {"kind", TPA_TEXT, TPA_KEY, TPA_BRIEF, "first, recompile, backward, or refused: at the recompile limit"},
    {"frame", TPA_TEXT, TPA_SAME, 0, "The region's frame"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "Compilations"},
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Their host time"},
    {"change", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF,
     "The first input that differs from the frame's call before"},
    {"is_storm", TPA_FLAG, TPA_SAME, 0, "The frame recompiles in three steps or more, or reaches the limit"},
};
static const tpa_schema compilations = {"compilations", "Compilations",
                                        "What torch.compile compiled, and why",
                                        TPA_COLUMNS(compilation_columns), TPA_PER_RANK | TPA_ASCENDING};

static const tpa_column eager_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The op"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Its kernels; without GPU events, its calls"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Their GPU time"},
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Without GPU events, their host time"},
};
static const tpa_schema eager_ops = {
    "eager_ops", "Eager ops",
    "What runs outside torch.compile's graphs, in the main kind's warm steps if any",
    TPA_COLUMNS(eager_columns)};

static const tpa_column summary[] = {
    {"regions_per_step", TPA_REAL, TPA_MAX, 0, "Calls of compiled frames in a warm step"},
    {"graphs_per_step", TPA_REAL, TPA_MAX, 0, "The forward graphs that they run"},
    {"graph_break_count", TPA_INTEGER, TPA_MAX, 0,
     "Lines at which a graph breaks; without stacks, nested frames, which can be more"},
    {"recompile_count", TPA_INTEGER, TPA_MAX, 0, "Recompiles during the recording, on the rank with most"},
    {"compile_us", TPA_TIME, TPA_MAX, 0, "Host time in torch.compile's compiler, on the rank with most"},
    {"uncompiled_call_count", TPA_INTEGER, TPA_MAX, 0,
     "Calls of a compiled frame that matched none of its compilations, and ran eagerly"},
    {"compiled_us", TPA_TIME, TPA_SUM, 0,
     "Compute kernels' time in compiled graphs, over the steps of eager_ops; without GPU events, host time"},
    {"eager_us", TPA_TIME, TPA_SUM, 0, "The same outside them: the sum of eager_ops"},
};

typedef struct {
    tpa_job *job;
    const tpa_linked *linked;
    tpa_compiled_code code;
    int64_t compiled_time, eager_time;
} tables;

static uint32_t step_at(const tpa_linked *linked, uint32_t track, int64_t time)
{
    const tpa_window *step = tpa_window_at(&linked->step_windows, linked->tracks[track].process, time);
    return step ? step->item : 0;
}

/* Selected, and where there are steps, in one that the step time is of. */
static bool is_typical(const tpa_linked *linked, uint32_t track, int64_t time)
{
    const tpa_measured_steps *steps = &linked->selected.steps;
    return (!steps->main_count || steps->is_main[step_at(linked, track, time)]) &&
           tpa_is_selected(linked, track, time);
}

/* Numbers the distinct texts from 1. */
static uint32_t number_of(tpa_pool *texts, const char *text)
{
    return tpa_intern_string(texts, text ? text : "?");
}

static void add_regions(const tables *t)
{
    int64_t calls = 0, graphs = 0, misses = 0, steps = t->linked->selected.steps.main_count;
    TPA_EACH (region, t->code.regions) {
        if (!tpa_is_selected(t->linked, region->track, region->span->start))
            continue;
        tpa_row row = tpa_job_row(t->job, &regions);
        tpa_put_text(row, "region", region->id.text);
        tpa_put(row, "count", 1);
        tpa_put(row, "graphs", region->graphs);
        tpa_put(row, "self_cpu_time_us", region->own_time);
        tpa_row_commit(row);
        bool counts = is_typical(t->linked, region->track, region->span->start);
        calls += counts;
        graphs += counts ? region->graphs : 0;
    }
    TPA_EACH (miss, t->code.misses)
        misses += tpa_is_selected(t->linked, miss->track, miss->start);
    tpa_put(tpa_summary(t->job->report), "uncompiled_call_count", misses);
    if (!steps)
        return;
    tpa_put_real(tpa_summary(t->job->report), "regions_per_step", (double)calls / (double)steps);
    tpa_put_real(tpa_summary(t->job->report), "graphs_per_step", (double)graphs / (double)steps);
}

static const char *reading_op(const tables *t, const tpa_graph_break *own)
{
    const tpa_trait_set reads = TPA_TRAIT(TPA_READS_BACK) | TPA_TRAIT(TPA_HAS_DATA_DEPENDENT_SHAPE);
    const tpa_track *track = &t->linked->trace->tracks.items[own->track];
    for (size_t i = TPA_FIRST_ABOVE(track->ops, own->start - 1);
         i < track->ops.count && track->ops.items[i].span.start < own->end; i++) {
        const tpa_span *op = &track->ops.items[i].span;
        if ((tpa_sparse_get(&t->linked->traits[TPA_OF_OP], op->name) & reads) &&
            !tpa_is_fake_op(t->linked, own->track, op))
            return tpa_text_of(t->linked, op->name);
    }
    return NULL;
}

static void add_breaks(const tables *t)
{
    tpa_pool *places = tpa_pool_new(t->job->arena);
    tpa_map seen = {.arena = t->job->arena};
    TPA_EACH (own, t->code.breaks) {
        if (!tpa_is_selected(t->linked, own->track, own->start))
            continue;
        tpa_row row = tpa_job_row(t->job, &breaks);
        tpa_put_text(row, "source", own->source);
        tpa_put_text(row, "region", own->region.text);
        tpa_put_text(row, "op", reading_op(t, own));
        tpa_put(row, "count", 1);
        tpa_put(row, "cpu_time_us",
                own->end - own->start -
                    tpa_windows_overlap(&t->linked->compiling, own->track, own->start, own->end));
        tpa_row_commit(row);
        tpa_map_put(&seen, number_of(places, own->source ? own->source : own->region.frame), 1);
    }
    tpa_put(tpa_summary(t->job->report), "graph_break_count", (int64_t)seen.count);
}

/* By region: the call of its frame before it, plus one. */
static const uint32_t *find_calls_before(const tables *t)
{
    uint32_t *before = TPA_NEW(t->job->arena, uint32_t, t->code.regions.count);
    tpa_pool *frames = tpa_pool_new(t->job->arena);
    tpa_map last = {.arena = t->job->arena};
    for (uint32_t i = 0; t->code.compilations.count && i < t->code.regions.count; i++) {
        const tpa_region *region = &t->code.regions.items[i];
        uint64_t key = tpa_pair(region->track, number_of(frames, region->id.frame));
        before[i] = tpa_map_get(&last, key);
        tpa_map_put(&last, key, i + 1);
    }
    return before;
}

static void add_compilations(const tables *t)
{
    static const char *const kinds[] = {[TPA_FIRST_COMPILE] = "first",
                                        [TPA_RECOMPILE] = "recompile",
                                        [TPA_REFUSED_COMPILE] = "refused",
                                        [TPA_BACKWARD_COMPILE] = "backward"};
    const uint32_t *before = find_calls_before(t);
    int64_t time = 0, recompiles = 0;
    TPA_EACH (own, t->code.compilations) {
        if (!tpa_is_selected(t->linked, own->track, own->span->start))
            continue;
        tpa_row row = tpa_job_row(t->job, &compilations);
        uint32_t step = step_at(t->linked, own->track, own->span->start);
        if (step)
            tpa_put(row, "step", t->linked->steps.items[step].number);
        tpa_put_text(row, "region", own->id.text);
        tpa_put_text(row, "kind", kinds[own->kind]);
        tpa_put_text(row, "frame", own->id.frame);
        tpa_put(row, "count", 1);
        tpa_put(row, "cpu_time_us", tpa_duration(own->span));
        tpa_put(row, "is_storm", own->is_in_storm);
        if (own->kind == TPA_RECOMPILE && own->region && before[own->region - 1])
            tpa_put_text(row, "change",
                         tpa_describe_change(t->job->arena, t->linked,
                                             &t->code.regions.items[before[own->region - 1] - 1],
                                             &t->code.regions.items[own->region - 1]));
        tpa_row_commit(row);
        time += tpa_duration(own->span);
        recompiles += own->kind == TPA_RECOMPILE;
    }
    tpa_put(tpa_summary(t->job->report), "recompile_count", recompiles);
    tpa_put(tpa_summary(t->job->report), "compile_us", time);
}

static void add_eager(tables *t, uint32_t name, const char *column, int64_t count, int64_t time)
{
    tpa_row row = tpa_job_row(t->job, &eager_ops);
    tpa_put_text(row, "name", tpa_text_of(t->linked, name));
    tpa_put(row, "count", count);
    tpa_put(row, column, time);
    tpa_row_commit(row);
    t->eager_time += time;
}

/* A replay that the program launches itself may hold either kind of code, so it counts as neither. */
static void split_gpu_time(tables *t)
{
    const tpa_linked *linked = t->linked;
    typedef struct {
        int64_t count, time;
    } sums;
    sums *by_site = TPA_NEW(t->job->arena, sums, linked->selected.sites.count);
    TPA_EACH (work, linked->work) {
        const tpa_kernel *kernel = tpa_kernel_of(linked, work);
        if (!work->launch || kernel->kind != TPA_KERNEL || kernel->family == TPA_FAMILY_COMMUNICATION ||
            !tpa_is_work_selected(linked, work) || tpa_is_start_up_work(linked, work) ||
            (linked->selected.steps.main_count && !tpa_is_in_main_step(linked, work)))
            continue;
        if (tpa_covers(&t->code.in_graphs[work->launch->track], work->launch->call->span.start) ||
            (!tpa_replay_of(linked, work) &&
             tpa_has_trait(linked, TPA_OF_GPU, kernel->name, TPA_IS_COMPILED))) {
            t->compiled_time += tpa_work_time(work);
        } else if (!tpa_replay_of(linked, work)) {
            size_t site = (size_t)(tpa_site_of(linked, work) - linked->selected.sites.items);
            by_site[site].count++;
            by_site[site].time += tpa_work_time(work);
        }
    }
    for (size_t i = 0; i < linked->selected.sites.count; i++)
        if (by_site[i].count)
            add_eager(t, linked->selected.sites.items[i].key.op_name, "time_us", by_site[i].count,
                      by_site[i].time);
}

static void split_host_time(tables *t, uint32_t track)
{
    TPA_EACH (graph, t->code.in_graphs[track])
        if (is_typical(t->linked, track, graph->start))
            t->compiled_time += graph->end - graph->start -
                                tpa_windows_overlap(&t->linked->compiling, track, graph->start, graph->end);
    tpa_spans eager = tpa_eager_ops_of(t->job->arena, t->linked, &t->code, track);
    TPA_EACH (op, eager)
        if (is_typical(t->linked, track, op->start))
            add_eager(t, op->name, "cpu_time_us", 1, tpa_duration(op));
    tpa_release(eager.items);
}

static void run(tpa_job *job)
{
    tables t = {job, job->linked, tpa_find_compiled_code(job)};
    if (!t.code.in_graphs)
        return;
    add_regions(&t);
    add_breaks(&t);
    add_compilations(&t);
    if (job->linked->work.count)
        split_gpu_time(&t);
    for (uint32_t track = 0; !job->linked->work.count && track < job->linked->trace->tracks.count; track++)
        split_host_time(&t, track);
    tpa_put(tpa_summary(job->report), "compiled_us", t.compiled_time);
    tpa_put(tpa_summary(job->report), "eager_us", t.eager_time);
}

const tpa_analysis tpa_compile_analysis = {
    run, {&regions, &breaks, &compilations, &eager_ops}, TPA_SUMMARY(summary)};
