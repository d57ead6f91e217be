#include "rocprof_table.h"

#include "csv_stream.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

typedef enum {
    START,
    KIND,
    END,
    CORRELATION,
    STREAM,
    QUEUE,
    AGENT,
    KERNEL_NAME,
    LDS,
    OLD_LDS,
    REGISTERS,
    GRID,
    BLOCK = GRID + 3,
    DIRECTION = BLOCK + 3,
    SOURCE,
    TARGET,
    DOMAIN,
    FUNCTION,
    PROCESS,
    THREAD,
    AGENT_TYPE,
    NODE,
    LOGICAL_NODE,
    PRODUCT,
    COMPUTE_UNITS,
    WAVE_SIZE,
    TARGET_VERSION,
    COUNTER,
    GUID,
    COLUMN_COUNT
} column;

static const char *const headings[COLUMN_COUNT] = {[START] = "Start_Timestamp",
                                                   [END] = "End_Timestamp",
                                                   [KIND] = "Kind",
                                                   [CORRELATION] = "Correlation_Id",
                                                   [STREAM] = "Stream_Id",
                                                   [QUEUE] = "Queue_Id",
                                                   [AGENT] = "Agent_Id",
                                                   [KERNEL_NAME] = "Kernel_Name",
                                                   [LDS] = "LDS_Block_Size",
                                                   [OLD_LDS] = "Group_Segment_Size",
                                                   [REGISTERS] = "VGPR_Count",
                                                   [GRID] = "Grid_Size_X",
                                                   "Grid_Size_Y",
                                                   "Grid_Size_Z",
                                                   [BLOCK] = "Workgroup_Size_X",
                                                   "Workgroup_Size_Y",
                                                   "Workgroup_Size_Z",
                                                   [DIRECTION] = "Direction",
                                                   [SOURCE] = "Source_Agent_Id",
                                                   [TARGET] = "Destination_Agent_Id",
                                                   [DOMAIN] = "Domain",
                                                   [FUNCTION] = "Function",
                                                   [PROCESS] = "Process_Id",
                                                   [THREAD] = "Thread_Id",
                                                   [AGENT_TYPE] = "Agent_Type",
                                                   [NODE] = "Node_Id",
                                                   [LOGICAL_NODE] = "Logical_Node_Id",
                                                   [PRODUCT] = "Product_Name",
                                                   [COMPUTE_UNITS] = "Cu_Count",
                                                   [WAVE_SIZE] = "Wave_Front_Size",
                                                   [TARGET_VERSION] = "Gfx_Target_Version",
                                                   [COUNTER] = "Counter_Name",
                                                   [GUID] = "Guid"};

/* With --agent-index type-relative, "CPU 0" and "GPU 0" differ. This keeps them apart from "Agent 0" too. */
enum { GPU_LABEL_BASE = 1 << 20, CPU_LABEL_BASE = 2 << 20 };

typedef struct {
    tpa_rocprof_set *set;
    tpa_rocprof_process *process; /* of the row */
    const char *path;
    tpa_csv_stream csv;
    int positions[COLUMN_COUNT]; /* -1 when absent */
    size_t width;
    const char *bad_cell; /* the first cell of the row that rocprofv3 would not write */
} table;

static bool has(const table *t, column which)
{
    return t->positions[which] >= 0;
}

static const char *text_in(const table *t, column which)
{
    return has(t, which) ? t->csv.cells.items[t->positions[which]] : "";
}

static int64_t parse_number(table *t, const char *text)
{
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    /* pandas writes a whole number as 7.0 once its column has a gap. */
    if (*end == '.' && end > text && !end[1 + strspn(end + 1, "0")] && strlen(end) <= strlen(".00"))
        end += strlen(end);
    if ((*end || errno) && !t->bad_cell)
        t->bad_cell = text;
    return number;
}

/* 0 for an empty cell. */
static int64_t number_in(table *t, column which)
{
    return parse_number(t, text_in(t, which));
}

/* Taken for 0, an empty start would make an event as long as the machine has been up. */
static int64_t time_in(table *t, column which)
{
    if (!*text_in(t, which) && !t->bad_cell)
        t->bad_cell = "";
    return number_in(t, which);
}

/* "1", "Agent 1", "GPU 0" or "CPU 0". */
static int64_t agent_in(table *t, column which)
{
    const char *text = text_in(t, which), *space = strrchr(text, ' ');
    int64_t number = parse_number(t, space ? space + 1 : text) % GPU_LABEL_BASE;
    if (strncasecmp(text, "GPU", strlen("GPU")) == 0) {
        if (!tpa_map_get(&t->process->gpu_by_agent, (uint64_t)(GPU_LABEL_BASE + number)))
            tpa_rocprof_add_gpu(t->process, GPU_LABEL_BASE + number, (tpa_rocprof_gpu){.index = number});
        return GPU_LABEL_BASE + number;
    }
    return strncasecmp(text, "CPU", strlen("CPU")) == 0 ? CPU_LABEL_BASE + number : number;
}

