/* rocmProfileData's .rpd. It has no correlation ids, so a call's row id serves as one. */
#include "database.h"

#include "processes.h"
#include "ranges.h"
#include "tpa/base/sort.h"
#include "tpa/trace/profilers.h"

#include <assert.h>

/* What is known of a call that has GPU work. */
typedef struct {
    int64_t id, process, bytes; /* the last two are -1 when unknown */
    uint32_t args;
    size_t work_count;
    bool has_grid_in_threads;
} launch;

typedef struct {
    tpa_database *database;
    tpa_import *import;
    tpa_string_table strings;
    tpa_processes processes;
    TPA_VEC(launch) launches;
    tpa_map launch_by_call, launch_by_op; /* to an index plus one */
    bool is_of_rocprofiler;               /* that back end, and not roctracer, recorded it */
} rpd;

static bool sniff(const tpa_database *database)
{
    return tpa_has_table(database, "rocpd_op") && tpa_has_table(database, "rocpd_api");
}

static launch *find_launch(const rpd *r, const tpa_map *map, int64_t id)
{
    uint32_t known = tpa_map_get(map, (uint64_t)id);
    return known ? &r->launches.items[known - 1] : NULL;
}

static void read_links(rpd *r)
{
    enum { CALL, OP };
    static const char *const columns[] = {[CALL] = "api_id", [OP] = "op_id"};
    for (tpa_rows rows = TPA_OPEN_ROWS(r->database, "rocpd_api_ops", columns); tpa_next_row(&rows);) {
        int64_t call = tpa_cell_integer(&rows, CALL);
        uint32_t known = tpa_map_get(&r->launch_by_call, (uint64_t)call);
        if (!known) {
            TPA_PUSH(r->import->scratch, r->launches, (launch){call, -1, -1});
            known = (uint32_t)r->launches.count;
            tpa_map_put(&r->launch_by_call, (uint64_t)call, known);
        }
        assert(r->launches.items);
        r->launches.items[known - 1].work_count++;
        tpa_map_put(&r->launch_by_op, (uint64_t)tpa_cell_integer(&rows, OP), known);
    }
}

static void read_launch_details(rpd *r)
{
    enum { CALL, SIZE, GRID, BLOCK = GRID + 3 };
    static const char *const copy_columns[] = {[CALL] = "api_ptr_id", [SIZE] = "?size"};
    static const char *const kernel_columns[] = {[CALL] = "api_ptr_id",
                                                 [SIZE] = "?groupSegmentSize",
                                                 [GRID] = "?gridX",
                                                 "?gridY",
                                                 "?gridZ",
                                                 [BLOCK] = "?workgroupX",
                                                 "?workgroupY",
                                                 "?workgroupZ"};
    for (tpa_rows rows = TPA_OPEN_ROWS(r->database, "rocpd_copyapi", copy_columns); tpa_next_row(&rows);) {
        launch *copy = find_launch(r, &r->launch_by_call, tpa_cell_integer(&rows, CALL));
        if (copy && copy->work_count == 1 && !tpa_cell_is_null(&rows, SIZE))
            copy->bytes = tpa_max(tpa_cell_integer(&rows, SIZE), -1);
    }
    tpa_shape_cache shapes = {r->import};
    for (tpa_rows rows = TPA_OPEN_ROWS(r->database, "rocpd_kernelapi", kernel_columns);
         tpa_next_row(&rows);) {
        launch *kernel = find_launch(r, &r->launch_by_call, tpa_cell_integer(&rows, CALL));
        tpa_launch_shape shape = {.shared_bytes = tpa_cell_integer(&rows, SIZE)};
        for (int axis = 0; axis < 3; axis++) {
            shape.grid[axis] = tpa_cell_integer(&rows, GRID + axis);
            shape.block[axis] = tpa_cell_integer(&rows, BLOCK + axis);
        }
        if (kernel && (kernel->has_grid_in_threads || r->is_of_rocprofiler))
            tpa_count_grid_in_blocks(&shape);
        if (kernel && kernel->work_count == 1)
            kernel->args = tpa_import_shape(&shapes, &shape);
    }
}

