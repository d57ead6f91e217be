/* The cells of one worksheet, from a workbook that any program may have saved. */
#include "archive.h"
#include "saved.h"

#include <ctype.h>
#include <expat.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_PART = 512000000, MOST_ITEMS = 4000000, MOST_COLUMNS = 16384 };

typedef struct {
    tpa_arena *arena;
    XML_Parser parser;
    const char *problem;

    const char *const *names;
    size_t best;                           /* the position in `names` of the sheet found so far */
    const char *relation, *part, *strings; /* its id and path, and the path of the shared strings */

    tpa_strings shared;
    tpa_grid *grid;
    tpa_grid_cell cell;
    uint32_t next_row, next_column;
    bool is_shared, in_text, in_phonetic;
    tpa_text text;
} reading;

static const char *local_name(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

/* "" when absent. */
static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (tpa_equal(local_name(*attributes), name))
            return attributes[1];
    return "";
}

static void give_up(reading *read, const char *problem)
{
    read->problem = problem;
    XML_StopParser(read->parser, XML_FALSE);
}

static void start_in_workbook(void *context, const char *element, const char **attributes)
{
    reading *read = context;
    for (size_t i = 0; tpa_equal(local_name(element), "sheet") && read->names[i] && i < read->best; i++) {
        if (strcasecmp(attribute(attributes, "name"), read->names[i]) == 0) {
            read->best = i;
            read->relation = tpa_format(read->arena, "%s", attribute(attributes, "id"));
        }
    }
}

static void start_in_relations(void *context, const char *element, const char **attributes)
{
    reading *read = context;
    const char *target = attribute(attributes, "Target");
    const char **path = tpa_equal(attribute(attributes, "Id"), read->relation)           ? &read->part
                        : tpa_ends_with(attribute(attributes, "Type"), "/sharedStrings") ? &read->strings
                                                                                         : NULL;
    if (path && !*path && tpa_equal(local_name(element), "Relationship"))
        *path = *target == '/' ? tpa_format(read->arena, "%s", target + 1)
                               : tpa_format(read->arena, "xl/%s", target);
}

/* Positions may be left out, and then count on from the last one. */
static void start_cell(reading *read, const char **attributes)
{
    uint32_t column = 0;
    for (const char *at = attribute(attributes, "r"); isupper((unsigned char)*at) && column <= MOST_COLUMNS;
         at++)
        column = column * 26 + (uint32_t)(*at - 'A' + 1);
    read->cell.column = column ? column - 1 : read->next_column;
    read->next_column = read->cell.column + 1;
    read->is_shared = tpa_equal(attribute(attributes, "t"), "s");
}

static void start_in_cells(void *context, const char *element, const char **attributes)
{
    reading *read = context;
    element = local_name(element);
    if (tpa_equal(element, "row")) {
        uint32_t number = (uint32_t)strtoul(attribute(attributes, "r"), NULL, 10);
        read->cell.row = number ? number - 1 : read->next_row;
        read->next_row = read->cell.row + 1;
        read->next_column = 0;
    } else if (tpa_equal(element, "c")) {
        start_cell(read, attributes);
    } else if (tpa_equal(element, "rPh")) {
        read->in_phonetic = true;
    }
    read->in_text = !read->in_phonetic && (tpa_equal(element, "t") || tpa_equal(element, "v"));
}

static void gather_text(void *context, const char *bytes, int length)
{
    reading *read = context;
    if (read->in_text)
        tpa_append(&read->text, bytes, (size_t)length);
}

static const char *take_text(reading *read)
{
    const char *text = tpa_copy_string(read->arena, tpa_text_string(&read->text), read->text.length);
    tpa_text_clear(&read->text);
    return text;
}

static void end_cell(reading *read)
{
    read->cell.text = take_text(read);
    if (read->is_shared) {
        unsigned long index = strtoul(read->cell.text, NULL, 10);
        if (index >= read->shared.count) {
            give_up(read, "a cell refers to text that is missing");
            return;
        }
        read->cell.text = read->shared.items[index];
    }
    TPA_PUSH(read->arena, read->grid->cells, read->cell);
}

static void end_element(void *context, const char *element)
{
    reading *read = context;
    element = local_name(element);
    read->in_text = false;
    if (tpa_equal(element, "rPh"))
        read->in_phonetic = false;
    else if (tpa_equal(element, "si"))
        TPA_PUSH(read->arena, read->shared, take_text(read));
    else if (tpa_equal(element, "c") && read->text.length)
        end_cell(read);
    if (read->shared.count + read->grid->cells.count > MOST_ITEMS)
        give_up(read, "too many cells");
}

/* Workbooks have none, and entities could expand without end. */
static void refuse_doctype(void *context, const char *name, const char *system, const char *public,
                           int subset)
{
    (void)name, (void)system, (void)public, (void)subset;
    give_up(context, "it has a DOCTYPE");
}

static bool feed(void *context, const char *bytes, size_t length, tpa_error *error)
{
    reading *read = context;
    if (XML_Parse(read->parser, bytes, (int)length, length == 0) == XML_STATUS_OK)
        return true;
    return tpa_fail(error, "cannot read the workbook: %s",
                    read->problem ? read->problem : XML_ErrorString(XML_GetErrorCode(read->parser)));
}

static bool parse(reading *read, tpa_archive *archive, const char *part, XML_StartElementHandler start,
                  tpa_error *error)
{
    read->parser = XML_ParserCreate(NULL);
    if (!read->parser)
        tpa_out_of_memory();
    XML_SetUserData(read->parser, read);
    XML_SetElementHandler(read->parser, start, end_element);
    XML_SetCharacterDataHandler(read->parser, gather_text);
    XML_SetStartDoctypeDeclHandler(read->parser, refuse_doctype);
    bool parsed =
        tpa_archive_read(archive, part, LARGEST_PART, feed, read, error) && feed(read, "", 0, error);
    XML_ParserFree(read->parser);
    return parsed;
}

static bool read_sheet(reading *read, tpa_archive *archive, tpa_error *error)
{
    if (!tpa_has_string(&archive->parts, "xl/workbook.xml"))
        return tpa_fail(error,
                        "it is a zip archive and no workbook. Give it as a file of its own, or unzip it");
    if (!parse(read, archive, "xl/workbook.xml", start_in_workbook, error))
        return false;
    if (!read->relation)
        return true;
    read->grid->name = read->names[read->best];
    if (!parse(read, archive, "xl/_rels/workbook.xml.rels", start_in_relations, error))
        return false;
    if (!read->part)
        return tpa_fail(error, "the workbook is damaged: it lacks the sheet \"%s\"", read->grid->name);
    return (!read->strings || parse(read, archive, read->strings, start_in_cells, error)) &&
           parse(read, archive, read->part, start_in_cells, error);
}

bool tpa_read_grid(tpa_arena *arena, const char *path, const char *const *names, tpa_grid *grid,
                   tpa_error *error)
{
    reading read = {.arena = arena, .names = names, .best = SIZE_MAX, .grid = grid, .text = {.arena = arena}};
    tpa_archive *archive = tpa_archive_open(arena, path, error);
    bool done = archive && read_sheet(&read, archive, error);
    tpa_archive_close(archive);
    return done;
}
