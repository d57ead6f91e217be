/* The second half of a layer: after attention come its output projection, a norm, and an MLP or experts. */
#include "parts_parse.h"

enum {
    MLP_MATRICES = 2,      /* up, with or without its gate, and down */
    MOST_MLP_MATRICES = 3, /* with the gate apart */
    SEPARATE_QKV_MATRICES = 3,
};

void tpa_label_by_role(tpa_model_run *run, uint32_t first, uint32_t end)
{
    static const uint8_t parts[TPA_ROLE_COUNT] = {
        [TPA_ROLE_GEMM] = TPA_PART_OTHER_PROJ,
        [TPA_ROLE_ATTENTION] = TPA_PART_ATTENTION,
        [TPA_ROLE_ATTENTION_HELPER] = TPA_PART_ATTENTION,
        [TPA_ROLE_ATTENTION_SETUP] = TPA_PART_INPUTS,
        [TPA_ROLE_STRAY_ATTENTION] = TPA_PART_ATTENTION,
        [TPA_ROLE_OPTIMIZER] = TPA_PART_OPTIMIZER,
        [TPA_ROLE_CACHE_WRITE] = TPA_PART_KV_CACHE,
        [TPA_ROLE_LINEAR_ATTENTION] = TPA_PART_LINEAR_ATTENTION,
        [TPA_ROLE_ROUTING] = TPA_PART_ROUTER,
        [TPA_ROLE_EXPERTS] = TPA_PART_EXPERTS,
        [TPA_ROLE_EXPERT_HELPER] = TPA_PART_EXPERTS,
        [TPA_ROLE_NORM] = TPA_PART_NORM,
        [TPA_ROLE_COMPILED_REDUCTION] = TPA_PART_NORM,
        [TPA_ROLE_ROPE] = TPA_PART_ROPE,
        [TPA_ROLE_ACTIVATION] = TPA_PART_ACTIVATION,
        [TPA_ROLE_QUANTIZATION] = TPA_PART_QUANTIZATION,
        [TPA_ROLE_CONVOLUTION] = TPA_PART_OTHER_PROJ,
        [TPA_ROLE_COMMUNICATION] = TPA_PART_COMMUNICATION,
        [TPA_ROLE_ALL_REDUCE] = TPA_PART_COMMUNICATION,
        [TPA_ROLE_ALL_REDUCE_NORM] = TPA_PART_COMMUNICATION,
        [TPA_ROLE_EXCHANGE] = TPA_PART_COMMUNICATION,
    };
    for (tpa_model_event *event = run->events.items + first; event < run->events.items + end; event++) {
        event->part = parts[event->role] ? parts[event->role] : TPA_PART_ELEMENTWISE;
        if (event->role == TPA_ROLE_TRANSFER &&
            tpa_kernel_of(run->linked, &run->linked->work.items[event->work])->crosses_bus)
            event->part = TPA_PART_HOST_COPIES;
    }
}

void tpa_label(tpa_model_run *run, uint32_t first, uint32_t end, uint32_t roles, tpa_part part)
{
    for (uint32_t at = first; at < end; at++)
        if (tpa_has_role(run, at, roles))
            run->events.items[at].part = (uint8_t)part;
}

/* One past the range's `count`th GEMM, or `end`. */
static uint32_t past_gemms(const tpa_model_run *run, uint32_t first, uint32_t end, uint32_t count)
{
    for (; first < end && count; first++)
        count -= tpa_has_role(run, first, GEMM);
    return first;
}

/* The norm that follows an MLP, or the gap's end when there is none. `first` when a norm follows a single
 * matrix, which then belongs to what comes next. */
static uint32_t norm_after_mlp(const tpa_model_run *run, tpa_event_range gap, bool leads_to_attention)
{
    uint32_t gemms = 0;
    bool has_activation = false;
    for (uint32_t at = gap.first; at < gap.end; at++) {
        gemms += tpa_has_role(run, at, GEMM);
        has_activation |= gemms && tpa_has_role(run, at, TPA_ROLES(ACTIVATION));
        if (!gemms || !tpa_has_role(run, at, TPA_NORM_ROLES))
            continue;
        bool is_complete = gemms >= MLP_MATRICES * tpa_gemms_per_matrix(gap);
        /* A compiled reduction before the last matrix finds the scale of its quantised input. */
        bool precedes_down = has_activation && tpa_has_role(run, at, TPA_ROLES(COMPILED_REDUCTION)) &&
                             tpa_has_role(run, at - 1, TPA_ROLES(ACTIVATION));
        /* Queries and keys may have norms, but attention's inputs come after the MLP's. */
        if (is_complete && !precedes_down)
            return leads_to_attention && !tpa_any_with(run, at, gap.end, GEMM) ? gap.first : at;
        if (!has_activation && !tpa_has_role(run, at, TPA_ROLES(COMPILED_REDUCTION)))
            return gap.first;
    }
    return gap.end;
}

