/* The default text of tpa analyze: one screen that tells the story, from the step down to the kernels. */
#include "text.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <stdlib.h>

/* What a maximised terminal on a laptop shows without scrolling. */
enum { SCREEN_LINES = 45 };

/* A table that may be shown. It gets its fewest rows in any case, and more while the screen has room. */
typedef struct {
    const char *table;
    size_t fewest_rows, most_rows;
    bool (*applies)(const tpa_report *report, const tpa_table *table); /* NULL for always */
    tpa_indices (*choose)(tpa_arena *arena, const tpa_table *table,
                          size_t limit); /* NULL for the first rows */
} section;

static bool has_several_rows(const tpa_report *report, const tpa_table *table)
{
    (void)report;
    return table->row_count > 1;
}

static bool has_no_gpu_events(const tpa_report *report, const tpa_table *table)
{
    (void)table;
    return !tpa_table_in(report, KERNELS_TABLE);
}

/* Parts say more than modules where there is a floor, or where graph replays hide the modules. */
static bool parts_say_most(const tpa_report *report, const tpa_table *table)
{
    (void)table;
    if (!tpa_table_in(report, PARTS_TABLE) || !(tpa_summary_value(report, "layer_count") > 0))
        return false;
    return tpa_summary_value(report, "step_floor_us") > 0 ||
           !(tpa_summary_value(report, "module_time_us") > tpa_summary_value(report, "gpu_time_us") / 2);
}

static bool modules_say_most(const tpa_report *report, const tpa_table *table)
{
    return !parts_say_most(report, table);
}

/* With a floor by part, the roofline by op would say the same again. */
static bool roofline_says_enough(const tpa_report *report, const tpa_table *table)
{
    const double fewest_percent = 25; /* of the GPU time; with less, the main work is not in the table */
    bool parts_have_floor = parts_say_most(report, table) && tpa_summary_value(report, "step_floor_us") > 0;
    return tpa_summary_value(report, "modelled_pct") >= fewest_percent && !parts_have_floor;
}

static tpa_indices rows_with_a_roofline(tpa_arena *arena, const tpa_table *table, size_t limit)
{
    tpa_indices rows = {0};
    for (uint32_t i = 0; i < table->row_count && rows.count < limit; i++)
        if (tpa_known(tpa_row_at(table, i), OP_SHAPES_MODELLED_TIME_US))
            TPA_PUSH(arena, rows, i);
    return rows;
}

static int latest_first(const void *a, const void *b, const void *ranks)
{
    tpa_row x = tpa_row_at(ranks, *(const uint32_t *)a), y = tpa_row_at(ranks, *(const uint32_t *)b);
    return TPA_ORDER(tpa_get(y, RANKS_CAUSED_WAIT_US), tpa_get(x, RANKS_CAUSED_WAIT_US));
}

/* Where not all fit, those that the others waited for. */
static tpa_indices late_ranks(tpa_arena *arena, const tpa_table *table, size_t limit)
{
    tpa_indices rows = tpa_leading_rows(arena, table, SIZE_MAX);
    if (rows.count > limit) {
        TPA_SORT(rows, latest_first, table);
        rows.count = limit;
    }
    return rows;
}

static bool is_of_snapshot(const tpa_report *report, const tpa_table *table)
{
    (void)table;
    return tpa_known(tpa_row_at(tpa_table_in(report, MEMORY_TABLE), 0), MEMORY_RESERVED_BYTES);
}

static bool is_without_hang(const tpa_report *report, const tpa_table *table)
{
    (void)table;
    return !tpa_table_in(report, HANG_TABLE) && !tpa_table_in(report, RANKS_TABLE);
}

static const section sections[] = {
    {"hang", 4, 10},
    {"hang_stack", 4, 14},
    {"dumped_groups", 4, 12, is_without_hang},
    {"memory_owners", 4, 14, is_of_snapshot},
    {"memory_blocks", 2, 6, is_of_snapshot},
    {"step_kinds", 2, 4, has_several_rows},
    {"ranks", 4, 8, has_several_rows, late_ranks},
    {"parts", 5, 8, parts_say_most},
    {"module_tree", 4, 8, modules_say_most},
    {"op_shapes", 2, 4, roofline_says_enough, rows_with_a_roofline},
    {"kernels", 3, 6, NULL},
    {"cpu_ops", 6, 12, has_no_gpu_events},
    {"python_functions", 4, 10, has_no_gpu_events},
    {"counters", 3, 6, has_no_gpu_events},
};

