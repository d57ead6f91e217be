/* A config's sizes. */
#include "config_fields.h"

#include "tpa/read/members.h"
#include <math.h>
#include <sys/stat.h>

enum { MOST_LAYERS = 4096 }; /* the deepest published models have under 200 */

static void read_attention(tpa_config *config, tpa_config_fields *fields)
{
    bool shares_one_head = tpa_config_flag(fields, "shares_one_head", false) &&
                           !tpa_config_flag(fields, "has_head_groups", false);
    config->heads = tpa_config_size(fields, "heads", 0);
    config->kv_heads = shares_one_head ? 1 : tpa_config_size(fields, "kv_heads", config->heads);
    config->gates_attention = tpa_config_flag(fields, "gates_attention", false);
    config->caches_one_vector = tpa_config_flag(fields, "caches_one_vector", false);
    config->q_rank = tpa_config_size(fields, "q_rank", 0);
    config->kv_rank = tpa_config_size(fields, "kv_rank", 0);
    config->rope_size = config->kv_rank ? tpa_config_size(fields, "rope_size", 0) : 0;
    config->o_rank = tpa_config_size(fields, "o_rank", 0);
    config->o_groups = tpa_config_size(fields, "o_groups", 1);
    config->index_heads = tpa_config_size(fields, "index_heads", 0);
    config->index_size = tpa_config_size(fields, "index_size", 0);
    /* Mamba-2 has the shape of linear attention: its groups are key heads, and its state size is theirs. */
    config->linear.key_heads = tpa_config_size(fields, "linear_key_heads", 0);
    config->linear.key_size = tpa_config_size(fields, "linear_key_size", 0);
    config->linear.value_heads = tpa_config_size(fields, "linear_value_heads", 0);
    config->linear.value_size = tpa_config_size(fields, "linear_value_size", 0);
}

static void read_experts(tpa_config *config, tpa_config_fields *fields)
{
    double experts = tpa_config_size(fields, "experts", 0), width = tpa_config_width(config, fields);
    if (experts <= 1)
        return;
    config->experts = experts;
    config->active_experts = tpa_config_size(fields, "active_experts", 0);
    config->expert_width = tpa_config_size(fields, "expert_width", width);
    config->expert_inputs = tpa_config_size(fields, "expert_inputs", config->hidden);
    double shared = tpa_config_size(fields, "shared_experts", 0) * config->expert_width;
    config->shared_width = tpa_config_size(fields, "shared_width",
                                           tpa_config_flag(fields, "mlp_is_shared", false) ? width : shared);
}

static double count_blocks(tpa_config_fields *fields)
{
    double listed = fmax((double)strlen(tpa_config_text(tpa_config_field(fields, "block_pattern"))),
                         cJSON_GetArraySize(tpa_config_field(fields, "layer_types")));
    return tpa_config_size(fields, "layers", listed);
}

static const char *missing_key(const tpa_config *config, double layers)
{
    if (!config->hidden)
        return "hidden_size";
    if (!layers)
        return "num_hidden_layers";
    if (!config->heads)
        return "num_attention_heads";
    if (!config->vocabulary)
        return "vocab_size";
    return config->experts && !config->active_experts ? "num_experts_per_tok" : NULL;
}

static bool read_sizes(tpa_config *config, tpa_config_fields *fields, tpa_error *error)
{
    double layers = count_blocks(fields);
    config->model_type =
        tpa_format(config->arena, "%s", tpa_config_text(tpa_config_field(fields, "model_type")));
    config->hidden = tpa_config_size(fields, "hidden", 0);
    config->vocabulary = tpa_config_size(fields, "vocabulary", 0);
    config->ties_embeddings = tpa_config_flag(fields, "ties_embeddings", true);
    config->layer_embeddings = layers * tpa_config_size(fields, "layer_embedding", 0) *
                               tpa_config_size(fields, "layer_vocabulary", config->vocabulary);
    /* No key says so. SiLU comes with a gate, and GELU does where it is called GeGLU. */
    const char *activation = tpa_config_text(tpa_config_field(fields, "activation"));
    config->gates_mlp =
        tpa_config_flag(fields, "gates_mlp", TPA_CONTAINS(activation, "silu", "swish", "glu"));
    read_attention(config, fields);
    read_experts(config, fields);
    if (layers > MOST_LAYERS)
        return tpa_fail(error, "has %.0f layers, and the limit is %d", layers, MOST_LAYERS);
    if (!missing_key(config, layers))
        tpa_config_read_layers(config, fields, (size_t)layers);
    if (fields->bad_key)
        return tpa_fail(error, "%s must be a positive whole number, without quotes", fields->bad_key);
    if (missing_key(config, layers))
        return tpa_fail(error, "has no %s; give the Hugging Face config.json of a language model",
                        missing_key(config, layers));
    if (!config->layers.count)
        return tpa_fail(error, "has no layer with attention");
    if (config->active_experts > config->experts)
        return tpa_fail(error, "routes each token to %.0f experts, but has only %.0f", config->active_experts,
                        config->experts);
    /* An odd size here must not refuse the language model. */
    config->tower.layers = fmin(tpa_config_size(fields, "tower_layers", 0), MOST_LAYERS);
    config->tower.hidden = tpa_config_size(fields, "tower_hidden", 0);
    tpa_config_find_doubts(config, fields);
    return true;
}

/* NVIDIA's ModelOpt describes its quantisation in a file of its own. */
static bool read_precisions(tpa_config *config, const tpa_config_fields *fields, tpa_error *error)
{
    const char *slash = strrchr(config->path, '/');
    int folder_length = slash ? (int)(slash + 1 - config->path) : 0;
    const char *path = tpa_format(config->arena, "%.*shf_quant_config.json", folder_length, config->path);
    struct stat status;
    cJSON *modelopt = NULL;
    if (tpa_is_archived(path) || stat(path, &status) == 0) {
        modelopt = tpa_config_parse(path, error);
        if (!modelopt)
            return false;
    }
    tpa_config_read_precisions(config, fields, modelopt);
    cJSON_Delete(modelopt);
    return true;
}

tpa_config *tpa_config_load(const char *path, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_config *config = TPA_NEW(arena, tpa_config, 1);
    *config = (tpa_config){.arena = arena, .path = tpa_config_locate(arena, path, error)};
    cJSON *root = config->path ? tpa_config_parse(config->path, error) : NULL;
    tpa_config_fields fields = tpa_config_fields_of(root);
    bool read = root && (read_sizes(config, &fields, error) || tpa_fail_in(error, "%s", config->path)) &&
                read_precisions(config, &fields, error);
    tpa_config_fields_free(&fields);
    cJSON_Delete(root);
    if (read)
        return config;
    tpa_config_free(config);
    return NULL;
}

const tpa_config *tpa_config_of_text(tpa_arena *arena, const char *name, const char *text, tpa_error *error)
{
    tpa_config *config = TPA_NEW(arena, tpa_config, 1);
    *config = (tpa_config){.arena = arena, .path = name};
    cJSON *root = tpa_parse_json(text, strlen(text), NULL);
    tpa_config_fields fields = tpa_config_fields_of(root);
    bool read = read_sizes(config, &fields, error);
    if (read)
        tpa_config_read_precisions(config, &fields, NULL);
    tpa_config_fields_free(&fields);
    cJSON_Delete(root);
    return read ? config : NULL;
}

void tpa_config_free(tpa_config *config)
{
    if (config)
        tpa_arena_free(config->arena);
}
