/* Containers, sorting, statistics and text. */
#include "support.h"

#include "tpa/base/deflate.h"
#include "tpa/base/map.h"
#include "tpa/base/parallel_sort.h"
#include "tpa/base/pool.h"
#include "tpa/base/portions.h"
#include "tpa/base/regex.h"
#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/base/threads.h"

#include <math.h>
#include <stdatomic.h>
#include <zlib.h>

enum { MANY = 5000 };

TEST(a_pool_gives_equal_bytes_one_id_and_never_moves_them)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_pool *pool = tpa_pool_new(arena);
    const char *first = tpa_pool_get(pool, tpa_intern_string(pool, "1"));
    for (int round = 0; round < 2; round++)
        for (int i = 1; i <= MANY; i++)
            assert_int_equal(tpa_intern_string(pool, tpa_format(arena, "%0*d", i % 80, i)), i);
    assert_ptr_equal(tpa_pool_get(pool, 1), first);
    assert_int_equal(tpa_pool_count(pool), MANY + 1);
    assert_int_equal(tpa_intern_string(pool, ""), 0);
    assert_int_equal(tpa_pool_find(pool, "02", 2), 2);
    assert_int_equal(tpa_pool_find(pool, "02\0", 3), 0);
    tpa_arena_free(arena);
}

TEST(a_map_keeps_the_last_value_of_each_key)
{
    tpa_map map = {.arena = tpa_arena_new()};
    assert_int_equal(tpa_map_get(&map, 0), 0);
    for (uint32_t round = 1; round <= 2; round++)
        for (uint32_t i = 0; i < MANY; i++)
            tpa_map_put(&map, tpa_pair(i % 7, i), i + round);
    assert_int_equal(map.count, MANY);
    for (uint32_t i = 0; i < MANY; i++) {
        assert_int_equal(tpa_map_get(&map, tpa_pair(i % 7, i)), i + 2);
        assert_int_equal(tpa_map_get(&map, tpa_pair(7, i)), 0);
    }
    tpa_arena_free(map.arena);
}

TEST(sorting_is_stable_and_agrees_with_the_median_and_the_search)
{
    for (size_t count = 1; count < 200; count++) {
        int64_t items[200][2], values[200], original[200];
        for (size_t i = 0; i < count; i++) {
            items[i][0] = values[i] = original[i] = 2 * (int64_t)(tpa_mix(i, count) % 40) - 30;
            items[i][1] = (int64_t)i;
        }
        tpa_sort(items, count, sizeof items[0], tpa_by_leading_integer, NULL);
        size_t at_most_ten = 0;
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(items[i][0], original[items[i][1]]);
            assert_true(!i || items[i - 1][0] * 1000 + items[i - 1][1] < items[i][0] * 1000 + items[i][1]);
            at_most_ten += original[i] <= 10;
        }
        assert_int_equal(tpa_first_above(items, count, sizeof items[0], 10), at_most_ten);
        assert_int_equal(tpa_median(values, count), (items[(count - 1) / 2][0] + items[count / 2][0]) / 2);
    }
}

TEST(sorting_on_threads_gives_the_same_order)
{
    /* From all equal to nearly all distinct; then in order, reversed, and two interleaved runs. */
    enum { COUNT = 40001, SHAPES = 6 };
    tpa_arena *arena = tpa_arena_new();
    int64_t(*items)[2] = tpa_alloc(arena, COUNT, sizeof *items),
    (*expected)[2] = tpa_alloc(arena, COUNT, sizeof *items);
    for (size_t shape = 0; shape < SHAPES; shape++) {
        for (int64_t i = 0; i < COUNT; i++) {
            int64_t random = (int64_t)(tpa_mix((uint64_t)i, shape) % COUNT);
            int64_t keys[SHAPES] = {0, random % 3, random, i / 2, -i / 2, i % (COUNT / 3 * 2)};
            items[i][0] = expected[i][0] = keys[shape];
            items[i][1] = expected[i][1] = i;
        }
        tpa_sort(expected, COUNT, sizeof *items, tpa_by_leading_integer, NULL);
        tpa_parallel_sort(pool_of(3), items, COUNT, sizeof *items, tpa_by_leading_integer, NULL);
        assert_memory_equal(items, expected, COUNT * sizeof *items);
    }
    tpa_arena_free(arena);
}

TEST(a_search_is_right_however_far_the_last_one_was)
{
    enum { COUNT = 100 };
    int64_t items[COUNT];
    for (int64_t i = 0; i < COUNT; i++)
        items[i] = i;
    for (int64_t earlier = -1; earlier < COUNT; earlier++) {
        for (int64_t value = -1; value < COUNT; value++) {
            tpa_first_above(items, COUNT, sizeof *items, earlier);
            assert_int_equal(tpa_first_above(items, COUNT, sizeof *items, value), value + 1);
        }
    }
}

