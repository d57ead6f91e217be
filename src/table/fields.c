#include "tpa/table/fields.h"

#include <assert.h>
#include <ctype.h>
#include <pthread.h>

/* Each is "TABLE, TABLE_KEY, ..." until it is split into lower-case names. */
static char *spellings[TPA_TABLE_COUNT] = {
#define TPA_FIELDS(...) (char[]){#__VA_ARGS__},
#include "tpa/table/fields.def"
#undef TPA_FIELDS
};

static pthread_once_t names_once = PTHREAD_ONCE_INIT;
static const char *names[TPA_TABLE_COUNT][TPA_MOST_FIELDS]; /* the table's, then its keys */

static void split_spellings(void)
{
    for (size_t table = 0; table < TPA_TABLE_COUNT; table++) {
        for (char *at = spellings[table]; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        char *rest;
        names[table][0] = strtok_r(spellings[table], ", ", &rest);
        size_t count = 1;
        for (const char *field; (field = strtok_r(NULL, ", ", &rest));)
            names[table][count++] = field + strlen(names[table][0]) + 1;
    }
}

const char *tpa_table_name(tpa_table_id table)
{
    pthread_once(&names_once, split_spellings);
    return names[table][0];
}

const char *tpa_field_key(tpa_field_id field)
{
    pthread_once(&names_once, split_spellings);
    return names[tpa_table_of_field(field)][field % TPA_MOST_FIELDS];
}

tpa_table *tpa_table_in(const tpa_report *report, tpa_table_id table)
{
    return table == SUMMARY_TABLE ? report->summary : tpa_report_find(report, tpa_table_name(table));
}

static const char *key_in(const tpa_table *table, tpa_field_id field)
{
    assert(!table || tpa_equal(table->schema->name, tpa_table_name(tpa_table_of_field(field))));
    return tpa_field_key(field);
}

const char *tpa_get_text(tpa_row row, tpa_field_id field)
{
    return tpa_get_text_by_key(row, key_in(row.table, field));
}

int64_t tpa_get(tpa_row row, tpa_field_id field)
{
    return tpa_get_by_key(row, key_in(row.table, field));
}

double tpa_get_real(tpa_row row, tpa_field_id field)
{
    return tpa_get_real_by_key(row, key_in(row.table, field));
}

bool tpa_known(tpa_row row, tpa_field_id field)
{
    return tpa_known_by_key(row, key_in(row.table, field));
}

int64_t tpa_table_sum(const tpa_table *table, tpa_field_id field)
{
    return tpa_sum_by_key(table, key_in(table, field));
}

tpa_row tpa_table_lookup(const tpa_table *table, tpa_field_id field, const char *text)
{
    return tpa_lookup_by_key(table, key_in(table, field), text);
}
