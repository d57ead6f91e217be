/* Running out of memory, leaks, and memory that is reserved but never used. */
#include "finders.h"

#include <inttypes.h>
#include <math.h>

/* Some spare blocks are the price of caching. It takes this share of what is allocated, and this many bytes,
 * which is a tenth of a large GPU, to matter. */
static const double most_spare_share = 0.5, fewest_spare_bytes = 4e9;

static const char *sized(const tpa_advisor *a, tpa_row row, const char *key)
{
    return tpa_format_scaled(a->arena, tpa_get_real_by_key(row, key), "B");
}

static const char *device_of(const tpa_advisor *a, tpa_row row)
{
    const char *device = tpa_known_by_key(row, "device") ? tpa_get_text_by_key(row, "device") : "?";
    const char *name = tpa_equal(device, "cpu") ? "the host" : tpa_format(a->arena, "GPU %s", device);
    return a->ranks > 1 ? tpa_format(a->arena, "%s of rank %" PRId64, name, tpa_get_by_key(row, "rank"))
                        : name;
}

static bool is_expandable(const tpa_advisor *a)
{
    return tpa_table_sum(tpa_advisor_table(a, MEMORY_TABLE), MEMORY_IS_EXPANDABLE) > 0;
}

static const char *remedy_for_failure(const tpa_advisor *a, bool is_fragmented)
{
    if (is_fragmented && is_expandable(a))
        return "Expandable segments are on already, and what is free may belong to other streams or to "
               "graphs' "
               "pools. Use fewer of those, or lower the batch.";
    if (is_fragmented)
        return "Enough was reserved and free, but in pieces: set "
               "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
    if (a->is_serving)
        return "Leave more room beside the KV cache (--gpu-memory-utilization in vLLM, "
               "--mem-fraction-static in SGLang), or batch fewer tokens.";
    return "Lower the batch or the sequence length, checkpoint activations, or shard the "
           "model. A library that is trying out kernels may fail like this and carry on.";
}

void tpa_find_out_of_memory(tpa_advisor *a)
{
    const tpa_table *failures = tpa_advisor_table(a, FAILED_ALLOCATIONS_TABLE);
    tpa_row worst = tpa_row_at(failures, 0);
    if (!worst.cells)
        return;
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence, "%s failed. The largest asked %s for %s, with %s allocated",
                      tpa_counted(a, (double)tpa_table_sum(failures, FAILED_ALLOCATIONS_COUNT), "allocation"),
                      device_of(a, worst), sized(a, worst, "requested_bytes"),
                      sized(a, worst, "allocated_bytes"));
    if (tpa_known(worst, FAILED_ALLOCATIONS_RESERVED_BYTES))
        tpa_append_format(&evidence, " and %s reserved", sized(a, worst, "reserved_bytes"));
    double on_device = tpa_get_real(worst, FAILED_ALLOCATIONS_DEVICE_FREE_BYTES);
    if (!isnan(on_device))
        tpa_append_format(&evidence, "; the device had %s left", sized(a, worst, "device_free_bytes"));
    tpa_append_string(&evidence, ".");
    double unused = tpa_get_real(worst, FAILED_ALLOCATIONS_RESERVED_BYTES) -
                    tpa_get_real(worst, FAILED_ALLOCATIONS_ALLOCATED_BYTES) + fmax(0, on_device);
    bool is_fragmented = unused >= tpa_get_real(worst, FAILED_ALLOCATIONS_REQUESTED_BYTES);
    if (!isnan(unused))
        tpa_append_format(&evidence,
                          is_fragmented ? " Memory was fragmented: %s was free in all."
                                        : " Memory was full: only %s was free in all.",
                          tpa_format_scaled(a->arena, unused, "B"));
    tpa_add_finding(a, (tpa_finding){"Memory ran out", evidence.data,
                                     tpa_place_phrase(a, worst, tpa_get_text(worst, FAILED_ALLOCATIONS_OP)),
                                     remedy_for_failure(a, is_fragmented), "failed_allocations",
                                     .is_urgent = true});
}

