/* Kernels that only convert tensors between the channels-first and channels-last layouts. */
#include "finders.h"

void tpa_find_layout_conversions(tpa_advisor *a)
{
    tpa_scenario fix = tpa_new_fix(a);
    if (!tpa_is_worth_pricing(a, tpa_remove_work(a, &fix, TPA_IS_LAYOUT_CONVERSION)))
        return;
    tpa_path_work work = tpa_work_on_path(a, TPA_IS_LAYOUT_CONVERSION, NULL);
    if (!tpa_price_fix(a, &fix, tpa_known(work.worst, CRITICAL_OPS_SHORT_NAME)))
        return;
    const char *evidence =
        tpa_format(a->arena, "Converting takes %s on the critical path, in %s; the heaviest is %s.",
                   tpa_timed(a, work.time), tpa_counted(a, work.count, "kernel"),
                   tpa_get_text(work.worst, CRITICAL_OPS_SHORT_NAME));
    const char *remedy = "Keep activations and weights in the channels-last (NHWC) layout.";
    if (a->rank->is_pytorch)
        remedy = "Keep the model and its inputs in channels-last: .to(memory_format=torch.channels_last). On "
                 "ROCm also set PYTORCH_MIOPEN_SUGGEST_NHWC=1.";
    tpa_add_finding(a,
                    (tpa_finding){"Convolutions convert their tensors' layout on every call", evidence,
                                  tpa_place_phrase(a, work.worst, tpa_get_text(work.worst, CRITICAL_OPS_OP)),
                                  remedy, "kernels", tpa_get_text(work.worst, CRITICAL_OPS_NAME)});
}
