#include "gate.h"
#include "tpa/table/fields.h"

void compare_rules(const tpa_report *a, const tpa_report *b, tpa_report *diff)
{
    /* These describe a side's run, and may well differ. */
    static const char *const of_the_run[] = {"model-config", "tp", "batch-tokens", "context-length", NULL};
    const char *own = tpa_unlike_setting(&a->own_rules, &b->own_rules, of_the_run);
    if (!a->built_in_rules.count || !b->built_in_rules.count) {
        if (own)
            TPA_NOTE(diff,
                     "One side was made with --%s; the other is too old a report to say whether it was.",
                     own);
        return;
    }
    if (own)
        tpa_report_warn(
            diff, "mixed_rules", 1,
            "the sides were not made with the same --%s, so rows may differ for that reason alone", own);
}

bool check_gate(const arguments *args, tpa_error *error)
{
    return !args->fail_metric || args->fail_above.given ||
           tpa_fail(error, "--fail-metric goes with --fail-above");
}

int status_of_verdict(const tpa_report *report, tpa_error *error)
{
    const char *verdict = tpa_get_text(tpa_summary(report), SUMMARY_VERDICT);
    if (!verdict || tpa_equal(verdict, "pass"))
        return 0;
    tpa_fail(error, "%s", tpa_get_text(tpa_summary(report), SUMMARY_VERDICT_REASON));
    if (tpa_equal(verdict, "fail"))
        return EXIT_GATE;
    tpa_fail_in(error, "--fail-above cannot pass");
    return EXIT_TROUBLE;
}
