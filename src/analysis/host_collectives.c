/* Collectives that run on the host's threads, as gloo's do. They have no kernels, so no rank's graph has
 * them. */
#include "tpa/analysis/analysis.h"

#include "tpa/analysis/columns.h"

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"start_us", TPA_TIME, TPA_KEY, 0, "From the rank's first event"},
    {"thread", TPA_INTEGER, TPA_KEY, 0, "Tells apart those that start together"},
    {"step", TPA_INTEGER, TPA_SAME, 0, "The step of the program's loop"},
    {"kind", TPA_TEXT, TPA_SAME, 0, "As the traits have it"},
    {"time_us", TPA_TIME, TPA_MAX, 0, "Its duration, with its wait for the other ranks"},
};

static const tpa_schema host_collectives = {"host_collectives", "Collectives on the host",
                                            "Each of gloo's calls", TPA_COLUMNS(columns),
                                            TPA_STATE | TPA_PER_RANK | TPA_ASCENDING};

/* NULL for any other annotation, and for a send or a receive. */
static const char *kind_on_host(const tpa_linked *linked, uint32_t name)
{
    if (!tpa_equal(tpa_trait_of(linked, TPA_OF_ANNOTATION, name, TPA_IS_COLLECTIVE).label, "host"))
        return NULL;
    const char *text = tpa_text_of(linked, name);
    const char *kind =
        tpa_match_trait(linked->rules_of_traits, TPA_OF_COLLECTIVE, text, TPA_COLLECTIVE_KIND).label;
    if (tpa_equal(kind, "send") || tpa_equal(kind, "recv"))
        return NULL;
    return kind ? kind : text;
}

static void add_call(tpa_job *job, uint32_t track, const tpa_span *call, const char *kind, int64_t origin)
{
    const tpa_linked *linked = job->linked;
    const tpa_window *window =
        tpa_window_at(&linked->step_windows, linked->tracks[track].process, call->start);
    tpa_row row = tpa_job_row(job, &host_collectives);
    tpa_put(row, "start_us", call->start - origin);
    tpa_put(row, "thread", track);
    if (window && linked->steps.items[window->item].is_loop_step)
        tpa_put(row, "step", linked->steps.items[window->item].number);
    tpa_put_text(row, "kind", kind);
    tpa_put(row, "time_us", tpa_duration(call));
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    tpa_map places = {.arena = job->arena}; /* from a name to its kind, plus one */
    tpa_strings kinds = {0};
    int64_t origin = tpa_time_origin(linked);
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (call, linked->trace->tracks.items[track].annotations) {
            if (!tpa_has_trait(linked, TPA_OF_ANNOTATION, call->name, TPA_IS_COLLECTIVE))
                continue;
            uint32_t place = tpa_map_get(&places, call->name);
            if (!place || place > kinds.count) {
                TPA_PUSH(job->arena, kinds, kind_on_host(linked, call->name));
                tpa_map_put(&places, call->name, place = (uint32_t)kinds.count);
            }
            const char *kind = kinds.items[place - 1];
            if (kind && tpa_is_selected(linked, track, call->start))
                add_call(job, track, call, kind, origin);
        }
    }
}

const tpa_analysis tpa_host_collectives_analysis = {run, {&host_collectives}};
