/* Formats, and cells that hold just what they were given. */
#include "present.h"
#include "workbook.h"

#include "tpa/base/sort.h"
#include <ctype.h>

/* In UTF-16 units, less room for one more character and an ellipsis. */
enum { LONGEST_TEXT = 32767 - 16 };
/* A spreadsheet keeps 15 digits. */
static const int64_t LARGEST_NUMBER = 999999999999999;

static const struct {
    double size;
    lxw_color_t color, background;
    bool bold, wrapped, underlined, ruled;
    uint8_t align, vertical;
} looks[TPA_STYLE_COUNT] = {
    [TPA_STYLE_TITLE] = {.size = 16, .color = TPA_INK, .bold = true},
    [TPA_STYLE_SECTION] = {.size = 13, .color = TPA_INK, .bold = true, .ruled = true},
    [TPA_STYLE_CAPTION] = {.color = TPA_MUTED},
    [TPA_STYLE_HEADLINE] = {.background = 0xEAF2FA, .wrapped = true, .vertical = LXW_ALIGN_VERTICAL_CENTER},
    [TPA_STYLE_WARNING] = {.color = 0x7A4100,
                           .background = 0xFFF1D6,
                           .wrapped = true,
                           .vertical = LXW_ALIGN_VERTICAL_CENTER},
    [TPA_STYLE_ALERT] = {.color = TPA_WORSE, .bold = true},
    [TPA_STYLE_STRONG] = {.bold = true, .wrapped = true},
    [TPA_STYLE_WRAPPED] = {.wrapped = true, .vertical = LXW_ALIGN_VERTICAL_TOP},
    [TPA_STYLE_REMARK] = {.size = 9, .color = TPA_MUTED, .wrapped = true},
    [TPA_STYLE_LINK] = {.color = TPA_ACCENT, .underlined = true},
    [TPA_STYLE_VALUE] = {.align = LXW_ALIGN_RIGHT, .wrapped = true},
    [TPA_STYLE_TEXT_HEADER] = {.color = LXW_COLOR_WHITE,
                               .background = TPA_INK,
                               .bold = true,
                               .wrapped = true,
                               .vertical = LXW_ALIGN_VERTICAL_TOP},
    [TPA_STYLE_NUMBER_HEADER] = {.color = LXW_COLOR_WHITE,
                                 .background = TPA_INK,
                                 .bold = true,
                                 .wrapped = true,
                                 .align = LXW_ALIGN_RIGHT,
                                 .vertical = LXW_ALIGN_VERTICAL_TOP},
};

void tpa_book_check(tpa_book *book, lxw_error result)
{
    if (!book->failure)
        book->failure = result;
}

lxw_worksheet *tpa_book_add_sheet(tpa_book *book, const char *name)
{
    /* Names are valid and unique by construction, so only memory can be lacking. */
    lxw_worksheet *sheet = workbook_add_worksheet(book->workbook, name);
    if (!sheet)
        tpa_out_of_memory();
    worksheet_set_landscape(sheet);
    worksheet_fit_to_pages(sheet, 1, 0);
    return sheet;
}

static lxw_format *new_format(tpa_book *book)
{
    lxw_format *format = workbook_add_format(book->workbook);
    if (!format)
        tpa_out_of_memory();
    return format;
}

lxw_format *tpa_book_style(tpa_book *book, tpa_style style)
{
    if (book->styles[style])
        return book->styles[style];
    lxw_format *format = book->styles[style] = new_format(book);
    format_set_font_size(format, looks[style].size > 0 ? looks[style].size : 11);
    format_set_align(format, looks[style].align);
    format_set_align(format, looks[style].vertical);
    format_set_indent(format, looks[style].align == LXW_ALIGN_RIGHT || style == TPA_STYLE_REMARK);
    if (looks[style].color)
        format_set_font_color(format, looks[style].color);
    if (looks[style].background)
        format_set_bg_color(format, looks[style].background);
    if (looks[style].bold)
        format_set_bold(format);
    if (looks[style].wrapped)
        format_set_text_wrap(format);
    if (looks[style].underlined)
        format_set_underline(format, LXW_UNDERLINE_SINGLE);
    if (looks[style].ruled) {
        format_set_bottom(format, LXW_BORDER_THIN);
        format_set_bottom_color(format, TPA_INK);
    }
    return format;
}

lxw_format *tpa_book_indent(tpa_book *book, int64_t depth)
{
    lxw_format **format = &book->indents[tpa_min(depth, TPA_DEEPEST_INDENT)];
    if (!*format) {
        *format = new_format(book);
        format_set_indent(*format, (uint8_t)(format - book->indents));
        if (!depth)
            format_set_bold(*format);
    }
    return *format;
}

static tpa_trend trend_of(const tpa_column *column, tpa_cell cell)
{
    double change = column->flags & TPA_SIGNED ? tpa_cell_number(column->type, cell) : 0;
    if (change == 0)
        return TPA_NEUTRAL;
    return change > 0 ? TPA_RISE : TPA_FALL;
}

/* Whether a number has more digits than a spreadsheet keeps, and so must be written as text. */
static bool is_too_long(const tpa_column *column, tpa_cell cell)
{
    return column->type < TPA_REAL && (cell.integer > LARGEST_NUMBER || cell.integer < -LARGEST_NUMBER);
}

