/* Each file is read, numbered, analyzed and added to the total. Numbering and adding go in the order of the
 * files, so that the report does not depend on the threads. */
#include "tpa/gather/gather.h"

#include "gather_link.h"
#include "gather_memory.h"
#include "gather_total.h"

#include "tpa/analysis/trace_warnings.h"
#include "tpa/base/portions.h"
#include "tpa/base/sort.h"
#include "tpa/gather/numbering.h"
#include "tpa/gather/run.h"
#include "tpa/gather/slice_filters.h"
#include "tpa/gather/worker_name.h"
#include "tpa/table/fields.h"

#include <inttypes.h>

/* The files of a later pass are used only when those before it gave nothing. */
typedef enum { GPU_TRACES, HOST_ONLY_TRACES, FOLDER_REPORTS, PASS_COUNT, NO_PASS = PASS_COUNT } pass;

typedef struct {
    const tpa_run_request *request;
    pass current, *passes; /* by file */
    tpa_open_files open;

    tpa_turns numbering_turns;
    tpa_numbering *numbering;
    tpa_run_linker linker;

    tpa_turns adding_turns; /* guards all below */
    tpa_run_total total;
    bool has_usable_file, has_failure, is_abandoned, has_dumps;
    tpa_error failure;
} gathering;

/* One rank of a file, or all of a saved report. */
typedef struct {
    const tpa_trace *trace; /* NULL for a saved report */
    tpa_origin origin;
    int64_t start;
    tpa_link_ticket ticket;
    tpa_report *report;
    int64_t main_step_time;
} part;

typedef struct {
    gathering *gathering;
    size_t index;
    const char *path; /* for messages */
    tpa_arena *arena;
    tpa_file_content content;
    TPA_VEC(part) parts;
    tpa_report *warnings;
    tpa_turns part_turns; /* guards the two below while parts are analyzed */
    bool failed;
    tpa_error error;
} file_job;

/* Returns the pass that the file belongs to. */
static pass read_file(file_job *job, const tpa_run_file *file)
{
    const gathering *g = job->gathering;
    const tpa_file_reader *reader = &g->request->reader;
    bool is_alone = g->request->files->files.count == 1;
    bool takes_saved = !file->from_folder || g->current == FOLDER_REPORTS;
    if (reader->read(reader->context, file, takes_saved, &job->content, &job->error)) {
        bool can_wait = g->current == GPU_TRACES && !is_alone && !file->is_stream && job->content.recording;
        return can_wait && tpa_is_host_only(job->content.recording, file->path) ? HOST_ONLY_TRACES
                                                                                : g->current;
    }
    if (job->error.code == TPA_ERROR_SAVED_REPORT && !takes_saved)
        return FOLDER_REPORTS;
    if (!is_alone && job->error.code != TPA_ERROR_SAVED_REPORT &&
        tpa_is_unrelated_file(job->error.code, file->path))
        return NO_PASS;
    job->failed = true;
    return g->current;
}

/* Whether the rank is to be in the report. */
static bool accept_number(file_job *job, tpa_rank_number number)
{
    if (!tpa_ranges_hold(&job->gathering->request->ranks, number.rank))
        return false;
    if (number.repeats)
        tpa_report_warn(job->warnings, "doubled_rank", 1,
                        "%s: left out, because rank %" PRId64 " is already in %s", job->path, number.rank,
                        number.repeats);
    return !number.repeats;
}

static void number_traces(file_job *job)
{
    TPA_EACH (trace, job->content.recording->traces) {
        tpa_rank_number number = tpa_number_trace(job->gathering->numbering, job->index, trace);
        tpa_origin origin = {.file = job->path,
                             .rank = number.rank,
                             .rank_is_known = number.is_known,
                             .owns_damage = !job->parts.count};
        if (!accept_number(job, number))
            continue;
        tpa_link_ticket ticket = tpa_take_ticket(&job->gathering->linker, trace, origin, &job->error);
        job->failed |= ticket.is_linked && !ticket.linked;
        TPA_PUSH(job->arena, job->parts, (part){trace, origin, number.start, ticket});
    }
}

static void number_saved(file_job *job)
{
    tpa_report *saved = job->content.saved;
    const tpa_table *ranks = tpa_table_in(saved, RANKS_TABLE);
    part whole = {.origin = {job->path, -1}, .report = saved};
    for (size_t i = 0; i < tpa_row_count(ranks); i++) {
        tpa_row row = tpa_row_at(ranks, i);
        bool is_known = ranks->row_count > 1 || tpa_get(row, RANKS_RANK_IS_KNOWN);
        tpa_rank_number number =
            tpa_number_saved(job->gathering->numbering, job->index, is_known ? tpa_get(row, RANKS_RANK) : -1,
                             ranks->row_count == 1);
        if (!accept_number(job, number))
            return;
        if (ranks->row_count > 1)
            continue;
        whole.origin.rank = number.rank;
        if (number.rank != tpa_get(row, RANKS_RANK))
            tpa_renumber_rank(saved, number.rank);
    }
    TPA_PUSH(job->arena, job->parts, whole);
    job->content.saved = NULL;
}

