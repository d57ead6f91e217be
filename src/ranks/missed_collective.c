/* A hang in profiler traces: from some step on, a rank has called fewer of a group's collectives than its
 * peers. Traces also lack calls for harmless reasons, at their edges or by lost events, so it takes more to
 * call it one. */
#include "traced_calls.h"

#include "tpa/base/sort.h"
#include "tpa/ranks/hang.h"
#include "tpa/table/fields.h"
#include "tpa/table/warnings.h"

enum {
    LEAST_WAIT_FACTOR = 10,       /* a call that waits in vain takes this many times as long as its like, */
    LEAST_WAIT = 20000000,        /* ns: and longer than a scheduling delay; */
    LEAST_LONE_WAIT = 1000000000, /* or, where it has no like, longer than a transfer */
};
/* In place of a step. */
#define NO_FAULT INT64_MAX
#define ALL_STEPS (INT64_MAX - 1)

static size_t count_up_to(const tpa_traced_member *member, int64_t step)
{
    return step >= ALL_STEPS ? member->calls.count : TPA_FIRST_ABOVE(member->calls, step);
}

static bool counts_agree(const tpa_traced_group *group, int64_t step)
{
    TPA_EACH (member, group->members)
        if (count_up_to(member, step) != count_up_to(group->members.items, step))
            return false;
    return true;
}

/* Without steps, recorded sequence numbers tell where a recording began. */
static int64_t number_of(const tpa_traced_member *member, size_t index, bool is_by_sequence)
{
    return is_by_sequence ? member->calls.items[index].sequence : (int64_t)index + 1;
}

static bool is_by_sequence(const tpa_traced_group *group, bool has_steps)
{
    TPA_EACH (member, group->members)
        if (has_steps || !member->calls.count || !TPA_LAST(member->calls).sequence)
            return false;
    return true;
}

/* The last number that all members have reached by the end of the step. */
static int64_t reached_by_all(const tpa_traced_group *group, int64_t step, bool by_sequence)
{
    int64_t reached = INT64_MAX;
    TPA_EACH (member, group->members) {
        size_t count = count_up_to(member, step);
        reached = tpa_min(reached, count ? number_of(member, count - 1, by_sequence) : 0);
    }
    return reached;
}

/* Whether a call, from that number to the step's end, takes far longer than its like did before. */
static bool has_long_wait(tpa_arena *arena, const tpa_traced_group *group, int64_t step, int64_t from,
                          bool by_sequence)
{
    const tpa_traced_call *longest = NULL;
    TPA_EACH (member, group->members)
        for (size_t i = 0; i < count_up_to(member, step); i++)
            if (number_of(member, i, by_sequence) >= from &&
                (!longest || member->calls.items[i].time > longest->time))
                longest = &member->calls.items[i];
    if (!longest || longest->time < LEAST_WAIT)
        return false;
    tpa_integers earlier = {0};
    TPA_EACH (member, group->members)
        TPA_EACH (call, member->calls)
            if (number_of(member, (size_t)(call - member->calls.items), by_sequence) < from &&
                call->bytes == longest->bytes && tpa_equal(call->kind, longest->kind))
                TPA_PUSH(arena, earlier, call->time);
    return earlier.count ? longest->time / LEAST_WAIT_FACTOR >= tpa_median(earlier.items, earlier.count)
                         : longest->time >= LEAST_LONE_WAIT;
}

static bool has_lost_events(const tpa_report *report)
{
    TPA_EACH (warning, report->warnings)
        if (!tpa_find_warning_kind(warning->code) || tpa_find_warning_kind(warning->code)->loses_gpu_time)
            return true;
    return tpa_get(tpa_summary(report), SUMMARY_LOST_LAUNCH_COUNT) > 0;
}

/* The step after the last at whose end all members had made equally many calls. */
static int64_t first_uneven_step(const tpa_traced_group *group)
{
    int64_t uneven = NO_FAULT;
    for (int64_t step = ALL_STEPS; !counts_agree(group, step); step = uneven - 1) {
        uneven = INT64_MIN;
        TPA_EACH (member, group->members)
            if (count_up_to(member, step))
                uneven = tpa_max(uneven, member->calls.items[count_up_to(member, step) - 1].step);
        if (uneven == INT64_MIN)
            break;
    }
    return uneven;
}

