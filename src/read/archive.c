#include "tpa/read/archive.h"

#include "document.h"
#include "tpa/base/temporary.h"
#include "tpa/read/members.h"
#include "tpa/read/spool.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1 << 18 };
/* Four files for each of 16,384 ranks, or a folder with its source code. */
enum { MOST_MEMBERS = 1 << 16, LONGEST_NAME = 4096 };

typedef struct {
    tpa_arena *arena;
    const char *path;
    tpa_source *source;
    struct archive *reader;
    char *in, *out; /* of BLOCK_BYTES each */
    uint64_t room;  /* for what the members expand to */
    TPA_VEC(tpa_archived_file) members;
    bool has_hidden_files;
    tpa_error *error;
} unpacking;

static la_ssize_t feed_tar(struct archive *reader, void *context, const void **bytes)
{
    (void)reader;
    unpacking *u = context;
    *bytes = u->in;
    return (la_ssize_t)tpa_source_read(u->source, u->in, BLOCK_BYTES);
}

static bool blame_archive(const unpacking *u, const char *name)
{
    const char *cause = archive_error_string(u->reader);
    /* Windows Explorer packs files of over 2 GB with Deflate64, which libarchive lacks. */
    if (name && cause && tpa_starts_with(cause, "Unsupported"))
        return tpa_fail(u->error, "%s: tpa cannot read its member %s (%s); unzip it first", u->path, name,
                        cause);
    return tpa_fail(u->error,
                    "%s: the archive is cut off or damaged%s%s (%s), so ranks may be missing. To read what "
                    "is left, unpack it and name the folder",
                    u->path, name ? " at " : "", name ? name : "", cause ? cause : "by its compression");
}

/* Without parts that are empty or only dots. Empty for a hidden file, and for what macOS adds to a zip. */
static const char *name_of(tpa_arena *arena, const char *stated)
{
    char *rest = tpa_format(arena, "%s", stated ? stated : "");
    tpa_text name = {.arena = arena};
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (!part[strspn(part, ".")])
            continue;
        if (*part == '.' || tpa_equal(part, "__MACOSX"))
            return "";
        tpa_append_item(&name, "/", part);
    }
    return tpa_text_string(&name);
}

/* The name of the member that a link leads to, empty when it leads outside; NULL for anything else. */
static const char *target_of(tpa_arena *arena, struct archive_entry *entry, const char *name)
{
    const char *symbolic = archive_entry_symlink(entry);
    if (archive_entry_hardlink(entry))
        return name_of(arena, archive_entry_hardlink(entry));
    if (archive_entry_filetype(entry) == AE_IFREG)
        return NULL;
    if (!symbolic || *symbolic == '/')
        return "";
    char *rest = tpa_format(arena, "%s/../%s", name, symbolic);
    const char **parts = TPA_NEW(arena, const char *, strlen(rest));
    size_t count = 0;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (tpa_equal(part, "..") && !count)
            return "";
        if (tpa_equal(part, ".."))
            count--;
        else if (*part && !tpa_equal(part, "."))
            parts[count++] = part;
    }
    tpa_text target = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        tpa_append_item(&target, "/", parts[i]);
    tpa_release(parts);
    return tpa_text_string(&target);
}

static bool copy_member(unpacking *u, struct archive_entry *entry, const char *name)
{
    if (archive_entry_is_encrypted(entry))
        return tpa_fail(u->error, "%s: its member %s is encrypted; unzip it first", u->path, name);
    if ((uint64_t)archive_entry_size(entry) > u->room)
        return tpa_refuse_expansion(u->path, u->error);
    int descriptor = tpa_open_nameless();
    if (descriptor < 0 && errno == EMFILE)
        return tpa_fail(u->error,
                        "%s: it has more traces than the limit of open files (ulimit -Hn); unpack it first",
                        u->path);
    if (descriptor < 0)
        return tpa_blame_temporary_folder(u->path, u->error);
    TPA_PUSH(u->arena, u->members, (tpa_archived_file){name, descriptor});
    for (la_ssize_t got; (got = archive_read_data(u->reader, u->out, BLOCK_BYTES));) {
        if (got < 0)
            return blame_archive(u, name);
        if ((uint64_t)got > u->room)
            return tpa_refuse_expansion(u->path, u->error);
        u->room -= (uint64_t)got;
        if (!tpa_write_all(descriptor, u->out, (size_t)got))
            return tpa_blame_temporary_folder(u->path, u->error);
    }
    /* It tells whether an export is older than its report. */
    struct timespec changed = {archive_entry_mtime(entry)};
    futimens(descriptor, (struct timespec[]){changed, changed});
    return true;
}