TEST(a_search_is_right_wherever_the_last_one_ended)
{
    static const int64_t items[] = {0, 2, 2, 2, 4, 6, 6, 8};
    static const size_t at_most[] = {0, 1, 1, 4, 4, 5, 5, 7, 7, 8}; /* by value, from -1 */
    for (int64_t earlier = -1; earlier <= 8; earlier++) {
        for (int64_t value = -1; value <= 8; value++) {
            for (size_t count = 0; count <= TPA_COUNT(items); count++) {
                tpa_first_above(items, TPA_COUNT(items), sizeof *items, earlier);
                assert_int_equal(tpa_first_above(items, count, sizeof *items, value),
                                 at_most[value + 1] < count ? at_most[value + 1] : count);
            }
        }
    }
}

TEST(moments_stay_exact_far_from_zero)
{
    static const int64_t offsets[] = {4, 7, 13, 16}, far = 4000000000000;
    tpa_moments moments = {0};
    for (size_t i = 0; i < TPA_COUNT(offsets); i++) {
        assert_int_equal(!!isnan(tpa_moments_deviation(&moments)), i < 2);
        tpa_moments_add(&moments, far + offsets[i]);
    }
    assert_int_equal(moments.sum, 4 * far + 40);
    assert_int_equal(moments.min, far + 4);
    assert_int_equal(moments.max, far + 16);
    assert_true(fabs(tpa_moments_deviation(&moments) - sqrt(30)) < 1e-9);
}

TEST(text_is_exact_and_valid)
{
    static const int64_t times[] = {0, 1, -1500, 100000, INT64_MIN};
    tpa_text text = {.arena = tpa_arena_new()};
    for (size_t i = 0; i < TPA_COUNT(times); i++) {
        tpa_append_us(&text, times[i]);
        tpa_append_string(&text, " ");
    }
    tpa_append_json(&text, "\"\\\n\x7Fé");
    tpa_append_utf8(&text, "é\0é", 4);
    assert_string_equal(text.data, "0 0.001 -1.5 100 -9223372036854775.808 \"\\\"\\\\\\u000a\\u007fé\""
                                   "é" TPA_REPLACEMENT_CHARACTER TPA_REPLACEMENT_CHARACTER);
    assert_string_equal(tpa_format_time(text.arena, 999600), "1.00 ms");
    assert_string_equal(tpa_format_scaled(text.arena, 12.34e9, "B"), "12.3 GB");
    assert_int_equal(strlen(tpa_format(text.arena, "%*d", MANY, 1)), MANY);
    tpa_arena_free(text.arena);
}

static void count_visit(void *visits, size_t index)
{
    atomic_fetch_add((atomic_int *)visits + index, 1);
}

TEST(every_job_runs_once)
{
    static atomic_int visits[MANY];
    tpa_parallel(pool_of(4), MANY, count_visit, visits);
    for (size_t i = 0; i < MANY; i++)
        assert_int_equal(visits[i], 1);
}

static void note_portion(void *portions, tpa_portion portion)
{
    ((tpa_portion *)portions)[portion.number] = portion;
}

TEST(portions_cover_a_loop_once_and_in_order)
{
    static const size_t counts[] = {0, 1, 4097, 1000003};
    for (size_t i = 0; i < TPA_COUNT(counts); i++) {
        tpa_portion portions[TPA_MOST_PORTIONS] = {0};
        tpa_parallel_portions(pool_of(4), counts[i], note_portion, portions);
        size_t reached = 0;
        for (size_t number = 0; number < TPA_MOST_PORTIONS && portions[number].end; number++) {
            assert_int_equal(portions[number].first, reached);
            reached = portions[number].end;
        }
        assert_int_equal(reached, counts[i]);
    }
}

typedef struct {
    tpa_arena *arena;
    tpa_integers numbers;
} growing_list;

static void grow_list(void *lists, size_t index)
{
    growing_list *list = (growing_list *)lists + index;
    for (int64_t i = 0; i < MANY; i++) {
        TPA_PUSH(list->arena, list->numbers, i);
        tpa_release(TPA_NEW(list->arena, char, 1));
    }
}

TEST(an_arena_and_its_branches_grow_side_by_side_and_are_freed_together)
{
    tpa_arena *parent = tpa_arena_new();
    growing_list lists[] = {{parent}, {tpa_arena_branch(parent)}, {tpa_arena_branch(parent)}};
    tpa_parallel(pool_of(4), TPA_COUNT(lists), grow_list, lists);
    for (size_t i = 0; i < TPA_COUNT(lists); i++)
        assert_int_equal(TPA_LAST(lists[i].numbers), MANY - 1);
    tpa_arena_free(parent);
}

