/* Summing the selected GPU events that have the same owners. */
#include "tpa/link/stages.h"

#include <assert.h>
#include <math.h>

enum { COUNTED_AS_OP = 1, COUNTED_AS_OWNER = 2 };

/* Sites in the order of their first events. */
typedef struct {
    tpa_arena *arena;
    tpa_pool *keys;
    TPA_VEC(tpa_site) list;
} site_set;

/* Each portion of the work numbers its sites its own way at first. */
typedef struct {
    tpa_linked *linked;
    pthread_mutex_t lock;                /* guards additions to the pool */
    uint32_t stand_ins[TPA_NO_OP_COUNT]; /* the ids of tpa_no_op_names */
    site_set sites[TPA_MOST_PORTIONS];
    tpa_portion work[TPA_MOST_PORTIONS];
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
    pthread_mutex_lock(&g->lock);
    uint32_t id = tpa_intern(g->linked->trace->strings, &args, sizeof args);
    pthread_mutex_unlock(&g->lock);
    return id;
}

static tpa_site_key key_of(gatherer *g, const tpa_work *work)
{
    const tpa_linked *linked = g->linked;
    const tpa_op_call *op = &linked->ops.items[work->place.op],
                      *owning = &linked->ops.items[tpa_owner_of(work)];
    uint32_t op_name = work->place.op ? op->name : g->stand_ins[tpa_why_no_op(work)];
    return (tpa_site_key){.kernel = work->kernel,
                          .device = linked->tracks[work->track].device,
                          .event_args = without_estimates(g, &work->event->span),
                          .op_name = op_name,
                          .owner_name = tpa_owner_of(work) ? owning->name : op_name,
                          .owner_args = owning->args,
                          .cost = work->owner ? owning->cost : 0,
                          .module_group = linked->modules.items[work->place.module].group[TPA_BY_TYPE],
                          .source = work->place.source,
                          .position = work->replay ? linked->positions[work - linked->work.items] : 0,
                          .phase = work->launch ? work->launch->phase : TPA_NO_PHASE,
                          .backward = work->launch && work->launch->backward,
                          .recomputed = work->launch && work->launch->recomputed,
                          .part = work->part};
}

static site_set new_set(tpa_arena *arena)
{
    return (site_set){arena, tpa_pool_new(arena)};
}

/* Returns the site's index plus one. */
static uint32_t add_to_site(site_set *sites, const tpa_site *part)
{
    uint32_t index = TPA_GROUP(sites->keys, part->key);
    if (index >= sites->list.count)
        TPA_PUSH(sites->arena, sites->list, (tpa_site){.key = part->key, .flop = NAN, .bytes = NAN});
    tpa_site *site = &sites->list.items[index];
    site->count += part->count;
    site->time += part->time;
    add_known(&site->flop, part->flop);
    add_known(&site->bytes, part->bytes);
    return index + 1;
}

static void gather_portion(void *context, tpa_portion portion)
{
    gatherer *g = context;
    const tpa_linked *linked = g->linked;
    site_set sites = new_set(tpa_arena_new());
    for (size_t i = portion.first; i < portion.end; i++) {
        const tpa_work *work = &linked->work.items[i];
        if (!tpa_is_work_selected(linked, work))
            continue;
        tpa_site alone = {key_of(g, work), .count = 1, .time = tpa_work_time(work),
                          .flop = tpa_work_flop(linked, work), .bytes = tpa_work_bytes(linked, work)};
        linked->selected.site_of[i] = add_to_site(&sites, &alone);
    }
    g->sites[portion.number] = sites;
    g->work[portion.number] = portion;
}

/* Gives the portion's events their final sites, and counts each op call at its first event. */
static void join_portion(const tpa_linked *linked, const site_set *own, tpa_portion portion, site_set *all,
                         uint8_t *counted)
{
    uint32_t *final_numbers = TPA_NEW(own->arena, uint32_t, own->list.count + 1);
    for (size_t i = 0; i < own->list.count; i++)
        final_numbers[i + 1] = add_to_site(all, &own->list.items[i]);
    for (size_t i = portion.first; i < portion.end; i++) {
        uint32_t number = linked->selected.site_of[i] = final_numbers[linked->selected.site_of[i]];
        if (!number)
            continue;
        const tpa_work *work = &linked->work.items[i];
        assert(number <= all->list.count);
        tpa_site *site = &all->list.items[number - 1];
        site->op_calls += first_time(counted, work->place.op, COUNTED_AS_OP);
        /* A call with a formula counts where that formula applies. */
        if (work->owner || !linked->ops.items[work->place.op].cost)
            site->owner_calls += first_time(counted, tpa_owner_of(work), COUNTED_AS_OWNER);
    }
}

void tpa_gather_sites(tpa_linked *linked)
{
    gatherer g = {linked, PTHREAD_MUTEX_INITIALIZER};
    for (tpa_no_op why = 0; why < TPA_NO_OP_COUNT; why++)
        g.stand_ins[why] = tpa_link_intern(linked, tpa_no_op_names[why]);
    size_t count = tpa_parallel_portions(linked->options->threads, linked->work.count, gather_portion, &g);
    site_set all = new_set(tpa_arena_new());
    uint8_t *counted = TPA_NEW(all.arena, uint8_t, linked->ops.count);
    for (size_t i = 0; i < count; i++) {
        join_portion(linked, &g.sites[i], g.work[i], &all, counted);
        tpa_arena_free(g.sites[i].arena);
    }
    TPA_APPEND(linked->arena, linked->selected.sites, all.list);
    tpa_arena_free(all.arena);
}
