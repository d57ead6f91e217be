/* Applying --step, --annotation and the other filters. */
#include "tpa/link/stages.h"

#include "tpa/link/search.h"

#include <inttypes.h>

static bool takes_step(const tpa_selection *selection, int64_t number)
{
    TPA_EACH (range, selection->steps)
        if (number >= range->first && number <= range->last)
            return true;
    return false;
}

static bool choose_steps(tpa_linked *linked, tpa_error *error)
{
    if (linked->steps.count == 1)
        return tpa_fail_as(error, TPA_ERROR_NO_SUCH_SPAN,
                           "--step: the trace has no steps; --step-marker names your own");
    tpa_windows *chosen = &linked->selected.windows;
    const tpa_selection *filters = &linked->selected.filters;
    const tpa_window *previous = NULL;
    int64_t repeat = 0;
    TPA_EACH (window, linked->step_windows) {
        if (!takes_step(filters, linked->steps.items[window->item].number))
            continue;
        repeat = previous && previous->owner == window->owner ? repeat + (previous->item != window->item) : 1;
        previous = window;
        if (!filters->repeat || repeat == filters->repeat)
            TPA_PUSH(linked->arena, *chosen, *window);
    }
    /* The host's time before a step that is not chosen leads up to that step. */
    for (size_t i = 0; i < chosen->count; i++) {
        tpa_window *window = &chosen->items[i];
        if (i + 1 == chosen->count || window[1].owner != window->owner || window[1].start != window->end)
            window->end = tpa_min(window->end, linked->steps.items[window->item].host_end);
    }
    return linked->selected.windows.count ||
           tpa_fail_as(error, TPA_ERROR_NO_SUCH_SPAN,
                       "--step: no such step; the trace has steps %" PRId64 " to %" PRId64,
                       linked->steps.items[1].number, TPA_LAST(linked->steps).number);
}

static bool choose_annotations(tpa_linked *linked, tpa_error *error)
{
    const tpa_selection *selection = &linked->selected.filters;
    tpa_windows found = {0};
    TPA_EACH (track, linked->trace->tracks) {
        uint32_t index = tpa_track_index(linked, track), process = linked->tracks[index].process;
        TPA_EACH (span, track->annotations)
            if (strstr(tpa_text_of(linked, span->name), selection->annotation) &&
                (!selection->has_steps || tpa_window_at(&linked->selected.windows, process, span->start)))
                TPA_PUSH(linked->arena, found, (tpa_window){span->start, span->end, process, index, 0});
    }
    if (!found.count)
        return tpa_fail_as(error, TPA_ERROR_NO_SUCH_SPAN,
                           "--annotation: none holds '%s'%s; --table annotations lists them",
                           selection->annotation, selection->has_steps ? " in those steps" : "");
    if (selection->has_instance) {
        if ((size_t)selection->instance >= found.count)
            return tpa_fail_as(error, TPA_ERROR_NO_SUCH_SPAN, "--instance: '%s' has instances 0 to %zu",
                               selection->annotation, found.count - 1);
        TPA_SORT(found, tpa_by_leading_integer, NULL);
        found.items[0] = found.items[selection->instance];
        found.count = 1;
    }
    tpa_windows_settle(&found);
    linked->selected.windows = found;
    return true;
}

bool tpa_is_chosen(const tpa_linked *linked, uint32_t track, int64_t time)
{
    return !linked->selected.windows.count ||
           tpa_window_at(&linked->selected.windows, linked->tracks[track].process, time);
}

bool tpa_is_selected(const tpa_linked *linked, uint32_t track, int64_t time)
{
    tpa_phase phase = linked->selected.filters.phase;
    return tpa_is_chosen(linked, track, time) && (!phase || tpa_phase_at(linked, track, time) == phase);
}

bool tpa_is_event_chosen(const tpa_linked *linked, const tpa_span *event, const tpa_linked_call *launch)
{
    if (launch)
        return tpa_is_chosen(linked, launch->track, launch->call->span.start);
    if (!linked->selected.windows.count)
        return true;
    uint32_t step = tpa_step_of_event(linked, event, NULL);
    return step && tpa_is_chosen(linked, linked->steps.items[step].track, event->start);
}

