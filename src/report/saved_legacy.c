/* A torch-profiler-parser workbook, as far as its "GPU Kernels" sheet goes. */
#include "saved.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { NAME, CATEGORY, TIME, COUNT, FIELDS };
enum { LEGACY_ROW_LIMIT = 1000 };

static const char *const headings[FIELDS] = {"Kernel Name", "Category", "Total Duration", "Count"};

typedef struct {
    const tpa_grid_cell *first, *end;
    size_t passed; /* cells up to the end of this row */
} grid_row;

static bool next_row(const tpa_grid *grid, grid_row *row)
{
    if (row->passed == grid->cells.count)
        return false;
    row->first = &grid->cells.items[row->passed];
    while (row->passed < grid->cells.count && grid->cells.items[row->passed].row == row->first->row)
        row->passed++;
    row->end = &grid->cells.items[row->passed];
    return true;
}

static bool is_header(grid_row row, uint32_t columns[FIELDS])
{
    for (int field = 0; field < FIELDS; field++) {
        const tpa_grid_cell *cell = row.first;
        while (cell < row.end && strncasecmp(cell->text, headings[field], strlen(headings[field])) != 0)
            cell++;
        if (cell == row.end)
            return false;
        columns[field] = cell->column;
    }
    return true;
}

static const char *field_of(grid_row row, uint32_t column)
{
    for (const tpa_grid_cell *cell = row.first; cell < row.end; cell++)
        if (cell->column == column && *cell->text)
            return cell->text;
    return NULL;
}

/* Negative unless the text is a number from 0 up to `limit` when scaled. */
static int64_t amount_of(const char *text, double scale, double limit)
{
    char *end = NULL;
    double value = text ? strtod(text, &end) * scale : NAN;
    return end && !*end && value >= 0 && value < limit ? llround(value) : -1;
}

static void add_row(tpa_report *report, const tpa_schema *schema, const char *name, const char *category,
                    int64_t count, int64_t time)
{
    if (!schema)
        return;
    tpa_row row = tpa_row_begin(tpa_report_table(report, schema));
    if (name)
        tpa_put_text(row, "name", name);
    tpa_put_text(row, "category", category);
    tpa_put(row, "count", count);
    tpa_put(row, "time_us", time);
    tpa_row_commit(row);
}

bool tpa_read_legacy_report(const tpa_grid *kernels, tpa_schemas known, tpa_report *report, tpa_error *error)
{
    uint32_t columns[FIELDS];
    grid_row row = {0};
    do {
        if (!next_row(kernels, &row))
            return tpa_fail(error, "the sheet \"%s\" lacks the columns %s, %s, %s and %s", kernels->name,
                            headings[NAME], headings[CATEGORY], headings[TIME], headings[COUNT]);
    } while (!is_header(row, columns));

    int64_t rows = 0, total_count = 0, total_time = 0;
    while (next_row(kernels, &row)) {
        const char *name = field_of(row, columns[NAME]), *category = field_of(row, columns[CATEGORY]);
        const char *duration = field_of(row, columns[TIME]);
        bool is_remark_or_total = !category && (!name || !duration || strncasecmp(name, "total", 5) == 0);
        if (is_remark_or_total)
            continue;
        category = category ? category : "other";
        int64_t count = amount_of(field_of(row, columns[COUNT]), 1, 1e12);
        int64_t time = amount_of(duration, 1000, 0x1p62 - (double)total_time);
        if (!name || count < 0 || time < 0)
            return tpa_fail(error, "row %u of the sheet \"%s\" lacks a name, a count or a duration",
                            row.first->row + 1, kernels->name);
        add_row(report, tpa_find_schema(known, "kernels"), name, category, count, time);
        add_row(report, tpa_find_schema(known, "categories"), NULL, category, count, time);
        rows++;
        total_count += count;
        total_time += time;
    }
    if (!rows)
        return tpa_fail(error, "the sheet \"%s\" lists no kernels", kernels->name);

    tpa_put(tpa_summary(report), "gpu_time_us", total_time);
    tpa_put(tpa_summary(report), "gpu_event_count", total_count);
    TPA_NOTE(report, "A torch-profiler-parser workbook gives only kernels and that tool's categories: "
                     "no ops, modules, steps or elapsed time.");
    TPA_NOTE(report, "torch-profiler-parser drops kernels that have no module, and lists at most 1,000 "
                     "names, so its GPU time can be far below the trace's.");
    if (rows >= LEGACY_ROW_LIMIT)
        tpa_report_warn(report, "legacy_row_limit", 1,
                        "The sheet \"%s\" stops at 1,000 rows, so the shortest kernels may be missing.",
                        kernels->name);
    tpa_report_finish(report, known);
    return true;
}
