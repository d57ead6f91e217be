/* Stretches of host time, and which one holds a moment. */
#ifndef TPA_LINK_WINDOWS_H
#define TPA_LINK_WINDOWS_H

#include "tpa/base/arena.h"

/* A stretch of host time. Its owner is a process, or for backward passes a thread. */
typedef struct {
    int64_t start, end;
    uint32_t owner, track, item;
} tpa_window;

/* By owner, then start; disjoint within an owner. */
typedef TPA_VEC(tpa_window) tpa_windows;

/* The owner's last window that starts by then, or NULL. */
const tpa_window *tpa_window_before(const tpa_windows *windows, uint32_t owner, int64_t time);

/* The same, if it holds that moment. Most lists are empty. */
static inline const tpa_window *tpa_window_at(const tpa_windows *windows, uint32_t owner, int64_t time)
{
    const tpa_window *window = windows->count ? tpa_window_before(windows, owner, time) : NULL;
    return window && time < window->end ? window : NULL;
}

/* How much of that stretch the owner's windows hold. Linear in those that it meets. */
int64_t tpa_windows_overlap(const tpa_windows *windows, uint32_t owner, int64_t start, int64_t end);
/* Orders the windows and joins those of one owner that overlap, unless they stand for an item. */
void tpa_windows_settle(tpa_windows *windows);

#endif
