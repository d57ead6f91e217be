/* Joining one table of A with the same of B. */
#include "differ.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <math.h>

/* The first spelling of each canonical name, or the canonical one once a second spelling is seen. */
typedef struct {
    tpa_arena *arena;
    tpa_pool *names;
    tpa_strings spellings;
} spelling_book;

static const char *spelling_of(spelling_book *book, const char *name)
{
    const char *canonical = tpa_canonical_name(book->arena, name);
    if (canonical == name)
        return name;
    uint32_t index = tpa_intern_string(book->names, canonical) - 1;
    if (index >= book->spellings.count)
        TPA_PUSH(book->arena, book->spellings, name);
    else if (!tpa_equal(book->spellings.items[index], name))
        book->spellings.items[index] = canonical;
    return book->spellings.items[index];
}

/* A copy in which rows that differ only by a counter are one. The caller frees it. */
static tpa_table *without_counters(spelling_book *book, const tpa_schema *schema, const tpa_table *table)
{
    tpa_table *copy = tpa_table_new(schema);
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row from = tpa_row_at(table, i), row = tpa_row_begin(copy);
        for (size_t column = 0; column < schema->column_count; column++)
            tpa_put_cell(row, column, from.cells[column]);
        const char *name = tpa_get_text_if_any(from, "name"), *spelling = spelling_of(book, name);
        if (name && !tpa_equal(name, spelling))
            tpa_put_text(row, "name", spelling);
        tpa_row_commit(row);
    }
    tpa_table_finish(copy);
    return copy;
}

/* Rounds so that the rows' sum is the rounded total. */
static void divide_times(tpa_table *table, double divisor)
{
    for (size_t column = 0; divisor != 1 && column < table->columns.count; column++) {
        if (table->columns.items[column].role != TPA_SUM || table->columns.items[column].type != TPA_TIME)
            continue;
        int64_t sum = 0, given = 0;
        for (size_t i = 0; i < table->row_count; i++) {
            tpa_cell *cell = &tpa_row_at(table, i).cells[column];
            sum += cell->known ? cell->integer : 0;
            cell->integer = llround((double)sum / divisor) - given;
            given += cell->integer;
        }
    }
}

static void add_side(tpa_table *joined, const tpa_table *own, int side, double divisor)
{
    const char *measure = own->columns.items[tpa_table_measure(own)].key;
    for (size_t i = 0; i < own->row_count; i++) {
        tpa_row from = tpa_row_at(own, i), row = tpa_row_begin(joined);
        for (size_t column = 0; column < joined->columns.count; column++) {
            const tpa_column *target = &joined->columns.items[column];
            bool is_sided = target->role == TPA_SAME && target->of;
            if (is_sided && target->key[0] != "ab"[side])
                continue;
            int source = tpa_column_index(own, is_sided ? target->of : target->key);
            if (source >= 0 && own->columns.items[source].type != target->type)
                tpa_put_real(row, target->key, tpa_get_real_by_key(from, target->of) / divisor);
            else if (source >= 0)
                tpa_put_cell(row, column, from.cells[source]);
        }
        tpa_put(row, "delta_us", (side ? 1 : -1) * tpa_get_by_key(from, measure));
        tpa_put_text(row, "status", side ? "new" : "gone");
        tpa_row_commit(row);
    }
}

/* These hold the times of one step already. */
static bool is_of_one_step(const tpa_schema *schema)
{
    return tpa_equal(schema->name, "step_budget") || tpa_equal(schema->name, "step_kinds") ||
           tpa_equal(schema->name, "between_steps");
}

/* What a side never ran took no time there; its rates stay unknown. A rank or a kind of step that it lacks
 * was merely not recorded, so nothing is known of it. */
static void complete_one_sided(const tpa_differ *d, const tpa_schema *source, tpa_row row)
{
    if ((source->flags & TPA_PER_RANK) || tpa_equal(source->name, "step_kinds")) {
        tpa_put_real(row, "delta_us", NAN);
        return;
    }
    char absent = tpa_equal(tpa_get_text_by_key(row, "status"), "new") ? 'a' : 'b';
    TPA_EACH (column, row.table->columns) {
        bool adds = column->of && (tpa_ends_with(column->of, "time_us") || tpa_equal(column->of, "count") ||
                                   tpa_equal(column->of, "calls"));
        if (adds && column->role == TPA_SAME && column->key[0] == absent &&
            tpa_known_by_key(row, tpa_side_key(d->arena, absent == 'a', column->key + 2)))
            tpa_put(row, column->key, 0);
    }
}

static void complete_two_sided(const tpa_differ *d, tpa_row row)
{
    double counts[] = {NAN, NAN}, delta = tpa_get_real_by_key(row, "delta_us");
    if (tpa_has_column(row, "a_count")) {
        counts[0] = tpa_get_real_by_key(row, "a_count");
        counts[1] = tpa_get_real_by_key(row, "b_count");
    }
    tpa_put_text(row, "status", delta != 0 || fabs(counts[0] - counts[1]) > 0 ? "changed" : "same");
    if (tpa_has_column(row, "count_effect_us")) {
        tpa_put_real(row, "count_effect_us",
                     (counts[1] - counts[0]) * tpa_get_real_by_key(row, "a_time_us") / counts[0]);
        tpa_put_real(row, "speed_effect_us", delta - tpa_get_real_by_key(row, "count_effect_us"));
    }
    if (tpa_has_column(row, "within_noise"))
        tpa_put_noise(d, row);
}

