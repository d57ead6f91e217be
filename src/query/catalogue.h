/* The tables of the database, and how tpa's cells stand in SQLite. */
#ifndef TPA_QUERY_CATALOGUE_H
#define TPA_QUERY_CATALOGUE_H

#include "tpa/analysis/event_rows.h"

#include <sqlite3.h>

/* The first tables are the events'; the others are the report's. */
enum { TPA_SQL_GPU_EVENTS, TPA_SQL_HOST_EVENTS, TPA_SQL_FIRST_OF_REPORT };

typedef struct {
    const char *name;
    TPA_VEC(tpa_column) columns; /* with the spread across ranks, so that one schema serves every run */
    size_t id_column;            /* in a table of events */
} tpa_sql_table;

typedef TPA_VEC(tpa_sql_table) tpa_sql_tables;

tpa_sql_tables tpa_list_sql_tables(tpa_arena *arena);
/* CREATE TABLE, for a file or a virtual table. */
const char *tpa_sql_definition(tpa_arena *arena, const tpa_sql_table *table, bool is_keyed_by_id);
/* Sends the report's rows of that table, if it has any, with the table's columns. */
void tpa_list_report_rows(const tpa_report *report, const tpa_sql_table *table, tpa_row_sink sink);

/* Times are microseconds in SQL, as in every format. */
static inline bool tpa_is_sql_real(tpa_type type)
{
    return type == TPA_TIME || type >= TPA_REAL;
}

static inline double tpa_sql_real(tpa_type type, tpa_cell cell)
{
    return type == TPA_TIME ? (double)cell.integer / 1000 : cell.real;
}

#endif
