#include "pass_steps.h"

#include "walk.h"

#include "tpa/base/search.h"
#include "tpa/base/sort.h"
#include "tpa/base/text.h"

/* A step may log or clip where another does not, which takes up to some hundreds of ops. The same few names
 * recur all through a step, so it takes a run of them to trust a match. */
enum { LOOKAHEAD = 512, RUN = 8 };

/* The recorder's own marker. The passes are joined before linking, which finds the steps of the result. */
static bool is_marker(const tpa_trace *trace, const tpa_span *annotation)
{
    return tpa_starts_with(tpa_name(trace, annotation->name), "ProfilerStep#");
}

uint32_t tpa_common_id(tpa_pass_reader *pass, uint32_t id)
{
    if (pass->trace->strings == pass->common)
        return id;
    if (!pass->common_ids[id])
        pass->common_ids[id] = tpa_intern_string(pass->common, tpa_name(pass->trace, id));
    return pass->common_ids[id];
}

tpa_pass_reader tpa_read_pass(tpa_arena *arena, const tpa_trace *trace, tpa_pool *common)
{
    tpa_pass_reader pass = {arena, trace, common, TPA_NEW(arena, uint32_t, tpa_pool_count(trace->strings)),
                            .launches.arena = arena};
    TPA_EACH (track, trace->tracks) {
        TPA_EACH (annotation, track->annotations)
            if (!track->gpu.count && is_marker(trace, annotation))
                TPA_PUSH(arena, pass.steps, *annotation);
        TPA_EACH (event, track->gpu) {
            const char *name = tpa_name(trace, event->span.name),
                       *grid = tpa_arg_text(trace, &event->span, TPA_ARG_GRID);
            uint64_t hash = tpa_mix(tpa_hash(name, strlen(name)), tpa_hash(grid, strlen(grid)));
            uint64_t correlation = tpa_gpu_correlation(track, (size_t)(event - track->gpu.items));
            if (correlation)
                tpa_map_put(&pass.launches, correlation, (uint32_t)hash | 1);
        }
    }
    TPA_SORT(pass.steps, tpa_by_nesting, NULL);
    size_t kept = 0;
    TPA_EACH (step, pass.steps)
        if (!kept || step->start >= pass.steps.items[kept - 1].end)
            pass.steps.items[kept++] = *step;
    pass.steps.count = kept;
    return pass;
}

static tpa_landmark landmark_of(tpa_pass_reader *pass, const tpa_thread_step *step, const tpa_span *span)
{
    return (tpa_landmark){span->start, tpa_min(span->end, step->end), tpa_common_id(pass, span->name)};
}

static int by_nesting(const void *a, const void *b, const void *context)
{
    const tpa_landmark *x = a, *y = b;
    (void)context;
    return x->start != y->start ? TPA_ORDER(x->start, y->start) : TPA_ORDER(y->end, x->end);
}

/* Goes by a landmark's middle, as calls and ops are timed by different clocks. */
static void find_parents(tpa_thread_step *step)
{
    tpa_landmark *all = step->landmarks.items;
    uint32_t open = 0;
    TPA_EACH (own, step->landmarks) {
        while (open && all[open - 1].end <= own->start + (own->end - own->start) / 2)
            open = all[open - 1].parent;
        own->parent = open;
        if (own->op) {
            own->key = tpa_mix(open ? all[open - 1].key : 0, own->key);
            open = (uint32_t)(own - all) + 1;
        }
    }
}

tpa_thread_step tpa_read_thread_step(tpa_arena *arena, tpa_pass_reader *pass, const tpa_track *thread,
                                     size_t number)
{
    tpa_thread_step step = {pass->steps.items[number].start, pass->steps.items[number].end};
    size_t end = TPA_FIRST_ABOVE(thread->annotations, step.end - 1);
    for (size_t i = TPA_FIRST_ABOVE(thread->annotations, step.start - 1); i < end; i++)
        if (!is_marker(pass->trace, &thread->annotations.items[i]))
            TPA_PUSH(arena, step.landmarks, landmark_of(pass, &step, &thread->annotations.items[i]));
    end = TPA_FIRST_ABOVE(thread->ops, step.end - 1);
    for (size_t i = TPA_FIRST_ABOVE(thread->ops, step.start - 1); i < end; i++) {
        TPA_PUSH(arena, step.landmarks, landmark_of(pass, &step, &thread->ops.items[i].span));
        TPA_LAST(step.landmarks).op = (uint32_t)i + 1;
    }
    /* Other calls, such as polls and allocations, come and go. */
    end = TPA_FIRST_ABOVE(thread->calls, step.end - 1);
    for (size_t i = TPA_FIRST_ABOVE(thread->calls, step.start - 1); i < end; i++) {
        const tpa_span *call = &thread->calls.items[i].span;
        uint32_t launch = tpa_map_get(&pass->launches, tpa_call_correlation(thread, i));
        if (!launch && !tpa_ends_with(tpa_name(pass->trace, call->name), "Synchronize"))
            continue;
        TPA_PUSH(arena, step.landmarks, landmark_of(pass, &step, call));
        TPA_LAST(step.landmarks).launch = launch;
    }
    TPA_SORT(step.landmarks, by_nesting, NULL);
    find_parents(&step);
    return step;
}

static bool agree(const void *context, size_t light, size_t detailed)
{
    const tpa_step_match *match = context;
    return match->light->landmarks.items[light].key == match->detailed->landmarks.items[detailed].key;
}

tpa_step_match tpa_match_steps(tpa_arena *arena, const tpa_thread_step *light,
                               const tpa_thread_step *detailed)
{
    size_t count = light->landmarks.count;
    tpa_step_match match = {light, detailed, TPA_NEW(arena, uint32_t, count)};
    tpa_walk walk = {&match, agree, count, detailed->landmarks.count, LOOKAHEAD, RUN, LOOKAHEAD / 2};
    size_t matched = count ? tpa_walk_in_step(&walk, 0, match.partners) : 0;
    match.matched = 2 * matched > count ? matched : 0;
    return match;
}
