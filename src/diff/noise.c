/* Whether a change is larger than the variation from step to step. */
#include "differ.h"

#include "tpa/table/fields.h"
#include <math.h>

/* Standard errors: chance alone gives a larger difference about one time in twenty. */
static const double noise_errors = 2;

double tpa_is_within_noise(double delta, const double deviations[2], const double counts[2])
{
    double error =
        sqrt(deviations[0] * deviations[0] / counts[0] + deviations[1] * deviations[1] / counts[1]);
    return isnan(error) ? NAN : (double)(fabs(delta) <= noise_errors * error);
}

/* The column's sum over the ranks, or their mean, for each step whose `filter` is not 0. */
static tpa_moments over_steps(tpa_arena *arena, const tpa_report *report, const char *filter, const char *key,
                              bool is_mean)
{
    const tpa_table *steps = tpa_table_in(report, STEPS_TABLE);
    tpa_pool *numbers = tpa_pool_new(arena);
    tpa_moments *by_number = TPA_NEW(arena, tpa_moments, tpa_row_count(steps)), moments = {0};
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        tpa_row step = tpa_row_at(steps, i);
        int64_t number = tpa_get(step, STEPS_STEP);
        if (tpa_known(step, STEPS_STEP) && tpa_get_by_key(step, filter))
            tpa_moments_add(&by_number[TPA_GROUP(numbers, number)], tpa_get_by_key(step, key));
    }
    for (uint32_t i = 0; i + 1 < tpa_pool_count(numbers); i++)
        tpa_moments_add(&moments, is_mean ? llround(by_number[i].mean) : by_number[i].sum);
    return moments;
}

tpa_moments tpa_step_gpu_times(tpa_arena *arena, const tpa_report *report)
{
    return over_steps(arena, report, "count", "time_us", false);
}

tpa_moments tpa_step_periods(tpa_arena *arena, const tpa_report *report)
{
    return over_steps(arena, report, "is_main", "period_us", true);
}

void tpa_put_noise(const tpa_differ *d, tpa_row row)
{
    const char *table = row.table->schema->name,
               *name = tpa_get_text_by_key(row, tpa_equal(table, "kernels") ? "name" : "category");
    double deviations[2], counts[2], means[2];
    for (int side = 0; side < 2; side++) {
        tpa_table *spread = tpa_table_in(d->sides[side].report, STEP_SPREAD_TABLE);
        tpa_row found = {0};
        /* Across ranks, the deviation would mix that between ranks with that between steps. */
        if (spread && tpa_get(tpa_summary(d->sides[side].report), SUMMARY_RANK_COUNT) == 1) {
            tpa_row wanted = tpa_row_begin(spread);
            tpa_put_text(wanted, "table", table);
            tpa_put_text(wanted, "name", name);
            found = tpa_row_find(wanted);
        }
        deviations[side] = tpa_get_real(found, STEP_SPREAD_STDDEV_US);
        counts[side] = tpa_get_real(found, STEP_SPREAD_STEPS);
        means[side] = tpa_get_real(found, STEP_SPREAD_TIME_US) / counts[side];
        tpa_put_real(row, side ? "b_step_stddev_us" : "a_step_stddev_us", deviations[side]);
    }
    tpa_put_real(row, "within_noise", tpa_is_within_noise(means[1] - means[0], deviations, counts));
}
