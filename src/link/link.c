#include "tpa/link/stages.h"

const tpa_trace *tpa_extend_trace(tpa_arena *arena, const tpa_trace *trace)
{
    tpa_trace *copy = TPA_NEW(arena, tpa_trace, 1);
    *copy = *trace;
    copy->strings = tpa_pool_extend(arena, trace->strings);
    return copy;
}

tpa_linked *tpa_select(const tpa_linked *whole, const tpa_selection *selection, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_linked *view = TPA_NEW(arena, tpa_linked, 1);
    *view = *whole;
    view->arena = arena;
    view->work_arena = view->cost_arena = NULL;
    view->trace = tpa_extend_trace(arena, whole->trace);
    view->selected = (tpa_selected){.filters = *selection};
    view->whole = NULL;
    if (!tpa_apply_filters(view, error)) {
        tpa_linked_free(view);
        return NULL;
    }
    view->selected.steps = tpa_measure_steps(arena, view);
    tpa_gather_sites(view);
    return view;
}

void tpa_linked_free(tpa_linked *linked)
{
    if (!linked)
        return;
    tpa_linked_free(linked->whole);
    tpa_arena_free(linked->arena);
}
