/* Fitting a table to the terminal. */
#include "elide.h"
#include "text.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <math.h>

enum { GAP = 2, BAR_WIDTH = 12, NARROWEST_TEXT = 14, DEEPEST_INDENT = 12 };

typedef struct {
    size_t index, width, natural;
    const char *heading;
    const char **cells; /* printable, by shown row */
    bool is_text;
} shown_column;

typedef struct {
    const tpa_terminal *t;
    const tpa_table *table;
    tpa_indices rows;
    TPA_VEC(shown_column) columns;
    int bar, section; /* columns of the table, or -1 */
    double bar_scale;
    tpa_text hidden;
} layout;

static bool is_constant(const tpa_table *table, size_t column)
{
    for (size_t i = 1; i < table->row_count; i++)
        if (tpa_row_at(table, i).cells[column].integer != tpa_row_at(table, 0).cells[column].integer)
            return false;
    return true;
}

static shown_column render_column(const layout *l, size_t index)
{
    tpa_arena *arena = l->t->arena;
    const tpa_column *column = &l->table->columns.items[index];
    bool is_label = (l->table->schema->flags & TPA_TREE) && tpa_equal(column->key, "label");
    shown_column shown = {.index = index,
                          .cells = TPA_NEW(arena, const char *, l->rows.count),
                          .is_text = column->type == TPA_TEXT};
    shown.heading = is_label ? "Module"
                    : tpa_equal(column->key, "short_name")
                        ? "Kernel"
                        : tpa_printable(arena, tpa_present_heading(arena, column));
    shown.natural = tpa_display_width(shown.heading);
    for (size_t i = 0; i < l->rows.count; i++) {
        tpa_row row = tpa_row_at(l->table, l->rows.items[i]);
        const char *text = row.cells[index].known
                               ? tpa_printable(arena, tpa_present_cell(arena, column, row.cells[index]))
                           : shown.is_text ? ""
                                           : "-";
        shown.cells[i] =
            is_label
                ? tpa_format(arena, "%*s%s",
                             (int)tpa_max(0, tpa_min(tpa_get_by_key(row, "depth"), DEEPEST_INDENT)), "", text)
                : text;
        shown.natural = (size_t)tpa_max((int64_t)shown.natural, (int64_t)tpa_display_width(shown.cells[i]));
    }
    if (shown.is_text && l->t->view->name_limit && shown.natural > l->t->view->name_limit)
        shown.natural = l->t->view->name_limit;
    size_t least = l->t->view->name_limit                ? shown.natural
                   : l->columns.count || l->section >= 0 ? NARROWEST_TEXT
                                                         : 2 * NARROWEST_TEXT;
    shown.width = shown.is_text && shown.natural > least ? least : shown.natural;
    return shown;
}

/* Widens the text columns evenly. Returns the room that is left. */
static size_t widen(layout *l, size_t room, size_t up_to)
{
    for (bool grew = true; grew;) {
        grew = false;
        TPA_EACH (column, l->columns) {
            bool grows = room && column->width < column->natural && column->width < up_to;
            column->width += grows;
            room -= grows;
            grew |= grows;
        }
    }
    return room;
}

static size_t add_columns(layout *l, bool brief, size_t room)
{
    const tpa_table *table = l->table;
    int measure = tpa_table_measure(table);
    for (size_t i = 0; i < table->columns.count; i++) {
        const tpa_column *column = &table->columns.items[i];
        bool is_brief = (column->flags & TPA_BRIEF) || (int)i == measure;
        if (is_brief != brief || tpa_column_is_empty(table, i) || tpa_is_tree_link(table, i) ||
            (int)i == l->section ||
            (tpa_equal(column->key, "rank") && is_constant(table, i) && table->row_count > 1))
            continue;
        shown_column shown = render_column(l, i);
        bool is_forced = (int)i == measure || !l->columns.count || (brief && l->t->view->name_limit);
        if (!is_forced &&
            (shown.width + GAP > room || (!brief && shown.is_text && shown.width < shown.natural))) {
            tpa_append_item(&l->hidden, ", ", column->key);
            continue;
        }
        room -= shown.width + GAP < room ? shown.width + GAP : room;
        TPA_PUSH(l->t->arena, l->columns, shown);
    }
    return room;
}

