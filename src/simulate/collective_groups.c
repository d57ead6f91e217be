/* Collectives that name no group. Separate groups issue the same calls, so only their times show who met
 * whom. Each kind is judged apart: a rank may reduce in one group, and gather in another. */
#include "collective_members.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <stdlib.h>

enum {
    MOST_SAMPLES = 64,      /* calls that are compared: enough for a median, and quick with many groups */
    END_SCATTER = 100000,   /* ns: ranks leave a collective this far apart even on one clock */
    ONE_HOST_SKEW = 1000000 /* ns: the clocks of one host's GPUs were seen to differ by a quarter of this */
};

/* A few calls may miss each other, as a clock drifts or is set. */
static const double least_met_share = 0.75;

typedef TPA_VEC(tpa_indices) partition; /* groups, as positions among the members */

typedef struct {
    const tpa_collective_kind *kind;
    partition groups;
} kind_groups;

typedef struct {
    tpa_joined_run *run;
    tpa_arena *arena;
    tpa_members members;
    const char **hosts; /* by rank; NULL where unknown */
    int64_t world_size;
    bool has_subgroups; /* the run names a group of several ranks, but not all */
    TPA_VEC(kind_groups) known;
} grouper;

static const tpa_collective_kind *kind_at(const grouper *g, size_t position)
{
    return tpa_kind_of_form(tpa_form_of(g->run, g->members.items[0].calls.items[position]));
}

/* Positions among each member's calls. A kind whose ranks need not meet is judged by all the others. */
static tpa_indices sample_calls(const grouper *g, const tpa_collective_kind *kind)
{
    tpa_indices all = {0}, samples = {0};
    for (uint32_t i = 0; i < g->members.items[0].calls.count; i++)
        if (kind->ends_together ? kind_at(g, i) == kind : kind_at(g, i)->ends_together)
            TPA_PUSH(g->arena, all, i);
    for (size_t i = 0; i < all.count; i += all.count / MOST_SAMPLES + 1)
        TPA_PUSH(g->arena, samples, all.items[i]);
    return samples;
}

static tpa_period time_at(const grouper *g, const tpa_member *member, uint32_t position)
{
    return tpa_time_of_call(g->run, member->calls.items[position]);
}

/* Whether their calls run at the same time, give or take `slack`, if b's clock is ahead by `lead`. */
static bool calls_meet(const grouper *g, const tpa_member *a, const tpa_member *b, tpa_indices samples,
                       int64_t lead, int64_t slack)
{
    double met = 0;
    TPA_EACH (position, samples) {
        tpa_period x = time_at(g, a, *position), y = time_at(g, b, *position);
        met += y.start - lead <= x.end + slack && x.start <= y.end - lead + slack;
    }
    return met >= least_met_share * (double)samples.count;
}

static bool share_group(const grouper *g, const tpa_member *a, const tpa_member *b, tpa_indices samples)
{
    if (g->world_size <= 2)
        return true;
    if (!samples.count)
        return !g->has_subgroups;
    int64_t differences[MOST_SAMPLES];
    for (size_t i = 0; i < samples.count; i++)
        differences[i] = time_at(g, b, samples.items[i]).end - time_at(g, a, samples.items[i]).end;
    int64_t lead = tpa_median(differences, samples.count);
    if (g->has_subgroups)
        return llabs(lead) <= END_SCATTER && calls_meet(g, a, b, samples, 0, 0);
    bool shares_host = g->hosts[a->rank] && tpa_equal(g->hosts[a->rank], g->hosts[b->rank]);
    return (!shares_host || llabs(lead) <= ONE_HOST_SKEW) && calls_meet(g, a, b, samples, lead, END_SCATTER);
}

static partition groups_of(grouper *g, const tpa_collective_kind *kind)
{
    TPA_EACH (known, g->known)
        if (known->kind == kind)
            return known->groups;
    tpa_indices samples = sample_calls(g, kind);
    const tpa_member *members = g->members.items;
    partition groups = {0};
    for (uint32_t i = 0; i < g->members.count; i++) {
        size_t at = 0;
        while (at < groups.count &&
               !share_group(g, &members[groups.items[at].items[0]], &members[i], samples))
            at++;
        if (at == groups.count)
            TPA_PUSH(g->arena, groups, (tpa_indices){0});
        TPA_PUSH(g->arena, groups.items[at], i);
    }
    if (groups.count > 1)
        TPA_NOTE(
            g->run->report,
            "Some collectives name no process group, and do not end together on all ranks. Only the ranks "
            "on which they do are paired.");
    TPA_PUSH(g->arena, g->known, (kind_groups){kind, groups});
    return groups;
}

static void read_layout(grouper *g)
{
    const tpa_table *ranks = tpa_table_in(g->run->report, RANKS_TABLE);
    g->hosts = TPA_NEW(g->arena, const char *, g->run->ranks.count);
    g->world_size = (int64_t)g->run->ranks.count;
    for (size_t i = 0; i < tpa_row_count(ranks); i++) {
        tpa_row row = tpa_row_at(ranks, i);
        uint32_t place = tpa_map_get(&g->run->rank_places, (uint64_t)tpa_get(row, RANKS_RANK));
        if (place)
            g->hosts[place - 1] = tpa_get_text(row, RANKS_HOST);
        g->world_size = tpa_max(g->world_size, tpa_get(row, RANKS_WORLD_SIZE));
    }
    TPA_EACH (form, g->run->graphs.forms) {
        bool is_transfer = tpa_equal(form->kind, "send") || tpa_equal(form->kind, "recv");
        g->has_subgroups |= !is_transfer && form->group_size > 1 && form->group_size < g->world_size;
    }
}

void tpa_match_unnamed_groups(tpa_joined_run *run, tpa_arena *scratch, tpa_members members)
{
    grouper g = {run, scratch, members};
    read_layout(&g);
    uint32_t *calls = TPA_NEW(scratch, uint32_t, members.count);
    for (size_t position = 0; members.count && position < members.items[0].calls.count; position++) {
        partition groups = groups_of(&g, kind_at(&g, position));
        TPA_EACH (group, groups) {
            for (size_t i = 0; i < group->count; i++)
                calls[i] = members.items[group->items[i]].calls.items[position];
            tpa_add_collective(run, calls, group->count);
        }
    }
}
