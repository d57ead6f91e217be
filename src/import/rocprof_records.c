#include "rocprof_records.h"

#include "tpa/base/sort.h"

/* An agent's type. */
enum { GPU_AGENT = 2 };

/* Records name things by numbers, which other parts of the file explain. Until a process has ended, a call's
 * text and the name of GPU work hold the index of such a reference. */
typedef struct {
    int64_t kind, operation; /* for a kernel: KERNEL_REFERENCE, and its id */
} reference;

enum { KERNEL_REFERENCE = -1, KIND_NAME = -1 };

static uint32_t refer(tpa_rocprof_json *r, int64_t kind, int64_t operation)
{
    return tpa_intern(r->references, &(reference){kind, operation}, sizeof(reference));
}

static void remember(tpa_rocprof_json *r, tpa_map *map, uint64_t key, tpa_slice value)
{
    tpa_text text = {.arena = r->process.arena};
    if (value.at && *value.at == '"')
        tpa_json_text(&text, value);
    if (text.length)
        tpa_map_put(map, key, tpa_intern(r->process.texts, text.data, text.length));
    tpa_release(text.data);
}

static const char *text_of(const tpa_rocprof_json *r, uint32_t id)
{
    return tpa_pool_get(r->process.texts, tpa_map_get(&r->texts, id));
}

int64_t tpa_rocprof_id(tpa_slice value, const char *key)
{
    int64_t id = 0;
    if (value.at && *value.at == '{')
        return tpa_json_integer(value.at, key, 0);
    return value.at && tpa_json_scaled(value, 0, &id) ? id : 0;
}

static int64_t handle_in(const char *object, const char *key)
{
    return tpa_rocprof_id(tpa_json_member(object, key), "handle");
}

/* Takes the members that the keys name, in one pass. An absent one's `at` is NULL. */
static void pick(const char *object, const char *const *keys, tpa_slice *values, size_t count)
{
    memset(values, 0, count * sizeof *values);
    if (object && *object == '{')
        for (tpa_member member; tpa_json_next_member(&object, &member);)
            for (size_t i = 0; i < count; i++)
                if (tpa_slice_is(member.key, keys[i]))
                    values[i] = member.value;
}

enum {
    KIND,
    OPERATION,
    THREAD,
    CORRELATION,
    START,
    END,
    STREAM,
    DISPATCH,
    TARGET,
    SOURCE,
    BYTES,
    FIELD_COUNT
};

static void pick_fields(const char *record, tpa_slice fields[FIELD_COUNT])
{
    static const char *const keys[FIELD_COUNT] = {[KIND] = "kind",
                                                  [OPERATION] = "operation",
                                                  [THREAD] = "thread_id",
                                                  [CORRELATION] = "correlation_id",
                                                  [START] = "start_timestamp",
                                                  [END] = "end_timestamp",
                                                  [STREAM] = "stream_id",
                                                  [DISPATCH] = "dispatch_info",
                                                  [TARGET] = "dst_agent_id",
                                                  [SOURCE] = "src_agent_id",
                                                  [BYTES] = "bytes"};
    pick(record, keys, fields, FIELD_COUNT);
}

/* A missing time becomes one that the builder refuses. */
static int64_t time_in(tpa_slice value)
{
    int64_t time;
    return value.at && tpa_json_scaled(value, 0, &time) ? time : TPA_NO_TIME;
}

static tpa_rocprof_work work_of(const tpa_slice fields[FIELD_COUNT], tpa_kind kind)
{
    tpa_new_gpu_event event = {{time_in(fields[START]), time_in(fields[END])},
                               (uint64_t)tpa_rocprof_id(fields[CORRELATION], "internal"),
                               -1,
                               .kind = kind};
    return (tpa_rocprof_work){event, .stream = tpa_rocprof_id(fields[STREAM], "handle")};
}

static void read_dispatch(tpa_rocprof_json *r, const char *record, int64_t index)
{
    (void)index;
    enum { AGENT, QUEUE, KERNEL, SHARED, GRID, BLOCK, INFO_COUNT };
    static const char *const keys[INFO_COUNT] = {[AGENT] = "agent_id",   [QUEUE] = "queue_id",
                                                 [KERNEL] = "kernel_id", [SHARED] = "group_segment_size",
                                                 [GRID] = "grid_size",   [BLOCK] = "workgroup_size"};
    static const char *const axes[] = {"x", "y", "z"};
    tpa_slice fields[FIELD_COUNT], info[INFO_COUNT];
    pick_fields(record, fields);
    pick(fields[DISPATCH].at, keys, info, INFO_COUNT);
    tpa_launch_shape shape = {.shared_bytes = tpa_rocprof_id(info[SHARED], "")};
    for (size_t axis = 0; axis < TPA_COUNT(axes); axis++) {
        shape.grid[axis] = tpa_json_integer(info[GRID].at, axes[axis], 0);
        shape.block[axis] = tpa_json_integer(info[BLOCK].at, axes[axis], 0);
    }
    tpa_count_grid_in_blocks(&shape);
    tpa_rocprof_work work = work_of(fields, TPA_KERNEL);
    work.event.span.name = refer(r, KERNEL_REFERENCE, tpa_rocprof_id(info[KERNEL], ""));
    work.event.span.args = tpa_import_shape(&r->process.file->shapes, &shape);
    work.agent = work.source_agent = tpa_rocprof_id(info[AGENT], "handle");
    work.queue = tpa_rocprof_id(info[QUEUE], "handle");
    TPA_PUSH(r->process.arena, r->process.work, work);
}

