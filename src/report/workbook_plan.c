/* Which sheets a workbook has, what they are called, and what each shows. */
#include "packed.h"
#include "present.h"
#include "workbook.h"

#include <ctype.h>
#include <strings.h>

enum {
    LONGEST_NAME = 31,
    MOST_ROWS = LXW_ROW_MAX - TPA_HEADER_ROW - 1,
    MOST_DETAIL_SHEETS = 200, /* more tabs than that are harder to search than one sheet */
};

static bool is_taken(const tpa_book *book, const char *name)
{
    static const char *const reserved[] = {
        "", "History", TPA_SUMMARY_SHEET, TPA_COLUMNS_SHEET, TPA_CHART_SHEET, TPA_STATE_SHEET};
    for (size_t i = 0; i < TPA_COUNT(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return true;
    TPA_EACH (sheet, book->sheets)
        if (strcasecmp(name, sheet->name) == 0)
            return true;
    return false;
}

/* Plain ASCII, since Excel compares names without case in any script. A long title loses its middle:
 * its end tells the sheets of one module apart. */
static const char *sheet_name(tpa_book *book, const char *title)
{
    tpa_text plain = {.arena = book->arena};
    tpa_append_string(&plain, "");
    for (; *title; title++) {
        bool allowed = (unsigned char)*title < 0x80 && (isalnum(*title) || strchr(" _-.,()+", *title));
        if (*title == '[' || *title == ']')
            tpa_append_string(&plain, *title == '[' ? "(" : ")");
        else if ((*title & 0xC0) != 0x80)
            tpa_append(&plain, allowed ? title : "-", 1);
    }
    for (int attempt = 1;; attempt++) {
        const char *suffix = attempt > 1 ? tpa_format(book->arena, " %d", attempt) : "";
        int room = LONGEST_NAME - (int)strlen(suffix), tail = 12;
        const char *name = plain.length <= (size_t)room
                               ? tpa_format(book->arena, "%s%s", plain.data, suffix)
                               : tpa_format(book->arena, "%.*s..%s%s", room - tail - 2, plain.data,
                                            plain.data + plain.length - tail, suffix);
        if (!is_taken(book, name))
            return name;
    }
}

static bool has_value(const tpa_sheet *sheet, size_t column)
{
    TPA_EACH (row, sheet->rows)
        if (tpa_row_at(sheet->table, *row).cells[column].known)
            return true;
    return false;
}

/* The title up to its colon. libxlsxwriter only quotes names with a space or the like, and Excel would
 * take a bare GPT2 for a cell. */
static const char *detail_name(tpa_arena *arena, const char *title)
{
    const char *colon = strstr(title, ": ");
    const char *name = colon ? tpa_copy_string(arena, title, (size_t)(colon - title)) : title;
    return strchr(name, ' ') ? name : tpa_format(arena, "%s detail", name);
}

/* A detail's sheet leaves out the columns that only say which detail it is. */
static void add_sheet(tpa_book *book, const tpa_table *table, const char *title, tpa_indices rows,
                      bool is_detail)
{
    const char *name = sheet_name(book, is_detail ? detail_name(book->arena, title) : title);
    tpa_sheet sheet = {table, name, title, rows, .total_rows = rows.count + table->omitted_rows};
    sheet.rows.count = rows.count < MOST_ROWS ? rows.count : MOST_ROWS;
    for (int last = 0; last <= 1; last++) {
        for (size_t i = 0; i < table->columns.count; i++) {
            const tpa_column *column = &table->columns.items[i];
            bool is_link = tpa_is_tree_link(table, i);
            bool is_implied =
                (is_link && tpa_equal(column->key, "parent")) ||
                (is_detail && ((column->flags & TPA_HEADING) || tpa_equal(column->key, "order")));
            if (last == ((column->flags & TPA_LONG) || is_link) && !is_implied && has_value(&sheet, i))
                TPA_PUSH(book->arena, sheet.columns, (uint32_t)i);
        }
    }
    if (sheet.columns.count)
        TPA_PUSH(book->arena, book->sheets, sheet);
}

/* A sheet for each value of the TPA_HEADING column. False when the table is better left whole. */
static bool add_detail_sheets(tpa_book *book, const tpa_table *table)
{
    const char *key = NULL;
    TPA_EACH (column, table->columns)
        key = column->flags & TPA_HEADING ? column->key : key;
    if (!key || table->omitted_rows)
        return false;
    tpa_pool *titles = tpa_pool_new(book->arena);
    tpa_indices *parts = TPA_NEW(book->arena, tpa_indices, MOST_DETAIL_SHEETS + 1);
    for (size_t i = 0; i < table->row_count; i++) {
        const char *title = tpa_get_text_by_key(tpa_row_at(table, i), key);
        uint32_t id = title ? tpa_intern_string(titles, title) : 0;
        if (!id || id > MOST_DETAIL_SHEETS)
            return false;
        TPA_PUSH(book->arena, parts[id], (uint32_t)i);
    }
    for (uint32_t id = 1; id < tpa_pool_count(titles); id++)
        add_sheet(book, table, tpa_pool_get(titles, id), parts[id], true);
    return true;
}

/* The sheets in order: those that answer a question, then the evidence by topic. A table that is not
 * listed comes last, with a plain tab. */
static const struct {
    tpa_sheet_group group;
    const char *tables[16];
} groups[] = {
    {{"Answers", TPA_ACCENT},
     {"changes", "runs", "causes", "advice", "findings", "step_budget", "step_kinds", "steps", "parts",
      "replacements", "speedups"}},
    {{"GPU work", 0x009E73},
     {"categories", "kernels", "ops", "phases", "op_shapes", "ceilings", "graphs", "replays", "copies",
      "short_kernels", "fusable_runs", "kernel_sequences", "occupancy", "counters", "events"}},
    {{"Modules", 0xCC79A7}, {"module_tree", "module_types", "modules", "module_detail"}},
    {{"Waiting", 0xE69F00},
     {"critical_path", "critical_ops", "critical_calls", "between_steps", "devices", "idle", "idle_causes",
      "gaps", "pauses", "syncs", "launches", "queues", "timeline"}},
    {{"The host", 0x56B4E9},
     {"cpu_ops", "python_functions", "annotations", "runtime_calls", "compiled_regions", "graph_breaks",
      "compilations", "eager_ops"}},
    {{"Ranks", TPA_WORSE},
     {"ranks", "stragglers", "pipeline_stages", "communication", "collective_summary", "collectives",
      "process_groups", "what_if"}},
    {{"Memory", 0xF0E442}, {"memory", "memory_roles", "memory_owners", "failed_allocations"}},
};

static const tpa_sheet_group ungrouped = {"More"};

static void add_table(tpa_book *book, const tpa_table *table, const tpa_sheet_group *group)
{
    size_t first = book->sheets.count;
    if (!(table->schema->flags & TPA_STATE) && !add_detail_sheets(book, table))
        add_sheet(book, table, table->schema->title, tpa_leading_rows(book->arena, table, SIZE_MAX), false);
    for (size_t i = first; i < book->sheets.count; i++)
        book->sheets.items[i].group = group;
}

void tpa_book_plan(tpa_book *book)
{
    tpa_strings placed = {0};
    for (size_t i = 0; i < TPA_COUNT(groups); i++) {
        for (const char *const *name = groups[i].tables; *name; name++) {
            const tpa_table *table = tpa_report_find(book->report, *name);
            if (table)
                add_table(book, table, &groups[i].group);
            TPA_PUSH(book->arena, placed, *name);
        }
    }
    TPA_EACH (table, book->report->tables)
        if (!tpa_has_string(&placed, (*table)->schema->name))
            add_table(book, *table, &ungrouped);
}
