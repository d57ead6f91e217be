/* tpa model */
#include "emit.h"
#include "setup.h"

#include "tpa/analysis/model.h"

static tpa_report *describe(const arguments *args, const tpa_datasheet *sheet, const tpa_config *config,
                            tpa_error *error)
{
    const tpa_gpu *gpu = args->gpu_model ? tpa_datasheet_find(sheet, args->gpu_model, error) : NULL;
    if (args->gpu_model && !gpu) {
        tpa_fail_in(error, "--gpu-model");
        return NULL;
    }
    tpa_model_options model = {.config = config,
                               .tp = args->shared.tp.value,
                               .batch_tokens = args->batch_tokens.value,
                               .context_length = args->context_length.value};
    return tpa_describe_model(&model, gpu, error);
}

static int run(const arguments *args, tpa_error *error)
{
    tpa_datasheet *sheet = load_datasheet(args, error);
    tpa_config *config = sheet ? load_config(args->operands.items[0], error) : NULL;
    tpa_report *report = config ? describe(args, sheet, config, error) : NULL;
    bool done = report && check_request(args, &(tpa_run_files){0}, tpa_model_schemas, error) &&
                emit_report(args, report, error);
    tpa_report_free(report);
    tpa_config_free(config);
    tpa_datasheet_free(sheet);
    return done ? 0 : EXIT_TROUBLE;
}

const tpa_command model_command = {
    .position = 90,
    .name = "model",
    .bit = FOR_MODEL,
    .operands = "CONFIG",
    .summary = "What tpa reads from a model's config, and a decode step's floor",
    .fewest = 1,
    .most = 1,
    .examples = "tpa model Qwen3-8B/ --gpu-model h100-sxm --batch-tokens 32 --context-length 4096\n",
    .run = run,
};
