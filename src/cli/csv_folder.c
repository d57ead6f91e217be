/* The user named the folder, not its files. So a command replaces or removes only the tables that it wrote
 * there itself, and that nobody has changed since. */
#include "csv_folder.h"

#include "console.h"
#include "files.h"
#include "ledger.h"

#include "tpa/advice/check.h"
#include "tpa/diff/diff.h"
#include "tpa/gather/run.h"
#include "tpa/project/project.h"
#include "tpa/report/writers.h"
#include "tpa/table/caveats.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const arguments *args;
    const char *folder; /* with its slash */
    ledger before, after;
    bool is_other_report; /* than the one whose tables are there; else --table adds to those */
} folder_writer;

static const char *path_of(const folder_writer *w, const char *name)
{
    return tpa_format(w->args->arena, "%s%s", w->folder, name);
}

static bool is_ours(const folder_writer *w, const ledger_entry *entry)
{
    return entry && tpa_equal(entry->command, w->args->command->name);
}

static bool check_replaceable(const folder_writer *w, const char *name, const char *new_digest,
                              tpa_error *error)
{
    const char *path = path_of(w, name), *digest = digest_of_file(w->args->arena, path);
    const ledger_entry *entry = find_entry(&w->before, name);
    bool is_unedited = entry && tpa_equal(entry->digest, digest);
    if (w->args->force || access(path, F_OK) != 0 || tpa_equal(digest, new_digest) ||
        (is_unedited && is_ours(w, entry)))
        return true;
    const char *reason = is_unedited ? tpa_format(w->args->arena, "is a table of tpa %s", entry->command)
                         : entry     ? "was changed after tpa wrote it"
                                     : "is not known to be a table that tpa wrote";
    return tpa_fail(error, "%s: %s, and will not be overwritten. Choose another folder, or add --force", path,
                    reason);
}

static bool write_table(folder_writer *w, const tpa_table *table, const char *name, tpa_error *error)
{
    tpa_arena *arena = w->args->arena;
    const char *path = path_of(w, name);
    const char *temporary =
        check_further_output(w->args, path, error) ? begin_output(arena, path, error) : NULL;
    if (!temporary)
        return false;
    FILE *out = fopen(temporary, "we");
    if (out)
        tpa_write_csv(table, out);
    if (!close_output(out, path, error))
        return false;
    const char *digest = digest_of_file(arena, temporary);
    if (!digest) /* a pipe or a device, in which nothing is replaced */
        return true;
    TPA_PUSH(arena, w->after, (ledger_entry){name, w->args->command->name, digest});
    return check_replaceable(w, name, digest, error);
}

/* One of the tables that say what the others are of. An answer or a list is no report of a run, and may lie
 * beside one, so its own get a prefix. */
static bool write_description(folder_writer *w, const tpa_table *table, tpa_error *error)
{
    const tpa_command *command = w->args->command;
    const char *name = command->bit & (FOR_QUERY | FOR_LISTS)
                           ? tpa_format(w->args->arena, "%s_%s.csv", command->name, table->schema->name)
                           : tpa_format(w->args->arena, "%s.csv", table->schema->name);
    if (table->row_count && !write_table(w, table, name, error))
        return false;
    const ledger_entry *was = find_entry(&w->before, name), *now = find_entry(&w->after, name);
    w->is_other_report |= (was || now) && !(was && now && tpa_equal(was->digest, now->digest));
    return true;
}

static bool write_descriptions(folder_writer *w, const tpa_report *report, tpa_error *error)
{
    tpa_table *warnings = tpa_caveat_table(report, tpa_warnings_schema.name);
    tpa_table *selection = tpa_caveat_table(report, tpa_selection_schema.name);
    bool written = write_description(w, report->summary, error) && write_description(w, warnings, error) &&
                   write_description(w, selection, error);
    tpa_table_free(warnings);
    tpa_table_free(selection);
    return written;
}

/* Carries over the entries that stay, and adds the files of the others to `stale`. */
static void sort_out_earlier(folder_writer *w, tpa_strings *stale)
{
    tpa_arena *arena = w->args->arena;
    TPA_EACH (entry, w->before) {
        const char *path = path_of(w, entry->name);
        if (find_entry(&w->after, entry->name) || access(path, F_OK) != 0)
            continue;
        tpa_error ignored;
        if (w->is_other_report && is_ours(w, entry) &&
            tpa_equal(entry->digest, digest_of_file(arena, path)) &&
            check_further_output(w->args, path, &ignored))
            TPA_PUSH(arena, *stale, path);
        else
            TPA_PUSH(arena, w->after, *entry);
    }
}

/* Whoever reads the folder would take them for this report's. */
static void name_leftovers(const folder_writer *w, const tpa_report *report, const tpa_strings *stale)
{
    tpa_text names = {.arena = w->args->arena};
    for (tpa_schemas schema = tpa_analysis_schemas(names.arena); *schema; schema++) {
        const char *name = tpa_format(names.arena, "%s.csv", (*schema)->name), *path = path_of(w, name);
        if (!tpa_report_find(report, (*schema)->name) && access(path, F_OK) == 0 &&
            !tpa_has_string(stale, path))
            tpa_append_item(&names, ", ", name);
    }
    if (names.length)
        say("%s: not of this report, but kept as they may be yours: %s", w->folder, names.data);
}

bool write_csv_folder(const arguments *args, const tpa_report *report, const char *folder, tpa_strings *stale,
                      tpa_error *error)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return tpa_fail_errno(error, folder);
    folder_writer w = {args, tpa_format(args->arena, "%s%s", folder, tpa_ends_with(folder, "/") ? "" : "/")};
    w.before = read_ledger(args->arena, w.folder);
    TPA_EACH (table, report->tables)
        if (!((*table)->schema->flags & TPA_STATE) &&
            !write_table(&w, *table, tpa_format(args->arena, "%s.csv", (*table)->schema->name), error))
            return false;
    if (!write_descriptions(&w, report, error))
        return false;
    sort_out_earlier(&w, stale);
    if (w.is_other_report && args->command->bit == FOR_ANALYZE && !args->quiet)
        name_leftovers(&w, report, stale);
    return write_ledger(args->arena, w.folder, &w.after, error);
}

bool remove_stale_tables(const arguments *args, const tpa_strings *stale, tpa_error *error)
{
    tpa_text names = {.arena = args->arena};
    TPA_EACH (path, *stale) {
        if (unlink(*path) != 0 && errno != ENOENT)
            return tpa_fail_errno(error, *path);
        tpa_append_item(&names, ", ", tpa_base_name(*path));
    }
    if (stale->count && !args->quiet)
        say("removed an earlier report's tables, which this one does not have: %s", names.data);
    return true;
}
