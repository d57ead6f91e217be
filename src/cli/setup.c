#include "setup.h"

#include "console.h"
#include "detailed_pass.h"

#include "tpa/link/option_use.h"
#include "tpa/read/importer.h"
#include "tpa/rules/curves.h"

#include <inttypes.h>

enum { DEFAULT_DETAILS = 3 };

static tpa_file_content load(const arguments *args, tpa_input input, tpa_outline *outline, tpa_dumps *dumps,
                             tpa_error *error)
{
    progress_part part = {0};
    tpa_read_options reading = read_options(args, &part);
    reading.offsets = outline != NULL;
    reading.outline = outline;
    double began = seconds_now();
    tpa_source *source = tpa_source_open(input, &reading, error);
    tpa_dump *dump = source && dumps ? tpa_read_dump(dumps, source) : NULL;
    if (dump)
        tpa_source_close(source);
    tpa_recording *recording = source && !dump ? tpa_import_source(input, source, error) : NULL;
    /* These two copy the file's own events. */
    if (recording && !(args->command->bit & (FOR_MERGE | FOR_SLICE)))
        add_detailed_pass(recording, input.path, args->pool);
    if (recording && args->verbose)
        say("%s: %" PRId64 " events in %.3f s", input.path, recording->event_count, seconds_now() - began);
    return (tpa_file_content){recording, .dump = dump};
}

tpa_file_content load_content(const arguments *args, tpa_input input, tpa_dumps *dumps, tpa_error *error)
{
    return load(args, input, NULL, dumps, error);
}

tpa_recording *load_outlined(const arguments *args, tpa_input input, tpa_outline *outline, tpa_error *error)
{
    return load(args, input, outline, NULL, error).recording;
}

tpa_recording *load_recording(const arguments *args, tpa_input input, tpa_error *error)
{
    return load_outlined(args, input, NULL, error);
}

static bool load_captures(const arguments *args, const tpa_strings *paths, setup *s, tpa_error *error)
{
    tpa_run_files list = {0};
    if (!tpa_list_files(args->arena, paths, &list, error))
        return false;
    expect_bytes(list.bytes);
    s->link.captures = s->captures = tpa_captures_new();
    bool found = false;
    TPA_EACH (file, list.files) {
        tpa_recording *recording = load_recording(args, input_of(file->path), error);
        if (recording ? !tpa_captures_add(s->captures, recording, &s->link, error)
                      : !file->from_folder || error->code == TPA_ERROR_OTHER)
            return false;
        found |= recording != NULL;
    }
    return found;
}

static bool choose_selection(const arguments *args, setup *s, tpa_error *error)
{
    if (args->match && !(s->match = tpa_regex_new(args->match, error)))
        return tpa_fail_in(error, "--match");
    s->link.selection = (tpa_selection){.has_steps = args->step.given,

                                        .annotation = args->annotation,
                                        .has_instance = args->instance.given,
                                        .instance = args->instance.value,
                                        .has_device = args->device.given,
                                        .device = args->device.value,
                                        .has_stream = args->stream.given,
                                        .stream = args->stream.value,
                                        .match = s->match,
                                        .phase = tpa_phase_named(args->phase)};
    TPA_EACH (range, args->step.ranges)
        TPA_PUSH(args->arena, s->link.selection.steps, (tpa_step_range){range->first, range->last});
    s->step_choice.is_wanted = args->step.word != NULL;
    s->step_choice.kind = tpa_equal(args->step.word, "slowest") ? TPA_SLOWEST_STEP : TPA_TYPICAL_STEP;
    return true;
}

static bool load_rules(const arguments *args, setup *s, tpa_error *error)
{
    s->link.rules = s->rules = tpa_rules_load_all(args->categories, error);
    if (!s->rules)
        return false;
    s->link.datasheet = s->datasheet = load_datasheet(args, error);
    if (!s->datasheet)
        return false;
    s->link.traits = s->traits = tpa_traits_load(&args->traits, args->step_marker, error);
    if (!s->traits)
        return false;
    s->link.formulas = s->formulas = tpa_user_formulas_load(args->formulas, error);
    return s->formulas != NULL;
}

tpa_config *load_config(const char *path, tpa_error *error)
{
    return tpa_open_input_archive(path, error) ? tpa_config_load(path, error) : NULL;
}

