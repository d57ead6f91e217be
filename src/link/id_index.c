#include "tpa/link/id_index.h"

#include <assert.h>

/* Neighbouring ids share a page, so that a run of them costs one hash lookup. */
enum { IDS_PER_WORD = 64, WORDS_PER_PAGE = 4, IDS_PER_PAGE = IDS_PER_WORD * WORDS_PER_PAGE };

typedef struct tpa_id_page {
    uint64_t present[WORDS_PER_PAGE];
    uint32_t first[WORDS_PER_PAGE]; /* in `numbers` */
} page;

/* Counts from 1; 0 when the id has no page. */
static inline uint32_t page_number_of(tpa_id_index *index, uint64_t id)
{
    if (!index->last_page || index->last_key != id / IDS_PER_PAGE) {
        index->last_key = id / IDS_PER_PAGE;
        index->last_page = tpa_map_get(&index->page_numbers, index->last_key);
    }
    return index->last_page;
}

static size_t word_of(uint64_t id)
{
    return id % IDS_PER_PAGE / IDS_PER_WORD;
}

static uint64_t bit_of(uint64_t id)
{
    return UINT64_C(1) << id % IDS_PER_WORD;
}

void tpa_id_index_announce(tpa_id_index *index, uint64_t id)
{
    uint32_t number = page_number_of(index, id);
    if (!number) {
        TPA_PUSH(index->page_numbers.arena, index->pages, (page){0});
        number = (uint32_t)index->pages.count;
        tpa_map_put(&index->page_numbers, id / IDS_PER_PAGE, number);
    }
    index->pages.items[number - 1].present[word_of(id)] |= bit_of(id);
}

void tpa_id_index_seal(tpa_id_index *index)
{
    uint32_t count = 0;
    TPA_EACH (each, index->pages) {
        for (size_t word = 0; word < WORDS_PER_PAGE; word++) {
            each->first[word] = count;
            count += (uint32_t)__builtin_popcountll(each->present[word]);
        }
    }
    index->numbers = TPA_NEW(index->page_numbers.arena, uint32_t, count);
}

/* NULL for an id that was not announced. */
static inline uint32_t *number_of(tpa_id_index *index, uint64_t id)
{
    uint32_t page_number = page_number_of(index, id);
    if (!page_number)
        return NULL;
    const page *own = &index->pages.items[page_number - 1];
    uint64_t present = own->present[word_of(id)];
    if (!(present & bit_of(id)))
        return NULL;
    return &index->numbers[own->first[word_of(id)] +
                           (uint32_t)__builtin_popcountll(present & (bit_of(id) - 1))];
}

void tpa_id_index_put(tpa_id_index *index, uint64_t id, uint32_t number)
{
    uint32_t *place = number_of(index, id);
    assert(place);
    *place = number;
}

uint32_t tpa_id_index_get(tpa_id_index *index, uint64_t id)
{
    const uint32_t *place = number_of(index, id);
    return place ? *place : 0;
}
