/* Each rank is blocked in its oldest call that cannot have finished, and waits there for the members that
 * have not reached it. At fault are those that others wait for and that wait for nobody, and those whose call
 * differs from the majority's. */
#include "hang_state.h"

#include "tpa/base/sort.h"
#include "tpa/schedule/rank_graph.h"

tpa_call_log tpa_call_log_new(tpa_arena *arena, const char *unit)
{
    return (tpa_call_log){arena, tpa_pool_new(arena), tpa_pool_new(arena), .unit = unit};
}

uint32_t tpa_log_form(tpa_call_log *log, tpa_call_form form)
{
    uint32_t index = TPA_GROUP(log->form_keys, form);
    if (index == log->forms.count)
        TPA_PUSH(log->arena, log->forms, form);
    return index;
}

tpa_rank_log *tpa_log_of_rank(tpa_call_log *log, uint32_t rank)
{
    while (rank >= log->ranks.count)
        TPA_PUSH(log->arena, log->ranks, (tpa_rank_log){0});
    return &log->ranks.items[rank];
}

static bool is_transfer(const tpa_hang *h, const tpa_logged_call *call)
{
    return tpa_form_in(h, call)->peer != TPA_NO_PEER;
}

static tpa_group_member *member_of(tpa_hang *h, uint32_t group, uint32_t rank)
{
    tpa_group_state *own = &h->groups[group];
    uint32_t place = tpa_map_get(&h->memberships, tpa_pair(group, rank));
    if (!place) {
        TPA_PUSH(h->arena, own->members, (tpa_group_member){rank, -1, INT64_MAX});
        tpa_map_put(&h->memberships, tpa_pair(group, rank), place = (uint32_t)own->members.count);
    }
    return &own->members.items[place - 1];
}

static void add_listed_members(tpa_hang *h, uint32_t group)
{
    const tpa_logged_group *logged = &h->log->groups.items[group];
    h->groups[group] =
        (tpa_group_state){.first = INT64_MAX, .last = -1, .all_reached = INT64_MAX, .mismatch = INT64_MAX};
    TPA_EACH (rank, logged->ranks)
        member_of(h, group, *rank);
    for (uint32_t rank = 0; logged->is_world && !logged->ranks.count && rank < h->log->ranks.count; rank++)
        member_of(h, group, rank);
}

static tpa_hang_cause difference(const tpa_hang *h, const tpa_logged_call *a, const tpa_logged_call *b)
{
    const tpa_call_form *x = tpa_form_in(h, a), *y = tpa_form_in(h, b);
    if (x->kind != y->kind)
        return TPA_OTHER_COLLECTIVE;
    if (x->dtype && y->dtype && x->dtype != y->dtype)
        return TPA_OTHER_TYPE;
    return a->size >= 0 && b->size >= 0 && a->size != b->size ? TPA_OTHER_SIZE : TPA_NO_FAULT;
}

/* Calls are aligned by their numbers within each group, as ranks keep different stretches of their past. */
static void survey_calls(tpa_hang *h)
{
    tpa_map places = {.arena = h->arena};
    TPA_VEC(const tpa_logged_call *) firsts = {0};
    for (uint32_t rank = 0; rank < h->log->ranks.count; rank++) {
        TPA_EACH (call, h->log->ranks.items[rank].calls) {
            uint32_t index = tpa_form_in(h, call)->group;
            tpa_group_state *group = &h->groups[index];
            tpa_group_member *member = member_of(h, index, rank);
            /* The calls of a batch share a number, and its first stands for them. */
            if (is_transfer(h, call) || call->sequence <= member->last)
                continue;
            member->last = call->sequence;
            group->first = tpa_min(group->first, call->sequence);
            group->last = tpa_max(group->last, call->sequence);
            if (call->state == TPA_CALL_DONE)
                continue;
            uint32_t place = tpa_map_get(&places, tpa_pair(index, call->sequence));
            if (!place || place > firsts.count) {
                TPA_PUSH(h->arena, firsts, call);
                tpa_map_put(&places, tpa_pair(index, call->sequence), (uint32_t)firsts.count);
            } else if (difference(h, firsts.items[place - 1], call)) {
                group->mismatch = tpa_min(group->mismatch, call->sequence);
            }
        }
    }
}

