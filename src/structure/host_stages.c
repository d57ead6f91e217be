/* The first half of linking: up to where on the host each call was made. */
#include "tpa/graphs/capture.h"
#include "tpa/link/compiling.h"
#include "tpa/link/correlate.h"
#include "tpa/link/recompute.h"
#include "tpa/link/stages.h"

#include <assert.h>

static void describe_tracks(tpa_linked *linked)
{
    const tpa_trace *trace = linked->trace;
    assert(trace->tracks.count <= 1U << TPA_TRACK_BITS);
    linked->tracks = TPA_NEW(linked->arena, tpa_linked_track, trace->tracks.count);
    for (uint32_t i = 0; i < trace->tracks.count; i++) {
        bool same_process = i && trace->tracks.items[i].pid == trace->tracks.items[i - 1].pid;
        linked->tracks[i].process = same_process ? linked->tracks[i - 1].process : i;
        for (tpa_lane lane = TPA_LANE_FRAMES; lane <= TPA_LANE_CALLS; lane++) {
            size_t block_count = trace->tracks.items[i].lanes[lane].count / TPA_SPANS_PER_BLOCK;
            if (block_count)
                linked->tracks[i].block_ends[lane] =
                    tpa_resize(linked->arena, NULL, block_count, sizeof(int64_t));
        }
    }
}

typedef enum { OF_WORK, OF_CALLS, OF_SPANS, FIRST_STAGE_COUNT } first_stage;

/* Stages that need nothing of each other, and write different fields. */
typedef struct {
    tpa_linked *linked;
    tpa_spans *notable_frames, *backward_roots; /* by track */
    tpa_numbered_calls calls;
    tpa_recomputation recomputation;
    bool failed[FIRST_STAGE_COUNT];
    tpa_error errors[FIRST_STAGE_COUNT];
} first_stages;

static void link_work(void *context)
{
    first_stages *stages = context;
    tpa_error *error = &stages->errors[OF_WORK];
    tpa_gather_work(stages->linked);
    stages->failed[OF_WORK] = !tpa_classify_names(stages->linked, TPA_OF_GPU, NULL, error) ||
                              !tpa_describe_kernels(stages->linked, error);
}

static void link_calls(void *context)
{
    first_stages *stages = context;
    stages->failed[OF_CALLS] =
        !tpa_classify_names(stages->linked, TPA_OF_CALL, NULL, &stages->errors[OF_CALLS]);
    stages->calls = tpa_number_calls(stages->linked);
}

static void link_spans(void *context)
{
    first_stages *stages = context;
    tpa_linked *linked = stages->linked;
    tpa_error *error = &stages->errors[OF_SPANS];
    stages->failed[OF_SPANS] = !tpa_classify_names(linked, TPA_OF_OP, NULL, error) ||
                               !tpa_classify_names(linked, TPA_OF_ANNOTATION, NULL, error) ||
                               !tpa_classify_names(linked, TPA_OF_FRAME, stages->notable_frames, error);
    if (stages->failed[OF_SPANS])
        return;
    tpa_find_compiling(linked);
    tpa_find_modules(linked, stages->notable_frames);
    stages->backward_roots = tpa_find_backward(linked);
}

static void link_launches(void *context)
{
    first_stages *stages = context;
    TPA_SIDE_BY_SIDE(stages->linked->options->threads, stages, link_work, link_calls);
    if (!stages->failed[OF_WORK] && !stages->failed[OF_CALLS])
        tpa_correlate(stages->linked, &stages->calls);
    tpa_release_large(stages->linked->options->threads, stages->calls.arena);
    tpa_arena_free(stages->calls.arena);
}

static bool link_events(first_stages *stages, tpa_error *error)
{
    TPA_SIDE_BY_SIDE(stages->linked->options->threads, stages, link_launches, link_spans);
    first_stage failed = 0;
    while (failed < FIRST_STAGE_COUNT && !stages->failed[failed])
        failed++;
    if (failed < FIRST_STAGE_COUNT)
        *error = stages->errors[failed];
    return failed == FIRST_STAGE_COUNT;
}

static void link_places(void *context)
{
    const first_stages *stages = context;
    tpa_gather_graphs(stages->linked);
    tpa_find_steps(stages->linked, stages->notable_frames);
    tpa_place_calls(stages->linked, stages->backward_roots);
}

static void find_recomputation(void *context)
{
    first_stages *stages = context;
    tpa_find_recomputing_ops(stages->linked, stages->backward_roots, &stages->recomputation);
}

tpa_linked *tpa_link_host(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_linked *linked = TPA_NEW(arena, tpa_linked, 1);
    *linked = (tpa_linked){.arena = arena,
                           .work_arena = tpa_arena_branch(arena),
                           .cost_arena = tpa_arena_branch(arena),
                           .trace = tpa_extend_trace(arena, trace),
                           .options = options,
                           .rules_of_traits = options->traits ? options->traits : tpa_built_in_traits()};
    linked->event_records.arena = linked->work_arena;
    for (tpa_subject subject = 0; subject < TPA_SUBJECT_COUNT; subject++)
        linked->traits[subject] = tpa_sparse_new(tpa_arena_branch(arena), tpa_pool_count(trace->strings));
    describe_tracks(linked);
    first_stages stages = {linked, TPA_NEW(arena, tpa_spans, trace->tracks.count)};
    if (!link_events(&stages, error)) {
        tpa_linked_free(linked);
        return NULL;
    }
    stages.recomputation.arena = tpa_arena_new();
    TPA_SIDE_BY_SIDE(options->threads, &stages, link_places, find_recomputation);
    tpa_mark_recomputation(linked, &stages.recomputation);
    tpa_arena_free(stages.recomputation.arena);
    for (size_t track = 0; track < trace->tracks.count; track++) {
        tpa_release(stages.notable_frames[track].items);
        tpa_release(stages.backward_roots[track].items);
    }
    return linked;
}

bool tpa_captures_add(tpa_captures *captures, tpa_recording *recording, const tpa_link_options *options,
                      tpa_error *error)
{
    tpa_link_options *own = TPA_NEW(captures->arena, tpa_link_options, 1);
    *own = (tpa_link_options){
        .rules = options->rules, .datasheet = options->datasheet, .traits = options->traits};
    TPA_PUSH(captures->arena, captures->recordings, recording);
    TPA_EACH (trace, recording->traces) {
        tpa_linked *source = tpa_link_host(trace, own, error);
        if (!source)
            return false;
        TPA_PUSH(captures->arena, captures->sources, source);
        tpa_add_segments(captures->arena, &captures->segments, source, (uint32_t)captures->sources.count,
                         true);
    }
    return true;
}
