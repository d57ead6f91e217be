/* The first sentences of a report, and its notes: routine facts that limit what it can say. */
#include "tpa/advice/headlines.h"
#include "tpa/advice/step_phrases.h"
#include "tpa/analysis/analysis.h"
#include "tpa/table/fields.h"
#include "tpa/trace/profilers.h"

#include <ctype.h>
#include <inttypes.h>

enum { MOST_NAMED_CLASSES = 4 };
/* Percent. Less is not worth a reader's time: of the critical path, and of what lacks an owner or a kernel.
 */
static const double least_named_class_pct = 3, least_noted_pct = 1;
/* With less of the GPU time modelled, a utilisation says nothing. */
static const double least_modelled_pct = 10;
/* Percent of the elapsed time, from which a wait with no recorded cause distorts the totals. */
static const double notable_wait_pct = 10;

static const char *time_in(tpa_report *run, const char *key)
{
    return tpa_format_time(run->arena, tpa_get_real_by_key(tpa_summary(run), key));
}

static double percent_of_gpu(const tpa_report *run, int64_t time)
{
    return 100.0 * (double)time / (double)tpa_get(tpa_summary(run), SUMMARY_GPU_TIME_US);
}

/* The trace's name for it, else its row of the datasheet in capitals, as vendors write that; or NULL. */
static const char *device_name(tpa_arena *arena, tpa_row device)
{
    if (tpa_known(device, DEVICES_NAME) || !tpa_known(device, DEVICES_MODEL))
        return tpa_get_text(device, DEVICES_NAME);
    tpa_text name = {.arena = arena};
    for (const char *c = tpa_get_text(device, DEVICES_MODEL); *c; c++)
        tpa_append_format(&name, "%c", toupper((unsigned char)*c));
    return tpa_text_string(&name);
}

const char *tpa_device_phrase(tpa_arena *arena, const tpa_report *run)
{
    const tpa_table *devices = tpa_table_in(run, DEVICES_TABLE);
    const char *name = device_name(arena, tpa_row_at(devices, 0));
    for (size_t i = 1; name && i < devices->row_count; i++)
        if (!tpa_equal(device_name(arena, tpa_row_at(devices, i)), name))
            name = NULL;
    if (tpa_row_count(devices) > 1)
        return name ? tpa_format(arena, "%zu x %s", devices->row_count, name)
                    : tpa_format(arena, "%zu GPUs", devices->row_count);
    return name ? name : "1 GPU";
}

static const char *scope_phrase(tpa_report *run)
{
    tpa_row summary = tpa_summary(run);
    tpa_text scope = {.arena = run->arena};
    if (tpa_get(summary, SUMMARY_STEP_COUNT))
        tpa_append_format(&scope, ", %" PRId64 " step%s", tpa_get(summary, SUMMARY_STEP_COUNT),
                          tpa_get(summary, SUMMARY_STEP_COUNT) == 1 ? "" : "s");
    tpa_row phase = tpa_row_at(tpa_table_in(run, PHASES_TABLE), 0);
    if (tpa_get_real(phase, PHASES_SHARE_PCT) == 100 && tpa_known(phase, PHASES_PHASE))
        tpa_append_format(&scope, ", all %s", tpa_get_text(phase, PHASES_PHASE));
    if (tpa_get(summary, SUMMARY_RANK_COUNT) > 1)
        tpa_append_format(&scope, ", %" PRId64 " ranks", tpa_get(summary, SUMMARY_RANK_COUNT));
    return tpa_text_string(&scope);
}

/* A host that keeps just ahead of the GPU is on the path all along, though only idle time can be won. */
static bool is_host_mostly_hidden(const tpa_report *run)
{
    static const double least_host_pct = 25; /* with less, no reader takes the run for host-bound */
    tpa_row summary = tpa_summary(run),
            host = tpa_table_lookup(tpa_table_in(run, CRITICAL_PATH_TABLE), CRITICAL_PATH_CLASS, "host");
    double idle = tpa_get_real(summary, SUMMARY_ELAPSED_US) - tpa_get_real(summary, SUMMARY_BUSY_US);
    return tpa_row_count(tpa_table_in(run, DEVICES_TABLE)) == 1 &&
           tpa_get_real(host, CRITICAL_PATH_SHARE_PCT) >= least_host_pct &&
           tpa_get_real(host, CRITICAL_PATH_TIME_US) > 2 * idle;
}

