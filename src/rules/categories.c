#include "tpa/rules/categories.h"

#include "tpa/base/assets.h"
#include "tpa/base/regex.h"
#include "tpa/base/text.h"
#include "tpa/rules/csv.h"

#include <strings.h>

#define BUILT_IN_FILE "kernel_categories.csv"

typedef struct {
    tpa_category category;
    const char *pattern, *source;
    size_t line;
    tpa_regex *regex;
} rule;

struct tpa_rules {
    tpa_arena *arena;
    TPA_VEC(rule) list;
    tpa_user_rows user_rows; /* the user's rules come first */
    tpa_digest digest;
};

static const tpa_category families[] = {
    {"gemm", TPA_FAMILY_GEMM},
    {"conv", TPA_FAMILY_CONV},
    {"attention", TPA_FAMILY_ATTENTION},
    {"linear_attention", TPA_FAMILY_ATTENTION},
    {"moe", TPA_FAMILY_MOE},
    {"normalization", TPA_FAMILY_NORMALIZATION},
    {"elementwise", TPA_FAMILY_ELEMENTWISE},
    {"softmax", TPA_FAMILY_ELEMENTWISE},
    {"reduction", TPA_FAMILY_ELEMENTWISE},
    {"quantization", TPA_FAMILY_ELEMENTWISE},
    {"indexing", TPA_FAMILY_ELEMENTWISE},
    {"embedding", TPA_FAMILY_ELEMENTWISE},
    {"pooling", TPA_FAMILY_ELEMENTWISE},
    {"optimizer", TPA_FAMILY_ELEMENTWISE},
    {"communication", TPA_FAMILY_COMMUNICATION},
    {"memory", TPA_FAMILY_MEMORY},
};

enum { CATEGORY, PATTERN };

static const tpa_csv_format rules_format = {
    .columns = (const char *const[]){"category", "pattern"},
    .column_count = 2,
    .header_needs = {1U << CATEGORY, 1U << PATTERN},
    .free_text_column = PATTERN,
    .header_hint = "the columns 'category' and 'pattern'",
};

static tpa_family family_named(const char *name)
{
    for (size_t i = 0; i < TPA_COUNT(families); i++)
        if (strcasecmp(name, families[i].name) == 0)
            return families[i].family;
    return TPA_FAMILY_OTHER;
}

static bool add_rules(tpa_rules *rules, const tpa_csv *csv, const char *source, tpa_error *error)
{
    for (size_t i = 0; i < csv->rows.count; i++) {
        const tpa_csv_row *row = &csv->rows.items[i];
        const char *name = row->cells[CATEGORY], *pattern = row->cells[PATTERN];
        if (!*name || !*pattern)
            return tpa_fail(error, "%s, line %zu: the rule has no %s", source, row->line,
                            *name ? "pattern" : "category");
        tpa_regex *regex = tpa_regex_new(pattern, error);
        if (!regex)
            return tpa_fail_in(error, "%s, line %zu", source, row->line);
        TPA_PUSH(rules->arena, rules->list,
                 (rule){{name, family_named(name)}, pattern, source, row->line, regex});
    }
    return true;
}

static bool load(tpa_rules *rules, tpa_strings paths, tpa_error *error)
{
    tpa_csv csv;
    TPA_EACH (path, paths) {
        if (!tpa_csv_load(rules->arena, *path, &rules_format, &csv, error) ||
            !add_rules(rules, &csv, tpa_format(rules->arena, "%s", *path), error))
            return false;
        rules->digest.user = tpa_csv_digest(rules->digest.user, &rules_format, &csv);
    }
    TPA_EACH (each, rules->list)
        TPA_PUSH(rules->arena, rules->user_rows, (tpa_user_row){each->source, each->line, each->pattern});
    if (!tpa_csv_parse(rules->arena, tpa_asset(BUILT_IN_FILE), BUILT_IN_FILE, &rules_format, &csv, error))
        return false;
    rules->digest.built_in = tpa_csv_digest(0, &rules_format, &csv);
    return add_rules(rules, &csv, BUILT_IN_FILE, error);
}