static bool is_api_name(const char *name)
{
    return tpa_starts_with(name, "hip") || tpa_starts_with(name, "__hip") || tpa_starts_with(name, "hsa_") ||
           tpa_starts_with(name, "cuda") || (tpa_starts_with(name, "cu") && name[2] >= 'A' && name[2] <= 'Z');
}

static bool is_tracers_own(const char *name)
{
    return TPA_CONTAINS(name, "Table::", "activity_callback", "rpdflush", "DataSource::") ||
           tpa_equal(name, "BLOCKING");
}

static void read_host(rpd *r)
{
    enum { ID, PID, TID, START, END, NAME, ARGS };
    static const char *const columns[] = {
        [ID] = "id",   [PID] = "pid",         [TID] = "tid",      [START] = "start",
        [END] = "end", [NAME] = "apiName_id", [ARGS] = "?args_id"};
    /* Schema 3 keeps args apart from names. */
    tpa_string_table unique = tpa_read_strings(r->database, "rocpd_ustring", "string");
    const tpa_string_table *args = tpa_has_table(r->database, "rocpd_ustring") ? &unique : &r->strings;
    tpa_ranges *ranges = tpa_ranges_new(r->import);
    for (tpa_rows rows = TPA_OPEN_ROWS(r->database, "rocpd_api", columns); tpa_next_row(&rows);) {
        int64_t id = tpa_cell_integer(&rows, ID), pid = tpa_cell_integer(&rows, PID);
        const char *name = tpa_string_at(&r->strings, tpa_cell_integer(&rows, NAME));
        launch *launched = find_launch(r, &r->launch_by_call, id);
        if (!launched && is_tracers_own(name)) {
            r->is_of_rocprofiler |= tpa_starts_with(name, "RocprofDataSource::");
            continue;
        }
        int64_t process = tpa_process_index(&r->processes, 0, pid);
        uint32_t track = tpa_builder_thread(r->import->builder, process, pid, tpa_cell_integer(&rows, TID));
        tpa_span span = {tpa_cell_time(&rows, START), tpa_cell_time(&rows, END)};
        if (launched) {
            launched->process = process;
            launched->has_grid_in_threads = TPA_CONTAINS(name, "ExtModuleLaunch", "HccModuleLaunch");
        }
        if (launched || is_api_name(name)) {
            span.name = tpa_name_at(&r->strings, tpa_cell_integer(&rows, NAME), tpa_import_kernel_name);
            tpa_builder_add_call(r->import->builder, track,
                                 &(tpa_new_call){span, .correlation = (uint64_t)id});
        } else if (span.end != span.start) {
            bool is_marker = tpa_equal(name, "UserMarker");
            tpa_add_range(ranges, track, span.start, span.end,
                          is_marker ? tpa_string_at(args, tpa_cell_integer(&rows, ARGS)) : name, NULL);
        }
    }
    tpa_finish_ranges(ranges);
}

/* Copies and fills have no description. In a graph, a kernel's type is just "Task". */
static tpa_new_gpu_event name_work(rpd *r, int64_t type_id, int64_t description_id)
{
    const char *type = tpa_string_at(&r->strings, type_id);
    if (tpa_starts_with(type, "Copy") || tpa_starts_with(type, "Memcpy") ||
        tpa_starts_with(type, "MEMORY_COPY"))
        return (tpa_new_gpu_event){.span.name = tpa_name_at(&r->strings, type_id, tpa_import_copy_name),
                                   .kind = TPA_COPY};
    if (tpa_starts_with(type, "Fill") || tpa_starts_with(type, "Memset"))
        return (tpa_new_gpu_event){.span.name = tpa_import_string(r->import, "Memset (Device)"),
                                   .kind = TPA_MEMSET};
    int64_t name = *tpa_string_at(&r->strings, description_id) ? description_id : type_id;
    return (tpa_new_gpu_event){.span.name = tpa_name_at(&r->strings, name, tpa_import_kernel_name),
                               .kind = TPA_KERNEL};
}

/* Work that waits until all kernels are read. Only a launch names the process, so work without one goes to
 * the process that uses its GPU. Some versions give every copy GPU 0, so those go to their process's GPU. */
typedef struct {
    tpa_new_gpu_event event;
    int64_t gpu, queue;
    int64_t process; /* -1 when unknown */
} orphan;

