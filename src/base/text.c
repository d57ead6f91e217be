#include "tpa/base/text.h"
#include "tpa/base/sort.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <utf8proc.h>

static char *make_room(tpa_text *text, size_t length)
{
    if (!text->data || text->length + length >= text->capacity)
        text->data = tpa_grow(text->arena, text->data, &text->capacity, text->length + length + 32, 1);
    return text->data + text->length;
}

void tpa_append(tpa_text *text, const void *bytes, size_t length)
{
    char *end = make_room(text, length);
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
    text->length += length;
}

void tpa_append_string(tpa_text *text, const char *string)
{
    tpa_append(text, string, strlen(string));
}

void tpa_append_vformat(tpa_text *text, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char *end = make_room(text, 64);
    size_t room = text->capacity - text->length;
    size_t length = (size_t)vsnprintf(end, room, format, args);
    if (length >= room)
        vsnprintf(make_room(text, length), length + 1, format, again);
    va_end(again);
    text->length += length;
}

void tpa_append_format(tpa_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    tpa_append_vformat(text, format, args);
    va_end(args);
}

void tpa_append_item(tpa_text *text, const char *separator, const char *item)
{
    if (text->length)
        tpa_append_string(text, separator);
    tpa_append_string(text, item);
}

void tpa_append_json(tpa_text *text, const char *string)
{
    tpa_append(text, "\"", 1);
    for (;;) {
        const char *plain = string;
        while ((unsigned char)*string >= ' ' && *string != '"' && *string != '\\' && *string != 0x7F &&
               !tpa_is_c1_control(string))
            string++;
        tpa_append(text, plain, (size_t)(string - plain));
        if (!*string)
            break;
        if (*string == '"' || *string == '\\')
            tpa_append_format(text, "\\%c", *string);
        else
            tpa_append_format(text, "\\u%04x", (unsigned char)*(string += tpa_is_c1_control(string)));
        string++;
    }
    tpa_append(text, "\"", 1);
}

void tpa_append_decimal(tpa_text *text, int64_t value, int decimals)
{
    char digits[32], *end = digits + sizeof digits, *at = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; decimals > 0; decimals--, rest /= 10)
        if (at < end || rest % 10)
            *--at = (char)('0' + rest % 10);
    if (at < end)
        *--at = '.';
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    tpa_append(text, at, (size_t)(end - at));
}

void tpa_append_us(tpa_text *text, int64_t ns)
{
    tpa_append_decimal(text, ns, 3);
}

int tpa_utf8_length(const char *at)
{
    utf8proc_int32_t code;
    return *at ? (int)tpa_max(0, utf8proc_iterate((const utf8proc_uint8_t *)at, -1, &code)) : 0;
}

void tpa_append_utf8(tpa_text *text, const char *bytes, size_t length)
{
    const char *end = bytes + length, *plain = bytes;
    while (bytes < end) {
        int size = tpa_utf8_length(bytes);
        if (size && size <= end - bytes) {
            bytes += size;
            continue;
        }
        tpa_append(text, plain, (size_t)(bytes - plain));
        tpa_append_string(text, TPA_REPLACEMENT_CHARACTER);
        plain = ++bytes;
    }
    tpa_append(text, plain, (size_t)(end - plain));
}

void tpa_text_clear(tpa_text *text)
{
    text->length = 0;
    if (text->data)
        text->data[0] = '\0';
}

const char *tpa_text_string(const tpa_text *text)
{
    return text->data ? text->data : "";
}

char *tpa_format(tpa_arena *arena, const char *format, ...)
{
    tpa_text text = {.arena = arena};
    va_list args;
    va_start(args, format);
    tpa_append_vformat(&text, format, args);
    va_end(args);
    return text.data;
}

char *tpa_copy_string(tpa_arena *arena, const char *bytes, size_t length)
{
    return memcpy(tpa_alloc(arena, length + 1, 1), bytes, length);
}

static const char *three_digits(tpa_arena *arena, double value, const char *prefix, const char *unit)
{
    int decimals = fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    return tpa_format(arena, "%.*f %s%s", decimals, value, prefix, unit);
}

const char *tpa_format_time(tpa_arena *arena, double ns)
{
    if (fabs(ns) < 99.5)
        return ns == 0 ? "0" : tpa_format(arena, "%.0f ns", ns);
    if (fabs(ns) >= 999.5e6)
        return three_digits(arena, ns / 1e9, "", "s");
    return fabs(ns) >= 999.5e3 ? three_digits(arena, ns / 1e6, "m", "s")
                               : three_digits(arena, ns / 1e3, "u", "s");
}

const char *tpa_format_scaled(tpa_arena *arena, double amount, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t step = 0;
    for (; fabs(amount) >= 999.5 && step + 1 < TPA_COUNT(prefixes); step++)
        amount /= 1000;
    return step ? three_digits(arena, amount, prefixes[step], unit)
                : tpa_format(arena, "%.0f %s", amount, unit);
}

bool tpa_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), wanted = strlen(suffix);
    return length >= wanted && strcasecmp(string + length - wanted, suffix) == 0;
}

bool tpa_contains_any(const char *string, const char *const *words)
{
    for (; *words; words++)
        if (strstr(string, *words))
            return true;
    return false;
}

bool tpa_has_string(const tpa_strings *list, const char *string)
{
    TPA_EACH (item, *list)
        if (tpa_equal(*item, string))
            return true;
    return false;
}
