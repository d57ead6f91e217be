/* A host thread's stacks, and the source line that an event stands in. */
#include "tpa/link/stages.h"

#include <stdlib.h>

/* A memo for "none", as 0 means that it has not been worked out. */
enum { NO_SOURCE = INT32_MAX };

/* A frame's memo is the best source at or outside it: a wrapper only where there is nothing else. */
static uint32_t source_of(const tpa_linked *linked, tpa_cursor *frames)
{
    size_t known = frames->open.count;
    while (known && !frames->open.items[known - 1].memo)
        known--;
    uint32_t source = known ? frames->open.items[known - 1].memo : NO_SOURCE;
    for (; known < frames->open.count; known++) {
        uint32_t name = frames->open.items[known].span->name;
        bool has_better =
            source != NO_SOURCE && tpa_has_trait(linked, TPA_OF_FRAME, source, TPA_IS_APPLICATION);
        if (tpa_has_trait(linked, TPA_OF_FRAME, name, TPA_IS_APPLICATION) ||
            (tpa_has_trait(linked, TPA_OF_FRAME, name, TPA_IS_WRAPPER) && !has_better))
            source = name;
        frames->open.items[known].memo = source;
    }
    return source == NO_SOURCE ? 0 : source;
}

tpa_stacks tpa_stacks_of(tpa_arena *arena, const tpa_linked *linked, uint32_t track)
{
    const tpa_track *events = &linked->trace->tracks.items[track];
    const tpa_linked_track *links = &linked->tracks[track];
    tpa_stacks stacks = {linked, TPA_CURSOR(arena, events->ops), TPA_CURSOR(arena, events->frames),
                         tpa_cursor_over(arena, linked->modules.items + links->first_module,
                                         links->module_count, sizeof(tpa_module))};
    stacks.ops.block_ends = links->block_ends[TPA_LANE_OPS];
    stacks.frames.block_ends = links->block_ends[TPA_LANE_FRAMES];
    return stacks;
}

tpa_place tpa_stacks_seek(tpa_stacks *stacks, int64_t time)
{
    tpa_cursor_seek(&stacks->ops, time);
    tpa_cursor_seek(&stacks->frames, time);
    const tpa_module *module = (const tpa_module *)tpa_cursor_seek(&stacks->modules, time);
    return (tpa_place){0, module ? (uint32_t)(module - stacks->linked->modules.items) : 0,
                       source_of(stacks->linked, &stacks->frames)};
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
