/* Nsight Systems' SQLite export. META_DATA_CAPTURE holds the recorded environment, and is never opened. */
#include "nsys.h"

#include "tpa/read/json.h"

#include "ranges.h"
#include "tpa/trace/profilers.h"

/* Values of DIAGNOSTIC_EVENT.severity. */
enum { SEVERITY_WARNING = 2, SEVERITY_ERROR = 3 };
enum { MOST_QUOTED_DIAGNOSTICS = 4, LONGEST_DIAGNOSTIC = 300 };

static bool sniff(const tpa_database *database)
{
    return tpa_has_table(database, "StringIds");
}

static void read_session(tpa_nsys *nsys)
{
    enum { NAME, VALUE };
    static const char *const start_columns[] = {"?utcEpochNs"};
    static const char *const system_columns[] = {[NAME] = "?name", [VALUE] = "?value"};
    tpa_recording *recording = tpa_recording_of(nsys->import);
    tpa_rows rows = TPA_OPEN_ROWS(nsys->database, "TARGET_INFO_SESSION_START_TIME", start_columns);
    while (tpa_next_row(&rows))
        if (tpa_cell_integer(&rows, 0) >= 0 && tpa_cell_integer(&rows, 0) <= TPA_LATEST_TIME)
            recording->base_time = tpa_cell_integer(&rows, 0);
    rows = TPA_OPEN_ROWS(nsys->database, "TARGET_INFO_SYSTEM_ENV", system_columns);
    while (tpa_next_row(&rows))
        if (tpa_equal(tpa_cell_text(&rows, NAME), "Hostname"))
            recording->host = tpa_pool_get(recording->strings,
                                           tpa_import_string(nsys->import, tpa_cell_text(&rows, VALUE)));
}

/* Events name a GPU by its CUDA ordinal, which may differ from process to process. Returns a map from a GPU's
 * own id to its index plus one among the recording's devices. */
static tpa_map read_gpus(tpa_nsys *nsys)
{
    enum { ID, ORDINAL, NAME, MAJOR, MINOR, SMS, WARP, MEMORY };
    static const char *const columns[] = {[ID] = "id",
                                          [ORDINAL] = "?cuDevice",
                                          [NAME] = "?name",
                                          [MAJOR] = "?computeMajor",
                                          [MINOR] = "?computeMinor",
                                          [SMS] = "?smCount",
                                          [WARP] = "?threadsPerWarp",
                                          [MEMORY] = "?totalMemory"};
    tpa_recording *recording = tpa_recording_of(nsys->import);
    tpa_map by_id = {.arena = nsys->import->scratch};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, "TARGET_INFO_GPU", columns); tpa_next_row(&rows);) {
        tpa_fingerprint gpu = {
            tpa_pool_get(recording->strings, tpa_import_string(nsys->import, tpa_cell_text(&rows, NAME))),
            tpa_cell_count(&rows, MAJOR),
            tpa_cell_count(&rows, MINOR),
            tpa_cell_count(&rows, SMS),
            tpa_cell_count(&rows, WARP),
            tpa_cell_integer(&rows, MEMORY)};
        int64_t ordinal = tpa_cell_integer(&rows, tpa_cell_is_null(&rows, ORDINAL) ? ID : ORDINAL);
        TPA_PUSH(recording->arena, recording->devices, (tpa_device){ordinal, -1, gpu});
        tpa_map_put(&by_id, (uint64_t)tpa_cell_integer(&rows, ID), (uint32_t)recording->devices.count);
    }
    return by_id;
}

/* Newer exports say which GPU each process's ordinals stand for. Those entries go first, and so win. */
static void read_devices(tpa_nsys *nsys)
{
    enum { GPU, ORDINAL, PID };
    static const char *const columns[] = {[GPU] = "?gpuId", [ORDINAL] = "?cudaId", [PID] = "?pid"};
    tpa_recording *recording = tpa_recording_of(nsys->import);
    tpa_map gpus = read_gpus(nsys), by_pid = {.arena = nsys->import->scratch};
    for (uint32_t i = 0; i < nsys->processes.all.count; i++)
        tpa_map_put(&by_pid, (uint64_t)nsys->processes.all.items[i].pid, i + 1);
    __typeof__(recording->devices) ordered = {0};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, "TARGET_INFO_CUDA_DEVICE", columns);
         tpa_next_row(&rows);) {
        uint32_t gpu = tpa_map_get(&gpus, (uint64_t)tpa_cell_integer(&rows, GPU));
        uint32_t process = tpa_map_get(&by_pid, (uint64_t)tpa_cell_integer(&rows, PID));
        if (gpu && process && !tpa_cell_is_null(&rows, GPU))
            TPA_PUSH(recording->arena, ordered,
                     (tpa_device){tpa_cell_integer(&rows, ORDINAL), process - 1,
                                  recording->devices.items[gpu - 1].fingerprint});
    }
    TPA_EACH (device, recording->devices)
        TPA_PUSH(recording->arena, ordered, *device);
    recording->devices = ordered;
}

