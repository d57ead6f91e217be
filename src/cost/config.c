/* A config's sizes. */
#include "config_fields.h"

#include <math.h>
#include <sys/stat.h>

enum {
    MOST_LAYERS = 4096,   /* the deepest published models have under 200 */
    USUAL_MLP_FACTOR = 4, /* a config that gives no MLP width means this many times the hidden size */
};

/* A multimodal model keeps its language model's sizes in an object of their own. */
static const cJSON *language_model_in(const cJSON *object)
{
    static const char *const keys[] = {"text_config", "llm_config", "language_config", "thinker_config"};
    for (size_t i = 0; i < TPA_COUNT(keys); i++) {
        const cJSON *nested = cJSON_GetObjectItem(object, keys[i]);
        if (cJSON_IsObject(nested))
            return language_model_in(nested);
    }
    return object;
}

static void read_attention(tpa_config *config, tpa_config_fields *fields, const char *type)
{
    bool shares_one_head = cJSON_IsTrue(tpa_config_field(fields, "multi_query")) &&
                           !cJSON_IsTrue(tpa_config_field(fields, "new_decoder_architecture"));
    config->kv_heads = TPA_CONFIG_SIZE(fields, config->heads, "num_key_value_heads", "num_kv_heads",
                                       "multi_query_group_num");
    if (shares_one_head)
        config->kv_heads = 1;
    config->head_size = TPA_CONFIG_SIZE(fields, floor(config->hidden / config->heads), "head_dim",
                                        "attention_head_dim", "kv_channels");
    config->kv_rank = TPA_CONFIG_SIZE(fields, 0, "kv_lora_rank");
    if (config->kv_rank) {
        config->q_rank = TPA_CONFIG_SIZE(fields, 0, "q_lora_rank");
        config->rope_size = TPA_CONFIG_SIZE(fields, 0, "qk_rope_head_dim");
        config->head_size =
            TPA_CONFIG_SIZE(fields, config->head_size, "qk_nope_head_dim") + config->rope_size;
    }
    config->value_size = TPA_CONFIG_SIZE(fields, config->head_size, "v_head_dim");
    config->gates_attention =
        cJSON_IsTrue(tpa_config_field(fields, "attn_output_gate")) || tpa_equal(type, "qwen3_next");
    if (!cJSON_IsFalse(tpa_config_field(fields, "use_sliding_window")))
        config->window = TPA_CONFIG_SIZE(fields, 0, "sliding_window", "attention_chunk_size");
}

/* Mamba-2 has the shape of linear attention: its groups are key heads, and its state size is theirs. */
static void read_linear_attention(tpa_config *config, tpa_config_fields *fields)
{
    config->linear.key_heads =
        TPA_CONFIG_SIZE(fields, 0, "linear_num_key_heads", "mamba_n_groups", "n_groups");
    config->linear.key_size =
        TPA_CONFIG_SIZE(fields, 0, "linear_key_head_dim", "mamba_d_state", "ssm_state_size");
    config->linear.value_heads =
        TPA_CONFIG_SIZE(fields, 0, "linear_num_value_heads", "mamba_n_heads", "mamba_num_heads");
    config->linear.value_size =
        TPA_CONFIG_SIZE(fields, 0, "linear_value_head_dim", "mamba_d_head", "mamba_head_dim");
}

/* No field says so. SiLU always comes with a gate, GELU only in Gemma and where it is called GeGLU. */
static bool has_gated_mlp(const tpa_config_fields *fields, const char *type)
{
    static const char *const keys[] = {"mlp_hidden_act", "hidden_act", "hidden_activation",
                                       "activation_function", "activation"};
    if (TPA_CONTAINS(type, "gemma", "llama", "mistral", "qwen", "glm"))
        return true;
    for (size_t i = 0; i < TPA_COUNT(keys); i++)
        if (tpa_config_field(fields, keys[i]))
            return TPA_CONTAINS(tpa_config_text(tpa_config_field(fields, keys[i])), "silu", "swish", "glu");
    return false;
}

static void read_mlp(tpa_config *config, tpa_config_fields *fields, const char *type)
{
    config->gates_mlp = has_gated_mlp(fields, type);
    double width = TPA_CONFIG_SIZE(fields, USUAL_MLP_FACTOR * config->hidden, "intermediate_size",
                                   "ffn_hidden_size", "ffn_dim", "n_inner");
    config->mlp_width = TPA_CONFIG_SIZE(fields, width, "intermediate_size_mlp");
    double experts =
        TPA_CONFIG_SIZE(fields, 0, "num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts");
    if (experts <= 1)
        return;
    config->experts = experts;
    config->active_experts = TPA_CONFIG_SIZE(fields, 0, "num_experts_per_tok", "experts_per_token",
                                             "num_experts_per_token", "moe_k", "moe_top_k");
    config->expert_width = TPA_CONFIG_SIZE(fields, width, "moe_intermediate_size");
    double implied_shared = tpa_starts_with(type, "llama4") ? 1 : 0;
    double shared = TPA_CONFIG_SIZE(fields, implied_shared, "n_shared_experts", "num_shared_experts",
                                    "moe_num_shared_experts");
    config->shared_width =
        TPA_CONFIG_SIZE(fields, shared * config->expert_width, "shared_expert_intermediate_size",
                        "shared_intermediate_size", "moe_shared_expert_intermediate_size");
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
    const char *type = tpa_config_text(tpa_config_field(fields, "model_type"));
    double layers = TPA_CONFIG_SIZE(fields, 0, "num_hidden_layers", "n_layer", "n_layers", "num_layers");
    config->hidden = TPA_CONFIG_SIZE(fields, 0, "hidden_size", "n_embd", "d_model");
    config->heads = TPA_CONFIG_SIZE(fields, 0, "num_attention_heads", "n_head", "n_heads");
    config->vocabulary = TPA_CONFIG_SIZE(fields, 0, "vocab_size", "padded_vocab_size");
    config->ties_embeddings = !cJSON_IsFalse(tpa_config_field(fields, "tie_word_embeddings"));
    if (config->heads)
        read_attention(config, fields, type);
    read_linear_attention(config, fields);
    read_mlp(config, fields, type);
    if (layers > MOST_LAYERS)
        return tpa_fail(error, "has %.0f layers, and the limit is %d", layers, MOST_LAYERS);
    tpa_config_read_layers(config, fields, (size_t)layers);
    if (fields->bad_key)
        return tpa_fail(error, "%s must be a positive whole number, without quotes", fields->bad_key);
    if (missing_key(config, layers))
        return tpa_fail(error, "has no %s; give the Hugging Face config.json of a language model",
                        missing_key(config, layers));
    if (config->active_experts > config->experts)
        return tpa_fail(error, "routes each token to %.0f experts, but has only %.0f", config->active_experts,
                        config->experts);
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
    if (stat(path, &status) == 0) {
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
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    const char *file = tpa_ends_with(path, "/") ? "config.json" : "/config.json";
    *config = (tpa_config){.arena = arena, .path = tpa_format(arena, "%s%s", path, is_folder ? file : "")};
    cJSON *root = tpa_config_parse(config->path, error);
    tpa_config_fields fields = {root, language_model_in(root), NULL};
    bool read = root && (read_sizes(config, &fields, error) || tpa_fail_in(error, "%s", config->path)) &&
                read_precisions(config, &fields, error);
    cJSON_Delete(root);
    if (read)
        return config;
    tpa_config_free(config);
    return NULL;
}

void tpa_config_free(tpa_config *config)
{
    if (config)
        tpa_arena_free(config->arena);
}
