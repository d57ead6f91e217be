/* Strict JSON, in place and exact to the nanosecond. Text must end with a NUL. */
#ifndef TPA_JSON_H
#define TPA_JSON_H

#include "tpa/base/text.h"

enum { TPA_DEEPEST_NESTING = 256 };

typedef struct {
    const char *at;
    size_t length;
} tpa_slice;

static inline bool tpa_slice_is(tpa_slice slice, const char *text)
{
    return slice.length == strlen(text) && memcmp(slice.at, text, slice.length) == 0;
}

static inline tpa_slice tpa_slice_between(const char *start, const char *end)
{
    return (tpa_slice){start, (size_t)(end - start)};
}

static inline bool tpa_is_blank(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static inline const char *tpa_skip_blanks_back(const char *start, const char *at)
{
    while (at > start && tpa_is_blank(at[-1]))
        at--;
    return at;
}

static inline const char *tpa_skip_blanks(const char *at)
{
    while (tpa_is_blank(*at))
        at++;
    return at;
}

#define TPA_BYTE_ORDER_MARK "\xEF\xBB\xBF"

static inline const char *tpa_skip_byte_order_mark(const char *at)
{
    return tpa_starts_with(at, TPA_BYTE_ORDER_MARK) ? at + strlen(TPA_BYTE_ORDER_MARK) : at;
}

/* The byte after the value at `at`, or NULL when it is not valid JSON in UTF-8. */
const char *tpa_json_skip(const char *at, int depth);
/* Bytes in the valid escape at `at`, which is a backslash, or 0. */
int tpa_json_escape_length(const char *at);

/* The rest take valid values. */

/* Appends a string's text, or any other value's JSON without spaces. */
void tpa_json_text(tpa_text *text, tpa_slice value);
/* The number, which may be quoted, times 10^decimals, to the nearest. False when it is none or overflows. */
bool tpa_json_scaled(tpa_slice value, int decimals, int64_t *scaled);

typedef struct {
    tpa_slice key; /* without its quotes */
    tpa_slice value;
} tpa_member;

/* Steps through an object: start with *cursor at its brace. At the end, *cursor is at the closing one. */
bool tpa_json_next_member(const char **cursor, tpa_member *member);
/* The same for an array, from its bracket. */
bool tpa_json_next_item(const char **cursor, tpa_slice *item);
/* The value of an object's member; its `at` is NULL when there is none. `object` may be NULL, or any value.
 */
tpa_slice tpa_json_member(const char *object, const char *key);
/* Such a member's number, which may be quoted. */
int64_t tpa_json_integer(const char *object, const char *key, int64_t otherwise);
/* A string's text, in the arena; NULL for any other value, or none. */
const char *tpa_json_string(tpa_arena *arena, tpa_slice value);

#endif
