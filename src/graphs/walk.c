#include "walk.h"

#include <string.h>

bool tpa_resumes_at(const tpa_walk *walk, size_t own, size_t other)
{
    size_t agreed = 0;
    for (; agreed < walk->run && own + agreed < walk->own_count; agreed++)
        if (other + agreed >= walk->other_count || !walk->agree(walk->context, own + agreed, other + agreed))
            return false;
    return agreed > 0;
}

/* Moves on to the nearest point where they agree again. */
static void skip_difference(const tpa_walk *walk, size_t *own, size_t *other)
{
    for (size_t distance = 1; distance <= walk->lookahead; distance++) {
        for (size_t skipped = 0; skipped <= distance && *own + skipped < walk->own_count; skipped++) {
            if (tpa_resumes_at(walk, *own + skipped, *other + distance - skipped)) {
                *own += skipped;
                *other += distance - skipped;
                return;
            }
        }
    }
    *own += walk->stride;
    *other += walk->stride;
}

size_t tpa_walk_in_step(const tpa_walk *walk, size_t other, uint32_t *found)
{
    size_t matched = 0, own = 0, count = walk->own_count;
    memset(found, 0, count * sizeof *found);
    while (own < count && other < walk->other_count && (own - matched) * 2 < count) {
        if (walk->agree(walk->context, own, other)) {
            found[own++] = (uint32_t)++other;
            matched++;
        } else {
            skip_difference(walk, &own, &other);
        }
    }
    return matched;
}
