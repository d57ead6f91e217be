/* From options to what linking and analysis take. */
#ifndef TPA_CLI_SETUP_H
#define TPA_CLI_SETUP_H

#include "files.h"
#include "streams.h"

#include "tpa/analysis/analysis.h"
#include "tpa/cost/user_formulas.h"
#include "tpa/dumps/dumps.h"
#include "tpa/gather/gather.h"
#include "tpa/read/outline.h"
#include "tpa/read/scan.h"

typedef struct {
    side_options side;
    tpa_config *config;
    bool needs_recorded_model; /* options describe a model that only the trace can supply */
    tpa_rules *rules;
    tpa_datasheet *datasheet;
    tpa_traits *traits;
    tpa_user_formulas *formulas;
    tpa_regex *match;
    tpa_captures *captures;
    tpa_link_options link;
    tpa_step_chooser step_choice;
    tpa_analysis_options analysis;
} setup;

/* `own` is for a side of a diff, else NULL. Release the setup even after a failure. */
bool prepare_setup(const arguments *args, const side_options *own, setup *s, tpa_error *error);
void release_setup(setup *s);
/* Says which of the user's columns were ignored. NULL on failure. */
tpa_datasheet *load_datasheet(const arguments *args, tpa_error *error);
/* The path may be an archive, or lead into one. */
tpa_config *load_config(const char *path, tpa_error *error);
/* Fails when filters on GPU events were given and left none. Single ranks and sides may well have none. */
bool check_filters_passed(const arguments *args, int64_t event_count, tpa_error *error);

/* Loads one trace, with progress. NULL on failure. */
tpa_recording *load_recording(const arguments *args, tpa_input input, tpa_error *error);
/* With an outline to fill, it also keeps each event's offset, for a copy of the file. */
tpa_recording *load_outlined(const arguments *args, tpa_input input, tpa_outline *outline, tpa_error *error);

/* A trace, or a dump where `dumps` is not NULL. Neither on failure. */
tpa_file_content load_content(const arguments *args, tpa_input input, tpa_dumps *dumps, tpa_error *error);

#endif
