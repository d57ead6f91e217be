/* The sheet that a workbook opens on. */
#include "present.h"
#include "workbook.h"

#include "tpa/table/fields.h"

#include <string.h>

enum {
    NAME_WIDTH = 30,
    VALUE_WIDTH = 17,
    REMARK_WIDTH = 66,
    REMARK_LETTERS = 92, /* that fit it, in their smaller font */
    LAST_COLUMN = 2,
    SHOWN_PARAGRAPHS = 5,
};

typedef struct {
    tpa_book *book;
    lxw_worksheet *sheet;
    lxw_row_t row;
} cursor;

static void write_across(cursor *at, const char *text, tpa_style style, double padding)
{
    lxw_format *format = tpa_book_style(at->book, style);
    tpa_book_fit_row(at->sheet, at->row, text, NAME_WIDTH + VALUE_WIDTH + REMARK_WIDTH, padding);
    tpa_book_check(at->book, worksheet_merge_range(at->sheet, at->row, 0, at->row, LAST_COLUMN, "", format));
    tpa_book_text(at->book, at->sheet, at->row++, 0, text, format);
}

static void write_section(cursor *at, const char *title)
{
    write_across(at, title, TPA_STYLE_SECTION, 17);
}

static void write_remark(cursor *at, const char *remark)
{
    lxw_format *format = tpa_book_style(at->book, TPA_STYLE_REMARK);
    tpa_book_fit_row(at->sheet, at->row, remark, REMARK_LETTERS, 0);
    tpa_book_text(at->book, at->sheet, at->row++, LAST_COLUMN, remark, format);
}

static void write_paragraph(cursor *at, tpa_row row)
{
    tpa_arena *arena = at->book->arena;
    const tpa_column *columns = row.table->columns.items;
    write_across(at, tpa_prose_heading(arena, row), TPA_STYLE_STRONG, 6);
    for (size_t i = 0; i < row.table->columns.count; i++)
        if (tpa_prose_is_body(row.table, i) && row.cells[i].known)
            write_across(
                at, tpa_format(arena, "%s: %s", tpa_present_heading(arena, &columns[i]), row.cells[i].text),
                TPA_STYLE_WRAPPED, 1);
}

static void write_prose(cursor *at, const tpa_table *table)
{
    size_t total = table->row_count + table->omitted_rows;
    size_t shown = table->row_count < SHOWN_PARAGRAPHS ? table->row_count : SHOWN_PARAGRAPHS;
    write_section(at, shown < total ? tpa_format(at->book->arena, "%s: the first %zu of %zu",
                                                 table->schema->title, shown, total)
                                    : table->schema->title);
    for (size_t i = 0; i < shown; i++)
        write_paragraph(at, tpa_row_at(table, i));
}

static void write_fact(cursor *at, const char *name, const char *text)
{
    if (!*text)
        return;
    lxw_format *format = tpa_book_style(at->book, TPA_STYLE_WRAPPED);
    tpa_book_text(at->book, at->sheet, at->row, 0, name, NULL);
    tpa_book_fit_row(at->sheet, at->row, text, VALUE_WIDTH + REMARK_WIDTH, 0);
    tpa_book_check(at->book, worksheet_merge_range(at->sheet, at->row, 1, at->row, LAST_COLUMN, "", format));
    tpa_book_text(at->book, at->sheet, at->row++, 1, text, format);
}

static void write_figures(cursor *at, const char *title, unsigned brief_flag)
{
    tpa_row summary = tpa_summary(at->book->report);
    lxw_row_t first = at->row;
    for (size_t i = 0; i < summary.table->columns.count; i++) {
        const tpa_column *column = &summary.table->columns.items[i];
        if (!summary.cells[i].known || (column->flags & TPA_BRIEF) != brief_flag)
            continue;
        if (at->row == first)
            write_section(at, title);
        const char *heading = tpa_book_heading(at->book, column);
        const char *text = tpa_present_cell(at->book->arena, column, summary.cells[i]);
        if (column->type == TPA_TEXT && strlen(text) > VALUE_WIDTH) {
            write_fact(at, heading, text);
            continue;
        }
        tpa_book_text(at->book, at->sheet, at->row, 0, heading, NULL);
        if (column->type == TPA_TEXT || column->type == TPA_FLAG)
            tpa_book_text(at->book, at->sheet, at->row, 1, text, tpa_book_style(at->book, TPA_STYLE_VALUE));
        else
            tpa_book_number(at->book, at->sheet, at->row, 1, column, summary.cells[i]);
        write_remark(at, column->help);
    }
}

/* Adds a figure of the summary to a list, between two texts; nothing where it is unknown. */
static void add_figure(tpa_text *list, tpa_row summary, const char *before, const char *key,
                       const char *after)
{
    int index = tpa_column_index(summary.table, key);
    if (index < 0 || !summary.cells[index].known)
        return;
    const char *value =
        tpa_present_cell(list->arena, &summary.table->columns.items[index], summary.cells[index]);
    tpa_append_item(list, ", ", tpa_format(list->arena, "%s%s%s", before, value, after));
}

