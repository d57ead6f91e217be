/* Steps from the GPU events alone: the outermost repeat in the order of their launches.
 *
 * Some kernels, such as the embedding or the loss, run once a step, so several names share the number of
 * steps as their count. One of them, the anchor, cuts the sequence into rounds. The rounds are steps if they
 * are alike in length, cover most of the sequence, and are more than the layers of one pass. */
#include "launch_order.h"
#include "step_stages.h"

#include <assert.h>

enum {
    FEWEST_ROUNDS = 3,     /* two alike may be chance */
    FEWEST_ANCHORS = 3,    /* fewer names with one count may be logging, every so many steps */
    ANCHORS_TRIED = 8,     /* of one count, which keeps the search linear */
    LAYER_REPEATS = 8,     /* a round in which most kernels run this often holds layers, and so is none */
    FEWEST_ATTENTIONS = 4, /* runs of one attention kernel in a step */
    FEWEST_EVENTS = 4,     /* in a round that is no graph: fewer are an op in a loop */
};
/* Rounds are alike when their lengths are within this share of the median. Batch sizes change a few kernels.
 */
static const double length_tolerance = 0.1;
/* The share of the rounds that must be alike, and of all events that those must hold. */
static const double least_share_alike = 0.6, least_coverage = 0.5;
/* With fewer launches than this share of the events, the events' own order is the better guide. */
static const double least_share_launched = 0.5;

typedef struct {
    tpa_arena *arena;
    tpa_linked *linked;
    tpa_work_list events;
    bool by_launch;
    uint32_t *counts, *firsts; /* by kernel: its events, and where its positions start */
    uint32_t *positions;       /* in `events`, by kernel and then rising */
} sequence;

static int64_t time_of(const sequence *s, size_t position)
{
    const tpa_work *work = s->events.items[position];
    return s->by_launch ? work->launch->call->span.start : work->event->span.start;
}

/* Takes the events of the device that has most. */
static void order_events(sequence *s)
{
    const tpa_linked_device *busiest = s->linked->devices.items;
    TPA_EACH (device, s->linked->devices)
        if (device->work.count > busiest->work.count)
            busiest = device;
    const tpa_work_list *all = &busiest->work;
    assert(all->items);
    size_t launched = 0;
    for (size_t i = 0; i < all->count; i++)
        launched += all->items[i]->launch != NULL;
    s->by_launch = (double)launched >= least_share_launched * (double)all->count;
    if (!s->by_launch) {
        s->events = *all;
        return;
    }
    tpa_launch_order order = tpa_order_by_launch(s->arena, s->linked, busiest);
    TPA_EACH (item, order)
        if (s->linked->work.items[item->work].launch)
            TPA_PUSH(s->arena, s->events, &s->linked->work.items[item->work]);
}

static void index_kernels(sequence *s)
{
    size_t kernel_count = s->linked->kernels.count;
    uint32_t *filled = TPA_NEW(s->arena, uint32_t, kernel_count);
    s->counts = TPA_NEW(s->arena, uint32_t, kernel_count);
    s->firsts = TPA_NEW(s->arena, uint32_t, kernel_count);
    s->positions = TPA_NEW(s->arena, uint32_t, s->events.count);
    TPA_EACH (work, s->events)
        s->counts[(*work)->kernel]++;
    for (size_t i = 1; i < kernel_count; i++)
        s->firsts[i] = s->firsts[i - 1] + s->counts[i - 1];
    for (uint32_t i = 0; i < s->events.count; i++) {
        uint32_t kernel = s->events.items[i]->kernel;
        s->positions[s->firsts[kernel] + filled[kernel]++] = i;
    }
}

/* A kernel that may run once a step. */
typedef struct {
    int64_t count;
    const uint32_t *at; /* its positions */
    size_t length;      /* of the median round */
    size_t typical;     /* where such a round starts */
} anchor;

static int by_count_and_position(const void *a, const void *b, const void *context)
{
    const anchor *x = a, *y = b;
    (void)context;
    return x->count != y->count ? TPA_ORDER(x->count, y->count) : TPA_ORDER(x->at[0], y->at[0]);
}

/* Sets the anchor's length and typical round. */
static bool cuts_evenly(const sequence *s, anchor *a)
{
    size_t rounds = (size_t)a->count - 1, alike = 0, covered = 0;
    int64_t *lengths = TPA_NEW(s->arena, int64_t, rounds);
    for (size_t i = 0; i < rounds; i++)
        lengths[i] = a->at[i + 1] - a->at[i];
    tpa_sort(lengths, rounds, sizeof *lengths, tpa_by_leading_integer, NULL);
    a->length = (size_t)lengths[(rounds - 1) / 2];
    tpa_release(lengths);
    size_t slack = (size_t)(length_tolerance * (double)a->length);
    for (size_t i = 0; i < rounds; i++) {
        size_t length = a->at[i + 1] - a->at[i];
        if (length == a->length)
            a->typical = a->at[i];
        if (length + slack >= a->length && length <= a->length + slack) {
            alike++;
            covered += length;
        }
    }
    return alike + 1 >= FEWEST_ROUNDS && (double)alike >= least_share_alike * (double)rounds &&
           (double)(covered + a->length) >= least_coverage * (double)s->events.count;
}

/* A step holds layers, or replays a graph, or trades data with the host. A layer may do those too, but it
 * runs attention only once or twice. */
