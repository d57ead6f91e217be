/* Gives XLA's events their roles. */
#include "jax.h"

#include "tpa/base/sort.h"
#include "xla.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* An API call, with what its GPU work says of the op. */
typedef struct {
    tpa_xla_op op; /* its name is 0 when there is none */
    uint32_t kernel;
} launch;

typedef struct {
    tpa_import *import;
    const tpa_jax_trace *trace;
    tpa_shape_cache shapes;
    tpa_map first_work, work_counts; /* by correlation: an event's index plus one, and how many share it */
    tpa_map frame_names;
    TPA_VEC(launch) launches;
} converter;

static const char *text_of(const converter *c, uint32_t id)
{
    return tpa_pool_get(tpa_recording_of(c->import)->strings, id);
}

/* The number after the key, as in " grid:4,64,1 block:256,1,1"; `axis` counts the commas. 0 when absent. */
static int64_t detail(const char *details, const char *key, int axis)
{
    const char *at = strstr(details, key);
    if (!at)
        return 0;
    char *end;
    int64_t number = strtoll(at + strlen(key), &end, 10);
    for (; axis > 0; axis--)
        number = *end == ',' ? strtoll(end + 1, &end, 10) : 0;
    return number;
}

static uint32_t kernel_args(converter *c, const tpa_jax_event *event)
{
    const char *details = text_of(c, event->kernel_details);
    tpa_launch_shape shape = {.registers = detail(details, "regs:", 0)};
    for (int axis = 0; axis < 3; axis++) {
        shape.grid[axis] = detail(details, "grid:", axis);
        shape.block[axis] = detail(details, "block:", axis);
    }
    uint32_t id = tpa_import_shape(&c->shapes, &shape);
    if (tpa_map_get(&c->work_counts, event->correlation) < 2 || !event->hlo_op)
        return id;
    /* The kernels of a graph share one call, so each must carry its own op. */
    tpa_args args = {0};
    if (id)
        memcpy(&args, text_of(c, id), sizeof args);
    args.text[TPA_ARG_MARK] = event->hlo_op;
    return tpa_import_args(c->import, &args);
}

/* On NVIDIA, XLA says "kind_src:pageable kind_dst:device". */
static uint32_t copy_name(converter *c, const tpa_jax_event *event)
{
    const char *details = text_of(c, event->copy_details);
    bool is_read = strstr(details, "kind_dst:pageable");
    if (is_read == (strstr(details, "kind_src:pageable") != NULL))
        return tpa_import_copy_name(c->import, text_of(c, event->span.name));
    return tpa_import_string(c->import, is_read ? "Memcpy DtoH (Device -> Pageable)"
                                                : "Memcpy HtoD (Pageable -> Device)");
}

static void add_work(converter *c, const tpa_jax_event *event, int64_t device, int64_t stream)
{
    const char *name = text_of(c, event->span.name);
    tpa_new_gpu_event work = {event->span, event->correlation, -1};
    if (event->memset_details || tpa_starts_with(name, "Memset") || tpa_equal(name, "FillBuffer")) {
        work.kind = TPA_MEMSET;
        work.span.name = tpa_import_string(c->import, "Memset (Device)");
    } else if (event->copy_details || tpa_starts_with(name, "Memcpy")) {
        work.kind = TPA_COPY;
        work.span.name = copy_name(c, event);
    } else {
        work.span.name = tpa_import_kernel_name(c->import, name);
        work.span.args = kernel_args(c, event);
    }
    const char *details = text_of(c, event->copy_details ? event->copy_details : event->memset_details);
    int64_t bytes = tpa_max(detail(details, "size:", 0), detail(details, "num_bytes:", 0));
    work.bytes = bytes > 0 ? bytes : -1;
    tpa_builder_add_gpu_event(c->import->builder, tpa_builder_stream(c->import->builder, -1, device, stream),
                              &work);
}

static bool is_api_name(const char *name)
{
    static const char *const prefixes[] = {"cuda", "cu", "hip"};
    for (size_t i = 0; i < TPA_COUNT(prefixes); i++)
        if (tpa_starts_with(name, prefixes[i]) && isupper((unsigned char)name[strlen(prefixes[i])]))
            return true;
    return false;
}

static void add_call(converter *c, const tpa_jax_event *event, uint32_t track)
{
    uint32_t first = tpa_map_get(&c->first_work, event->correlation);
    const tpa_jax_event *work = first ? &c->trace->events.items[first - 1] : event;
    bool is_graph = tpa_map_get(&c->work_counts, event->correlation) > 1;
    tpa_span span = event->span;
    /* Some versions name a launch after its kernel. */
    if (!is_api_name(text_of(c, span.name)) && is_graph)
        span.name = tpa_import_string(c->import, "GraphLaunch");
    else if (!is_api_name(text_of(c, span.name)) && work->kernel_details)
        span.name = tpa_import_string(c->import, "LaunchKernel");
    tpa_builder_add_call(c->import->builder, track, &(tpa_new_call){span, .correlation = event->correlation});

    const tpa_jax_event *naming = work->hlo_op ? work : event;
    span.name = is_graph ? 0 : naming->hlo_op;
    if (first)
        TPA_PUSH(c->import->scratch, c->launches,
                 (launch){{span, track, naming->program, naming->scope}, work->span.name});
}

