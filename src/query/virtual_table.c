#include "virtual_table.h"

/* Plans are made before any row is there. These sizes only have to put the events inside the loops of a
 * join, where a lookup serves them. */
static const double rows_of_events = 1e6, rows_of_a_report = 1e2, rows_of_a_lookup = 4;

typedef struct {
    sqlite3_vtab base;
    tpa_column_store *store;
} table;

typedef struct {
    sqlite3_vtab_cursor base;
    tpa_column_store *store;
    tpa_arena *arena;
    tpa_indices rows;  /* `items` is NULL for every row in its own order */
    uint32_t *ordered; /* every row in the plan's order, kept for the next pass of a join */
    size_t position;
} cursor;

static int connect_table(sqlite3 *connection, void *context, int count, const char *const *words,
                         sqlite3_vtab **made, char **message)
{
    (void)count, (void)words, (void)message;
    tpa_column_store *store = context;
    table *own = TPA_NEW(store->arena, table, 1);
    own->store = store;
    *made = &own->base;
    return sqlite3_declare_vtab(connection, tpa_sql_definition(store->arena, store->table, false));
}

static int disconnect_table(sqlite3_vtab *base)
{
    tpa_release(base);
    return SQLITE_OK;
}

/* An equality that a sorted column can serve, an id's before any other; or -1. */
static int choose_lookup(const tpa_column_store *store, sqlite3_index_info *plan)
{
    int chosen = -1;
    for (int i = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *term = &plan->aConstraint[i];
        if (!term->usable || term->op != SQLITE_INDEX_CONSTRAINT_EQ || term->iColumn < 0 ||
            !tpa_is_orderable(store, (size_t)term->iColumn) ||
            sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") != 0)
            continue;
        if (chosen < 0 || tpa_ends_with(store->table->columns.items[term->iColumn].key, "id"))
            chosen = i;
    }
    return chosen;
}

/* Offers the rows in the order of a GROUP BY, which SQLite would sort with all their text. The plan's string
 * has a byte for each column: its number plus one. */
static void offer_order(const tpa_column_store *store, sqlite3_index_info *plan)
{
    char *columns = TPA_NEW(store->arena, char, (size_t)plan->nOrderBy + 1);
    for (int i = 0; i < plan->nOrderBy; i++) {
        const struct sqlite3_index_orderby *term = &plan->aOrderBy[i];
        if (term->desc || term->iColumn < 0 || term->iColumn >= INT8_MAX ||
            !tpa_is_orderable(store, (size_t)term->iColumn))
            return;
        columns[i] = (char)(term->iColumn + 1);
    }
    plan->idxStr = columns;
    plan->orderByConsumed = plan->nOrderBy > 0;
}

/* The plan's number is the column to look up plus one, or 0. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *plan)
{
    tpa_column_store *store = ((table *)base)->store;
    store->is_read = true;
    store->wanted |= plan->colUsed;
    double rows = tpa_ends_with(store->table->name, "events") ? rows_of_events : rows_of_a_report;
    int lookup = choose_lookup(store, plan);
    if (lookup >= 0) {
        int column = plan->aConstraint[lookup].iColumn;
        plan->idxNum = column + 1;
        plan->aConstraintUsage[lookup].argvIndex = 1;
        rows = tpa_ends_with(store->table->columns.items[column].key, "id") ? rows_of_a_lookup
                                                                            : rows / rows_of_a_lookup;
    } else {
        offer_order(store, plan);
    }
    plan->estimatedRows = (sqlite3_int64)rows;
    plan->estimatedCost = rows;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    tpa_arena *arena = tpa_arena_new();
    cursor *own = TPA_NEW(arena, cursor, 1);
    *own = (cursor){.store = ((table *)base)->store, .arena = arena};
    *made = &own->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    tpa_arena_free(((cursor *)base)->arena);
    return SQLITE_OK;
}

/* False when the value is of another type than the column. SQLite's own rules then decide, on every row. */
static bool as_cell(const tpa_column_store *store, size_t column, sqlite3_value *value, tpa_cell *cell)
{
    int type = sqlite3_value_type(value);
    *cell = (tpa_cell){.known = type != SQLITE_NULL};
    if (store->table->columns.items[column].type != TPA_TEXT) {
        cell->integer = sqlite3_value_int64(value);
        return type == SQLITE_NULL || type == SQLITE_INTEGER;
    }
    if (type == SQLITE_TEXT && !(cell->text = (const char *)sqlite3_value_text(value)))
        tpa_out_of_memory();
    return type == SQLITE_NULL || type == SQLITE_TEXT;
}

static void order_all_rows(cursor *own, const char *columns)
{
    size_t count = own->store->row_count;
    own->ordered = TPA_NEW(own->arena, uint32_t, count);
    for (uint32_t row = 0; row < count; row++)
        own->ordered[row] = row;
    for (size_t i = strlen(columns); i-- > 0;)
        tpa_order_rows(own->store, (size_t)columns[i] - 1, own->ordered, count);
}

static int start_pass(sqlite3_vtab_cursor *base, int lookup, const char *order, int count,
                      sqlite3_value **values)
{
    cursor *own = (cursor *)base;
    tpa_cell wanted;
    own->position = 0;
    if (lookup && count && as_cell(own->store, (size_t)lookup - 1, values[0], &wanted)) {
        own->rows = tpa_rows_with(own->store, (size_t)lookup - 1, wanted);
        return SQLITE_OK;
    }
    if (order && *order && !own->ordered)
        order_all_rows(own, order);
    own->rows = (tpa_indices){own->ordered, own->store->row_count};
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    ((cursor *)base)->position++;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return ((cursor *)base)->position >= ((cursor *)base)->rows.count;
}

static size_t current_row(const cursor *own)
{
    return own->rows.items ? own->rows.items[own->position] : own->position;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const cursor *own = (cursor *)base;
    tpa_type type = own->store->table->columns.items[column].type;
    tpa_cell cell = tpa_stored_cell(own->store, current_row(own), (size_t)column);
    if (!cell.known)
        sqlite3_result_null(result);
    else if (type == TPA_TEXT)
        sqlite3_result_text(result, cell.text, -1, SQLITE_STATIC);
    else if (tpa_is_sql_real(type))
        sqlite3_result_double(result, tpa_sql_real(type, cell));
    else
        sqlite3_result_int64(result, cell.integer);
    return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    *id = (sqlite3_int64)current_row((cursor *)base) + 1;
    return SQLITE_OK;
}

/* Without xCreate, a module is itself a table of its name. */
static const sqlite3_module module = {
    .xConnect = connect_table,
    .xBestIndex = choose_plan,
    .xDisconnect = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_pass,
    .xNext = next_row,
    .xEof = is_at_end,
    .xColumn = read_column,
    .xRowid = read_row_id,
};

int tpa_add_virtual_table(sqlite3 *connection, tpa_column_store *store)
{
    return sqlite3_create_module(connection, store->table->name, &module, store);
}
