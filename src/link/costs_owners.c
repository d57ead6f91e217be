#include "costs_owners.h"

#include "costs_lookup.h"

#include "tpa/cost/user_formulas.h"

/* Levels above a launch at which a formula is sought. aten::linear is two above its kernel's op. */
enum { FURTHEST_OWNER = 8 };

typedef struct {
    uint32_t main;  /* among its own events: an index plus one, or 0 when it has none */
    uint32_t owner; /* of those events */
    uint8_t gemm_count;
    bool may_have_cost; /* it, or an op around it */
    bool is_users;      /* it, or an op around it, has a formula of the user's */
    bool modelled_below, matrix_below, attention_below;
    bool unusable; /* its formula would count work twice, or work that the trace lacks */
} op_state;

typedef struct {
    tpa_linked *linked;
    tpa_arena *scratch;
    tpa_cost_lookup *lookup;
    const bool *may_multiply; /* by kernel */
    op_state *ops;
    tpa_indices candidates; /* the work of the ops that may have a cost */
} ownership;

/* Makes `candidate` the main event if it has a higher grade, else if only it multiplies, else if longer. Of
 * two expert GEMMs the first stays, since its name tells more. */
static void consider_as_main(const ownership *o, uint32_t candidate, uint32_t *main)
{
    if (!candidate)
        return;
    const tpa_work *work = &o->linked->work.items[candidate - 1];
    const tpa_work *held = *main ? &o->linked->work.items[*main - 1] : work;
    int order = TPA_ORDER(tpa_grade_of(o->linked, work), tpa_grade_of(o->linked, held));
    if (!order)
        order = TPA_ORDER(o->may_multiply[work->kernel], o->may_multiply[held->kernel]);
    if (!order && tpa_kernel_of(o->linked, held)->family != TPA_FAMILY_MOE)
        order = TPA_ORDER(tpa_work_time(work), tpa_work_time(held));
    if (!*main || order > 0)
        *main = candidate;
}

/* Built-in formulas need an op's args, which many recordings leave out. */
bool tpa_may_have_costs(const tpa_linked *linked)
{
    TPA_EACH (op, linked->ops)
        if (op->args)
            return true;
    return tpa_user_formula_count(linked->options->formulas) != 0;
}

static void survey_ops(ownership *o)
{
    const tpa_linked *linked = o->linked;
    bool has_user_formulas = tpa_user_formula_count(linked->options->formulas) != 0;
    o->ops = TPA_NEW(o->scratch, op_state, linked->ops.count);
    for (size_t i = 1; i < linked->ops.count; i++) {
        const tpa_op_call *op = &linked->ops.items[i];
        o->ops[i].may_have_cost = has_user_formulas || op->args || o->ops[op->parent].may_have_cost;
    }
}

static void survey_work(ownership *o)
{
    TPA_EACH (work, o->linked->work) {
        if (!o->ops[tpa_place_of(o->linked, work).op].may_have_cost)
            continue;
        TPA_PUSH(o->scratch, o->candidates, (uint32_t)(work - o->linked->work.items));
        op_state *state = &o->ops[tpa_place_of(o->linked, work).op];
        consider_as_main(o, (uint32_t)(work - o->linked->work.items) + 1, &state->main);
        bool is_gemm = o->may_multiply[work->kernel] && tpa_grade_of(o->linked, work) == TPA_WORKING_KERNEL;
        if (is_gemm && state->gemm_count < UINT8_MAX)
            state->gemm_count++;
    }
}

/* A user's formula stands for all that its op launches, whatever ops inside it have built-in ones. */
static void apply_user_formulas(ownership *o)
{
    tpa_linked *linked = o->linked;
    uint32_t *main_within = TPA_NEW(o->scratch, uint32_t, linked->ops.count);
    for (size_t i = linked->ops.count; i-- > 1;) {
        consider_as_main(o, o->ops[i].main, &main_within[i]);
        consider_as_main(o, main_within[i], &main_within[linked->ops.items[i].parent]);
    }
    for (uint32_t i = 1; i < linked->ops.count; i++) {
        tpa_op_call *op = &linked->ops.items[i];
        if (o->ops[op->parent].is_users) {
            o->ops[i].owner = o->ops[op->parent].owner;
        } else if (main_within[i]) {
            op->cost = tpa_user_cost(o->lookup, op, (tpa_op_work){&linked->work.items[main_within[i] - 1]});
            o->ops[i].owner = op->cost ? i : 0;
        }
        o->ops[i].is_users = o->ops[i].owner != 0;
    }
    tpa_release(main_within);
    tpa_note_unused_formulas(o->lookup);
}

