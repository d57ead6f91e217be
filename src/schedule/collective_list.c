/* A collective is a communication kernel, or a collective op that only copies. The copies of an op that has a
 * kernel stage its data, and count towards its cost. */
#include "tpa/schedule/collective_list.h"

#include "collective_forms.h"

#include "tpa/base/sort.h"
#include "tpa/link/cursor.h"

#include <math.h>

typedef struct {
    tpa_collective_list *list;
    const tpa_linked *linked;
    tpa_arena *arena;
    tpa_collective_describer describer;
    tpa_pool *forms;
    tpa_map captured_ops; /* from a name to 1, or to 2 for a collective's */
    uint32_t *outermost;  /* by op: the outermost collective op around it; NULL when there is none at all */
    tpa_map item_of_op;   /* from such an op to its first item plus one */
    tpa_cursor *annotations; /* by track */
    int64_t *last_launches;  /* by track: of a communication kernel */
} lister;

/* Linking has classified the trace's own names, but not those that a capture supplied. */
static bool is_collective_op(lister *l, const tpa_op_call *op)
{
    if (op->number || !op->name)
        return tpa_has_trait(l->linked, TPA_OF_OP, op->name, TPA_IS_COLLECTIVE);
    if (!tpa_map_get(&l->captured_ops, op->name))
        tpa_map_put(&l->captured_ops, op->name,
                    tpa_trait_of(l->linked, TPA_OF_OP, op->name, TPA_IS_COLLECTIVE).label ? 2 : 1);
    return tpa_map_get(&l->captured_ops, op->name) == 2;
}

static void find_collective_ops(lister *l)
{
    for (uint32_t i = 1; i < l->linked->ops.count; i++) {
        const tpa_op_call *op = &l->linked->ops.items[i];
        if (l->outermost && l->outermost[op->parent]) {
            l->outermost[i] = l->outermost[op->parent];
        } else if (is_collective_op(l, op)) {
            if (!l->outermost)
                l->outermost = TPA_NEW(l->arena, uint32_t, l->linked->ops.count);
            l->outermost[i] = i;
        }
    }
}

static uint32_t op_around(const lister *l, const tpa_work *work)
{
    return l->outermost ? l->outermost[tpa_place_of(l->linked, work).op] : 0;
}

static uint32_t index_of(const lister *l, const tpa_work *work)
{
    return (uint32_t)(work - l->linked->work.items);
}

static bool is_taken(const lister *l, const tpa_work *work)
{
    return tpa_is_work_selected(l->linked, work);
}

static bool names_collective(const lister *l, uint32_t args)
{
    return tpa_arg_id(l->linked->trace, &(tpa_span){.args = args}, TPA_ARG_COLLECTIVE) != 0;
}

/* Where the ops and annotations around a launch are; some builds name that thread two ways. */
static uint32_t thread_of(const lister *l, const tpa_work *work)
{
    const tpa_op_call *op = &l->linked->ops.items[tpa_place_of(l->linked, work).op];
    return op->number ? op->track : work->launch->track;
}

static bool marks_step(const tpa_linked *linked, uint32_t name)
{
    return tpa_has_trait(linked, TPA_OF_ANNOTATION, name, TPA_IS_LOOP_STEP) ||
           tpa_has_trait(linked, TPA_OF_ANNOTATION, name, TPA_IS_SERVING_STEP);
}

/* Returns the innermost annotation that is neither the collective's own nor a step, or NULL. Launches must
 * come in time order. */
static const char *read_annotations(lister *l, const tpa_work *work, tpa_collective_signs *signs)
{
    if (!work->launch)
        return NULL;
    uint32_t track = thread_of(l, work);
    tpa_cursor *cursor = &l->annotations[track];
    if (!cursor->arena)
        *cursor = TPA_CURSOR(l->arena, l->linked->trace->tracks.items[track].annotations);
    tpa_cursor_seek(cursor, work->launch->call->span.start);
    size_t lowest =
        cursor->open.count > TPA_MOST_COLLECTIVE_OPS ? cursor->open.count - TPA_MOST_COLLECTIVE_OPS : 0;
    for (size_t i = cursor->open.count; i-- > lowest;) {
        const tpa_span *span = cursor->open.items[i].span;
        if (tpa_has_trait(l->linked, TPA_OF_ANNOTATION, span->name, TPA_IS_COLLECTIVE)) {
            if (!signs->spans[0].name)
                signs->spans[0] = (tpa_named_args){span->name, span->args};
        } else if (!marks_step(l->linked, span->name)) {
            return tpa_text_of(l->linked, span->name);
        }
    }
    return NULL;
}

