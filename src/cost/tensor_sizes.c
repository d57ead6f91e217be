#include "tpa/cost/tensor_sizes.h"

#include "arguments.h"

#include "tpa/base/text.h"

#include <math.h>

/* By the codes of PyTorch's ScalarType. */
static const char *const scalar_types[] = {"Byte",
                                           "Char",
                                           "Short",
                                           "Int",
                                           "Long",
                                           "Half",
                                           "Float",
                                           "Double",
                                           "ComplexHalf",
                                           "ComplexFloat",
                                           "ComplexDouble",
                                           "Bool",
                                           [15] = "BFloat16",
                                           [23] = "Float8_e5m2",
                                           "Float8_e4m3fn",
                                           "Float8_e5m2fnuz",
                                           "Float8_e4m3fnuz",
                                           "UInt16",
                                           "UInt32",
                                           "UInt64",
                                           [44] = "Float8_e8m0fnu",
                                           "Float4_e2m1fn_x2"};

double tpa_scalar_type_bytes(const char *name)
{
    for (size_t code = 0; code < TPA_COUNT(scalar_types); code++)
        if (tpa_equal(scalar_types[code], name))
            return tpa_element_coded((double)code)->size;
    return NAN;
}

tpa_tensor_sizes tpa_measure_tensors(const char *dims, const char *types)
{
    tpa_tensor_sizes sizes = {0, NAN, NAN, NULL};
    tpa_arena *arena = tpa_arena_new();
    tpa_op_inputs op = {.dims = dims, .types = types, .strides = "", .values = ""};
    tpa_arguments arguments = {0};
    if (!tpa_arguments_parse(arena, &op, &arguments))
        arguments.count = 0;
    TPA_EACH (argument, arguments) {
        if (!argument->is_tensor && !argument->members)
            continue;
        double bytes = argument->count * argument->element->size;
        sizes.largest_bytes = fmax(sizes.largest_bytes, bytes);
        for (int i = 0; argument->shape.rank > 2 && i < 2; i++) {
            sizes.last_matrix[i] = tpa_shape_from_end(&argument->shape, 2 - i);
            sizes.first_matrix[i] = sizes.first_matrix[i] > 0 ? sizes.first_matrix[i] : sizes.last_matrix[i];
        }
        if (sizes.count++)
            continue;
        sizes.first_bytes = bytes;
        int code = argument->element->code;
        if (code >= 0 && (size_t)code < TPA_COUNT(scalar_types))
            sizes.scalar_type = scalar_types[code];
    }
    tpa_arena_free(arena);
    return sizes;
}