static bool take_members(unpacking *u, tpa_member_filter *is_wanted)
{
    struct archive_entry *entry;
    size_t count = 0;
    for (int status; (status = archive_read_next_header(u->reader, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return blame_archive(u, NULL);
        const char *name = name_of(u->arena, archive_entry_pathname(entry));
        const char *target = target_of(u->arena, entry, name);
        if (++count > MOST_MEMBERS || strlen(name) > LONGEST_NAME ||
            (target && strlen(target) > LONGEST_NAME))
            return tpa_fail(u->error,
                            "%s: the archive is past the limit of %d members, or of %d bytes a name", u->path,
                            MOST_MEMBERS, LONGEST_NAME);
        bool is_folder = archive_entry_filetype(entry) == AE_IFDIR;
        u->has_hidden_files |= !*name && !is_folder;
        /* Tar stores a file that was named twice as a link to itself. */
        if (!*name || is_folder || tpa_equal(target, name))
            continue;
        if (target || !is_wanted(name))
            TPA_PUSH(u->arena, u->members, (tpa_archived_file){name, -1, target});
        else if (!copy_member(u, entry, name))
            return false;
    }
    return true;
}

/* A checksum comes last, and a tar that is cut between two members looks whole to its reader. */
static bool check_tar_end(unpacking *u, la_int64_t end_of_members)
{
    bool has_end_mark = archive_filter_bytes(u->reader, 0) > end_of_members;
    while (tpa_source_read(u->source, u->in, BLOCK_BYTES))
        continue;
    tpa_source_ending ending = tpa_source_ended(u->source);
    if (ending == TPA_SOURCE_FAILED)
        return tpa_fail_errno(u->error, u->path);
    if (!has_end_mark)
        archive_set_error(u->reader, 0, "its end is missing");
    return (has_end_mark && (ending == TPA_SOURCE_WHOLE || ending == TPA_SOURCE_TRAILING)) ||
           blame_archive(u, NULL);
}

static bool unpack(unpacking *u, tpa_archive_format format, tpa_member_filter *is_wanted)
{
    /* Each member keeps a descriptor. */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    u->in = TPA_NEW(u->arena, char, BLOCK_BYTES);
    u->out = TPA_NEW(u->arena, char, BLOCK_BYTES);
    archive_read_support_format_tar(u->reader);
    /* Tars that were joined with cat would else end with the first, and lose ranks. */
    archive_read_set_format_option(u->reader, "tar", "read_concatenated_archives", "1");
    archive_read_support_format_zip(u->reader);
    /* A zip's directory is at its end. */
    int whole_zip = format == TPA_ZIP ? tpa_source_whole_file(u->source) : -1;
    int status = whole_zip >= 0 && lseek(whole_zip, 0, SEEK_SET) == 0
                     ? archive_read_open_fd(u->reader, whole_zip, BLOCK_BYTES)
                     : archive_read_open(u->reader, u, NULL, feed_tar, NULL);
    if (status != ARCHIVE_OK)
        return blame_archive(u, NULL);
    if (!take_members(u, is_wanted) ||
        (format == TPA_TAR && !check_tar_end(u, archive_read_header_position(u->reader))))
        return false;
    return u->members.count ||
           tpa_fail(u->error, "%s: the archive holds no file%s", u->path,
                    u->has_hidden_files
                        ? " but hidden ones, whose name or folder begins with a dot; unpack it first"
                        : "");
}

/* The regular file that the path names or leads into; NULL when there is none. */
static const char *file_on_path(tpa_arena *arena, const char *path, struct stat *status)
{
    char *file = tpa_format(arena, "%s", path);
    while (stat(file, status) != 0) {
        if (errno != ENOTDIR)
            return NULL;
        *strrchr(file, '/') = '\0';
    }
    return S_ISREG(status->st_mode) && !tpa_ends_with(file, ".xlsx") ? file : NULL;
}

bool tpa_open_archive(const char *path, tpa_member_filter *is_wanted, tpa_error *error)
{
    unpacking u = {tpa_arena_new(), .error = error};
    struct stat status;
    tpa_error ignored; /* reading the file will report it */
    tpa_read_options options = {0};
    u.path = tpa_equal(path, "-") ? NULL : file_on_path(u.arena, path, &status);
    if (u.path && !tpa_is_archived(u.path))
        u.source = tpa_source_open((tpa_input){u.path, -1}, &options, &ignored);
    tpa_archive_format format = u.source ? tpa_archive_format_of(tpa_source_head(u.source)) : TPA_NO_ARCHIVE;
    bool done = true;
    if (format == TPA_TAR || format == TPA_ZIP) {
        /* libarchive gives names in the thread's character set. */
        locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
        u.room = tpa_expansion_limit((uint64_t)status.st_size);
        if (!(u.reader = archive_read_new()))
            tpa_out_of_memory();
        done = unpack(&u, format, is_wanted);
        archive_read_free(u.reader);
        uselocale(before);
        if (utf8)
            freelocale(utf8);
    }
    /* Half an archive must never pass for the whole. */
    TPA_EACH (taken, u.members) {
        if (done)
            tpa_add_member(u.path, *taken);
        else if (taken->descriptor >= 0)
            close(taken->descriptor);
    }
    if (u.source)
        tpa_source_close(u.source);
    tpa_arena_free(u.arena);
    return done;
}