static void read_ops(lister *l, const tpa_work *work, tpa_collective_signs *signs)
{
    uint32_t at = tpa_place_of(l->linked, work).op;
    for (size_t i = 1; at && i <= TPA_MOST_COLLECTIVE_OPS; i++) {
        const tpa_op_call *op = &l->linked->ops.items[at];
        if (!signs->args && names_collective(l, op->args))
            signs->args = op->args;
        if (is_collective_op(l, op))
            signs->spans[i] = (tpa_named_args){op->name, op->args};
        at = op->parent;
    }
}

static void add_item(lister *l, const tpa_work *work, tpa_collective_description found,
                     const char *annotation)
{
    tpa_collective_list *list = l->list;
    uint32_t index = index_of(l, work);
    found.form.phase = tpa_phase_name(tpa_phase_of_work(work));
    found.form.annotation = annotation;
    found.form.module = tpa_module_path(l->linked, tpa_place_of(l->linked, work).module, TPA_BY_TYPE);
    tpa_listed_collective item = {
        {.bytes = found.bytes,
         .form = TPA_GROUP(l->forms, found.form),
         .step = tpa_step_of(l->linked, work),
         .sequence = tpa_gpu_sequence(tpa_stream_of(l->linked, work), tpa_event_index(l->linked, work)),
         .peer = found.peer},
        index,
        index,
        op_around(l, work)};
    item.continues_batch = list->items.count && TPA_LAST(list->items).first == index;
    if (item.call.form == list->forms.count)
        TPA_PUSH(l->arena, list->forms, found.form);
    TPA_PUSH(l->arena, list->items, item);
}

/* In a batch, each send and receive has an op that launches nothing; one kernel after them does it all.
 * Returns whether there were any since the thread's last communication. */
static bool add_batch(lister *l, const tpa_work *work, const char *annotation)
{
    uint32_t track = thread_of(l, work);
    const tpa_track *thread = &l->linked->trace->tracks.items[track];
    int64_t launched = work->launch->call->span.start, reach = INT64_MIN;
    size_t count = l->list->items.count;
    for (size_t i = TPA_FIRST_ABOVE(thread->ops, l->last_launches[track]);
         i < thread->ops.count && thread->ops.items[i].span.start < launched; i++) {
        const tpa_span *op = &thread->ops.items[i].span;
        if (op->start < reach || op->end > launched ||
            !tpa_has_trait(l->linked, TPA_OF_OP, op->name, TPA_IS_COLLECTIVE) ||
            !names_collective(l, op->args))
            continue;
        reach = op->end;
        tpa_collective_description found =
            tpa_describe_collective(&l->describer, &(tpa_collective_signs){.args = op->args});
        if (tpa_equal(found.form.kind, "send") || tpa_equal(found.form.kind, "recv"))
            add_item(l, work, found, annotation);
    }
    return l->list->items.count > count;
}

static void add_collective(lister *l, const tpa_work *work)
{
    bool is_kernel = work->kind == TPA_KERNEL;
    tpa_collective_signs signs = {is_kernel ? work->kernel + 1 : 0};
    signs.args = names_collective(l, work->event->span.args) ? work->event->span.args : 0;
    const char *annotation = read_annotations(l, work, &signs);
    read_ops(l, work, &signs);
    tpa_collective_description found = tpa_describe_collective(&l->describer, &signs);
    bool may_be_batch = is_kernel && work->launch && !tpa_replay_of(l->linked, work) &&
                        (isnan(found.bytes) || tpa_equal(found.form.kind, "send_recv"));
    if (!may_be_batch || !add_batch(l, work, annotation))
        add_item(l, work, found, annotation);
}