/* Without a config, a model goes by its outermost module that has most time. */
static const char *model_text(const tpa_book *book)
{
    tpa_text text = {.arena = book->arena};
    tpa_row summary = tpa_summary(book->report);
    add_figure(&text, summary, "", "model_type", "");
    const tpa_table *modules = tpa_table_in(book->report, MODULE_TREE_TABLE);
    for (size_t i = 0; !text.length && i < tpa_row_count(modules); i++) {
        tpa_row module = tpa_row_at(modules, i);
        const char *type = tpa_get_text_by_key(module, "type");
        if (type && *type != '(' && !tpa_known_by_key(module, "parent") &&
            2 * tpa_get_real_by_key(module, "time_us") > tpa_get_real(summary, SUMMARY_GPU_TIME_US))
            tpa_append_string(&text, type);
    }
    if (tpa_known(summary, SUMMARY_MODEL_PARAMETERS))
        tpa_append_item(&text, ", ",
                        tpa_format(book->arena, "%.3g billion parameters",
                                   tpa_get_real(summary, SUMMARY_MODEL_PARAMETERS) / 1e9));
    add_figure(&text, summary, "", "layer_count",
               tpa_get(summary, SUMMARY_RANK_COUNT) > 1 ? " layers on a rank" : " layers");
    return tpa_text_string(&text);
}

static const char *name_of_device(tpa_row device)
{
    const char *name = tpa_get_text(device, tpa_known(device, DEVICES_NAME) ? DEVICES_NAME : DEVICES_MODEL);
    return name ? name : "unnamed GPU";
}

static const char *gpu_text(const tpa_book *book)
{
    const tpa_table *devices = tpa_table_in(book->report, DEVICES_TABLE);
    tpa_pool *names = tpa_pool_new(book->arena);
    size_t *counts = TPA_NEW(book->arena, size_t, tpa_row_count(devices) + 1);
    for (size_t i = 0; i < tpa_row_count(devices); i++)
        counts[tpa_intern_string(names, name_of_device(tpa_row_at(devices, i)))]++;
    tpa_text text = {.arena = book->arena};
    for (uint32_t id = 1; id <= tpa_row_count(devices) && counts[id]; id++)
        tpa_append_item(&text, ", ",
                        tpa_format(book->arena, "%zu x %s", counts[id], tpa_pool_get(names, id)));
    add_figure(&text, tpa_summary(book->report), "", "parallel_layout", "");
    return tpa_text_string(&text);
}

/* What a reader needs who was sent only this sheet. */
static void write_run(cursor *at)
{
    tpa_row summary = tpa_summary(at->book->report);
    tpa_text step = {.arena = at->book->arena}, limits = step, saving = step;
    add_figure(&step, summary, "", "step_us", "");
    add_figure(&step, summary, "", "step_phase", "");
    add_figure(&step, summary, "batch ", "step_batch", "");
    add_figure(&step, summary, "", "tokens_per_s", " tokens/s");
    add_figure(&step, summary, "MFU ", "mfu_pct", "");
    add_figure(&limits, summary, "", "step_attainable_us", " attainable with well-tuned kernels");
    add_figure(&limits, summary, "", "step_floor_us", " at the datasheet's peaks");
    const tpa_table *findings = tpa_table_in(at->book->report, FINDINGS_TABLE);
    double together = tpa_summary_value(at->book->report, "recoverable_pct");
    if (tpa_row_count(findings) && together > 0) {
        double scale = tpa_warm_scale(tpa_row_at(findings, 0));
        tpa_append_format(&saving, "Up to %.0f%% of the time%s", together * scale,
                          scale > 1 ? " after start-up" : "");
    }
    write_section(at, "The run");
    write_fact(at, "Model", model_text(at->book));
    write_fact(at, "GPU", gpu_text(at->book));
    write_fact(at, "Step", tpa_text_string(&step));
    write_fact(at, "Shortest step, estimated", tpa_text_string(&limits));
    write_fact(at, "All findings could save", tpa_text_string(&saving));
}

/* `prefix` is "step_" for the columns of one step, or "" for those of the whole recording. */
static tpa_cell part_cell(tpa_arena *arena, tpa_row part, const char *prefix, const char *key)
{
    return part.cells[tpa_column_index(part.table, tpa_format(arena, "%s%s", prefix, key))];
}