static void choose_bar(layout *l)
{
    TPA_EACH (shown, l->columns)
        if (l->bar < 0 && (l->table->columns.items[shown->index].flags & TPA_BAR))
            l->bar = (int)shown->index;
    if (l->bar < 0)
        return;
    tpa_type type = l->table->columns.items[l->bar].type;
    l->bar_scale = type == TPA_PERCENT && (l->table->schema->flags & TPA_TREE) ? 100 : 0;
    TPA_EACH (row, l->rows)
        l->bar_scale =
            fmax(l->bar_scale, fabs(tpa_cell_number(type, tpa_row_at(l->table, *row).cells[l->bar])));
}

static void choose_columns(layout *l, bool whole)
{
    size_t room = widen(l, add_columns(l, true, l->t->view->width), 3 * NARROWEST_TEXT);
    if (room >= BAR_WIDTH + GAP)
        choose_bar(l);
    room = widen(l, room - (l->bar >= 0 ? BAR_WIDTH + GAP : 0), SIZE_MAX);
    if (whole)
        add_columns(l, false, room);
}

/* Paths and autograd's wrappers say most at their end, any other name at its start. */
static bool ends_matter(const tpa_column *column, const char *text)
{
    return tpa_equal(column->key, "source") || (tpa_equal(column->key, "module") && strchr(text, '/')) ||
           tpa_starts_with(text, "autograd::engine::");
}
static const char *base_of(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static const char *cut_to(tpa_arena *arena, const char *text, size_t width, bool keeps_end)
{
    if (tpa_display_width(text) <= width)
        return text;
    size_t length = strlen(text), kept = length < 4 * width ? length : 4 * width;
    for (;; kept--) {
        const char *part = keeps_end ? text + length - kept : text;
        if (((keeps_end ? *part : text[kept]) & 0xC0) == 0x80)
            continue;
        char *cut = tpa_format(arena, keeps_end ? "…%.*s" : "%.*s…", (int)kept, part);
        if (!kept || tpa_display_width(cut) <= width)
            return cut;
        tpa_release(cut);
    }
}

static void print_bar(const layout *l, tpa_row row, int padding)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const tpa_column *column = &l->table->columns.items[l->bar];
    double value = tpa_cell_number(column->type, row.cells[l->bar]),
           length = fabs(value) / l->bar_scale * BAR_WIDTH * 8;
    if (!(length >= 1))
        return;
    tpa_text bar = {.arena = l->t->arena};
    for (int i = 0; i < (int)length / 8; i++)
        tpa_append_string(&bar, "█");
    tpa_append_string(&bar, eighths[(int)length % 8]);
    fprintf(l->t->out, "%*s", padding + GAP, "");
    tpa_print_styled(l->t, !(column->flags & TPA_SIGNED) ? "36" : value > 0 ? "31" : "32", bar.data);
}

