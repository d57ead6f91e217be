/* The summary's charts. They draw on a hidden sheet, so that sorting a table cannot change them. */
#include "present.h"
#include "workbook_gallery.h"

#include "tpa/report/one_step.h"
#include "tpa/table/fields.h"
#include <math.h>

enum { MOST_BARS = 14, LONGEST_LABEL = 38, MOST_POINTS = 200, MOST_CEILINGS = 4 };

typedef struct {
    const char *table, *label, *value, *title;
    bool labels_are_keys; /* such as above_ideal */
} bar_chart;

static void add_bar_series(tpa_gallery *charts, lxw_chart *chart, lxw_row_t first, lxw_col_t values,
                           const char *name, lxw_color_t color, const char *pattern)
{
    lxw_chart_series *series = tpa_chart_series(charts, chart, first, values, name);
    chart_series_set_fill(series, &(lxw_chart_fill){.color = color});
    chart_series_set_labels(series);
    chart_series_set_labels_num_format(series, pattern);
    chart_series_set_labels_font(series, &(lxw_chart_font){.size = 9});
}

/* Whether the report had the table. Rises and falls are two series, so that each has its colour. */
static bool draw_bars(tpa_gallery *charts, const tpa_report *shown, bar_chart spec)
{
    tpa_book *book = charts->book;
    const tpa_table *table = tpa_report_find(shown, spec.table);
    int column = table ? tpa_column_index(table, spec.value) : -1;
    if (column < 0 || tpa_is_unranked(table))
        return false;
    size_t count = tpa_row_count(table) < MOST_BARS ? tpa_row_count(table) : MOST_BARS;
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(tpa_get_real_by_key(tpa_row_at(table, i), spec.value)));
    if (largest == 0)
        return false;

    bool is_change = table->columns.items[column].flags & TPA_SIGNED, in_ms = largest >= 5e6;
    lxw_row_t first = charts->row;
    for (size_t i = 0; i < count; i++, charts->row++) {
        tpa_row row = tpa_row_at(table, i);
        const char *label = tpa_known_by_key(row, spec.label) ? tpa_get_text_by_key(row, spec.label)
                                                              : tpa_get_text_if_any(row, "name");
        if (spec.labels_are_keys)
            label = tpa_present_words(book->arena, label);
        double value = tpa_get_real_by_key(row, spec.value) / (in_ms ? 1e6 : 1e3);
        tpa_book_text(book, charts->data, charts->row, 0,
                      tpa_present_shortened(book->arena, label ? label : "?", LONGEST_LABEL), NULL);
        if (isfinite(value))
            tpa_chart_number(charts, is_change && value < 0 ? 2 : 1, value);
    }
    size_t total = table->row_count + table->omitted_rows;
    const char *part = count < total ? tpa_format(book->arena, ", %zu of %zu", count, total) : "";
    lxw_chart *chart =
        tpa_chart_new(charts, LXW_CHART_BAR,
                      tpa_format(book->arena, "%s%s%s (%s)", spec.title,
                                 tpa_is_of_one_step(shown, book->report, spec.table) ? " in a step" : "",
                                 part, in_ms ? "ms" : "µs"));
    if (is_change) {
        const char *side = book->report->labels.count ? TPA_LAST(book->report->labels) : "B";
        add_bar_series(charts, chart, first, 1, tpa_format(book->arena, "More in %s", side), TPA_WORSE,
                       "+#,##0.00;;");
        add_bar_series(charts, chart, first, 2, tpa_format(book->arena, "Less in %s", side), TPA_BETTER,
                       ";-#,##0.00;");
        chart_set_series_overlap(chart, 100);
    } else {
        add_bar_series(charts, chart, first, 1, spec.title, TPA_ACCENT, "#,##0.00");
        chart_legend_set_position(chart, LXW_CHART_LEGEND_NONE);
    }
    chart_set_series_gap(chart, 45);
    chart_axis_set_reverse(chart->y_axis);
    chart_axis_off(chart->x_axis);
    chart_axis_major_gridlines_set_visible(chart->x_axis, false);
    tpa_chart_place(charts, chart, (is_change ? 110 : 80) + 22 * (int32_t)count);
    return true;
}

typedef struct {
    double least, most;
} extent;

