#include "rewrite.h"

#include "console.h"
#include "setup.h"

#include "tpa/base/temporary.h"
#include "tpa/import/export.h"
#include "tpa/read/members.h"
#include "tpa/read/source.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Any other ending promises another format, or is that of a file which was not meant. */
static bool names_trace(tpa_arena *arena, const char *path)
{
    const char *name = tpa_base_name(path);
    const char *plain =
        tpa_copy_string(arena, name, strlen(name) - (tpa_ends_with(name, ".gz") ? strlen(".gz") : 0));
    return tpa_ends_with(plain, ".json") || tpa_ends_with(plain, ".trace") || !strchr(plain, '.');
}

bool check_destination(const arguments *args, const tpa_run_files *inputs, tpa_error *error)
{
    if (args->outputs.count + args->in_place != 1)
        return tpa_fail(error, "give one -o FILE%s",
                        args->command->bit == FOR_AUGMENT ? ", or --in-place" : "");
    if (args->in_place)
        return check_writable(args, args->operands.items[0], error);
    const char *path = args->outputs.items[0];
    if (tpa_equal(path, "-"))
        return true;
    if (!names_trace(args->arena, path))
        return tpa_fail(error,
                        "%s: tpa %s writes a trace, .json or .json.gz. For a report, use tpa analyze; to "
                        "compress in another way, pipe -o - onward",
                        path, args->command->name);
    return check_output(args, inputs, path, error);
}

static tpa_compression compression_of(const char *path)
{
    tpa_source *source = tpa_source_peek(path);
    tpa_compression compression = source ? tpa_source_compression(source) : TPA_UNCOMPRESSED;
    tpa_source_close(source);
    return compression;
}

/* An archive of one trace stands for it. Any other path stays. */
static bool find_only_member(const arguments *args, const char **path, tpa_error *error)
{
    tpa_run_files list = {0};
    if (tpa_is_folder(*path) && !tpa_is_archived(*path))
        return true;
    if (!tpa_list_files(args->arena, &(tpa_strings){path, 1, 1}, &list, error))
        return false;
    if (list.files.count > 1)
        return tpa_fail(error, "%s: holds several files; tpa %s takes one trace, such as %s", *path,
                        args->command->name, list.files.items[0].path);
    *path = list.files.items[0].path;
    return true;
}

static bool open_source(const arguments *args, const char *path, rewrite_source *source, tpa_error *error)
{
    if (!find_only_member(args, &path, error))
        return false;
    tpa_input given = input_of(path);
    source->input = (tpa_input){given.path, -1};
    if (args->in_place && (tpa_is_archived(path) || compression_of(path) == TPA_OTHER_COMPRESSION))
        return tpa_fail(error, "%s: --in-place writes only plain or gzipped files; use -o", path);
    if (given.descriptor < 0 && stat(tpa_stored_path(path), &source->status) != 0)
        return tpa_fail_errno(error, path);
    if (given.descriptor < 0 && S_ISDIR(source->status.st_mode))
        return tpa_fail(error, "%s: is a folder; tpa %s takes one trace", path, args->command->name);
    if (given.descriptor < 0 && S_ISREG(source->status.st_mode)) {
        expect_bytes(2 * (uint64_t)source->status.st_size);
        return true;
    }
    if (args->in_place)
        return tpa_fail(error, "%s: --in-place needs a file", given.path);
    int stream = open_input(given, error);
    source->input.descriptor = stream >= 0 ? spool_stream(stream, error) : -1;
    return source->input.descriptor >= 0;
}

static tpa_recording *read_and_rewind(const arguments *args, rewrite_source *source, tpa_error *error)
{
    source->outline = args->command->bit == FOR_MERGE ? NULL : tpa_outline_new(args->arena);
    tpa_recording *recording = load_outlined(args, source->input, source->outline, error);
    if (source->input.descriptor >= 0)
        lseek(source->input.descriptor, 0, SEEK_SET);
    return recording;
}

