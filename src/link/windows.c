#include "tpa/link/windows.h"

#include "tpa/base/search.h"
#include "tpa/base/sort.h"

static int by_owner_and_start(const void *a, const void *b, const void *context)
{
    const tpa_window *x = a, *y = b;
    (void)context;
    if (x->owner != y->owner)
        return TPA_ORDER(x->owner, y->owner);
    return x->start != y->start ? TPA_ORDER(x->start, y->start) : TPA_ORDER(y->end, x->end);
}

void tpa_windows_settle(tpa_windows *windows)
{
    TPA_SORT(*windows, by_owner_and_start, NULL);
    size_t kept = 0;
    TPA_EACH (window, *windows) {
        tpa_window *last = kept ? &windows->items[kept - 1] : NULL;
        if (last && last->owner == window->owner && window->start < last->end && !window->item)
            last->end = tpa_max(last->end, window->end);
        else
            windows->items[kept++] = *window;
    }
    windows->count = kept;
}

static bool starts_no_later(const void *item, const void *key)
{
    const tpa_window *window = item, *moment = key;
    return window->owner < moment->owner ||
           (window->owner == moment->owner && window->start <= moment->start);
}

const tpa_window *tpa_window_before(const tpa_windows *windows, uint32_t owner, int64_t time)
{
    size_t count = tpa_count_preceding(windows->items, windows->count, sizeof(tpa_window), starts_no_later,
                                       &(tpa_window){.start = time, .owner = owner});
    const tpa_window *window = count ? &windows->items[count - 1] : NULL;
    return window && window->owner == owner ? window : NULL;
}

int64_t tpa_windows_overlap(const tpa_windows *windows, uint32_t owner, int64_t start, int64_t end)
{
    int64_t overlap = 0;
    const tpa_window *last = tpa_window_before(windows, owner, end);
    for (size_t i = last ? (size_t)(last - windows->items) + 1 : 0; i-- > 0;) {
        const tpa_window *window = &windows->items[i];
        if (window->owner != owner || window->end <= start)
            break;
        overlap += tpa_min(window->end, end) - tpa_max(window->start, start);
    }
    return overlap;
}
