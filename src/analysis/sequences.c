/* Kernels that keep running one after another: within one op, and as runs that could be fused. */
#include "tpa/analysis/columns.h"
#include "tpa/analysis/coverage.h"
#include "tpa/analysis/fusable.h"
#include "tpa/link/timing.h"
#include "warm.h"

enum {
    /* Nanoseconds. A longer kernel is bound by its bytes. */
    LONGEST_SMALL = 2 * TPA_SHORT_KERNEL,
    /* Two events are a kernel and its helper. */
    SHORTEST = 3,
    /* Kernels that a row names, and rows of each rank. */
    MOST_NAMED = 8,
    MOST_ROWS = 50,
    /* A chain with large kernels must be longer than a layer's usual norm, activation and sum, and have
     * several large ones. A kernel that repeats is one link: it runs on other data, so fusing saves no bytes.
     */
    SHORTEST_CHAIN = 6,
    FEWEST_IN_CHAIN = 3,
    /* A fused chain still makes about one pass over memory for so many that it made. */
    PASSES_FUSED = 3,
};

#define SEQUENCE_COLUMNS \
    {"length", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "GPU events in the sequence"}, \
        TPA_COUNT_COLUMN("Times that it ran"), TPA_TIME_COLUMN, \
        {"kernels", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The first eight, by readable name"}, \
        {"module", TPA_TEXT, TPA_HEAVIEST, 0, "The path of module types that holds all of its first run"}, \
    { \
        "source", TPA_TEXT, TPA_HEAVIEST, 0, "The source line there" \
    }

static const tpa_column sequence_columns[] = {
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The outermost op"},
    SEQUENCE_COLUMNS,
};

static const tpa_schema kernel_sequences = {
    "kernel_sequences",
    "Kernel sequences",
    "Each rank's 50 heaviest sequences of three or more events that one op launches",
    TPA_COLUMNS(sequence_columns),
    0,
    "count"};

static const tpa_column run_columns[] = {
    SEQUENCE_COLUMNS,
    {"saving_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "Estimated GPU time saved if each run took as long as its longest kernel, or a third of its large ones"},
    {"phase", TPA_TEXT, TPA_HEAVIEST, 0, "The phase of its first run"},
    TPA_WARM_COLUMN("count", TPA_INTEGER),
    TPA_WARM_COLUMN("saving_us", TPA_TIME),
};

static const tpa_schema fusable_runs = {
    "fusable_runs",
    "Fusable runs",
    "Each rank's 50 heaviest runs of three or more elementwise or norm "
    "kernels under 20 us, or six or more of any size; times are exclusive",
    TPA_COLUMNS(run_columns),
    0,
    "saving_us"};

typedef struct {
    int64_t time;
    tpa_warm_sum count, saving;
    const tpa_work *first;
    size_t length;
    uint32_t op;
} sequence;

typedef struct {
    tpa_job *job;
    const tpa_schema *schema;
    tpa_cover warm;
    tpa_map positions;
    TPA_VEC(sequence) items;
} sequences;

static void tally(sequences *all, const tpa_work *first, size_t length, uint32_t op)
{
    if (length < SHORTEST)
        return;
    uint64_t hash = op;
    int64_t time = 0;
    for (const tpa_work *work = first; work < first + length; work++) {
        int64_t own =
            all->schema == &fusable_runs ? tpa_exclusive_time(all->job->linked, work) : tpa_work_time(work);
        hash = tpa_mix(hash, work->kernel);
        time += own;
    }
    uint32_t position = tpa_map_get(&all->positions, hash);
    if (!position || position > all->items.count) {
        TPA_PUSH(all->job->arena, all->items, (sequence){.first = first, .length = length, .op = op});
        tpa_map_put(&all->positions, hash, position = (uint32_t)all->items.count);
    }
    sequence *sums = &all->items.items[position - 1];
    bool is_warm = tpa_covers(&all->warm, first->event->span.start);
    sums->time += time;
    tpa_warm_add(&sums->count, 1, is_warm);
    if (all->schema == &fusable_runs)
        tpa_warm_add(&sums->saving, time - tpa_fused_time(all->job->linked, first, length), is_warm);
}

/* A parent comes before its children, so the later of two modules cannot hold the other. */
static uint32_t common_module(const tpa_linked *linked, const sequence *sums)
{
    uint32_t common = tpa_place_of(linked, sums->first).module;
    for (size_t i = 1; i < sums->length; i++) {
        uint32_t other = tpa_place_of(linked, sums->first + i).module;
        while (other != common) {
            uint32_t *later = other > common ? &other : &common;
            *later = linked->modules.items[*later].parent;
        }
    }
    return common;
}

static void add_row(const sequences *all, const sequence *sums)
{
    const tpa_linked *linked = all->job->linked;
    tpa_text names = {.arena = all->job->arena};
    for (size_t at = 0; at < sums->length && at < MOST_NAMED; at++)
        tpa_append_item(&names, " > ", tpa_kernel_of(linked, sums->first + at)->short_name);
    tpa_row row = tpa_job_row(all->job, all->schema);
    if (all->schema == &fusable_runs) {
        TPA_PUT_WARM(row, &all->warm, "saving_us", sums->saving);
        TPA_PUT_WARM(row, &all->warm, "count", sums->count);
        if (sums->first->launch)
            tpa_put_text(row, "phase", tpa_phase_name(sums->first->launch->phase));
    } else {
        tpa_put_text(row, "op", tpa_text_of(linked, sums->op));
        tpa_put(row, "count", sums->count.all);
    }
    tpa_put(row, "length", (int64_t)sums->length);
    tpa_put(row, "time_us", sums->time);
    tpa_put_text(row, "kernels", names.data);
    tpa_put_text(row, "module", tpa_module_path(linked, common_module(linked, sums), TPA_BY_TYPE));
    /* Without a capture, the line of a replayed kernel is only the one that launched the graph. */
    if (!tpa_replay_of(linked, sums->first) || tpa_place_of(linked, sums->first).op)
        tpa_put_text(row, "source",
                     tpa_source_text(all->job->arena, linked, tpa_place_of(linked, sums->first).source));
    tpa_row_commit(row);
}

static int heaviest_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const sequence *)b)->time, ((const sequence *)a)->time);
}

