#include "tpa/gather/files.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/import/file_kind.h"
#include "tpa/import/file_sets.h"
#include "tpa/read/archive.h"
#include "tpa/read/members.h"

#include <assert.h>
#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

const char *tpa_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void add_file(tpa_arena *arena, tpa_run_files *list, const char *path, bool from_folder)
{
    struct stat status;
    bool is_stdin = tpa_equal(path, "-");
    bool exists = (is_stdin ? fstat(STDIN_FILENO, &status) : stat(tpa_stored_path(path), &status)) == 0;
    bool is_regular = exists && S_ISREG(status.st_mode);
    tpa_run_file file = {.path = path,
                         .bytes = is_regular ? (uint64_t)status.st_size : 0,
                         .from_folder = from_folder,
                         .is_stream = is_stdin || (exists && !is_regular)};
    TPA_PUSH(arena, list->files, file);
}

static bool has_promising_name(const char *path)
{
    return tpa_may_be_trace_name(path) || tpa_ends_with(path, ".xlsx");
}

typedef struct {
    const char *path;
    tpa_file_facts facts;
} candidate;

/* A broken link counts as a file, so that reading it reports the loss. Flight Recorder dumps have no ending,
 * and snapshots whichever their user chose: those are told by a look, whose result the candidate keeps. */
static bool is_worth_opening(tpa_arena *arena, candidate *file)
{
    struct stat status;
    assert(file->path);
    if (tpa_is_folder(file->path) || (stat(file->path, &status) == 0 && !S_ISREG(status.st_mode)))
        return false;
    if (has_promising_name(file->path))
        return true;
    file->facts = tpa_peek_at_file(arena, file->path);
    return file->facts.kind == TPA_FILE_DUMP;
}

static bool has_archive_name(const char *path)
{
    static const char *const endings[] = {".zip", ".tar", ".tgz", ".txz", ".tzst", ".tbz2"};
    size_t length = strlen(path) - tpa_compression_ending(path);
    for (size_t i = 0; i < TPA_COUNT(endings); i++)
        if (length > strlen(endings[i]) &&
            !strncasecmp(path + length - strlen(endings[i]), endings[i], strlen(endings[i])))
            return true;
    return false;
}

/* A CSV file of another name may be a stray part of a recording. */
static bool is_worth_unpacking(const char *name)
{
    bool may_be_dump = (*name && isdigit((unsigned char)name[strlen(name) - 1])) ||
                       tpa_ends_with(name, ".pickle") || tpa_ends_with(name, ".pkl") ||
                       strcasestr(tpa_base_name(name), "snapshot");
    return !has_archive_name(name) &&
           (has_promising_name(name) || may_be_dump || strcasestr(tpa_base_name(name), ".csv"));
}

bool tpa_open_input_archive(const char *path, tpa_error *error)
{
    return tpa_open_archive(path, is_worth_unpacking, error);
}

static bool is_model_config(const char *path)
{
    return tpa_ends_with(path, "config.json");
}

/* The first subfolder that holds a file worth opening, or NULL. */
static const char *subfolder_with_traces(tpa_arena *arena, tpa_strings entries)
{
    TPA_EACH (entry, entries) {
        tpa_strings inner = {0};
        tpa_error ignored;
        if (!tpa_is_folder(*entry) || !tpa_list_folder(arena, *entry, &inner, &ignored))
            continue;
        TPA_EACH (path, inner)
            if (is_worth_opening(arena, &(candidate){*path}))
                return *entry;
    }
    return NULL;
}

typedef TPA_VEC(candidate) candidates;

/* A merge or a slice is of whatever is nearer to the recording, and so is a converted trace. An augmented
 * Chrome trace may well be the only file of its rank, so its own original must be there. */
static bool has_original(const candidate *copy, candidates all)
{
    tpa_file_facts own = copy->facts;
    if (own.kind <= TPA_FILE_RECORDING)
        return false;
    TPA_EACH (other, all) {
        if (other == copy || other->facts.kind < TPA_FILE_RECORDING)
            continue;
        bool needs_name = own.kind == TPA_FILE_AUGMENTED && !own.is_converted;
        if (other->facts.kind < own.kind && !needs_name)
            return true;
        if (!other->facts.copy_of && other->facts.kind <= own.kind &&
            tpa_equal(own.copy_of, tpa_base_name(other->path)))
            return true;
    }
    return false;
}

