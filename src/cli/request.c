#include "request.h"

#include "tpa/cost/parts.h"
#include "tpa/gather/run.h"

#include <inttypes.h>
#include <zlib.h>

static const char *number_text(tpa_arena *arena, given_integer number)
{
    return number.given ? tpa_format(arena, "%" PRId64, number.value) : NULL;
}

static const char *ranges_text(tpa_arena *arena, const given_ranges *given)
{
    tpa_text text = {.arena = arena};
    TPA_EACH (range, given->ranges) {
        tpa_append_item(&text, ",", tpa_format(arena, "%" PRId64, range->first));
        if (range->last != range->first)
            tpa_append_format(&text, "-%" PRId64, range->last);
    }
    return given->word ? given->word : text.data;
}

static void record_filters(const arguments *args, tpa_report *report)
{
    tpa_arena *arena = report->arena;
    const tpa_setting filters[] = {
        {"step", ranges_text(arena, &args->step)},
        {"annotation", args->annotation},
        {"instance", number_text(arena, args->instance)},
        {"phase", args->phase},
        {"rank", ranges_text(arena, &args->rank)},
        {"device", number_text(arena, args->device)},
        {"stream", number_text(arena, args->stream)},
        {"match", args->match},
        {"time", args->time},
    };
    for (size_t i = 0; i < TPA_COUNT(filters); i++)
        tpa_report_set(report, &report->selection, filters[i].key, filters[i].value);
}

void record_request(const arguments *args, tpa_report *report)
{
    report->inputs.count = 0;
    TPA_EACH (operand, args->operands)
        TPA_PUSH(report->arena, report->inputs, tpa_report_text(report, *operand));
    record_filters(args, report);
}

static void record_digest(tpa_report *report, const char *option_name, tpa_digest digest)
{
    if (digest.user)
        tpa_report_set(report, &report->own_rules, option_name,
                       tpa_format(report->arena, "%08" PRIx32, digest.user));
    if (digest.built_in)
        tpa_report_set(report, &report->built_in_rules, option_name,
                       tpa_format(report->arena, "%08" PRIx32, digest.built_in));
}

static tpa_digest traits_digest(const tpa_traits *traits)
{
    tpa_digest digest = {0};
    for (size_t i = 0; i < tpa_traits_count(traits); i++) {
        tpa_trait_rule rule = tpa_traits_rule(traits, i);
        uint32_t *sum = rule.is_built_in ? &digest.built_in : &digest.user;
        const char *fields[] = {rule.subject, rule.trait, rule.label, rule.pattern};
        for (size_t field = 0; field < TPA_COUNT(fields); field++)
            if (fields[field])
                *sum = (uint32_t)crc32_z(*sum, (const Bytef *)fields[field], strlen(fields[field]) + 1);
    }
    return digest;
}

/* Of the sizes that decide a model's work, so that neither the file's place nor its layout counts. */
static tpa_digest config_digest(tpa_arena *arena, const tpa_config *config)
{
    const char *sizes = tpa_format(arena, "%zu %.0f %.0f %.0f %.0f %.0f", config->layers.count,
                                   config->hidden, config->heads, config->kv_heads,
                                   tpa_config_parameters(config, false), tpa_config_parameters(config, true));
    return (tpa_digest){.user = (uint32_t)crc32_z(0, (const Bytef *)sizes, strlen(sizes))};
}

tpa_report *describe_request(const arguments *args, const setup *s)
{
    tpa_report *asked = tpa_report_new("analyze", tpa_summary_schema());
    record_filters(args, asked);
    const tpa_setting values[] = {
        {"step-marker", args->step_marker},
        {"gpu-model", s->link.gpu ? s->link.gpu->id : NULL},
        {"dtype", args->dtype ? tpa_dtype_name(s->link.dtype) : NULL},
        {"tp", number_text(asked->arena, s->side.tp)},
        {"batch-tokens", number_text(asked->arena, args->batch_tokens)},
        {"context-length", number_text(asked->arena, args->context_length)},
        {"parameters",
         args->parameters.given ? tpa_format(asked->arena, "%.0f", args->parameters.value) : NULL},
    };
    for (size_t i = 0; i < TPA_COUNT(values); i++)
        tpa_report_set(asked, &asked->own_rules, values[i].key, values[i].value);
    tpa_report_set(asked, &asked->built_in_rules, "method", TPA_METHOD);
    record_digest(asked, "categories", tpa_rules_digest(s->rules));
    record_digest(asked, "datasheet", tpa_datasheet_digest(s->datasheet));
    record_digest(asked, "traits", traits_digest(s->traits));
    record_digest(asked, "formulas", tpa_user_formulas_digest(s->formulas));
    if (s->config)
        record_digest(asked, "model-config", config_digest(asked->arena, s->config));
    return asked;
}

static const char *first_lacking(const tpa_settings *asked, const tpa_settings *saved)
{
    TPA_EACH (setting, *asked)
        if (!tpa_equal(setting->key, "rank") &&
            !tpa_equal(setting->value, tpa_find_setting(saved, setting->key)))
            return setting->key;
    return NULL;
}

const char *option_needing_trace(const setup *s, const tpa_report *asked, const tpa_report *saved)
{
    if (s->captures)
        return "capture";
    const char *filter = first_lacking(&asked->selection, &saved->selection);
    return filter ? filter : first_lacking(&asked->own_rules, &saved->own_rules);
}
