/* The diff of two memory snapshots. */
#include "differ.h"

#include "tpa/gather/run.h"
#include "tpa/table/fields.h"

#include <math.h>

enum { MOST_NAMED = 3 };

#define SIDE_COLUMNS(help) \
    {"a_bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF, help " in A"}, \
        {"b_bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF, "The same in B"}, \
    { \
        "delta_bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_SIGNED | TPA_BAR, "B minus A" \
    }

static const tpa_column memory_columns[] = {
    {"figure", TPA_TEXT, TPA_KEY, TPA_BRIEF, "A column of the table memory, without its unit"},
    SIDE_COLUMNS("Its sum over ranks and devices"),
};

const tpa_schema tpa_memory_diff_schema = {
    "memory",   "Memory",       "The change between two snapshots", TPA_COLUMNS(memory_columns),
    TPA_BUDGET, .brief_rows = 6};

static const tpa_column owner_columns[] = {
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The outermost op that allocated it"},
    {"source", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The application's innermost Python frame"},
    SIDE_COLUMNS("What it held at the peak"),
};

const tpa_schema tpa_owners_diff_schema = {"memory_owners", "Memory at the peak",
                                           "The change in what held two snapshots' peaks",
                                           TPA_COLUMNS(owner_columns), .brief_rows = 8};

static void commit_side(tpa_row row, int side, double bytes)
{
    tpa_put_real(row, "a_bytes", side ? 0 : bytes);
    tpa_put_real(row, "b_bytes", side ? bytes : 0);
    tpa_put_real(row, "delta_bytes", side ? bytes : -bytes);
    tpa_row_commit(row);
}

static void add_side(const tpa_differ *d, int side)
{
    static const char *const figures[] = {"peak_allocated", "peak_reserved", "allocated",
                                          "reserved",       "fragmented",    "cached"};
    const tpa_table *memory = tpa_table_in(d->sides[side].report, MEMORY_TABLE);
    for (size_t i = 0; i < memory->row_count * TPA_COUNT(figures); i++) {
        const char *figure = figures[i % TPA_COUNT(figures)];
        tpa_row row = tpa_row_begin(tpa_report_table(d->report, &tpa_memory_diff_schema));
        tpa_put_text(row, "figure", figure);
        commit_side(row, side,
                    tpa_get_real_by_key(tpa_row_at(memory, i / TPA_COUNT(figures)),
                                        tpa_format(d->arena, "%s_bytes", figure)));
    }
    const tpa_table *owners = tpa_table_in(d->sides[side].report, MEMORY_OWNERS_TABLE);
    for (size_t i = 0; i < tpa_row_count(owners); i++) {
        tpa_row from = tpa_row_at(owners, i),
                row = tpa_row_begin(tpa_report_table(d->report, &tpa_owners_diff_schema));
        tpa_put_text(row, "op", tpa_get_text(from, MEMORY_OWNERS_OP));
        tpa_put_text(row, "source", tpa_get_text(from, MEMORY_OWNERS_SOURCE));
        commit_side(row, side, tpa_get_real(from, MEMORY_OWNERS_BYTES));
    }
}

static const char *signed_size(const tpa_differ *d, double bytes)
{
    return tpa_format(d->arena, "%s%s", bytes > 0 ? "+" : "", tpa_format_scaled(d->arena, bytes, "B"));
}

static const char *main_owners(const tpa_differ *d)
{
    tpa_table *owners = tpa_report_table(d->report, &tpa_owners_diff_schema);
    tpa_table_finish(owners);
    tpa_text text = {.arena = d->arena};
    for (size_t i = 0; i < owners->row_count && i < MOST_NAMED; i++) {
        tpa_row row = tpa_row_at(owners, i);
        const char *name = tpa_get_text_by_key(row, tpa_known_by_key(row, "source") ? "source" : "op");
        double delta = tpa_get_real_by_key(row, "delta_bytes");
        if (name && fabs(delta) > 0)
            tpa_append_format(&text, "%s%s %s", text.length ? ", " : " Mostly ",
                              strrchr(name, '/') ? strrchr(name, '/') + 1 : name, signed_size(d, delta));
    }
    return text.length ? tpa_format(d->arena, "%s.", text.data) : "";
}

static void state_change(const tpa_differ *d, const char *what, const char *figure, const char *reasons)
{
    tpa_row row = tpa_lookup_by_key(tpa_report_table(d->report, &tpa_memory_diff_schema), "figure", figure);
    double delta = tpa_get_real_by_key(row, "delta_bytes");
    TPA_HEADLINE(d->report, "%s: %s -> %s (%s).%s", what,
                 tpa_format_scaled(d->arena, tpa_get_real_by_key(row, "a_bytes"), "B"),
                 tpa_format_scaled(d->arena, tpa_get_real_by_key(row, "b_bytes"), "B"),
                 delta == 0 ? "no change" : signed_size(d, delta), reasons);
}

static bool has_snapshot(const tpa_report *report)
{
    return tpa_known(tpa_row_at(tpa_table_in(report, MEMORY_TABLE), 0), MEMORY_RESERVED_BYTES);
}

static bool both_have_snapshots(const tpa_differ *d)
{
    return has_snapshot(d->sides[0].report) && has_snapshot(d->sides[1].report);
}

bool tpa_check_dumps_compare(const tpa_differ *d, tpa_error *error)
{
    for (int side = 0; side < 2 && !both_have_snapshots(d); side++)
        if (tpa_is_of_dumps(d->sides[side].report))
            return tpa_fail(error, "%s: %s", d->sides[side].label,
                            has_snapshot(d->sides[side].report)
                                ? "a memory snapshot can only be compared with another"
                                : "Flight Recorder dumps cannot be compared");
    return true;
}

void tpa_diff_snapshots(const tpa_differ *d)
{
    if (!both_have_snapshots(d))
        return;
    add_side(d, 0);
    add_side(d, 1);
    state_change(d, "Peak memory", "peak_allocated", main_owners(d));
    state_change(d, "Reserved at the snapshot", "reserved", "");
    state_change(d, "Free in fragments", "fragmented", "");
}
