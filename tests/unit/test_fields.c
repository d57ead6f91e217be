/* Every field is a column of its table, in some command's report. */
#include "support.h"

#include "tpa/advice/check.h"
#include "tpa/diff/diff.h"
#include "tpa/gather/run.h"
#include "tpa/project/project.h"
#include "tpa/query/inspect.h"
#include "tpa/query/query.h"
#include "tpa/table/fields.h"

static bool has_column(tpa_schemas schemas, const char *table, const char *key)
{
    for (; *schemas; schemas++)
        for (size_t i = 0; tpa_equal((*schemas)->name, table) && i < (*schemas)->column_count; i++)
            if (!key || tpa_equal((*schemas)->columns[i].key, key))
                return true;
    return false;
}

static void assert_exists(tpa_arena *arena, const char *table, const char *key)
{
    tpa_schemas commands[] = {(const tpa_schema *const[]){tpa_summary_schema(), NULL},
                              tpa_analysis_schemas(arena),
                              tpa_diff_schemas(arena),
                              tpa_project_schemas,
                              tpa_check_schemas,
                              tpa_inspect_schemas,
                              tpa_query_schemas};
    bool exists = false;
    for (size_t i = 0; i < TPA_COUNT(commands); i++)
        exists |= has_column(commands[i], table, key);
    if (!exists)
        fail_msg("no schema has %s.%s", table, key ? key : "*");
}

TEST(every_field_is_a_column)
{
    tpa_arena *arena = tpa_arena_new();
    for (tpa_table_id table = 0; table < TPA_TABLE_COUNT; table++) {
        assert_exists(arena, tpa_table_name(table), NULL);
        for (tpa_field_id field = table * TPA_MOST_FIELDS + 1; tpa_field_key(field); field++)
            assert_exists(arena, tpa_table_name(table), tpa_field_key(field));
    }
    assert_string_equal(tpa_field_key(CRITICAL_PATH_WARM_TIME_US), "warm_time_us");
    tpa_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_field_is_a_column)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
