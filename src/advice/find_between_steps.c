/* A server's own work between steps, which the GPU waits for. */
#include "finders.h"

#include "tpa/analysis/budget.h"
#include <math.h>

enum { MOST_FUNCTIONS = 3 };

typedef struct {
    double exposed;
    const char *name;
} function;

static int most_exposed_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const function *)b)->exposed, ((const function *)a)->exposed);
}

/* "schedule (310 us), sample (120 us)", by the time that the GPU waits for each in a step; NULL for none. */
static const char *name_functions(const tpa_advisor *a, double time, double steps, const char **first)
{
    /* A function with less than this share of the wait explains nothing. */
    static const double least_share = 0.05;
    const tpa_table *sums = tpa_advisor_table(a, ENGINE_SUMS_TABLE);
    function *functions = TPA_NEW(a->arena, function, tpa_row_count(sums) + 1);
    tpa_pool *names = tpa_pool_new(a->arena);
    for (size_t i = 0; i < tpa_row_count(sums); i++) {
        tpa_row row = tpa_row_at(sums, i);
        if (!tpa_known(row, ENGINE_SUMS_FUNCTION))
            continue;
        function *own = &functions[tpa_intern_string(names, tpa_get_text(row, ENGINE_SUMS_FUNCTION))];
        *own = (function){own->exposed + (double)tpa_get(row, ENGINE_SUMS_EXPOSED_US),
                          tpa_get_text(row, ENGINE_SUMS_FUNCTION)};
    }
    tpa_sort(functions, tpa_pool_count(names), sizeof *functions, most_exposed_first, NULL);
    tpa_text text = {.arena = a->arena};
    for (size_t i = 0;
         i < MOST_FUNCTIONS && i < tpa_pool_count(names) && functions[i].exposed > least_share * time; i++) {
        *first = functions[0].name;
        tpa_append_item(&text, ", ", functions[i].name);
        tpa_append_format(&text, " (%s)", tpa_timed(a, functions[i].exposed / steps));
    }
    return text.data;
}

/* Over the measured steps of every kind, which it counts too. */
static double time_between_steps(const tpa_advisor *a, double *steps)
{
    const tpa_budget *budgets = a->rank->job->results->budgets;
    double time = 0;
    for (size_t i = 1; budgets && i < a->rank->linked->steps.count; i++) {
        *steps += a->rank->steps.is_measured[i];
        time += a->rank->steps.is_measured[i] ? (double)budgets[i].parts[TPA_BUDGET_BETWEEN_STEPS] : 0;
    }
    return time;
}

/* All that the server's threads do outside the model's launches, as if it ran beside the GPU's work. */
static void hide_server_work(const tpa_advisor *a, tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    const tpa_period *proper = tpa_steps_proper(a->arena, linked);
    tpa_cover *model = TPA_NEW(a->arena, tpa_cover, linked->trace->tracks.count), always = {0};
    tpa_cover_add(a->arena, &always, a->rank->schedule->graph.nodes.items[0].time, TPA_END_OF_TIME);
    TPA_EACH (window, linked->step_windows)
        tpa_cover_add(a->arena, &model[window->owner], proper[window->item].start,
                      proper[window->item].end + 1);
    TPA_EACH (call, linked->calls) {
        /* The last launch of a model, such as its graph's, is part of it. */
        tpa_cover *own = &model[linked->tracks[call->track].process];
        size_t next = call->step && call->call->span.start == proper[call->step].end
                          ? TPA_FIRST_ABOVE(*own, call->call->span.start)
                          : 0;
        if (next)
            own->items[next - 1].end = tpa_max(
                own->items[next - 1].end,
                tpa_min(call->call->span.end, next < own->count ? own->items[next].start : INT64_MAX));
    }
    for (size_t process = 0; process < linked->trace->tracks.count; process++)
        if (model[process].count)
            model[process] = tpa_cover_without(a->arena, &always, &model[process]);
    tpa_remove_work_of_processes(a, fix, model, true);
}

void tpa_find_host_between_steps(tpa_advisor *a)
{
    double steps = 0, whole = time_between_steps(a, &steps), time = fmin(whole, a->rank->host_left);
    if (!a->is_warm || !a->is_serving || !tpa_is_worth_pricing(a, whole))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    hide_server_work(a, &fix);
    if (!tpa_price_fix(a, &fix, tpa_is_worth_saying(a, time)))
        return;
    const char *first = NULL, *place = name_functions(a, whole, steps, &first);
    const char *evidence = tpa_format(
        a->arena,
        "It idles for %s of each %s step%s while the server finishes one step and prepares the next.",
        tpa_timed(a, whole / steps), tpa_timed(a, a->elapsed / steps),
        steps > (double)a->rank->steps.main_count ? ", a mean of all kinds," : "");
    tpa_add_finding(a, (tpa_finding){"The GPU waits for the host between steps", evidence, place,
                                     tpa_overlap_remedy(a), first ? "between_steps" : "step_budget", first});
    tpa_claim_host_time(a, time, true);
}
