/* Damage and lost data. Routine facts are notes instead: see headlines.c. */
#include "tpa/analysis/trace_warnings.h"
#include "tpa/base/sort.h"
#include "tpa/link/timing.h"
#include "tpa/trace/profilers.h"

#include <inttypes.h>
#include <math.h>

void tpa_warn_of_damage(tpa_report *report, const char *file, const tpa_damage *damage)
{
    static const struct {
        const char *code, *text;
        bool is_counted;
    } faults[TPA_FAULT_COUNT] = {
        [TPA_FAULT_TRUNCATED] = {"truncated",
                                 "the file is cut off; the complete events before that are kept"},
        [TPA_FAULT_CORRUPT] =
            {"corrupt_gzip",
             "the compressed data is corrupt; what came before is kept, but may hold wrong values"},
        [TPA_FAULT_REPAIRED] = {"invalid_json", "events or values that were invalid JSON and were repaired",
                                true},
        [TPA_FAULT_UNREADABLE] = {"unreadable", "stretches that could not be read and were skipped", true},
        [TPA_FAULT_TRAILING] = {"trailing_data",
                                "there is more data after the end of the trace, which was not read"},
        [TPA_FAULT_TIMESTAMP] = {"bad_timestamp",
                                 "events left out for a missing, zero or impossible timestamp", true},
        [TPA_FAULT_DURATION] = {"bad_duration", "events left out for a missing, negative or wrapped duration",
                                true},
        [TPA_FAULT_UNPAIRED] = {"unpaired", "begin or end events left out for lack of their other half",
                                true},
    };
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++) {
        int64_t count = damage->faults[fault].count, offset = damage->faults[fault].first_offset;
        if (!count)
            continue;
        tpa_text text = {.arena = report->arena};
        tpa_append_string(&text, faults[fault].text);
        if (faults[fault].is_counted)
            tpa_append_format(&text, ": %" PRId64, count);
        if (offset >= 0)
            tpa_append_format(&text, " (%sat byte %" PRId64 " of the JSON)", count > 1 ? "the first " : "",
                              offset);
        tpa_report_warn(report, faults[fault].code, count, "%s: %s", file, text.data);
    }
}

/* Dependent launches overlap a little, so that a tiny kernel may end just inside its predecessor. */
static void warn_of_covering(tpa_job *job)
{
    enum { ROUTINE_OVERLAP = 5000 /* ns */ };
    const tpa_linked *linked = job->linked;
    const tpa_work *longest = NULL, *counted = NULL, *open = NULL;
    int64_t count = 0;
    TPA_EACH (work, linked->work) {
        const tpa_span *span = &work->event->span;
        if (work->kind != TPA_KERNEL || !tpa_duration(span))
            continue;
        if (!open || open->track != work->track || span->end > open->event->span.end) {
            open = work;
        } else if (open != counted && open->event->span.end - span->start > ROUTINE_OVERLAP &&
                   !tpa_share_a_replay(linked, work, open)) {
            count++;
            counted = open;
            longest = !longest || tpa_work_time(open) > tpa_work_time(longest) ? open : longest;
        }
    }
    if (longest)
        tpa_report_warn(
            job->report, "inflated_duration", count,
            "%s: kernels whose duration covers later ones on their stream, and may be inflated: %" PRId64
            " (kept as recorded; the longest is %s, %s)",
            job->origin.file, count, tpa_kernel_of(linked, longest)->short_name,
            tpa_format_time(job->arena, (double)tpa_work_time(longest)));
}

static void warn_of_repair(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    int64_t replays = 0;
    uint64_t last = 0;
    TPA_EACH (work, linked->work) {
        if (tpa_work_timing(linked, work) != TPA_RETIMED || !tpa_is_work_selected(linked, work))
            continue;
        replays += tpa_work_correlation(linked, work) != last;
        last = tpa_work_correlation(linked, work);
    }
    if (replays)
        tpa_report_warn(job->report, "misordered_timings", replays,
                        "%s: graph replays whose times the recorder put on the wrong kernels: %" PRId64
                        " (repaired by position, which makes their layers agree)",
                        job->origin.file, replays);
}

static void warn_of_misordering(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    int64_t replays = 0, time = 0;
    if (linked->timing->has_retimed)
        warn_of_repair(job);
    if (!linked->timing->is_misordered)
        return;
    TPA_EACH (work, linked->work)
        if (tpa_is_work_selected(linked, work) && !tpa_is_timing_reliable(linked, work))
            time += tpa_work_time(work);
    TPA_EACH (call, linked->calls)
        replays +=
            linked->timing->is_misordered[call - linked->calls.items] && tpa_is_call_selected(linked, call);
    if (time)
        tpa_report_warn(job->report, "misordered_timings", replays,
                        "%s: graph replays whose times the recorder put on the wrong kernels: %" PRId64
                        " (%s in all, which is right; no kernel's own time is, so no finding rests on those)",
                        job->origin.file, replays, tpa_format_time(job->arena, (double)time));
}