/* Growth below both of these takes thousands of steps to matter, as a list of losses does. */
static const double least_leak_bytes = 1 << 20, least_leak_share = 0.001;

static tpa_row device_of_leak(const tpa_advisor *a, tpa_row leak)
{
    const tpa_table *memory = tpa_advisor_table(a, MEMORY_TABLE);
    for (size_t i = 0; i < tpa_row_count(memory); i++) {
        tpa_row row = tpa_row_at(memory, i);
        if (tpa_get(row, MEMORY_RANK) == tpa_get(leak, MEMORY_LEAKS_RANK) &&
            tpa_equal(tpa_get_text(row, MEMORY_DEVICE), tpa_get_text(leak, MEMORY_LEAKS_DEVICE)))
            return row;
    }
    return (tpa_row){0};
}

void tpa_find_memory_leak(tpa_advisor *a)
{
    tpa_row worst = tpa_row_at(tpa_advisor_table(a, MEMORY_LEAKS_TABLE), 0),
            device = device_of_leak(a, worst);
    double growth = fmax(tpa_get_real(device, MEMORY_GROWTH_BYTES), tpa_get_real(worst, MEMORY_LEAKS_BYTES)),
           peak = tpa_get_real(device, MEMORY_PEAK_ALLOCATED_BYTES);
    if (!(growth >= fmin(least_leak_bytes, least_leak_share * peak)))
        return;
    const char *op = tpa_get_text(worst, MEMORY_LEAKS_OP);
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence, "In each of %s, %s allocates %s on %s that is never freed.",
                      tpa_counted(a, (double)tpa_get(worst, MEMORY_LEAKS_STEPS), "step"), op ? op : "(no op)",
                      sized(a, worst, "bytes"), device_of(a, worst));
    double room = tpa_get_real(device, MEMORY_CAPACITY_BYTES) - peak;
    if (room > 0)
        tpa_append_format(&evidence, " At this rate the GPU is full in about %s.",
                          tpa_counted(a, room / growth, "step"));
    tpa_add_finding(
        a, (tpa_finding){
               tpa_format(a->arena, "Memory grows by %s a step", tpa_format_scaled(a->arena, growth, "B")),
               evidence.data, tpa_place_phrase(a, worst, op),
               "Find the list, dict or running sum that keeps that tensor or its graph. Keep "
               ".item() or .detach().cpu() instead, or let it go.",
               "memory_leaks", .is_urgent = true});
}

void tpa_find_reserved_memory(tpa_advisor *a)
{
    const tpa_table *memory = tpa_advisor_table(a, MEMORY_TABLE);
    tpa_row worst = {0};
    double most = fewest_spare_bytes;
    for (size_t i = 0; i < tpa_row_count(memory); i++) {
        tpa_row row = tpa_row_at(memory, i);
        double allocated = tpa_get_real(row, MEMORY_PEAK_ALLOCATED_BYTES),
               spare = tpa_get_real(row, MEMORY_PEAK_RESERVED_BYTES) - allocated;
        if (spare >= most && spare > most_spare_share * allocated &&
            !tpa_equal(tpa_get_text(row, MEMORY_DEVICE), "cpu")) {
            worst = row;
            most = spare;
        }
    }
    /* The peak that the allocator reserved for may lie in the rest of the step. */
    bool hides_moments = tpa_find_setting(&a->report->selection, "phase") ||
                         tpa_find_setting(&a->report->selection, "annotation");
    if (!worst.cells || hides_moments || tpa_has_finding(a, "out_of_memory") || is_expandable(a))
        return;
    const char *evidence = tpa_format(
        a->arena, "The allocator holds %s of %s, but never hands out more than %s here.",
        sized(a, worst, "peak_reserved_bytes"), device_of(a, worst), sized(a, worst, "peak_allocated_bytes"));
    tpa_add_finding(
        a, (tpa_finding){
               "Far more memory is reserved than allocated", evidence, NULL,
               "This costs no time. If memory limits the batch, set "
               "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True; an earlier peak may have caused it too.",
               "memory"});
}
