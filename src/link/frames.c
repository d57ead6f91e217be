/* Python frames: which are the application's, and which one a host event stands in. */
#include "stages.h"

#include <stdlib.h>

enum { CLASSIFIED = 128, NO_SOURCE = INT32_MAX };

static bool is_library(const char *path)
{
    static const char *const folders[] = {"torch/",        "triton/",      "multiprocessing/", "importlib/",
                                          "tqdm/",         "concurrent/",  "asyncio/",         "threading.py",
                                          "contextlib.py", "functools.py", "runpy.py",         "<"};
    for (size_t i = 0; i < TPA_COUNT(folders); i++) {
        const char *found = strstr(path, folders[i]);
        if (found && (found == path || found[-1] == '/'))
            return true;
    }
    return strstr(path, "torchinductor_") != NULL;
}

uint8_t tpa_frame_traits(const char *name)
{
    if (tpa_starts_with(name, "nn.Module: "))
        return TPA_FRAME_MODULE;
    const char *line = strstr(name, ".py("), *function = line ? strstr(line, "): ") : NULL;
    if (!function || is_library(name))
        return 0;
    if (strstr(name, "model_runner.py") && tpa_starts_with(function, "): forward_extend"))
        return TPA_FRAME_APPLICATION | TPA_FRAME_PREFILL;
    if (strstr(name, "model_runner.py") && tpa_starts_with(function, "): forward_decode"))
        return TPA_FRAME_APPLICATION | TPA_FRAME_DECODE;
    bool wraps = TPA_CONTAINS(function, "wrap", "__call__", "decorate", "<lambda>", "<genexpr>", "<listcomp>",
                              "inner");
    return wraps ? TPA_FRAME_WRAPPER : TPA_FRAME_APPLICATION;
}

tpa_spans *tpa_classify_frames(tpa_linked *linked)
{
    const tpa_trace *trace = linked->trace;
    uint8_t *traits = linked->frame_traits = TPA_NEW(linked->arena, uint8_t, tpa_pool_count(trace->strings));
    tpa_spans *notable = TPA_NEW(linked->arena, tpa_spans, trace->tracks.count);
    TPA_EACH (track, trace->tracks) {
        TPA_EACH (frame, track->frames) {
            if (!traits[frame->name])
                traits[frame->name] = CLASSIFIED | tpa_frame_traits(tpa_name(trace, frame->name));
            if (traits[frame->name] & (TPA_FRAME_MODULE | TPA_FRAME_PREFILL | TPA_FRAME_DECODE))
                TPA_PUSH(linked->arena, notable[tpa_track_index(linked, track)], *frame);
        }
    }
    return notable;
}

/* A frame's memo is the best source at or outside it: a wrapper only where there is nothing else. */
static uint32_t source_of(tpa_cursor *frames, const uint8_t *traits)
{
    size_t known = frames->open.count;
    while (known && !frames->open.items[known - 1].memo)
        known--;
    uint32_t source = known ? frames->open.items[known - 1].memo : NO_SOURCE;
    for (; known < frames->open.count; known++) {
        uint32_t name = frames->open.items[known].span->name;
        bool has_better = source != NO_SOURCE && (traits[source] & TPA_FRAME_APPLICATION);
        if ((traits[name] & TPA_FRAME_APPLICATION) || ((traits[name] & TPA_FRAME_WRAPPER) && !has_better))
            source = name;
        frames->open.items[known].memo = source;
    }
    return source == NO_SOURCE ? 0 : source;
}

tpa_stacks tpa_stacks_of(tpa_arena *arena, const tpa_linked *linked, uint32_t track)
{
    const tpa_track *events = &linked->trace->tracks.items[track];
    const tpa_linked_track *links = &linked->tracks[track];
    return (tpa_stacks){linked, TPA_CURSOR(arena, events->ops), TPA_CURSOR(arena, events->frames),
                        tpa_cursor_over(arena, linked->modules.items + links->first_module,
                                        links->module_count, sizeof(tpa_module))};
}

tpa_place tpa_stacks_seek(tpa_stacks *stacks, int64_t time)
{
    tpa_cursor_seek(&stacks->ops, time);
    tpa_cursor_seek(&stacks->frames, time);
    const tpa_module *module = (const tpa_module *)tpa_cursor_seek(&stacks->modules, time);
    return (tpa_place){0, module ? (uint32_t)(module - stacks->linked->modules.items) : 0,
                       source_of(&stacks->frames, stacks->linked->frame_traits)};
}

const char *tpa_source_text(tpa_arena *arena, const tpa_linked *linked, uint32_t source)
{
    const char *frame = tpa_text_of(linked, source), *line = strstr(frame, ".py(");
    const char *function = line ? strstr(line, "): ") : NULL;
    if (!function)
        return NULL;
    return tpa_format(arena, "%.*s.py:%.*s %s", (int)(line - frame), frame, (int)(function - line - 4),
                      line + 4, function + 3);
}
