#include "stages.h"

static void describe_tracks(tpa_linked *linked)
{
    const tpa_trace *trace = linked->trace;
    linked->tracks = TPA_NEW(linked->arena, tpa_linked_track, trace->tracks.count);
    for (uint32_t i = 0; i < trace->tracks.count; i++) {
        bool same_process = i && trace->tracks.items[i].pid == trace->tracks.items[i - 1].pid;
        linked->tracks[i].process = same_process ? linked->tracks[i - 1].process : i;
    }
}

tpa_linked *tpa_link_host(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_linked *linked = TPA_NEW(arena, tpa_linked, 1);
    *linked =
        (tpa_linked){.arena = arena, .trace = trace, .options = options, .event_recorders.arena = arena};
    describe_tracks(linked);
    tpa_spans *notable_frames = tpa_classify_frames(linked);
    tpa_find_modules(linked, notable_frames);
    tpa_spans *backward_roots = tpa_find_backward(linked);
    tpa_find_steps(linked, notable_frames);
    if (!tpa_choose_windows(linked, error) || !tpa_gather_work(linked, error)) {
        tpa_linked_free(linked);
        return NULL;
    }
    tpa_correlate(linked);
    tpa_place_calls(linked, backward_roots);
    return linked;
}

tpa_linked *tpa_link(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error)
{
    tpa_linked *linked = tpa_link_host(trace, options, error);
    if (!linked)
        return NULL;
    tpa_find_graphs(linked);
    tpa_share_costs(linked);
    if (!tpa_select_work(linked, error)) {
        tpa_linked_free(linked);
        return NULL;
    }
    tpa_group_modules(linked);
    tpa_gather_sites(linked);
    return linked;
}

void tpa_linked_free(tpa_linked *linked)
{
    if (linked)
        tpa_arena_free(linked->arena);
}
