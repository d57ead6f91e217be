/* Plain data, as a pickle or JSON holds it. A container is held once, however often the file refers to it, so
 * it may hold itself: code reads to a fixed depth, and never walks all of it. */
#ifndef TPA_DUMPS_PLAIN_H
#define TPA_DUMPS_PLAIN_H

#include "tpa/read/source.h"

enum {
    TPA_DEEPEST_PLAIN = 64,    /* PyTorch nests 8 deep */
    TPA_MOST_VALUES = 1 << 27, /* they take 2 GiB */
    TPA_MOST_RECORD_KEYS = 64, /* PyTorch's largest record has 23 */
};
#define TPA_MOST_PLAIN_BYTES ((size_t)1 << 31)

/* A flag is an integer, bytes are text, and a tuple is a list. */
typedef enum { TPA_NOTHING, TPA_WHOLE, TPA_FRACTION, TPA_STRING, TPA_LIST, TPA_DICT } tpa_value_kind;

typedef struct {
    tpa_value_kind kind;
    uint32_t length; /* of a string, which no NUL ends and which may hold any bytes */
    union {
        int64_t integer;
        const char *text;
        uint32_t container;
    };
} tpa_value;

typedef struct {
    uint32_t first, count, capacity; /* in `items`; a dict's are key, value, key, value */
    uint32_t depth;
    uint32_t memo; /* free for the reader of the data; starts at 0 */
} tpa_container;

/* Start with {arena}. Each read replaces the last, and uses its memory again. */
typedef struct {
    tpa_arena *arena;
    TPA_VEC(char) bytes; /* of the file, and then a NUL */
    TPA_VEC(tpa_value) items, stack, memo;
    TPA_VEC(tpa_container) containers;
    tpa_value root;
} tpa_plain;

/* Messages do not name the file. */
bool tpa_read_plain(tpa_plain *data, tpa_source *source, tpa_error *error);

typedef struct {
    const tpa_value *items;
    size_t count;
} tpa_values;

/* None when the value is of another kind. */
static inline tpa_values tpa_values_in(const tpa_plain *data, tpa_value value, tpa_value_kind kind)
{
    const tpa_container *own = value.kind == kind ? &data->containers.items[value.container] : NULL;
    return own && own->count ? (tpa_values){data->items.items + own->first, own->count} : (tpa_values){0};
}

static inline bool tpa_value_is(tpa_value value, const char *text)
{
    return value.kind == TPA_STRING && value.length == strlen(text) &&
           !memcmp(value.text, text, strlen(text));
}

/* Of a record: a dict with few keys. TPA_NOTHING when there is none. */
static inline tpa_value tpa_value_at(const tpa_plain *data, tpa_value record, const char *key)
{
    tpa_values pairs = tpa_values_in(data, record, TPA_DICT);
    for (size_t i = 0; i < pairs.count && i / 2 < TPA_MOST_RECORD_KEYS; i += 2)
        if (tpa_value_is(pairs.items[i], key))
            return pairs.items[i + 1];
    return (tpa_value){0};
}

static inline tpa_values tpa_list_at(const tpa_plain *data, tpa_value record, const char *key)
{
    return tpa_values_in(data, tpa_value_at(data, record, key), TPA_LIST);
}

static inline int64_t tpa_whole_at(const tpa_plain *data, tpa_value record, const char *key,
                                   int64_t otherwise)
{
    tpa_value value = tpa_value_at(data, record, key);
    return value.kind == TPA_WHOLE ? value.integer : otherwise;
}

/* The id of a string's start, made valid UTF-8; 0 for other values. */
uint32_t tpa_intern_value(tpa_pool *pool, tpa_value value);

/* For the two parsers, which leave the root as the only value on the stack. */

bool tpa_parse_pickle(tpa_plain *data, tpa_error *error);
bool tpa_parse_plain_json(tpa_plain *data, tpa_error *error);

static inline tpa_value tpa_new_container(tpa_plain *data, tpa_value_kind kind)
{
    TPA_PUSH(data->arena, data->containers, (tpa_container){.depth = 1});
    return (tpa_value){kind, .container = (uint32_t)data->containers.count - 1};
}

/* Moves the stack's values from `from` on into the container. Fails past a limit. */
bool tpa_fill_container(tpa_plain *data, tpa_value container, size_t from, tpa_error *error);
bool tpa_fail_too_deep(tpa_error *error);
bool tpa_fail_too_many(tpa_error *error);
bool tpa_fail_cut_off(const tpa_plain *data, tpa_error *error);

#endif
