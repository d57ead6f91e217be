/* Learning the layout of events. */
#include "decode.h"

/* Steps that may follow one step. They are tried in turn, so a longer list would cost more than parsing. */
enum { MOST_CHILDREN = 32 };
/* Past these, new steps get no folds, and so fit every value. That ends the learning where widths vary. */
enum { MOST_FOLDED_CHILDREN = 20, MOST_STEPS_TO_FOLD = TPA_MOST_STEPS / 2 };
/* Of the texts and args of runs, in each thread. Past it, further args are read one by one. */
enum { MOST_RUN_BYTES = 2 << 20 };

void tpa_decoder_forget(tpa_decoder *decoder)
{
    for (uint8_t depth = 0; depth < 3; depth++)
        decoder->roots[depth] = (tpa_layout_step){.depth = depth};
    decoder->last_end = decoder->roots;
    decoder->step_count = 0;
    decoder->events_left = TPA_EVENTS_PER_LAYOUT;
}

/* Reads `"key": ` into the decoder's key. Returns where the value starts. */
static const char *read_key(tpa_decoder *decoder, const char *at)
{
    const char *end = *at == '"' ? tpa_json_skip(at, 0) : NULL;
    if (!end)
        return NULL;
    tpa_text_clear(&decoder->key);
    tpa_json_text(&decoder->key, tpa_slice_between(at, end));
    end = tpa_skip_blanks(end);
    return *end == ':' ? tpa_skip_blanks(end + 1) : NULL;
}

/* Where a step leads. */
typedef struct {
    tpa_meaning meaning;
    uint8_t depth;
    bool keepable;
} layout_place;

/* Parses up to the next value or the event's end. A step that reaches `"args": ` without entering
 * an object would also match one that does, so it must not be kept. */
static const char *parse_step(tpa_decoder *decoder, const char *at, layout_place *place)
{
    for (bool opening = place->depth == 0;;) {
        at = tpa_skip_blanks(at);
        if (opening && *at != '{')
            return NULL;
        place->depth += opening;
        const char *next = opening ? tpa_skip_blanks(at + 1) : at;
        if (*next == '}') {
            at = next + 1;
            opening = false;
            place->meaning.action = TPA_READ_END;
            if (--place->depth == 0)
                return at;
            continue;
        }
        if (!opening && *at != ',')
            return NULL;
        if (!(at = read_key(decoder, tpa_skip_blanks(at + 1))))
            return NULL;
        place->keepable = place->depth == 2 || !tpa_equal(decoder->key.data, "args");
        opening = !place->keepable && *at == '{';
        if (!opening) {
            place->meaning = tpa_key_meaning(decoder->key.data, place->depth == 2);
            return at;
        }
        place->keepable = true;
    }
}

static const char digits[] = "0123456789";

/* The end of the value at `at` when a step may run across it, else NULL. Sets the fold's widths. */
static const char *foldable_end(const char *at, tpa_fold *fold)
{
    tpa_meaning meaning = fold->meaning;
    bool is_word = meaning.action == TPA_READ_WORD, is_unread = meaning.action == TPA_READ_NOTHING;
    if (*at == '"') {
        bool names_kind = is_word && (meaning.index == TPA_WORD_PHASE || meaning.index == TPA_WORD_CATEGORY);
        const char *end = names_kind || is_unread ? tpa_json_skip(at, 0) : NULL;
        fold->length = end ? (uint8_t)(end - at) : 0;
        return end;
    }
    size_t count = strspn(at, digits);
    if (!count || count > TPA_MOST_SIMPLE_DIGITS || (*at == '0' && count > 1))
        return NULL;
    fold->length = (uint8_t)count;
    if (meaning.action != TPA_READ_TIME)
        return is_word || is_unread || meaning.action == TPA_READ_INTEGER ? at + count : NULL;
    size_t decimals = at[count] == '.' ? strspn(at + count + 1, digits) : 0;
    fold->decimals = (uint8_t)decimals;
    bool may_overflow = count == TPA_MOST_SIMPLE_DIGITS && *at == '9';
    if (meaning.index != TPA_FIELD_START || decimals > TPA_TIME_DECIMALS || may_overflow)
        return NULL;
    return at + count + (decimals ? 1 + decimals : 0);
}

static void allow_range(tpa_layout_step *step, size_t offset, char lowest, char highest)
{
    step->lowest[offset] = (uint8_t)lowest;
    step->range[offset] = (uint8_t)(highest - lowest);
}

/* Lets any number of the same widths match in place of the fold's, short of a time too large for an int64. */
static void allow_digits(tpa_layout_step *step, tpa_fold fold)
{
    bool may_overflow = fold.meaning.action == TPA_READ_TIME && fold.length == TPA_MOST_SIMPLE_DIGITS;
    allow_range(step, fold.offset, fold.length > 1 ? '1' : '0', may_overflow ? '8' : '9');
    for (size_t i = 1; i <= (size_t)fold.length + fold.decimals; i++)
        if (i != fold.length)
            allow_range(step, fold.offset + i, '0', '9');
}

