#include "tpa/cost/user_formulas.h"

#include "expression.h"
#include "formulas.h"
#include "tpa/base/regex.h"
#include "tpa/base/text.h"
#include "tpa/rules/csv.h"

#include <math.h>
#include <strings.h>

enum { OP, FLOP, BYTES, DTYPE, UNIT, COLUMN_COUNT };

static const char *const headings[COLUMN_COUNT] = {"op", "flop", "bytes", "dtype", "unit"};

static const tpa_csv_format formulas_format = {
    .columns = headings,
    .column_count = COLUMN_COUNT,
    .header_needs = {1U << OP, 1U << FLOP | 1U << BYTES},
    .free_text_column = -1,
    .header_hint = "the columns 'op', 'flop' and 'bytes'",
    .parentheses_group = true,
};

typedef enum { UNIT_UNSAID, UNIT_MATRIX, UNIT_VECTOR } compute_unit;

typedef struct {
    const char *place; /* "FILE, line N" */
    tpa_regex *pattern;
    tpa_expression *flop, *bytes; /* NULL for an empty cell */
    tpa_dtype dtype;
    compute_unit unit;
} user_formula;

struct tpa_user_formulas {
    tpa_arena *arena;
    tpa_calculator *calculator; /* NULL when there are no files */
    TPA_VEC(user_formula) rows;
    tpa_digest digest;
};

static bool compile_cell(tpa_calculator *calculator, const char *const *cells, int column,
                         tpa_expression **expression, tpa_error *error)
{
    if (!*cells[column])
        return true;
    *expression = tpa_expression_compile(calculator, cells[column], error);
    return *expression || tpa_fail_in(error, "%s '%.200s'", headings[column], cells[column]);
}

static bool read_peak(const char *const *cells, user_formula *row, tpa_error *error)
{
    row->dtype = tpa_dtype_parse(cells[DTYPE]);
    if (*cells[DTYPE] && row->dtype == TPA_DTYPE_UNKNOWN)
        return tpa_fail(error, "dtype: '%.80s' is not a precision such as bf16 or fp8", cells[DTYPE]);
    if (strcasecmp(cells[UNIT], "matrix") == 0)
        row->unit = UNIT_MATRIX;
    else if (strcasecmp(cells[UNIT], "vector") == 0)
        row->unit = UNIT_VECTOR;
    else if (*cells[UNIT])
        return tpa_fail(error, "unit: '%.80s' is neither matrix nor vector", cells[UNIT]);
    return true;
}

static bool read_row(tpa_calculator *calculator, const char *const *cells, user_formula *row,
                     tpa_error *error)
{
    if (!*cells[OP])
        return tpa_fail(error, "the row names no op");
    if (!*cells[FLOP] && !*cells[BYTES])
        return tpa_fail(error, "the row gives neither flop nor bytes");
    if (!compile_cell(calculator, cells, FLOP, &row->flop, error) ||
        !compile_cell(calculator, cells, BYTES, &row->bytes, error) || !read_peak(cells, row, error))
        return false;
    row->pattern = tpa_regex_new(cells[OP], error);
    return row->pattern != NULL;
}

static bool load_file(tpa_user_formulas *formulas, const char *path, tpa_error *error)
{
    tpa_csv csv;
    if (!tpa_csv_load(formulas->arena, path, &formulas_format, &csv, error))
        return false;
    TPA_EACH (other, csv.others)
        if (other->resembles)
            return tpa_fail(error, "%s: the heading '%s' is unknown; did you mean '%s'?", path,
                            other->heading, other->resembles);
    TPA_EACH (cells, csv.rows) {
        user_formula row = {.place = tpa_format(formulas->arena, "%s, line %zu", path, cells->line)};
        if (!read_row(formulas->calculator, cells->cells, &row, error))
            return tpa_fail_in(error, "%s", row.place);
        TPA_PUSH(formulas->arena, formulas->rows, row);
    }
    formulas->digest.user = tpa_csv_digest(formulas->digest.user, &formulas_format, &csv);
    return true;
}

