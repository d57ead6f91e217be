/* tpa inspect */
#include "console.h"
#include "emit.h"
#include "run.h"

#include "tpa/query/inspect.h"
#include "tpa/table/fields.h"

typedef struct {
    tpa_inspection *inspection;
    int64_t visits;
} visiting;

static bool visit(void *context, const tpa_linked *linked, tpa_origin origin, tpa_error *error)
{
    visiting *v = context;
    v->visits++;
    return tpa_inspect_rank(v->inspection, linked, origin.rank, error);
}

/* Reads the run into the inspection, and returns what is to be said of the run. NULL on failure. */
static tpa_report *read_run(const arguments *args, tpa_inspection *inspection, tpa_error *error)
{
    visiting v = {inspection};
    /* It is the analyses that say whether a config or a formula fits the trace, and what was assumed. */
    bool needs_analyses = args->shared.model_config || args->formulas.count;
    tpa_rank_visitor visitor = {&v, visit, .skips_analyses = !needs_analyses};
    tpa_report *whole = analyze_operands(args, tpa_inspect_schemas, &visitor, error);
    if (whole && v.visits < tpa_get(tpa_summary(whole), SUMMARY_RANK_COUNT)) {
        tpa_fail(error, "tpa inspect needs traces, and one input is a saved report");
        tpa_report_free(whole);
        return NULL;
    }
    return whole;
}

/* Moves the outputs that are scripts from `args` to `scripts`, and checks them. */
static bool take_scripts(arguments *args, tpa_strings *scripts, tpa_error *error)
{
    tpa_strings others = {0};
    TPA_EACH (path, args->outputs) {
        tpa_strings *list = tpa_ends_with(*path, ".py") ? scripts : &others;
        TPA_PUSH(args->arena, *list, *path);
    }
    args->outputs = others;
    tpa_run_files inputs = {0};
    if (scripts->count && !tpa_list_files(args->arena, &args->operands, &inputs, error))
        return false;
    TPA_EACH (path, *scripts)
        if (!check_output(args, &inputs, *path, error))
            return false;
    return true;
}

static bool emit_with_scripts(const arguments *args, tpa_inspection *inspection, tpa_report *report,
                              tpa_strings paths, tpa_error *error)
{
    const char *script = tpa_inspection_script(inspection, report, (size_t)args->top.value, error);
    if (!script)
        return tpa_fail_in(error, "%s", paths.items[0]);
    TPA_EACH (path, paths)
        if (!write_output(args->arena, *path, script, strlen(script), error))
            return false;
    bool prints_nothing = args->quiet && !args->outputs.count && !args->json && !args->format;
    if (prints_nothing)
        return report_warnings(args, report, error) && publish_outputs(error);
    return emit_report(args, report, error);
}

static int run(const arguments *args, tpa_error *error)
{
    arguments rest = *args;
    const char *pattern = rest.operands.items[--rest.operands.count];
    tpa_strings scripts = {0};
    if (!*pattern) {
        tpa_fail(error, "the pattern is empty: give the name of a kernel or op, or a part of it");
        return EXIT_TROUBLE;
    }
    if (!take_scripts(&rest, &scripts, error))
        return EXIT_TROUBLE;
    tpa_inspection *inspection = tpa_inspection_new(pattern);
    tpa_report *whole = read_run(&rest, inspection, error);
    tpa_report *report = whole ? tpa_inspection_report(inspection, whole, error) : NULL;
    bool is_done = report && (scripts.count ? emit_with_scripts(&rest, inspection, report, scripts, error)
                                            : emit_report(&rest, report, error));
    tpa_report_free(report);
    tpa_report_free(whole);
    tpa_inspection_free(inspection);
    return is_done ? 0 : EXIT_TROUBLE;
}

const tpa_command inspect_command = {
    .position = 80,
    .name = "inspect",
    .bit = FOR_INSPECT,
    .operands = "TRACE... PATTERN",
    .summary = "One kernel or op in depth; -o FILE.py writes a benchmark of it",
    .fewest = 2,
    .most = SIZE_MAX,
    .examples = "tpa inspect trace.json.gz flash_fwd\n"
                "tpa inspect trace.json.gz aten::mm -o bench.py\n",
    .run = run,
};
