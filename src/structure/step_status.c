/* Which steps are cold, slow or cut short, judged against the others of their kind. */
#include "step_stages.h"

#include <inttypes.h>

/* A step is clearly slower when it passes its kind's median by a share of it, and by the noise. Start-up
 * costs are expected, so a leading step needs only this share, not TPA_SLOW_EXCESS. */
static const double cold_excess = 0.04;
/* Start-up that the trace shows makes a step cold from this share of it on. Less is lost in the noise. */
static const double least_start_up_share = 0.02;
/* The share that is asked instead where a kind has too few steps to show its noise. */
static const double excess_among_few = 0.25;
enum { FEWEST_FOR_NOISE = 3 };
/* The noise, in median absolute deviations: 3.4 standard deviations of normal noise. */
enum { NOISE_DEVIATIONS = 5 };
/* A step at the edge of the recording is cut short when it has under this share of its kind's GPU events. */
static const double least_share_of_events = 0.67;

const char *tpa_step_status_name(tpa_step_status status)
{
    static const char *const names[] = {[TPA_COLD] = "cold", [TPA_STEADY] = "steady", [TPA_SLOW] = "slow"};
    return names[status];
}

/* What is usual among peers. It leaves out steps with start-up in them, and each process's first step, which
 * is under suspicion. */
typedef struct {
    size_t count;
    int64_t period, deviation, tokens;                   /* medians */
    int64_t inner_count, fewest_events, shortest_period; /* of the steps at neither edge of the recording */
    tpa_indices steps;
} norm;

typedef struct {
    const tpa_linked *linked;
    tpa_step_list list;
    tpa_arena *scratch;
    norm *norms;              /* by peers; the figures of the inner steps by kind */
    bool *is_first, *is_last; /* by step: among the timed ones of its process */
    int64_t *values;          /* room for one per step */
} judge;

static void find_edges(judge *j)
{
    const tpa_window *previous = NULL;
    TPA_EACH (window, *j->list.windows) {
        if (j->list.steps->items[window->item].status == TPA_UNTIMED)
            continue;
        bool continues = previous && previous->owner == window->owner;
        if (continues)
            j->is_last[previous->item] = false;
        j->is_first[window->item] = !continues;
        j->is_last[window->item] = true;
        previous = window;
    }
}

/* A marker shows that its step's start was recorded. Nothing shows that the last step's end was. Without a
 * marker, a first step may also lack just the pause before it. */
static bool is_partial(const judge *j, size_t index)
{
    const tpa_step *step = &j->list.steps->items[index];
    const norm *inner = &j->norms[step->kind];
    bool may_lack_start = j->is_first[index] && step->source != TPA_BY_MARKER;
    if (!may_lack_start && !j->is_last[index])
        return false;
    bool is_short = step->source != TPA_BY_MARKER && inner->inner_count >= FEWEST_FOR_NOISE &&
                    (double)tpa_period_of(step) < (1 - TPA_SLOW_EXCESS) * (double)inner->shortest_period;
    return step->event_count < least_share_of_events * (double)inner->fewest_events ||
           (is_short && (may_lack_start || step->event_count < inner->fewest_events));
}

static void drop_partial_steps(judge *j)
{
    tpa_steps *steps = j->list.steps;
    for (size_t i = 1; i < steps->count; i++) {
        const tpa_step *step = &steps->items[i];
        norm *inner = &j->norms[step->kind];
        if (!step->event_count || j->is_first[i] || j->is_last[i])
            continue;
        bool is_only = !inner->inner_count++;
        inner->fewest_events = is_only ? step->event_count : tpa_min(inner->fewest_events, step->event_count);
        inner->shortest_period =
            is_only ? tpa_period_of(step) : tpa_min(inner->shortest_period, tpa_period_of(step));
    }
    for (size_t i = 1; i < steps->count; i++)
        if (is_partial(j, i))
            steps->items[i].status = TPA_UNTIMED;
}

/* The lower of the two in the middle, so that of two steps the faster is the norm. */
static int64_t low_median(int64_t *values, size_t count)
{
    tpa_sort(values, count, sizeof *values, tpa_by_leading_integer, NULL);
    return values[(count - 1) / 2];
}

