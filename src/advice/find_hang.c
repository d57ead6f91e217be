/* A job that hangs: who is at fault, and how. And a straggler among collectives on the host. */
#include "finders.h"
#include "hang_phrases.h"

#include "tpa/base/sort.h"
#include "tpa/ranks/across_ranks.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    const char *cause;
    const char *deed; /* before the collective */
    const char *remedy;
} causes[] = {
    {"never_arrived", "never arrived at",
     "Look at what it did after its last collective: a branch that only it takes, data that ran out, an "
     "exception, "
     "or a stalled host. py-spy dump shows where a live process stands."},
    {"other_collective", "called another collective as",
     "All ranks must call a group's collectives in the same order. Look for a branch that depends on the "
     "rank or "
     "its data, and that skips or adds one."},
    {"other_size", "passed another size to",
     "Give the tensor the same shape on all ranks: pad it, or drop the last, uneven batch."},
    {"other_type", "passed another type to", "Give the tensor the same dtype on all ranks."},
    {"stuck", "got stuck at",
     "Its host made the call, but its GPU did not get through it. Look for a kernel that never ends, and for "
     "Xid "
     "errors in its node's dmesg."},
    {"other_order", "went out of order to",
     "Ranks wait for each other in a circle. Call the collectives of different groups in the same order on "
     "all."},
    {"no_dump", "left no dump, and may be missing from",
     "Read its log and its node's dmesg: it may have stalled, crashed, or been killed for lack of memory. If "
     "its dump "
     "was "
     "only not copied, add it."},
};

static tpa_integers ranks_with(tpa_arena *arena, const tpa_table *hang, tpa_field_id field, const char *text)
{
    tpa_integers ranks = {0};
    for (size_t i = 0; i < hang->row_count; i++)
        if (tpa_equal(tpa_get_text(tpa_row_at(hang, i), field), text))
            TPA_PUSH(arena, ranks, tpa_get(tpa_row_at(hang, i), HANG_RANK));
    TPA_SORT(ranks, tpa_by_leading_integer, NULL);
    return ranks;
}

static const char *name_ranks(tpa_arena *arena, tpa_integers ranks)
{
    return tpa_format(arena, "Rank%s %s", ranks.count > 1 ? "s" : "", tpa_rank_list(arena, ranks));
}

static const char *group_phrase(tpa_arena *arena, tpa_row row)
{
    const char *group = tpa_get_text(row, HANG_GROUP), *description = tpa_get_text(row, HANG_DESCRIPTION);
    if (!group)
        return "";
    if (!description || tpa_equal(description, "undefined"))
        return tpa_format(arena, " of group %s", group);
    return tpa_format(arena, " of group %s (%s)", group, description);
}

/* A culprit's own name for it may be the wrong one. */
static const char *collective_phrase(tpa_arena *arena, tpa_row row)
{
    const char *name = tpa_get_text(row, HANG_COLLECTIVE);
    if (!name || tpa_equal(tpa_get_text(row, HANG_CAUSE), "other_collective"))
        name = "number";
    const char *step =
        tpa_known(row, HANG_STEP) ? tpa_format(arena, " in step %" PRId64, tpa_get(row, HANG_STEP)) : "";
    return tpa_format(arena, "%s %" PRId64 "%s%s", name, tpa_get(row, HANG_SEQUENCE),
                      group_phrase(arena, row), step);
}

static bool is_same_collective(tpa_row a, tpa_row b)
{
    return tpa_get(a, HANG_SEQUENCE) == tpa_get(b, HANG_SEQUENCE) &&
           tpa_get_text(a, HANG_GROUP) == tpa_get_text(b, HANG_GROUP);
}

static void tell_of_waiting(tpa_text *text, const tpa_table *hang, tpa_row first)
{
    tpa_integers there = {0};
    size_t elsewhere = 0;
    const char *source = NULL;
    for (size_t i = 0; i < hang->row_count; i++) {
        tpa_row row = tpa_row_at(hang, i);
        if (!tpa_equal(tpa_get_text(row, HANG_STATE), "waiting"))
            continue;
        if (is_same_collective(row, first)) {
            TPA_PUSH(text->arena, there, tpa_get(row, HANG_RANK));
            source = source ? source : tpa_get_text(row, HANG_SOURCE);
        } else {
            elsewhere++;
        }
    }
    TPA_SORT(there, tpa_by_leading_integer, NULL);
    if (there.count)
        tpa_append_item(text, " ",
                        tpa_format(text->arena, "%s %s blocked there%s%s.", name_ranks(text->arena, there),
                                   there.count > 1 ? "are" : "is", source ? ", at " : "",
                                   source ? source : ""));
    if (elsewhere)
        tpa_append_item(text, " ",
                        tpa_format(text->arena, "%zu more %s wait%s elsewhere.", elsewhere,
                                   elsewhere > 1 ? "ranks" : "rank", elsewhere > 1 ? "" : "s"));
}

