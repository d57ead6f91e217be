#include "values.h"

#include "tpa/trace/copies.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

static uint32_t intern_and_release(tpa_import *import, tpa_text *text)
{
    uint32_t id = tpa_intern(tpa_recording_of(import)->strings, text->data, text->length);
    tpa_release(text->data);
    return id;
}

uint32_t tpa_import_text(tpa_import *import, const char *text, size_t length)
{
    uint32_t known = tpa_pool_find(tpa_recording_of(import)->strings, text, length);
    if (known || !length)
        return known;
    tpa_text valid = {.arena = import->scratch};
    tpa_append_utf8(&valid, text, length);
    return intern_and_release(import, &valid);
}

uint32_t tpa_import_string(tpa_import *import, const char *text)
{
    return tpa_import_text(import, text, strlen(text));
}

uint32_t tpa_import_integer(tpa_import *import, int64_t number)
{
    tpa_text text = {.arena = import->scratch};
    tpa_append_format(&text, "%" PRId64, number);
    return intern_and_release(import, &text);
}

uint32_t tpa_import_kernel_name(tpa_import *import, const char *name)
{
    static const char *const endings[] = {" [clone .kd]", ".kd"};
    for (size_t i = 0; i < TPA_COUNT(endings); i++)
        if (tpa_ends_with(name, endings[i]))
            return tpa_import_text(import, name, strlen(name) - strlen(endings[i]));
    return tpa_import_string(import, name);
}

uint32_t tpa_import_copy_name(tpa_import *import, const char *description)
{
    static const struct {
        const char *letters, *direction;
    } directions[] = {{"hosttodevice", "HtoD"}, {"devicetohost", "DtoH"}, {"devicetodevice", "DtoD"},
                      {"hosttohost", "HtoH"},   {"h2d", "HtoD"},          {"d2h", "DtoH"},
                      {"d2d", "DtoD"},          {"p2p", "PtoP"},          {"htod", "HtoD"},
                      {"dtoh", "DtoH"},         {"dtod", "DtoD"}};
    tpa_text text = {.arena = import->scratch};
    for (const char *at = description; *at; at++)
        if (*at != '_')
            tpa_append(&text, &(char){(char)tolower((unsigned char)*at)}, 1);
    const char *direction = NULL;
    for (size_t i = 0; i < TPA_COUNT(directions) && !direction; i++)
        if (strstr(tpa_text_string(&text), directions[i].letters))
            direction = directions[i].direction;
    tpa_text_clear(&text);
    tpa_append_copy_name(&text, direction, NULL, NULL);
    return intern_and_release(import, &text);
}

uint32_t tpa_import_args(tpa_import *import, const tpa_args *args)
{
    if (memcmp(args, &(tpa_args){0}, sizeof *args) == 0)
        return 0;
    return tpa_intern(tpa_recording_of(import)->strings, args, sizeof *args);
}

static uint32_t intern_triple(tpa_import *import, const int64_t sizes[3])
{
    if (sizes[0] <= 0)
        return 0;
    tpa_text text = {.arena = import->scratch};
    tpa_append_format(&text, "[%" PRId64 ",%" PRId64 ",%" PRId64 "]", sizes[0], sizes[1], sizes[2]);
    return intern_and_release(import, &text);
}

static uint32_t intern_positive(tpa_import *import, int64_t number)
{
    return number > 0 ? tpa_import_integer(import, number) : 0;
}

uint32_t tpa_import_shape(tpa_shape_cache *cache, const tpa_launch_shape *shape)
{
    tpa_import *import = cache->import;
    if (!cache->shapes)
        cache->shapes = tpa_pool_new(import->scratch);
    size_t known = TPA_GROUP(cache->shapes, *shape);
    if (known == cache->args.count) {
        tpa_args args = {0};
        args.text[TPA_ARG_GRID] = intern_triple(import, shape->grid);
        args.text[TPA_ARG_BLOCK] = intern_triple(import, shape->block);
        args.text[TPA_ARG_REGISTERS] = intern_positive(import, shape->registers);
        args.text[TPA_ARG_SHARED_MEMORY] = intern_positive(import, shape->shared_bytes);
        args.text[TPA_ARG_GRAPH] = intern_positive(import, shape->graph);
        TPA_PUSH(import->scratch, cache->args, tpa_import_args(import, &args));
    }
    return cache->args.items[known];
}

void tpa_count_grid_in_blocks(tpa_launch_shape *shape)
{
    for (size_t axis = 0; axis < TPA_COUNT(shape->grid); axis++) {
        int64_t threads = shape->grid[axis], block = shape->block[axis];
        shape->grid[axis] = threads > 0 && block > 0 ? (threads - 1) / block + 1 : 0;
    }
}

bool tpa_import_has_room(const tpa_import *import)
{
    return tpa_builder_track_count(import->builder) <= TPA_MOST_TRACKS;
}

bool tpa_import_fail(tpa_import *import, tpa_error_code code, const char *format, ...)
{
    tpa_text message = {.arena = import->scratch};
    va_list args;
    va_start(args, format);
    tpa_append_vformat(&message, format, args);
    va_end(args);
    return tpa_fail_as(import->error, code, "%s: %s", import->input.path, tpa_text_string(&message));
}
