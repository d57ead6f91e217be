/* Steps and phases, from the markers of the profiler, vLLM, SGLang and autograd. */
#include "stages.h"

#include <ctype.h>
#include <stdlib.h>

const char *tpa_phase_name(tpa_phase phase)
{
    static const char *const names[] = {NULL,      "prefill",  "decode",   "mixed",
                                        "forward", "backward", "optimizer"};
    return names[phase];
}

bool tpa_is_marker_name(const char *name)
{
    return strchr(name, '#') != NULL;
}

static bool is_backward_root(const char *name)
{
    if (tpa_starts_with(name, "autograd::engine::evaluate_function"))
        return true;
    /* Before PyTorch 1.10, nodes ran without that wrapper. */
    size_t length = strlen(name);
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    return (length >= 8 && strncmp(name + length - 8, "Backward", 8) == 0) ||
           tpa_equal(name, "torch::autograd::AccumulateGrad");
}

static bool runs_the_loop(const tpa_linked *linked, const tpa_track *track)
{
    TPA_EACH (annotation, track->annotations) {
        const char *name = tpa_text_of(linked, annotation->name);
        if (tpa_starts_with(name, "ProfilerStep#") || tpa_starts_with(name, "Optimizer."))
            return true;
    }
    return false;
}

tpa_spans *tpa_find_backward(tpa_linked *linked)
{
    enum { UNSEEN, PLAIN, NODE, WRAPPER };
    const tpa_trace *trace = linked->trace;
    tpa_spans *roots = TPA_NEW(linked->arena, tpa_spans, trace->tracks.count);
    uint8_t *kinds = TPA_NEW(linked->arena, uint8_t, tpa_pool_count(trace->strings));
    TPA_EACH (track, trace->tracks) {
        uint32_t index = tpa_track_index(linked, track);
        int64_t reach = INT64_MIN;
        size_t inside = 0;
        TPA_EACH (op, track->ops) {
            uint8_t *kind = &kinds[op->span.name];
            if (*kind == UNSEEN) {
                const char *name = tpa_name(trace, op->span.name);
                *kind = !is_backward_root(name)               ? PLAIN
                        : tpa_starts_with(name, "autograd::") ? WRAPPER
                                                              : NODE;
            }
            if (*kind == WRAPPER || (*kind == NODE && op->span.start >= reach)) {
                TPA_PUSH(linked->arena, roots[index],
                         (tpa_span){op->span.start, op->span.end, op->span.name, op->sequence});
                TPA_PUSH(linked->arena, linked->backward_windows,
                         (tpa_window){op->span.start, op->span.end, index, index, 0});
                reach = tpa_max(reach, op->span.end);
            }
            inside += op->span.start < reach;
        }
        linked->tracks[index].is_autograd =
            inside * 3 > track->ops.count * 2 && !runs_the_loop(linked, track);
    }
    tpa_windows_settle(&linked->backward_windows);
    return roots;
}

/* The number after `label` and any letters, or -1. */
static int64_t number_after(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    if (!at)
        return -1;
    at += strlen(label);
    at += tpa_starts_with(at, "sq") ? 2 : 0;
    return isdigit((unsigned char)*at) ? tpa_min(strtoll(at, NULL, 10), INT64_MAX / 4) : -1;
}

/* execute_[N_]context_C(tokens...)_generation_G(tokens...) */
static bool parse_vllm(const char *name, tpa_step *step)
{
    int64_t context = number_after(name, "context_"), generation = number_after(name, "_generation_");
    if (!tpa_starts_with(name, "execute_") || context < 0 || generation < 0)
        return false;
    step->phase = context && generation ? TPA_MIXED
                  : context             ? TPA_PREFILL
                  : generation          ? TPA_DECODE
                                        : TPA_NO_PHASE;
    step->batch = context + generation;
    int64_t prompt = number_after(name, "("), generated = number_after(strstr(name, "_generation_"), "(");
    step->tokens = prompt >= 0 && generated >= 0 ? prompt + generated : number_after(name, "execute_");
    step->has_extent = tpa_attention_extent_parse(name, &step->extent);
    return true;
}

/* step[EXTEND bs=15 toks=15360] */
static bool parse_sglang(const char *name, tpa_step *step)
{
    if (!tpa_starts_with(name, "step[") || !isupper((unsigned char)name[5]))
        return false;
    if (TPA_CONTAINS(name, "DECODE", "VERIFY", "DRAFT"))
        step->phase = TPA_DECODE;
    else
        step->phase = strstr(name, "MIXED")                     ? TPA_MIXED
                      : TPA_CONTAINS(name, "EXTEND", "PREFILL") ? TPA_PREFILL
                                                                : TPA_NO_PHASE;
    step->is_draft = strstr(name, "DRAFT") != NULL;
    step->batch = number_after(name, "bs=");
    step->tokens = tpa_starts_with(name, "step[DECODE") ? step->batch : number_after(name, "toks=");
    return true;
}

static int by_process_and_nesting(const void *a, const void *b, const void *context)
{
    const tpa_linked_track *tracks = context;
    uint32_t x = tracks[((const tpa_step *)a)->track].process,
             y = tracks[((const tpa_step *)b)->track].process;
    return x != y ? TPA_ORDER(x, y) : tpa_by_nesting(a, b, NULL);
}

