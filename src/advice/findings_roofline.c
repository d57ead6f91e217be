#include "findings_roofline.h"

#include <math.h>
#include <stdlib.h>

/* What tuned kernels reach of a datasheet's peak, for a trace with nothing to compare with; and the most that
 * is believed, as caches can flatter a kernel. */
static const double assumed_share = 0.6, highest_share = 0.9;
/* Nanoseconds. A shorter call may run from the cache, and shows no rate that others could reach. */
static const double shortest_example = 20000;
/* A lone row cannot be its own example. */
enum { FEWEST_EXAMPLES = 2 };

double tpa_judged_time(tpa_row shape)
{
    if (!tpa_known(shape, "name") || !tpa_known(shape, "bound") || !tpa_known(shape, "ideal_us") ||
        tpa_equal(tpa_get_text(shape, "bound"), "latency") ||
        tpa_equal(tpa_get_text(shape, "basis"), "approximate"))
        return 0;
    return (double)tpa_get(shape, "ideal_us") + (double)tpa_get(shape, "above_roofline_us");
}

static tpa_op_total *total_named(const tpa_op_rates *rates, const char *name)
{
    return &rates->ops[name ? tpa_pool_find(rates->names, name, strlen(name)) : 0];
}

const tpa_op_total *tpa_total_of(const tpa_op_rates *rates, tpa_row shape)
{
    return total_named(rates, tpa_get_text(shape, "name"));
}

static void add_critical_kernels(const tpa_advisor *a, const tpa_op_rates *rates)
{
    const tpa_table *critical = tpa_advisor_table(a, "critical_ops"),
                    *kernels = tpa_advisor_table(a, "kernels");
    tpa_pool *names = tpa_pool_new(a->arena);
    const char **categories = TPA_NEW(a->arena, const char *, tpa_row_count(kernels) + 1);
    for (size_t i = 0; i < tpa_row_count(kernels); i++)
        if (tpa_known(tpa_row_at(kernels, i), "name"))
            categories[tpa_intern_string(names, tpa_get_text(tpa_row_at(kernels, i), "name"))] =
                tpa_get_text(tpa_row_at(kernels, i), "category");
    for (size_t i = 0; i < tpa_row_count(critical); i++) {
        tpa_row row = tpa_row_at(critical, i);
        const char *kernel = tpa_get_text(row, "name");
        tpa_op_total *op = total_named(rates, tpa_get_text(row, "op"));
        if (!kernel || op == rates->ops)
            continue;
        double time = tpa_measured(a, row, "path_time_us");
        op->critical += time;
        if (tpa_name_has(TPA_OF_GPU, kernel, TPA_IS_LAYOUT_CONVERSION)) {
            op->converting += time;
        } else if (time > op->heaviest_kernel) {
            op->heaviest_kernel = time;
            op->category = categories[tpa_pool_find(names, kernel, strlen(kernel))];
        }
    }
}

static tpa_reached_rate best_rate(const tpa_table *shapes, const char *bound)
{
    tpa_reached_rate best = {0};
    size_t examples = 0;
    for (size_t i = 0; i < tpa_row_count(shapes); i++) {
        tpa_row row = tpa_row_at(shapes, i);
        double time = tpa_judged_time(row);
        if (time <= 0 || !tpa_equal(tpa_get_text(row, "bound"), bound) ||
            tpa_get_real(row, "mean_us") < shortest_example)
            continue;
        examples++;
        double share = fmin(highest_share, tpa_get_real(row, "ideal_us") / time);
        if (share > best.share)
            best = (tpa_reached_rate){share, row};
    }
    return examples >= FEWEST_EXAMPLES && best.share > 0 ? best : (tpa_reached_rate){assumed_share};
}

