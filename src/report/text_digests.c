/* Tables in a line or two: the step's budget as a bar, and the largest rows of others. */
#include "text.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <math.h>

/* Characters that differ without colour, and colours that differ for the colour-blind too. */
typedef struct {
    const char *part, *block, *style;
} ink;

/* A piece looks the same in every report, so that two bars can be compared. */
static const ink inks[] = {
    {"ideal", "█", "34"},
    {"above_ideal", "▓", "33"},
    {"unmodelled", "▒", "36"},
    {"recomputation", "▞", "34"},
    {"exposed_communication", "▚", "32"},
    {"exposed_copies", "═", "31"},
    {"data_loading", "╳", "31"},
    {"between_steps", "┼", "32"},
    {"host", "░", "35"},
    {"kernel_gaps", "╎", "37"},
    {"profiler", "~", "37"},
    {"start_up", "^", "33"},
    {"other_wait", "─", "37"},
};

static const char rest_block[] = "·";

enum { WIDEST_BAR = 72, MOST_ITEMS = 5 };

/* Appends an entry to a legend that wraps only between entries. */
static void print_key(const tpa_terminal *t, size_t *column, const char *block, const char *style,
                      const char *text)
{
    size_t width = 2 + tpa_display_width(text);
    if (*column && *column + 2 + width > t->view->width) {
        fputc('\n', t->out);
        *column = 0;
    }
    fputs("  ", t->out);
    *column += 2 + width;
    tpa_print_styled(t, style, block);
    fprintf(t->out, " %s", text);
}

/* By row; NULL for one that goes with the rest. */
static const ink **choose_inks(tpa_arena *arena, const tpa_table *budget, double total)
{
    const double smallest_share = 0.005; /* less would round to no cell of the bar */
    const ink **chosen = TPA_NEW(arena, const ink *, budget->row_count);
    for (size_t i = 0; i < budget->row_count; i++) {
        tpa_row row = tpa_row_at(budget, i);
        for (const ink *own = inks; own < inks + TPA_COUNT(inks); own++)
            if (tpa_equal(own->part, tpa_get_text(row, STEP_BUDGET_PART)) &&
                tpa_get_real(row, STEP_BUDGET_TIME_US) > smallest_share * total)
                chosen[i] = own;
    }
    return chosen;
}

void tpa_print_budget(const tpa_terminal *t)
{
    const tpa_table *budget = tpa_table_in(t->report, STEP_BUDGET_TABLE);
    if (!tpa_has_column(tpa_row_at(budget, 0), "time_us"))
        return;
    double total = (double)tpa_table_sum(budget, STEP_BUDGET_TIME_US), sum = 0;
    if (!(total > 0))
        return;
    const ink **chosen = choose_inks(t->arena, budget, total);
    double width = fmin(WIDEST_BAR, (double)t->view->width - 2);
    long drawn = 0;
    fputs("  ", t->out);
    for (size_t i = 0; i < budget->row_count; i++) {
        if (!chosen[i])
            continue;
        tpa_text stretch = {.arena = t->arena};
        sum += tpa_get_real(tpa_row_at(budget, i), STEP_BUDGET_TIME_US);
        for (; drawn < lround(width * sum / total); drawn++)
            tpa_append_string(&stretch, chosen[i]->block);
        tpa_print_styled(t, chosen[i]->style, tpa_text_string(&stretch));
    }
    for (; drawn < lround(width); drawn++)
        fputs(rest_block, t->out);
    fputc('\n', t->out);

    size_t column = 0;
    for (size_t i = 0; i < budget->row_count; i++) {
        tpa_row row = tpa_row_at(budget, i);
        if (!chosen[i])
            continue;
        const char *name =
            tpa_printable(t->arena, tpa_present_words(t->arena, tpa_get_text(row, STEP_BUDGET_PART)));
        print_key(t, &column, chosen[i]->block, chosen[i]->style,
                  tpa_format(t->arena, "%s %s", name,
                             tpa_format_time(t->arena, tpa_get_real(row, STEP_BUDGET_TIME_US))));
    }
    if (sum < total)
        print_key(t, &column, rest_block, NULL,
                  tpa_format(t->arena, "the rest %s", tpa_format_time(t->arena, total - sum)));
    fputc('\n', t->out);
}

