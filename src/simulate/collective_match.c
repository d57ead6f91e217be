/* Matching collectives across ranks: by process group, then by order. */
#include "collective_members.h"
#include "tpa/simulate/joined.h"

#include "tpa/base/sort.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_RANKS_NAMED = 8 };

/* What numbers a call alike on all ranks. */
typedef enum { BY_SEQUENCE, BY_STEP } numbering;

/* -1 when it has none. */
static int64_t number_of(const tpa_joined_run *run, uint32_t call, numbering by)
{
    if (by == BY_SEQUENCE)
        return (int64_t)run->graphs.calls.items[call].sequence - 1;
    tpa_rank_step step = tpa_step_of_call(run, call);
    return step.is_loop_step ? step.number : -1;
}

/* Recordings begin and end at different collectives: where they are numbered, keep the shared ones. Calls
 * from before a recording have no number. */
static bool trim_to_shared(const tpa_joined_run *run, tpa_members members, numbering by)
{
    int64_t first = INT64_MIN, last = INT64_MAX;
    TPA_EACH (rank, members) {
        size_t numbered = 0;
        while (numbered + 1 < rank->calls.count && number_of(run, rank->calls.items[numbered], by) < 0)
            numbered++;
        if (number_of(run, TPA_LAST(rank->calls), by) < 0)
            return false;
        first = tpa_max(first, number_of(run, rank->calls.items[numbered], by));
        last = tpa_min(last, number_of(run, TPA_LAST(rank->calls), by));
    }
    for (size_t i = 0; members.count > 1 && first <= last && i < members.count; i++) {
        tpa_indices *calls = &members.items[i].calls;
        size_t kept = 0;
        TPA_EACH (call, *calls)
            if (number_of(run, *call, by) >= first && number_of(run, *call, by) <= last)
                calls->items[kept++] = *call;
        calls->count = kept;
    }
    return true;
}

static uint64_t signature_of(const tpa_joined_run *run, tpa_indices calls, numbering by)
{
    uint64_t signature = 0;
    TPA_EACH (call, calls) {
        const tpa_collective_form *form = tpa_form_of(run, *call);
        double bytes = run->graphs.calls.items[*call].bytes;
        bool counts_size = tpa_kind_of_form(form)->sizes_agree && !isnan(bytes);
        signature =
            tpa_mix(signature, form->kind ? tpa_hash(form->kind, strlen(form->kind)) : 0) +
            tpa_mix((uint64_t)number_of(run, *call, by), counts_size ? tpa_hash(&bytes, sizeof bytes) : 0);
    }
    return signature;
}

static void warn_of_dissent(const tpa_joined_run *run, tpa_members members, const tpa_member *usual,
                            const char *name)
{
    tpa_text names = {.arena = run->arena};
    int64_t count = 0;
    TPA_EACH (rank, members)
        if (rank->signature != usual->signature && count++ < MOST_RANKS_NAMED)
            tpa_append_format(&names, "%srank %" PRId64 " (%zu)", names.length ? ", " : "",
                              run->ranks.items[rank->rank].number, rank->calls.count);
    if (count)
        tpa_report_warn(run->report, "collective_mismatch", count,
                        "the collectives%s%.60s differ in number, step, kind or size from rank %" PRId64
                        "'s %zu on %s%s; those ranks are not paired",
                        name ? " of group " : "", name ? name : "", run->ranks.items[usual->rank].number,
                        usual->calls.count, names.data, count > MOST_RANKS_NAMED ? " and more" : "");
}

static void match_group(tpa_joined_run *run, tpa_arena *scratch, tpa_members members)
{
    const char *name = tpa_form_of(run, members.items[0].calls.items[0])->group;
    numbering by = BY_SEQUENCE;
    if (!trim_to_shared(run, members, BY_SEQUENCE) && trim_to_shared(run, members, BY_STEP))
        by = BY_STEP;
    tpa_map votes = {.arena = scratch};
    TPA_EACH (rank, members) {
        rank->signature = signature_of(run, rank->calls, by);
        tpa_map_put(&votes, rank->signature, tpa_map_get(&votes, rank->signature) + 1);
    }
    const tpa_member *usual = members.items;
    TPA_EACH (rank, members)
        if (tpa_map_get(&votes, rank->signature) > tpa_map_get(&votes, usual->signature))
            usual = rank;
    warn_of_dissent(run, members, usual, name);
    tpa_members alike = {0};
    TPA_EACH (rank, members)
        if (rank->signature == usual->signature && rank->calls.count == usual->calls.count)
            TPA_PUSH(scratch, alike, *rank);
    run->lacks_unsized_ranks |= alike.count < members.count;
    if (!name) {
        tpa_match_unnamed_groups(run, scratch, alike);
        return;
    }
    uint32_t *calls = TPA_NEW(scratch, uint32_t, alike.count);
    for (size_t i = 0; i < usual->calls.count; i++) {
        for (size_t at = 0; at < alike.count; at++)
            calls[at] = alike.items[at].calls.items[i];
        tpa_add_collective(run, calls, alike.count);
    }
}

void tpa_match_collectives(tpa_joined_run *run)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_pool *keys = tpa_pool_new(scratch);
    TPA_VEC(tpa_members) groups = {0};
    for (uint32_t call = 0; call < run->graphs.calls.count; call++) {
        if (tpa_is_transfer(run, call))
            continue;
        int64_t key[] = {run->group_of[run->graphs.calls.items[call].form],
                         tpa_first_rank(&run->graphs.recordings.items[tpa_recording_of(run, call)])};
        uint32_t index = TPA_GROUP(keys, key);
        if (index >= groups.count)
            TPA_PUSH(scratch, groups, (tpa_members){0});
        tpa_members *members = &groups.items[index];
        if (!members->count || TPA_LAST(*members).rank != tpa_rank_of(run, call))
            TPA_PUSH(scratch, *members, (tpa_member){.rank = tpa_rank_of(run, call)});
        TPA_PUSH(scratch, TPA_LAST(*members).calls, call);
    }
    TPA_EACH (members, groups)
        match_group(run, scratch, *members);
    tpa_arena_free(scratch);
}
