/* What the finders of a run use: pricing scenarios on all ranks together. */
#include "advisor.h"

#include <inttypes.h>
#include <math.h>

tpa_run_scenario tpa_combine_scenarios(const tpa_advisor *a, tpa_run_scenario one, tpa_run_scenario other)
{
    const tpa_joined_run *run = a->run->joined;
    tpa_run_scenario both = {NULL, one.ranks ? one.ranks : other.ranks,
                             one.transfers ? one.transfers : other.transfers,
                             one.meetings > other.meetings ? one.meetings : other.meetings};
    if (one.ranks && other.ranks) {
        tpa_rank_savings *ranks = TPA_NEW(a->run->arena, tpa_rank_savings, run->ranks.count);
        for (size_t i = 0; i < run->ranks.count; i++)
            for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
                for (tpa_work_side side = 0; side < TPA_WORK_SIDES; side++)
                    ranks[i].shares[phase][side] =
                        fmax(one.ranks[i].shares[phase][side], other.ranks[i].shares[phase][side]);
        both.ranks = ranks;
    }
    if (one.transfers && other.transfers) {
        float *transfers = TPA_NEW(a->run->arena, float, run->graphs.calls.count);
        for (size_t i = 0; i < run->graphs.calls.count; i++)
            transfers[i] = fmaxf(one.transfers[i], other.transfers[i]);
        both.transfers = transfers;
    }
    return both;
}

double tpa_run_saving(const tpa_advisor *a, const char *name, tpa_run_scenario scenario)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_variant variant = tpa_load_variant(scratch, a->run->report, &a->run->joined->graphs, name);
    scenario.variant = &variant;
    double saving = tpa_price(a->run->joined, scenario).saving;
    tpa_arena_free(scratch);
    return saving;
}

double tpa_price_run_fix(tpa_advisor *a, tpa_run_scenario fix)
{
    if (tpa_is_asked_for(a))
        a->run->fixes = tpa_combine_scenarios(a, a->run->fixes, fix);
    a->priced = (tpa_finding){.saving = tpa_run_saving(a, a->finder->kind, fix), .scenario = fix};
    return a->priced.saving;
}

tpa_finding tpa_words_in(tpa_row row)
{
    return (tpa_finding){tpa_get_text_if_any(row, "title"), tpa_get_text_if_any(row, "evidence"),
                         tpa_get_text_if_any(row, "place"), tpa_get_text_if_any(row, "remedy"),
                         tpa_get_text_if_any(row, "table"), tpa_get_text_if_any(row, "subject")};
}

static bool is_priced_as(tpa_row row, const char *kind)
{
    return tpa_equal(tpa_get_text(row, RANK_FINDINGS_KIND), kind) &&
           !tpa_known(row, RANK_FINDINGS_STORED_TITLE);
}

tpa_finding *tpa_list_from_ranks(tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, RANK_FINDINGS_TABLE);
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row most = tpa_row_at(rows, i);
        if (!is_priced_as(most, a->finder->kind))
            continue;
        if (!tpa_is_worth_saying(a, tpa_price_run_fix(a, (tpa_run_scenario){0})))
            return NULL;
        tpa_finding found = tpa_words_in(most);
        if (a->ranks > 1 && found.evidence)
            found.evidence = tpa_format(a->arena, "On rank %" PRId64 ": %s",
                                        tpa_get(most, RANK_FINDINGS_RANK), found.evidence);
        tpa_add_finding(a, found);
        return &TPA_LAST(a->found);
    }
    return NULL;
}

bool tpa_is_of_stragglers_alone(const tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, RANK_FINDINGS_TABLE);
    if (!tpa_has_finding(a, "straggler"))
        return false;
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        uint32_t place =
            tpa_map_get(&a->run->joined->rank_places, (uint64_t)tpa_get(row, RANK_FINDINGS_RANK));
        bool is_slow = false;
        for (tpa_phase phase = 0; place && phase < TPA_PHASE_COUNT; phase++)
            is_slow |= a->run->stragglers[place - 1].shares[phase][TPA_ON_HOST] > 0;
        if (is_priced_as(row, a->finder->kind) && !is_slow)
            return false;
    }
    return true;
}
