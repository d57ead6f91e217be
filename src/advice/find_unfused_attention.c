/* Attention that is spelt out op by op, so that its scores go through memory. */
#include "findings_roofline.h"

#include <math.h>

/* A fused kernel still does the products. */
static double time_when_fused(const tpa_op_rates *rates, tpa_row row)
{
    double time = (double)tpa_get(row, "time_us");
    if (!tpa_equal(tpa_total_of(rates, row)->category, "gemm"))
        return 0;
    if (tpa_judged_time(row) <= 0)
        return time;
    return fmin(time, tpa_compute_time(row, tpa_reachable_share(rates->compute, "attention")));
}

static void find(tpa_advisor *a)
{
    tpa_op_rates rates = tpa_op_rates_of(a);
    double time = 0, saving = 0;
    for (size_t i = 0; i < tpa_row_count(rates.shapes); i++) {
        tpa_row row = tpa_row_at(rates.shapes, i);
        if (!tpa_is_part_of_attention(&rates, row))
            continue;
        double own = (double)tpa_get(row, "time_us");
        time += tpa_critical_saving(&rates, row, own);
        saving += tpa_critical_saving(&rates, row, own - time_when_fused(&rates, row));
    }
    if (!tpa_is_worth_saying(a, saving))
        return;
    const char *name = tpa_get_text(rates.softmax, "name");
    const char *evidence =
        tpa_format(a->arena, "The ops that write and read the scores, %s, take %s on the critical path.",
                   tpa_get_text(rates.softmax, "shapes"), tpa_timed(a, time));
    tpa_add_finding(a, (tpa_finding){"unfused_attention", "Attention writes its whole score matrix to memory",
                                     evidence, tpa_place_phrase(a, rates.softmax, name),
                                     "Call scaled_dot_product_attention or FlashAttention there; in "
                                     "Transformers, attn_implementation=\"sdpa\".",
                                     saving, "op_shapes", name});
}

const tpa_finder tpa_unfused_attention_finder = {1150, find};
