/* Parts of a model that are kept wider than the rest, or that run far above their floor. */
#include "tpa/advice/findings.h"

#include <math.h>

/* Up to here weights count as quantised; 8 bits is also as narrow as any part can be expected to go. */
static const double quantized_bits = 8, most_quantized_bits = 9;
/* What even an empty kernel takes in a graph, so that no tuning can win it back. */
static const double kernel_overhead_ns = 3e3;
/* A part is far from its floor when it reaches less than this share of the best part's efficiency. */
static const double poor_share = 0.7;
/* A part with less of the time than this is too small to set the standard, or to be named. */
static const double least_share_pct = 2;

/* Routers stay wide for accuracy, and are bound by latency. */
static bool has_large_weights(tpa_row row)
{
    const char *part = tpa_get_text(row, "part");
    return part &&
           (tpa_ends_with(part, "_proj") || tpa_ends_with(part, "experts") || tpa_equal(part, "lm_head"));
}

static bool is_judged(tpa_row row)
{
    return tpa_get(row, "warm_ideal_us") > 0 && tpa_known(row, "above_floor_us") &&
           tpa_get_real(row, "share_pct") >= least_share_pct;
}

static double tunable_time(tpa_row row)
{
    double time = tpa_get_real(row, "warm_time_us") - kernel_overhead_ns * tpa_get_real(row, "warm_count");
    return fmax(time, tpa_get_real(row, "warm_ideal_us"));
}

static double efficiency_of(tpa_row row)
{
    return tpa_get_real(row, "warm_ideal_us") / tpa_get_real(row, "warm_time_us");
}

static double percent_of_warm_time(const tpa_advisor *a, double time)
{
    return 100 * time / tpa_sum_per_rank(a, "parts", "warm_time_us");
}

/* The quantised part that takes most time; no row when the model has none. */
static tpa_row main_quantized_part(const tpa_table *parts)
{
    tpa_row main = {0};
    for (size_t i = 0; i < tpa_row_count(parts); i++) {
        tpa_row row = tpa_row_at(parts, i);
        if (has_large_weights(row) && tpa_get_real(row, "bits") < most_quantized_bits &&
            tpa_get(row, "time_us") > tpa_get(main, "time_us"))
            main = row;
    }
    return main;
}

/* Where reading the weights sets the time, narrower weights cut it in proportion. */
static void find_wide_parts(tpa_advisor *a, const tpa_table *parts)
{
    tpa_row narrow = main_quantized_part(parts), first = {0};
    tpa_text names = {.arena = a->arena};
    double time = 0, saving = 0;
    size_t count = 0;
    for (size_t i = 0; narrow.cells && i < tpa_row_count(parts); i++) {
        tpa_row row = tpa_row_at(parts, i);
        bool same_phase = !tpa_known(narrow, "phase") ||
                          tpa_equal(tpa_get_text(row, "phase"), tpa_get_text(narrow, "phase"));
        if (!has_large_weights(row) || !is_judged(row) || !same_phase ||
            !(tpa_get_real(row, "bits") >= most_quantized_bits) ||
            !tpa_equal(tpa_get_text(row, "bound"), "memory"))
            continue;
        first = count++ ? first : row;
        tpa_append_item(&names, ", ", tpa_get_text(row, "part"));
        time += tpa_per_rank(a, row, "warm_time_us");
        saving += tpa_per_rank(a, row, "warm_ideal_us") * (1 - quantized_bits / tpa_get_real(row, "bits"));
    }
    if (!count)
        return;
    double bits = tpa_get_real(first, "bits");
    const char *title = tpa_format(a->arena, "%s keep%s %.0f-bit weights in a %.0f-bit model", names.data,
                                   count > 1 ? "" : "s", bits, floor(tpa_get_real(narrow, "bits")));
    const char *evidence = tpa_format(
        a->arena, "%s %.0f%% of the GPU time, bound by reading weights. Those of %s take %.3g bits.",
        count > 1 ? "They take" : "It takes", percent_of_warm_time(a, time), tpa_get_text(narrow, "part"),
        tpa_get_real(narrow, "bits"));
    tpa_add_finding(
        a, (tpa_finding){.kind = "wide_weights",
                         .title = title,
                         .evidence = evidence,
                         .place = tpa_get_text(first, "top_kernel"),
                         .remedy =
                             "Quantise these weights too, and check the accuracy. The saving assumes 8 bits.",
                         .recoverable = saving,
                         .table = "parts",
                         .subject = tpa_get_text(first, "part")});
}

