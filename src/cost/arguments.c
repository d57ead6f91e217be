#include "arguments.h"

#include "tpa/base/json_tree.h"
#include "tpa/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* Up to here a double counts exactly, and no real tensor comes near. */
#define MAX_ELEMENTS 0x1p53

/* The tree of an array, which the caller deletes; NULL for anything else. */
static cJSON *parse_array(const char *text)
{
    cJSON *tree = *text ? tpa_parse_json(text, strlen(text), NULL) : NULL;
    if (cJSON_IsArray(tree))
        return tree;
    cJSON_Delete(tree);
    return NULL;
}

static bool read_whole_numbers(const cJSON *array, tpa_shape *numbers)
{
    numbers->rank = 0;
    if (!cJSON_IsArray(array))
        return false;
    for (const cJSON *item = array->child; item; item = item->next) {
        if (numbers->rank == TPA_MAX_RANK || !cJSON_IsNumber(item) ||
            item->valuedouble != floor(item->valuedouble))
            return false;
        numbers->dims[numbers->rank++] = item->valuedouble;
    }
    return true;
}

static bool add_tensor(const cJSON *dims, tpa_argument *argument)
{
    tpa_shape shape;
    if (!read_whole_numbers(dims, &shape))
        return false;
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] < 0 || shape.dims[i] > MAX_ELEMENTS)
            return false;
    if (!argument->members)
        argument->shape = shape;
    argument->count += tpa_shape_count(&shape);
    argument->stored = argument->count;
    return argument->count <= MAX_ELEMENTS;
}

static bool read_dims(const cJSON *dims, tpa_argument *argument)
{
    argument->is_list = cJSON_IsArray(dims) && cJSON_IsArray(dims->child);
    if (!argument->is_list)
        return add_tensor(dims, argument);
    for (const cJSON *member = dims->child; member; member = member->next, argument->members++)
        if (!add_tensor(member, argument))
            return false;
    return true;
}

/* Returns the item and moves on to the next; NULL past the end. */
static const cJSON *take_item(const cJSON **cursor)
{
    const cJSON *item = *cursor;
    *cursor = item ? item->next : NULL;
    return item;
}

/* PyTorch writes every value as a string. Other writers' numbers and truths are spelled the same way. */
static const char *text_of(tpa_arena *arena, const cJSON *item)
{
    if (cJSON_IsString(item))
        return tpa_format(arena, "%s", item->valuestring);
    if (cJSON_IsBool(item))
        return cJSON_IsTrue(item) ? "True" : "False";
    if (cJSON_IsNumber(item))
        return tpa_format(arena, "%.17g", item->valuedouble);
    tpa_shape numbers;
    if (!read_whole_numbers(item, &numbers))
        return "";
    tpa_text list = {.arena = arena};
    for (int i = 0; i < numbers.rank; i++)
        tpa_append_format(&list, "%s%.0f", i ? ", " : "", numbers.dims[i]);
    return tpa_format(arena, "[%s]", tpa_text_string(&list));
}

static void apply_strides(const cJSON *recorded, tpa_argument *tensor)
{
    tpa_shape strides;
    if (!read_whole_numbers(recorded, &strides) || strides.rank != tensor->shape.rank)
        return;
    for (int i = 0; i < strides.rank; i++)
        if (strides.dims[i] == 0 && tensor->shape.dims[i] > 0)
            tensor->stored /= tensor->shape.dims[i];
}

static void apply_type(const tpa_op_inputs *op, tpa_argument *argument)
{
    argument->element = tpa_element_spelled(argument->type);
    argument->is_list |= tpa_equal(argument->type, "TensorList");
    argument->is_tensor = !argument->is_list && (argument->shape.rank || !isnan(argument->element->size));
    if (!argument->is_tensor && !argument->members) {
        argument->count = argument->stored = 0;
    } else if (argument->is_list || !*argument->type) {
        /* A list's kernel is sure of the type. Elsewhere it only hints, and the user knows better. */
        const tpa_element *named = tpa_element_in_kernel(op->kernel ? op->kernel : "", argument->is_list);
        bool trusted = argument->is_list ? !isnan(named->size) : op->assumed_dtype == TPA_DTYPE_UNKNOWN;
        argument->element = trusted ? named : tpa_element_of_dtype(op->assumed_dtype);
    }
}

