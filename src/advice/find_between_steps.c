/* A server's own work between steps, which the GPU waits for. */
#include "tpa/advice/findings.h"

#include <math.h>

enum { MOST_FUNCTIONS = 3 };

/* "schedule 310 us, sample 120 us", by the time that the GPU waits for each; NULL for none. */
static const char *name_functions(const tpa_advisor *a, double per_step, const char **first)
{
    /* A function with less than this share of the wait explains nothing. */
    static const double least_share = 0.05;
    const tpa_table *functions = tpa_advisor_table(a, "between_steps");
    bool *is_named = TPA_NEW(a->arena, bool, tpa_row_count(functions));
    tpa_text text = {.arena = a->arena};
    for (int named = 0; named < MOST_FUNCTIONS; named++) {
        tpa_row best = {0};
        size_t place = 0;
        for (size_t i = 0; i < tpa_row_count(functions); i++) {
            if (is_named[i] || tpa_get(tpa_row_at(functions, i), "exposed_us") <= tpa_get(best, "exposed_us"))
                continue;
            best = tpa_row_at(functions, i);
            place = i;
        }
        if (!tpa_known(best, "function") || tpa_get_real(best, "exposed_us") < least_share * per_step)
            break;
        is_named[place] = true;
        if (!named)
            *first = tpa_get_text(best, "function");
        tpa_append_item(&text, ", ", tpa_get_text(best, "function"));
        tpa_append_format(&text, " (%s)", tpa_timed(a, tpa_get_real(best, "exposed_us")));
    }
    return text.data;
}

/* Per rank, over the warm steps of every kind. */
static double time_between_steps(const tpa_advisor *a)
{
    const tpa_table *steps = tpa_advisor_table(a, "steps");
    double warm = 0, cold = 0;
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        tpa_row step = tpa_row_at(steps, i);
        if (tpa_equal(tpa_get_text(step, "status"), "cold"))
            cold += tpa_per_rank(a, step, "between_steps_us");
        else
            warm += tpa_per_rank(a, step, "between_steps_us");
    }
    return tpa_get(tpa_summary(a->run), "warm_step_count") ? warm : cold;
}

static void find(tpa_advisor *a)
{
    tpa_row summary = tpa_summary(a->run);
    tpa_row part = tpa_table_lookup(tpa_advisor_table(a, "step_budget"), "part", "between_steps");
    double per_step = (double)tpa_get(part, "time_us");
    double time = fmin(time_between_steps(a), a->host_left);
    if (!a->is_warm || !a->is_serving || per_step <= 0 || !tpa_is_worth_saying(a, time))
        return;
    const char *function = NULL, *place = name_functions(a, per_step, &function);
    const char *evidence = tpa_format(
        a->arena, "It idles for %s of each %s step while the server finishes one step and prepares the next.",
        tpa_timed(a, per_step), tpa_timed(a, tpa_get_real(summary, "step_us")));
    tpa_add_finding(a, (tpa_finding){"host_between_steps", "The GPU waits for the host between steps",
                                     evidence, place, tpa_overlap_remedy(a), time,
                                     function ? "between_steps" : "step_budget", function});
    tpa_claim_host_time(a, time, true);
}

const tpa_finder tpa_between_steps_finder = {400, find};
