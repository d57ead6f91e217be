#include "stacks.h"

#include "tpa/base/source_path.h"

#include <ctype.h>
#include <inttypes.h>

tpa_stack_reader tpa_stack_reader_new(tpa_arena *arena, tpa_plain *data, const tpa_traits *traits,
                                      tpa_pool *texts)
{
    return (tpa_stack_reader){data, traits, arena, texts, tpa_pool_new(arena)};
}

/* From "at::_ops::add_Tensor::call(...)" or "torch::autograd::generated::MmBackward0::apply(...)". */
static uint32_t op_in(tpa_stack_reader *r, const char *function)
{
    static const char op[] = "at::_ops::", node[] = "torch::autograd::generated::";
    bool is_op = tpa_starts_with(function, op);
    if (!is_op && !(tpa_starts_with(function, node) && strstr(function, "::apply(")))
        return 0;
    const char *name = function + strlen(is_op ? op : node);
    int length = 0;
    while (name[length] && name[length] != ':' &&
           !(name[length] == '_' && isupper((unsigned char)name[length + 1])))
        length++;
    return tpa_intern_string(r->texts, tpa_format(r->arena, "%s%.*s", is_op ? "aten::" : "", length, name));
}

static tpa_frame_facts judge_frame(tpa_stack_reader *r, const char *file, int64_t line, const char *function)
{
    if (!tpa_ends_with(file, ".py") && (*file != '<' || line <= 0))
        return (tpa_frame_facts){{.op = op_in(r, function)}};
    /* The traits know frames as a trace spells them. A pattern that runs away gives none. */
    tpa_trait_set set = 0;
    tpa_error ignored;
    tpa_classify(r->traits, TPA_OF_FRAME, tpa_format(r->arena, "%s(%" PRId64 "): %s", file, line, function),
                 &set, &ignored);
    const char *source = tpa_format(r->arena, "%s:%" PRId64 " %s", tpa_short_source(file), line, function);
    return (tpa_frame_facts){{tpa_intern_string(r->texts, source)},
                             set & TPA_TRAIT(TPA_IS_APPLICATION) ? 3
                             : set & TPA_TRAIT(TPA_IS_WRAPPER)   ? 2
                                                                 : 1};
}

static tpa_frame_facts facts_of(tpa_stack_reader *r, tpa_value frame)
{
    if (frame.kind != TPA_DICT)
        return (tpa_frame_facts){0};
    uint32_t *memo = &r->data->containers.items[frame.container].memo;
    if (!*memo) {
        int64_t key[] = {tpa_intern_value(r->texts, tpa_value_at(r->data, frame, "filename")),
                         tpa_whole_at(r->data, frame, "line", 0),
                         tpa_intern_value(r->texts, tpa_value_at(r->data, frame, "name"))};
        *memo = TPA_GROUP(r->frame_keys, key) + 1;
        if (*memo > r->frames.count)
            TPA_PUSH(r->arena, r->frames,
                     judge_frame(r, tpa_pool_get(r->texts, (uint32_t)key[0]), key[1],
                                 tpa_pool_get(r->texts, (uint32_t)key[2])));
    }
    return r->frames.items[*memo - 1];
}

/* The op is the outermost inside the innermost Python frame. */
static tpa_caller find_caller(tpa_stack_reader *r, tpa_values frames)
{
    tpa_caller caller = {0};
    int best = 0;
    TPA_EACH (frame, frames) {
        tpa_frame_facts facts = facts_of(r, *frame);
        if (facts.caller.op && !best)
            caller.op = facts.caller.op;
        if (facts.preference > best) {
            best = facts.preference;
            caller.source = facts.caller.source;
        }
    }
    return caller;
}

tpa_caller tpa_caller_of(tpa_stack_reader *r, tpa_value record)
{
    tpa_value frames = tpa_value_at(r->data, record, "frames");
    if (frames.kind != TPA_LIST)
        return (tpa_caller){0};
    uint32_t *memo = &r->data->containers.items[frames.container].memo;
    if (!*memo) {
        TPA_PUSH(r->arena, r->callers, find_caller(r, tpa_values_in(r->data, frames, TPA_LIST)));
        *memo = (uint32_t)r->callers.count;
    }
    return r->callers.items[*memo - 1];
}

tpa_indices tpa_python_stack_of(tpa_stack_reader *r, tpa_value record)
{
    enum { MOST_FRAMES = 64 }; /* further out are launchers */
    tpa_values frames = tpa_list_at(r->data, record, "frames");
    tpa_indices stack = {0};
    TPA_EACH (frame, frames)
        if (stack.count < MOST_FRAMES && facts_of(r, *frame).preference)
            TPA_PUSH(r->arena, stack, facts_of(r, *frame).caller.source);
    return stack;
}