TEST(releasing_large_blocks_leaves_the_small_ones)
{
    enum { LARGE = 3 << 20, COUNT = 5 };
    tpa_arena *arena = tpa_arena_new(), *taken[COUNT];
    const char *small[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        small[i] = tpa_format(arena, "%zu", i);
        tpa_fault_in(tpa_resize(tpa_arena_branch(arena), NULL, LARGE, 1), LARGE);
    }
    tpa_release_large(pool_of(3), arena);
    assert_int_equal(tpa_arena_take_large(arena, taken, COUNT), 0);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(*small[i], '0' + i);
    tpa_arena_free(arena);
}

TEST(deflated_bytes_do_not_depend_on_where_the_compressor_lies)
{
    enum { BLOCKS = 800 };
    tpa_arena *arena = tpa_arena_new();
    tpa_block *blocks = TPA_NEW(arena, tpa_block, BLOCKS);
    for (tpa_block *block = blocks; block < blocks + BLOCKS; block++) {
        *block = (tpa_block){.text.arena = arena, .packed.arena = arena};
        tpa_append_string(
            &block->text,
            "{\"name\": \"first\", \"args\": {}},\n[\"name\": \"second\", \"args\": {}}, and so on");
        tpa_deflate_block(block, false);
        assert_int_equal(block->packed.length, blocks->packed.length);
        assert_memory_equal(block->packed.data, blocks->packed.data, block->packed.length);
    }
    tpa_arena_free(arena);
}

TEST(a_block_whose_start_is_unlike_the_rest_inflates_again)
{
    enum { START = 70000, LENGTH = 400000 };
    static const unsigned alphabets[] = {1, 2, 40, 256};
    for (size_t pair = 0; pair < TPA_COUNT(alphabets) * TPA_COUNT(alphabets); pair++) {
        tpa_arena *arena = tpa_arena_new();
        tpa_block block = {.text.arena = arena, .packed.arena = arena};
        for (size_t i = 0; i < LENGTH; i++) {
            size_t alphabet = i < START ? pair / TPA_COUNT(alphabets) : pair % TPA_COUNT(alphabets);
            tpa_append(&block.text,
                       &(unsigned char){(unsigned char)(tpa_mix(tpa_mix(i, 1), 2) % alphabets[alphabet])}, 1);
        }
        tpa_deflate_block(&block, false);
        tpa_append(&block.packed, tpa_deflate_end, sizeof tpa_deflate_end);
        Bytef *text = TPA_NEW(arena, Bytef, LENGTH);
        z_stream stream = {.next_in = (Bytef *)block.packed.data,
                           .avail_in = (uInt)block.packed.length,
                           .next_out = text,
                           .avail_out = LENGTH};
        assert_int_equal(inflateInit2(&stream, -MAX_WBITS), Z_OK);
        assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
        inflateEnd(&stream);
        assert_int_equal(stream.avail_in, 0);
        assert_memory_equal(text, block.text.data, LENGTH);
        tpa_arena_free(arena);
    }
}

TEST(a_regex_ignores_case_and_reports_its_faults)
{
    tpa_error error;
    assert_null(tpa_regex_new("a(", &error));
    assert_non_null(strstr(error.message, "'a('"));
    tpa_regex *regex = tpa_regex_new("^(a+)+$", &error);
    bool found;
    assert_true(tpa_regex_search(regex, "AAA", &found, &error) && found);
    assert_true(tpa_regex_search(regex, "AAB", &found, &error) && !found);
    assert_false(tpa_regex_search(regex, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab", &found, &error));
    tpa_regex_free(regex);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_gives_equal_bytes_one_id_and_never_moves_them),
        cmocka_unit_test(a_map_keeps_the_last_value_of_each_key),
        cmocka_unit_test(sorting_is_stable_and_agrees_with_the_median_and_the_search),
        cmocka_unit_test(sorting_on_threads_gives_the_same_order),
        cmocka_unit_test(a_search_is_right_however_far_the_last_one_was),
        cmocka_unit_test(a_search_is_right_wherever_the_last_one_ended),
        cmocka_unit_test(moments_stay_exact_far_from_zero),
        cmocka_unit_test(text_is_exact_and_valid),
        cmocka_unit_test(every_job_runs_once),
        cmocka_unit_test(portions_cover_a_loop_once_and_in_order),
        cmocka_unit_test(an_arena_and_its_branches_grow_side_by_side_and_are_freed_together),
        cmocka_unit_test(releasing_large_blocks_leaves_the_small_ones),
        cmocka_unit_test(deflated_bytes_do_not_depend_on_where_the_compressor_lies),
        cmocka_unit_test(a_block_whose_start_is_unlike_the_rest_inflates_again),
        cmocka_unit_test(a_regex_ignores_case_and_reports_its_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
