/* A GPU that waits for the data loader. */
#include "finders.h"

#include <math.h>

static const char *find_loader(const tpa_advisor *a, bool *is_in_main_process)
{
    const tpa_table *annotations = tpa_advisor_table(a, ANNOTATIONS_TABLE);
    tpa_row longest = {0};
    for (size_t i = 0; i < tpa_row_count(annotations); i++) {
        tpa_row row = tpa_row_at(annotations, i);
        if (tpa_get(row, ANNOTATIONS_CPU_TIME_US) > tpa_get(longest, ANNOTATIONS_CPU_TIME_US) &&
            tpa_name_has(a, TPA_OF_ANNOTATION, tpa_get_text(row, ANNOTATIONS_NAME), TPA_IS_DATA_LOADER))
            longest = row;
    }
    const char *name = tpa_get_text(longest, ANNOTATIONS_NAME);
    *is_in_main_process = name && tpa_equal(tpa_match_trait(a->rank->linked->rules_of_traits,
                                                            TPA_OF_ANNOTATION, name, TPA_IS_DATA_LOADER)
                                                .label,
                                            "main_process");
    return name;
}

/* A lone step starts on an idle GPU. In a run, the GPU would still have up to a step's work queued. */
static double hidden_by_step_before(const tpa_advisor *a)
{
    if (!tpa_has_lone_step(a))
        return 0;
    return tpa_on_path(a, TPA_PATH_GPU_COMPUTE) + tpa_on_path(a, TPA_PATH_GPU_COMMUNICATION);
}

void tpa_find_data_loading(tpa_advisor *a)
{
    double time = fmin(tpa_on_path(a, TPA_PATH_DATA_LOADING), tpa_idle_for(a, "data_loading"));
    if (!tpa_is_worth_pricing(a, tpa_on_path(a, TPA_PATH_DATA_LOADING)))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    for (uint32_t track = 0; track < a->rank->linked->trace->tracks.count; track++)
        tpa_remove_host_time(&fix, track, &a->rank->schedule->idle->threads[track].data_loading);
    if (!tpa_price_fix(a, &fix, tpa_is_worth_saying(a, time - hidden_by_step_before(a))))
        return;
    bool is_in_main_process = false;
    const char *loader = find_loader(a, &is_in_main_process);
    const char *remedy =
        "Raise num_workers and prefetch_factor, keep persistent_workers, or make each sample cheaper.";
    if (is_in_main_process)
        remedy = "The loader runs in the main process: set num_workers above 0, and pin_memory=True.";
    tpa_add_finding(a, (tpa_finding){"The GPU waits for the data loader",
                                     tpa_format(a->arena, "It idles for %s while batches are fetched.",
                                                tpa_timed(a, time)),
                                     loader, remedy, "annotations", loader});
}
