/* Memory over time by owner, as the page draws it. */
#include "tpa/analysis/memory_tables.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"

enum {
    STRETCHES = 400, /* about two pixels each */
    MOST_OWNERS = 7, /* colours that can be told apart */
};

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    TPA_DEVICE_COLUMN,
    {"order", TPA_INTEGER, TPA_KEY, 0, "Counts from 0"},
    {"series", TPA_TEXT, TPA_SAME, 0, "time_us or event, then allocated, reserved and each owner"},
    {"name", TPA_TEXT, TPA_SAME, 0, "Of an owner"},
    {"values", TPA_TEXT, TPA_SAME, 0, "One for each point, with commas between them"},
};

const tpa_schema tpa_memory_chart_schema = {
    "memory_chart", "Memory over time", "What the page draws of memory", TPA_COLUMNS(columns),
    TPA_STATE | TPA_ON_REQUEST | TPA_PER_RANK | TPA_ASCENDING | TPA_FIRST_RANK};

static size_t stretch_of(const tpa_memory_ledger *ledger, size_t index)
{
    double first = (double)ledger->changes.items[0].time,
           length = (double)TPA_LAST(ledger->changes).time - first;
    double share = ((double)ledger->changes.items[index].time - first) / length;
    return share > 0 && share <= 1 ? (size_t)(share * STRETCHES) : 0;
}

/* Each stretch of time gives its highest moment, so that no peak is lost, and its last, which holds until the
 * next point. */
static tpa_indices choose_points(tpa_arena *arena, const tpa_memory_ledger *ledger)
{
    const tpa_memory_change *changes = ledger->changes.items;
    tpa_indices points = {0};
    for (uint32_t first = 0, end; first < ledger->changes.count; first = end) {
        uint32_t highest = first;
        for (end = first; end < ledger->changes.count && stretch_of(ledger, end) <= stretch_of(ledger, first);
             end++)
            highest = changes[end].allocated >= changes[highest].allocated ? end : highest;
        TPA_PUSH(arena, points, highest);
        if (highest != end - 1)
            TPA_PUSH(arena, points, end - 1);
    }
    return points;
}

/* Those that held most at any time, largest first. */
static tpa_indices choose_owners(tpa_arena *arena, const tpa_memory_ledger *ledger)
{
    uint32_t count = tpa_pool_count(ledger->owners);
    double *levels = TPA_NEW(arena, double, count), *peaks = TPA_NEW(arena, double, count);
    TPA_EACH (change, ledger->changes) {
        levels[change->owner] += (double)change->change;
        if (change->owner && levels[change->owner] > peaks[change->owner])
            peaks[change->owner] = levels[change->owner];
    }
    tpa_indices owners = {0};
    while (owners.count < MOST_OWNERS) {
        uint32_t best = 0;
        for (uint32_t id = 1; id < count; id++)
            best = peaks[id] > peaks[best] ? id : best;
        if (!best)
            break;
        TPA_PUSH(arena, owners, best);
        peaks[best] = 0;
    }
    return owners;
}

typedef enum { MOMENT, ALLOCATED, RESERVED, OWNER } series;

static const char *values_of(tpa_arena *arena, const tpa_memory_ledger *ledger, tpa_indices points,
                             series kind, uint32_t owner)
{
    tpa_text text = {.arena = arena};
    double level = 0;
    size_t next = 0;
    TPA_EACH (point, points) {
        const tpa_memory_change *change = &ledger->changes.items[*point];
        for (; kind == OWNER && next <= *point; next++)
            if (ledger->changes.items[next].owner == owner)
                level += (double)ledger->changes.items[next].change;
        const double values[] = {[MOMENT] = (double)change->time / (ledger->has_times ? 1e3 : 1),
                                 [ALLOCATED] = (double)change->allocated,
                                 [RESERVED] = (double)change->reserved,
                                 [OWNER] = level};
        tpa_append_format(&text, "%s%.0f", text.length ? "," : "", values[kind]);
    }
    return text.data;
}

void tpa_add_memory_chart(tpa_report *report, int64_t rank, const char *device,
                          const tpa_memory_ledger *ledger)
{
    if (ledger->changes.count < 2)
        return;
    const char *names[] = {ledger->has_times ? "time_us" : "event", "allocated", "reserved", "owner"};
    tpa_arena *arena = tpa_arena_new();
    tpa_indices points = choose_points(arena, ledger), owners = choose_owners(arena, ledger);
    for (size_t order = 0; order < OWNER + owners.count; order++) {
        series kind = order < OWNER ? (series)order : OWNER;
        uint32_t owner = kind == OWNER ? owners.items[order - OWNER] : 0;
        tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_memory_chart_schema));
        tpa_put(row, "rank", rank);
        tpa_put_text(row, "device", device);
        tpa_put(row, "order", (int64_t)order);
        tpa_put_text(row, "series", names[kind]);
        tpa_put_text(row, "name", tpa_pool_get(ledger->owners, owner));
        tpa_put_text(row, "values", values_of(arena, ledger, points, kind, owner));
        tpa_row_commit(row);
    }
    tpa_arena_free(arena);
}
