#include "tpa/advice/step_phrases.h"

#include "tpa/analysis/budget.h"
#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

/* Percent of a step. Less of the engine's work is left to the table. */
static const double least_named_pct = 2;
enum { FEWEST_FOR_PERCENTILE = 5 };
/* Characters for the engine's functions, which keep its sentence on one line. */
enum { ROOM_FOR_NAMES = 30 };

static const char *time_in(tpa_report *run, tpa_row row, const char *key)
{
    return tpa_format_time(run->arena, tpa_get_real_by_key(row, key));
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

const char *tpa_kind_phrase(tpa_arena *arena, const char *phase, int64_t batch, bool is_draft)
{
    if (phase && is_draft)
        phase = tpa_format(arena, "draft %s", phase);
    if (batch < 0)
        return phase;
    return tpa_format(arena, "%s%sbatch %" PRId64, phase ? phase : "", phase ? ", " : "", batch);
}

static const char *kind_phrase(tpa_arena *arena, tpa_row kind)
{
    return tpa_kind_phrase(arena, tpa_get_text(kind, STEP_KINDS_PHASE),
                           tpa_known(kind, STEP_KINDS_BATCH) ? tpa_get(kind, STEP_KINDS_BATCH) : -1,
                           tpa_get(kind, STEP_KINDS_IS_DRAFT));
}

static tpa_row main_row(const tpa_report *run, const char *table_name)
{
    const tpa_table *table = tpa_report_find(run, table_name);
    for (size_t i = 0; i < tpa_row_count(table); i++)
        if (tpa_get_by_key(tpa_row_at(table, i), "is_main"))
            return tpa_row_at(table, i);
    return (tpa_row){0};
}

const char *tpa_main_kind_phrase(tpa_arena *arena, const tpa_report *run)
{
    return kind_phrase(arena, main_row(run, "step_kinds"));
}

static const char *sample_phrase(tpa_report *run, tpa_row kind)
{
    int64_t count = tpa_get(kind, STEP_KINDS_STEPS);
    const char *inferred = tpa_get(main_row(run, "steps"), STEPS_IS_INFERRED) ? ", inferred" : "";
    if (!tpa_get(tpa_summary(run), SUMMARY_WARM_STEP_COUNT))
        return tpa_format(run->arena, "%" PRId64 " cold step%s%s", count, plural(count), inferred);
    if (count == 1)
        return tpa_format(run->arena, "1 step%s", inferred);
    if (count < FEWEST_FOR_PERCENTILE)
        return tpa_format(run->arena, "%" PRId64 " warm steps%s", count, inferred);
    /* Slow steps can pull the mean far from any typical step. */
    bool is_skewed = tpa_get_real(kind, STEP_KINDS_PERIOD_US) >
                     (1 + TPA_SLOW_EXCESS) * tpa_get_real(kind, STEP_KINDS_MEDIAN_US);
    return tpa_format(run->arena, "%" PRId64 " warm steps%s%s%s, p99 %s", count, inferred,
                      is_skewed ? ", median " : "", is_skewed ? time_in(run, kind, "median_us") : "",
                      time_in(run, kind, "p99_us"));
}

static void state_step_time(tpa_report *run)
{
    tpa_row kind = main_row(run, "step_kinds");
    const char *name = kind_phrase(run->arena, kind);
    tpa_text text = {.arena = run->arena};
    if (name)
        tpa_append_format(&text, "%s: ", name);
    tpa_append_format(&text, "%s a step (%s)", time_in(run, kind, "period_us"), sample_phrase(run, kind));
    double rate = tpa_get_real(kind, STEP_KINDS_TOKENS_PER_S);
    if (rate > 0)
        tpa_append_format(&text, ", %.*f tokens/s%s",
                          rate<100, rate, tpa_get(tpa_summary(run), SUMMARY_RANK_COUNT)> 1 ? " on each rank"
                                                                                           : "");
    TPA_HEADLINE(run, "%s.", text.data);
}

static void state_engine(tpa_report *run)
{
    const tpa_table *stages = tpa_table_in(run, BETWEEN_STEPS_TABLE);
    double time = (double)tpa_table_sum(stages, BETWEEN_STEPS_CPU_TIME_US),
           exposed = (double)tpa_table_sum(stages, BETWEEN_STEPS_EXPOSED_US);
    double least = least_named_pct / 100 * tpa_get_real(tpa_summary(run), SUMMARY_STEP_US);
    if (time < least || tpa_get(tpa_summary(run), SUMMARY_WARM_STEP_COUNT) < 2)
        return;
    tpa_text names = {.arena = run->arena};
    for (size_t i = 0; i < tpa_row_count(stages); i++) {
        const char *name = tpa_get_text(tpa_row_at(stages, i), BETWEEN_STEPS_FUNCTION);
        if (!name || (i && names.length + strlen(name) > ROOM_FOR_NAMES))
            break;
        tpa_append_item(&names, ", ", name);
    }
    const char *verdict = "hidden behind the GPU's work";
    if (exposed >= least / 2)
        verdict = tpa_format(run->arena, "the GPU waits for %s of it", tpa_format_time(run->arena, exposed));
    TPA_HEADLINE(run, "Engine work: %s a step (most in %s); %s.", tpa_format_time(run->arena, time),
                 tpa_text_string(&names), verdict);
}

/* Where most steps are slow, none stands out from the median. */
static void state_spread(tpa_report *run)
{
    tpa_row kind = main_row(run, "step_kinds");
    bool varies_by_tokens = tpa_known(kind, STEP_KINDS_PHASE) &&
                            !tpa_equal(tpa_get_text(kind, STEP_KINDS_PHASE), tpa_phase_name(TPA_DECODE));
    if (!varies_by_tokens &&
        2 * tpa_get_real(kind, STEP_KINDS_MIN_US) < tpa_get_real(kind, STEP_KINDS_MEDIAN_US))
        TPA_HEADLINE(run, "Most steps take over twice as long as the fastest, of %s: see --table steps.",
                     time_in(run, kind, "min_us"));
}

static void note_limits(tpa_report *run)
{
    if (tpa_get(tpa_summary(run), SUMMARY_LACKS_PART_OF_STEPS) &&
        !tpa_get(tpa_summary(run), SUMMARY_IS_THINNED))
        TPA_NOTE(run, "The step time and its budget are those of whole steps, whatever the filters.");
    if (!run->selection.count && tpa_get(tpa_summary(run), SUMMARY_STEP_COUNT) == 1)
        TPA_NOTE(run,
                 "One step may be cold, or start on a GPU that is idle only then. Record several steps.");
    if (tpa_get(main_row(run, "steps"), STEPS_IS_INFERRED))
        TPA_NOTE(run, "Steps are inferred (%s); --step-marker names your own.",
                 tpa_get_text(main_row(run, "steps"), STEPS_NAME));
}

static void state_scaling(tpa_report *run)
{
    const tpa_table *kinds = tpa_table_in(run, STEP_KINDS_TABLE);
    tpa_row main_kind = main_row(run, "step_kinds"), smallest = main_kind, largest = main_kind;
    for (size_t i = 0; i < tpa_row_count(kinds); i++) {
        tpa_row kind = tpa_row_at(kinds, i);
        if (!tpa_known(kind, STEP_KINDS_BATCH) ||
            !tpa_equal(tpa_get_text(kind, STEP_KINDS_PHASE), tpa_phase_name(TPA_DECODE)) ||
            !tpa_equal(tpa_get_text(main_kind, STEP_KINDS_PHASE), tpa_phase_name(TPA_DECODE)) ||
            tpa_get(kind, STEP_KINDS_IS_DRAFT) != tpa_get(main_kind, STEP_KINDS_IS_DRAFT))
            continue;
        if (tpa_get(kind, STEP_KINDS_BATCH) < tpa_get(smallest, STEP_KINDS_BATCH))
            smallest = kind;
        if (tpa_get(kind, STEP_KINDS_BATCH) > tpa_get(largest, STEP_KINDS_BATCH))
            largest = kind;
    }
    if (tpa_known(smallest, STEP_KINDS_BATCH) && smallest.cells != largest.cells)
        TPA_HEADLINE(run, "A decode step takes %s at batch %" PRId64 " and %s at batch %" PRId64 ".",
                     time_in(run, smallest, "period_us"), tpa_get(smallest, STEP_KINDS_BATCH),
                     time_in(run, largest, "period_us"), tpa_get(largest, STEP_KINDS_BATCH));
    if (tpa_known(main_kind, STEP_KINDS_PER_1000_CONTEXT_US))
        TPA_HEADLINE(run, "Its context goes from %.0f to %.0f tokens, and each 1,000 add %s to a step.",
                     tpa_get_real(main_kind, STEP_KINDS_MIN_CONTEXT),
                     tpa_get_real(main_kind, STEP_KINDS_MAX_CONTEXT),
                     time_in(run, main_kind, "per_1000_context_us"));
}

/* The slowest step of a status. `count` is of the distinct numbers that have it, on any rank. */
static tpa_row slowest_with(tpa_report *run, tpa_step_status status, int64_t *count)
{
    const tpa_table *steps = tpa_table_in(run, STEPS_TABLE);
    tpa_row slowest = {0}, previous = {0};
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        tpa_row step = tpa_row_at(steps, i);
        if (!tpa_equal(tpa_get_text(step, STEPS_STATUS), tpa_step_status_name(status)))
            continue;
        *count += !previous.cells || tpa_get(previous, STEPS_STEP) != tpa_get(step, STEPS_STEP);
        previous = step;
        if (!slowest.cells || tpa_get(step, STEPS_PERIOD_US) > tpa_get(slowest, STEPS_PERIOD_US))
            slowest = step;
    }
    return slowest;
}

