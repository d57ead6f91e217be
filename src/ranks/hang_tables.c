/* The tables of a hang. */
#include "hang_state.h"

#include "tpa/base/sort.h"
#include "tpa/ranks/across_ranks.h"

#include <inttypes.h>

static const tpa_column hang_columns[] = {
    TPA_RANK_COLUMN,
    {"state", TPA_TEXT, TPA_SAME, TPA_BRIEF, "culprit, absent (it left no dump that can be read) or waiting"},
    {"cause", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "never_arrived, other_collective, other_size, other_type, stuck, other_order or no_dump"},
    {"group", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The process group in which it waits, or is awaited"},
    {"description", TPA_TEXT, TPA_SAME, 0, "That group's description"},
    {"sequence", TPA_INTEGER, TPA_SAME, TPA_BRIEF,
     "The collective's number in that group; in a trace, counted from 1 at the first that all ranks "
     "recorded"},
    {"collective", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its name"},
    {"step", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Its step, in a trace"},
    {"waits_for", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The ranks that have not reached it"},
    {"source", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "The application's line that called it; for a rank that never arrived, that made its last call"},
    {"call", TPA_TEXT, TPA_SAME, 0, "That call of the rank, with its size and type"},
    {"expected", TPA_TEXT, TPA_SAME, 0, "What the other ranks called"},
    {"order", TPA_INTEGER, TPA_SAME, 0,
     "Counts from 0: culprits, absent ranks, those that wait for them, the rest"},
};

const tpa_schema tpa_hang_schema = {"hang",
                                    "Hang",
                                    "Who is at fault in a hang, and who waits for whom",
                                    TPA_COLUMNS(hang_columns),
                                    TPA_ASCENDING,
                                    "order",
                                    .brief_rows = 8};

static const tpa_column stack_columns[] = {
    TPA_RANK_COLUMN,
    {"depth", TPA_INTEGER, TPA_KEY, 0, "Counts from 0 at the innermost frame"},
    {"frame", TPA_TEXT, TPA_SAME, TPA_BRIEF, "File, line and function"},
};

const tpa_schema tpa_hang_stack_schema = {"hang_stack",
                                          "The culprit's last stack",
                                          "The Python stack of each culprit's last collective",
                                          TPA_COLUMNS(stack_columns),
                                          TPA_ASCENDING,
                                          .brief_rows = 12};

static const tpa_column group_columns[] = {
    {"group", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The process group"},
    {"description", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its description"},
    {"ranks", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its members; under gloo, those that used it"},
    {"count", TPA_INTEGER, TPA_MAX, TPA_BRIEF | TPA_MEASURE, "Its collectives in the dumps"},
    {"last_sequence", TPA_INTEGER, TPA_MAX, TPA_BRIEF, "The number of the latest"},
};

const tpa_schema tpa_dumped_groups_schema = {"dumped_groups", "Process groups",
                                             "The process groups in Flight Recorder dumps",
                                             TPA_COLUMNS(group_columns), .brief_rows = 4};

static const char *const cause_names[] = {[TPA_NEVER_ARRIVED] = "never_arrived",
                                          [TPA_OTHER_COLLECTIVE] = "other_collective",
                                          [TPA_OTHER_SIZE] = "other_size",
                                          [TPA_OTHER_TYPE] = "other_type",
                                          [TPA_STUCK] = "stuck",
                                          [TPA_OTHER_ORDER] = "other_order",
                                          [TPA_NO_DUMP_LEFT] = "no_dump"};

static const char *text_of(const tpa_hang *h, uint32_t id)
{
    return tpa_pool_get(h->log->texts, id);
}

static const char *describe_call(const tpa_hang *h, const tpa_logged_call *call)
{
    if (!call)
        return NULL;
    const tpa_call_form *form = tpa_form_in(h, call);
    tpa_text text = {.arena = h->arena};
    tpa_append_string(&text, text_of(h, form->name));
    if (call->size >= 0)
        tpa_append_format(&text, " of %" PRId64 " %s", call->size, h->log->unit);
    if (form->dtype)
        tpa_append_format(&text, " (%s)", text_of(h, form->dtype));
    return text.data;
}

static void put_collective(const tpa_hang *h, tpa_row row, const tpa_logged_call *call)
{
    const tpa_call_form *form = tpa_form_in(h, call);
    tpa_put_text(row, "group", text_of(h, h->log->groups.items[form->group].name));
    tpa_put_text(row, "description", text_of(h, h->log->groups.items[form->group].description));
    tpa_put(row, "sequence", call->sequence);
    tpa_put_text(row, "collective", text_of(h, form->name));
}

typedef enum { CULPRIT, ABSENT, NEXT_TO_FAULT, FURTHER_OFF } standing;

/* What the ranks of a site have in common. */
typedef struct {
    const char *awaited;
    bool is_next_to_fault;
} site_facts;

static site_facts facts_of(const tpa_hang *h, const tpa_hang_site *site)
{
    uint32_t number = (uint32_t)(site - h->sites.items) + 1;
    site_facts facts = {tpa_rank_list(h->arena, site->awaited)};
    TPA_EACH (rank, site->awaited)
        facts.is_next_to_fault |= h->ranks[*rank].cause && h->ranks[*rank].awaited_at == number;
    TPA_EACH (rank, site->blocked)
        facts.is_next_to_fault |= h->ranks[*rank].cause != TPA_NO_FAULT;
    return facts;
}

static void add_rank(const tpa_hang *h, uint32_t rank, const site_facts *sites, tpa_table *table)
{
    const tpa_rank_state *own = &h->ranks[rank];
    const tpa_rank_log *log = &h->log->ranks.items[rank];
    standing place = log->is_present ? CULPRIT : ABSENT;
    if (log->is_present && !own->cause)
        place = sites[own->site].is_next_to_fault ? NEXT_TO_FAULT : FURTHER_OFF;
    const tpa_logged_call *call = own->odd_call ? own->odd_call : own->blocked_in,
                          *expected = own->usual_call;
    if (!expected && own->cause && own->cause != TPA_STUCK && own->awaited_at)
        expected = h->sites.items[own->awaited_at - 1].call;

    tpa_row row = tpa_row_begin(table);
    tpa_put(row, "rank", rank);
    tpa_put(row, "order", (int64_t)(place * h->log->ranks.count + rank));
    tpa_put_text(row, "state", place == CULPRIT ? "culprit" : place == ABSENT ? "absent" : "waiting");
    tpa_put_text(row, "cause", cause_names[own->cause]);
    tpa_put_text(row, "waits_for", sites[own->site].awaited);
    if (call || expected)
        put_collective(h, row, call ? call : expected);
    if (!call && log->calls.count)
        call = &TPA_LAST(log->calls);
    tpa_put_text(row, "source", call ? text_of(h, call->source) : NULL);
    tpa_put_text(row, "call", describe_call(h, call));
    tpa_put_text(row, "expected", describe_call(h, expected));
    tpa_row_commit(row);
}

static void add_stack(const tpa_hang *h, uint32_t rank, tpa_report *report)
{
    tpa_indices stack = h->log->ranks.items[rank].stack;
    TPA_EACH (frame, stack) {
        tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_hang_stack_schema));
        tpa_put(row, "rank", rank);
        tpa_put(row, "depth", frame - stack.items);
        tpa_put_text(row, "frame", text_of(h, *frame));
        tpa_row_commit(row);
    }
}

void tpa_add_hang_tables(const tpa_hang *h, tpa_report *report)
{
    if (!h->sites.count)
        return;
    site_facts *sites = TPA_NEW(h->arena, site_facts, h->sites.count + 1);
    for (size_t i = 0; i < h->sites.count; i++)
        sites[i + 1] = facts_of(h, &h->sites.items[i]);
    tpa_table *table = tpa_report_table(report, &tpa_hang_schema);
    for (uint32_t rank = 0; rank < h->log->ranks.count; rank++) {
        bool is_absent = !h->log->ranks.items[rank].is_present && h->log->expects_all_ranks;
        if (h->ranks[rank].cause || h->ranks[rank].site || is_absent)
            add_rank(h, rank, sites, table);
        if (h->ranks[rank].cause)
            add_stack(h, rank, report);
    }
    tpa_table_finish(table);
    for (size_t i = 0; i < table->row_count; i++)
        tpa_put(tpa_row_at(table, i), "order", (int64_t)i);
}

void tpa_add_dumped_groups(const tpa_hang *h, tpa_report *report)
{
    for (size_t i = 0; i < h->log->groups.count; i++) {
        const tpa_group_state *group = &h->groups[i];
        tpa_integers ranks = {0};
        TPA_EACH (member, group->members)
            TPA_PUSH(h->arena, ranks, member->rank);
        TPA_SORT(ranks, tpa_by_leading_integer, NULL);
        tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_dumped_groups_schema));
        tpa_put_text(row, "group", text_of(h, h->log->groups.items[i].name));
        tpa_put_text(row, "description", text_of(h, h->log->groups.items[i].description));
        tpa_put_text(row, "ranks", tpa_rank_list(h->arena, ranks));
        tpa_put(row, "count", group->last < 0 ? 0 : group->last - group->first + 1);
        if (group->last >= 0)
            tpa_put(row, "last_sequence", group->last);
        tpa_row_commit(row);
    }
}
