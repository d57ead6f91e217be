/* The charts of tpa compare: latency against throughput, the runs in order, and their budgets. */
#include "present.h"
#include "workbook_gallery.h"

/* With more runs, points have no labels, and bars are those of the latest. */
enum { MOST_LABELLED = 24, LONGEST_LABEL = 28 };
static const double ns_per_ms = 1e6;

static const char *label_of(const tpa_gallery *charts, tpa_row run)
{
    const char *label = tpa_get_text_by_key(run, "label");
    /* Text that starts with "=" would be a formula. */
    return tpa_present_shortened(charts->book->arena, label + strspn(label, "="), LONGEST_LABEL);
}

static void label_points(const tpa_gallery *charts, lxw_chart_series *series, tpa_strings labels)
{
    tpa_arena *arena = charts->book->arena;
    lxw_chart_data_label **custom = TPA_NEW(arena, lxw_chart_data_label *, labels.count + 1);
    for (size_t i = 0; i < labels.count; i++) {
        custom[i] = TPA_NEW(arena, lxw_chart_data_label, 1);
        custom[i]->value = tpa_format(arena, "%s", tpa_book_safe_text(charts->book, labels.items[i]));
    }
    chart_series_set_labels(series);
    chart_series_set_labels_position(series, LXW_CHART_LABEL_POSITION_ABOVE);
    chart_series_set_labels_font(series, &(lxw_chart_font){.size = 9});
    tpa_book_check(charts->book, chart_series_set_labels_custom(series, custom));
}

static void draw_tradeoff(tpa_gallery *charts, const tpa_table *runs)
{
    lxw_row_t first = charts->row;
    tpa_strings labels = {0};
    for (size_t i = 0; i < runs->row_count; i++) {
        tpa_row run = tpa_row_at(runs, i);
        if (!tpa_known_by_key(run, "tokens_per_s_per_gpu"))
            continue;
        tpa_chart_number(charts, 0, tpa_get_real_by_key(run, "tokens_per_s_per_gpu"));
        tpa_chart_number(charts, 1, tpa_get_real_by_key(run, "step_us") / ns_per_ms);
        TPA_PUSH(charts->book->arena, labels, label_of(charts, run));
        charts->row++;
    }
    if (labels.count < 2)
        return;
    lxw_chart *chart = tpa_chart_new(charts, LXW_CHART_SCATTER, "Latency against throughput");
    lxw_chart_series *series = tpa_chart_series(charts, chart, first, 1, "Runs");
    tpa_chart_markers(series, TPA_ACCENT);
    if (labels.count <= MOST_LABELLED)
        label_points(charts, series, labels);
    tpa_chart_name_axis(chart->x_axis, "Tokens a second and GPU");
    tpa_chart_name_axis(chart->y_axis, "Step time (ms)");
    chart_axis_set_min(chart->x_axis, 0);
    chart_axis_set_min(chart->y_axis, 0);
    chart_legend_set_position(chart, LXW_CHART_LEGEND_NONE);
    tpa_chart_place(charts, chart, 380);
}

/* A marked run leaves a gap, so that it does not set the scale. */
static void draw_order(tpa_gallery *charts, const tpa_table *runs)
{
    bool has_steps = !tpa_column_is_empty(runs, (size_t)tpa_column_index(runs, "step_us"));
    const char *key = has_steps ? "step_us" : "gpu_time_us", *name = has_steps ? "Step time" : "GPU time";
    lxw_row_t first = charts->row;
    for (size_t i = 0; i < runs->row_count; i++, charts->row++) {
        tpa_row run = tpa_row_at(runs, i);
        tpa_book_text(charts->book, charts->data, charts->row, 0, label_of(charts, run), NULL);
        if (tpa_known_by_key(run, key) && !tpa_known_by_key(run, "status"))
            tpa_chart_number(charts, 1, tpa_get_real_by_key(run, key) / ns_per_ms);
    }
    lxw_chart *chart =
        tpa_chart_new(charts, LXW_CHART_LINE, tpa_format(charts->book->arena, "%s by run", name));
    lxw_chart_series *series = tpa_chart_series(charts, chart, first, 1, name);
    chart_series_set_line(series, &(lxw_chart_line){.color = TPA_ACCENT, .width = 1.5F});
    if (runs->row_count <= MOST_LABELLED)
        tpa_chart_markers(series, TPA_ACCENT);
    tpa_chart_name_axis(chart->y_axis, "ms");
    chart_legend_set_position(chart, LXW_CHART_LEGEND_NONE);
    tpa_chart_place(charts, chart, 320);
}

