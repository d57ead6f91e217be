/* --brief: the default text's content as JSON, small enough for a CI log or a coding agent's context. */
#include "json.h"
#include "present.h"
#include "text.h"

#include "tpa/base/sort.h"

/* The most that is written: rows of a table, items of a list, and characters of a text. */
typedef struct {
    size_t rows, items, characters;
} limits;

/* The first that fits is taken. Rows go before sentences do, since the sentences hold the answer. */
static const limits attempts[] = {{24, 12, 600}, {12, 10, 500}, {8, 8, 400}, {5, 8, 400},
                                  {3, 6, 300},   {2, 4, 200},   {1, 2, 100}, {0, 1, 40}};

typedef struct {
    const tpa_report *report;
    const tpa_view *view;
    limits most;
    tpa_text text, omitted;
} brief;

static void append_shortened(brief *b, const char *string)
{
    tpa_append_json(&b->text, tpa_present_shortened(b->text.arena, string, b->most.characters));
}

static void append_list(brief *b, const char *key, tpa_strings strings)
{
    tpa_append_member(&b->text, "\n", key);
    tpa_append_string(&b->text, "[");
    for (size_t i = 0; i < strings.count && i < b->most.items; i++) {
        tpa_append_comma(&b->text, "\n ");
        append_shortened(b, strings.items[i]);
    }
    tpa_append_string(&b->text, "]");
}

static bool is_wanted(const brief *b, const tpa_table *table, const tpa_column *column)
{
    bool identifies =
        column->role == TPA_KEY || tpa_equal(column->key, "kind") || tpa_equal(column->key, "step_time_us");
    if (table == b->report->summary || (column->flags & (TPA_BRIEF | TPA_MEASURE)))
        return true;
    return !(column->flags & TPA_LONG) && (identifies || b->view->chosen);
}

/* Unknown cells are left out. */
static void append_row(brief *b, tpa_row row)
{
    tpa_append_string(&b->text, "{");
    for (size_t i = 0; i < row.table->columns.count; i++) {
        const tpa_column *column = &row.table->columns.items[i];
        if (!row.cells[i].known || !is_wanted(b, row.table, column))
            continue;
        tpa_append_member(&b->text, "", column->key);
        if (column->type == TPA_TEXT)
            append_shortened(b, row.cells[i].text);
        else
            tpa_append_json_cell(&b->text, column->type, row.cells[i]);
    }
    tpa_append_string(&b->text, "}");
}

static size_t rows_of(const brief *b, const tpa_table *table)
{
    size_t rows = tpa_is_brief(b->report, table) ? table->schema->brief_rows : 0;
    if (tpa_is_analysis(b->report))
        rows = tpa_first_screen_rows(b->report, table);
    if (b->view->chosen)
        rows = SIZE_MAX;
    size_t most = b->most.rows > 1 ? tpa_top_limit(table, b->most.rows) : b->most.rows;
    return rows < most ? rows : most;
}

static int most_in_a_step(const void *a, const void *b, const void *table)
{
    tpa_row x = tpa_row_at(table, *(const uint32_t *)a), y = tpa_row_at(table, *(const uint32_t *)b);
    return TPA_ORDER(tpa_get_by_key(y, "step_time_us"), tpa_get_by_key(x, "step_time_us"));
}

/* As on the first screen, what one warm step runs comes first, and not the loading of weights. */
static tpa_indices choose_rows(const brief *b, const tpa_table *table)
{
    size_t limit = rows_of(b, table);
    if (!limit || b->view->chosen || b->view->top || (table->schema->flags & TPA_TREE) ||
        tpa_column_index(table, "step_time_us") < 0 || !tpa_steps_own_their_work(b->report))
        return tpa_leading_rows(b->text.arena, table, limit);
    tpa_indices rows = tpa_leading_rows(b->text.arena, table, SIZE_MAX);
    TPA_SORT(rows, most_in_a_step, table);
    rows.count = rows.count < limit ? rows.count : limit;
    return rows;
}

static void append_table(brief *b, const tpa_table *table)
{
    tpa_indices rows = choose_rows(b, table);
    if (!rows.count)
        return;
    tpa_append_member(&b->text, "\n ", table->schema->name);
    tpa_append_string(&b->text, "[");
    TPA_EACH (row, rows) {
        tpa_append_comma(&b->text, "\n  ");
        append_row(b, tpa_row_at(table, *row));
    }
    tpa_append_string(&b->text, "]");
    size_t omitted = table->row_count + table->omitted_rows - rows.count;
    if (omitted)
        tpa_append_item(&b->omitted, ", ",
                        tpa_format(b->text.arena, "\"%s\": %zu", table->schema->name, omitted));
}

static void append_caveats(brief *b)
{
    const tpa_report *report = b->report;
    tpa_append_string(&b->text, ",\n\"selection\": {");
    for (size_t i = 0; i < report->selection.count && i < b->most.items; i++) {
        tpa_append_member(&b->text, "", report->selection.items[i].key);
        append_shortened(b, report->selection.items[i].value);
    }
    tpa_append_string(&b->text, "},\n\"warnings\": [");
    for (size_t i = 0; i < report->warnings.count && i < b->most.items; i++) {
        tpa_append_comma(&b->text, "\n {\"code\": ");
        append_shortened(b, report->warnings.items[i].code);
        tpa_append_member(&b->text, " ", "message");
        append_shortened(b, report->warnings.items[i].message);
        tpa_append_format(&b->text, ", \"count\": %lld}", (long long)report->warnings.items[i].count);
    }
    tpa_append_format(&b->text, "],\n\"warning_count\": %zu", report->warnings.count);
    append_list(b, "notes", report->notes);
}

static void append_report(brief *b)
{
    const tpa_report *report = b->report;
    tpa_append_format(&b->text, "{\"tpa_report\": %d, \"command\": \"%s\", \"complete\": false",
                      TPA_REPORT_VERSION, report->command);
    append_list(b, "inputs", report->inputs);
    if (report->labels.count)
        append_list(b, "labels", report->labels);
    append_list(b, "headlines", report->headlines);
    tpa_append_member(&b->text, "\n", "summary");
    append_row(b, tpa_summary(report));
    append_caveats(b);
    /* A command cannot be shortened, so with very long paths the last attempt has none. */
    tpa_append_json_commands(&b->text, report, b->most.rows ? b->view : NULL);
    tpa_append_string(&b->text, ",\n\"tables\": {");
    TPA_EACH (table, report->tables)
        if (!((*table)->schema->flags & TPA_STATE))
            append_table(b, *table);
    tpa_append_format(&b->text, "},\n\"omitted_rows\": {%s}}\n", tpa_text_string(&b->omitted));
}

void tpa_write_brief(const tpa_report *report, const tpa_view *view, FILE *out)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_text text = {0};
    for (size_t i = 0; i < TPA_COUNT(attempts) && (!i || text.length >= TPA_BRIEF_BYTES); i++) {
        brief b = {report, view, attempts[i], {.arena = arena}, {.arena = arena}};
        append_report(&b);
        text = b.text;
    }
    fwrite(text.data, 1, text.length, out);
    tpa_arena_free(arena);
}