/* Lengthens the step, which starts at `start`, by the next value and the step after that, if they fit. */
static bool fold_next_value(tpa_decoder *decoder, tpa_layout_step *step, const char *start)
{
    if (step->meaning.action == TPA_READ_END || step->fold_count == TPA_MOST_FOLDS)
        return false;
    tpa_fold fold = {step->meaning, (uint8_t)step->length};
    const char *value = start + step->length, *value_end = foldable_end(value, &fold);
    layout_place next = {.depth = step->depth, .keepable = true};
    const char *end = value_end ? parse_step(decoder, value_end, &next) : NULL;
    if (!end || !next.keepable || end - start > TPA_STEP_BYTES)
        return false;

    memcpy(step->lowest + step->length, value, (size_t)(end - value));
    if (*value != '"')
        allow_digits(step, fold);
    if (step->meaning.action != TPA_READ_NOTHING)
        step->folds[step->fold_count++] = fold;
    step->length = (uint32_t)(end - start);
    step->meaning = next.meaning;
    step->depth = next.depth;
    return true;
}

tpa_layout_step *tpa_decoder_learn(tpa_decoder *decoder, tpa_layout_step *parent, const char *at)
{
    layout_place place = {.depth = parent->depth, .keepable = true};
    const char *end = parse_step(decoder, at, &place);
    if (!end)
        return NULL;
    uint32_t length = (uint32_t)(end - at);
    if (!place.keepable || length > TPA_STEP_BYTES || decoder->step_count == TPA_MOST_STEPS) {
        tpa_layout_step *root = &decoder->roots[place.depth];
        root->length = length;
        root->meaning = place.meaning;
        return root;
    }

    size_t children = 0;
    tpa_layout_step **last = &parent->child;
    for (; *last; last = &(*last)->sibling)
        children++;
    tpa_layout_step *step = &decoder->steps[decoder->step_count++];
    *step = (tpa_layout_step){.length = length, .meaning = place.meaning, .depth = place.depth};
    memcpy(step->lowest, at, length);
    for (bool folding = children < MOST_FOLDED_CHILDREN && decoder->step_count < MOST_STEPS_TO_FOLD; folding;)
        folding = fold_next_value(decoder, step, at);
    memset(step->range + step->length, UINT8_MAX, TPA_STEP_BYTES - step->length);
    if (children == MOST_CHILDREN)
        last = &parent->child;
    *last = step;
    return step;
}

/* False unless the text is exactly a run, whose first value has this meaning. */
static bool parse_arg_run(tpa_decoder *decoder, tpa_meaning first, tpa_slice text, tpa_args *args)
{
    const char *end = text.at + text.length;
    layout_place place = {first, .depth = 2};
    *args = (tpa_args){0};
    for (const char *at = text.at; at && at < end;) {
        const char *value_end = tpa_json_skip(at, 2);
        if (!value_end || value_end > end)
            return false;
        if (place.meaning.action == TPA_READ_ARG)
            args->text[place.meaning.index] =
                tpa_names_value(decoder->names, tpa_slice_between(at, value_end));
        else if (place.meaning.action != TPA_READ_NOTHING)
            return false;
        if (tpa_skip_blanks(value_end) >= end)
            return true;
        at = parse_step(decoder, value_end, &place);
    }
    return false;
}

/* The id of the run's text, or 0 when it is no run or there is no room for it. */
static uint32_t learn_arg_run(tpa_decoder *decoder, tpa_meaning first, tpa_slice text)
{
    tpa_arg_runs *runs = &decoder->runs;
    tpa_args args;
    if (tpa_pool_bytes(runs->texts) + runs->by_text.count * sizeof(tpa_arg_run) > MOST_RUN_BYTES ||
        !parse_arg_run(decoder, first, text, &args))
        return 0;
    TPA_PUSH(runs->arena, runs->by_text,
             (tpa_arg_run){args, tpa_names_args(decoder->names, &args), first.index});
    return tpa_intern(runs->texts, text.at, text.length);
}

bool tpa_decode_arg_run(tpa_decoder *decoder, tpa_layout_step *step, tpa_slice text, tpa_record *record)
{
    uint32_t id = tpa_pool_find(decoder->runs.texts, text.at, text.length);
    if (!id && !(id = learn_arg_run(decoder, step->meaning, text))) {
        step->starts_no_run = true;
        return false;
    }
    const tpa_arg_run *run = &decoder->runs.by_text.items[id - 1];
    record->args = run->args;
    record->args_id = run->args_id;
    return run->first == step->meaning.index;
}

const char *tpa_decode_any_number(const char *at, tpa_meaning meaning, tpa_record *record)
{
    const char *end = tpa_json_skip(at, 2);
    if (!end)
        return NULL;
    tpa_slice value = tpa_slice_between(at, end);
    int64_t *number = &record->numbers[meaning.index];
    if (tpa_json_scaled(value, meaning.action == TPA_READ_TIME ? TPA_TIME_DECIMALS : 0, number))
        record->present |= 1U << meaning.index;
    else if (meaning.index == TPA_FIELD_ID ||
             (meaning.index == TPA_FIELD_CORRELATION && *at >= '1' && *at <= '9')) {
        /* Ids are only compared, so text and numbers beyond int64 serve by their hash. */
        *number = (int64_t)(tpa_hash(value.at, value.length) >> 1);
        record->present |= 1U << meaning.index;
    }
    return end;
}
