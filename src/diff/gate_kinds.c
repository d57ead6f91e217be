/* What the gate measures of each kind of step. Unlike step_kinds, it counts kinds that have only cold steps:
 * a server's one prefill is often its first step. */
#include "gate.h"

#include "tpa/advice/step_phrases.h"
#include "tpa/base/map.h"
#include "tpa/link/steps.h"
#include "tpa/table/fields.h"

#include <math.h>

/* The host's jitter decides the mean period of fewer steps, while GPU time repeats well. */
enum { FEWEST_FOR_STEP_TIME = 3 };

typedef struct {
    double count, period, gpu_time, tokens; /* sums over all ranks */
} step_sums;

typedef struct {
    const char *phase, *name;
    struct kind_side {
        step_sums warm, cold;
        tpa_map warm_by_rank;
        int64_t most_warm; /* on one rank */
    } sides[2];
} step_kind;

typedef struct {
    tpa_arena *arena;
    tpa_pool *names;
    TPA_VEC(step_kind) kinds;
} kind_book;

static step_kind *kind_of(kind_book *book, tpa_row step)
{
    const char *phase = tpa_get_text(step, STEPS_PHASE);
    const char *name =
        tpa_kind_phrase(book->arena, phase, tpa_known(step, STEPS_BATCH) ? tpa_get(step, STEPS_BATCH) : -1,
                        tpa_get(step, STEPS_IS_DRAFT));
    uint32_t index = tpa_intern_string(book->names, name ? name : "any") - 1;
    if (index >= book->kinds.count)
        TPA_PUSH(book->arena, book->kinds,
                 (step_kind){phase,
                             name,
                             {{.warm_by_rank.arena = book->arena}, {.warm_by_rank.arena = book->arena}}});
    return &book->kinds.items[index];
}

static void add_step(struct kind_side *own, tpa_row step)
{
    bool is_warm = tpa_known(step, STEPS_PERIOD_US) &&
                   !tpa_equal(tpa_get_text(step, STEPS_STATUS), tpa_step_status_name(TPA_COLD));
    step_sums *sums = is_warm ? &own->warm : &own->cold;
    sums->count++;
    sums->period += tpa_get_real(step, STEPS_PERIOD_US);
    sums->gpu_time += tpa_get_real(step, STEPS_TIME_US);
    sums->tokens += tpa_get_real(step, STEPS_TOKENS);
    uint64_t rank = (uint64_t)tpa_get(step, STEPS_RANK);
    tpa_map_put(&own->warm_by_rank, rank, tpa_map_get(&own->warm_by_rank, rank) + is_warm);
    own->most_warm = tpa_max(own->most_warm, tpa_map_get(&own->warm_by_rank, rank));
}

static tpa_shared_kind measure(const tpa_differ *d, const step_kind *kind)
{
    bool by_period = tpa_min(kind->sides[0].most_warm, kind->sides[1].most_warm) >= FEWEST_FOR_STEP_TIME &&
                     tpa_keeps_whole_steps(d->sides[1].report, kind->phase);
    bool are_warm = kind->sides[0].most_warm && kind->sides[1].most_warm;
    tpa_shared_kind shared = {kind->name, by_period ? "step time" : "GPU time"};
    for (int side = 0; side < 2; side++) {
        step_sums sums = kind->sides[side].warm, cold = kind->sides[side].cold;
        if (!are_warm)
            sums = (step_sums){sums.count + cold.count, NAN, sums.gpu_time + cold.gpu_time,
                               sums.tokens + cold.tokens};
        shared.times[side] = (by_period ? sums.period : sums.gpu_time) / sums.count;
        shared.tokens[side] = sums.tokens / sums.count;
    }
    return shared;
}

tpa_gate_kinds tpa_find_gate_kinds(const tpa_differ *d)
{
    kind_book book = {d->arena, tpa_pool_new(d->arena), {0}};
    for (int side = 0; side < 2 && !d->are_steps_unlike; side++) {
        const tpa_table *steps = tpa_table_in(d->sides[side].report, STEPS_TABLE);
        for (size_t i = 0; i < tpa_row_count(steps); i++) {
            tpa_row step = tpa_row_at(steps, i);
            if (tpa_known(step, STEPS_STEP) && tpa_get(step, STEPS_COUNT))
                add_step(&kind_of(&book, step)->sides[side], step);
        }
    }
    tpa_gate_kinds found = {.has_steps = book.kinds.count != 0};
    TPA_EACH (kind, book.kinds) {
        tpa_shared_kind shared = measure(d, kind);
        if (shared.times[0] > 0 && shared.times[1] > 0)
            TPA_PUSH(d->arena, found.shared, shared);
    }
    return found;
}
