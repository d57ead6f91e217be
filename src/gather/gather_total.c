#include "gather_total.h"

#include "tpa/base/sort.h"
#include "tpa/gather/run.h"
#include "tpa/table/fields.h"

#include <inttypes.h>

/* Reports wait in case a later file holds more of their rank, but only so many. */
enum {
    MOST_WAITING_PARTS = 32,      /* even a tiny one takes 130 kB */
    MOST_WAITING_CELLS = 2000000, /* 32 MB */
};

tpa_run_total tpa_total_begin(const tpa_analysis_options *options)
{
    tpa_report *warnings = tpa_report_new("analyze", tpa_summary_schema());
    return (tpa_run_total){.file_warnings = warnings, .options = options, .ranks.arena = warnings->arena};
}

static void count_rank(tpa_run_total *total, int64_t rank, int64_t world_size)
{
    tpa_map_put(&total->ranks, (uint64_t)rank, 1);
    total->world_size = tpa_max(total->world_size, tpa_max(world_size, rank + 1));
}

static void reduce(tpa_run_total *total, tpa_run_part part)
{
    const tpa_table *ranks = tpa_table_in(part.report, RANKS_TABLE);
    for (size_t i = 0; i < tpa_row_count(ranks); i++)
        count_rank(total, tpa_get(tpa_row_at(ranks, i), RANKS_RANK),
                   tpa_get(tpa_row_at(ranks, i), RANKS_WORLD_SIZE));
    if (!ranks && !part.is_saved)
        count_rank(total, part.rank, 0);
    if (total->options || !total->run) {
        total->run = tpa_reduce(total->run, part.report);
    } else {
        tpa_report_inherit(total->run, part.report);
        tpa_report_free(part.report);
    }
}

static int by_rank_then_start(const void *a, const void *b, const void *context)
{
    const tpa_run_part *x = a, *y = b;
    (void)context;
    return x->order != y->order ? TPA_ORDER(x->order, y->order) : TPA_ORDER(x->start, y->start);
}

/* Joins the recordings of each waiting rank in time order, and reduces the ranks in the order they came. */
static void finish_waiting(tpa_run_total *total)
{
    TPA_SORT(total->waiting, by_rank_then_start, NULL);
    const tpa_run_part *end = total->waiting.items + total->waiting.count;
    for (const tpa_run_part *first = total->waiting.items, *next; first < end; first = next) {
        for (next = first + 1; next < end && next->order == first->order;)
            next++;
        tpa_join_recordings(first, (size_t)(next - first));
        reduce(total, *first);
    }
    total->waiting.count = total->waiting_cells = 0;
}

static void warn_if_unlike(tpa_run_total *total, tpa_run_part part)
{
    const tpa_report *first = total->run ? total->run : total->waiting.items[0].report;
    if (tpa_unlike_setting(&first->selection, &part.report->selection, (const char *const[]){"rank", NULL}))
        tpa_report_warn(total->file_warnings, "mixed_selection", 1,
                        "%s: saved or sliced with other filters than the first input", part.path);
    const char *rule = tpa_unlike_setting(&first->own_rules, &part.report->own_rules, NULL);
    if (rule && first->built_in_rules.count && part.report->built_in_rules.count)
        tpa_report_warn(total->file_warnings, "mixed_rules", 1,
                        "%s: made with another --%s than the first input", part.path, rule);
}

void tpa_total_add(tpa_run_total *total, tpa_run_part part)
{
    if (part.rank >= 0 && tpa_map_get(&total->ranks, (uint64_t)part.rank)) {
        tpa_report_warn(total->file_warnings, "stray_recording", 1,
                        "%s: left out; in so large a run, name the files of rank %" PRId64
                        " one after another",
                        part.path, part.rank);
        tpa_report_free(part.report);
        return;
    }
    if (total->part_count)
        warn_if_unlike(total, part);
    total->needs_conclusion |= !part.is_saved || total->part_count || !part.report->headlines.count;
    part.order = total->part_count++;
    bool continues_rank = false;
    TPA_EACH (waiting, total->waiting) {
        if (part.rank >= 0 && waiting->rank == part.rank) {
            part.order = waiting->order;
            continues_rank = true;
        }
    }
    bool is_crowded = total->waiting.count > MOST_WAITING_PARTS || total->waiting_cells > MOST_WAITING_CELLS;
    if (is_crowded && !continues_rank)
        finish_waiting(total);
    TPA_PUSH(total->file_warnings->arena, total->waiting, part);
    total->waiting_cells += part.report->summary->columns.count;
    TPA_EACH (table, part.report->tables)
        total->waiting_cells += (*table)->row_count * (*table)->columns.count;
}

void tpa_total_leave_out(tpa_run_total *total, const char *reason, int64_t unless_rank)
{
    TPA_PUSH(total->file_warnings->arena, total->left_out,
             (tpa_left_out){tpa_report_text(total->file_warnings, reason), unless_rank});
}

static void warn_of_missing(tpa_run_total *total)
{
    int64_t missing = total->world_size - (int64_t)total->ranks.count, named = 0;
    tpa_text names = {.arena = total->file_warnings->arena};
    for (int64_t rank = 0; rank < total->world_size && named < TPA_MOST_NAMED; rank++)
        if (!tpa_map_get(&total->ranks, (uint64_t)rank))
            tpa_append_format(&names, "%s%" PRId64, named++ ? ", " : "", rank);
    if (named)
        tpa_report_warn(total->file_warnings, "missing_rank", missing,
                        "of %" PRId64 " ranks, %s missing: rank %s%s", total->world_size,
                        missing > 1 ? "some are" : "one is", names.data, missing > named ? " and more" : "");
}

static void add_dumps(tpa_run_total *total, bool expects_all_ranks)
{
    if (!total->run)
        total->run = tpa_report_new("analyze", tpa_summary_schema());
    tpa_report_dumps(total->dumps, expects_all_ranks, total->run);
    total->needs_conclusion = true;
}

tpa_report *tpa_total_end(tpa_run_total *total, bool expects_all_ranks)
{
    if (total->waiting.count)
        finish_waiting(total);
    TPA_EACH (file, total->left_out)
        if (file->unless_rank < 0 || !tpa_map_get(&total->ranks, (uint64_t)file->unless_rank))
            tpa_report_warn(total->file_warnings, "unreadable_rank", 1, "%s; left out", file->reason);
    if (expects_all_ranks)
        warn_of_missing(total);
    if (total->dumps)
        add_dumps(total, expects_all_ranks);
    if (total->run && total->options && total->needs_conclusion)
        tpa_conclude(total->run, total->options);
    if (total->run)
        tpa_report_inherit(total->run, total->file_warnings);
    tpa_report_free(total->file_warnings);
    return total->run;
}
