/* Two runs in, one report of their differences out. */
#include "gate.h"

#include "tpa/base/sort.h"
#include "tpa/diff/diff.h"
#include "tpa/gather/run.h"
#include "tpa/report/writers.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

/* Characters. A longer label would crowd sentences and headings, which then say A and B. */
enum { LONGEST_NAME = 24 };

static const tpa_column summary_columns[] = {
    {"a_step_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "A's step time: the mean period of its main kind's warm steps"},
    {"b_step_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "B's step time"},
    {"step_delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_SIGNED, "B's step time minus A's"},
    {"step_delta_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_SIGNED, "That as a share of A's",
     "step_delta_us", "a_step_us"},
    {"a_step_busy_us", TPA_TIME, TPA_SUM, 0, "The part of A's step time in which its GPU runs anything"},
    {"b_step_busy_us", TPA_TIME, TPA_SUM, 0, "The same for B"},
    {"a_gpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "A's GPU time"},
    {"b_gpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "B's GPU time"},
    {"delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_SIGNED, "B's GPU time minus A's"},
    {"delta_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_SIGNED, "That as a share of A's", "delta_us",
     "a_gpu_time_us"},
    {"a_elapsed_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "A's elapsed time"},
    {"b_elapsed_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "B's elapsed time"},
    {"elapsed_delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_SIGNED, "B's elapsed time minus A's"},
    {"elapsed_delta_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_SIGNED, "That as a share of A's",
     "elapsed_delta_us", "a_elapsed_us"},
    {"a_rank_count", TPA_INTEGER, TPA_SUM, 0, "A's ranks"},
    {"b_rank_count", TPA_INTEGER, TPA_SUM, 0, "B's ranks"},
    {"a_step_count", TPA_INTEGER, TPA_SUM, 0, "A's steps"},
    {"b_step_count", TPA_INTEGER, TPA_SUM, 0, "B's steps"},
    {"a_step_stddev_us", TPA_TIME, TPA_SUM, 0, "The deviation of A's GPU time from step to step"},
    {"b_step_stddev_us", TPA_TIME, TPA_SUM, 0, "The same for B"},
    {"within_noise", TPA_FLAG, TPA_SAME, 0,
     "The change in GPU time per step is under twice its standard error"},
    {"a_period_stddev_us", TPA_TIME, TPA_SUM, 0, "The deviation of the periods behind A's step time"},
    {"b_period_stddev_us", TPA_TIME, TPA_SUM, 0, "The same for B"},
    {"step_within_noise", TPA_FLAG, TPA_SAME, 0, "The change in step time is under twice its standard error"},
    {"per_step", TPA_FLAG, TPA_SAME, 0, "Times and counts are divided by each side's steps"},
    {"cause", TPA_TEXT, TPA_SAME, 0,
     "The largest reason for the change in step time, or without one in GPU time"},
    {"verdict", TPA_TEXT, TPA_SAME, 0,
     "With --fail-above: pass, fail, or incomparable where B may only seem fast"},
    {"verdict_reason", TPA_TEXT, TPA_SAME, 0, "Why B did not pass"},
};

static const tpa_schema summary = {"summary", "Summary", "The two totals", TPA_COLUMNS(summary_columns)};

tpa_schemas tpa_diff_schemas(tpa_arena *arena)
{
    TPA_VEC(const tpa_schema *) all = {0};
    TPA_PUSH(arena, all, &summary);
    TPA_PUSH(arena, all, &tpa_advice_schema);
    for (tpa_schemas schema = tpa_analysis_schemas(arena); *schema; schema++) {
        if (tpa_equal((*schema)->name, "kernels")) {
            TPA_PUSH(arena, all, &tpa_causes_schema);
            TPA_PUSH(arena, all, &tpa_replacements_schema);
        }
        if ((*schema)->flags & TPA_DIFFED)
            TPA_PUSH(arena, all, tpa_diff_schema_of(arena, *schema));
    }
    TPA_PUSH(arena, all, &tpa_aligned_detail_schema);
    TPA_PUSH(arena, all, &tpa_memory_diff_schema);
    TPA_PUSH(arena, all, &tpa_owners_diff_schema);
    TPA_PUSH(arena, all, NULL);
    return all.items;
}

/* The older side's steps count as unknown where its version cut them differently. */
static void forget_unlike_steps(const tpa_differ *d, tpa_row row)
{
    static const char *const of_the_side[] = {"step_us", "step_busy_us", "step_count", "step_stddev_us",
                                              "period_stddev_us"};
    static const char *const of_both[] = {"step_delta_us", "step_within_noise", "within_noise"};
    for (size_t i = 0; i < TPA_COUNT(of_the_side); i++)
        tpa_put_real(row, tpa_side_key(d->arena, d->older == &d->sides[1], of_the_side[i]), NAN);
    for (size_t i = 0; i < TPA_COUNT(of_both); i++)
        tpa_put_real(row, of_both[i], NAN);
}

static void put_step_times(const tpa_differ *d, tpa_row row)
{
    double deviations[2], counts[2], times[2];
    for (int side = 0; side < 2; side++) {
        tpa_moments periods = tpa_step_periods(d->arena, d->sides[side].report);
        deviations[side] = tpa_moments_deviation(&periods);
        counts[side] = (double)periods.count;
        times[side] = tpa_get_real(tpa_summary(d->sides[side].report), SUMMARY_STEP_US);
        tpa_put_real(row, tpa_side_key(d->arena, side, "step_us"), times[side]);
        tpa_put_real(row, tpa_side_key(d->arena, side, "step_busy_us"),
                     tpa_busy_in_a_step(d->sides[side].report));
        tpa_put_real(row, tpa_side_key(d->arena, side, "period_stddev_us"), deviations[side]);
    }
    tpa_put_real(row, "step_delta_us", times[1] - times[0]);
    tpa_put_real(row, "step_within_noise", tpa_is_within_noise(times[1] - times[0], deviations, counts));
}

static void fill_summary(const tpa_differ *d, bool per_step)
{
    tpa_row row = tpa_summary(d->report);
    double deviations[2], counts[2], means[2];
    for (int side = 0; side < 2; side++) {
        tpa_row own = tpa_summary(d->sides[side].report);
        tpa_moments steps = tpa_step_gpu_times(d->arena, d->sides[side].report);
        deviations[side] = tpa_moments_deviation(&steps);
        counts[side] = (double)steps.count;
        means[side] = steps.mean;
        tpa_put_real(row, tpa_side_key(d->arena, side, "gpu_time_us"),
                     tpa_get_real(own, SUMMARY_GPU_TIME_US) / d->sides[side].divisor);
        tpa_put_real(row, tpa_side_key(d->arena, side, "elapsed_us"),
                     tpa_get_real(own, SUMMARY_ELAPSED_US) / d->sides[side].divisor);
        tpa_put_real(row, tpa_side_key(d->arena, side, "step_count"), tpa_get_real(own, SUMMARY_STEP_COUNT));
        tpa_put_real(row, tpa_side_key(d->arena, side, "rank_count"), tpa_get_real(own, SUMMARY_RANK_COUNT));
        tpa_put_real(row, tpa_side_key(d->arena, side, "step_stddev_us"), deviations[side]);
    }
    tpa_put_real(row, "delta_us",
                 tpa_get_real(row, SUMMARY_B_GPU_TIME_US) - tpa_get_real(row, SUMMARY_A_GPU_TIME_US));
    tpa_put_real(row, "elapsed_delta_us",
                 tpa_get_real(row, SUMMARY_B_ELAPSED_US) - tpa_get_real(row, SUMMARY_A_ELAPSED_US));
    tpa_put_real(row, "within_noise", tpa_is_within_noise(means[1] - means[0], deviations, counts));
    tpa_put(row, "per_step", per_step);
    put_step_times(d, row);
    if (d->are_steps_unlike)
        forget_unlike_steps(d, row);
    tpa_table_finish(d->report->summary);
}

static const char *describe_selection(tpa_arena *arena, const tpa_report *report)
{
    tpa_text text = {.arena = arena};
    TPA_EACH (setting, report->selection)
        tpa_append_item(&text, " ", tpa_format(arena, "--%s %s", setting->key, setting->value));
    return text.length ? text.data : "no filter";
}

static void note_sides(const tpa_differ *d)
{
    const char *selections[2];
    for (int side = 0; side < 2; side++) {
        const tpa_report *own = d->sides[side].report;
        selections[side] = describe_selection(d->arena, own);
        TPA_EACH (warning, own->warnings)
            tpa_report_copy_warning(d->report, tpa_format(d->arena, "%s: ", d->sides[side].name), warning);
        TPA_EACH (note, own->notes) {
            bool is_shared = tpa_has_string(&d->sides[!side].report->notes, *note);
            TPA_NOTE(d->report, "%s: %s", is_shared ? "Both" : d->sides[side].name, *note);
        }
    }
    if (!tpa_equal(selections[0], selections[1]))
        tpa_report_warn(d->report, "mixed_selection", 1, "the sides were filtered differently: %s against %s",
                        selections[0], selections[1]);
}

static bool prepare_sides(tpa_differ *d, const tpa_diff_options *options, tpa_error *error)
{
    static const char *const letters[] = {"A", "B"};
    bool uses_labels = options->has_own_labels || (strlen(options->labels[0]) <= LONGEST_NAME &&
                                                   strlen(options->labels[1]) <= LONGEST_NAME);
    for (int side = 0; side < 2; side++) {
        d->sides[side].label = tpa_report_text(d->report, options->labels[side]);
        d->sides[side].name = uses_labels ? d->sides[side].label : letters[side];
        TPA_PUSH(d->report->arena, d->report->labels, d->sides[side].label);
    }
    tpa_reconcile_versions(d);
    d->knows_overlaps = true;
    for (int side = 0; side < 2; side++) {
        int64_t steps = tpa_get(tpa_summary(d->sides[side].report), SUMMARY_STEP_COUNT);
        if (options->per_step && steps < 1)
            return tpa_fail(error, "--per-step: %s has no steps", options->labels[side]);
        d->sides[side].divisor = options->per_step ? (double)steps : 1;
        const char *gpu = tpa_gpu_of(d->sides[side].report);
        d->sides[side].gpu =
            gpu && options->datasheet ? tpa_datasheet_find(options->datasheet, gpu, &(tpa_error){""}) : NULL;
        d->sides[side].is_misordered = tpa_is_misordered(d->sides[side].report);
        d->knows_overlaps &=
            tpa_known(tpa_row_at(tpa_table_in(d->sides[side].report, PLACES_TABLE), 0), PLACES_OVERLAP_US);
    }
    if (options->per_step && d->are_steps_unlike)
        return tpa_fail(error,
                        "--per-step: the tpa that saved %s found other steps; save it again from its trace",
                        d->older->label);
    return true;
}

static bool compare(tpa_differ *d, const tpa_diff_options *options, tpa_error *error)
{
    if (!tpa_check_dumps_compare(d, error))
        return false;
    tpa_text one_sided = {.arena = d->arena};
    fill_summary(d, options->per_step);
    note_sides(d);
    tpa_name_kernels(d);
    for (tpa_schemas schema = tpa_analysis_schemas(d->arena); *schema; schema++)
        if (((*schema)->flags & TPA_DIFFED) && !tpa_diff_table(d, *schema))
            tpa_append_item(&one_sided, ", ", (*schema)->name);
    if (one_sided.length)
        TPA_NOTE(d->report, "Not compared, because one side lacks them: %s.", one_sided.data);
    tpa_drop_unlike_tables(d, tpa_analysis_schemas(d->arena));
    tpa_find_replacements(d);
    if (!d->blank)
        tpa_find_causes(d);
    TPA_EACH (type, options->detail_types)
        if (!tpa_align_details(d, *type))
            return tpa_fail(error,
                            "--detail-module: both sides need a call of %s; a saved report holds only the "
                            "details that it was saved with",
                            *type);
    tpa_write_diff_headlines(d);
    tpa_split_by_hardware(d);
    tpa_diff_snapshots(d);
    if (!d->is_one_recording && !d->blank)
        tpa_advise_on_diff(d);
    if (options->gate.is_wanted)
        tpa_judge(d, &options->gate);
    tpa_report_finish(d->report, tpa_diff_schemas(d->arena));
    tpa_name_sides(d->report, (const char *const[]){d->sides[0].name, d->sides[1].name});
    return true;
}

tpa_report *tpa_diff(const tpa_report *a, const tpa_report *b, const tpa_diff_options *options,
                     tpa_error *error)
{
    tpa_differ d = {tpa_report_new("diff", &summary), tpa_arena_new(), {{a}, {b}}};

    bool done = prepare_sides(&d, options, error) && compare(&d, options, error);
    tpa_report_free(d.blank);
    tpa_arena_free(d.arena);
    if (done)
        return d.report;
    tpa_report_free(d.report);
    return NULL;
}
