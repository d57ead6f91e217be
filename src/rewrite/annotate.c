/* The edits that tpa augment makes to a trace. */

#include "tpa/rewrite/annotate.h"
#include "tpa/base/sort.h"
#include "tpa/cost/parts.h"
#include "tpa/schedule/schedule.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

typedef struct {
    const tpa_linked *linked;
    tpa_edits *edits;
    tpa_arena *arena;
    tpa_text text;
} annotator;

static void add_edit(annotator *a, uint64_t offset, tpa_edit_kind kind)
{
    TPA_PUSH(a->edits->arena, a->edits->list,
             (tpa_edit){(int64_t)offset, tpa_intern(a->edits->texts, a->text.data, a->text.length), kind});
    tpa_text_clear(&a->text);
}

static uint64_t offset_of_work(const annotator *a, const tpa_work *work)
{
    return tpa_event_offset(tpa_stream_of(a->linked, work), TPA_LANE_GPU, tpa_event_index(a->linked, work));
}

static uint64_t offset_of_call(const annotator *a, const tpa_linked_call *call)
{
    return tpa_event_offset(&a->linked->trace->tracks.items[call->track], TPA_LANE_CALLS,
                            tpa_call_index(a->linked, call));
}

static uint64_t offset_of_op(const annotator *a, uint32_t track, size_t index)
{
    return tpa_event_offset(&a->linked->trace->tracks.items[track], TPA_LANE_OPS, index);
}

static void add_key(annotator *a, const char *key)
{
    tpa_append_string(&a->text, a->text.length ? ", \"" : "\"");
    tpa_append_string(&a->text, key);
    tpa_append_string(&a->text, "\": ");
}

/* Writes scaled / 10^decimals. */
static void add_number(annotator *a, const char *key, double scaled, int decimals)
{
    if (!isfinite(scaled))
        return;
    add_key(a, key);
    if (fabs(scaled) < 0x1p62)
        tpa_append_decimal(&a->text, llround(scaled), decimals);
    else
        tpa_append_format(&a->text, "%.17g", scaled / pow(10, decimals));
}

static void add_string(annotator *a, const char *key, const char *value)
{
    if (!value)
        return;
    add_key(a, key);
    tpa_append_json(&a->text, value);
}

static void add_rates(annotator *a, const tpa_work *work, double flop, double bytes, int64_t duration)
{
    tpa_floor floor = tpa_floor_of_work(a->linked, work, flop, bytes);
    double time = (double)duration;
    add_number(a, "kernel_flop", flop, 0);
    add_number(a, "kernel_num_gb", bytes, 9);
    add_number(a, "tpa_tflop_per_s", flop / time, 3);
    add_number(a, "tpa_gb_per_s", 1e3 * bytes / time, 3);
    add_number(a, "tpa_compute_pct", 1e4 * floor.compute / time, 2);
    add_number(a, "tpa_bandwidth_pct", 1e4 * floor.memory / time, 2);
    add_string(a, "tpa_bound", tpa_bound_of(floor, time));
    if (!isnan(flop) || !isnan(bytes))
        add_string(a, "tpa_source",
                   a->linked->costs.items[tpa_cost_index_of(a->linked, work)].from_inductor ? "inductor"
                                                                                            : "estimate");
    add_string(a, "tpa_category", a->linked->categories.items[tpa_kernel_of(a->linked, work)->category]);
    add_string(a, "tpa_part", tpa_part_name(work->part));
    add_string(a, "tpa_module",
               tpa_module_path(a->linked, tpa_place_of(a->linked, work).module, TPA_BY_PATH));
}

typedef struct {
    const tpa_work *longest;
    double flop, bytes;
    int64_t time;
} op_sums;

