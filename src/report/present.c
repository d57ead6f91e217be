#include "present.h"

#include "tpa/report/writers.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

void tpa_append_exact(tpa_text *text, tpa_type type, tpa_cell cell)
{
    if (type == TPA_FLAG)
        tpa_append_string(text, cell.integer ? "true" : "false");
    else if (type < TPA_REAL)
        tpa_append_decimal(text, cell.integer, type == TPA_TIME ? 3 : 0);
    else if (fabs(cell.real) < 0x1p63 && cell.real == trunc(cell.real))
        tpa_append_decimal(text, (int64_t)cell.real, 0);
    else if (fabs(cell.real) < 1e9 && round(cell.real * 1e6) / 1e6 == cell.real)
        tpa_append_decimal(text, llround(cell.real * 1e6), 6);
    else
        tpa_append_format(text, "%.17g", cell.real);
}

static const char *with_thousands(tpa_arena *arena, const char *digits)
{
    tpa_text text = {.arena = arena};
    for (size_t left = strlen(digits); left--; digits++) {
        tpa_append(&text, digits, 1);
        if (left && left % 3 == 0 && *digits != '-')
            tpa_append(&text, ",", 1);
    }
    return text.data;
}

const char *tpa_present_flag(tpa_cell cell)
{
    return cell.integer ? "yes" : "no";
}

static const char *rounded(tpa_arena *arena, const tpa_column *column, tpa_cell cell)
{
    switch (column->type) {
    case TPA_TEXT:
        return cell.text;
    case TPA_INTEGER: {
        const char *digits = tpa_format(arena, "%lld", (long long)cell.integer);
        return column->role == TPA_KEY ? digits : with_thousands(arena, digits);
    }
    case TPA_TIME:
        return tpa_format_time(arena, (double)cell.integer);
    case TPA_FLAG:
        return tpa_present_flag(cell);
    case TPA_PERCENT:
        return cell.real > 0 && cell.real < 0.05 && !(column->flags & TPA_SIGNED)
                   ? "<0.1%"
                   : tpa_format(arena, "%.1f%%", cell.real);
    case TPA_BYTES:
        return tpa_format_scaled(arena, cell.real, "B");
    case TPA_FLOP:
        return tpa_format_scaled(arena, cell.real, "FLOP");
    default:
        return fabs(cell.real) >= 99.95 ? with_thousands(arena, tpa_format(arena, "%.0f", cell.real))
                                        : tpa_format(arena, "%.3g", cell.real);
    }
}

const char *tpa_present_cell(tpa_arena *arena, const tpa_column *column, tpa_cell cell)
{
    const char *text = rounded(arena, column, cell);
    bool rise = (column->flags & TPA_SIGNED) && tpa_cell_number(column->type, cell) > 0;
    return rise ? tpa_format(arena, "+%s", text) : text;
}

/* Longer phrases come before the words that start them. */
static const tpa_setting spellings[] = {
    {"tflop_per_s", "TFLOP/s"},
    {"tokens_per_s", "tokens/s"},
    {"gb_per_s", "GB/s"},
    {"flop_per_byte", "FLOP/byte"},
    {"flop", "FLOP"},
    {"gpu", "GPU"},
    {"cpu", "CPU"},
    {"ttft", "TTFT"},
    {"itl", "ITL"},
    {"id", "ID"},
    {"mfu", "MFU"},
    {"stddev", "std dev"},
    {"a", "A"},
    {"b", "B"},
};

static size_t append_word(tpa_text *text, const char *words)
{
    for (size_t i = 0; i < TPA_COUNT(spellings); i++) {
        size_t length = strlen(spellings[i].key);
        if (tpa_starts_with(words, spellings[i].key) && (!words[length] || words[length] == '_')) {
            tpa_append_item(text, " ", spellings[i].value);
            return length;
        }
    }
    tpa_append_item(text, " ", "");
    tpa_append(text, words, strcspn(words, "_"));
    return strcspn(words, "_");
}

