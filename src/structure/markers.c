/* A marker's fields are the named groups of its rule in name_traits.csv. */
#include "markers.h"

#include "tpa/link/option_use.h"

#include <math.h>

static tpa_phase phase_of(const char *label, int64_t prefill_batch, int64_t decode_batch)
{
    tpa_phase named = tpa_phase_named(label);
    if (tpa_is_serving(named))
        return named;
    if (prefill_batch > 0)
        return decode_batch > 0 ? TPA_MIXED : TPA_PREFILL;
    return decode_batch > 0 ? TPA_DECODE : TPA_NO_PHASE;
}

/* The sum of the two parts where both are marked, else the whole, else the one part; -1 for none. */
static int64_t total_of(int64_t whole, int64_t prefill, int64_t decode)
{
    if (prefill >= 0 && decode >= 0)
        return prefill + decode;
    return whole >= 0 ? whole : tpa_max(prefill, decode);
}

static double sum_or_zero(const tpa_trait_match *match, const char *field)
{
    return (double)tpa_max(0, tpa_field_number(match, field));
}

/* A marker of one phase gives its requests and tokens without saying whose they are. */
static void read_extent(const tpa_trait_match *match, tpa_step *step)
{
    tpa_length_sums prefill = {sum_or_zero(match, "prefill_batch"), sum_or_zero(match, "prefill_tokens"),
                               sum_or_zero(match, "prefill_sk"), sum_or_zero(match, "prefill_sqsq"),
                               sum_or_zero(match, "prefill_sqsk")};
    tpa_length_sums decode = {sum_or_zero(match, "decode_batch"), sum_or_zero(match, "decode_tokens"),
                              sum_or_zero(match, "decode_sk"), sum_or_zero(match, "decode_sqsq"),
                              sum_or_zero(match, "decode_sqsk")};
    if (step->phase == TPA_PREFILL || step->phase == TPA_DECODE) {
        tpa_length_sums *only = step->phase == TPA_PREFILL ? &prefill : &decode;
        only->requests = fmax(only->requests, (double)step->batch);
        only->sq = fmax(only->sq, (double)step->tokens);
    }
    step->has_extent = tpa_attention_extent_of(prefill, decode, &step->extent);
}

static tpa_step read_fields(const tpa_linked *linked, tpa_subject subject, tpa_trait trait, uint32_t name)
{
    tpa_trait_match match = tpa_trait_of(linked, subject, name, trait);
    int64_t prefill_batch = tpa_field_number(&match, "prefill_batch");
    int64_t decode_batch = tpa_field_number(&match, "decode_batch");
    tpa_step step = {

        .number = tpa_field_number(&match, "number"),
        .phase = phase_of(match.label, prefill_batch, decode_batch),
        .batch = total_of(tpa_field_number(&match, "batch"), prefill_batch, decode_batch),
        .tokens = total_of(tpa_field_number(&match, "tokens"), tpa_field_number(&match, "prefill_tokens"),
                           tpa_field_number(&match, "decode_tokens")),
        .cached_tokens =
            total_of(-1, tpa_field_number(&match, "prefill_sk"), tpa_field_number(&match, "decode_sk")),
        .is_draft = tpa_has_trait(linked, subject, name, TPA_IS_DRAFT_STEP),
        .is_loop_step = trait == TPA_IS_LOOP_STEP,

    };
    read_extent(&match, &step);
    return step;
}

typedef struct {
    tpa_arena *arena;
    const tpa_linked *linked;
    tpa_markers markers;
    tpa_map known; /* from a trait, subject and name to a marker's index in its list, plus one */
} marker_reader;

static void add_marker(marker_reader *r, tpa_subject subject, tpa_trait trait, const tpa_span *span,
                       uint32_t track)
{
    tpa_steps *list = trait == TPA_IS_LOOP_STEP ? &r->markers.loop : &r->markers.serving;
    uint64_t key = tpa_pair(trait * TPA_SUBJECT_COUNT + subject, span->name);
    uint32_t known = tpa_map_get(&r->known, key);
    tpa_step step = known && known <= list->count ? list->items[known - 1]
                                                  : read_fields(r->linked, subject, trait, span->name);
    step.span = *span;
    step.track = track;
    TPA_PUSH(r->arena, *list, step);
    tpa_map_put(&r->known, key, (uint32_t)list->count);
}

/* A server's marker that --step-marker makes a step of the loop keeps its phase and batch. */
static void read_span(marker_reader *r, tpa_subject subject, const tpa_span *span, uint32_t track)
{
    bool is_loop = tpa_has_trait(r->linked, subject, span->name, TPA_IS_LOOP_STEP);
    if (is_loop)
        add_marker(r, subject, TPA_IS_LOOP_STEP, span, track);
    if (is_loop ? tpa_trait_of(r->linked, subject, span->name, TPA_IS_SERVING_STEP).label != NULL
                : tpa_has_trait(r->linked, subject, span->name, TPA_IS_SERVING_STEP))
        add_marker(r, subject, TPA_IS_SERVING_STEP, span, track);
}

tpa_markers tpa_read_markers(tpa_arena *arena, const tpa_linked *linked, const tpa_spans *notable_frames)
{
    marker_reader r = {arena, linked, .known.arena = arena};
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (span, linked->trace->tracks.items[track].annotations)
            read_span(&r, TPA_OF_ANNOTATION, span, track);
        TPA_EACH (frame, notable_frames[track])
            read_span(&r, TPA_OF_FRAME, frame, track);
    }
    tpa_record_use(linked, TPA_OPTION_STEP_MARKER, r.markers.loop.count ? TPA_APPLIED : TPA_UNNEEDED);
    return r.markers;
}
