/* What the memory at the peak of a training run is for. A block's role follows from the phase in which it was
 * allocated and from how long it lived. */
#include "tpa/analysis/memory_history.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/memory_tables.h"
#include "tpa/base/sort.h"
#include "tpa/cost/footprint.h"
#include "tpa/link/compiling.h"
#include "tpa/link/cursor.h"

#include <assert.h>
#include <stdlib.h>

#include <math.h>

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"device", TPA_TEXT, TPA_KEY, TPA_BRIEF, "cpu, or a GPU's number"},
    {"role", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "parameters, gradients, optimizer_state, activations, temporaries or (other)"},
    {"bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF | TPA_MEASURE | TPA_BAR,
     "Adds up to the device's peak_allocated_bytes"},
    {"estimated_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF,
     "The part that is from before the recording, as estimated from the size of the gradients"},
};

static const tpa_schema memory_roles = {"memory_roles", "Memory by role",
                                        "What the memory at the peak is for", TPA_COLUMNS(columns),
                                        TPA_PER_RANK | TPA_BUDGET};

typedef enum { PARAMETERS, GRADIENTS, OPTIMIZER_STATE, ACTIVATIONS, TEMPORARIES, OTHER, ROLE_COUNT } role;

static const char *const role_names[ROLE_COUNT] = {"parameters",  "gradients",   "optimizer_state",
                                                   "activations", "temporaries", "(other)"};

/* A backward pass, with those that follow it before the optimizer or the next step. It ends where the
 * optimizer takes its gradients, if one does. */
typedef struct {
    int64_t start, end;
} pass;

/* Autograd runs one node in it. */
typedef struct {
    int64_t start, end;
    uint32_t process;
} root;

typedef struct {
    tpa_job *job;
    const tpa_linked *linked;
    TPA_VEC(root) roots; /* of all threads, by start */
    TPA_VEC(pass) passes;
    tpa_cursor *annotations; /* by track */
} sorter;

static void find_roots(sorter *s)
{
    const tpa_linked *linked = s->linked;
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        TPA_EACH (op, linked->trace->tracks.items[track].ops)
            if ((tpa_has_trait(linked, TPA_OF_OP, op->span.name, TPA_IS_BACKWARD_NODE) ||
                 tpa_has_trait(linked, TPA_OF_OP, op->span.name, TPA_IS_BACKWARD_ROOT)) &&
                !tpa_is_fake_op(linked, track, &op->span))
                TPA_PUSH(s->job->arena, s->roots,
                         (root){op->span.start, op->span.end, linked->tracks[track].process});
    TPA_SORT(s->roots, tpa_by_leading_integer, NULL);
}

/* The earlier of `limit` and the start of the process's first window after `time`. */
static int64_t next_start(const tpa_windows *windows, uint32_t process, int64_t time, int64_t limit)
{
    const tpa_window *before = tpa_window_before(windows, process, time);
    size_t next = before ? (size_t)(before - windows->items) + 1 : 0;
    while (!before && next < windows->count && windows->items[next].owner < process)
        next++;
    bool is_own = next < windows->count && windows->items[next].owner == process;
    return is_own ? tpa_min(limit, windows->items[next].start) : limit;
}

static void find_passes(sorter *s)
{
    int64_t limit = INT64_MIN;
    TPA_EACH (node, s->roots) {
        if (node->start >= limit) {
            int64_t update = next_start(&s->linked->optimizer_windows, node->process, node->start, INT64_MAX);
            limit = next_start(&s->linked->step_windows, node->process, node->start, update);
            TPA_PUSH(s->job->arena, s->passes,
                     (pass){node->start, update == limit && update < INT64_MAX ? update : node->end});
        }
        TPA_LAST(s->passes).end = tpa_max(TPA_LAST(s->passes).end, node->end);
    }
}

/* The pass that holds the moment, or else the next; the count of passes when there is none. */
static size_t pass_at(const sorter *s, int64_t time)
{
    assert(s->passes.items);
    size_t next = TPA_FIRST_ABOVE(s->passes, time);
    return next && time <= s->passes.items[next - 1].end ? next - 1 : next;
}