/* The innermost op, from this one outwards, that has a built-in formula; 0 for none. */
static uint32_t find_owner(ownership *o, uint32_t op)
{
    tpa_op_call *ops = o->linked->ops.items;
    tpa_op_work work = {&o->linked->work.items[o->ops[op].main - 1], o->ops[op].gemm_count};
    for (int climbed = 0; op && climbed < FURTHEST_OWNER; op = ops[op].parent, climbed++) {
        uint32_t cost = tpa_built_in_cost(o->lookup, &ops[op], work);
        if (cost) {
            ops[op].cost = cost;
            return op;
        }
    }
    return 0;
}

static bool counts_twice(const op_state *state, const tpa_cost *cost)
{
    if (cost->is_attention && cost->gemms_only)
        return state->attention_below;
    return cost->matrix ? state->matrix_below : !state->main && state->modelled_below;
}

/* Children come before their parents here, so an op is judged when all below it is known. */
static void apply_built_in_formulas(ownership *o)
{
    tpa_linked *linked = o->linked;
    for (uint32_t i = (uint32_t)linked->ops.count; i-- > 1;) {
        op_state *state = &o->ops[i], *parent = &o->ops[linked->ops.items[i].parent];
        if (!state->may_have_cost)
            continue;
        if (state->main && !state->is_users)
            state->owner = find_owner(o, i);
        const tpa_cost *cost = tpa_cost_of_op(linked, i);
        parent->modelled_below |= linked->ops.items[i].cost || state->modelled_below;
        parent->matrix_below |= cost->matrix || state->matrix_below;
        parent->attention_below |= cost->is_attention || state->attention_below;
        state->unusable = !state->is_users && counts_twice(state, cost);
    }
}

static const bool *find_multiplying_kernels(tpa_arena *arena, const tpa_linked *linked)
{
    bool *may_multiply = TPA_NEW(arena, bool, linked->kernels.count);
    for (size_t i = 0; i < linked->kernels.count; i++) {
        const tpa_kernel *kernel = &linked->kernels.items[i];
        may_multiply[i] = tpa_may_multiply(tpa_text_of(linked, kernel->name), kernel->family);
    }
    return may_multiply;
}

static void apply_formulas(ownership *o)
{
    const tpa_linked *linked = o->linked;
    survey_ops(o);
    survey_work(o);
    if (tpa_user_formula_count(linked->options->formulas))
        apply_user_formulas(o);
    apply_built_in_formulas(o);
    for (size_t i = 1; i < linked->ops.count; i++)
        if (linked->ops.items[i].lost_kernels)
            o->ops[o->ops[i].owner].unusable = true;
}

tpa_claim *tpa_own_claim(tpa_linked *linked, const tpa_work *work)
{
    if (!linked->claims)
        linked->claims = TPA_NEW(linked->cost_arena, tpa_claim, linked->work.count);
    return &linked->claims[tpa_work_index(linked, work)];
}

tpa_indices tpa_choose_owners(tpa_arena *scratch, tpa_linked *linked)
{
    ownership o = {linked, scratch, tpa_cost_lookup_new(scratch, linked),
                   find_multiplying_kernels(scratch, linked)};
    apply_formulas(&o);
    tpa_indices owned = {o.candidates.items};
    TPA_EACH (index, o.candidates) {
        tpa_work *work = &linked->work.items[*index];
        uint32_t owner = o.ops[tpa_place_of(linked, work).op].owner;
        bool is_left_out = tpa_cost_of_op(linked, owner)->gemms_only && !o.may_multiply[work->kernel];
        if (!owner || o.ops[owner].unusable || is_left_out)
            continue;
        tpa_own_claim(linked, work)->owner = owner;
        owned.items[owned.count++] = *index;
    }
    tpa_release(o.ops);
    return owned;
}
