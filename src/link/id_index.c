#include "tpa/link/id_index.h"

#include <string.h>

/* With fewer ids on a page than this, a growing hash map of them would be smaller. CUPTI also numbers the
 * calls that it does not record, so real traces hold as few as every tenth id. */
enum { FEWEST_IDS_PER_PAGE = 16 };

tpa_id_index tpa_id_index_new(tpa_arena *arena, size_t count)
{
    return (tpa_id_index){.pages.arena = arena,
                          .most_pages = 1 + count / FEWEST_IDS_PER_PAGE,
                          .lowest = UINT64_MAX,
                          .scattered.arena = arena};
}

/* Makes the id's page the last one. False when it has none. */
static bool turn_to_page(tpa_id_index *index, uint64_t id)
{
    if (!index->last_page || index->last_key != id / TPA_IDS_PER_PAGE) {
        index->last_key = id / TPA_IDS_PER_PAGE;
        index->last_page = tpa_map_get(&index->pages, index->last_key);
    }
    return index->last_page != 0;
}

static size_t position_on_last_page(const tpa_id_index *index, uint64_t id)
{
    return (size_t)(index->last_page - 1) * TPA_IDS_PER_PAGE + id % TPA_IDS_PER_PAGE;
}

static void add_page(tpa_id_index *index, uint64_t id)
{
    TPA_RESERVE(index->pages.arena, index->numbers, index->numbers.count + TPA_IDS_PER_PAGE);
    memset(index->numbers.items + index->numbers.count, 0, TPA_IDS_PER_PAGE * sizeof(uint32_t));
    index->numbers.count += TPA_IDS_PER_PAGE;
    tpa_map_put(&index->pages, id / TPA_IDS_PER_PAGE, (uint32_t)index->pages.count + 1);
}

void tpa_id_index_put(tpa_id_index *index, uint64_t id, uint32_t number)
{
    index->lowest = id < index->lowest ? id : index->lowest;
    index->highest = id > index->highest ? id : index->highest;
    if (!turn_to_page(index, id) && index->pages.count < index->most_pages)
        add_page(index, id);
    if (turn_to_page(index, id))
        index->numbers.items[position_on_last_page(index, id)] = number;
    else
        tpa_map_put(&index->scattered, id, number);
}

uint32_t tpa_id_index_get(tpa_id_index *index, uint64_t id)
{
    if (!turn_to_page(index, id))
        return tpa_map_get(&index->scattered, id);
    return index->numbers.items[position_on_last_page(index, id)];
}
