#include "support.h"

#include "tpa/base/text.h"
#include "tpa/rules/datasheet.h"

#include <math.h>
#include <stdio.h>

#define GIB(count) ((int64_t)(count) << 30)

static const tpa_fingerprint h100 = {"NVIDIA H100 80GB HBM3", 9, 0, 132, 32, GIB(79)};

static tpa_datasheet *load(const char *text, tpa_error *error)
{
    return tpa_datasheet_load(scratch_file(text, strlen(text)), error);
}

static void expect_error(const char *text, const char *part)
{
    tpa_error error;
    assert_null(load(text, &error));
    if (!strstr(error.message, part))
        fail_msg("%s", error.message);
}

TEST(devices_match_by_name_then_by_fingerprint)
{
    const struct {
        tpa_fingerprint device;
        const char *id;
        bool inferred;
    } examples[] = {
        {h100, "h100-sxm"},
        {{"nvidia a10"}, "a10"},
        {{"NVIDIA A10G"}, "a10g"},
        {{"NVIDIA A1"}, "none"},
        {{""}, "none"},
        {{"", 9, 4, 304, 64, GIB(192)}, "mi300x", true},
        {{"", 9, 4, 304, 64, GIB(256)}, "mi325x", true},
        {{"AMD Radeon Graphics", 9, 0, 104, 64, GIB(64)}, "mi250-gcd", true},
        {{"AMD Radeon Graphics", 11, 0, 6, 32, GIB(8)}, "none"},
        {{"", 9, 0, 132, 64, GIB(80)}, "none"},
        {{"AMD Instinct MI250X/MI250", 9, 0, 110, 64, GIB(64)}, "mi250x-gcd"},
        {{"AMD Instinct MI250X/MI250"}, "mi250-gcd", true},
        {{"NVIDIA GH200 480GB", 9, 0, 132, 32, GIB(143)}, "gh200-144"},
        {{"AMD Instinct MI300X", 9, 4, 38, 64, GIB(24)}, "none"},
        {{"NVIDIA L40", 8, 9, 142, 32, GIB(45)}, "l40"},
        {{"NVIDIA RTX 5990 Ada Generation", 8, 9, 142, 32, GIB(47)}, "none"},
        {{"NVIDIA Graphics Device", 10, 3, 152, 32, GIB(277)}, "gb300", true},
        {{"gfx942", 9, 4, 304, 64, GIB(192)}, "mi300x", true},
        {{"Radeon RX 7900 XTX", 11, 0, 48, 32, GIB(24)}, "rx7900xtx"},
        {{"AMD Radeon RX 7900 XTX", 11, 0, 96, 32, GIB(24)}, "rx7900xtx"},
        {{"AMD Radeon Graphics", 11, 0, 48, 32, GIB(45)}, "w7900", true},
        {{"NVIDIA GeForce RTX 3060", 8, 6, 28, 32, GIB(12)}, "rtx3060"},
        {{"NVIDIA GeForce RTX 3060", 8, 6, 28, 32, GIB(8)}, "rtx3060-8"},
        {{"NVIDIA GeForce RTX 3060 Laptop GPU", 8, 6, 30, 32, GIB(6)}, "rtx3060-laptop"},
        {{"Tesla P100-PCIE-16GB", 6, 0, 56, 32, GIB(16)}, "p100-pcie-16"},
        {{"NVIDIA GH200 120GB", 9, 0, 132, 32, GIB(95)}, "gh200-96"},
        {{"", 9, 4, 80, 64, GIB(192)}, "mi308x", true},
        {{"GeForce RTX 3090"}, "rtx3090"},
        {{"AMD Instinct MI325X VF"}, "mi325x"},
        {{"NVIDIA RTX PRO 6000 Blackwell Max-Q", 12, 0, 188, 32, GIB(95)}, "none"},
    };
    tpa_error error;
    tpa_datasheet *sheet = tpa_datasheet_load(NULL, &error);
    for (size_t i = 0; i < TPA_COUNT(examples); i++) {
        bool inferred;
        const tpa_gpu *gpu = tpa_datasheet_match(sheet, &examples[i].device, &inferred);
        assert_string_equal(gpu ? gpu->id : "none", examples[i].id);
        assert_int_equal(inferred, examples[i].inferred);
    }
    tpa_datasheet_free(sheet);
}

