#include "targets.h"

#include "tpa/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* No batch, context or group is larger, and all work then stays within what a time can hold. */
static const double largest_count = 1 << 24, largest_factor = 1 << 12;

typedef bool value_parser(const char *text, tpa_asked_target *asked, tpa_error *error);

static bool parse_count(const char *text, double *count, tpa_error *error)
{
    char *end;
    *count = (double)strtoll(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && *count >= 1 && *count <= largest_count) ||
           tpa_fail(error, "it must be a whole number from 1 to %.0f", largest_count);
}

static bool parse_gpu(const char *text, tpa_asked_target *asked, tpa_error *error)
{
    (void)error;
    asked->gpu = text;
    return true;
}

static bool parse_dtype(const char *text, tpa_asked_target *asked, tpa_error *error)
{
    asked->target.dtype = tpa_dtype_parse(text);
    return asked->target.dtype ||
           tpa_fail(error, "it must be fp64, fp32, tf32, fp16, bf16, fp8, int8 or fp4");
}

static bool parse_cache_dtype(const char *text, tpa_asked_target *asked, tpa_error *error)
{
    asked->target.cache_dtype = tpa_dtype_parse(text);
    return asked->target.cache_dtype >= TPA_DTYPE_FP16 ||
           tpa_fail(error, "it must be fp16, bf16, fp8, int8 or fp4");
}

static bool parse_batch(const char *text, tpa_asked_target *asked, tpa_error *error)
{
    if (tolower((unsigned char)*text) != 'x')
        return parse_count(text, &asked->target.batch, error) ||
               tpa_fail(error, "it must be a number of sequences up to %.0f, or a factor such as x4",
                        largest_count);
    char *end;
    double factor = asked->target.batch_factor = strtod(text + 1, &end);
    return (!*end && factor >= 1 / largest_factor && factor <= largest_factor) ||
           tpa_fail(error, "the factor must be a number from 1/%.0f to %.0f, as in x0.5", largest_factor,
                    largest_factor);
}

static bool parse_context(const char *text, tpa_asked_target *asked, tpa_error *error)
{
    return parse_count(text, &asked->target.context, error);
}

static bool parse_tp(const char *text, tpa_asked_target *asked, tpa_error *error)
{
    return parse_count(text, &asked->target.tp, error);
}

/* Each target so far becomes one for each of the values. */
static bool multiply(tpa_arena *arena, tpa_question *question, const char *name, tpa_strings values,
                     value_parser *parse, tpa_error *error)
{
    if (!values.count)
        return true;
    if (!question->targets.count)
        TPA_PUSH(arena, question->targets, (tpa_asked_target){0});
    if (question->targets.count * values.count > TPA_MOST_TARGETS)
        return tpa_fail(error, "the lists make more than %d scenarios", TPA_MOST_TARGETS);
    tpa_asked_targets before = question->targets;
    question->targets = (tpa_asked_targets){0};
    TPA_EACH (asked, before)
        TPA_EACH (value, values) {
            TPA_PUSH(arena, question->targets, *asked);
            if (!parse(*value, &TPA_LAST(question->targets), error))
                return tpa_fail_in(error, "--%s %.80s", name, *value);
        }
    return true;
}

bool parse_targets(const arguments *args, tpa_question *question, tpa_error *error)
{
    tpa_arena *arena = args->arena;
    return multiply(arena, question, "to-gpu", args->to_gpus, parse_gpu, error) &&
           multiply(arena, question, "to-dtype", args->to_dtypes, parse_dtype, error) &&
           multiply(arena, question, "to-cache-dtype", args->to_cache_dtypes, parse_cache_dtype, error) &&
           multiply(arena, question, "to-tp", args->to_tps, parse_tp, error) &&
           multiply(arena, question, "to-context", args->to_contexts, parse_context, error) &&
           multiply(arena, question, "to-batch", args->to_batches, parse_batch, error);
}

bool find_target_gpus(const tpa_datasheet *sheet, tpa_question *question, tpa_error *error)
{
    TPA_EACH (asked, question->targets)
        if (asked->gpu && !(asked->target.gpu = tpa_datasheet_find(sheet, asked->gpu, error)))
            return tpa_fail_in(error, "--to-gpu");
    return true;
}
