/* Reads the curves, and chooses among them. */
#include "sheet.h"

#include "tpa/base/assets.h"
#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/rules/csv.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define BUILT_IN_FILE "curves.csv"

enum {
    GPU,
    FAMILY,
    DTYPE,
    BASIS,
    SIZE, /* figures from here on */
    FIXED,
    LATENCY,
    DEPTH_POWER,
    SHARPNESS,
    INPUT_PASSES,
    COMPUTE,
    BANDWIDTH,
    COLUMN_COUNT
};

static const char *const headings[COLUMN_COUNT] = {
    "gpu",        "family",      "dtype",     "basis",        "size",        "fixed_us",
    "latency_us", "depth_power", "sharpness", "input_passes", "compute_pct", "bandwidth_pct"};

static const tpa_csv_format format = {
    .columns = headings,
    .column_count = COLUMN_COUNT,
    .header_needs = {1U << GPU, 1U << FAMILY},
    .free_text_column = -1,
    .header_hint = "the columns 'gpu' and 'family'",
};

static const char *const family_names[TPA_CURVE_FAMILY_COUNT] = {
    "memory_bound",      "gemm",       "convolution", "prefill_attention", "decode_attention", "experts",
    "engine_all_reduce", "all_reduce", "all_gather",  "reduce_scatter",    "all_to_all"};

const char *tpa_curve_family_name(tpa_curve_family family)
{
    return family_names[family];
}

static bool read_family(tpa_arena *arena, const char *name, tpa_curve_family *family, tpa_error *error)
{
    for (*family = 0; *family < TPA_CURVE_FAMILY_COUNT; ++*family)
        if (strcasecmp(name, family_names[*family]) == 0)
            return true;
    tpa_text names = {.arena = arena};
    for (size_t i = 0; i < TPA_CURVE_FAMILY_COUNT; i++)
        tpa_append_item(&names, ", ", family_names[i]);
    return tpa_fail(error, "family: '%.80s' is none of %s", name, names.data);
}

static bool read_curve(tpa_arena *arena, const char *const *cells, char delimiter, tpa_curve *curve,
                       tpa_error *error)
{
    /* What an empty cell stands for; and the most that makes sense, which also keeps the powers finite. */
    static const struct {
        double usual, most;
    } ranges[COLUMN_COUNT] = {
        [SIZE] = {1, 1e6},     [FIXED] = {0, 1e4},        [LATENCY] = {0, 1e4},   [DEPTH_POWER] = {0, 2},
        [SHARPNESS] = {2, 10}, [INPUT_PASSES] = {0, 100}, [COMPUTE] = {100, 100}, [BANDWIDTH] = {100, 100}};
    static const double least_sharpness = 0.25;
    double figures[COLUMN_COUNT] = {0};
    for (int column = SIZE; column < COLUMN_COUNT; column++) {
        bool is_zero = ranges[column].usual == 0 && tpa_equal(cells[column], "0");
        if (!tpa_read_figure(arena, is_zero ? "" : cells[column], delimiter, &figures[column], error))
            return tpa_fail_in(error, "%s", headings[column]);
        if (isnan(figures[column]))
            figures[column] = ranges[column].usual;
        if (figures[column] > ranges[column].most)
            return tpa_fail(error, "%s: %g is above %g", headings[column], figures[column],
                            ranges[column].most);
        if (column >= COMPUTE && figures[column] < 1)
            return tpa_fail(error, "%s: %g is below 1; write 70 for 70%%", headings[column], figures[column]);
    }
    if (figures[SHARPNESS] < least_sharpness)
        return tpa_fail(error, "sharpness: %g is below %g", figures[SHARPNESS], least_sharpness);
    *curve = (tpa_curve){figures[SIZE],        figures[FIXED] * 1e3,   figures[LATENCY] * 1e3,
                         figures[DEPTH_POWER], figures[COMPUTE] / 100, figures[BANDWIDTH] / 100,
                         figures[SHARPNESS],   figures[INPUT_PASSES]};
    return *cells[COMPUTE] || *cells[BANDWIDTH] ||
           tpa_fail(error, "the row gives neither compute_pct nor bandwidth_pct");
}

static bool add_row(tpa_datasheet *sheet, const tpa_gpu *gpu, const char *const *cells, char delimiter,
                    const char *basis, tpa_curve_sets *by_family, tpa_error *error)
{
    tpa_curve_set own = {gpu, tpa_dtype_parse(cells[DTYPE]), basis};
    tpa_curve_family family;
    tpa_curve curve = {0};
    if (!read_family(sheet->arena, cells[FAMILY], &family, error) ||
        !read_curve(sheet->arena, cells, delimiter, &curve, error))
        return false;
    if (*cells[DTYPE] && !own.dtype)
        return tpa_fail(error, "dtype: '%.80s' is no precision such as bf16", cells[DTYPE]);
    tpa_curve_set *set = NULL;
    TPA_EACH (known, by_family[family])
        set = known->gpu == own.gpu && known->dtype == own.dtype ? known : set;
    if (!set) {
        TPA_PUSH(sheet->arena, by_family[family], own);
        set = &TPA_LAST(by_family[family]);
    }
    TPA_PUSH(sheet->arena, set->rows, curve);
    tpa_curve *at = &TPA_LAST(set->rows);
    for (; at > set->rows.items && at[-1].size > curve.size; at--)
        *at = at[-1];
    *at = curve;
    return at == set->rows.items || at[-1].size < curve.size ||
           tpa_fail(error, "an earlier row has the same gpu, family, dtype and size");
}

