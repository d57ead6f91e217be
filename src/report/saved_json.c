/* A report from its JSON, public or compact. */
#include "json.h"
#include "packed.h"
#include "saved.h"
#include "saved_rows.h"

/* Far more than tpa has options; comparing settings takes the square of their number. */
enum { MOST_SETTINGS = 1000 };

typedef struct {
    tpa_report *report;
    tpa_schemas known;
    tpa_error *error;
    tpa_saved_document document;
    tpa_text scratch;
    bool compact;
    tpa_strings strings; /* of the compact form */
} reading;

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const char *read_text(reading *read, const cJSON *value)
{
    if (read->compact) {
        bool listed = cJSON_IsNumber(value) && value->valuedouble >= 0 &&
                      value->valuedouble < (double)read->strings.count;
        return listed ? read->strings.items[(size_t)value->valuedouble] : NULL;
    }
    if (!cJSON_IsString(value))
        return NULL;
    tpa_text_clear(&read->scratch);
    tpa_append_utf8(&read->scratch, value->valuestring, strlen(value->valuestring));
    return tpa_text_string(&read->scratch);
}

/* Cells are saved in the order of their columns. */
static int find_column(const tpa_table *table, const char *key, size_t place)
{
    if (place < table->columns.count && strcmp(table->columns.items[place].key, key) == 0)
        return (int)place;
    return tpa_column_index(table, key);
}

/* A column that this version lacks is passed over. */
static bool read_cell(reading *read, tpa_row row, const char *key, size_t place, const cJSON *value)
{
    int column = key && !cJSON_IsNull(value) ? find_column(row.table, key, place) : -1;
    if (column < 0)
        return true;
    tpa_type type = row.table->columns.items[column].type;
    tpa_cell cell = {.known = true};
    bool valid = true;
    if (type == TPA_TEXT) {
        cell.text = read_text(read, value);
        valid = cell.text;
        cell.known = valid && *cell.text;
    } else if (type == TPA_FLAG) {
        cell.integer = cJSON_IsTrue(value);
        valid = cJSON_IsBool(value);
    } else {
        valid = tpa_read_saved_number(value, type, &cell);
    }
    if (!valid)
        return tpa_fail(read->error, "the report is damaged: %s.%s holds a value of the wrong kind or size",
                        row.table->schema->name, key);
    tpa_put_cell(row, (size_t)column, cell);
    return true;
}

/* `columns` names the cells of a compact row. */
static bool read_row(reading *read, tpa_row row, const cJSON *cells, const cJSON *columns)
{
    if (read->compact ? !cJSON_IsArray(cells) : !cJSON_IsObject(cells))
        return tpa_fail(read->error, "the report is damaged: a row of %s is malformed",
                        row.table->schema->name);
    const cJSON *column = columns ? columns->child : NULL;
    size_t place = 0;
    for (const cJSON *cell = cells->child; cell; cell = cell->next, place++) {
        if (!read_cell(read, row, read->compact ? cJSON_GetStringValue(column) : cell->string, place, cell))
            return false;
        column = column ? column->next : NULL;
    }
    return true;
}

static void add_saved_spread(tpa_table *table, const cJSON *first_row, const cJSON *columns)
{
    static const char key[] = "rank_min_us";
    bool saved = member(first_row, key);
    for (const cJSON *column = columns ? columns->child : NULL; column; column = column->next)
        saved |= tpa_equal(cJSON_GetStringValue(column), key);
    if (saved && tpa_column_index(table, key) < 0)
        tpa_table_add_spread(table);
}

static bool read_rows(reading *read, tpa_table *table, const cJSON *saved, bool is_summary)
{
    const cJSON *columns = read->compact ? member(saved, "columns") : NULL;
    const char *at = tpa_first_row(&read->document, read->compact ? member(saved, "rows") : saved);
    if (!at)
        return tpa_fail(read->error, "the report is damaged: %s is not a table", table->schema->name);
    for (bool is_first = true; tpa_has_row(at); is_first = false) {
        const cJSON *cells = tpa_parse_row(&read->document, &at, read->error);
        if (is_first)
            add_saved_spread(table, cells, columns);
        tpa_row row = is_summary ? tpa_row_at(table, 0) : tpa_row_begin(table);
        bool is_read = cells && read_row(read, row, cells, columns);
        tpa_forget_row(&read->document);
        if (!is_read)
            return false;
        if (!is_summary)
            tpa_row_commit(row);
    }
    return true;
}

static bool read_tables(reading *read, const cJSON *tables)
{
    for (const cJSON *saved = tables ? tables->child : NULL; saved; saved = saved->next) {
        const tpa_schema *schema = tpa_find_schema(read->known, saved->string);
        if (schema && schema != read->report->summary->schema &&
            !read_rows(read, tpa_report_table(read->report, schema), saved, false))
            return false;
    }
    return true;
}

