/* Reads regions, breaks and compilations out of the spans that have the trait `compiled`. */
#include "tpa/analysis/compiled_code.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/link/compiling.h"

#include <inttypes.h>
#include <string.h>

/* By default a new size costs one recompile, and another mode, such as evaluation, a second. */
enum { FEWEST_IN_STORM = 3 };

typedef enum {
    NO_ROLE,
    LOOKUP,
    REGION,
    PROLOGUE,
    FUNCTION,
    GRAPH_CALL,
    BACKWARD,
    COMPILE,
    COMPILE_BACKWARD,
    TRACING,
    COMPILE_ID,
    RESUME,
    ROLE_COUNT
} role;

/* As name_traits.csv has them. */
static const char *const labels[ROLE_COUNT] = {
    [LOOKUP] = "lookup",     [REGION] = "region",
    [PROLOGUE] = "prologue", [FUNCTION] = "function",
    [GRAPH_CALL] = "graph",  [BACKWARD] = "backward",
    [COMPILE] = "compile",   [COMPILE_BACKWARD] = "compile_backward",
    [TRACING] = "tracing",   [COMPILE_ID] = "compile_id",
    [RESUME] = "resume",
};

static const struct {
    tpa_subject subject;
    tpa_lane lane;
} sources[] = {
    {TPA_OF_OP, TPA_LANE_OPS}, {TPA_OF_ANNOTATION, TPA_LANE_ANNOTATIONS}, {TPA_OF_FRAME, TPA_LANE_FRAMES}};

typedef struct {
    role role;
    tpa_compile_id id;
    const char *source;
} meaning;

typedef struct {
    const tpa_span *span;
    const meaning *meaning;
} mark;

typedef TPA_VEC(mark) marks;

typedef struct {
    tpa_arena *arena;
    const tpa_linked *linked;
    tpa_compiled_code code;
    tpa_map numbers[TPA_COUNT(sources)]; /* from a name to its meaning's index plus one */
    TPA_VEC(meaning) meanings;
    bool occurs[ROLE_COUNT];
} reader;

typedef struct {
    size_t index;
    uint32_t graph_break; /* that it follows, plus one */
    bool has_work;        /* a graph or a region has begun in it */
    int64_t graph_calls, functions;
} open_region;

/* Of one thread. */
typedef struct {
    uint32_t track;
    TPA_VEC(open_region) open;
    const tpa_span *lookup; /* that nothing has answered yet */
    uint32_t compilation;   /* that no region has followed yet, plus one */
    int64_t compiling_until, graph_end;
} sweep;

static meaning meaning_of(reader *r, tpa_subject subject, uint32_t name)
{
    tpa_trait_match match = tpa_trait_of(r->linked, subject, name, TPA_IS_COMPILED);
    meaning own = {.id = {.frame = tpa_field_text(r->arena, &match, "frame"),
                          .version = tpa_field_number(&match, "version")}};
    for (role each = LOOKUP; each < ROLE_COUNT; each++)
        if (tpa_equal(match.label, labels[each]))
            own.role = each;
    own.id.text = own.id.frame && own.id.version >= 0
                      ? tpa_format(r->arena, "%s/%" PRId64, own.id.frame, own.id.version)
                      : own.id.frame;
    const char *file = tpa_field_text(r->arena, &match, "file"),
               *function = tpa_field_text(r->arena, &match, "function");
    if (file && function)
        own.source =
            tpa_format(r->arena, "%s:%" PRId64 " %s", file, tpa_field_number(&match, "line"), function);
    return own;
}

static void read_names(reader *r)
{
    for (size_t i = 0; i < TPA_COUNT(sources); i++) {
        r->numbers[i].arena = r->arena;
        for (uint32_t name = 0;
             (name = tpa_next_with_trait(r->linked, sources[i].subject, name, TPA_IS_COMPILED));) {
            meaning own = meaning_of(r, sources[i].subject, name);
            if (!own.role)
                continue;
            r->occurs[own.role] = true;
            TPA_PUSH(r->arena, r->meanings, own);
            tpa_map_put(&r->numbers[i], name, (uint32_t)r->meanings.count);
        }
    }
}

static int by_nesting(const void *a, const void *b, const void *context)
{
    return tpa_by_nesting(((const mark *)a)->span, ((const mark *)b)->span, context);
}