static void add_originals(tpa_arena *arena, candidates all, tpa_run_files *list)
{
    TPA_EACH (file, all)
        if (all.count > 1 && file->facts.kind != TPA_FILE_DUMP)
            file->facts = tpa_peek_at_file(arena, file->path);
    enum { LONGEST_LIST = 400 }; /* bytes: some lines of a terminal */
    tpa_text copies = {.arena = arena};
    TPA_EACH (file, all) {
        if (has_original(file, all)) {
            tpa_append_item(&copies, ", ", tpa_base_name(file->path));
        } else {
            add_file(arena, list, file->path, true);
            TPA_LAST(list->files).is_dump = file->facts.kind == TPA_FILE_DUMP;
        }
    }
    if (copies.length)
        TPA_PUSH(arena, list->notes,
                 tpa_format(arena, "Skipped, as tpa wrote them and the folder has their originals: %.*s%s.",
                            LONGEST_LIST, copies.data, copies.length > LONGEST_LIST ? " ..." : ""));
}

static bool list_folder(tpa_arena *arena, const char *path, tpa_run_files *list, tpa_error *error)
{
    tpa_strings entries = {0};
    if (!tpa_list_folder(arena, path, &entries, error))
        return false;
    candidates found = {0};
    const char *archive = NULL;
    TPA_EACH (entry, entries) {
        candidate file = {*entry};
        if (has_archive_name(*entry))
            archive = archive ? archive : *entry;
        else if (is_worth_opening(arena, &file))
            TPA_PUSH(arena, found, file);
        else if (!tpa_ends_with(*entry, "/detail")) /* tpa record's second passes are read with their first */
            TPA_PUSH(arena, list->skipped, tpa_base_name(*entry));
    }
    add_originals(arena, found, list);
    /* Like a subfolder, it may hold another run, or the very files beside it. */
    bool is_inner = tpa_is_archived(path);
    if (archive && !found.count && is_inner)
        return tpa_fail(error, "%s: it is an archive inside an archive; unpack the outer one first", archive);
    if (archive && !found.count)
        return tpa_fail(
            error, "%s: it holds archives, which are opened only when named. Name one or all, such as %s",
            path, archive);
    if (archive)
        TPA_PUSH(arena, list->notes,
                 tpa_format(arena, "Archives in %s, such as %s, are %s.",
                            is_inner ? "an archive" : "a folder", tpa_base_name(archive),
                            is_inner ? "not opened" : "opened only when named"));
    TPA_EACH (file, found)
        if (!is_model_config(file->path))
            return true;
    const char *subfolder = subfolder_with_traces(arena, entries);
    if (subfolder && is_inner)
        return tpa_fail(error, "%s: the traces are in its subfolders. Name one or several, such as %s", path,
                        subfolder);
    if (subfolder)
        return tpa_fail(
            error,
            "%s: the traces are in its subfolders. Name one, such as %s; or, if each holds ranks of "
            "the same run, name them all: %s%s*/. If each is a run of its own, use tpa compare",
            path, subfolder, path, tpa_ends_with(path, "/") ? "" : "/");
    return found.count || tpa_fail(error, "%s: the folder holds no trace and no saved report", path);
}

/* rocprofv3 and Nsight Systems write one recording as several files. */
static void drop_repeats(tpa_arena *arena, tpa_run_files *list)
{
    tpa_strings paths = {0};
    TPA_EACH (file, list->files)
        TPA_PUSH(arena, paths, file->path);
    bool *is_repeat = TPA_NEW(arena, bool, paths.count);
    tpa_mark_repeated_recordings(&paths, is_repeat);
    list->files.count = list->bytes = 0;
    for (size_t i = 0; i < paths.count; i++) {
        if (is_repeat[i])
            continue;
        list->bytes += list->files.items[i].bytes;
        list->files.items[list->files.count++] = list->files.items[i];
    }
}

typedef struct {
    int64_t distance; /* from what the profiler wrote */
    tpa_run_file file;
    bool is_second_pass;
} ordered_file;

/* Of two files that turn out to hold one rank, the later is left out. That must be the copy. Second passes,
 * which a wildcard names too, are slowed by the profiler: their steps must not count beside the first's. */
