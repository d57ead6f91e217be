/* GitHub's Markdown, short enough for a pull request. */
#include "present.h"
#include "text.h"

#include "tpa/report/writers.h"
#include "tpa/table/fields.h"

#include <ctype.h>
#include <stdlib.h>

enum { DEFAULT_NAME_LIMIT = 80, DEEPEST_INDENT = 24 };
/* GitHub refuses a comment of over 65,536 characters. This leaves room for the job's own words. */
enum { COMMENT_BYTES = 60000 };
/* More warnings or notes than this bury the answer. A sentence is cut where a name has made it a page. */
enum { MOST_ITEMS = 32, LONGEST_SENTENCE = 1000 };

typedef struct {
    tpa_arena *arena;
    const tpa_view *view;
    FILE *out;
    size_t most_items; /* of a list of sentences, and rows of a table that the user did not ask for */
} document;

static const char *printable(document *doc, const char *string)
{
    tpa_text text = {.arena = doc->arena};
    tpa_append_printable(&text, string);
    return tpa_text_string(&text);
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c);
}

/* Whether the character at `at` could start markup, a list or an automatic link. */
static bool is_markup(const char *start, const char *at)
{
    bool after_digits = at > start && start + strspn(start, "0123456789") == at;
    switch (*at) {
    case '_':
        return at == start || !is_word_character(at[-1]) || !is_word_character(at[1]);
    case ':':
        return at[1] == '/';
    case '.':
        return (after_digits && at[1] == ' ') || (at - start >= 3 && tpa_starts_with(at - 3, "www"));
    case ')':
        return after_digits;
    case '-':
    case '+':
    case '=':
    case '#':
        return at == start;
    default:
        return strchr("\\`*[]<>|&~$", *at);
    }
}

static void write_escaped(document *doc, const char *string)
{
    const char *start =
        printable(doc, tpa_present_shortened(doc->arena, string + strspn(string, " "), LONGEST_SENTENCE));
    for (const char *at = start; *at; at++) {
        if (is_markup(start, at))
            fputc('\\', doc->out);
        fputc(*at, doc->out);
        /* Mentions and issue references ignore backslashes, but not a zero-width space. */
        if ((*at == '@' || *at == '#') && is_word_character(at[1]))
            fputs("&#8203;", doc->out);
    }
}

/* Names read best as code. Renderers disagree on backticks and backslashes there, so those are escaped. */
static void write_name(document *doc, const char *name)
{
    size_t limit = doc->view->name_limit ? doc->view->name_limit : DEFAULT_NAME_LIMIT;
    name = printable(doc, tpa_present_shortened(doc->arena, name, limit));
    if (strpbrk(name, "`\\")) {
        write_escaped(doc, name);
        return;
    }
    fputc('`', doc->out);
    for (; *name; name++)
        fprintf(doc->out, *name == '|' ? "\\%c" : "%c", *name);
    fputc('`', doc->out);
}

static void write_lines(document *doc, tpa_strings lines, const char *before, const char *after)
{
    for (size_t i = 0; i < lines.count && i < doc->most_items; i++) {
        fputs(before, doc->out);
        write_escaped(doc, lines.items[i]);
        fputs(after, doc->out);
    }
    if (lines.count > doc->most_items)
        fprintf(doc->out, "%s_and %zu more, which `--json` has_%s", before, lines.count - doc->most_items,
                after);
}

static void write_paragraph(document *doc, tpa_row row)
{
    const tpa_table *table = row.table;
    fputs("- **", doc->out);
    write_escaped(doc, tpa_prose_heading(doc->arena, row));
    fputs("**", doc->out);
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!tpa_prose_is_body(table, i) || !row.cells[i].known)
            continue;
        fprintf(doc->out, "\n  - %s: ", tpa_present_heading(doc->arena, &table->columns.items[i]));
        write_escaped(doc, row.cells[i].text);
    }
    fputs("\n", doc->out);
}

static tpa_indices shown_columns(document *doc, const tpa_table *table, tpa_indices rows)
{
    bool has_brief = false;
    for (size_t i = 0; i < table->schema->column_count; i++)
        has_brief |= table->columns.items[i].flags & TPA_BRIEF;
    tpa_indices shown = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        unsigned flags = table->columns.items[i].flags;
        bool wanted = (flags & TPA_BRIEF) || ((doc->view->chosen || !has_brief) && !(flags & TPA_LONG));
        bool known = false;
        TPA_EACH (row, rows)
            known |= tpa_row_at(table, *row).cells[i].known;
        if (wanted && known && !tpa_is_tree_link(table, i))
            TPA_PUSH(doc->arena, shown, (uint32_t)i);
    }
    return shown;
}

