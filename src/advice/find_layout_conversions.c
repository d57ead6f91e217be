/* Kernels that only convert tensors between the channels-first and channels-last layouts. */
#include "finders.h"

void tpa_find_layout_conversions(tpa_advisor *a)
{
    tpa_scenario fix = tpa_new_fix(a);
    if (!tpa_is_worth_pricing(a, tpa_remove_work(a, &fix, TPA_IS_LAYOUT_CONVERSION)))
        return;
    const tpa_table *critical = tpa_advisor_table(a, "critical_ops");
    double time = 0, count = 0;
    tpa_row worst = {0};
    for (size_t i = 0; i < tpa_row_count(critical); i++) {
        tpa_row row = tpa_row_at(critical, i);
        if (!tpa_name_has(a, TPA_OF_GPU, tpa_get_text(row, "name"), TPA_IS_LAYOUT_CONVERSION))
            continue;
        time += tpa_measured(a, row, "path_time_us");
        count += tpa_measured(a, row, "count");
        if (tpa_measured(a, row, "path_time_us") > tpa_measured(a, worst, "path_time_us"))
            worst = row;
    }
    if (!tpa_price_fix(a, &fix, tpa_known(worst, "short_name")))
        return;
    const char *evidence =
        tpa_format(a->arena, "Converting takes %s on the critical path, in %s; the heaviest is %s.",
                   tpa_timed(a, time), tpa_counted(a, count, "kernel"), tpa_get_text(worst, "short_name"));
    const char *remedy = "Keep activations and weights in the channels-last (NHWC) layout.";
    if (a->rank->is_pytorch)
        remedy = "Keep the model and its inputs in channels-last: .to(memory_format=torch.channels_last). On "
                 "ROCm also set PYTORCH_MIOPEN_SUGGEST_NHWC=1.";
    tpa_add_finding(a, (tpa_finding){"Convolutions convert their tensors' layout on every call", evidence,
                                     tpa_place_phrase(a, worst, tpa_get_text(worst, "op")), remedy, "kernels",
                                     tpa_get_text(worst, "name")});
}
