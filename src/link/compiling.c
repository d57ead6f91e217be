#include "tpa/link/compiling.h"

void tpa_find_compiling(tpa_linked *linked)
{
    static const tpa_subject subjects[] = {TPA_OF_OP, TPA_OF_ANNOTATION};
    for (size_t i = 0; i < TPA_COUNT(subjects); i++)
        TPA_EACH (named, linked->named_start_up[subjects[i]])
            if (tpa_has_trait(linked, subjects[i], named->item, TPA_IS_COMPILED))
                TPA_PUSH(linked->arena, linked->compiling,
                         (tpa_window){named->start, named->end, named->owner, named->track});
    tpa_windows_settle(&linked->compiling);
}