/* `freed` is INT64_MAX for a block that outlives the recording. */
static role role_by_life(const sorter *s, const tpa_memory_sample *block, int64_t freed)
{
    const tpa_linked *linked = s->linked;
    tpa_phase phase = tpa_phase_at(linked, block->track, block->allocation->time);
    size_t own = pass_at(s, block->allocation->time);
    if (phase == TPA_OPTIMIZER) {
        const tpa_window *optimizer = tpa_window_at(
            &linked->optimizer_windows, linked->tracks[block->track].process, block->allocation->time);
        return optimizer && freed > optimizer->end ? OPTIMIZER_STATE : TEMPORARIES;
    }
    if (own == s->passes.count)
        return freed == INT64_MAX ? OTHER : TEMPORARIES;
    size_t next_root = TPA_FIRST_ABOVE(s->roots, block->allocation->time);
    bool is_past_roots =
        next_root == s->roots.count || s->roots.items[next_root].start > s->passes.items[own].end;
    if (phase == TPA_BACKWARD || is_past_roots)
        return freed > s->passes.items[own].end ? GRADIENTS : TEMPORARIES;
    if (freed == INT64_MAX && own + 1 < s->passes.count)
        return OTHER;
    return freed >= s->roots.items[next_root].start ? ACTIVATIONS : TEMPORARIES;
}

/* Samples must come in time order. */
static bool holds_parameters(sorter *s, const tpa_memory_sample *block)
{
    tpa_cursor *cursor = &s->annotations[block->track];
    if (!cursor->arena)
        *cursor = TPA_CURSOR(s->job->arena, s->linked->trace->tracks.items[block->track].annotations);
    const tpa_span *innermost = tpa_cursor_seek(cursor, block->allocation->time);
    return innermost && tpa_has_trait(s->linked, TPA_OF_ANNOTATION, innermost->name, TPA_HOLDS_PARAMETERS);
}

/* Of the optimizer that the trace names, for each parameter; 0 when that is not known. */
static int64_t count_state_tensors(const tpa_linked *linked)
{
    TPA_EACH (track, linked->trace->tracks)
        TPA_EACH (annotation, track->annotations)
            if (tpa_has_trait(linked, TPA_OF_ANNOTATION, annotation->name, TPA_KEEPS_STATE)) {
                enum { MOST_TENSORS = 16 };
                const char *label =
                    tpa_trait_of(linked, TPA_OF_ANNOTATION, annotation->name, TPA_KEEPS_STATE).label;
                return tpa_max(0, tpa_min(strtol(label, NULL, 10), MOST_TENSORS));
            }
    return 0;
}

typedef struct {
    double bytes[ROLE_COUNT], estimated[ROLE_COUNT];
    int64_t gradient_bytes; /* that the median pass leaves */
    double batch_factor;
    bool saw_state; /* the optimizer made its state during the recording */
} totals;

/* Activations grow with the batch, and so do the temporaries of the passes. */
static bool grows_with_batch(const sorter *s, const tpa_memory_sample *block, role own)
{
    return own == ACTIVATIONS ||
           (own == TEMPORARIES &&
            tpa_phase_at(s->linked, block->track, block->allocation->time) != TPA_OPTIMIZER);
}

/* Whatever the filters other than --step hide. */
static bool is_in_chosen_step(const tpa_linked *linked, const tpa_memory_sample *sample)
{
    if (!linked->selected.filters.has_steps)
        return true;
    const tpa_window *window =
        tpa_window_at(&linked->step_windows, linked->tracks[sample->track].process, sample->allocation->time);
    return window && linked->selected.steps.is_selected[window->item];
}

/* A larger batch may move the peak, so every moment must fit. `changes` are of what grows with it, by sample.
 */
static double largest_batch_factor(const sorter *s, const tpa_memory_history *device, const double *changes)
{
    double usable = TPA_USABLE_SHARE * tpa_memory_capacity(s->linked, device), growing = 0, least = NAN;
    for (size_t i = 0; i < device->samples.count; i++) {
        const tpa_memory_sample *sample = &device->samples.items[i];
        growing += changes[i];
        if (growing > 0 && is_in_chosen_step(s->linked, sample))
            least = fmin(least, 1 + (usable - (double)sample->allocation->allocated) / growing);
    }
    /* The recorded batch did fit. */
    return least < 1 ? 1 : least;
}