static void include(extent *range, double value)
{
    range->least = fmin(range->least, pow(10, floor(log10(value))));
    range->most = fmax(range->most, pow(10, floor(log10(value)) + 1));
}

static bool is_plotted(tpa_row row)
{
    return tpa_get_real(row, OP_SHAPES_FLOP_PER_BYTE) > 0 && tpa_get_real(row, OP_SHAPES_TFLOP_PER_S) > 0;
}

static bool has_roof(tpa_row ceiling)
{
    return tpa_get_real(ceiling, CEILINGS_PEAK_TFLOP_PER_S) > 0 &&
           tpa_get_real(ceiling, CEILINGS_PEAK_GB_PER_S) > 0;
}

static double ridge_of(tpa_row ceiling)
{
    return tpa_get_real(ceiling, CEILINGS_PEAK_TFLOP_PER_S) * 1000 /
           tpa_get_real(ceiling, CEILINGS_PEAK_GB_PER_S);
}

/* A series for each value of `bound`; NULL stands for any other. */
static void add_points(tpa_gallery *charts, lxw_chart *chart, const tpa_table *ops, tpa_indices rows)
{
    static const struct {
        const char *bound, *name;
        lxw_color_t color;
    } kinds[] = {{"compute", "compute bound", TPA_ACCENT},
                 {"memory", "memory bound", 0xE69F00},
                 {"latency", "latency bound", 0xCC79A7},
                 {NULL, "ops", TPA_MUTED}};
    for (size_t kind = 0; kind < TPA_COUNT(kinds); kind++) {
        lxw_row_t first = charts->row;
        TPA_EACH (index, rows) {
            tpa_row row = tpa_row_at(ops, *index);
            size_t own = 0;
            while (kinds[own].bound && !tpa_equal(kinds[own].bound, tpa_get_text(row, OP_SHAPES_BOUND)))
                own++;
            if (own != kind)
                continue;
            tpa_chart_number(charts, 0, tpa_get_real(row, OP_SHAPES_FLOP_PER_BYTE));
            tpa_chart_number(charts, 1, tpa_get_real(row, OP_SHAPES_TFLOP_PER_S));
            charts->row++;
        }
        if (charts->row == first)
            continue;
        lxw_chart_series *series = tpa_chart_series(charts, chart, first, 1, kinds[kind].name);
        chart_series_set_line(series, &(lxw_chart_line){.none = true});
        tpa_chart_markers(series, kinds[kind].color);
    }
}

static void add_ceiling(tpa_gallery *charts, lxw_chart *chart, tpa_row ceiling, extent across, size_t number)
{
    static const uint8_t dashes[MOST_CEILINGS] = {LXW_CHART_LINE_DASH_SOLID, LXW_CHART_LINE_DASH_DASH,
                                                  LXW_CHART_LINE_DASH_SQUARE_DOT,
                                                  LXW_CHART_LINE_DASH_DASH_DOT};
    double ridge = ridge_of(ceiling), corners[] = {across.least, ridge, across.most};
    lxw_row_t first = charts->row;
    for (size_t i = 0; i < TPA_COUNT(corners); i++, charts->row++) {
        tpa_chart_number(charts, 0, corners[i]);
        tpa_chart_number(charts, 1,
                         tpa_get_real(ceiling, CEILINGS_PEAK_TFLOP_PER_S) * fmin(1, corners[i] / ridge));
    }
    tpa_text name = {.arena = charts->book->arena};
    tpa_append_item(&name, " ",
                    tpa_known(ceiling, CEILINGS_MODEL) ? tpa_get_text(ceiling, CEILINGS_MODEL) : "");
    tpa_append_item(&name, " ",
                    tpa_known(ceiling, CEILINGS_DTYPE) ? tpa_get_text(ceiling, CEILINGS_DTYPE) : "peak");
    lxw_chart_series *series =
        tpa_chart_series(charts, chart, first, 1, tpa_present_shortened(name.arena, name.data, 60));
    chart_series_set_line(series,
                          &(lxw_chart_line){.color = TPA_INK, .width = 1.5F, .dash_type = dashes[number]});
    chart_series_set_marker_type(series, LXW_CHART_MARKER_NONE);
}