/* Stands in for the budget where there are no steps. */
static void describe_path(tpa_report *run)
{
    tpa_text path = {.arena = run->arena};
    const tpa_table *classes = tpa_table_in(run, CRITICAL_PATH_TABLE);
    for (size_t i = 0; i < tpa_row_count(classes) && i < MOST_NAMED_CLASSES; i++) {
        tpa_row row = tpa_row_at(classes, i);
        if (tpa_get_real(row, CRITICAL_PATH_SHARE_PCT) >= least_named_class_pct)
            tpa_append_format(&path, "%s%s %.0f%%",
                              i ? ", " : " Critical path: ", tpa_get_text(row, CRITICAL_PATH_CLASS),
                              tpa_get_real(row, CRITICAL_PATH_SHARE_PCT));
    }
    if (is_host_mostly_hidden(run))
        tpa_append_string(&path,
                          ". The GPU works beside most of that host time, so a faster host gains far less");
    if (tpa_known(tpa_summary(run), SUMMARY_BUSY_PCT))
        TPA_HEADLINE(run, "Busy %s of a %s window (%.0f%%).%s%s", time_in(run, "busy_us"),
                     time_in(run, "window_us"), tpa_get_real(tpa_summary(run), SUMMARY_BUSY_PCT),
                     tpa_text_string(&path), path.length ? "." : "");
}

/* Of the ranks' own paths. The one that crosses them also waits for ranks that start late, which has a note
 * of its own. */
static double path_pct(const tpa_report *run, const char *class_name)
{
    const tpa_table *path = tpa_table_in(run, CRITICAL_PATH_TABLE);
    tpa_row row = tpa_table_lookup(path, CRITICAL_PATH_CLASS, class_name);
    double all = (double)tpa_table_sum(path, CRITICAL_PATH_RANK_SUM_US);
    return 100 * tpa_get_real(row, CRITICAL_PATH_RANK_SUM_US) / all;
}

static double unexplained_wait_pct(const tpa_report *run)
{
    /* Without launches, nothing shows that any work waited. */
    return tpa_get(tpa_summary(run), SUMMARY_LINKED_COUNT) ? path_pct(run, "unexplained_wait") : 0;
}

static void describe_mfu(tpa_report *run, double least_printed_pct)
{
    tpa_row summary = tpa_summary(run);
    double mfu = tpa_get_real(summary, SUMMARY_MFU_PCT),
           peak = tpa_get_real(summary, SUMMARY_MFU_PEAK_TFLOP_PER_S);
    const char *source = tpa_get_text(summary, SUMMARY_MFU_SOURCE);
    TPA_HEADLINE(run, "Model FLOPs utilisation (MFU): %s%s%% of the dense 16-bit peak%s%s%s.",
                 tpa_get(summary, SUMMARY_MFU_IS_LOWER_BOUND) && mfu >= least_printed_pct ? "at least " : "",
                 mfu < least_printed_pct ? "<0.1" : tpa_format(run->arena, "%.1f", mfu),
                 peak > 0 ? tpa_format(run->arena, " (%.0f TFLOP/s)", peak) : "", source ? ", from the " : "",
                 source ? source : "");
}

static void describe_utilization(tpa_report *run)
{
    /* Percent. Less would be printed as zero. */
    static const double least_printed_pct = 0.05;
    tpa_row summary = tpa_summary(run);
    double modelled = tpa_get_real(summary, SUMMARY_MODELLED_PCT),
           used = tpa_get_real(summary, SUMMARY_FLOP_UTILIZATION_PCT);
    if (tpa_known(summary, SUMMARY_MFU_PCT)) {
        describe_mfu(run, least_printed_pct);
        return;
    }
    /* The floor's headline then has the better measure: the bytes. */
    bool is_told = tpa_known(summary, SUMMARY_STEP_WEIGHT_BYTES) &&
                   tpa_equal(tpa_get_text(summary, SUMMARY_STEP_FLOOR_BOUND), "memory");
    if (modelled >= least_modelled_pct && used >= 0 && !is_told)
        TPA_HEADLINE(run, "Estimated FLOPs utilisation: %s%% of peak, with %.0f%% of the GPU time modelled.",
                     used < least_printed_pct ? "<0.1" : tpa_format(run->arena, "%.1f", used), modelled);
}