/* The length of both last dimensions of the first tensor, which has three or more; 0 when they differ. */
static long long square_side(const char *shapes)
{
    const char *end = shapes ? strchr(shapes, ']') : NULL;
    const char *last = end ? memrchr(shapes, ',', (size_t)(end - shapes)) : NULL;
    const char *before = last ? memrchr(shapes, ',', (size_t)(last - shapes)) : NULL;
    if (!before)
        return 0;
    long long side = strtoll(last + 1, NULL, 10);
    return side == strtoll(before + 1, NULL, 10) ? side : 0;
}

static void find_scores(tpa_arena *arena, tpa_op_rates *rates)
{
    /* Below this many tokens the scores are small beside the queries, and a softmax may be anything. */
    enum { FEWEST_TOKENS = 128 };
    for (size_t i = 0; i < tpa_row_count(rates->shapes); i++) {
        tpa_row row = tpa_row_at(rates->shapes, i);
        if (tpa_equal(tpa_total_of(rates, row)->category, "softmax") &&
            square_side(tpa_get_text(row, "shapes")) >= FEWEST_TOKENS &&
            tpa_get(row, "time_us") > tpa_get(rates->softmax, "time_us"))
            rates->softmax = row;
    }
    long long tokens = square_side(tpa_get_text(rates->softmax, "shapes"));
    rates->scores = tpa_format(arena, ",%lld,%lld]", tokens, tokens);
    rates->queries = tpa_format(arena, ",%lld,", tokens);
    rates->keys = tpa_format(arena, ",%lld]", tokens);
}

tpa_op_rates tpa_op_rates_of(const tpa_advisor *a)
{
    const tpa_table *shapes = tpa_advisor_table(a, "op_shapes");
    tpa_op_rates rates = {shapes, tpa_pool_new(a->arena),
                          TPA_NEW(a->arena, tpa_op_total, tpa_row_count(shapes) + 1),
                          best_rate(shapes, "compute"), best_rate(shapes, "memory")};
    for (size_t i = 0; i < tpa_row_count(shapes); i++) {
        tpa_row row = tpa_row_at(shapes, i);
        if (tpa_known(row, "name"))
            rates.ops[tpa_intern_string(rates.names, tpa_get_text(row, "name"))].time +=
                (double)tpa_get(row, "time_us");
    }
    add_critical_kernels(a, &rates);
    /* The path holds the kernels that a filter leaves out, too. */
    for (size_t i = 0; i < tpa_pool_count(rates.names); i++)
        rates.ops[i].critical = fmin(rates.ops[i].critical, rates.ops[i].time / a->ranks);
    find_scores(a->arena, &rates);
    return rates;
}

double tpa_critical_saving(const tpa_op_rates *rates, tpa_row shape, double saving)
{
    const tpa_op_total *op = tpa_total_of(rates, shape);
    return op->time > 0 ? fmin(1, saving / op->time) * op->critical : 0;
}

bool tpa_is_part_of_attention(const tpa_op_rates *rates, tpa_row shape)
{
    const char *shapes = tpa_get_text(shape, "shapes");
    if (!rates->softmax.cells || !shapes)
        return false;
    return strstr(shapes, rates->scores) ||
           (tpa_equal(tpa_total_of(rates, shape)->category, "gemm") && strstr(shapes, rates->queries) &&
            tpa_ends_with(shapes, rates->keys));
}

/* Where ranks have unlike GPUs, a floor may cover more than the judged time: the ideal time bounds it. */
static double floor_of(tpa_row shape, const char *key)
{
    return fmin((double)tpa_get(shape, key), (double)tpa_get(shape, "ideal_us"));
}

double tpa_compute_time(tpa_row shape, double share)
{
    return floor_of(shape, "compute_floor_us") / share;
}

double tpa_memory_time(tpa_row shape, double share)
{
    return floor_of(shape, "memory_floor_us") / share;
}

double tpa_reachable_share(tpa_reached_rate best, const char *category)
{
    /* These kernels do other work between their products, and reach about this share of a plain kernel's
     * rate. */
    static const double share_of_plain_rate = 0.7;
    if (tpa_equal(category, "attention") || tpa_equal(category, "conv"))
        return best.share * share_of_plain_rate;
    return best.share;
}