/* A budget's piece has the colour that it has on the page. */
static lxw_color_t color_of(tpa_row row, size_t index)
{
    static const lxw_color_t colors[] = {0x0072B2, 0x56B4E9, 0xBBCCEE, 0x44BB99, 0xD55E00, 0xDDCC77, 0x7B3294,
                                         0x997700, 0xD81B60, 0xF4A6C0, 0x5B6472, 0xCC79A7, 0x98A2B3};
    return colors[(tpa_has_column(row, "order") ? (size_t)tpa_get_by_key(row, "order") : index) %
                  TPA_COUNT(colors)];
}

/* A bar for each run that has the table, with a piece for each row. */
static void draw_stacks(tpa_gallery *charts, const char *name, const char *title)
{
    tpa_book *book = charts->book;
    const tpa_table *matrix = tpa_report_find(book->report, name);
    tpa_indices runs = {0};
    for (uint32_t i = 0; matrix && i < matrix->columns.count; i++)
        if (matrix->columns.items[i].heading && !tpa_column_is_empty(matrix, i))
            TPA_PUSH(book->arena, runs, i);
    if (!runs.count)
        return;
    size_t shown = runs.count < MOST_LABELLED ? runs.count : MOST_LABELLED;
    lxw_row_t first = charts->row;
    for (size_t run = runs.count - shown; run < runs.count; run++, charts->row++) {
        uint32_t column = runs.items[run];
        tpa_book_text(
            book, charts->data, charts->row, 0,
            tpa_present_shortened(book->arena, matrix->columns.items[column].heading, LONGEST_LABEL), NULL);
        for (size_t i = 0; i < matrix->row_count; i++)
            tpa_chart_number(charts, (lxw_col_t)(i + 1),
                             (double)tpa_row_at(matrix, i).cells[column].integer / ns_per_ms);
    }
    const char *part = shown < runs.count ? tpa_format(book->arena, ", last %zu runs", shown) : "";
    lxw_chart *chart =
        tpa_chart_new(charts, LXW_CHART_BAR_STACKED, tpa_format(book->arena, "%s%s (ms)", title, part));
    for (size_t i = 0; i < matrix->row_count; i++) {
        tpa_row row = tpa_row_at(matrix, i);
        lxw_chart_series *series = tpa_chart_series(charts, chart, first, (lxw_col_t)(i + 1),
                                                    tpa_present_words(book->arena, row.cells[0].text));
        chart_series_set_fill(series, &(lxw_chart_fill){.color = color_of(row, i)});
    }
    chart_set_series_gap(chart, 45);
    chart_axis_set_reverse(chart->y_axis);
    chart_axis_major_gridlines_set_line(chart->x_axis, &(lxw_chart_line){.color = TPA_RULE});
    tpa_chart_place(charts, chart, 150 + 24 * (int32_t)shown);
}

void tpa_chart_runs(tpa_gallery *charts)
{
    const tpa_table *runs = tpa_report_find(charts->book->report, "runs");
    if (runs) {
        draw_tradeoff(charts, runs);
        draw_order(charts, runs);
    }
    draw_stacks(charts, "step_budget", "Where a step's time goes");
    draw_stacks(charts, "categories", "GPU time by category");
}