/* Work without a launch is from before the recording, as a rule. */
static int by_launch(const void *a, const void *b, const void *context)
{
    const tpa_work *x = *(const tpa_work *const *)a, *y = *(const tpa_work *const *)b;
    int order = TPA_ORDER(x->launch ? x->launch->call->span.start : INT64_MIN,
                          y->launch ? y->launch->call->span.start : INT64_MIN);
    return order ? order : tpa_by_work_start(a, b, context);
}

static int by_start(const void *a, const void *b, const void *context)
{
    const tpa_work *work = ((const tpa_linked *)context)->work.items;
    return TPA_ORDER(work[((const tpa_listed_collective *)a)->first].event->span.start,
                     work[((const tpa_listed_collective *)b)->first].event->span.start);
}

/* Returns whether all of them have a launch. */
static bool add_collectives(lister *l, tpa_work_list events)
{
    tpa_map has_collective = {.arena = l->arena}; /* by op */
    TPA_EACH (work, events)
        if ((*work)->kind == TPA_KERNEL)
            tpa_map_put(&has_collective, op_around(l, *work), 1);
    bool all_launched = true;
    TPA_EACH (item, events) {
        const tpa_work *work = *item;
        bool is_kernel = work->kind == TPA_KERNEL;
        bool is_first_copy = work->kind == TPA_COPY && !tpa_map_get(&has_collective, op_around(l, work));
        if ((is_kernel || is_first_copy) && is_taken(l, work)) {
            add_collective(l, work);
            tpa_map_put(&has_collective, op_around(l, work), 1);
            all_launched &= work->launch != NULL;
        }
        if (work->launch && is_kernel)
            l->last_launches[thread_of(l, work)] = work->launch->call->span.start;
    }
    return all_launched;
}

static void assign_events(lister *l, tpa_work_list events)
{
    tpa_collective_list *list = l->list;
    const tpa_work *all = l->linked->work.items;
    for (uint32_t i = (uint32_t)list->items.count; i > 0; i--) {
        tpa_map_put(&list->owners, list->items.items[i - 1].first, i);
        tpa_map_put(&l->item_of_op, list->items.items[i - 1].op, i);
    }
    TPA_EACH (event, events) {
        const tpa_work *work = *event;
        bool is_kernel = work->kind == TPA_KERNEL;
        uint32_t owner = is_kernel ? tpa_map_get(&list->owners, index_of(l, work))
                                   : tpa_map_get(&l->item_of_op, op_around(l, work));
        if (!owner || !is_taken(l, work))
            continue;
        tpa_listed_collective *item = &list->items.items[owner - 1];
        tpa_map_put(&list->owners, index_of(l, work), owner);
        *(is_kernel ? &item->kernel_time : &item->copy_time) += tpa_work_time(work);
        if (all[item->first].kind != TPA_KERNEL && work->event->span.end > all[item->last].event->span.end)
            item->last = index_of(l, work);
    }
}

tpa_collective_list tpa_list_collectives(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_collective_list list = {arena, linked, .owners.arena = arena};
    lister l = {&list, linked, arena, .captured_ops.arena = arena, .item_of_op.arena = arena};
    if (!tpa_may_have_collectives(linked))
        return list;
    find_collective_ops(&l);
    l.describer = tpa_collective_describer_new(arena, linked);
    l.forms = tpa_pool_new(arena);
    l.annotations = TPA_NEW(arena, tpa_cursor, linked->trace->tracks.count);
    l.last_launches = TPA_NEW(arena, int64_t, linked->trace->tracks.count);
    tpa_work_list events = {0};
    TPA_EACH (work, linked->work)
        if (work->kind == TPA_KERNEL ? tpa_is_communication(tpa_kernel_of(linked, work))
                                     : op_around(&l, work) != 0)
            TPA_PUSH(arena, events, work);
    /* Streams may start their collectives in any order, but every rank issues them in the same one. */
    TPA_SORT(events, by_launch, NULL);
    if (!add_collectives(&l, events))
        TPA_SORT(list.items, by_start, linked);
    assign_events(&l, events);
    return list;
}