/* Where members are told from the calls, one that left no dump shows only in a group that is smaller than its
 * like. */
static void survey_groups(tpa_hang *h)
{
    const tpa_call_log *log = h->log;
    size_t *largest = TPA_NEW(h->arena, size_t, tpa_pool_count(log->texts));
    bool is_any_absent = false;
    TPA_EACH (rank, log->ranks)
        is_any_absent |= !rank->is_present;
    for (size_t i = 0; i < log->groups.count; i++)
        if (h->groups[i].members.count > largest[log->groups.items[i].description])
            largest[log->groups.items[i].description] = h->groups[i].members.count;
    for (size_t i = 0; i < log->groups.count; i++) {
        tpa_group_state *group = &h->groups[i];
        const tpa_logged_group *logged = &log->groups.items[i];
        bool is_lone = group->members.count == 1,
             is_small = group->members.count < largest[logged->description];
        /* The highest rank leaves no gap in the numbers, so without one it takes both signs. */
        group->lacks_a_member = !logged->ranks.count && !logged->is_world &&
                                (is_any_absent ? is_lone || is_small : is_lone && is_small);
        TPA_EACH (member, group->members) {
            const tpa_rank_log *rank = &log->ranks.items[member->rank];
            group->lacks_a_member |= !rank->is_present;
            if (rank->is_present && (member->last >= 0 || !rank->has_forgotten))
                group->all_reached = tpa_min(group->all_reached, member->last);
        }
        group->lacks_a_member &= log->expects_all_ranks;
    }
}

static bool blocks(const tpa_hang *h, const tpa_logged_call *call, bool is_last)
{
    if (call->state != TPA_CALL_RETIRED || is_transfer(h, call))
        return call->state > TPA_CALL_RETIRED;
    const tpa_group_state *group = &h->groups[tpa_form_in(h, call)->group];
    /* It may have timed out on a member without a dump, unless others have gone on to the next. */
    return call->sequence > group->all_reached || call->sequence == group->mismatch ||
           (is_last && group->lacks_a_member && call->sequence == group->last);
}

/* -1 when the group's members are not known. */
static int64_t peer_of(const tpa_hang *h, const tpa_logged_call *call)
{
    const tpa_call_form *form = tpa_form_in(h, call);
    const tpa_logged_group *group = &h->log->groups.items[form->group];
    if ((size_t)form->peer < group->ranks.count)
        return group->ranks.items[form->peer];
    return group->is_world && (size_t)form->peer < h->log->ranks.count ? form->peer : -1;
}

static void block_rank(tpa_hang *h, uint32_t rank, tpa_pool *site_keys)
{
    const tpa_rank_log *log = &h->log->ranks.items[rank];
    tpa_rank_state *own = &h->ranks[rank];
    TPA_EACH (call, log->calls) {
        if (!own->blocked_in && blocks(h, call, call == &TPA_LAST(log->calls)))
            own->blocked_in = call;
        if (own->blocked_in && !is_transfer(h, call) && call->state != TPA_CALL_DONE) {
            tpa_group_member *member = member_of(h, tpa_form_in(h, call)->group, rank);
            member->first_open = tpa_min(member->first_open, call->sequence);
        }
    }
    if (!own->blocked_in)
        return;
    int64_t key[] = {tpa_form_in(h, own->blocked_in)->group, own->blocked_in->sequence, -1};
    if (is_transfer(h, own->blocked_in)) {
        key[1] = tpa_min(rank, peer_of(h, own->blocked_in));
        key[2] = tpa_max(rank, peer_of(h, own->blocked_in));
    }
    own->site = TPA_GROUP(site_keys, key) + 1;
    if (own->site - 1 >= h->sites.count)
        TPA_PUSH(h->arena, h->sites, (tpa_hang_site){own->blocked_in});
    TPA_PUSH(h->arena, h->sites.items[own->site - 1].blocked, rank);
}

