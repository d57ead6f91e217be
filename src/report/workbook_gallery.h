/* What the workbook's charts share. */
#ifndef TPA_REPORT_WORKBOOK_GALLERY_H
#define TPA_REPORT_WORKBOOK_GALLERY_H

#include "workbook.h"

typedef struct {
    tpa_book *book;
    lxw_worksheet *summary, *data;
    lxw_row_t row; /* the next free one in `data` */
    int32_t top;   /* of the next chart, in pixels */
} tpa_gallery;

void tpa_chart_number(tpa_gallery *charts, lxw_col_t column, double value);
lxw_chart *tpa_chart_new(tpa_gallery *charts, uint8_t type, const char *title);
/* The rows from `first` to the last one written. */
lxw_chart_series *tpa_chart_series(tpa_gallery *charts, lxw_chart *chart, lxw_row_t first, lxw_col_t values,
                                   const char *name);
void tpa_chart_markers(lxw_chart_series *series, lxw_color_t color);
void tpa_chart_name_axis(lxw_chart_axis *axis, const char *name);
void tpa_chart_place(tpa_gallery *charts, lxw_chart *chart, int32_t height);

/* workbook_run_charts.c: those of tpa compare. */
void tpa_chart_runs(tpa_gallery *charts);

#endif