typedef struct {
    size_t rows[TPA_COUNT(sections)]; /* 0 leaves the section out */
    size_t whole_findings;            /* the others show their title alone */
    const tpa_report *whole;          /* the terminal has that of one step */
} plan;

static const char *scope_of(const tpa_terminal *t, const plan *shown, const char *table)
{
    double step_count = tpa_summary_value(t->report, "step_count");
    if (tpa_is_of_one_step(t->report, shown->whole, table))
        return tpa_format(
            t->arena, "in one %sstep%s",
            step_count > 1 && tpa_summary_value(t->report, "warm_step_count") > 0 ? "warm " : "",
            tpa_summary_value(t->report, "rank_count") > 1 && !tpa_equal(table, "ranks") ? " of a mean rank"
                                                                                         : "");
    return step_count > 1 && !tpa_equal(table, "step_kinds")
               ? tpa_format(t->arena, "over %.0f steps", step_count)
               : NULL;
}

static void print_screen(const tpa_terminal *t, const plan *shown)
{
    const tpa_table *findings = tpa_table_in(t->report, FINDINGS_TABLE);
    tpa_print_opening(t);
    if (findings) {
        fputc('\n', t->out);
        tpa_print_paragraphs(t, findings, findings->schema->brief_rows, shown->whole_findings);
    }
    for (size_t i = 0; i < TPA_COUNT(sections); i++) {
        if (!shown->rows[i])
            continue;
        const tpa_table *table = tpa_report_find(t->report, sections[i].table);
        tpa_indices rows =
            (sections[i].choose ? sections[i].choose : tpa_leading_rows)(t->arena, table, shown->rows[i]);
        if (rows.count)
            fputc('\n', t->out);
        tpa_terminal scoped = *t;
        scoped.scope = scope_of(t, shown, sections[i].table);
        tpa_print_rows(&scoped, table, rows, false);
    }
    fputc('\n', t->out);
    tpa_print_digests(t);
    tpa_print_notes(t);
    tpa_print_next_commands(t);
}

static bool fits(const tpa_terminal *t, const plan *shown)
{
    char *text = NULL;
    size_t length = 0, lines = 0;
    tpa_terminal trial = {t->report, t->view, tpa_arena_new(), open_memstream(&text, &length)};
    if (!trial.out)
        tpa_out_of_memory();
    print_screen(&trial, shown);
    fclose(trial.out);
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    free(text);
    tpa_arena_free(trial.arena);
    return lines <= SCREEN_LINES;
}

/* Adds one to a count of the plan, if the screen then still holds it all. */
static bool grow(const tpa_terminal *t, plan *shown, size_t *count, size_t most)
{
    if (*count >= most)
        return false;
    ++*count;
    if (fits(t, shown))
        return true;
    --*count;
    return false;
}

size_t tpa_first_screen_rows(const tpa_report *report, const tpa_table *table)
{
    if (table == tpa_table_in(report, FINDINGS_TABLE) || table == tpa_table_in(report, STEP_BUDGET_TABLE))
        return table->schema->brief_rows;
    for (size_t i = 0; i < TPA_COUNT(sections); i++)
        if (tpa_equal(sections[i].table, table->schema->name))
            return !sections[i].applies || sections[i].applies(report, table) ? sections[i].most_rows : 0;
    return 0;
}

static void fill_screen(const tpa_terminal *t, const tpa_report *whole)
{
    const tpa_table *findings = tpa_table_in(t->report, FINDINGS_TABLE);
    plan shown = {.whole_findings = 1, .whole = whole};
    size_t most_rows[TPA_COUNT(sections)] = {0};
    for (size_t i = 0; i < TPA_COUNT(sections); i++) {
        const tpa_table *table = tpa_report_find(t->report, sections[i].table);
        if (!table || (sections[i].applies && !sections[i].applies(t->report, table)))
            continue;
        shown.rows[i] = sections[i].fewest_rows;
        most_rows[i] = sections[i].most_rows;
    }
    for (bool grew = true; grew;) {
        grew = findings && grow(t, &shown, &shown.whole_findings, findings->schema->brief_rows);
        for (size_t i = 0; i < TPA_COUNT(sections); i++)
            grew |= grow(t, &shown, &shown.rows[i], most_rows[i]);
    }
    print_screen(t, &shown);
}

void tpa_print_first_screen(const tpa_terminal *t)
{
    tpa_terminal one_step = *t;
    one_step.report = tpa_of_one_step(t->report);
    fill_screen(&one_step, t->report);
    tpa_free_one_step(one_step.report, t->report);
}
