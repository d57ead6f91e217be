/* Each collective's latency, waits and bandwidth. */
#include "tpa/ranks/across_ranks.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/communication.h"
#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <math.h>
#include <stdlib.h>

/* It stands before the bandwidths, as text drops columns from the right. */
#define LOWER_BOUND_COLUMN \
    { \
        "bandwidth_is_lower_bound", TPA_FLAG, TPA_MAX, TPA_BRIEF | TPA_COMPARED, \
            "Ranks are missing, so latency and transfer include the wait for those, and the wait does not; " \
            "else empty" \
    }

static const tpa_column collective_columns[] = {
    {"start_us", TPA_TIME, TPA_MIN, TPA_BRIEF, "The first rank's arrival, from the run's first collective"},
    {"group", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The process group; empty where the trace does not name it"},
    {"index", TPA_INTEGER, TPA_KEY, 0, "Counts from 0 in the run"},
    {"collective", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its kind; send_recv for a send with its receive"},
    {"dtype", TPA_TEXT, TPA_SAME, 0, "The element type"},
    {"bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF, "The largest input's size; for an all-gather, the output's"},
    {"ranks", TPA_INTEGER, TPA_MAX, 0, "Ranks that were matched"},
    {"latency_us", TPA_TIME, TPA_MIN, TPA_BRIEF | TPA_MEASURE, "The shortest duration among them"},
    {"wait_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "How long they waited for the last to arrive, on average"},
    {"start_skew_us", TPA_TIME, TPA_MAX, TPA_BRIEF, "The last start minus the first"},
    {"end_skew_us", TPA_TIME, TPA_MAX, 0, "The last end minus the first"},
    {"last_rank", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Of those matched, the rank that arrived last"},
    LOWER_BOUND_COLUMN,
    {"algo_gb_per_s", TPA_REAL, TPA_RATIO, TPA_BRIEF, "Bytes over transfer time", "bytes", "transfer_us"},
    {"bus_gb_per_s", TPA_REAL, TPA_RATIO, TPA_BRIEF, "Bus bytes over transfer time", "bus_bytes",
     "transfer_us"},
    {"bus_bytes", TPA_BYTES, TPA_MAX, 0,
     "Bytes times 2(n-1)/n for all-reduce, (n-1)/n for all-gather, reduce-scatter and all-to-all, else 1"},
    {"transfer_us", TPA_TIME, TPA_MAX, 0,
     "The latency; where the ranks' sizes differ, the largest one's duration after its wait"},
    {"description", TPA_TEXT, TPA_SAME, 0, "The process group's description"},
};

const tpa_schema tpa_collectives_schema = {"collectives",
                                           "Collectives",
                                           "One row per collective, matched across ranks",
                                           TPA_COLUMNS(collective_columns),
                                           TPA_ASCENDING,
                                           "start_us"};

static const tpa_column summary_columns[] = {
    {"collective", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The kind"},
    {"dtype", TPA_TEXT, TPA_KEY, 0, "The element type"},
    {"bytes", TPA_BYTES, TPA_KEY, TPA_BRIEF, "The size of one"},
    TPA_COUNT_COLUMN("Collectives"),
    {"latency_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "The sum of their latencies"},
    {"wait_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_COMPARED, "The sum of their mean waits"},
    {"mean_latency_us", TPA_TIME, TPA_RATIO, 0, "Per collective", "latency_us", "count"},
    LOWER_BOUND_COLUMN,
    {"algo_gb_per_s", TPA_REAL, TPA_RATIO, TPA_BRIEF, "Bytes over transfer time", "total_bytes",
     "transfer_us"},
    {"bus_gb_per_s", TPA_REAL, TPA_RATIO, TPA_BRIEF | TPA_COMPARED, "Bus bytes over transfer time",
     "bus_bytes", "transfer_us"},
    {"total_bytes", TPA_BYTES, TPA_SUM, 0, "The sum of their sizes"},
    {"bus_bytes", TPA_BYTES, TPA_SUM, 0, "The sum of their bus bytes"},
    {"transfer_us", TPA_TIME, TPA_SUM, 0, "The sum of their transfer times"},
};

const tpa_schema tpa_collective_summary_schema = {
    "collective_summary", "Collectives by kind", "Collectives by kind and size", TPA_COLUMNS(summary_columns),
    TPA_DIFFED,           .brief_rows = 3};

typedef struct {
    int64_t wait, last_count, caused_wait;
    double main_wait, main_last_count, main_steps;
    bool has_met, missed_ranks;
} rank_sums;

typedef struct {
    const tpa_joined_run *run;
    int64_t origin; /* the first start */
    rank_sums *ranks;
    tpa_pool *blamed;    /* pairs of a rank and a group */
    tpa_integers caused; /* by those */
} tabler;

static double bus_factor(const tpa_joined_run *run, uint32_t call, size_t member_count)
{
    const tpa_collective_form *form = tpa_form_of(run, call);
    int passes = tpa_kind_of_form(form)->bus_passes;
    double ranks = form->group_size ? (double)form->group_size : (double)member_count;
    if (!passes)
        return 1;
    return form->group_size || run->met_all[call] ? passes * (ranks - 1) / ranks : NAN;
}

static void add_to_summary(tpa_report *report, tpa_row collective)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_collective_summary_schema));
    tpa_put_text(row, "collective", tpa_get_text(collective, COLLECTIVES_COLLECTIVE));
    tpa_put_text(row, "dtype", tpa_get_text(collective, COLLECTIVES_DTYPE));
    tpa_put(row, "count", 1);
    tpa_put_real(row, "total_bytes", tpa_get_real(collective, COLLECTIVES_BYTES));
    static const char *const copied[] = {"bytes",   "latency_us", "transfer_us",
                                         "wait_us", "bus_bytes",  "bandwidth_is_lower_bound"};
    for (size_t i = 0; i < TPA_COUNT(copied); i++)
        tpa_put_real(row, copied[i], tpa_get_real_by_key(collective, copied[i]));
    tpa_row_commit(row);
}

/* One delay holds up each of a rank's groups, so it is charged with its worst group only. */
static void blame(tabler *t, uint32_t last, int64_t wait)
{
    uint32_t key[] = {tpa_rank_of(t->run, last), t->run->group_of[t->run->graphs.calls.items[last].form]};
    uint32_t index = TPA_GROUP(t->blamed, key);
    if (index >= t->caused.count)
        TPA_PUSH(t->run->arena, t->caused, 0);
    t->caused.items[index] += wait;
    rank_sums *rank = &t->ranks[key[0]];
    rank->last_count++;
    rank->main_last_count += tpa_step_of_call(t->run, last).is_main;
    rank->caused_wait = tpa_max(rank->caused_wait, t->caused.items[index]);
}

/* A rank's bytes must be divided by its own time: another may have had little to send. */
static void put_size(const tpa_joined_run *run, tpa_row row, tpa_index_range members,
                     const tpa_meeting *meeting)
{
    const tpa_collective_call *calls = run->graphs.calls.items;
    uint32_t largest = run->members.items[members.first];
    bool is_even = true;
    TPA_EACH_IN (call, run->members, members) {
        is_even &= !islessgreater(calls[*call].bytes, calls[largest].bytes);
        if (calls[*call].bytes > calls[largest].bytes || isnan(calls[largest].bytes))
            largest = *call;
    }
    int64_t own_time = tpa_call_time(&run->graphs, &calls[largest]) - tpa_wait_of(run, meeting, largest);
    double bytes = calls[largest].bytes;
    tpa_put_real(row, "bytes", bytes);
    tpa_put_real(row, "bus_bytes", bytes * bus_factor(run, largest, members.end - members.first));
    tpa_put(row, "transfer_us", is_even ? meeting->latency : own_time);
}

static void put_waits(tabler *t, tpa_row row, tpa_index_range members, const tpa_meeting *meeting)
{
    const tpa_joined_run *run = t->run;
    double waited = 0, count = members.end - members.first;
    TPA_EACH_IN (call, run->members, members)
        waited += (double)tpa_wait_of(run, meeting, *call);
    blame(t, meeting->last, llround(waited / (count - 1)));
    tpa_put_real(row, "wait_us", waited / count);
    tpa_put(row, "start_skew_us", meeting->last_start - meeting->first_start);
    tpa_put(row, "end_skew_us", meeting->last_end - meeting->first_end);
    tpa_put(row, "last_rank", run->ranks.items[tpa_rank_of(run, meeting->last)].number);
}

static void add_collective(tabler *t, size_t index)
{
    const tpa_joined_run *run = t->run;
    tpa_index_range members = run->collectives.items[index];
    uint32_t count = members.end - members.first;
    tpa_meeting meeting = tpa_meeting_of(run, members);
    const tpa_collective_form *form = tpa_form_of(run, meeting.last);
    tpa_row row = tpa_row_begin(tpa_report_table(run->report, &tpa_collectives_schema));
    tpa_put(row, "start_us", meeting.first_start - t->origin);
    tpa_put_text(row, "group", form->group);
    tpa_put_text(row, "description", form->description);
    tpa_put(row, "index", (int64_t)index);
    tpa_put_text(row, "collective",
                 count > 1 && tpa_is_transfer(run, meeting.last) ? "send_recv" : form->kind);
    tpa_put_text(row, "dtype", form->dtype);
    tpa_put(row, "ranks", count);
    tpa_put(row, "latency_us", meeting.latency);
    put_size(run, row, members, &meeting);
    tpa_put_real(row, "bandwidth_is_lower_bound", run->met_all[meeting.last] ? NAN : true);
    if (count > 1)
        put_waits(t, row, members, &meeting);
    add_to_summary(run->report, tpa_row_commit(row));
}

static void fill_ranks(const tabler *t)
{
    const tpa_joined_run *run = t->run;
    const tpa_table *table = tpa_table_in(run->report, RANKS_TABLE);
    for (uint32_t call = 0; call < run->graphs.calls.count; call++) {
        rank_sums *sums = &t->ranks[tpa_rank_of(run, call)];
        sums->has_met |= run->waits[call] >= 0;
        sums->missed_ranks |= !run->met_all[call];
        sums->wait += tpa_max(0, run->waits[call]);
        sums->main_wait += tpa_step_of_call(run, call).is_main ? (double)tpa_max(0, run->waits[call]) : 0;
    }
    for (size_t i = 0; i < run->graphs.recordings.count; i++)
        TPA_EACH_IN (step, run->graphs.steps, run->graphs.recordings.items[i].steps)
            t->ranks[run->rank_of[i]].main_steps += step->is_main;
    int64_t largest = 0;
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        uint32_t place = tpa_map_get(&run->rank_places, (uint64_t)tpa_get(row, RANKS_RANK));
        rank_sums sums = place ? t->ranks[place - 1] : (rank_sums){0};
        int64_t offset = place ? run->ranks.items[place - 1].clock_offset : 0;
        tpa_put_real(row, "wait_us", sums.has_met ? (double)sums.wait : NAN);
        tpa_put_real(row, "wait_is_lower_bound", sums.has_met && sums.missed_ranks ? true : NAN);
        tpa_put_real(row, "last_count", sums.has_met ? (double)sums.last_count : NAN);
        bool has_step = sums.has_met && sums.main_steps > 0 && tpa_known_by_key(row, "step_time_us");
        tpa_put_real(row, "step_wait_us", has_step ? sums.main_wait / sums.main_steps : NAN);
        tpa_put_real(row, "step_last_count", has_step ? sums.main_last_count / sums.main_steps : NAN);
        tpa_put_real(row, "caused_wait_us", sums.last_count ? (double)sums.caused_wait : NAN);
        tpa_put_real(row, "clock_offset_us", offset ? (double)offset : NAN);
        largest = tpa_max(largest, llabs(offset));
    }
    if (largest)
        TPA_NOTE(run->report,
                 "The ranks' clocks differ by up to %s, as estimated from the ends of collectives; waits and "
                 "skews allow for that.",
                 tpa_format_time(run->arena, (double)largest));
}

static void split_exposed_time(const tpa_joined_run *run)
{
    const tpa_table *table = tpa_report_find(run->report, tpa_communication_schema.name);
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_put_real(tpa_row_at(table, i), "exposed_wait_us", NAN);
        tpa_put_real(tpa_row_at(table, i), "exposed_transfer_us", NAN);
        tpa_put_real(tpa_row_at(table, i), "wait_is_lower_bound", NAN);
    }
    struct {
        int64_t wait, transfer;
        bool has_met, has_transfer, missed_ranks;
    } *sums = tpa_alloc(run->arena, run->graphs.forms.count, sizeof *sums);
    for (uint32_t call = 0; call < run->graphs.calls.count; call++) {
        const tpa_collective_call *own = &run->graphs.calls.items[call];
        if (run->waits[call] < 0 || !run->graphs.recordings.items[tpa_recording_of(run, call)].has_edges)
            continue;
        sums[own->form].has_met = true;
        sums[own->form].wait += tpa_exposed_wait(run, call);
        sums[own->form].has_transfer |= run->met_all[call];
        sums[own->form].missed_ranks |= !run->met_all[call];
        sums[own->form].transfer += run->met_all[call] ? own->exposed - tpa_exposed_wait(run, call) : 0;
    }
    for (size_t i = 0; table && i < run->graphs.forms.count; i++) {
        tpa_row row = tpa_row_find(tpa_communication_draft(run->report, &run->graphs.forms.items[i]));
        if (!row.cells || !sums[i].has_met)
            continue;
        tpa_put(row, "exposed_wait_us", tpa_get(row, COMMUNICATION_EXPOSED_WAIT_US) + sums[i].wait);
        if (sums[i].has_transfer)
            tpa_put(row, "exposed_transfer_us",
                    tpa_get(row, COMMUNICATION_EXPOSED_TRANSFER_US) + sums[i].transfer);
        if (sums[i].missed_ranks)
            tpa_put(row, "wait_is_lower_bound", true);
    }
}

void tpa_add_collective_tables(const tpa_joined_run *run)
{
    tabler t = {run, INT64_MAX, TPA_NEW(run->arena, rank_sums, run->ranks.count), tpa_pool_new(run->arena)};
    TPA_EACH (call, run->members)
        t.origin = tpa_min(t.origin, tpa_time_of_call(run, *call).start);
    for (size_t i = 0; i < run->collectives.count; i++)
        add_collective(&t, i);
    fill_ranks(&t);
    split_exposed_time(run);
}
