/* Deciding which op owns each event's arithmetic, and sharing it out so that it is counted once. */
#include "costs_lookup.h"

#include "tpa/model/user_formulas.h"

#include <math.h>

enum {
    /* Levels above a launch at which a formula is sought. aten::linear is two above its kernel's op. */
    FURTHEST_OWNER = 8,
    /* How many times faster than memory the last cache is, at most. */
    MOST_CACHE_GAIN = 4,
};

/* An op's work goes to its events of the highest grade. */
typedef enum { NO_EVENT, TRANSFER, HELPER_KERNEL, WORKING_KERNEL } grade;

typedef struct {
    uint32_t main;  /* among its own events: an index plus one, or 0 when it has none */
    uint32_t owner; /* of those events */
    uint32_t share; /* if it owns any: an index among the op_shares plus one */
    uint8_t product_count;
    bool may_have_cost; /* it, or an op around it */
    bool is_users;      /* it, or an op around it, has a formula of the user's */
    bool modelled_below, matrix_below, attention_below;
    bool unusable; /* its formula would count work twice, or work that the trace lacks */
} op_state;

/* What an owner has yet to hand to its events. */
typedef struct {
    int64_t time_left;
    double flop_left, bytes_left;
    uint32_t device;
    grade best_grade;
} op_share;

typedef struct {
    tpa_linked *linked;
    tpa_arena *scratch;
    tpa_cost_lookup *lookup;
    const bool *may_multiply; /* by kernel */
    op_state *ops;
    TPA_VEC(op_share) shares;
    tpa_indices candidates; /* the work of the ops that may have a cost */
} ownership;

static grade grade_of(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_kernel *kernel = tpa_kernel_of(linked, work);
    if (kernel->kind != TPA_KERNEL)
        return TRANSFER;
    return kernel->is_helper ? HELPER_KERNEL : WORKING_KERNEL;
}

static const tpa_cost *cost_of_op(const tpa_linked *linked, uint32_t op)
{
    return &linked->costs.items[linked->ops.items[op].cost].cost;
}

/* Makes `candidate` the main event if it has a higher grade, else if only it multiplies, else if longer. Of
 * two expert GEMMs the first stays, since its name tells more. */
static void consider_as_main(const ownership *o, uint32_t candidate, uint32_t *main)
{
    if (!candidate)
        return;
    const tpa_work *work = &o->linked->work.items[candidate - 1];
    const tpa_work *held = *main ? &o->linked->work.items[*main - 1] : work;
    int order = TPA_ORDER(grade_of(o->linked, work), grade_of(o->linked, held));
    if (!order)
        order = TPA_ORDER(o->may_multiply[work->kernel], o->may_multiply[held->kernel]);
    if (!order && tpa_kernel_of(o->linked, held)->family != TPA_FAMILY_MOE)
        order = TPA_ORDER(tpa_work_time(work), tpa_work_time(held));
    if (!*main || order > 0)
        *main = candidate;
}

static void clear_ops(void *ops, tpa_portion portion)
{
    memset((op_state *)ops + portion.first, 0, (portion.end - portion.first) * sizeof(op_state));
}

/* Built-in formulas need an op's args, which many recordings leave out. */
static void survey_ops(ownership *o)
{
    const tpa_linked *linked = o->linked;
    bool has_user_formulas = tpa_user_formula_count(linked->options->formulas) != 0;
    o->ops = tpa_resize(o->scratch, NULL, linked->ops.count, sizeof(op_state));
    tpa_parallel_portions(linked->options->threads, linked->ops.count, clear_ops, o->ops);
    for (size_t i = 1; i < linked->ops.count; i++) {
        const tpa_op_call *op = &linked->ops.items[i];
        o->ops[i].may_have_cost = has_user_formulas || op->args || o->ops[op->parent].may_have_cost;
    }
}

