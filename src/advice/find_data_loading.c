/* A GPU that waits for the data loader. */
#include "tpa/advice/findings.h"

#include <math.h>

static const char *find_loader(const tpa_advisor *a, bool *is_in_main_process)
{
    const tpa_table *annotations = tpa_advisor_table(a, "annotations");
    tpa_row longest = {0};
    for (size_t i = 0; i < tpa_row_count(annotations); i++) {
        tpa_row row = tpa_row_at(annotations, i);
        if (tpa_get(row, "cpu_time_us") > tpa_get(longest, "cpu_time_us") &&
            tpa_name_has(TPA_OF_ANNOTATION, tpa_get_text(row, "name"), TPA_IS_DATA_LOADER))
            longest = row;
    }
    const char *name = tpa_get_text(longest, "name");
    *is_in_main_process =
        name &&
        tpa_equal(tpa_match_trait(tpa_built_in_traits(), TPA_OF_ANNOTATION, name, TPA_IS_DATA_LOADER).label,
                  "main_process");
    return name;
}

/* A lone step starts on an idle GPU. In a run, the GPU would still have up to a step's work queued. */
static double hidden_by_step_before(const tpa_advisor *a)
{
    if (tpa_get(tpa_summary(a->run), "step_count") != 1 || a->run->selection.count)
        return 0;
    return tpa_on_path(a, "gpu_compute") + tpa_on_path(a, "gpu_communication");
}

static void find(tpa_advisor *a)
{
    double time = fmin(tpa_on_path(a, "data_loading"), tpa_idle_for(a, "data_loading"));
    if (!tpa_is_worth_saying(a, time - hidden_by_step_before(a)))
        return;
    bool is_in_main_process = false;
    const char *loader = find_loader(a, &is_in_main_process);
    const char *remedy =
        "Raise num_workers and prefetch_factor, keep persistent_workers, or make each sample cheaper.";
    if (is_in_main_process)
        remedy = "The loader runs in the main process: set num_workers above 0, and pin_memory=True.";
    tpa_add_finding(a, (tpa_finding){"data_loading", "The GPU waits for the data loader",
                                     tpa_format(a->arena, "It idles for %s while batches are fetched.",
                                                tpa_timed(a, time)),
                                     loader, remedy, time, "annotations", loader});
}

const tpa_finder tpa_data_loading_finder = {300, find};
