#include "tpa/ranks/across_ranks.h"

#include <inttypes.h>

/* Ranges, to keep a title on one line. */
enum { MOST_RANGES = 6 };

const char *tpa_rank_list(tpa_arena *arena, tpa_integers ranks)
{
    tpa_text text = {.arena = arena};
    size_t at = 0;
    for (int ranges = 0; at < ranks.count && ranges < MOST_RANGES; ranges++) {
        size_t first = at++;
        while (at < ranks.count && ranks.items[at] - 1 == ranks.items[at - 1])
            at++;
        tpa_append_format(&text, "%s%" PRId64, ranges ? ", " : "", ranks.items[first]);
        if (at - first > 1)
            tpa_append_format(&text, "-%" PRId64, ranks.items[at - 1]);
    }
    if (at < ranks.count)
        tpa_append_format(&text, " and %zu more", ranks.count - at);
    return tpa_text_string(&text);
}
