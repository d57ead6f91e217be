/* The life of an inspection: ranks come in, and one report goes out. */
#include "inspect_state.h"
#include "tpa/table/fields.h"

static tpa_found nothing_found(tpa_reading reading)
{
    tpa_report *report = tpa_report_new("inspect", &tpa_inspect_summary);
    tpa_arena *arena = tpa_arena_new();
    return (tpa_found){reading,
                       report,
                       arena,
                       tpa_pool_new(arena),
                       tpa_pool_new(arena),
                       tpa_pool_new(arena),
                       tpa_pool_new(arena)};
}

static void free_found(tpa_found *found)
{
    tpa_report_free(found->report);
    tpa_arena_free(found->arena);
}

tpa_inspection *tpa_inspection_new(const char *pattern)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_inspection *inspection = TPA_NEW(arena, tpa_inspection, 1);
    inspection->arena = arena;
    inspection->pattern = pattern;
    inspection->regex = tpa_regex_new(pattern, &inspection->regex_error);
    inspection->found = nothing_found(TPA_FINDS_NOTHING);
    inspection->kernel_names = tpa_pool_new(arena);
    TPA_PUSH(arena, inspection->short_names, "");
    return inspection;
}

void tpa_inspection_free(tpa_inspection *inspection)
{
    if (!inspection)
        return;
    free_found(&inspection->found);
    tpa_regex_free(inspection->regex);
    tpa_arena_free(inspection->arena);
}

/* Like names are told apart at the end, over all ranks, as tpa analyze does. */
static void remember_kernels(tpa_inspection *inspection, const tpa_linked *linked)
{
    TPA_EACH (kernel, linked->kernels) {
        uint32_t id = tpa_intern_string(inspection->kernel_names, tpa_text_of(linked, kernel->name));
        const char *name = tpa_pool_get(inspection->kernel_names, id);
        if (id == inspection->short_names.count)
            TPA_PUSH(inspection->arena, inspection->short_names,
                     kernel->kind == TPA_KERNEL ? tpa_short_name(inspection->arena, name) : name);
    }
}

static void distinguish_kernels(tpa_inspection *inspection)
{
    size_t count = inspection->short_names.count;
    const char **full_names = TPA_NEW(inspection->arena, const char *, count);
    for (uint32_t id = 0; id < count; id++)
        full_names[id] = tpa_pool_get(inspection->kernel_names, id);
    tpa_distinguish_names(inspection->arena, full_names + 1, inspection->short_names.items + 1, count - 1);
}

static void gather(tpa_found *found, tpa_rank_matches *matches, int64_t rank)
{
    int64_t count_before = found->count, time_before = found->time;
    if (tpa_is_host_reading(found->reading))
        tpa_gather_host_ops(found, matches);
    else
        tpa_gather_gpu_work(found, matches);
    tpa_row row = tpa_row_begin(tpa_report_table(found->report, &tpa_inspect_by_rank));
    tpa_put(row, "rank", rank);
    tpa_put(row, "count", found->count - count_before);
    tpa_put(row, tpa_time_key(found), found->time - time_before);
    tpa_row_commit(row);
}

bool tpa_inspect_rank(tpa_inspection *inspection, const tpa_linked *linked, int64_t rank, tpa_error *error)
{
    remember_kernels(inspection, linked);
    inspection->has_config = linked->options->model.config != NULL;
    TPA_EACH (site, linked->selected.sites)
        inspection->gpu_time += site->time;
    tpa_arena *arena = tpa_arena_new();
    tpa_rank_matches matches = {arena, linked, .inputs_by_ids.arena = arena,
                                .caller_keys = tpa_pool_new(arena)};
    bool is_sound = tpa_match_rank(inspection, &matches, error);
    if (is_sound && matches.reading < inspection->found.reading) {
        free_found(&inspection->found);
        inspection->found = nothing_found(matches.reading);
    }
    if (is_sound && matches.reading == inspection->found.reading && matches.reading != TPA_FINDS_NOTHING)
        gather(&inspection->found, &matches, rank);
    tpa_arena_free(arena);
    return is_sound;
}

static bool fail_for_no_match(const tpa_inspection *inspection, tpa_error *error)
{
    if (inspection->found.reading != TPA_FINDS_NOTHING)
        return tpa_fail(error, "'%.200s' is in the trace, but the filters leave none of it",
                        inspection->pattern);
    if (!inspection->regex)
        return tpa_fail(error, "no kernel's or op's name holds '%.200s', and it is no regex: %s",
                        inspection->pattern, inspection->regex_error.message);
    if (!inspection->has_ops && inspection->short_names.count == 1)
        return tpa_fail(error, "the trace has neither kernels nor ops");
    return tpa_fail(error, "no kernel or op matches '%.200s'; tpa analyze --table %s lists the names",
                    inspection->pattern, inspection->short_names.count > 1 ? "kernels,ops" : "cpu_ops");
}

static void fill_summary(const tpa_inspection *inspection)
{
    const tpa_found *found = &inspection->found;
    const tpa_table *matches = tpa_report_find(found->report, tpa_inspect_matches.name);
    tpa_row row = tpa_summary(found->report);
    tpa_put_text(row, "pattern", inspection->pattern);
    tpa_put(row, "match_count", (int64_t)matches->row_count);
    if (matches->row_count == 1)
        tpa_put_text(row, "name", tpa_get_text(tpa_row_at(matches, 0), MATCHES_NAME));
    tpa_put(row, tpa_time_key(found), found->time);
    if (found->call_times.count)
        tpa_put(row, "call_count", (int64_t)found->call_times.count);
    if (tpa_is_host_reading(found->reading))
        return;
    tpa_put(row, "gpu_event_count", found->count);
    tpa_put(row, "variant_count", (int64_t)found->variants.count);
    tpa_put_real(row, "gpu_time_pct", 100 * (double)found->time / (double)inspection->gpu_time);
}

tpa_report *tpa_inspection_report(tpa_inspection *inspection, const tpa_report *run, tpa_error *error)
{
    static const tpa_schema *const order[] = {&tpa_inspect_variants,   &tpa_inspect_one_kernel_variants,
                                              &tpa_inspect_efficiency, &tpa_inspect_inputs,
                                              &tpa_inspect_durations,  &tpa_inspect_callers,
                                              &tpa_inspect_neighbours, &tpa_inspect_matches,
                                              &tpa_inspect_by_rank,    NULL};
    tpa_found *found = &inspection->found;
    if (!found->count) {
        fail_for_no_match(inspection, error);
        return NULL;
    }
    tpa_report_inherit(found->report, run);
    distinguish_kernels(inspection);
    tpa_fill_inspect_tables(inspection);
    tpa_fill_inputs(found);
    tpa_fill_durations(found);
    fill_summary(inspection);
    const tpa_table *ranks = tpa_report_find(found->report, tpa_inspect_by_rank.name);
    if (ranks->row_count == 1)
        tpa_report_remove(found->report, ranks);
    tpa_report_finish(found->report, order);
    tpa_say_inspect_headlines(inspection);
    TPA_EACH (note, run->notes)
        TPA_NOTE(found->report, "%s", *note);
    tpa_report *report = found->report;
    found->report = NULL;
    return report;
}
