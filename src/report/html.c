/* The page: the report's data in data/page/index.html, which cmake/Embed.cmake has given its style and
 * script. */
#include "json.h"
#include "present.h"

#include "tpa/base/assets.h"
#include "tpa/report/one_step.h"
#include "tpa/report/page.h"
#include "tpa/report/writers.h"
#include "tpa/table/fields.h"

#include <assert.h>
#include <inttypes.h>

enum { MOST_ROWS = 32768 }; /* of one table; a browser sorts and filters that many at once */

static void append_string_member(tpa_text *text, const char *key, const char *value)
{
    tpa_append_member(text, "", key);
    tpa_append_json(text, value ? value : "");
}

static void append_flag(tpa_text *text, const char *key, bool is_set)
{
    if (!is_set)
        return;
    tpa_append_member(text, "", key);
    tpa_append_string(text, "true");
}

static void append_column(tpa_text *text, const tpa_table *table, size_t index)
{
    static const char *const type_names[] = {
        [TPA_TEXT] = "text", [TPA_INTEGER] = "integer", [TPA_TIME] = "time",   [TPA_FLAG] = "flag",
        [TPA_REAL] = "real", [TPA_PERCENT] = "percent", [TPA_BYTES] = "bytes", [TPA_FLOP] = "flop"};
    const tpa_column *column = &table->columns.items[index];
    tpa_append_comma(text, "{");
    append_string_member(text, "key", column->key);
    append_string_member(text, "heading", tpa_present_heading(text->arena, column));
    append_string_member(text, "help", column->help);
    append_string_member(text, "type", type_names[column->type]);
    append_flag(text, "identifies", column->role == TPA_KEY);
    append_flag(text, "measure", (int)index == tpa_table_measure(table));
    append_flag(text, "brief", column->flags & TPA_BRIEF);
    append_flag(text, "bar", column->flags & TPA_BAR);
    append_flag(text, "signed", column->flags & TPA_SIGNED);
    append_flag(text, "long", column->flags & TPA_LONG);
    append_flag(text, "section", column->flags & TPA_HEADING);
    append_flag(text, "link", tpa_is_tree_link(table, index));
    tpa_append_string(text, "}");
}

static void append_table(tpa_text *text, const tpa_table *table, size_t row_limit, tpa_pool *strings)
{
    const tpa_schema *schema = table->schema;
    tpa_append_comma(text, "\n{");
    append_string_member(text, "name", schema->name);
    append_string_member(text, "title", schema->title);
    append_string_member(text, "help", schema->help);
    if (tpa_is_unranked(table))
        tpa_append_string(text, ",\"unranked\":true");
    append_flag(text, "tree", schema->flags & TPA_TREE);
    append_flag(text, "prose", schema->flags & TPA_PROSE);
    append_flag(text, "hidden", schema->flags & TPA_STATE);
    tpa_append_format(text, ",\"total\":%zu,\"columns\":[", table->row_count + table->omitted_rows);
    for (size_t i = 0; i < table->columns.count; i++)
        append_column(text, table, i);
    tpa_append_string(text, "],\"rows\":");
    tpa_append_compact_rows(text, table, tpa_leading_rows(text->arena, table, row_limit), strings);
    tpa_append_string(text, "}");
}

/* The rank that the others waited for most, or -1. */
static int64_t most_awaited_rank(const tpa_report *report)
{
    const tpa_table *ranks = tpa_table_in(report, RANKS_TABLE);
    int64_t rank = -1, longest = 0;
    for (size_t i = 0; i < tpa_row_count(ranks); i++) {
        tpa_row row = tpa_row_at(ranks, i);
        if (tpa_get(row, RANKS_CAUSED_WAIT_US) > longest) {
            longest = tpa_get(row, RANKS_CAUSED_WAIT_US);
            rank = tpa_get(row, RANKS_RANK);
        }
    }
    return rank;
}

/* Where not all ranks fit, the one that the others wait for comes first, and then the lowest. */
static void append_drawings(tpa_text *text, const tpa_report *report)
{
    const tpa_table *drawings = tpa_table_in(report, DRAWINGS_TABLE);
    int64_t awaited = drawings ? most_awaited_rank(report) : -1;
    size_t room = TPA_DRAWINGS_BYTES;
    tpa_append_string(text, ",\n\"drawings\":[");
    for (int wants_awaited = 1; wants_awaited >= 0; wants_awaited--) {
        for (size_t i = 0; i < tpa_row_count(drawings); i++) {
            tpa_row row = tpa_row_at(drawings, i);
            const char *packed = tpa_get_text(row, DRAWINGS_PACKED);
            if ((tpa_get(row, DRAWINGS_RANK) == awaited) != wants_awaited || strlen(packed) > room)
                continue;
            room -= strlen(packed);
            tpa_append_comma(text, "\n");
            tpa_append_format(text, "{\"rank\":%" PRId64 ",\"packed\":\"%s\"}", tpa_get(row, DRAWINGS_RANK),
                              packed);
        }
    }
    tpa_append_string(text, "]");
}

/* JSON that no name can end the script element from. */
static tpa_text page_data(tpa_arena *arena, const tpa_report *report, size_t row_limit)
{
    tpa_text json = {.arena = arena}, safe = {.arena = arena};
    tpa_pool *strings = tpa_pool_new(arena);
    tpa_append_json_head(&json, report);
    append_string_member(&json, "title", tpa_present_title(report));
    tpa_append_string(&json, tpa_shows_one_step(report) ? ",\"showsOneStep\":true" : "");
    tpa_append_string(&json, ",\"subject\":[");
    tpa_strings subject = tpa_present_subject(arena, report);
    TPA_EACH (line, subject) {
        tpa_append_comma(&json, "");
        tpa_append_json(&json, *line);
    }
    tpa_append_string(&json, "],\"tables\":[");
    append_table(&json, report->summary, 1, strings);
    TPA_EACH (table, report->tables)
        if (!((*table)->schema->flags & TPA_STATE) || tpa_equal((*table)->schema->name, "places") ||
            tpa_equal((*table)->schema->name, "memory_chart"))
            append_table(&json, *table, row_limit, strings);
    tpa_append_string(&json, "],\n\"strings\":");
    tpa_append_compact_strings(&json, strings, TPA_LONGEST_PAGE_TEXT);
    append_drawings(&json, report);
    tpa_append_string(&json, "}");

    const char *rest = json.data;
    for (const char *angle; (angle = strchr(rest, '<')); rest = angle + 1) {
        tpa_append(&safe, rest, (size_t)(angle - rest));
        tpa_append_string(&safe, "\\u003c");
    }
    tpa_append_string(&safe, rest);
    return safe;
}

/* Cuts the longest tables first, until the rest fits in `room` bytes. */
static void write_data(const tpa_report *report, size_t room, FILE *out)
{
    bool fits = false;
    for (size_t row_limit = MOST_ROWS; !fits; row_limit /= 2) {
        tpa_text data = page_data(tpa_arena_new(), report, row_limit);
        fits = data.length <= room || row_limit == 0;
        if (fits)
            fwrite(data.data, 1, data.length, out);
        tpa_arena_free(data.arena);
    }
}

void tpa_write_html(const tpa_report *report, FILE *out)
{
    static const char slot[] = "{{report}}";
    const char *page = tpa_asset("page/index.html");
    assert(page);
    const char *data_at = strstr(page, slot);
    assert(data_at);
    fwrite(page, 1, (size_t)(data_at - page), out);
    write_data(report, TPA_PAGE_BYTES - strlen(page), out);
    fputs(data_at + strlen(slot), out);
}
