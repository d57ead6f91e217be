/* Steps from the GPU events alone: the outermost repeat in the order of their launches.
 *
 * Some kernels, such as the embedding or the loss, run once a step, so several names share the number of
 * steps as their count. One of them, the anchor, cuts the sequence into rounds. The rounds are steps if they
 * are alike in length, cover most of the sequence, and are more than the layers of one pass. */
#include "step_rounds.h"

#include <inttypes.h>

enum {
    FEWEST_ANCHORS = 3,    /* fewer names with one count may be logging, every so many steps */
    ANCHORS_TRIED = 8,     /* of one count, which keeps the search linear */
    LAYER_REPEATS = 8,     /* a round in which most kernels run this often holds layers, and so is none */
    FEWEST_ATTENTIONS = 4, /* runs of one attention kernel in a step */
    FEWEST_EVENTS = 4,     /* in a round that is no graph: fewer are an op in a loop */
    LAYER_GEMMS = 4,       /* a transformer's layer has at least these */
};
/* Rounds are alike when their lengths are within this share of the median. Batch sizes change a few kernels.
 */
static const double length_tolerance = 0.1;
/* The share of all events that the rounds must hold. */
static const double least_coverage = 0.5;

static int by_count_and_position(const void *a, const void *b, const void *context)
{
    const tpa_anchor *x = a, *y = b;
    (void)context;
    return x->count != y->count ? TPA_ORDER(x->count, y->count) : TPA_ORDER(x->at[0], y->at[0]);
}

static bool cuts_evenly(const tpa_sequence *s, tpa_anchor *a)
{
    return tpa_has_even_rounds(s, a, length_tolerance) &&
           (double)(a->covered + a->length) >= least_coverage * (double)s->events.count;
}

/* What the typical round holds. */
typedef struct {
    size_t in_layers, gemms;
    int64_t attentions; /* runs of its most frequent attention kernel, in all rounds */
    uint32_t roles;
    bool replays, meets_host, has_eager_attention, begins_pass;
} contents;

/* Attention that is written out has a softmax, and then a GEMM. A classifier's softmax ends its pass. */
static bool is_attention(const tpa_sequence *s, size_t position)
{
    enum { MOST_BEFORE_GEMM = 6 }; /* casts, dropout and reshaping */
    if (tpa_kernel_of(s->linked, s->events.items[position])->family == TPA_FAMILY_ATTENTION)
        return true;
    for (size_t i = position + 1; tpa_plays(s, position, TPA_ROLES(SOFTMAX)) && i < s->events.count &&
                                  i <= position + MOST_BEFORE_GEMM;
         i++)
        if (!tpa_plays(s, i, TPA_ROLES(OTHER) | TPA_ROLES(TRANSFER)) ||
            tpa_kernel_of(s->linked, s->events.items[i])->crosses_bus)
            return tpa_plays(s, i, TPA_ROLES(GEMM));
    return false;
}

static contents contents_of(const tpa_sequence *s, const tpa_anchor *a)
{
    contents c = {0};
    for (size_t i = a->typical; i < a->typical + a->length; i++) {
        const tpa_work *work = s->events.items[i];
        bool is_replayed = work->launch && work->launch->kind == TPA_CALL_GRAPH;
        c.in_layers += s->counts[work->kernel] >= LAYER_REPEATS * a->count;
        c.gemms += tpa_plays(s, i, TPA_ROLES(GEMM) | TPA_ROLES(CONVOLUTION));
        c.roles |= 1U << s->roles[work->kernel];
        c.replays |= is_replayed;
        c.meets_host |= tpa_kernel_of(s->linked, work)->crosses_bus;
        c.begins_pass |= tpa_begins_pass(s, i);
        if (is_attention(s, i)) {
            c.attentions = tpa_max(c.attentions, s->counts[work->kernel]);
            c.has_eager_attention |= !is_replayed;
        }
    }
    return c;
}

/* A step holds layers, or replays a graph, or trades data with the host. A layer may do those too, but it
 * runs attention only once or twice, and has no loss, optimizer or embedding. Experts gather as that does. */
static bool looks_like_a_step(const tpa_sequence *s, const tpa_anchor *a)
{
    const uint32_t of_experts =
        TPA_ROLES(ROUTING) | TPA_ROLES(EXPERTS) | TPA_ROLES(SELECTION) | TPA_ROLES(SAMPLING);
    contents c = contents_of(s, a);
    if (c.gemms &&
        (c.roles & (TPA_ROLES(LOSS) | TPA_ROLES(OPTIMIZER)) || (c.begins_pass && !(c.roles & of_experts))))
        return true;
    if (c.has_eager_attention && c.attentions < FEWEST_ATTENTIONS * (a->count - 1))
        return false;
    return c.replays || (a->length >= FEWEST_EVENTS && (c.meets_host || 2 * c.in_layers > a->length));
}

