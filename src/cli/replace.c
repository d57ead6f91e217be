/* Which existing files an output may replace. Never an input or a database in use; and short of --force,
 * nothing that may be the only copy of a measurement or of the user's work. */
#include "files.h"

#include "tpa/base/text.h"
#include "tpa/gather/run.h"
#include "tpa/import/file_kind.h"
#include "tpa/import/file_sets.h"
#include "tpa/read/members.h"
#include "tpa/report/writers.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const struct stat *file, const char *path)
{
    struct stat other;
    return (tpa_equal(path, "-") ? fstat(STDIN_FILENO, &other) : stat(path, &other)) == 0 &&
           other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static void add_config_files(tpa_arena *arena, const char *config, tpa_strings *paths)
{
    tpa_error ignored; /* loading the config says what is wrong with it */
    const char *file = tpa_config_locate(arena, config, &ignored);
    if (!file)
        return;
    TPA_PUSH(arena, *paths, file);
    TPA_PUSH(arena, *paths,
             tpa_format(arena, "%s/hf_quant_config.json", dirname(tpa_format(arena, "%s", file))));
}

static tpa_run_files files_of_options(const arguments *args)
{
    tpa_strings paths = {0};
    const side_options *sides[] = {&args->shared, &args->sides[0], &args->sides[1]};
    for (size_t i = 0; i < TPA_COUNT(sides); i++) {
        TPA_EACH (path, sides[i]->captures)
            TPA_PUSH(args->arena, paths, *path);
        if (sides[i]->model_config)
            add_config_files(args->arena, sides[i]->model_config, &paths);
    }
    if (args->command->bit == FOR_MODEL)
        add_config_files(args->arena, args->operands.items[0], &paths);
    const tpa_strings *rules[] = {&args->categories, &args->datasheets, &args->curves, &args->traits,
                                  &args->formulas};
    for (size_t i = 0; i < TPA_COUNT(rules); i++)
        TPA_EACH (path, *rules[i])
            TPA_PUSH(args->arena, paths, *path);
    tpa_run_files list = {0};
    tpa_error ignored; /* loading the options' files says what is wrong with them */
    tpa_list_files(args->arena, &paths, &list, &ignored);
    return list;
}

/* One file of a recording stands for all of them, and a member for its archive. */
static bool is_among(tpa_arena *arena, const struct stat *file, const tpa_run_files *list)
{
    TPA_EACH (listed, list->files) {
        tpa_strings paths = tpa_files_of_recording(arena, listed->path);
        for (const char *path = listed->path; tpa_is_archived(path);) {
            path = dirname(tpa_format(arena, "%s", path));
            TPA_PUSH(arena, paths, path);
        }
        TPA_EACH (path, paths)
            if (is_same_file(file, *path))
                return true;
    }
    return false;
}

bool seems_saved_report(tpa_arena *arena, const char *path)
{
    tpa_file_kind kind = tpa_peek_at_file(arena, path).kind;
    return kind == TPA_FILE_REPORT || kind == TPA_FILE_DATABASE;
}

/* Where reports are the inputs, they stand for traces that may be gone. Another one that was saved from a
 * trace is then their like, and no earlier output of this command. */
static bool is_fellow_report(tpa_arena *arena, const tpa_run_files *inputs, const char *path)
{
    bool reads_reports = false;
    TPA_EACH (input, inputs->files)
        reads_reports = reads_reports || (!input->is_stream && seems_saved_report(arena, input->path));
    tpa_error ignored; /* what cannot be read stands for no trace */
    tpa_report *saved = reads_reports ? tpa_load_report(path, &ignored) : NULL;
    if (!saved)
        return false;
    tpa_run_files sources = {0};
    bool is_of_reports = tpa_list_files(arena, &saved->inputs, &sources, &ignored);
    bool has_report = false;
    TPA_EACH (source, sources.files) {
        tpa_file_kind kind = tpa_peek_at_file(arena, source->path).kind;
        has_report |= kind == TPA_FILE_REPORT;
        is_of_reports &= kind < TPA_FILE_RECORDING;
    }
    tpa_report_free(saved);
    return !(is_of_reports && has_report);
}

static bool is_written_by(const tpa_command *command, tpa_file_facts facts)
{
    if (command->bit == FOR_AUGMENT)
        return facts.copy_of || facts.kind == TPA_FILE_AUGMENTED;
    return (command->bit == FOR_MERGE && facts.kind == TPA_FILE_MERGED) ||
           (command->bit == FOR_SLICE && facts.kind == TPA_FILE_SLICE);
}

static bool is_copy_of_operand(const arguments *args, const char *path)
{
    const char *operand = args->operands.items[0];
    return tpa_peek_at_file(args->arena, operand).kind == TPA_FILE_RECORDING &&
           tpa_is_augmented_copy(path, operand);
}

/* A trace that tpa wrote gives way to the next one of its command. It gives way to any other output only
 * where it is unlike the inputs, and does not stand for an original that is gone. */
static bool is_earlier_output(const arguments *args, const tpa_run_files *inputs, tpa_file_facts facts,
                              const char *path)
{
    bool reads_original = false, reads_its_like = false;
    TPA_EACH (input, inputs->files) {
        reads_original |= tpa_equal(facts.copy_of, tpa_base_name(input->path));
        reads_its_like |= !input->is_stream && tpa_peek_at_file(args->arena, input->path).kind == facts.kind;
    }
    bool took_its_originals_place = tpa_equal(facts.copy_of, tpa_base_name(path)) && !reads_original;
    if (facts.kind == TPA_FILE_RECORDING)
        return args->command->bit == FOR_AUGMENT && is_copy_of_operand(args, path);
    if (took_its_originals_place)
        return false;
    if (is_written_by(args->command, facts))
        return true;
    int folder_length = (int)(tpa_base_name(path) - path);
    bool has_original =
        facts.kind != TPA_FILE_AUGMENTED || reads_original ||
        (facts.copy_of &&
         access(tpa_format(args->arena, "%.*s%s", folder_length, path, facts.copy_of), F_OK) == 0);
    return has_original && !reads_its_like;
}

/* A phrase, or NULL when nothing would be lost but what the user named for that. */
static const char *reason_to_spare(const arguments *args, const tpa_run_files *inputs, const char *path)
{
    tpa_file_facts facts = tpa_peek_at_file(args->arena, path);
    switch (facts.kind) {
    case TPA_FILE_TEXT:
        return NULL;
    case TPA_FILE_OPAQUE:
        return "holds data that tpa did not write";
    case TPA_FILE_DUMP:
        return "is a memory snapshot or a Flight Recorder dump";
    case TPA_FILE_REPORT:
        return is_fellow_report(args->arena, inputs, path) ? "is a saved report like the inputs" : NULL;
    case TPA_FILE_DATABASE:
        return facts.is_edited ? "was changed after tpa wrote it" : NULL;
    default:
        return is_earlier_output(args, inputs, facts, path) ? NULL : "looks like a recorded trace";
    }
}

bool check_writable(const arguments *args, const char *path, tpa_error *error)
{
    struct stat file;
    /* The mode is looked at too, as root may write anything. */
    bool is_read_only = stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                        (!(file.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) || access(path, W_OK) != 0);
    return !is_read_only || args->force ||
           tpa_fail(error, "%s: is read-only, and will not be overwritten; --force replaces it", path);
}

bool check_output(const arguments *args, const tpa_run_files *inputs, const char *path, tpa_error *error)
{
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (!exists && (errno != ENOENT || access(dirname(tpa_format(args->arena, "%s", path)), W_OK) != 0))
        return tpa_fail_errno(error, path);
    if (exists && S_ISDIR(file.st_mode))
        return tpa_fail(error, "%s: is a folder", path);
    if (exists && !S_ISREG(file.st_mode))
        return true;
    /* A log that outlived its database would be applied to the new one. */
    const char *activity = tpa_database_activity(args->arena, path, true);
    if (activity)
        return tpa_fail(error, "%s: will not be written, as %s", path, activity);
    if (!exists)
        return true;
    tpa_run_files of_options = files_of_options(args);
    if (is_among(args->arena, &file, inputs) || is_among(args->arena, &file, &of_options))
        return tpa_fail(error, "%s: is an input, and will not be overwritten", path);
    const char *reason = args->force ? NULL : reason_to_spare(args, inputs, path);
    if (reason)
        return tpa_fail(error, "%s: %s, and will not be overwritten. %s--force replaces it", path, reason,
                        tpa_has_string(&args->outputs, path) ? "Is the name after -o missing or wrong? "
                                                             : "");
    return check_writable(args, path, error);
}

bool check_further_output(const arguments *args, const char *path, tpa_error *error)
{
    tpa_run_files operands = {0};
    TPA_EACH (operand, args->operands)
        TPA_PUSH(args->arena, operands.files,
                 (tpa_run_file){*operand, .is_stream = true /* so never opened */});
    return check_output(args, &operands, path, error);
}
