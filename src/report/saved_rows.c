#include "saved_rows.h"

#include "tpa/read/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_VALUES = 16000000,  /* in one tree: 1.6 GB */
    MOST_PLAIN_CELLS = 1000, /* more than any table has columns */
    EXACT_DIGITS = 15,       /* what cJSON keeps of a number */
    ROWS_DEPTH = 2, /* lists of rows are inside "tables" or "state", and no other list of objects is */
};

#define STAND_IN_KEY "rows of list"

static bool fail_as_invalid(tpa_error *error)
{
    return tpa_fail(error, "the report is damaged or cut off: it is not valid JSON");
}

/* From an opening quote to the byte after the closing one, or to the end of the text. */
static const char *skip_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
        at += at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* From an opening bracket or brace to the byte after its partner, or to the end of the text. */
static const char *skip_nested(const char *at)
{
    size_t depth = 0;
    bool is_in_string = false;
    /* The gaps between quotes are too short for strcspn, so they are only counted. */
    do {
        const char *stop = at + strcspn(at, "\\[]{}");
        for (; at < stop; at++)
            is_in_string ^= *at == '"';
        if (!*at)
            break;
        depth += !is_in_string && (*at == '[' || *at == '{');
        depth -= !is_in_string && (*at == ']' || *at == '}');
        at += *at == '\\' && at[1] ? 2 : 1;
    } while (depth);
    return at;
}

static bool opens_row(const char *at)
{
    at = tpa_skip_blanks(at);
    return *at == '{' || *at == '[';
}

/* Copies the text into the scratch, changed as the header says. Returns the number of values. */
static size_t prepare(tpa_saved_document *document, const char *at, const char *end, bool is_outline)
{
    tpa_text *copy = &document->scratch;
    const char *copied = at;
    size_t values = 0, depth = 0;
    tpa_text_clear(copy);
    while (at < end) {
        size_t digits = *at == '-' || (*at >= '0' && *at <= '9') ? strspn(at, "-+.0123456789eE") : 0;
        if (digits > EXACT_DIGITS && !memchr(at, 'e', digits) && !memchr(at, 'E', digits)) {
            tpa_append(copy, copied, (size_t)(at - copied));
            tpa_append_format(copy, "[\"%.*s\"]", (int)digits, at);
            copied = at += digits;
        } else if (is_outline && depth >= ROWS_DEPTH && *at == '[' && opens_row(at + 1)) {
            tpa_append(copy, copied, (size_t)(at - copied));
            tpa_append_format(copy, "{\"" STAND_IN_KEY "\":%zu}", document->lists.count);
            TPA_PUSH(copy->arena, document->lists, tpa_skip_blanks(at + 1));
            copied = at = skip_nested(at);
        } else if (*at == '"') {
            at = skip_string(at);
        } else {
            depth += *at == '[' || *at == '{';
            depth -= *at == ']' || *at == '}';
            values += *at == ',' || *at == '[' || *at == '{';
            at += digits ? digits : 1;
        }
    }
    tpa_append(copy, copied, (size_t)(at - copied));
    return values;
}

static cJSON *parse(tpa_saved_document *document, const char *at, const char *end, bool is_outline,
                    tpa_error *error)
{
    if (prepare(document, at, end, is_outline) > MOST_VALUES) {
        tpa_fail(error, "the report is damaged: it has too many values outside its tables' rows");
        return NULL;
    }
    const char *rest;
    cJSON *tree = tpa_parse_json(document->scratch.data, document->scratch.length, &rest);
    if (tree && !*tpa_skip_blanks(rest))
        return tree;
    cJSON_Delete(tree);
    fail_as_invalid(error);
    return NULL;
}

cJSON *tpa_parse_outline(tpa_saved_document *document, tpa_error *error)
{
    return parse(document, document->text, document->text + strlen(document->text), true, error);
}

const char *tpa_first_row(const tpa_saved_document *document, const cJSON *list)
{
    if (cJSON_IsArray(list) && !list->child)
        return "]";
    double index = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(list, STAND_IN_KEY));
    return index >= 0 && index < (double)document->lists.count ? document->lists.items[(size_t)index] : NULL;
}

/* These read what is plain, and return the byte after it; for anything else, NULL. */

/* Without escapes. The scratch must not move under the row's other strings, so a string has to fit it. */
static const char *read_plain_string(const char *at, tpa_text *scratch, char **string)
{
    if (*at++ != '"')
        return NULL;
    char *to = *string = scratch->data + scratch->length;
    const char *last = scratch->data + scratch->capacity - 1;
    while (to < last && *at && *at != '"' && *at != '\\')
        *to++ = *at++;
    if (to >= last || *at != '"')
        return NULL;
    *to++ = 0;
    scratch->length = (size_t)(to - scratch->data);
    return at + 1;
}

