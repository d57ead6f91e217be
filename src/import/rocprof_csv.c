/* rocprofv3's CSV files. Any file of a set stands for all of it; each is told by its headings. */
#include "rocprof_strays.h"
#include "rocprof_table.h"
#include "set_names.h"

#include "tpa/import/file_sets.h"
#include <unistd.h>

/* One of these is in the headings of every file of a set. */
static const char *const telling_headings[] = {"Start_Timestamp", "End_Timestamp", "Logical_Node_Id",
                                               "TotalDurationNs"};
/* The line of headings; NULL when there is none. A title or blank lines may come first. */
static const char *find_headings(tpa_slice head)
{
    const char *first = tpa_skip_blanks(tpa_skip_byte_order_mark(head.at));
    if (*first == '{' || *first == '[' || strlen(head.at) < head.length)
        return NULL;
    for (size_t i = 0; i < TPA_COUNT(telling_headings); i++) {
        const char *at = strcasestr(head.at, telling_headings[i]);
        if (!at)
            continue;
        while (at > head.at && at[-1] != '\n' && at[-1] != '\r')
            at--;
        return memchr(at, '{', strcspn(at, "\r\n")) ? NULL : at;
    }
    return NULL;
}

static bool sniff(tpa_slice head)
{
    return find_headings(head) != NULL;
}

static bool read_table(tpa_rocprof_set *set, tpa_source *source, bool must_hold_records)
{
    tpa_import *import = set->file->import;
    const char *line = find_headings(tpa_source_head(source));
    const char *delimiter = line ? strpbrk(line, ",;\t") : NULL;
    bool holds_records = false;
    if (line && !tpa_read_rocprof_table(set, source, *(delimiter ? delimiter : ","), &holds_records))
        return false;
    return holds_records || !must_hold_records ||
           tpa_fail(import->error, "%s: it lacks the headings that rocprofv3 writes",
                    tpa_source_path(source));
}

static bool read_sibling(tpa_rocprof_set *set, const char *path)
{
    tpa_import *import = set->file->import;
    tpa_read_options options = {.zlib = import->options->zlib};
    tpa_source *source = tpa_source_open((tpa_input){path, -1}, &options, import->error);
    bool read = source && read_table(set, source, true);
    tpa_source_close(source);
    return read;
}

static bool read_set(tpa_rocprof_set *set, tpa_set_name given)
{
    tpa_import *import = set->file->import;
    for (const char *const *member = tpa_rocprof_members; *member; member++) {
        const char *plain =
            tpa_format(import->scratch, "%.*s%s.csv", (int)given.prefix_length, import->input.path, *member);
        const char *sibling = tpa_find_in_any_compression(import->scratch, plain);
        bool read = true;
        if (*member == given.member)
            read = read_table(set, import->source, true);
        else if (sibling)
            read = read_sibling(set, sibling);
        if (!read)
            return false;
    }
    return true;
}

static bool load(tpa_import *import)
{
    if (!tpa_check_no_strays(import))
        return false;
    tpa_rocprof file = tpa_rocprof_begin(import);
    tpa_rocprof_set set = {&file, tpa_pool_new(import->scratch)};
    TPA_PUSH(import->scratch, set.processes, tpa_rocprof_begin_process(&file));
    tpa_set_name name = tpa_parse_set_name(import->input.path);
    bool read = name.member ? read_set(&set, name) : read_table(&set, import->source, false);
    TPA_EACH (process, set.processes) {
        /* A launcher has agents and nothing else, and is no rank. */
        if (process->calls.count || process->work.count)
            tpa_rocprof_end_process(process);
        else
            tpa_arena_free(process->arena);
    }
    return read && tpa_rocprof_end(&file);
}

const tpa_importer tpa_rocprof_csv_importer = {sniff, load};
