/* The first screen's sentence on torch.compile. */
#include "finders.h"

#include "tpa/base/text.h"

#include <inttypes.h>
#include <math.h>

/* A program with less of its time in graphs only compiles a few helpers, as servers do. */
static const double least_compiled_share = 0.1;

static void append_count(tpa_text *text, double count, const char *noun, const char *after)
{
    double rounded = round(10 * count) / 10;
    tpa_append_item(text, ", ",
                    tpa_format(text->arena, "%.10g %s%s%s", rounded, noun, rounded == 1 ? "" : "s", after));
}

static void conclude(tpa_run_results *results)
{
    tpa_report *run = results->report;
    tpa_row summary = tpa_summary(run);
    double compiled = tpa_get_real(summary, SUMMARY_COMPILED_US),
           eager = tpa_get_real(summary, SUMMARY_EAGER_US);
    int64_t breaks = tpa_get(summary, SUMMARY_GRAPH_BREAK_COUNT),
            recompiles = tpa_get(summary, SUMMARY_RECOMPILE_COUNT),
            compiling = tpa_get(summary, SUMMARY_COMPILE_US),
            misses = tpa_get(summary, SUMMARY_UNCOMPILED_CALL_COUNT);
    if (!breaks && !compiling && !misses && !(compiled > least_compiled_share * (compiled + eager)))
        return;
    tpa_text text = {.arena = run->arena};
    if (tpa_get_real(summary, SUMMARY_GRAPHS_PER_STEP) > 0)
        append_count(&text, tpa_get_real(summary, SUMMARY_GRAPHS_PER_STEP), "graph", " a step");
    if (breaks > 1 && !tpa_known(tpa_row_at(tpa_table_in(run, GRAPH_BREAKS_TABLE), 0), GRAPH_BREAKS_SOURCE))
        tpa_append_item(&text, ", ", tpa_format(run->arena, "up to %" PRId64 " breaks", breaks));
    else if (breaks)
        append_count(&text, (double)breaks, "break", "");
    if (recompiles)
        append_count(&text, (double)recompiles, "recompile", "");
    if (compiling)
        tpa_append_item(
            &text, ", ",
            tpa_format(run->arena, "%s compiling", tpa_format_time(run->arena, (double)compiling)));
    if (misses)
        append_count(&text, (double)misses, "call", " left uncompiled");
    if (compiled + eager > 0 && !tpa_lacks_gpu_events(run))
        tpa_append_item(&text, "; ",
                        tpa_format(run->arena, "%.0f%% of %s%s time is eager",
                                   100 * eager / (compiled + eager),
                                   compiling && tpa_get(summary, SUMMARY_WARM_STEP_COUNT) ? "warm " : "",
                                   tpa_get(summary, SUMMARY_GPU_EVENT_COUNT) ? "kernel" : "op"));
    if (text.length)
        TPA_HEADLINE(run, "torch.compile: %s.", text.data);
}

const tpa_analysis tpa_compile_headlines_analysis = {NULL, {NULL}, conclude, .stands_alone = true};
