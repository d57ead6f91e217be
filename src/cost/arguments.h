/* The recorded inputs of one op, parsed. */
#ifndef TPA_COST_ARGUMENTS_H
#define TPA_COST_ARGUMENTS_H

#include "tpa/cost/cost.h"

enum { TPA_MAX_RANK = 16 };

/* In the order of PyTorch's type promotion. */
typedef enum { TPA_KIND_BOOL, TPA_KIND_INTEGER, TPA_KIND_FLOAT, TPA_KIND_COMPLEX } tpa_element_kind;

typedef struct {
    const char *spelling, *label;
    double size; /* NAN for an unknown type, so that every sum of bytes that needs it is unknown too */
    tpa_element_kind kind;
    tpa_dtype dtype;
    int code; /* PyTorch's ScalarType */
} tpa_element;

/* All of these return an element of unknown size rather than NULL. */
const tpa_element *tpa_element_spelled(const char *spelling);
const tpa_element *tpa_element_coded(double code);
const tpa_element *tpa_element_of_dtype(tpa_dtype dtype);
const tpa_element *tpa_element_in_kernel(const char *kernel, bool of_list);
/* FP8 or FP4 when a matrix kernel's name shows that it computes in them, else TPA_DTYPE_UNKNOWN. */
tpa_dtype tpa_narrow_dtype_in_kernel(const char *kernel);

typedef struct {
    int rank;
    double dims[TPA_MAX_RANK];
} tpa_shape;

/* The product of the dimensions from `first` up to `end`. */
double tpa_shape_product(const tpa_shape *shape, int first, int end);
double tpa_shape_count(const tpa_shape *shape);
/* The product of all dimensions but the last. */
double tpa_shape_rows(const tpa_shape *shape);
/* Counting from the last, which is 1. Missing leading dimensions are 1. */
double tpa_shape_from_end(const tpa_shape *shape, int place);
/* Widens `shape` to hold `other`. False when they do not broadcast. */
bool tpa_shape_broadcast(tpa_shape *shape, const tpa_shape *other);

typedef struct {
    bool is_tensor, is_list;
    tpa_shape shape; /* of a tensor, or of a list's first */
    size_t members;  /* of a list; 0 also when it was too long to be recorded */
    double count;    /* elements, over a whole list; 0 for what holds no tensor */
    double stored;   /* the same without those that a stride of 0 repeats */
    const tpa_element *element;
    const char *type, *value; /* as recorded, or "" */
} tpa_argument;

typedef TPA_VEC(tpa_argument) tpa_arguments;

/* False for malformed or absurd shapes. Only the name, kernel and extent of `op` may be left NULL. */
bool tpa_arguments_parse(tpa_arena *arena, const tpa_op_inputs *op, tpa_arguments *arguments);

/* The tensor that an aten::empty with these Concrete Inputs makes. False for one without elements. */
bool tpa_allocation_parse(tpa_arena *arena, const char *values, tpa_argument *tensor);

/* A number, or 0 and 1 for False and True. NAN when none was recorded. */
double tpa_argument_number(const tpa_argument *argument);
/* A list such as "[1, 2]", or a single number. False when none was recorded. */
bool tpa_argument_numbers(const tpa_argument *argument, tpa_shape *numbers);
/* One pass that reads it, and one that writes a tensor like it. */
double tpa_bytes_read(const tpa_argument *argument);
double tpa_bytes_written(const tpa_argument *argument);

#endif