static void add_rows(sequences *all)
{
    TPA_SORT(all->items, heaviest_first, NULL);
    for (size_t i = 0; i < all->items.count && i < MOST_ROWS; i++)
        add_row(all, &all->items.items[i]);
}

static void find_op_sequences(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    if (linked->ops.count == 1)
        return;
    uint32_t *outermost = TPA_NEW(job->arena, uint32_t, linked->ops.count);
    for (uint32_t i = 1; i < linked->ops.count; i++) {
        uint32_t parent = linked->ops.items[i].parent;
        outermost[i] = parent && !linked->ops.items[parent].is_marker ? outermost[parent] : i;
    }
    sequences all = {job, &kernel_sequences, .positions.arena = job->arena};
    size_t length = 0;
    TPA_EACH (work, linked->work) {
        uint32_t op = outermost[tpa_place_of(linked, work).op];
        if (!op || !tpa_is_work_selected(linked, work))
            continue;
        length++;
        bool goes_on = work < &TPA_LAST(linked->work) && work[1].track == work->track &&
                       outermost[tpa_place_of(linked, work + 1).op] == op &&
                       tpa_is_work_selected(linked, work + 1);
        if (!goes_on) {
            tally(&all, work + 1 - length, length, linked->ops.items[op].name);
            length = 0;
        }
    }
    tpa_release(outermost);
    add_rows(&all);
}

/* A compiler's kernel is already fused as far as the compiler could. */
static bool is_fusable(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_kernel *kernel = tpa_kernel_of(linked, work);
    return (kernel->family == TPA_FAMILY_ELEMENTWISE || kernel->family == TPA_FAMILY_NORMALIZATION) &&
           kernel->kind == TPA_KERNEL && tpa_is_work_selected(linked, work) &&
           tpa_is_timing_reliable(linked, work) &&
           !tpa_has_trait(linked, TPA_OF_GPU, kernel->name, TPA_IS_COMPILED);
}

/* A run may cross modules, but no stream, graph, step or phase. */
static bool can_share_kernel(const tpa_linked *linked, const tpa_work *work, const tpa_work *next)
{
    if (work->track != next->track || tpa_replay_of(linked, work) != tpa_replay_of(linked, next))
        return false;
    if (!work->launch || !next->launch)
        return work->launch == next->launch;
    return work->launch->step == next->launch->step && work->launch->phase == next->launch->phase;
}

static size_t run_under(const tpa_linked *linked, const tpa_work *first, int64_t limit)
{
    const tpa_work *end = first;
    while (end < linked->work.items + linked->work.count && is_fusable(linked, end) &&
           tpa_exclusive_time(linked, end) < limit &&
           (end == first || can_share_kernel(linked, end - 1, end)))
        end++;
    return (size_t)(end - first);
}

static bool is_long_chain(const tpa_linked *linked, const tpa_work *first, size_t length)
{
    size_t links = 0, large_links = 0;
    for (const tpa_work *work = first; work < first + length; work++) {
        bool is_link = work == first || work->kernel != work[-1].kernel;
        links += is_link;
        large_links += is_link && tpa_exclusive_time(linked, work) >= LONGEST_SMALL;
    }
    return links >= SHORTEST_CHAIN && large_links >= FEWEST_IN_CHAIN;
}

size_t tpa_fusable_run_at(const tpa_linked *linked, const tpa_work *first)
{
    if (!is_fusable(linked, first))
        return 0;
    bool starts_chain = first == linked->work.items || !is_fusable(linked, first - 1) ||
                        !can_share_kernel(linked, first - 1, first);
    size_t length = starts_chain ? run_under(linked, first, INT64_MAX) : 0;
    if (starts_chain && length < SHORTEST)
        return 0;
    if (!is_long_chain(linked, first, length))
        length = run_under(linked, first, LONGEST_SMALL);
    return length >= SHORTEST ? length : 0;
}

int64_t tpa_fused_time(const tpa_linked *linked, const tpa_work *first, size_t length)
{
    int64_t longest = 0, large = 0;
    for (const tpa_work *work = first; work < first + length; work++) {
        int64_t time = tpa_exclusive_time(linked, work);
        longest = tpa_max(longest, time);
        large += time >= LONGEST_SMALL ? time : 0;
    }
    return tpa_max(longest, large / PASSES_FUSED);
}

static void find_fusable_runs(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    sequences all = {job, &fusable_runs, tpa_warm_periods(job), .positions.arena = job->arena};
    for (size_t i = 0, length; i < linked->work.count; i += length ? length : 1) {
        length = tpa_fusable_run_at(linked, &linked->work.items[i]);
        tally(&all, &linked->work.items[i], length, 0);
    }
    add_rows(&all);
}

static void run(tpa_job *job)
{
    find_op_sequences(job);
    find_fusable_runs(job);
}

const tpa_analysis tpa_sequences_analysis = {run, {&kernel_sequences, &fusable_runs}};