/* The output projection is all GEMMs up to the next norm, unless an MLP runs there too. A GEMM with an
 * activation after it, when the MLP is still to come, is a gate on attention's result: an input projection.
 */
static uint32_t label_output(tpa_model_run *run, tpa_event_range gap, bool leads_to_attention)
{
    uint32_t gemm = tpa_next_with(run, gap.first, gap.end, GEMM | MOE_ROLES);
    uint32_t norm = tpa_next_with(run, gemm, gap.end, TPA_NORM_ROLES);
    uint32_t activation = tpa_next_with(run, gemm, norm, TPA_ROLES(ACTIVATION));
    uint32_t experts = tpa_next_with(run, gemm, gap.end, MOE_ROLES);
    tpa_event_range rest = gap;
    rest.first = norm;
    uint32_t mlp_end = norm_after_mlp(run, rest, leads_to_attention);
    bool mlp_follows = experts < gap.end || (mlp_end > norm && mlp_end < gap.end);
    uint32_t end = norm;
    if (norm == gap.end || experts < norm || (activation < norm && !mlp_follows))
        end = past_gemms(run, gemm, experts, tpa_gemms_per_matrix(gap));
    tpa_label(run, gap.first, end, GEMM, TPA_PART_O_PROJ);
    if (tpa_any_with(run, activation, end, GEMM))
        tpa_label(run, gap.first, activation, GEMM, TPA_PART_QKV_PROJ);
    return end;
}

/* The GEMMs of the MLP in the layer before the one being parsed; 0 for none. */
static uint32_t gemms_of_previous_mlp(const tpa_model_run *run)
{
    if (TPA_LAST(run->passes).layer_count < 2)
        return 0;
    const tpa_found_layer *layer = &TPA_LAST(run->layers);
    uint32_t count = 0;
    for (uint32_t at = layer[-1].first; at < layer->first; at++) {
        tpa_part part = run->events.items[at].part;
        count += tpa_has_role(run, at, GEMM) && (part == TPA_PART_GATE_UP_PROJ || part == TPA_PART_DOWN_PROJ);
    }
    return count;
}

/* With no norm to go by, the count must do: the next layer has one input projection, or three. */
static uint32_t mlp_end_by_count(const tpa_model_run *run, tpa_event_range gap, bool leads_to_attention)
{
    uint32_t per_matrix = tpa_gemms_per_matrix(gap);
    uint32_t matrices = tpa_count_with(run, gap.first, gap.end, GEMM) / per_matrix;
    uint32_t next_inputs = matrices >= MLP_MATRICES + SEPARATE_QKV_MATRICES ? SEPARATE_QKV_MATRICES : 1;
    uint32_t own = (uint32_t)tpa_min(matrices, MOST_MLP_MATRICES);
    if (leads_to_attention)
        own = matrices > next_inputs ? matrices - next_inputs : 0;
    else if (gemms_of_previous_mlp(run) == MLP_MATRICES * per_matrix)
        own = (uint32_t)tpa_min(own, MLP_MATRICES); /* a third matrix is the head */
    bool is_mlp = own >= MLP_MATRICES && tpa_any_with(run, gap.first, gap.end, TPA_ROLES(ACTIVATION));
    bool has_no_norm = !tpa_any_with(run, gap.first, gap.end, TPA_NORM_ROLES);
    if (!is_mlp && !(own >= MLP_MATRICES && has_no_norm))
        return gap.first;
    return past_gemms(run, gap.first, gap.end, own * per_matrix);
}

static void label_mlp(tpa_model_run *run, tpa_event_range mlp)
{
    uint32_t gemms = tpa_count_with(run, mlp.first, mlp.end, GEMM);
    /* Adapters multiply the GEMMs of every matrix alike; frozen weights have no gradient to compute. */
    uint32_t down_gemms = 1;
    if (gemms > MOST_MLP_MATRICES) {
        uint32_t activation = tpa_past_last_with(run, mlp.first, mlp.end, TPA_ROLES(ACTIVATION));
        uint32_t before = tpa_count_with(run, mlp.first, activation, GEMM);
        bool has_separate_gate = gemms % MOST_MLP_MATRICES == 0 && 2 * before != gemms;
        down_gemms = gemms / (has_separate_gate ? MOST_MLP_MATRICES : MLP_MATRICES);
    }
    uint32_t down = past_gemms(run, mlp.first, mlp.end, gemms - down_gemms);
    tpa_label(run, mlp.first, down, GEMM, TPA_PART_GATE_UP_PROJ);
    tpa_label(run, down, mlp.end, GEMM, TPA_PART_DOWN_PROJ);
    /* Whatever runs between the matrices is the activation, even when its name does not say. */
    uint32_t up = tpa_next_with(run, mlp.first, down, GEMM);
    tpa_label(run, up, tpa_next_with(run, down, mlp.end, GEMM),
              TPA_ROLES(OTHER) | TPA_ROLES(COMPILED_REDUCTION), TPA_PART_ACTIVATION);
}

