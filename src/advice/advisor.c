/* What every finder uses: the measured figures, and phrases. */
#include "advisor.h"

#include "tpa/base/source_path.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

/* A finding must be worth this share of the elapsed time, which is more than runs usually differ by. */
static const double smallest_share = 0.04;

/* What little is left of a recording that is nearly all start-up is most likely more of it. */
static double judged_time(const tpa_advisor *a)
{
    static const double nearly_all = 0.8;
    return a->start_up > nearly_all * a->elapsed ? a->elapsed : a->elapsed - a->start_up;
}

bool tpa_is_worth_saying(const tpa_advisor *a, double saving)
{
    return saving > 0 && saving >= smallest_share * judged_time(a);
}

bool tpa_is_host_time_worth_saying(const tpa_advisor *a, double saving)
{
    /* The profiler slows the host, so its general slowness must be larger to be believed. */
    static const double smallest_host_share = 0.1;
    return saving > 0 && saving >= smallest_host_share * judged_time(a);
}

bool tpa_is_asked_for(const tpa_advisor *a)
{
    return tpa_has_string(&a->options->fixes, a->finder->kind);
}

void tpa_add_finding(tpa_advisor *a, tpa_finding finding)
{
    finding.kind = a->finder->kind;
    finding.saving = a->finder->is_not_about_time ? NAN : a->priced.saving;
    finding.scenario = a->priced.scenario;
    TPA_PUSH(a->arena, a->found, finding);
}

void tpa_put_words(tpa_row row, const tpa_finding *finding)
{
    tpa_put_text(row, "title", finding->title);
    tpa_put_text(row, "evidence", finding->evidence);
    tpa_put_text(row, "place", finding->place);
    tpa_put_text(row, "remedy", finding->remedy);
    tpa_put_text(row, "table", finding->table);
    tpa_put_text(row, "subject", finding->subject);
}

const tpa_finding *tpa_has_finding(const tpa_advisor *a, const char *kind)
{
    bool is_declared = false;
    for (size_t i = 0; i < TPA_COUNT(a->finder->needs); i++)
        is_declared |= tpa_equal(a->finder->needs[i], kind);
    assert(is_declared);
    TPA_EACH (finding, a->found)
        if (tpa_equal(finding->kind, kind))
            return finding;
    return NULL;
}

double tpa_per_rank(const tpa_advisor *a, tpa_row row, tpa_field_id field)
{
    return (double)tpa_get(row, field) / a->ranks;
}

double tpa_sum_per_rank(const tpa_advisor *a, tpa_field_id field)
{
    return (double)tpa_table_sum(tpa_advisor_table(a, tpa_table_of_field(field)), field) / a->ranks;
}

double tpa_measured(const tpa_advisor *a, tpa_row row, tpa_field_id field)
{
    enum { LONGEST_KEY = 64 };
    char warm_key[LONGEST_KEY];
    snprintf(warm_key, sizeof warm_key, "warm_%s", tpa_field_key(field));
    return a->is_warm ? (double)tpa_get_by_key(row, warm_key) / a->ranks : tpa_per_rank(a, row, field);
}

double tpa_on_path(const tpa_advisor *a, tpa_path_class path_class)
{
    tpa_row row = tpa_table_lookup(tpa_advisor_table(a, CRITICAL_PATH_TABLE), CRITICAL_PATH_CLASS,
                                   tpa_path_class_name(path_class));
    return a->is_warm ? tpa_per_rank(a, row, CRITICAL_PATH_WARM_TIME_US)
                      : tpa_per_rank(a, row, CRITICAL_PATH_RANK_SUM_US);
}

double tpa_measured_sum(const tpa_advisor *a, tpa_field_id field)
{
    const tpa_table *rows = tpa_advisor_table(a, tpa_table_of_field(field));
    double sum = 0;
    for (size_t i = 0; i < tpa_row_count(rows); i++)
        sum += tpa_measured(a, tpa_row_at(rows, i), field);
    return sum;
}

tpa_row tpa_most_measured(const tpa_advisor *a, tpa_field_id field)
{
    const tpa_table *rows = tpa_advisor_table(a, tpa_table_of_field(field));
    tpa_row best = {0};
    for (size_t i = 0; i < tpa_row_count(rows); i++)
        if (tpa_measured(a, tpa_row_at(rows, i), field) > tpa_measured(a, best, field))
            best = tpa_row_at(rows, i);
    return best;
}

tpa_advisor tpa_advisor_of(tpa_arena *arena, const tpa_report *report, const tpa_analysis_options *options,
                           const tpa_joined_run *joined)
{
    tpa_advisor a = {report, arena, options,
                     .ranks = fmax(1, (double)tpa_get(tpa_summary(report), SUMMARY_RANK_COUNT))};
    a.is_warm = tpa_sum_per_rank(&a, CRITICAL_PATH_WARM_TIME_US) > 0;
    a.elapsed = joined ? tpa_price(joined, (tpa_run_scenario){0}).baseline
                       : tpa_get_real(tpa_summary(report), SUMMARY_ELAPSED_US);
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
        a.is_serving |=
            tpa_is_serving(phase) &&
            tpa_table_lookup(tpa_advisor_table(&a, PHASES_TABLE), PHASES_PHASE, tpa_phase_name(phase)).cells;
    return a;
}

const char *tpa_counted(const tpa_advisor *a, double count, const char *noun)
{
    double whole = fmax(1, round(count));
    return tpa_format(a->arena, "%.0f %s%s", whole, noun, whole == 1 ? "" : "s");
}

const char *tpa_timed(const tpa_advisor *a, double ns)
{
    return tpa_format_time(a->arena, ns);
}

const char *tpa_phrase_place(const tpa_advisor *a, const char *op, const char *module, const char *source)
{
    tpa_text place = {.arena = a->arena};
    if (op)
        tpa_append_string(&place, op);
    if (module)
        tpa_append_item(&place, " in ", strrchr(module, '/') ? strrchr(module, '/') + 1 : module);
    if (source)
        tpa_append_item(&place, " at ", tpa_short_source(source));
    return place.data;
}

const char *tpa_place_phrase(const tpa_advisor *a, tpa_row row, const char *op)
{
    return tpa_phrase_place(a, op, tpa_get_text_by_key(row, "module"), tpa_get_text_by_key(row, "source"));
}

const char *tpa_site_phrase(const tpa_advisor *a, const tpa_site *site)
{
    const tpa_linked *linked = a->rank->linked;
    const char *op = tpa_text_of(linked, site->key.owner_name);
    /* "(no op)" and its like name no place. */
    return tpa_phrase_place(a, *op == '(' ? NULL : op,
                            linked->groups[TPA_BY_TYPE].items[site->key.module_group].path,
                            tpa_source_text(a->arena, linked, site->key.source));
}
