/* A map from ids that mostly lie close together, and come nearly in order, to numbers from 1. CUPTI also
 * numbers the calls that it does not record, so real traces hold as few as every tenth id: an absent one
 * costs a bit. */
#ifndef TPA_LINK_ID_INDEX_H
#define TPA_LINK_ID_INDEX_H

#include "tpa/base/map.h"

/* Start with {.page_numbers.arena = ...}. Every id is announced first, and only then given its number. */
typedef struct {
    TPA_VEC(struct tpa_id_page) pages;
    tpa_map page_numbers; /* plus one */
    uint32_t *numbers;    /* of the ids that there are, page after page */
    uint64_t last_key;
    uint32_t last_page;
} tpa_id_index;

void tpa_id_index_announce(tpa_id_index *index, uint64_t id);
/* Ends the announcements. */
void tpa_id_index_seal(tpa_id_index *index);
void tpa_id_index_put(tpa_id_index *index, uint64_t id, uint32_t number);
/* 0 when absent. */
uint32_t tpa_id_index_get(tpa_id_index *index, uint64_t id);

#endif