/* Events without a cost differ only in kernel, part and module, so most can share an earlier one's text. */
static void add_work_args(annotator *a, tpa_map *plain_edits, const tpa_work *work)
{
    const tpa_linked *linked = a->linked;
    double flop = tpa_work_flop(linked, work), bytes = tpa_work_bytes(linked, work);
    if (isnan(bytes) && tpa_recorded_bytes(linked, work) >= 0)
        bytes = (double)tpa_recorded_bytes(linked, work);
    uint32_t path = linked->modules.items[tpa_place_of(linked, work).module].group[TPA_BY_PATH];
    uint64_t key = tpa_pair(work->kernel, path) << CHAR_BIT | work->part;
    bool is_plain = isnan(flop) && isnan(bytes);
    uint32_t earlier = is_plain ? tpa_map_get(plain_edits, key) : 0;
    if (earlier) {
        tpa_edit edit = a->edits->list.items[earlier - 1];
        edit.offset = (int64_t)offset_of_work(a, work);
        TPA_PUSH(a->edits->arena, a->edits->list, edit);
        return;
    }
    add_rates(a, work, flop, bytes, tpa_work_time(work));
    add_edit(a, offset_of_work(a, work), TPA_ADD_ARGS);
    if (is_plain)
        tpa_map_put(plain_edits, key, (uint32_t)a->edits->list.count);
}

static void add_op_args(annotator *a)
{
    const tpa_linked *linked = a->linked;
    op_sums *ops = TPA_NEW(a->arena, op_sums, linked->ops.count);
    TPA_EACH (work, linked->work) {
        op_sums *op = &ops[tpa_claim_of(linked, work).owner];
        op->time += tpa_work_time(work);
        if (isnan(tpa_work_flop(linked, work)) && isnan(tpa_work_bytes(linked, work)))
            continue;
        op->flop = (op->longest ? op->flop : 0) + tpa_work_flop(linked, work);
        op->bytes = (op->longest ? op->bytes : 0) + tpa_work_bytes(linked, work);
        op->longest = !op->longest || tpa_work_time(work) > tpa_work_time(op->longest) ? work : op->longest;
    }
    for (size_t i = 1; i < linked->ops.count; i++) {
        if (!ops[i].longest || !linked->ops.items[i].number)
            continue;
        add_rates(a, ops[i].longest, ops[i].flop, ops[i].bytes, ops[i].time);
        add_edit(a, offset_of_op(a, linked->ops.items[i].track, linked->ops.items[i].number - 1),
                 TPA_ADD_ARGS);
    }
    tpa_release(ops);
}

static void add_flow(annotator *a, uint64_t beside, tpa_edit_kind kind, bool starts, uint64_t id,
                     int64_t time)
{
    const char *category = kind == TPA_ADD_FIX ? TPA_LAUNCH_FLOW_CATEGORY : TPA_PATH_CATEGORY;
    tpa_append_format(&a->text,
                      "\"ph\": %s, \"cat\": \"%s\", \"name\": \"%s\", \"id\": %" PRIu64 ", \"ts\": ",
                      starts ? "\"s\"" : "\"f\", \"bp\": \"e\"", category, category, id);
    tpa_append_us(&a->text, time);
    add_edit(a, beside, kind);
}

static void add_graph_flows(annotator *a)
{
    tpa_map started = {.arena = a->arena};
    TPA_EACH (track, a->linked->trace->tracks)
        TPA_EACH (flow, track->launch_starts)
            tpa_map_put(&started, flow->id, 1);
    TPA_EACH (launch, a->linked->calls) {
        const tpa_span *call = &launch->call->span;
        uint64_t id = tpa_correlation_of(a->linked, launch);
        if (!id || !tpa_has_trait(a->linked, TPA_OF_CALL, call->name, TPA_LACKS_FLOW) ||
            tpa_map_get(&started, id))
            continue;
        if (!tpa_call_has_flow_start(&a->linked->trace->tracks.items[launch->track],
                                     tpa_call_index(a->linked, launch)))
            add_flow(a, offset_of_call(a, launch), TPA_ADD_FIX, true, id, call->start);
    }
}

static void mark_critical(annotator *a, uint64_t offset)
{
    add_number(a, "tpa_critical", 1, 0);
    add_edit(a, offset, TPA_ADD_ARGS);
}

/* An arrow joins two events; it leaves the first just before its end, so that it lands inside. */
static void add_arrow(annotator *a, uint64_t from, int64_t leaves, uint64_t to, int64_t arrives)
{
    uint64_t id = ++a->edits->arrow_count;
    add_flow(a, from, TPA_ADD_ARROW, true, id, tpa_min(leaves, arrives));
    add_flow(a, to, TPA_ADD_ARROW, false, id, arrives);
}

