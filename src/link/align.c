/* Lining up a graph's events with recorded launches. */
#include "capture.h"

enum { LOOKAHEAD = 16, MOST_EAGER_STARTS = 256 };

typedef struct {
    const tpa_linked *linked;
    tpa_sequence sequence;
    const tpa_segment *segment;
} pairing;

static bool agree(const pairing *p, size_t event, size_t launch)
{
    if (event >= p->sequence.count || launch >= p->segment->launches.count)
        return false;
    const tpa_kernel *kernel = p->sequence.kernels[event];
    const tpa_known_launch *known = &p->segment->launches.items[launch];
    const char *name = tpa_text_of(p->linked, kernel->name);
    /* ROCm replays copies and memsets as kernels of its own. */
    if (known->kind != TPA_KERNEL)
        return kernel->kind == known->kind || tpa_starts_with(name, "__amd_rocclr_");
    return kernel->kind == TPA_KERNEL && (!known->kernel || tpa_equal(known->kernel, name));
}

/* Walks both in step, and after a difference takes the nearest point where they agree again. */
static size_t align_in_order(const pairing *p, size_t launch, const tpa_known_launch **found)
{
    size_t matched = 0, count = p->sequence.count;
    memset(found, 0, count * sizeof(const tpa_known_launch *));
    for (size_t event = 0;
         event < count && launch < p->segment->launches.count && (event - matched) * 2 < count;) {
        if (agree(p, event, launch)) {
            found[event++] = &p->segment->launches.items[launch++];
            matched++;
            continue;
        }
        size_t skip_events = 1, skip_launches = 1;
        for (size_t distance = 1, done = 0; distance <= LOOKAHEAD && !done; distance++) {
            for (size_t e = 0; e <= distance && !done; e++) {
                size_t l = distance - e;
                done = agree(p, event + e, launch + l) &&
                       (event + e + 1 == count || agree(p, event + e + 1, launch + l + 1));
                skip_events = done ? e : 1;
                skip_launches = done ? l : 1;
            }
        }
        event += skip_events;
        launch += skip_launches;
    }
    return matched;
}

/* On several streams the order differs, but the nth launch of a kernel is still its nth run. */
static size_t align_by_occurrence(tpa_arena *arena, const pairing *p, const tpa_known_launch **found)
{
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
        found[event] = launch ? &p->segment->launches.items[launch - 1] : NULL;
        first[name] = launch ? next[launch - 1] : 0;
        matched += launch != 0;
    }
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
static bool is_plausible(const pairing *p, const tpa_known_launch **found)
{
    const tpa_linked *source = p->segment->source;
    size_t tested = 0, passed = 0;
    for (size_t event = 0, end; event < p->sequence.count; event = end) {
        uint32_t op = found[event]->call->place.op;
        const char *name = tpa_text_of(source, source->ops.items[op].name);
        unsigned expected = expected_families(name);
        bool is_triton = tpa_starts_with(name, "triton_"), fits = false;
        for (end = event; end < p->sequence.count && found[end]->call->place.op == op; end++) {
            const tpa_kernel *kernel = p->sequence.kernels[end];
            fits |= is_triton ? tpa_starts_with(tpa_text_of(p->linked, kernel->name), "triton_")
                              : expected >> kernel->family & 1;
        }
        tested += expected || is_triton;
        passed += fits;
    }
    return passed * 10 >= tested * 9;
}

/* Without names, one missing launch would shift every owner after it: all must agree, or none does. */
static size_t align_by_position(const pairing *p, const tpa_known_launch **found)
{
    if (p->segment->launches.count != p->sequence.count)
        return 0;
    for (size_t at = 0; at < p->sequence.count; at++) {
        if (!agree(p, at, at))
            return 0;
        found[at] = &p->segment->launches.items[at];
    }
    return is_plausible(p, found) ? p->sequence.count : 0;
}

static void keep_better(tpa_alignment *best, const tpa_known_launch ***trial, size_t matched)
{
    if (matched <= best->matched)
        return;
    const tpa_known_launch **spare = best->launches;
    best->launches = *trial;
    best->matched = matched;
    *trial = spare;
}

tpa_alignment tpa_align(tpa_arena *arena, const tpa_linked *linked, tpa_sequence sequence,
                        const tpa_segment *segment)
{
    pairing p = {linked, sequence, segment};
    size_t launches = segment->launches.count, named = 0, kernels = 0;
    bool is_eager = segment->start == INT64_MIN;
    if (!launches || (!is_eager && (launches * 2 < sequence.count || sequence.count * 2 < launches)))
        return (tpa_alignment){segment};
    TPA_EACH (known, segment->launches) {
        kernels += known->kind == TPA_KERNEL;
        named += known->kind == TPA_KERNEL && known->kernel;
    }
    tpa_alignment best = {segment, TPA_NEW(arena, const tpa_known_launch *, sequence.count), 0,
                          named * 2 > kernels};
    const tpa_known_launch **trial = TPA_NEW(arena, const tpa_known_launch *, sequence.count);
    if (!best.by_name) {
        keep_better(&best, &trial, align_by_position(&p, trial));
    } else if (!is_eager) {
        keep_better(&best, &trial, align_in_order(&p, 0, trial));
        if (best.matched < sequence.count && launches == sequence.count)
            keep_better(&best, &trial, align_by_occurrence(arena, &p, trial));
        /* A capture with many launches to spare is of another graph. */
        best.matched =
            best.matched * 10 >= launches * 9 ? best.matched : best.matched * best.matched / launches;
    }
    /* The graph may begin anywhere in an eager trace, perhaps with a kernel or two of its own. */
    for (size_t at = 0, tried = 0;
         is_eager && at < launches && tried < MOST_EAGER_STARTS && best.matched < sequence.count; at++) {
        for (size_t event = 0; event < 4; event++) {
            if (agree(&p, event, at) && (event + 1 == sequence.count || agree(&p, event + 1, at + 1))) {
                keep_better(&best, &trial, align_in_order(&p, at > event ? at - event : 0, trial));
                tried++;
                break;
            }
        }
    }
    return best;
}
