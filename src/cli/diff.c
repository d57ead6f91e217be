/* tpa diff */
#include "emit.h"
#include "gate.h"
#include "labels.h"
#include "option_use.h"
#include "run.h"
#include "unused_rows.h"

#include "tpa/base/threads.h"
#include "tpa/diff/diff.h"
#include "tpa/table/fields.h"

typedef struct {
    const arguments *args;
    tpa_run_files inputs;
    setup setup;
    tpa_report *report;
    tpa_error error;
} side;

static void load_side(void *sides, size_t index)
{
    side *own = (side *)sides + index;
    own->report = analyze_run(own->args, &own->setup, &own->inputs, NULL, &own->error);
}

static void choose_labels(const arguments *args, const char *labels[2])
{
    tpa_strings chosen = args->labels.count ? args->labels : label_paths(args->arena, args->operands);
    bool are_alike =
        !args->labels.count && (repeated_label(args->arena, chosen) || tpa_has_string(&chosen, ""));
    labels[0] = are_alike ? "A" : chosen.items[chosen.count - 2];
    labels[1] = are_alike ? "B" : TPA_LAST(chosen);
}

static tpa_report *compare(const arguments *args, side sides[2], tpa_error *error)
{
    tpa_run_files both = {0};
    if (tpa_equal(args->operands.items[0], "-") && tpa_equal(args->operands.items[1], "-")) {
        tpa_fail(error, "only one side can be stdin");
        return NULL;
    }
    if (!check_gate(args, error) || !tpa_list_files(args->arena, &args->operands, &both, error) ||
        !check_request(args, &both, tpa_diff_schemas(args->arena), error))
        return NULL;
    for (size_t i = 0; i < 2; i++)
        if (!tpa_list_files(args->arena, &(tpa_strings){args->operands.items + i, 1, 1}, &sides[i].inputs,
                            error) ||
            !prepare_setup(args, &args->sides[i], &sides[i].setup, error))
            return NULL;
    tpa_parallel(args->pool, 2, load_side, sides);
    if (!sides[0].report || !sides[1].report) {
        *error = sides[sides[0].report != NULL].error;
        return NULL;
    }
    if (!check_filters_passed(args,
                              tpa_get(tpa_summary(sides[0].report), SUMMARY_GPU_EVENT_COUNT) +
                                  tpa_get(tpa_summary(sides[1].report), SUMMARY_GPU_EVENT_COUNT),
                              error))
        return NULL;
    tpa_diff_options request = {.per_step = args->per_step,
                                .detail_types = args->detail_types,
                                .datasheet = sides[0].setup.datasheet,
                                .has_own_labels = args->labels.count != 0,
                                .gate = {args->fail_above.given, args->fail_above.value, args->fail_metric}};
    choose_labels(args, request.labels);
    for (size_t i = 0; i < 2; i++)
        record_request(args, sides[i].report);
    tpa_report *report = tpa_diff(sides[0].report, sides[1].report, &request, error);
    for (size_t i = 0; report && i < 2; i++) {
        if (!check_options_used(args, &sides[i].setup, &sides[1 - i].setup, report, error)) {
            tpa_fail_in(error, "%s", args->operands.items[i]);
            tpa_report_free(report);
            report = NULL;
        }
    }
    return report;
}

static int run(const arguments *args, tpa_error *error)
{
    side sides[2] = {{args}, {args}};
    tpa_report *report = compare(args, sides, error);
    int status = EXIT_TROUBLE;
    if (report) {
        record_request(args, report);
        compare_rules(sides[0].report, sides[1].report, report);
        if (!sides[0].report->is_saved || !sides[1].report->is_saved)
            name_unused_rows(args, &sides[0].setup, &sides[1].setup, report);
        if (emit_report(args, report, error))
            status = status_of_verdict(report, error);
    }
    for (size_t i = 0; i < 2; i++) {
        release_setup(&sides[i].setup);
        tpa_report_free(sides[i].report);
    }
    tpa_report_free(report);
    return status;
}

const tpa_command diff_command = {
    .position = 20,
    .name = "diff",
    .bit = FOR_DIFF,
    .operands = "A B",
    .summary = "Why B differs from A; each a trace, a folder of ranks or a saved report",
    .fewest = 2,
    .most = 2,
    .examples = "tpa diff before.json.gz after.json.gz\n"
                "tpa diff baseline.xlsx new.json.gz --per-step --fail-above 5 --format md\n",
    .run = run,
};