bool tpa_is_gpu_bound(const tpa_report *report)
{
    const double mostly_busy = 70; /* percent; below it, idle time is among the largest things to win */
    const tpa_table *budget = tpa_table_in(report, STEP_BUDGET_TABLE);
    double busy = budget ? 0 : tpa_summary_value(report, "busy_pct");
    for (size_t i = 0; i < tpa_row_count(budget); i++)
        if (!tpa_get(tpa_row_at(budget, i), STEP_BUDGET_IS_IDLE))
            busy += tpa_get_real(tpa_row_at(budget, i), STEP_BUDGET_SHARE_PCT);
    return busy >= mostly_busy;
}

/* "Categories: gemm 62%, attention 30%": the rows with a share of a total that is large enough to matter.
 * A phase or an annotation that holds nearly everything says nothing either. */
typedef struct {
    const char *title, *table, *name, *time;
    const char *whole, *whole_time; /* the table and column whose sum is the total */
    double smallest_percent, largest_percent;
    bool is_of_host; /* says nothing where the host only waits for a busy GPU */
} digest;

static const digest digests[] = {
    {"Phases", "phases", "phase", "time_us", "categories", "time_us", 1, 99},
    {"Categories", "categories", "category", "time_us", "categories", "time_us", 2, INFINITY},
    {"Annotations, by GPU time", "annotations", "name", "time_us", "categories", "time_us", 5, 95},
    /* Only time on the path is part of the elapsed time: other calls lie before it, or run side by side. */
    {"Runtime calls on the critical path", "critical_calls", "name", "path_time_us", "critical_path",
     "rank_sum_us", 5, INFINITY, true},
};

static int longest_first(const void *a, const void *b, const void *key)
{
    return TPA_ORDER(tpa_get_by_key(*(const tpa_row *)b, key), tpa_get_by_key(*(const tpa_row *)a, key));
}

static void print_digest(const tpa_terminal *t, const digest *spec)
{
    enum { LONGEST_NAME = 36 };
    const tpa_table *table = tpa_report_find(t->report, spec->table),
                    *steps = tpa_table_in(t->report, STEPS_TABLE);
    double total = (double)tpa_sum_by_key(tpa_report_find(t->report, spec->whole), spec->whole_time);
    TPA_VEC(tpa_row) rows = {0};
    for (size_t i = 0; total > 0 && i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        const char *name = tpa_get_text_by_key(row, spec->name);
        double percent = 100 * tpa_get_real_by_key(row, spec->time) / total;
        if (name && percent >= spec->smallest_percent && percent <= spec->largest_percent &&
            !tpa_table_lookup(steps, STEPS_NAME, name).cells)
            TPA_PUSH(t->arena, rows, row);
    }
    if (!rows.count)
        return;
    TPA_SORT(rows, longest_first, spec->time);
    tpa_text line = {.arena = t->arena};
    for (size_t i = 0; i < rows.count && i < MOST_ITEMS; i++) {
        const char *item = tpa_format(
            t->arena, "%s %.0f%%",
            tpa_present_shortened(t->arena, tpa_get_text_by_key(rows.items[i], spec->name), LONGEST_NAME),
            100 * tpa_get_real_by_key(rows.items[i], spec->time) / total);
        if (i && strlen(spec->title) + line.length + strlen(item) + strlen(": , ") > t->view->width)
            break;
        tpa_append_item(&line, ", ", item);
    }
    tpa_print_wrapped(t, NULL, "", tpa_format(t->arena, "%s: %s", spec->title, line.data));
}

void tpa_print_digests(const tpa_terminal *t)
{
    for (size_t i = 0; i < TPA_COUNT(digests); i++) {
        digest spec = digests[i];
        if (spec.is_of_host && tpa_is_gpu_bound(t->report))
            continue;
        if (spec.is_of_host &&
            tpa_table_sum(tpa_table_in(t->report, CRITICAL_PATH_TABLE), CRITICAL_PATH_WARM_TIME_US)) {
            spec.time = "warm_path_time_us";
            spec.whole_time = "warm_time_us";
        }
        print_digest(t, &spec);
    }
}
