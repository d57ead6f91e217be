/* What a config says of its model, and what a decode step of that model needs. No trace goes into it. */
#ifndef TPA_ANALYSIS_MODEL_H
#define TPA_ANALYSIS_MODEL_H

#include "tpa/cost/config.h"
#include "tpa/table/report.h"

/* The summary comes first. */
extern const tpa_schema *const tpa_model_schemas[];

/* `gpu` may be NULL. NULL on failure. */
tpa_report *tpa_describe_model(const tpa_model_options *model, const tpa_gpu *gpu, tpa_error *error);

#endif
