/* MLA. Prefill attends over keys and values of full size; decode over the cache of latents, shared by all
 * heads. The projections between the two are ops of their own. */
#include "formulas.h"

#include "tpa/base/text.h"

unsigned tpa_latent_attention_needs(const char *name)
{
    return tpa_equal(name, "vllm::unified_mla_attention_with_output") ? TPA_NEEDS_EXTENT : 0;
}

bool tpa_latent_attention_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    enum { QUERY, LATENT, ROTARY_KEY, OUTPUT };
    const tpa_argument *query = tpa_argument_at(call, QUERY), *latent = tpa_argument_at(call, LATENT),
                       *rotary = tpa_argument_at(call, ROTARY_KEY), *output = tpa_argument_at(call, OUTPUT);
    const tpa_attention_extent *extent = call->op->extent;
    if (!tpa_latent_attention_needs(call->name) || !extent || query->shape.rank != 3 || query->count == 0 ||
        !latent->shape.rank || !rotary->shape.rank || !output->shape.rank)
        return false;
    double heads = query->shape.dims[1], latent_size = tpa_shape_from_end(&latent->shape, 1);
    double cached_size = latent_size + tpa_shape_from_end(&rotary->shape, 1);
    double full_pair = query->shape.dims[2] + output->count / tpa_shape_rows(&query->shape);
    double decode_area = extent->decode.sqsk, prefill_area = extent->area - decode_area;
    *cost = (tpa_cost){2 * heads * (prefill_area * full_pair + decode_area * (cached_size + latent_size)),
                       tpa_bytes_read(query) + tpa_bytes_written(output) +
                           extent->key_tokens * cached_size * latent->element->size,
                       query->element->dtype,
                       .matrix = true,
                       .approximate = true,
                       .is_attention = true,
                       .is_decode = prefill_area <= 0,
                       .is_latent = true,
                       .gemms_only = true};
    return true;
}