static void read_copy(tpa_rocprof_json *r, const char *record, int64_t index)
{
    (void)index;
    tpa_slice fields[FIELD_COUNT];
    pick_fields(record, fields);
    tpa_rocprof_work work = work_of(fields, TPA_COPY);
    work.event.span.name = refer(r, tpa_rocprof_id(fields[KIND], ""), tpa_rocprof_id(fields[OPERATION], ""));
    work.event.bytes = fields[BYTES].at ? tpa_max(tpa_rocprof_id(fields[BYTES], ""), -1) : -1;
    work.agent = tpa_rocprof_id(fields[TARGET], "handle");
    work.source_agent = tpa_rocprof_id(fields[SOURCE], "handle");
    TPA_PUSH(r->process.arena, r->process.work, work);
}

static void read_call(tpa_rocprof_json *r, const char *record, int64_t index)
{
    (void)index;
    tpa_slice fields[FIELD_COUNT];
    pick_fields(record, fields);
    TPA_PUSH(r->process.arena, r->process.calls,
             (tpa_rocprof_call){
                 time_in(fields[START]), time_in(fields[END]), tpa_rocprof_id(fields[THREAD], ""),
                 (uint64_t)tpa_rocprof_id(fields[CORRELATION], "internal"),
                 refer(r, tpa_rocprof_id(fields[KIND], ""), tpa_rocprof_id(fields[OPERATION], ""))});
}

static void read_agent(tpa_rocprof_json *r, const char *agent, int64_t index)
{
    (void)index;
    if (tpa_json_integer(agent, "type", 0) != GPU_AGENT)
        return;
    tpa_rocprof_gpu gpu = {.index = (int64_t)r->process.gpus.count};
    tpa_rocprof_describe_gpu(r->process.arena, agent, &gpu);
    tpa_rocprof_add_gpu(&r->process, handle_in(agent, "id"), gpu);
}

static void read_symbol(tpa_rocprof_json *r, const char *symbol, int64_t index)
{
    /* The last that is not empty wins. */
    static const char *const keys[] = {"kernel_id", "kernel_name", "demangled_kernel_name",
                                       "formatted_kernel_name"};
    tpa_slice values[TPA_COUNT(keys)];
    pick(symbol, keys, values, TPA_COUNT(keys));
    size_t best = TPA_COUNT(keys) - 1;
    while (best > 1 && values[best].length <= strlen("\"\""))
        best--;
    remember(r, &r->texts, refer(r, KERNEL_REFERENCE, values[0].at ? tpa_rocprof_id(values[0], "") : index),
             values[best]);
}

/* A kind's number is its position in the list, and so is an operation's. */
static void read_kind(tpa_rocprof_json *r, const char *entry, int64_t kind)
{
    remember(r, &r->texts, refer(r, kind, KIND_NAME), tpa_json_member(entry, "kind"));
    const char *cursor = tpa_json_member(entry, "operations").at;
    tpa_slice name;
    for (int64_t operation = 0; cursor && (operation || *cursor == '[') && tpa_json_next_item(&cursor, &name);
         operation++)
        remember(r, &r->texts, refer(r, kind, operation), name);
}

static void read_message(tpa_rocprof_json *r, const char *entry, int64_t index)
{
    (void)index;
    remember(r, &r->messages, (uint64_t)tpa_json_integer(entry, "key", 0), tpa_json_member(entry, "value"));
}

static const struct {
    const char *section, *key;
    tpa_item_reader *read;
} lists[] = {
    {"", "agents", read_agent},
    {"", "kernel_symbols", read_symbol},
    {"strings", "buffer_records", read_kind},
    {"strings", "marker_api", read_message},
    {"buffer_records", "kernel_dispatch", read_dispatch},
    {"buffer_records", "memory_copy", read_copy},
    {"buffer_records", "hip_api", read_call},
    {"buffer_records", "hsa_api", read_call},
    {"buffer_records", "marker_api", read_call},
    {"buffer_records", "rccl_api", read_call},
};

tpa_item_reader *tpa_reader_of_list(const char *section, const char *key)
{
    for (size_t i = 0; i < TPA_COUNT(lists); i++)
        if (tpa_equal(lists[i].section, section) && tpa_equal(lists[i].key, key))
            return lists[i].read;
    return NULL;
}

void tpa_resolve_references(tpa_rocprof_json *r)
{
    tpa_rocprof_process *process = &r->process;
    tpa_import *import = process->file->import;
    tpa_map names = {.arena = process->arena};
    TPA_EACH (work, process->work) {
        uint32_t id = work->event.span.name, name = tpa_map_get(&names, id);
        if (!name) {
            const char *text = text_of(r, id);
            name = work->event.kind == TPA_COPY
                       ? tpa_import_copy_name(import, text)
                       : tpa_import_kernel_name(import, *text ? text : TPA_UNKNOWN_KERNEL);
            tpa_map_put(&names, id, name);
        }
        work->event.span.name = name;
    }
    size_t kept = 0;
    TPA_EACH (call, process->calls) {
        reference named;
        memcpy(&named, tpa_pool_get(r->references, call->text), sizeof named);
        if (!tpa_rocprof_domain_of(text_of(r, refer(r, named.kind, KIND_NAME)), &call->domain))
            continue;
        uint32_t message = call->domain == TPA_ROCTX_RANGE ? tpa_map_get(&r->messages, call->correlation) : 0;
        call->text = message ? message : tpa_map_get(&r->texts, call->text);
        process->calls.items[kept++] = *call;
    }
    process->calls.count = kept;
}
