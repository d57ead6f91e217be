#include "tpa/analysis/recording.h"

#include "tpa/analysis/analysis.h"

#include <inttypes.h>

static const tpa_column summary_columns[] = {
    {"profiler", TPA_TEXT, TPA_SAME, 0,
     "What made the recording: pytorch, nsys, rocprofv3, rpd or jax; empty when the ranks differ"},
    {"is_thinned", TPA_FLAG, TPA_MAX, 0,
     "It is a slice that lacks GPU events between those that it holds; else empty"},
    {"lacks_part_of_steps", TPA_FLAG, TPA_MAX, 0,
     "Filters, its own or a slice's, leave out 1% or more of its steps' GPU time, so it has no step floor or "
     "MFU; else empty"},
};

static void warn_of_inherited(tpa_report *report, const char *file, const tpa_damage *damage)
{
    static const char *const phrases[TPA_FAULT_COUNT] = {
        [TPA_FAULT_TRUNCATED] = "was cut off",
        [TPA_FAULT_CORRUPT] = "had corrupt compressed data",
        [TPA_FAULT_REPAIRED] = "had invalid JSON",
        [TPA_FAULT_UNREADABLE] = "had stretches that could not be read",
        [TPA_FAULT_TRAILING] = "had more data after its end",
        [TPA_FAULT_TIMESTAMP] = "had events with impossible timestamps",
        [TPA_FAULT_DURATION] = "had events with impossible durations",
        [TPA_FAULT_UNPAIRED] = "had begin or end events without their other half",
    };
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++)
        if (damage->faults[fault].count)
            tpa_report_warn(report, tpa_fault_code(fault), damage->faults[fault].count,
                            "%s: the trace that this one was made from %s", file, phrases[fault]);
}

void tpa_warn_of_recording(tpa_report *report, const char *file, const tpa_recording *recording)
{
    warn_of_inherited(report, file, &recording->inherited);
    const tpa_unknown_events *unknown = &recording->unknown;
    if (unknown->is_suspicious)
        tpa_report_warn(
            report, "unknown_events", unknown->count,
            "%s: %" PRId64 " events of a kind that tpa does not know were ignored (most have %s), so "
            "device time may be missing%s%s",
            file, unknown->count, unknown->commonest, unknown->producer ? ". It seems to come from " : "",
            unknown->producer ? unknown->producer : "");
    if (recording->failure)
        tpa_report_warn(report, "gpu_data_lost", 1, "%s: no GPU events; the profiler says: %s", file,
                        recording->failure);
}

static void run(tpa_job *job)
{
    const tpa_recording *recording = job->linked->trace->recording;
    tpa_put_text(tpa_summary(job->report), "profiler", recording->profiler);
    if (recording->is_thinned)
        tpa_put(tpa_summary(job->report), "is_thinned", true);
    if (job->linked->selected.steps.lack_work)
        tpa_put(tpa_summary(job->report), "lacks_part_of_steps", true);
    TPA_EACH (note, recording->notes)
        TPA_NOTE(job->report, "%s", *note);
    if (!job->origin.owns_damage)
        return;
    tpa_warn_of_recording(job->report, job->origin.file, recording);
    if (recording->unknown.count && !recording->unknown.is_suspicious)
        TPA_NOTE(job->report,
                 "Some events are of a kind that tpa does not know, and were ignored; most have %s.",
                 recording->unknown.commonest);
}

const tpa_analysis tpa_recording_analysis = {run, {NULL}, TPA_SUMMARY(summary_columns)};
