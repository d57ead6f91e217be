/* Host time in the driver's calls that allocate and free memory. */
#include "finders.h"

#include <math.h>

typedef struct {
    double time, count;
    tpa_row worst;
    double worst_time;
} allocator_time;

static bool is_allocator_call(const tpa_advisor *a, const char *name)
{
    return tpa_name_has(a, TPA_OF_CALL, name, TPA_ALLOCATES) || tpa_name_has(a, TPA_OF_CALL, name, TPA_FREES);
}

static allocator_time sum_critical_calls(const tpa_advisor *a, const tpa_table *calls)
{
    allocator_time sums = {0};
    for (size_t i = 0; i < tpa_row_count(calls); i++) {
        tpa_row row = tpa_row_at(calls, i);
        if (!is_allocator_call(a, tpa_get_text(row, CRITICAL_CALLS_NAME)))
            continue;
        double time = tpa_measured(a, row, CRITICAL_CALLS_PATH_TIME_US);
        sums.time += time;
        sums.count += tpa_measured(a, row, CRITICAL_CALLS_COUNT);
        if (time > sums.worst_time) {
            sums.worst = row;
            sums.worst_time = time;
        }
    }
    const tpa_table *pauses = tpa_advisor_table(a, PAUSES_TABLE);
    for (size_t i = 0; i < tpa_row_count(pauses); i++) {
        tpa_row pause = tpa_row_at(pauses, i);
        if (tpa_get(pause, PAUSES_IS_START_UP) &&
            is_allocator_call(a, tpa_get_text(pause, PAUSES_HOST_ACTIVITY))) {
            sums.time -= tpa_pause_time(a, pause);
            sums.count -= tpa_measured(a, pause, PAUSES_COUNT);
        }
    }
    return sums;
}

static const char *remedy_for(const tpa_advisor *a, const char *call)
{
    if (!a->rank->is_pytorch)
        return "Allocate buffers once and reuse them, or take them from a memory pool.";
    if (!a->is_warm)
        return "Profile after a warm-up. If they remain, avoid empty_cache() and changing shapes, or set "
               "expandable_segments:True.";
    if (tpa_name_has(a, TPA_OF_CALL, call, TPA_FREES))
        return "PyTorch's caching allocator frees only on empty_cache(), when memory runs short, or when it "
               "is turned off "
               "(PYTORCH_NO_CUDA_MEMORY_CACHING). Remove that cause; a library that is tuning its kernels "
               "frees too.";
    return "The allocator's cache still grows in warm steps: keep shapes fixed, or set "
           "expandable_segments:True.";
}

static bool is_allocator(const tpa_linked *linked, uint32_t name)
{
    return tpa_has_trait(linked, TPA_OF_CALL, name, TPA_ALLOCATES) ||
           tpa_has_trait(linked, TPA_OF_CALL, name, TPA_FREES);
}

/* Freeing also waits for the GPU. */
static void remove_calls(const tpa_advisor *a, tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        tpa_cover calls = {0};
        TPA_EACH (call, linked->trace->tracks.items[track].calls)
            if (is_allocator(linked, call->span.name))
                tpa_cover_add(a->arena, &calls, call->span.start, call->span.end);
        tpa_remove_own_work(a, fix, track, calls);
    }
    TPA_EACH (wait, a->rank->schedule->waits)
        if (is_allocator(linked, wait->call->call->span.name))
            tpa_unblock(fix, wait);
}

void tpa_find_allocator_calls(tpa_advisor *a)
{
    allocator_time sums = sum_critical_calls(a, tpa_advisor_table(a, CRITICAL_CALLS_TABLE));
    double time = fmin(sums.time, a->rank->host_left);
    if (!tpa_is_worth_pricing(a, sums.time))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    remove_calls(a, &fix);
    if (!tpa_price_fix(a, &fix, tpa_is_worth_saying(a, time)))
        return;
    const char *call = tpa_get_text(sums.worst, CRITICAL_CALLS_NAME);
    const char *evidence =
        tpa_format(a->arena, "The GPU idles for %s in %s%s%s.", tpa_timed(a, time),
                   tpa_counted(a, sums.count, "such call"), call ? ", most of it in " : "", call ? call : "");
    tpa_add_finding(
        a, (tpa_finding){"Memory is allocated and freed through the driver", evidence,
                         tpa_place_phrase(a, sums.worst, tpa_get_text(sums.worst, CRITICAL_CALLS_OP)),
                         remedy_for(a, call), "critical_calls", call});
    tpa_claim_host_time(a, time, true);
}