/* The layers of one pass lie inside one module call or op, or lead up to a head that runs once. */
static bool is_within_one_pass(const tpa_sequence *s, const tpa_anchor *a)
{
    for (size_t i = a->at[a->count - 1]; i < s->events.count; i++) {
        const tpa_work *work = s->events.items[i];
        if (s->counts[work->kernel] == 1 && tpa_kernel_of(s->linked, work)->family == TPA_FAMILY_GEMM)
            return true;
    }
    if (!s->by_launch)
        return false;
    int64_t first = tpa_time_in_sequence(s, a->at[0]), last = tpa_time_in_sequence(s, a->at[a->count - 1]);
    for (size_t i = 1; i < s->linked->modules.count; i++)
        if (s->linked->modules.items[i].span.start <= first && s->linked->modules.items[i].span.end > last)
            return true;
    return s->events.items[a->typical]->launch == s->events.items[a->typical + a->length]->launch;
}

/* The rarest anchor that cuts the sequence evenly. Its count is 0 where there is none. */
static tpa_anchor find_outermost(const tpa_sequence *s)
{
    TPA_VEC(tpa_anchor) anchors = {0};
    for (size_t kernel = 0; kernel < s->linked->kernels.count; kernel++)
        if (s->counts[kernel] >= TPA_FEWEST_ROUNDS)
            TPA_PUSH(s->arena, anchors, (tpa_anchor){s->counts[kernel], s->positions + s->firsts[kernel]});
    TPA_SORT(anchors, by_count_and_position, NULL);
    for (size_t first = 0, end = 0; first < anchors.count; first = end) {
        while (end < anchors.count && anchors.items[end].count == anchors.items[first].count)
            end++;
        if (end - first < FEWEST_ANCHORS && anchors.count > FEWEST_ANCHORS)
            continue;
        for (size_t i = first; i < end && i < first + ANCHORS_TRIED; i++)
            if (cuts_evenly(s, &anchors.items[i]))
                return anchors.items[i];
    }
    return (tpa_anchor){0};
}

/* Where no kernel runs once a pass, the rounds are layers, and one of another length ends each pass. The
 * result has the first layer's anchor in each pass; its count is 0 where they show no passes. */
static tpa_anchor find_passes(const tpa_sequence *s, const tpa_anchor *layers)
{
    tpa_indices starts = {0};
    TPA_PUSH(s->arena, starts, layers->at[0]);
    for (int64_t i = 1; i < layers->count; i++)
        if (layers->at[i] - layers->at[i - 1] != layers->length)
            TPA_PUSH(s->arena, starts, layers->at[i]);
    tpa_anchor passes = {(int64_t)starts.count, starts.items};
    bool are_passes = passes.count >= TPA_FEWEST_ROUNDS && layers->count >= LAYER_REPEATS * passes.count &&
                      cuts_evenly(s, &passes);
    return are_passes ? passes : (tpa_anchor){0};
}

/* The kernel that takes most time, if it runs often enough for a benchmark's. */
static tpa_anchor find_heaviest(const tpa_sequence *s, int64_t *all_time)
{
    enum { FEWEST_TRIALS = 10 }; /* fewer may be the layers of a small network */
    int64_t *times = TPA_NEW(s->arena, int64_t, s->linked->kernels.count);
    uint32_t heaviest = 0;
    TPA_EACH (work, s->events) {
        uint32_t kernel = (*work)->kernel;
        int64_t time = s->linked->kernels.items[kernel].kind == TPA_KERNEL ? tpa_work_time(*work) : 0;
        *all_time += time;
        times[kernel] += time;
        heaviest = times[kernel] > times[heaviest] ? kernel : heaviest;
    }
    bool is_frequent = times[heaviest] && s->counts[heaviest] >= FEWEST_TRIALS;
    return is_frequent ? (tpa_anchor){s->counts[heaviest], s->positions + s->firsts[heaviest]}
                       : (tpa_anchor){0};
}

