/* Transfers with no compute beside them. Waiting for other ranks has causes of its own. */
#include "tpa/ranks/across_ranks.h"

#include "finders.h"
#include "tpa/analysis/communication.h"

#include <math.h>

static const char partial_remedy[] = "Analyze all ranks together to tell waiting from transfer; then overlap "
                                     "collectives with compute, or send less.";

/* Sums over the rows of `communication`, per rank. */
typedef struct {
    double time, exposed, waiting;
    bool lacks_ranks;   /* some of the rest may be waiting too */
    double staging;     /* exposed copies that serve a kernel */
    tpa_row worst;      /* by transfer */
    double of_its_kind; /* the transfer of all rows of that kind */
} exposure;

/* Where the ranks are not matched, it may hold waiting. */
static double transfer_of(const tpa_advisor *a, tpa_row row)
{
    return tpa_per_rank(a, row, COMMUNICATION_EXPOSED_US) +
           tpa_per_rank(a, row, COMMUNICATION_EXPOSED_COPY_US) -
           tpa_per_rank(a, row, COMMUNICATION_EXPOSED_WAIT_US);
}

static bool is_split(tpa_row row)
{
    return tpa_known(row, COMMUNICATION_EXPOSED_TRANSFER_US) &&
           !tpa_get(row, COMMUNICATION_WAIT_IS_LOWER_BOUND);
}

static exposure sum_exposure(const tpa_advisor *a, const tpa_table *table)
{
    exposure sums = {.worst = tpa_row_at(table, 0)};
    for (size_t i = 0; i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        sums.time += tpa_per_rank(a, row, COMMUNICATION_TIME_US);
        sums.exposed += tpa_per_rank(a, row, COMMUNICATION_EXPOSED_US) +
                        tpa_per_rank(a, row, COMMUNICATION_EXPOSED_COPY_US);
        sums.waiting += tpa_per_rank(a, row, COMMUNICATION_EXPOSED_WAIT_US);
        sums.lacks_ranks |= tpa_get(row, COMMUNICATION_EXPOSED_US) && !is_split(row);
        if (tpa_get(row, COMMUNICATION_TIME_US) > tpa_get(row, COMMUNICATION_COPY_US))
            sums.staging += tpa_per_rank(a, row, COMMUNICATION_EXPOSED_COPY_US);
        if (transfer_of(a, row) > transfer_of(a, sums.worst))
            sums.worst = row;
    }
    for (size_t i = 0; i < table->row_count; i++)
        if (tpa_equal(tpa_get_text(tpa_row_at(table, i), COMMUNICATION_COLLECTIVE),
                      tpa_get_text(sums.worst, COMMUNICATION_COLLECTIVE)))
            sums.of_its_kind += transfer_of(a, tpa_row_at(table, i));
    return sums;
}

static const char *evidence_of(const tpa_advisor *a, const exposure *sums, double saving)
{
    tpa_text text = {.arena = a->arena};
    tpa_row budget =
        tpa_table_lookup(tpa_advisor_table(a, STEP_BUDGET_TABLE), STEP_BUDGET_PART, "exposed_communication");
    /* The table counts cold steps too, and work that was launched before the recording. */
    if (a->is_warm && budget.cells)
        tpa_append_format(&text, "It takes %s of a step. Over the whole window, ",
                          tpa_timed(a, tpa_get_real(budget, STEP_BUDGET_TIME_US)));
    tpa_append_format(&text, "%s of %s of communication has no compute beside it",
                      tpa_timed(a, sums->exposed), tpa_timed(a, sums->time));
    if (tpa_known(sums->worst, COMMUNICATION_EXPOSED_WAIT_US))
        tpa_append_format(&text, ": %s%s waits for other ranks, and %s%s moves data.",
                          sums->lacks_ranks ? "at least " : "", tpa_timed(a, sums->waiting),
                          sums->lacks_ranks ? "at most " : "", tpa_timed(a, sums->exposed - sums->waiting));
    else
        tpa_append_string(&text, "; that includes any waiting for other ranks.");
    if (tpa_known(sums->worst, COMMUNICATION_COLLECTIVE))
        tpa_append_format(&text, " Of that, %s takes %s.",
                          tpa_get_text(sums->worst, COMMUNICATION_COLLECTIVE),
                          tpa_timed(a, sums->of_its_kind));
    if (sums->staging > 0)
        tpa_append_format(&text, " Staging copies take %s.", tpa_timed(a, sums->staging));
    double transfer_share = 1 - sums->waiting / sums->exposed;
    if (100 * saving / a->elapsed < tpa_get_real(budget, STEP_BUDGET_SHARE_PCT) * transfer_share / 2)
        tpa_append_string(&text, " Hiding it gains much less, as the host or other work then sets the pace.");
    return text.data;
}