static totals sum_blocks(sorter *s, const tpa_memory_history *device, size_t peak)
{
    const tpa_memory_sample *samples = device->samples.items;
    const uint32_t *releases = tpa_find_releases(s->job->arena, device);
    int64_t *gradients = TPA_NEW(s->job->arena, int64_t, s->passes.count);
    s->annotations = TPA_NEW(s->job->arena, tpa_cursor, s->linked->trace->tracks.count);
    double *growing = TPA_NEW(s->job->arena, double, device->samples.count + 1);
    totals sums = {0};
    for (size_t i = 0; i < device->samples.count; i++) {
        int64_t bytes = samples[i].allocation->bytes;
        if (bytes <= 0 || !samples[i].allocation->address)
            continue;
        int64_t freed =
            releases[i] < device->samples.count ? samples[releases[i]].allocation->time : INT64_MAX;
        role own = holds_parameters(s, &samples[i]) ? PARAMETERS : role_by_life(s, &samples[i], freed);
        if (own == GRADIENTS) {
            int64_t *sum = &gradients[pass_at(s, samples[i].allocation->time)];
            *sum += tpa_min(bytes, INT64_MAX / 2 - *sum);
        }
        if (grows_with_batch(s, &samples[i], own)) {
            growing[i] += (double)bytes;
            growing[releases[i]] -= (double)bytes;
        }
        sums.saw_state |= own == OPTIMIZER_STATE;
        if (i <= peak && releases[i] > peak)
            sums.bytes[own] += (double)bytes;
    }
    sums.gradient_bytes = tpa_median(gradients, s->passes.count);
    sums.batch_factor = largest_batch_factor(s, device, growing);
    return sums;
}

static void estimate(totals *sums, role own, double bytes)
{
    if (bytes > sums->bytes[OTHER])
        return;
    sums->estimated[own] = bytes;
    sums->bytes[own] += bytes;
    sums->bytes[OTHER] -= bytes;
}

/* Trained parameters are as large as their gradients, and so is each tensor that the optimizer keeps. */
static void add_device(sorter *s, const tpa_memory_history *device)
{
    const tpa_memory_sample *peak = tpa_memory_peak(device);
    if (!peak)
        return;
    totals sums = sum_blocks(s, device, (size_t)(peak - device->samples.items));
    double earlier = (double)peak->allocation->allocated;
    for (role i = 0; i < ROLE_COUNT; i++)
        earlier -= sums.bytes[i];
    if (earlier < 0 || (sums.gradient_bytes == 0 && sums.bytes[ACTIVATIONS] == 0))
        return;
    tpa_row memory = tpa_job_row(s->job, &tpa_memory_schema);
    tpa_put_text(memory, "device", tpa_memory_device_name(s->job->arena, device));
    tpa_put_real(memory, "batch_factor", sums.batch_factor);
    tpa_row_commit(memory);

    sums.bytes[OTHER] += earlier;
    estimate(&sums, PARAMETERS, (double)sums.gradient_bytes);
    if (!sums.saw_state && sums.estimated[PARAMETERS] > 0)
        estimate(&sums, OPTIMIZER_STATE,
                 (double)sums.gradient_bytes * (double)count_state_tensors(s->linked));
    for (role i = 0; i < ROLE_COUNT; i++) {
        tpa_row row = tpa_job_row(s->job, &memory_roles);
        tpa_put_text(row, "device", tpa_memory_device_name(s->job->arena, device));
        tpa_put_text(row, "role", role_names[i]);
        tpa_put_real(row, "bytes", sums.bytes[i]);
        tpa_put_real(row, "estimated_bytes", sums.estimated[i]);
        if (sums.bytes[i] > 0)
            tpa_row_commit(row);
    }
}

static void run(tpa_job *job)
{
    /* A block's role shows in its whole life, which a thinned slice cuts. */
    if (!job->linked->backward_windows.count || job->linked->trace->recording->is_thinned)
        return;
    tpa_memory_histories all = tpa_gather_memory(job);
    sorter s = {job, job->linked};
    if (!all.count)
        return;
    find_roots(&s);
    find_passes(&s);
    for (size_t i = 0; s.passes.count && i < all.count; i++)
        add_device(&s, &all.items[i]);
}

const tpa_analysis tpa_memory_roles_analysis = {run, {&memory_roles}};
