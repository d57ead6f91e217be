#include "tpa/graphs/passes.h"

#include "pass_steps.h"

#include "tpa/base/search.h"
#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/trace/recorded.h"

#include <assert.h>

/* As many as the recorder takes. Each light step is matched with all of them. */
enum { MOST_DETAILED_STEPS = 5 };

/* One thread, in both passes. */
typedef struct {
    tpa_recording *recording;
    tpa_pass_reader *light_pass, *detailed_pass;
    tpa_track *light;
    const tpa_track *detailed;
    tpa_thread_step steps[MOST_DETAILED_STEPS]; /* of the detailed pass */
    size_t step_count;
    uint32_t *frame_copies; /* by detailed frame: its latest copy plus one */
} joiner;

static const tpa_landmark *partner_of(const tpa_step_match *match, size_t landmark)
{
    uint32_t partner = match->matched ? match->partners[landmark] : 0;
    return partner ? &match->detailed->landmarks.items[partner - 1] : NULL;
}

static uint32_t dims_of(const joiner *j, const tpa_landmark *detailed)
{
    return tpa_arg_id(j->detailed_pass->trace, &j->detailed->ops.items[detailed->op - 1].span, TPA_ARG_DIMS);
}

/* Another step's shapes would give wrong FLOPs. An op's are doubted where they differ among the detailed
 * steps, or where it launches another kernel or grid than its partner. */
static const bool *find_doubted(tpa_arena *arena, const joiner *j, const tpa_step_match *matches,
                                const tpa_step_match *best)
{
    bool *is_doubted = TPA_NEW(arena, bool, best->light->landmarks.count);
    for (size_t i = best->light->landmarks.count; i-- > 0;) {
        const tpa_landmark *own = &best->light->landmarks.items[i], *partner = partner_of(best, i);
        is_doubted[i] |= own->launch != (partner ? partner->launch : 0);
        for (size_t step = 0; partner && partner->op && step < j->step_count; step++) {
            const tpa_landmark *other = partner_of(&matches[step], i);
            is_doubted[i] |= other && other->op && dims_of(j, other) != dims_of(j, partner);
        }
        if (own->parent)
            is_doubted[own->parent - 1] |= is_doubted[i];
    }
    return is_doubted;
}

static void add_args(const joiner *j, tpa_span *op, const tpa_span *detailed)
{
    tpa_args args;
    for (tpa_arg arg = 0; arg < TPA_ARG_COUNT; arg++) {
        args.text[arg] = tpa_arg_id(j->light_pass->trace, op, arg);
        if (!args.text[arg])
            args.text[arg] =
                tpa_common_id(j->detailed_pass, tpa_arg_id(j->detailed_pass->trace, detailed, arg));
    }
    op->args = tpa_intern(j->recording->strings, &args, sizeof args);
}

static void copy_shapes(const joiner *j, const tpa_step_match *best, const bool *is_doubted)
{
    for (size_t i = 0; i < best->light->landmarks.count; i++) {
        const tpa_landmark *own = &best->light->landmarks.items[i], *partner = partner_of(best, i);
        if (!own->op || !partner || !partner->op || !dims_of(j, partner))
            continue;
        tpa_span *op = &j->light->ops.items[own->op - 1].span;
        if (tpa_arg_id(j->light_pass->trace, op, TPA_ARG_DIMS))
            continue;
        if (is_doubted[i])
            j->recording->recorded->refused_shapes = true;
        else
            add_args(j, op, &j->detailed->ops.items[partner->op - 1].span);
    }
}

/* A frame that is open when the step begins goes on from the step before. If it ends ahead of this step's
 * first landmark, it is only the way back from the recorder's hook. */
static void copy_frames(const joiner *j, const tpa_step_match *match, const tpa_pass_clock *clock,
                        int64_t previous_end)
{
    const tpa_thread_step *step = match->detailed;
    tpa_spans *copies = &j->light->frames;
    size_t end = TPA_FIRST_ABOVE(j->detailed->frames, step->end - 1);
    for (size_t i = 0; i < end; i++) {
        const tpa_span *frame = &j->detailed->frames.items[i];
        bool is_older = frame->start < step->start;
        if (is_older && frame->end <= step->landmarks.items[0].start)
            continue;
        tpa_span copy = {tpa_light_time(clock, frame->start, true), tpa_light_time(clock, frame->end, false),
                         tpa_common_id(j->detailed_pass, frame->name)};
        uint32_t earlier = is_older ? j->frame_copies[i] : 0;
        if (earlier && copies->items[earlier - 1].end == previous_end) {
            copies->items[earlier - 1].end = copy.end;
        } else if (copy.start < copy.end) {
            TPA_PUSH(j->recording->arena, *copies, copy);
            j->frame_copies[i] = (uint32_t)copies->count;
        }
    }
}