static void set_log_axis(lxw_chart_axis *axis, const char *name, extent range)
{
    tpa_chart_name_axis(axis, name);
    chart_axis_set_log_base(axis, 10);
    chart_axis_set_min(axis, range.least);
    chart_axis_set_max(axis, range.most);
    chart_axis_set_crossing(axis, range.least);
}

static void draw_roofline(tpa_gallery *charts)
{
    tpa_arena *arena = charts->book->arena;
    const tpa_table *ops = tpa_table_in(charts->book->report, OP_SHAPES_TABLE);
    const tpa_table *ceilings = tpa_table_in(charts->book->report, CEILINGS_TABLE);
    if (!tpa_has_column(tpa_row_at(ops, 0), "flop_per_byte") ||
        !tpa_has_column(tpa_summary(charts->book->report), "gpu_time_us"))
        return;
    extent across = {INFINITY, 0}, up = {INFINITY, 0};
    tpa_indices points = {0}, roofs = {0};
    size_t total = 0;
    /* Tiny ops would stretch the axes by decades. */
    double negligible = tpa_get_real(tpa_summary(charts->book->report), SUMMARY_GPU_TIME_US) / 5000;
    for (size_t i = 0; i < tpa_row_count(ops); i++) {
        total += is_plotted(tpa_row_at(ops, i));
        if (!is_plotted(tpa_row_at(ops, i)) || points.count == MOST_POINTS ||
            tpa_get_real(tpa_row_at(ops, i), OP_SHAPES_TIME_US) < negligible)
            continue;
        include(&across, tpa_get_real(tpa_row_at(ops, i), OP_SHAPES_FLOP_PER_BYTE));
        include(&up, tpa_get_real(tpa_row_at(ops, i), OP_SHAPES_TFLOP_PER_S));
        TPA_PUSH(arena, points, (uint32_t)i);
    }
    if (!points.count)
        return;
    for (size_t i = 0; i < tpa_row_count(ceilings) && roofs.count < MOST_CEILINGS; i++) {
        if (!has_roof(tpa_row_at(ceilings, i)))
            continue;
        include(&across, ridge_of(tpa_row_at(ceilings, i)));
        include(&up, tpa_get_real(tpa_row_at(ceilings, i), CEILINGS_PEAK_TFLOP_PER_S));
        TPA_PUSH(arena, roofs, (uint32_t)i);
    }
    const char *title = total > points.count
                            ? tpa_format(arena, "Roofline, %zu of %zu op shapes", points.count, total)
                            : "Roofline, by op and shapes";
    lxw_chart *chart = tpa_chart_new(charts, LXW_CHART_SCATTER_STRAIGHT_WITH_MARKERS, title);
    add_points(charts, chart, ops, points);
    for (size_t i = 0; i < roofs.count; i++)
        add_ceiling(charts, chart, tpa_row_at(ceilings, roofs.items[i]), across, i);
    set_log_axis(chart->x_axis, "FLOP per byte", across);
    set_log_axis(chart->y_axis, "TFLOP/s", up);
    tpa_chart_place(charts, chart, 440);
}

void tpa_book_write_charts(tpa_book *book, lxw_worksheet *summary)
{
    tpa_gallery charts = {book, summary, tpa_book_add_sheet(book, TPA_CHART_SHEET)};
    worksheet_hide(charts.data);
    if (tpa_equal(book->report->command, "compare")) {
        tpa_chart_runs(&charts);
        return;
    }
    static const bar_chart bars[] = {
        {"step_budget", "part", "delta_us", "Change in step time by cause", true},
        {"step_budget", "part", "time_us", "Where a step's time goes", true},
        {"categories", "category", "delta_us", "Change in GPU time by category"},
        {"kernels", "short_name", "delta_us", "Change in GPU time by kernel"},
        {"categories", "category", "time_us", "GPU time by category"},
    };
    const tpa_report *shown = tpa_of_one_step(book->report);
    for (size_t i = 0; i < TPA_COUNT(bars); i++)
        draw_bars(&charts, shown, bars[i]);
    if (!draw_bars(&charts, shown, (bar_chart){"kernels", "short_name", "time_us", "GPU time by kernel"}))
        draw_bars(&charts, shown, (bar_chart){"cpu_ops", "name", "self_cpu_time_us", "Self CPU time by op"});
    tpa_free_one_step(shown, book->report);
    draw_roofline(&charts);
}
