/* The index of a device's busy time, against a count of the nanoseconds. */
#include "support.h"

#include "tpa/analysis/busy.h"

enum { EVENTS = 200, LATEST = 2000 };

TEST(busy_time_counts_overlaps_once)
{
    tpa_gpu_event events[EVENTS] = {0};
    tpa_work work[EVENTS] = {0};
    const tpa_work *in_order[EVENTS];
    bool is_busy[LATEST] = {0};
    int64_t start = 5;
    for (size_t i = 0; i < EVENTS; i++) {
        /* Some take no time, and a few last through whole blocks. */
        int64_t length = i % 70 == 3 ? 150 : (int64_t)(tpa_mix(i, 1) % 6);
        start += (int64_t)(tpa_mix(i, 2) % 8);
        events[i].span = (tpa_span){start, start + length};
        work[i].event = &events[i];
        in_order[i] = &work[i];
        memset(is_busy + start, true, (size_t)length);
    }
    tpa_arena *arena = tpa_arena_new();
    tpa_busy_index index = tpa_index_busy(arena, (tpa_work_list){in_order, EVENTS});
    int64_t expected = 0;
    for (int64_t time = 0; time < LATEST; time++) {
        assert_int_equal(tpa_busy_until(&index, time), expected);
        expected += is_busy[time];
    }
    assert_true(expected > 0);
    tpa_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(busy_time_counts_overlaps_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
