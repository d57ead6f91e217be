/* A schedule that cannot explain the recorded step cannot project another. */
#include "projection.h"

#include "tpa/analysis/budget.h"
#include "tpa/schedule/schedule.h"
#include "tpa/table/fields.h"

#include <math.h>

/* Shares of a step, or without steps of the selection. */
typedef struct {
    double busy, communication, copies; /* the last two with no compute beside them */
} exposure;

static exposure exposure_of(const tpa_report *run, double elapsed)
{
    const tpa_table *budget = tpa_table_in(run, STEP_BUDGET_TABLE),
                    *devices = tpa_table_in(run, DEVICES_TABLE);
    double whole = (double)tpa_row_count(devices) * elapsed;
    if (!tpa_row_count(budget))
        return (exposure){(double)tpa_table_sum(devices, DEVICES_BUSY_US) / whole,
                          (double)tpa_table_sum(devices, DEVICES_EXPOSED_COMM_US) / whole,
                          (double)tpa_table_sum(devices, DEVICES_EXPOSED_COPY_US) / whole};
    exposure shares = {0};
    for (size_t i = 0; i < tpa_row_count(budget); i++) {
        tpa_row row = tpa_row_at(budget, i);
        tpa_budget_part part = tpa_budget_part_named(tpa_get_text(row, STEP_BUDGET_PART));
        double share = tpa_get_real(row, STEP_BUDGET_SHARE_PCT) / 100;
        shares.busy += part < TPA_BUDGET_BUSY_END ? share : 0;
        shares.communication += part == TPA_BUDGET_COMMUNICATION ? share : 0;
        shares.copies += part == TPA_BUDGET_COPIES ? share : 0;
    }
    return shares;
}

static double share_of_path(const tpa_report *run, tpa_path_class path_class)
{
    const tpa_table *path = tpa_table_in(run, CRITICAL_PATH_TABLE);
    tpa_field_id field = tpa_table_sum(path, CRITICAL_PATH_WARM_TIME_US) ? CRITICAL_PATH_WARM_TIME_US
                                                                         : CRITICAL_PATH_RANK_SUM_US;
    return (double)tpa_get(tpa_table_lookup(path, CRITICAL_PATH_CLASS, tpa_path_class_name(path_class)),
                           field) /
           (double)tpa_table_sum(path, field);
}

/* The share of the time in which the host seems to work, where neither ops nor frames say at what. */
static double unseen_host_share(const tpa_projection *p)
{
    tpa_row summary = tpa_summary(p->run->report);
    double pace = 0, length = 0, ranks = (double)p->run->ranks.count;
    if (tpa_get(summary, SUMMARY_PYTHON_FRAME_COUNT) ||
        (double)tpa_get(summary, SUMMARY_CPU_OP_TIME_US) > ranks * p->outcome.elapsed.baseline / 2)
        return 0;
    TPA_EACH (step, p->run->graphs.steps) {
        pace += step->is_measured ? (double)step->host_pace : 0;
        length += step->is_measured ? (double)step->period.length : 0;
    }
    return length > 0 ? pace / length : share_of_path(p->run->report, TPA_PATH_HOST);
}

bool tpa_check_explained(const tpa_projection *p, tpa_error *error)
{
    /* Up to this share of unknown waits beside a working GPU, a projection errs by less than it says. */
    static const double most_unexplained = 0.25;
    /* A host that keeps so close a pace with so busy a GPU is waiting for it. */
    static const double always_busy = 0.95, same_pace = 0.9;
    const tpa_report *run = p->run->report;
    tpa_simulated_time time = p->outcome.measured;
    exposure shares = exposure_of(run, p->outcome.elapsed.baseline);
    if (!(time.plain > 0 && time.saving < fmin(time.plain, shares.busy * time.baseline) / 2))
        return true;
    const char *reason = NULL;
    if (share_of_path(run, TPA_PATH_UNEXPLAINED_WAIT) - (1 - shares.busy) > most_unexplained)
        reason = "its critical path waits for something that the trace does not show, while the GPU works";
    else if (shares.busy >= always_busy && unseen_host_share(p) >= same_pace)
        reason = "the host keeps the GPU's pace, in a wait that the trace does not show";
    if (!reason)
        return true;
    double step = tpa_get_real(tpa_summary(run), SUMMARY_STEP_US), whole = step > 0 ? step : time.baseline;
    return tpa_fail(
        error,
        "this run cannot be projected: %s. Of %s%s, compute takes %s, exposed communication %s and "
        "exposed copies %s; no speedup of one saves more than that",
        reason, step > 0 ? "a step's " : "", tpa_format_time(p->arena, whole),
        tpa_format_time(p->arena, whole * (shares.busy - shares.communication - shares.copies)),
        tpa_format_time(p->arena, whole * shares.communication),
        tpa_format_time(p->arena, whole * shares.copies));
}