static const char *place_of(const tpa_advisor *a, tpa_row row)
{
    tpa_text text = {.arena = a->arena};
    const char *module = tpa_get_text(row, COMMUNICATION_MODULE);
    tpa_append_string(&text, tpa_known(row, COMMUNICATION_COLLECTIVE)
                                 ? tpa_get_text(row, COMMUNICATION_COLLECTIVE)
                                 : "a collective");
    if (tpa_known(row, COMMUNICATION_GROUP))
        tpa_append_format(&text, " of group %.60s", tpa_get_text(row, COMMUNICATION_GROUP));
    if (tpa_known(row, COMMUNICATION_ANNOTATION))
        tpa_append_format(&text, " in %s", tpa_get_text(row, COMMUNICATION_ANNOTATION));
    if (module)
        tpa_append_format(&text, " in %s", strrchr(module, '/') ? strrchr(module, '/') + 1 : module);
    if (tpa_known(row, COMMUNICATION_PHASE))
        tpa_append_format(&text, " (%s)", tpa_get_text(row, COMMUNICATION_PHASE));
    return text.data;
}

static const char *remedy_of(tpa_row row)
{
    const char *kind = tpa_get_text(row, COMMUNICATION_COLLECTIVE);
    if (is_split(row))
        return "Overlap it with compute, or send less: a narrower type, or a smaller group on faster links.";
    if (tpa_equal(kind, "send") || tpa_equal(kind, "recv"))
        return "A send or a receive mostly waits for its peer, as in a pipeline's bubble. Analyze all ranks "
               "together to find the cause.";
    return partial_remedy;
}

/* The copies that only serve a collective go with it. The run adds the transfers. */
void tpa_find_staging_copies(tpa_advisor *a)
{
    tpa_scenario fix = tpa_new_fix(a);
    TPA_EACH (copy, a->rank->job->results->contracted->staging_copies)
        tpa_scale_work(&fix, &a->rank->linked->work.items[*copy], 0);
    tpa_price_fix(a, &fix, false);
}

void tpa_find_exposed_communication(tpa_advisor *a)
{
    const tpa_table *table = tpa_advisor_table(a, COMMUNICATION_TABLE);
    float *shares = tpa_free_transfers(a->run->joined);
    const tpa_finding *small = tpa_has_finding(a, "small_collectives");
    for (size_t i = 0; small && i < a->run->joined->graphs.calls.count; i++)
        shares[i] = small->scenario.transfers[i] > 0 ? 0 : 1;
    double saving = tpa_price_run_fix(a, (tpa_run_scenario){.transfers = shares});
    if (!tpa_row_count(table) || !tpa_is_worth_saying(a, saving))
        return;
    exposure sums = sum_exposure(a, table);
    tpa_add_finding(a, (tpa_finding){.title = "Communication is not hidden behind compute",
                                     .evidence = evidence_of(a, &sums, saving),
                                     .place = place_of(a, sums.worst),
                                     .remedy = remedy_of(sums.worst),
                                     .table = tpa_communication_schema.name,
                                     .subject = tpa_get_text(sums.worst, COMMUNICATION_COLLECTIVE)});
}
