/* Each column role against the value worked out directly. */
#include "support.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/table/table.h"

#include <math.h>

static const tpa_column columns[] = {
    {"name", TPA_TEXT, TPA_KEY},
    {"count", TPA_INTEGER, TPA_SUM},
    {"time_us", TPA_TIME, TPA_SUM, TPA_MEASURE},
    {"min_us", TPA_TIME, TPA_MIN},
    {"max_us", TPA_TIME, TPA_MAX},
    {"longest_call", TPA_INTEGER, TPA_HEAVIEST},
    {"category", TPA_TEXT, TPA_SAME},
    {"median_us", TPA_TIME, TPA_UNMERGED},
    {"deviation_us", TPA_TIME, TPA_DEVIATION, .of = "time_us", .per = "count"},
    {"mean_us", TPA_TIME, TPA_RATIO, .of = "time_us", .per = "count"},
    {"share_pct", TPA_PERCENT, TPA_SHARE},
};
static const tpa_schema calls = {"calls", TPA_COLUMNS(columns)};

static tpa_row add_call(tpa_table *table, const char *name, int64_t time, const char *category)
{
    tpa_row row = tpa_row_begin(table);
    tpa_put_text(row, "name", name);
    tpa_put_text(row, "category", category);
    tpa_put(row, "count", 1);
    static const char *const keys[] = {"time_us", "min_us", "max_us", "median_us", "longest_call"};
    for (size_t i = 0; i < TPA_COUNT(keys); i++)
        tpa_put(row, keys[i], time);
    return tpa_row_commit(row);
}

static void assert_order(const tpa_table *table, const char *key, const char *expected)
{
    tpa_text got = {.arena = table->arena};
    for (size_t i = 0; i < table->row_count; i++)
        tpa_append_item(&got, " ", tpa_get_text_by_key(tpa_row_at(table, i), key));
    assert_string_equal(got.data, expected);
}

TEST(merged_ranks_give_the_statistics_of_all_their_calls)
{
    enum { RANKS = 3, CALLS = 50 };
    tpa_table *merged = tpa_table_new(&calls);
    tpa_table_add_spread(merged);
    int64_t times[RANKS * CALLS], sums[RANKS] = {0}, least = INT64_MAX, most = 0;
    for (int rank = 0; rank < RANKS; rank++) {
        tpa_table *part = tpa_table_new(&calls);
        for (int call = rank * CALLS; call < (rank + 1) * CALLS; call++) {
            times[call] =
                (int64_t)(tpa_mix((uint64_t)call, 0) % 100000) + (rank == 1 ? 5000000 : 1000 * 1000);
            sums[rank] += times[call];
            least = tpa_min(least, times[call]);
            most = tpa_max(most, times[call]);
            add_call(part, "gemm", times[call], "matrix");
        }
        add_call(part, "rest", 3 * sums[rank], NULL);
        tpa_table_finish(part);
        tpa_table_merge(merged, part, rank);
        tpa_table_free(part);
    }
    tpa_table_finish(merged);

    int64_t sum = sums[0] + sums[1] + sums[2];
    double mean = (double)sum / (RANKS * CALLS), squares = 0;
    for (size_t i = 0; i < TPA_COUNT(times); i++)
        squares += pow((double)times[i] - mean, 2);
    tpa_row row = tpa_lookup_by_key(merged, "name", "gemm");
    assert_int_equal(tpa_get_by_key(row, "count"), RANKS * CALLS);
    assert_int_equal(tpa_get_by_key(row, "time_us"), sum);
    assert_int_equal(tpa_get_by_key(row, "min_us"), least);
    assert_int_equal(tpa_get_by_key(row, "max_us"), most);
    assert_int_equal(tpa_get_by_key(row, "longest_call"), most);
    assert_int_equal(tpa_get_by_key(row, "mean_us"), llround(mean));
    assert_true(fabs(tpa_get_real_by_key(row, "deviation_us") - sqrt(squares / (RANKS * CALLS - 1))) < 2);
    assert_true(tpa_get_real_by_key(row, "share_pct") == 25);
    assert_string_equal(tpa_get_text_by_key(row, "category"), "matrix");
    assert_false(tpa_known_by_key(row, "median_us"));
    assert_int_equal(tpa_get_by_key(row, "rank_count"), RANKS);
    assert_int_equal(tpa_get_by_key(row, "rank_min_us"), tpa_min(sums[0], sums[2]));
    assert_int_equal(tpa_get_by_key(row, "rank_max_us"), sums[1]);
    assert_int_equal(tpa_get_by_key(row, "slowest_rank"), 1);
    tpa_table_free(merged);
}

