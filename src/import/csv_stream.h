/* Reads a CSV file that is too large to hold, a row at a time. */
#ifndef TPA_IMPORT_CSV_STREAM_H
#define TPA_IMPORT_CSV_STREAM_H

#include "tpa/read/source.h"

enum { TPA_LONGEST_CSV_ROW = 32 << 20 };

/* Start with {arena, source, delimiter}. */
typedef struct {
    tpa_arena *arena;
    tpa_source *source;
    char delimiter;
    tpa_strings cells;  /* of the last row: unquoted and trimmed */
    size_t row_number;  /* from 1 */
    bool is_unended;    /* the file stops inside the last row, or right after its last cell */
    bool ends_in_quote; /* the last cell was quoted, and its quote closed */
    bool is_too_long;   /* reading stopped at a row past the limit */

    char *block;
    size_t at, length;
    TPA_VEC(char) text;
    TPA_VEC(size_t) starts;
} tpa_csv_stream;

/* False at the end. Skips rows whose cells are all empty. */
bool tpa_csv_next_row(tpa_csv_stream *csv);

#endif