static void put_originals_first(tpa_arena *arena, tpa_run_files *list)
{
    TPA_VEC(ordered_file) ordered = {0};
    bool has_first_pass = false;
    TPA_EACH (file, list->files) {
        tpa_file_facts facts =
            file->is_stream || file->is_dump ? (tpa_file_facts){0} : tpa_peek_at_file(arena, file->path);
        has_first_pass |= facts.is_first_pass;
        file->is_json_report = facts.is_json_report;
        TPA_PUSH(arena, ordered,
                 (ordered_file){tpa_max(facts.kind, TPA_FILE_RECORDING), *file, facts.is_second_pass});
    }
    TPA_SORT(ordered, tpa_by_leading_integer, NULL);
    list->files.count = 0;
    TPA_EACH (next, ordered) {
        if (next->is_second_pass && has_first_pass)
            list->bytes -= next->file.bytes;
        else
            list->files.items[list->files.count++] = next->file;
    }
    if (list->files.count < ordered.count)
        TPA_PUSH(arena, list->notes,
                 "Second passes count only through their first, which has the true times.");
}

bool tpa_list_files(tpa_arena *arena, const tpa_strings *paths, tpa_run_files *list, tpa_error *error)
{
    TPA_EACH (path, *paths) {
        if (!tpa_open_input_archive(*path, error))
            return false;
        if (!tpa_is_folder(*path))
            add_file(arena, list, *path, false);
        else if (!list_folder(arena, tpa_unwrap_folder(*path), list, error))
            return false;
    }
    TPA_EACH (file, list->files)
        if (!tpa_check_member(file->path, error))
            return false;
    drop_repeats(arena, list);
    if (list->files.count > 1)
        put_originals_first(arena, list);
    return true;
}

/* Whether tpa record wrote the folder: then it is one run, however many ranks it has. */
static bool is_one_recording(tpa_arena *arena, tpa_strings entries)
{
    tpa_strings inner = {0};
    tpa_error ignored;
    TPA_EACH (entry, entries)
        if (tpa_ends_with(*entry, "/detail") && tpa_list_folder(arena, *entry, &inner, &ignored))
            return inner.count && tpa_peek_at_file(arena, inner.items[0]).is_second_pass;
    return false;
}

/* As night_9 and night_10 are. */
static bool differ_only_in_numbers(const char *a, const char *b)
{
    static const char digits[] = "0123456789";
    while (*a && *b) {
        size_t a_digits = strspn(a, digits), b_digits = strspn(b, digits);
        if (!(a_digits && b_digits) && *a != *b)
            return false;
        a += a_digits ? a_digits : 1;
        b += b_digits ? b_digits : 1;
    }
    return *a == *b;
}

/* A night that crashed leaves a folder without a trace. If it had no row, a gate would judge the night before
 * it, and pass. */
static void add_failed_runs(tpa_arena *arena, tpa_strings other_folders, tpa_strings *runs)
{
    size_t whole_count = runs->count;
    TPA_EACH (folder, other_folders) {
        bool is_run = false;
        for (size_t i = 0; i < whole_count && !is_run; i++)
            is_run = differ_only_in_numbers(*folder, runs->items[i]);
        if (is_run)
            TPA_PUSH(arena, *runs, *folder);
    }
}

bool tpa_list_runs(tpa_arena *arena, const char *path, tpa_strings *runs, tpa_error *error)
{
    tpa_strings entries = {0};
    if (!tpa_open_input_archive(path, error))
        return false;
    if (!tpa_is_folder(path)) {
        TPA_PUSH(arena, *runs, path);
        return true;
    }
    path = tpa_unwrap_folder(path);
    if (!tpa_list_folder(arena, path, &entries, error))
        return false;
    if (is_one_recording(arena, entries)) {
        TPA_PUSH(arena, *runs, path);
        return true;
    }
    candidates found = {0};
    tpa_strings other_folders = {0};
    TPA_EACH (entry, entries) {
        if (has_archive_name(*entry) || subfolder_with_traces(arena, (tpa_strings){entry, 1, 1}))
            TPA_PUSH(arena, *runs, *entry);
        else if (tpa_is_folder(*entry))
            TPA_PUSH(arena, other_folders, *entry);
        else if (is_worth_opening(arena, &(candidate){*entry}) && !is_model_config(*entry))
            TPA_PUSH(arena, found, (candidate){*entry});
    }
    add_failed_runs(arena, other_folders, runs);
    tpa_run_files list = {0};
    add_originals(arena, found, &list);
    drop_repeats(arena, &list);
    TPA_EACH (file, list.files)
        TPA_PUSH(arena, *runs, file->path);
    TPA_SORT(*runs, tpa_by_natural_text, NULL);
    return runs->count || tpa_fail(error, "%s: the folder holds no trace and no saved report", path);
}