static bool looks_like_a_step(const sequence *s, const anchor *a)
{
    size_t in_layers = 0;
    int64_t most_attention = 0;
    bool replays = false, meets_host = false, is_all_replayed = true;
    for (size_t i = a->typical; i < a->typical + a->length; i++) {
        const tpa_work *work = s->events.items[i];
        const tpa_kernel *kernel = tpa_kernel_of(s->linked, work);
        bool is_replayed = work->launch && work->launch->kind == TPA_CALL_GRAPH;
        in_layers += s->counts[work->kernel] >= LAYER_REPEATS * a->count;
        replays |= is_replayed;
        meets_host |= kernel->crosses_bus;
        if (kernel->family == TPA_FAMILY_ATTENTION) {
            most_attention = tpa_max(most_attention, s->counts[work->kernel]);
            is_all_replayed &= is_replayed;
        }
    }
    if (!is_all_replayed && most_attention < FEWEST_ATTENTIONS * (a->count - 1))
        return false;
    return replays || (a->length >= FEWEST_EVENTS && (meets_host || 2 * in_layers > a->length));
}

/* The layers of one pass lie inside one module call or op, or lead up to a head that runs once. */
static bool is_within_one_pass(const sequence *s, const anchor *a)
{
    for (size_t i = a->at[a->count - 1]; i < s->events.count; i++) {
        const tpa_work *work = s->events.items[i];
        if (s->counts[work->kernel] == 1 && tpa_kernel_of(s->linked, work)->family == TPA_FAMILY_GEMM)
            return true;
    }
    if (!s->by_launch)
        return false;
    int64_t first = time_of(s, a->at[0]), last = time_of(s, a->at[a->count - 1]);
    for (size_t i = 1; i < s->linked->modules.count; i++)
        if (s->linked->modules.items[i].span.start <= first && s->linked->modules.items[i].span.end > last)
            return true;
    return s->events.items[a->typical]->launch == s->events.items[a->typical + a->length]->launch;
}

/* The rarest anchor that cuts the sequence evenly. Its count is 0 where there is none. */
static anchor find_outermost(const sequence *s)
{
    TPA_VEC(anchor) anchors = {0};
    for (size_t kernel = 0; kernel < s->linked->kernels.count; kernel++)
        if (s->counts[kernel] >= FEWEST_ROUNDS)
            TPA_PUSH(s->arena, anchors, (anchor){s->counts[kernel], s->positions + s->firsts[kernel]});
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
    return (anchor){0};
}

/* Where no kernel runs once a pass, the rounds are layers, and one of another length ends each pass. The
 * result has the first layer's anchor in each pass; its count is 0 where they show no passes. */
static anchor find_passes(const sequence *s, const anchor *layers)
{
    tpa_indices starts = {0};
    TPA_PUSH(s->arena, starts, layers->at[0]);
    for (int64_t i = 1; i < layers->count; i++)
        if (layers->at[i] - layers->at[i - 1] != layers->length)
            TPA_PUSH(s->arena, starts, layers->at[i]);
    anchor passes = {(int64_t)starts.count, starts.items};
    bool are_passes = passes.count >= FEWEST_ROUNDS && layers->count >= LAYER_REPEATS * passes.count &&
                      cuts_evenly(s, &passes);
    return are_passes ? passes : (anchor){0};
}

/* How many events after its anchor a step ends. Recordings tend to stop where a step does, else to start
 * where one does. Any cut gives the same periods. */
static size_t events_to_end(const sequence *s, const anchor *a)
{
    size_t last = a->at[a->count - 1],
           end = tpa_min((int64_t)s->events.count, (int64_t)(last + a->length + 1));
    while (end > last + 1 && s->counts[s->events.items[end - 1]->kernel] < a->count)
        end--;
    if (end - last <= a->length)
        return end - last;
    return a->at[0] < a->length ? a->length - a->at[0] : a->length;
}

static tpa_steps cut_into_steps(tpa_arena *arena, const sequence *s, const anchor *a)
{
    tpa_steps steps = {0};
    size_t to_end = events_to_end(s, a),
           start = a->at[0] + to_end > a->length ? a->at[0] + to_end - a->length : 0;
    const tpa_work *anchored = s->events.items[a->typical];
    uint32_t track = s->by_launch ? anchored->launch->track : anchored->track;
    uint32_t name = tpa_link_intern(s->linked, "repeating kernels");
    for (int64_t i = 0; i < a->count; i++) {
        size_t limit = i + 1 < a->count ? a->at[i + 1] : s->events.count;
        size_t end = a->at[i] + to_end < limit ? a->at[i] + to_end : limit;
        const tpa_work *last = s->events.items[end - 1];
        tpa_span span = {time_of(s, start),
                         s->by_launch ? last->launch->call->span.end : last->event->span.end, name};
        if (end < s->events.count)
            span.end = time_of(s, end);
        if (span.end > span.start)
            TPA_PUSH(arena, steps,
                     tpa_inferred_step(s->by_launch ? TPA_BY_LAUNCHES : TPA_BY_KERNELS, track, span));
        start = end;
    }
    return steps;
}

tpa_steps tpa_steps_by_repeats(tpa_arena *arena, tpa_linked *linked)
{
    tpa_steps steps = {0};
    if (!linked->work.count)
        return steps;
    sequence s = {tpa_arena_new(), linked};
    order_events(&s);
    index_kernels(&s);
    anchor a = find_outermost(&s);
    if (a.count && !looks_like_a_step(&s, &a))
        a = find_passes(&s, &a);
    if (a.count && looks_like_a_step(&s, &a) && !is_within_one_pass(&s, &a))
        steps = cut_into_steps(arena, &s, &a);
    tpa_arena_free(s.arena);
    return steps;
}