static marks marks_of(const reader *r, uint32_t track)
{
    marks all = {0};
    for (size_t i = 0; i < TPA_COUNT(sources); i++) {
        const tpa_track *events = &r->linked->trace->tracks.items[track];
        const tpa_span *spans = (const tpa_span *)events->lanes[sources[i].lane].items;
        for (size_t k = 0; r->numbers[i].count && k < events->lanes[sources[i].lane].count; k++) {
            uint32_t number = tpa_has_trait(r->linked, sources[i].subject, spans[k].name, TPA_IS_COMPILED)
                                  ? tpa_map_get(&r->numbers[i], spans[k].name)
                                  : 0;
            if (number)
                TPA_PUSH(r->arena, all, (mark){&spans[k], &r->meanings.items[number - 1]});
        }
    }
    TPA_SORT(all, by_nesting, NULL);
    return all;
}

/* Older releases mark no graph outside training. A region then stands for one. */
static bool marks_every_graph(const reader *r)
{
    return r->occurs[GRAPH_CALL] || r->occurs[PROLOGUE];
}

/* Only Inductor does, in newer releases. Otherwise all of a region counts as compiled code. */
static bool marks_graph_ends(const reader *r)
{
    return r->occurs[GRAPH_CALL];
}

static tpa_region *innermost(const reader *r, const sweep *s)
{
    return s->open.count ? &r->code.regions.items[TPA_LAST(s->open).index] : NULL;
}

static void close_regions(reader *r, sweep *s, int64_t time)
{
    for (; s->open.count && innermost(r, s)->span->end <= time; s->open.count--) {
        tpa_region *region = innermost(r, s);
        region->graphs = tpa_max(tpa_max(region->graphs, !marks_every_graph(r)),
                                 tpa_max(TPA_LAST(s->open).graph_calls, TPA_LAST(s->open).functions));
    }
}

static void take_from_region(reader *r, const sweep *s, const tpa_span *inner)
{
    tpa_region *around = innermost(r, s);
    if (around)
        around->own_time = tpa_max(0, around->own_time - tpa_duration(inner));
}

static void note_miss(reader *r, sweep *s)
{
    if (s->lookup)
        TPA_PUSH(r->arena, r->code.misses,
                 (tpa_window){s->lookup->start, s->lookup->end, s->track, s->track});
    s->lookup = NULL;
}

/* Where no graph has ended in the open regions, only the guards are known to belong to the break. */
static uint32_t add_break(reader *r, sweep *s, const tpa_span *next, tpa_compile_id region)
{
    bool follows_graph = s->open.count && s->graph_end <= next->start &&
                         s->graph_end > r->code.regions.items[s->open.items[0].index].span->start;
    int64_t start = follows_graph ? s->graph_end : s->lookup ? s->lookup->start : next->start;
    TPA_PUSH(r->arena, r->code.breaks, (tpa_graph_break){start, next->start, s->track, NULL, region});
    s->graph_end = marks_graph_ends(r) ? tpa_max(s->graph_end, next->start) : INT64_MIN;
    return (uint32_t)r->code.breaks.count;
}

static const tpa_span *first_with_shapes(const reader *r, uint32_t track, const tpa_span *region)
{
    /* A graph's first op comes right after its few wrappers. */
    enum { MOST_TRIED = 8 };
    const tpa_track *events = &r->linked->trace->tracks.items[track];
    size_t first = TPA_FIRST_ABOVE(events->ops, region->start);
    for (size_t i = first; i < events->ops.count && i < first + MOST_TRIED; i++) {
        const tpa_span *op = &events->ops.items[i].span;
        if (op->start < region->end && strpbrk(tpa_arg_text(r->linked->trace, op, TPA_ARG_DIMS), "123456789"))
            return op;
    }
    return NULL;
}

