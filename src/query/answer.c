#include "answer.h"

#include <math.h>

/* Over a gigabyte of cells. A recursive statement that never ends stops here. */
enum { MOST_VALUES = 50 * 1000 * 1000 };
/* Long texts would take minutes to reach that. Each occurrence counts, as each is read and printed. */
enum { MOST_TEXT_BYTES = 1 << 30 };

/* A value as SQLite gave it: its column's type is known only after the last row. */
typedef struct {
    union {
        int64_t integer;
        double real;
        const char *text;
    };
    int type; /* SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_NULL */
} value;

typedef struct {
    tpa_arena *arena;
    size_t width;
    TPA_VEC(value) values; /* row after row */
    tpa_pool *texts;
    tpa_text scratch;
    size_t text_bytes;
} answer;

static value read_value(answer *a, sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return (value){.integer = sqlite3_column_int64(statement, column), .type = type};
    if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column)))
        return (value){.real = sqlite3_column_double(statement, column), .type = type};
    if (type == SQLITE_FLOAT || type == SQLITE_NULL)
        return (value){.type = SQLITE_NULL};
    const char *bytes = sqlite3_column_blob(statement, column);
    tpa_text_clear(&a->scratch);
    tpa_append_utf8(&a->scratch, bytes ? bytes : "", (size_t)sqlite3_column_bytes(statement, column));
    a->text_bytes += a->scratch.length;
    return (value){.text = tpa_pool_get(a->texts, tpa_intern(a->texts, a->scratch.data, a->scratch.length)),
                   .type = SQLITE_TEXT};
}

static bool read_rows(answer *a, sqlite3_stmt *statement, tpa_error *error)
{
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        if (a->values.count >= MOST_VALUES || a->text_bytes > MOST_TEXT_BYTES)
            return tpa_fail(error,
                            "the answer has over %d million values, or %d GiB of text; add a LIMIT, or write "
                            "the run with tpa analyze -o run.sqlite",
                            MOST_VALUES / 1000000, MOST_TEXT_BYTES >> 30);
        for (size_t column = 0; column < a->width; column++)
            TPA_PUSH(a->arena, a->values, read_value(a, statement, (int)column));
    }
    return status == SQLITE_DONE || tpa_fail(error, "SQL: %s", sqlite3_errmsg(sqlite3_db_handle(statement)));
}

static double number_of(value v)
{
    return v.type == SQLITE_INTEGER ? (double)v.integer : v.real;
}

/* A name that ends in _us holds microseconds, here as in every table. */
static tpa_type type_of(const answer *a, size_t column, const char *name)
{
    const double longest_time = 0x1p62 / 1000;
    bool has_real = false, fits_time = true;
    for (size_t i = column; i < a->values.count; i += a->width) {
        value v = a->values.items[i];
        if (v.type == SQLITE_TEXT)
            return TPA_TEXT;
        has_real |= v.type == SQLITE_FLOAT;
        fits_time &= v.type == SQLITE_NULL || fabs(number_of(v)) < longest_time;
    }
    if (fits_time && tpa_ends_with(name, "_us"))
        return TPA_TIME;
    return has_real ? TPA_REAL : TPA_INTEGER;
}

static tpa_cell cell_of(answer *a, value v, tpa_type type)
{
    if (v.type == SQLITE_NULL)
        return (tpa_cell){0};
    if (type == TPA_TIME)
        return (tpa_cell){.integer = llround(number_of(v) * 1000), .known = true};
    if (type == TPA_REAL)
        return (tpa_cell){.real = number_of(v) + 0.0, .known = true};
    if (type == TPA_INTEGER)
        return (tpa_cell){.integer = v.integer, .known = true};
    if (v.type == SQLITE_TEXT)
        return (tpa_cell){.text = v.text, .known = true};
    tpa_text_clear(&a->scratch);
    if (v.type == SQLITE_INTEGER)
        tpa_append_decimal(&a->scratch, v.integer, 0);
    else
        tpa_append_format(&a->scratch, "%.15g", v.real);
    return (tpa_cell){.text = a->scratch.data, .known = true};
}

/* JSON has one value for a key, so a name that comes again gets a number. */
static const char *distinct_name(tpa_report *report, tpa_pool *taken, const char *given)
{
    const char *stem = tpa_report_text(report, given && *given ? given : "column"), *name = stem;
    for (int number = 2; tpa_pool_find(taken, name, strlen(name)); number++)
        name = tpa_format(report->arena, "%s:%d", stem, number);
    tpa_intern_string(taken, name);
    return name;
}

static const tpa_schema *schema_of(const answer *a, tpa_report *report, sqlite3_stmt *statement)
{
    enum { ROWS_IN_TEXT = 40 };
    tpa_column *columns = TPA_NEW(report->arena, tpa_column, a->width);
    tpa_pool *taken = tpa_pool_new(a->arena);
    for (size_t i = 0; i < a->width; i++) {
        const char *given = sqlite3_column_name(statement, (int)i),
                   *name = distinct_name(report, taken, given);
        columns[i] = (tpa_column){name, type_of(a, i, given ? given : ""), TPA_SAME, TPA_BRIEF,
                                  "As the statement gives it"};
    }
    tpa_schema *schema = TPA_NEW(report->arena, tpa_schema, 1);
    *schema = (tpa_schema){"query", "Query",  "The statement's answer",
                           columns, a->width, .brief_rows = ROWS_IN_TEXT};
    return schema;
}

bool tpa_add_answer(tpa_report *report, sqlite3_stmt *statement, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    answer a = {arena, (size_t)sqlite3_column_count(statement), .texts = tpa_pool_new(arena),
                .scratch.arena = arena};
    bool done = read_rows(&a, statement, error);
    tpa_table *table = done ? tpa_report_table(report, schema_of(&a, report, statement)) : NULL;
    for (size_t first = 0; table && first < a.values.count; first += a.width) {
        tpa_row row = tpa_row_begin(table);
        for (size_t i = 0; i < a.width; i++)
            tpa_put_cell(row, i, cell_of(&a, a.values.items[first + i], table->columns.items[i].type));
        tpa_row_append(row);
    }
    tpa_arena_free(arena);
    return done;
}
