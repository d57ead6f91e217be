/* Summing the selected GPU events that have the same owners. */
#include "tpa/link/stages.h"

#include <assert.h>
#include <math.h>

enum { COUNTED_AS_OP = 1, COUNTED_AS_OWNER = 2 };

/* The sites of a step fit, and the guesses stay in the second cache. */
enum { GUESS_COUNT = 1 << 14 };

typedef struct {
    tpa_linked *linked;
    tpa_pool *keys;
    uint32_t *guesses;                   /* by a cheap hash of a key: the last site that had it */
    uint32_t stand_ins[TPA_NO_OP_COUNT]; /* the ids of tpa_no_op_names */
} gatherer;

static void add_known(double *sum, double value)
{
    if (!isnan(value))
        *sum = isnan(*sum) ? value : *sum + value;
}

static bool first_time(uint8_t *counted, uint32_t op, uint8_t role)
{
    bool first = op && !(counted[op] & role);
    counted[op] |= role;
    return first;
}

/* The estimates that tpa augment wrote differ from run to run of a kernel, and would split its site. */
static uint32_t without_estimates(gatherer *g, const tpa_span *event)
{
    if (!tpa_arg_id(g->linked->trace, event, TPA_ARG_COST_SOURCE))
        return event->args;
    tpa_args args = *(const tpa_args *)tpa_text_of(g->linked, event->args);
    args.text[TPA_ARG_FLOP] = args.text[TPA_ARG_GIGABYTES] = args.text[TPA_ARG_COST_SOURCE] = 0;
    return tpa_intern(g->linked->trace->strings, &args, sizeof args);
}

static inline tpa_site_key key_of(gatherer *g, const tpa_work *work)
{
    const tpa_linked *linked = g->linked;
    tpa_place place = tpa_place_of(linked, work);
    uint32_t owner = tpa_owner_of(linked, work);
    const tpa_op_call *owning = &linked->ops.items[owner];
    uint32_t op_name =
        place.op ? linked->ops.items[place.op].name : g->stand_ins[tpa_why_no_op(linked, work)];
    return (tpa_site_key){
        .kernel = work->kernel,
        .device = linked->tracks[work->track].device,
        .event_args = without_estimates(g, &work->event->span),
        .op_name = op_name,
        .owner_name = owner ? owning->name : op_name,
        .owner_args = owning->args,
        .cost = tpa_claim_of(linked, work).owner ? owning->cost : 0,
        .module_group = linked->modules.items[place.module].group[TPA_BY_TYPE],
        .source = place.source,
        .position = tpa_replay_of(linked, work) ? linked->positions[tpa_work_index(linked, work)] : 0,
        .phase = tpa_phase_of_work(work),
        .backward = work->launch && work->launch->backward,
        .recomputed = work->launch && work->launch->recomputed,
        .part = work->part};
}

/* Returns the event's site, which may be new. */
static uint32_t find_site(gatherer *g, const tpa_work *work)
{
    tpa_selected *selected = &g->linked->selected;
    tpa_site_key key = key_of(g, work);
    uint32_t *guess = &g->guesses[tpa_mix(tpa_pair(key.kernel + key.source, key.event_args + key.owner_args),
                                          tpa_pair(key.module_group + key.position, key.op_name)) %
                                  GUESS_COUNT];
    if (*guess >= selected->sites.count || memcmp(&key, &selected->sites.items[*guess].key, sizeof key) != 0)
        *guess = TPA_GROUP(g->keys, key);
    if (*guess == selected->sites.count)
        TPA_PUSH(g->linked->arena, selected->sites,
                 (tpa_site){.key = key, .flop = NAN, .bytes = NAN, .attainable = NAN});
    return *guess;
}

/* Sites are in the order of their first events, and an op call counts at its first event. */
void tpa_gather_sites(tpa_linked *linked)
{
    tpa_arena *scratch = tpa_arena_new();
    gatherer g = {linked, tpa_pool_new(scratch), TPA_NEW(scratch, uint32_t, GUESS_COUNT)};
    for (tpa_no_op why = 0; why < TPA_NO_OP_COUNT; why++)
        g.stand_ins[why] = tpa_link_intern(linked, tpa_no_op_names[why]);

    uint8_t *counted = TPA_NEW(scratch, uint8_t, linked->ops.count);
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        uint32_t index = find_site(&g, work);
        linked->selected.site_of[work - linked->work.items] = index + 1;
        tpa_site *site = &linked->selected.sites.items[index];
        site->count++;
        site->time += tpa_work_time(work);
        add_known(&site->flop, tpa_work_flop(linked, work));
        add_known(&site->bytes, tpa_work_bytes(linked, work));
        add_known(&site->attainable, tpa_work_attainable(linked, work));
        site->op_calls += first_time(counted, tpa_place_of(linked, work).op, COUNTED_AS_OP);
        bool is_new_call = false;
        /* A call with a formula counts where that formula applies. */
        if (tpa_claim_of(linked, work).owner || !linked->ops.items[tpa_place_of(linked, work).op].cost)
            is_new_call = first_time(counted, tpa_owner_of(linked, work), COUNTED_AS_OWNER);
        site->owner_calls += is_new_call;
        if (tpa_is_in_main_step(linked, work)) {
            site->main_count++;
            site->main_time += tpa_work_time(work);
            site->main_calls += is_new_call;
        }
    }
    tpa_arena_free(scratch);
}
