/* The benchmark script: data/bench.py with the recorded inputs in it. All that comes from the trace is
 * written as Python strings and numbers, so that no name can become code. */
#include "inspect_state.h"

#include "tpa/base/assets.h"
#include "tpa/base/json_tree.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

enum {
    DEFAULT_CASES = 10, /* keeps a run of the script to seconds */
    MOST_ENCLOSING = 4, /* from cudnn_convolution up to conv2d is three */
    DEEPEST_LIST = 2,   /* the shapes of a list of tensors */
};

static const char placeholder[] = "CASES: dict[int, list[Record]] = {";

/* A JSON string is a Python string too. */
static void append_string(tpa_text *script, const char *string)
{
    tpa_text valid = {.arena = script->arena};
    tpa_append_utf8(&valid, string, strlen(string));
    tpa_append_json(script, tpa_text_string(&valid));
    tpa_release(valid.data);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_LIST
static void append_literal(tpa_text *script, const cJSON *value, int depth)
{
    if (cJSON_IsString(value)) {
        append_string(script, value->valuestring);
    } else if (cJSON_IsNumber(value) && isfinite(value->valuedouble)) {
        tpa_append_format(script, "%.17g", value->valuedouble);
    } else if (cJSON_IsArray(value) && depth < DEEPEST_LIST) {
        tpa_append_string(script, "[");
        for (const cJSON *item = value->child; item; item = item->next) {
            append_literal(script, item, depth + 1);
            tpa_append_string(script, item->next ? ", " : "");
        }
        tpa_append_string(script, "]");
    } else {
        tpa_append_string(script, "None");
    }
}

/* A line for each input, with those of its fields that say anything. */
static void append_inputs(tpa_text *script, const tpa_found *found, const tpa_input_set *set)
{
    static const char *const keys[] = {"type", "shape", "strides", "value"};
    cJSON *lists[] = {tpa_parse_kept(found, set->key.types), tpa_parse_kept(found, set->key.dims),
                      tpa_parse_kept(found, set->key.strides), tpa_parse_kept(found, set->key.values)};
    const cJSON *fields[TPA_COUNT(keys)];
    for (size_t i = 0; i < TPA_COUNT(keys); i++)
        fields[i] = cJSON_IsArray(lists[i]) ? lists[i]->child : NULL;
    while (fields[0] || fields[1]) {
        const char *separator = "";
        tpa_append_string(script, "            {");
        for (size_t i = 0; i < TPA_COUNT(keys); i++) {
            const cJSON *field = fields[i];
            fields[i] = field ? field->next : NULL;
            if (!field || (cJSON_IsArray(field) && !field->child) ||
                tpa_equal(cJSON_GetStringValue(field), ""))
                continue;
            tpa_append_format(script, "%s\"%s\": ", separator, keys[i]);
            append_literal(script, field, 0);
            separator = ", ";
        }
        tpa_append_string(script, "},\n");
    }
    for (size_t i = 0; i < TPA_COUNT(keys); i++)
        cJSON_Delete(lists[i]);
}

/* `set` is `own` or encloses it. */
static void append_call(tpa_text *script, const tpa_inspection *inspection, tpa_input_set *set,
                        const tpa_input_set *own)
{
    const tpa_found *found = &inspection->found;
    bool is_on_gpu = set->gpu_times.count > 0;
    tpa_integers *times = is_on_gpu ? &set->gpu_times : &set->cpu_times;
    tpa_append_string(script, "        {\"op\": ");
    append_string(script, tpa_kept_text(found, set->key.op));
    tpa_append_format(script, ", \"calls\": %zu, \"%s\": ", times->count, is_on_gpu ? "gpu_us" : "cpu_us");
    tpa_append_us(script, tpa_median(times->items, times->count));
    tpa_integers *attainable = &set->attainable_times;
    if (attainable->count) {
        tpa_append_string(script, ", \"attainable_us\": ");
        tpa_append_us(script, tpa_median(attainable->items, attainable->count));
    }
    if (set->part_kernels)
        tpa_append_format(script, ", \"part_kernels\": %" PRIu32, set->part_kernels);
    if (own->dtype != TPA_DTYPE_UNKNOWN)
        tpa_append_format(script, ", \"precision\": \"%s\"", tpa_dtype_name(own->dtype));
    tpa_append_string(script, ",\n         \"kernel\": ");
    append_string(script, tpa_short_name_of(inspection, tpa_kept_text(found, own->kernel)));
    tpa_append_string(script, ", \"inputs\": [\n");
    append_inputs(script, found, set);
    tpa_append_string(script, "        ]},\n");
}

/* The op and those around it, innermost first. False when none of them can be called. */
static bool append_case(tpa_text *script, tpa_inspection *inspection, tpa_input_set *own)
{
    tpa_found *found = &inspection->found;
    tpa_input_set *set = own;
    size_t calls = 0;
    for (int level = 0; set && level <= MOST_ENCLOSING; level++) {
        if (tpa_can_be_called(found, set)) {
            if (!calls++)
                tpa_append_format(script, "    %" PRIu32 ": [\n", own->number);
            append_call(script, inspection, set, own);
        }
        set = set->enclosing ? &found->inputs.items[set->enclosing - 1] : NULL;
    }
    tpa_append_string(script, calls ? "    ],\n" : "");
    return calls > 0;
}

static void fail_for_no_case(const tpa_inspection *inspection, void *const *heaviest_first, tpa_error *error)
{
    const tpa_found *found = &inspection->found;
    const tpa_input_set *heaviest = found->inputs.count ? heaviest_first[0] : NULL;
    if (heaviest && heaviest->key.dims)
        tpa_fail(error, "there is nothing to benchmark: %.200s is not an op that torch.ops can call",
                 tpa_kept_text(found, heaviest->key.op));
    else
        tpa_fail(error, "there are no inputs to rebuild: %s. %s", tpa_why_no_inputs(inspection),
                 inspection->has_config
                     ? "The config gives only the GEMMs of projections, in a forward pass of known size"
                     : "For a transformer's projections, --model-config gives them too");
}

const char *tpa_inspection_script(tpa_inspection *inspection, tpa_report *report, size_t most,
                                  tpa_error *error)
{
    tpa_found *found = &inspection->found;
    const char *template = tpa_asset("bench.py"), *place = strstr(template, placeholder);
    assert(place);
    place += strlen(placeholder);
    tpa_text script = {.arena = inspection->arena};
    tpa_append(&script, template, (size_t)(place - template));
    tpa_append_string(&script, "\n");

    void **order = TPA_HEAVIEST_FIRST(found->arena, found->inputs);
    size_t cases = 0, sets = 0, limit = most ? most : DEFAULT_CASES;
    int64_t covered = 0;
    for (size_t i = 0; i < found->inputs.count; i++) {
        tpa_input_set *set = order[i];
        sets += set->count > 0;
        if (set->number && cases < limit && append_case(&script, inspection, set)) {
            cases++;
            covered += set->time;
        }
    }
    if (!cases) {
        fail_for_no_case(inspection, order, error);
        return NULL;
    }
    tpa_append_string(&script, place);
    if (covered < found->time)
        TPA_NOTE(report, "The script has %zu of %zu sets of inputs, with %.0f%% of this time.%s", cases, sets,
                 floor(100 * (double)covered / (double)found->time),
                 cases == limit && cases < sets ? " --top N takes more." : "");
    return script.data;
}