static void write_part(cursor *at, tpa_row part, const char *prefix, int64_t whole)
{
    static const tpa_setting estimates[] = {{"attainable_us", "attainable"}, {"ideal_us", "floor"}};
    tpa_arena *arena = at->book->arena;
    tpa_cell cell = part_cell(arena, part, prefix, "time_us");
    double time = tpa_cell_number(TPA_TIME, cell);
    if (!cell.known || time <= 0)
        return;
    tpa_text remark = {.arena = arena};
    tpa_append_format(&remark, "%.1f%% of the GPU time", 100 * time / (double)whole);
    for (size_t i = 0; i < TPA_COUNT(estimates); i++) {
        tpa_cell estimate = part_cell(arena, part, prefix, estimates[i].key);
        double least = tpa_cell_number(TPA_TIME, estimate);
        if (estimate.known && least > 0)
            tpa_append_format(&remark, "; %s %s (%.0f%% of its time)", estimates[i].value,
                              tpa_format_time(arena, least), 100 * least / time);
    }
    tpa_book_text(at->book, at->sheet, at->row, 0,
                  tpa_format(arena, "%s (µs)", tpa_get_text(part, PARTS_PART)), NULL);
    tpa_book_number(at->book, at->sheet, at->row, 1,
                    &part.table->columns.items[tpa_column_index(part.table, "time_us")], cell);
    write_remark(at, remark.data);
}

static void write_parts(cursor *at)
{
    const tpa_table *parts = tpa_table_in(at->book->report, PARTS_TABLE);
    int64_t step = parts ? tpa_sum_by_key(parts, "step_time_us") : 0;
    int64_t whole = step ? step : tpa_table_sum(parts, PARTS_TIME_US);
    if (!whole)
        return;
    bool has_ranks = tpa_get(tpa_summary(at->book->report), SUMMARY_RANK_COUNT) > 1;
    write_section(at, tpa_format(at->book->arena, "Parts of %s%s", step ? "that step" : "the whole recording",
                                 has_ranks ? ", summed over ranks" : ""));
    for (size_t i = 0; i < tpa_row_count(parts); i++)
        write_part(at, tpa_row_at(parts, i), step ? "step_" : "", whole);
}

static void write_contents(cursor *at)
{
    tpa_book *book = at->book;
    TPA_EACH (plan, book->sheets) {
        if (plan == book->sheets.items || plan[-1].group != plan->group)
            write_section(at, tpa_format(book->arena, "Sheets: %s", plan->group->title));
        size_t shown = plan->rows.count;
        const char *size = shown < plan->total_rows
                               ? tpa_format(book->arena, "%zu of %zu rows", shown, plan->total_rows)
                               : tpa_format(book->arena, "%zu row%s", shown, shown == 1 ? "" : "s");
        tpa_book_link(book, at->sheet, at->row, 0, plan->name);
        tpa_book_text(book, at->sheet, at->row, 1, size, tpa_book_style(book, TPA_STYLE_VALUE));
        write_remark(at, plan->table->schema->help);
    }
    write_section(at, "Sheets: Help");
    tpa_book_link(book, at->sheet, at->row, 0, TPA_COLUMNS_SHEET);
    write_remark(at, "What each column means");
}

lxw_worksheet *tpa_book_write_summary(tpa_book *book)
{
    const tpa_report *report = book->report;
    cursor at = {book, tpa_book_add_sheet(book, TPA_SUMMARY_SHEET)};
    worksheet_gridlines(at.sheet, LXW_HIDE_ALL_GRIDLINES);
    worksheet_set_tab_color(at.sheet, TPA_ACCENT);
    const double widths[TPA_CHART_COLUMN] = {NAME_WIDTH, VALUE_WIDTH, REMARK_WIDTH, 2};
    for (size_t i = 0; i < TPA_CHART_COLUMN; i++)
        worksheet_set_column(at.sheet, (lxw_col_t)i, (lxw_col_t)i, widths[i], NULL);

    write_across(&at, tpa_present_title(report), TPA_STYLE_TITLE, 12);
    tpa_strings subject = tpa_present_subject(book->arena, report);
    TPA_EACH (line, subject)
        write_across(&at, *line, TPA_STYLE_WRAPPED, 6);
    TPA_EACH (headline, report->headlines)
        write_across(&at, *headline, TPA_STYLE_HEADLINE, 6);
    TPA_EACH (warning, report->warnings)
        write_across(&at, tpa_format(book->arena, "Warning: %s", warning->message), TPA_STYLE_WARNING, 6);
    if (tpa_equal(report->command, "analyze") && tpa_get(tpa_summary(report), SUMMARY_GPU_EVENT_COUNT)) {
        write_run(&at);
        write_parts(&at);
    }
    TPA_EACH (table, report->tables)
        if ((*table)->schema->flags & TPA_PROSE)
            write_prose(&at, *table);
    write_figures(&at, "Key figures", TPA_BRIEF);
    write_contents(&at);
    if (report->notes.count)
        write_section(&at, "Notes");
    TPA_EACH (note, report->notes)
        write_across(&at, *note, TPA_STYLE_WRAPPED, 3);
    write_figures(&at, "More figures", 0);
    return at.sheet;
}
