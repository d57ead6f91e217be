/* A map from ids that mostly lie close together, and come nearly in order, to numbers from 1. */
#ifndef TPA_LINK_ID_INDEX_H
#define TPA_LINK_ID_INDEX_H

#include "tpa/base/map.h"

/* Neighbouring ids share a page, so that a run of them costs one hash lookup. */
enum { TPA_IDS_PER_PAGE = 256 };

typedef struct {
    tpa_indices numbers; /* page after page */
    tpa_map pages;       /* from id / TPA_IDS_PER_PAGE to the page's index plus one */
    size_t most_pages;
    uint64_t lowest, highest; /* of its ids */
    tpa_map scattered;        /* the ids that came when no page was left */
    uint64_t last_key;
    uint32_t last_page;
} tpa_id_index;

/* For about `count` ids. */
tpa_id_index tpa_id_index_new(tpa_arena *arena, size_t count);
void tpa_id_index_put(tpa_id_index *index, uint64_t id, uint32_t number);
/* 0 when absent. */
uint32_t tpa_id_index_get(tpa_id_index *index, uint64_t id);

#endif
