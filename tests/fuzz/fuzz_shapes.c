/* An op's name and recorded inputs, one to a line, through the cost formulas and the namers. */
#include "support.h"

#include "tpa/cost/cost.h"
#include "tpa/rules/categories.h"

#include <math.h>

/* Each line gets a block of its own, so that the sanitizer sees a read past its end. */
static const char *next_line(tpa_arena *arena, const char **cursor)
{
    size_t length = strcspn(*cursor, "\n");
    const char *line = tpa_copy_string(arena, *cursor, length);
    *cursor += length + ((*cursor)[length] == '\n');
    return line;
}

static bool is_count_or_unknown(double amount)
{
    return isnan(amount) || (amount >= 0 && amount < 0x1p63 && amount == round(amount));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_text text = {.arena = arena};
    tpa_append_utf8(&text, tpa_copy_string(arena, (const char *)data, size), size);
    const char *cursor = text.data;

    tpa_op_inputs op = {.assumed_dtype = (tpa_dtype)(size % TPA_DTYPE_COUNT)};
    const char **fields[] = {&op.name, &op.dims, &op.types, &op.strides, &op.values, &op.kernel};
    for (size_t i = 0; i < TPA_COUNT(fields); i++)
        *fields[i] = next_line(arena, &cursor);
    tpa_attention_extent extent;
    if (*next_line(arena, &cursor) && tpa_attention_extent_of((tpa_length_sums){2, 8, 20, 32, 80},
                                                              (tpa_length_sums){3, 3, 90, 3, 90}, &extent))
        op.extent = &extent;

    tpa_cost cost;
    if (tpa_cost_of(&op, &cost)) {
        REQUIRE(is_count_or_unknown(cost.flop) && is_count_or_unknown(cost.bytes));
        REQUIRE(cost.m >= 0 && cost.n >= 0 && cost.k >= 0 && cost.dtype < TPA_DTYPE_COUNT);
    }
    REQUIRE(is_utf8(tpa_describe_shapes(arena, op.dims, op.types)));
    const char *short_name = tpa_short_name(arena, op.kernel);
    REQUIRE(is_utf8(short_name) && (*short_name || !*op.kernel));
    tpa_is_helper_kernel(op.kernel);
    tpa_arena_free(arena);
    return 0;
}
