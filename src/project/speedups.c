/* --speedup as a source of scenarios. */
#include "projection.h"

#include "tpa/analysis/columns.h"
#include "tpa/link/timing.h"
#include "tpa/table/fields.h"

#include <math.h>

static const tpa_column columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "As given"},
    {"selector", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The --speedup"},
    {"matched", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF,
     "The names that it matched; of several ranks, on the one where it took most"},
    TPA_COUNT_COLUMN("GPU events for which it is the first match"),
    TPA_TIME_COLUMN,
    {"plain_saving_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The GPU time that it saves"},
    {"below_floor_us", TPA_TIME, TPA_SUM, 0,
     "By how much its events with a floor would then be faster than that"},
    {"unreliable_count", TPA_INTEGER, TPA_SUM, 0, "Those of its events whose times the recorder misplaced"},
};

const tpa_schema tpa_speedups_schema = {
    "speedups", "Speedups", "What each selector matched", TPA_COLUMNS(columns), TPA_ASCENDING, "order", 20};

/* A rank's own work is all but its communication, whose speed is the link's. */
static const bool *own_work(tpa_arena *arena, const tpa_linked *linked)
{
    bool *found = TPA_NEW(arena, bool, linked->work.count);
    for (size_t i = 0; i < linked->work.count; i++)
        found[i] = tpa_kernel_of(linked, &linked->work.items[i])->family != TPA_FAMILY_COMMUNICATION;
    return found;
}

static const char *list_names(tpa_arena *arena, tpa_strings names)
{
    enum { MOST_NAMED = 5 };
    tpa_text text = {.arena = arena};
    TPA_SORT(names, tpa_by_natural_text, NULL);
    for (size_t i = 0; i < names.count && i < MOST_NAMED; i++)
        tpa_append_item(&text, ", ", names.items[i]);
    if (names.count > MOST_NAMED)
        tpa_append_format(&text, " and %zu more", names.count - MOST_NAMED);
    return text.data;
}

/* Gives its factor to the matching events that no earlier speedup took, also outside the chosen steps. */
static void take_work(tpa_job *job, const tpa_speedup *speedup, const bool *matches, tpa_strings names,
                      bool *is_taken, tpa_scenario *scenario)
{
    const tpa_linked *linked = job->linked;
    bool has_matched = speedup->is_rank;
    int64_t count = 0, time = 0, saving = 0, unreliable = 0;
    double below_floor = 0;
    for (size_t at = 0; at < linked->work.count; at++) {
        const tpa_work *work = &linked->work.items[at];
        has_matched |= matches[at] && tpa_is_work_selected(linked, work);
        if (!matches[at] || is_taken[at])
            continue;
        is_taken[at] = true;
        int64_t before = tpa_work_saving(scenario, work);
        tpa_scale_work(scenario, work, 1 / speedup->factor);
        if (!tpa_is_work_selected(linked, work))
            continue;
        count++;
        time += tpa_work_time(work);
        saving += tpa_work_saving(scenario, work) - before;
        double floor =
            tpa_floor_of_work(linked, work, tpa_work_flop(linked, work), tpa_work_bytes(linked, work)).ideal;
        below_floor += floor > 0 ? floor - (double)tpa_work_time(work) / speedup->factor : 0;
        unreliable += !tpa_is_timing_reliable(linked, work);
    }
    if (!has_matched)
        return;
    tpa_row row = tpa_job_row(job, &tpa_speedups_schema);
    tpa_put(row, "order", speedup - job->options->question->speedups.items);
    tpa_put_text(row, "selector", tpa_report_text(job->report, speedup->text));
    tpa_put_text(row, "matched", list_names(job->arena, names));
    tpa_put(row, "count", count);
    tpa_put(row, "time_us", time);
    tpa_put(row, "plain_saving_us", saving);
    tpa_put_real(row, "below_floor_us", fmax(below_floor, 0));
    tpa_put(row, "unreliable_count", unreliable);
    tpa_row_commit(row);
}

bool tpa_apply_speedups(tpa_job *job, tpa_scenario *scenario)
{
    const tpa_linked *linked = job->linked;
    bool *is_taken = TPA_NEW(job->arena, bool, linked->work.count), is_host_taken = false;
    TPA_EACH (speedup, job->options->question->speedups) {
        if (speedup->is_rank &&
            (job->origin.rank < speedup->first_rank || job->origin.rank > speedup->last_rank))
            continue;
        tpa_strings names = {0};
        const bool *matches =
            speedup->is_rank
                ? own_work(job->arena, linked)
                : tpa_match_work(job->arena, linked,
                                 (tpa_search){speedup->kind, speedup->pattern, speedup->subject, &names},
                                 &job->error);
        if (!matches)
            return tpa_fail_in(&job->error, "--speedup %s", speedup->text);
        take_work(job, speedup, matches, names, is_taken, scenario);
        if (speedup->is_rank && !is_host_taken)
            scenario->host_kept /= speedup->factor;
        is_host_taken |= speedup->is_rank;
    }
    return true;
}

bool tpa_sum_speedups(tpa_report *run, const tpa_question *question, tpa_report *answer, tpa_error *error)
{
    const tpa_table *rows = tpa_table_in(run, SPEEDUPS_TABLE);
    for (size_t i = 0; i < question->speedups.count; i++) {
        const tpa_speedup *speedup = &question->speedups.items[i];
        tpa_row from = i < tpa_row_count(rows) ? tpa_row_at(rows, i) : (tpa_row){0};
        if (!from.cells || tpa_get(from, SPEEDUPS_ORDER) != (int64_t)i)
            return tpa_fail(error, "--speedup %s: %s", speedup->text,
                            speedup->is_rank ? "the run has no such rank"
                                             : "it matches no GPU event; tpa analyze lists the names");
        tpa_row row = tpa_row_begin(tpa_report_table(answer, &tpa_speedups_schema));
        for (size_t column = 0; column < TPA_COUNT(columns); column++)
            tpa_put_cell(row, column, from.cells[column]);
        tpa_row_commit(row);
        if (speedup->factor > 1 && !speedup->is_rank && tpa_get(from, SPEEDUPS_BELOW_FLOOR_US) > 0)
            TPA_NOTE(
                answer,
                "%s passes these kernels' floor: that takes fewer bytes or FLOPs, not only a faster kernel.",
                speedup->text);
        if (tpa_get(from, SPEEDUPS_UNRELIABLE_COUNT))
            TPA_NOTE(answer, "The recorder put times on the wrong kernels, so what %s saves is unreliable.",
                     speedup->text);
    }
    return true;
}
