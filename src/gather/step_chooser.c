#include "tpa/gather/step_chooser.h"

#include "tpa/base/text.h"

#include <assert.h>
#include <inttypes.h>

static bool choose(const tpa_linked *whole, tpa_link_options *options, tpa_step_chooser *chooser,
                   tpa_error *error)
{
    if (!chooser->is_wanted || chooser->is_made)
        return true;
    tpa_step_name name;
    if (!tpa_choose_step(whole, chooser->kind, &name, error))
        return false;
    chooser->is_made = true;
    chooser->chosen = (tpa_step_range){name.number, name.number};
    chooser->repeat = options->selection.repeat = name.repeat;
    options->selection.steps.items = &chooser->chosen;
    options->selection.steps.count = 1;
    return true;
}

tpa_linked *tpa_select_choosing(tpa_linked *whole, tpa_link_options *options, tpa_step_chooser *chooser,
                                tpa_error *error)
{
    tpa_linked *view =
        choose(whole, options, chooser, error) ? tpa_select(whole, &options->selection, error) : NULL;
    if (view)
        view->whole = whole;
    else
        tpa_linked_free(whole);
    return view;
}

tpa_linked *tpa_link_choosing(const tpa_trace *trace, tpa_link_options *options, tpa_step_chooser *chooser,
                              tpa_error *error)
{
    tpa_linked *whole = tpa_link_whole(trace, options, error);
    return whole ? tpa_select_choosing(whole, options, chooser, error) : NULL;
}

const char *tpa_describe_choice(tpa_arena *arena, const tpa_step_chooser *chooser)
{
    assert(chooser->is_made);
    const char *repeat = chooser->repeat > 1
                             ? tpa_format(arena, ", in round %" PRId64 " of that number", chooser->repeat)
                             : "";
    return tpa_format(arena, "The %s step is step %" PRId64 "%s",
                      chooser->kind == TPA_SLOWEST_STEP ? "slowest" : "typical", chooser->chosen.first,
                      repeat);
}
