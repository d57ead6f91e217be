/* Which kernels and ops a pattern means. Names are pasted, brackets and all, so it need not be a regex. */
#include "inspect_state.h"

typedef enum { UNTRIED, DIFFERS, IS_FOUND, IS_WHOLE } verdict;

typedef struct {
    const tpa_inspection *inspection;
    const tpa_linked *linked;
    tpa_sparse op_verdicts; /* by name */
    tpa_indices op_names;   /* those that have a verdict */
    tpa_error *error;
    bool failed;
} matcher;

static verdict judge(matcher *m, const char *name)
{
    const tpa_inspection *inspection = m->inspection;
    if (tpa_equal(name, inspection->pattern))
        return IS_WHOLE;
    bool is_found = strstr(name, inspection->pattern) != NULL;
    if (!is_found && inspection->regex && !m->failed)
        m->failed = !tpa_regex_search(inspection->regex, name, &is_found, m->error);
    return is_found ? IS_FOUND : DIFFERS;
}

static verdict judge_kernel(matcher *m, const tpa_kernel *kernel)
{
    verdict full = judge(m, tpa_text_of(m->linked, kernel->name)), brief = judge(m, kernel->short_name);
    return full > brief ? full : brief;
}

static verdict judge_op(matcher *m, uint32_t name)
{
    uint64_t *held = tpa_sparse_at(&m->op_verdicts, name);
    if (*held == UNTRIED) {
        *held = judge(m, tpa_text_of(m->linked, name));
        TPA_PUSH(m->op_verdicts.arena, m->op_names, name);
    }
    return (verdict)*held;
}

/* Sets of verdicts have a bit for each. These are of the ops that have GPU work inside them. */
static unsigned judge_launching_ops(matcher *m, tpa_arena *arena)
{
    const tpa_linked *linked = m->linked;
    bool *has_work = TPA_NEW(arena, bool, linked->ops.count);
    unsigned verdicts = 0;
    TPA_EACH (work, linked->work)
        has_work[tpa_place_of(linked, work).op] = true;
    for (size_t i = linked->ops.count; i-- > 1;) {
        if (!has_work[i])
            continue;
        has_work[linked->ops.items[i].parent] = true;
        verdicts |= 1U << judge_op(m, linked->ops.items[i].name);
    }
    tpa_release(has_work);
    return verdicts;
}

static unsigned judge_host_ops(matcher *m)
{
    unsigned verdicts = 0;
    TPA_EACH (track, m->linked->trace->tracks)
        TPA_EACH (op, track->ops)
            verdicts |= 1U << judge_op(m, op->span.name);
    return verdicts;
}

static tpa_reading best_reading(unsigned on_gpu, unsigned on_host)
{
    if (on_gpu & 1U << IS_WHOLE)
        return TPA_NAMES_GPU_WORK;
    if (on_host & 1U << IS_WHOLE)
        return TPA_NAMES_HOST_OP;
    if (on_gpu & 1U << IS_FOUND)
        return TPA_FINDS_GPU_WORK;
    return on_host & 1U << IS_FOUND ? TPA_FINDS_HOST_OP : TPA_FINDS_NOTHING;
}

bool tpa_match_rank(tpa_inspection *inspection, tpa_rank_matches *matches, tpa_error *error)
{
    const tpa_linked *linked = matches->linked;
    tpa_arena *arena = matches->arena;
    size_t string_count = tpa_pool_count(linked->trace->strings);
    matcher m = {inspection, linked, tpa_sparse_new(arena, string_count), .error = error};
    verdict *kernel_verdicts = TPA_NEW(arena, verdict, linked->kernels.count);
    unsigned on_gpu = judge_launching_ops(&m, arena);
    for (size_t i = 0; i < linked->kernels.count; i++) {
        kernel_verdicts[i] = judge_kernel(&m, &linked->kernels.items[i]);
        on_gpu |= 1U << kernel_verdicts[i];
    }
    matches->reading = best_reading(on_gpu, judge_host_ops(&m));
    inspection->has_longer_names |= (on_gpu & 1U << IS_FOUND) != 0;
    inspection->has_ops |= m.op_names.count > 0;

    verdict wanted = matches->reading < TPA_FINDS_GPU_WORK ? IS_WHOLE : IS_FOUND;
    matches->kernels = TPA_NEW(arena, bool, linked->kernels.count);
    for (size_t i = 0; i < linked->kernels.count; i++)
        matches->kernels[i] = kernel_verdicts[i] == wanted;
    matches->op_names = tpa_sparse_new(arena, string_count);
    TPA_EACH (name, m.op_names)
        *tpa_sparse_at(&matches->op_names, *name) = judge_op(&m, *name) == wanted;
    matches->matching_op = TPA_NEW(arena, uint32_t, linked->ops.count);
    for (uint32_t i = 1; i < linked->ops.count; i++) {
        const tpa_op_call *op = &linked->ops.items[i];
        bool is_match = tpa_sparse_get(&matches->op_names, op->name);
        matches->matching_op[i] = is_match ? i : matches->matching_op[op->parent];
    }
    return !m.failed;
}
