/* What a run's figures can be taken for. */
#include "differ.h"

#include "tpa/table/fields.h"
#include "tpa/table/warnings.h"

#include <math.h>

bool tpa_has_lone_step(const tpa_report *report)
{
    return tpa_get(tpa_summary(report), SUMMARY_WARM_STEP_COUNT) < TPA_FEWEST_FOR_PERIOD;
}

double tpa_busy_in_a_step(const tpa_report *report)
{
    const tpa_table *budget = tpa_table_in(report, STEP_BUDGET_TABLE);
    double busy = budget ? 0 : NAN;
    for (size_t i = 0; i < tpa_row_count(budget); i++)
        if (!tpa_get(tpa_row_at(budget, i), STEP_BUDGET_IS_IDLE))
            busy += tpa_get_real(tpa_row_at(budget, i), STEP_BUDGET_TIME_US);
    return busy;
}

bool tpa_mixes_phases(const tpa_report *report)
{
    const tpa_table *steps = tpa_table_in(report, STEPS_TABLE);
    const char *phase = NULL;
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        const char *own = tpa_get_text(tpa_row_at(steps, i), STEPS_PHASE);
        if (phase && own && !tpa_equal(phase, own))
            return true;
        phase = phase ? phase : own;
    }
    return false;
}

int64_t tpa_gpus_in(const tpa_report *report)
{
    return tpa_max((int64_t)tpa_row_count(tpa_table_in(report, DEVICES_TABLE)), 1);
}

const char *tpa_gpu_of(const tpa_report *report)
{
    tpa_row first = tpa_row_at(tpa_table_in(report, DEVICES_TABLE), 0);
    return tpa_get_text(first, tpa_known(first, DEVICES_MODEL) ? DEVICES_MODEL : DEVICES_NAME);
}

bool tpa_is_misordered(const tpa_report *report)
{
    return tpa_sum_by_key(tpa_table_in(report, KERNELS_TABLE), "misordered_count") > 0;
}

const tpa_warning *tpa_lost_data(const tpa_report *report)
{
    TPA_EACH (warning, report->warnings) {
        const tpa_warning_kind *kind = tpa_find_warning_kind(warning->code);
        if (!kind || kind->loses_gpu_time)
            return warning;
    }
    return NULL;
}

bool tpa_keeps_whole_steps(const tpa_report *report, const char *phase)
{
    TPA_EACH (filter, report->selection)
        if (!tpa_equal(filter->key, "step") && !tpa_equal(filter->key, "rank") &&
            !(tpa_equal(filter->key, "phase") && tpa_equal(filter->value, phase)))
            return false;
    return true;
}

double tpa_tail_of(const tpa_differ *d, int side, tpa_row path_class)
{
    for (int own = 0; own < 2; own++)
        if (!tpa_known(tpa_row_at(tpa_table_in(d->sides[own].report, CRITICAL_PATH_TABLE), 0),
                       CRITICAL_PATH_TAIL_US))
            return 0;
    const tpa_side *own = &d->sides[side];
    const tpa_table *path = tpa_table_in(own->report, CRITICAL_PATH_TABLE);
    int64_t tail = path_class.cells ? tpa_get(tpa_table_lookup(path, CRITICAL_PATH_CLASS,
                                                               tpa_get_text(path_class, CRITICAL_PATH_CLASS)),
                                              CRITICAL_PATH_TAIL_US)
                                    : tpa_table_sum(path, CRITICAL_PATH_TAIL_US);
    return (double)tail / own->divisor /
           (double)tpa_max(tpa_get(tpa_summary(own->report), SUMMARY_RANK_COUNT), 1);
}