static int64_t step_of_fault(tpa_arena *arena, const tpa_report *report, const tpa_traced_group *group,
                             bool has_steps)
{
    bool by_sequence = is_by_sequence(group, has_steps);
    int64_t step = has_steps ? first_uneven_step(group) : ALL_STEPS;
    if (step == NO_FAULT || step == INT64_MIN)
        return NO_FAULT;
    int64_t agreed = has_steps ? reached_by_all(group, step - 1, false) : 0;
    if (!agreed) {
        /* With no step to compare with, only a wait in a call that a rank lacks is evidence. Ranks that all
         * go on calling may be of different groups, where those have no names. */
        int64_t reached = reached_by_all(group, step, by_sequence);
        bool is_final = group->name || reached == reached_by_all(group, ALL_STEPS, by_sequence);
        return is_final && has_long_wait(arena, group, step, reached + 1, by_sequence) ? step : NO_FAULT;
    }
    bool is_fully_recorded = group->name && !has_lost_events(report);
    return is_fully_recorded || has_long_wait(arena, group, step, agreed + 1, false) ? step : NO_FAULT;
}

static void log_group(tpa_call_log *log, const tpa_traced_group *group, int64_t step, bool has_steps)
{
    bool by_sequence = is_by_sequence(group, has_steps);
    int64_t done = reached_by_all(group, has_steps ? step - 1 : step, by_sequence);
    const char *name = group->name ? group->name : ""; /* its members follow it */
    tpa_logged_group logged = {tpa_intern(log->texts, name, *name == '[' ? strlen(name) : strcspn(name, " ")),
                               tpa_intern_string(log->texts, group->description ? group->description : "")};
    TPA_EACH (member, group->members) {
        if (member->rank < 0 || member->rank >= TPA_MOST_LOGGED_RANKS)
            continue;
        TPA_PUSH(log->arena, logged.ranks, (uint32_t)member->rank);
        tpa_rank_log *rank = tpa_log_of_rank(log, (uint32_t)member->rank);
        rank->is_present = true;
        for (size_t i = 0; i < count_up_to(member, step); i++) {
            uint32_t kind = tpa_intern_string(log->texts, member->calls.items[i].kind);
            int64_t number = number_of(member, i, by_sequence);
            tpa_call_form form = {(uint32_t)log->groups.count, kind, kind, .peer = TPA_NO_PEER};
            TPA_PUSH(log->arena, rank->calls,
                     (tpa_logged_call){member->calls.items[i].bytes, (uint32_t)number,
                                       tpa_log_form(log, form),
                                       .state = number <= done ? TPA_CALL_DONE : TPA_CALL_RETIRED});
        }
    }
    TPA_PUSH(log->arena, log->groups, logged);
}

void tpa_find_missed_collective(tpa_arena *arena, tpa_report *report, tpa_traced_groups groups,
                                bool has_steps)
{
    int64_t *faults = TPA_NEW(arena, int64_t, groups.count), first = NO_FAULT;
    for (size_t i = 0; i < groups.count; i++) {
        faults[i] = step_of_fault(arena, report, &groups.items[i], has_steps);
        first = tpa_min(first, faults[i]);
    }
    if (first == NO_FAULT)
        return;
    /* Its victims then miss collectives of their other groups, which shows that they are victims. */
    tpa_call_log log = tpa_call_log_new(arena, "bytes");
    for (size_t i = 0; i < groups.count; i++)
        if (faults[i] == first || (has_steps && first_uneven_step(&groups.items[i]) == first))
            log_group(&log, &groups.items[i], first, has_steps);
    tpa_diagnose_hang(&log, false, report);
    const tpa_table *hang = tpa_table_in(report, HANG_TABLE);
    for (size_t i = 0; has_steps && i < tpa_row_count(hang); i++)
        tpa_put(tpa_row_at(hang, i), "step", first);
}
