#include "expression.h"

#include "tpa/base/text.h"

#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"
#define OPERATORS "+-*/%<>=!(),"

/* Several times the longest sensible formula, and too short to nest past SQLite's limits on depth. */
enum { MAX_EXPRESSION_BYTES = 2000 };

struct tpa_calculator {
    tpa_arena *arena;
    sqlite3 *database;
    pthread_mutex_t lock;        /* guards the database and `inputs` */
    const tpa_arguments *inputs; /* of the op whose expression is running */
};

/* SQLite's own functions that an expression may call. */
static const char *const standard_functions[] = {"min", "max", "abs", "iif", "coalesce"};

static void fail_call(sqlite3_context *context, const char *format, double first, double second)
{
    char message[128];
    sqlite3_snprintf(sizeof message, message, format, first, second);
    sqlite3_result_error(context, message, -1);
}

/* The input that a function's first argument names. NULL, after failing the call, when there is none. */
static const tpa_argument *input_named(sqlite3_context *context, sqlite3_value *position)
{
    const tpa_calculator *calculator = sqlite3_user_data(context);
    double index = sqlite3_value_double(position), count = (double)calculator->inputs->count;
    if (index >= 0 && index < count && index == floor(index))
        return &calculator->inputs->items[(size_t)index];
    if (count == 0)
        sqlite3_result_error(context, "its inputs were not recorded; use record_shapes=True", -1);
    else
        fail_call(context, "there is no input %g: the op has %g, counted from 0", index, count);
    return NULL;
}

/* SQLite turns NAN into NULL, which makes the whole expression unknown unless coalesce() catches it. */
static void input_dim(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const tpa_argument *input = input_named(context, values[0]);
    if (!input)
        return;
    double axis = sqlite3_value_double(values[1]), from_start = axis < 0 ? axis + input->shape.rank : axis;
    if (from_start >= 0 && from_start < input->shape.rank && axis == floor(axis))
        sqlite3_result_double(context, input->shape.dims[(int)from_start]);
    else
        fail_call(context, "input %g has no axis %g", sqlite3_value_double(values[0]), axis);
}

static double input_elements(const tpa_argument *input)
{
    bool too_long_to_record = input->is_list && !input->members;
    return too_long_to_record ? NAN : input->count;
}

static double input_bytes(const tpa_argument *input)
{
    return isnan(input_elements(input)) ? NAN : tpa_bytes_read(input);
}

#define INPUT_FUNCTION(name, measure) \
    static void name(sqlite3_context *context, int count, sqlite3_value **values) \
    { \
        (void)count; \
        const tpa_argument *input = input_named(context, values[0]); \
        if (input) \
            sqlite3_result_double(context, measure(input)); \
    }

INPUT_FUNCTION(call_elements, input_elements)
INPUT_FUNCTION(call_bytes, input_bytes)
INPUT_FUNCTION(call_value, tpa_argument_number)

static const struct {
    const char *name;
    int argument_count;
    void (*call)(sqlite3_context *context, int count, sqlite3_value **values);
} input_functions[] = {{"dim", 2, input_dim},
                       {"elements", 1, call_elements},
                       {"bytes", 1, call_bytes},
                       {"value", 1, call_value}};

/* Present when SQLite was built with its mathematical functions, as it is by default. */
static const char *const math_functions[] = {"ceil", "floor", "sqrt", "pow", "log2"};

static bool is_word(const char *at, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(at, word, length) == 0;
}

static bool is_function(const char *at, size_t length)
{
    bool found = false;
    for (size_t i = 0; i < TPA_COUNT(input_functions); i++)
        found |= is_word(at, length, input_functions[i].name);
    for (size_t i = 0; i < TPA_COUNT(standard_functions); i++)
        found |= is_word(at, length, standard_functions[i]);
    for (size_t i = 0; i < TPA_COUNT(math_functions); i++)
        found |= is_word(at, length, math_functions[i]);
    return found;
}

/* Copies one token to `sql` and returns its length, or 0 for what is not arithmetic. Numbers become reals,
 * since SQL would make 1/2 zero. No keyword, quote or comment gets through, so nothing else can run. */
static size_t translate_token(const char *at, tpa_text *sql, tpa_error *error)
{
    size_t length = strspn(at, LETTERS DIGITS);
    if (isdigit((unsigned char)*at) || (*at == '.' && isdigit((unsigned char)at[1]))) {
        char *end;
        tpa_append_format(sql, " %.17e ", strtod(at, &end));
        return (size_t)(end - at);
    }
    if (length && !is_function(at, length))
        return tpa_fail(error,
                        "'%.*s' is unknown; an expression has numbers, + - * /, dim(input, axis), "
                        "elements(input), bytes(input) and value(input)",
                        (int)length, at);
    if (tpa_starts_with(at, "**") || *at == '^')
        return tpa_fail(error, "write a power as pow(x, y)");
    if (tpa_starts_with(at, "//"))
        return tpa_fail(error, "write a whole quotient as floor(x / y)");
    if (!length && !strchr(OPERATORS, *at) && !isspace((unsigned char)*at))
        return tpa_fail(error, "'%.*s' is not arithmetic", tpa_utf8_length(at), at);
    length = length ? length : 1;
    tpa_append(sql, at, length);
    /* "--" and its like would start a comment. */
    if (*at == '-' || *at == '/')
        tpa_append_string(sql, " ");
    return length;
}