static tpa_rocprof_work work_in(table *t, tpa_kind kind)
{
    /* A row that somebody added, such as a total, must not count as work. */
    if (has(t, KIND) && !strchr(text_in(t, KIND), '_'))
        t->bad_cell = text_in(t, KIND);
    tpa_new_gpu_event event = {
        {time_in(t, START), time_in(t, END)}, (uint64_t)number_in(t, CORRELATION), -1, .kind = kind};
    return (tpa_rocprof_work){event, .stream = number_in(t, STREAM), .queue = number_in(t, QUEUE)};
}

static void read_kernel(table *t)
{
    tpa_rocprof *file = t->process->file;
    tpa_launch_shape shape = {.registers = number_in(t, REGISTERS),
                              .shared_bytes = number_in(t, has(t, LDS) ? LDS : OLD_LDS)};
    for (int axis = 0; axis < 3; axis++) {
        shape.grid[axis] = number_in(t, GRID + axis);
        shape.block[axis] = number_in(t, BLOCK + axis);
    }
    tpa_count_grid_in_blocks(&shape);
    tpa_rocprof_work work = work_in(t, TPA_KERNEL);
    const char *name = text_in(t, KERNEL_NAME);
    work.event.span.name = tpa_import_kernel_name(file->import, *name ? name : TPA_UNKNOWN_KERNEL);
    work.event.span.args = tpa_import_shape(&file->shapes, &shape);
    work.agent = work.source_agent = agent_in(t, AGENT);
    if (!t->bad_cell)
        TPA_PUSH(t->process->arena, t->process->work, work);
}

static void read_copy(table *t)
{
    tpa_rocprof_work work = work_in(t, TPA_COPY);
    work.event.span.name = tpa_import_copy_name(t->process->file->import, text_in(t, DIRECTION));
    work.agent = agent_in(t, TARGET);
    work.source_agent = agent_in(t, SOURCE);
    if (!t->bad_cell)
        TPA_PUSH(t->process->arena, t->process->work, work);
}

static void read_call(table *t)
{
    tpa_rocprof_process *process = t->process;
    tpa_rocprof_call call = {time_in(t, START), time_in(t, END), number_in(t, THREAD),
                             (uint64_t)number_in(t, CORRELATION),
                             tpa_intern_string(process->texts, text_in(t, FUNCTION))};
    int64_t pid = number_in(t, PROCESS);
    if (t->bad_cell || !tpa_rocprof_domain_of(text_in(t, DOMAIN), &call.domain))
        return;
    process->pid = pid;
    TPA_PUSH(process->arena, process->calls, call);
}

static void read_agent(table *t)
{
    if (strcasecmp(text_in(t, AGENT_TYPE), "GPU") != 0)
        return;
    tpa_rocprof_process *process = t->process;
    tpa_rocprof_gpu gpu = {text_in(t, PRODUCT), (int64_t)process->gpus.count, number_in(t, COMPUTE_UNITS),
                           number_in(t, WAVE_SIZE), number_in(t, TARGET_VERSION)};
    tpa_rocprof_add_gpu(process, number_in(t, has(t, LOGICAL_NODE) ? LOGICAL_NODE : NODE), gpu);
    tpa_map_put(&process->gpu_by_agent, (uint64_t)(GPU_LABEL_BASE + gpu.index),
                (uint32_t)process->gpus.count);
}

/* Reads up to the line of headings. */
static void place_columns(table *t)
{
    for (column which = 0; which < COLUMN_COUNT; which++)
        t->positions[which] = -1;
    while (!has(t, START) && !has(t, END) && !has(t, LOGICAL_NODE) && tpa_csv_next_row(&t->csv)) {
        t->width = t->csv.cells.count;
        for (column which = 0; which < COLUMN_COUNT; which++) {
            t->positions[which] = -1;
            for (size_t i = 0; i < t->width; i++)
                if (strcasecmp(t->csv.cells.items[i], headings[which]) == 0)
                    t->positions[which] = (int)i;
        }
    }
}

typedef void row_reader(table *t);

