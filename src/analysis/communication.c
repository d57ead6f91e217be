/* Whose communication is exposed. */
#include "tpa/schedule/collective_list.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/communication.h"
#include "tpa/base/sort.h"

static const tpa_column columns[] = {
    {"group", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The process group's description, else its name and members"},
    {"collective", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "The kind; a batch of sends and receives counts as its first"},
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The phase that issued it"},
    {"annotation", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The innermost annotation around it, other than a step"},
    {"module", TPA_TEXT, TPA_KEY, 0, "The path of module types around it"},
    TPA_COUNT_COLUMN("Calls, on all ranks"),
    {"bytes", TPA_BYTES, TPA_SUM, 0, "The sum of their sizes"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_COMPARED, "GPU time of its kernels and copies"},
    {"exposed_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_BAR,
     "Time of its kernels with no compute kernel beside them; adds up to the devices' exposed_comm_us"},
    {"exposed_transfer_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "The part of that after the last rank arrived; of the calls that met all their ranks"},
    {"exposed_wait_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The part before the last rank arrived"},
    {"wait_is_lower_bound", TPA_FLAG, TPA_MAX, TPA_BRIEF,
     "It leaves out the wait for missing ranks; else empty"},
    {"copy_us", TPA_TIME, TPA_SUM, 0, "GPU time of the copies that stage its data, or that it is made of"},
    {"exposed_copy_us", TPA_TIME, TPA_SUM, 0, "Time of those copies with no kernel beside them"},
};

const tpa_schema tpa_communication_schema = {
    "communication",      "Communication", "Collectives by group, kind and what issued them",
    TPA_COLUMNS(columns), TPA_DIFFED,      .brief_rows = 3};

tpa_row tpa_communication_draft(tpa_report *report, const tpa_collective_form *form)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_communication_schema));
    tpa_put_text(row, "group", form->description ? form->description : form->group);
    tpa_put_text(row, "collective", form->kind);
    tpa_put_text(row, "phase", form->phase);
    tpa_put_text(row, "annotation", form->annotation);
    tpa_put_text(row, "module", form->module);
    return row;
}

void tpa_add_communication(tpa_job *job, const tpa_collective_list *list)
{
    struct {
        int64_t count, time, exposed, copy_time, exposed_copy_time;
        double bytes;
    } *sums = tpa_alloc(job->arena, list->forms.count, sizeof *sums);
    uint32_t form = 0;
    TPA_EACH (item, list->items) {
        form = item->continues_batch ? form : item->call.form;
        sums[form].count++;
        sums[form].bytes += item->call.bytes;
        sums[form].time += item->kernel_time + item->copy_time;
        sums[form].exposed += item->call.exposed;
        sums[form].copy_time += item->copy_time;
        sums[form].exposed_copy_time += item->exposed_copy_time;
    }
    for (size_t i = 0; i < list->forms.count; i++) {
        if (!sums[i].count)
            continue;
        tpa_row row = tpa_communication_draft(job->report, &list->forms.items[i]);
        tpa_put(row, "count", sums[i].count);
        tpa_put_real(row, "bytes", sums[i].bytes);
        tpa_put(row, "time_us", sums[i].time);
        tpa_put(row, "exposed_us", sums[i].exposed);
        tpa_put(row, "copy_us", sums[i].copy_time);
        tpa_put(row, "exposed_copy_us", sums[i].exposed_copy_time);
        tpa_row_commit(row);
    }
}

/* One pass over a device's events in start order, for its communication kernels or for its collectives'
 * copies. Each exposed moment goes to the event that started last, since one that was posted early only
 * waits. */
typedef struct {
    tpa_collective_list *list;
    TPA_VEC(const tpa_work *) open;
    int64_t reached; /* all before it is either hidden or given out */
    int64_t hidden_until;
} sweep;

static void give(sweep *s, const tpa_work *work, int64_t start, int64_t end)
{
    uint32_t owner = tpa_map_get(&s->list->owners, (uint64_t)(work - s->list->linked->work.items));
    tpa_listed_collective *item = &s->list->items.items[owner - 1];
    if (work->kind != TPA_KERNEL) {
        item->exposed_copy_time += end - start;
        return;
    }
    item->call.exposed += end - start;
    if (end == work->event->span.end) {
        int64_t unhidden = end - tpa_max(s->hidden_until, work->event->span.start);
        item->call.exposed_tail = (float)tpa_min(unhidden, item->call.exposed);
    }
}

static void advance(sweep *s, int64_t until)
{
    s->reached = tpa_max(s->reached, s->hidden_until);
    while (s->open.count && s->reached < until) {
        const tpa_work *work = TPA_LAST(s->open);
        int64_t end = tpa_min(until, work->event->span.end);
        if (end > s->reached) {
            give(s, work, s->reached, end);
            s->reached = end;
        }
        s->open.count -= work->event->span.end <= until;
    }
    s->reached = tpa_max(s->reached, until);
}

static void sweep_device(tpa_collective_list *list, tpa_work_list events, bool of_copies)
{
    const tpa_linked *linked = list->linked;
    sweep s = {list, {0}, INT64_MIN, INT64_MIN};
    TPA_EACH (event, events) {
        const tpa_work *work = *event;
        bool is_kernel = work->kind == TPA_KERNEL;
        bool hides = is_kernel && (of_copies || !tpa_is_communication(tpa_kernel_of(linked, work)));
        advance(&s, work->event->span.start);
        if (hides)
            s.hidden_until = tpa_max(s.hidden_until, work->event->span.end);
        else if (is_kernel != of_copies && tpa_map_get(&list->owners, (uint64_t)(work - linked->work.items)))
            TPA_PUSH(list->arena, s.open, work);
    }
    advance(&s, INT64_MAX);
}

void tpa_measure_exposure(tpa_collective_list *list)
{
    bool has_copies = false;
    TPA_EACH (item, list->items)
        has_copies |= item->copy_time > 0;
    for (size_t device = 0; device < list->linked->devices.count; device++) {
        sweep_device(list, list->linked->selected.device_work[device], false);
        if (has_copies)
            sweep_device(list, list->linked->selected.device_work[device], true);
    }
}
