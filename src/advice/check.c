/* How far an analysis can be trusted, and how to record a better trace. */
#include "tpa/advice/check.h"

#include "tpa/base/text.h"
#include "tpa/table/fields.h"
#include "tpa/trace/profilers.h"

#include <ctype.h>
#include <math.h>

/* Scores, of 100. A part that reaches GOOD_ENOUGH gets no remedy. */
enum { GOOD_ENOUGH = 95, COST_OF_A_WARNING = 50 };
/* Graph replays explain missing ops once they take this share of the GPU time. */
enum { NOTABLE_REPLAY_PCT = 5 };

static const tpa_column summary_columns[] = {
    {"score", TPA_REAL, TPA_SAME, TPA_BRIEF,
     "0 to 100: the weighted mean of the parts, and never above the share of GPU time that has a launch"},
};

static const tpa_column part_columns[] = {
    {"part", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "launches, ops, modules, shapes, damage, phases, layer_counts or layer_times"},
    {"score", TPA_PERCENT, TPA_SAME, TPA_BRIEF, "0 to 100; empty where it does not apply"},
    {"weight", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Its weight in the score"},
    {"measures", TPA_TEXT, TPA_SAME, TPA_BRIEF, "What it measures"},
    {"remedy", TPA_TEXT, TPA_SAME, 0, "What would raise it"},
};

static const tpa_schema summary = {"summary", "Summary", "The score", TPA_COLUMNS(summary_columns)};
static const tpa_schema parts = {"parts",
                                 "What makes up the score",
                                 "The parts of the score",
                                 TPA_COLUMNS(part_columns),
                                 TPA_BUDGET,
                                 "weight",
                                 SIZE_MAX};
const tpa_schema *const tpa_check_schemas[] = {&summary, &parts, NULL};

static double share_of_gpu(const tpa_report *analysis, const char *key)
{
    return 100 * tpa_get_real_by_key(tpa_summary(analysis), key) /
           tpa_get_real(tpa_summary(analysis), SUMMARY_GPU_TIME_US);
}

static double phase_score(const tpa_report *analysis)
{
    const tpa_table *phases = tpa_table_in(analysis, PHASES_TABLE);
    if (!phases)
        return tpa_table_in(analysis, STEPS_TABLE) ? 100 : 0;
    return 100 - (double)tpa_get_by_key(tpa_table_lookup(phases, PHASES_PHASE, "(no phase)"), "share_pct");
}

/* Each layer counts by its time. */
static void layer_scores(const tpa_report *analysis, double *counts, double *times)
{
    const tpa_table *tree = tpa_table_in(analysis, MODULE_TREE_TABLE);
    double total = 0, regular = 0, steady = 0;
    for (size_t i = 0; i < tpa_row_count(tree); i++) {
        tpa_row row = tpa_row_at(tree, i);
        int64_t calls = tpa_get(row, MODULE_TREE_CALLS), instances = tpa_get(row, MODULE_TREE_INSTANCES);
        double time =
            (double)tpa_get_by_key(row, tpa_known(row, MODULE_TREE_TIME_US) ? "time_us" : "cpu_time_us");
        if (!tpa_get(row, MODULE_TREE_IS_LAYER) || calls < 1 || instances < 1)
            continue;
        total += time;
        regular += calls % instances ? 0 : time;
        steady += time * (1 - (double)tpa_get(row, MODULE_TREE_OUTLIER_COUNT) / (double)calls);
    }
    *counts = 100 * regular / total;
    *times = 100 * steady / total;
}

static int64_t warning_count(const tpa_report *analysis, const char *code)
{
    int64_t count = 0;
    TPA_EACH (warning, analysis->warnings)
        count += tpa_equal(warning->code, code) ? warning->count : 0;
    return count;
}

/* Events that tpa does not know count as GPU events without a launch. */
static double launch_score(const tpa_report *analysis)
{
    tpa_row totals = tpa_summary(analysis);
    double lost =
        tpa_get_real(totals, SUMMARY_LOST_LAUNCH_COUNT) / tpa_get_real(totals, SUMMARY_LAUNCH_COUNT);
    double known = (double)tpa_get(totals, SUMMARY_GPU_EVENT_COUNT);
    double unknown = (double)warning_count(analysis, "unknown_events");
    if (!tpa_get(totals, SUMMARY_GPU_TIME_US))
        return 0;
    return share_of_gpu(analysis, "linked_time_us") * (1 - fmax(lost, 0)) * (known / (known + unknown));
}

static double module_score(const tpa_report *analysis)
{
    if (tpa_get(tpa_summary(analysis), SUMMARY_GPU_TIME_US))
        return share_of_gpu(analysis, "module_time_us");
    return tpa_table_in(analysis, MODULE_TREE_TABLE) ? 100 : 0;
}

static const char *advice(const tpa_report *analysis, tpa_want want)
{
    return tpa_recording_advice(tpa_get_text(tpa_summary(analysis), SUMMARY_PROFILER), want);
}

/* A remedy says what would raise its part; NULL when recording differently would not. */
static const char *launch_remedy(const tpa_report *analysis)
{
    tpa_row totals = tpa_summary(analysis);
    if (warning_count(analysis, "unknown_events"))
        return "record with a profiler whose device events tpa reads";
    if (!tpa_get(totals, SUMMARY_GPU_EVENT_COUNT))
        return advice(analysis, TPA_WANTS_GPU_EVENTS);
    const char *for_calls =
        tpa_get(totals, SUMMARY_LINKED_COUNT) ? NULL : advice(analysis, TPA_WANTS_API_CALLS);
    return for_calls ? for_calls : advice(analysis, TPA_WANTS_WHOLE_LAUNCHES);
}

static bool has_replays(const tpa_report *analysis)
{
    return share_of_gpu(analysis, "replay_time_us") > NOTABLE_REPLAY_PCT;
}

static const char *op_remedy(const tpa_report *analysis)
{
    if (has_replays(analysis))
        return advice(analysis, TPA_WANTS_GRAPH_OPS);
    return tpa_get(tpa_summary(analysis), SUMMARY_CPU_OP_COUNT) ? NULL : advice(analysis, TPA_WANTS_OPS);
}

static const char *module_remedy(const tpa_report *analysis)
{
    if (!tpa_get(tpa_summary(analysis), SUMMARY_PYTHON_FRAME_COUNT))
        return advice(analysis, TPA_WANTS_MODULES);
    return has_replays(analysis) ? advice(analysis, TPA_WANTS_GRAPH_OPS) : NULL;
}

typedef struct {
    const char *name;
    double score; /* NAN where it does not apply */
    int weight;
    const char *measures, *remedy;
} part;

static void add_part(tpa_report *report, const part *item)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, &parts));
    tpa_put_text(row, "part", item->name);
    tpa_put_real(row, "score", item->score);
    tpa_put(row, "weight", item->weight);
    tpa_put_text(row, "measures", item->measures);
    if (item->score < GOOD_ENOUGH && item->remedy) {
        const char *remedy =
            tpa_format(report->arena, "%c%s", toupper((unsigned char)*item->remedy), item->remedy + 1);
        tpa_put_text(row, "remedy", remedy);
        TPA_NOTE(report, "To score higher on %s, %s.", item->name, item->remedy);
    }
    tpa_row_commit(row);
}

