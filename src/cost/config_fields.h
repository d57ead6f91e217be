/* Reading the fields of a config, whose names differ from one model family to the next. */
#ifndef TPA_COST_CONFIG_FIELDS_H
#define TPA_COST_CONFIG_FIELDS_H

#include "tpa/base/json_tree.h"
#include "tpa/base/text.h"
#include "tpa/cost/config.h"

typedef struct {
    const cJSON *root;
    const cJSON *model;  /* the language model's object: the root, or one nested in it */
    const char *bad_key; /* the first size that held something else than a whole number in range */
} tpa_config_fields;

/* The JSON object in the file, which the caller frees with cJSON_Delete. NULL on failure. */
cJSON *tpa_config_parse(const char *path, tpa_error *error);
/* The key's value in the language model's object, else in the root. NULL when absent or null. */
const cJSON *tpa_config_field(const tpa_config_fields *fields, const char *key);
/* "" when the value is not text. */
const char *tpa_config_text(const cJSON *value);
/* The size under the first of the keys that has one above 0, else `otherwise`. The list ends with NULL. */
double tpa_config_size(tpa_config_fields *fields, double otherwise, const char *const *keys);
#define TPA_CONFIG_SIZE(fields, otherwise, ...) \
    tpa_config_size(fields, otherwise, (const char *const[]){__VA_ARGS__, NULL})

/* Fills in the layers, once the sizes are known. */
void tpa_config_read_layers(tpa_config *config, tpa_config_fields *fields, size_t count);
/* Fills in the precisions. `modelopt` is the content of hf_quant_config.json, or NULL. */
void tpa_config_read_precisions(tpa_config *config, const tpa_config_fields *fields, const cJSON *modelopt);

#endif
