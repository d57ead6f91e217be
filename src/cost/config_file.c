/* Finding a config.json, and parsing it. */
#include "config_fields.h"

#include "tpa/read/members.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    MOST_CONFIG_MIB = 16, /* per-module quantisation lists reach a few MiB; more is weights or a trace */
};

static bool read_file(const char *path, tpa_text *content, tpa_error *error)
{
    if (!tpa_check_member(path, error))
        return false;
    FILE *file = fopen(tpa_stored_path(path), "rb");
    if (!file)
        return tpa_fail_errno(error, path);
    const size_t most_bytes = (size_t)MOST_CONFIG_MIB << 20;
    char block[BUFSIZ];
    while (content->length <= most_bytes && !feof(file) && !ferror(file))
        tpa_append(content, block, fread(block, 1, sizeof block, file));
    bool read = !ferror(file) || tpa_fail_errno(error, path);
    fclose(file);
    if (read && content->length > most_bytes)
        return tpa_fail(error, "%s: larger than %d MiB, too large for a config.json", path, MOST_CONFIG_MIB);
    return read;
}

/* Python writes Infinity and NaN, which JSON lacks. No size is ever one, so a zero will do. */
static void replace_with_zero(char *text, const char *word)
{
    for (char *at = strstr(text, word); at; at = strstr(at, word)) {
        memset(at, ' ', strlen(word));
        *at = '0';
    }
}

static cJSON *parse_object(const char *path, tpa_text *content, tpa_error *error)
{
    if (strlen(content->data) != content->length) {
        tpa_fail(error,
                 "%s: holds NUL bytes, as UTF-16 text or a compressed file does; a config.json is UTF-8",
                 path);
        return NULL;
    }
    replace_with_zero(content->data, "Infinity");
    replace_with_zero(content->data, "NaN");
    const char *end = content->data;
    cJSON *root = tpa_parse_json(content->data, content->length, &end);
    if (cJSON_IsObject(root))
        return root;
    size_t line = 1;
    for (const char *at = content->data; at < end; at++)
        line += *at == '\n';
    if (root)
        tpa_fail(error, "%s: not a JSON object, as a Hugging Face config.json is", path);
    else
        tpa_fail(error, "%s:%zu: not valid JSON", path, line);
    cJSON_Delete(root);
    return NULL;
}

cJSON *tpa_config_parse(const char *path, tpa_error *error)
{
    tpa_text content = {.arena = tpa_arena_new()};
    tpa_append_string(&content, "");
    cJSON *root = read_file(path, &content, error) ? parse_object(path, &content, error) : NULL;
    tpa_arena_free(content.arena);
    return root;
}

/* A cache has a folder for each revision that was fetched, and refs/main names the current one. */
static const char *current_snapshot(tpa_arena *arena, const char *cache, tpa_error *error)
{
    tpa_text main_revision = {.arena = arena};
    tpa_error no_main;
    read_file(tpa_format(arena, "%srefs/main", cache), &main_revision, &no_main);
    const char *current = tpa_text_string(&main_revision), *chosen = NULL;
    current = tpa_copy_string(arena, current, strcspn(current, " \r\n"));
    const char *folder = tpa_format(arena, "%ssnapshots/", cache);
    tpa_strings snapshots = {0};
    if (!tpa_list_folder(arena, folder, &snapshots, error))
        return NULL;
    TPA_EACH (snapshot, snapshots)
        if (snapshots.count == 1 || tpa_equal(*snapshot + strlen(folder), current))
            chosen = tpa_format(arena, "%s/config.json", *snapshot);
    if (!chosen)
        tpa_fail(error, "%s: refs/main names none of its %zu snapshots; give the folder of one", cache,
                 snapshots.count);
    return chosen;
}

const char *tpa_config_locate(tpa_arena *arena, const char *path, tpa_error *error)
{
    if (!tpa_is_folder(path))
        return tpa_format(arena, "%s", path);
    path = tpa_unwrap_folder(path);
    const char *folder = tpa_format(arena, "%s%s", path, tpa_ends_with(path, "/") ? "" : "/");
    const char *own = tpa_format(arena, "%sconfig.json", folder);
    struct stat status;
    bool is_cache =
        stat(tpa_stored_path(own), &status) != 0 && tpa_is_folder(tpa_format(arena, "%ssnapshots", folder));
    return is_cache ? current_snapshot(arena, folder, error) : own;
}
