/* tpa traits */
#include "listing.h"

#include "tpa/rules/traits.h"

static const tpa_column trait_columns[] = {
    {"subject", TPA_TEXT, TPA_KEY, TPA_BRIEF, "What bears the name"},
    {"trait", TPA_TEXT, TPA_KEY, TPA_BRIEF, "What the name says of it"},
    {"label", TPA_TEXT, TPA_KEY, TPA_BRIEF, "A detail of the trait, such as a step's phase"},
    {"pattern", TPA_TEXT, TPA_KEY, TPA_BRIEF, "PCRE2"},
    {"meaning", TPA_TEXT, TPA_SAME, TPA_LONG, "What tpa does with that trait"},
};

static const tpa_schema rules = {"traits", "Rules, in order; --format csv has them whole", "Name traits",
                                 TPA_COLUMNS(trait_columns), .brief_rows = SIZE_MAX};

static int run(const arguments *args, tpa_error *error)
{
    tpa_report *report = begin_listing(args);
    tpa_traits *traits = tpa_traits_load(&args->traits, args->step_marker, error);
    for (size_t i = 0; traits && i < tpa_traits_count(traits); i++) {
        tpa_trait_rule rule = tpa_traits_rule(traits, i);
        tpa_row row = tpa_row_begin(tpa_report_table(report, &rules));
        tpa_put_text(row, "subject", rule.subject);
        tpa_put_text(row, "trait", rule.trait);
        tpa_put_text(row, "label", rule.label);
        tpa_put_text(row, "pattern", rule.pattern);
        tpa_put_text(row, "meaning", rule.meaning);
        tpa_row_commit(row);
    }
    tpa_traits_free(traits);
    return emit_listing(args, report, report->tables.count, error);
}

const tpa_command traits_command = {
    .position = 120,
    .name = "traits",
    .bit = FOR_TRAITS,
    .operands = "",
    .summary = "The rules that say what the names of calls, ops and markers mean",
    .examples = "tpa traits -o traits.csv\n",
    .run = run,
};
