#include "tpa/schedule/cover.h"

#include "tpa/base/sort.h"

void tpa_cover_add(tpa_arena *arena, tpa_cover *cover, int64_t start, int64_t end)
{
    if (start >= end)
        return;
    if (cover->count && start <= TPA_LAST(*cover).end) {
        TPA_LAST(*cover).end = tpa_max(TPA_LAST(*cover).end, end);
        return;
    }
    tpa_stretch last = cover->count ? TPA_LAST(*cover) : (tpa_stretch){0};
    TPA_PUSH(arena, *cover, (tpa_stretch){start, end, last.before + last.end - last.start});
}

void tpa_seek_cover(tpa_cover_reader *reader, int64_t time)
{
    const tpa_stretch *stretches = reader->cover->items;
    size_t count = reader->cover->count, next = reader->next + 1;
    bool is_next = next < count && time >= stretches[next - 1].start && time < stretches[next].start;
    if (!is_next)
        next = TPA_FIRST_ABOVE(*reader->cover, time);
    reader->next = next;
    reader->held = next ? stretches[next - 1] : (tpa_stretch){time, time};
    reader->until = next < count ? stretches[next].start : INT64_MAX;
}

bool tpa_covers(const tpa_cover *cover, int64_t time)
{
    size_t count = TPA_FIRST_ABOVE(*cover, time);
    return count && time < cover->items[count - 1].end;
}

tpa_cover tpa_cover_without(tpa_arena *arena, const tpa_cover *cover, const tpa_cover *hole)
{
    tpa_cover rest = {0};
    TPA_EACH (stretch, *cover) {
        int64_t at = stretch->start;
        size_t next = TPA_FIRST_ABOVE(*hole, at);
        if (next)
            at = tpa_max(at, hole->items[next - 1].end);
        for (; next < hole->count && hole->items[next].start < stretch->end; next++) {
            tpa_cover_add(arena, &rest, at, hole->items[next].start);
            at = hole->items[next].end;
        }
        tpa_cover_add(arena, &rest, at, stretch->end);
    }
    return rest;
}

void tpa_cover_remove(tpa_arena *arena, tpa_cover *cover, const tpa_cover *hole)
{
    if (!hole->count)
        return;
    tpa_cover whole = *cover;
    *cover = tpa_cover_without(arena, &whole, hole);
    tpa_release(whole.items);
}

tpa_cover tpa_cover_union(tpa_arena *arena, const tpa_cover *a, const tpa_cover *b)
{
    tpa_cover both = {0};
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool takes_a = j == b->count || (i < a->count && a->items[i].start <= b->items[j].start);
        const tpa_stretch *next = takes_a ? &a->items[i++] : &b->items[j++];
        tpa_cover_add(arena, &both, next->start, next->end);
    }
    return both;
}

tpa_cover tpa_cover_within(tpa_arena *arena, const tpa_cover *cover, const tpa_cover *frame)
{
    tpa_cover shared = {0};
    for (size_t i = 0, j = 0; i < cover->count && j < frame->count;) {
        const tpa_stretch *one = &cover->items[i], *other = &frame->items[j];
        tpa_cover_add(arena, &shared, tpa_max(one->start, other->start), tpa_min(one->end, other->end));
        if (one->end < other->end)
            i++;
        else
            j++;
    }
    return shared;
}

tpa_cover tpa_cover_from(tpa_arena *arena, const tpa_cover *cover, int64_t start, int64_t end)
{
    tpa_cover part = {0};
    if (!cover->count)
        return part;
    tpa_cover_add(arena, &part, start - tpa_covered(cover, cover->items[0].start, start), start);
    size_t next = TPA_FIRST_ABOVE(*cover, start);
    for (size_t i = next ? next - 1 : 0; i < cover->count && cover->items[i].start < end; i++)
        tpa_cover_add(arena, &part, tpa_max(cover->items[i].start, start), tpa_min(cover->items[i].end, end));
    return part;
}
