/* The tokens of a generate loop. Each is sampled, and the next pass embeds it and norms that, with no GEMM
 * between. This needs no more layers than one, and holds while a growing context changes the kernels. A
 * router also picks and gathers, but then its experts multiply. */
#include "parts_roles.h"
#include "step_rounds.h"

/* A longer context splits attention into more kernels, and routing changes how many experts run. */
static const double length_tolerance = 0.35;
/* Of the events from the first token to the last, the share in rounds of the usual length. With less, those
 * are a draft model's. */
static const double least_coverage = 0.6;

enum {
    MULTIPLYING_ROLES = TPA_ROLES(GEMM) | TPA_ROLES(EXPERTS) | TPA_ROLES(CONVOLUTION) | TPA_ROLES(ATTENTION)
};

bool tpa_begins_pass(const tpa_sequence *s, size_t position)
{
    enum { MOST_BEFORE_NORM = 64 }; /* masks and positions; the limit keeps the search linear */
    if (!tpa_plays(s, position, TPA_ROLES(GATHER)))
        return false;
    for (size_t i = position + 1;
         i < s->events.count && i <= position + MOST_BEFORE_NORM && !tpa_plays(s, i, MULTIPLYING_ROLES); i++)
        if (tpa_plays(s, i, TPA_NORM_ROLES))
            return true;
    return false;
}

/* Where the passes begin that a sampler leads up to, after the first pass that ends in one. The last cut is
 * the end of the last pass. */
static tpa_indices find_cuts(const tpa_sequence *s)
{
    tpa_indices cuts = {0};
    uint32_t first_pass = 0, end = 0;
    bool is_sampled = false, has_begun = false;
    for (uint32_t i = 0; i < s->events.count; i++) {
        if (tpa_plays(s, i, MULTIPLYING_ROLES | TPA_ROLES(SAMPLING)))
            is_sampled = tpa_plays(s, i, TPA_ROLES(SAMPLING));
        end = is_sampled ? i + 1 : end;
        if ((!is_sampled && has_begun) || !tpa_begins_pass(s, i))
            continue;
        if (is_sampled && !cuts.count)
            TPA_PUSH(s->arena, cuts, first_pass);
        if (is_sampled)
            TPA_PUSH(s->arena, cuts, i);
        else
            first_pass = i;
        is_sampled = false;
        has_begun = true;
    }
    if (cuts.count)
        TPA_PUSH(s->arena, cuts, end > TPA_LAST(cuts) ? end : (uint32_t)s->events.count);
    return cuts;
}

/* The events that lead up to the first embedding lead up to the others too, as the inputs' copies do. */
static void include_inputs(const tpa_sequence *s, tpa_indices cuts)
{
    uint32_t first = cuts.items[0];
    for (size_t i = cuts.count - 1; i-- > 1;) {
        uint32_t lead = 0, *cut = &cuts.items[i];
        while (lead<first && * cut - lead - 1> cut[-1] &&
               !tpa_plays(s, *cut - lead - 1, TPA_ROLES(SAMPLING)) &&
               s->events.items[*cut - lead - 1]->kernel == s->events.items[first - lead - 1]->kernel)
            lead++;
        *cut -= lead;
        cuts.items[0] -= i == 1 ? lead : 0;
    }
}

tpa_steps tpa_find_tokens(tpa_arena *arena, const tpa_sequence *s)
{
    tpa_indices cuts = find_cuts(s);
    tpa_anchor tokens = {(int64_t)cuts.count, cuts.items};
    if (cuts.count <= TPA_FEWEST_ROUNDS || !tpa_has_even_rounds(s, &tokens, length_tolerance) ||
        (double)tokens.covered < least_coverage * (TPA_LAST(cuts) - cuts.items[0]))
        return (tpa_steps){0};
    include_inputs(s, cuts);
    return tpa_steps_between(arena, s, cuts, "sampled tokens");
}

/* Most traces have no sampler, and need not be put in order. */
static bool has_sampler(tpa_arena *arena, const tpa_linked *linked)
{
    const uint8_t *roles = tpa_roles_of_kernels(arena, linked);
    for (size_t i = 0; i < linked->kernels.count; i++)
        if (roles[i] == TPA_ROLE_SAMPLING)
            return true;
    return false;
}

tpa_steps tpa_steps_by_tokens(tpa_arena *arena, tpa_linked *linked)
{
    if (!has_sampler(arena, linked))
        return (tpa_steps){0};
    tpa_sequence s = tpa_sequence_events(linked);
    tpa_steps steps = tpa_find_tokens(arena, &s);
    tpa_arena_free(s.arena);
    return steps;
}
