/* Which matrices of which layers a quantised checkpoint means by a module's name or pattern.
 *
 * The config does not list its modules, so a pattern cannot be run against them. Instead each part of it
 * narrows down the matrices: "layers.3.mlp.experts.*.down_proj" is layer 3, feed-forward, experts, down. */
#include "config_fields.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#define M TPA_MATRICES
enum {
    MOST_VISITS = 1 << 21, /* of words and blocks; naming each matrix of each expert takes under a million */
    HEAD = M(COUNT),
    MOST_PATTERN_BYTES = 1024,
    MOST_ALTERNATIVES = 512, /* groups multiply; real patterns have a dozen or two */
};

static const struct {
    const char *meaning;
    uint32_t matrices;
} modules[] = {
    {"any_module", TPA_LAYER_MATRICES | HEAD},
    {"attention_module", TPA_ATTENTION_MATRICES},
    {"linear_module", M(LINEAR_INPUT) | M(LINEAR_OUTPUT)},
    {"mlp_module", TPA_FEED_FORWARD_MATRICES},
    {"experts_module", M(EXPERT_UP) | M(EXPERT_DOWN)},
    {"shared_module", M(SHARED_UP) | M(SHARED_DOWN)},
    {"up_module", M(MLP_UP) | M(EXPERT_UP) | M(SHARED_UP) | M(OTHER)},
    {"down_module", M(MLP_DOWN) | M(EXPERT_DOWN) | M(SHARED_DOWN)},
    {"query_module", M(QUERY)},
    {"indexed_query_module", M(QUERY) | M(INDEXER)},
    {"key_module", M(KEY_VALUE)},
    {"fused_module", M(QUERY) | M(KEY_VALUE)},
    {"query_down_module", M(QUERY_DOWN)},
    {"key_up_module", M(KEY_VALUE_UP)},
    {"fused_down_module", M(QUERY_DOWN) | M(KEY_VALUE)},
    {"indexer_module", M(INDEXER)},
    {"output_module", M(OUTPUT)},
    {"linear_input_module", M(LINEAR_INPUT)},
    {"linear_output_module", M(LINEAR_OUTPUT) | M(OUTPUT)},
    {"head_module", HEAD},
};

typedef struct {
    tpa_config *config;
    const tpa_config_fields *fields;
    tpa_precision precision;
    int alternatives_left;
} assignment;

/* None for a router, a norm, a vision tower and whatever else has no cost here. */
static uint32_t matrices_in(const tpa_config_fields *fields, const char *word)
{
    /* Where the MLP runs beside the experts, it does not hold them. */
    if (tpa_config_matches(fields, "shared_mlp_module", word) &&
        tpa_config_flag(fields, "mlp_is_shared", false))
        return TPA_FEED_FORWARD_MATRICES & ~(M(EXPERT_UP) | M(EXPERT_DOWN));
    for (size_t i = 0; i < TPA_COUNT(modules); i++)
        if (tpa_config_matches(fields, modules[i].meaning, word))
            return modules[i].matrices;
    return 0;
}

static void assign_block(const assignment *a, const tpa_config_block *block, uint32_t matrices)
{
    for (tpa_matrix matrix = 0; matrix < TPA_MATRIX_COUNT; matrix++)
        if ((matrices & block->matrices) >> matrix & 1)
            a->config->layers.items[block->layer].sizes->precisions[matrix] = a->precision;
}

static void assign_blocks(const assignment *a, const char *numbers, uint32_t matrices)
{
    char *end;
    size_t only = strtoul(numbers, &end, 10), count = a->fields->blocks.count;
    *a->fields->module_visits += *end ? count : 1;
    if (!*end && only < count)
        assign_block(a, &a->fields->blocks.items[only], matrices);
    for (size_t i = 0; *end && i < count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i);
        if (fnmatch(numbers, number, 0) == 0)
            assign_block(a, &a->fields->blocks.items[i], matrices);
    }
}

