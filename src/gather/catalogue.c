#include "catalogue.h"

#include "tpa/gather/run.h"

#include <assert.h>
#include <pthread.h>

extern const tpa_analysis tpa_step_kinds_analysis, tpa_findings_analysis, tpa_step_floor_analysis,
    tpa_headlines_analysis, tpa_recording_analysis, tpa_summary_analysis, tpa_parts_analysis,
    tpa_devices_analysis, tpa_phases_analysis, tpa_steps_analysis, tpa_between_steps_analysis,
    tpa_step_spread_analysis, tpa_kernels_analysis, tpa_roofline_analysis, tpa_utilization_analysis,
    tpa_modules_analysis, tpa_module_detail_analysis, tpa_graphs_analysis, tpa_host_analysis,
    tpa_critical_path_analysis, tpa_idle_analysis, tpa_gaps_analysis, tpa_launches_analysis,
    tpa_copies_analysis, tpa_sequences_analysis, tpa_occupancy_analysis, tpa_failed_allocations_analysis,
    tpa_memory_analysis, tpa_memory_roles_analysis, tpa_recomputation_analysis, tpa_timeline_analysis,
    tpa_drawing_analysis, tpa_across_ranks_analysis, tpa_rank_graphs_analysis, tpa_events_analysis,
    tpa_places_analysis, tpa_step_time_analysis, tpa_top_kernels_analysis, tpa_short_names_analysis,
    tpa_projection_analysis;
extern const tpa_analysis tpa_step_attainable_analysis;

extern const tpa_analysis tpa_compile_analysis, tpa_compile_headlines_analysis;
extern const tpa_analysis tpa_recorder_analysis;
extern const tpa_analysis tpa_hang_analysis, tpa_host_collectives_analysis, tpa_memory_growth_analysis,
    tpa_trouble_headlines_analysis;

typedef struct {
    const tpa_analysis *analysis;
    const tpa_analysis *const *needs; /* whose tables or results it reads; ends with NULL, or is NULL */
    const tpa_analysis *follows;      /* it comes after that, where both run */
} entry;

#define NEEDS(...) \
    (const tpa_analysis *const[]) \
    { \
        __VA_ARGS__, NULL \
    }

/* In the order of the report's tables and of its summary. */
static const entry catalogue[] = {
    {&tpa_step_kinds_analysis},
    {&tpa_findings_analysis,
     NEEDS(&tpa_summary_analysis, &tpa_compile_analysis, &tpa_parts_analysis, &tpa_devices_analysis,
           &tpa_phases_analysis, &tpa_steps_analysis, &tpa_between_steps_analysis, &tpa_kernels_analysis,
           &tpa_roofline_analysis, &tpa_graphs_analysis, &tpa_host_analysis, &tpa_critical_path_analysis,
           &tpa_gaps_analysis, &tpa_copies_analysis, &tpa_sequences_analysis,
           &tpa_failed_allocations_analysis, &tpa_memory_analysis, &tpa_hang_analysis,
           &tpa_memory_growth_analysis, &tpa_across_ranks_analysis, &tpa_step_time_analysis,
           &tpa_top_kernels_analysis, &tpa_short_names_analysis, &tpa_recording_analysis,
           &tpa_step_floor_analysis)},
    {&tpa_compile_headlines_analysis, NEEDS(&tpa_compile_analysis), .follows = &tpa_headlines_analysis},
    {&tpa_trouble_headlines_analysis, NEEDS(&tpa_hang_analysis), .follows = &tpa_headlines_analysis},
    {&tpa_hang_analysis,
     NEEDS(&tpa_across_ranks_analysis, &tpa_steps_analysis, &tpa_host_collectives_analysis)},
    {&tpa_step_floor_analysis, .follows = &tpa_headlines_analysis},
    {&tpa_step_attainable_analysis, NEEDS(&tpa_step_floor_analysis, &tpa_steps_analysis)},
    {&tpa_headlines_analysis,
     NEEDS(&tpa_step_time_analysis, &tpa_across_ranks_analysis, &tpa_short_names_analysis)},
    {&tpa_recording_analysis},
    {&tpa_recorder_analysis, .follows = &tpa_step_floor_analysis},
    {&tpa_summary_analysis},
    {&tpa_parts_analysis},
    {&tpa_devices_analysis},
    {&tpa_phases_analysis},
    {&tpa_steps_analysis},
    {&tpa_between_steps_analysis},
    {&tpa_step_spread_analysis},
    {&tpa_kernels_analysis},
    {&tpa_roofline_analysis},
    {&tpa_utilization_analysis},
    {&tpa_modules_analysis},
    {&tpa_module_detail_analysis},
    {&tpa_graphs_analysis},
    {&tpa_host_analysis},
    {&tpa_compile_analysis},
    {&tpa_critical_path_analysis},
    {&tpa_idle_analysis},
    {&tpa_gaps_analysis},
    {&tpa_launches_analysis},
    {&tpa_copies_analysis},
    {&tpa_sequences_analysis},
    {&tpa_occupancy_analysis},
    {&tpa_failed_allocations_analysis},
    {&tpa_memory_analysis},
    {&tpa_memory_roles_analysis},
    {&tpa_memory_growth_analysis},
    {&tpa_host_collectives_analysis},
    {&tpa_recomputation_analysis},
    {&tpa_timeline_analysis},
    {&tpa_drawing_analysis},
    {&tpa_across_ranks_analysis, NEEDS(&tpa_summary_analysis, &tpa_critical_path_analysis)},
    {&tpa_rank_graphs_analysis},
    {&tpa_events_analysis},
    {&tpa_places_analysis},
    {&tpa_step_time_analysis, NEEDS(&tpa_steps_analysis, &tpa_between_steps_analysis)},
    {&tpa_top_kernels_analysis, NEEDS(&tpa_kernels_analysis, &tpa_parts_analysis, &tpa_short_names_analysis)},
    {&tpa_short_names_analysis, NEEDS(&tpa_kernels_analysis)},
    {&tpa_projection_analysis,
     NEEDS(&tpa_summary_analysis, &tpa_devices_analysis, &tpa_critical_path_analysis,
           &tpa_across_ranks_analysis, &tpa_step_time_analysis, &tpa_memory_analysis,
           &tpa_memory_roles_analysis, &tpa_recording_analysis),
     .follows = &tpa_findings_analysis},
};