/* The dense projection that comes nearest to the same kind of floor. The experts' floor rests on a guess. */
static tpa_row best_peer(const tpa_table *parts, tpa_row part)
{
    tpa_row best = {0};
    for (size_t i = 0; i < tpa_row_count(parts); i++) {
        tpa_row row = tpa_row_at(parts, i);
        if (has_large_weights(row) && tpa_get(row, "warm_ideal_us") > 0 &&
            !tpa_equal(tpa_get_text(row, "part"), "experts") &&
            tpa_equal(tpa_get_text(row, "bound"), tpa_get_text(part, "bound")) &&
            (!best.cells || efficiency_of(row) > efficiency_of(best)))
            best = row;
    }
    return best;
}

static const char *remedy_for(const char *part)
{
    if (tpa_equal(part, "attention"))
        return "Try the engine's other attention backends: --attention-backend in vLLM and SGLang.";
    if (tpa_equal(part, "experts"))
        return "Try the engine's other MoE backends, or tune the fused MoE kernel for this GPU and batch.";
    return "Tune this GEMM for its shape, or try another GEMM library.";
}

/* A part whose ops have shapes is left to the finding about those ops. */
static bool is_from_config(const tpa_advisor *a, tpa_row part)
{
    const char *op = tpa_format(a->arena, "config::%s", tpa_get_text(part, "part"));
    return tpa_table_lookup(tpa_advisor_table(a, "op_shapes"), "name", op).cells != NULL;
}

static void find_part_above_floor(tpa_advisor *a, const tpa_table *parts)
{
    tpa_row worst = {0}, standard = {0};
    double most = 0;
    for (size_t i = 0; i < tpa_row_count(parts); i++) {
        tpa_row row = tpa_row_at(parts, i), peer = best_peer(parts, row);
        /* Attention computes more than its products, so their rate is no standard for it; their bandwidth is.
         */
        bool streams_cache = tpa_equal(tpa_get_text(row, "part"), "attention") &&
                             tpa_equal(tpa_get_text(row, "bound"), "memory");
        if (!(has_large_weights(row) || streams_cache) || !is_judged(row) || !peer.cells ||
            !is_from_config(a, row))
            continue;
        double needed = tpa_get_real(row, "warm_ideal_us") / efficiency_of(peer);
        if (needed < poor_share * tunable_time(row) && tunable_time(row) - needed > most) {
            most = tunable_time(row) - needed;
            worst = row;
            standard = peer;
        }
    }
    if (!worst.cells)
        return;
    const char *part = tpa_get_text(worst, "part");
    const char *peak =
        tpa_equal(tpa_get_text(worst, "bound"), "memory") ? "the memory bandwidth" : "the peak FLOP rate";
    const char *evidence = tpa_format(
        a->arena,
        "They take %.0f%% of the GPU time, at an estimated %.0f%% of %s. %s reaches %.0f%% in this trace.",
        percent_of_warm_time(a, tpa_per_rank(a, worst, "warm_time_us")), 100 * efficiency_of(worst), peak,
        tpa_get_text(standard, "part"), 100 * efficiency_of(standard));
    tpa_add_finding(a, (tpa_finding){.kind = "part_above_floor",
                                     .title = tpa_format(
                                         a->arena, "The %s%s kernels take %.1f times their floor", part,
                                         tpa_ends_with(part, "experts") ? "'" : "", 1 / efficiency_of(worst)),
                                     .evidence = evidence,
                                     .place = tpa_get_text(worst, "top_kernel"),
                                     .remedy = remedy_for(part),
                                     .recoverable = most / a->ranks,
                                     .table = "parts",
                                     .subject = part});
}

/* Without a config, the ops' own findings speak. A faster kernel gains little while the GPU waits for work.
 */
static void find(tpa_advisor *a)
{
    const tpa_table *parts = tpa_advisor_table(a, "parts");
    if (!tpa_known(tpa_summary(a->run), "model_parameters") ||
        2 * tpa_sum_per_rank(a, "parts", "warm_time_us") < a->elapsed)
        return;
    find_wide_parts(a, parts);
    find_part_above_floor(a, parts);
}

const tpa_finder tpa_slow_parts_finder = {1170, find};
