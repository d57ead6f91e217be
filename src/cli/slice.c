/* tpa slice */
#include "console.h"
#include "option_use.h"
#include "request.h"
#include "rewrite.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/recording.h"
#include "tpa/analysis/trace_warnings.h"
#include "tpa/base/sort.h"
#include "tpa/gather/run.h"
#include "tpa/gather/slice_filters.h"
#include "tpa/rewrite/slice.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    const arguments *args;
    setup setup;
    tpa_time_range range; /* from the trace's first event */
    rewrite_source source;
    tpa_recording *recording;
    tpa_linked **ranks; /* beside its traces; NULL for those that are left out */
    tpa_slicer *slicer;
    tpa_report *remarks; /* the filters, and warnings */
} slicing;

typedef struct {
    double amount, unit_ns; /* NAN when absent */
} moment;

static moment take_moment(const char **at)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    moment taken = {NAN, NAN};
    if (!isdigit((unsigned char)**at) && **at != '.')
        return taken;
    char *end;
    taken.amount = strtod(*at, &end);
    *at = end;
    for (size_t i = 0; i < TPA_COUNT(units) && isnan(taken.unit_ns); i++) {
        if (tpa_starts_with(*at, units[i].name)) {
            taken.unit_ns = units[i].ns;
            *at += strlen(units[i].name);
        }
    }
    return taken;
}

/* "1.5s-2s"; "200-250ms", where one unit serves both; or "-2s" and "2s-", which are open at one end. */
static bool parse_time(const char *text, tpa_time_range *range, tpa_error *error)
{
    const double longest = 1e17; /* three years, in nanoseconds: a trace's origin can be added to it */
    const char *at = text;
    moment from = take_moment(&at);
    bool has_dash = *at == '-';
    at += has_dash;
    moment to = take_moment(&at);
    double first = isnan(from.amount) ? 0 : from.amount * (isnan(from.unit_ns) ? to.unit_ns : from.unit_ns);
    double last = isnan(to.amount) ? longest : to.amount * to.unit_ns;
    if (!has_dash || *at || !(first < last && last <= longest))
        return tpa_fail(error, "--time takes a rising range with its unit, such as 200ms-1.5s, not '%s'",
                        text);
    *range = (tpa_time_range){llround(first), llround(last)};
    return true;
}

static bool link_ranks(slicing *s, tpa_error *error)
{
    bool has_rank = false;
    s->ranks = TPA_NEW(s->args->arena, tpa_linked *, s->recording->traces.count);
    for (size_t i = 0; i < s->recording->traces.count; i++) {
        const tpa_trace *trace = &s->recording->traces.items[i];
        if (trace->rank >= 0 && !tpa_ranges_hold(&s->args->rank.ranges, trace->rank))
            continue;
        s->ranks[i] = tpa_link_choosing(trace, &s->setup.link, &s->setup.step_choice, error);
        if (!s->ranks[i])
            return false;
        has_rank = true;
    }
    return has_rank || tpa_fail(error, "--rank: it has no such rank");
}

static bool plan_slice(slicing *s, tpa_error *error)
{
    size_t count = s->recording->traces.count;
    int64_t origin = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (s->ranks[i])
            origin = tpa_min(origin, tpa_time_origin(s->ranks[i]));
    tpa_time_range range = {origin + s->range.from, origin + s->range.to};
    s->slicer = tpa_slicer_new(s->recording, s->args->time ? range : TPA_ALL_TIME);
    tpa_slice_size total = {0};
    for (size_t i = 0; i < count; i++) {
        if (!s->ranks[i])
            continue;
        tpa_slice_size size = tpa_slicer_add(s->slicer, i, s->ranks[i]);
        total.gpu_events += size.gpu_events;
        total.host_events += size.host_events;
    }
    if (s->args->time && !total.gpu_events && !total.host_events)
        return tpa_fail(error, "--time: nothing was recorded then; times count from the trace's first event");
    return check_filters_passed(s->args, (int64_t)total.gpu_events, error);
}

static bool prepare(slicing *s, tpa_error *error)
{
    const arguments *args = s->args;
    tpa_run_file file = {args->operands.items[0]};
    record_request(args, s->remarks);
    if (!s->remarks->selection.count)
        return tpa_fail(error, "say what to keep, such as --step typical or --time 1s-2s");
    if ((args->time && !parse_time(args->time, &s->range, error)) ||
        !check_destination(args, &(tpa_run_files){.files = {&file, 1}}, error) ||
        !prepare_setup(args, NULL, &s->setup, error))
        return false;
    s->recording = load_chrome_source(args, file.path, &s->source, error);
    if (!s->recording)
        return false;
    const char *path = s->source.input.path;
    if (!link_ranks(s, error) || !check_options_used(args, &s->setup, NULL, s->remarks, error) ||
        !plan_slice(s, error))
        return tpa_fail_in(error, "%s", path);
    if (s->setup.step_choice.is_made && !args->quiet)
        say("%s", tpa_describe_choice(args->arena, &s->setup.step_choice));
    tpa_record_slice(s->remarks, s->recording->slice);
    tpa_warn_of_damage(s->remarks, path, &s->recording->damage);
    tpa_warn_of_recording(s->remarks, path, s->recording);
    return report_warnings(args, s->remarks, error);
}

static bool write_slice(const slicing *s, tpa_error *error)
{
    progress_part part = {0};
    tpa_read_options reading = read_options(s->args, &part);
    reading.outline = s->source.outline;
    tpa_sink sink;
    if (!open_sink(s->args, &sink, error))
        return false;
    const char *filters = tpa_spell_filters(s->args->arena, s->remarks);
    bool written =
        tpa_write_slice(s->slicer, filters, &s->source.hidden, s->source.input, &reading, &sink, error);
    return close_sink(s->args, &sink, written, &s->source, 1, error);
}

static int run(const arguments *args, tpa_error *error)
{
    slicing s = {args, .source.input.descriptor = -1,
                 .remarks = tpa_report_new("slice", tpa_summary_schema())};
    bool done = prepare(&s, error) && write_slice(&s, error);
    tpa_slicer_free(s.slicer);
    for (size_t i = 0; s.ranks && i < s.recording->traces.count; i++)
        tpa_linked_free(s.ranks[i]);
    tpa_recording_free(s.recording);
    close_source(&s.source);
    release_setup(&s.setup);
    tpa_report_free(s.remarks);
    return done ? 0 : EXIT_TROUBLE;
}

const tpa_command slice_command = {
    .position = 65,
    .name = "slice",
    .bit = FOR_SLICE,
    .operands = "TRACE",
    .summary = "A small trace of one step or time range, for Perfetto or a bug report",
    .fewest = 1,
    .most = 1,
    .examples = "tpa slice trace.json.gz --step typical -o step.json.gz\n"
                "tpa slice trace.json.gz --time 1.2s-1.5s -o moment.json.gz\n",
    .run = run,
};
