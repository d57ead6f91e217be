/* Lining up a graph's events with recorded launches. */
#include "walk.h"

#include "tpa/graphs/capture.h"

enum {
    LOOKAHEAD = 16,          /* events and launches that may be skipped at one difference: about a layer */
    MOST_EAGER_STARTS = 256, /* places in an eager trace to try, which keeps the search linear */
    MOST_OWN_EVENTS = 3,     /* a graph may begin with this many that an eager run lacks */
};

typedef struct {
    const tpa_linked *linked;
    tpa_sequence sequence;
    const tpa_capture *segment;
} pairing;

static bool agree(const void *context, size_t event, size_t launch)
{
    const pairing *p = context;
    const tpa_kernel *kernel = p->sequence.kernels[event];
    const tpa_known_launch *known = &p->segment->launches.items[launch];
    const char *name = tpa_text_of(p->linked, kernel->name);
    if (known->kind != TPA_KERNEL)
        return kernel->kind == known->kind || tpa_is_runtime_kernel(name);
    return kernel->kind == TPA_KERNEL && (!known->kernel || tpa_equal(known->kernel, name));
}

/* Kernels' names say much, so two in a row confirm a match. */
static tpa_walk walk_of(const pairing *p)
{
    return (tpa_walk){p,         agree,    p->sequence.count, p->segment->launches.count,
                      LOOKAHEAD, .run = 2, .stride = 1};
}

/* On several streams the order differs, but the nth launch of a kernel is still its nth run. */
static size_t align_by_occurrence(const pairing *p, uint32_t *found)
{
    tpa_arena *arena = tpa_arena_new();
    size_t count = p->segment->launches.count, matched = 0;
    tpa_pool *names = tpa_pool_new(arena);
    uint32_t *first = TPA_NEW(arena, uint32_t, count + 1), *next = TPA_NEW(arena, uint32_t, count);
    for (uint32_t i = (uint32_t)count; i-- > 0;) {
        const tpa_known_launch *known = &p->segment->launches.items[i];
        uint32_t name = tpa_intern_string(
            names, known->kind == TPA_KERNEL && known->kernel ? known->kernel : tpa_kind_name(known->kind));
        next[i] = first[name];
        first[name] = i + 1;
    }
    for (size_t event = 0; event < p->sequence.count; event++) {
        const tpa_kernel *kernel = p->sequence.kernels[event];
        const char *text =
            kernel->kind == TPA_KERNEL ? tpa_text_of(p->linked, kernel->name) : tpa_kind_name(kernel->kind);
        uint32_t name = tpa_pool_find(names, text, strlen(text)), launch = name ? first[name] : 0;
        found[event] = launch;
        first[name] = launch ? next[launch - 1] : 0;
        matched += launch != 0;
    }
    tpa_arena_free(arena);
    return matched;
}

#define FAMILY(name) (1U << TPA_FAMILY_##name)

/* The families of which an op must launch at least one kernel; 0 when its name does not tell. */
static unsigned expected_families(const char *op)
{
    if (!tpa_starts_with(op, "aten::"))
        return 0;
    if (tpa_ends_with(op, "mm") || tpa_ends_with(op, "linear"))
        return FAMILY(GEMM) | FAMILY(MOE) | FAMILY(OTHER);
    if (strstr(op, "convolution"))
        return FAMILY(CONV) | FAMILY(GEMM) | FAMILY(OTHER);
    if (strstr(op, "attention"))
        return FAMILY(ATTENTION) | FAMILY(OTHER);
    return TPA_CONTAINS(op, "_norm", "relu", "gelu", "silu", "::add", "::mul")
               ? FAMILY(NORMALIZATION) | FAMILY(ELEMENTWISE) | FAMILY(OTHER)
               : 0;
}

