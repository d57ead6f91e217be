/* Sets of times, against a flag for each nanosecond. */
#include "support.h"

#include "tpa/base/pool.h"
#include "tpa/schedule/cover.h"

enum { LATEST = 400, SEEDS = 40, QUESTIONS = 300 };

typedef struct {
    tpa_cover cover;
    bool holds[LATEST];
} flagged;

/* Some stretches overlap, touch or are empty, and seed 0 gives none. */
static flagged random_cover(tpa_arena *arena, uint64_t seed)
{
    flagged made = {0};
    for (int64_t start = 10; seed && start < LATEST - 40; start += (int64_t)(tpa_mix(seed, start) % 19) + 1) {
        int64_t length = (int64_t)(tpa_mix(start, seed) % 12);
        tpa_cover_add(arena, &made.cover, start, start + length);
        memset(made.holds + start, true, (size_t)length);
    }
    return made;
}

static int64_t count_between(const bool *holds, int64_t start, int64_t end)
{
    int64_t count = 0;
    for (int64_t time = start; time < end; time++)
        count += holds[time];
    return count;
}

TEST(a_reader_is_right_whatever_it_was_asked_before)
{
    tpa_arena *arena = tpa_arena_new();
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        flagged made = random_cover(arena, seed);
        tpa_cover_reader reader = tpa_read_cover(&made.cover);
        for (uint64_t i = 0; i < QUESTIONS; i++) {
            int64_t start = (int64_t)((seed % 2 ? i : tpa_mix(seed, i)) % LATEST);
            int64_t end = tpa_min(LATEST, start + (int64_t)(tpa_mix(i, seed) % 30) - 3);
            assert_int_equal(tpa_covered_next(&reader, start, end), count_between(made.holds, start, end));
            assert_int_equal(tpa_covered(&made.cover, start, end), count_between(made.holds, start, end));
        }
    }
    tpa_arena_free(arena);
}

TEST(covers_combine_as_their_flags_do)
{
    tpa_arena *arena = tpa_arena_new();
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        flagged a = random_cover(arena, seed), b = random_cover(arena, (seed + 1) % SEEDS);
        tpa_cover either = tpa_cover_union(arena, &a.cover, &b.cover);
        tpa_cover both = tpa_cover_within(arena, &a.cover, &b.cover);
        tpa_cover only_first = tpa_cover_without(arena, &a.cover, &b.cover);
        for (int64_t time = 0; time < LATEST; time++) {
            assert_int_equal(tpa_covers(&either, time), a.holds[time] || b.holds[time]);
            assert_int_equal(tpa_covers(&both, time), a.holds[time] && b.holds[time]);
            assert_int_equal(tpa_covers(&only_first, time), a.holds[time] && !b.holds[time]);
        }
    }
    tpa_arena_free(arena);
}

TEST(a_cover_from_some_time_keeps_the_sum_of_what_came_before)
{
    tpa_arena *arena = tpa_arena_new();
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        flagged made = random_cover(arena, seed);
        int64_t start = (int64_t)(tpa_mix(seed, 1) % LATEST), end = tpa_min(LATEST, start + 100);
        tpa_cover part = tpa_cover_from(arena, &made.cover, start, end);
        for (int64_t time = start; time <= LATEST; time++)
            assert_int_equal(tpa_covered(&part, 0, time), count_between(made.holds, 0, tpa_min(time, end)));
    }
    tpa_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_is_right_whatever_it_was_asked_before),
        cmocka_unit_test(covers_combine_as_their_flags_do),
        cmocka_unit_test(a_cover_from_some_time_keeps_the_sum_of_what_came_before)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
