/* The tables that a trace's memory events and a snapshot both fill. */
#ifndef TPA_ANALYSIS_MEMORY_TABLES_H
#define TPA_ANALYSIS_MEMORY_TABLES_H

#include "tpa/base/pool.h"
#include "tpa/table/report.h"

#define TPA_BEFORE_RECORDING "(before the recording)"
#define TPA_DEVICE_COLUMN \
    { \
        "device", TPA_TEXT, TPA_KEY, TPA_BRIEF, "cpu, or a GPU's number" \
    }

extern const tpa_schema tpa_memory_schema, tpa_memory_owners_schema, tpa_memory_blocks_schema,
    tpa_failed_allocations_schema, tpa_memory_chart_schema;

/* Any text may be NULL. */
typedef struct {
    int64_t bytes;
    const char *op, *type, *source;
} tpa_live_block;

typedef TPA_VEC(tpa_live_block) tpa_live_blocks;

/* Fills memory_owners and memory_blocks from what was live at the peak. Reorders the blocks. */
void tpa_add_live_blocks(tpa_report *report, int64_t rank, const char *device, tpa_live_blocks blocks,
                         int64_t peak);

/* An allocation or a release. */
typedef struct {
    int64_t time;                /* nanoseconds from the start, or a count of events */
    int64_t allocated, reserved; /* after it; reserved is -1 when unknown */
    int64_t change;
    uint32_t owner; /* an id of `owners`; 0 for unknown */
} tpa_memory_change;

typedef struct {
    TPA_VEC(tpa_memory_change) changes;
    tpa_pool *owners;
    bool has_times;
} tpa_memory_ledger;

/* Memory over time by owner, for the page. */
void tpa_add_memory_chart(tpa_report *report, int64_t rank, const char *device,
                          const tpa_memory_ledger *ledger);

#endif
