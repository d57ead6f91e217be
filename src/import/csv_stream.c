#include "csv_stream.h"

enum { BLOCK_BYTES = 1 << 18, END_OF_FILE = -1 };

static inline int peek(tpa_csv_stream *csv)
{
    if (csv->at == csv->length) {
        bool is_first = !csv->block;
        if (is_first)
            csv->block = TPA_NEW(csv->arena, char, BLOCK_BYTES + 1);
        csv->length = tpa_source_read(csv->source, csv->block, BLOCK_BYTES);
        csv->at =
            is_first && tpa_starts_with(csv->block, TPA_BYTE_ORDER_MARK) ? strlen(TPA_BYTE_ORDER_MARK) : 0;
        if (csv->at == csv->length)
            return END_OF_FILE;
    }
    return (unsigned char)csv->block[csv->at];
}

static void end_cell(tpa_csv_stream *csv, size_t start)
{
    while (csv->text.count > start && tpa_is_blank(TPA_LAST(csv->text)))
        csv->text.count--;
    TPA_PUSH(csv->arena, csv->text, '\0');
    TPA_PUSH(csv->arena, csv->starts, start);
}

/* Adds the byte that was just read, and those after it in the block that cannot end the cell. */
static void add_plain_bytes(tpa_csv_stream *csv, bool is_quoted)
{
    const char *first = csv->block + csv->at - 1, *end = first + 1, *limit = csv->block + csv->length;
    if (is_quoted) {
        const char *quote = memchr(end, '"', (size_t)(limit - end));
        end = quote ? quote : limit;
    } else {
        while (end < limit && *end != csv->delimiter && *end != '\n' && *end != '\r')
            end++;
    }
    struct {
        const char *items;
        size_t count;
    } run = {first, (size_t)(end - first)};
    TPA_APPEND(csv->arena, csv->text, run);
    csv->at = (size_t)(end - csv->block);
}

/* Returns what ended the cell: the delimiter, a line's end or END_OF_FILE. */
static int read_cell(tpa_csv_stream *csv)
{
    size_t start = csv->text.count;
    bool is_quoted = false;
    int c;
    csv->ends_in_quote = false;
    while ((c = peek(csv)) != END_OF_FILE && csv->text.count <= TPA_LONGEST_CSV_ROW) {
        csv->at++;
        if (!is_quoted && (c == csv->delimiter || c == '\n' || c == '\r'))
            break;
        bool is_empty = csv->text.count == start;
        if (c == '"' && is_quoted && peek(csv) == '"') {
            csv->at++;
            TPA_PUSH(csv->arena, csv->text, '"');
        } else if (c == '"' && !is_quoted && is_empty) {
            is_quoted = true;
        } else if (c == '"' && is_quoted) {
            /* rocprofv3 does not double the quotes in a message, so only one at a cell's end closes it. */
            int next = peek(csv);
            is_quoted = next != csv->delimiter && next != '\n' && next != '\r' && next != END_OF_FILE;
            csv->ends_in_quote = !is_quoted;
            if (is_quoted)
                TPA_PUSH(csv->arena, csv->text, '"');
        } else if (c != ' ' || !is_empty) {
            add_plain_bytes(csv, is_quoted);
        }
    }
    if (c == '\r' && peek(csv) == '\n')
        csv->at++;
    end_cell(csv, start);
    return c;
}

bool tpa_csv_next_row(tpa_csv_stream *csv)
{
    while (!csv->is_too_long && peek(csv) != END_OF_FILE) {
        csv->text.count = csv->starts.count = csv->cells.count = 0;
        csv->row_number++;
        int ending;
        do {
            ending = read_cell(csv);
            csv->is_too_long = csv->text.count > TPA_LONGEST_CSV_ROW;
        } while (ending == csv->delimiter && !csv->is_too_long);
        csv->is_unended = ending == END_OF_FILE;
        if (csv->is_too_long || csv->text.count == csv->starts.count)
            continue;
        TPA_EACH (start, csv->starts)
            TPA_PUSH(csv->arena, csv->cells, csv->text.items + *start);
        return true;
    }
    return false;
}
