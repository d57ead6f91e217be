/* Typed reads. A field is one column of one table, so a misspelt name does not compile, and a row of another
 * table is an assertion failure. Code that serves tables of any schema reads by key instead: see table.h. */
#ifndef TPA_TABLE_FIELDS_H
#define TPA_TABLE_FIELDS_H

#include "tpa/table/report.h"

/* KERNELS_TABLE, and so on. */
typedef enum {
#define TPA_FIELDS(table, ...) table##_TABLE,
#include "fields.def"
#undef TPA_FIELDS
    TPA_TABLE_COUNT
} tpa_table_id;

enum { TPA_MOST_FIELDS = 256 };

/* A table's fields count up from just above its id times TPA_MOST_FIELDS. */
typedef enum {
#define TPA_FIELDS(table, ...) table##_BEFORE_FIELDS = table##_TABLE * TPA_MOST_FIELDS, ##__VA_ARGS__,
#include "fields.def"
#undef TPA_FIELDS
} tpa_field_id;

static inline tpa_table_id tpa_table_of_field(tpa_field_id field)
{
    return (tpa_table_id)(field / TPA_MOST_FIELDS);
}

const char *tpa_table_name(tpa_table_id table);
/* NULL past the table's last field. */
const char *tpa_field_key(tpa_field_id field);

/* NULL when the report lacks it. */
tpa_table *tpa_table_in(const tpa_report *report, tpa_table_id table);

/* Unknown, or no such row, gives NULL, 0 and NAN. Times are nanoseconds. */
const char *tpa_get_text(tpa_row row, tpa_field_id field);
int64_t tpa_get(tpa_row row, tpa_field_id field);
double tpa_get_real(tpa_row row, tpa_field_id field);
bool tpa_known(tpa_row row, tpa_field_id field);
/* These accept a NULL table. */
int64_t tpa_table_sum(const tpa_table *table, tpa_field_id field);
/* The first row that has this text there. */
tpa_row tpa_table_lookup(const tpa_table *table, tpa_field_id field, const char *text);

#endif
