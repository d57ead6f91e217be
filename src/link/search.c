#include "tpa/link/search.h"

#include "tpa/cost/parts.h"
#include <strings.h>

enum { UNTRIED, DIFFERS, MATCHES };

typedef struct {
    const tpa_linked *linked;
    tpa_search search;
    bool takes_whole_name;
    tpa_pool *matched;
    tpa_error *error;
    tpa_sparse verdicts; /* by name */
    bool failed;
} searcher;

static bool text_matches(searcher *s, const char *text)
{
    bool found = false;
    if (s->takes_whole_name)
        found = strcasecmp(text, s->search.whole_name) == 0;
    else
        s->failed = s->failed || !tpa_regex_search(s->search.pattern, text, &found, s->error);
    return found;
}

/* Notes the name of something that matched and ran. */
static bool note(searcher *s, bool has_matched, const char *name)
{
    if (has_matched)
        tpa_intern_string(s->matched, name);
    return has_matched;
}

static bool name_matches(searcher *s, uint32_t name)
{
    uint64_t *verdict = tpa_sparse_at(&s->verdicts, name);
    if (!*verdict)
        *verdict = text_matches(s, tpa_text_of(s->linked, name)) ? MATCHES : DIFFERS;
    return *verdict == MATCHES;
}

/* What bears the names that a pattern is tried on: a kernel, an op call, a module call or a part. */
static uint32_t bearer_of(const tpa_linked *linked, const tpa_work *work, tpa_match_kind kind)
{
    switch (kind) {
    case TPA_MATCH_OP:
        return tpa_place_of(linked, work).op;
    case TPA_MATCH_MODULE:
        return tpa_place_of(linked, work).module;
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
            matches[i] = note(s, text_matches(s, linked->categories.items[kernel->category]),
                              linked->categories.items[kernel->category]);
        else
            matches[i] = note(s, name_matches(s, kernel->name) || text_matches(s, kernel->short_name),
                              kernel->short_name);
    }
    return matches;
}

static bool *match_ops(searcher *s, tpa_arena *arena)
{
    bool *matches = TPA_NEW(arena, bool, s->linked->ops.count);
    for (size_t i = 1; i < s->linked->ops.count; i++) {
        const tpa_op_call *op = &s->linked->ops.items[i];
        matches[i] =
            matches[op->parent] || note(s, name_matches(s, op->name), tpa_text_of(s->linked, op->name));
    }
    return matches;
}

static bool *match_modules(searcher *s, tpa_arena *arena)
{
    bool *matches = TPA_NEW(arena, bool, s->linked->modules.count);
    for (size_t i = 1; i < s->linked->modules.count; i++) {
        const tpa_module *module = &s->linked->modules.items[i];
        matches[i] = matches[module->parent] ||
                     note(s, name_matches(s, module->type), tpa_text_of(s->linked, module->type)) ||
                     note(s, name_matches(s, module->span.name), tpa_text_of(s->linked, module->span.name));
    }
    return matches;
}

static bool *match_parts(searcher *s, tpa_arena *arena)
{
    bool *matches = TPA_NEW(arena, bool, TPA_PART_COUNT);
    bool occurs[TPA_PART_COUNT] = {0};
    TPA_EACH (work, s->linked->work)
        occurs[work->part] = true;
    /* A part's name is whole even where the trace lacks that part. */
    for (tpa_part part = 1; part < TPA_PART_COUNT; part++)
        matches[part] = (occurs[part] || s->takes_whole_name) &&
                        note(s, text_matches(s, tpa_part_name(part)), tpa_part_name(part));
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

bool *tpa_match_work(tpa_arena *arena, const tpa_linked *linked, tpa_search search, tpa_error *error)
{
    searcher s = {linked,
                  search,
                  search.whole_name != NULL,
                  tpa_pool_new(arena),
                  error,
                  tpa_sparse_new(arena, tpa_pool_count(linked->trace->strings))};
    const bool *bearers = match_bearers(&s, arena, search.kind);
    if (s.takes_whole_name && tpa_pool_count(s.matched) == 1) {
        s.takes_whole_name = false;
        s.verdicts = tpa_sparse_new(arena, tpa_pool_count(linked->trace->strings));
        bearers = match_bearers(&s, arena, search.kind);
    }
    for (uint32_t name = 1; search.matched && name < tpa_pool_count(s.matched); name++)
        TPA_PUSH(arena, *search.matched, tpa_pool_get(s.matched, name));
    bool *matches = TPA_NEW(arena, bool, linked->work.count);
    for (size_t i = 0; i < linked->work.count; i++)
        matches[i] = bearers[bearer_of(linked, &linked->work.items[i], search.kind)];
    return s.failed ? NULL : matches;
}
