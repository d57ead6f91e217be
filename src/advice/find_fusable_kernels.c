/* Runs of small kernels that could be one. */
#include "tpa/advice/findings.h"

#include <inttypes.h>
#include <math.h>

static const char *remedy_for(const tpa_advisor *a, tpa_row run)
{
    if (tpa_equal(tpa_get_text(run, "phase"), "optimizer"))
        return "Give the optimizer fused=True, or foreach=True where it has no fused form.";
    if (a->is_serving)
        return "Look for the server's fused kernel for this sequence, or write one. A graph saves the "
               "launches, but not each kernel's fixed cost.";
    if (a->is_compiled)
        return "These run outside the compiled regions, or are custom ops: remove the graph break there, or "
               "write a fused op.";
    if (!a->is_pytorch)
        return "Replace each run with one fused kernel.";
    return "Use torch.compile or a fused op there.";
}

/* The share of the kernels' time that is on the critical path. A saving beside it saves nothing. */
static double critical_share(const tpa_advisor *a)
{
    tpa_row row = tpa_table_lookup(tpa_advisor_table(a, "critical_path"), "class", "gpu_compute");
    double critical = tpa_per_rank(a, row, tpa_known(row, "rank_sum_us") ? "rank_sum_us" : "time_us");
    double all = tpa_sum_per_rank(a, "devices", "compute_us");
    return all > 0 ? fmin(1, critical / all) : 0;
}

/* The first three of a list such as "a > b > c > d". */
static const char *first_names(const tpa_advisor *a, const char *kernels)
{
    enum { MOST_NAMED = 3 };
    static const char separator[] = " > ";
    if (!kernels)
        return "";
    const char *end = strstr(kernels, separator);
    for (int named = 1; end && named < MOST_NAMED; named++)
        end = strstr(end + 1, separator);
    return end ? tpa_format(a->arena, "%.*s and more", (int)(end - kernels), kernels) : kernels;
}

static void find(tpa_advisor *a)
{
    tpa_row worst = tpa_most_measured(a, "fusable_runs", "saving_us");
    double saving = fmin(tpa_measured_sum(a, "fusable_runs", "saving_us") * critical_share(a),
                         tpa_on_path(a, "gpu_compute"));
    if (!tpa_is_worth_saying(a, saving))
        return;
    const char *kernels = tpa_get_text(worst, "kernels");
    const char *evidence = tpa_format(
        a->arena,
        "Short elementwise and norm kernels follow one another in %s. The worst has %" PRId64
        " kernels and ran %s: %s.",
        tpa_counted(a, tpa_measured_sum(a, "fusable_runs", "count"), "run"), tpa_get(worst, "length"),
        tpa_counted(a, tpa_measured(a, worst, "count"), "time"), first_names(a, kernels));
    tpa_add_finding(a, (tpa_finding){"fusable_kernels", "Runs of small kernels could be fused", evidence,
                                     tpa_place_phrase(a, worst, NULL), remedy_for(a, worst), saving,
                                     "fusable_runs", kernels});
}

const tpa_finder tpa_fusable_kernels_finder = {1100, find};