static void begin_region(reader *r, sweep *s, const mark *m)
{
    open_region opened = {r->code.regions.count};
    if (s->open.count) {
        TPA_LAST(s->open).has_work = true;
        opened.graph_break = add_break(r, s, m->span, m->meaning->id);
    }
    take_from_region(r, s, m->span);
    TPA_PUSH(r->arena, r->code.regions,
             (tpa_region){m->span, s->track, m->meaning->id, .own_time = tpa_duration(m->span),
                          .inputs = first_with_shapes(r, s->track, m->span)});
    TPA_PUSH(r->arena, s->open, opened);
    if (s->compilation) {
        tpa_compilation *made = &r->code.compilations.items[s->compilation - 1];
        if (!made->id.text)
            made->id = m->meaning->id;
        if (!made->id.text || tpa_equal(made->id.text, m->meaning->id.text))
            made->region = (uint32_t)r->code.regions.count;
    }
    s->lookup = NULL;
    s->compilation = 0;
    if (!marks_graph_ends(r))
        tpa_cover_add(r->arena, &r->code.in_graphs[s->track], m->span->start, m->span->end);
}

/* The frame is that of the region which has just begun; or, if it holds nothing to compile, it has none. */
static void resume(reader *r, sweep *s, const mark *m)
{
    const open_region *top = s->open.count ? &TPA_LAST(s->open) : NULL;
    bool is_of_region =
        top && top->graph_break && !top->has_work && !r->code.breaks.items[top->graph_break - 1].source;
    uint32_t number = is_of_region ? top->graph_break : add_break(r, s, m->span, m->meaning->id);
    r->code.breaks.items[number - 1].source = m->meaning->source;
}

static void run_graph(reader *r, sweep *s, const mark *m)
{
    role own = m->meaning->role;
    tpa_region *region = innermost(r, s);
    if (own != PROLOGUE)
        tpa_cover_add(r->arena, &r->code.in_graphs[s->track], m->span->start, m->span->end);
    if (!region || own == BACKWARD || tpa_window_at(&r->linked->backward_windows, s->track, m->span->start))
        return;
    region->graphs = 1;
    if (own == PROLOGUE)
        return;
    open_region *top = &TPA_LAST(s->open);
    if (top->graph_break && !top->has_work)
        r->code.breaks.items[top->graph_break - 1].end = m->span->start;
    if (own == FUNCTION && !top->functions && tpa_arg_id(r->linked->trace, m->span, TPA_ARG_DIMS)) {
        region->inputs = m->span;
        region->has_all_inputs = true;
    }
    top->has_work = true;
    top->functions += own == FUNCTION;
    top->graph_calls += own == GRAPH_CALL;
    s->graph_end = tpa_max(s->graph_end, m->span->end);
}

static void begin_compiling(reader *r, sweep *s, const mark *m)
{
    bool is_backward = m->meaning->role == COMPILE_BACKWARD;
    /* It counts as refused until its tracing shows. */
    TPA_PUSH(
        r->arena, r->code.compilations,
        (tpa_compilation){
            m->span, s->track, {.version = -1}, is_backward ? TPA_BACKWARD_COMPILE : TPA_REFUSED_COMPILE});
    take_from_region(r, s, m->span);
    s->compiling_until = m->span->end;
    s->compilation = is_backward ? 0 : (uint32_t)r->code.compilations.count;
    s->lookup = NULL;
}

static void note_in_compilation(tpa_compilation *own, const meaning *inner)
{
    if (inner->role == COMPILE_ID && !own->id.text)
        own->id = inner->id;
    if (inner->role == TRACING && own->kind == TPA_REFUSED_COMPILE)
        own->kind = TPA_RECOMPILE;
}

static void read_thread(reader *r, uint32_t track)
{
    sweep s = {track, .compiling_until = INT64_MIN, .graph_end = INT64_MIN};
    marks all = marks_of(r, track);
    TPA_EACH (m, all) {
        role own = m->meaning->role;
        if (m->span->start < s.compiling_until) {
            note_in_compilation(&TPA_LAST(r->code.compilations), m->meaning);
            continue;
        }
        close_regions(r, &s, m->span->start);
        if (own == LOOKUP) {
            note_miss(r, &s);
            s.lookup = m->span;
            s.compilation = 0;
        } else if (own == REGION) {
            begin_region(r, &s, m);
        } else if (own == RESUME) {
            resume(r, &s, m);
        } else if (own == COMPILE || own == COMPILE_BACKWARD) {
            begin_compiling(r, &s, m);
        } else if (own != TRACING && own != COMPILE_ID) {
            run_graph(r, &s, m);
        }
    }
    note_miss(r, &s);
    close_regions(r, &s, INT64_MAX);
    tpa_release(all.items);
}

