/* Summing the selected GPU events that have the same owners. */
#include "tpa/link/stages.h"

#include <assert.h>
#include <math.h>

enum { COUNTED_AS_OP = 1, COUNTED_AS_OWNER = 2 };

typedef struct {
    tpa_linked *linked;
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

static tpa_site_key key_of(gatherer *g, const tpa_work *work)
{
    const tpa_linked *linked = g->linked;
    const tpa_op_call *op = &linked->ops.items[tpa_place_of(linked, work).op],
                      *owning = &linked->ops.items[tpa_owner_of(linked, work)];
    uint32_t op_name = tpa_place_of(linked, work).op ? op->name : g->stand_ins[tpa_why_no_op(linked, work)];
    return (tpa_site_key){
        .kernel = work->kernel,
        .device = linked->tracks[work->track].device,
        .event_args = without_estimates(g, &work->event->span),
        .op_name = op_name,
        .owner_name = tpa_owner_of(linked, work) ? owning->name : op_name,
        .owner_args = owning->args,
        .cost = tpa_claim_of(linked, work).owner ? owning->cost : 0,
        .module_group = linked->modules.items[tpa_place_of(linked, work).module].group[TPA_BY_TYPE],
        .source = tpa_place_of(linked, work).source,
        .position = tpa_replay_of(linked, work) ? linked->positions[work - linked->work.items] : 0,
        .phase = work->launch ? work->launch->phase : TPA_NO_PHASE,
        .backward = work->launch && work->launch->backward,
        .recomputed = work->launch && work->launch->recomputed,
        .part = work->part};
}

/* Sites are in the order of their first events, and an op call counts at its first event. */
void tpa_gather_sites(tpa_linked *linked)
{
    gatherer g = {linked};
    for (tpa_no_op why = 0; why < TPA_NO_OP_COUNT; why++)
        g.stand_ins[why] = tpa_link_intern(linked, tpa_no_op_names[why]);
    tpa_arena *scratch = tpa_arena_new();
    tpa_pool *keys = tpa_pool_new(scratch);
    uint8_t *counted = TPA_NEW(scratch, uint8_t, linked->ops.count);
    tpa_indices successors = {0}; /* by site: the one that followed it last, and mostly does again */
    uint32_t index = 0;
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        tpa_site_key key = key_of(&g, work);
        uint32_t before = index;
        index = successors.count ? successors.items[before] : 0;
        if (!successors.count || memcmp(&key, &linked->selected.sites.items[index].key, sizeof key) != 0)
            index = TPA_GROUP(keys, key);
        if (index >= successors.count) {
            TPA_PUSH(linked->arena, linked->selected.sites,
                     (tpa_site){.key = key, .flop = NAN, .bytes = NAN, .attainable = NAN});
            TPA_PUSH(scratch, successors, 0);
        }
        successors.items[before] = index;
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
