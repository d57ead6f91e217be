#include "tpa/read/json.h"

#include <stdlib.h>

/* Past a double's range, so no real writer has it. It bounds the loop over digits. */
enum { LARGEST_EXPONENT = 400 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_digits(const char *at)
{
    if (!is_digit(*at))
        return NULL;
    while (is_digit(*at))
        at++;
    return at;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static int32_t code_unit(const char *at)
{
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        if (!at[i] || !strchr("0123456789abcdefABCDEF", at[i]))
            return -1;
        digits[i] = at[i];
    }
    return (int32_t)strtol(digits, NULL, 16);
}

int tpa_json_escape_length(const char *at)
{
    if (at[1] == 'u')
        return code_unit(at + 2) < 0 ? 0 : 6;
    return at[1] && strchr("\"\\/bfnrt", at[1]) ? 2 : 0;
}

static const char *skip_string(const char *at)
{
    for (at++;;) {
        while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        if (*at == '"')
            return at + 1;
        int length = *at == '\\' ? tpa_json_escape_length(at) : *at & 0x80 ? tpa_utf8_length(at) : 0;
        if (!length)
            return NULL;
        at += length;
    }
}

static const char *skip_container(const char *at, int depth)
{
    char closer = *at == '{' ? '}' : ']';
    at = tpa_skip_blanks(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = tpa_skip_blanks(at + 1)) {
        if (closer == '}') {
            if (*at != '"' || !(at = skip_string(at)) || *(at = tpa_skip_blanks(at)) != ':')
                return NULL;
            at = tpa_skip_blanks(at + 1);
        }
        if (!(at = tpa_json_skip(at, depth + 1)))
            return NULL;
        if (*(at = tpa_skip_blanks(at)) != ',')
            return *at == closer ? at + 1 : NULL;
    }
}

const char *tpa_json_skip(const char *at, int depth)
{
    switch (*at) {
    case '"':
        return skip_string(at);
    case '{':
    case '[':
        return depth < TPA_DEEPEST_NESTING ? skip_container(at, depth) : NULL;
    case 't':
    case 'n':
        return tpa_starts_with(at, "true") || tpa_starts_with(at, "null") ? at + 4 : NULL;
    case 'f':
        return tpa_starts_with(at, "false") ? at + 5 : NULL;
    default:
        return skip_number(at);
    }
}

static const char *append_code_point(tpa_text *text, const char *at)
{
    int32_t point = code_unit(at + 2), low = at[6] == '\\' && at[7] == 'u' ? code_unit(at + 8) : -1;
    if (point >= 0xD800 && point < 0xDC00 && low >= 0xDC00 && low < 0xE000) {
        point = 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
        at += 6;
    } else if (point == 0 || (point >= 0xD800 && point < 0xE000)) {
        point = 0xFFFD;
    }
    int length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (int i = length - 1; i > 0; i--, point >>= 6)
        bytes[i] = (unsigned char)(0x80 | (point & 0x3F));
    bytes[0] = (unsigned char)(length == 1 ? point : (0xF00 >> length) | point);
    tpa_append(text, bytes, (size_t)length);
    return at + 6;
}

static void append_unescaped(tpa_text *text, const char *at, const char *end)
{
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        tpa_append(text, at, (size_t)(escape - at));
        if (escape[1] == 'u') {
            at = append_code_point(text, escape);
        } else {
            tpa_append(text, &meanings[strchr(escapes, escape[1]) - escapes], 1);
            at = escape + 2;
        }
    }
    tpa_append(text, at, (size_t)(end - at));
}

void tpa_json_text(tpa_text *text, tpa_slice value)
{
    const char *at = value.at, *end = at + value.length;
    if (*at == '"') {
        append_unescaped(text, at + 1, end - 1);
        return;
    }
    while (at < end) {
        const char *start = at;
        while (at && at < end && !tpa_is_blank(*at))
            at = *at == '"' ? skip_string(at) : at + 1;
        if (!at)
            return;
        tpa_append(text, start, (size_t)(at - start));
        at = tpa_skip_blanks(at);
    }
}

bool tpa_json_scaled(tpa_slice value, int decimals, int64_t *scaled)
{
    bool quoted = *value.at == '"';
    const char *at = value.at + quoted, *end = value.at + value.length - quoted;
    if (skip_number(at) != end)
        return false;
    bool negative = *at == '-';
    at += negative;
    const char *point = skip_digits(at), *digits_end = point;
    if (point && *point == '.')
        digits_end = skip_digits(point + 1);
    if (!digits_end)
        return false;
    long exponent = digits_end < end ? strtol(digits_end + 1, NULL, 10) : 0;
    if (exponent > LARGEST_EXPONENT)
        return false;

    int64_t size = 0;
    long wanted = exponent < -LARGEST_EXPONENT ? -1 : (point - at) + exponent + decimals;
    for (long taken = 0; taken <= wanted; taken++) {
        at += at == point && point < digits_end;
        int digit = at < digits_end ? *at++ - '0' : 0;
        if (taken == wanted)
            digit = digit >= 5;
        else if (__builtin_mul_overflow(size, 10, &size))
            return false;
        if (__builtin_add_overflow(size, digit, &size))
            return false;
    }
    *scaled = negative ? -size : size;
    return true;
}

bool tpa_json_next_member(const char **cursor, tpa_member *member)
{
    const char *at = tpa_skip_blanks(*cursor);
    if (*at != '}')
        at = tpa_skip_blanks(at + 1);
    *cursor = at;
    const char *key_end = *at == '"' ? skip_string(at) : NULL;
    if (!key_end)
        return false;
    const char *value = tpa_skip_blanks(tpa_skip_blanks(key_end) + 1);
    *cursor = tpa_json_skip(value, 0);
    *member = (tpa_member){tpa_slice_between(at + 1, key_end - 1), tpa_slice_between(value, *cursor)};
    return true;
}

bool tpa_json_next_item(const char **cursor, tpa_slice *item)
{
    const char *at = tpa_skip_blanks(*cursor);
    if (*at != ']')
        at = tpa_skip_blanks(at + 1);
    *cursor = at;
    if (*at == ']')
        return false;
    *cursor = tpa_json_skip(at, 0);
    *item = tpa_slice_between(at, *cursor);
    return true;
}

tpa_slice tpa_json_member(const char *object, const char *key)
{
    if (object && *object == '{')
        for (tpa_member member; tpa_json_next_member(&object, &member);)
            if (tpa_slice_is(member.key, key))
                return member.value;
    return (tpa_slice){0};
}

int64_t tpa_json_integer(const char *object, const char *key, int64_t otherwise)
{
    tpa_slice value = tpa_json_member(object, key);
    int64_t number;
    return value.at && tpa_json_scaled(value, 0, &number) ? number : otherwise;
}

const char *tpa_json_string(tpa_arena *arena, tpa_slice value)
{
    if (!value.at || *value.at != '"')
        return NULL;
    tpa_text text = {.arena = arena};
    tpa_json_text(&text, value);
    return tpa_text_string(&text);
}
