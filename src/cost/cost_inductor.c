/* Inductor's Triton kernels. Nothing shows how much arithmetic one does, nor which arguments it writes. They
 * come in a fixed order, though: those both read and written, the inputs, the outputs, and then the sizes. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

/* Whether a tensor could be an output: it has an element for each point of the loops, or of the outer ones.
 */
static bool matches_loops(const tpa_formula_call *call, const tpa_argument *tensor)
{
    for (int end = (int)call->arguments.count; end > 0; end--) {
        double points = 1;
        for (int i = end - 1; i >= 0 && !tpa_argument_at(call, i)->is_tensor; i--) {
            points *= tpa_argument_number(tpa_argument_at(call, i));
            if (points == tensor->count)
                return true;
        }
    }
    return false;
}

/* With one tensor, the kernel either changes it or makes it from nothing. */
static bool changes_its_only_tensor(const char *name)
{
    const char *ops = strstr(name, "_fused_");
    bool names_an_op = ops && strpbrk(ops + strlen("_fused_"), "abcdefghijklmnopqrstuvwxyz");
    return names_an_op && !TPA_CONTAINS(ops, "zero", "ones", "full", "fill", "arange", "empty", "rand",
                                        "scalar_tensor", "_backward", "tril", "triu", "eye", "_pad", "_cat");
}

/* Whether the first tensor is written as well as read. That shows only where no other could be the output. */
static bool is_in_place(const tpa_formula_call *call, const tpa_argument *first, const tpa_argument *last)
{
    if (first == last)
        return changes_its_only_tensor(call->name);
    /* The result of a matmul comes in flat, while an output has the shape that it was viewed in. */
    if (last->count == first->count)
        return strstr(call->name, "_unsafe_view") && last->shape.rank == 2 && first->shape.rank > 2 &&
               !TPA_CONTAINS(call->name, "clone", "copy");
    if (last->count > first->count)
        return false;
    bool has_sizes = !isnan(tpa_argument_number(&TPA_LAST(call->arguments)));
    if (has_sizes)
        return matches_loops(call, first) && !matches_loops(call, last);
    return tpa_starts_with(call->name, "triton_poi_") && last->shape.rank == 1 && first->shape.rank > 1;
}

bool tpa_inductor_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    /* An indexed kernel is passed a whole table and touches a few rows. */
    if (!tpa_starts_with(call->name, "triton_") ||
        TPA_CONTAINS(call->name, "embedding", "index", "gather", "scatter"))
        return false;
    const tpa_argument *first = tpa_argument_at(call, 0), *last = first, *largest = &call->absent;
    double bytes = 0;
    TPA_EACH (argument, call->arguments) {
        bytes += tpa_bytes_read(argument);
        if (argument->is_tensor)
            last = argument;
        if (argument->count > largest->count)
            largest = argument;
    }
    if (largest->count == 0)
        return false;
    bool is_template = tpa_starts_with(call->name, "triton_tem_");
    if (!is_template && is_in_place(call, first, last))
        bytes += tpa_bytes_written(first);
    *cost = (tpa_cost){NAN, bytes, largest->element->dtype, .matrix = is_template, .approximate = true};
    return true;
}
