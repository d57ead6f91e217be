/* Failing closed: what a config says that is not understood withholds the floors that it could change. */
#include "config_fields.h"
#include "tpa/cost/parts.h"

#define PARTS(name) (1U << TPA_PART_##name)
enum {
    EXPERT_PARTS = PARTS(ROUTER) | PARTS(EXPERTS) | PARTS(SHARED_EXPERTS),
    MLP_PARTS = PARTS(GATE_UP_PROJ) | PARTS(ACTIVATION) | PARTS(DOWN_PROJ) | PARTS(OTHER_PROJ),
    MOST_NAMED_BYTES = 400, /* a note stays readable */
};

static uint32_t parts_changed_by(const tpa_config_fields *fields, const char *key)
{
    static const struct {
        const char *meaning;
        uint32_t parts;
    } topics[] = {
        {"of_attention",
         PARTS(QKV_PROJ) | PARTS(KV_CACHE) | PARTS(ATTENTION) | PARTS(LINEAR_ATTENTION) | PARTS(O_PROJ)},
        /* Experts that went unread take the place of what looks like an MLP. */
        {"of_experts", EXPERT_PARTS | MLP_PARTS},
        {"of_mlp", EXPERT_PARTS | MLP_PARTS},
        {"of_vocabulary", PARTS(EMBEDDING) | PARTS(LM_HEAD)},
    };
    uint32_t parts = 0;
    for (size_t i = 0; i < TPA_COUNT(topics); i++)
        parts |= tpa_config_matches(fields, topics[i].meaning, key) ? topics[i].parts : 0;
    return parts ? parts : PARTS(COUNT) - 1;
}

void tpa_config_doubt(tpa_config *config, const tpa_config_fields *fields, const char *key)
{
    const char *named = config->doubted_keys ? config->doubted_keys : "";
    if (config->doubted_parts == PARTS(COUNT) - 1 && strstr(named, key))
        return;
    config->doubted_parts |= parts_changed_by(fields, key);
    tpa_text quoted = {.arena = fields->arena};
    tpa_append_string(&quoted, "'");
    tpa_append_utf8(&quoted, key, strnlen(key, MOST_NAMED_BYTES));
    tpa_append_string(&quoted, "'");
    if (strstr(named, quoted.data) || tpa_ends_with(named, "more"))
        return;
    config->doubted_keys = strlen(named) > MOST_NAMED_BYTES
                               ? tpa_format(config->arena, "%s and more", named)
                               : tpa_format(config->arena, "%s%s%s", named, *named ? ", " : "", quoted.data);
}

/* Null, false, 0 and an empty list turn a feature off. */
static bool is_turned_on(const cJSON *value)
{
    if (cJSON_IsNumber(value))
        return cJSON_GetNumberValue(value) > 0;
    return cJSON_IsTrue(value) || value->child || *tpa_config_text(value);
}

void tpa_config_find_doubts(tpa_config *config, const tpa_config_fields *fields)
{
    bool has_linear_layer = false, has_experts = false;
    TPA_EACH (layer, config->layers) {
        has_linear_layer |= layer->is_linear;
        has_experts |= layer->has_experts;
    }
    const cJSON *linear_size = tpa_config_field(fields, "linear_key_size");
    if (has_linear_layer &&
        !(config->linear.value_heads && config->linear.value_size && config->linear.key_size))
        tpa_config_doubt(config, fields, "linear_attention");
    if (fields->family_settings)
        return;
    if (!has_linear_layer && linear_size)
        tpa_config_doubt(config, fields, linear_size->string);
    if (!has_experts && config->experts)
        tpa_config_doubt(config, fields, tpa_config_field(fields, "experts")->string);
    /* Only the activation tells whether the MLP has a gate. */
    if (!tpa_config_field(fields, "activation"))
        tpa_config_doubt(config, fields, "an MLP without hidden_act");
    for (const cJSON *value = fields->model->child; value; value = value->next)
        if (is_turned_on(value) && !tpa_config_knows(fields, value->string))
            tpa_config_doubt(config, fields, value->string);
}
