#include "catalogue.h"

#include "tpa/gather/run.h"
#include "tpa/query/query.h"
#include "tpa/table/caveats.h"

const tpa_schema *const tpa_query_schemas[] = {[TPA_SQL_GPU_EVENTS] = &tpa_gpu_events_schema,
                                               [TPA_SQL_HOST_EVENTS] = &tpa_host_events_schema,
                                               &tpa_warnings_schema,
                                               &tpa_selection_schema,
                                               NULL};

static void add_table(tpa_arena *arena, tpa_sql_tables *all, const tpa_schema *schema, bool with_spread)
{
    tpa_table *empty = tpa_table_new(schema);
    tpa_sql_table table = {schema->name};
    if (with_spread)
        tpa_table_add_spread(empty);
    TPA_EACH (column, empty->columns) {
        if (tpa_equal(column->key, "id"))
            table.id_column = table.columns.count;
        TPA_PUSH(arena, table.columns, *column);
    }
    TPA_PUSH(arena, *all, table);
    tpa_table_free(empty);
}

tpa_sql_tables tpa_list_sql_tables(tpa_arena *arena)
{
    tpa_sql_tables all = {0};
    for (tpa_schemas schema = tpa_query_schemas; *schema; schema++)
        add_table(arena, &all, *schema, false);
    add_table(arena, &all, tpa_summary_schema(), false);
    for (tpa_schemas schema = tpa_analysis_schemas(arena); *schema; schema++)
        if (!((*schema)->flags & TPA_STATE))
            add_table(arena, &all, *schema, true);
    return all;
}

static const char *sql_type(tpa_type type)
{
    if (type == TPA_TEXT)
        return "TEXT";
    return tpa_is_sql_real(type) ? "REAL" : "INTEGER";
}

const char *tpa_sql_definition(tpa_arena *arena, const tpa_sql_table *table, bool is_keyed_by_id)
{
    tpa_text columns = {.arena = arena};
    TPA_EACH (column, table->columns)
        tpa_append_item(&columns, ", ", tpa_format(arena, "\"%s\" %s", column->key, sql_type(column->type)));
    return tpa_format(arena, "CREATE TABLE \"%s\" (%s%s)", table->name, columns.data,
                      is_keyed_by_id ? ", PRIMARY KEY (id)" : "");
}

void tpa_list_report_rows(const tpa_report *report, const tpa_sql_table *table, tpa_row_sink sink)
{
    bool is_summary = tpa_equal(table->name, report->summary->schema->name);
    tpa_table *caveats = tpa_caveat_table(report, table->name);
    const tpa_table *rows = caveats      ? caveats
                            : is_summary ? report->summary
                                         : tpa_report_find(report, table->name);
    tpa_arena *arena = tpa_arena_new();
    tpa_cell *cells = TPA_NEW(arena, tpa_cell, table->columns.count);
    /* Both have the schema's columns in its order; a single rank's table only lacks the spread after them. */
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        for (size_t column = 0; column < table->columns.count && column < rows->columns.count; column++)
            cells[column] = tpa_row_at(rows, i).cells[column];
        sink.take(sink.context, cells);
    }
    if (sink.end)
        sink.end(sink.context);
    tpa_arena_free(arena);
    tpa_table_free(caveats);
}
