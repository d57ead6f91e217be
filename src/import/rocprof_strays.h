/* rocprofv3's CSV files are a set by their names alone, so renaming one would lose the others. */
#ifndef TPA_IMPORT_ROCPROF_STRAYS_H
#define TPA_IMPORT_ROCPROF_STRAYS_H

#include "tpa/read/importer.h"

/* Fails when the input's folder has files that seem to be the rest of its recording under another name. */
bool tpa_check_no_strays(tpa_import *import);

#endif