static void add_work(rpd *r, int64_t process, const orphan *work)
{
    tpa_builder_add_gpu_event(r->import->builder,
                              tpa_builder_stream(r->import->builder, process, work->gpu, work->queue),
                              &work->event);
}

static void read_work(rpd *r)
{
    enum { ID, GPU, QUEUE, START, END, DESCRIPTION, TYPE };
    static const char *const columns[] = {
        [ID] = "id",         [GPU] = "gpuId", [QUEUE] = "queueId",
        [START] = "start",   [END] = "end",   [DESCRIPTION] = "description_id",
        [TYPE] = "opType_id"};
    tpa_map user_of_gpu = {.arena = r->import->scratch};    /* a process plus one */
    tpa_map gpu_of_process = {.arena = r->import->scratch}; /* the lowest with its kernels, plus one */
    TPA_VEC(orphan) orphans = {0};
    for (tpa_rows rows = TPA_OPEN_ROWS(r->database, "rocpd_op", columns); tpa_next_row(&rows);) {
        const launch *origin = find_launch(r, &r->launch_by_op, tpa_cell_integer(&rows, ID));
        orphan work = {name_work(r, tpa_cell_integer(&rows, TYPE), tpa_cell_integer(&rows, DESCRIPTION)),
                       tpa_cell_integer(&rows, GPU), tpa_cell_integer(&rows, QUEUE),
                       origin ? origin->process : -1};
        work.event.span.start = tpa_cell_time(&rows, START);
        work.event.span.end = tpa_cell_time(&rows, END);
        work.event.span.args = origin ? origin->args : 0;
        work.event.bytes = origin ? origin->bytes : -1;
        /* A launch from before the recording is routine, so such work gets an id that no call has. */
        work.event.correlation = origin ? (uint64_t)origin->id : ~(uint64_t)tpa_cell_integer(&rows, ID) >> 1;
        if (work.process < 0 || (work.event.kind == TPA_COPY && !work.gpu)) {
            TPA_PUSH(r->import->scratch, orphans, work);
            continue;
        }
        tpa_map_put(&user_of_gpu, (uint64_t)work.gpu, (uint32_t)work.process + 1);
        uint32_t lowest = tpa_map_get(&gpu_of_process, (uint64_t)work.process);
        if (!lowest || (uint32_t)work.gpu < lowest - 1)
            tpa_map_put(&gpu_of_process, (uint64_t)work.process, (uint32_t)work.gpu + 1);
        add_work(r, work.process, &work);
    }
    if (orphans.count && !r->processes.all.count)
        tpa_process_index(&r->processes, 0, 0);
    TPA_EACH (work, orphans) {
        uint32_t user = tpa_map_get(&user_of_gpu, (uint64_t)work->gpu);
        if (work->process < 0)
            work->process = user ? user - 1 : 0;
        uint32_t own_gpu = tpa_map_get(&gpu_of_process, (uint64_t)work->process);
        if (own_gpu && work->event.kind == TPA_COPY && !work->gpu)
            work->gpu = own_gpu - 1;
        if (tpa_import_has_room(r->import))
            add_work(r, work->process, work);
    }
}

static void load(tpa_database *database)
{
    tpa_import *import = database->import;
    const char *version = tpa_rocm_schema_version(database, "rocpd_metadata");
    if (*version && !tpa_equal(version, "1") && !tpa_equal(version, "2") && !tpa_equal(version, "3"))
        tpa_refuse_database(database, "it is an rpd database of schema version %s; tpa reads versions 1 to 3",
                            version);
    rpd r = {database,
             import,
             tpa_read_strings(database, "rocpd_string", "string"),
             {import},
             .launch_by_call.arena = import->scratch,
             .launch_by_op.arena = import->scratch};
    tpa_recording_of(import)->profiler = TPA_RPD;
    import->finish = tpa_number_backward_roots;
    read_links(&r);
    read_host(&r);
    read_launch_details(&r);
    read_work(&r);
    if (!tpa_recording_of(import)->event_count)
        tpa_refuse_database(database, "this rpd database holds no events; %s",
                            tpa_recording_advice(TPA_RPD, TPA_WANTS_GPU_EVENTS));
    tpa_number_ranks(&r.processes);
}

const tpa_database_importer tpa_rpd_importer = {sniff, load};
