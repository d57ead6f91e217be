#include "tpa/analysis/columns.h"

#include "tpa/base/sort.h"

int64_t tpa_time_origin(const tpa_linked *linked)
{
    int64_t origin = INT64_MAX;
    TPA_EACH (track, linked->trace->tracks)
        for (tpa_lane lane = 0; lane < TPA_LANE_FIRST_POINT; lane++)
            if (track->lanes[lane].count)
                origin = tpa_min(origin, ((const tpa_span *)track->lanes[lane].items)->start);
    return origin == INT64_MAX ? 0 : origin;
}

void tpa_put_kernel(tpa_row row, const tpa_linked *linked, uint32_t kernel)
{
    const tpa_kernel *info = &linked->kernels.items[kernel];
    tpa_put_text(row, "name", tpa_text_of(linked, info->name));
    tpa_put_text(row, "short_name", info->short_name);
    if (tpa_column_index(row.table, "kind") >= 0)
        tpa_put_text(row, "kind", tpa_kind_name(info->kind));
    if (tpa_column_index(row.table, "category") >= 0)
        tpa_put_text(row, "category", linked->categories.items[info->category]);
}

void tpa_put_place(tpa_job *job, tpa_row row, tpa_place place)
{
    const tpa_linked *linked = job->linked;
    const char *source = tpa_source_text(job->arena, linked, place.source);
    tpa_put_text(row, "op", tpa_text_of(linked, linked->ops.items[place.op].name));
    tpa_put_text(row, "module", tpa_module_path(linked, place.module, TPA_BY_PATH));
    tpa_put_text(row, "source", source);
    tpa_release((void *)source);
}

const char *tpa_category_mix(tpa_arena *arena, tpa_strings categories, const int64_t *times)
{
    enum { MOST_SHOWN = 5 };
    tpa_text mix = {.arena = arena};
    int64_t total = 0;
    size_t count = categories.count, previous = count;
    for (size_t i = 0; i < count; i++)
        total += times[i];
    for (int shown = 0; shown < MOST_SHOWN && total > 0; shown++) {
        size_t best = count;
        for (size_t i = 0; i < count; i++) {
            bool is_left = previous == count || times[i] < times[previous] ||
                           (times[i] == times[previous] && i > previous);
            best = is_left && (best == count || times[i] > times[best]) ? i : best;
        }
        if (best == count || times[best] < total / 200 || !times[best])
            break;
        tpa_append_format(&mix, "%s%s %.0f%%", shown ? ", " : "", categories.items[best],
                          100.0 * (double)times[best] / (double)total);
        previous = best;
    }
    return mix.data;
}

void tpa_put_per_step(tpa_row row, const tpa_linked *linked, const char *step_key, double sum)
{
    if (linked->selected.steps.main_count)
        tpa_put_real(row, step_key, sum / (double)linked->selected.steps.main_count);
}
