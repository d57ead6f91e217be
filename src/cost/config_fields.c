#include "config_fields.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_CONFIG_MIB = 16, /* per-module quantisation lists reach a few MiB; more is weights or a trace */
    MOST_SIZE = 1 << 30,  /* far above any vocabulary or window, and GEMMs of sizes stay finite */
};

static bool read_file(const char *path, tpa_text *content, tpa_error *error)
{
    FILE *file = fopen(path, "rb");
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

const cJSON *tpa_config_field(const tpa_config_fields *fields, const char *key)
{
    const cJSON *value = cJSON_GetObjectItem(fields->model, key);
    if (!value)
        value = cJSON_GetObjectItem(fields->root, key);
    return cJSON_IsNull(value) ? NULL : value;
}

const char *tpa_config_text(const cJSON *value)
{
    const char *text = cJSON_GetStringValue(value);
    return text ? text : "";
}

double tpa_config_size(tpa_config_fields *fields, double otherwise, const char *const *keys)
{
    for (; *keys; keys++) {
        const cJSON *value = tpa_config_field(fields, *keys);
        if (!value || cJSON_IsFalse(value))
            continue;
        double size = cJSON_GetNumberValue(value);
        bool is_size = size >= -1 && size <= MOST_SIZE && size == floor(size); /* -1 stands for "none" */
        if (is_size && size > 0)
            return size;
        if (!is_size && !fields->bad_key)
            fields->bad_key = *keys;
    }
    return otherwise;
}