static const char *evidence_of(tpa_arena *arena, const tpa_table *hang, tpa_row first)
{
    tpa_text text = {.arena = arena};
    const char *cause = tpa_get_text(first, HANG_CAUSE), *call = tpa_get_text(first, HANG_CALL),
               *expected = tpa_get_text(first, HANG_EXPECTED);
    bool never_arrived = tpa_equal(cause, "never_arrived");
    if (call && expected && !never_arrived && !tpa_equal(cause, "other_order"))
        tpa_append_format(&text, "Rank %" PRId64 " called %s, and the others %s.", tpa_get(first, HANG_RANK),
                          call, expected);
    tell_of_waiting(&text, hang, first);
    if (call && never_arrived)
        tpa_append_item(
            &text, " ",
            tpa_format(arena, "Rank %" PRId64 " last called %s.", tpa_get(first, HANG_RANK), call));
    tpa_integers absent = ranks_with(arena, hang, HANG_STATE, "absent");
    if (absent.count && !tpa_equal(cause, "no_dump"))
        tpa_append_item(&text, " ", tpa_format(arena, "%s left no dump.", name_ranks(arena, absent)));
    return text.data;
}

static tpa_finding describe_blameless(tpa_arena *arena, const tpa_table *hang)
{
    tpa_row first = tpa_table_lookup(hang, HANG_STATE, "waiting");
    bool lacks_dumps = tpa_known(first, HANG_WAITS_FOR);
    return (tpa_finding){
        tpa_format(arena,
                   lacks_dumps ? "The dumps do not show why %s waits"
                               : "All ranks are in %s, and it does not end",
                   collective_phrase(arena, first)),
        evidence_of(arena, hang, first), tpa_get_text(first, HANG_SOURCE),
        lacks_dumps
            ? "Name the folder that holds the dumps of all ranks."
            : "No rank's program is at fault. Unless the job was still running, suspect the network or a "
              "GPU: run with NCCL_DEBUG=INFO, and look for Xid errors in dmesg."};
}

tpa_finding tpa_describe_hang(tpa_arena *arena, const tpa_table *hang)
{
    tpa_finding found = {0};
    tpa_text title = {.arena = arena};
    for (size_t i = 0; i < TPA_COUNT(causes); i++) {
        tpa_row first = tpa_table_lookup(hang, HANG_CAUSE, causes[i].cause);
        if (!first.cells || (title.length && tpa_equal(causes[i].cause, "no_dump")))
            continue;
        bool is_one_place = true;
        for (size_t at = 0; at < hang->row_count; at++)
            is_one_place &= !tpa_equal(tpa_get_text(tpa_row_at(hang, at), HANG_CAUSE), causes[i].cause) ||
                            is_same_collective(tpa_row_at(hang, at), first);
        tpa_append_item(&title, ". ",
                        tpa_format(arena, "%s %s %s%s",
                                   name_ranks(arena, ranks_with(arena, hang, HANG_CAUSE, causes[i].cause)),
                                   causes[i].deed, collective_phrase(arena, first),
                                   is_one_place ? "" : ", or at another"));
        if (!found.remedy)
            found = (tpa_finding){NULL, evidence_of(arena, hang, first), tpa_get_text(first, HANG_SOURCE),
                                  causes[i].remedy};
    }
    found.title = title.data;
    found = found.title ? found : describe_blameless(arena, hang);
    found.table = hang->schema->name;
    found.is_urgent = true;
    return found;
}

void tpa_find_hang(tpa_advisor *a)
{
    const tpa_table *hang = tpa_advisor_table(a, HANG_TABLE);
    if (!tpa_row_count(hang))
        return;
    /* Traces that hold the hang have its times, and no remedy for those is worth trying. */
    if (!tpa_known(tpa_summary(a->report), SUMMARY_DUMP_COUNT)) {
        size_t kept = 0;
        TPA_EACH (found, a->found)
            if (isnan(found->saving))
                a->found.items[kept++] = *found;
        a->found.count = kept;
    }
    tpa_add_finding(a, tpa_describe_hang(a->arena, hang));
}

void tpa_find_host_straggler(tpa_advisor *a)
{
    tpa_row row = tpa_row_at(tpa_advisor_table(a, STRAGGLERS_TABLE), 0);
    if (!row.cells || tpa_known(row, STRAGGLERS_WORK_US))
        return;
    int64_t rank = tpa_get(row, STRAGGLERS_RANK);
    tpa_add_finding(
        a, (tpa_finding){
               tpa_format(a->arena, "Rank %" PRId64 " keeps the others waiting", rank),
               tpa_format(a->arena, "In gloo's collectives the others wait %s%s longer than it does.",
                          tpa_timed(a, tpa_get_real(row, STRAGGLERS_EXCESS_US)),
                          tpa_get(row, STRAGGLERS_STEPS) ? " a step" : ""),
               NULL,
               tpa_format(
                   a->arena,
                   "Look for other work on its CPU cores, more data, or work that only it does. tpa diff of "
                   "a peer's trace and rank %" PRId64 "'s shows what is slower.",
                   rank),
               "ranks"});
}
