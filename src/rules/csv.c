#include "tpa/rules/csv.h"

#include "tpa/base/pool.h"
#include "tpa/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <zlib.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"
#define DELIMITERS ",;\t"

/* Far above any rules file or datasheet; stops a trace given by mistake from being read whole. */
enum { MAX_FILE_BYTES = 16 << 20 };

typedef struct {
    tpa_arena *arena;
    tpa_pool *cells; /* most of them repeat, and a block for each would slow every start */
    tpa_text cell;   /* the one at hand */
    const char *at;
    size_t line;
    char delimiter;
} scanner;

typedef struct {
    int64_t column; /* of the format, or -1 */
    tpa_csv_other other;
} heading;

typedef TPA_VEC(heading) header_row;

static size_t padding_at(const char *at, char delimiter)
{
    if (*at == ' ' || (*at == '\t' && delimiter != '\t'))
        return 1;
    return tpa_starts_with(at, NO_BREAK_SPACE) ? strlen(NO_BREAK_SPACE) : 0;
}

static const char *skip_padding(const char *at, char delimiter)
{
    while (padding_at(at, delimiter))
        at += padding_at(at, delimiter);
    return at;
}

static const char *kept_cell(const scanner *in, const char *text, size_t length)
{
    return tpa_pool_get(in->cells, tpa_intern(in->cells, text, length));
}

/* Text that was copied from a web page has no-break spaces, with which no name in a trace would match. */
static const char *with_plain_spaces(tpa_arena *arena, const char *cell)
{
    tpa_text plain = {.arena = arena};
    for (const char *space; (space = strstr(cell, NO_BREAK_SPACE)); cell = space + strlen(NO_BREAK_SPACE)) {
        tpa_append(&plain, cell, (size_t)(space - cell));
        tpa_append_string(&plain, " ");
    }
    if (!plain.length)
        return cell;
    tpa_append_string(&plain, cell);
    return plain.data;
}

static const char *trimmed(const scanner *in, const char *cell)
{
    cell = with_plain_spaces(in->arena, cell);
    const char *start = skip_padding(cell, '\0'), *end = start;
    for (const char *at = start; *at; at = skip_padding(end, '\0'))
        end = at + 1;
    return kept_cell(in, start, (size_t)(end - start));
}

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static void skip_line(scanner *in)
{
    while (*in->at && !ends_line(in->at))
        in->at++;
    in->at += *in->at != '\0';
    in->line++;
}

static bool read_quoted(scanner *in, tpa_error *error)
{
    for (in->at++; *in->at != '"' || in->at[1] == '"'; in->at++) {
        if (!*in->at)
            return tpa_fail(error, "a quote is never closed");
        in->at += *in->at == '"';
        in->line += ends_line(in->at);
        tpa_append(&in->cell, in->at, 1);
    }
    in->at = skip_padding(in->at + 1, in->delimiter);
    if (*in->at && *in->at != in->delimiter && *in->at != '\r' && *in->at != '\n')
        return tpa_fail(error, "text follows a closing quote; inside quotes, write a quote as \"\"");
    return true;
}

/* Cells keep their padding, which matters if they are joined again. Blank cells at the end are dropped. */
static bool read_record(scanner *in, tpa_strings *cells, tpa_error *error)
{
    const char stops[] = {in->delimiter, '\r', '\n', '\0'};
    cells->count = 0;
    for (;; in->at++) {
        tpa_text_clear(&in->cell);
        const char *start = skip_padding(in->at, in->delimiter);
        if (*start == '"') {
            in->at = start;
            if (!read_quoted(in, error))
                return false;
        } else {
            tpa_append(&in->cell, in->at, strcspn(in->at, stops));
            in->at += in->cell.length;
        }
        TPA_PUSH(in->arena, *cells, kept_cell(in, in->cell.data, in->cell.length));
        if (*in->at != in->delimiter)
            break;
    }
    while (cells->count && !*skip_padding(TPA_LAST(*cells), '\0'))
        cells->count--;
    skip_line(in);
    return true;
}