/* For a rank that lists no call of the group. Its counts name no group, so one must fit by its value. */
static bool seems_to_have_passed(const tpa_rank_log *rank, int64_t sequence, int64_t last)
{
    bool has_passed = false;
    TPA_EACH (count, rank->counts) {
        if (count->enqueued == sequence - 1)
            return false;
        has_passed |= count->completed >= sequence && count->completed <= last;
    }
    return has_passed && rank->has_forgotten;
}

static void find_awaited(tpa_hang *h, tpa_hang_site *site)
{
    uint32_t number = (uint32_t)(site - h->sites.items) + 1;
    if (is_transfer(h, site->call)) {
        int64_t peer = peer_of(h, site->call);
        if (peer >= 0 && h->ranks[peer].site != number)
            TPA_PUSH(h->arena, site->awaited, peer);
        return;
    }
    const tpa_group_state *group = &h->groups[tpa_form_in(h, site->call)->group];
    int64_t sequence = site->call->sequence;
    TPA_EACH (member, group->members) {
        if (h->ranks[member->rank].site == number)
            continue;
        bool has_passed =
            member->last < 0 ? seems_to_have_passed(&h->log->ranks.items[member->rank], sequence, group->last)
                             : member->last >= sequence && member->first_open > sequence;
        site->someone_passed |= has_passed;
        if (!has_passed)
            TPA_PUSH(h->arena, site->awaited, member->rank);
    }
    TPA_SORT(site->awaited, tpa_by_leading_integer, NULL);
}

static const tpa_logged_call *call_at(const tpa_hang *h, uint32_t rank, uint32_t group, int64_t sequence)
{
    TPA_EACH (call, h->log->ranks.items[rank].calls)
        if (call->sequence == sequence && tpa_form_in(h, call)->group == group && !is_transfer(h, call))
            return call;
    return NULL;
}

typedef struct {
    const tpa_logged_call *call;
    size_t count;
} vote;

/* Without a majority, all that differ from another are named. */
static void blame_minority(tpa_hang *h, uint32_t index)
{
    const tpa_group_state *group = &h->groups[index];
    const tpa_logged_call **calls = tpa_alloc(h->arena, group->members.count, sizeof(void *));
    TPA_VEC(vote) votes = {0};
    for (size_t i = 0; i < group->members.count; i++) {
        calls[i] = call_at(h, group->members.items[i].rank, index, group->mismatch);
        size_t at = 0;
        while (calls[i] && at < votes.count && difference(h, votes.items[at].call, calls[i]))
            at++;
        if (calls[i] && at == votes.count)
            TPA_PUSH(h->arena, votes, (vote){calls[i]});
        if (calls[i])
            votes.items[at].count++;
    }
    size_t most = 0;
    TPA_EACH (own, votes)
        most = own->count > most ? own->count : most;
    TPA_EACH (usual, votes) {
        for (size_t i = 0; usual->count == most && i < group->members.count; i++) {
            tpa_rank_state *rank = &h->ranks[group->members.items[i].rank];
            if (!calls[i] || rank->cause || !difference(h, calls[i], usual->call))
                continue;
            rank->cause = difference(h, calls[i], usual->call);
            rank->odd_call = calls[i];
            rank->usual_call = usual->call;
        }
    }
}

/* A site that waits for no victim says most about where a rank was due; then the one that holds most ranks.
 */
static size_t weight_of(const tpa_hang *h, const tpa_hang_site *site)
{
    TPA_EACH (rank, site->awaited)
        if (h->ranks[*rank].blocked_in)
            return site->blocked.count;
    return site->blocked.count + h->log->ranks.count;
}

static void blame_awaited(tpa_hang *h)
{
    size_t *weights = TPA_NEW(h->arena, size_t, h->sites.count + 1);
    for (uint32_t number = 1; number <= h->sites.count; number++) {
        const tpa_hang_site *site = &h->sites.items[number - 1];
        weights[number] = weight_of(h, site);
        TPA_EACH (rank, site->awaited) {
            tpa_rank_state *own = &h->ranks[*rank];
            if (weights[number] > weights[own->awaited_at])
                own->awaited_at = number;
            if (own->blocked_in || own->cause)
                continue;
            if (h->log->ranks.items[*rank].is_present)
                own->cause = TPA_NEVER_ARRIVED;
            else if (h->log->expects_all_ranks)
                own->cause = TPA_NO_DUMP_LEFT;
        }
    }
}