/* What lies between two markers goes with the step before, so that every block is released. */
static void copy_allocations(const joiner *j, size_t step, const tpa_pass_clock *clock,
                             const tpa_allocations *from, tpa_allocations *to)
{
    int64_t limit = step + 1 < j->step_count ? j->steps[step + 1].start : j->steps[step].end;
    size_t end = TPA_FIRST_ABOVE(*from, limit - 1);
    for (size_t i = TPA_FIRST_ABOVE(*from, j->steps[step].start - 1); i < end; i++) {
        TPA_PUSH(j->recording->arena, *to, from->items[i]);
        TPA_LAST(*to).time = tpa_light_time(clock, from->items[i].time, false);
    }
}

/* Memory carries over from step to step, so it is taken from the detailed steps in their order, each once. */
static void join_step(const joiner *j, size_t number)
{
    assert(j->step_count);
    tpa_arena *arena = tpa_arena_new();
    tpa_thread_step step = tpa_read_thread_step(arena, j->light_pass, j->light, number);
    tpa_step_match matches[MOST_DETAILED_STEPS];
    for (size_t i = 0; i < j->step_count; i++)
        matches[i] = tpa_match_steps(arena, &step, &j->steps[i]);
    const tpa_step_match *best = &matches[number % j->step_count];
    for (size_t i = 0; i < j->step_count; i++)
        if (matches[i].matched > best->matched)
            best = &matches[i];
    j->recording->recorded->event_count += (int64_t)step.landmarks.count;
    j->recording->recorded->matched_count += (int64_t)best->matched;
    if (best->matched) {
        tpa_pass_clock clock = tpa_clock_of(arena, best);
        copy_shapes(j, best, find_doubted(arena, j, matches, best));
        copy_frames(j, best, &clock, number ? j->light_pass->steps.items[number - 1].end : INT64_MIN);
    }
    if (number < j->step_count && (matches[number].matched || !step.landmarks.count)) {
        tpa_pass_clock clock = tpa_clock_of(arena, &matches[number]);
        copy_allocations(j, number, &clock, &j->detailed->allocations, &j->light->allocations);
        copy_allocations(j, number, &clock, &j->detailed->failed_allocations, &j->light->failed_allocations);
    }
    tpa_arena_free(arena);
}

static void join_thread(joiner *j)
{
    tpa_arena *arena = tpa_arena_new();
    for (size_t i = 0; i < j->step_count; i++)
        j->steps[i] = tpa_read_thread_step(arena, j->detailed_pass, j->detailed, i);
    j->frame_copies = TPA_NEW(arena, uint32_t, j->detailed->frames.count);
    for (size_t number = 0; number < j->light_pass->steps.count; number++)
        join_step(j, number);
    TPA_SORT(j->light->frames, tpa_by_nesting, NULL);
    tpa_arena_free(arena);
}

void tpa_join_passes(tpa_recording *light, const tpa_recording *detailed)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_trace *trace = &light->traces.items[0];
    tpa_pass_reader light_pass = tpa_read_pass(arena, trace, light->strings),
                    detailed_pass = tpa_read_pass(arena, &detailed->traces.items[0], light->strings);
    size_t step_count = (size_t)tpa_min((int64_t)detailed_pass.steps.count, MOST_DETAILED_STEPS);
    tpa_map threads = {.arena = arena};
    const tpa_track *detailed_tracks = detailed_pass.trace->tracks.items, absent = {0};
    TPA_EACH (track, detailed_pass.trace->tracks)
        tpa_map_put(
            &threads,
            tpa_pair(tpa_common_id(&detailed_pass, track->pid), tpa_common_id(&detailed_pass, track->tid)),
            (uint32_t)(track - detailed_tracks) + 1);
    TPA_EACH (track, trace->tracks) {
        uint32_t same = tpa_map_get(&threads, tpa_pair(track->pid, track->tid));
        bool is_light = !track->frames.count && !track->allocations.count && !track->failed_allocations.count;
        if (step_count && is_light && !track->gpu.count)
            join_thread(&(joiner){light, &light_pass, &detailed_pass, track,
                                  same ? &detailed_tracks[same - 1] : &absent, .step_count = step_count});
    }
    tpa_arena_free(arena);
}
