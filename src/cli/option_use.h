/* No option is ignored: one that changed nothing, and that the trace does not confirm, is an error. */
#ifndef TPA_CLI_OPTION_USE_H
#define TPA_CLI_OPTION_USE_H

#include "setup.h"

/* Call it once all ranks are linked. `other` is the other side of a diff, else NULL. `notes` learns of
 * options that held for only a part of the work. The setups may have been released. */
bool check_options_used(const arguments *args, const setup *own, const setup *other, tpa_report *notes,
                        tpa_error *error);

#endif