/* Whether it says that some events were lost, and does not count them as 0. */
static bool tells_of_loss(const char *text)
{
    const char *count = strrchr(text, ':');
    count = count ? tpa_skip_blanks(count + 1) : "";
    return TPA_CONTAINS(text, "lost", "dropped", "Dropped") && *count != '0';
}

/* Most warnings are about sampling, or about APIs that the program does not use. Dropped events are logged as
 * mere information. */
static bool concerns_gpu_events(const tpa_nsys *nsys, int64_t severity, const char *text)
{
    bool names_cuda = TPA_CONTAINS(text, "CUDA", "CUPTI");
    if (names_cuda && tells_of_loss(text))
        return true;
    if (nsys->gpu_event_count)
        return names_cuda && severity == SEVERITY_ERROR;
    return severity == SEVERITY_ERROR || (severity == SEVERITY_WARNING && names_cuda);
}

/* The first line of each, joined; NULL when there is none. */
static const char *read_diagnostics(tpa_nsys *nsys)
{
    enum { SEVERITY, TEXT };
    static const char *const columns[] = {[SEVERITY] = "?severity", [TEXT] = "?text"};
    tpa_text all = {.arena = tpa_recording_of(nsys->import)->arena};
    tpa_indices quoted = {0};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, "DIAGNOSTIC_EVENT", columns); tpa_next_row(&rows);) {
        const char *text = tpa_cell_text(&rows, TEXT);
        if (quoted.count == MOST_QUOTED_DIAGNOSTICS ||
            !concerns_gpu_events(nsys, tpa_cell_integer(&rows, SEVERITY), text))
            continue;
        size_t length = strcspn(text, "\r\n");
        uint32_t line =
            tpa_import_text(nsys->import, text, length < LONGEST_DIAGNOSTIC ? length : LONGEST_DIAGNOSTIC);
        bool is_new = true;
        TPA_EACH (earlier, quoted)
            is_new &= *earlier != line;
        if (is_new) {
            TPA_PUSH(nsys->import->scratch, quoted, line);
            tpa_append_item(&all, " ", tpa_pool_get(tpa_recording_of(nsys->import)->strings, line));
        }
    }
    return all.length ? all.data : NULL;
}

static void judge(tpa_nsys *nsys)
{
    tpa_recording *recording = tpa_recording_of(nsys->import);
    const char *diagnostics = read_diagnostics(nsys);
    if (!recording->event_count)
        tpa_refuse_database(nsys->database,
                            "this Nsight Systems recording has no CUDA or NVTX events; %s%s%s",
                            tpa_recording_advice(TPA_NSYS, TPA_WANTS_GPU_EVENTS),
                            diagnostics ? ". nsys says: " : "", diagnostics ? diagnostics : "");
    else if (!nsys->gpu_event_count)
        recording->failure = diagnostics;
    else if (diagnostics)
        tpa_recording_note(recording, "nsys says: %s", diagnostics);
}

static void finish(tpa_recording *recording)
{
    /* With CUDA backtraces on, versions of 2022 list each call twice. */
    tpa_drop_doubled_calls(recording);
    tpa_number_backward_roots(recording);
}

static void load(tpa_database *database)
{
    tpa_import *import = database->import;
    tpa_nsys nsys = {database, import,    tpa_read_strings(database, "StringIds", "value"),
                     {import}, INT64_MAX, INT64_MIN};
    tpa_recording_of(import)->profiler = TPA_NSYS;
    import->finish = finish;
    read_session(&nsys);
    tpa_nsys_read_gpu_work(&nsys);
    tpa_nsys_read_syncs(&nsys);
    tpa_nsys_read_host(&nsys);
    read_devices(&nsys);
    judge(&nsys);
    tpa_number_ranks(&nsys.processes);
}

const tpa_database_importer tpa_nsys_importer = {sniff, load};