/* A product that is being translated, at one depth of parentheses. */
typedef struct {
    size_t start;       /* in the SQL */
    bool is_in_divisor; /* of a remainder, whose call is still open */
} term;

static void end_divisor(term *own, tpa_text *sql)
{
    tpa_append_string(sql, own->is_in_divisor ? ")" : "");
    own->is_in_divisor = false;
}

/* SQL's % cuts both sides to integers, so the product so far becomes the first argument of mod(). */
static void begin_remainder(term *own, tpa_text *sql)
{
    static const char call[] = " mod(";
    size_t length = sql->length - own->start;
    tpa_append_string(sql, call);
    memmove(sql->data + own->start + strlen(call), sql->data + own->start, length);
    memcpy(sql->data + own->start, call, sizeof call - 1);
    tpa_append_string(sql, ",");
    own->is_in_divisor = true;
}

static bool translate(const char *text, tpa_text *sql, tpa_error *error)
{
    if (strlen(text) > MAX_EXPRESSION_BYTES)
        return tpa_fail(error, "the expression is longer than %d characters", MAX_EXPRESSION_BYTES);
    tpa_append_string(sql, "SELECT (");
    term terms[MAX_EXPRESSION_BYTES + 1] = {{sql->length}}, *own = terms;
    bool follows_operand = false;
    for (const char *at = text; *at;) {
        if (*at == ',' && own == terms)
            return tpa_fail(error, "a comma stands outside any function; write a fraction as 0.5");
        if (*at == ')' && own == terms)
            return tpa_fail(error, "the parentheses do not pair up");
        bool is_sign = !follows_operand && (*at == '+' || *at == '-');
        bool ends_term = !is_sign && strchr("+-<>=!,", *at);
        if (ends_term || strchr("*/%)", *at))
            end_divisor(own, sql);
        size_t length = 1;
        if (*at == '%' && follows_operand)
            begin_remainder(own, sql);
        else if (!(length = translate_token(at, sql, error)))
            return false;
        own += (*at == '(') - (*at == ')');
        if (ends_term || *at == '(')
            *own = (term){sql->length};
        if (!isspace((unsigned char)*at))
            follows_operand = *at == ')' || !strchr(OPERATORS, *at);
        at += length;
    }
    end_divisor(own, sql);
    tpa_append_string(sql, ")");
    return own == terms || tpa_fail(error, "the parentheses do not pair up");
}

tpa_calculator *tpa_calculator_new(tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_calculator *calculator = TPA_NEW(arena, tpa_calculator, 1);
    calculator->arena = arena;
    pthread_mutex_init(&calculator->lock, NULL);
    int status = sqlite3_open_v2(":memory:", &calculator->database, SQLITE_OPEN_READONLY, NULL);
    for (size_t i = 0; i < TPA_COUNT(input_functions) && status == SQLITE_OK; i++)
        status = sqlite3_create_function(calculator->database, input_functions[i].name,
                                         input_functions[i].argument_count, SQLITE_UTF8, calculator,
                                         input_functions[i].call, NULL, NULL);
    if (status == SQLITE_OK)
        return calculator;
    tpa_fail(error, "cannot start SQLite: %s", sqlite3_errstr(status));
    tpa_calculator_free(calculator);
    return NULL;
}

void tpa_calculator_free(tpa_calculator *calculator)
{
    if (!calculator)
        return;
    while (calculator->database && sqlite3_next_stmt(calculator->database, NULL))
        sqlite3_finalize(sqlite3_next_stmt(calculator->database, NULL));
    sqlite3_close(calculator->database);
    pthread_mutex_destroy(&calculator->lock);
    tpa_arena_free(calculator->arena);
}

tpa_expression *tpa_expression_compile(tpa_calculator *calculator, const char *text, tpa_error *error)
{
    tpa_text sql = {.arena = calculator->arena};
    sqlite3_stmt *statement = NULL;
    if (translate(text, &sql, error) &&
        sqlite3_prepare_v2(calculator->database, sql.data, -1, &statement, NULL) != SQLITE_OK)
        tpa_fail(error, "%s", sqlite3_errmsg(calculator->database));
    tpa_release(sql.data);
    return statement;
}

bool tpa_expression_evaluate(tpa_calculator *calculator, tpa_expression *expression,
                             const tpa_arguments *inputs, double *result, tpa_error *error)
{
    pthread_mutex_lock(&calculator->lock);
    calculator->inputs = inputs;
    bool known = false;
    if (sqlite3_step(expression) != SQLITE_ROW)
        tpa_fail(error, "%s", sqlite3_errmsg(calculator->database));
    else if (sqlite3_column_type(expression, 0) == SQLITE_NULL)
        tpa_fail(error, "it divides by zero, or reads a value or type that the trace does not record");
    else
        known = true;
    *result = known ? sqlite3_column_double(expression, 0) : NAN;
    sqlite3_reset(expression);
    pthread_mutex_unlock(&calculator->lock);
    return known;
}