static void survey_work(ownership *o)
{
    TPA_EACH (work, o->linked->work) {
        if (!o->ops[work->place.op].may_have_cost)
            continue;
        TPA_PUSH(o->scratch, o->candidates, (uint32_t)(work - o->linked->work.items));
        op_state *state = &o->ops[work->place.op];
        consider_as_main(o, (uint32_t)(work - o->linked->work.items) + 1, &state->main);
        bool is_product = o->may_multiply[work->kernel] && grade_of(o->linked, work) == WORKING_KERNEL;
        if (is_product && state->product_count < UINT8_MAX)
            state->product_count++;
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
    tpa_op_work work = {&o->linked->work.items[o->ops[op].main - 1], o->ops[op].product_count};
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
    if (cost->is_attention && cost->products_only)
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
        const tpa_cost *cost = cost_of_op(linked, i);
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

/* Holds a guess at the bytes against the time that they took. False when the guess cannot be right. */
static bool fit_to_time(const tpa_cost *cost, const tpa_gpu *gpu, op_share *share)
{
    if (!cost->approximate || !gpu)
        return true;
    double possible = floor(gpu->gb_per_s * (double)share->time_left);
    /* Fewer experts ran than even routing would reach. */
    if (cost->least_bytes > 0 && share->bytes_left > possible)
        share->bytes_left = fmax(possible, cost->least_bytes);
    /* Beyond what any cache explains, the guess counts a table that is only indexed. */
    return !(share->bytes_left > MOST_CACHE_GAIN * possible);
}

/* The extra nanosecond gives events of no length a share too. */
static int64_t weight_of(const tpa_work *work)
{
    return tpa_work_time(work) + 1;
}

static op_share *share_of(const ownership *o, uint32_t op)
{
    return &o->shares.items[o->ops[op].share - 1];
}

static void choose_owner(ownership *o, tpa_work *work)
{
    const tpa_linked *linked = o->linked;
    uint32_t owner = o->ops[work->place.op].owner;
    const tpa_cost *cost = cost_of_op(linked, owner);
    if (!owner || o->ops[owner].unusable || (cost->products_only && !o->may_multiply[work->kernel]))
        return;
    work->owner = owner;
    if (!o->ops[owner].share) {
        TPA_PUSH(o->scratch, o->shares, (op_share){.flop_left = cost->flop, .bytes_left = cost->bytes});
        o->ops[owner].share = (uint32_t)o->shares.count;
    }
    op_share *share = share_of(o, owner);
    grade own = grade_of(linked, work);
    share->device = linked->tracks[work->track].device;
    if (own > share->best_grade) {
        share->best_grade = own;
        share->time_left = 0;
    }
    if (own == share->best_grade)
        share->time_left += weight_of(work);
}

/* An op keeps its cost only if it owns events, and the cost fits their time. */
static void check_costs(void *context, tpa_portion portion)
{
    const ownership *o = context;
    const tpa_linked *linked = o->linked;
    for (uint32_t i = (uint32_t)portion.first; i < portion.end; i++) {
        op_share *share = o->ops[i].share ? share_of(o, i) : NULL;
        if (!share || !fit_to_time(cost_of_op(linked, i), linked->devices.items[share->device].gpu, share))
            linked->ops.items[i].cost = 0;
    }
}

/* Whole numbers in proportion to time; the last event takes what is left. */
static double take_share(double *left, int64_t time, int64_t time_left)
{
    double share = time == time_left ? *left : round(*left * (double)time / (double)time_left);
    *left -= share;
    return share;
}

uint32_t tpa_add_share(tpa_linked *linked, tpa_share share)
{
    /* An op with several kernels splits its cost differently each time. Past this many, nearly all are such.
     */
    enum { MOST_REMEMBERED = 1 << 14 };
    uint64_t bits[2], held[2];
    memcpy(bits, &share, sizeof bits);
    uint64_t key = tpa_mix(bits[0], bits[1]);
    uint32_t known = tpa_map_get(&linked->share_numbers, key);
    memcpy(held, &linked->shares.items[known], sizeof held);
    if (held[0] == bits[0] && held[1] == bits[1])
        return known;
    if (linked->share_numbers.count < MOST_REMEMBERED)
        tpa_map_put(&linked->share_numbers, key, (uint32_t)linked->shares.count);
    TPA_PUSH(linked->arena, linked->shares, share);
    return (uint32_t)linked->shares.count - 1;
}

static void give_share(const ownership *o, tpa_work *work)
{
    tpa_linked *linked = o->linked;
    if (!linked->ops.items[work->owner].cost) {
        work->owner = 0;
        return;
    }
    op_share *share = share_of(o, work->owner);
    if (grade_of(linked, work) != share->best_grade)
        return;
    double flop = take_share(&share->flop_left, weight_of(work), share->time_left);
    double bytes = take_share(&share->bytes_left, weight_of(work), share->time_left);
    share->time_left -= weight_of(work);
    if (tpa_kernel_of(linked, work)->crosses_bus && work->event->bytes >= 0)
        bytes = (double)work->event->bytes;
    work->share = tpa_add_share(linked, (tpa_share){work->event->kind == TPA_KERNEL ? flop : NAN, bytes});
}

void tpa_share_costs(tpa_linked *linked)
{
    linked->share_numbers.arena = linked->arena;
    TPA_PUSH(linked->arena, linked->shares, (tpa_share){NAN, NAN});
    TPA_PUSH(linked->arena, linked->costs, (tpa_op_cost){.cost = {.flop = NAN, .bytes = NAN}});
    tpa_arena *scratch = tpa_arena_new();
    ownership o = {linked, scratch, tpa_cost_lookup_new(scratch, linked),
                   find_multiplying_kernels(scratch, linked)};
    apply_formulas(&o);
    TPA_EACH (index, o.candidates)
        choose_owner(&o, &linked->work.items[*index]);
    tpa_parallel_portions(linked->options->threads, linked->ops.count, check_costs, &o);
    TPA_EACH (index, o.candidates)
        give_share(&o, &linked->work.items[*index]);
    tpa_arena_free(scratch);
}
