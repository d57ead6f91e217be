/* What each GPU event does, by its name, or else by its op, its module or its neighbours. */
#include "parts_roles.h"

/* A category that the user made up counts as its family's. */
static const char *built_in_category(const tpa_linked *linked, const tpa_kernel *kernel)
{
    static const char *const by_family[] = {[TPA_FAMILY_GEMM] = "gemm",
                                            [TPA_FAMILY_CONV] = "conv",
                                            [TPA_FAMILY_ATTENTION] = "attention",
                                            [TPA_FAMILY_MOE] = "moe",
                                            [TPA_FAMILY_NORMALIZATION] = "normalization",
                                            [TPA_FAMILY_COMMUNICATION] = "communication"};
    const char *category = linked->categories.items[kernel->category];
    if (kernel->family >= TPA_COUNT(by_family) || !by_family[kernel->family] ||
        tpa_equal(category, "linear_attention"))
        return category;
    return by_family[kernel->family];
}

bool tpa_may_attend(const tpa_linked *linked)
{
    TPA_EACH (kernel, linked->kernels)
        if (kernel->family == TPA_FAMILY_ATTENTION || tpa_equal(built_in_category(linked, kernel), "softmax"))
            return true;
    return false;
}

uint8_t *tpa_roles_of_kernels(tpa_arena *arena, const tpa_linked *linked)
{
    uint8_t *roles = TPA_NEW(arena, uint8_t, linked->kernels.count);
    for (size_t i = 0; i < linked->kernels.count; i++) {
        const tpa_kernel *kernel = &linked->kernels.items[i];
        roles[i] = TPA_ROLE_TRANSFER;
        if (kernel->kind == TPA_KERNEL)
            roles[i] = (uint8_t)tpa_role_of_kernel(tpa_text_of(linked, kernel->name),
                                                   built_in_category(linked, kernel));
    }
    return roles;
}

tpa_role_finder tpa_find_roles(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_role_finder roles = {linked,
                             .by_module_type = tpa_sparse_new(arena, tpa_pool_count(linked->trace->strings))};
    for (size_t i = 1; i < linked->modules.count; i++) {
        uint32_t type = linked->modules.items[i].type;
        uint64_t *known = tpa_sparse_at(&roles.by_module_type, type);
        if (!*known)
            *known = 1 + tpa_role_of_module(tpa_text_of(linked, type));
    }
    roles.by_kernel = tpa_roles_of_kernels(arena, linked);
    tpa_sparse by_name = tpa_sparse_new(arena, tpa_pool_count(linked->trace->strings));
    roles.by_op = TPA_NEW(arena, uint8_t, linked->ops.count);
    for (size_t i = 1; i < linked->ops.count; i++) {
        const tpa_op_call *op = &linked->ops.items[i];
        uint64_t *known = tpa_sparse_at(&by_name, op->name);
        if (!*known)
            *known = 1 + (op->is_marker ? TPA_ROLE_OTHER : tpa_role_of_op(tpa_text_of(linked, op->name)));
        roles.by_op[i] = *known > 1 ? (uint8_t)(*known - 1) : roles.by_op[op->parent];
    }
    return roles;
}

uint8_t tpa_role_of_work(const tpa_role_finder *roles, const tpa_work *work)
{
    const tpa_linked *linked = roles->linked;
    if (roles->by_kernel[work->kernel] != TPA_ROLE_OTHER)
        return roles->by_kernel[work->kernel];
    uint8_t by_op = roles->by_op[tpa_place_of(linked, work).op];
    /* A GEMM's op may also launch a cast or a copy. */
    if (by_op == TPA_ROLE_GEMM || by_op == TPA_ROLE_ATTENTION)
        return tpa_kernel_of(linked, work)->family == TPA_FAMILY_OTHER ? TPA_ROLE_GEMM : TPA_ROLE_OTHER;
    if (by_op != TPA_ROLE_OTHER || !tpa_place_of(linked, work).module)
        return by_op;
    return (uint8_t)(tpa_sparse_get(&roles->by_module_type,
                                    linked->modules.items[tpa_place_of(linked, work).module].type) -
                     1);
}

/* Attention that is written out in PyTorch is two batched GEMMs with a softmax between them. Where no op
 * says that they are batched, no other kernel may do attention. A router's softmax
 * is followed by a top-k, and a sampler's by the next pass. */
static bool is_unfused_attention(const tpa_model_run *run, const tpa_role_finder *roles, uint32_t before,
                                 uint32_t after, bool has_fused, bool is_backward)
{
    const uint32_t never_inside = TPA_ROLES(SELECTION) | TPA_ROLES(ROUTING) | TPA_ROLES(EXPERTS) |
                                  TPA_ROLES(SAMPLING) | TPA_ROLES(GATHER) | TPA_ROLES(LOSS);
    if (!tpa_any_with(run, before, after, TPA_ROLES(SOFTMAX)) ||
        tpa_any_with(run, before, after, TPA_ROLES(NORM)))
        return false;
    if (roles->by_op[tpa_place_of(run->linked, tpa_work_at(run, before)).op] == TPA_ROLE_ATTENTION &&
        roles->by_op[tpa_place_of(run->linked, tpa_work_at(run, after)).op] == TPA_ROLE_ATTENTION)
        return true;
    /* A classifier's softmax is followed by its own gradient, and then by the head's. */
    for (uint32_t at = before + 1; at < after && !is_backward && !has_fused; at++)
        if (tpa_is_backward_kernel(tpa_text_of(run->linked, tpa_work_at(run, at)->event->span.name)))
            return false;
    return !has_fused && !tpa_any_with(run, before, after, never_inside);
}

void tpa_mark_unfused_attention(tpa_model_run *run, const tpa_role_finder *roles, tpa_event_range stretch)
{
    const uint32_t gemm = TPA_ROLES(GEMM), end = stretch.end;
    bool has_fused = tpa_any_with(run, stretch.first, end, TPA_ROLES(ATTENTION));
    uint32_t earlier = end, before = tpa_next_with(run, stretch.first, end, gemm);
    while (before < end) {
        uint32_t after = tpa_next_with(run, before + 1, end, gemm);
        if (after < end && is_unfused_attention(run, roles, before, after, has_fused, stretch.is_backward)) {
            /* Going backward, each of the two has two gradients. */
            uint32_t first = stretch.is_backward && earlier < end ? earlier : before;
            if (stretch.is_backward)
                after = tpa_next_with(run, after + 1, end, gemm);
            for (uint32_t at = first; at <= after && at < end; at++)
                if (tpa_has_role(run, at, gemm | TPA_ROLES(SOFTMAX)))
                    run->events.items[at].role = TPA_ROLE_ATTENTION;
        }
        earlier = before;
        before = after;
    }
}
