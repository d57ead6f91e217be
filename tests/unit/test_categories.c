#include "support.h"

#include "tpa/base/text.h"
#include "tpa/rules/categories.h"

typedef struct {
    const char *expected, *name;
} example;

static const example categorized[] = {
    {"gemm", "Cijk_Alik_Bljk_BBS_BH_MT128x256x32_MI16x16x1"},
    {"gemm", "void deep_gemm::sm90_fp8_gemm_1d2d_impl<0u, 4096u>(float*)"},
    {"gemm", "_w8a8_block_fp8_matmul"},
    {"gemm", "void marlin::Marlin<__half, 256>(int4 const*)"},
    {"gemm", "triton_tem_fused_addmm_relu_3"},
    {"conv", "sm90_xmma_wgrad_indexed_implicit_gemm_f32f32_tf32f32"},
    {"conv", "void at::native::(anonymous namespace)::conv_depthwise2d_forward_kernel<3, float>(int)"},
    {"attention", "void cutlass::device_kernel<flash::FlashAttnFwdSm90<cutlass::gemm::Shape> >(Params)"},
    {"attention", "cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16"},
    {"attention", "void vllm::reshape_and_cache_flash_kernel<float>(float*)"},
    {"attention", "_fwd_grouped_kernel_stage1"},
    {"linear_attention", "_causal_conv1d_update_kernel"},
    {"linear_attention", "chunk_gated_delta_rule_fwd_kernel_h_blockdim64"},
    {"moe", "void vllm::moe::topkGatingSoftmax<8, 128>(float const*)"},
    {"moe", "fused_moe_kernel"},
    {"moe", "void marlin_moe_wna16::Marlin<__half>(int4 const*)"},
    {"normalization", "_ZN5aiter24add_rmsnorm_quant_kernelIDF16bEEvPT0_"},
    {"normalization", "void cudnn::bn_fw_tr_1C11_kernel_NCHW<float>(float)"},
    {"normalization", "void transformer_engine::normalization::ln_fwd_tuned_kernel<float>(int)"},
    {"normalization", "triton_red_fused_addmm_mean_pow_rsqrt_2"},
    {"elementwise", "triton_poi_fused__scaled_dot_product_flash_attention_addmm_convolution_1"},
    {"elementwise", "void vllm::rotary_embedding_kernel<float, true>(long const*)"},
    {"elementwise", "void flashinfer::BatchQKApplyRotaryPosIdsCosSinCacheKernel<true>(float*)"},
    {"elementwise", "void flashinfer::activation::act_and_mul_kernel<__half>(__half*)"},
    {"quantization", "_silu_mul_fp8_quant_deep_gemm"},
    {"quantization", "void vllm::cvt_fp16_to_fp4<__half, false>(int)"},
    {"embedding", "void fbgemm_gpu::split_embedding_codegen_forward_kernel<float>(int)"},
    {"reduction", "void at::native::sbtopk::gatherTopK<float>(int)"},
    {"reduction", "void flashinfer::sampling::TopPSamplingFromProbKernel<float>(float*)"},
    {"pooling", "void at::native::upsample_nearest2d_out_frame<float>(float*)"},
    {"communication", "ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)"},
    {"communication", "void deep_ep::intranode::dispatch<8>(int4*)"},
    {"elementwise", "void at::native::<unnamed>::distribution_elementwise_kernel<float, topk_noise>(T1)"},
    {"other", "work"},
    {"other", ""},
};

static const example shortened[] = {
    {"elementwise<MulFunctor>",
     "void at::native::elementwise_kernel<128, 4, at::native::gpu_kernel_impl<at::native::BinaryFunctor<"
     "c10::BFloat16, float, at::native::binary_internal::MulFunctor<float> > > >(int)"},
    {"cutlass_80_simt_sgemm_nn", "void cutlass::Kernel2<cutlass_80_simt_sgemm_nn>(Params)"},
    {"vllm::norm", "std::enable_if<((8)>(0))&&vllm::ok<int>::exists, void>::type vllm::norm<8>(int)"},
    {"pool", "void at::native::(anonymous namespace)::pool<float>(float*)"},
    {"Cijk_Alik_Bljk_BBS_MT128x256x32", "Cijk_Alik_Bljk_BBS_BH_Bias_UserArgs_MT128x256x32_MI16x16x1_SN"},
    {"ck_tile::kentry<Rmsnorm2dFwd>", "_ZN7ck_tile6kentryILi1ENS_12Rmsnorm2dFwdINS_4PassEEEEEvDpT1_"},
    {"pool", "void at::native::<unnamed>::pool<float, (int)4, (bool)1>(const T1 *)"},
    {"scale", "_Z5scalePfi"},
    {"Memcpy DtoH (Device -> Pinned)", "Memcpy DtoH (Device -> Pinned)"},
    {"", ""},
};

static tpa_rules *load(const char *text, tpa_error *error)
{
    return tpa_rules_load(scratch_file(text, strlen(text)), error);
}

static void expect(const tpa_rules *rules, const char *name, bool is_transfer, tpa_category expected)
{
    tpa_category category;
    tpa_error error;
    assert_true(tpa_categorize(rules, name, is_transfer, &category, &error));
    assert_string_equal(category.name, expected.name);
    assert_int_equal(category.family, expected.family);
}

TEST(built_in_rules_know_the_common_libraries)
{
    tpa_error error;
    tpa_rules *rules = tpa_rules_load(NULL, &error);
    for (size_t i = 0; i < TPA_COUNT(categorized); i++) {
        tpa_category category;
        assert_true(tpa_categorize(rules, categorized[i].name, false, &category, &error));
        if (!tpa_equal(category.name, categorized[i].expected))
            fail_msg("%s is %s", categorized[i].name, category.name);
    }
    tpa_rules_free(rules);
}