TEST(partitions_are_scaled_from_their_card)
{
    const struct {
        tpa_fingerprint device;
        const char *id;
        double bf16, gb_per_s;
    } examples[] = {
        {{"NVIDIA A100-SXM4-40GB MIG 1g.5gb", 8, 0, 14, 32, 5100273664}, "a100-sxm-40:14sm", 40.44, 194.38},
        {{"NVIDIA A100-SXM4-80GB MIG 3g.40gb", 8, 0, 42, 32, GIB(39)}, "a100-sxm-80:42sm", 121.33, 1019.5},
        {{"NVIDIA A100-SXM4-80GB MIG 7g.80gb", 8, 0, 98, 32, GIB(79)}, "a100-sxm-80:98sm", 283.11, 2039},
        {{"AMD Instinct MI300X", 9, 4, 38, 64, GIB(24)}, "mi300x:38sm", 163.43, 662.5},
        {{"", 9, 4, 152, 64, GIB(128)}, "mi325x:152sm", 653.7, 3000},
        {{"NVIDIA A100-SXM4-40GB MIG 1g.5gb"}, "none"},
        {{"Acme MIG 1g.5gb", 8, 0, 14, 32, GIB(5)}, "none"},
    };
    tpa_error error;
    tpa_datasheet *sheet = tpa_datasheet_load(NULL, &error);
    tpa_arena *arena = tpa_arena_new();
    for (size_t i = 0; i < TPA_COUNT(examples); i++) {
        bool inferred;
        assert_null(tpa_datasheet_match(sheet, &examples[i].device, &inferred));
        const tpa_gpu *gpu = tpa_datasheet_match_partition(sheet, &examples[i].device, arena);
        assert_string_equal(gpu ? gpu->id : "none", examples[i].id);
        assert_true(!gpu || fabs(gpu->tflop_per_s[TPA_DTYPE_BF16] - examples[i].bf16) < 0.01);
        assert_true(!gpu || fabs(gpu->gb_per_s - examples[i].gb_per_s) < 0.01);
    }
    tpa_arena_free(arena);
    tpa_datasheet_free(sheet);
}

TEST(every_row_is_found_by_its_own_name_and_sizes)
{
    tpa_error error;
    tpa_datasheet *sheet = tpa_datasheet_load(NULL, &error);
    for (size_t i = 0; i < tpa_datasheet_count(sheet); i++) {
        const tpa_gpu *row = tpa_datasheet_row(sheet, i);
        char name[100];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(row->names, ";"), row->names);
        tpa_fingerprint device = {name, .sm_count = (int)fmax(row->sm_count, 0),
                                  .memory_bytes = GIB(row->memory_gb)};
        bool inferred;
        assert_ptr_equal(tpa_datasheet_match(sheet, &device, &inferred), row);
        assert_ptr_equal(tpa_datasheet_find(sheet, row->id, &error), row);
    }
    tpa_datasheet_free(sheet);
}

TEST(peaks_depend_on_dtype_and_unit)
{
    tpa_error error;
    tpa_datasheet *sheet = tpa_datasheet_load(NULL, &error);
    const tpa_gpu *gpu = tpa_datasheet_find(sheet, "H100-SXM", &error);
    assert_true(tpa_gpu_peak(gpu, tpa_dtype_parse("torch.bfloat16"), true) == 989.4);
    assert_true(tpa_gpu_peak(gpu, TPA_DTYPE_BF16, false) == 66.9);
    assert_true(tpa_gpu_peak(gpu, TPA_DTYPE_TF32, true) == 494.7);
    assert_true(tpa_gpu_peak(gpu, TPA_DTYPE_FP64, true) == 66.9);
    assert_true(tpa_gpu_peak(gpu, TPA_DTYPE_FP64, false) == 33.5);
    assert_true(isnan(tpa_gpu_peak(gpu, TPA_DTYPE_FP4, true)));
    assert_true(isnan(tpa_gpu_peak(gpu, tpa_dtype_parse("text"), false)));
    assert_null(tpa_datasheet_find(sheet, "Nvidia H200 141GB", &error));
    assert_non_null(strstr(error.message, "h200-sxm, h200-nvl"));
    for (size_t i = 0; i < tpa_datasheet_count(sheet); i++)
        assert_true(*tpa_datasheet_row(sheet, i)->source && tpa_datasheet_row(sheet, i)->gb_per_s > 0);
    tpa_datasheet_free(sheet);
}

