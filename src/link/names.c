/* The first pass over a lane: it gives each distinct name its traits, and notes where blocks end. */
#include "tpa/link/stages.h"

#include "tpa/link/lanes.h"

#include <assert.h>

/* Marks a name as done, though it may have no trait. */
#define CLASSIFIED TPA_TRAIT(TPA_TRAIT_COUNT)

static const tpa_lane lanes[] = {
    [TPA_OF_CALL] = TPA_LANE_CALLS,   [TPA_OF_GPU] = TPA_LANE_GPU,
    [TPA_OF_OP] = TPA_LANE_OPS,       [TPA_OF_ANNOTATION] = TPA_LANE_ANNOTATIONS,
    [TPA_OF_FRAME] = TPA_LANE_FRAMES,
};

typedef struct {
    const tpa_span *span;
    uint32_t track;
} notable_span;

/* What one portion has found. */
typedef struct {
    tpa_sparse traits; /* those of the shared ones that it has met, which it reads without the lock */
    TPA_VEC(notable_span) notable;
    tpa_windows start_up;
    bool failed;
    tpa_error error;
} findings;

typedef struct {
    tpa_linked *linked;
    tpa_subject subject;
    tpa_trait_set notable_traits;
    pthread_mutex_t lock; /* guards the subject's traits */
    findings portions[TPA_MOST_PORTIONS];
} classifier;

/* 0 when a pattern runs away. Patterns run outside the lock, so portions that meet a name at once all run
 * them. */
static tpa_trait_set shared_traits_of(classifier *c, uint32_t name, tpa_error *error)
{
    tpa_sparse *shared = &c->linked->traits[c->subject];
    pthread_mutex_lock(&c->lock);
    tpa_trait_set traits = tpa_sparse_get(shared, name);
    pthread_mutex_unlock(&c->lock);
    if (traits)
        return traits;
    if (!tpa_classify(c->linked->rules_of_traits, c->subject, tpa_text_of(c->linked, name), &traits, error))
        return 0;
    pthread_mutex_lock(&c->lock);
    *tpa_sparse_at(shared, name) = traits | CLASSIFIED;
    pthread_mutex_unlock(&c->lock);
    return traits | CLASSIFIED;
}

static void classify_piece(void *context, tpa_lane_piece piece)
{
    classifier *c = context;
    findings *own = &c->portions[piece.portion];
    if (own->failed)
        return;
    if (!own->traits.arena)
        own->traits = tpa_sparse_like(tpa_arena_new(), &c->linked->traits[c->subject]);
    tpa_lane lane = lanes[c->subject];
    size_t size = tpa_lane_size(lane);
    const char *spans = c->linked->trace->tracks.items[piece.track].lanes[lane].items;
    int64_t *block_ends = lane <= TPA_LANE_CALLS ? c->linked->tracks[piece.track].block_ends[lane] : NULL;
    int64_t block_end = INT64_MIN;
    for (size_t i = piece.first; i < piece.end; i++) {
        const tpa_span *span = (const tpa_span *)(spans + i * size);
        tpa_trait_set *traits = tpa_sparse_at(&own->traits, span->name);
        if (!*traits && !(*traits = shared_traits_of(c, span->name, &own->error))) {
            own->failed = true;
            return;
        }
        if (*traits & c->notable_traits)
            TPA_PUSH(own->traits.arena, own->notable, (notable_span){span, piece.track});
        if (*traits & TPA_TRAIT(TPA_IS_START_UP))
            TPA_PUSH(own->traits.arena, own->start_up,
                     (tpa_window){span->start, span->end, piece.track, piece.track, span->name});
        block_end = tpa_max(block_end, span->end);
        if ((i + 1) % TPA_SPANS_PER_BLOCK == 0 && block_ends) {
            block_ends[i / TPA_SPANS_PER_BLOCK] = block_end;
            block_end = INT64_MIN;
        }
    }
}

bool tpa_classify_names(tpa_linked *linked, tpa_subject subject, tpa_spans *notable, tpa_error *error)
{
    assert(subject < TPA_COUNT(lanes));
    classifier c = {linked, subject, notable ? TPA_TRAIT(TPA_IS_MODULE) | TPA_TRAIT(TPA_IS_SERVING_STEP) : 0,
                    PTHREAD_MUTEX_INITIALIZER};
    tpa_parallel_lane(linked, lanes[subject], classify_piece, &c);
    bool failed = false;
    for (findings *found = c.portions; found < c.portions + TPA_MOST_PORTIONS; found++) {
        if (found->failed && !failed)
            *error = found->error;
        failed |= found->failed;
        for (size_t i = 0; notable && i < found->notable.count; i++)
            TPA_PUSH(linked->traits[subject].arena, notable[found->notable.items[i].track],
                     *found->notable.items[i].span);
        TPA_APPEND(linked->traits[subject].arena, linked->named_start_up[subject], found->start_up);
        tpa_arena_free(found->traits.arena);
    }
    return !failed;
}