static void describe_totals(tpa_report *run)
{
    tpa_row summary = tpa_summary(run);
    int64_t event_count = tpa_get(summary, SUMMARY_GPU_EVENT_COUNT);
    if (!event_count && !tpa_get(summary, SUMMARY_CPU_OP_COUNT)) {
        TPA_HEADLINE(run, "No GPU events and no ops; %s elapsed%s.", time_in(run, "elapsed_us"),
                     scope_phrase(run));
        return;
    }
    if (!event_count) {
        TPA_HEADLINE(run, "No GPU events. %s of host time in %" PRId64 " ops; %s elapsed%s.",
                     time_in(run, "cpu_op_time_us"), tpa_get(summary, SUMMARY_CPU_OP_COUNT),
                     time_in(run, "elapsed_us"), scope_phrase(run));
        return;
    }
    /* Beside a step time, an elapsed time that holds a long wait would mislead; a note has both. */
    bool has_steps = tpa_known(summary, SUMMARY_STEP_US);
    const char *elapsed = tpa_format(run->arena, "; %s elapsed", time_in(run, "elapsed_us"));
    if (has_steps && unexplained_wait_pct(run) >= notable_wait_pct)
        elapsed = "";
    TPA_HEADLINE(run, "%s: %s of GPU time in %" PRId64 " event%s%s%s.", tpa_device_phrase(run->arena, run),
                 time_in(run, "gpu_time_us"), event_count, event_count == 1 ? "" : "s", elapsed,
                 scope_phrase(run));
    if (!has_steps)
        describe_path(run);
    describe_utilization(run);
}

/* Ends the sentence with what the run's profiler needs to be told, if it can record that. */
static void note_lack(tpa_report *run, const char *lack, tpa_want want)
{
    const char *advice = tpa_recording_advice(tpa_get_text(tpa_summary(run), SUMMARY_PROFILER), want);
    TPA_NOTE(run, "%s%s%s.", lack, advice ? ": " : "", advice ? advice : "");
}

/* `want` is TPA_WANT_COUNT where recording differently would not help. */
static void note_unowned(tpa_report *run, const char *row_name, const char *reason, tpa_want want)
{
    int64_t time = tpa_get(tpa_table_lookup(tpa_table_in(run, OPS_TABLE), OPS_NAME, row_name), OPS_TIME_US);
    if (!time || percent_of_gpu(run, time) < least_noted_pct)
        return;
    const char *lack =
        tpa_format(run->arena, "%s (%.1f%%) is %s, %s", tpa_format_time(run->arena, (double)time),
                   percent_of_gpu(run, time), row_name, reason);
    if (want == TPA_WANT_COUNT)
        TPA_NOTE(run, "%s.", lack);
    else
        note_lack(run, lack, want);
}

/* Graphs that were recorded as one event each have a note of their own, which must be followed first. */
static bool has_whole_graphs(const tpa_report *run)
{
    const tpa_table *graphs = tpa_table_in(run, GRAPHS_TABLE);
    return graphs && tpa_table_sum(graphs, GRAPHS_EVENTS_PER_REPLAY) == (int64_t)graphs->row_count &&
           tpa_equal(tpa_get_text(tpa_summary(run), SUMMARY_PROFILER), TPA_NSYS);
}

static void note_what_is_missing(tpa_report *run)
{
    tpa_row summary = tpa_summary(run);
    if (tpa_get(summary, SUMMARY_LINKED_COUNT))
        note_unowned(run, "(no launch)", "usually because it was launched before the recording",
                     TPA_WANT_COUNT);
    else
        note_unowned(run, "(no launch)", "as the trace has no API calls that launch it", TPA_WANTS_API_CALLS);
    /* A model's config stands in for the shapes. */
    bool has_config =
        tpa_known(summary, SUMMARY_MODEL_PARAMETERS) && !tpa_get(summary, SUMMARY_PARAMETERS_ARE_COUNTED);
    if (!has_config && !has_whole_graphs(run))
        note_unowned(run, "(graph replay)", "which hides its ops, shapes and modules", TPA_WANTS_GRAPH_OPS);
    note_unowned(run, "(no op)", "launched outside any recorded op",
                 tpa_get(summary, SUMMARY_CPU_OP_COUNT) ? TPA_WANT_COUNT : TPA_WANTS_OPS);
    if (!has_config && tpa_get(summary, SUMMARY_OP_TIME_US) && !tpa_get(summary, SUMMARY_SHAPE_TIME_US))
        note_lack(run, "No shapes, so no FLOPs or roofline", TPA_WANTS_SHAPES);
    /* No Python runs during a replay, so stacks would not name its modules. */
    bool runs_graphs = 2 * tpa_get(summary, SUMMARY_REPLAY_TIME_US) > tpa_get(summary, SUMMARY_GPU_TIME_US);
    if (tpa_get(summary, SUMMARY_CPU_OP_COUNT) && !tpa_get(summary, SUMMARY_PYTHON_FRAME_COUNT) &&
        !runs_graphs)
        note_lack(run, "No Python frames, so no modules", TPA_WANTS_MODULES);
    if (tpa_get(summary, SUMMARY_GPU_EVENT_COUNT) && !tpa_table_in(run, STEPS_TABLE))
        note_lack(run, "No steps, so no step time", TPA_WANTS_STEPS);
}