tpa_recording *load_source(const arguments *args, const char *path, rewrite_source *source, tpa_error *error)
{
    if (!open_source(args, path, source, error))
        return NULL;
    tpa_recording *recording = read_and_rewind(args, source, error);
    for (tpa_fault fault = 0; recording && fault < TPA_FAULT_COUNT; fault++) {
        bool export_drops_it = !recording->is_chrome_json && fault != TPA_FAULT_REPAIRED;
        if (export_drops_it || tpa_fault_is_removed_by_rewrite(fault))
            source->hidden.faults[fault] = recording->damage.faults[fault];
    }
    return recording;
}

bool export_source(const tpa_recording *recording, rewrite_source *source, tpa_error *error)
{
    close_source(source);
    source->input.descriptor = tpa_open_nameless();
    FILE *out = source->input.descriptor >= 0 ? fdopen(dup(source->input.descriptor), "w") : NULL;
    bool written = out && tpa_write_chrome_trace(recording, out);
    if (out && fclose(out) == 0 && written && lseek(source->input.descriptor, 0, SEEK_SET) == 0)
        return true;
    return tpa_fail(error, "%s: cannot write it as a Chrome trace in %s: %s; TMPDIR chooses the folder",
                    source->input.path, tpa_temporary_folder(), strerror(errno));
}

tpa_recording *load_chrome_source(const arguments *args, const char *path, rewrite_source *source,
                                  tpa_error *error)
{
    tpa_recording *recording = load_source(args, path, source, error);
    if (!recording || recording->is_chrome_json)
        return recording;
    tpa_damage damage = recording->damage;
    bool exported =
        args->in_place
            ? tpa_fail(error,
                       "%s: --in-place would replace another profiler's file by a Chrome trace; use -o", path)
            : export_source(recording, source, error);
    tpa_recording_free(recording);
    recording = exported ? read_and_rewind(args, source, error) : NULL;
    if (recording)
        recording->damage = damage;
    return recording;
}

void close_source(rewrite_source *source)
{
    if (source->input.descriptor >= 0)
        close(source->input.descriptor);
    source->input.descriptor = -1;
}

static bool check_unchanged(const rewrite_source *source, tpa_error *error)
{
    const struct stat *before = &source->status;
    struct stat now;
    if (source->input.descriptor >= 0)
        return true;
    bool is_same = stat(tpa_stored_path(source->input.path), &now) == 0 && now.st_ino == before->st_ino &&
                   now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
                   now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
    return is_same ||
           tpa_fail(error,
                    "%s: it changed while tpa read it, so nothing was written. Is it still being recorded?",
                    source->input.path);
}

bool open_sink(const arguments *args, tpa_sink *sink, tpa_error *error)
{
    const char *path = args->in_place ? args->operands.items[0] : args->outputs.items[0];
    *sink = (tpa_sink){"standard output", STDOUT_FILENO};
    if (tpa_equal(path, "-"))
        return true;
    const char *temporary = begin_output(args->arena, path, error);
    if (!temporary)
        return false;
    *sink = (tpa_sink){path, open(temporary, O_WRONLY | O_CLOEXEC),
                       args->in_place ? compression_of(path) == TPA_GZIP : tpa_ends_with(path, ".gz")};
    return sink->descriptor >= 0 || tpa_fail_errno(error, path);
}

bool close_sink(const arguments *args, tpa_sink *sink, bool written, const rewrite_source *sources,
                size_t count, tpa_error *error)
{
    written = written && tpa_sink_finish(sink, error);
    clear_progress();
    bool is_stdout = sink->descriptor == STDOUT_FILENO;
    if (is_stdout && !written)
        return error->code == TPA_ERROR_BROKEN_PIPE;
    /* The only copy is about to be replaced, so the new one must be on the disk first. */
    if (written && args->in_place && fsync(sink->descriptor) != 0)
        written = tpa_fail_errno(error, sink->name);
    if (!is_stdout && close(sink->descriptor) != 0 && written)
        written = tpa_fail_errno(error, sink->name);
    for (size_t i = 0; written && i < count; i++)
        written = check_unchanged(&sources[i], error);
    written = written && publish_outputs(error);
    if (written && !is_stdout && !args->quiet && (args->verbose || isatty(STDERR_FILENO)))
        say("wrote %s", sink->name);
    return written;
}
