/* A sampler that sorts every logit to apply top-p or top-k. */
#include "symptoms.h"

/* GPU events. A sampler's sort, softmax and running sum lie within so many of one another. */
enum { SAMPLER_REACH = 24 };

static bool is_softmax(const tpa_linked *linked, const tpa_work *work)
{
    return tpa_equal(linked->categories.items[tpa_kernel_of(linked, work)->category], "softmax");
}

/* Only rows of thousands take a device-wide sort. A router sorts too, but inside a layer. */
static bool is_of_sampler(const tpa_linked *linked, const tpa_work *sort, const bool *scans)
{
    if (tpa_layer_of(linked, sort) != linked->tree.layers.items || (sort->launch && sort->launch->backward))
        return false;
    const tpa_work *first = linked->work.items + linked->tracks[sort->track].first_work;
    int64_t place = sort - first, count = (int64_t)linked->trace->tracks.items[sort->track].gpu.count;
    bool has_softmax = false, has_scan = false;
    for (int64_t i = tpa_max(0, place - SAMPLER_REACH); i < tpa_min(count, place + SAMPLER_REACH); i++) {
        has_softmax |= is_softmax(linked, first + i);
        has_scan |= i > place && scans[first[i].kernel];
    }
    return has_softmax && has_scan;
}

void tpa_find_vocabulary_sort(tpa_advisor *a)
{
    /* A sampler without a sort reads the logits a few times, where a radix sort moves them and their indices
     * in each of its passes. */
    static const double kept_without_sort = 0.2;
    const tpa_linked *linked = a->rank->linked;
    const bool *sorts = tpa_kernels_with(a, "sort"), *scans = tpa_kernels_with(a, "scan");
    if (!sorts || !scans ||
        !tpa_is_worth_pricing(a, tpa_time_of_kernels(a, sorts) + tpa_time_of_kernels(a, scans)))
        return;
    tpa_treatment sampler = tpa_new_treatment(a);
    const tpa_work *last_sort = NULL;
    TPA_EACH (work, linked->work) {
        if (sorts[work->kernel] && is_of_sampler(linked, work, scans))
            last_sort = work;
        if (last_sort && (work == last_sort || (scans[work->kernel] && work - last_sort < SAMPLER_REACH)))
            tpa_treat(a, &sampler, work, kept_without_sort);
    }
    if (!tpa_price_fix(a, &sampler.fix, sampler.worst))
        return;
    tpa_add_treated(
        a, &sampler,
        (tpa_finding){"The sampler sorts the whole vocabulary",
                      tpa_format(a->arena, "%s. They lie beside a softmax, as in top-p sampling.",
                                 tpa_treated_phrase(a, &sampler, "sort and scan kernel")),
                      .remedy =
                          "Use a sampler that needs no sort, such as FlashInfer's; or take the top k first, "
                          "and apply top-p to those."});
}
