/* Reports in every format, and saved reports back again. */
#ifndef TPA_WRITERS_H
#define TPA_WRITERS_H

#include "tpa/base/threads.h"
#include "tpa/table/report.h"

#include <stdio.h>

/* How much of a report text and Markdown show. */
typedef struct {
    size_t width;      /* of the terminal, in columns */
    size_t name_limit; /* the widest text cell; 0 for whatever fits */
    size_t top;        /* rows per table; 0 for each table's own number */
    bool chosen;       /* the user named the tables: show each, with every column that fits */
    bool color;
    bool with_warnings;   /* text has them too, as it is not going to the terminal that got them */
    tpa_strings also;     /* tables to show whole, though the default text leaves them out */
    tpa_settings options; /* the filters and rules as they were given, for suggested commands to repeat */
} tpa_view;

/* These leave write errors in the stream, for the caller's ferror. */
void tpa_write_text(const tpa_report *report, const tpa_view *view, FILE *out);
void tpa_write_markdown(const tpa_report *report, const tpa_view *view, FILE *out);
/* Without a view, it suggests no commands. */
void tpa_write_json(const tpa_report *report, const tpa_view *view, FILE *out);
/* What the default text shows, as JSON of under TPA_BRIEF_BYTES. */
enum { TPA_BRIEF_BYTES = 8000 };
void tpa_write_brief(const tpa_report *report, const tpa_view *view, FILE *out);
void tpa_write_html(const tpa_report *report, FILE *out);
void tpa_write_csv(const tpa_table *table, FILE *out);

typedef struct {
    const char *scratch_folder; /* that the sheets pass through; NULL leaves the place to libxlsxwriter */
    tpa_threads *threads;       /* may be NULL */
    void (*show_progress)(size_t cells_written, size_t cell_count); /* may be NULL */
} tpa_book_options;

/* Writes straight to `path`, which should be a temporary name. The message does not name the file. */
bool tpa_write_xlsx(const tpa_report *report, const char *path, tpa_book_options options, tpa_error *error);

/* Heads the columns of a diff's two sides with these names, in place of A and B. */
void tpa_name_sides(tpa_report *report, const char *const names[2]);

/* Cuts a table to its first rows, or a tree to its heaviest branches. A TPA_BUDGET stays whole. */
void tpa_keep_leading_rows(tpa_table *table, size_t limit);

/* Control characters become visible stand-ins, so that text cannot drive a terminal. */
void tpa_append_printable(tpa_text *text, const char *string);

/* Bytes of JSON. A row per event takes about 500, so this is 8 million events. */
#define TPA_LARGEST_REPORT UINT64_C(4000000000)

/* Opens a report that `tpa analyze` saved, as JSON, compressed or not, or as a workbook, or a
 * torch-profiler-parser workbook. Tables that are not in `known` are passed over. The message does not name
 * the file. */
tpa_report *tpa_read_saved(const char *path, const tpa_schema *summary, tpa_schemas known, tpa_error *error);
/* Whether a command other than tpa analyze saved this report, by a quick look. Then it holds no run. */
bool tpa_is_other_commands_report(const char *path);

#endif