/* "$train.py:12 step" becomes "train.py(12): step", as PyTorch writes a frame. */
static uint32_t frame_name(converter *c, uint32_t spelling)
{
    uint32_t name = tpa_map_get(&c->frame_names, spelling);
    if (name)
        return name;
    const char *text = text_of(c, spelling) + 1, *colon = strstr(text, ".py:"),
               *space = colon ? strchr(colon, ' ') : NULL;
    const char *line = colon ? colon + strlen(".py:") : NULL;
    char *frame = space ? tpa_format(c->import->scratch, "%.*s.py(%.*s):%s", (int)(colon - text), text,
                                     (int)(space - line), line, space)
                        : tpa_format(c->import->scratch, "<built-in %s>", text);
    name = tpa_import_string(c->import, frame);
    tpa_release(frame);
    tpa_map_put(&c->frame_names, spelling, name);
    return name;
}

static void add_host_event(converter *c, const tpa_jax_event *event)
{
    tpa_trace_builder *builder = c->import->builder;
    tpa_span span = event->span;
    if (!event->correlation && span.end == span.start)
        return;
    uint32_t track = tpa_builder_thread(builder, -1, strtoll(text_of(c, event->pid), NULL, 10),
                                        strtoll(text_of(c, event->tid), NULL, 10));
    if (event->correlation) {
        add_call(c, event, track);
    } else if (*text_of(c, span.name) == '$') {
        span.name = frame_name(c, span.name);
        tpa_builder_add_span(builder, track, TPA_LANE_FRAMES, span);
    } else {
        if (event->step >= 0)
            span.name = tpa_import_string(
                c->import, tpa_format(c->import->scratch, "ProfilerStep#%" PRId64, event->step));
        tpa_builder_add_span(builder, track, TPA_LANE_ANNOTATIONS, span);
    }
}

static int by_thread_and_start(const void *a, const void *b, const void *context)
{
    const launch *x = a, *y = b;
    return x->op.track != y->op.track ? TPA_ORDER(x->op.track, y->op.track) : tpa_by_nesting(a, b, context);
}

/* An op covers its consecutive launches. When its first kernel comes again, so does the op. */
static void add_ops(converter *c)
{
    tpa_xla_ops ops = {0};
    const launch *first = NULL;
    TPA_SORT(c->launches, by_thread_and_start, NULL);
    TPA_EACH (item, c->launches) {
        if (first && ops.count && item->op.track == first->op.track &&
            item->op.span.name == first->op.span.name && item->op.program == first->op.program &&
            item->kernel != first->kernel) {
            TPA_LAST(ops).span.end = tpa_max(TPA_LAST(ops).span.end, item->op.span.end);
            continue;
        }
        first = item->op.span.name ? item : NULL;
        if (first)
            TPA_PUSH(c->import->scratch, ops, item->op);
    }
    tpa_add_xla_ops(c->import, &ops);
}

/* Only a GPU's "Stream #N" lines hold its work. Its other lines repeat that by op, scope and step. */
static bool is_gpu_work(const converter *c, const tpa_jax_event *event, int64_t *device, int64_t *stream)
{
    static const char gpu[] = "/device:GPU:", line[] = "Stream #";
    const char *process = strstr(text_of(c, tpa_map_get(&c->trace->process_names, event->pid)), gpu);
    const char *thread = text_of(c, tpa_map_get(&c->trace->thread_names, tpa_pair(event->pid, event->tid)));
    if (!process || !tpa_starts_with(thread, line))
        return false;
    *device = strtoll(process + strlen(gpu), NULL, 10);
    *stream = strtoll(thread + strlen(line), NULL, 10);
    return true;
}

static void index_work(converter *c)
{
    int64_t device, stream;
    for (uint32_t i = 0; i < c->trace->events.count; i++) {
        const tpa_jax_event *event = &c->trace->events.items[i];
        if (!event->correlation || !is_gpu_work(c, event, &device, &stream))
            continue;
        uint32_t count = tpa_map_get(&c->work_counts, event->correlation);
        if (!count)
            tpa_map_put(&c->first_work, event->correlation, i + 1);
        tpa_map_put(&c->work_counts, event->correlation, count + 1);
    }
}

static void count_unknown(const converter *c, const char *process)
{
    tpa_recording *recording = tpa_recording_of(c->import);
    if (!recording->unknown.count++) {
        recording->unknown.is_suspicious = true;
        recording->unknown.commonest =
            tpa_format(recording->arena, "no category, in process \"%.80s\"", process);
        recording->unknown.producer = "XLA on a device that is no GPU";
    }
}

void tpa_jax_convert(tpa_import *import, const tpa_jax_trace *trace)
{
    tpa_arena *scratch = import->scratch;
    converter c = {import, trace, {import}, {.arena = scratch}, {.arena = scratch}, {.arena = scratch}};
    index_work(&c);
    for (size_t i = 0; i < trace->events.count && tpa_import_has_room(import); i++) {
        const tpa_jax_event *event = &trace->events.items[i];
        const char *process = text_of(&c, tpa_map_get(&trace->process_names, event->pid));
        int64_t device, stream;
        if (is_gpu_work(&c, event, &device, &stream))
            add_work(&c, event, device, stream);
        else if (strstr(process, TPA_XLA_HOST))
            add_host_event(&c, event);
        else if (!strstr(process, "/device:GPU:"))
            count_unknown(&c, process);
    }
    add_ops(&c);
}
