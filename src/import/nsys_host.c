/* What the host's threads did. */
#include "nsys.h"

#include "ranges.h"
#include "tpa/base/sort.h"
#include "xla.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

/* Values of NVTX_EVENTS.eventType. The NVTXT ones were imported from a text file. */
enum {
    THREAD_NAME = 39,
    PUSH_POP = 59,
    START_END = 60,
    NVTXT_PUSH_POP = 70,
    NVTXT_START_END = 71,
    NEW_DOMAIN = 75
};
/* "_v3020" is the CUDA version that brought a function; "_v2" is part of its name. */
enum { FEWEST_VERSION_DIGITS = 4 };

typedef struct {
    tpa_nsys *nsys;
    tpa_map tracks; /* from a global tid to its track plus one */
} thread_table;

static uint32_t thread_of(thread_table *threads, int64_t global_tid)
{
    uint32_t known = tpa_map_get(&threads->tracks, (uint64_t)global_tid);
    if (known)
        return known - 1;
    uint32_t track =
        tpa_builder_thread(threads->nsys->import->builder, tpa_nsys_process(threads->nsys, global_tid),
                           tpa_nsys_pid(global_tid), global_tid & TPA_NSYS_ID_MASK);
    tpa_map_put(&threads->tracks, (uint64_t)global_tid, track + 1);
    return track;
}

static uint32_t import_api_name(tpa_import *import, const char *name)
{
    const char *suffix = strrchr(name, '_');
    size_t digits = suffix && suffix[1] == 'v' ? strspn(suffix + 2, "0123456789") : 0;
    if (digits >= FEWEST_VERSION_DIGITS && !suffix[2 + digits])
        return tpa_import_text(import, name, (size_t)(suffix - name));
    return tpa_import_string(import, name);
}

static void read_calls(thread_table *threads, const char *table)
{
    enum { START, END, THREAD, CORRELATION, NAME };
    static const char *const columns[] = {[START] = "start",
                                          [END] = "end",
                                          [THREAD] = "globalTid",
                                          [CORRELATION] = "correlationId",
                                          [NAME] = "nameId"};
    tpa_nsys *nsys = threads->nsys;
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, table, columns); tpa_next_row(&rows);) {
        tpa_new_call call = {{tpa_cell_time(&rows, START), tpa_cell_time(&rows, END),
                              tpa_name_at(&nsys->strings, tpa_cell_integer(&rows, NAME), import_api_name)},
                             .correlation = (uint64_t)tpa_cell_integer(&rows, CORRELATION)};
        tpa_builder_add_call(nsys->import->builder, thread_of(threads, tpa_cell_integer(&rows, THREAD)),
                             &call);
        tpa_nsys_extend(nsys, &call.span);
    }
}

/* With --trace=mpi, nsys names each main thread after its rank. */
static void read_thread_name(tpa_nsys *nsys, int64_t global_tid, const char *name)
{
    static const char prefix[] = "MPI Rank ";
    if (!tpa_starts_with(name, prefix))
        return;
    char *end;
    int64_t rank = strtoll(name + strlen(prefix), &end, 10), process = tpa_nsys_process(nsys, global_tid);
    if (!*end && end > name + strlen(prefix) && rank <= INT_MAX)
        nsys->processes.all.items[process].named_rank = rank;
}

/* The session on the system's clock. Events count from its start. */
typedef struct {
    int64_t start, stop;
} session_times;

static session_times read_session_times(tpa_nsys *nsys)
{
    enum { START, STOP };
    static const char *const columns[] = {[START] = "?startTime", [STOP] = "?stopTime"};
    session_times session = {0};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, "ANALYSIS_DETAILS", columns); tpa_next_row(&rows);)
        session = (session_times){tpa_max(tpa_cell_integer(&rows, START), 0),
                                  tpa_max(tpa_cell_integer(&rows, STOP), 0)};
    return session;
}

/* A range that was open when the recording started or stopped gets the recording's edge. nsys itself ends one
 * that is open when its process exits, but leaves that one on the system's clock. */
static tpa_span place_range(const tpa_nsys *nsys, session_times session, int64_t start, bool has_end,
                            int64_t end)
{
    if (!has_end)
        end = tpa_max(start, nsys->last_time);
    if (start > session.stop - session.start && start >= session.start && start <= session.stop &&
        end >= start)
        return (tpa_span){start - session.start, end - session.start};
    if (start < 0 && start != TPA_NO_TIME)
        start = tpa_max(start, tpa_min(nsys->first_time, end));
    return (tpa_span){start, end};
}

static uint64_t domain_key(int64_t global_tid, int64_t domain)
{
    return tpa_mix((uint64_t)(global_tid & ~(int64_t)TPA_NSYS_ID_MASK), (uint64_t)domain);
}

/* With --pytorch=functions-trace, the domain "PyTorch" has a range for each call of a module, named by its
 * path: "Net.layers.3". Returns it as PyTorch's frame, "nn.Module: layers_3", or any other text as it is. */
