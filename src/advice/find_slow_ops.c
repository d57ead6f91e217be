/* Ops that run far below the rates that other kernels reach. */
#include "findings_roofline.h"

#include "tpa/base/sort.h"

#include <math.h>

/* An op is slow under this share of its roofline, if it also takes this many times what it could. */
static const double poor_share = 0.5, least_slowdown = 1.25;
/* Nanoseconds that even an empty kernel takes. */
static const double fixed_cost = 3000;
/* More would crowd out the other findings; op_shapes has them all. */
enum { MOST_SLOW_OPS = 2 };

static bool is_in(const tpa_op_total *op, const char *category)
{
    return tpa_equal(op->category, category);
}

static double compute_time(const tpa_op_rates *rates, tpa_row row)
{
    return tpa_compute_time(row, tpa_reachable_share(rates->compute, tpa_total_of(rates, row)->category));
}

static double memory_time(const tpa_op_rates *rates, tpa_row row)
{
    return tpa_memory_time(row, tpa_reachable_share(rates->memory, tpa_total_of(rates, row)->category));
}

typedef struct {
    tpa_row worst;
    double saving, worst_saving; /* on the measured path, per rank */
} slow_op;

static void add_shape(slow_op *op, tpa_row row, double saving)
{
    op->saving += saving;
    if (saving > op->worst_saving) {
        op->worst = row;
        op->worst_saving = saving;
    }
}

static const char *remedy_for(const tpa_advisor *a, const tpa_op_total *op)
{
    if (is_in(op, "gemm"))
        return "Tune the GEMM for this shape: PYTORCH_TUNABLEOP_ENABLED=1 on ROCm, another BLAS backend, or "
               "a newer library.";
    if (is_in(op, "attention"))
        return "Try another attention backend, or a newer version of this one.";
    if (is_in(op, "conv"))
        return "Let the library search for a kernel (torch.backends.cudnn.benchmark), or use a lower "
               "precision.";
    if (is_in(op, "pooling") || is_in(op, "normalization"))
        return "Try another implementation: the vendor library's, a fused one, or for images the "
               "channels-last layout.";
    if (a->is_compiled || a->is_serving)
        return "Make its inputs contiguous, or fuse it with its neighbours.";
    return "Make its inputs contiguous, or fuse it with its neighbours, as torch.compile does.";
}

static const char *basis_of(const tpa_advisor *a, const tpa_op_rates *rates, tpa_row row)
{
    bool is_compute = compute_time(rates, row) > memory_time(rates, row);
    tpa_reached_rate best = is_compute ? rates->compute : rates->memory;
    double share = tpa_reachable_share(best, tpa_total_of(rates, row)->category);
    const char *assumption = tpa_format(a->arena, "The saving assumes %.0f%% of the peak %s", 100 * share,
                                        is_compute ? "FLOP rate" : "bandwidth");
    if (!best.row.cells)
        return tpa_format(a->arena, "%s, which tuned kernels reach.", assumption);
    return tpa_format(a->arena, "%s; the best in this trace is %s, at %.0f%%.", assumption,
                      tpa_get_text(best.row, "name"), 100 * best.share);
}

static void report(const tpa_advisor *a, const tpa_op_rates *rates, const slow_op *op)
{
    const char *name = tpa_get_text(op->worst, "name"), *shapes = tpa_get_text(op->worst, "shapes");
    const char *sizes = tpa_get_text(op->worst, "unaligned");
    tpa_finding found = {"below_roofline",
                         tpa_format(a->arena, "%s runs far below the roofline", name),
                         NULL,
                         tpa_place_phrase(a, op->worst, name),
                         remedy_for(a, tpa_total_of(rates, op->worst)),
                         op->saving,
                         "op_shapes",
                         name};
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence, "On %s a call takes %s, at %.0f%% of its estimated %s roofline",
                      shapes ? shapes : "its inputs", tpa_timed(a, tpa_get_real(op->worst, "mean_us")),
                      100 * tpa_get_real(op->worst, "ideal_us") / tpa_judged_time(op->worst),
                      tpa_get_text(op->worst, "bound"));
    if (sizes) {
        found.kind = "unaligned_gemm";
        found.title = tpa_format(a->arena, "%s has sizes that miss the fast tensor-core kernels", name);
        found.remedy = "Pad those sizes to a multiple of 8 (16 for 8-bit types; 64 is better still).";
        tpa_append_format(&evidence, ", with %s", sizes);
    }
    tpa_append_format(&evidence, ". %s", basis_of(a, rates, op->worst));
    found.evidence = evidence.data;
    tpa_add_finding(a, found);
}

static double excess_of(const tpa_op_rates *rates, tpa_row row)
{
    double time = tpa_judged_time(row);
    if (time <= 0 || tpa_get_real(row, "ideal_us") >= poor_share * time)
        return 0;
    double reachable = fmax(compute_time(rates, row), memory_time(rates, row)) +
                       fixed_cost * (double)tpa_get(row, "modelled_count");
    return time > least_slowdown * reachable ? time - reachable : 0;
}

static int largest_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const slow_op *)b)->saving, ((const slow_op *)a)->saving);
}

static void find(tpa_advisor *a)
{
    tpa_op_rates rates = tpa_op_rates_of(a);
    bool blames_attention = tpa_has_finding(a, "unfused_attention");
    size_t names = tpa_pool_count(rates.names);
    slow_op *ops = TPA_NEW(a->arena, slow_op, 2 * names); /* by name: its aligned shapes, and the others */
    for (size_t i = 0; i < tpa_row_count(rates.shapes); i++) {
        tpa_row row = tpa_row_at(rates.shapes, i);
        size_t name = (size_t)(tpa_total_of(&rates, row) - rates.ops);
        if (!blames_attention || !tpa_is_part_of_attention(&rates, row))
            add_shape(&ops[2 * name + tpa_known(row, "unaligned")], row,
                      tpa_critical_saving(&rates, row, excess_of(&rates, row)));
    }
    for (size_t name = 0; name < names && tpa_has_finding(a, "layout_conversions"); name++)
        ops[2 * name].saving -= rates.ops[name].converting;
    tpa_sort(ops, 2 * names, sizeof *ops, largest_first, NULL);
    for (size_t i = 0; i < MOST_SLOW_OPS && tpa_is_worth_saying(a, ops[i].saving); i++)
        report(a, &rates, &ops[i]);
}

const tpa_finder tpa_slow_ops_finder = {1200, find};
