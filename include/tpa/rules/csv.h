/* Reads a small table as a spreadsheet or a person saves it. */
#ifndef TPA_RULES_CSV_H
#define TPA_RULES_CSV_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"

typedef struct {
    const char *const *columns; /* the headings wanted, in lower case; others are ignored */
    size_t column_count;
    uint32_t header_needs[2]; /* sets of columns, as bits: the header has one of each set */
    int free_text_column;     /* may hold unquoted delimiters; -1 when none may */
    const char *header_hint;  /* completes "no header row with ..." */
    bool parentheses_group;   /* a delimiter inside parentheses needs no quotes, as in "dim(0, 1)" */
} tpa_csv_format;

typedef struct {
    size_t line;
    const char **cells; /* in the order of the format's columns; trimmed, and "" when absent */
} tpa_csv_row;

/* A column under a heading that the format lacks. */
typedef struct {
    const char *heading;
    const char *resembles; /* the format's column, absent from the file, that it may misspell; or NULL */
    bool has_numbers;
} tpa_csv_other;

typedef struct {
    TPA_VEC(tpa_csv_row) rows;
    TPA_VEC(tpa_csv_other) others;
    char delimiter;
} tpa_csv;

/* Messages start with `source` or `path`, and the line where there is one. */
bool tpa_csv_parse(tpa_arena *arena, const char *text, const char *source, const tpa_csv_format *format,
                   tpa_csv *csv, tpa_error *error);
bool tpa_csv_load(tpa_arena *arena, const char *path, const tpa_csv_format *format, tpa_csv *csv,
                  tpa_error *error);
/* Extends a digest (tpa/model/digest.h) by the rows. */
uint32_t tpa_csv_digest(uint32_t digest, const tpa_csv_format *format, const tpa_csv *csv);

#endif