/* Puts the file's sets before those that the sheet has. */
static bool add_file(tpa_datasheet *sheet, const tpa_csv *csv, const char *source, bool is_users,
                     tpa_error *error)
{
    tpa_curve_sets sets[TPA_CURVE_FAMILY_COUNT] = {0};
    const tpa_gpu *gpu = NULL;
    TPA_EACH (row, csv->rows) {
        /* Finding it anew for each row would take a fifth of the program's start. */
        if (!gpu || !tpa_equal(row[-1].cells[GPU], row->cells[GPU]))
            gpu = tpa_datasheet_find(sheet, row->cells[GPU], error);
        if (!gpu || !add_row(sheet, gpu, row->cells, csv->delimiter, is_users ? "user" : row->cells[BASIS],
                             sets, error))
            return tpa_fail_in(error, "%s, line %zu", source, row->line);
    }
    for (size_t family = 0; family < TPA_CURVE_FAMILY_COUNT; family++) {
        TPA_EACH (set, sheet->curves[family])
            TPA_PUSH(sheet->arena, sets[family], *set);
        sheet->curves[family] = sets[family];
    }
    return true;
}

bool tpa_load_built_in_curves(tpa_datasheet *sheet, tpa_error *error)
{
    TPA_EACH (gpu, sheet->rows)
        gpu->sheet = sheet;
    tpa_csv csv;
    return tpa_csv_parse(sheet->arena, tpa_asset(BUILT_IN_FILE), BUILT_IN_FILE, &format, &csv, error) &&
           add_file(sheet, &csv, BUILT_IN_FILE, false, error);
}

bool tpa_datasheet_add_curves(tpa_datasheet *sheet, tpa_strings paths, tpa_error *error)
{
    for (size_t i = paths.count; i-- > 0;) {
        tpa_csv csv;
        if (!tpa_csv_load(sheet->arena, paths.items[i], &format, &csv, error))
            return false;
        TPA_EACH (other, csv.others)
            if (other->resembles)
                return tpa_fail(error, "%s: the column '%.80s' is unknown; did you mean '%s'?",
                                paths.items[i], other->heading, other->resembles);
        if (!add_file(sheet, &csv, paths.items[i], true, error))
            return false;
        sheet->digest.user = tpa_csv_digest(sheet->digest.user, &format, &csv);
    }
    return true;
}

static const char *vendor_of(const tpa_gpu *gpu)
{
    if (TPA_CONTAINS(gpu->names, "AMD", "Instinct", "Radeon"))
        return "AMD";
    return strstr(gpu->names, "Intel") ? "Intel" : "NVIDIA";
}

bool tpa_share_vendor(const tpa_gpu *one, const tpa_gpu *other)
{
    return one == other || tpa_equal(vendor_of(one), vendor_of(other));
}

/* Types of one width run alike. */
static tpa_dtype kind_of(tpa_dtype dtype)
{
    return dtype == TPA_DTYPE_FP16 ? TPA_DTYPE_BF16 : dtype == TPA_DTYPE_INT8 ? TPA_DTYPE_FP8 : dtype;
}

static bool is_wide(tpa_dtype dtype)
{
    return dtype == TPA_DTYPE_FP32 || dtype == TPA_DTYPE_FP64;
}

/* 0 for a set that is of this type, or of all. */
static double type_distance(const tpa_curve_set *set, tpa_dtype dtype)
{
    /* A GPU's own 16-bit curve says more than another generation's of the right type. But vector units are
     * nothing like matrix units. */
    enum { OTHER_WIDTH = 15, OTHER_UNITS = 1000 };
    if (!set->dtype || kind_of(set->dtype) == kind_of(dtype))
        return 0;
    if (is_wide(set->dtype) != is_wide(dtype))
        return OTHER_UNITS;
    return OTHER_WIDTH + (kind_of(set->dtype) != TPA_DTYPE_BF16);
}

static double gpu_distance(const tpa_gpu *gpu, const tpa_gpu *other, tpa_curve_family family)
{
    enum { OTHER_GPU = 8, GENERATION = 10, OTHER_LINK = 30, OTHER_VENDOR = 200 };
    if (gpu == other)
        return 0;
    double distance = OTHER_GPU + fmax(fabs(log(gpu->gb_per_s / other->gb_per_s)), 0);
    if (family >= TPA_CURVE_ENGINE_ALL_REDUCE) /* PCIe is not like NVLink */
        distance +=
            OTHER_LINK * fmax(fabs(log(gpu->interconnect_gb_per_s / other->interconnect_gb_per_s)), 0);
    if (!tpa_share_vendor(gpu, other))
        return distance + OTHER_VENDOR;
    if (!*gpu->capability)
        return distance;
    return distance + GENERATION * fabs(strtod(gpu->capability, NULL) - strtod(other->capability, NULL));
}

const tpa_curve_set *tpa_curves_for(const tpa_gpu *gpu, tpa_curve_family family, tpa_dtype dtype)
{
    const tpa_curve_sets *sets = &gpu->sheet->curves[family];
    TPA_EACH (set, *sets)
        if (set->gpu == gpu && type_distance(set, dtype) == 0)
            return set;
    const tpa_curve_set *nearest = sets->items;
    double least = INFINITY;
    TPA_EACH (set, *sets) {
        double distance = gpu_distance(gpu, set->gpu, family) + type_distance(set, dtype);
        nearest = distance < least ? set : nearest;
        least = fmin(least, distance);
    }
    return nearest;
}

const char *tpa_curve_basis(const tpa_gpu *gpu, tpa_curve_family family, tpa_dtype dtype)
{
    const tpa_curve_set *set = tpa_curves_for(gpu, family, dtype);
    return set->gpu == gpu && type_distance(set, dtype) == 0 ? set->basis : "borrowed";
}
