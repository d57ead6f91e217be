#include "workbook_gallery.h"

enum { WIDTH = 620 };

void tpa_chart_number(tpa_gallery *charts, lxw_col_t column, double value)
{
    tpa_book_check(charts->book, worksheet_write_number(charts->data, charts->row, column, value, NULL));
}

lxw_chart *tpa_chart_new(tpa_gallery *charts, uint8_t type, const char *title)
{
    lxw_chart *chart = workbook_add_chart(charts->book->workbook, type);
    if (!chart)
        tpa_out_of_memory();
    chart_title_set_name(chart, title);
    chart_title_set_name_font(chart, &(lxw_chart_font){.size = 12, .bold = true, .color = TPA_INK});
    chart_chartarea_set_line(chart, &(lxw_chart_line){.color = TPA_RULE});
    chart_legend_set_position(chart, LXW_CHART_LEGEND_BOTTOM);
    lxw_chart_axis *axes[] = {chart->x_axis, chart->y_axis};
    for (size_t i = 0; i < TPA_COUNT(axes); i++) {
        chart_axis_set_num_font(axes[i], &(lxw_chart_font){.size = 9});
        chart_axis_set_line(axes[i], &(lxw_chart_line){.color = TPA_RULE});
        chart_axis_set_label_position(axes[i], LXW_CHART_AXIS_LABEL_POSITION_LOW);
    }
    return chart;
}

lxw_chart_series *tpa_chart_series(tpa_gallery *charts, lxw_chart *chart, lxw_row_t first, lxw_col_t values,
                                   const char *name)
{
    lxw_chart_series *series = chart_add_series(chart, NULL, NULL);
    if (!series)
        tpa_out_of_memory();
    chart_series_set_categories(series, TPA_CHART_SHEET, first, 0, charts->row - 1, 0);
    chart_series_set_values(series, TPA_CHART_SHEET, first, values, charts->row - 1, values);
    /* A name that starts with "=" would be a formula. */
    chart_series_set_name(series, tpa_book_safe_text(charts->book, name + strspn(name, "=")));
    return series;
}

void tpa_chart_markers(lxw_chart_series *series, lxw_color_t color)
{
    chart_series_set_fill(series, &(lxw_chart_fill){.color = color});
    chart_series_set_marker_type(series, LXW_CHART_MARKER_CIRCLE);
    chart_series_set_marker_size(series, 6);
    chart_series_set_marker_fill(series, &(lxw_chart_fill){.color = color});
    chart_series_set_marker_line(series, &(lxw_chart_line){.none = true});
}

void tpa_chart_name_axis(lxw_chart_axis *axis, const char *name)
{
    chart_axis_set_name(axis, name);
    chart_axis_set_name_font(axis, &(lxw_chart_font){.size = 9, .color = TPA_MUTED});
    chart_axis_major_gridlines_set_visible(axis, true);
    chart_axis_major_gridlines_set_line(axis, &(lxw_chart_line){.color = TPA_RULE});
}

void tpa_chart_place(tpa_gallery *charts, lxw_chart *chart, int32_t height)
{
    lxw_chart_options options = {.y_offset = charts->top,
                                 .x_scale = WIDTH / 480.0,
                                 .y_scale = height / 288.0,
                                 .object_position = LXW_OBJECT_DONT_MOVE_DONT_SIZE};
    tpa_book_check(charts->book,
                   worksheet_insert_chart_opt(charts->summary, 1, TPA_CHART_COLUMN, chart, &options));
    charts->top += height + 16;
}
