/* tpa merge */
#include "console.h"
#include "rewrite.h"

#include "tpa/analysis/recording.h"
#include "tpa/analysis/trace_warnings.h"
#include "tpa/base/sort.h"
#include "tpa/gather/numbering.h"
#include "tpa/gather/run.h"

#include <inttypes.h>

typedef struct {
    const arguments *args;
    tpa_run_files inputs;
    tpa_numbering *numbering;
    TPA_VEC(rewrite_source) sources;
    TPA_VEC(tpa_merge_part) parts;
    tpa_report *remarks; /* warnings and notes */
} merging;

/* Takes over the source. Each process of another profiler's file is exported by itself. */
static bool add_rank(merging *m, size_t file, tpa_trace *trace, rewrite_source source, tpa_error *error)
{
    tpa_rank_number number = tpa_number_trace(m->numbering, file, trace);
    tpa_recording alone = *trace->recording;
    alone.traces.items = trace;
    alone.traces.count = 1;
    TPA_PUSH(m->args->arena, m->sources, source);
    if (number.repeats)
        return tpa_fail(error, "%s: rank %" PRId64 " is already in %s", source.input.path, number.rank,
                        number.repeats);
    if (!alone.is_chrome_json && !export_source(&alone, &TPA_LAST(m->sources), error))
        return false;
    TPA_PUSH(m->args->arena, m->parts,
             tpa_describe_part(m->args->arena, TPA_LAST(m->sources).input, number.rank, trace));
    TPA_LAST(m->parts).damage = source.hidden;
    return true;
}

/* A file from a folder is skipped when it cannot be merged for what it is; one that the user named is
 * refused. */
static bool add_file(merging *m, size_t index, tpa_error *error)
{
    const tpa_run_file *file = &m->inputs.files.items[index];
    rewrite_source source = {0};
    tpa_recording *recording = load_source(m->args, file->path, &source, error);
    const char *path = source.input.path;
    bool is_merged = recording && recording->is_chrome_json && recording->traces.count > 1;
    bool done = recording || (file->from_folder && tpa_is_unrelated_file(error->code, path));
    if (is_merged && !file->from_folder) {
        done = tpa_fail(error, "%s: it already holds several ranks", path);
    } else if (!recording || is_merged || (m->inputs.files.count > 1 && tpa_is_host_only(recording, path))) {
        TPA_NOTE(m->remarks, "%s: skipped, as it is not the trace of one GPU rank", path);
    } else {
        tpa_warn_of_damage(m->remarks, path, &recording->damage);
        tpa_warn_of_recording(m->remarks, path, recording);
        for (size_t i = 0; done && i < recording->traces.count; i++) {
            done = add_rank(m, index, &recording->traces.items[i], source, error);
            source = (rewrite_source){.input = {path, -1}};
        }
    }
    close_source(&source);
    tpa_recording_free(recording);
    return done;
}

static int by_rank(const void *a, const void *b, const void *context)
{
    const tpa_merge_part *x = a, *y = b;
    (void)context;
    return TPA_ORDER(x->rank, y->rank);
}

static bool plan_merge(merging *m, tpa_error *error)
{
    const arguments *args = m->args;
    for (size_t i = 0; i < m->inputs.files.count; i++)
        if (!add_file(m, i, error))
            return false;
    TPA_SORT(m->parts, by_rank, NULL);
    TPA_EACH (note, m->inputs.notes)
        TPA_NOTE(m->remarks, "%s", *note);
    say_notes(args, m->remarks);
    if (!m->parts.count)
        return tpa_fail(error, "%s: no rank's trace to merge", args->operands.items[0]);
    return report_warnings(args, m->remarks, error);
}

static bool write_merge(const merging *m, tpa_error *error)
{
    const arguments *args = m->args;
    tpa_read_options *reading = TPA_NEW(args->arena, tpa_read_options, m->parts.count);
    for (size_t i = 0; i < m->parts.count; i++)
        reading[i] = read_options(args, TPA_NEW(args->arena, progress_part, 1));
    tpa_sink sink;
    return open_sink(args, &sink, error) &&
           close_sink(args, &sink, tpa_merge(m->parts.items, m->parts.count, reading, &sink, error),
                      m->sources.items, m->sources.count, error);
}

static int run(const arguments *args, tpa_error *error)
{
    merging m = {args};
    if (!tpa_list_files(args->arena, &args->operands, &m.inputs, error) ||
        !check_destination(args, &m.inputs, error))
        return EXIT_TROUBLE;
    m.numbering = tpa_numbering_new(&m.inputs);
    m.remarks = tpa_report_new("merge", tpa_summary_schema());
    bool done = plan_merge(&m, error) && write_merge(&m, error);
    TPA_EACH (source, m.sources)
        close_source(source);
    tpa_report_free(m.remarks);
    tpa_numbering_free(m.numbering);
    return done ? 0 : EXIT_TROUBLE;
}

const tpa_command merge_command = {
    .position = 60,
    .name = "merge",
    .bit = FOR_MERGE,
    .operands = "TRACE...",
    .summary = "Ranks in one trace, for Perfetto",
    .fewest = 1,
    .most = SIZE_MAX,
    .examples = "tpa merge ranks/ -o merged.json.gz\n",
    .run = run,
};
