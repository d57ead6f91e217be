/* What repeats in a graph's kernel sequence: the last resort for its layers. Bursts of attention kernels mark
 * the repeats; without them, the count that most kernels repeat by does. */
#include "tpa/graphs/replays.h"

enum {
    GEMMS_BETWEEN_LAYERS = 3, /* fewer may run inside one attention block, as in latent attention */
    MOST_CANDIDATES = 64,     /* distinct counts to try, which keeps the search linear */
    LEAST_REPEATING_PCT = 80, /* of the events that repeat at all, a layer count must explain this many */
    /* A kernel may also run a time or two in the head or the tail, but with few layers that could be chance.
     */
    LAYERS_FOR_ONE_EXTRA = 4,
    LAYERS_FOR_TWO_EXTRA = 9,
};

static bool is_gemm(const tpa_kernel *kernel)
{
    return (kernel->family == TPA_FAMILY_GEMM || kernel->family == TPA_FAMILY_MOE) && !kernel->is_helper;
}

static tpa_indices attention_bursts(tpa_arena *arena, tpa_sequence sequence)
{
    tpa_indices bursts = {0};
    size_t gemms = GEMMS_BETWEEN_LAYERS;
    for (uint32_t at = 0; at < sequence.count; at++) {
        gemms += is_gemm(sequence.kernels[at]);
        if (sequence.kernels[at]->family != TPA_FAMILY_ATTENTION)
            continue;
        if (gemms >= GEMMS_BETWEEN_LAYERS)
            TPA_PUSH(arena, bursts, at);
        gemms = 0;
    }
    return bursts;
}

bool tpa_attends_repeatedly(tpa_arena *arena, tpa_sequence sequence)
{
    return attention_bursts(arena, sequence).count > 1;
}

/* A layer begins with the norm before its input projections, or after the collective that holds it. */
static uint32_t start_before(tpa_sequence sequence, uint32_t burst, uint32_t limit)
{
    uint32_t at = burst, projection = burst;
    for (; at > limit; at--) {
        const tpa_kernel *kernel = sequence.kernels[at - 1];
        if (kernel->family == TPA_FAMILY_NORMALIZATION && projection != burst)
            return at - 1;
        if (kernel->family == TPA_FAMILY_COMMUNICATION && projection != burst)
            return at;
        if (kernel->family == TPA_FAMILY_ATTENTION || kernel->family == TPA_FAMILY_MOE)
            break;
        if (is_gemm(kernel) && projection == burst)
            projection = at - 1;
    }
    return projection;
}

/* The last layer lasts as long as the latest one that has the same anchor. */
static uint32_t last_layer_end(tpa_sequence sequence, tpa_indices anchors, tpa_indices starts)
{
    size_t last = anchors.count - 1, model = last - 1;
    while (model > 0 && sequence.ids[anchors.items[model]] != sequence.ids[anchors.items[last]])
        model--;
    uint32_t end = anchors.items[last] + (starts.items[model + 1] - anchors.items[model]);
    return end < sequence.count ? end : (uint32_t)sequence.count;
}

static bool repeats_by(uint32_t count, uint32_t layers)
{
    uint32_t extra = (uint32_t)(layers >= LAYERS_FOR_ONE_EXTRA) + (layers >= LAYERS_FOR_TWO_EXTRA);
    return count >= layers && count % layers <= extra;
}

static size_t events_repeating_by(tpa_sequence sequence, const uint32_t *counts, uint32_t layers)
{
    size_t events = 0;
    for (size_t at = 0; at < sequence.count; at++)
        events += repeats_by(counts[at], layers);
    return events;
}

/* The largest count that explains most of the events that repeat at all, or 0. */
static uint32_t dominant_count(tpa_arena *arena, tpa_sequence sequence, const uint32_t *counts)
{
    size_t repeated = 0;
    tpa_map tried = {.arena = arena};
    uint32_t best = 0;
    for (size_t at = 0; at < sequence.count; at++)
        repeated += counts[at] > 1;
    for (size_t at = 0; at < sequence.count && tried.count < MOST_CANDIDATES; at++) {
        uint32_t count = counts[at];
        if (count < 2 || count <= best || tpa_map_get(&tried, count))
            continue;
        tpa_map_put(&tried, count, 1);
        size_t events = events_repeating_by(sequence, counts, count);
        if (events * 100 >= repeated * LEAST_REPEATING_PCT && events * 2 >= sequence.count &&
            events >= 2 * (size_t)count)
            best = count;
    }
    return best;
}

static tpa_indices split_by_count(tpa_arena *arena, tpa_sequence sequence, const uint32_t *counts)
{
    tpa_indices anchors = {0}, starts = {0};
    uint32_t layers = dominant_count(arena, sequence, counts), first = 0;
    if (!layers)
        return starts;
    while (counts[first] != layers)
        first++;
    for (uint32_t at = first; at < sequence.count; at++)
        if (sequence.ids[at] == sequence.ids[first])
            TPA_PUSH(arena, anchors, at);
    if (anchors.count < 2)
        return starts;
    /* Reach back from the anchor for as long as the first two layers agree, and leave the last one whole. */
    uint32_t lead = 0, period = anchors.items[1] - first;
    while (lead < first && lead + 1 < period &&
           sequence.ids[first - lead - 1] == sequence.ids[anchors.items[1] - lead - 1])
        lead++;
    for (size_t i = 0; i < anchors.count; i++) {
        uint32_t start = anchors.items[i] - lead;
        TPA_PUSH(arena, starts, i && start <= anchors.items[i - 1] ? anchors.items[i] : start);
    }
    TPA_PUSH(arena, starts, last_layer_end(sequence, anchors, starts));
    return starts;
}

/* For each event, how often its kernel runs. */
static const uint32_t *count_runs(tpa_arena *arena, tpa_sequence sequence)
{
    tpa_map runs = {.arena = arena};
    uint32_t *counts = TPA_NEW(arena, uint32_t, sequence.count);
    for (size_t at = 0; at < sequence.count; at++)
        tpa_map_put(&runs, sequence.ids[at], tpa_map_get(&runs, sequence.ids[at]) + 1);
    for (size_t at = 0; at < sequence.count; at++)
        counts[at] = tpa_map_get(&runs, sequence.ids[at]);
    return counts;
}

tpa_indices tpa_find_repeats(tpa_arena *arena, tpa_sequence sequence)
{
    const uint32_t *counts = count_runs(arena, sequence);
    tpa_indices bursts = attention_bursts(arena, sequence), starts = {0};
    if (bursts.count < 2 || !events_repeating_by(sequence, counts, (uint32_t)bursts.count))
        return split_by_count(arena, sequence, counts);
    for (size_t i = 0; i < bursts.count; i++)
        TPA_PUSH(arena, starts, start_before(sequence, bursts.items[i], i ? bursts.items[i - 1] + 1 : 0));
    TPA_PUSH(arena, starts, last_layer_end(sequence, bursts, starts));
    return starts;
}
