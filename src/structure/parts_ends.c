/* The two ends of a pass: the inputs and the embedding before its layers, the head and sampling after them.
 */
#include "parts_parse.h"

/* BERT has one small matrix before its head, which going backward takes two GEMMs. */
enum { MOST_GEMMS_BY_HEAD = 2 };

/* A new pass has a norm and a projection before its first attention, and only what precedes those counts. */
uint32_t tpa_past_turn(const tpa_model_run *run, tpa_event_range gap)
{
    uint32_t projection = tpa_past_last_with(run, gap.first, gap.end, GEMM);
    uint32_t norm = tpa_past_last_with(run, gap.first, projection, TPA_NORM_ROLES);
    return tpa_past_last_with(run, gap.first, norm, FINISHING_ROLES | STARTING_ROLES);
}

static bool is_serving(const tpa_model_run *run, uint32_t event)
{
    const tpa_work *work = tpa_work_at(run, event);
    return work->launch && tpa_is_serving(work->launch->phase);
}

/* NULL when the range has none. */
static const tpa_work *longest_gemm(const tpa_model_run *run, uint32_t first, uint32_t end)
{
    const tpa_work *longest = NULL;
    for (uint32_t at = first; at < end; at++) {
        const tpa_work *work = tpa_work_at(run, at);
        if (tpa_has_role(run, at, GEMM) && (!longest || tpa_work_time(work) > tpa_work_time(longest)))
            longest = work;
    }
    return longest;
}

/* A language model is served, or samples from its last GEMM or takes a loss of it, or else ends in a
 * GEMM that is longer than any of a layer's. A model that begins with a convolution sees images. */
static bool predicts_tokens(const tpa_model_run *run, const tpa_found_pass *pass, const tpa_work *head)
{
    uint32_t layers = tpa_layer_start(run, pass, 0), end = pass->events.end;
    if (is_serving(run, layers))
        return true;
    uint32_t others = 0;
    for (uint32_t at = pass->tail; at < end; at++)
        others +=
            tpa_has_role(run, at, GEMM) && 2 * tpa_work_time(tpa_work_at(run, at)) <= tpa_work_time(head);
    if (others > MOST_GEMMS_BY_HEAD || tpa_any_with(run, pass->events.first, layers, TPA_ROLES(CONVOLUTION)))
        return false;
    if (tpa_any_with(run, tpa_next_with(run, pass->tail, end, GEMM), end, FINISHING_ROLES))
        return true;
    const tpa_work *in_layer =
        longest_gemm(run, tpa_layer_start(run, pass, pass->layer_count - 1), pass->tail);
    return !in_layer || tpa_work_time(head) > tpa_work_time(in_layer);
}

/* Logits may be computed in chunks, and in training together with their gradients. */
static void label_head(tpa_model_run *run, tpa_event_range tail, const tpa_work *longest)
{
    for (uint32_t at = tail.first; at < tail.end; at++) {
        const tpa_work *work = tpa_work_at(run, at);
        bool is_comparable =
            run->linked->tree.is_training && 2 * tpa_work_time(work) > tpa_work_time(longest);
        if (tpa_has_role(run, at, GEMM) && (work->kernel == longest->kernel || is_comparable))
            run->events.items[at].part = TPA_PART_LM_HEAD;
    }
}

static uint32_t count_inputs(const tpa_model_run *run, const tpa_found_pass *pass, uint32_t layer)
{
    uint32_t count = 0;
    for (uint32_t at = tpa_layer_start(run, pass, layer); at < tpa_layer_start(run, pass, layer + 1); at++)
        count += tpa_has_role(run, at, GEMM) && run->events.items[at].part == TPA_PART_QKV_PROJ;
    return count;
}

/* Input projections that the first layer has beyond any other's are the model's own, as of an image's
 * patches. */
static void trim_first_layer(tpa_model_run *run, const tpa_found_pass *pass)
{
    uint32_t most = 0, count = count_inputs(run, pass, 0);
    bool is_linear = run->layers.items[pass->first_layer].kind.is_linear;
    for (uint32_t layer = 1; layer < pass->layer_count; layer++)
        if (run->layers.items[pass->first_layer + layer].kind.is_linear == is_linear)
            most = (uint32_t)tpa_max(most, count_inputs(run, pass, layer));
    for (uint32_t at = tpa_layer_start(run, pass, 0); most && count > most; at++) {
        if (tpa_has_role(run, at, GEMM) && run->events.items[at].part == TPA_PART_QKV_PROJ) {
            run->events.items[at].part = TPA_PART_OTHER_PROJ;
            count--;
        }
    }
}

/* After the last layer come a norm, the head, and sampling or the loss. */
void tpa_end_pass(tpa_model_run *run, tpa_event_range tail)
{
    tpa_found_pass *pass = &TPA_LAST(run->passes);
    pass->tail = tail.first;
    pass->events.end = tail.end;
    trim_first_layer(run, pass);
    const tpa_work *longest = longest_gemm(run, tail.first, tail.end);
    if (!longest || !predicts_tokens(run, pass, longest))
        return;
    label_head(run, tail, longest);
    uint32_t finished = tpa_past_last_with(run, tail.first, tail.end, FINISHING_ROLES);
    uint32_t head = tpa_next_with(run, tail.first, tail.end, GEMM);
    uint32_t roles = LOOSE_ROLES | TPA_ROLES(COMPILED_REDUCTION);
    if (run->linked->tree.is_training) {
        tpa_label(run, head, tail.end, roles, TPA_PART_LOSS);
    } else if (finished > head) {
        tpa_label(run, head, finished, roles, TPA_PART_SAMPLING);
        tpa_label(run, finished, tail.end, roles, TPA_PART_INPUTS);
    }
}

/* The engine prepares the inputs outside any graph, and then the model embeds them. */
uint32_t tpa_begin_pass(tpa_model_run *run, tpa_event_range head)
{
    uint32_t turn = tpa_past_turn(run, head);
    uint32_t projection = tpa_next_with(run, turn, head.end, GEMM);
    uint32_t layer = tpa_next_with(run, turn, projection, TPA_NORM_ROLES);
    uint32_t earlier_work = tpa_past_last_with(run, head.first, turn, ANY_GEMM | FINISHING_ROLES);
    uint32_t embedding = tpa_next_with(run, earlier_work, layer, STARTING_ROLES);
    uint32_t model = earlier_work;
    while (model < embedding && !tpa_replay_of(run->linked, tpa_work_at(run, model)))
        model++;
    if (!head.is_backward && (embedding < layer || is_serving(run, layer)))
        tpa_label(run, earlier_work, model, LOOSE_ROLES, TPA_PART_INPUTS);
    tpa_label(run, embedding, layer, LOOSE_ROLES | STARTING_ROLES, TPA_PART_EMBEDDING);
    TPA_PUSH(run->arena, run->passes,
             (tpa_found_pass){.events = head, .first_layer = (uint32_t)run->layers.count});
    return layer;
}

uint32_t tpa_next_pass_start(const tpa_model_run *run, uint32_t tail, uint32_t turn)
{
    uint32_t start = tpa_past_last_with(run, tail, turn, GEMM | TPA_ROLES(GEMM_HELPER) | FINISHING_ROLES);
    return start > tail ? start : tpa_next_with(run, tail, turn, STARTING_ROLES);
}