static void write_cell(document *doc, tpa_row row, size_t index)
{
    const tpa_column *column = &row.table->columns.items[index];
    fputs("| ", doc->out);
    if ((row.table->schema->flags & TPA_TREE) && tpa_equal(column->key, "label"))
        for (int64_t level = 0; level < tpa_get_by_key(row, "depth") && level < DEEPEST_INDENT; level++)
            fputs("&emsp;", doc->out);
    if (row.cells[index].known && column->type == TPA_TEXT)
        write_name(doc, row.cells[index].text);
    else if (row.cells[index].known)
        fputs(tpa_present_cell(doc->arena, column, row.cells[index]), doc->out);
    fputs(" ", doc->out);
}

static void write_grid(document *doc, const tpa_table *table, tpa_indices rows)
{
    tpa_indices columns = shown_columns(doc, table, rows);
    if (!columns.count)
        return;
    TPA_EACH (column, columns) {
        fputs("| ", doc->out);
        write_escaped(doc, tpa_present_heading(doc->arena, &table->columns.items[*column]));
        fputs(" ", doc->out);
    }
    fputs("|\n", doc->out);
    TPA_EACH (column, columns)
        fputs(table->columns.items[*column].type == TPA_TEXT ? "| :-- " : "| --: ", doc->out);
    fputs("|\n", doc->out);
    TPA_EACH (row, rows) {
        TPA_EACH (column, columns)
            write_cell(doc, tpa_row_at(table, *row), *column);
        fputs("|\n", doc->out);
    }
}

static size_t row_limit(const document *doc, const tpa_report *report, const tpa_table *table)
{
    const tpa_view *view = doc->view;
    const tpa_schema *schema = table->schema;
    bool whole = view->chosen;
    TPA_EACH (name, view->also)
        whole |= tpa_equal(*name, schema->name);
    if (!whole && !tpa_is_brief(report, table))
        return 0;
    if (view->top || whole)
        return view->top ? tpa_top_limit(table, view->top) : SIZE_MAX;
    return schema->brief_rows < doc->most_items ? schema->brief_rows : doc->most_items;
}

static void write_table(document *doc, const tpa_table *table, size_t limit)
{
    tpa_indices rows = tpa_leading_rows(doc->arena, table, limit);
    fprintf(doc->out, "\n### %s\n\n", table->schema->title);
    if (table->schema->flags & TPA_PROSE) {
        TPA_EACH (row, rows)
            write_paragraph(doc, tpa_row_at(table, *row));
    } else {
        write_grid(doc, table, rows);
    }
    size_t total = table->row_count + table->omitted_rows;
    if (rows.count < total)
        fprintf(doc->out, "\n_%zu of %zu rows; `--table %s` shows them all._\n", rows.count, total,
                table->schema->name);
}

static void write_report(document *doc, const tpa_report *report)
{
    fprintf(doc->out, "## %s\n", tpa_present_title(report));
    write_lines(doc, tpa_present_subject(doc->arena, report), "\n", "\n");
    fputs(report->headlines.count ? "\n" : "", doc->out);
    write_lines(doc, report->headlines, "- ", "\n");
    tpa_strings warnings = {0};
    TPA_EACH (warning, report->warnings)
        TPA_PUSH(doc->arena, warnings, warning->message);
    write_lines(doc, warnings, "\n> **Warning:** ", "\n");

    tpa_text left_out = {.arena = doc->arena};
    TPA_EACH (table, report->tables) {
        const tpa_schema *schema = (*table)->schema;
        if (schema->flags & TPA_STATE)
            continue;
        if (row_limit(doc, report, *table))
            write_table(doc, *table, row_limit(doc, report, *table));
        else
            tpa_append_item(&left_out, ", ", tpa_format(doc->arena, "`%s`", schema->name));
    }
    fputs(report->notes.count ? "\n### Notes\n\n" : "", doc->out);
    write_lines(doc, report->notes, "- ", "\n");
    if (left_out.length)
        fprintf(doc->out, "\n_Not shown: %s. Name one with `--table`._\n", left_out.data);
}

static size_t size_of(document doc, const tpa_report *report)
{
    char *text = NULL;
    size_t length = 0;
    doc.out = open_memstream(&text, &length);
    if (!doc.out)
        tpa_out_of_memory();
    write_report(&doc, report);
    fclose(doc.out);
    free(text);
    return length;
}

void tpa_write_markdown(const tpa_report *report, const tpa_view *view, FILE *out)
{
    /* Rows that the user asked for are all written, and so are a query's. */
    bool is_default = !view->chosen && !view->top && !view->also.count;
    bool is_summary = tpa_is_analysis(report) || tpa_equal(report->command, "diff") ||
                      tpa_equal(report->command, "compare");
    document doc = {tpa_arena_new(), view, out, is_default && is_summary ? MOST_ITEMS : SIZE_MAX};
    while (doc.most_items != SIZE_MAX && doc.most_items > 1 && size_of(doc, report) > COMMENT_BYTES)
        doc.most_items /= 2;
    write_report(&doc, report);
    tpa_arena_free(doc.arena);
}