enum { ENTRY_COUNT = TPA_COUNT(catalogue) };

static size_t place_of(const tpa_analysis *analysis)
{
    size_t place = 0;
    while (catalogue[place].analysis != analysis) {
        place++;
        assert(place < ENTRY_COUNT);
    }
    return place;
}

/* Filled once, and constant from then on. */
static pthread_once_t summary_once = PTHREAD_ONCE_INIT;
static tpa_arena *summary_arena;
static tpa_schema summary;

static void fill_summary(void)
{
    summary_arena = tpa_arena_new();
    TPA_VEC(tpa_column) columns = {0};
    for (const entry *own = catalogue; own < catalogue + ENTRY_COUNT; own++)
        for (size_t i = 0; i < own->analysis->summary_count; i++)
            TPA_PUSH(summary_arena, columns, own->analysis->summary[i]);
    summary = (tpa_schema){"summary", "Summary", "The totals of the selection", columns.items, columns.count};
}

const tpa_schema *tpa_summary_schema(void)
{
    pthread_once(&summary_once, fill_summary);
    return &summary;
}

tpa_schemas tpa_analysis_schemas(tpa_arena *arena)
{
    TPA_VEC(const tpa_schema *) schemas = {0};
    for (const entry *own = catalogue; own < catalogue + ENTRY_COUNT; own++)
        for (tpa_schemas table = own->analysis->tables; *table; table++)
            TPA_PUSH(arena, schemas, *table);
    TPA_PUSH(arena, schemas, NULL);
    return schemas.items;
}

static bool is_wanted(const tpa_analysis *analysis, const tpa_analysis_options *options)
{
    if (options->question)
        return analysis == &tpa_projection_analysis ||
               (analysis == &tpa_findings_analysis && options->fixes.count);
    for (tpa_schemas table = analysis->tables; *table; table++)
        if (tpa_has_string(&options->tables, (*table)->name))
            return true;
    return analysis != &tpa_projection_analysis && !(options->only_named_tables && analysis->stands_alone);
}

static void mark_needed(size_t place, bool *is_needed)
{
    is_needed[place] = true;
    for (const tpa_analysis *const *need = catalogue[place].needs; need && *need; need++)
        mark_needed(place_of(*need), is_needed);
}

tpa_analyses tpa_needed_analyses(tpa_arena *arena, const tpa_analysis_options *options)
{
    bool is_needed[ENTRY_COUNT] = {0};
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        if (is_wanted(catalogue[i].analysis, options))
            mark_needed(i, is_needed);
    tpa_analyses needed = {0};
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        if (is_needed[i])
            TPA_PUSH(arena, needed, catalogue[i].analysis);
    return needed;
}

bool tpa_concludes_dumps(const tpa_analysis *analysis)
{
    return analysis == &tpa_findings_analysis || analysis == &tpa_trouble_headlines_analysis;
}

static int wave_after(const tpa_analysis *analysis)
{
    return analysis->run ? tpa_wave_of(analysis) + 1 : 0;
}

int tpa_wave_of(const tpa_analysis *analysis)
{
    const entry *own = &catalogue[place_of(analysis)];
    int64_t wave = own->follows ? wave_after(own->follows) : 0;
    for (const tpa_analysis *const *need = own->needs; need && *need; need++)
        wave = tpa_max(wave, wave_after(*need));
    return (int)wave;
}

static bool comes_after(const tpa_analysis *later, const tpa_analysis *earlier)
{
    const entry *own = &catalogue[place_of(later)];
    bool is_after = own->follows == earlier;
    for (const tpa_analysis *const *need = own->needs; need && *need; need++)
        is_after |= *need == earlier || comes_after(*need, earlier);
    return is_after;
}

bool tpa_is_leaf(const tpa_analysis *analysis, tpa_analyses needed)
{
    TPA_EACH (other, needed)
        if ((*other)->run && comes_after(*other, analysis))
            return false;
    return true;
}

static void add_in_order(tpa_arena *arena, const tpa_analysis *analysis, bool *is_left, tpa_analyses *order)
{
    size_t place = place_of(analysis);
    if (!is_left[place])
        return;
    is_left[place] = false;
    for (const tpa_analysis *const *need = catalogue[place].needs; need && *need; need++)
        add_in_order(arena, *need, is_left, order);
    if (catalogue[place].follows)
        add_in_order(arena, catalogue[place].follows, is_left, order);
    TPA_PUSH(arena, *order, analysis);
}

tpa_analyses tpa_in_concluding_order(tpa_arena *arena, tpa_analyses needed)
{
    bool is_left[ENTRY_COUNT] = {0};
    TPA_EACH (analysis, needed)
        is_left[place_of(*analysis)] = true;
    tpa_analyses order = {0};
    for (size_t i = needed.count; i-- > 0;)
        add_in_order(arena, needed.items[i], is_left, &order);
    return order;
}