/* Setting a benchmark up, and checking its result, runs no kernel more than a few times. */
static bool has_other_loop(const tpa_sequence *s, const tpa_anchor *a)
{
    enum { MOST_FOR_SETTING_UP = 4 };
    bool *is_in_round = TPA_NEW(s->arena, bool, s->linked->kernels.count);
    for (size_t i = a->typical; i < a->typical + a->length; i++)
        is_in_round[s->events.items[i]->kernel] = true;
    for (size_t i = 0; i < s->linked->kernels.count; i++)
        if (!is_in_round[i] && s->counts[i] > MOST_FOR_SETTING_UP && s->roles[i] != TPA_ROLE_TRANSFER)
            return true;
    return false;
}

/* A benchmark's rounds are too small for layers, take about the same time, and are nearly all that ran. */
static bool looks_like_a_benchmark(const tpa_sequence *s, const tpa_anchor *a, int64_t all_time)
{
    const double least_share_of_time = 0.75, time_tolerance = 0.5;
    contents c = contents_of(s, a);
    if (c.gemms >= LAYER_GEMMS || (c.gemms && c.roles & (TPA_NORM_ROLES | TPA_MIXING_ROLES)) ||
        has_other_loop(s, a))
        return false;
    size_t rounds = (size_t)a->count - 1;
    int64_t *times = TPA_NEW(s->arena, int64_t, rounds), alike = 0;
    for (size_t round = 0; round < rounds; round++)
        for (size_t i = a->at[round]; i < a->at[round + 1]; i++)
            times[round] += tpa_plays(s, i, TPA_ROLES(TRANSFER)) ? 0 : tpa_work_time(s->events.items[i]);
    int64_t median = tpa_median(times, rounds);
    for (size_t round = 0; round < rounds; round++)
        alike += (double)imaxabs(times[round] - median) <= time_tolerance * (double)median ? times[round] : 0;
    return (double)(alike + median) >= least_share_of_time * (double)all_time;
}

/* The heaviest kernel may run twice in a round, so the outermost repeat is tried too. */
static tpa_anchor find_benchmark(const tpa_sequence *s, tpa_anchor outermost)
{
    int64_t all_time = 0;
    tpa_anchor a = find_heaviest(s, &all_time);
    if (a.count && outermost.count)
        a = outermost;
    bool is_one = a.count && cuts_evenly(s, &a) && looks_like_a_benchmark(s, &a, all_time);
    return is_one ? a : (tpa_anchor){0};
}

/* How many events after its anchor a step ends. Recordings tend to stop where a step does, else to start
 * where one does. Any cut gives the same periods. */
static size_t events_to_end(const tpa_sequence *s, const tpa_anchor *a)
{
    size_t last = a->at[a->count - 1],
           end = tpa_min((int64_t)s->events.count, (int64_t)(last + a->length + 1));
    while (end > last + 1 && s->counts[s->events.items[end - 1]->kernel] < a->count)
        end--;
    if (end - last <= a->length)
        return end - last;
    return a->at[0] < a->length ? a->length - a->at[0] : a->length;
}

static tpa_steps cut_into_steps(tpa_arena *arena, const tpa_sequence *s, const tpa_anchor *a)
{
    tpa_indices cuts = {0};
    size_t to_end = events_to_end(s, a);
    TPA_PUSH(s->arena, cuts, (uint32_t)(a->at[0] + to_end > a->length ? a->at[0] + to_end - a->length : 0));
    for (int64_t i = 0; i < a->count; i++) {
        size_t limit = i + 1 < a->count ? a->at[i + 1] : s->events.count;
        TPA_PUSH(s->arena, cuts, (uint32_t)(a->at[i] + to_end < limit ? a->at[i] + to_end : limit));
    }
    return tpa_steps_between(arena, s, cuts, "repeating kernels");
}

static tpa_steps find_repeats(tpa_arena *arena, const tpa_sequence *s)
{
    tpa_anchor outermost = find_outermost(s), a = outermost;
    if (a.count && !looks_like_a_step(s, &a))
        a = find_passes(s, &a);
    if (!a.count || !looks_like_a_step(s, &a))
        a = find_benchmark(s, outermost);
    return a.count && !is_within_one_pass(s, &a) ? cut_into_steps(arena, s, &a) : (tpa_steps){0};
}

tpa_steps tpa_steps_by_repeats(tpa_arena *arena, tpa_linked *linked)
{
    if (!linked->work.count)
        return (tpa_steps){0};
    tpa_sequence s = tpa_sequence_events(linked);
    tpa_steps steps = tpa_find_tokens(arena, &s);
    if (!steps.count)
        steps = find_repeats(arena, &s);
    tpa_arena_free(s.arena);
    return steps;
}