/* NULL for a file of statistics or counters. */
static row_reader *reader_for(const table *t)
{
    if (has(t, AGENT_TYPE))
        return read_agent;
    if (!has(t, START) || !has(t, END) || has(t, COUNTER))
        return NULL;
    if (has(t, KERNEL_NAME))
        return read_kernel;
    if (has(t, DIRECTION))
        return read_copy;
    return has(t, FUNCTION) && has(t, DOMAIN) ? read_call : NULL;
}

/* A spreadsheet shows 3271053936973 as 3.27105E+12, and saves it so. */
static bool was_rounded(const char *cell)
{
    char *end;
    (void)strtod(cell, &end);
    return strcasestr(cell, "E+") && (!*end || *end == ',');
}

/* rocprofv3 ends every line, but an editor may drop the last line's end. So a row without one counts if its
 * last cell shows itself whole: quoted, a time as long as the start, or the same as in the row above. */
static bool may_be_cut(const table *t, const char *cell_above)
{
    const char *last = TPA_LAST(t->csv.cells);
    if (!t->csv.is_unended || t->csv.ends_in_quote)
        return false;
    if (t->positions[END] == (int)t->width - 1)
        return strlen(last) < strlen(text_in(t, START));
    return !tpa_equal(last, cell_above);
}

/* False for one process too many, which only a damaged column gives. */
static bool choose_process(table *t)
{
    enum { MOST_PROCESSES = 4096 };
    tpa_rocprof_set *set = t->set;
    const char *guid = text_in(t, GUID);
    size_t index = *guid ? tpa_intern_string(set->guids, guid) - 1 : 0;
    if (index >= MOST_PROCESSES)
        return false;
    if (index == set->processes.count)
        TPA_PUSH(set->file->import->scratch, set->processes, tpa_rocprof_begin_process(set->file));
    t->process = &set->processes.items[index];
    return true;
}

static bool read_rows(table *t, row_reader *read_row)
{
    tpa_import *import = t->process->file->import;
    tpa_damage *damage = &tpa_recording_of(import)->damage;
    const char *first_fault = NULL;
    size_t good_rows = 0;
    tpa_text cell_above = {.arena = t->process->arena};
    while (tpa_csv_next_row(&t->csv)) {
        t->bad_cell = NULL;
        bool is_whole =
            t->csv.cells.count == t->width && !may_be_cut(t, cell_above.data) && choose_process(t);
        tpa_text_clear(&cell_above);
        tpa_append_string(&cell_above, TPA_LAST(t->csv.cells));
        if (is_whole)
            read_row(t);
        if (t->bad_cell && was_rounded(t->bad_cell))
            return tpa_fail(import->error,
                            "%s: row %zu: %.30s has lost digits, as in a spreadsheet; use the file as "
                            "rocprofv3 wrote it",
                            t->path, t->csv.row_number, t->bad_cell);
        if (t->bad_cell && !first_fault)
            first_fault =
                tpa_format(t->process->arena, "row %zu has \"%.30s\"", t->csv.row_number, t->bad_cell);
        if (is_whole && !t->bad_cell)
            good_rows++;
        else
            tpa_damage_add(damage, t->csv.is_unended ? TPA_FAULT_TRUNCATED : TPA_FAULT_UNREADABLE, 1, -1);
    }
    if (first_fault && !good_rows)
        return tpa_fail(import->error, "%s: no row can be read: %s, which rocprofv3 does not write", t->path,
                        first_fault);
    if (tpa_source_ended(t->csv.source) == TPA_SOURCE_FAILED)
        return tpa_fail_errno(import->error, t->path);
    tpa_source_note_ending(t->csv.source, damage, -1);
    return !t->csv.is_too_long || tpa_fail(import->error, "%s: row %zu is longer than the limit of %d MiB",
                                           t->path, t->csv.row_number, TPA_LONGEST_CSV_ROW >> 20);
}

bool tpa_read_rocprof_table(tpa_rocprof_set *set, tpa_source *source, char delimiter, bool *holds_records)
{
    tpa_rocprof_process *first = set->processes.items;
    table t = {set, first, tpa_source_path(source), {first->arena, source, delimiter}};
    place_columns(&t);
    if (has(&t, KERNEL_NAME) && !has(&t, COUNTER) && has(&t, START) != has(&t, END))
        return tpa_fail(set->file->import->error, "%s: it has no column %s", t.path,
                        headings[has(&t, END) ? START : END]);
    if (has(&t, GRID) && !has(&t, KERNEL_NAME))
        return tpa_fail(set->file->import->error, "%s: it has no column %s", t.path, headings[KERNEL_NAME]);
    row_reader *read_row = reader_for(&t);
    *holds_records = read_row != NULL;
    return !read_row || read_rows(&t, read_row);
}
