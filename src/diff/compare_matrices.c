/* The budget, parts, categories and kernels, with a column for each run. */
#include "comparison.h"
#include "differ.h"

#include "tpa/analysis/budget.h"
#include "tpa/report/one_step.h"
#include "tpa/rules/categories.h"
#include "tpa/table/fields.h"

#include <math.h>

/* Columns of runs that the text and Markdown show. */
enum { MOST_SHOWN_RUNS = 8 };

#define MAX_COLUMN \
    { \
        "max_us", TPA_TIME, TPA_MAX, 0, \
            "Its most in any run. A column LABEL_us follows for each run, empty where that run has no such " \
            "table" \
    }

static const tpa_column budget_columns[] = {
    {"part", TPA_TEXT, TPA_KEY, TPA_BRIEF, "As in the step_budget of tpa analyze"},
    {"order", TPA_INTEGER, TPA_SAME, 0, "Busy parts first, then idle ones"},
    {"is_idle", TPA_FLAG, TPA_SAME, 0, "The GPU runs nothing"},
    MAX_COLUMN,
};
static const tpa_column part_columns[] = {
    {"part", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The part of the model"},
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The serving phase"},
    MAX_COLUMN,
};
static const tpa_column category_columns[] = {
    {"category", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The kind of work"},
    MAX_COLUMN,
};
static const tpa_column kernel_columns[] = {
    {"short_name", TPA_TEXT, TPA_SAME, TPA_BRIEF, "A readable name"},
    {"name", TPA_TEXT, TPA_KEY, TPA_LONG, "The full name"},
    {"category", TPA_TEXT, TPA_SAME, 0, "Its category"},
    MAX_COLUMN,
};

#define UNIT \
    ", on one GPU in a warm step of the main kind, else in a mean step; for a run without steps, in all"

const tpa_schema tpa_matrix_schemas[TPA_RUN_MATRIX_COUNT] = {
    {"step_budget", "Step budget", "Where a warm step of each run's main kind goes",
     TPA_COLUMNS(budget_columns), TPA_ASCENDING | TPA_BUDGET, "order", TPA_BUDGET_PART_COUNT},
    {"parts", "Parts", "GPU time by part of a transformer" UNIT, TPA_COLUMNS(part_columns), 0, "max_us", 6},
    {"categories", "Categories", "GPU time by kind of work" UNIT, TPA_COLUMNS(category_columns), 0, "max_us",
     5},
    {"kernels", "Kernels", "GPU time by kernel" UNIT, TPA_COLUMNS(kernel_columns), 0, "max_us", 5},
};

static size_t column_of(size_t matrix, size_t run)
{
    return tpa_matrix_schemas[matrix].column_count + run;
}

void tpa_begin_matrices(tpa_comparison *c)
{
    tpa_arena *arena = c->report->arena;
    for (size_t matrix = 0; matrix < TPA_RUN_MATRIX_COUNT; matrix++) {
        tpa_schema *schema = TPA_NEW(arena, tpa_schema, 1);
        *schema = tpa_matrix_schemas[matrix];
        TPA_VEC(tpa_column) columns = {0};
        for (size_t i = 0; i < schema->column_count; i++)
            TPA_PUSH(arena, columns, schema->columns[i]);
        TPA_EACH (given, c->options->labels) {
            const char *label = tpa_report_text(c->report, *given);
            const char *key = tpa_format(arena, tpa_equal(label, "max") ? "run_%s_us" : "%s_us", label);
            TPA_PUSH(
                arena, columns,
                (tpa_column){key, TPA_TIME, TPA_SUM, 0, tpa_format(arena, "In %s", label), .heading = label});
        }
        schema->columns = columns.items;
        schema->column_count = columns.count;
        c->matrices[matrix] = tpa_report_table(c->report, schema);
    }
}

static void add_column(tpa_comparison *c, size_t matrix, size_t run, const tpa_table *source, const char *key,
                       double divisor)
{
    tpa_arena *scratch = tpa_arena_new();
    const tpa_schema *schema = &tpa_matrix_schemas[matrix];
    /* Rounded so that the rows' sum is the rounded total. */
    int64_t sum = 0, given = 0;
    for (size_t i = 0; i < tpa_row_count(source); i++) {
        if (!tpa_get_by_key(tpa_row_at(source, i), key))
            continue;
        tpa_row from = tpa_row_at(source, i), row = tpa_row_begin(c->matrices[matrix]);
        for (size_t column = 0; column + 1 < schema->column_count; column++)
            tpa_put_cell(row, column, from.cells[tpa_column_index(source, schema->columns[column].key)]);
        if (matrix == TPA_KERNELS_MATRIX)
            tpa_put_text(row, "name", tpa_canonical_name(scratch, tpa_get_text(from, KERNELS_NAME)));
        sum += tpa_get_by_key(from, key);
        int64_t time = llround((double)sum / divisor) - given;
        given += time;
        tpa_put_cell(row, column_of(matrix, run), (tpa_cell){.integer = time, .known = true});
        tpa_row_commit(row);
    }
    tpa_arena_free(scratch);
}

void tpa_add_to_matrices(tpa_comparison *c, size_t run, const tpa_report *report)
{
    bool has_warm_step = tpa_steps_own_their_work(report);
    double steps = has_warm_step ? 1 : fmax(1, tpa_get_real(tpa_summary(report), SUMMARY_STEP_COUNT));
    add_column(c, TPA_BUDGET_MATRIX, run, tpa_table_in(report, STEP_BUDGET_TABLE), "time_us", 1);
    /* Misordered times are those of other kernels. */
    for (size_t matrix = TPA_PARTS_MATRIX; matrix < TPA_RUN_MATRIX_COUNT && !tpa_is_misordered(report);
         matrix++)
        add_column(c, matrix, run, tpa_report_find(report, tpa_matrix_schemas[matrix].name),
                   has_warm_step ? "step_time_us" : "time_us", steps * (double)tpa_gpus_in(report));
}

/* What a run never ran took no time there. */
static void complete_cells(const tpa_comparison *c, size_t matrix)
{
    tpa_table *table = c->matrices[matrix];
    size_t max_column = column_of(matrix, 0) - 1;
    for (size_t run = 0; run < c->runs.count; run++) {
        size_t column = column_of(matrix, run);
        if (tpa_column_is_empty(table, column))
            continue;
        for (size_t i = 0; i < table->row_count; i++) {
            tpa_cell *cells = tpa_row_at(table, i).cells;
            cells[column] =
                (tpa_cell){.integer = cells[column].known ? cells[column].integer : 0, .known = true};
            if (!cells[max_column].known || cells[column].integer > cells[max_column].integer)
                cells[max_column] = cells[column];
        }
    }
}

/* Each run has told only its own kernels apart. */
static void name_kernels(const tpa_comparison *c)
{
    const tpa_table *kernels = c->matrices[TPA_KERNELS_MATRIX];
    tpa_strings names = {0}, short_names = {0};
    for (size_t i = 0; i < kernels->row_count; i++) {
        const char *name = tpa_get_text(tpa_row_at(kernels, i), KERNELS_NAME);
        TPA_PUSH(c->arena, names, name ? name : "?");
        TPA_PUSH(c->arena, short_names, tpa_short_name(c->arena, TPA_LAST(names)));
    }
    tpa_distinguish_names(c->arena, names.items, short_names.items, names.count);
    for (size_t i = 0; i < names.count; i++)
        tpa_put_text(tpa_row_at(kernels, i), "short_name", short_names.items[i]);
}

/* Where not all fit: the first, the latest changes, and the latest runs. */
static bool *choose_shown_runs(const tpa_comparison *c)
{
    const tpa_table *changes = tpa_report_find(c->report, tpa_changes_schema.name);
    bool *is_shown = TPA_NEW(c->arena, bool, c->runs.count);
    size_t count = 1;
    is_shown[0] = true;
    for (size_t i = tpa_row_count(changes); i-- > 0 && count < MOST_SHOWN_RUNS / 2; count++)
        is_shown[tpa_get_by_key(tpa_row_at(changes, i), "order")] = true;
    for (size_t run = c->runs.count; run-- > 0 && count < MOST_SHOWN_RUNS;) {
        count += !is_shown[run];
        is_shown[run] = true;
    }
    return is_shown;
}

void tpa_finish_matrices(tpa_comparison *c)
{
    const bool *is_shown = choose_shown_runs(c);
    for (size_t matrix = 0; matrix < TPA_RUN_MATRIX_COUNT; matrix++) {
        complete_cells(c, matrix);
        for (size_t run = 0; run < c->runs.count; run++)
            c->matrices[matrix]->columns.items[column_of(matrix, run)].flags = is_shown[run] ? TPA_BRIEF : 0;
    }
    name_kernels(c);
    if (c->runs.count > MOST_SHOWN_RUNS)
        TPA_NOTE(c->report,
                 "Where runs are columns, text and Markdown show %d: the first, the changes and the latest.",
                 MOST_SHOWN_RUNS);
}
