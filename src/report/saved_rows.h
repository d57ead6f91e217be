/* Parsing a saved report a row at a time. cJSON needs about 100 bytes for a value, so the tree of a whole
 * report with a row per event would take gigabytes. */
#ifndef TPA_REPORT_SAVED_ROWS_H
#define TPA_REPORT_SAVED_ROWS_H

#include "tpa/base/json_tree.h"
#include "tpa/base/text.h"
#include "tpa/table/table.h"

/* In these trees a number that is too long for a double is an array of one string, its digits. */

typedef struct {
    const char *text; /* the whole document, which must outlive this */
    TPA_VEC(const char *) lists;
    tpa_text scratch;     /* its arena also holds the vectors */
    TPA_VEC(cJSON) nodes; /* of the last row: itself, then its cells */
    cJSON *tree;          /* of the last row, where that was not plain */
} tpa_saved_document;

/* The document's tree, with a stand-in for each list of rows. NULL on failure. The caller deletes the tree.
 */
cJSON *tpa_parse_outline(tpa_saved_document *document, tpa_error *error);

/* Where the first row of a list starts, given its stand-in or an empty array; NULL for any other value. */
const char *tpa_first_row(const tpa_saved_document *document, const cJSON *list);
static inline bool tpa_has_row(const char *at)
{
    return *at != ']';
}
/* Parses the row at *at, and moves on to the next. NULL on failure. The caller ends the tree's life with
 * tpa_forget_row. */
const cJSON *tpa_parse_row(tpa_saved_document *document, const char **at, tpa_error *error);
void tpa_forget_row(tpa_saved_document *document);

/* False when the value is no number, or does not fit the type. */
bool tpa_read_saved_number(const cJSON *value, tpa_type type, tpa_cell *cell);

#endif