TEST(own_rows_need_only_a_name_and_a_peak)
{
    tpa_error error;
    bool inferred;
    tpa_datasheet *sheet =
        load("Name;BF16;compute_capability\n\"Mine ; nvidia h100 80gb hbm3\";700,5;9\n", &error);
    const tpa_gpu *gpu = tpa_datasheet_match(sheet, &h100, &inferred);
    assert_string_equal(gpu->id, "Mine");
    assert_string_equal(gpu->capability, "9.0");
    assert_true(gpu->tflop_per_s[TPA_DTYPE_BF16] == 700.5 && isnan(gpu->gb_per_s));
    tpa_datasheet_free(sheet);
}

TEST(a_built_in_id_corrects_that_row)
{
    tpa_error error;
    bool inferred;
    tpa_datasheet *sheet = load("id,bf16\nh100-sxm,700.125\n", &error);
    const tpa_gpu *gpu = tpa_datasheet_match(sheet, &h100, &inferred);
    assert_true(gpu->tflop_per_s[TPA_DTYPE_BF16] == 700.125 && gpu->gb_per_s == 3350);
    tpa_datasheet_free(sheet);
}

TEST(a_row_without_names_still_matches_by_fingerprint)
{
    tpa_error error;
    bool inferred;
    tpa_datasheet *sheet = load("id,compute_capability,sm_count,memory_gb,bf16\nmine,8.9,24,8,50\n", &error);
    const tpa_fingerprint laptop = {"NVIDIA Acme Laptop GPU", 8, 9, 24, 32, GIB(8)};
    assert_string_equal(tpa_datasheet_match(sheet, &laptop, &inferred)->id, "mine");
    tpa_datasheet_free(sheet);
}

static uint32_t digest_of(const char *text)
{
    tpa_error error;
    tpa_datasheet *sheet = load(text, &error);
    uint32_t digest = tpa_datasheet_digest(sheet).user;
    tpa_datasheet_free(sheet);
    return digest;
}

TEST(the_digest_is_of_the_cells_alone)
{
    assert_int_equal(digest_of("id,bf16\nx,1\n"), digest_of("BF16;id\r\n# a comment\r\n1; x\r\n"));
    assert_int_not_equal(digest_of("id,bf16\nx,1\n"), digest_of("id,fp16\nx,1\n"));
    assert_int_equal(digest_of("id,bf16\n"), 0);
}

TEST(doubtful_figures_are_refused)
{
    expect_error("id;mem_bw_gbs\nx;3.350\n", "line 2: mem_bw_gbs: '3.350' could be thousands");
    expect_error("id,mem_bw_gbs\nx,\"3,350\"\n", "could be thousands");
    expect_error("id;bf16\nx;1.307,4\n", "not a positive number");
    expect_error("id,bf16\nx,989,4\n", "3 cells under 2 headings");
    expect_error("id,bf16\nx,989 TF\n", "not a positive number");
    expect_error("id,bf16\nx,0\n", "not a positive number");
    expect_error("id,bf16\nx,nan\n", "not a positive number");
    expect_error("id,bf16\nx,989e12\n", "the units are");
    expect_error("id,bf16\n,1\n", "no id or name");
    expect_error("id,bf16\nx,\n", "gives no peak");
    expect_error("id,speed\nx,1\n", "no header row");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(devices_match_by_name_then_by_fingerprint),
        cmocka_unit_test(partitions_are_scaled_from_their_card),
        cmocka_unit_test(every_row_is_found_by_its_own_name_and_sizes),
        cmocka_unit_test(peaks_depend_on_dtype_and_unit),
        cmocka_unit_test(own_rows_need_only_a_name_and_a_peak),
        cmocka_unit_test(a_built_in_id_corrects_that_row),
        cmocka_unit_test(a_row_without_names_still_matches_by_fingerprint),
        cmocka_unit_test(the_digest_is_of_the_cells_alone),
        cmocka_unit_test(doubtful_figures_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