/* All have called it, yet a rank has not finished what others have, or not started what others have. */
static void blame_stuck(tpa_hang *h, const tpa_hang_site *site)
{
    if (site->awaited.count || h->groups[tpa_form_in(h, site->call)->group].mismatch <= site->call->sequence)
        return;
    bool someone_started = false;
    TPA_EACH (rank, site->blocked)
        someone_started |= h->ranks[*rank].blocked_in->state == TPA_CALL_STARTED;
    TPA_EACH (rank, site->blocked) {
        tpa_rank_state *own = &h->ranks[*rank];
        bool is_stuck = someone_started && !site->someone_passed ? own->blocked_in->state == TPA_CALL_QUEUED
                                                                 : site->someone_passed;
        if (is_stuck && !own->cause && own->blocked_in->state != TPA_CALL_RETIRED)
            own->cause = TPA_STUCK;
    }
}

static double share_present(const tpa_hang_site *site)
{
    return (double)site->blocked.count / (double)(site->blocked.count + site->awaited.count);
}

/* NULL when the site waits for no blocked rank. */
static const tpa_hang_site *next_site(const tpa_hang *h, const tpa_hang_site *site)
{
    TPA_EACH (rank, site->awaited)
        if (h->ranks[*rank].site)
            return &h->sites.items[h->ranks[*rank].site - 1];
    return NULL;
}

/* Ranks wait for each other in a circle. At fault are those that went where fewest of their group did. */
static void blame_circle(tpa_hang *h)
{
    bool *is_seen = TPA_NEW(h->arena, bool, h->sites.count);
    const tpa_hang_site *start = NULL;
    TPA_EACH (site, h->sites)
        start = start || !next_site(h, site) ? start : site;
    for (; start && !is_seen[start - h->sites.items]; start = next_site(h, start))
        is_seen[start - h->sites.items] = true;
    if (!start)
        return;
    double least = share_present(start);
    for (const tpa_hang_site *site = next_site(h, start); site != start; site = next_site(h, site))
        least = share_present(site) < least ? share_present(site) : least;
    const tpa_hang_site *site = start;
    do {
        TPA_EACH (rank, site->blocked)
            if (share_present(site) == least && h->ranks[*rank].awaited_at)
                h->ranks[*rank].cause = TPA_OTHER_ORDER;
        site = next_site(h, site);
    } while (site != start);
}

static void blame(tpa_hang *h)
{
    for (uint32_t group = 0; group < h->log->groups.count; group++)
        if (h->groups[group].mismatch < INT64_MAX)
            blame_minority(h, group);
    blame_awaited(h);
    TPA_EACH (site, h->sites)
        blame_stuck(h, site);
    for (size_t rank = 0; rank < h->log->ranks.count; rank++)
        if (h->ranks[rank].cause)
            return;
    blame_circle(h);
}

void tpa_diagnose_hang(const tpa_call_log *log, bool lists_groups, tpa_report *report)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_hang h = {log, arena, TPA_NEW(arena, tpa_group_state, log->groups.count),
                  TPA_NEW(arena, tpa_rank_state, log->ranks.count), .memberships.arena = arena};
    for (uint32_t group = 0; group < log->groups.count; group++)
        add_listed_members(&h, group);
    survey_calls(&h);
    survey_groups(&h);
    tpa_pool *site_keys = tpa_pool_new(arena);
    for (uint32_t rank = 0; rank < log->ranks.count; rank++)
        block_rank(&h, rank, site_keys);
    TPA_EACH (site, h.sites)
        find_awaited(&h, site);
    blame(&h);
    tpa_add_hang_tables(&h, report);
    if (lists_groups)
        tpa_add_dumped_groups(&h, report);
    tpa_arena_free(arena);
}
