/* Host time in the driver's calls that allocate and free memory. */
#include "tpa/advice/findings.h"

#include <math.h>

typedef struct {
    double time, count;
    tpa_row worst;
    double worst_time;
} allocator_time;

static bool is_allocator_call(const char *name)
{
    return tpa_name_has(TPA_OF_CALL, name, TPA_ALLOCATES) || tpa_name_has(TPA_OF_CALL, name, TPA_FREES);
}

static allocator_time sum_critical_calls(const tpa_advisor *a, const tpa_table *calls)
{
    allocator_time sums = {0};
    for (size_t i = 0; i < tpa_row_count(calls); i++) {
        tpa_row row = tpa_row_at(calls, i);
        if (!is_allocator_call(tpa_get_text(row, "name")))
            continue;
        double time = tpa_measured(a, row, "path_time_us");
        sums.time += time;
        sums.count += tpa_measured(a, row, "count");
        if (time > sums.worst_time) {
            sums.worst = row;
            sums.worst_time = time;
        }
    }
    const tpa_table *pauses = tpa_advisor_table(a, "pauses");
    for (size_t i = 0; i < tpa_row_count(pauses); i++) {
        tpa_row pause = tpa_row_at(pauses, i);
        if (tpa_get(pause, "is_start_up") && is_allocator_call(tpa_get_text(pause, "host_activity"))) {
            sums.time -= tpa_pause_time(a, pause);
            sums.count -= tpa_measured(a, pause, "count");
        }
    }
    return sums;
}

/* For a report without critical_calls: all such calls, less what they waited for the GPU. */
static allocator_time sum_all_calls(const tpa_advisor *a)
{
    const tpa_table *calls = tpa_advisor_table(a, "runtime_calls"), *syncs = tpa_advisor_table(a, "syncs");
    allocator_time sums = {0};
    for (size_t i = 0; i < tpa_row_count(calls); i++) {
        if (!is_allocator_call(tpa_get_text(tpa_row_at(calls, i), "name")))
            continue;
        sums.time += tpa_per_rank(a, tpa_row_at(calls, i), "cpu_time_us");
        sums.count += tpa_per_rank(a, tpa_row_at(calls, i), "count");
    }
    for (size_t i = tpa_row_count(syncs); i-- > 0;) {
        if (!is_allocator_call(tpa_get_text(tpa_row_at(syncs, i), "name")))
            continue;
        sums.worst = tpa_row_at(syncs, i);
        sums.time -= tpa_per_rank(a, sums.worst, "blocked_us");
    }
    return sums;
}

static const char *remedy_for(const tpa_advisor *a, const char *call)
{
    if (!a->is_pytorch)
        return "Allocate buffers once and reuse them, or take them from a memory pool.";
    if (!a->is_warm)
        return "Profile after a warm-up. If they remain, avoid empty_cache() and changing shapes, or set "
               "expandable_segments:True.";
    if (tpa_name_has(TPA_OF_CALL, call, TPA_FREES))
        return "PyTorch's caching allocator frees only on empty_cache(), when memory runs short, or when it "
               "is turned off "
               "(PYTORCH_NO_CUDA_MEMORY_CACHING). Remove that cause; a library that is tuning its kernels "
               "frees too.";
    return "The allocator's cache still grows in warm steps: keep shapes fixed, or set "
           "expandable_segments:True.";
}

static void find(tpa_advisor *a)
{
    const tpa_table *calls = tpa_advisor_table(a, "critical_calls");
    allocator_time sums = calls || a->is_warm ? sum_critical_calls(a, calls) : sum_all_calls(a);
    double time = fmin(sums.time, a->host_left);
    if (!tpa_is_worth_saying(a, time))
        return;
    const char *call = tpa_get_text(sums.worst, "name");
    const char *evidence =
        tpa_format(a->arena, "The GPU idles for %s in %s%s%s.", tpa_timed(a, time),
                   tpa_counted(a, sums.count, "such call"), call ? ", most of it in " : "", call ? call : "");
    tpa_add_finding(
        a, (tpa_finding){"allocator_calls", "Memory is allocated and freed through the driver", evidence,
                         tpa_place_phrase(a, sums.worst, tpa_get_text(sums.worst, "op")), remedy_for(a, call),
                         time, calls ? "critical_calls" : "runtime_calls", call});
    tpa_claim_host_time(a, time, true);
}

const tpa_finder tpa_allocator_calls_finder = {500, find};
