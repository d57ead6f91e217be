/* Every option, and the commands that take it. */
#include "options.h"

enum {
    REPORTS = FOR_ANALYZE | FOR_DIFF | FOR_PROJECT | FOR_CHECK | FOR_QUERY | FOR_INSPECT,
    REWRITES = FOR_AUGMENT | FOR_MERGE | FOR_SLICE,
    FILTERS = REPORTS | FOR_SLICE,
    LINKS = REPORTS | FOR_AUGMENT,
};

#define AT(field) offsetof(arguments, field)

const option options[] = {
    {"output", 'o', TEXTS, AT(outputs), REPORTS | FOR_LISTS, "FILE",
     "Write .xlsx, .html, .json, .md, .txt, .csv, from analyze .sqlite, or from inspect .py; DIR/ gets a CSV "
     "per table. "
     "Repeatable"},
    {"output", 'o', TEXTS, AT(outputs), REWRITES, "FILE",
     "Write the trace here, compressed if it ends in .gz; - is stdout"},
    {"in-place", 0, SWITCH, AT(in_place), FOR_AUGMENT, NULL, "Replace the trace, once the new one is whole"},
    {"force", 0, SWITCH, AT(force), REPORTS | FOR_LISTS | REWRITES, NULL,
     "Let -o replace a recording, or a file that is read-only or was edited"},
    {"format", 0, TEXT, AT(format), REPORTS | FOR_LISTS, "text|json|csv|md", "What goes to stdout"},
    {"json", 0, SWITCH, AT(json), REPORTS | FOR_LISTS, NULL, "Short for --format json"},
    {"table", 0, NAMES, AT(tables), REPORTS | FOR_TABLES | FOR_MODEL, "NAME",
     "Only these tables; tpa tables lists them. Repeatable"},
    {"top", 0, COUNT, AT(top), REPORTS | FOR_LISTS, "N",
     "At most N rows of each table, except budgets, whose rows must add up"},
    {"sort", 0, TEXT, AT(sort), REPORTS | FOR_LISTS, "COLUMN",
     "Order the tables that have this column by it, largest first"},
    {"name-limit", 0, COUNT, AT(name_limit), REPORTS | FOR_LISTS, "N",
     "Cut names in text at N characters, whatever the terminal's width"},

    {"step", 0, STEPS, AT(step), FILTERS | FOR_AUGMENT, "N[-M]",
     "Only these steps, or the typical or the slowest one, with all that they launched. Repeatable"},
    {"annotation", 0, TEXT, AT(annotation), FILTERS | FOR_AUGMENT, "TEXT",
     "Likewise, the annotations whose name holds TEXT", .is_single = true},
    {"instance", 0, INTEGER, AT(instance), FILTERS | FOR_AUGMENT, "N",
     "Only the Nth of those annotations, from 0", .is_single = true},
    {"phase", 0, TEXT, AT(phase), FILTERS, "prefill|decode|mixed|forward|backward|optimizer",
     "Only this phase", .is_single = true},
    {"rank", 0, RANGES, AT(rank), FILTERS, "N[-M]", "Only these ranks. Repeatable"},
    {"device", 0, INTEGER, AT(device), FILTERS, "N", "Only this device's GPU events", .is_single = true},
    {"stream", 0, INTEGER, AT(stream), FILTERS, "N", "Only this stream's GPU events", .is_single = true},
    {"match", 0, PATTERNS, AT(match), FILTERS, "REGEX",
     "Only GPU events whose name matches, ignoring case. Repeatable"},

    {"time", 0, TEXT, AT(time), FOR_SLICE, "FROM-TO",
     "Only this time, from the trace's first event, such as 200ms-1.5s", .is_single = true},

    {"capture", 0, TEXTS, AT(shared.captures), LINKS, "FILE",
     "A trace of the graph capture, a folder of them, or an eager trace, to see inside replays"},
    {"capture-a", 0, TEXTS, AT(sides[0].captures), FOR_DIFF, "FILE", "Likewise, for A alone"},
    {"capture-b", 0, TEXTS, AT(sides[1].captures), FOR_DIFF, "FILE", "Likewise, for B alone"},
    {"model-config", 0, TEXT, AT(shared.model_config), LINKS, "FILE",
     "A Hugging Face config.json, or its folder: gives each part of the model its floor", .is_single = true},
    {"model-config-a", 0, TEXT, AT(sides[0].model_config), FOR_DIFF, "FILE", "Likewise, for A alone",
     .is_single = true},
    {"model-config-b", 0, TEXT, AT(sides[1].model_config), FOR_DIFF, "FILE", "Likewise, for B alone",
     .is_single = true},
    {"tp", 0, COUNT, AT(shared.tp), LINKS | FOR_MODEL, "N",
     "GPUs that share each layer (what the trace shows)", .is_single = true},
    {"tp-a", 0, COUNT, AT(sides[0].tp), FOR_DIFF, "N", "Likewise, for A alone", .is_single = true},
    {"tp-b", 0, COUNT, AT(sides[1].tp), FOR_DIFF, "N", "Likewise, for B alone", .is_single = true},
    {"batch-tokens", 0, COUNT, AT(batch_tokens), LINKS | FOR_MODEL, "N",
     "Tokens in one forward pass of one GPU, where the trace does not record them", .is_single = true},
    {"context-length", 0, COUNT, AT(context_length), LINKS | FOR_MODEL, "N",
     "Mean tokens per sequence, cached ones included, where the trace does not record them",
     .is_single = true},
    {"parameters", 0, NUMBER, AT(parameters), FOR_ANALYZE | FOR_DIFF | FOR_QUERY, "N",
     "The weights that a token uses, such as 8e9: with --batch-tokens, gives an MFU", .is_single = true},
    {"categories", 0, TEXTS, AT(categories), LINKS | FOR_CATEGORIES, "FILE",
     "A CSV of rules (category,pattern), tried before the built-in ones. Repeatable"},
    {"datasheet", 0, TEXTS, AT(datasheets), LINKS | FOR_MODEL | FOR_DATASHEET, "FILE",
     "A CSV of GPUs, tried before the built-in ones. Repeatable"},
    {"traits", 0, TEXTS, AT(traits), LINKS | FOR_SLICE | FOR_TRAITS, "FILE",
     "A CSV that says what names mean, like that of tpa traits. Repeatable"},
    {"formulas", 0, TEXTS, AT(formulas), LINKS, "FILE",
     "A CSV of FLOP and byte formulas (op,flop,bytes), tried before the built-in ones. Repeatable"},
    {"step-marker", 0, PATTERNS, AT(step_marker), LINKS | FOR_SLICE | FOR_TRAITS, "REGEX",
     "The annotations whose name matches are the steps"},
    {"gpu-model", 0, TEXT, AT(gpu_model), LINKS | FOR_MODEL | FOR_DATASHEET, "NAME",
     "Use this row of the datasheet", .is_single = true},
    {"dtype", 0, TEXT, AT(dtype), LINKS, "NAME",
     "The precision of inputs whose type the trace lacks, such as bf16", .is_single = true},

    {"detail-module", 0, NAMES, AT(detail_types), FOR_ANALYZE | FOR_DIFF, "TYPE",
     "Show a call of this module type kernel by kernel. Repeatable"},
    {"module-index", 0, INTEGER, AT(module_index), FOR_ANALYZE | FOR_DIFF, "N",
     "Show the instance named Type_N, not the median one"},
    {"max-detail-modules", 0, INTEGER, AT(most_details), FOR_ANALYZE, "N",
     "How many modules, or variants of each named type, to show (3; 0 is all)"},
    {"model-info", 0, SWITCH, AT(model_info), FOR_ANALYZE | FOR_DIFF, NULL,
     "Write the HTML page and serve it on 127.0.0.1"},
    {"port", 0, INTEGER, AT(port), FOR_ANALYZE | FOR_DIFF, "N",
     "The port for --model-info (8765; 0 picks a free one)"},

    {"labels", 0, PAIR, AT(labels), FOR_DIFF, "A B", "Names for the two sides"},
    {"per-step", 0, SWITCH, AT(per_step), FOR_DIFF, NULL, "Divide each side by its number of steps"},
    {"fail-above", 0, NUMBER, AT(fail_above), FOR_DIFF, "PCT",
     "Exit 1 when B's GPU time, or a kind of step, is more than PCT percent above A's"},
    {"fail-metric", 0, TEXT, AT(fail_metric), FOR_DIFF, "gpu|elapsed|step",
     "Let --fail-above compare this time alone", .is_single = true},
    {"speedup", 0, TEXTS, AT(speedups), FOR_PROJECT, "KIND:REGEX=FACTOR",
     "Make a kernel, category, op, module, part or rank:N[-M] FACTOR times as fast. Repeatable; the first "
     "match applies"},
    {"fix", 0, TEXTS, AT(fixes), FOR_PROJECT, "KIND",
     "Simulate the remedy of that kind of finding, or of all that are listed. Repeatable"},
    {"output-tokens", 0, COUNT, AT(output_tokens), FOR_PROJECT, "N",
     "Also give TTFT, ITL and the time for N output tokens"},
    {"threshold", 0, NUMBER, AT(threshold), FOR_CHECK, "SCORE", "Exit 1 below this score"},
    {"critical-path", 0, SWITCH, AT(critical_path), FOR_AUGMENT, NULL,
     "Mark the critical path, of --step or --annotation if given"},
    {"counters", 0, SWITCH, AT(counters), FOR_AUGMENT, NULL, "Add tracks of queue depth and copy bandwidth"},
    {"no-rocm-fix", 0, SWITCH, AT(no_rocm_fix), FOR_AUGMENT, NULL,
     "Do not add the flow start that ROCm omits for hipGraphLaunch"},
    {"no-rocm-fix", 0, SWITCH, AT(no_rocm_fix), FOR_ANALYZE, NULL,
     "Accepted and ignored: linking does not need those flows"},

    {"strict", 0, SWITCH, AT(strict), REPORTS | REWRITES, NULL, "Turn any warning into exit 2"},
    {"threads", 0, COUNT, AT(threads), REPORTS | REWRITES, "N", "Threads to use (all processors)"},
    {"quiet", 'q', SWITCH, AT(quiet), REPORTS | REWRITES | FOR_LISTS, NULL,
     "No progress or warnings, and with -o no text"},
    {"verbose", 'v', SWITCH, AT(verbose), REPORTS | REWRITES, NULL, "Say what was read and how long it took"},
    {"help", 'h', SWITCH, AT(help), ~0U, NULL, "Show this help"},
    {0},
};

bool shapes_figures(const option *opt)
{
    bool is_filter_or_rule = (opt->commands & FILTERS) == FILTERS || (opt->commands & LINKS) == LINKS;
    /* A merge neither selects nor links, so what it takes too is about running, like --threads. */
    return is_filter_or_rule && !(opt->commands & FOR_MERGE);
}
