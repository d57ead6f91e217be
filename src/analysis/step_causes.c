/* What a cold or slow step spent its extra time on, against the median step of its kind. */
#include "tpa/analysis/budget.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"

#include <inttypes.h>

/* A second cause, or a single gap, is worth naming from this share of the first cause on. */
static const double notable_share = 0.25;

typedef struct {
    tpa_arena *arena;
    const tpa_linked *linked;
    const tpa_budget *budgets;
    uint32_t *medians;        /* by peers: their median warm step, or 0 */
    int64_t **category_times; /* by step, for those that are compared */
} explainer;

typedef struct {
    int64_t period;
    uint32_t step;
} timed_step;

static bool needs_cause(const tpa_step *step)
{
    return step->status == TPA_COLD || step->status == TPA_SLOW;
}

static void find_medians(explainer *e)
{
    const tpa_steps *steps = &e->linked->steps;
    TPA_VEC(timed_step) warm = {0};
    uint32_t *counts = TPA_NEW(e->arena, uint32_t, steps->count),
             *seen = TPA_NEW(e->arena, uint32_t, steps->count);
    for (uint32_t i = 1; i < steps->count; i++) {
        if (steps->items[i].status != TPA_STEADY && steps->items[i].status != TPA_SLOW)
            continue;
        TPA_PUSH(e->arena, warm, (timed_step){tpa_period_of(&steps->items[i]), i});
        counts[steps->items[i].peers]++;
    }
    TPA_SORT(warm, tpa_by_leading_integer, NULL);
    TPA_EACH (item, warm) {
        uint32_t peers = steps->items[item->step].peers;
        if (seen[peers]++ == (counts[peers] - 1) / 2)
            e->medians[peers] = item->step;
    }
}

static void sum_categories(explainer *e)
{
    const tpa_linked *linked = e->linked;
    for (uint32_t i = 1; i < linked->steps.count; i++)
        if (needs_cause(&linked->steps.items[i]) || e->medians[linked->steps.items[i].peers] == i)
            e->category_times[i] = TPA_NEW(e->arena, int64_t, linked->categories.count);
    TPA_EACH (work, linked->work) {
        int64_t *times = e->category_times[tpa_step_of(linked, work)];
        const tpa_kernel *kernel = tpa_kernel_of(linked, work);
        if (times && kernel->kind == TPA_KERNEL && kernel->family != TPA_FAMILY_COMMUNICATION)
            times[kernel->category] += tpa_work_time(work);
    }
}

/* "gemm kernels" where one category has most of the extra time, else "kernels". */
static const char *name_kernels(const explainer *e, uint32_t step, uint32_t median, int64_t extra)
{
    for (size_t i = 0; median && i < e->linked->categories.count; i++)
        if (2 * (e->category_times[step][i] - e->category_times[median][i]) > extra)
            return tpa_format(e->arena, "%s kernels", e->linked->categories.items[i]);
    return "kernels";
}

static void append_gap(const explainer *e, tpa_text *text, uint32_t step, uint32_t median, int64_t extra)
{
    const tpa_budget *budget = &e->budgets[step];
    const tpa_work *next = budget->after_gap;
    if (!next ||
        (double)(budget->longest_gap - e->budgets[median].longest_gap) < notable_share * (double)extra)
        return;
    tpa_append_format(text, " (a gap of %s before %s)",
                      tpa_format_time(e->arena, (double)budget->longest_gap),
                      tpa_place_of(e->linked, next).op ? tpa_op_name_of(e->linked, next)
                                                       : tpa_kernel_of(e->linked, next)->short_name);
}

/* The part with the most extra time. */
static tpa_budget_part largest_of(const int64_t *extra)
{
    tpa_budget_part largest = 0;
    for (tpa_budget_part part = 0; part < TPA_BUDGET_PART_COUNT; part++)
        if (extra[part] > extra[largest])
            largest = part;
    return largest;
}

/* A step with no warm one of its kind is set against the blank step 0, so its idle time is all extra. */
static const char *explain(const explainer *e, uint32_t step, bool is_first)
{
    const tpa_step *steps = e->linked->steps.items;
    uint32_t median = e->medians[steps[step].peers];
    int64_t extra[TPA_BUDGET_PART_COUNT] = {0};
    for (tpa_budget_part part = median ? 0 : TPA_BUDGET_BUSY_END; part < TPA_BUDGET_PART_COUNT; part++)
        extra[part < TPA_BUDGET_COMPUTE_END ? 0 : part] +=
            e->budgets[step].parts[part] - e->budgets[median].parts[part];
    /* The first step has none before it. */
    if (is_first) {
        extra[TPA_BUDGET_HOST] += extra[TPA_BUDGET_BETWEEN_STEPS];
        extra[TPA_BUDGET_BETWEEN_STEPS] = 0;
    }
    tpa_text text = {.arena = e->arena};
    int64_t most = extra[largest_of(extra)];
    for (int named = 0; named < 2; named++) {
        tpa_budget_part part = largest_of(extra);
        if (extra[part] <= 0 || (double)extra[part] < notable_share * (double)most)
            break;
        const char *phrase =
            part ? tpa_budget_labels[part].phrase : name_kernels(e, step, median, extra[part]);
        tpa_append_item(
            &text, ", ",
            tpa_format(e->arena, "%s +%s", phrase, tpa_format_time(e->arena, (double)extra[part])));
        if (!named && part >= TPA_BUDGET_BUSY_END && part != TPA_BUDGET_DATA_LOADING)
            append_gap(e, &text, step, median, most);
        extra[part] = 0;
    }
    if (median && steps[median].tokens > 0 && steps[step].tokens > steps[median].tokens)
        tpa_append_format(&text, ", with %" PRId64 " tokens against %" PRId64, steps[step].tokens,
                          steps[median].tokens);
    return text.data;
}

const char **tpa_explain_steps(tpa_arena *arena, const tpa_linked *linked, const tpa_budget *budgets)
{
    size_t count = linked->steps.count;
    const char **causes = TPA_NEW(arena, const char *, count);
    explainer e = {arena, linked, budgets, TPA_NEW(arena, uint32_t, count), TPA_NEW(arena, int64_t *, count)};
    find_medians(&e);
    sum_categories(&e);
    TPA_EACH (window, linked->step_windows) {
        bool is_first = window == linked->step_windows.items || window[-1].owner != window->owner;
        if (needs_cause(&linked->steps.items[window->item]))
            causes[window->item] = explain(&e, window->item, is_first);
    }
    return causes;
}
