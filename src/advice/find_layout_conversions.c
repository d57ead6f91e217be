/* Kernels that only convert tensors between the channels-first and channels-last layouts. */
#include "finders.h"

void tpa_find_layout_conversions(tpa_advisor *a)
{
    tpa_scenario fix = tpa_new_fix(a);
    if (!tpa_is_worth_pricing(a, tpa_remove_work(a, &fix, TPA_IS_LAYOUT_CONVERSION)))
        return;
    const tpa_table *critical = tpa_advisor_table(a, CRITICAL_OPS_TABLE);
    double time = 0, count = 0;
    tpa_row worst = {0};
    for (size_t i = 0; i < tpa_row_count(critical); i++) {
        tpa_row row = tpa_row_at(critical, i);
        if (!tpa_name_has(a, TPA_OF_GPU, tpa_get_text(row, CRITICAL_OPS_NAME), TPA_IS_LAYOUT_CONVERSION))
            continue;
        time += tpa_measured(a, row, CRITICAL_OPS_PATH_TIME_US);
        count += tpa_measured(a, row, CRITICAL_OPS_COUNT);
        if (tpa_measured(a, row, CRITICAL_OPS_PATH_TIME_US) >
            tpa_measured(a, worst, CRITICAL_OPS_PATH_TIME_US))
            worst = row;
    }
    if (!tpa_price_fix(a, &fix, tpa_known(worst, CRITICAL_OPS_SHORT_NAME)))
        return;
    const char *evidence = tpa_format(
        a->arena, "Converting takes %s on the critical path, in %s; the heaviest is %s.", tpa_timed(a, time),
        tpa_counted(a, count, "kernel"), tpa_get_text(worst, CRITICAL_OPS_SHORT_NAME));
    const char *remedy = "Keep activations and weights in the channels-last (NHWC) layout.";
    if (a->rank->is_pytorch)
        remedy = "Keep the model and its inputs in channels-last: .to(memory_format=torch.channels_last). On "
                 "ROCm also set PYTORCH_MIOPEN_SUGGEST_NHWC=1.";
    tpa_add_finding(a, (tpa_finding){"Convolutions convert their tensors' layout on every call", evidence,
                                     tpa_place_phrase(a, worst, tpa_get_text(worst, CRITICAL_OPS_OP)), remedy,
                                     "kernels", tpa_get_text(worst, CRITICAL_OPS_NAME)});
}
