#include "costs_lookup.h"

#include "tpa/cost/user_formulas.h"
#include "tpa/link/option_use.h"

#include <math.h>

/* Inductor's own figures are believed below this, which leaves room to sum them. */
#define MAX_RECORDED_AMOUNT 1e24
#define BYTES_PER_GB 1e9

/* What is known of an op's name. */
typedef struct {
    unsigned needs;
    uint32_t user_formula; /* its number, or 0 */
} op_name;

typedef struct {
    uint32_t is_users, name, args, kernel;
    uint32_t step, is_captured, forward_args, gemm_count; /* 0 where the formula does not read them */
} cost_key;

typedef enum { UNUSED, USED, REPORTED } formula_use;

struct tpa_cost_lookup {
    tpa_linked *linked;
    tpa_arena *scratch;
    tpa_sparse name_numbers; /* an index into `names`, plus one */
    TPA_VEC(op_name) names;
    tpa_pool *keys;
    tpa_indices costs;           /* by key */
    formula_use *uses;           /* by the number of a user's formula */
    tpa_forward_index *forwards; /* built when first needed */
};

tpa_cost_lookup *tpa_cost_lookup_new(tpa_arena *scratch, tpa_linked *linked)
{
    tpa_cost_lookup *lookup = TPA_NEW(scratch, tpa_cost_lookup, 1);
    *lookup = (tpa_cost_lookup){
        .linked = linked,
        .scratch = scratch,
        .name_numbers = tpa_sparse_new(scratch, tpa_pool_count(linked->trace->strings)),
        .keys = tpa_pool_new(scratch),
        .uses = TPA_NEW(scratch, formula_use, tpa_user_formula_count(linked->options->formulas) + 1),
    };
    return lookup;
}

static void add_note(tpa_linked *linked, const char *note)
{
    TPA_PUSH(linked->cost_arena, linked->cost_notes, note);
}

static op_name name_of(tpa_cost_lookup *lookup, const tpa_op_call *op)
{
    tpa_linked *linked = lookup->linked;
    uint64_t *number = tpa_sparse_at(&lookup->name_numbers, op->name);
    if (!*number) {
        const char *text = tpa_text_of(linked, op->name);
        op_name name = {tpa_cost_needs(text)};
        tpa_error error;
        if (!tpa_user_formula_find(linked->options->formulas, text, &name.user_formula, &error))
            add_note(linked, tpa_format(linked->cost_arena, "%s.", error.message));
        TPA_PUSH(lookup->scratch, lookup->names, name);
        *number = lookup->names.count;
    }
    return lookup->names.items[*number - 1];
}

static const char *main_kernel_name(const tpa_linked *linked, tpa_op_work work)
{
    return tpa_text_of(linked, tpa_kernel_of(linked, work.main)->name);
}

static uint32_t keep(tpa_linked *linked, tpa_op_cost found)
{
    TPA_PUSH(linked->cost_arena, linked->costs, found);
    return (uint32_t)linked->costs.count - 1;
}

/* Takes Inductor's figures where the op has them. tpa's own, in an augmented trace, are worked out afresh. */
static bool take_recorded(const tpa_trace *trace, const tpa_op_call *op, tpa_cost *cost)
{
    tpa_span span = {.args = op->args};
    double flop = tpa_arg_number(trace, &span, TPA_ARG_FLOP);
    double bytes = tpa_arg_number(trace, &span, TPA_ARG_GIGABYTES) * BYTES_PER_GB;
    if (!(flop >= 0 || bytes > 0) || tpa_equal(tpa_arg_text(trace, &span, TPA_ARG_COST_SOURCE), "estimate"))
        return false;
    if (flop >= 0 && flop < MAX_RECORDED_AMOUNT)
        cost->flop = round(flop);
    if (bytes > 0 && bytes < MAX_RECORDED_AMOUNT)
        cost->bytes = round(bytes);
    cost->matrix |= tpa_starts_with(tpa_name(trace, op->name), "triton_tem");
    cost->approximate = false;
    return true;
}

