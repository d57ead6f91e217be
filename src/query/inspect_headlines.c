/* The sentences above and below the tables of tpa inspect. */
#include "inspect_state.h"

#include "tpa/table/fields.h"
#include <math.h>

static const char *counted(tpa_arena *arena, int64_t count, const char *noun)
{
    return tpa_format(arena, "%lld %s%s", (long long)count, noun, count == 1 ? "" : "s");
}

static const char *time_of(tpa_report *report, const char *key)
{
    return tpa_format_time(report->arena, tpa_get_real_by_key(tpa_summary(report), key));
}

/* The one name, or how many there are of each kind. */
static const char *subject_of(const tpa_inspection *inspection)
{
    tpa_report *report = inspection->found.report;
    const tpa_table *matches = tpa_report_find(report, tpa_inspect_matches.name);
    if (matches->row_count == 1)
        return tpa_get_text(tpa_row_at(matches, 0), MATCHES_MATCH);
    int64_t ops = 0;
    for (size_t i = 0; i < matches->row_count; i++)
        ops += tpa_equal(tpa_get_text(tpa_row_at(matches, i), MATCHES_KIND), "op");
    int64_t kernels = (int64_t)matches->row_count - ops;
    tpa_text names = {.arena = report->arena};
    if (kernels)
        tpa_append_string(&names, counted(report->arena, kernels, "kernel"));
    if (ops)
        tpa_append_item(&names, " and ", counted(report->arena, ops, "op"));
    return tpa_format(report->arena, "'%s' matches %s", inspection->pattern, names.data);
}

static void say_totals(const tpa_inspection *inspection)
{
    const tpa_found *found = &inspection->found;
    tpa_report *report = found->report;
    tpa_arena *arena = report->arena;
    const char *calls = counted(arena, (int64_t)found->call_times.count, "call");
    if (tpa_is_host_reading(found->reading)) {
        TPA_HEADLINE(report, "%s: %s of host time in %s, and no GPU work.", subject_of(inspection),
                     time_of(report, "cpu_time_us"), calls);
        return;
    }
    const char *runs = counted(arena, found->count, "GPU event");
    if (!found->count_outside_ops)
        runs = tpa_format(arena, "%s with %s", calls, runs);
    double share = inspection->gpu_time ? tpa_get_real(tpa_summary(report), SUMMARY_GPU_TIME_PCT) : 0;
    TPA_HEADLINE(report, "%s: %s, %.1f%% of the GPU time, in %s and %s.", subject_of(inspection),
                 time_of(report, "time_us"), share, runs,
                 counted(arena, (int64_t)found->variants.count, "variant"));
}

static void say_spread(const tpa_found *found)
{
    tpa_report *report = found->report;
    if ((found->count_outside_ops ? found->count : (int64_t)found->call_times.count) < 2)
        return;
    TPA_HEADLINE(report, "The median %s takes %s; the shortest %s, the longest %s.",
                 found->count_outside_ops ? "event" : "call", time_of(report, "median_us"),
                 time_of(report, "min_us"), time_of(report, "max_us"));
}

static void say_full_name(const tpa_found *found)
{
    tpa_row heaviest = tpa_row_at(tpa_report_find(found->report, tpa_inspect_variants.name), 0);
    const char *name = tpa_get_text(heaviest, VARIANTS_NAME);
    if (name && !tpa_equal(name, tpa_get_text(heaviest, VARIANTS_SHORT_NAME)))
        TPA_HEADLINE(found->report, "%s in full: %s",
                     tpa_has_one_kernel(found) ? "The kernel" : "The kernel of variant 1", name);
}

static void note_matching(const tpa_inspection *inspection)
{
    tpa_report *report = inspection->found.report;
    if (tpa_get(tpa_summary(report), SUMMARY_MATCH_COUNT) > 1)
        TPA_NOTE(report,
                 "The tables cover all the matching names. For one of them alone, give its whole name.");
    if (inspection->found.reading < TPA_FINDS_GPU_WORK && inspection->has_longer_names)
        TPA_NOTE(report,
                 "The pattern is a whole name, so longer names that hold it are left out. Add .* for them.");
}

static void note_missing(const tpa_inspection *inspection)
{
    const tpa_found *found = &inspection->found;
    if (!tpa_report_find(found->report, tpa_inspect_inputs.name))
        TPA_NOTE(found->report, "No inputs are known: %s.", tpa_why_no_inputs(inspection));
    bool lacks_peaks = false, is_approximate = false, has_parts = false, has_costs = false;
    TPA_EACH (variant, found->variants) {
        lacks_peaks |= variant->rates.compute_unknown || variant->rates.memory_unknown;
        is_approximate |= variant->is_approximate && variant->modelled_count;
        has_parts |= variant->parts > 1;
        has_costs |= variant->modelled_count > 0;
    }
    if (has_parts && !has_costs && !inspection->has_config)
        TPA_NOTE(found->report,
                 "For a roofline without shapes, pass the model's config.json to --model-config.");
    if (lacks_peaks)
        TPA_NOTE(found->report, "A peak of this GPU is not known: --gpu-model or --datasheet gives it.");
    if (is_approximate)
        TPA_NOTE(found->report,
                 "Some FLOPs and bytes rest on an assumption: see basis in the table efficiency.");
}

static void note_excess(tpa_report *report, const char *share, const char *peak, const char *cause)
{
    const tpa_table *table = tpa_report_find(report, tpa_inspect_efficiency.name);
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        if (round(tpa_get_real_by_key(row, share)) > 100) {
            TPA_NOTE(report, "Variant %lld passes the peak %s: it %s, or the estimate is wrong.",
                     (long long)tpa_get(row, EFFICIENCY_VARIANT), peak, cause);
            return;
        }
    }
}

const char *tpa_why_no_inputs(const tpa_inspection *inspection)
{
    const tpa_found *found = &inspection->found;
    if (found->is_replayed)
        return "it runs in a graph replay, and --capture with a trace of the capture gives its op and shapes";
    if (!found->inputs.count)
        return inspection->has_ops ? "no op launched it" : "the trace has no PyTorch ops";
    return "its op has no shapes; record with record_shapes=True";
}

void tpa_say_inspect_headlines(const tpa_inspection *inspection)
{
    say_totals(inspection);
    say_spread(&inspection->found);
    if (inspection->found.variants.count)
        say_full_name(&inspection->found);
    note_matching(inspection);
    note_missing(inspection);
    note_excess(inspection->found.report, "compute_pct", "FLOP rate", "does less arithmetic than is counted");
    note_excess(inspection->found.report, "bandwidth_pct", "bandwidth",
                "finds its inputs in cache or reads only part of them");
}
