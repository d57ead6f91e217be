/* tpa project */
#include "emit.h"
#include "run.h"
#include "targets.h"

#include "tpa/advice/findings.h"
#include "tpa/project/project.h"

#include <ctype.h>
#include <stdlib.h>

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
    *speedup = (tpa_speedup){text, kind, .factor = strtod(equals + 1, &end)};
    if (end[*end == 'x'] || !(speedup->factor >= 0.001 && speedup->factor <= 1e12))
        return tpa_fail(error, "the factor must be a number from 0.001 to 1e12; 2 is twice as fast");
    const char *subject = strchr(text, ':') + 1;
    if (is_rank)
        return parse_ranks(subject, equals, speedup, error);
    speedup->subject = tpa_copy_string(arena, subject, (size_t)(equals - subject));
    speedup->pattern = tpa_regex_new(speedup->subject, error);
    return speedup->pattern != NULL;
}

static tpa_report *project(const arguments *args, tpa_question *question, tpa_error *error)
{
    tpa_report *gathered = ask_operands(args, tpa_project_schemas, question, error),
               *answer = question->answer;
    if (gathered && answer) {
        tpa_report_inherit(answer, gathered);
        TPA_EACH (note, gathered->notes)
            TPA_NOTE(answer, "%s", *note);
    } else {
        if (gathered)
            *error = question->error;
        tpa_report_free(answer);
        answer = NULL;
    }
    tpa_report_free(gathered);
    return answer;
}

static bool check_scenario(const arguments *args, const tpa_question *question, tpa_error *error)
{
    TPA_EACH (kind, args->fixes)
        if (!tpa_check_fix(*kind, error))
            return false;
    if (question->targets.count && (args->match || args->stream.given))
        return tpa_fail(error,
                        "the --to options move all kernels, so --match and --stream cannot go with them");
    if (args->gpu_model && !args->fixes.count && !question->targets.count)
        return tpa_fail(
            error, "--gpu-model has no effect here: it says which GPU was recorded, and only --fix and the "
                   "--to options need that; for another GPU, give --to-gpu");
    return true;
}

static int run(const arguments *args, tpa_error *error)
{
    tpa_question request = {.output_tokens = args->output_tokens.value};
    bool parsed = parse_targets(args, &request, error) && check_scenario(args, &request, error);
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
    .summary = "What a fix, another GPU, precision or batch would do to step time, TTFT and ITL",
    .fewest = 1,
    .most = SIZE_MAX,
    .examples =
        "tpa project trace.json.gz --fix all\n"
        "tpa project serve.json.gz --model-config Qwen3-8B/ --to-gpu h200-sxm,b200 --to-batch 32,128\n"
        "tpa project trace.json.gz --speedup category:attention=2\n"
        "tpa project serve.json.gz --speedup 'module:MLP=1.3' --output-tokens 256\n"
        "tpa project ranks/ --speedup category:communication=2 --speedup rank:3=1.1\n",
    .run = run,
};
