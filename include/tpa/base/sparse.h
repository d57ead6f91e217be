/* An array by string id that takes memory only where it is written. One rank of a merged file uses few of
 * the file's strings, and a lookup per event is too often for a hash map. */
#ifndef TPA_SPARSE_H
#define TPA_SPARSE_H

#include "tpa/base/arena.h"

enum { TPA_SPARSE_PAGE = 256 };

typedef struct {
    tpa_arena *arena;
    uint64_t **pages;
    size_t page_count;
} tpa_sparse;

/* All zeroes. Only ids below `count` may be written. */
static inline tpa_sparse tpa_sparse_new(tpa_arena *arena, size_t count)
{
    size_t page_count = count / TPA_SPARSE_PAGE + 1;
    return (tpa_sparse){arena, TPA_NEW(arena, uint64_t *, page_count), page_count};
}

/* All zeroes, for the same ids. */
static inline tpa_sparse tpa_sparse_like(tpa_arena *arena, const tpa_sparse *model)
{
    return (tpa_sparse){arena, TPA_NEW(arena, uint64_t *, model->page_count), model->page_count};
}

static inline uint64_t tpa_sparse_get(const tpa_sparse *array, uint32_t id)
{
    const uint64_t *page =
        id / TPA_SPARSE_PAGE < array->page_count ? array->pages[id / TPA_SPARSE_PAGE] : NULL;
    return page ? page[id % TPA_SPARSE_PAGE] : 0;
}

/* The next id above `id` whose value has any of these bits; 0 for none. */
static inline uint32_t tpa_sparse_next(const tpa_sparse *array, uint32_t id, uint64_t bits)
{
    for (id++; id / TPA_SPARSE_PAGE < array->page_count; id++) {
        const uint64_t *page = array->pages[id / TPA_SPARSE_PAGE];
        if (!page)
            id |= TPA_SPARSE_PAGE - 1;
        else if (page[id % TPA_SPARSE_PAGE] & bits)
            return id;
    }
    return 0;
}

static inline uint64_t *tpa_sparse_at(tpa_sparse *array, uint32_t id)
{
    uint64_t **page = &array->pages[id / TPA_SPARSE_PAGE];
    if (!*page)
        *page = TPA_NEW(array->arena, uint64_t, TPA_SPARSE_PAGE);
    return *page + id % TPA_SPARSE_PAGE;
}

#endif