tpa_rules *tpa_rules_load_all(tpa_strings paths, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_rules *rules = TPA_NEW(arena, tpa_rules, 1);
    rules->arena = arena;
    if (load(rules, paths, error))
        return rules;
    tpa_rules_free(rules);
    return NULL;
}

tpa_rules *tpa_rules_load(const char *path, tpa_error *error)
{
    return tpa_rules_load_all((tpa_strings){&path, path != NULL}, error);
}

tpa_digest tpa_rules_digest(const tpa_rules *rules)
{
    return rules->digest;
}

void tpa_rules_free(tpa_rules *rules)
{
    if (!rules)
        return;
    TPA_EACH (each, rules->list)
        tpa_regex_free(each->regex);
    tpa_arena_free(rules->arena);
}

const tpa_user_rows *tpa_rules_user_rows(const tpa_rules *rules)
{
    return &rules->user_rows;
}

size_t tpa_rules_count(const tpa_rules *rules)
{
    return rules->list.count;
}

void tpa_rules_get(const tpa_rules *rules, size_t index, const char **category, const char **pattern)
{
    *category = rules->list.items[index].category.name;
    *pattern = rules->list.items[index].pattern;
}

/* Leaves `category` alone when none of the rules from `first` up to `end` matches. */
static bool first_match(const tpa_rules *rules, size_t first, size_t end, const char *name,
                        tpa_category *category, tpa_error *error)
{
    bool found = false;
    for (size_t i = first; i < end && !found; i++) {
        const rule *each = &rules->list.items[i];
        if (!tpa_regex_search(each->regex, name, &found, error))
            return tpa_fail_in(error, "%s, line %zu", each->source, each->line);
        if (found) {
            *category = each->category;
            tpa_mark_used(&rules->user_rows, i);
        }
    }
    return true;
}

bool tpa_categorize(const tpa_rules *rules, const char *name, bool is_transfer, tpa_category *category,
                    tpa_error *error)
{
    tpa_category own = {0};
    *category =
        is_transfer ? (tpa_category){"memory", TPA_FAMILY_MEMORY} : (tpa_category){"other", TPA_FAMILY_OTHER};
    if (!first_match(rules, 0, rules->user_rows.count, name, &own, error))
        return false;
    if (!is_transfer && !first_match(rules, rules->user_rows.count, rules->list.count, name, category, error))
        return false;
    if (own.name)
        category->name = own.name;
    if (own.family != TPA_FAMILY_OTHER)
        category->family = own.family;
    return true;
}

bool tpa_is_matrix_family(tpa_family family)
{
    return family == TPA_FAMILY_GEMM || family == TPA_FAMILY_CONV || family == TPA_FAMILY_ATTENTION ||
           family == TPA_FAMILY_MOE;
}

bool tpa_may_multiply(const char *name, tpa_family family)
{
    if (family != TPA_FAMILY_MOE)
        return family == TPA_FAMILY_OTHER || tpa_is_matrix_family(family);
    return TPA_CONTAINS(name, "gemm", "Gemm", "matmul_ogs", "bmm_", "fused_moe_kernel", "Marlin", "fmoe",
                        "Flatmm", "mega_moe", "batched_triton_kernel", "moe1_", "moe2_") &&
           !TPA_CONTAINS(name, "router_gemm", "gemm_starts", "computeStrides");
}

bool tpa_is_helper_kernel(const char *name)
{
    return TPA_CONTAINS(name, "splitKreduce", "PostGSU", "epilogue::impl::globalKernel", "nchwToNhwc",
                        "nhwcToNchw", "nhwcAddPadding", "tensorTransform", "convertTensor",
                        "scalePackedTensor", "OffsetsKernel", "init_device_workspace", "reduce_wgrad",
                        "generateWinogradTiles", "winograd_nonfused", "fft2d_", "flip_filter", "im2col",
                        "col2im", "Im2d2Col", "Col2Im", "batched_transpose", "transpose_NCHW",
                        "transpose_CNHW", "SubTensorOp", "fillBuffer", "copyBuffer", "FillFunctor",
                        "direct_copy_kernel", "splitkv_combine", "FwdCombine", "bwd_dot_do_o",
                        "bwd_convert_dq", "bwd_preprocess", "ll4mi_reduce", "reduce_segments");
}
