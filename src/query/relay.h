/* Lets one thread list rows while another takes them. */
#ifndef TPA_QUERY_RELAY_H
#define TPA_QUERY_RELAY_H

#include "tpa/analysis/event_rows.h"

/* Gives all its rows to the sink, and then ends it. */
typedef void tpa_row_lister(void *context, tpa_row_sink sink);

/* Does what list(context, sink) does. The sink is used by one thread at a time, and its rows have `width`
 * cells. */
void tpa_relay_rows(tpa_threads *threads, tpa_row_lister *list, void *context, tpa_row_sink sink,
                    size_t width);

#endif