static tpa_report *report_on(const tpa_run_request *request, const tpa_linked *linked, tpa_origin origin,
                             tpa_error *error)
{
    if (!request->visitor || !request->visitor->skips_analyses)
        return tpa_analyze_rank(linked, origin, request->analysis, error);
    tpa_report *report = tpa_report_new("analyze", tpa_summary_schema());
    tpa_warn_of_trace(report, linked, origin);
    return report;
}

typedef struct {
    file_job *file;
    size_t index;
    const tpa_linked *linked; /* NULL when linking failed */
    tpa_error error;
} part_job;

/* The visitor cannot forget a rank, so once it has seen part of a file, that file cannot be left out. */
static void visit_part(void *context)
{
    const part_job *own = context;
    file_job *job = own->file;
    gathering *g = job->gathering;
    const tpa_rank_visitor *visitor = g->request->visitor;
    tpa_await_turn(&g->adding_turns, job->index);
    if (g->is_abandoned || (job->failed && own->index == 0))
        return;
    if (!job->failed &&
        visitor->visit(visitor->context, own->linked, job->parts.items[own->index].origin, &job->error))
        return;
    g->is_abandoned = g->has_failure = true;
    g->failure = job->error;
    tpa_fail_in(&g->failure, "%s", job->path);
}

static void report_on_part(void *context)
{
    part_job *job = context;
    const tpa_run_request *request = job->file->gathering->request;
    part *own = &job->file->parts.items[job->index];
    own->report = report_on(request, job->linked, own->origin, &job->error);
    if (!own->report)
        return;
    own->main_step_time = tpa_main_step_time(job->linked);
    tpa_report_inherit(own->report, request->asked);
    tpa_record_slice(own->report, own->trace->recording->slice);
}

static void analyze_part(void *context, size_t index)
{
    file_job *job = context;
    const tpa_run_request *request = job->gathering->request;
    part *own = &job->parts.items[index];
    part_job stages = {job, index};
    tpa_linked *linked = tpa_link_by_ticket(&job->gathering->linker, &own->ticket, &stages.error);
    stages.linked = linked;
    /* A run's only rank cannot be left out, so the visitor need not wait to hear whether it is. */
    bool visits_early =
        linked && request->visitor && request->files->files.count == 1 && job->parts.count == 1;
    if (visits_early)
        TPA_SIDE_BY_SIDE(request->analysis->threads, &stages, visit_part, report_on_part);
    else if (linked)
        report_on_part(&stages);

    tpa_await_turn(&job->part_turns, index);
    bool had_failed = job->failed;
    if (!own->report && !had_failed) {
        job->failed = true;
        job->error = stages.error;
    }
    if (request->visitor && !had_failed && !visits_early)
        visit_part(&stages);
    tpa_pass_turn(&job->part_turns);
    if (linked && linked->whole)
        tpa_release_large(request->analysis->threads, linked->whole->arena);
    tpa_linked_free(linked);
}

/* Dumps take no part in the passes: they go with whichever files are used. */
static void add_dump(const gathering *g, const file_job *job)
{
    int64_t rank = tpa_rank_of_dump(job->content.dump, job->path, tpa_parse_worker_name(job->path).rank);
    if (tpa_ranges_hold(&g->request->ranks, tpa_max(rank, 0)))
        tpa_add_dump(g->request->dumps, job->content.dump, job->path, rank);
}

static void add_file(gathering *g, file_job *job, pass belongs)
{
    g->passes[job->index] = belongs;
    tpa_report_inherit(g->total.file_warnings, job->warnings);
    if (job->failed) {
        bool lacks_selection = job->error.code == TPA_ERROR_NO_SUCH_SPAN && job->parts.count == 1;
        tpa_total_leave_out(&g->total, job->error.message,
                            lacks_selection ? job->parts.items[0].origin.rank : -1);
    }
    if ((job->failed || belongs == NO_PASS) && !g->has_failure)
        g->failure = job->error;
    g->has_failure |= job->failed;
    g->has_usable_file |= !job->failed && belongs == g->current;
    TPA_EACH (own, job->parts) {
        if (job->failed)
            tpa_report_free(own->report);
        else
            tpa_total_add(&g->total, (tpa_run_part){own->start, own->origin.rank, own->report, job->path,
                                                    !own->trace, own->main_step_time});
    }
}

