/* Choosing the capture for a graph. */
#include "tpa/graphs/capture.h"

/* Servers pad a batch to the next captured size, which is at most twice as large and this many tokens more.
 */
enum { MOST_PADDING = 16 };

/* The better fit comes first. Of captures that match alike: one that holds every token, then the smallest. */
static int compare_fits(const tpa_alignment *a, const tpa_alignment *b, int64_t tokens)
{
    if (a->matched != b->matched)
        return TPA_ORDER(b->matched, a->matched);
    if (tpa_is_eager(a->segment) != tpa_is_eager(b->segment))
        return tpa_is_eager(a->segment) ? 1 : -1;
    bool a_holds = a->segment->batch >= tokens, b_holds = b->segment->batch >= tokens;
    if (a_holds != b_holds)
        return a_holds ? -1 : 1;
    return TPA_ORDER(a->segment->batch, b->segment->batch);
}

/* The segments of one trace lie side by side, in the order of capture. */
static int by_fit_and_capture(const void *a, const void *b, const void *tokens)
{
    const tpa_alignment *x = a, *y = b;
    int order = compare_fits(x, y, *(const int64_t *)tokens);
    return order ? order : TPA_ORDER(x->segment, y->segment);
}

static size_t first_of_at_least(const tpa_segment_group *group, int64_t batch)
{
    size_t low = 0, high = group->segments.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (group->segments.items[middle]->batch < batch)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The group's first segment of the batch that suits the step best, or its count when none may be used.
 * A capture of a smaller batch has the same kernels but the wrong shapes; one of no known batch may do. */
static size_t best_segment(const tpa_segment_group *group, const tpa_step *step)
{
    bool has_unknown_batch = group->segments.items[0]->batch < 0;
    if (has_unknown_batch && step->tokens < 0)
        return 0;
    size_t holding = first_of_at_least(group, tpa_max(step->tokens, step->batch));
    if (holding < group->segments.count)
        return holding;
    return has_unknown_batch ? 0 : first_of_at_least(group, step->batch);
}

/* The best alignments, one for each of at most `most` segments of a group. */
static tpa_alignments best_fits(tpa_arena *arena, const tpa_linked *linked, const tpa_capture_index *index,
                                tpa_sequence sequence, const tpa_step *step, size_t most)
{
    tpa_alignments fits = {0};
    tpa_segment_groups likely = tpa_likely_captures(arena, index, sequence);
    TPA_EACH (candidate, likely) {
        const tpa_segment_group *group = *candidate;
        size_t first = best_segment(group, step);
        if (first == group->segments.count)
            continue;
        tpa_alignment fit = tpa_align(arena, linked, sequence, group->segments.items[first]);
        size_t end = first_of_at_least(group, fit.segment->batch + 1);
        for (size_t i = first; fit.matched && i < end && i - first < most; i++)
            TPA_PUSH(arena, fits, (tpa_alignment){group->segments.items[i], fit.launches, fit.matched});
    }
    TPA_SORT(fits, by_fit_and_capture, &step->tokens);
    size_t equals = 0;
    while (equals < fits.count && compare_fits(&fits.items[equals], fits.items, step->tokens) == 0 &&
           fits.items[equals].segment->source == fits.items[0].segment->source)
        equals++;
    fits.count = equals;
    return fits;
}

static bool has_other_size(const tpa_alignment *alignment, size_t count, const tpa_step *step)
{
    const tpa_capture *segment = alignment->segment;
    int64_t size = segment->batch;
    for (size_t i = 0; size < 0 && i < count; i++) {
        uint32_t launch = alignment->launches[i];
        if (launch)
            size = tpa_serving_step_of(segment->source, segment->launches.items[launch - 1].call)->tokens;
    }
    if (size <= 0 || step->tokens <= 0)
        return false;
    return size > 2 * step->tokens + MOST_PADDING || (tpa_is_eager(segment) && 2 * size < step->tokens);
}

tpa_alignments tpa_match_graph(tpa_arena *arena, const tpa_linked *linked, const tpa_capture_index *index,
                               tpa_graph *graph, tpa_sequence sequence, size_t replay_count)
{
    const tpa_step *step = tpa_serving_step_of(linked, linked->replays.items[graph->first_replay].launch);
    tpa_alignments best = best_fits(arena, linked, index, sequence, step, replay_count);
    size_t matched = best.count ? best.items[0].matched : 0;
    bool fits = matched && matched * 100 >= sequence.count * TPA_LEAST_MATCH_PCT;
    graph->shapes_refused = fits && has_other_size(best.items, sequence.count, step);
    if (fits || linked->options->captures) {
        graph->capture_match = (double)matched / (double)sequence.count;
        graph->capture_refused = !fits;
    }
    return fits ? best : (tpa_alignments){0};
}

bool tpa_has_model_modules(const tpa_capture *segment)
{
    size_t in_model = 0;
    TPA_EACH (launch, segment->launches) {
        const tpa_module *module =
            &segment->source->modules.items[tpa_place_of_call(segment->source, launch->call).module];
        in_model +=
            tpa_place_of_call(segment->source, launch->call).module && module->span.start >= segment->start &&
            !TPA_CONTAINS(tpa_text_of(segment->source, module->type), "GraphModule", "OptimizedModule");
    }
    return in_model * 2 > segment->launches.count;
}
