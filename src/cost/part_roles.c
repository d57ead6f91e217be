#include "tpa/cost/part_roles.h"

#include "tpa/base/assets.h"
#include "tpa/base/regex.h"
#include "tpa/base/text.h"
#include "tpa/rules/csv.h"

#include <assert.h>
#include <pthread.h>

enum { SUBJECT, MEANING, CATEGORY, PATTERN, COLUMN_COUNT };

static const char *const role_names[TPA_ROLE_COUNT] = {
    [TPA_ROLE_GEMM] = "gemm",
    [TPA_ROLE_GEMM_HELPER] = "gemm_helper",
    [TPA_ROLE_ATTENTION] = "attention",
    [TPA_ROLE_ATTENTION_HELPER] = "attention_helper",
    [TPA_ROLE_ATTENTION_SETUP] = "attention_setup",
    [TPA_ROLE_CACHE_WRITE] = "cache_write",
    [TPA_ROLE_LINEAR_ATTENTION] = "linear_attention",
    [TPA_ROLE_ROUTING] = "routing",
    [TPA_ROLE_EXPERTS] = "experts",
    [TPA_ROLE_EXPERT_HELPER] = "expert_helper",
    [TPA_ROLE_NORM] = "norm",
    [TPA_ROLE_COMPILED_REDUCTION] = "compiled_reduction",
    [TPA_ROLE_ROPE] = "rope",
    [TPA_ROLE_ACTIVATION] = "activation",
    [TPA_ROLE_QUANTIZATION] = "quantization",
    [TPA_ROLE_GATHER] = "gather",
    [TPA_ROLE_CONVOLUTION] = "convolution",
    [TPA_ROLE_SOFTMAX] = "softmax",
    [TPA_ROLE_SELECTION] = "selection",
    [TPA_ROLE_SAMPLING] = "sampling",
    [TPA_ROLE_LOSS] = "loss",
    [TPA_ROLE_OPTIMIZER] = "optimizer",
    [TPA_ROLE_OTHER] = "other",
    [TPA_ROLE_COMMUNICATION] = "communication",
    [TPA_ROLE_ALL_REDUCE] = "all_reduce",
    [TPA_ROLE_ALL_REDUCE_NORM] = "all_reduce_norm",
    [TPA_ROLE_EXCHANGE] = "exchange",
};

static const struct {
    const char *name;
    double bits;
} formats[] = {{"nvfp4", TPA_NVFP4_BITS},
               {"mxfp4", TPA_MXFP4_BITS},
               {"fp8", 8},
               {"int8", 8},
               {"bf16", 16},
               {"fp16", 16},
               {"fp32", 32}};

typedef struct {
    const char **cells;
    tpa_regex *pattern;
} rule;

/* Loaded once, and kept as long as the program. */
static tpa_arena *arena;
static TPA_VEC(rule) rules;

static void load_rules(void)
{
    static const char *const columns[] = {"subject", "meaning", "category", "pattern"};
    static const tpa_csv_format format = {.columns = columns,
                                          .column_count = COLUMN_COUNT,
                                          .header_needs = {1U << SUBJECT, 1U << PATTERN},
                                          .free_text_column = PATTERN,
                                          .header_hint = "the columns 'subject' and 'pattern'"};
    tpa_error error;
    tpa_csv csv = {0};
    arena = tpa_arena_new();
    tpa_csv_parse(arena, tpa_asset("part_roles.csv"), "part_roles.csv", &format, &csv, &error);
    assert(csv.rows.count);
    TPA_EACH (row, csv.rows) {
        TPA_PUSH(arena, rules, (rule){row->cells, tpa_regex_new(row->cells[PATTERN], &error)});
        assert(TPA_LAST(rules).pattern);
    }
}

/* The first matching row's cells, or NULL. A NULL `category` passes every row's. */
static const char *const *find_rule(const char *subject, const char *name, const char *category)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_rules);
    TPA_EACH (candidate, rules) {
        const char *wanted = candidate->cells[CATEGORY];
        if (!tpa_equal(candidate->cells[SUBJECT], subject) ||
            (category && *wanted && !tpa_equal(wanted, category)))
            continue;
        /* A name so long that a pattern gives up on it has no role. */
        bool found = false;
        tpa_error ignored;
        if (tpa_regex_search(candidate->pattern, name, &found, &ignored) && found)
            return candidate->cells;
    }
    return NULL;
}

static tpa_kernel_role role_in(const char *const *cells)
{
    for (tpa_kernel_role role = 0; cells && role < TPA_ROLE_COUNT; role++)
        if (tpa_equal(role_names[role], cells[MEANING]))
            return role;
    assert(!cells);
    return TPA_ROLE_OTHER;
}

tpa_kernel_role tpa_role_of_kernel(const char *name, const char *category)
{
    return role_in(find_rule("kernel", name, category));
}

bool tpa_is_backward_kernel(const char *name)
{
    return find_rule("direction", name, NULL) != NULL;
}

tpa_kernel_role tpa_role_of_op(const char *name)
{
    return role_in(find_rule("op", name, NULL));
}

tpa_kernel_role tpa_role_of_module(const char *type)
{
    return role_in(find_rule("module", type, NULL));
}

tpa_part tpa_projection_named(const char *name)
{
    const char *const *cells = find_rule("projection", name, NULL);
    for (tpa_part part = 0; cells && part < TPA_PART_COUNT; part++)
        if (tpa_equal(tpa_part_name(part), cells[MEANING]))
            return part;
    assert(!cells);
    return TPA_NO_PART;
}

/* The row's third cell is the precision of the arithmetic. */
static tpa_shown_format format_in(const char *const *cells)
{
    if (!cells)
        return (tpa_shown_format){0};
    tpa_dtype compute = tpa_dtype_parse(cells[CATEGORY]);
    for (size_t i = 0; i < TPA_COUNT(formats); i++)
        if (tpa_equal(formats[i].name, cells[MEANING]))
            return (tpa_shown_format){{formats[i].bits, compute}, false};
    assert(tpa_equal(cells[MEANING], "packed"));
    return (tpa_shown_format){{TPA_INT4_BITS, compute}, true};
}

tpa_kernel_facts tpa_read_kernel_name(const char *name)
{
    return (tpa_kernel_facts){true, format_in(find_rule("weights", name, NULL)),
                              format_in(find_rule("cache", name, NULL)),
                              find_rule("grid", name, NULL) != NULL};
}

tpa_precision tpa_shown_precision(tpa_shown_format shown, tpa_precision assumed, tpa_precision plain)
{
    tpa_precision precision = shown.precision;
    if (!precision.bits)
        return assumed;
    /* The config may know how narrow packed weights are. If not, the narrowest usual width keeps the floor
     * true. */
    if (shown.is_packed && assumed.bits > 0 && assumed.bits < plain.bits)
        precision.bits = assumed.bits;
    if (!precision.compute)
        precision.compute = plain.compute;
    return precision;
}
