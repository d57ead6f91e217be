#include "job.h"

tpa_row tpa_job_row(tpa_job *job, const tpa_schema *schema)
{
    tpa_row row = tpa_row_begin(tpa_report_table(job->report, schema));
    if (schema->flags & TPA_PER_RANK)
        tpa_put(row, "rank", job->origin.rank);
    return row;
}

bool tpa_job_wants(const tpa_job *job, const tpa_schema *schema)
{
    return tpa_has_string(&job->options->tables, schema->name);
}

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

tpa_rates tpa_rates_of(const tpa_linked *linked, const tpa_site_key *site, double flop, double bytes,
                       int64_t time)
{
    if (!site->cost)
        return (tpa_rates){0};
    tpa_floor floor = tpa_floor_of(linked, site, flop, bytes);
    bool has_flop = !isnan(flop), has_bytes = !isnan(bytes),
         crosses_bus = linked->kernels.items[site->kernel].crosses_bus;
    /* Bytes over the bus do not load device memory, so beside other work they leave its share known. */
    return (tpa_rates){has_flop,
                       has_bytes,
                       fmax(flop, 0),
                       fmax(bytes, 0),
                       fmax(floor.compute, 0),
                       fmax(floor.memory, 0),
                       fmax(floor.ideal, 0),
                       time,
                       has_flop && isnan(floor.compute) && linked->costs.items[site->cost].cost.matrix,
                       has_bytes && isnan(floor.memory) && !crosses_bus,
                       (has_flop || has_bytes) && isnan(floor.ideal)};
}

void tpa_rates_add(tpa_rates *sum, const tpa_rates *part)
{
    sum->has_flop |= part->has_flop;
    sum->has_bytes |= part->has_bytes;
    sum->flop += part->flop;
    sum->bytes += part->bytes;
    sum->compute_floor += part->compute_floor;
    sum->memory_floor += part->memory_floor;
    sum->ideal += part->ideal;
    sum->modelled_time += part->modelled_time;
    sum->compute_unknown |= part->compute_unknown;
    sum->memory_unknown |= part->memory_unknown;
    sum->ideal_unknown |= part->ideal_unknown;
}

void tpa_put_rates(tpa_row row, const tpa_rates *rates)
{
    if (!rates->has_flop && !rates->has_bytes)
        return;
    /* Beating the peak means that fewer operations ran than the formula counts, as in Winograd convolution.
     */
    bool compute_known =
        tpa_has_compute_floor(rates) && round(rates->compute_floor) <= (double)rates->modelled_time;
    tpa_put(row, "modelled_time_us", rates->modelled_time);
    tpa_put_real(row, "flop", rates->has_flop ? rates->flop : NAN);
    tpa_put_real(row, "bytes", rates->has_bytes ? rates->bytes : NAN);
    tpa_put_real(row, "compute_floor_us", compute_known ? rates->compute_floor : NAN);
    tpa_put_real(row, "memory_floor_us",
                 rates->memory_floor > 0 && !rates->memory_unknown ? rates->memory_floor : NAN);
}

int tpa_by_work_start(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER((*(const tpa_work *const *)a)->event->span.start,
                     (*(const tpa_work *const *)b)->event->span.start);
}

tpa_work_list tpa_device_work(tpa_arena *arena, const tpa_linked *linked, uint32_t device, bool only_selected)
{
    tpa_work_list list = {0};
    for (size_t track = 0; track < linked->trace->tracks.count; track++) {
        const tpa_linked_track *stream = &linked->tracks[track];
        for (size_t i = 0; stream->device == device && i < linked->trace->tracks.items[track].gpu.count; i++)
            if (!only_selected || linked->work.items[stream->first_work + i].selected)
                TPA_PUSH(arena, list, &linked->work.items[stream->first_work + i]);
    }
    TPA_SORT(list, tpa_by_work_start, NULL);
    return list;
}

const char *tpa_category_mix(tpa_arena *arena, const tpa_linked *linked, const int64_t *times)
{
    enum { MOST_SHOWN = 5 };
    tpa_text mix = {.arena = arena};
    int64_t total = 0;
    size_t count = linked->categories.count, previous = count;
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
        tpa_append_format(&mix, "%s%s %.0f%%", shown ? ", " : "", linked->categories.items[best],
                          100.0 * (double)times[best] / (double)total);
        previous = best;
    }
    return mix.data;
}
