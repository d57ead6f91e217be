/* tpa check */
#include "emit.h"
#include "run.h"

#include "tpa/advice/check.h"
#include "tpa/table/fields.h"

static int apply_threshold(const arguments *args, const tpa_report *report, tpa_error *error)
{
    double score = tpa_get_real(tpa_summary(report), SUMMARY_SCORE);
    if (args->threshold.given && score < args->threshold.value) {
        tpa_fail(error, "the score of %.1f is below the threshold of %g", score, args->threshold.value);
        return EXIT_GATE;
    }
    return 0;
}

static int run(const arguments *args, tpa_error *error)
{
    tpa_report *analysis = analyze_operands(args, tpa_check_schemas, NULL, error);
    tpa_report *report = analysis ? tpa_check(analysis, error) : NULL;
    int status = EXIT_TROUBLE;
    if (report && emit_report(args, report, error))
        status = apply_threshold(args, report, error);
    tpa_report_free(report);
    tpa_report_free(analysis);
    return status;
}

const tpa_command check_command = {
    .position = 50,
    .name = "check",
    .bit = FOR_CHECK,
    .operands = "TRACE...",
    .summary = "How far a trace and its attribution can be trusted",
    .fewest = 1,
    .most = SIZE_MAX,
    .examples = "tpa check trace.json.gz --threshold 80\n",
    .run = run,
};