static lxw_format *number_style(tpa_book *book, const tpa_column *column, tpa_trend trend)
{
    /* "_W" leaves a letter's width before the next column's text. LibreOffice garbles it after an exponent.
     */
    static const char *const patterns[] = {
        [TPA_INTEGER] = "#,##0_W", [TPA_TIME] = "#,##0.0_W", [TPA_REAL] = "#,##0.00_W",
        [TPA_PERCENT] = "0.0%_W",  [TPA_BYTES] = "#,##0_W",  [TPA_FLOP] = "0.00E+00"};
    bool is_name = column->type == TPA_INTEGER && column->role == TPA_KEY;
    lxw_format **format = &book->numbers[column->type][is_name ? TPA_TREND_COUNT : trend];
    if (!*format) {
        const char *pattern = is_name ? "0_W" : patterns[column->type];
        *format = new_format(book);
        format_set_num_format(
            *format, trend != TPA_NEUTRAL ? tpa_format(book->arena, "+%s;-%s", pattern, pattern) : pattern);
        if (trend != TPA_NEUTRAL)
            format_set_font_color(*format, trend == TPA_RISE ? 0xB42318 : 0x067647);
    }
    return *format;
}

/* Whether a spreadsheet would decode this as a character: _x0041_. */
static bool is_escape(const char *at)
{
    if (at[0] != '_' || at[1] != 'x')
        return false;
    for (int i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)at[i]))
            return false;
    return at[6] == '_';
}

const char *tpa_book_safe_text(tpa_book *book, const char *text)
{
    const char *at = text;
    while (*at >= ' ' && *at < 0x7F && !is_escape(at))
        at++;
    if (!*at && at - text < LONGEST_TEXT)
        return text;

    tpa_text *safe = &book->scratch;
    tpa_text_clear(safe);
    for (size_t units = 0; *text && units < LONGEST_TEXT;) {
        int length = tpa_utf8_length(text);
        units += is_escape(text) ? 7 : length == 4 ? 2 : 1;
        if (is_escape(text))
            tpa_append_string(safe, "_x005F_");
        else if (!length || tpa_starts_with(text, "\xEF\xBF\xBE") || tpa_starts_with(text, "\xEF\xBF\xBF"))
            tpa_append_string(safe, TPA_REPLACEMENT_CHARACTER);
        else if ((unsigned char)*text < ' ' && *text != '\t' && *text != '\n')
            tpa_append_format(safe, "\xE2\x90%c", 0x80 + *text); /* its picture, from U+2400 */
        else
            tpa_append(safe, text, (size_t)length);
        text += length ? length : 1;
    }
    tpa_append_string(safe, *text ? "…" : "");
    return safe->data;
}

/* libxlsxwriter copies "<r>...</r>" unescaped, taking it for rich text. */
static const char *cell_text(tpa_book *book, const char *text)
{
    text = tpa_book_safe_text(book, text ? text : "");
    bool seems_rich = tpa_starts_with(text, "<r>") && tpa_ends_with(text, "</r>");
    return seems_rich ? tpa_format(book->arena, "%s ", text) : text;
}

void tpa_book_text(tpa_book *book, lxw_worksheet *sheet, size_t row, size_t column, const char *text,
                   lxw_format *format)
{
    tpa_book_check(book, worksheet_write_string(sheet, (lxw_row_t)row, (lxw_col_t)column,
                                                cell_text(book, text), format));
}

void tpa_book_number(tpa_book *book, lxw_worksheet *sheet, size_t row, size_t column, const tpa_column *kind,
                     tpa_cell cell)
{
    if (is_too_long(kind, cell)) {
        tpa_text digits = {.arena = book->arena};
        tpa_append_exact(&digits, kind->type, cell);
        tpa_book_text(book, sheet, row, column, digits.data, NULL);
        return;
    }
    double value = tpa_cell_number(kind->type, cell);
    value /= kind->type == TPA_TIME ? 1000 : kind->type == TPA_PERCENT ? 100 : 1;
    tpa_book_check(book, worksheet_write_number(sheet, (lxw_row_t)row, (lxw_col_t)column, value,
                                                number_style(book, kind, trend_of(kind, cell))));
}

void tpa_book_link(tpa_book *book, lxw_worksheet *sheet, size_t row, size_t column, const char *target)
{
    tpa_book_check(book, worksheet_write_url_opt(sheet, (lxw_row_t)row, (lxw_col_t)column,
                                                 tpa_format(book->arena, "internal:'%s'!A1", target),
                                                 tpa_book_style(book, TPA_STYLE_LINK), target, NULL));
}

double tpa_book_row_height(const char *text, size_t letters, double padding)
{
    enum { MOST_LINES = 25 };
    size_t lines = 1 + strnlen(text ? text : "", letters * MOST_LINES) / letters;
    return (double)lines * LXW_DEF_ROW_HEIGHT + padding;
}

void tpa_book_fit_row(lxw_worksheet *sheet, size_t row, const char *text, size_t letters, double padding)
{
    worksheet_set_row(sheet, (lxw_row_t)row, tpa_book_row_height(text, letters, padding), NULL);
}

const char *tpa_book_heading(tpa_book *book, const tpa_column *column)
{
    const char *heading = tpa_present_heading(book->arena, column);
    return column->type == TPA_TIME ? tpa_format(book->arena, "%s (µs)", heading) : heading;
}
