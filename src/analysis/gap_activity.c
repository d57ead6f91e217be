#include "gap_activity.h"

#include "tpa/base/sort.h"
#include "tpa/link/cursor.h"

typedef struct {
    tpa_stacks stacks;
    tpa_cursor annotations, calls;
} thread_view;

typedef struct {
    int64_t start; /* of its first span */
    uint32_t track;
} thread_start;

struct tpa_host_view {
    tpa_job *job;
    thread_view *threads; /* by track */
    /* A server may start a thread for every request, so only the live ones are searched. */
    TPA_VEC(thread_start) starts;
    size_t started_count;
    tpa_indices live;
};

/* Where one thread is in the middle of a gap. Both spans cover half of the gap, or are NULL. */
typedef struct {
    const tpa_span *innermost, *annotation;
    tpa_place place;
    bool has_frame, waits;
} activity;

tpa_host_view *tpa_host_view_new(tpa_job *job)
{
    const tpa_trace *trace = job->linked->trace;
    tpa_host_view *host = TPA_NEW(job->arena, tpa_host_view, 1);
    *host = (tpa_host_view){job, TPA_NEW(job->arena, thread_view, trace->tracks.count)};
    TPA_EACH (track, trace->tracks) {
        int64_t start = INT64_MAX;
        for (tpa_lane lane = 0; lane <= TPA_LANE_CALLS; lane++)
            if (track->lanes[lane].count)
                start = tpa_min(start, ((const tpa_span *)track->lanes[lane].items)->start);
        TPA_PUSH(job->arena, host->starts, (thread_start){start, (uint32_t)(track - trace->tracks.items)});
    }
    TPA_SORT(host->starts, tpa_by_leading_integer, NULL);
    return host;
}

static thread_view *view_of(tpa_host_view *host, uint32_t track)
{
    const tpa_linked *linked = host->job->linked;
    const tpa_track *events = &linked->trace->tracks.items[track];
    tpa_arena *arena = host->job->arena;
    if (!host->threads[track].stacks.linked)
        host->threads[track] =
            (thread_view){tpa_stacks_of(arena, linked, track), TPA_CURSOR(arena, events->annotations),
                          TPA_CURSOR(arena, events->calls)};
    return &host->threads[track];
}

/* A span that covers half of a gap is open in its middle. */
static const tpa_span *covering(tpa_cursor *cursor, tpa_period gap)
{
    tpa_cursor_seek(cursor, tpa_middle_of(gap));
    for (size_t i = cursor->open.count; i-- > 0;) {
        const tpa_span *span = cursor->open.items[i].span;
        if (tpa_min(span->end, gap.end) - tpa_max(span->start, gap.start) >= (gap.end - gap.start) / 2)
            return span;
    }
    return NULL;
}

/* A step's marker says nothing about what the host did, and differs from step to step. */
static bool marks_step(const tpa_linked *linked, const tpa_span *annotation)
{
    return tpa_has_trait(linked, TPA_OF_ANNOTATION, annotation->name, TPA_IS_LOOP_STEP) ||
           tpa_has_trait(linked, TPA_OF_ANNOTATION, annotation->name, TPA_IS_SERVING_STEP);
}

static activity activity_of(tpa_host_view *host, uint32_t track, tpa_period gap, bool skips_markers)
{
    const tpa_linked *linked = host->job->linked;
    thread_view *view = view_of(host, track);
    activity found = {.place = tpa_stacks_seek(&view->stacks, tpa_middle_of(gap)),
                      .annotation = covering(&view->annotations, gap)};
    if (found.annotation && skips_markers && marks_step(linked, found.annotation))
        found.annotation = NULL;
    found.innermost = found.annotation;
    const tpa_span *frame = covering(&view->stacks.frames, gap);
    const tpa_span *others[] = {frame, covering(&view->stacks.ops, gap), covering(&view->calls, gap)};
    for (size_t i = 0; i < TPA_COUNT(others); i++)
        if (others[i] && (!found.innermost || tpa_duration(others[i]) <= tpa_duration(found.innermost)))
            found.innermost = others[i];
    found.has_frame = view->stacks.frames.count > 0;
    found.waits = frame && tpa_has_trait(linked, TPA_OF_FRAME, frame->name, TPA_WAITS_FOR_THREAD);
    return found;
}

static bool has_ended(const thread_view *view)
{
    const tpa_cursor *cursors[] = {&view->stacks.frames, &view->stacks.ops, &view->annotations, &view->calls};
    for (size_t i = 0; i < TPA_COUNT(cursors); i++)
        if (cursors[i]->open.count || cursors[i]->next < cursors[i]->count)
            return false;
    return true;
}

/* A span that runs right through the gap may be any background thread's idling. */
static bool may_explain(activity other, tpa_period gap)
{
    return other.innermost && !other.waits &&
           (other.innermost->start >= gap.start || other.innermost->end <= gap.end);
}

/* The program's own thread says more than the runtime's workers. */
static bool says_more(activity a, activity b)
{
    if (!b.innermost || a.has_frame != b.has_frame)
        return !b.innermost || a.has_frame;
    return tpa_duration(a.innermost) < tpa_duration(b.innermost);
}

static activity activity_of_process(tpa_host_view *host, uint32_t process, tpa_period gap)
{
    while (host->started_count < host->starts.count &&
           host->starts.items[host->started_count].start <= tpa_middle_of(gap))
        TPA_PUSH(host->job->arena, host->live, host->starts.items[host->started_count++].track);
    activity best = {0};
    size_t kept = 0;
    TPA_EACH (track, host->live) {
        activity other = activity_of(host, *track, gap, true);
        if (host->job->linked->tracks[*track].process == process && may_explain(other, gap) &&
            says_more(other, best))
            best = other;
        if (!has_ended(&host->threads[*track]))
            host->live.items[kept++] = *track;
    }
    host->live.count = kept;
    return best;
}

void tpa_put_activity(tpa_host_view *host, tpa_row row, tpa_period gap, const tpa_linked_call *launch,
                      bool is_pause)
{
    const tpa_linked *linked = host->job->linked;
    activity own = activity_of(host, launch->track, gap, is_pause);
    activity other =
        own.innermost ? (activity){0} : activity_of_process(host, linked->tracks[launch->track].process, gap);
    activity found = other.innermost ? other : own;
    const char *source = tpa_source_text(host->job->arena, linked, found.place.source);
    tpa_put_text(row, "host_activity",
                 found.innermost ? tpa_text_of(linked, found.innermost->name) : "(untraced)");
    if (other.innermost)
        tpa_put(row, "on_other_thread", true);
    tpa_put_text(row, "annotation", found.annotation ? tpa_text_of(linked, found.annotation->name) : NULL);
    tpa_put_text(row, "source", source);
    tpa_put_text(row, "module", tpa_module_path(linked, found.place.module, TPA_BY_PATH));
    tpa_release((void *)source);
}

bool tpa_is_in_library(tpa_host_view *host, tpa_period gap, const tpa_linked_call *launch)
{
    thread_view *view = view_of(host, launch->track);
    tpa_stacks_seek(&view->stacks, tpa_middle_of(gap));
    TPA_EACH (open, view->stacks.ops.open)
        if (!tpa_has_trait(host->job->linked, TPA_OF_OP, open->span->name, TPA_IS_MARKER) &&
            open->span->end >= launch->call->span.start)
            return true;
    return covering(&view->calls, gap) != NULL;
}
