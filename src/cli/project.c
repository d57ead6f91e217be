/* tpa project */
#include "emit.h"
#include "run.h"

#include "tpa/project/project_run.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct {
    const arguments *args;
    const tpa_projection_options *request;
    bool takes_one_file;
    tpa_report *of_one_rank;
    tpa_run_projection *of_run;
} projecting;

/* "3" or "0-3", up to `end`. */
static bool parse_ranks(const char *text, const char *end, tpa_speedup *speedup, tpa_error *error)
{
    char *at;
    speedup->is_rank = true;
    speedup->first_rank = speedup->last_rank = strtoll(text, &at, 10);
    if (*at == '-' && isdigit((unsigned char)at[1]))
        speedup->last_rank = strtoll(at + 1, &at, 10);
    if (!isdigit((unsigned char)*text) || at != end || speedup->last_rank < speedup->first_rank)
        return tpa_fail(error, "rank: takes a number or a range, such as rank:3=1.2 or rank:0-3=1.2");
    return true;
}

static bool parse_speedup(tpa_arena *arena, const char *text, tpa_speedup *speedup, tpa_error *error)
{
    static const char *const kinds[] = {[TPA_MATCH_KERNEL] = "kernel:",
                                        [TPA_MATCH_CATEGORY] = "category:",
                                        [TPA_MATCH_OP] = "op:",
                                        [TPA_MATCH_MODULE] = "module:",
                                        [TPA_MATCH_PART] = "part:"};
    const char *equals = strrchr(text, '=');
    bool is_rank = tpa_starts_with(text, "rank:");
    tpa_match_kind kind = 0;
    while (!is_rank && kind < TPA_COUNT(kinds) && !tpa_starts_with(text, kinds[kind]))
        kind++;
    if (kind == TPA_COUNT(kinds) || !equals)
        return tpa_fail(error,
                        "it must read KIND:REGEX=FACTOR, where KIND is kernel, category, op, module or "
                        "part; or rank:N=FACTOR");
    char *end;
    *speedup = (tpa_speedup){text, kind, NULL, strtod(equals + 1, &end)};
    if (end[*end == 'x'] || !(speedup->factor >= 0.001 && speedup->factor <= 1e12))
        return tpa_fail(error, "the factor must be a number from 0.001 to 1e12; 2 is twice as fast");
    const char *subject = strchr(text, ':') + 1;
    if (is_rank)
        return parse_ranks(subject, equals, speedup, error);
    speedup->pattern = tpa_regex_new(tpa_copy_string(arena, subject, (size_t)(equals - subject)), error);
    return speedup->pattern != NULL;
}

static bool is_one_rank(const projecting *p, const tpa_recording *recording)
{
    TPA_EACH (speedup, p->request->speedups)
        if (speedup->is_rank)
            return false;
    size_t count = 0;
    TPA_EACH (trace, recording->traces)
        count += trace->rank < 0 || tpa_ranges_hold(&p->args->rank.ranges, trace->rank);
    return p->takes_one_file && count == 1;
}

static bool visit(void *context, const tpa_linked *linked, tpa_origin origin, tpa_error *error)
{
    projecting *p = context;
    if (!is_one_rank(p, linked->trace->recording))
        return tpa_run_projection_visit(p->of_run, linked, origin, error);
    p->of_one_rank = tpa_project(linked, origin, p->request, error);
    return p->of_one_rank != NULL;
}

static tpa_report *project(const arguments *args, const tpa_projection_options *request, tpa_error *error)
{
    tpa_run_files inputs = {0};
    if (!tpa_list_files(args->arena, &args->operands, &inputs, error))
        return NULL;
    projecting p = {args, request, inputs.files.count == 1, .of_run = tpa_run_projection_new(request)};
    tpa_rank_visitor visitor = {&p, visit, .skips_analyses = true};
    tpa_report *gathered = analyze_operands(args, tpa_project_schemas, &visitor, error);
    tpa_report *report = p.of_one_rank;
    if (!gathered) {
        tpa_report_free(report);
        report = NULL;
    } else if (report) {
        TPA_EACH (note, gathered->notes)
            TPA_NOTE(report, "%s", *note);
        TPA_EACH (filter, gathered->selection)
            tpa_report_set(report, &report->selection, filter->key, filter->value);
    } else {
        report = tpa_run_projection_finish(p.of_run, gathered, error);
    }
    tpa_report_free(gathered);
    tpa_run_projection_free(p.of_run);
    return report;
}

static int run(const arguments *args, tpa_error *error)
{
    tpa_projection_options request = {.output_tokens = args->output_tokens.value};
    bool parsed = true;
    for (size_t i = 0; parsed && i < args->speedups.count; i++) {
        TPA_PUSH(args->arena, request.speedups, (tpa_speedup){0});
        parsed = parse_speedup(args->arena, args->speedups.items[i], &TPA_LAST(request.speedups), error) ||
                 tpa_fail_in(error, "--speedup %s", args->speedups.items[i]);
    }
    tpa_report *report = parsed ? project(args, &request, error) : NULL;
    if (report)
        record_request(args, report);
    bool done = report && emit_report(args, report, error);
    tpa_report_free(report);
    TPA_EACH (speedup, request.speedups)
        tpa_regex_free(speedup->pattern);
    return done ? 0 : EXIT_TROUBLE;
}

const tpa_command project_command = {
    .position = 40,
    .name = "project",
    .bit = FOR_PROJECT,
    .operands = "TRACE...",
    .summary = "What faster kernels would do to step time, TTFT and ITL",
    .fewest = 1,
    .most = SIZE_MAX,
    .examples = "tpa project trace.json.gz --speedup category:attention=2\n"
                "tpa project serve.json.gz --speedup 'module:MLP=1.3' --output-tokens 256\n"
                "tpa project ranks/ --speedup category:communication=2 --speedup rank:3=1.1\n",
    .run = run,
};
