#include "tpa/table/warnings.h"

#include "tpa/base/text.h"

enum { KEEPS_TIME, LOSES_TIME };

const tpa_warning_kind tpa_warning_kinds[] = {
    {"truncated", LOSES_TIME, "The file is cut off"},
    {"corrupt_gzip", LOSES_TIME, "The compressed data is corrupt"},
    {"unreadable", LOSES_TIME, "Stretches of the file could not be read"},
    {"invalid_json", KEEPS_TIME, "Invalid JSON was repaired"},
    {"trailing_data", LOSES_TIME, "Data after the end of the trace was not read"},
    {"bad_timestamp", LOSES_TIME, "Events without a usable start were left out"},
    {"bad_duration", LOSES_TIME, "Events without a usable duration were left out"},
    {"unpaired", LOSES_TIME, "Begin or end events without their other half were left out"},
    {"unknown_events", LOSES_TIME, "Many events are of a kind that tpa does not know, and were ignored"},

    {"gpu_data_lost", LOSES_TIME, "There are launches, but no GPU events"},
    {"gpu_events_lost", LOSES_TIME, "Many launches have no GPU event"},
    {"no_correlation", KEEPS_TIME, "GPU events have no correlation id"},
    {"inflated_duration", KEEPS_TIME, "Kernels cover later ones on their stream"},
    {"misordered_timings", KEEPS_TIME,
     "A graph replay's times are on the wrong kernels; unless repaired, only their total is right"},
    {"capture_size", KEEPS_TIME, "The capture is of another number of tokens, so its shapes are not used"},
    {"capture_mismatch", KEEPS_TIME, "No capture fits a replayed graph"},
    {"model_mismatch", KEEPS_TIME, "The model's config does not fit the trace"},
    {"model_not_understood", KEEPS_TIME,
     "The model's config has keys that may change a shape, and are not read"},

    {"unreadable_rank", LOSES_TIME, "A file of the run could not be read, and was left out"},
    {"unreadable_dump", KEEPS_TIME,
     "A snapshot or a Flight Recorder dump could not be read, and was left out"},
    {"unreadable_run", LOSES_TIME, "One of the runs of tpa compare could not be read"},
    {"doubled_rank", KEEPS_TIME, "A file repeats a rank, and was left out"},
    {"stray_recording", LOSES_TIME,
     "A further recording of a rank came too late in a large run, and was left out"},
    {"missing_rank", KEEPS_TIME, "The run has more ranks than were given"},
    {"collective_mismatch", KEEPS_TIME, "The ranks' collectives do not match"},
    {"damaged_state", KEEPS_TIME, "A saved report's collectives could not be read"},
    {"mixed_selection", KEEPS_TIME, "The inputs were filtered differently"},
    {"mixed_rules", KEEPS_TIME, "The inputs were made with different rules, datasheets or formulas"},
    {"legacy_row_limit", LOSES_TIME, "A torch-profiler-parser workbook was cut at its row limit"},
    {0},
};

const tpa_warning_kind *tpa_find_warning_kind(const char *code)
{
    for (const tpa_warning_kind *kind = tpa_warning_kinds; kind->code; kind++)
        if (tpa_equal(kind->code, code))
            return kind;
    return NULL;
}
