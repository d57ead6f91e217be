/* Running out of memory, and memory that is reserved but never used. */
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
    tpa_append_string(&evidence, ".");
    const char *remedy = "Lower the batch or the sequence length, checkpoint activations, or shard the "
                         "model. A library that is trying out kernels may fail like this and carry on.";
    if (a->is_serving)
        remedy = "Leave more room beside the KV cache (--gpu-memory-utilization in vLLM, "
                 "--mem-fraction-static in SGLang), or batch fewer tokens.";
    if (tpa_get_real(worst, FAILED_ALLOCATIONS_RESERVED_BYTES) -
            tpa_get_real(worst, FAILED_ALLOCATIONS_ALLOCATED_BYTES) >=
        tpa_get_real(worst, FAILED_ALLOCATIONS_REQUESTED_BYTES))
        remedy = "Enough was reserved and free, but in pieces: set "
                 "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
    tpa_add_finding(a, (tpa_finding){"Memory ran out", evidence.data,
                                     tpa_place_phrase(a, worst, tpa_get_text(worst, FAILED_ALLOCATIONS_OP)),
                                     remedy, "failed_allocations", .is_urgent = true});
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
    if (!worst.cells || tpa_has_finding(a, "out_of_memory"))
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
