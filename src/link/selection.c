/* Applying --step, --annotation and the other filters. */
#include "stages.h"

#include <inttypes.h>

static bool choose_steps(tpa_linked *linked, tpa_error *error)
{
    const tpa_selection *selection = &linked->options->selection;
    TPA_EACH (window, linked->step_windows) {
        int64_t number = linked->steps.items[window->item].number;
        if (number >= selection->first_step && number <= selection->last_step)
            TPA_PUSH(linked->arena, linked->chosen, *window);
    }
    if (linked->steps.count == 1)
        return tpa_fail(error, "--step: the trace marks no steps");
    return linked->chosen.count ||
           tpa_fail(error, "--step: no such step; the trace has steps %" PRId64 " to %" PRId64,
                    linked->steps.items[1].number, TPA_LAST(linked->steps).number);
}

static bool choose_annotations(tpa_linked *linked, tpa_error *error)
{
    const tpa_selection *selection = &linked->options->selection;
    tpa_windows found = {0};
    TPA_EACH (track, linked->trace->tracks) {
        uint32_t index = tpa_track_index(linked, track), process = linked->tracks[index].process;
        TPA_EACH (span, track->annotations)
            if (strstr(tpa_text_of(linked, span->name), selection->annotation) &&
                (!selection->has_steps || tpa_window_at(&linked->chosen, process, span->start)))
                TPA_PUSH(linked->arena, found, (tpa_window){span->start, span->end, process, index, 0});
    }
    if (!found.count)
        return tpa_fail(error, "--annotation: none holds '%s'%s; --table annotations lists them",
                        selection->annotation, selection->has_steps ? " in those steps" : "");
    if (selection->has_instance) {
        if ((size_t)selection->instance >= found.count)
            return tpa_fail(error, "--instance: '%s' has instances 0 to %zu", selection->annotation,
                            found.count - 1);
        TPA_SORT(found, tpa_by_leading_integer, NULL);
        found.items[0] = found.items[selection->instance];
        found.count = 1;
    }
    tpa_windows_settle(&found);
    linked->chosen = found;
    return true;
}

bool tpa_choose_windows(tpa_linked *linked, tpa_error *error)
{
    const tpa_selection *selection = &linked->options->selection;
    return (!selection->has_steps || choose_steps(linked, error)) &&
           (!selection->annotation || choose_annotations(linked, error));
}

bool tpa_is_chosen(const tpa_linked *linked, uint32_t track, int64_t time)
{
    return !linked->chosen.count || tpa_window_at(&linked->chosen, linked->tracks[track].process, time);
}

bool tpa_is_selected(const tpa_linked *linked, uint32_t track, int64_t time)
{
    tpa_phase phase = linked->options->selection.phase;
    return tpa_is_chosen(linked, track, time) && (!phase || tpa_phase_at(linked, track, time) == phase);
}

static bool has_phase(const tpa_linked *linked, tpa_phase phase)
{
    TPA_EACH (step, linked->serving_steps)
        if (step->phase == phase)
            return true;
    return linked->is_training && !tpa_is_serving(phase);
}

static void select_modules(tpa_linked *linked)
{
    tpa_module *modules = linked->modules.items;
    TPA_EACH (work, linked->work)
        modules[work->place.module].selected |= work->selected;
    TPA_EACH (op, linked->host_ops)
        modules[op->place.module].selected = true;
    for (size_t i = linked->modules.count; --i > 0;) {
        modules[i].selected |= tpa_is_selected(linked, modules[i].track, modules[i].span.start);
        modules[modules[i].parent].selected |= modules[i].selected;
    }
}

bool tpa_select_work(tpa_linked *linked, tpa_error *error)
{
    const tpa_selection *selection = &linked->options->selection;
    if (selection->phase && !has_phase(linked, selection->phase))
        return tpa_fail(error, "--phase: the trace has no %s phase; --table phases lists those it has",
                        tpa_phase_name(selection->phase));
    const bool *matches =
        selection->match ? tpa_match_work(linked->arena, linked, TPA_MATCH_KERNEL, selection->match, error)
                         : NULL;
    if (selection->match && !matches)
        return tpa_fail_in(error, "--match");

    TPA_EACH (work, linked->work) {
        const tpa_track *track = &linked->trace->tracks.items[work->track];
        bool passes = (!selection->has_device || track->device == selection->device) &&
                      (!selection->has_stream || track->stream == selection->stream) &&
                      (!matches || matches[work - linked->work.items]);
        work->passes_filters =
            passes && (!selection->phase || (work->launch && work->launch->phase == selection->phase));
        work->selected =
            work->passes_filters && (work->launch ? work->launch->selected : !linked->chosen.count);
    }
    select_modules(linked);
    return true;
}
