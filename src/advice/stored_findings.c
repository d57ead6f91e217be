/* The findings of a report that an earlier release saved. They have no scenarios, so they keep their savings.
 */
#include "advisor.h"

void tpa_add_stored_findings(tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, RANK_FINDINGS_TABLE);
    size_t priced_count = a->found.count;
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        tpa_finding stored = tpa_words_in(row), *same = NULL;
        stored.kind = tpa_get_text(row, RANK_FINDINGS_KIND);
        if (!tpa_known(row, RANK_FINDINGS_STORED_TITLE))
            continue;
        TPA_EACH (found, a->found)
            if (tpa_equal(found->kind, stored.kind) &&
                (found < a->found.items + priced_count || tpa_equal(found->title, stored.title)))
                same = found;
        if (!same) {
            TPA_PUSH(a->arena, a->found, stored);
            same = &TPA_LAST(a->found);
        }
        if (same >= a->found.items + priced_count)
            same->saving += tpa_per_rank(a, row, RANK_FINDINGS_STORED_US);
        TPA_NOTE(a->run->report, "Some findings are as an earlier tpa saved them. To have them simulated, "
                                 "analyze the traces again.");
    }
}

void tpa_keep_stored_findings(tpa_report *report)
{
    const tpa_table *stored = tpa_table_in(report, FINDINGS_TABLE);
    bool has_graphs = tpa_table_in(report, RANK_GRAPHS_TABLE) != NULL;
    for (size_t i = 0, count = tpa_table_in(report, RANK_FINDINGS_TABLE) ? 0 : tpa_row_count(stored);
         i < count; i++) {
        tpa_row from = tpa_row_at(stored, i);
        const tpa_finder *finder = tpa_finder_of(tpa_get_text(from, FINDINGS_KIND));
        if (finder && (finder->is_not_about_time || (finder->is_of_collectives && has_graphs)))
            continue;
        tpa_finding words = tpa_words_in(from);
        tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_rank_findings_schema));
        tpa_put(row, "rank", tpa_get(tpa_row_at(tpa_table_in(report, RANKS_TABLE), 0), RANKS_RANK));
        tpa_put_text(row, "kind", tpa_get_text(from, FINDINGS_KIND));
        tpa_put_text(row, "stored_title", words.title);
        tpa_put_real(row, "stored_us",
                     tpa_get_real(from, FINDINGS_RECOVERABLE_US) *
                         tpa_get_real(tpa_summary(report), SUMMARY_RANK_COUNT));
        tpa_put_words(row, &words);
        tpa_row_commit(row);
    }
}