/* Its digits and their power of ten are exact in a double, so their quotient is what strtod gives. */
static const char *read_plain_number(const char *start, double *number)
{
    const char *at = start + (*start == '-');
    double digits = 0, power = 1;
    if (*at < '0' || *at > '9')
        return NULL;
    for (; *at >= '0' && *at <= '9'; at++)
        digits = 10 * digits + (*at - '0');
    for (at += *at == '.'; *at >= '0' && *at <= '9'; at++, power *= 10)
        digits = 10 * digits + (*at - '0');
    *number = (*start == '-' ? -digits : digits) / power;
    return at - start <= EXACT_DIGITS ? at : NULL;
}

static const char *read_plain_value(const char *at, tpa_text *scratch, cJSON *value)
{
    static const struct {
        const char *text;
        int type;
    } words[] = {{"null", cJSON_NULL}, {"true", cJSON_True}, {"false", cJSON_False}};
    for (size_t i = 0; i < TPA_COUNT(words); i++) {
        value->type = words[i].type;
        if (*at == *words[i].text)
            return tpa_starts_with(at, words[i].text) ? at + strlen(words[i].text) : NULL;
    }
    value->type = *at == '"' ? cJSON_String : cJSON_Number;
    return *at == '"' ? read_plain_string(at, scratch, &value->valuestring)
                      : read_plain_number(at, &value->valuedouble);
}

static const char *read_plain_cell(const char *at, bool has_key, tpa_text *scratch, cJSON *cell)
{
    if (has_key && (!(at = read_plain_string(tpa_skip_blanks(at), scratch, &cell->string)) || *at++ != ':'))
        return NULL;
    at = read_plain_value(tpa_skip_blanks(at), scratch, cell);
    return at ? tpa_skip_blanks(at) : NULL;
}

/* Nearly all rows are plain. cJSON allocates up to three times for a cell, and parses under a lock. */
static const char *read_plain_row(tpa_saved_document *document, const char *at)
{
    bool is_object = *at == '{';
    if (!is_object && *at != '[')
        return NULL;
    tpa_text_clear(&document->scratch);
    document->nodes.count = 0;
    TPA_PUSH(document->scratch.arena, document->nodes,
             (cJSON){.type = is_object ? cJSON_Object : cJSON_Array});
    do {
        TPA_PUSH(document->scratch.arena, document->nodes, (cJSON){0});
        at = read_plain_cell(at + 1, is_object, &document->scratch, &TPA_LAST(document->nodes));
    } while (at && *at == ',' && document->nodes.count < MOST_PLAIN_CELLS);
    cJSON *nodes = document->nodes.items;
    nodes[0].child = &nodes[1];
    for (size_t i = 2; i < document->nodes.count; i++)
        nodes[i - 1].next = &nodes[i];
    return at && *at == (is_object ? '}' : ']') ? at + 1 : NULL;
}

void tpa_forget_row(tpa_saved_document *document)
{
    cJSON_Delete(document->tree);
    document->tree = NULL;
}

const cJSON *tpa_parse_row(tpa_saved_document *document, const char **at, tpa_error *error)
{
    const char *start = *at, *plain_end = read_plain_row(document, start);
    const char *end = plain_end ? plain_end : opens_row(start) ? skip_nested(start) : start;
    *at = tpa_skip_blanks(end);
    if (**at == ',' && opens_row(*at + 1)) {
        *at = tpa_skip_blanks(*at + 1);
    } else if (**at != ']') {
        fail_as_invalid(error);
        return NULL;
    }
    if (plain_end)
        return document->nodes.items;
    document->tree = parse(document, start, end, false, error);
    return document->tree;
}

/* `scale` is 1, or 1000 for microseconds. The whole part never passes through a double's rounding. */
static bool read_integer(const cJSON *value, const char *digits, int64_t scale, int64_t *result)
{
    int64_t whole;
    double fraction;
    if (digits) {
        char *end;
        errno = 0;
        whole = strtoll(digits, &end, 10);
        fraction = *end == '.' ? strtod(end, &end) * (*digits == '-' ? -1 : 1) : 0;
        if (errno || *end || end == digits || !(fabs(fraction) <= 1))
            return false;
    } else if (fabs(value->valuedouble) < 0x1p63) {
        whole = (int64_t)value->valuedouble;
        fraction = value->valuedouble - (double)whole;
    } else {
        return false;
    }
    return !__builtin_mul_overflow(whole, scale, result) &&
           !__builtin_add_overflow(*result, llround(fraction * (double)scale), result);
}

bool tpa_read_saved_number(const cJSON *value, tpa_type type, tpa_cell *cell)
{
    const char *digits = cJSON_IsArray(value) ? cJSON_GetStringValue(value->child) : NULL;
    if (!digits && !cJSON_IsNumber(value))
        return false;
    if (type < TPA_REAL)
        return read_integer(value, digits, type == TPA_TIME ? 1000 : 1, &cell->integer);
    char *end = "";
    cell->real = (digits ? strtod(digits, &end) : value->valuedouble) + 0.0;
    return !*end && isfinite(cell->real);
}
