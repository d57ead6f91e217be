/* Each rank's graph gets the speedups and is contracted. The replay of them all then moves the collectives.
 */
#include "tpa/project/project_run.h"

#include "project_joined.h"

#include "tpa/analysis/collectives.h"

/* What one speedup matched, over all ranks. */
typedef struct {
    bool has_matched;
    int64_t count, time;
    double saving;
} matches;

struct tpa_run_projection {
    tpa_arena *arena;
    const tpa_projection_options *options;
    tpa_report *graphs; /* holds the ranks' state */
    matches *matched;   /* by speedup */
};

tpa_run_projection *tpa_run_projection_new(const tpa_projection_options *options)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_run_projection *p = TPA_NEW(arena, tpa_run_projection, 1);
    *p = (tpa_run_projection){arena, options, tpa_report_new("project", tpa_project_schemas[0]),
                              TPA_NEW(arena, matches, options->speedups.count)};
    return p;
}

void tpa_run_projection_free(tpa_run_projection *projection)
{
    if (!projection)
        return;
    tpa_report_free(projection->graphs);
    tpa_arena_free(projection->arena);
}

/* A rank's own work is all but its communication, whose speed is the link's. */
static const bool *own_work(tpa_arena *arena, const tpa_linked *linked, bool is_chosen)
{
    bool *found = TPA_NEW(arena, bool, linked->work.count);
    for (size_t i = 0; is_chosen && i < linked->work.count; i++)
        found[i] = tpa_kernel_of(linked, &linked->work.items[i])->family != TPA_FAMILY_COMMUNICATION;
    return found;
}

/* The first speedup that matches an event applies, also outside the chosen steps. */
static void take_work(const tpa_linked *linked, const bool *found, double factor, double *factors,
                      matches *matched)
{
    for (size_t i = 0; i < linked->work.count; i++) {
        const tpa_work *work = &linked->work.items[i];
        bool is_selected = tpa_is_work_selected(linked, work);
        matched->has_matched |= found[i] && is_selected;
        if (!found[i] || !linked->selected.passes_filters[i] || factors[i] > 0)
            continue;
        factors[i] = factor;
        if (is_selected) {
            matched->count++;
            matched->time += tpa_work_time(work);
            matched->saving += (double)tpa_work_time(work) * (1 - 1 / factor);
        }
    }
}

static bool choose_speedups(tpa_run_projection *p, tpa_arena *arena, const tpa_linked *linked, int64_t rank,
                            tpa_rank_speedups *chosen, tpa_error *error)
{
    double *factors = TPA_NEW(arena, double, linked->work.count), host = 0;
    for (size_t i = 0; i < p->options->speedups.count; i++) {
        const tpa_speedup *speedup = &p->options->speedups.items[i];
        bool is_of_rank = speedup->is_rank && rank >= speedup->first_rank && rank <= speedup->last_rank;
        const bool *found = speedup->is_rank
                                ? own_work(arena, linked, is_of_rank)
                                : tpa_match_work(arena, linked, speedup->kind, speedup->pattern, error);
        if (!found)
            return tpa_fail_in(error, "--speedup %s", speedup->text);
        take_work(linked, found, speedup->factor, factors, &p->matched[i]);
        p->matched[i].has_matched |= is_of_rank;
        if (is_of_rank && host == 0)
            host = speedup->factor;
    }
    for (size_t i = 0; i < linked->work.count; i++)
        factors[i] = factors[i] > 0 ? factors[i] : 1;
    *chosen = (tpa_rank_speedups){factors, host > 0 ? host : 1};
    return true;
}

bool tpa_run_projection_visit(void *projection, const tpa_linked *linked, tpa_origin origin, tpa_error *error)
{
    tpa_run_projection *p = projection;
    if (!linked->work.count)
        return true;
    tpa_arena *arena = tpa_arena_new();
    tpa_rank_speedups speedups = {0};
    bool done = choose_speedups(p, arena, linked, origin.rank, &speedups, error);
    if (done)
        tpa_save_projected_graph(p->graphs, tpa_schedule_build(arena, linked), origin, speedups);
    tpa_arena_free(arena);
    return done;
}

/* Returns the sum of the plain savings. */
static double add_speedups(const tpa_run_projection *p, tpa_report *report)
{
    double plain = 0;
    for (size_t i = 0; i < p->options->speedups.count; i++) {
        tpa_row row = tpa_row_begin(tpa_report_table(report, tpa_project_schemas[1]));
        tpa_put(row, "order", (int64_t)i);
        tpa_put_text(row, "selector", tpa_report_text(report, p->options->speedups.items[i].text));
        tpa_put(row, "count", p->matched[i].count);
        tpa_put(row, "time_us", p->matched[i].time);
        tpa_put_real(row, "plain_saving_us", p->matched[i].saving);
        tpa_row_commit(row);
        plain += p->matched[i].saving;
    }
    return plain;
}

static bool check_matches(const tpa_run_projection *p, tpa_error *error)
{
    if (!p->graphs->tables.count)
        return tpa_fail(error, "the traces have no GPU events to speed up");
    for (size_t i = 0; i < p->options->speedups.count; i++) {
        const tpa_speedup *speedup = &p->options->speedups.items[i];
        if (!p->matched[i].has_matched)
            return tpa_fail(error, "--speedup %s: %s", speedup->text,
                            speedup->is_rank ? "the run has no such rank"
                                             : "it matches no GPU event; tpa analyze lists the names");
    }
    return true;
}

tpa_report *tpa_run_projection_finish(tpa_run_projection *projection, const tpa_report *gathered,
                                      tpa_error *error)
{
    if (!check_matches(projection, error))
        return NULL;
    tpa_table_finish(tpa_report_table(projection->graphs, &tpa_rank_graphs_schema));
    tpa_joined_run run;
    if (!tpa_join_run(projection->arena, projection->graphs, &run)) {
        tpa_fail(error, "the traces' times are too far apart to be replayed");
        return NULL;
    }
    tpa_report *report = tpa_report_new("project", tpa_project_schemas[0]);
    tpa_report_inherit(report, gathered);
    tpa_report_inherit(report, projection->graphs);
    double plain = add_speedups(projection, report);
    tpa_put_real(tpa_summary(report), "plain_saving_us", plain / (double)run.ranks.count);
    tpa_project_joined(&run, projection->options->output_tokens, report);
    tpa_report_finish(report, tpa_project_schemas);
    return report;
}