static void note_devices(tpa_report *run)
{
    const tpa_table *devices = tpa_table_in(run, DEVICES_TABLE);
    for (size_t i = 0; i < tpa_row_count(devices); i++) {
        tpa_row row = tpa_row_at(devices, i);
        const char *name = tpa_get_text(row, DEVICES_NAME);
        bool is_inferred = tpa_get(row, DEVICES_MODEL_IS_INFERRED);
        if (is_inferred && strstr(tpa_get_text(row, DEVICES_MODEL), TPA_PARTITION_MARK))
            TPA_NOTE(run,
                     "The GPU is a partition (%s): its peaks are its card's, scaled by its SMs and memory.",
                     tpa_get_text(row, DEVICES_MODEL));
        else if (is_inferred)
            TPA_NOTE(run, "The GPU is taken to be %s by its fingerprint; --gpu-model overrides that.",
                     tpa_get_text(row, DEVICES_MODEL));
        else if (!tpa_known(row, DEVICES_MODEL) && name)
            TPA_NOTE(
                run,
                "%s is not in the datasheet, so rates have no share of peak: use --gpu-model or --datasheet.",
                name);
        else if (!tpa_known(row, DEVICES_MODEL))
            TPA_NOTE(
                run,
                "The GPU is not named, so rates have no share of peak: use --gpu-model (see tpa datasheet).");
    }
}

bool tpa_hides_a_wait(const tpa_report *run)
{
    static const double nearly_all_pct = 80;
    double available = tpa_get_real(tpa_summary(run), SUMMARY_ELAPSED_US) *
                       (double)tpa_row_count(tpa_table_in(run, DEVICES_TABLE));
    double busy_pct = 100 * tpa_get_real(tpa_summary(run), SUMMARY_BUSY_US) / available;
    return busy_pct >= nearly_all_pct && path_pct(run, "host") >= nearly_all_pct;
}

static void conclude(tpa_run_results *results)
{
    tpa_report *run = results->report;
    tpa_row summary = tpa_summary(run);
    if (tpa_known(summary, SUMMARY_STEP_US))
        tpa_describe_steps(run);
    if (tpa_get(tpa_summary(run), SUMMARY_IS_THINNED))
        TPA_HEADLINE(run, "The slice shows the GPU idle where its filters left events out: its idle time, "
                          "budget and critical path are not the run's, so it gets no findings about time.");
    describe_totals(run);
    note_what_is_missing(run);
    int64_t lost = tpa_get(summary, SUMMARY_LOST_LAUNCH_COUNT);
    if (lost && tpa_get(summary, SUMMARY_GPU_EVENT_COUNT) &&
        100 * (double)lost >= least_noted_pct * (double)tpa_get(summary, SUMMARY_LAUNCH_COUNT))
        TPA_NOTE(run, "Launches with no kernel in the trace: %" PRId64 ".", lost);
    if (unexplained_wait_pct(run) >= notable_wait_pct)
        TPA_NOTE(run,
                 "%.0f%% of the %s elapsed is a wait for unrecorded work: earlier, or another process's.",
                 unexplained_wait_pct(run), time_in(run, "elapsed_us"));
    if (tpa_hides_a_wait(run))
        TPA_NOTE(
            run,
            "The GPU is busy, yet no wait for it is recorded, so the critical path may overstate the host.");
    note_devices(run);
}

const tpa_analysis tpa_headlines_analysis = {NULL, {NULL}, conclude};
