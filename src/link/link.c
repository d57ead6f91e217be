#include "tpa/link/stages.h"

const tpa_trace *tpa_extend_trace(tpa_arena *arena, const tpa_trace *trace)
{
    tpa_trace *copy = TPA_NEW(arena, tpa_trace, 1);
    *copy = *trace;
    copy->strings = tpa_pool_extend(arena, trace->strings);
    return copy;
}

static bool check_variety(const tpa_linked *view, tpa_error *error)
{
    /* Each takes 2 to 8 kB in the tables. Real traces have some thousands. */
    enum { MOST_ROWS = 500000 };
    return (view->selected.sites.count <= MOST_ROWS && view->groups[TPA_BY_PATH].count <= MOST_ROWS) ||
           tpa_fail(error,
                    "it has more modules, or combinations of kernel, op and shapes, than the limit of %d",
                    MOST_ROWS);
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
    if (tpa_apply_filters(view, error)) {
        view->selected.steps = tpa_measure_steps(arena, view);
        tpa_gather_sites(view);
        if (check_variety(view, error))
            return view;
    }
    tpa_linked_free(view);
    return NULL;
}

void tpa_linked_free(tpa_linked *linked)
{
    if (!linked)
        return;
    tpa_linked_free(linked->whole);
    tpa_arena_free(linked->arena);
}