/* The last GEMM before the routing that is not one of the two around a shared expert's activation. */
static uint32_t find_router(const tpa_model_run *run, uint32_t first, uint32_t routing)
{
    uint32_t end = routing;
    while (tpa_any_with(run, first, end, GEMM)) {
        uint32_t gemm = tpa_past_last_with(run, first, end, GEMM) - 1;
        uint32_t previous_end = tpa_past_last_with(run, first, gemm, GEMM);
        if (tpa_any_with(run, gemm, end, TPA_ROLES(ACTIVATION)) && previous_end > first)
            end = gemm;
        else if (previous_end > first && tpa_any_with(run, previous_end, gemm, TPA_ROLES(ACTIVATION)))
            end = previous_end - 1;
        else
            return gemm;
    }
    return routing;
}

static void label_moe(tpa_model_run *run, tpa_event_range moe)
{
    uint32_t routing = tpa_next_with(run, moe.first, moe.end, MOE_ROLES | TPA_ROLES(SELECTION));
    /* Without kernels of their own, the experts are the plain GEMMs after the routing. */
    if (!tpa_any_with(run, routing, moe.end, TPA_ROLES(EXPERTS)))
        for (uint32_t at = routing; at < moe.end; at++)
            if (tpa_has_role(run, at, GEMM))
                run->events.items[at].role = TPA_ROLE_EXPERTS;
    uint32_t first = tpa_next_with(run, routing, moe.end, TPA_ROLES(EXPERTS));
    uint32_t end = tpa_past_last_with(run, first, moe.end, TPA_ROLES(EXPERTS));
    tpa_label(run, moe.first, moe.end, GEMM | TPA_ROLES(ACTIVATION), TPA_PART_SHARED_EXPERTS);
    tpa_label(run, first, end, TPA_ROLES(EXPERTS) | TPA_ROLES(ACTIVATION), TPA_PART_EXPERTS);
    uint32_t router = find_router(run, moe.first, routing);
    uint32_t router_gemms = router < routing ? tpa_gemms_per_matrix(moe) : 0;
    for (uint32_t end_of_router = router + 1; router_gemms; router_gemms--) {
        end_of_router = tpa_past_last_with(run, moe.first, end_of_router, GEMM);
        if (end_of_router == moe.first)
            break;
        run->events.items[--end_of_router].part = TPA_PART_ROUTER;
    }
    tpa_label(run, router, first, TPA_ROLES(SOFTMAX) | TPA_ROLES(SELECTION) | TPA_ROLES(COMPILED_REDUCTION),
              TPA_PART_ROUTER);
}

/* Shared experts may run after the routed ones, up to the next norm. */
static uint32_t moe_end(const tpa_model_run *run, tpa_event_range gap)
{
    uint32_t last = tpa_past_last_with(run, gap.first, gap.end, MOE_ROLES);
    uint32_t norm = tpa_next_with(run, last, gap.end, TPA_NORM_ROLES);
    if (tpa_any_with(run, gap.first, gap.end, TPA_ROLES(EXPERTS)) && norm == gap.end)
        return last;
    return norm;
}

uint32_t tpa_parse_layer_end(tpa_model_run *run, tpa_event_range gap, bool leads_to_attention,
                             tpa_config_layer *kind)
{
    tpa_event_range rest = gap;
    rest.first = label_output(run, gap, leads_to_attention);
    if (tpa_any_with(run, rest.first, rest.end, MOE_ROLES)) {
        rest.end = moe_end(run, rest);
        kind->has_experts = true;
    } else {
        rest.end = norm_after_mlp(run, rest, leads_to_attention);
        if (rest.end == gap.end)
            rest.end = mlp_end_by_count(run, rest, leads_to_attention);
        uint32_t last_gemm = tpa_past_last_with(run, rest.first, rest.end, GEMM);
        kind->has_experts = tpa_any_with(run, rest.first, last_gemm, TPA_ROLES(SELECTION));
        kind->has_mlp = !kind->has_experts && rest.end > rest.first;
    }
    if (kind->has_experts)
        label_moe(run, rest);
    else if (kind->has_mlp)
        label_mlp(run, rest);
    return rest.end;
}
