#include "tpa/analysis/memory_tables.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"

/* Beyond these, memory_owners says more than single blocks do. */
enum { MOST_LISTED_BLOCKS = 20 };

static const tpa_column memory_columns[] = {
    TPA_RANK_COLUMN,
    TPA_DEVICE_COLUMN,
    {"peak_allocated_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF | TPA_MEASURE,
     "The most that the allocator had handed out; in a snapshot's history, before rounding"},
    {"peak_reserved_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF, "The most that it held from the device"},
    {"peak_at_us", TPA_TIME, TPA_SAME, 0, "When the peak came, from the rank's first event"},
    {"allocation_count", TPA_INTEGER, TPA_SUM, 0, "Allocations"},
    TPA_PLACE_COLUMNS(TPA_SAME, TPA_BRIEF),
    {"capacity_bytes", TPA_BYTES, TPA_MAX, 0, "The GPU's memory, as the trace gives it"},
    {"growth_bytes", TPA_BYTES, TPA_MAX, 0, "How much more is allocated after each step: the median"},
    {"batch_factor", TPA_REAL, TPA_MIN, 0,
     "An estimate of how many times this batch would fit in 90% of the capacity, in training"},
    {"reserved_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF, "What the allocator held when the snapshot was taken"},
    {"allocated_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF, "What it had handed out then"},
    {"fragmented_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF,
     "What was free then in segments that were partly used"},
    {"cached_bytes", TPA_BYTES, TPA_MAX, 0, "What was free then in unused segments, which it can give back"},
    {"largest_free_bytes", TPA_BYTES, TPA_MAX, 0, "The largest free block then"},
    {"is_expandable", TPA_FLAG, TPA_MAX, 0, "The snapshot has expandable segments"},
};

const tpa_schema tpa_memory_schema = {"memory", "Memory", "Peak memory, and the allocation that reached it",
                                      TPA_COLUMNS(memory_columns), TPA_PER_RANK | TPA_ASCENDING};

#define OWNER_COLUMNS(role) \
    {"op", TPA_TEXT, role, TPA_BRIEF, "The outermost op that allocated it"}, \
        {"type", TPA_TEXT, role, TPA_BRIEF, "The type of the innermost module"}, \
    { \
        "source", TPA_TEXT, role, TPA_BRIEF, "The application's innermost Python frame" \
    }

static const tpa_column owner_columns[] = {
    TPA_DEVICE_COLUMN,
    OWNER_COLUMNS(TPA_KEY),
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Blocks"},
    {"bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_BAR, "Their size"},
};

const tpa_schema tpa_memory_owners_schema = {"memory_owners",
                                             "Memory at the peak",
                                             "What had allocated the blocks that were live at the peak",
                                             TPA_COLUMNS(owner_columns),
                                             TPA_WITHOUT_GPU,
                                             .brief_rows = 8};

static const tpa_column block_columns[] = {
    TPA_RANK_COLUMN,
    TPA_DEVICE_COLUMN,
    {"order", TPA_INTEGER, TPA_KEY, 0, "Counts from 0 at the device's largest"},
    OWNER_COLUMNS(TPA_HEAVIEST),
    {"bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF | TPA_MEASURE | TPA_BAR, "Its size"},
};

const tpa_schema tpa_memory_blocks_schema = {"memory_blocks",
                                             "Largest tensors",
                                             "Each device's 20 largest blocks that were live at the peak",
                                             TPA_COLUMNS(block_columns),
                                             TPA_PER_RANK | TPA_WITHOUT_GPU,
                                             .brief_rows = 4};

static tpa_row draft_of(tpa_report *report, const tpa_schema *schema, const char *device,
                        const tpa_live_block *block)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, schema));
    tpa_put_text(row, "device", device);
    tpa_put_text(row, "op", block->op);
    tpa_put_text(row, "type", block->type);
    tpa_put_text(row, "source", block->source);
    tpa_put(row, "bytes", block->bytes);
    return row;
}

void tpa_add_live_blocks(tpa_report *report, int64_t rank, const char *device, tpa_live_blocks blocks,
                         int64_t peak)
{
    tpa_live_block earlier = {peak, TPA_BEFORE_RECORDING};
    TPA_EACH (block, blocks) {
        tpa_row row = draft_of(report, &tpa_memory_owners_schema, device, block);
        tpa_put(row, "count", 1);
        tpa_row_commit(row);
        earlier.bytes -= tpa_min(earlier.bytes, block->bytes);
    }
    if (earlier.bytes > 0)
        tpa_row_commit(draft_of(report, &tpa_memory_owners_schema, device, &earlier));
    TPA_SORT(blocks, tpa_by_leading_integer, NULL);
    for (size_t i = 0; i < blocks.count && i < MOST_LISTED_BLOCKS; i++) {
        tpa_row row =
            draft_of(report, &tpa_memory_blocks_schema, device, &blocks.items[blocks.count - 1 - i]);
        tpa_put(row, "rank", rank);
        tpa_put(row, "order", (int64_t)i);
        tpa_row_commit(row);
    }
}