/* With stacks, a nested region that resumes nothing is a called function: its break has its own frame. */
static void keep_resumed_breaks(tpa_compiled_code *code)
{
    size_t kept = 0;
    TPA_EACH (each, code->breaks)
        if (each->source)
            code->breaks.items[kept++] = *each;
    code->breaks.count = kept;
}

static void settle_kinds(tpa_arena *arena, tpa_compiled_code *code)
{
    TPA_EACH (each, code->compilations) {
        if (each->kind == TPA_BACKWARD_COMPILE)
            continue;
        if (each->id.version <= 0)
            each->kind = TPA_FIRST_COMPILE;
        else if (each->region)
            each->kind = TPA_RECOMPILE;
        if (each->kind == TPA_REFUSED_COMPILE)
            TPA_PUSH(arena, code->misses,
                     (tpa_window){each->span->start, each->span->end, each->track, each->track});
    }
}

/* Recompiles within one step count once: a frame that several layers share is compiled for each at first. */
static void find_storms(reader *r)
{
    typedef struct {
        uint32_t occasions, last_step;
    } history;
    tpa_pool *frames = tpa_pool_new(r->arena);
    history *histories = TPA_NEW(r->arena, history, r->code.compilations.count + 1);
    uint32_t *frame_of = TPA_NEW(r->arena, uint32_t, r->code.compilations.count);
    for (size_t i = 0; i < r->code.compilations.count; i++) {
        const tpa_compilation *each = &r->code.compilations.items[i];
        if (each->id.version <= 0 || !each->id.frame)
            continue;
        uint32_t process = r->linked->tracks[each->track].process;
        frame_of[i] =
            tpa_intern_string(frames, tpa_format(r->arena, "%" PRIu32 " %s", process, each->id.frame));
        history *own = &histories[frame_of[i]];
        const tpa_window *step = tpa_window_at(&r->linked->step_windows, process, each->span->start);
        if (each->kind == TPA_REFUSED_COMPILE)
            own->occasions += FEWEST_IN_STORM;
        if (each->kind != TPA_RECOMPILE)
            continue;
        own->occasions += step ? step->item != own->last_step : !r->linked->step_windows.count;
        own->last_step = step ? step->item : 0;
    }
    for (size_t i = 0; i < r->code.compilations.count; i++)
        r->code.compilations.items[i].is_in_storm = histories[frame_of[i]].occasions >= FEWEST_IN_STORM;
}

static tpa_compiled_code read_code(tpa_arena *arena, const tpa_linked *linked)
{
    reader r = {arena, linked};
    read_names(&r);
    if (!r.occurs[REGION] && !r.occurs[LOOKUP] && !r.occurs[COMPILE])
        return r.code;
    r.code.in_graphs = TPA_NEW(arena, tpa_cover, linked->trace->tracks.count);
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        read_thread(&r, track);
    if (r.occurs[RESUME])
        keep_resumed_breaks(&r.code);
    settle_kinds(arena, &r.code);
    tpa_windows_settle(&r.code.misses);
    find_storms(&r);
    return r.code;
}

static const void *keep_code(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_compiled_code *code = TPA_NEW(arena, tpa_compiled_code, 1);
    *code = read_code(arena, linked);
    return code;
}

tpa_compiled_code tpa_find_compiled_code(tpa_job *job)
{
    return *(const tpa_compiled_code *)tpa_made_once(job, &job->results->compiled_code, keep_code);
}

tpa_spans tpa_eager_ops_of(tpa_arena *arena, const tpa_linked *linked, const tpa_compiled_code *code,
                           uint32_t track)
{
    const tpa_trait_set wrappers = TPA_TRAIT(TPA_IS_COMPILED) | TPA_TRAIT(TPA_IS_START_UP) |
                                   TPA_TRAIT(TPA_IS_MARKER) | TPA_TRAIT(TPA_IS_BACKWARD_ROOT);
    tpa_spans eager = {0};
    TPA_EACH (op, linked->trace->tracks.items[track].ops)
        if ((!eager.count || op->span.start >= TPA_LAST(eager).end) &&
            !(tpa_sparse_get(&linked->traits[TPA_OF_OP], op->span.name) & wrappers) &&
            !tpa_covers(&code->in_graphs[track], op->span.start) && !tpa_is_fake_op(linked, track, &op->span))
            TPA_PUSH(arena, eager, op->span);
    return eager;
}
