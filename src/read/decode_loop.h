/* The decoder's inner loop. The including file defines DECODE, the function's name, and first provides
 *
 *   bool matches(const tpa_layout_step *, const char *at)   the step's text stands at `at`
 *   const char *plain_end(const char *at)            the first quote, backslash, control or non-ASCII byte
 *   tpa_digit_stops digit_stops(const char *at)
 *   uint64_t digits_value(const char *at, size_t count)   of 1 to 16 digits
 *   const char *bracket_end(const char *at)          the byte after the matching `]`, strings or not; or NULL
 *   const char *next_brace(const char *at)           the first `}`, in a string or not; or NULL
 */
#include "tpa/read/scan.h"

/* The digits of a whole part that needs no further check, else 0. */
static inline size_t simple_digits(const char *at)
{
    size_t count = digit_stops(at).first;
    return count > TPA_MOST_SIMPLE_DIGITS || (*at == '0' && count > 1) ? 0 : count;
}

static inline bool ends_number(char c)
{
    return c == ',' || c == '\n' || c == '}' || c == '\r';
}

static inline const char *skip_value(const char *at)
{
    if (*at == '"') {
        const char *end = plain_end(at + 1);
        if (*end == '"')
            return end + 1;
    } else {
        size_t count = simple_digits(at);
        if (count && ends_number(at[count]))
            return at + count;
    }
    return tpa_json_skip(at, 2);
}

static inline const char *read_integer(const char *at, tpa_meaning meaning, tpa_record *record)
{
    bool negative = *at == '-';
    const char *digits = at + negative;
    size_t count = simple_digits(digits);
    if (!count || !ends_number(digits[count]))
        return tpa_decode_any_number(at, meaning, record);
    int64_t size = (int64_t)digits_value(digits, count);
    record->numbers[meaning.index] = negative ? -size : size;
    record->present |= 1U << meaning.index;
    return digits + count;
}

static inline uint64_t time_value(const char *at, size_t count, size_t decimals)
{
    static const uint16_t scales[TPA_TIME_DECIMALS + 1] = {1000, 100, 10, 1};
    uint64_t ns = digits_value(at, count) * scales[0];
    return decimals ? ns + digits_value(at + count + 1, decimals) * scales[decimals] : ns;
}

static inline const char *read_time(const char *at, tpa_meaning meaning, tpa_record *record)
{
    tpa_digit_stops stops = digit_stops(at);
    size_t count = simple_digits(at), decimals = at[count] == '.' ? stops.second - count - 1 : 0;
    const char *end = at + (decimals ? stops.second : count);
    if (!count || decimals > TPA_TIME_DECIMALS || !ends_number(*end))
        return tpa_decode_any_number(at, meaning, record);
    uint64_t ns = time_value(at, count, decimals);
    if (ns > INT64_MAX)
        return tpa_decode_any_number(at, meaning, record);
    record->numbers[meaning.index] = (int64_t)ns;
    record->present |= 1U << meaning.index;
    return end;
}

static inline const char *read_arg(tpa_names *names, const char *at, uint32_t *id)
{
    /* Counting brackets is only a guess at a list's end, but one that was met before is proven. */
    const char *end = *at == '[' ? bracket_end(at) : NULL;
    if (end && tpa_names_recall(names, tpa_slice_between(at, end), id))
        return end;
    end = skip_value(at);
    if (end)
        *id = tpa_names_value(names, tpa_slice_between(at, end));
    return end;
}

/* Guesses that a run reaches to the end of the args, short of a last number, which tends to be a serial one.
 * Returns where it ends, or NULL when there is none. */
static inline const char *read_arg_run(tpa_decoder *decoder, tpa_layout_step *step, const char *at,
                                       tpa_record *record)
{
    const char *end = next_brace(at);
    if (!end)
        return NULL;
    while (end > at && tpa_is_blank(end[-1]))
        end--;
    if (end[-1] >= '0' && end[-1] <= '9')
        end = memrchr(at, ',', (size_t)(end - at));
    return end && tpa_decode_arg_run(decoder, step, tpa_slice_between(at, end), record) ? end : NULL;
}

static inline const char *read_args(tpa_decoder *decoder, tpa_layout_step *step, const char *at,
                                    tpa_record *record)
{
    if (!record->has_args) {
        record->has_args = true;
        const char *end = step->starts_no_run ? NULL : read_arg_run(decoder, step, at, record);
        if (end)
            return end;
        record->args = (tpa_args){0};
    }
    record->args_id = 0;
    return read_arg(decoder->names, at, &record->args.text[step->meaning.index]);
}

static inline void read_folds(const tpa_layout_step *step, const char *at, tpa_record *record)
{
    for (const tpa_fold *fold = step->folds, *end = fold + step->fold_count; fold < end; fold++) {
        uint8_t index = fold->meaning.index;
        if (fold->meaning.action == TPA_READ_WORD) {
            record->words[index] = (tpa_slice){at + fold->offset, fold->length};
            continue;
        }
        record->numbers[index] = (int64_t)(fold->meaning.action == TPA_READ_TIME
                                               ? time_value(at + fold->offset, fold->length, fold->decimals)
                                               : digits_value(at + fold->offset, fold->length));
        record->present |= 1U << index;
    }
}

/* The step at `at`, when it is not the one that followed `before` last time. NULL for invalid JSON. */
static tpa_layout_step *find_step(tpa_decoder *decoder, tpa_layout_step *before, const char *at)
{
    tpa_layout_step *parent = before->depth ? before : decoder->roots, *step = parent->child;
    while (step && !matches(step, at))
        step = step->sibling;
    before->likely = step;
    return step ? step : tpa_decoder_learn(decoder, parent, at);
}

const char *DECODE(tpa_decoder *decoder, const char *at, tpa_record *record)
{
    if (decoder->step_count == TPA_MOST_STEPS || --decoder->events_left == 0)
        tpa_decoder_forget(decoder);
    record->present = record->args_id = 0;
    record->has_args = record->has_own_args = false;
#pragma GCC unroll 8
    for (int word = 0; word < TPA_WORD_COUNT; word++)
        record->words[word] = (tpa_slice){"", 0};

    for (tpa_layout_step *before = decoder->last_end, *step; at; before = step) {
        step = before->likely;
        if (__builtin_expect(!step || !matches(step, at), 0) && !(step = find_step(decoder, before, at)))
            return NULL;
        read_folds(step, at, record);
        at += step->length;
        tpa_meaning meaning = step->meaning;
        if (meaning.action == TPA_READ_END) {
            decoder->last_end = step;
            record->ends_in_args = before->depth == 2;
            return at;
        }
        if (__builtin_expect(*at <= ' ', 0))
            at = tpa_skip_blanks(at);

        const char *value = at;
        if (meaning.action == TPA_READ_WORD) {
            at = skip_value(value);
            record->words[meaning.index] = tpa_slice_between(value, at ? at : value);
        } else if (meaning.action == TPA_READ_TIME) {
            at = read_time(value, meaning, record);
        } else if (meaning.action == TPA_READ_INTEGER) {
            at = read_integer(value, meaning, record);
        } else if (meaning.action == TPA_READ_ARG) {
            at = read_args(decoder, step, value, record);
        } else {
            record->has_own_args |= meaning.action == TPA_READ_OWN_ARG;
            at = skip_value(value);
        }
    }
    return NULL;
}