/* Whether the words differ only in a short stretch: a slip of the hand, a plural or a unit. */
static bool is_misspelling(const char *text, const char *word)
{
    enum { MOST_DIFFERENT_BYTES = 2 };
    size_t text_length = strlen(text), word_length = strlen(word), shared = 0;
    size_t shorter = text_length < word_length ? text_length : word_length;
    size_t longer = text_length + word_length - shorter;
    while (shared < shorter && tolower((unsigned char)text[shared]) == word[shared])
        shared++;
    for (size_t back = 1; shared < shorter; back++, shared++)
        if (tolower((unsigned char)text[text_length - back]) != word[word_length - back])
            break;
    return longer - shared <= MOST_DIFFERENT_BYTES && shared > longer - shared;
}

static const char *absent_column_like(const tpa_csv_format *format, uint32_t present, const char *text)
{
    for (size_t i = 0; i < format->column_count; i++)
        if (!(present & (1U << i)) && is_misspelling(text, format->columns[i]))
            return format->columns[i];
    return NULL;
}

/* In any letter case, and with spaces for underscores. */
static bool spells(const char *text, const char *column)
{
    for (; *text && *column; text++, column++)
        if (tolower((unsigned char)*text) != *column && !(*text == ' ' && *column == '_'))
            return false;
    return *text == *column;
}

/* Fills `header` with the format's column under each heading, or -1. Moves on only if the row is a header. */
static bool read_header(scanner *in, const tpa_csv_format *format, tpa_strings *cells, header_row *header)
{
    const char *start = in->at;
    size_t line = in->line;
    tpa_error ignored;
    bool readable = read_record(in, cells, &ignored);
    uint32_t seen = 0;
    header->count = 0;
    TPA_EACH (cell, *cells) {
        const char *text = trimmed(in, *cell);
        int64_t column = (int64_t)format->column_count - 1;
        while (column >= 0 && !spells(text, format->columns[column]))
            column--;
        seen |= column >= 0 ? 1U << column : 0;
        TPA_PUSH(in->arena, *header, (heading){column, {text}});
    }
    if (!readable || !(seen & format->header_needs[0]) || !(seen & format->header_needs[1])) {
        in->at = start;
        in->line = line;
        return false;
    }
    TPA_EACH (own, *header)
        own->other.resembles = absent_column_like(format, seen, own->other.heading);
    return true;
}

/* The header is the first row that has the needed headings, and it settles the delimiter. */
static bool find_header(scanner *in, const tpa_csv_format *format, header_row *header)
{
    tpa_strings cells = {0};
    for (; *in->at; skip_line(in))
        for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
            in->delimiter = *delimiter;
            if (read_header(in, format, &cells, header))
                return true;
        }
    return false;
}

static const char *repeated_heading(const tpa_csv_format *format, const header_row *header)
{
    uint32_t seen = 0;
    for (size_t i = 0; i < header->count; i++) {
        int64_t column = header->items[i].column;
        if (column < 0)
            continue;
        if (seen & (1U << column))
            return format->columns[column];
        seen |= 1U << column;
    }
    return NULL;
}

/* "a{1" is the first half of "a{1,2}", even in a row that has no cell to spare. */
static bool ends_inside_count(const char *text)
{
    const char *brace = strrchr(text, '{');
    return brace && isdigit((unsigned char)brace[1]) && !brace[1 + strspn(brace + 1, "0123456789")];
}

static long open_parentheses(const char *text)
{
    long depth = 0;
    for (; *text; text++)
        depth += (*text == '(') - (*text == ')');
    return depth;
}

