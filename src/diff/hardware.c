/* A diff across GPUs: what of a change the hardware explains. It reads only reports, so saved ones serve too.
 * Work keeps its efficiency: its time changes as its attainable time does. */
#include "differ.h"

#include "tpa/analysis/carry.h"
#include "tpa/cost/attainable.h"

#include <math.h>

/* Attainable times speak for a row once they cover this share of its time on both sides. */
static const double telling_share = 0.5;
/* The sides do the same work, however often, where FLOPs and bytes grow alike within this share. */
static const double work_tolerance = 0.1;

static tpa_row first_device(const tpa_differ *d, int side)
{
    return tpa_row_at(tpa_table_in(d->sides[side].report, DEVICES_TABLE), 0);
}

static bool is_same_gpu(const tpa_differ *d)
{
    const char *gpu = tpa_gpu_of(d->sides[0].report);
    return gpu && tpa_equal(gpu, tpa_gpu_of(d->sides[1].report));
}

bool tpa_is_across_gpus(const tpa_differ *d)
{
    return tpa_known(first_device(d, 0), DEVICES_MODEL) && tpa_known(first_device(d, 1), DEVICES_MODEL) &&
           !is_same_gpu(d);
}

static double factor_of_known_work(const tpa_amounts *amounts)
{
    for (int side = 0; side < 2; side++)
        if (!(amounts->modelled[side] > telling_share * amounts->times[side]))
            return NAN;
    double more_work = amounts->bytes[1] / amounts->bytes[0];
    if (amounts->flop[0] > 0 &&
        !(fabs(amounts->flop[1] / amounts->flop[0] / more_work - 1) <= work_tolerance))
        return NAN;
    return amounts->attainable[1] / amounts->attainable[0] / more_work;
}

static bool is_memory_bound(const char *category)
{
    static const char *const categories[] = {"elementwise", "normalization", "reduction",
                                             "softmax",     "indexing",      "embedding",
                                             "optimizer",   "pooling",       "quantization"};
    for (size_t i = 0; i < TPA_COUNT(categories); i++)
        if (tpa_equal(category, categories[i]))
            return true;
    return false;
}

static double factor_of_mean_kernel(const tpa_differ *d, const tpa_amounts *amounts)
{
    const tpa_gpu *from = d->sides[0].gpu, *to = d->sides[1].gpu;
    if (!from || !to)
        return NAN;
    tpa_cost work = {
        .bytes = tpa_streamed_bytes(from, (amounts->times[0] - amounts->overlaps[0]) / amounts->counts[0])};
    return tpa_attainable_on(to, &work) / tpa_attainable_on(from, &work);
}

double tpa_hardware_factor(const tpa_differ *d, const tpa_amounts *amounts, const char *category)
{
    if (is_same_gpu(d))
        return 1;
    if (!tpa_is_across_gpus(d))
        return NAN;
    if (amounts->times[0] == 0)
        return 1;
    /* Another version's attainable times may differ for no reason of the GPU's. */
    double factor = d->older ? NAN : factor_of_known_work(amounts);
    if (isfinite(factor) && factor > 0)
        return factor;
    return is_memory_bound(category) ? factor_of_mean_kernel(d, amounts) : NAN;
}

void tpa_split_delta(const tpa_differ *d, tpa_row row, const tpa_amounts *amounts, const char *category)
{
    double delta = tpa_get_real_by_key(row, "delta_us"), software = delta;
    if (!is_same_gpu(d))
        software =
            round(amounts->times[1] - amounts->overlaps[1] -
                  tpa_hardware_factor(d, amounts, category) * (amounts->times[0] - amounts->overlaps[0]));
    tpa_put_real(row, "software_delta_us", software);
    tpa_put_real(row, "hardware_delta_us", delta - software);
}

/* That of its heaviest kernel; the cache's writes only move bytes, though they count as attention. */
static const char *category_of_part(const tpa_report *report, tpa_row part)
{
    if (tpa_equal(tpa_get_text(part, PARTS_PART), "kv_cache"))
        return "indexing";
    return tpa_get_text(tpa_table_lookup(tpa_table_in(report, KERNELS_TABLE), KERNELS_SHORT_NAME,
                                         tpa_get_text(part, PARTS_TOP_KERNEL)),
                        KERNELS_CATEGORY);
}

