/* The counts in test_cost_flops.json are torch.utils.flop_counter's, under the conventions of
 * docs/roofline.md. */
#include "support.h"

#include "tpa/base/text.h"
#include "tpa/cost/cost.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>

static cJSON *load_cases(tpa_arena *arena)
{
    FILE *file = fopen(tpa_format(arena, "%.*sjson", (int)strlen(__FILE__) - 1, __FILE__), "r");
    assert_non_null(file);
    char *text = NULL;
    size_t capacity = 0;
    assert_true(getdelim(&text, &capacity, '\0', file) > 0);
    cJSON *cases = cJSON_Parse(text);
    free(text);
    fclose(file);
    assert_true(cJSON_GetArraySize(cases) > 0);
    return cases;
}

static char *arg(tpa_arena *arena, const cJSON *example, const char *key)
{
    char *json = cJSON_Print(cJSON_GetObjectItem(cJSON_GetObjectItem(example, "args"), key));
    char *copy = tpa_format(arena, "%s", json);
    cJSON_free(json);
    return copy;
}

static tpa_op_inputs inputs_of(tpa_arena *arena, const cJSON *example)
{
    return (tpa_op_inputs){cJSON_GetStringValue(cJSON_GetObjectItem(example, "name")),
                           arg(arena, example, "Input Dims"),
                           arg(arena, example, "Input type"),
                           arg(arena, example, "Input Strides"),
                           arg(arena, example, "Concrete Inputs"),
                           "work"};
}

TEST(counts_agree_with_pytorch)
{
    tpa_arena *arena = tpa_arena_new();
    cJSON *cases = load_cases(arena);
    for (const cJSON *example = cases->child; example; example = example->next) {
        const cJSON *flop = cJSON_GetObjectItem(example, "flop"),
                    *bytes = cJSON_GetObjectItem(example, "bytes");
        tpa_op_inputs op = inputs_of(arena, example);
        tpa_cost cost;
        if (!tpa_cost_of(&op, &cost) || cost.flop != flop->valuedouble ||
            (bytes && cost.bytes != bytes->valuedouble))
            fail_msg("%s %s: %.0f FLOP, %.0f bytes", op.name, op.dims, cost.flop, cost.bytes);
    }
    cJSON_Delete(cases);
    tpa_arena_free(arena);
}

TEST(text_cut_anywhere_is_safe)
{
    tpa_arena *arena = tpa_arena_new();
    cJSON *cases = load_cases(arena);
    for (const cJSON *example = cases->child; example; example = example->next) {
        tpa_op_inputs op = inputs_of(arena, example);
        const char **texts[] = {&op.dims, &op.types, &op.strides, &op.values};
        for (size_t i = 0; i < TPA_COUNT(texts); i++) {
            const char *whole = *texts[i];
            for (size_t length = 0; whole[length]; length++) {
                tpa_cost cost;
                *texts[i] = tpa_copy_string(arena, whole, length);
                assert_false(tpa_cost_of(&op, &cost) && texts[i] == &op.dims);
            }
            *texts[i] = whole;
        }
    }
    cJSON_Delete(cases);
    tpa_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_agree_with_pytorch),
        cmocka_unit_test(text_cut_anywhere_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