tpa_datasheet *load_datasheet(const arguments *args, tpa_error *error)
{
    tpa_datasheet *sheet = tpa_datasheet_load_all(args->datasheets, error);
    if (sheet && !tpa_datasheet_add_curves(sheet, args->curves, error)) {
        tpa_datasheet_free(sheet);
        return NULL;
    }
    if (sheet && !args->quiet) {
        tpa_strings remarks = tpa_datasheet_remarks(sheet);
        TPA_EACH (remark, remarks)
            say("%s", *remark);
    }
    return sheet;
}

static side_options options_of_side(const arguments *args, const side_options *own)
{
    side_options side = args->shared;
    if (own && own->captures.count)
        side.captures = own->captures;
    if (own && own->model_config)
        side.model_config = own->model_config;
    if (own && own->tp.given)
        side.tp = own->tp;
    return side;
}

enum { FEWEST_PARAMETERS = 1000 }; /* fewer were meant as millions or billions */

static bool load_model(const arguments *args, const side_options *own, setup *s, tpa_error *error)
{
    if (own && own->tp.given && !s->side.model_config)
        return tpa_fail(error, "--tp-a and --tp-b go with a --model-config for that side");
    if (args->parameters.given && !(args->parameters.value >= FEWEST_PARAMETERS))
        return tpa_fail(error, "--parameters takes the whole count, such as 8e9 for 8 billion");
    s->link.model = (tpa_model_options){.tp = s->side.tp.value,
                                        .batch_tokens = args->batch_tokens.value,
                                        .context_length = args->context_length.value,
                                        .parameters = args->parameters.value};
    if (!s->side.model_config) {
        bool other_side_has_one = args->sides[0].model_config || args->sides[1].model_config;
        bool needs_model = s->side.tp.given || args->batch_tokens.given;
        s->needs_recorded_model =
            !other_side_has_one && (args->context_length.given || (needs_model && !args->parameters.given));
        return true;
    }
    s->link.model.config = s->config = load_config(s->side.model_config, error);
    return s->config || tpa_fail_in(error, "--model-config");
}

bool prepare_setup(const arguments *args, const side_options *own, setup *s, tpa_error *error)
{
    *s = (setup){.side = options_of_side(args, own), .link.threads = args->pool};
    s->analysis = (tpa_analysis_options){
        .threads = args->pool,
        .tables = args->tables,
        .detail_types = args->detail_types,
        .module_index = args->module_index.given ? args->module_index.value : -1,
        .most_details = args->most_details.given ? (size_t)args->most_details.value : DEFAULT_DETAILS,
        .only_named_tables = args->command->bit == FOR_ANALYZE && args->tables.count,
        .details_are_optional = args->command->bit == FOR_DIFF};
    if (!load_rules(args, s, error) || !load_model(args, own, s, error))
        return false;
    if (args->gpu_model && !(s->link.gpu = tpa_datasheet_find(s->datasheet, args->gpu_model, error)))
        return tpa_fail_in(error, "--gpu-model");
    if (args->dtype && !(s->link.dtype = tpa_dtype_parse(args->dtype)))
        return tpa_fail(error, "--dtype takes fp64, fp32, tf32, fp16, bf16, fp8, int8 or fp4, not '%s'",
                        args->dtype);
    const tpa_strings *captures = &s->side.captures;
    bool is_ready =
        choose_selection(args, s, error) &&
        (!captures->count || load_captures(args, captures, s, error) || tpa_fail_in(error, "--capture"));
    s->link.use = TPA_NEW(args->arena, tpa_option_use, 1); /* only now, so that captures do not count */
    return is_ready;
}

void release_setup(setup *s)
{
    tpa_captures_free(s->captures);
    tpa_regex_free(s->match);
    tpa_datasheet_free(s->datasheet);
    tpa_rules_free(s->rules);
    tpa_traits_free(s->traits);
    tpa_config_free(s->config);
    tpa_user_formulas_free(s->formulas);
}

bool check_filters_passed(const arguments *args, int64_t event_count, tpa_error *error)
{
    if (event_count || !(args->match || args->device.given || args->stream.given))
        return true;
    return tpa_fail(error, "no GPU event passes the filters; --table %s",
                    args->match ? "kernels lists the names for --match"
                                : "idle lists the values for --device and --stream");
}
