/* --step typical and --step slowest: one trace decides, and all ranks take that step. */
#ifndef TPA_GATHER_STEP_CHOOSER_H
#define TPA_GATHER_STEP_CHOOSER_H

#include "tpa/link/link.h"

typedef struct {
    bool is_wanted, is_made;
    tpa_step_choice kind;
    tpa_step_range chosen;
    int64_t repeat;
} tpa_step_chooser;

/* Like tpa_link. While a choice is wanted and not made, this trace makes it, and `options` are changed to
 * select it; they then borrow from the chooser. Only such a call writes to either. */
tpa_linked *tpa_link_choosing(const tpa_trace *trace, tpa_link_options *options, tpa_step_chooser *chooser,
                              tpa_error *error);
/* Likewise, for what tpa_link_whole gave, which it takes over. */
tpa_linked *tpa_select_choosing(tpa_linked *whole, tpa_link_options *options, tpa_step_chooser *chooser,
                                tpa_error *error);
/* "The typical step is step 3", or the like. The choice must be made. */
const char *tpa_describe_choice(tpa_arena *arena, const tpa_step_chooser *chooser);

#endif