TEST(what_cannot_be_known_is_unknown)
{
    tpa_table *table = tpa_table_new(&calls);
    tpa_row row = add_call(table, "a", 0, NULL);
    tpa_table_finish(table);
    assert_true(tpa_known_by_key(row, "median_us"));
    assert_false(tpa_known_by_key(row, "deviation_us") || tpa_known_by_key(row, "share_pct"));
    assert_string_equal(tpa_get_text_by_key(add_call(table, "a", 1, "x"), "category"), "x");
    assert_false(tpa_known_by_key(add_call(table, "a", 1, "y"), "category"));
    assert_false(tpa_known_by_key(add_call(table, "a", 1, "x"), "category"));
    assert_false(tpa_known_by_key(add_call(table, "a", INT64_MAX, NULL), "time_us"));
    assert_false(tpa_known_by_key(add_call(table, "a", 1, NULL), "time_us"));
    tpa_table_free(table);
}

TEST(ties_fall_to_the_keys_and_cuts_are_counted)
{
    tpa_table *table = tpa_table_new(&calls);
    add_call(table, "k10", 5, NULL);
    add_call(table, "z", 9, NULL);
    add_call(table, "k2", 5, NULL);
    tpa_table_finish(table);
    assert_order(table, "name", "z k2 k10");
    tpa_table_sort(table, 0);
    tpa_table_cut(table, 2);
    assert_order(table, "name", "k2 k10");
    assert_int_equal(table->omitted_rows, 1);
    assert_int_equal(tpa_get_by_key(add_call(table, "k10", 1, NULL), "time_us"), 6);
    tpa_table_free(table);
}

TEST(children_follow_their_parent_and_take_their_share_of_it)
{
    static const tpa_column tree_columns[] = {
        {"path", TPA_TEXT, TPA_KEY},           {"parent", TPA_TEXT, TPA_SAME},
        {"depth", TPA_INTEGER, TPA_SAME},      {"time_us", TPA_TIME, TPA_SUM, TPA_MEASURE},
        {"share_pct", TPA_PERCENT, TPA_SHARE}, {"parent_pct", TPA_PERCENT, TPA_OF_PARENT}};
    static const tpa_schema tree = {"tree", TPA_COLUMNS(tree_columns), TPA_TREE};
    static const struct {
        const char *path, *parent;
        int64_t time;
    } nodes[] = {{"a/x", "a", 10}, {"b", NULL, 20}, {"a/y", "a", 60}, {"a", NULL, 80}};
    tpa_table *table = tpa_table_new(&tree);
    for (size_t i = 0; i < TPA_COUNT(nodes); i++) {
        tpa_row row = tpa_row_begin(table);
        tpa_put_text(row, "path", nodes[i].path);
        tpa_put_text(row, "parent", nodes[i].parent);
        tpa_put(row, "depth", nodes[i].parent != NULL);
        tpa_put(row, "time_us", nodes[i].time);
        tpa_row_commit(row);
    }
    tpa_table_finish(table);
    assert_order(table, "path", "a a/y a/x b");
    assert_true(tpa_get_real_by_key(tpa_row_at(table, 1), "share_pct") == 60);
    assert_true(tpa_get_real_by_key(tpa_row_at(table, 1), "parent_pct") == 75);
    tpa_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_ranks_give_the_statistics_of_all_their_calls),
        cmocka_unit_test(what_cannot_be_known_is_unknown),
        cmocka_unit_test(ties_fall_to_the_keys_and_cuts_are_counted),
        cmocka_unit_test(children_follow_their_parent_and_take_their_share_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
