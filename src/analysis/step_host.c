#include "step_host.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <math.h>

static const tpa_column sum_columns[] = {
    TPA_KIND_COLUMNS(0),
    {"function", TPA_TEXT, TPA_KEY, 0, "The engine's function"},
    {"engine", TPA_TEXT, TPA_SAME, 0, "The engine"},
    {"steps", TPA_INTEGER, TPA_SUM, 0, "Measured steps in whose period the engine ran any such function"},
    {"cpu_time_us", TPA_TIME, TPA_SUM, 0, "Its time in those periods"},
    {"exposed_us", TPA_TIME, TPA_SUM, 0, "The part with the GPU idle"},
};

static const tpa_schema engine_sums = {"engine_sums", "Engine sums", "The engine's functions by kind of step",
                                       TPA_COLUMNS(sum_columns), TPA_STATE | TPA_ASCENDING};

static const tpa_column columns[] = {
    {"function", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The engine's function"},
    {"engine", TPA_TEXT, TPA_SAME, 0, "The engine"},
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "Its time in a warm step of the main kind, apart from waiting for the GPU"},
    {"exposed_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_COMPARED,
     "The part with the GPU idle; the rest is hidden"},
    {"exposed_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF, "That as a share of its time", "exposed_us",
     "cpu_time_us"},
};

const tpa_schema tpa_between_steps_schema = {
    "between_steps", "Between steps", "A server's own work on the host, and whether the GPU waits for it",
    TPA_COLUMNS(columns), TPA_DIFFED};

void tpa_copy_kind(tpa_row to, tpa_row from)
{
    tpa_put_text(to, "phase", tpa_get_text(from, STEPS_PHASE));
    tpa_put_real(to, "batch", tpa_get_real(from, STEPS_BATCH));
    tpa_put(to, "is_draft", tpa_get(from, STEPS_IS_DRAFT));
}

static bool is_same_kind(tpa_row a, tpa_row b)
{
    return tpa_equal(tpa_get_text(a, ENGINE_SUMS_PHASE), tpa_get_text(b, STEPS_PHASE)) &&
           tpa_known(a, ENGINE_SUMS_BATCH) == tpa_known(b, STEPS_BATCH) &&
           tpa_get(a, ENGINE_SUMS_BATCH) == tpa_get(b, STEPS_BATCH) &&
           tpa_get(a, ENGINE_SUMS_IS_DRAFT) == tpa_get(b, STEPS_IS_DRAFT);
}

/* A host that runs ahead has nothing left to do in the last periods, so its time is shared among the others.
 */
void tpa_add_between_steps(tpa_report *run, tpa_row step, size_t step_count)
{
    const tpa_table *sums = tpa_report_find(run, engine_sums.name);
    double working_steps = 0;
    for (size_t i = 0; i < tpa_row_count(sums); i++)
        if (is_same_kind(tpa_row_at(sums, i), step))
            working_steps += (double)tpa_get(tpa_row_at(sums, i), ENGINE_SUMS_STEPS);
    for (size_t i = 0; i < tpa_row_count(sums); i++) {
        tpa_row sum = tpa_row_at(sums, i);
        if (!is_same_kind(sum, step))
            continue;
        tpa_row row = tpa_row_begin(tpa_report_table(run, &tpa_between_steps_schema));
        tpa_put_text(row, "function", tpa_get_text(sum, ENGINE_SUMS_FUNCTION));
        tpa_put_text(row, "engine", tpa_get_text(sum, ENGINE_SUMS_ENGINE));
        tpa_put_real(row, "cpu_time_us", tpa_get_real(sum, ENGINE_SUMS_CPU_TIME_US) / working_steps);
        tpa_put_real(row, "exposed_us", tpa_get_real(sum, ENGINE_SUMS_EXPOSED_US) / (double)step_count);
        tpa_row_commit(row);
    }
    tpa_table_finish(tpa_report_table(run, &tpa_between_steps_schema));
}

typedef struct {
    int64_t start;
    uint32_t step;
} period_start;

typedef struct {
    uint32_t kind, subject, name;
    int64_t steps, time, exposed;
} stage_sums;

typedef struct {
    tpa_job *job;
    TPA_VEC(period_start) periods; /* of the measured steps */
    bool *has_stage;               /* by step */
    tpa_pool *keys;
    TPA_VEC(stage_sums) sums;
} stage_meter;

/* A thread's progress through its calls and its device's work. Time only moves forward. */
typedef struct {
    const tpa_linked_call *call, *calls_end;
    const tpa_work_list *work;
    size_t next_work;
    int64_t busy_until;
    const tpa_span *frame, *frames_end;
} thread_cursor;

static int64_t idle_during(thread_cursor *c, int64_t start, int64_t end)
{
    int64_t idle = 0;
    for (; c->next_work < c->work->count; c->next_work++) {
        const tpa_span *event = &c->work->items[c->next_work]->event->span;
        if (event->start >= end)
            break;
        idle += tpa_max(0, event->start - tpa_max(start, c->busy_until));
        c->busy_until = tpa_max(c->busy_until, event->end);
    }
    return idle + tpa_max(0, end - tpa_max(start, c->busy_until));
}

