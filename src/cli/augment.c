/* tpa augment */
#include "console.h"
#include "option_use.h"
#include "rewrite.h"
#include "setup.h"
#include "unused_rows.h"

#include "tpa/analysis/recording.h"
#include "tpa/analysis/trace_warnings.h"
#include "tpa/base/temporary.h"
#include "tpa/gather/run.h"
#include "tpa/import/file_kind.h"
#include "tpa/rewrite/annotate.h"

/* The rewritten file would replace the only copy of what tpa could not read, or of what is still to come. */
static bool check_in_place(const tpa_recording *recording, const char *path, tpa_error *error)
{
    if (recording->damage.faults[TPA_FAULT_TRUNCATED].count || recording->is_unclosed)
        return tpa_fail(error,
                        "%s: it is cut off or still being written, so --in-place will not replace it; use -o",
                        path);
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++)
        if (recording->damage.faults[fault].count && tpa_fault_is_removed_by_rewrite(fault))
            return tpa_fail(error, "%s: what could not be read would be lost with --in-place; use -o", path);
    return true;
}

static bool plan_edits(const arguments *args, setup *s, const tpa_recording *recording, const char *path,
                       tpa_edits *edits, tpa_error *error)
{
    tpa_report *warnings = tpa_report_new("augment", tpa_summary_schema());
    bool planned = true;
    for (size_t i = 0; planned && i < recording->traces.count; i++) {
        tpa_linked *linked = tpa_link_choosing(&recording->traces.items[i], &s->link, &s->step_choice, error);
        planned = linked || tpa_fail_in(error, "%s", path);
        if (linked) {
            tpa_warn_of_trace(warnings, linked, (tpa_origin){.file = path, .owns_damage = i == 0});
            tpa_annotate(linked, !args->no_rocm_fix, edits);
            TPA_EACH (note, linked->cost_notes)
                TPA_NOTE(warnings, "%s", *note);
        }
        tpa_linked_free(linked);
    }
    tpa_warn_of_recording(warnings, path, recording);
    if (s->step_choice.is_made)
        TPA_NOTE(warnings, "%s", tpa_describe_choice(warnings->arena, &s->step_choice));
    planned = planned && check_options_used(args, s, NULL, warnings, error);
    say_notes(args, warnings);

    planned = planned && report_warnings(args, warnings, error) &&
              (!args->in_place || check_in_place(recording, path, error));
    tpa_report_free(warnings);
    return planned;
}

/* What the output is to name as its original; NULL when it is the original, or names one already. */
static const char *original_to_name(const arguments *args, tpa_input input)
{
    const char *path = input.descriptor < 0 ? input.path : tpa_descriptor_path(args->arena, input.descriptor);
    if (args->in_place || tpa_peek_at_file(args->arena, path).copy_of)
        return NULL;
    const char *name = tpa_base_name(input.path);
    tpa_text valid = {.arena = args->arena};
    tpa_append_utf8(&valid, name, strlen(name));
    return valid.data;
}

static int run(const arguments *args, tpa_error *error)
{
    tpa_run_file file = {args->operands.items[0]};
    tpa_edits edits = {args->arena, tpa_pool_new(args->arena), .renews_path = args->critical_path,
                       .renews_counters = args->counters};
    setup s = {0};
    rewrite_source source = {.input.descriptor = -1};
    bool is_ready = check_destination(args, &(tpa_run_files){.files = {&file, 1}}, error) &&
                    prepare_setup(args, NULL, &s, error);
    tpa_recording *recording = is_ready ? load_chrome_source(args, file.path, &source, error) : NULL;
    bool done = recording && plan_edits(args, &s, recording, source.input.path, &edits, error);
    edits.damage = source.hidden;
    edits.copy_of = done ? original_to_name(args, source.input) : NULL;
    tpa_recording_free(recording);
    if (done)
        name_unused_rows(args, &s, NULL, NULL);
    release_setup(&s);

    progress_part part = {0};
    tpa_read_options reading = read_options(args, &part);
    reading.outline = source.outline;
    tpa_sink sink;
    done = done && open_sink(args, &sink, error) &&
           close_sink(args, &sink, tpa_apply_edits(source.input, &reading, &edits, &sink, error), &source, 1,
                      error);
    close_source(&source);
    return done ? 0 : EXIT_TROUBLE;
}

const tpa_command augment_command = {
    .position = 30,
    .name = "augment",
    .bit = FOR_AUGMENT,
    .operands = "TRACE",
    .summary = "The same trace with FLOPs, bytes and roofline args, for Perfetto",
    .fewest = 1,
    .most = 1,
    .examples = "tpa augment trace.json.gz -o out.json.gz\n"
                "tpa augment trace.json.gz --in-place --critical-path --counters\n",
    .run = run,
};