/* `shown_row` is SIZE_MAX for the headings. */
static void print_line(const layout *l, size_t shown_row)
{
    tpa_row row = shown_row == SIZE_MAX ? (tpa_row){0} : tpa_row_at(l->table, l->rows.items[shown_row]);
    int pending = 0;
    TPA_EACH (shown, l->columns) {
        const tpa_column *column = &l->table->columns.items[shown->index];
        bool is_path = row.cells && ends_matter(column, shown->cells[shown_row]);
        const char *text = row.cells ? shown->cells[shown_row] : shown->heading,
                   *function = strrchr(text, ' ');
        /* Of a source, the file and line are the last to go. */
        if (is_path && function && tpa_equal(column->key, "source") &&
            tpa_display_width(base_of(text)) >= shown->width)
            text = tpa_copy_string(l->t->arena, text, (size_t)(function - text));
        text = cut_to(l->t->arena, text, shown->width, is_path);
        int padding = (int)shown->width - (int)tpa_display_width(text);
        double change = row.cells && (column->flags & TPA_SIGNED)
                            ? tpa_cell_number(column->type, row.cells[shown->index])
                            : 0;
        pending += GAP + (shown->is_text ? 0 : padding);
        if (*text) {
            fprintf(l->t->out, "%*s", pending, "");
            tpa_print_styled(l->t, !row.cells ? TPA_DIM : change > 0 ? "31" : change < 0 ? "32" : NULL, text);
            pending = 0;
        }
        pending += shown->is_text ? padding : 0;
    }
    if (row.cells && l->bar >= 0)
        print_bar(l, row, pending);
    fputc('\n', l->t->out);
}

static const char *section_of(const layout *l, size_t shown_row)
{
    tpa_cell cell =
        l->section < 0 ? (tpa_cell){0} : tpa_row_at(l->table, l->rows.items[shown_row]).cells[l->section];
    return cell.known ? cell.text : "";
}

/* After the title: what the figures cover, and which rows are left out. */
static void print_remark(const layout *l, bool whole)
{
    const tpa_terminal *t = l->t;
    size_t total = l->table->row_count + l->table->omitted_rows;
    tpa_text remark = {.arena = t->arena};
    if (t->scope)
        tpa_append_string(&remark, t->scope);
    if (l->rows.count < total) {
        tpa_append_item(&remark, "; ", tpa_format(t->arena, "%zu of %zu rows", l->rows.count, total));
        tpa_append_item(&remark, "; ",
                        whole || t->view->top ? "--top N for more"
                                              : tpa_format(t->arena, "--table %s", l->table->schema->name));
    }
    if (remark.length)
        tpa_print_styled(t, TPA_DIM, tpa_format(t->arena, " (%s)", remark.data));
}

void tpa_print_rows(const tpa_terminal *t, const tpa_table *table, tpa_indices rows, bool whole)
{
    layout l = {t, table, rows, .bar = -1, .section = -1, .hidden.arena = t->arena};
    for (size_t i = 0; i < table->columns.count; i++)
        l.section = table->columns.items[i].flags & TPA_HEADING ? (int)i : l.section;
    choose_columns(&l, whole);
    /* Only names: a shape with its middle left out would mislead. */
    if (l.columns.count && l.columns.items[0].is_text)
        tpa_elide_shared(t->arena, l.columns.items[0].cells, l.rows.count, l.columns.items[0].width);

    for (size_t i = 0; i < l.rows.count; i++) {
        if (!i || !tpa_equal(section_of(&l, i), section_of(&l, i - 1))) {
            fputs(i ? "\n" : "", t->out);
            tpa_print_styled(t, TPA_BOLD,
                             l.section < 0 ? table->schema->title
                                           : tpa_printable(t->arena, section_of(&l, i)));
            if (!i)
                print_remark(&l, whole);
            fputc('\n', t->out);
            print_line(&l, SIZE_MAX);
        }
        print_line(&l, i);
    }
    if (l.hidden.length && (whole || l.section >= 0 || tpa_equal(t->report->command, "compare")))
        tpa_print_wrapped(t, TPA_DIM, "  ",
                          tpa_format(t->arena, "No room for: %s. --format csv has them all.", l.hidden.data));
}

void tpa_print_table(const tpa_terminal *t, const tpa_table *table, size_t row_limit, bool whole)
{
    tpa_print_rows(t, table, tpa_leading_rows(t->arena, table, row_limit), whole);
}

void tpa_keep_leading_rows(tpa_table *table, size_t limit)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_table_keep(table, tpa_leading_rows(arena, table, tpa_top_limit(table, limit)));
    tpa_arena_free(arena);
}
