/* Every analysis, and the order in which they run. */
#ifndef TPA_GATHER_CATALOGUE_H
#define TPA_GATHER_CATALOGUE_H

#include "tpa/analysis/analysis.h"

typedef TPA_VEC(const tpa_analysis *) tpa_analyses;

/* Those that the options need, in the order of the report. */
tpa_analyses tpa_needed_analyses(tpa_arena *arena, const tpa_analysis_options *options);
/* On a rank, an analysis starts once those that it needs, of earlier waves, have ended. Waves count from 0.
 */
int tpa_wave_of(const tpa_analysis *analysis);
/* Whether none of the needed ones waits for it within a rank. Such a leaf may still run during later waves.
 */
bool tpa_is_leaf(const tpa_analysis *analysis, tpa_analyses needed);
/* The same list, each after what it needs, and otherwise from the end of the report to its top. */
tpa_analyses tpa_in_concluding_order(tpa_arena *arena, tpa_analyses needed);

/* Whether it has anything to conclude where there is no trace. */
bool tpa_concludes_dumps(const tpa_analysis *analysis);

#endif
