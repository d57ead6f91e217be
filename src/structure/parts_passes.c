/* Splitting a stretch of events into passes and layers.
 *
 * Each layer mixes tokens once, whatever else differs between layers. So the attention kernels mark the
 * layers, and the GEMMs between two of them are told apart by the norms and activations around them. */
#include "parts_parse.h"

/* Latent attention and state-space blocks run up to two GEMMs between their kernels, but no norm. */
enum { MOST_GEMMS_INSIDE = 2 };

static tpa_event_range between(tpa_event_range stretch, uint32_t first, uint32_t end)
{
    stretch.first = first;
    stretch.end = end;
    return stretch;
}

/* One past the last kernel of the attention block that begins at `first`. */
static uint32_t attention_end(const tpa_model_run *run, uint32_t first, uint32_t end)
{
    for (uint32_t last = first;;) {
        uint32_t next = tpa_next_with(run, last + 1, end, TPA_MIXING_ROLES);
        uint32_t gemms = tpa_count_with(run, last, next, ANY_GEMM);
        uint32_t first_gemm = tpa_next_with(run, last, next, ANY_GEMM);
        bool has_norm =
            tpa_any_with(run, first_gemm, tpa_past_last_with(run, last, next, ANY_GEMM), TPA_NORM_ROLES);
        if (next == end || gemms > MOST_GEMMS_INSIDE || has_norm)
            return last + 1;
        last = next;
    }
}

/* What precedes attention is its input projections, unless there is an MLP among them, as in a model with two
 * streams of tokens. Then no GEMM since the last attention can be trusted to be what it seemed. */
static void label_inputs(tpa_model_run *run, uint32_t gap_start, tpa_event_range inputs)
{
    uint32_t first = tpa_next_with(run, inputs.first, inputs.end, GEMM);
    uint32_t end = tpa_past_last_with(run, first, inputs.end, GEMM);
    uint32_t activation = tpa_next_with(run, first, end, TPA_ROLES(ACTIVATION) | TPA_ROLES(EXPERTS));
    if (tpa_any_with(run, activation, end, TPA_NORM_ROLES))
        tpa_label(run, gap_start, end, GEMM, TPA_PART_OTHER_PROJ);
    else
        tpa_label(run, first, end, GEMM, TPA_PART_QKV_PROJ);
}

/* Cross-attention follows a layer's own attention with no MLP between: only its output projection and the new
 * block's three inputs. */
static bool is_cross_attention(const tpa_model_run *run, tpa_event_range gap)
{
    enum { MOST_MATRICES = 4 };
    if (!TPA_LAST(run->passes).layer_count)
        return false;
    tpa_config_layer last = TPA_LAST(run->layers).kind;
    return !last.is_linear && !last.has_mlp && !last.has_experts &&
           tpa_count_with(run, gap.first, gap.end, GEMM) <= MOST_MATRICES * tpa_gemms_per_matrix(gap);
}

/* Whether the attention after the gap is another layer's. Modules know best. */
static bool begins_layer(const tpa_model_run *run, tpa_event_range gap, uint32_t module, bool is_linear)
{
    if (module && TPA_LAST(run->passes).layer_count && TPA_LAST(run->layers).module)
        return module != TPA_LAST(run->layers).module;
    return is_linear || !is_cross_attention(run, gap);
}

/* Attention lies between projections. A kernel of its kind that does not marks no layer: it keeps the cache's
 * books, or the recording cut its layer. */
static void demote_stray_attention(tpa_model_run *run, tpa_event_range stretch)
{
    uint32_t gemms_end = tpa_past_last_with(run, stretch.first, stretch.end, GEMM);
    bool follows_gemm = false;
    for (uint32_t at = stretch.first; at < stretch.end; at++) {
        if (tpa_has_role(run, at, GEMM | FINISHING_ROLES))
            follows_gemm = tpa_has_role(run, at, GEMM);
        if (tpa_has_role(run, at, TPA_MIXING_ROLES) && (!follows_gemm || at >= gemms_end))
            run->events.items[at].role = TPA_ROLE_STRAY_ATTENTION;
    }
}

void tpa_parse_stretch(tpa_model_run *run, tpa_event_range stretch)
{
    if (stretch.is_mixed) {
        tpa_label_by_role(run, stretch.first, stretch.end);
        return;
    }
    demote_stray_attention(run, stretch);
    uint32_t attention = tpa_next_with(run, stretch.first, stretch.end, TPA_MIXING_ROLES);
    if (attention == stretch.end) {
        tpa_label(run, stretch.first, stretch.end, TPA_ROLES(OPTIMIZER), TPA_PART_OPTIMIZER);
        return;
    }
    tpa_label_by_role(run, stretch.first, stretch.end);
    uint32_t layer = tpa_begin_pass(run, between(stretch, stretch.first, attention)), gap_start = layer;
    while (attention < stretch.end) {
        uint32_t end = attention_end(run, attention, stretch.end);
        uint32_t next = tpa_next_with(run, end, stretch.end, TPA_MIXING_ROLES);
        label_inputs(run, gap_start, between(stretch, layer, attention));
        tpa_label(run, attention, end, GEMM, TPA_PART_QKV_PROJ);
        bool is_linear = tpa_any_with(run, attention, end, TPA_ROLES(LINEAR_ATTENTION));
        tpa_label(run, attention, end, LOOSE_ROLES,
                  is_linear ? TPA_PART_LINEAR_ATTENTION : TPA_PART_ATTENTION);
        uint32_t module = run->layer_modules[tpa_place_of(run->linked, tpa_work_at(run, attention)).module];
        if (begins_layer(run, between(stretch, gap_start, attention), module, is_linear)) {
            TPA_PUSH(run->arena, run->layers, (tpa_found_layer){layer, {.is_linear = is_linear}, module});
            TPA_LAST(run->passes).layer_count++;
        }

        gap_start = end;
        layer = tpa_parse_layer_end(run, between(stretch, end, next), next < stretch.end,
                                    &TPA_LAST(run->layers).kind);
        uint32_t turn = tpa_past_turn(run, between(stretch, layer, next));
        if (next == stretch.end) {
            tpa_end_pass(run, between(stretch, layer, next));
        } else if (turn > layer) {
            uint32_t start = tpa_next_pass_start(run, layer, turn);
            tpa_end_pass(run, between(stretch, layer, start));
            gap_start = layer = tpa_begin_pass(run, between(stretch, start, next));
        }
        attention = next;
    }
}
