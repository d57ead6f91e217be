#include "plain.h"

#include "tpa/base/sort.h"

bool tpa_fail_too_deep(tpa_error *error)
{
    return tpa_fail(error, "its data is nested more than %d deep", TPA_DEEPEST_PLAIN);
}

bool tpa_fail_too_many(tpa_error *error)
{
    return tpa_fail(error, "it holds more than %d values; record with a lower max_entries", TPA_MOST_VALUES);
}

/* A dump's end holds its latest entries. Without them a rank would seem never to have arrived. */
bool tpa_fail_cut_off(const tpa_plain *data, tpa_error *error)
{
    return tpa_fail(error, "it is cut off after %zu bytes, and a dump says nothing sure without its end",
                    data->bytes.count);
}

bool tpa_fill_container(tpa_plain *data, tpa_value container, size_t from, tpa_error *error)
{
    tpa_container *own = &data->containers.items[container.container];
    size_t added = data->stack.count - from, count = own->count + added;
    if (count > own->capacity) {
        size_t capacity = count > 2 * (size_t)own->count ? count : 2 * (size_t)own->count;
        if (data->items.count + capacity > TPA_MOST_VALUES)
            return tpa_fail_too_many(error);
        TPA_RESERVE(data->arena, data->items, data->items.count + capacity);
        if (own->count)
            memcpy(data->items.items + data->items.count, data->items.items + own->first,
                   own->count * sizeof(tpa_value));
        own->first = (uint32_t)data->items.count;
        own->capacity = (uint32_t)capacity;
        data->items.count += capacity;
    }
    uint32_t depth = own->depth;
    for (size_t i = 0, at = own->first + own->count; i < added; i++) {
        tpa_value value = data->items.items[at + i] = data->stack.items[from + i];
        if (value.kind >= TPA_LIST && data->containers.items[value.container].depth >= depth)
            depth = data->containers.items[value.container].depth + 1;
    }
    own->depth = depth;
    own->count = (uint32_t)count;
    data->stack.count = from;
    return depth <= TPA_DEEPEST_PLAIN || tpa_fail_too_deep(error);
}

uint32_t tpa_intern_value(tpa_pool *pool, tpa_value value)
{
    enum { LONGEST_NAME = 1024 };
    size_t length = value.kind == TPA_STRING ? (size_t)tpa_min(value.length, LONGEST_NAME) : 0;
    bool is_ascii = true;
    for (size_t i = 0; i < length; i++)
        is_ascii &= (signed char)value.text[i] > 0;
    if (is_ascii)
        return length ? tpa_intern(pool, value.text, length) : 0;
    tpa_text text = {.arena = tpa_arena_new()};
    tpa_append_utf8(&text, tpa_copy_string(text.arena, value.text, length), length);
    uint32_t id = tpa_intern_string(pool, text.data);
    tpa_arena_free(text.arena);
    return id;
}