static const char *step_phrase(tpa_report *run, tpa_row step)
{
    tpa_text text = {.arena = run->arena};
    tpa_append_format(&text, "step %" PRId64, tpa_get(step, STEPS_STEP));
    if (tpa_get(tpa_summary(run), SUMMARY_RANK_COUNT) > 1)
        tpa_append_format(&text, " of rank %" PRId64, tpa_get(step, STEPS_RANK));
    tpa_append_format(&text, " takes %s", time_in(run, step, "period_us"));
    if (tpa_known(step, STEPS_CAUSE))
        tpa_append_format(&text, ": %s", tpa_get_text(step, STEPS_CAUSE));
    return text.data;
}

/* Starting up does not double a transformer's compute time; a prompt does. */
static bool may_be_prefill(const tpa_report *run, tpa_row step)
{
    tpa_row summary = tpa_summary(run);
    const tpa_table *parts = tpa_table_in(run, PARTS_TABLE);
    bool trains =
        tpa_table_in(run, PHASES_TABLE) ||
        tpa_table_lookup(tpa_table_in(run, CATEGORIES_TABLE), CATEGORIES_CATEGORY, "optimizer").cells ||
        tpa_table_lookup(parts, PARTS_PART, "loss").cells;
    double compute = 0;
    for (tpa_budget_part part = 0; part < TPA_BUDGET_COMPUTE_END; part++)
        compute += tpa_get_real_by_key(step, tpa_budget_labels[part].column);
    return !trains && tpa_known(summary, SUMMARY_LAYER_COUNT) &&
           compute > 2 * tpa_get_real(summary, SUMMARY_STEP_US);
}

static void state_outliers(tpa_report *run)
{
    int64_t slow_count = 0, cold_count = 0;
    tpa_row slow = slowest_with(run, TPA_SLOW, &slow_count), cold = slowest_with(run, TPA_COLD, &cold_count);
    if (slow_count)
        TPA_HEADLINE(run, "%" PRId64 " slow step%s; %s%s.", slow_count, plural(slow_count),
                     slow_count > 1 ? "the slowest, " : "", step_phrase(run, slow));
    if (!cold_count)
        return;
    bool has_warm = tpa_get(tpa_summary(run), SUMMARY_WARM_STEP_COUNT);
    TPA_NOTE(run, "%" PRId64 " cold step%s%s%s; %s.", cold_count, plural(cold_count),
             has_warm && may_be_prefill(run, cold) ? ", probably with a prefill" : "",
             has_warm ? ", not in the step time" : "", step_phrase(run, cold));
}

void tpa_describe_steps(tpa_report *run)
{
    state_step_time(run);
    state_engine(run);
    state_scaling(run);
    state_spread(run);
    state_outliers(run);
    note_limits(run);
}