tpa_user_formulas *tpa_user_formulas_load(tpa_strings paths, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_user_formulas *formulas = TPA_NEW(arena, tpa_user_formulas, 1);
    formulas->arena = arena;
    if (!paths.count)
        return formulas;
    formulas->calculator = tpa_calculator_new(error);
    bool loaded = formulas->calculator != NULL;
    for (size_t i = 0; loaded && i < paths.count; i++)
        loaded = load_file(formulas, paths.items[i], error);
    if (loaded)
        return formulas;
    tpa_user_formulas_free(formulas);
    return NULL;
}

void tpa_user_formulas_free(tpa_user_formulas *formulas)
{
    if (!formulas)
        return;
    TPA_EACH (row, formulas->rows)
        tpa_regex_free(row->pattern);
    tpa_calculator_free(formulas->calculator);
    tpa_arena_free(formulas->arena);
}

tpa_digest tpa_user_formulas_digest(const tpa_user_formulas *formulas)
{
    return formulas->digest;
}

bool tpa_user_formula_find(const tpa_user_formulas *formulas, const char *op, uint32_t *number,
                           tpa_error *error)
{
    *number = 0;
    for (size_t i = 0; formulas && i < formulas->rows.count && !*number; i++) {
        bool found;
        if (!tpa_regex_search(formulas->rows.items[i].pattern, op, &found, error))
            return tpa_fail_in(error, "%s", formulas->rows.items[i].place);
        if (found)
            *number = (uint32_t)i + 1;
    }
    return true;
}

size_t tpa_user_formula_count(const tpa_user_formulas *formulas)
{
    return formulas ? formulas->rows.count : 0;
}

const char *tpa_user_formula_place(const tpa_user_formulas *formulas, uint32_t number)
{
    return formulas->rows.items[number - 1].place;
}

static bool evaluate(tpa_calculator *calculator, tpa_expression *expression, const tpa_arguments *inputs,
                     double *amount, tpa_error *error)
{
    *amount = NAN;
    if (!expression)
        return true;
    if (!tpa_expression_evaluate(calculator, expression, inputs, amount, error))
        return false;
    *amount = round(*amount);
    return !tpa_is_absurd_amount(*amount) || tpa_fail(error, "%g is negative or too large", *amount);
}

/* The precision of the first tensor that has one. */
static tpa_dtype leading_dtype(const tpa_arguments *inputs)
{
    TPA_EACH (input, *inputs)
        if (input->count > 0 && input->element->dtype != TPA_DTYPE_UNKNOWN)
            return input->element->dtype;
    return TPA_DTYPE_UNKNOWN;
}

/* No built-in op off the matrix units does more than 12 operations for each element of its inputs. */
static bool looks_like_gemm(double flop, const tpa_arguments *inputs)
{
    enum { MOST_VECTOR_FLOP_PER_ELEMENT = 16 };
    double elements = 0;
    TPA_EACH (input, *inputs)
        elements += input->count;
    return flop > MOST_VECTOR_FLOP_PER_ELEMENT * elements;
}

static bool apply(const tpa_user_formulas *formulas, const user_formula *row, const tpa_op_inputs *op,
                  const tpa_arguments *inputs, tpa_cost *cost, tpa_error *error)
{
    if (!evaluate(formulas->calculator, row->flop, inputs, &cost->flop, error))
        return tpa_fail_in(error, "flop");
    if (!evaluate(formulas->calculator, row->bytes, inputs, &cost->bytes, error))
        return tpa_fail_in(error, "bytes");
    cost->matrix = row->unit == UNIT_UNSAID ? looks_like_gemm(cost->flop, inputs) : row->unit == UNIT_MATRIX;
    cost->dtype = row->dtype;
    if (cost->dtype == TPA_DTYPE_UNKNOWN)
        cost->dtype = tpa_precision_run(op, leading_dtype(inputs), cost->matrix);
    return true;
}

bool tpa_user_formula_cost(const tpa_user_formulas *formulas, uint32_t number, const tpa_op_inputs *op,
                           tpa_cost *cost, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_arguments inputs = {0};
    *cost = (tpa_cost){0};
    bool known =
        !*op->dims || tpa_arguments_parse(arena, op, &inputs) || tpa_fail(error, "its shapes make no sense");
    known = known && apply(formulas, &formulas->rows.items[number - 1], op, &inputs, cost, error);
    if (!known)
        *cost = (tpa_cost){NAN, NAN};
    tpa_arena_free(arena);
    return known;
}