static bool is_same_amount(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* Compares an op's cost with what it would be without --dtype. Only GEMMs speak for a model's precision.
 */
static void record_dtype_use(const tpa_linked *linked, const tpa_cost *cost, const tpa_cost *without)
{
    tpa_dtype given = linked->options->dtype;
    bool is_given = cost->dtype == given || (cost->dtype == TPA_DTYPE_TF32 && given == TPA_DTYPE_FP32);
    bool lacked_type = cost->dtype != without->dtype || !is_same_amount(cost->bytes, without->bytes);
    if (lacked_type)
        tpa_record_use(linked, TPA_OPTION_DTYPE, TPA_APPLIED);
    else if (cost->matrix)
        tpa_record_use(linked, TPA_OPTION_DTYPE, is_given ? TPA_CONFIRMED : TPA_OVERRULED);
}

static uint32_t estimate(tpa_cost_lookup *lookup, const tpa_op_call *op, tpa_op_work work,
                         const cost_key *key, const tpa_op_call *forward)
{
    tpa_linked *linked = lookup->linked;
    tpa_op_inputs inputs = tpa_inputs_of(linked, op), forward_inputs;
    inputs.kernel = main_kernel_name(linked, work);
    inputs.gemm_count = (int)key->gemm_count;
    if (key->step)
        inputs.extent = &linked->serving_steps.items[key->step].extent;
    if (name_of(lookup, op).needs & TPA_NEEDS_ALLOCATIONS)
        inputs.allocations = tpa_allocations_in(lookup->scratch, linked, op);
    if (forward) {
        forward_inputs = tpa_inputs_of(linked, forward);
        forward_inputs.kernel = inputs.kernel;
        forward_inputs.allocations = tpa_allocations_in(lookup->scratch, linked, forward);
        inputs.forward = &forward_inputs;
    }
    tpa_op_cost found = {0};
    bool known = tpa_cost_of(&inputs, &found.cost);
    if (!known)
        found.cost.dtype = linked->options->dtype;
    found.from_inductor = take_recorded(linked->trace, op, &found.cost);
    if (linked->options->dtype && (known || found.from_inductor)) {
        tpa_cost without = {0};
        inputs.assumed_dtype = forward_inputs.assumed_dtype = TPA_DTYPE_UNKNOWN;
        tpa_cost_of(&inputs, &without);
        take_recorded(linked->trace, op, &without);
        record_dtype_use(linked, &found.cost, &without);
    }
    return known || found.from_inductor ? keep(linked, found) : 0;
}

uint32_t tpa_built_in_cost(tpa_cost_lookup *lookup, const tpa_op_call *op, tpa_op_work work)
{
    const tpa_linked *linked = lookup->linked;
    if (!op->args)
        return 0;
    unsigned needs = name_of(lookup, op).needs;
    cost_key key = {false, op->name, op->args, work.main->kernel};
    if (needs & TPA_NEEDS_EXTENT) {
        key.step = tpa_step_with_extent(linked, work.main->launch);
        key.is_captured = !op->number;
    }
    const tpa_op_call *forward = NULL;
    if (needs & TPA_NEEDS_FORWARD) {
        if (!lookup->forwards)
            lookup->forwards = tpa_index_forward_ops(lookup->scratch, linked);
        forward = tpa_forward_op(lookup->forwards, op);
        key.forward_args = forward ? forward->args : 0;
        key.gemm_count = work.gemm_count;
    }
    uint32_t index = TPA_GROUP(lookup->keys, key);
    if (index >= lookup->costs.count)
        TPA_PUSH(lookup->scratch, lookup->costs, estimate(lookup, op, work, &key, forward));
    return lookup->costs.items[index];
}

static uint32_t apply_formula(tpa_cost_lookup *lookup, const tpa_op_call *op, tpa_op_work work,
                              uint32_t formula)
{
    tpa_linked *linked = lookup->linked;
    const tpa_user_formulas *formulas = linked->options->formulas;
    tpa_op_inputs inputs = tpa_inputs_of(linked, op);
    inputs.kernel = main_kernel_name(linked, work);
    tpa_op_cost found = {.from_user = true};
    tpa_error error;
    if (tpa_user_formula_cost(formulas, formula, &inputs, &found.cost, &error)) {
        if (lookup->uses[formula] == UNUSED)
            lookup->uses[formula] = USED;
        if (linked->options->dtype) {
            tpa_cost without = {0};
            inputs.assumed_dtype = TPA_DTYPE_UNKNOWN;
            tpa_user_formula_cost(formulas, formula, &inputs, &without, &error);
            record_dtype_use(linked, &found.cost, &without);
        }
        return keep(linked, found);
    }
    if (lookup->uses[formula] != REPORTED)
        add_note(linked, tpa_format(linked->cost_arena, "%s was not applied to a call of %.200s: %s.",
                                    tpa_user_formula_place(formulas, formula), inputs.name, error.message));
    lookup->uses[formula] = REPORTED;
    return 0;
}

uint32_t tpa_user_cost(tpa_cost_lookup *lookup, const tpa_op_call *op, tpa_op_work work)
{
    uint32_t formula = name_of(lookup, op).user_formula;
    if (!formula)
        return 0;
    cost_key key = {true, op->name, op->args, work.main->kernel};
    uint32_t index = TPA_GROUP(lookup->keys, key);
    if (index >= lookup->costs.count)
        TPA_PUSH(lookup->scratch, lookup->costs, apply_formula(lookup, op, work, formula));
    return lookup->costs.items[index];
}

void tpa_note_unused_formulas(tpa_cost_lookup *lookup)
{
    tpa_linked *linked = lookup->linked;
    const tpa_user_formulas *formulas = linked->options->formulas;
    for (uint32_t formula = 1; formula <= tpa_user_formula_count(formulas); formula++)
        if (lookup->uses[formula] == UNUSED)
            add_note(linked,
                     tpa_format(linked->cost_arena, "%s is the formula of no op that launched GPU work.",
                                tpa_user_formula_place(formulas, formula)));
}