static bool has_phase(const tpa_linked *linked, tpa_phase phase)
{
    TPA_EACH (step, linked->serving_steps)
        if (step->phase == phase)
            return true;
    return linked->is_training && !tpa_is_serving(phase);
}

static void select_calls(tpa_linked *view)
{
    view->selected.calls = TPA_NEW(view->arena, bool, view->calls.count);
    bool takes_all = tpa_takes_all_host_events(view);
    TPA_EACH (call, view->calls)
        view->selected.calls[call - view->calls.items] =
            takes_all || tpa_is_selected(view, call->track, call->call->span.start);
    TPA_EACH (moved, view->moved_calls)
        view->selected.calls[moved->call] = tpa_is_selected(view, moved->track, moved->time);
}

static bool passes_filters(const tpa_linked *view, const tpa_work *work)
{
    const tpa_selection *filters = &view->selected.filters;
    const tpa_track *track = &view->trace->tracks.items[work->track];
    if ((filters->has_device && track->device != filters->device) ||
        (filters->has_stream && track->stream != filters->stream))
        return false;
    return !filters->phase || (work->launch && work->launch->phase == filters->phase);
}

/* Returns whether all of it is taken. */
static bool select_work(tpa_linked *view, const bool *matches)
{
    view->selected.passes_filters = tpa_resize(view->arena, NULL, view->work.count, sizeof(bool));
    view->selected.site_of = tpa_resize(view->arena, NULL, view->work.count, sizeof(uint32_t));
    const tpa_selected *selected = &view->selected;
    bool takes_all = true;
    for (size_t i = 0; i < view->work.count; i++) {
        const tpa_work *work = &view->work.items[i];
        bool is_chosen = work->launch ? tpa_is_call_selected(view, work->launch)
                                      : tpa_is_event_chosen(view, &work->event->span, NULL);
        selected->passes_filters[i] = passes_filters(view, work) && (!matches || matches[i]);
        selected->site_of[i] = selected->passes_filters[i] && is_chosen;
        takes_all &= selected->site_of[i];
    }
    return takes_all;
}

static void select_device_work(tpa_linked *view, bool takes_all)
{
    tpa_work_list *lists = view->selected.device_work =
        TPA_NEW(view->arena, tpa_work_list, view->devices.count);
    for (size_t device = 0; device < view->devices.count; device++) {
        if (takes_all) {
            lists[device] = view->devices.items[device].work;
            continue;
        }
        TPA_EACH (work, view->devices.items[device].work)
            if (tpa_is_work_selected(view, *work))
                TPA_PUSH(view->arena, lists[device], *work);
    }
}

/* A module call is selected with anything inside it. */
static void select_modules(tpa_linked *view)
{
    bool *selected = view->selected.modules = TPA_NEW(view->arena, bool, view->modules.count);
    TPA_EACH (work, view->work)
        selected[tpa_place_of(view, work).module] |= tpa_is_work_selected(view, work);
    TPA_EACH (op, view->host_ops) {
        if (!tpa_is_selected(view, op->track, op->op->span.start))
            continue;
        TPA_PUSH(view->arena, view->selected.host_ops, *op);
        selected[op->place.module] = true;
    }
    for (size_t i = view->modules.count; --i > 0;) {
        const tpa_module *module = &view->modules.items[i];
        selected[i] |= tpa_is_selected(view, module->track, module->span.start);
        selected[module->parent] |= selected[i];
    }
}

bool tpa_apply_filters(tpa_linked *view, tpa_error *error)
{
    const tpa_selection *filters = &view->selected.filters;
    if ((filters->has_steps && !choose_steps(view, error)) ||
        (filters->annotation && !choose_annotations(view, error)))
        return false;
    if (filters->phase && !has_phase(view, filters->phase))
        return tpa_fail_as(error, TPA_ERROR_NO_SUCH_SPAN,
                           "--phase: the trace has no %s phase; --table phases lists those it has",
                           tpa_phase_name(filters->phase));
    const bool *matches = NULL;
    if (filters->match &&
        !(matches = tpa_match_work(view->arena, view, (tpa_search){TPA_MATCH_KERNEL, filters->match}, error)))
        return tpa_fail_in(error, "--match");
    select_calls(view);
    select_device_work(view, select_work(view, matches));
    select_modules(view);
    return true;
}