static void assign_glob(const assignment *a, const char *glob)
{
    tpa_arena *arena = a->fields->arena;
    uint32_t matrices = TPA_LAYER_MATRICES | HEAD;
    const char *numbers = NULL, *previous = glob;
    for (const char *at = glob; matrices && *(at += strspn(at, ".*")); at += strcspn(at, ".*")) {
        size_t length = strcspn(at, ".*");
        ++*a->fields->module_visits;
        if (!strchr("0123456789[?", *at)) {
            matrices &= matrices_in(a->fields, tpa_copy_string(arena, at, length));
            /* A projection straight inside the MLP is none of its experts'. */
            const char *pair = tpa_copy_string(arena, previous, (size_t)(at - previous) + length);
            if (!strchr(pair, '*') && tpa_config_matches(a->fields, "dense_module", pair) &&
                !tpa_config_flag(a->fields, "mlp_is_shared", false))
                matrices &= M(MLP_UP) | M(MLP_DOWN) | M(OTHER);
        } else if (!numbers && matrices & HEAD) { /* later numbers count experts */
            numbers = tpa_copy_string(arena, at, length + (at[length] == '*'));
        }
        previous = at;
    }
    if (matrices == HEAD)
        a->config->head_weights = a->precision;
    else if (matrices)
        assign_blocks(a, numbers ? numbers : "*", matrices);
}

/* Tries each choice of the innermost group, and at last those of the whole. */
static void assign_alternatives(assignment *a, const char *glob)
{
    const char *open = strrchr(glob, '('), *close = open ? strchr(open, ')') : NULL;
    const char *first = close ? open + 1 : glob, *end = close ? close : glob + strlen(glob);
    for (const char *at = first; at <= end && a->alternatives_left-- > 0; at++) {
        int length = (int)strcspn(at, close ? "|)" : "|");
        if (close)
            assign_alternatives(a, tpa_format(a->fields->arena, "%.*s%.*s%s", (int)(open - glob), glob,
                                              length, at, close + 1 + (close[1] == '?')));
        else if (length)
            assign_glob(a, tpa_copy_string(a->fields->arena, at, (size_t)length));
        at += length;
    }
}

static const char *regex_as_glob(tpa_arena *arena, const char *regex)
{
    static const char *const spellings[][2] = {{"\\.", "."},   {"[.]", "."},    {".*", "*"},  {".+", "*"},
                                               {"\\d+", "*"},  {"[0-9]+", "*"}, {"\\d", "?"}, {"(?:", "("},
                                               {"[^.]+", "*"}, {"^", ""},       {"$", ""}};
    tpa_text glob = {.arena = arena};
    while (*regex) {
        size_t i = 0;
        while (i < TPA_COUNT(spellings) && !tpa_starts_with(regex, spellings[i][0]))
            i++;
        bool is_respelt = i < TPA_COUNT(spellings);
        tpa_append(&glob, is_respelt ? spellings[i][1] : regex, is_respelt ? strlen(spellings[i][1]) : 1);
        regex += is_respelt ? strlen(spellings[i][0]) : 1;
    }
    return tpa_text_string(&glob);
}

void tpa_config_set_precision(tpa_config *config, const tpa_config_fields *fields, const char *modules_named,
                              tpa_precision precision)
{
    if (++*fields->module_visits > MOST_VISITS) {
        tpa_config_doubt(config, fields, "too many modules in quantization_config");
        return;
    }
    assignment a = {config, fields, precision, MOST_ALTERNATIVES};
    bool is_regex = tpa_starts_with(modules_named, "re:");
    const char *glob = is_regex ? regex_as_glob(fields->arena, modules_named + strlen("re:")) : modules_named;
    bool is_readable = strlen(glob) <= MOST_PATTERN_BYTES && !TPA_CONTAINS(glob, "(?", "\\", "{", "+");
    if (is_readable)
        assign_alternatives(&a, glob);
    if (!is_readable || a.alternatives_left < 0)
        tpa_config_doubt(config, fields, modules_named);
}