/* The last launches of a recording routinely lack their kernels; earlier ones should not. */
tpa_launch_counts tpa_count_launches(const tpa_linked *linked)
{
    tpa_launch_counts counts = {0};
    int64_t last_linked = INT64_MIN;
    TPA_EACH (call, linked->calls)
        last_linked = call->has_work ? tpa_max(last_linked, call->call->span.start) : last_linked;
    TPA_EACH (call, linked->calls) {
        if (!tpa_is_call_selected(linked, call) ||
            !(call->lost ||
              (call->has_work && (call->kind == TPA_CALL_KERNEL || call->kind == TPA_CALL_GRAPH))))
            continue;
        counts.all++;
        counts.lost += call->lost;
        counts.lost_early += call->lost && call->call->span.start < last_linked;
    }
    return counts;
}

/* A few launches always lack their kernels, such as those of empty grids. */
static bool are_many_lost(int64_t lost, int64_t all)
{
    enum { FEWEST_LOST = 3, MOST_LAUNCHES_PER_LOST = 20 };
    return lost >= FEWEST_LOST && lost * MOST_LAUNCHES_PER_LOST > all;
}

/* XLA's profiler loses a launch together with its kernel. What is left is a run of a program during which no
 * thread launched anything, though other runs of it did. */
static void warn_of_silent_programs(tpa_job *job)
{
    const tpa_trace *trace = job->linked->trace;
    if (!tpa_equal(trace->recording->profiler, TPA_JAX) || trace->recording->slice)
        return;
    tpa_integers starts = {0};
    TPA_EACH (call, job->linked->calls)
        if (call->kind == TPA_CALL_KERNEL || call->kind == TPA_CALL_GRAPH)
            TPA_PUSH(job->arena, starts, call->call->span.start);
    TPA_SORT(starts, tpa_by_leading_integer, NULL);
    tpa_map launching = {.arena = job->arena};
    tpa_indices silent = {0}; /* programs' names */
    int64_t all = 0, lost = 0;
    TPA_EACH (track, trace->tracks)
        TPA_EACH (span, track->annotations) {
            if (!tpa_ends_with(tpa_name(trace, span->name), ":XLA GPU module"))
                continue;
            all++;
            if (TPA_FIRST_ABOVE(starts, span->start - 1) < TPA_FIRST_ABOVE(starts, span->end))
                tpa_map_put(&launching, span->name, 1);
            else
                TPA_PUSH(job->arena, silent, span->name);
        }
    TPA_EACH (name, silent)
        lost += tpa_map_get(&launching, *name);
    if (are_many_lost(lost, all))
        tpa_report_warn(
            job->report, "gpu_events_lost", lost,
            "%s: at least %" PRId64 " of %" PRId64
            " runs of XLA programs lack their kernels, so GPU time is too low and idle time too high",
            job->origin.file, lost, all);
}

static void warn_of_losses(tpa_job *job)
{
    tpa_launch_counts launches = tpa_count_launches(job->linked);
    bool has_counters = false;
    TPA_EACH (track, job->linked->trace->tracks)
        has_counters |= track->counters.count != 0;
    if (!job->linked->work.count && launches.lost && !has_counters)
        tpa_report_warn(job->report, "gpu_data_lost", launches.lost,
                        "%s: %" PRId64 " launches but no GPU events: the GPU data was lost, not idle (is "
                        "another profiler attached, or CUPTI missing?)",
                        job->origin.file, launches.lost);
    else if (are_many_lost(launches.lost_early, launches.all))
        tpa_report_warn(job->report, "gpu_events_lost", launches.lost_early,
                        "%s: %" PRId64 " of %" PRId64
                        " launches have no GPU event, so GPU time is too low and idle time too high",
                        job->origin.file, launches.lost_early, launches.all);
    else
        warn_of_silent_programs(job);
}

static void warn_of_captures(tpa_job *job)
{
    int64_t refused = 0, resized = 0;
    double best = 0;
    TPA_EACH (graph, job->linked->graphs) {
        refused += graph->capture_refused;
        resized += graph->shapes_refused;
        best = graph->capture_refused ? fmax(best, graph->capture_match) : best;
    }
    if (resized)
        tpa_report_warn(job->report, "capture_size", resized,
                        "%s: for %" PRId64 " of the %zu graphs the capture is of another number of tokens, "
                        "so those get ops and modules but no shapes",
                        job->origin.file, resized, job->linked->graphs.count);
    if (refused)
        tpa_report_warn(
            job->report, "capture_mismatch", refused,
            "%s: no capture fits %" PRId64
            " of the %zu graphs (at best %.0f%% of the events match), so those get no ops or modules; "
            "is it of this model and batch size?",
            job->origin.file, refused, job->linked->graphs.count, best * 100);
}

void tpa_warn_of_trace(tpa_report *report, const tpa_linked *linked, tpa_origin origin)
{
    tpa_job job = {.linked = linked, .origin = origin, .report = report, .arena = report->arena};
    if (origin.owns_damage)
        tpa_warn_of_damage(report, origin.file, &linked->trace->recording->damage);
    if (linked->uncorrelated_count)
        tpa_report_warn(
            report, "no_correlation", linked->uncorrelated_count,
            "%s: GPU events without a correlation id, linked only where a flow names their launch: %" PRId64,
            origin.file, linked->uncorrelated_count);
    warn_of_covering(&job);
    warn_of_misordering(&job);
    warn_of_losses(&job);
    warn_of_captures(&job);
}
