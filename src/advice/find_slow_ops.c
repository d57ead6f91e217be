/* Ops that run far longer than a well-tuned library would. */
#include "advised_ops.h"
#include "finders.h"

#include <math.h>

static bool is_in(const tpa_advised_op *op, const char *category)
{
    return tpa_equal(op->category, category);
}

static const char *unaligned_sizes(const tpa_advisor *a, const tpa_advised_op *op)
{
    return tpa_unaligned_sizes(a->arena, &a->rank->linked->costs.items[op->shape->heaviest->key.cost].cost);
}

static double excess_of(const tpa_advisor *a, const tpa_advised_op *op)
{
    if (!tpa_can_be_judged(a, op->shape) || !(op->share > 0))
        return 0;
    double attainable = op->share * op->shape->attainable;
    bool is_slow =
        op->modelled_time > tpa_least_slowdown(a->rank->linked, &op->shape->heaviest->key) * attainable;
    return is_slow ? op->modelled_time - attainable : 0;
}

static const char *remedy_for(const tpa_advisor *a, const tpa_advised_op *op)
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
    if (a->rank->is_compiled || a->is_serving)
        return "Make its inputs contiguous, or fuse it with its neighbours.";
    return "Make its inputs contiguous, or fuse it with its neighbours, as torch.compile does.";
}

static const char *evidence_of(const tpa_advisor *a, const tpa_advised_op *op)
{
    const tpa_op_shape *shape = op->shape;
    tpa_text text = {.arena = a->arena};
    tpa_append_format(&text, "On %s a call takes %s, at %.0f%% of its estimated %s roofline",
                      *shape->shapes ? shape->shapes : "its inputs",
                      tpa_timed(a, op->modelled_time / op->share / (double)tpa_max(shape->modelled_calls, 1)),
                      100 * op->share * shape->rates.ideal / op->modelled_time, tpa_bound_of_shape(shape));
    if (unaligned_sizes(a, op))
        tpa_append_format(&text, ", with %s", unaligned_sizes(a, op));
    tpa_append_format(&text, ". The attainable time is %s. %s",
                      tpa_timed(a, shape->attainable / (double)tpa_max(shape->modelled_calls, 1)),
                      tpa_attainable_source(a, &shape->heaviest->key));
    return text.data;
}

/* The shapes of one op. */
typedef struct {
    const tpa_advised_op *worst;
    double excess;
} slow_op;

typedef struct {
    const tpa_advised_op *worst; /* of the op with most excess; NULL when there is no finding */
    const char *names, *evidence;
    bool are_several;
} slow_ops;

/* The remedy is for each op whose shapes are worth a finding together, or else for the worst. */
static slow_ops price_slow_ops(tpa_advisor *a, bool are_unaligned)
{
    tpa_advised_ops shapes = tpa_advised_ops_of(a);
    tpa_pool *names = tpa_pool_new(a->arena);
    slow_op *ops = TPA_NEW(a->arena, slow_op, shapes.count + 1), *worst = ops;
    TPA_EACH (op, shapes) {
        double excess = excess_of(a, op);
        if (excess <= 0 || (unaligned_sizes(a, op) != NULL) != are_unaligned)
            continue;
        slow_op *own = &ops[tpa_intern_string(names, op->name)];
        op->target -= excess;
        own->excess += excess;
        own->worst = own->worst && own->worst->time - own->worst->target >= excess ? own->worst : op;
        worst = own->excess > worst->excess ? own : worst;
    }
    if (!worst->worst || !tpa_is_worth_pricing(a, worst->excess))
        return (slow_ops){0};
    tpa_text listed = {.arena = a->arena};
    tpa_append_string(&listed, worst->worst->name);
    TPA_EACH (op, shapes) {
        const slow_op *own = &ops[tpa_pool_find(names, op->name, strlen(op->name))];
        if (own != worst && !tpa_is_worth_saying(a, own->excess))
            op->target = op->time;
        else if (own != worst && own->worst == op)
            tpa_append_item(&listed, ", ", op->name);
    }
    tpa_scenario fix = tpa_new_fix(a);
    tpa_reach_targets(a, &shapes, true, &fix);
    if (!tpa_price_fix(a, &fix, true))
        return (slow_ops){0};
    return (slow_ops){worst->worst, listed.data, evidence_of(a, worst->worst),
                      listed.length > strlen(worst->worst->name)};
}

void tpa_find_unaligned_gemm(tpa_advisor *a)
{
    slow_ops slow = price_slow_ops(a, true);
    if (slow.worst)
        tpa_add_finding(
            a, (tpa_finding){tpa_format(a->arena, "%s %s sizes that miss the fast tensor-core kernels",
                                        slow.names, slow.are_several ? "have" : "has"),
                             slow.evidence, tpa_site_phrase(a, slow.worst->shape->heaviest),
                             "Pad those sizes to a multiple of 8 (16 for 8-bit types; 64 is better still).",
                             "op_shapes", slow.worst->name});
}

void tpa_find_below_roofline(tpa_advisor *a)
{
    slow_ops slow = price_slow_ops(a, false);
    if (slow.worst)
        tpa_add_finding(a, (tpa_finding){tpa_format(a->arena, "%s run%s far below the roofline", slow.names,
                                                    slow.are_several ? "" : "s"),
                                         slow.evidence, tpa_site_phrase(a, slow.worst->shape->heaviest),
                                         remedy_for(a, slow.worst), "op_shapes", slow.worst->name});
}
