/* Reads datasheet files into rows. */
#include "sheet.h"

#include "tpa/base/assets.h"
#include "tpa/base/text.h"
#include "tpa/rules/csv.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define BUILT_IN_FILE "devices.csv"

enum {
    ID,
    NAME,
    NAMES,
    NAMES_SEEN,
    NAMES_OTHER,
    CAPABILITY,
    UNCONFIRMED,
    SOURCE,
    NOTES,
    SM_COUNT,
    MEMORY,
    INTERCONNECT,
    BANDWIDTH, /* rates from here on */
    FP64_MATRIX,
    FIRST_DTYPE, /* in the order of tpa_dtype */
    COLUMN_COUNT = FIRST_DTYPE + TPA_DTYPE_COUNT - TPA_DTYPE_FP64,
};

static const char *const headings[COLUMN_COUNT] = {"id",          "name",
                                                   "names",       "names_seen_in_traces",
                                                   "names_other", "compute_capability",
                                                   "unconfirmed", "source",
                                                   "notes",       "sm_count",
                                                   "memory_gb",   "interconnect_gbs",
                                                   "mem_bw_gbs",  "fp64_matrix",
                                                   "fp64",        "fp32",
                                                   "tf32",        "fp16",
                                                   "bf16",        "fp8",
                                                   "int8",        "fp4"};

static const tpa_csv_format datasheet_format = {
    .columns = headings,
    .column_count = COLUMN_COUNT,
    .header_needs = {(1U << CAPABILITY) - 1, ~((1U << BANDWIDTH) - 1)},
    .free_text_column = -1,
    .header_hint = "a column 'id' or 'name' and a peak such as 'mem_bw_gbs' or 'bf16'",
};

/* A spreadsheet turns "9.0" into "9" or "9,0". */
static bool read_capability(tpa_arena *arena, const char *text, const char **capability, tpa_error *error)
{
    size_t major = strspn(text, DIGITS);
    const char *minor = text[major] == '.' || text[major] == ',' ? text + major + 1 : text + major;
    *capability = *text ? tpa_format(arena, "%.*s.%s", (int)major, text, *minor ? minor : "0") : "";
    return !*text || (major && !minor[strspn(minor, DIGITS)]) ||
           tpa_fail(error, "compute_capability: '%.80s' is not a version such as 9.0", text);
}

/* Joins the columns of names into one list without padding. */
static const char *read_names(tpa_arena *arena, const char *const *cells)
{
    tpa_text names = {.arena = arena};
    for (int column = NAME; column <= NAMES_OTHER; column++)
        for (const char *at = cells[column]; *(at += strspn(at, "; ")); at += strcspn(at, ";")) {
            size_t length = strcspn(at, ";");
            while (at[length - 1] == ' ')
                length--;
            tpa_append_item(&names, ";", tpa_copy_string(arena, at, length));
        }
    return tpa_text_string(&names);
}

static bool read_gpu(tpa_arena *arena, const char *const *cells, char delimiter, tpa_gpu *gpu,
                     tpa_error *error)
{
    double figures[COLUMN_COUNT] = {0};
    bool has_rate = false;
    for (int column = SM_COUNT; column < COLUMN_COUNT; column++) {
        if (!tpa_read_figure(arena, cells[column], delimiter, &figures[column], error))
            return tpa_fail_in(error, "%s", headings[column]);
        has_rate |= column >= BANDWIDTH && *cells[column];
    }
    const char *names = read_names(arena, cells);
    *gpu = (tpa_gpu){
        .id = *cells[ID] ? cells[ID] : tpa_copy_string(arena, names, strcspn(names, ";")),
        .names = names,
        .unconfirmed = cells[UNCONFIRMED],
        .source = cells[SOURCE],
        .notes = cells[NOTES],
        .sm_count = figures[SM_COUNT],
        .memory_gb = figures[MEMORY],
        .gb_per_s = figures[BANDWIDTH],
        .interconnect_gb_per_s = figures[INTERCONNECT],
        .tflop_per_s = {[TPA_DTYPE_UNKNOWN] = NAN},
        .fp64_matrix_tflop_per_s = figures[FP64_MATRIX],
    };
    for (int column = FIRST_DTYPE; column < COLUMN_COUNT; column++)
        gpu->tflop_per_s[column - FIRST_DTYPE + TPA_DTYPE_FP64] = figures[column];
    if (!*gpu->id)
        return tpa_fail(error, "the row has no id or name");
    if (!has_rate)
        return tpa_fail(error, "the row gives no peak or bandwidth");
    return read_capability(arena, cells[CAPABILITY], &gpu->capability, error);
}

static bool add_rows(tpa_datasheet *sheet, const tpa_csv *csv, const char *source, tpa_error *error)
{
    for (size_t i = 0; i < csv->rows.count; i++) {
        tpa_gpu gpu;
        if (!read_gpu(sheet->arena, csv->rows.items[i].cells, csv->delimiter, &gpu, error))
            return tpa_fail_in(error, "%s, line %zu", source, csv->rows.items[i].line);
        TPA_PUSH(sheet->arena, sheet->rows, gpu);
    }
    return true;
}

static void fill_figure(double *figure, double fallback)
{
    if (isnan(*figure))
        *figure = fallback;
}