static void find_norm(const judge *j, norm *usual)
{
    const tpa_step *steps = j->list.steps->items;
    usual->count = usual->steps.count;
    for (size_t i = 0; i < usual->count; i++)
        j->values[i] = steps[usual->steps.items[i]].tokens;
    usual->tokens = low_median(j->values, usual->count);
    for (size_t i = 0; i < usual->count; i++)
        j->values[i] = tpa_period_of(&steps[usual->steps.items[i]]);
    usual->period = low_median(j->values, usual->count);
    for (size_t i = 0; i < usual->count; i++)
        j->values[i] = imaxabs(j->values[i] - usual->period);
    usual->deviation = low_median(j->values, usual->count);
}

static void find_norms(judge *j)
{
    const tpa_steps *steps = j->list.steps;
    for (uint32_t i = 1; i < steps->count; i++)
        if (steps->items[i].status == TPA_STEADY && !j->is_first[i])
            TPA_PUSH(j->scratch, j->norms[steps->items[i].peers].steps, i);
    for (size_t kind = 1; kind < steps->count; kind++)
        if (j->norms[kind].steps.count)
            find_norm(j, &j->norms[kind]);
}

/* A step may take longer in proportion to its tokens. */
static bool is_clearly_slower(const tpa_step *step, const norm *usual, double share)
{
    double expected = (double)usual->period;
    if (usual->tokens > 0 && step->tokens > usual->tokens)
        expected *= (double)step->tokens / (double)usual->tokens;
    double excess = (double)tpa_period_of(step) - expected;
    if (usual->count < FEWEST_FOR_NOISE)
        return usual->count && excess > excess_among_few * expected;
    return excess > share * expected && excess > NOISE_DEVIATIONS * (double)usual->deviation;
}

static void find_start_up(const judge *j)
{
    TPA_EACH (step, *j->list.steps)
        if (step->status != TPA_UNTIMED &&
            tpa_windows_overlap(&j->linked->start_up, 0, step->period.start, step->period.end) &&
            (double)tpa_stalls_in(j->linked, step->period).start_up >
                least_start_up_share * (double)tpa_period_of(step))
            step->status = TPA_COLD;
}

/* A server's first step is often the only one of its kind. It is cold when it stalls for most of its time,
 * and for longer than the next step lasts. Without a next step, the stalls must be for new kernels. */
static bool starts_cold(const judge *j, const tpa_window *window)
{
    const tpa_step *step = &j->list.steps->items[window->item];
    const norm *usual = &j->norms[step->peers];
    if (usual->count)
        return is_clearly_slower(step, usual, cold_excess);
    if (!j->is_first[window->item] || !j->linked->work.count)
        return false;
    if (j->is_last[window->item])
        return 2 * tpa_stalls_in(j->linked, step->period).first_use > tpa_period_of(step);
    int64_t next_period = tpa_period_of(&j->list.steps->items[window[1].item]);
    return tpa_stalls_in(j->linked, step->period).in_long_gaps >
           tpa_max(tpa_period_of(step) / 2, next_period);
}

/* A new shape can bring new kernels at any time. The step is cold if the wait for them is most of its excess;
 * where it has no peer to be set against, most of its time. */
static tpa_step_status status_of_later(const judge *j, uint32_t index)
{
    const tpa_step *step = &j->list.steps->items[index];
    const norm *usual = &j->norms[step->peers];
    bool is_alone = usual->count == 1 && !j->is_first[index];
    if (!is_alone && !is_clearly_slower(step, usual, TPA_SLOW_EXCESS))
        return TPA_STEADY;
    int64_t excess = tpa_period_of(step) - (is_alone ? 0 : usual->period);
    if (2 * tpa_stalls_in(j->linked, step->period).first_use > excess)
        return TPA_COLD;
    return is_alone ? TPA_STEADY : TPA_SLOW;
}

void tpa_judge_steps(const tpa_linked *linked, tpa_step_list list)
{
    size_t count = list.steps->count;
    tpa_arena *scratch = tpa_arena_new();
    judge j = {linked,
               list,
               scratch,
               TPA_NEW(scratch, norm, count),
               TPA_NEW(scratch, bool, count),
               TPA_NEW(scratch, bool, count),
               TPA_NEW(scratch, int64_t, count)};
    find_edges(&j);
    drop_partial_steps(&j);
    find_start_up(&j);
    find_norms(&j);
    bool is_leading = false;
    TPA_EACH (window, *list.windows) {
        tpa_step *step = &list.steps->items[window->item];
        is_leading |= j.is_first[window->item];
        if (step->status != TPA_STEADY)
            continue;
        is_leading = is_leading && starts_cold(&j, window);
        step->status = is_leading ? TPA_COLD : status_of_later(&j, window->item);
    }
    tpa_arena_free(scratch);
}
