/* A CSV file, as category rules and as datasheet rows. */
#include "support.h"

#include "tpa/rules/categories.h"
#include "tpa/rules/datasheet.h"

#include <math.h>

static void try_as_rules(const char *path)
{
    static const char *const names[] = {"", "Memcpy HtoD (Pinned -> Device)",
                                        "void at::native::vectorized_elementwise_kernel<4, Add<float>>(int)"};
    tpa_error error = {""};
    tpa_rules *rules = tpa_rules_load(path, &error);
    REQUIRE(rules || strstr(error.message, path));
    for (size_t i = 0; rules && i < tpa_rules_count(rules); i++) {
        const char *category, *pattern;
        tpa_rules_get(rules, i, &category, &pattern);
        REQUIRE(*category && *pattern && is_utf8(category) && is_utf8(pattern));
    }
    for (size_t i = 0; rules && i < TPA_COUNT(names); i++) {
        tpa_category category;
        REQUIRE(tpa_categorize(rules, names[i], i == 1, &category, &error) ? *category.name : *error.message);
    }
    tpa_rules_free(rules);
}

static void try_as_datasheet(const char *path)
{
    tpa_error error = {""};
    tpa_datasheet *sheet = tpa_datasheet_load(path, &error);
    REQUIRE(sheet || strstr(error.message, path));
    if (!sheet)
        return;
    const tpa_gpu *gpu = tpa_datasheet_row(sheet, 0);
    REQUIRE(is_utf8(gpu->id) && is_utf8(gpu->names) && is_utf8(gpu->notes) && is_utf8(gpu->source));
    REQUIRE(tpa_datasheet_find(sheet, gpu->id, &error) == gpu);
    REQUIRE(isnan(gpu->gb_per_s) || (gpu->gb_per_s > 0 && isfinite(gpu->gb_per_s)));
    for (tpa_dtype dtype = 0; dtype < TPA_DTYPE_COUNT; dtype++) {
        double peak = tpa_gpu_peak(gpu, dtype, dtype % 2);
        REQUIRE(isnan(peak) || (peak > 0 && isfinite(peak)));
    }
    bool inferred;
    tpa_datasheet_find(sheet, gpu->notes, &error);
    tpa_datasheet_match(sheet, &(tpa_fingerprint){gpu->names, 9, 0, 132, 32, INT64_C(80) << 30}, &inferred);
    tpa_datasheet_free(sheet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = memory_file(data, size);
    try_as_rules(path);
    try_as_datasheet(path);
    return 0;
}