static const char *as_module_frame(tpa_text *frame, const char *text)
{
    if (!*text || strpbrk(text, " :#,(") || tpa_starts_with(text, "torch.") || tpa_equal(text, "Forward") ||
        tpa_equal(text, "Backward"))
        return text;
    const char *dot = strrchr(text, '.'), *name = dot ? dot + 1 : text;
    bool is_numbered = dot && isdigit((unsigned char)*name);
    for (name = is_numbered ? dot : name; name > text && name[-1] != '.';)
        name--;
    tpa_text_clear(frame);
    if (is_numbered)
        tpa_append_format(frame, TPA_MODULE_FRAME "%.*s_%s", (int)(dot - name), name, dot + 1);
    else
        tpa_append_format(frame, TPA_MODULE_FRAME "%s", name);
    return frame->data;
}

static void read_ranges(thread_table *threads)
{
    enum { START, END, TYPE, THREAD, TEXT, TEXT_ID, JSON, JSON_ID, BINARY, DOMAIN };
    static const char *const columns[] = {
        [START] = "start",        [END] = "end",         [TYPE] = "?eventType", [THREAD] = "globalTid",
        [TEXT] = "?text",         [TEXT_ID] = "?textId", [JSON] = "?jsonText",  [JSON_ID] = "?jsonTextId",
        [BINARY] = "?binaryData", [DOMAIN] = "?domainId"};
    tpa_nsys *nsys = threads->nsys;
    tpa_ranges *ranges = tpa_ranges_new(nsys->import);
    session_times session = read_session_times(nsys);
    const tpa_nsys_schemas *schemas = tpa_nsys_read_schemas(nsys);
    tpa_map pytorch_domains = {.arena = nsys->import->scratch};
    tpa_text frame = {.arena = nsys->import->scratch};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, "NVTX_EVENTS", columns); tpa_next_row(&rows);) {
        int64_t type = tpa_cell_is_null(&rows, TYPE) ? PUSH_POP : tpa_cell_integer(&rows, TYPE);
        const char *text = tpa_cell_text(&rows, TEXT);
        if (!*text && !tpa_cell_is_null(&rows, TEXT_ID))
            text = tpa_string_at(&nsys->strings, tpa_cell_integer(&rows, TEXT_ID));
        if (type == THREAD_NAME)
            read_thread_name(nsys, tpa_cell_integer(&rows, THREAD), text);
        uint64_t domain = domain_key(tpa_cell_integer(&rows, THREAD), tpa_cell_integer(&rows, DOMAIN));
        if (type == NEW_DOMAIN && tpa_equal(text, "PyTorch"))
            tpa_map_put(&pytorch_domains, domain, 1);
        else if (pytorch_domains.count && tpa_map_get(&pytorch_domains, domain))
            text = as_module_frame(&frame, text);
        if (type != PUSH_POP && type != START_END && type != NVTXT_PUSH_POP && type != NVTXT_START_END)
            continue;

        tpa_span span = place_range(nsys, session, tpa_cell_time(&rows, START), !tpa_cell_is_null(&rows, END),
                                    tpa_cell_time(&rows, END));
        tpa_nccl_payload payload = TPA_NO_NCCL_PAYLOAD;
        if (tpa_is_nccl_range(text)) {
            tpa_nsys_decode_binary(schemas, tpa_cell_bytes(&rows, BINARY), &payload);
            tpa_nsys_decode_json(tpa_cell_is_null(&rows, JSON_ID)
                                     ? tpa_cell_text(&rows, JSON)
                                     : tpa_string_at(&nsys->strings, tpa_cell_integer(&rows, JSON_ID)),
                                 &payload);
        }
        tpa_add_range(ranges, thread_of(threads, tpa_cell_integer(&rows, THREAD)), span.start, span.end, text,
                      &payload);
    }
    if (tpa_finish_ranges(ranges))
        tpa_recording_note(
            tpa_recording_of(nsys->import),
            "The export lacks the sizes of collectives: give tpa the .nsys-rep, or run nsys export "
            "--type sqlite --include-json true.");
}

/* What the profiler does on threads of its own holds nothing up. */
static void read_overheads(thread_table *threads, const char *table)
{
    enum { START, END, THREAD, NAME };
    static const char *const columns[] = {
        [START] = "?start", [END] = "?end", [THREAD] = "?globalTid", [NAME] = "?nameId"};
    tpa_nsys *nsys = threads->nsys;
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, table, columns); tpa_next_row(&rows);) {
        uint32_t track = tpa_map_get(&threads->tracks, (uint64_t)tpa_cell_integer(&rows, THREAD));
        tpa_span span = {tpa_cell_time(&rows, START), tpa_cell_time(&rows, END),
                         tpa_name_at(&nsys->strings, tpa_cell_integer(&rows, NAME), tpa_import_string)};
        if (track && span.end > span.start)
            tpa_builder_add_span(nsys->import->builder, track - 1, TPA_LANE_OVERHEADS, span);
    }
}

void tpa_nsys_read_host(tpa_nsys *nsys)
{
    thread_table threads = {nsys, {.arena = nsys->import->scratch}};
    read_calls(&threads, TPA_CUPTI("RUNTIME"));
    read_ranges(&threads);
    read_overheads(&threads, "PROFILER_OVERHEAD");
    read_overheads(&threads, TPA_CUPTI("OVERHEAD"));
}
