/* The parts of the workbook writer. */
#ifndef TPA_REPORT_WORKBOOK_H
#define TPA_REPORT_WORKBOOK_H

#include "tpa/base/map.h"
#include "tpa/base/pool.h"
#include "tpa/base/threads.h"
#include "tpa/report/writers.h"
#include "tpa/table/report.h"

#include <xlsxwriter.h>

#define TPA_SUMMARY_SHEET "Summary"
#define TPA_COLUMNS_SHEET "Columns"
#define TPA_CHART_SHEET "chart_data"

enum {
    TPA_INK = 0x1F3550,
    TPA_MUTED = 0x667085,
    TPA_RULE = 0xD9DEE5,
    TPA_ACCENT = 0x0072B2,
    TPA_WORSE = 0xD55E00,
    TPA_BETTER = 0x009E73,
};

typedef enum {
    TPA_STYLE_TITLE,
    TPA_STYLE_SECTION,
    TPA_STYLE_CAPTION,
    TPA_STYLE_HEADLINE,
    TPA_STYLE_WARNING,
    TPA_STYLE_ALERT,
    TPA_STYLE_STRONG,
    TPA_STYLE_WRAPPED,
    TPA_STYLE_REMARK,
    TPA_STYLE_LINK,
    TPA_STYLE_VALUE,
    TPA_STYLE_TEXT_HEADER,
    TPA_STYLE_NUMBER_HEADER,
    TPA_STYLE_COUNT,
} tpa_style;

enum {
    TPA_HEADER_ROW = 2, /* from 0: below the title and the caption */
    TPA_DEEPEST_INDENT = 15,
    TPA_WIDEST_TEXT = 56, /* characters of a column, unless it is TPA_LONG */
};

/* A number's style follows its sign where the column is a change. */
typedef enum { TPA_NEUTRAL, TPA_RISE, TPA_FALL, TPA_TREND_COUNT } tpa_trend;

/* Sheets of one topic stand together, and share the colour of their tabs. */
typedef struct {
    const char *title;
    lxw_color_t color; /* 0 for none */
} tpa_sheet_group;

/* A table, or one part of it, as a worksheet. */
typedef struct {
    const tpa_table *table;
    const char *name, *title;
    tpa_indices rows, columns; /* those shown, in order */
    size_t total_rows;         /* before any cut */
    const tpa_sheet_group *group;
} tpa_sheet;

typedef struct {
    tpa_arena *arena;
    const tpa_report *report;
    const tpa_book_options *options;
    TPA_VEC(tpa_sheet) sheets;
    size_t cell_count, cells_written; /* of the sheets */
    lxw_workbook *workbook;
    lxw_error failure; /* the first one */
    tpa_text scratch;
    /* Made on first use. The last of the numbers' is for those that name something. */
    lxw_format *styles[TPA_STYLE_COUNT], *numbers[TPA_FLOP + 1][TPA_TREND_COUNT + 1];
    lxw_format *indents[TPA_DEEPEST_INDENT + 1]; /* by a tree's depth */
} tpa_book;

/* workbook_cells.c */
void tpa_book_check(tpa_book *book, lxw_error result);
lxw_worksheet *tpa_book_add_sheet(tpa_book *book, const char *name);
lxw_format *tpa_book_style(tpa_book *book, tpa_style style);
lxw_format *tpa_book_indent(tpa_book *book, int64_t depth);
/* Text that a cell can hold. Valid until the next call. */
const char *tpa_book_safe_text(tpa_book *book, const char *text);
void tpa_book_text(tpa_book *book, lxw_worksheet *sheet, size_t row, size_t column, const char *text,
                   lxw_format *format);
/* The cell must be known. */
void tpa_book_number(tpa_book *book, lxw_worksheet *sheet, size_t row, size_t column, const tpa_column *kind,
                     tpa_cell cell);
void tpa_book_link(tpa_book *book, lxw_worksheet *sheet, size_t row, size_t column, const char *target);
/* Makes room for `text` wrapped at `letters`: merged cells never grow by themselves, and others only in
 * some programs. `padding` is in points. */
void tpa_book_fit_row(lxw_worksheet *sheet, size_t row, const char *text, size_t letters, double padding);
/* The height that this gives a row. */
double tpa_book_row_height(const char *text, size_t letters, double padding);
/* With the unit that the cells are in. */
const char *tpa_book_heading(tpa_book *book, const tpa_column *column);

/* workbook_plan.c: decides the sheets, with their names, rows and columns. */
void tpa_book_plan(tpa_book *book);

/* workbook_rows.c */
bool tpa_book_is_tree_label(const tpa_table *table, const tpa_column *column);
void tpa_book_write_rows(tpa_book *book, lxw_worksheet *sheet, const tpa_sheet *plan);

/* workbook_check.c: libxlsxwriter does not notice when a temporary file is cut short. */
bool tpa_book_is_whole(const char *path, tpa_threads *threads, tpa_error *error);

/* workbook_tables.c */
void tpa_book_write_table(tpa_book *book, const tpa_sheet *plan);
void tpa_book_write_glossary(tpa_book *book);

/* workbook_summary.c: returns the sheet. */
lxw_worksheet *tpa_book_write_summary(tpa_book *book);

/* workbook_charts.c: stacks them to the right of the summary's text. */
enum { TPA_CHART_COLUMN = 4 };
void tpa_book_write_charts(tpa_book *book, lxw_worksheet *summary);

#endif