TEST(own_rules_come_first_and_keep_a_family)
{
    tpa_error error;
    tpa_rules *rules = load("category,pattern\nmine,FLASH_FWD|HtoD\nGEMM,work\n", &error);
    expect(rules, "flash_fwd_kernel", false, (tpa_category){"mine", TPA_FAMILY_ATTENTION});
    expect(rules, "work", false, (tpa_category){"GEMM", TPA_FAMILY_GEMM});
    expect(rules, "Memcpy HtoD", true, (tpa_category){"mine", TPA_FAMILY_MEMORY});
    expect(rules, "nccl copy", true, (tpa_category){"memory", TPA_FAMILY_MEMORY});
    expect(rules, "nccl", false, (tpa_category){"communication", TPA_FAMILY_COMMUNICATION});
    tpa_rules_free(rules);
}

TEST(bad_rules_name_their_line)
{
    tpa_error error;
    assert_null(load("category,pattern\na,b\n\nc,(d\n", &error));
    assert_non_null(strstr(error.message, ", line 4: bad regular expression '(d'"));
    assert_null(load("category,pattern\na,\n", &error));
    assert_non_null(strstr(error.message, ", line 2: the rule has no pattern"));

    tpa_category category;
    tpa_rules *rules = load("category,pattern\nslow,^(a+)+$\n", &error);
    assert_false(
        tpa_categorize(rules, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", false, &category, &error));
    assert_non_null(strstr(error.message, ", line 2: the regular expression backtracks"));
    tpa_rules_free(rules);
}

TEST(short_names_keep_what_tells_kernels_apart)
{
    tpa_arena *arena = tpa_arena_new();
    for (size_t i = 0; i < TPA_COUNT(shortened); i++)
        assert_string_equal(tpa_short_name(arena, shortened[i].name), shortened[i].expected);
    assert_int_equal(strlen(tpa_short_name(arena, tpa_format(arena, "triton_%0200d", 7))), 80);
    tpa_arena_free(arena);
}

TEST(a_name_cut_anywhere_still_has_a_short_name)
{
    tpa_arena *arena = tpa_arena_new();
    for (size_t i = 0; i < TPA_COUNT(shortened); i++)
        for (size_t length = 1; length < strlen(shortened[i].name); length++)
            assert_true(*tpa_short_name(arena, tpa_copy_string(arena, shortened[i].name, length)));
    tpa_arena_free(arena);
}

TEST(equal_short_names_gain_the_words_that_differ)
{
    const example examples[] = {
        {"norm [float 4]", "void norm<float, 4>(float*)"},
        {"norm [Half]", "void norm<c10::Half, 4>(c10::Half*)"},
        {"norm [float 8]", "void norm<float, 8>(float*)"},
        {"norm [Half]", "void norm<c10::Half, 4>(c10::Half*)"},
        {"alone", "void alone<float>(float*)"},
        {"Cijk_A_B_C_MT8x8 [GSU1]", "Cijk_A_B_C_MT8x8_SN_GSU1_WG8"},
        {"Cijk_A_B_C_MT8x8 [GSU4]", "Cijk_A_B_C_MT8x8_SN_GSU4_WG16"},
    };
    enum { COUNT = TPA_COUNT(examples) };
    tpa_arena *arena = tpa_arena_new();
    const char *full[COUNT], *short_names[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        short_names[i] = tpa_short_name(arena, full[i] = examples[i].name);
    tpa_distinguish_names(arena, full, short_names, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        assert_string_equal(short_names[i], examples[i].expected);
    tpa_arena_free(arena);
}

TEST(names_always_end_up_different)
{
    enum { COUNT = 256 };
    tpa_arena *arena = tpa_arena_new();
    const char *full[COUNT], *short_names[COUNT];
    for (int i = 0; i < COUNT; i++) {
        full[i] = tpa_format(arena, "k<%d, %d, %d, %d, %d, %d>(int%s%s)", i & 1, i & 2, i & 4, i & 8, i & 16,
                             i & 32, i & 64 ? "*" : "", i & 128 ? ", int" : "");
        short_names[i] = "k";
    }
    tpa_distinguish_names(arena, full, short_names, COUNT);
    for (int i = 0; i < COUNT; i++)
        for (int j = 0; j < i; j++)
            assert_string_not_equal(short_names[i], short_names[j]);
    tpa_arena_free(arena);
}

TEST(helpers_are_told_from_the_main_kernel)
{
    assert_true(tpa_is_helper_kernel("void cublasLt::splitKreduce_kernel<32, 16>(float*)"));
    assert_true(tpa_is_helper_kernel("void cudnn::ops::nhwcToNchwKernel<float>(float*)"));
    assert_false(tpa_is_helper_kernel("nvjet_tst_32x64_64x16_4x1_v_bz_splitK_TNN"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_rules_know_the_common_libraries),
        cmocka_unit_test(own_rules_come_first_and_keep_a_family),
        cmocka_unit_test(bad_rules_name_their_line),
        cmocka_unit_test(short_names_keep_what_tells_kernels_apart),
        cmocka_unit_test(a_name_cut_anywhere_still_has_a_short_name),
        cmocka_unit_test(equal_short_names_gain_the_words_that_differ),
        cmocka_unit_test(names_always_end_up_different),
        cmocka_unit_test(helpers_are_told_from_the_main_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
