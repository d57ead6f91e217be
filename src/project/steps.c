/* The projected period of each step, the step time, and a server's latencies. */
#include "projection.h"

#include "tpa/advice/step_phrases.h"

#include <inttypes.h>
#include <math.h>

static const tpa_column columns[] = {
    {"step", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The number that --step takes"},
    {"name", TPA_TEXT, TPA_KEY, 0, "The step's marker"},
    {"phase", TPA_TEXT, TPA_SAME, TPA_BRIEF, "For serving: prefill, decode or mixed"},
    {"status", TPA_TEXT, TPA_SAME, TPA_BRIEF, "cold, steady or slow"},
    TPA_PROJECTION_COLUMNS("Its period; of several ranks, the mean"),
};

const tpa_schema tpa_projected_steps_schema = {
    "steps", "Steps", "The period of each step", TPA_COLUMNS(columns), TPA_ASCENDING | TPA_NEEDS_COMPANY,
    NULL,    10};

/* Where a step keeps less than this share of what its kernels save, the reader is told why. */
static const double notable_share_kept = 0.8;

void tpa_put_projection(tpa_row row, tpa_simulated_time time)
{
    tpa_put_real(row, "baseline_us", time.baseline);
    tpa_put_real(row, "saving_us", time.saving);
    tpa_put_real(row, "projected_us", round(time.baseline) - round(time.saving));
    tpa_put_real(row, "plain_saving_us", time.plain);
}

const char *tpa_change_phrase(tpa_arena *arena, tpa_simulated_time time)
{
    return tpa_format(arena, "%s -> %s (%+.1f%%)", tpa_format_time(arena, time.baseline),
                      tpa_format_time(arena, time.baseline - time.saving),
                      time.baseline > 0 ? (0 - time.saving) * 100 / time.baseline : 0);
}

typedef struct {
    const tpa_rank_step *example;
    tpa_simulated_time sum;
    double count;
} step_sums;

static void add_step(step_sums *sums, const tpa_rank_step *step, tpa_simulated_time time)
{
    sums->example = sums->example ? sums->example : step;
    sums->sum = (tpa_simulated_time){sums->sum.baseline + time.baseline, sums->sum.saving + time.saving,
                                     sums->sum.plain + time.plain};
    sums->count++;
}

static tpa_simulated_time mean_of(const step_sums *sums)
{
    return (tpa_simulated_time){sums->sum.baseline / sums->count, sums->sum.saving / sums->count,
                                sums->sum.plain / sums->count};
}

static void state_step_time(const tpa_projection *p, const step_sums *main_steps)
{
    const tpa_rank_step *example = main_steps->example;
    tpa_simulated_time step = mean_of(main_steps), warm = p->outcome.measured;
    tpa_row summary = tpa_summary(p->report);
    tpa_put_real(summary, "baseline_step_us", step.baseline);
    tpa_put_real(summary, "projected_step_us", step.baseline - step.saving);
    tpa_put_real(summary, "baseline_warm_us", warm.baseline);
    tpa_put_real(summary, "projected_warm_us", warm.baseline - warm.saving);
    const char *kind =
        tpa_kind_phrase(p->arena, tpa_phase_name(example->phase), example->batch, example->is_draft);
    TPA_HEADLINE(p->report, "Projected step time%s%s%s: %s.", kind ? " (" : "", kind ? kind : "",
                 kind ? ")" : "", tpa_change_phrase(p->arena, step));
    if (round(warm.baseline * (double)p->run->ranks.count) > round(main_steps->sum.baseline))
        TPA_HEADLINE(p->report, "Warm steps of all kinds: %s.", tpa_change_phrase(p->arena, warm));
    if (step.plain > 0 && step.saving < notable_share_kept * step.plain)
        TPA_HEADLINE(p->report,
                     "The kernels save %s a step, but the step only %s: the rest is hidden behind the host "
                     "or other streams.",
                     tpa_format_time(p->arena, step.plain), tpa_format_time(p->arena, step.saving));
}

void tpa_project_steps(const tpa_projection *p)
{
    const tpa_rank_graphs *graphs = &p->run->graphs;
    tpa_pool *keys = tpa_pool_new(p->arena);
    step_sums *rows = TPA_NEW(p->arena, step_sums, graphs->steps.count), main_steps = {0};
    for (size_t i = 0; i < graphs->steps.count; i++) {
        const tpa_rank_step *step = &graphs->steps.items[i];
        if (!tpa_is_projected_step(step))
            continue;
        int64_t key[] = {step->number, step->phase};
        add_step(&rows[TPA_GROUP(keys, key)], step, p->outcome.steps[i]);
        if (step->is_main)
            add_step(&main_steps, step, p->outcome.steps[i]);
    }
    for (const step_sums *sums = rows; sums < rows + tpa_pool_count(keys) - 1; sums++) {
        tpa_row row = tpa_row_begin(tpa_report_table(p->report, &tpa_projected_steps_schema));
        tpa_put(row, "step", sums->example->number);
        tpa_put_text(row, "name", sums->example->name);
        tpa_put_text(row, "phase", tpa_phase_name(sums->example->phase));
        tpa_put_text(row, "status", tpa_step_status_name(sums->example->status));
        tpa_put_projection(row, mean_of(sums));
        tpa_row_commit(row);
    }
    if (main_steps.example)
        state_step_time(p, &main_steps);
}

/* How well a step stands for a latency. Only the best grade that occurs is used. */
enum { COLD, AFTER_A_PAUSE, IN_A_ROW, GRADE_COUNT };

/* Between two decode steps, the scheduler's time and the draft steps count too. Before any other step the
 * server may have had nothing to do. */
static void grade_steps(const tpa_projection *p, const tpa_rank_recording *recording, tpa_phase phase,
                        bool is_projected, tpa_integers times[GRADE_COUNT])
{
    double drafts = 0;
    bool follows_decode = false;
    for (uint32_t i = recording->steps.first; i < recording->steps.end; i++) {
        const tpa_rank_step *step = &p->run->graphs.steps.items[i];
        if (!step->is_serving || step->status == TPA_UNTIMED)
            continue;
        double time = p->outcome.steps[i].baseline - (is_projected ? p->outcome.steps[i].saving : 0);
        if (step->is_draft) {
            drafts += time;
            continue;
        }
        bool is_in_a_row = follows_decode && step->phase == TPA_DECODE;
        int grade = is_in_a_row ? IN_A_ROW : AFTER_A_PAUSE;
        time += is_in_a_row ? drafts : -(double)step->pause;
        if (step->phase == phase && step->is_selected)
            TPA_PUSH(p->arena, times[step->status == TPA_COLD ? COLD : grade], llround(fmax(time, 0)));
        follows_decode = step->phase == TPA_DECODE;
        drafts = 0;
    }
}

/* Over the chosen steps of a phase on all ranks; NAN for none. */
static double median_latency(const tpa_projection *p, tpa_phase phase, bool is_projected)
{
    tpa_integers times[GRADE_COUNT] = {0};
    TPA_EACH (recording, p->run->graphs.recordings)
        grade_steps(p, recording, phase, is_projected, times);
    if (times[COLD].count && !times[AFTER_A_PAUSE].count && !times[IN_A_ROW].count)
        TPA_NOTE(p->report, "Every %s step is cold, and start-up is no part of a latency.",
                 tpa_phase_name(phase));
    for (int grade = GRADE_COUNT; --grade > COLD;)
        if (times[grade].count)
            return (double)tpa_median(times[grade].items, times[grade].count);
    return NAN;
}

double tpa_time_to_first_token(const tpa_projection *p, bool is_projected)
{
    double time = median_latency(p, TPA_PREFILL, is_projected);
    return isnan(time) ? median_latency(p, TPA_MIXED, is_projected) : time;
}

double tpa_inter_token_latency(const tpa_projection *p, bool is_projected)
{
    return median_latency(p, TPA_DECODE, is_projected);
}

static void put_latency(const tpa_projection *p, const char *key, const char *name, const double values[2])
{
    tpa_put_real(tpa_summary(p->report), tpa_format(p->arena, "baseline_%s_us", key), values[0]);
    tpa_put_real(tpa_summary(p->report), tpa_format(p->arena, "projected_%s_us", key), values[1]);
    if (!isnan(values[0]))
        TPA_HEADLINE(p->report, "%s: %s -> %s.", name, tpa_format_time(p->arena, values[0]),
                     tpa_format_time(p->arena, values[1]));
}

void tpa_project_latencies(const tpa_projection *p, int64_t tokens)
{
    double ttft[2], itl[2], whole[2];
    for (int is_projected = 0; is_projected < 2; is_projected++) {
        ttft[is_projected] = tpa_time_to_first_token(p, is_projected);
        itl[is_projected] = tpa_inter_token_latency(p, is_projected);
        whole[is_projected] =
            ttft[is_projected] + (tokens > 1 ? (double)(tokens - 1) * itl[is_projected] : 0);
    }
    put_latency(p, "ttft", "TTFT", ttft);
    put_latency(p, "itl", "ITL", itl);
    if (!tokens)
        return;
    tpa_put(tpa_summary(p->report), "output_tokens", tokens);
    put_latency(p, "e2e", tpa_format(p->arena, "End to end, for %" PRId64 " tokens", tokens), whole);
    if (isnan(ttft[0]))
        TPA_NOTE(p->report,
                 "The selection has no warm prefill step, so TTFT and the end-to-end time are unknown.");
    if (isnan(itl[0]))
        TPA_NOTE(p->report,
                 "The selection has no warm decode step, so ITL and the end-to-end time are unknown.");
    TPA_EACH (step, p->run->graphs.steps)
        if (step->is_draft)
            TPA_NOTE(p->report, "With speculative decoding, ITL here is one draft and verify cycle, which "
                                "may yield several tokens.");
}
