/* Reading the fields of a config, whose names differ from one model family to the next. */
#ifndef TPA_COST_CONFIG_FIELDS_H
#define TPA_COST_CONFIG_FIELDS_H

#include "tpa/base/json_tree.h"
#include "tpa/base/text.h"
#include "tpa/cost/config.h"

/* Where a numbered block of the checkpoint lies. Most blocks are whole layers. */
typedef struct {
    size_t layer;
    uint32_t matrices; /* a bit for each tpa_matrix */
} tpa_config_block;

/* A field is asked for by its meaning: a row of config_keys.csv, which lists its keys. */
typedef struct {
    tpa_arena *arena;
    const cJSON *root;
    const cJSON *model; /* the language model's object: the root, or one nested in it */
    TPA_VEC(struct tpa_meaning) meanings;
    cJSON *family_settings; /* by meaning; NULL for a family that is not listed */
    const char *bad_key;    /* the first size that held something else than a whole number in range */
    TPA_VEC(tpa_config_block) blocks;
    size_t *module_visits; /* so far, by all patterns of modules */
} tpa_config_fields;

#define TPA_MATRICES(name) (1U << TPA_MATRIX_##name)
enum {
    TPA_ATTENTION_MATRICES = TPA_MATRICES(LINEAR_INPUT) - 1,
    TPA_MIXER_MATRICES = TPA_MATRICES(MLP_UP) - 1,
    TPA_LAYER_MATRICES = TPA_MATRICES(COUNT) - 1,
    TPA_FEED_FORWARD_MATRICES = TPA_LAYER_MATRICES & ~TPA_MIXER_MATRICES,
};

/* The JSON object in the file, which the caller frees with cJSON_Delete. NULL on failure. */
cJSON *tpa_config_parse(const char *path, tpa_error *error);

/* Borrows `root`. */
tpa_config_fields tpa_config_fields_of(const cJSON *root);
void tpa_config_fields_free(tpa_config_fields *fields);
/* From the language model's object, else the root, else the family. NULL when absent or null. */
const cJSON *tpa_config_field(const tpa_config_fields *fields, const char *meaning);
/* "" when the value is not text. */
const char *tpa_config_text(const cJSON *value);
/* The size under the first of the keys that has one above 0, else `otherwise`. */
double tpa_config_size(tpa_config_fields *fields, const char *meaning, double otherwise);
bool tpa_config_flag(const tpa_config_fields *fields, const char *meaning, bool otherwise);
/* Whether the name fits one of the meaning's patterns. */
bool tpa_config_matches(const tpa_config_fields *fields, const char *meaning, const char *name);
/* Whether the key has a meaning, or is known to change no shape. */
bool tpa_config_knows(const tpa_config_fields *fields, const char *key);

/* Withholds the costs of all parts that the key could change, to judge by its name. */
void tpa_config_doubt(tpa_config *config, const tpa_config_fields *fields, const char *key);
/* Doubts the keys of an unlisted family that are not understood, and sizes that no layer explains. */
void tpa_config_find_doubts(tpa_config *config, const tpa_config_fields *fields);

/* The width of an MLP or an expert that has no key of its own. */
double tpa_config_width(const tpa_config *config, tpa_config_fields *fields);
/* Fills in the layers and the fields' blocks, once the model's own sizes are known. */
void tpa_config_read_layers(tpa_config *config, tpa_config_fields *fields, size_t count);
/* Fills in the precisions. `modelopt` is the content of hf_quant_config.json, or NULL. */
void tpa_config_read_precisions(tpa_config *config, const tpa_config_fields *fields, const cJSON *modelopt);
/* Sets the precision of the modules that a quantised checkpoint's name, glob or "re:" pattern stands for. */
void tpa_config_set_precision(tpa_config *config, const tpa_config_fields *fields, const char *modules,
                              tpa_precision precision);

#endif
