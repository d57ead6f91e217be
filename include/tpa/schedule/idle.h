/* Why a device stood idle. It needs no dependency graph. */
#ifndef TPA_SCHEDULE_IDLE_H
#define TPA_SCHEDULE_IDLE_H

#include "tpa/link/link.h"
#include "tpa/schedule/cover.h"

/* The first four are what the host did until it had launched the next event. */
typedef enum {
    TPA_IDLE_HOST,
    TPA_IDLE_DATA_LOADING,
    TPA_IDLE_PROFILER,
    TPA_IDLE_START_UP, /* code was compiled, tuned or loaded */
    TPA_IDLE_LAUNCH_DELAY,
    TPA_IDLE_KERNEL_GAP,
    TPA_IDLE_UNEXPLAINED,
    TPA_IDLE_CAUSE_COUNT
} tpa_idle_cause;

/* Nanoseconds. Queued events follow one another within this; a longer gap is a wait for something. It is
 * Holistic Trace Analysis's figure. */
enum { TPA_LONGEST_KERNEL_GAP = 30000 };

/* When a thread was held up by something other than its own work. The three are disjoint. */
typedef struct {
    tpa_cover profiler, start_up, data_loading;
} tpa_holdups;

typedef struct {
    const tpa_linked *linked;
    tpa_holdups *threads; /* by track */
    tpa_cover full_queue; /* when the driver reported that a launch queue was full */
} tpa_idle_index;

/* Linear in the annotations and overhead events. Lives in the arena. */
tpa_idle_index *tpa_index_idle(tpa_arena *arena, const tpa_linked *linked);
/* Adds exactly end - start to the first four causes, by what the thread did then. */
void tpa_split_host_time(const tpa_idle_index *index, uint32_t track, int64_t start, int64_t end,
                         int64_t times[TPA_IDLE_CAUSE_COUNT]);
/* Adds exactly end - start, which is a device's gap or a part of one. `next` ends the gap; when it is NULL
 * the time is the host's. */
void tpa_split_idle(const tpa_idle_index *index, int64_t start, int64_t end, const tpa_work *next,
                    int64_t times[TPA_IDLE_CAUSE_COUNT]);
const char *tpa_idle_cause_name(tpa_idle_cause cause);
/* The name of the cause that has most of such a gap. */
const char *tpa_main_idle_cause(const tpa_idle_index *index, int64_t start, int64_t end,
                                const tpa_work *next);
/* Leaves of those times what is the thread's own work. */
void tpa_remove_holdups(tpa_arena *arena, tpa_cover *times, const tpa_holdups *thread);
/* When the earliest begins; TPA_END_OF_TIME without any. */
int64_t tpa_first_holdup(const tpa_holdups *thread);
/* When the host had done its part for an event that could have started at `since`. */
int64_t tpa_handed_over_at(const tpa_work *work, int64_t since);

#endif