/* A row that both sides have is left with no status, as theirs disagree. */
static void complete_row(const tpa_differ *d, const tpa_schema *source, tpa_row row)
{
    if (tpa_known_by_key(row, "status"))
        complete_one_sided(d, source, row);
    else
        complete_two_sided(d, row);
    if (tpa_has_column(row, "short_name") && tpa_has_column(row, "name"))
        tpa_put_text(row, "short_name", tpa_short_name_in_diff(d, tpa_get_text_by_key(row, "name")));
}

/* Ranks run side by side, so where the table sums their own paths, it is the mean that explains elapsed time.
 */
static double divisor_of(const tpa_side *side, const tpa_table *table)
{
    if (is_of_one_step(table->schema))
        return 1;
    if (!tpa_equal(table->schema->name, "critical_path"))
        return side->divisor;
    int64_t rank_sum = tpa_table_sum(table, CRITICAL_PATH_RANK_SUM_US);
    if (rank_sum && rank_sum != tpa_table_sum(table, CRITICAL_PATH_TIME_US))
        return side->divisor;
    return side->divisor * (double)tpa_max(tpa_get(tpa_summary(side->report), SUMMARY_RANK_COUNT), 1);
}

/* Whether a side that lacks the table would have had it, had there been anything to put in it. */
static bool is_merely_empty(const tpa_report *report, const tpa_schema *schema)
{
    bool needs_options = schema->flags & (TPA_ADDS_UP | TPA_TREE | TPA_WITHOUT_GPU);
    return tpa_known(tpa_summary(report), SUMMARY_RANK_COUNT) && !is_of_one_step(schema) &&
           (!needs_options || !tpa_get(tpa_summary(report), SUMMARY_GPU_EVENT_COUNT));
}

/* Of a finished table, whose largest changes come first. */
static size_t rows_up_to_last_change(const tpa_table *table, size_t most)
{
    size_t count = most < table->row_count ? most : table->row_count;
    while (count && tpa_get_real_by_key(tpa_row_at(table, count - 1), "delta_us") == 0)
        count--;
    return count;
}

/* The text splits the change once by time and once by work. */
static bool is_told_elsewhere(const tpa_differ *d, const tpa_schema *schema)
{
    if (tpa_equal(schema->name, "critical_path"))
        return tpa_diffs_steps(d);
    return tpa_equal(schema->name, "categories") && tpa_table_in(d->report, PARTS_TABLE);
}

/* These tell the kernels of a replay apart. */
static bool rests_on_misordered_times(const tpa_differ *d, const tpa_schema *schema)
{
    static const char *const names[] = {"parts", "categories", "kernels", "module_types", "module_tree"};
    for (size_t i = 0; tpa_has_misordered_side(d) && i < TPA_COUNT(names); i++)
        if (tpa_equal(schema->name, names[i]))
            return true;
    return false;
}

bool tpa_diff_table(tpa_differ *d, const tpa_schema *schema)
{
    const tpa_table *tables[] = {tpa_report_find(d->sides[0].report, schema->name),
                                 tpa_report_find(d->sides[1].report, schema->name)};
    if (!tables[0] && !tables[1])
        return true;
    if (tables[0] && tables[1] ? tpa_table_measure(tables[0]) != tpa_table_measure(tables[1])
                               : !is_merely_empty(d->sides[!tables[1]].report, schema))
        return false;
    spelling_book book = {d->arena, tpa_pool_new(d->arena), {0}};
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < tpa_row_count(tables[side]); i++)
            spelling_of(&book, tpa_get_text_if_any(tpa_row_at(tables[side], i), "name"));
    tpa_schema *diffed = tpa_diff_schema_of(d->report->arena, schema);
    if (is_told_elsewhere(d, schema))
        diffed->brief_rows = 0;
    if (rests_on_misordered_times(d, schema)) {
        diffed->brief_rows = 0;
        diffed->flags |= TPA_ASCENDING;
        diffed->help = tpa_format(d->report->arena,
                                  "%s. By name, as a side's replays have their times on the wrong kernels",
                                  diffed->help);
    }
    tpa_table *joined = tpa_report_table(d->report, diffed);
    for (int side = 0; side < 2; side++) {
        tpa_table *own = without_counters(&book, schema, tables[side]);
        divide_times(own, divisor_of(&d->sides[side], own));
        add_side(joined, own, side, is_of_one_step(schema) ? 1 : d->sides[side].divisor);
        tpa_table_free(own);
    }
    for (size_t i = 0; i < joined->row_count; i++)
        complete_row(d, schema, tpa_row_at(joined, i));
    tpa_table_finish(joined);
    diffed->brief_rows = rows_up_to_last_change(joined, diffed->brief_rows);
    return true;
}
