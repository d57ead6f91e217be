/* A config's fields by their meaning, through config_keys.csv and config_families.csv. */
#include "config_fields.h"

#include "tpa/base/assets.h"
#include "tpa/rules/csv.h"

#include <assert.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_SIZE = 1 << 30 }; /* far above any vocabulary or window, and GEMMs of sizes stay finite */

typedef struct tpa_meaning {
    const char *name;
    tpa_strings keys;
} tpa_meaning;

static tpa_csv built_in_table(tpa_arena *arena, const char *file, const char *const *columns, size_t count)
{
    tpa_csv_format format = {columns, count, {1, 2}, .free_text_column = -1, .header_hint = ""};
    tpa_csv csv = {0};
    tpa_error error;
    tpa_csv_parse(arena, tpa_asset(file), file, &format, &csv, &error);
    assert(csv.rows.count);
    return csv;
}

static void add_words(tpa_arena *arena, tpa_strings *words, const char *text)
{
    for (const char *at = text; *(at += strspn(at, " ")); at += strcspn(at, " "))
        TPA_PUSH(arena, *words, tpa_copy_string(arena, at, strcspn(at, " ")));
}

static void load_meanings(tpa_config_fields *fields)
{
    static const char *const columns[] = {"meaning", "names"};
    tpa_csv csv = built_in_table(fields->arena, "config_keys.csv", columns, TPA_COUNT(columns));
    TPA_EACH (row, csv.rows) {
        if (!fields->meanings.count || !tpa_equal(TPA_LAST(fields->meanings).name, row->cells[0]))
            TPA_PUSH(fields->arena, fields->meanings, (tpa_meaning){row->cells[0]});
        add_words(fields->arena, &TPA_LAST(fields->meanings).keys, row->cells[1]);
    }
}

static tpa_strings keys_of(const tpa_config_fields *fields, const char *meaning)
{
    /* The first letter rules out most, which counts where a checkpoint lists each matrix of each expert. */
    TPA_EACH (known, fields->meanings)
        if (*known->name == *meaning && tpa_equal(known->name, meaning))
            return known->keys;
    assert(!"a meaning is missing from config_keys.csv");
    return (tpa_strings){0};
}

static void load_family(tpa_config_fields *fields)
{
    static const char *const columns[] = {"model_types", "settings", "nested_settings"};
    tpa_csv csv = built_in_table(fields->arena, "config_families.csv", columns, TPA_COUNT(columns));
    const char *type = tpa_config_text(tpa_config_field(fields, "model_type"));
    TPA_EACH (row, csv.rows) {
        tpa_strings types = {0}, settings = {0};
        add_words(fields->arena, &types, row->cells[0]);
        if (!tpa_has_string(&types, type))
            continue;
        add_words(fields->arena, &settings, row->cells[1]);
        add_words(fields->arena, &settings, fields->model != fields->root ? row->cells[2] : "");
        fields->family_settings = cJSON_CreateObject();
        TPA_EACH (setting, settings) {
            size_t length = strcspn(*setting, "=");
            cJSON_AddNumberToObject(fields->family_settings, tpa_copy_string(fields->arena, *setting, length),
                                    strtod(*setting + length + 1, NULL));
        }
        return;
    }
}

/* A multimodal model keeps its language model's sizes in an object of their own. */
static const cJSON *language_model_in(const cJSON *object, tpa_strings keys)
{
    TPA_EACH (key, keys) {
        const cJSON *nested = cJSON_GetObjectItem(object, *key);
        if (cJSON_IsObject(nested))
            return language_model_in(nested, keys);
    }
    return object;
}

tpa_config_fields tpa_config_fields_of(const cJSON *root)
{
    tpa_config_fields fields = {tpa_arena_new(), root};
    fields.module_visits = TPA_NEW(fields.arena, size_t, 1);
    load_meanings(&fields);
    fields.model = language_model_in(root, keys_of(&fields, "language_model"));
    load_family(&fields);
    return fields;
}

void tpa_config_fields_free(tpa_config_fields *fields)
{
    cJSON_Delete(fields->family_settings);
    tpa_arena_free(fields->arena);
}

static const cJSON *value_under(const tpa_config_fields *fields, const char *key)
{
    const char *dot = strchr(key, '.');
    if (dot)
        return cJSON_GetObjectItem(
            value_under(fields, tpa_copy_string(fields->arena, key, (size_t)(dot - key))), dot + 1);
    const cJSON *value = cJSON_GetObjectItem(fields->model, key);
    return value ? value : cJSON_GetObjectItem(fields->root, key);
}

const cJSON *tpa_config_field(const tpa_config_fields *fields, const char *meaning)
{
    bool is_null = false;
    tpa_strings keys = keys_of(fields, meaning);
    TPA_EACH (key, keys) {
        const cJSON *value = value_under(fields, *key);
        if (value && !cJSON_IsNull(value))
            return value;
        is_null |= value != NULL;
    }
    return is_null ? NULL : cJSON_GetObjectItem(fields->family_settings, meaning);
}

const char *tpa_config_text(const cJSON *value)
{
    const char *text = cJSON_GetStringValue(value);
    return text ? text : "";
}

/* Some families repeat a size once for each layer. */
static double number_or_repeated(const cJSON *value)
{
    if (!cJSON_IsArray(value))
        return cJSON_GetNumberValue(value);
    for (const cJSON *item = value->child; item; item = item->next)
        if (cJSON_GetNumberValue(item) != cJSON_GetNumberValue(value->child))
            return NAN;
    return cJSON_GetNumberValue(value->child);
}

double tpa_config_size(tpa_config_fields *fields, const char *meaning, double otherwise)
{
    bool is_stated = false;
    tpa_strings keys = keys_of(fields, meaning);
    TPA_EACH (key, keys) {
        const cJSON *value = value_under(fields, *key);
        is_stated |= value != NULL;
        if (!value || cJSON_IsNull(value) || cJSON_IsFalse(value))
            continue;
        double size = number_or_repeated(value);
        bool is_size = size >= -1 && size <= MOST_SIZE && size == floor(size); /* -1 stands for "none" */
        if (is_size && size > 0)
            return size;
        if (!is_size && !fields->bad_key)
            fields->bad_key = *key;
    }
    const cJSON *setting = is_stated ? NULL : cJSON_GetObjectItem(fields->family_settings, meaning);
    return setting ? cJSON_GetNumberValue(setting) : otherwise;
}

bool tpa_config_flag(const tpa_config_fields *fields, const char *meaning, bool otherwise)
{
    const cJSON *value = tpa_config_field(fields, meaning);
    return value ? cJSON_IsTrue(value) || cJSON_GetNumberValue(value) > 0 : otherwise;
}

bool tpa_config_matches(const tpa_config_fields *fields, const char *meaning, const char *name)
{
    tpa_strings patterns = keys_of(fields, meaning);
    TPA_EACH (pattern, patterns)
        if ((strchr(*pattern, '*') ? fnmatch(*pattern, name, FNM_CASEFOLD) : strcasecmp(*pattern, name)) == 0)
            return true;
    return false;
}

bool tpa_config_knows(const tpa_config_fields *fields, const char *key)
{
    /* The meanings from "harmless" on list patterns, and not keys. */
    for (const tpa_meaning *known = fields->meanings.items; !tpa_equal(known->name, "harmless"); known++)
        if (tpa_config_matches(fields, known->name, key))
            return true;
    return tpa_config_matches(fields, "harmless", key);
}