tpa_report *tpa_check(const tpa_report *analysis, tpa_error *error)
{
    tpa_row totals = tpa_summary(analysis);
    if (!tpa_known(totals, SUMMARY_LINKED_TIME_US)) {
        tpa_fail(error, "%s: this report does not say what was attributed; check its trace",
                 analysis->inputs.count ? analysis->inputs.items[0] : "the input");
        return NULL;
    }
    double launches = launch_score(analysis), counts, times;
    layer_scores(analysis, &counts, &times);
    bool lacks_shapes = tpa_get(totals, SUMMARY_SHAPE_TIME_US) < tpa_get(totals, SUMMARY_OP_TIME_US) / 2;
    const part all[] = {
        {"launches", launches, 25, "GPU time with a launch, and launches with a kernel",
         launch_remedy(analysis)},
        {"ops", share_of_gpu(analysis, "op_time_us"), 20, "GPU time with an op", op_remedy(analysis)},
        {"modules", module_score(analysis), 15, "GPU time with a module that is not inferred",
         module_remedy(analysis)},
        {"shapes", share_of_gpu(analysis, "shape_time_us"), 15, "GPU time whose op has shapes",
         lacks_shapes ? advice(analysis, TPA_WANTS_SHAPES) : NULL},
        {"damage", fmax(0, 100 - COST_OF_A_WARNING * (double)analysis->warnings.count), 10,
         "50 off for each warning",
         "see the warnings; let the profiler finish writing before the process exits"},
        {"phases", phase_score(analysis), 5, "GPU time in a phase; else whether steps are marked",
         tpa_table_in(analysis, STEPS_TABLE) ? NULL : advice(analysis, TPA_WANTS_STEPS)},
        {"layer_counts", counts, 5, "Layers whose instances all ran equally often",
         "record whole steps, or choose one with --step"},
        {"layer_times", times, 5, "Calls of repeated modules that are no outliers",
         "warm up before recording"},
    };

    tpa_report *report = tpa_report_new("check", &summary);
    tpa_report_inherit(report, analysis);
    double sum = 0, weights = 0;
    for (size_t i = 0; i < TPA_COUNT(all); i++) {
        add_part(report, &all[i]);
        if (!isnan(all[i].score)) {
            sum += all[i].score * all[i].weight;
            weights += all[i].weight;
        }
    }
    /* Rounded down to a tenth, past any error in the last place. */
    double score = floor(10 * fmin(sum / weights, launches) + 1e-9) / 10;
    tpa_put_real(tpa_summary(report), "score", score);
    const char *cap = tpa_get(totals, SUMMARY_GPU_EVENT_COUNT) ? ", held down to that of the launches"
                                                               : ", as there are no GPU events";
    TPA_HEADLINE(report, "Score: %.1f of 100%s.", score, launches < sum / weights ? cap : "");
    tpa_report_finish(report, tpa_check_schemas);
    return report;
}