static void gather_file(void *context, size_t index)
{
    gathering *g = context;
    const tpa_run_file *file = &g->request->files->files.items[index];
    tpa_report *warnings = tpa_report_new("analyze", tpa_summary_schema());
    file_job job = {g,
                    index,
                    tpa_equal(file->path, "-") ? "stdin" : file->path,
                    warnings->arena,
                    .warnings = warnings,
                    .part_turns = TPA_FIRST_TURN};
    bool is_due = g->passes[index] == g->current;
    tpa_admit_file(&g->open, index, file);
    pass belongs = is_due ? read_file(&job, file) : g->passes[index];

    tpa_await_turn(&g->numbering_turns, index);
    if (job.content.recording && belongs == g->current)
        number_traces(&job);
    else if (job.content.saved)
        number_saved(&job);
    tpa_pass_turn(&g->numbering_turns);

    if (job.content.recording) {
        tpa_parallel(g->request->analysis->threads, job.parts.count, analyze_part, &job);
        if (job.failed)
            tpa_fail_in(&job.error, "%s", job.path);
        tpa_release_large(g->request->analysis->threads, job.content.recording->arena);
    }
    tpa_recording_free(job.content.recording);
    tpa_report_free(job.content.saved);
    tpa_dismiss_file(&g->open, file);

    tpa_await_turn(&g->adding_turns, index);
    if (job.content.dump)
        add_dump(g, &job);
    else if (is_due)
        add_file(g, &job, belongs);
    g->has_dumps |= job.content.dump != NULL;
    tpa_pass_turn(&g->adding_turns);
    tpa_dump_free(job.content.dump);
    tpa_report_free(warnings);
}

static void note_skipped(const gathering *g, pass used, tpa_report *run)
{
    const tpa_run_files *list = g->request->files;
    tpa_text names = {.arena = run->arena};
    size_t count = 0;
    TPA_EACH (note, list->notes)
        TPA_NOTE(run, "%s", *note);
    for (size_t i = 0; i < list->files.count; i++)
        if (g->passes[i] > used && count++ < TPA_MOST_NAMED)
            tpa_append_item(&names, ", ", tpa_base_name(list->files.items[i].path));
    TPA_EACH (name, list->skipped)
        if (count++ < TPA_MOST_NAMED)
            tpa_append_item(&names, ", ", *name);
    if (count)
        TPA_NOTE(run, "Skipped, as they are not GPU traces: %s%s.", names.data,
                 count > TPA_MOST_NAMED ? " and more" : "");
}

/* A rank that dies while it dumps leaves a file that is empty, and so was not taken for a dump. */
static void settle_dumps(gathering *g, bool expects_all_ranks)
{
    tpa_dumps *dumps = g->request->dumps;
    const tpa_run_files *list = g->request->files;
    for (size_t i = 0; expects_all_ranks && i < list->files.count; i++)
        tpa_add_lost_dump(dumps, list->files.items[i].path);
    for (size_t i = 0; expects_all_ranks && i < list->skipped.count; i++)
        tpa_add_lost_dump(dumps, list->skipped.items[i]);
    tpa_error failure = {"--rank: the inputs have no such rank"};
    const char *filter = tpa_unlike_setting(&g->request->asked->selection, &(tpa_settings){0},
                                            (const char *const[]){"rank", NULL});
    bool is_usable = tpa_has_usable_dump(dumps, &failure) &&
                     (!filter || tpa_fail(&failure, "--%s needs a trace, and the inputs are dumps", filter));
    if (is_usable || g->total.part_count) {
        g->total.dumps = dumps;
        if (!g->total.part_count)
            tpa_report_inherit(g->total.file_warnings, g->request->asked);
    } else if (!g->has_failure) {
        g->failure = failure;
    }
}

tpa_report *tpa_gather_run(const tpa_run_request *request, tpa_error *error)
{
    const tpa_run_files *list = request->files;
    tpa_arena *arena = tpa_arena_new();
    gathering g = {request, .passes = TPA_NEW(arena, pass, list->files.count),
                   .numbering = tpa_numbering_new(list), .linker = tpa_run_linker_begin(arena, request),
                   .total = tpa_total_begin(
                       request->visitor && request->visitor->skips_analyses ? NULL : request->analysis)};
    for (; g.current < (g.has_dumps ? FOLDER_REPORTS : PASS_COUNT) && !g.has_usable_file && !g.has_failure;
         g.current++) {
        g.open = TPA_NO_OPEN_FILES;
        g.numbering_turns = g.adding_turns = TPA_FIRST_TURN;
        tpa_parallel(request->analysis->threads, list->files.count, gather_file, &g);
    }
    /* One file is a rank on its own; several are meant to be all. */
    bool expects_all_ranks =
        !request->ranks.count && (list->files.count > 1 || list->files.items[0].from_folder);
    if (g.has_dumps)
        settle_dumps(&g, expects_all_ranks);
    tpa_report *run = tpa_total_end(&g.total, expects_all_ranks);
    if (run && !g.is_abandoned) {
        note_skipped(&g, g.current - 1, run);
        tpa_note_numbering(g.numbering, run);
        if (g.linker.chooser.is_made)
            TPA_NOTE(run, "%s of %s.", tpa_describe_choice(arena, &g.linker.chooser),
                     tpa_base_name(g.linker.choosing_path));
    } else if (g.has_usable_file && !g.has_failure) {
        tpa_fail(error, "--rank: the inputs have no such rank");
    } else {
        *error = g.failure;
        tpa_report_free(run);
        run = NULL;
    }
    tpa_numbering_free(g.numbering);
    tpa_arena_free(arena);
    return run;
}