static void add_critical_path(annotator *a)
{
    const tpa_linked *linked = a->linked;
    const tpa_schedule *schedule = tpa_schedule_build_for_path(a->arena, linked);
    tpa_path path = tpa_critical_path(a->arena, schedule);
    tpa_map releases = {.arena = a->arena};
    for (uint32_t i = 0; i < schedule->waits.count; i++)
        tpa_map_put(
            &releases,
            (uint64_t)(schedule->waits.items[i].call->call->span.start + schedule->waits.items[i].blocked),
            i + 1);
    const tpa_work *previous = NULL;
    TPA_EACH (leg, path) {
        uint32_t wait = previous && !leg->on_gpu ? tpa_map_get(&releases, (uint64_t)leg->start) : 0;
        if (wait)
            add_arrow(a, offset_of_work(a, previous), previous->event->span.end - 1,
                      offset_of_call(a, schedule->waits.items[wait - 1].call), leg->start);
        previous = leg->on_gpu ? previous : NULL;
        if (leg->kind != TPA_EDGE_RUN)
            continue;
        const tpa_work *work = &linked->work.items[leg->subject];
        mark_critical(a, offset_of_work(a, work));
        if (previous && previous->track != work->track)
            add_arrow(a, offset_of_work(a, previous), previous->event->span.end - 1, offset_of_work(a, work),
                      work->event->span.start);
        else if (!previous && work->launch && leg > path.items)
            add_arrow(a, offset_of_call(a, work->launch), work->launch->call->span.start,
                      offset_of_work(a, work), work->event->span.start);
        previous = work;
    }
    tpa_path_host host = tpa_explain_host(a->arena, schedule, path);
    TPA_EACH (item, host.ops)
        mark_critical(a,
                      offset_of_op(a, item->track,
                                   (size_t)(item->op - linked->trace->tracks.items[item->track].ops.items)));
}

static void add_sample(annotator *a, const tpa_track *stream, const char *name, const char *unit,
                       int64_t time, double value)
{
    tpa_append_format(&a->text,
                      "\"ph\": \"C\", \"cat\": \"" TPA_COUNTER_CATEGORY "\", \"name\": \"%s, stream %" PRId64
                      "\", \"ts\": ",
                      name, stream->stream);
    tpa_append_us(&a->text, time);
    tpa_append_format(&a->text, ", \"args\": {\"%s\": %.6g}", unit, value);
    add_edit(a, tpa_event_offset(stream, TPA_LANE_GPU, 0), TPA_ADD_COUNTER);
}

static void add_counters(annotator *a)
{
    for (uint32_t index = 0; index < a->linked->trace->tracks.count; index++) {
        const tpa_track *stream = &a->linked->trace->tracks.items[index];
        tpa_queue queue = tpa_queue_of(a->arena, a->linked, index);
        TPA_EACH (sample, queue)
            add_sample(a, stream, "Queue depth", "launches", sample->time, (double)sample->depth);
        TPA_EACH (event, stream->gpu) {
            size_t at = (size_t)(event - stream->gpu.items);
            if (tpa_gpu_kind(stream, at) == TPA_KERNEL || tpa_gpu_bytes(stream, at) < 0 ||
                !tpa_duration(&event->span))
                continue;
            add_sample(a, stream, "Copy bandwidth", "GB/s", event->span.start,
                       (double)tpa_gpu_bytes(stream, at) / (double)tpa_duration(&event->span));
            add_sample(a, stream, "Copy bandwidth", "GB/s", event->span.end, 0);
        }
    }
}

void tpa_annotate(const tpa_linked *linked, bool with_graph_flows, tpa_edits *edits)
{
    annotator a = {linked, edits, tpa_arena_new(), {0}};
    a.text.arena = a.arena;
    tpa_map plain_edits = {.arena = a.arena};
    TPA_EACH (work, linked->work)
        add_work_args(&a, &plain_edits, work);
    if (linked->claims)
        add_op_args(&a);
    if (with_graph_flows)
        add_graph_flows(&a);
    if (edits->renews_path && linked->work.count)
        add_critical_path(&a);
    if (edits->renews_counters)
        add_counters(&a);
    tpa_arena_free(a.arena);
}