static void add_stretch(stage_meter *m, thread_cursor *c, tpa_subject subject, tpa_span stretch)
{
    const tpa_step *steps = m->job->linked->steps.items;
    size_t at = TPA_FIRST_ABOVE(m->periods, stretch.start);
    for (at -= at > 0; at < m->periods.count && m->periods.items[at].start < stretch.end; at++) {
        uint32_t step = m->periods.items[at].step;
        int64_t start = tpa_max(stretch.start, steps[step].period.start),
                end = tpa_min(stretch.end, steps[step].period.end);
        if (start >= end)
            continue;
        uint32_t key[] = {steps[step].kind, subject, stretch.name}, index = TPA_GROUP(m->keys, key);
        if (index >= m->sums.count)
            TPA_PUSH(m->job->arena, m->sums, (stage_sums){steps[step].kind, subject, stretch.name});
        /* Each step counts once, for whichever function runs first in it. */
        m->sums.items[index].steps += !m->has_stage[step];
        m->has_stage[step] = true;
        m->sums.items[index].time += end - start;
        m->sums.items[index].exposed += idle_during(c, start, end);
    }
}

/* Leaves out the frames in which it waits for another thread. */
static void add_work(stage_meter *m, thread_cursor *c, tpa_subject subject, tpa_span stretch)
{
    for (; c->frame < c->frames_end && c->frame->start < stretch.end; c->frame++) {
        if (c->frame->start < stretch.start ||
            !tpa_has_trait(m->job->linked, TPA_OF_FRAME, c->frame->name, TPA_WAITS_FOR_THREAD))
            continue;
        add_stretch(m, c, subject, (tpa_span){stretch.start, c->frame->start, stretch.name});
        stretch.start = c->frame->end;
    }
    add_stretch(m, c, subject, stretch);
}

/* Leaves out the calls in which it waits for the GPU. */
static void add_stage(stage_meter *m, thread_cursor *c, tpa_subject subject, tpa_span stage)
{
    for (; c->call < c->calls_end && c->call->call->span.start < stage.end; c->call++) {
        const tpa_span *call = &c->call->call->span;
        bool waits = c->call->kind == TPA_CALL_STREAM_SYNC || c->call->kind == TPA_CALL_DEVICE_SYNC ||
                     (c->call->kind == TPA_CALL_COPY && tpa_duration(call) > TPA_SHORTEST_STALL);
        if (!waits || call->start < stage.start)
            continue;
        add_work(m, c, subject, (tpa_span){stage.start, call->start, stage.name});
        stage.start = call->end;
    }
    add_work(m, c, subject, stage);
}

/* The outermost stages among the spans. Returns whether there are any. */
static bool add_stages(stage_meter *m, uint32_t track, tpa_subject subject, const tpa_spans *spans)
{
    const tpa_linked *linked = m->job->linked;
    const tpa_linked_call *calls = linked->calls.items + linked->tracks[track].first_call;
    thread_cursor c = {calls, calls + linked->tracks[track].call_count, &linked->devices.items[0].work, 0,
                       INT64_MIN};
    const tpa_spans *frames = &linked->trace->tracks.items[track].frames;
    if (frames->count) {
        c.frame = frames->items;
        c.frames_end = frames->items + frames->count;
    }
    TPA_EACH (device, linked->devices)
        if (device->work.count > c.work->count)
            c.work = &device->work;
    int64_t reach = INT64_MIN;
    TPA_EACH (span, *spans) {
        if (span->start < reach || !tpa_has_trait(linked, subject, span->name, TPA_IS_ENGINE_STAGE))
            continue;
        reach = span->end;
        add_stage(m, &c, subject, *span);
    }
    return reach != INT64_MIN;
}

static void add_row(tpa_job *job, const stage_sums *sums)
{
    const tpa_step *step = &job->linked->steps.items[sums->kind];
    tpa_trait_match match = tpa_trait_of(job->linked, sums->subject, sums->name, TPA_IS_ENGINE_STAGE);
    const char *function = tpa_field_text(job->arena, &match, "name");
    tpa_row row = tpa_job_row(job, &engine_sums);
    tpa_put_text(row, "phase", tpa_phase_name(step->phase));
    tpa_put_real(row, "batch", step->batch < 0 ? NAN : (double)step->batch);
    tpa_put(row, "is_draft", step->is_draft);
    tpa_put_text(row, "function", function ? function : match.name);
    tpa_put_text(row, "engine", match.label);
    tpa_put(row, "steps", sums->steps);
    tpa_put(row, "cpu_time_us", sums->time);
    tpa_put(row, "exposed_us", sums->exposed);
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    if (linked->serving_steps.count == 1 || !linked->work.count)
        return;
    stage_meter m = {job, .has_stage = TPA_NEW(job->arena, bool, linked->steps.count),
                     .keys = tpa_pool_new(job->arena)};
    const bool *is_measured = linked->selected.steps.is_measured;
    for (uint32_t i = 1; i < linked->steps.count; i++)
        if (is_measured[i] && tpa_is_serving(linked->steps.items[i].phase))
            TPA_PUSH(job->arena, m.periods, (period_start){linked->steps.items[i].period.start, i});
    TPA_SORT(m.periods, tpa_by_leading_integer, NULL);
    for (uint32_t i = 0; i < linked->trace->tracks.count; i++) {
        const tpa_track *track = &linked->trace->tracks.items[i];
        if (linked->tracks[i].launches && !add_stages(&m, i, TPA_OF_FRAME, &track->frames))
            add_stages(&m, i, TPA_OF_ANNOTATION, &track->annotations);
    }
    TPA_EACH (sums, m.sums)
        add_row(job, sums);
}

const tpa_analysis tpa_between_steps_analysis = {run, {&tpa_between_steps_schema, &engine_sums}};
