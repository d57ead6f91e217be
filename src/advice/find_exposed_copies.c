/* Copies between the host and the GPU that nothing hides, as under CPU offload. */
#include "symptoms.h"

enum {
    /* Nanoseconds. A shorter copy takes its latency, and is a scalar or a few indices. */
    SHORTEST_BULK_COPY = 20000,
    /* Without steps, fewer are a program's input and output, which a longer run does not repeat. */
    FEWEST_COPIES = 4,
};

/* Without steps, what is copied before the first GEMM or the like is the model, which is loaded once. */
static int64_t start_of_compute(const tpa_linked *linked)
{
    int64_t first = INT64_MAX, first_matrix = INT64_MAX;
    TPA_EACH (work, linked->work) {
        const tpa_kernel *kernel = tpa_kernel_of(linked, work);
        if (kernel->kind == TPA_KERNEL)
            first = tpa_min(first, work->event->span.start);
        if (tpa_is_matrix_family(kernel->family))
            first_matrix = tpa_min(first_matrix, work->event->span.start);
    }
    return first_matrix < INT64_MAX ? first_matrix : first;
}

void tpa_find_exposed_copies(tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    const bool *reads = tpa_kernels_with(a, "read"), *writes = tpa_kernels_with(a, "write");
    if (!tpa_is_worth_pricing(a, tpa_time_of_kernels(a, reads) + tpa_time_of_kernels(a, writes)))
        return;
    int64_t start = a->is_warm ? INT64_MIN : start_of_compute(linked);
    tpa_treatment copies = tpa_new_treatment(a);
    TPA_EACH (work, linked->work)
        if (((reads && reads[work->kernel]) || (writes && writes[work->kernel])) &&
            work->event->span.start > start && tpa_work_time(work) >= SHORTEST_BULK_COPY &&
            !tpa_has_trait(linked, TPA_OF_GPU, work->event->span.name, TPA_IS_PAGEABLE))
            tpa_treat(a, &copies, work, 0);
    if (!tpa_price_fix(a, &copies.fix, copies.worst && (a->is_warm || copies.count >= FEWEST_COPIES)))
        return;
    const char *name = tpa_text_of(linked, tpa_kernel_at(a, copies.worst)->name);
    tpa_row row = tpa_table_lookup(tpa_advisor_table(a, COPIES_TABLE), COPIES_NAME, name);
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence, "%s; the heaviest is %s", tpa_treated_phrase(a, &copies, "transfer"), name);
    if (tpa_known(row, COPIES_GB_PER_S))
        tpa_append_format(&evidence, ", at %.1f GB/s", tpa_get_real(row, COPIES_GB_PER_S));
    tpa_append_string(&evidence, ".");
    const char *remedy =
        "Copy ahead of use, from pinned memory on a stream of its own, or keep the data on the GPU.";
    if (copies.time > tpa_sum_per_rank(a, DEVICES_COMPUTE_US))
        remedy =
            "They outlast all compute, so overlap cannot hide them. Keep the data on the GPU: offload less, "
            "shard over more GPUs, or use a narrower type.";
    tpa_add_treated(a, &copies,
                    (tpa_finding){"The GPU waits for copies to or from the host", evidence.data,
                                  .remedy = remedy, .table = "copies"});
}