static bool is_same_text(const char *a, const char *b)
{
    return a == b || tpa_equal(a, b);
}

static void split_part(const tpa_differ *d, tpa_row row)
{
    tpa_amounts amounts = {0};
    const char *category = NULL;
    for (int side = 0; side < 2; side++) {
        const tpa_table *parts = tpa_table_in(d->sides[side].report, PARTS_TABLE);
        for (size_t i = 0; i < tpa_row_count(parts); i++) {
            tpa_row own = tpa_row_at(parts, i);
            if (!tpa_equal(tpa_get_text(own, PARTS_PART), tpa_get_text(row, PARTS_PART)) ||
                !is_same_text(tpa_get_text(own, PARTS_PHASE), tpa_get_text(row, PARTS_PHASE)))
                continue;
            tpa_add_amounts(d, &amounts, side, own);
            category = category ? category : category_of_part(d->sides[side].report, own);
        }
    }
    tpa_split_delta(d, row, &amounts, category);
}

static void split_category(const tpa_differ *d, tpa_row row)
{
    const char *category = tpa_get_text(row, CATEGORIES_CATEGORY);
    tpa_amounts amounts = tpa_amounts_under(d, PLACES_CATEGORY, category);
    bool has_places =
        tpa_table_in(d->sides[0].report, PLACES_TABLE) && tpa_table_in(d->sides[1].report, PLACES_TABLE);
    if (has_places)
        tpa_split_delta(d, row, &amounts, category);
}

static const char *signed_sum(const tpa_differ *d, const tpa_table *table, const char *key)
{
    int64_t sum = tpa_sum_by_key(table, key);
    return tpa_format(d->arena, "%s%s", sum > 0 ? "+" : "", tpa_format_time(d->arena, (double)sum));
}

static void state_split(const tpa_differ *d, const tpa_table *table)
{
    const double notable_share = 0.05, most = 0.5;
    double unknown = 0;
    tpa_row worst = {0};
    for (size_t i = 0; i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        unknown += tpa_known_by_key(row, "software_delta_us") ? 0 : (double)tpa_get_by_key(row, "a_time_us");
        worst = tpa_get_by_key(row, "software_delta_us") > tpa_get_by_key(worst, "software_delta_us") ? row
                                                                                                      : worst;
    }
    unknown /= (double)tpa_sum_by_key(table, "a_time_us");
    if (unknown >= notable_share)
        TPA_NOTE(d->report,
                 "%.0f%% of %s's GPU time is not split into hardware and software, as its work is unknown or "
                 "differs: record shapes, or pass --model-config.",
                 100 * unknown, d->sides[0].name);
    if (!(unknown <= most))
        return;
    const char *where =
        worst.cells
            ? tpa_format(d->arena, "; software loses most in %s, +%s",
                         tpa_get_text_by_key(worst, tpa_has_column(worst, "part") ? "part" : "category"),
                         tpa_format_time(d->arena, tpa_get_real_by_key(worst, "software_delta_us")))
            : "";
    TPA_HEADLINE(d->report,
                 "Of the change in GPU time, the hardware explains an estimated %s and the software %s%s.",
                 signed_sum(d, table, "hardware_delta_us"), signed_sum(d, table, "software_delta_us"), where);
}

static void show_split(tpa_table *table)
{
    for (size_t i = 0; table && i < table->columns.count; i++) {
        tpa_column *column = &table->columns.items[i];
        if (tpa_equal(column->key, "hardware_delta_us") || tpa_equal(column->key, "software_delta_us"))
            column->flags |= TPA_BRIEF;
    }
}

void tpa_split_by_hardware(const tpa_differ *d)
{
    tpa_table *parts = tpa_table_in(d->report, PARTS_TABLE),
              *categories = tpa_table_in(d->report, CATEGORIES_TABLE);
    if (tpa_has_misordered_side(d))
        return;
    for (size_t i = 0; i < tpa_row_count(parts); i++)
        split_part(d, tpa_row_at(parts, i));
    for (size_t i = 0; i < tpa_row_count(categories); i++)
        split_category(d, tpa_row_at(categories, i));
    if (!tpa_is_across_gpus(d) || !(parts || categories))
        return;
    show_split(parts);
    show_split(categories);
    state_split(d, parts ? parts : categories);
}