/* Several markers may stand around one step: the outermost is kept, with what the others add. */
static tpa_steps settle_steps(tpa_linked *linked, tpa_steps markers, tpa_windows *windows)
{
    tpa_steps steps = {0};
    TPA_PUSH(linked->arena, steps, (tpa_step){.span.start = INT64_MIN});
    TPA_SORT(markers, by_process_and_nesting, linked->tracks);
    TPA_EACH (marker, markers) {
        tpa_step *last = &TPA_LAST(steps);
        bool same_process =
            steps.count > 1 && linked->tracks[last->track].process == linked->tracks[marker->track].process;
        if (!same_process || marker->span.start + tpa_duration(&marker->span) / 2 >= last->span.end) {
            TPA_PUSH(linked->arena, steps, *marker);
            continue;
        }
        last->phase = last->phase && marker->phase != TPA_MIXED ? last->phase : marker->phase;
        last->batch = tpa_max(last->batch, marker->batch);
        last->tokens = tpa_max(last->tokens, marker->tokens);
        last->extent = last->has_extent ? last->extent : marker->extent;
        last->has_extent |= marker->has_extent;
        last->is_draft |= marker->is_draft;
    }
    TPA_SORT(steps, tpa_by_leading_integer, NULL);
    for (uint32_t i = 1; i < steps.count; i++) {
        tpa_step *step = &steps.items[i];
        step->number = step->number < 0 ? i - 1 : step->number;
        TPA_PUSH(linked->arena, *windows,
                 (tpa_window){step->span.start, step->span.end, linked->tracks[step->track].process,
                              step->track, i});
    }
    tpa_windows_settle(windows);
    return steps;
}

/* A profiler step that holds serving steps of one phase is of that phase. */
static void inherit_serving(tpa_linked *linked)
{
    for (size_t i = 1; i < linked->serving_steps.count; i++) {
        const tpa_step *inner = &linked->serving_steps.items[i];
        const tpa_window *window =
            tpa_window_at(&linked->step_windows, linked->tracks[inner->track].process, inner->span.start);
        if (!window)
            continue;
        tpa_step *outer = &linked->steps.items[window->item];
        outer->phase = !outer->phase || outer->phase == inner->phase ? inner->phase : TPA_MIXED;
        outer->batch = tpa_max(outer->batch, inner->batch);
        outer->tokens = inner->tokens < 0 ? outer->tokens
                                          : tpa_min(tpa_max(outer->tokens, 0) + inner->tokens, INT64_MAX / 4);
    }
}

void tpa_find_steps(tpa_linked *linked, const tpa_spans *notable_frames)
{
    tpa_steps profiler = {0}, serving = {0};
    TPA_EACH (track, linked->trace->tracks) {
        uint32_t index = tpa_track_index(linked, track), process = linked->tracks[index].process;
        TPA_EACH (annotation, track->annotations) {
            const char *name = tpa_text_of(linked, annotation->name);
            tpa_step step = {*annotation, index, .number = -1, .batch = -1, .tokens = -1};
            if (tpa_starts_with(name, "ProfilerStep#")) {
                step.number = number_after(name, "#");
                TPA_PUSH(linked->arena, profiler, step);
            } else if (parse_vllm(name, &step) || parse_sglang(name, &step)) {
                TPA_PUSH(linked->arena, serving, step);
            } else if (tpa_starts_with(name, "Optimizer.")) {
                TPA_PUSH(linked->arena, linked->optimizer_windows,
                         (tpa_window){annotation->start, annotation->end, process, index, 0});
            }
        }
        TPA_EACH (frame, notable_frames[index]) {
            uint8_t traits = linked->frame_traits[frame->name];
            if (!(traits & TPA_FRAME_MODULE))
                TPA_PUSH(linked->arena, serving,
                         (tpa_step){*frame, index, -1, traits & TPA_FRAME_PREFILL ? TPA_PREFILL : TPA_DECODE,
                                    -1, -1});
        }
    }
    tpa_windows_settle(&linked->optimizer_windows);
    linked->is_training = linked->backward_windows.count || linked->optimizer_windows.count;
    linked->steps = linked->serving_steps = settle_steps(linked, serving, &linked->serving_windows);
    if (profiler.count) {
        linked->steps = settle_steps(linked, profiler, &linked->step_windows);
        inherit_serving(linked);
    } else {
        linked->step_windows = linked->serving_windows;
    }
}

const tpa_step *tpa_serving_step_of(const tpa_linked *linked, const tpa_linked_call *call)
{
    const tpa_window *window =
        tpa_window_at(&linked->serving_windows, linked->tracks[call->track].process, call->call->span.start);
    return &linked->serving_steps.items[window ? window->item : 0];
}

tpa_phase tpa_phase_at(const tpa_linked *linked, uint32_t track, int64_t time)
{
    const tpa_linked_track *thread = &linked->tracks[track];
    const tpa_window *serving = tpa_window_at(&linked->serving_windows, thread->process, time);
    if (serving || !linked->is_training)
        return serving ? linked->serving_steps.items[serving->item].phase : TPA_NO_PHASE;
    if (thread->is_autograd || tpa_window_at(&linked->backward_windows, track, time))
        return TPA_BACKWARD;
    return tpa_window_at(&linked->optimizer_windows, thread->process, time) ? TPA_OPTIMIZER : TPA_FORWARD;
}
