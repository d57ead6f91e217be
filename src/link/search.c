#include "tpa/link/search.h"

#include "tpa/cost/parts.h"

enum { UNTRIED, DIFFERS, MATCHES };

typedef struct {
    const tpa_linked *linked;
    const tpa_regex *pattern;
    tpa_error *error;
    tpa_sparse verdicts; /* by name */
    bool failed;
} searcher;

static bool text_matches(searcher *s, const char *text)
{
    bool found = false;
    s->failed = s->failed || !tpa_regex_search(s->pattern, text, &found, s->error);
    return found;
}

static bool name_matches(searcher *s, uint32_t name)
{
    uint64_t *verdict = tpa_sparse_at(&s->verdicts, name);
    if (!*verdict)
        *verdict = text_matches(s, tpa_text_of(s->linked, name)) ? MATCHES : DIFFERS;
    return *verdict == MATCHES;
}

/* What bears the names that a pattern is tried on: a kernel, an op call, a module call or a part. */
static uint32_t bearer_of(const tpa_work *work, tpa_match_kind kind)
{
    switch (kind) {
    case TPA_MATCH_OP:
        return work->place.op;
    case TPA_MATCH_MODULE:
        return work->place.module;
    case TPA_MATCH_PART:
        return work->part;
    default:
        return work->kernel;
    }
}

static bool *match_kernels(searcher *s, tpa_arena *arena, tpa_match_kind kind)
{
    const tpa_linked *linked = s->linked;
    bool *matches = TPA_NEW(arena, bool, linked->kernels.count);
    for (size_t i = 0; i < linked->kernels.count; i++) {
        const tpa_kernel *kernel = &linked->kernels.items[i];
        if (kind == TPA_MATCH_CATEGORY)
            matches[i] = text_matches(s, linked->categories.items[kernel->category]);
        else
            matches[i] = name_matches(s, kernel->name) || text_matches(s, kernel->short_name);
    }
    return matches;
}

static bool *match_ops(searcher *s, tpa_arena *arena)
{
    bool *matches = TPA_NEW(arena, bool, s->linked->ops.count);
    for (size_t i = 1; i < s->linked->ops.count; i++) {
        const tpa_op_call *op = &s->linked->ops.items[i];
        matches[i] = matches[op->parent] || name_matches(s, op->name);
    }
    return matches;
}

static bool *match_modules(searcher *s, tpa_arena *arena)
{
    bool *matches = TPA_NEW(arena, bool, s->linked->modules.count);
    for (size_t i = 1; i < s->linked->modules.count; i++) {
        const tpa_module *module = &s->linked->modules.items[i];
        matches[i] =
            matches[module->parent] || name_matches(s, module->type) || name_matches(s, module->span.name);
    }
    return matches;
}

static bool *match_parts(searcher *s, tpa_arena *arena)
{
    bool *matches = TPA_NEW(arena, bool, TPA_PART_COUNT);
    for (tpa_part part = 1; part < TPA_PART_COUNT; part++)
        matches[part] = text_matches(s, tpa_part_name(part));
    return matches;
}

static bool *match_bearers(searcher *s, tpa_arena *arena, tpa_match_kind kind)
{
    switch (kind) {
    case TPA_MATCH_OP:
        return match_ops(s, arena);
    case TPA_MATCH_MODULE:
        return match_modules(s, arena);
    case TPA_MATCH_PART:
        return match_parts(s, arena);
    default:
        return match_kernels(s, arena, kind);
    }
}

bool *tpa_match_work(tpa_arena *arena, const tpa_linked *linked, tpa_match_kind kind,
                     const tpa_regex *pattern, tpa_error *error)
{
    searcher s = {linked, pattern, error, tpa_sparse_new(arena, tpa_pool_count(linked->trace->strings)),
                  false};
    const bool *bearers = match_bearers(&s, arena, kind);
    bool *matches = TPA_NEW(arena, bool, linked->work.count);
    for (size_t i = 0; i < linked->work.count; i++)
        matches[i] = bearers[bearer_of(&linked->work.items[i], kind)];
    return s.failed ? NULL : matches;
}
