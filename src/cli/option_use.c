#include "option_use.h"

#include "tpa/link/option_use.h"

static const struct {
    const char *name;
    const char *recorded; /* what a trace may have of its own */
    const char *refusal;
    bool each_side; /* both sides of a diff must take it */
} rules[TPA_OPTION_COUNT] = {
    [TPA_OPTION_STEP_MARKER] = {"step-marker", NULL, "no annotation matches; --table annotations lists them",
                                true},
    [TPA_OPTION_CAPTURE] = {"capture", NULL, "the trace replays no graph"},
    [TPA_OPTION_DTYPE] = {"dtype", "types",
                          "it is for recorded shapes that lack a type, and the trace has none"},
    [TPA_OPTION_TP] =
        {"tp", "parallelism",
         "the trace's layers run no all-reduce, so each GPU holds them whole. In a diff, --tp-a and "
         "--tp-b are for one side",
         true},
    [TPA_OPTION_BATCH_TOKENS] = {"batch-tokens", "token counts",
                                 "the trace records the tokens of every pass, and they differ"},
    [TPA_OPTION_CONTEXT_LENGTH] = {"context-length", "context lengths",
                                   "the trace records the context lengths of every pass, and they differ"},
    [TPA_OPTION_PARAMETERS] =
        {"parameters", NULL,
         "an MFU needs --batch-tokens, whole training steps and a GPU with a 16-bit peak"},
};

static bool is_given(const arguments *args, const setup *s, tpa_option which)
{
    const bool given[TPA_OPTION_COUNT] = {[TPA_OPTION_STEP_MARKER] = args->step_marker != NULL,
                                          [TPA_OPTION_CAPTURE] = s->side.captures.count > 0,
                                          [TPA_OPTION_DTYPE] = args->dtype != NULL,
                                          [TPA_OPTION_TP] = s->side.tp.given,
                                          [TPA_OPTION_BATCH_TOKENS] = args->batch_tokens.given,
                                          [TPA_OPTION_CONTEXT_LENGTH] = args->context_length.given,
                                          [TPA_OPTION_PARAMETERS] = args->parameters.given};
    return given[which];
}

static bool is_ignored(const setup *s, tpa_option which)
{
    unsigned fates = s->link.use->fates[which];
    return fates && !(fates & (TPA_APPLIED | TPA_CONFIRMED));
}

bool check_options_used(const arguments *args, const setup *own, const setup *other, tpa_report *notes,
                        tpa_error *error)
{
    if (own->needs_recorded_model && !own->link.use->has_recorded_model)
        return tpa_fail(error, "--tp, --batch-tokens and --context-length go with --model-config; the first "
                               "two also with --parameters");
    for (tpa_option which = 0; which < TPA_OPTION_COUNT; which++) {
        if (!is_given(args, own, which))
            continue;
        bool serves_other =
            other && !rules[which].each_side && is_given(args, other, which) && !is_ignored(other, which);
        if (is_ignored(own, which) && !serves_other)
            return tpa_fail(error, "--%s has no effect: %s", rules[which].name, rules[which].refusal);
        if (own->link.use->fates[which] & TPA_OVERRULED)
            TPA_NOTE(notes, "--%s is not used where the trace records other %s.", rules[which].name,
                     rules[which].recorded);
    }
    return true;
}