/* A row with the id of a later or built-in one corrects that row, so it need not repeat the rest. */
static void inherit(tpa_gpu *own, const tpa_gpu *built_in)
{
    own->names = *own->names ? own->names : built_in->names;
    own->capability = *own->capability ? own->capability : built_in->capability;
    fill_figure(&own->sm_count, built_in->sm_count);
    fill_figure(&own->memory_gb, built_in->memory_gb);
    fill_figure(&own->gb_per_s, built_in->gb_per_s);
    fill_figure(&own->interconnect_gb_per_s, built_in->interconnect_gb_per_s);
    fill_figure(&own->fp64_matrix_tflop_per_s, built_in->fp64_matrix_tflop_per_s);
    for (int dtype = 0; dtype < TPA_DTYPE_COUNT; dtype++)
        fill_figure(&own->tflop_per_s[dtype], built_in->tflop_per_s[dtype]);
}

/* Files may have columns of their own, so these are no errors. */
static void remark_on_other_columns(tpa_datasheet *sheet, const tpa_csv *csv, const char *path)
{
    TPA_EACH (other, csv->others) {
        if (!other->resembles && !other->has_numbers)
            continue;
        const char *hint = other->resembles ? tpa_format(sheet->arena, "did you mean '%s'?", other->resembles)
                                            : "`tpa datasheet --format csv` shows the headings.";
        TPA_PUSH(sheet->arena, sheet->remarks,
                 tpa_format(sheet->arena, "%s: the column '%.80s' is unknown and was ignored; %s", path,
                            other->heading, hint));
    }
}

static void list_user_rows(tpa_datasheet *sheet, const tpa_csv *csv, const char *file)
{
    TPA_EACH (row, csv->rows) {
        const tpa_gpu *gpu = &sheet->rows.items[sheet->user_rows.count];
        TPA_PUSH(sheet->arena, sheet->user_rows,
                 (tpa_user_row){file, row->line, *gpu->names ? gpu->names : gpu->id});
    }
}

static bool load(tpa_datasheet *sheet, tpa_strings paths, tpa_error *error)
{
    tpa_csv csv;
    TPA_EACH (path, paths) {
        if (!tpa_csv_load(sheet->arena, *path, &datasheet_format, &csv, error))
            return false;
        remark_on_other_columns(sheet, &csv, *path);
        if (!add_rows(sheet, &csv, *path, error))
            return false;
        list_user_rows(sheet, &csv, tpa_format(sheet->arena, "%s", *path));
        sheet->digest.user = tpa_csv_digest(sheet->digest.user, &datasheet_format, &csv);
    }
    if (!tpa_csv_parse(sheet->arena, tpa_asset(BUILT_IN_FILE), BUILT_IN_FILE, &datasheet_format, &csv,
                       error) ||
        !add_rows(sheet, &csv, BUILT_IN_FILE, error))
        return false;
    sheet->digest.built_in = tpa_csv_digest(0, &datasheet_format, &csv);
    tpa_gpu *rows = sheet->rows.items;
    for (size_t own = 0; own < sheet->user_rows.count; own++)
        for (size_t later = own + 1; later < sheet->rows.count; later++)
            if (strcasecmp(rows[own].id, rows[later].id) == 0)
                inherit(&rows[own], &rows[later]);
    return true;
}

tpa_datasheet *tpa_datasheet_load_all(tpa_strings paths, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_datasheet *sheet = TPA_NEW(arena, tpa_datasheet, 1);
    sheet->arena = arena;
    if (load(sheet, paths, error) && tpa_load_built_in_curves(sheet, error))
        return sheet;
    tpa_datasheet_free(sheet);
    return NULL;
}

tpa_datasheet *tpa_datasheet_load(const char *path, tpa_error *error)
{
    return tpa_datasheet_load_all((tpa_strings){&path, path != NULL}, error);
}

tpa_digest tpa_datasheet_digest(const tpa_datasheet *sheet)
{
    return sheet->digest;
}

tpa_strings tpa_datasheet_remarks(const tpa_datasheet *sheet)
{
    return sheet->remarks;
}

void tpa_datasheet_free(tpa_datasheet *sheet)
{
    if (sheet)
        tpa_arena_free(sheet->arena);
}

const tpa_user_rows *tpa_datasheet_user_rows(const tpa_datasheet *sheet)
{
    return &sheet->user_rows;
}

size_t tpa_datasheet_count(const tpa_datasheet *sheet)
{
    return sheet->rows.count;
}

const tpa_gpu *tpa_datasheet_row(const tpa_datasheet *sheet, size_t index)
{
    return &sheet->rows.items[index];
}

double tpa_gpu_peak(const tpa_gpu *gpu, tpa_dtype dtype, bool matrix)
{
    if (!gpu || dtype == TPA_DTYPE_UNKNOWN)
        return NAN;
    if (dtype == TPA_DTYPE_FP64)
        return matrix && !isnan(gpu->fp64_matrix_tflop_per_s) ? gpu->fp64_matrix_tflop_per_s
                                                              : gpu->tflop_per_s[dtype];
    /* Off the matrix units, kernels widen narrow types and compute in fp32. */
    return gpu->tflop_per_s[matrix ? dtype : TPA_DTYPE_FP32];
}
