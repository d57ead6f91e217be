/* Runs of elementwise kernels that could be one. */
#include "finders.h"

#include "tpa/analysis/fusable.h"
#include "tpa/link/timing.h"
#include <inttypes.h>
#include <math.h>

static const char *remedy_for(const tpa_advisor *a, tpa_row run)
{
    if (tpa_equal(tpa_get_text(run, FUSABLE_RUNS_PHASE), "optimizer"))
        return "Give the optimizer fused=True, or foreach=True where it has no fused form.";
    if (a->is_serving)
        return "Look for the server's fused kernel for this sequence, or write one. A graph saves the "
               "launches, but not each kernel's fixed cost.";
    if (a->rank->is_compiled)
        return "These run outside the compiled regions, or are custom ops: remove the graph break there, or "
               "write a fused op.";
    if (!a->rank->is_pytorch)
        return "Replace each run with one fused kernel.";
    return "Use torch.compile or a fused op there.";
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

/* The longest kernel of a run stays, and the others share what the fused run takes beyond it. */
static void fuse(const tpa_advisor *a, tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    for (size_t i = 0, length; i < linked->work.count; i += length ? length : 1) {
        const tpa_work *first = &linked->work.items[i], *longest = first;
        length = tpa_fusable_run_at(linked, first);
        if (!length)
            continue;
        int64_t time = 0;
        for (const tpa_work *work = first; work < first + length; work++) {
            time += tpa_exclusive_time(linked, work);
            longest = tpa_exclusive_time(linked, work) > tpa_exclusive_time(linked, longest) ? work : longest;
        }
        int64_t stays = tpa_exclusive_time(linked, longest);
        double kept =
            (double)(tpa_fused_time(linked, first, length) - stays) / (double)tpa_max(1, time - stays);
        for (const tpa_work *work = first; work < first + length; work++)
            if (work != longest && tpa_can_be_fixed(a, work))
                tpa_scale_work(fix, work, kept);
    }
}

void tpa_find_fusable_kernels(tpa_advisor *a)
{
    if (!tpa_is_worth_pricing(a, tpa_measured_sum(a, FUSABLE_RUNS_SAVING_US)))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    fuse(a, &fix);
    if (!tpa_price_fix(a, &fix, true))
        return;
    tpa_row worst = tpa_most_measured(a, FUSABLE_RUNS_SAVING_US);
    const char *kernels = tpa_get_text(worst, FUSABLE_RUNS_KERNELS);
    const char *evidence = tpa_format(
        a->arena,
        "Elementwise and norm kernels follow one another in %s. The worst has %" PRId64
        " kernels and ran %s: %s.",
        tpa_counted(a, tpa_measured_sum(a, FUSABLE_RUNS_COUNT), "run"), tpa_get(worst, FUSABLE_RUNS_LENGTH),
        tpa_counted(a, tpa_measured(a, worst, FUSABLE_RUNS_COUNT), "time"), first_names(a, kernels));
    tpa_add_finding(a, (tpa_finding){"Runs of elementwise kernels could be fused", evidence,
                                     tpa_place_phrase(a, worst, NULL), remedy_for(a, worst), "fusable_runs",
                                     kernels});
}
