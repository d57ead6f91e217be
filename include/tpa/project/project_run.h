/* What speedups would do to a run of several ranks, replayed together. Only one rank's trace is needed at a
 * time. */
#ifndef TPA_PROJECT_PROJECT_RUN_H
#define TPA_PROJECT_PROJECT_RUN_H

#include "tpa/project/project.h"

typedef struct tpa_run_projection tpa_run_projection;

/* Borrows the options. */
tpa_run_projection *tpa_run_projection_new(const tpa_projection_options *options);
/* Accepts NULL. */
void tpa_run_projection_free(tpa_run_projection *projection);
/* Takes one recording of one rank, as a tpa_rank_visitor does. */
bool tpa_run_projection_visit(void *projection, const tpa_linked *linked, tpa_origin origin,
                              tpa_error *error);
/* Once, after all ranks. The report has the warnings and notes of `gathered`. NULL when a speedup matched
 * nothing. */
tpa_report *tpa_run_projection_finish(tpa_run_projection *projection, const tpa_report *gathered,
                                      tpa_error *error);

#endif
