/* One table of options drives parsing, help, the manual and completion. */
#ifndef TPA_CLI_OPTIONS_H
#define TPA_CLI_OPTIONS_H

#include "tpa/gather/gather.h"

typedef enum {
    FOR_ANALYZE = 1 << 0,
    FOR_DIFF = 1 << 1,
    FOR_COMPARE = 1 << 20,
    FOR_AUGMENT = 1 << 2,
    FOR_PROJECT = 1 << 3,
    FOR_CHECK = 1 << 4,
    FOR_MERGE = 1 << 5,
    FOR_DATASHEET = 1 << 6,
    FOR_CATEGORIES = 1 << 7,
    FOR_TABLES = 1 << 8,
    FOR_SHELL = 1 << 9,
    FOR_RECORD = 1 << 25,
    FOR_QUERY = 1 << 10,
    FOR_INSPECT = 1 << 11,
    FOR_TRAITS = 1 << 12,
    FOR_SLICE = 1 << 13,
    FOR_MODEL = 1 << 27,
    FOR_LISTS = FOR_MODEL | FOR_DATASHEET | FOR_CATEGORIES | FOR_TRAITS | FOR_TABLES,
} command_bit;

typedef struct {
    bool given;
    int64_t value;
} given_integer;

typedef struct {
    bool given;
    tpa_ranges ranges; /* in order, and apart */
    const char *word;  /* instead of numbers: "typical" or "slowest" */
} given_ranges;

typedef struct {
    bool given;
    double value;
} given_number;

typedef struct {
    tpa_strings captures;
    const char *model_config;
    given_integer tp;
} side_options;

typedef struct {
    tpa_arena *arena;
    const struct tpa_command *command;
    tpa_threads *pool;
    tpa_strings operands, outputs, tables, detail_types, speedups, fixes, labels;
    tpa_strings to_gpus, to_dtypes, to_cache_dtypes, to_batches, to_contexts, to_tps;
    tpa_strings categories, datasheets, curves, traits, formulas;
    const char *format, *sort, *annotation, *phase, *match, *gpu_model, *dtype, *fail_metric, *step_marker,
        *time;
    given_integer top, name_limit, instance, device, stream, threads, module_index, most_details, port,
        output_tokens;
    side_options shared, sides[2]; /* a diff's sides override what is shared */
    given_integer batch_tokens, context_length;
    given_ranges step, rank;
    const char *folder; /* this and the next two lines are tpa record's */
    given_integer skip, steps;
    bool stop;
    tpa_settings shaping_options; /* the filters and rules once more, by name and as they were typed */
    given_number parameters, fail_above, threshold;
    bool help, json, brief, force, strict, quiet, verbose, per_step, in_place, no_rocm_fix, critical_path,
        counters, model_info;
} arguments;

typedef enum {
    SWITCH,
    TEXT,
    TEXTS,
    NAMES,    /* like TEXTS, but also separated by commas */
    PATTERNS, /* one regex that matches what any of them does */
    PAIR,
    WORDS,   /* all up to the next option, or one that is separated by commas */
    COUNT,   /* from 1 */
    INTEGER, /* from 0 */
    RANGES,
    STEPS, /* ranges, or a word */
    NUMBER,
} option_kind;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that in which a row reads best
typedef struct {
    const char *name; /* NULL ends the table */
    char letter;
    option_kind kind;
    size_t offset; /* in arguments */
    unsigned commands;
    const char *value; /* "FILE", or choices such as "gpu|elapsed" */
    const char *help;
    bool is_single; /* a second value is an error; else it adds to the first, or for presentation replaces it
                     */
} option;

extern const option options[];

/* Whether it is a filter or a rule: one that changes the figures, and that every report takes. */
bool shapes_figures(const option *opt);

#endif