static bool arrange_row(scanner *in, const tpa_csv_format *format, header_row *header,
                        const tpa_strings *cells, tpa_csv_row *row, tpa_error *error)
{
    row->cells = TPA_NEW(in->arena, const char *, format->column_count);
    for (size_t i = 0; i < format->column_count; i++)
        row->cells[i] = "";
    size_t next = 0;
    for (size_t i = 0; i < header->count && next < cells->count; i++) {
        int64_t column = header->items[i].column;
        tpa_text *cell = &in->cell;
        tpa_text_clear(cell);
        tpa_append_string(cell, cells->items[next++]);
        if (column < 0) {
            header->items[i].other.has_numbers |=
                isdigit((unsigned char)*skip_padding(cell->data, '\0')) != 0;
            continue;
        }
        for (long depth = format->parentheses_group ? open_parentheses(cell->data) : 0;
             depth > 0 && next < cells->count; next++) {
            depth += open_parentheses(cells->items[next]);
            tpa_append_format(cell, ",%s", cells->items[next]);
        }
        while (column == format->free_text_column && in->delimiter != '\t' && next < cells->count &&
               (cells->count - next >= header->count - i || ends_inside_count(tpa_text_string(cell))))
            tpa_append_format(cell, "%c%s", in->delimiter, cells->items[next++]);
        row->cells[column] = trimmed(in, tpa_text_string(cell));
    }
    return next == cells->count ||
           tpa_fail(error, "%zu cells under %zu headings; put quotes around a cell that holds the delimiter",
                    cells->count, header->count);
}

bool tpa_csv_parse(tpa_arena *arena, const char *text, const char *source, const tpa_csv_format *format,
                   tpa_csv *csv, tpa_error *error)
{
    scanner in = {arena,
                  tpa_pool_new(arena),
                  {.arena = arena},
                  text + (tpa_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0),
                  1};
    header_row header = {0};
    if (!find_header(&in, format, &header))
        return tpa_fail(error, "%s: no header row with %s", source, format->header_hint);
    const char *repeated = repeated_heading(format, &header);
    if (repeated)
        return tpa_fail(error, "%s, line %zu: two columns are headed '%s'", source, in.line - 1, repeated);

    *csv = (tpa_csv){.delimiter = in.delimiter};
    tpa_strings cells = {0};
    while (*in.at) {
        tpa_csv_row row = {in.line};
        if (tpa_starts_with(in.at + (*in.at == '"'), "# ")) {
            skip_line(&in);
            continue;
        }
        if (!read_record(&in, &cells, error) || !arrange_row(&in, format, &header, &cells, &row, error))
            return tpa_fail_in(error, "%s, line %zu", source, row.line);
        if (cells.count)
            TPA_PUSH(arena, csv->rows, row);
    }
    TPA_EACH (each, header)
        if (each->column < 0 && *each->other.heading)
            TPA_PUSH(arena, csv->others, each->other);
    return true;
}

static bool read_file(const char *path, tpa_text *content, tpa_error *error)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return tpa_fail_errno(error, path);
    char block[4096];
    size_t length = sizeof block;
    while (length == sizeof block && content->length <= MAX_FILE_BYTES) {
        length = fread(block, 1, sizeof block, file);
        tpa_append(content, block, length);
    }
    bool read = !ferror(file) || tpa_fail_errno(error, path);
    fclose(file);
    return read;
}

bool tpa_csv_load(tpa_arena *arena, const char *path, const tpa_csv_format *format, tpa_csv *csv,
                  tpa_error *error)
{
    tpa_text content = {.arena = arena}, text = {.arena = arena};
    if (!read_file(path, &content, error))
        return false;
    const char *bytes = tpa_text_string(&content);
    if (strlen(bytes) != content.length)
        return tpa_fail(
            error, "%s: holds NUL bytes, as UTF-16 text or a workbook does; save it as CSV in UTF-8", path);
    if (content.length > MAX_FILE_BYTES)
        return tpa_fail(error, "%s: larger than %d MiB, too large for a table of this kind", path,
                        MAX_FILE_BYTES >> 20);
    tpa_append_utf8(&text, bytes, content.length);
    return tpa_csv_parse(arena, tpa_text_string(&text), path, format, csv, error);
}

uint32_t tpa_csv_digest(uint32_t digest, const tpa_csv_format *format, const tpa_csv *csv)
{
    TPA_EACH (row, csv->rows)
        for (size_t i = 0; i < format->column_count; i++)
            digest = (uint32_t)crc32_z(digest, (const Bytef *)row->cells[i], strlen(row->cells[i]) + 1);
    return digest;
}
