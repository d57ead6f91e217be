#include "traced_calls.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

typedef struct {
    tpa_arena *arena;
    const tpa_table *ranks;
    tpa_map step_counts; /* from a step's number to the ranks that have it */
    tpa_pool *keys;
    tpa_traced_groups groups;
} lister;

static bool is_in_shared_step(const lister *l, const tpa_traced_call *call)
{
    return call->step != TPA_NO_STEP_NUMBER &&
           tpa_map_get(&l->step_counts, (uint64_t)call->step) == tpa_row_count(l->ranks);
}

static void count_steps(lister *l, const tpa_table *steps)
{
    tpa_pool *seen = tpa_pool_new(l->arena);
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        tpa_row row = tpa_row_at(steps, i);
        int64_t key[] = {tpa_get(row, STEPS_RANK), tpa_get(row, STEPS_STEP)};
        uint32_t known = tpa_pool_count(seen);
        if (tpa_known(row, STEPS_STEP) && tpa_intern(seen, key, sizeof key) == known)
            tpa_map_put(&l->step_counts, (uint64_t)key[1],
                        tpa_map_get(&l->step_counts, (uint64_t)key[1]) + 1);
    }
}

/* Calls must come rank by rank. */
static void add_call(lister *l, uint64_t key, tpa_traced_group blank, int64_t rank, tpa_traced_call call)
{
    uint32_t index = TPA_GROUP(l->keys, key);
    if (index >= l->groups.count)
        TPA_PUSH(l->arena, l->groups, blank);
    tpa_traced_group *group = &l->groups.items[index];
    if (!group->members.count || TPA_LAST(group->members).rank != rank)
        TPA_PUSH(l->arena, group->members, (tpa_traced_member){rank});
    TPA_PUSH(l->arena, TPA_LAST(group->members).calls, call);
}

static void add_gpu_calls(lister *l, const tpa_joined_run *run)
{
    for (uint32_t i = 0; i < run->graphs.calls.count; i++) {
        if (tpa_is_transfer(run, i))
            continue;
        const tpa_collective_call *call = &run->graphs.calls.items[i];
        const tpa_collective_form *form = tpa_form_of(run, i);
        const tpa_rank_recording *recording = &run->graphs.recordings.items[tpa_recording_of(run, i)];
        tpa_rank_step step = tpa_step_of_call(run, i);
        bool has_size = tpa_kind_of_form(form)->sizes_agree && call->bytes >= 0 && call->bytes < 0x1p62;
        add_call(l, tpa_pair(run->group_of[call->form], (uint32_t)tpa_first_rank(recording)),
                 (tpa_traced_group){form->group, form->description}, recording->rank,
                 (tpa_traced_call){step.is_loop_step ? step.number : TPA_NO_STEP_NUMBER,
                                   tpa_call_time(&run->graphs, call), has_size ? (int64_t)call->bytes : -1,
                                   call->sequence, form->kind ? form->kind : "collective"});
    }
}

static void add_host_calls(lister *l, const tpa_table *calls)
{
    for (size_t i = 0; i < tpa_row_count(calls); i++) {
        tpa_row row = tpa_row_at(calls, i);
        if (tpa_known(row, HOST_COLLECTIVES_KIND))
            add_call(
                l, UINT64_MAX, (tpa_traced_group){.is_on_host = true}, tpa_get(row, HOST_COLLECTIVES_RANK),
                (tpa_traced_call){tpa_known(row, HOST_COLLECTIVES_STEP) ? tpa_get(row, HOST_COLLECTIVES_STEP)
                                                                        : TPA_NO_STEP_NUMBER,
                                  tpa_get(row, HOST_COLLECTIVES_TIME_US), -1, 0,
                                  tpa_get_text(row, HOST_COLLECTIVES_KIND)});
    }
}

static bool keep_shared_steps(const lister *l)
{
    bool has_steps = false;
    TPA_EACH (group, l->groups)
        TPA_EACH (member, group->members)
            TPA_EACH (call, member->calls)
                has_steps |= is_in_shared_step(l, call);
    TPA_EACH (group, l->groups) {
        TPA_EACH (member, group->members) {
            size_t kept = 0;
            TPA_EACH (call, member->calls)
                if (!has_steps || is_in_shared_step(l, call))
                    member->calls.items[kept++] = *call;
            member->calls.count = kept;
            if (has_steps)
                TPA_SORT(member->calls, tpa_by_leading_integer, NULL);
        }
    }
    return has_steps;
}

tpa_traced_groups tpa_list_traced_calls(tpa_arena *arena, const tpa_report *report, const tpa_joined_run *run,
                                        bool *has_steps)
{
    lister l = {arena, tpa_table_in(report, RANKS_TABLE), {.arena = arena}, tpa_pool_new(arena)};
    count_steps(&l, tpa_table_in(report, STEPS_TABLE));
    if (run && run->graphs.recordings.count == run->ranks.count)
        add_gpu_calls(&l, run);
    add_host_calls(&l, tpa_table_in(report, HOST_COLLECTIVES_TABLE));
    *has_steps = keep_shared_steps(&l);
    return l.groups;
}
