/* What all formulas use: an op's name as the tables know it, and its arguments by position. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <ctype.h>

/* Counts must fit an int64. */
#define MAX_AMOUNT 9e18

const tpa_argument *tpa_argument_at(const tpa_formula_call *call, int position)
{
    return (size_t)position < call->arguments.count ? &call->arguments.items[position] : &call->absent;
}

const tpa_argument *tpa_optional_arg(const tpa_formula_call *call, int position)
{
    return position ? tpa_argument_at(call, position) : &call->absent;
}

bool tpa_spatial_arg(const tpa_formula_call *call, int position, int count, tpa_shape *numbers)
{
    if (!tpa_argument_numbers(tpa_argument_at(call, position), numbers) ||
        (numbers->rank != 1 && numbers->rank != count))
        return false;
    while (numbers->rank < count)
        numbers->dims[numbers->rank++] = numbers->dims[0];
    for (int i = 0; i < count; i++)
        if (numbers->dims[i] < 0)
            return false;
    return true;
}

/* A trace does not name the overload, but the kind of one argument gives it away. */
static const struct overload {
    const char *name, *overload;
    int position;
    bool holds_tensor; /* else a number */
} overloads[] = {
    {"addmm", "addmm.dtype", 5},
    {"baddbmm", "baddbmm.dtype", 5},
    {"_flash_attention_forward", "_flash_attention_forward.quantized", 10, true},
    {"_scaled_dot_product_flash_attention", "_scaled_dot_product_flash_attention.quantized", 3, true},
    {"aiter::_groupnorm_run", "aiter::_groupnorm_run.out", 1, true},
};

static const char *overload_name(const tpa_formula_call *call)
{
    const struct overload *row = TPA_FIND_ROW(overloads, call->name);
    if (!row)
        return call->name;
    const tpa_argument *argument = tpa_argument_at(call, row->position);
    bool applies = row->holds_tensor ? argument->is_tensor : tpa_equal(argument->type, "Scalar");
    return applies ? row->overload : call->name;
}

static bool uses_tf32(const char *kernel)
{
    return TPA_CONTAINS(kernel, "tf32", "TF32", "tfloat32", "xf32", "tensorop", "s1688", "_S_MX_");
}

static bool is_in_place(const char *name)
{
    return tpa_ends_with(name, "_") && !tpa_ends_with(name, "__");
}

const char *tpa_plain_op_name(tpa_arena *arena, const char *name)
{
    if (tpa_starts_with(name, "aten::")) {
        name += strlen("aten::");
        return tpa_copy_string(arena, name, strlen(name) - is_in_place(name));
    }
    /* SGLang's shape profiler numbers the functions that it wraps. */
    if (tpa_starts_with(name, "sglang_profiler::")) {
        const char *number = strrchr(name, '_');
        bool is_numbered = !number[1 + strspn(number + 1, "0123456789")];
        return is_numbered ? tpa_copy_string(arena, name, (size_t)(number - name)) : name;
    }
    /* A bare lower-case name is a user's range, which must not pass for the aten op of that name. */
    bool may_be_known =
        strstr(name, "::") || tpa_starts_with(name, "triton_") || isupper((unsigned char)name[*name == '_']);
    return may_be_known ? name : "";
}

bool tpa_call_parse(tpa_arena *arena, const tpa_op_inputs *op, tpa_formula_call *call)
{
    *call = (tpa_formula_call){tpa_plain_op_name(arena, op->name), op, arena,
                               .absent = {.element = tpa_element_spelled(""), .type = "", .value = ""},
                               .in_place = is_in_place(op->name)};
    if (!*call->name || !tpa_arguments_parse(arena, op, &call->arguments))
        return false;
    call->name = overload_name(call);
    return true;
}

tpa_dtype tpa_precision_run(const tpa_op_inputs *op, tpa_dtype inputs, bool matrix)
{
    bool rounded =
        matrix && inputs == TPA_DTYPE_FP32 && (uses_tf32(op->kernel) || op->assumed_dtype == TPA_DTYPE_TF32);
    return rounded ? TPA_DTYPE_TF32 : inputs;
}

bool tpa_is_absurd_amount(double amount)
{
    return amount < 0 || amount > MAX_AMOUNT;
}