/* Equal counts could be chance: ops must meet kernels of their kind, and a Triton op a Triton kernel. */
static bool is_plausible(const pairing *p)
{
    const tpa_known_launch *launches = p->segment->launches.items;
    const tpa_linked *source = p->segment->source;
    size_t tested = 0, passed = 0;
    for (size_t event = 0, end; event < p->sequence.count; event = end) {
        uint32_t op = tpa_place_of_call(source, launches[event].call).op;
        const char *name = tpa_text_of(source, source->ops.items[op].name);
        unsigned expected = expected_families(name);
        bool is_triton = tpa_starts_with(name, "triton_"), fits = false;
        for (end = event; end < p->sequence.count && tpa_place_of_call(source, launches[end].call).op == op;
             end++) {
            const tpa_kernel *kernel = p->sequence.kernels[end];
            fits |= is_triton ? tpa_starts_with(tpa_text_of(p->linked, kernel->name), "triton_")
                              : expected >> kernel->family & 1;
        }
        tested += expected || is_triton;
        passed += fits;
    }
    return passed * 100 >= tested * TPA_LEAST_MATCH_PCT;
}

/* Without names, one missing launch would shift every op after it: all must agree, or none does. */
static size_t align_by_position(const pairing *p, uint32_t *found)
{
    if (p->segment->launches.count != p->sequence.count)
        return 0;
    for (uint32_t at = 0; at < p->sequence.count; at++) {
        if (!agree(p, at, at))
            return 0;
        found[at] = at + 1;
    }
    return is_plausible(p) ? p->sequence.count : 0;
}

static void keep_better(const pairing *p, tpa_alignment *best, const uint32_t *trial, size_t matched)
{
    if (matched <= best->matched)
        return;
    memcpy(best->launches, trial, p->sequence.count * sizeof *trial);
    best->matched = matched;
}

static void align_with_capture(const pairing *p, tpa_alignment *best, uint32_t *trial)
{
    size_t launches = p->segment->launches.count;
    tpa_walk walk = walk_of(p);
    keep_better(p, best, trial, tpa_walk_in_step(&walk, 0, trial));
    if (best->matched < p->sequence.count && launches == p->sequence.count)
        keep_better(p, best, trial, align_by_occurrence(p, trial));
    /* A capture with many launches to spare is of another graph. */
    if (best->matched * 100 < launches * TPA_LEAST_MATCH_PCT)
        best->matched = best->matched * best->matched / launches;
}

/* The graph may begin anywhere in an eager trace. */
static void align_with_eager(const pairing *p, tpa_alignment *best, uint32_t *trial)
{
    size_t tried = 0;
    tpa_walk walk = walk_of(p);
    for (size_t at = 0; at < p->segment->launches.count; at++) {
        if (tried == MOST_EAGER_STARTS || best->matched == p->sequence.count)
            return;
        size_t event = 0;
        while (event <= MOST_OWN_EVENTS && !tpa_resumes_at(&walk, event, at))
            event++;
        if (event > MOST_OWN_EVENTS)
            continue;
        keep_better(p, best, trial, tpa_walk_in_step(&walk, at > event ? at - event : 0, trial));
        tried++;
    }
}

tpa_alignment tpa_align(tpa_arena *arena, const tpa_linked *linked, tpa_sequence sequence,
                        const tpa_capture *segment)
{
    pairing p = {linked, sequence, segment};
    size_t launches = segment->launches.count;
    bool sizes_differ = launches * 2 < sequence.count || sequence.count * 2 < launches;
    if (!launches || (!tpa_is_eager(segment) && sizes_differ))
        return (tpa_alignment){segment};
    tpa_alignment best = {segment, TPA_NEW(arena, uint32_t, sequence.count), 0};
    uint32_t *trial = TPA_NEW(arena, uint32_t, sequence.count);
    if (tpa_is_eager(segment))
        align_with_eager(&p, &best, trial);
    else if (tpa_has_kernel_names(segment))
        align_with_capture(&p, &best, trial);
    else
        keep_better(&p, &best, trial, align_by_position(&p, trial));
    tpa_release(trial);
    return best;
}