const char *tpa_present_heading(tpa_arena *arena, const tpa_column *column)
{
    if (column->heading)
        return column->heading;
    tpa_text text = {.arena = arena};
    for (const char *at = column->key; *at; at += *at == '_') {
        if (text.length && (tpa_equal(at, "us") || tpa_equal(at, "share_pct")))
            return tpa_equal(at, "us") ? text.data : tpa_format(arena, "%s share", text.data);
        if (tpa_equal(at, "pct"))
            return tpa_equal(text.data, "Share") ? text.data : tpa_format(arena, "%s %%", text.data);
        at += append_word(&text, at);
        text.data[0] = (char)toupper((unsigned char)text.data[0]);
    }
    return tpa_text_string(&text);
}

static void name_sides_in(tpa_arena *arena, tpa_table *table, const char *const names[2])
{
    TPA_EACH (column, table->columns)
        if (tpa_starts_with(column->key, "a_") || tpa_starts_with(column->key, "b_"))
            column->heading = tpa_format(arena, "%s%s", names[column->key[0] == 'b'],
                                         tpa_equal(column->key + strlen("a_"), "time_us")
                                             ? ""
                                             : tpa_present_heading(arena, column) + strlen("A"));
}

void tpa_name_sides(tpa_report *report, const char *const names[2])
{
    name_sides_in(report->arena, report->summary, names);
    TPA_EACH (table, report->tables)
        name_sides_in(report->arena, *table, names);
}

const char *tpa_present_words(tpa_arena *arena, const char *key)
{
    char *words = tpa_format(arena, "%s", key ? key : "");
    for (char *at = words; (at = strchr(at, '_'));)
        *at = ' ';
    return words;
}

double tpa_summary_value(const tpa_report *report, const char *key)
{
    return tpa_has_column(tpa_summary(report), key) ? tpa_get_real_by_key(tpa_summary(report), key) : NAN;
}

static const char *skip_characters(const char *text, size_t count)
{
    for (; *text && count; count--)
        while ((*++text & 0xC0) == 0x80)
            continue;
    return text;
}

const char *tpa_present_shortened(tpa_arena *arena, const char *text, size_t limit)
{
    if (strlen(text) <= limit || !*skip_characters(text, limit))
        return text;
    return tpa_format(arena, "%.*s…", (int)(skip_characters(text, limit - 1) - text), text);
}

const char *tpa_present_title(const tpa_report *report)
{
    static const tpa_setting titles[] = {{"diff", "Profile comparison"},
                                         {"compare", "Runs compared"},
                                         {"project", "Speedup projection"},
                                         {"check", "Trace check"}};
    for (size_t i = 0; i < TPA_COUNT(titles); i++)
        if (tpa_equal(report->command, titles[i].key))
            return titles[i].value;
    return "Profile report";
}

tpa_strings tpa_present_subject(tpa_arena *arena, const tpa_report *report)
{
    enum { NAMED_INPUTS = 4 };
    tpa_strings lines = {0};
    tpa_text inputs = {.arena = arena}, selection = {.arena = arena};
    for (size_t i = 0; i < report->inputs.count && i < NAMED_INPUTS; i++)
        tpa_append_item(&inputs, ", ", report->inputs.items[i]);
    if (report->inputs.count > NAMED_INPUTS)
        tpa_append_format(&inputs, " and %zu more", report->inputs.count - NAMED_INPUTS);
    if (report->labels.count == 2)
        TPA_PUSH(arena, lines,
                 tpa_format(arena, "A is %s, B is %s; a delta is B minus A", report->labels.items[0],
                            report->labels.items[1]));
    else if (inputs.length)
        TPA_PUSH(arena, lines, inputs.data);
    TPA_EACH (setting, report->selection)
        tpa_append_item(&selection, ", ", tpa_format(arena, "%s %s", setting->key, setting->value));
    if (selection.length)
        TPA_PUSH(arena, lines, tpa_format(arena, "Selection: %s", selection.data));
    return lines;
}

int tpa_prose_title(const tpa_table *table)
{
    int title = tpa_column_index(table, "title");
    for (size_t i = 0; title < 0 && i < table->columns.count; i++)
        if (table->columns.items[i].type == TPA_TEXT)
            title = (int)i;
    return title;
}

