/* Copies and memsets, with their bandwidth. */
#include "tpa/analysis/columns.h"

static const tpa_column columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The direction and the kinds of memory"},
    TPA_COUNT_COLUMN("Copies or memsets"),
    TPA_TIME_COLUMN,
    {"bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF, "Their payload, where recorded"},
    {"sized_time_us", TPA_TIME, TPA_SUM, 0, "The time of those with a recorded size"},
    {"gb_per_s", TPA_REAL, TPA_RATIO, TPA_BRIEF | TPA_COMPARED, "Payload over that time", "bytes",
     "sized_time_us"},
    TPA_PLACE_COLUMNS(TPA_HEAVIEST, 0),
};

static const tpa_schema copies = {"copies", "Copies",
                                  "Copies and memsets by kind; the place is that of the longest",
                                  TPA_COLUMNS(columns), TPA_DIFFED};

typedef struct {
    const tpa_work *longest;
    int64_t count, time, sized_time;
    double bytes;
    bool has_size;
} copy_sums;

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    copy_sums *all = TPA_NEW(job->arena, copy_sums, linked->kernels.count);
    TPA_EACH (work, linked->work) {
        copy_sums *sums = &all[work->kernel];
        if (!tpa_is_work_selected(linked, work) || work->kind == TPA_KERNEL)
            continue;
        sums->longest =
            !sums->longest || tpa_work_time(work) > tpa_work_time(sums->longest) ? work : sums->longest;
        sums->count++;
        sums->time += tpa_work_time(work);
        if (tpa_recorded_bytes(linked, work) >= 0) {
            sums->has_size = true;
            sums->bytes += (double)tpa_recorded_bytes(linked, work);
            sums->sized_time += tpa_work_time(work);
        }
    }
    for (const copy_sums *sums = all; sums < all + linked->kernels.count; sums++) {
        if (!sums->longest)
            continue;
        tpa_row row = tpa_job_row(job, &copies);
        tpa_put_text(row, "name", tpa_text_of(linked, sums->longest->event->span.name));
        tpa_put(row, "count", sums->count);
        tpa_put(row, "time_us", sums->time);
        if (sums->has_size) {
            tpa_put_real(row, "bytes", sums->bytes);
            tpa_put(row, "sized_time_us", sums->sized_time);
        }
        tpa_put_place(job, row, tpa_place_of(linked, sums->longest));
        tpa_row_commit(row);
    }
}

const tpa_analysis tpa_copies_analysis = {run, {&copies}};