bool tpa_arguments_parse(tpa_arena *arena, const tpa_op_inputs *op, tpa_arguments *arguments)
{
    enum { DIMS, TYPES, STRIDES, VALUES, ARRAY_COUNT };
    const char *texts[ARRAY_COUNT] = {op->dims, op->types, op->strides, op->values};
    cJSON *arrays[ARRAY_COUNT];
    const cJSON *next[ARRAY_COUNT];
    for (int i = 0; i < ARRAY_COUNT; i++) {
        arrays[i] = parse_array(texts[i]);
        next[i] = arrays[i] ? arrays[i]->child : NULL;
    }
    *arguments = (tpa_arguments){0};
    bool valid = arrays[DIMS] != NULL;
    while (valid && next[DIMS]) {
        tpa_argument argument = {.type = text_of(arena, take_item(&next[TYPES])),
                                 .value = text_of(arena, take_item(&next[VALUES]))};
        const cJSON *strides = take_item(&next[STRIDES]);
        valid = read_dims(take_item(&next[DIMS]), &argument);
        apply_type(op, &argument);
        if (argument.is_tensor)
            apply_strides(strides, &argument);
        TPA_PUSH(arena, *arguments, argument);
    }
    for (int i = 0; i < ARRAY_COUNT; i++)
        cJSON_Delete(arrays[i]);
    return valid;
}

bool tpa_allocation_parse(tpa_arena *arena, const char *values, tpa_argument *tensor)
{
    cJSON *array = parse_array(values);
    const cJSON *next = array ? array->child : NULL;
    tpa_argument size = {.value = text_of(arena, take_item(&next))};
    tpa_argument code = {.value = text_of(arena, take_item(&next))};
    cJSON_Delete(array);
    *tensor = (tpa_argument){
        .is_tensor = true, .element = tpa_element_coded(tpa_argument_number(&code)), .type = "", .value = ""};
    if (!tpa_argument_numbers(&size, &tensor->shape))
        return false;
    tensor->count = tensor->stored = tpa_shape_count(&tensor->shape);
    return tensor->count > 0 && tensor->count <= MAX_ELEMENTS;
}

/* A value is text as Python prints it, which is not JSON: "True", "1.", "[True, False]". */
static bool read_python_number(const char **at, double *number)
{
    static const char *const truths[] = {"False", "True"};
    *at += strspn(*at, " ");
    for (int truth = 0; truth < 2; truth++)
        if (tpa_starts_with(*at, truths[truth])) {
            *at += strlen(truths[truth]);
            *number = truth;
            return true;
        }
    if (!isdigit((unsigned char)**at) && **at != '-')
        return false;
    char *end;
    *number = strtod(*at, &end);
    bool found = end != *at && isfinite(*number);
    *at = end;
    return found;
}

double tpa_argument_number(const tpa_argument *argument)
{
    const char *at = argument->value;
    double number;
    return read_python_number(&at, &number) && !*at ? number : NAN;
}

bool tpa_argument_numbers(const tpa_argument *argument, tpa_shape *numbers)
{
    const char *at = argument->value;
    if (*at != '[') {
        *numbers = (tpa_shape){1, {tpa_argument_number(argument)}};
        return numbers->dims[0] == floor(numbers->dims[0]);
    }
    numbers->rank = 0;
    for (at++; *at != ']'; at += strspn(at, ", ")) {
        double number;
        if (numbers->rank == TPA_MAX_RANK || !read_python_number(&at, &number) || number != floor(number))
            return false;
        numbers->dims[numbers->rank++] = number;
    }
    return true;
}

double tpa_bytes_read(const tpa_argument *argument)
{
    return argument->stored > 0 ? argument->stored * argument->element->size : 0;
}

double tpa_bytes_written(const tpa_argument *argument)
{
    return argument->count > 0 ? argument->count * argument->element->size : 0;
}

static void describe(tpa_text *text, const tpa_argument *argument)
{
    tpa_append_string(text, text->length ? " " : "");
    if (argument->is_list)
        tpa_append_format(text, "list%zu(", argument->members);
    else
        tpa_append_string(text, *argument->element->label ? argument->element->label : argument->type);
    tpa_append_string(text, "[");
    for (int i = 0; i < argument->shape.rank; i++)
        tpa_append_format(text, "%s%.0f", i ? "," : "", argument->shape.dims[i]);
    tpa_append_string(text, "]");
    if (argument->is_list)
        tpa_append_string(text, argument->members > 1 ? ",...)" : ")");
}

const char *tpa_describe_shapes(tpa_arena *arena, const char *dims, const char *types)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_text text = {.arena = arena};
    tpa_arguments arguments;
    const tpa_op_inputs op = {.dims = dims, .types = types, .strides = "", .values = ""};
    if (tpa_arguments_parse(scratch, &op, &arguments)) {
        TPA_EACH (argument, arguments)
            if (argument->is_tensor || argument->members)
                describe(&text, argument);
    } else {
        tpa_append_string(&text, dims);
    }
    tpa_arena_free(scratch);
    return tpa_text_string(&text);
}
