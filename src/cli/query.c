/* tpa query */
#include "emit.h"
#include "run.h"

#include "tpa/gather/run.h"
#include "tpa/query/query.h"
#include "tpa/table/fields.h"

/* Notes whether any input had events, as a saved report has none. */
typedef struct {
    tpa_query *query;
    int64_t rank_count;
} feeder;

static bool feed_rank(void *context, const tpa_linked *linked, tpa_origin origin, tpa_error *error)
{
    feeder *own = context;
    own->rank_count++;
    return tpa_query_add_rank(own->query, linked, origin, error);
}

static tpa_report *answer(const arguments *args, tpa_query *query, tpa_error *error)
{
    arguments reading = *args;
    reading.operands.count--;
    reading.tables = tpa_query_report_tables(query);
    feeder fed = {query};
    tpa_rank_visitor visitor = {&fed, feed_rank, .skips_analyses = !reading.tables.count};
    bool reads_events = tpa_query_reads_events(query);
    tpa_report *run =
        analyze_operands(&reading, NULL, reads_events || !reading.tables.count ? &visitor : NULL, error);
    tpa_report *report = NULL;
    if (run && reads_events && reading.tables.count &&
        fed.rank_count < tpa_get(tpa_summary(run), SUMMARY_RANK_COUNT))
        tpa_fail(error, "gpu_events and host_events need traces, and a saved report holds no events");
    else if (run)
        report = tpa_query_answer(query, run, error);
    tpa_report_free(run);
    return report;
}

static int run(const arguments *args, tpa_error *error)
{
    TPA_EACH (name, args->tables) {
        if (!tpa_equal(*name, "query")) {
            tpa_fail(error, "--table: tpa query has one table, its answer; name '%s' in the statement",
                     *name);
            return EXIT_TROUBLE;
        }
    }
    tpa_query *query = tpa_query_new(TPA_LAST(args->operands), error);
    tpa_report *report = query ? answer(args, query, error) : NULL;
    tpa_query_free(query);
    /* As a named table, the answer gets every column that fits, and nothing beside it. */
    arguments showing = *args;
    showing.tables = (tpa_strings){(const char *[]){"query"}, 1, 1};
    bool done = report && emit_report(&showing, report, error);
    tpa_report_free(report);
    return done ? 0 : EXIT_TROUBLE;
}

const tpa_command query_command = {
    .position = 70,
    .name = "query",
    .bit = FOR_QUERY,
    .operands = "TRACE... SQL",
    .summary = "Ask anything, in SQLite's SQL; tpa tables lists the tables and columns",
    .fewest = 2,
    .most = SIZE_MAX,
    .examples = "tpa query trace.json.gz 'select op, sum(time_us) time_us from gpu_events group by op order "
                "by 2 desc'\n"
                "tpa query ranks/ 'select rank, step, period_us from steps' --format csv\n",
    .run = run,
};