static bool read_summary(reading *read, const cJSON *root)
{
    tpa_table *table = read->report->summary;
    if (read->compact)
        return read_rows(read, table, member(member(root, "tables"), table->schema->name), true);
    add_saved_spread(table, member(root, "summary"), NULL);
    return read_row(read, tpa_summary(read->report), member(root, "summary"), NULL);
}

static const char *own_text(tpa_report *report, const cJSON *value)
{
    return tpa_report_text(report, cJSON_IsString(value) ? value->valuestring : "");
}

static void read_strings(tpa_report *report, const cJSON *list, tpa_arena *arena, tpa_strings *strings)
{
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next)
        TPA_PUSH(arena, *strings, own_text(report, item));
}

static int64_t count_of(const cJSON *value)
{
    tpa_cell cell = {0};
    return tpa_read_saved_number(value, TPA_INTEGER, &cell) && cell.integer > 0 ? cell.integer : 0;
}

static void read_settings(tpa_report *report, const cJSON *object, tpa_settings *settings)
{
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        if (settings->count < MOST_SETTINGS)
            tpa_report_set(report, settings, item->string, own_text(report, item));
}

static void read_head(tpa_report *report, const cJSON *root)
{
    const cJSON *state = member(root, "state"), *warnings = member(root, "warnings");
    report->complete = cJSON_IsTrue(member(root, "complete"));
    read_strings(report, member(root, "inputs"), report->arena, &report->inputs);
    read_strings(report, member(root, "headlines"), report->arena, &report->headlines);
    read_strings(report, member(root, "notes"), report->arena, &report->notes);
    read_settings(report, member(root, "selection"), &report->selection);
    read_settings(report, member(state, "own_rules"), &report->own_rules);
    read_settings(report, member(state, "built_in_rules"), &report->built_in_rules);
    for (const cJSON *item = warnings ? warnings->child : NULL; item; item = item->next)
        TPA_PUSH(report->arena, report->warnings,
                 (tpa_warning){own_text(report, member(item, "code")),
                               own_text(report, member(item, "message")), count_of(member(item, "count"))});
}

static bool check_kind(reading *read, const cJSON *root)
{
    int64_t version = count_of(member(root, "tpa_report"));
    const char *command = own_text(read->report, member(root, "command"));
    if (!version)
        return tpa_fail(read->error, "not a report that tpa saved");
    if (version > TPA_REPORT_VERSION ||
        count_of(member(member(root, "state"), "version")) > TPA_STATE_VERSION)
        return tpa_fail(read->error, "a newer tpa saved this report; upgrade tpa to read it");
    if (!tpa_equal(command, "analyze"))
        return tpa_fail(read->error,
                        "this is a report of `tpa %.20s`; only those of `tpa analyze` can be read", command);
    return cJSON_IsObject(member(root, "tables")) ||
           tpa_fail(read->error, "the report is damaged: it has no tables");
}

static void read_form(reading *read, const cJSON *root)
{
    read->compact = member(root, "strings");
    read_strings(read->report, member(root, "strings"), read->scratch.arena, &read->strings);
}

/* Version 1 of the state has tables like the public ones; later ones pack them. */
static bool read_state(reading *read, const cJSON *state)
{
    const char *packed = cJSON_GetStringValue(member(state, "packed"));
    if (!packed)
        return read_tables(read, member(state, "tables"));
    tpa_text json = {.arena = read->scratch.arena};
    if (!tpa_unpack_text(packed, &json, read->error))
        return tpa_fail_in(read->error, "the report's \"state\"");
    reading inner = {read->report,
                     read->known,
                     read->error,
                     {json.data, .scratch.arena = json.arena},
                     .scratch.arena = json.arena};
    cJSON *root = tpa_parse_outline(&inner.document, read->error);
    read_form(&inner, root);
    bool done = root && read_tables(&inner, member(root, "tables"));
    cJSON_Delete(root);
    return done;
}

static bool read_report(reading *read, const cJSON *root)
{
    if (!check_kind(read, root))
        return false;
    read_head(read->report, root);
    read_form(read, root);
    if (!read_summary(read, root) || !read_tables(read, member(root, "tables")) ||
        !read_state(read, member(root, "state")))
        return false;
    TPA_EACH (table, read->report->tables)
        (*table)->omitted_rows =
            (size_t)count_of(member(member(root, "omitted_rows"), (*table)->schema->name));
    return true;
}

bool tpa_read_json_report(const tpa_text *json, tpa_schemas known, tpa_report *report, tpa_error *error)
{
    reading read = {report,
                    known,
                    error,
                    {tpa_text_string(json), .scratch.arena = json->arena},
                    .scratch.arena = json->arena};
    cJSON *root = tpa_parse_outline(&read.document, error);
    bool done = root && read_report(&read, root);
    cJSON_Delete(root);
    return done;
}
