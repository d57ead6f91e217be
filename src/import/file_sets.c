#include "tpa/import/file_sets.h"

#include "set_names.h"
#include "tpa/base/pool.h"
#include "tpa/base/text.h"
#include "tpa/read/members.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* Agents come first, as the other files refer to them. */
const char *const tpa_rocprof_members[] = {"agent_info",     "kernel_trace",  "memory_copy_trace",
                                           "hip_api_trace",  "hsa_api_trace", "marker_api_trace",
                                           "rccl_api_trace", "regions_trace", NULL};
static const char *const unread_members[] = {
    "kernel_stats",         "memory_copy_stats",       "hip_api_stats",
    "hsa_api_stats",        "marker_api_stats",        "rccl_api_stats",
    "domain_stats",         "counter_collection",      "graph_launch_trace",
    "hip_event_trace",      "memory_allocation_trace", "memory_allocation_stats",
    "scratch_memory_trace", "scratch_memory_stats",    NULL};

static const char *const compression_endings[] = {"", ".gz", ".zst", ".xz", ".bz2"};

size_t tpa_compression_ending(const char *path)
{
    for (size_t i = 1; i < TPA_COUNT(compression_endings); i++)
        if (tpa_ends_with(path, compression_endings[i]))
            return strlen(compression_endings[i]);
    return 0;
}

const char *tpa_find_in_any_compression(tpa_arena *arena, const char *plain)
{
    for (size_t i = 0; i < TPA_COUNT(compression_endings); i++) {
        const char *path = tpa_format(arena, "%s%s", plain, compression_endings[i]);
        if (access(tpa_stored_path(path), F_OK) == 0)
            return path;
    }
    return NULL;
}

/* The length of the path before the ending, compressed or not; -1 when it ends otherwise. */
static ptrdiff_t length_before(const char *path, const char *ending)
{
    ptrdiff_t length = (ptrdiff_t)(strlen(path) - tpa_compression_ending(path)) - (ptrdiff_t)strlen(ending);
    return length >= 0 && strncasecmp(path + length, ending, strlen(ending)) == 0 ? length : -1;
}

static tpa_set_name find_member(const char *path, const char *const *members)
{
    ptrdiff_t stem = length_before(path, ".csv");
    for (; *members; members++) {
        ptrdiff_t prefix = stem - (ptrdiff_t)strlen(*members);
        if (prefix >= 0 && strncasecmp(path + prefix, *members, strlen(*members)) == 0)
            return (tpa_set_name){(size_t)prefix, *members};
    }
    return (tpa_set_name){0};
}

tpa_set_name tpa_parse_set_name(const char *path)
{
    tpa_set_name name = find_member(path, tpa_rocprof_members);
    return name.member ? name : find_member(path, unread_members);
}

bool tpa_may_be_trace_name(const char *path)
{
    static const char *const endings[] = {".json",     ".sqlite", ".sqlite3", ".db",       ".rpd",
                                          ".nsys-rep", ".qdrep",  ".pftrace", ".xplane.pb"};
    for (size_t i = 0; i < TPA_COUNT(endings); i++)
        if (tpa_ends_with(path, endings[i]))
            return true;
    return tpa_compression_ending(path) || tpa_parse_set_name(path).member;
}

/* Files that hold one recording share a family and a stem. */
typedef enum { NO_FAMILY, NSYS, ROCPROF, XLA } family;

typedef struct {
    family family;
    size_t stem_length;
    size_t preference; /* the lowest is read */
} identity;

/* In order of preference. The row without an ending stands for any other file of a CSV set. */
static const struct {
    const char *ending;
    family family;
} forms[] = {
    {"results.db", ROCPROF},      {"results.json", ROCPROF}, {"kernel_trace.csv", ROCPROF}, {NULL, ROCPROF},
    {"results.pftrace", ROCPROF}, {".sqlite", NSYS},         {".nsys-rep", NSYS},           {".qdrep", NSYS},
    {".trace.json", XLA},         {".xplane.pb", XLA}};

static identity identify(const char *path)
{
    tpa_set_name member = tpa_parse_set_name(path);
    for (size_t i = 0; i < TPA_COUNT(forms); i++) {
        if (!forms[i].ending && member.member)
            return (identity){ROCPROF, member.prefix_length, i};
        ptrdiff_t stem = forms[i].ending ? length_before(path, forms[i].ending) : -1;
        if (stem >= 0)
            return (identity){forms[i].family, (size_t)stem, i};
    }
    return (identity){NO_FAMILY};
}

static void add_names(tpa_arena *arena, const char *stem, const char *middle, const char *ending,
                      tpa_strings *paths)
{
    for (size_t i = 0; i < TPA_COUNT(compression_endings); i++)
        TPA_PUSH(arena, *paths, tpa_format(arena, "%s%s%s%s", stem, middle, ending, compression_endings[i]));
}

tpa_strings tpa_files_of_recording(tpa_arena *arena, const char *path)
{
    tpa_strings paths = {0};
    TPA_PUSH(arena, paths, path);
    identity file = identify(path);
    const char *stem = tpa_copy_string(arena, path, file.stem_length);
    for (size_t i = 0; i < TPA_COUNT(forms); i++)
        if (forms[i].family == file.family && forms[i].ending)
            add_names(arena, stem, "", forms[i].ending, &paths);
    const char *const *lists[] = {tpa_rocprof_members, unread_members};
    for (size_t i = 0; file.family == ROCPROF && i < TPA_COUNT(lists); i++)
        for (const char *const *member = lists[i]; *member; member++)
            add_names(arena, stem, *member, ".csv", &paths);
    return paths;
}

bool tpa_is_stale_export(const char *export, const char *report)
{
    /* Files that were copied together, and file systems with coarse clocks, differ by this much. */
    enum { SLACK_SECONDS = 2 };
    struct stat exported, recorded;
    return stat(tpa_stored_path(export), &exported) == 0 && stat(tpa_stored_path(report), &recorded) == 0 &&
           exported.st_mtime + SLACK_SECONDS < recorded.st_mtime;
}

/* For two files of one family and stem, of which `path` has the preferred form. */
static bool is_outdated(const char *path, const char *rival)
{
    return length_before(path, ".sqlite") >= 0 && length_before(rival, ".sqlite") < 0 &&
           tpa_is_stale_export(path, rival);
}

void tpa_mark_repeated_recordings(const tpa_strings *paths, bool *is_repeat)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_pool *recordings = tpa_pool_new(arena);
    size_t *best = TPA_NEW(arena, size_t, paths->count); /* by recording */
    for (size_t i = 0; i < paths->count; i++) {
        identity file = identify(paths->items[i]);
        is_repeat[i] = false;
        if (file.family == NO_FAMILY)
            continue;
        uint32_t known = tpa_pool_count(recordings) - 1;
        const char *key = tpa_format(arena, "%d %.*s", file.family, (int)file.stem_length, paths->items[i]);
        uint32_t recording = tpa_intern_string(recordings, key) - 1;
        if (recording == known) {
            best[recording] = i;
            continue;
        }
        const char *path = paths->items[i], *holder = paths->items[best[recording]];
        size_t rival = identify(holder).preference;
        if (file.preference < rival ? !is_outdated(path, holder) : is_outdated(holder, path)) {
            is_repeat[best[recording]] = true;
            best[recording] = i;
        } else {
            /* A trace that is given twice is for the caller to report. */
            is_repeat[i] = file.preference != rival || tpa_parse_set_name(path).member;
        }
    }
    tpa_arena_free(arena);
}