bool tpa_prose_is_body(const tpa_table *table, size_t column)
{
    const tpa_column *own = &table->columns.items[column];
    return own->type == TPA_TEXT && (own->flags & TPA_BRIEF) && (int)column > tpa_prose_title(table);
}

double tpa_warm_scale(tpa_row finding)
{
    if (!tpa_has_column(finding, "warm_pct"))
        return 1;
    return fmax(1, tpa_get_real_by_key(finding, "warm_pct") / tpa_get_real_by_key(finding, "elapsed_pct"));
}

const char *tpa_prose_heading(tpa_arena *arena, tpa_row row)
{
    int title = tpa_prose_title(row.table), measure = tpa_table_measure(row.table);
    const char *heading = title >= 0 && row.cells[title].known ? row.cells[title].text : "";
    if (measure < 0 || !row.cells[measure].known)
        return heading;
    const tpa_column *column = &row.table->columns.items[measure];
    const char *amount = tpa_present_cell(arena, column, row.cells[measure]);
    if (column->flags & TPA_SIGNED)
        return tpa_format(arena, "%s (%s%s)", heading, amount,
                          tpa_equal(tpa_get_text_if_any(row, "per"), "step") ? " a step" : "");
    if (tpa_warm_scale(row) > 1)
        return tpa_format(arena, "%s (could save up to %.0f%% of the time after start-up)", heading,
                          tpa_get_real_by_key(row, "warm_pct"));
    /* The amount is over all warm steps, and would mislead beside the time of one. */
    if (tpa_has_column(row, "elapsed_pct") && tpa_known_by_key(row, "elapsed_pct"))
        return tpa_format(arena, "%s (could save up to %.0f%% of the time)", heading,
                          tpa_get_real_by_key(row, "elapsed_pct"));
    return tpa_format(arena, "%s (could save up to about %s)", heading, amount);
}

bool tpa_is_tree_link(const tpa_table *table, size_t column)
{
    const char *key = table->columns.items[column].key;
    return (table->schema->flags & TPA_TREE) &&
           (tpa_equal(key, "path") || tpa_equal(key, "parent") || tpa_equal(key, "depth"));
}

static int heavier_first(const void *left, const void *right, const void *context)
{
    const double *weights = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return weights[a] != weights[b] ? TPA_ORDER(weights[b], weights[a]) : TPA_ORDER(a, b);
}

static int earlier_first(const void *left, const void *right)
{
    return TPA_ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* A row weighs as much as its heaviest descendant, so that no child is kept without its parent. */
static double *branch_weights(tpa_arena *arena, const tpa_table *table)
{
    int measure = tpa_table_measure(table);
    double *weights = TPA_NEW(arena, double, table->row_count);
    tpa_indices orphans = {0};
    for (size_t i = table->row_count; measure >= 0 && i-- > 0;) {
        tpa_row row = tpa_row_at(table, i);
        weights[i] = fmax(0, fabs(tpa_cell_number(table->columns.items[measure].type, row.cells[measure])));
        while (orphans.count &&
               tpa_get_by_key(tpa_row_at(table, TPA_LAST(orphans)), "depth") > tpa_get_by_key(row, "depth"))
            weights[i] = fmax(weights[i], weights[orphans.items[--orphans.count]]);
        TPA_PUSH(arena, orphans, (uint32_t)i);
    }
    return weights;
}

tpa_indices tpa_leading_rows(tpa_arena *arena, const tpa_table *table, size_t limit)
{
    size_t kept = limit < table->row_count ? limit : table->row_count;
    bool pruned = kept < table->row_count && (table->schema->flags & TPA_TREE);
    size_t count = pruned ? table->row_count : kept;
    uint32_t *rows = TPA_NEW(arena, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)i;
    if (pruned) {
        tpa_sort(rows, count, sizeof *rows, heavier_first, branch_weights(arena, table));
        qsort(rows, kept, sizeof *rows, earlier_first);
    }
    return (tpa_indices){rows, kept, count};
}

size_t tpa_top_limit(const tpa_table *table, size_t top)
{
    return table->schema->flags & TPA_BUDGET ? SIZE_MAX : top;
}
