#include "tpa/read/members.h"

#include "tpa/base/pool.h"
#include "tpa/base/sort.h"
#include "tpa/base/temporary.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>

typedef struct {
    const char *stored;   /* NULL for a folder, and for a member that is only listed */
    const char *target;   /* a link's, as a whole path */
    tpa_strings children; /* a folder's */
} node;

static struct {
    pthread_mutex_t lock;
    tpa_arena *arena;
    tpa_pool *paths;
    TPA_VEC(node) nodes; /* by path, less 1 */
} archived = {PTHREAD_MUTEX_INITIALIZER};

/* False, and an empty node, for a path that is in no archive. */
static bool find_node(const char *path, node *found)
{
    size_t length = strlen(path) - tpa_ends_with(path, "/");
    pthread_mutex_lock(&archived.lock);
    uint32_t id = archived.paths ? tpa_pool_find(archived.paths, path, length) : 0;
    *found = id ? archived.nodes.items[id - 1] : (node){0};
    pthread_mutex_unlock(&archived.lock);
    return id != 0;
}

/* The index of the node for the first `length` bytes of the path. A root has no parent. */
static size_t add_node(const char *path, size_t length, const size_t *parent)
{
    uint32_t id = tpa_intern(archived.paths, path, length);
    if (id > archived.nodes.count) {
        TPA_PUSH(archived.arena, archived.nodes, (node){0});
        if (parent)
            TPA_PUSH(archived.arena, archived.nodes.items[*parent].children,
                     tpa_pool_get(archived.paths, id));
    }
    return id - 1;
}

void tpa_add_member(const char *archive, tpa_archived_file member)
{
    pthread_mutex_lock(&archived.lock);
    if (!archived.arena)
        archived.paths = tpa_pool_new(archived.arena = tpa_arena_new());
    const char *path = tpa_format(archived.arena, "%s/%s", archive, member.name);
    size_t index = add_node(path, strlen(archive), NULL);
    for (const char *end = path + strlen(archive); *end;) {
        end = strchrnul(end + 1, '/');
        index = add_node(path, (size_t)(end - path), &index);
    }
    node *added = &archived.nodes.items[index];
    added->stored = member.descriptor < 0 ? NULL : tpa_descriptor_path(archived.arena, member.descriptor);
    added->target = member.target ? tpa_format(archived.arena, "%s/%s", archive, member.target) : NULL;
    pthread_mutex_unlock(&archived.lock);
}

const char *tpa_stored_path(const char *path)
{
    enum { MOST_LINKS = 40 }; /* in a row, as in Linux; more are a loop */
    node member = {.target = path};
    for (int i = 0; member.target && i <= MOST_LINKS; i++)
        find_node(member.target, &member);
    return member.stored ? member.stored : path;
}

static bool leads_into_archive(const char *path)
{
    pthread_mutex_lock(&archived.lock);
    const char *slash = archived.paths ? strchr(path, '/') : NULL;
    while (slash && !tpa_pool_find(archived.paths, path, (size_t)(slash - path)))
        slash = strchr(slash + 1, '/');
    pthread_mutex_unlock(&archived.lock);
    return slash != NULL;
}

bool tpa_check_member(const char *path, tpa_error *error)
{
    node member;
    if (!find_node(path, &member))
        return !leads_into_archive(path) || tpa_fail(error, "%s: the archive has no such member", path);
    if (tpa_stored_path(path) != path)
        return true;
    if (member.target)
        return tpa_fail(
            error, "%s: it is a link to no trace in the archive. Pack the file itself, as tar -h does", path);
    return tpa_fail(
        error,
        "%s: of an archive, tpa reads only what is named like a trace, and no inner archive. Unpack it first",
        path);
}

const char *tpa_unwrap_folder(const char *path)
{
    for (node folder;
         find_node(path, &folder) && folder.children.count == 1 && tpa_is_folder(folder.children.items[0]);)
        path = folder.children.items[0];
    return path;
}

bool tpa_is_archived(const char *path)
{
    return find_node(path, &(node){0});
}

bool tpa_is_folder(const char *path)
{
    node member;
    struct stat status;
    if (find_node(path, &member))
        return member.children.count > 0;
    return !tpa_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool tpa_list_folder(tpa_arena *arena, const char *path, tpa_strings *entries, tpa_error *error)
{
    node member;
    if (find_node(path, &member)) {
        TPA_EACH (child, member.children)
            TPA_PUSH(arena, *entries, *child);
    } else {
        DIR *folder = opendir(path);
        if (!folder)
            return tpa_fail_errno(error, path);
        const char *slash = tpa_ends_with(path, "/") ? "" : "/";
        for (const struct dirent *entry; (entry = readdir(folder));)
            if (entry->d_name[0] != '.')
                TPA_PUSH(arena, *entries, tpa_format(arena, "%s%s%s", path, slash, entry->d_name));
        closedir(folder);
    }
    TPA_SORT(*entries, tpa_by_natural_text, NULL);
    return true;
}
