/* Expected bytes are sums over the tensors that PyTorch reads and returns, written out by size. */
#include "support.h"

#include "tpa/base/text.h"
#include "tpa/cost/cost.h"

#include <math.h>

/* Types are one letter each, and values are divided by '|'. */
typedef struct {
    const char *name, *dims, *types, *values;
    double flop, bytes;
    const char *kernel, *strides;
    const tpa_attention_extent *extent;
    tpa_dtype assumed_dtype;
} example;

static const char *const type_names[128] = {['f'] = "float",
                                            ['d'] = "double",
                                            ['h'] = "c10::Half",
                                            ['b'] = "c10::BFloat16",
                                            ['8'] = "c10::Float8_e4m3fn",
                                            ['4'] = "c10::Float4_e2m1fn_x2",
                                            ['c'] = "signed char",
                                            ['i'] = "int",
                                            ['l'] = "long int",
                                            ['?'] = "bool",
                                            ['s'] = "Scalar",
                                            ['S'] = "ScalarList",
                                            ['L'] = "TensorList",
                                            ['-'] = "",
                                            ['x'] = "c10::Future"};

static bool evaluate(const example *given, tpa_cost *cost)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_text types = {.arena = arena}, values = {.arena = arena};
    for (const char *at = given->types; *at; at++)
        tpa_append_item(&types, ",", tpa_format(arena, "\"%s\"", type_names[(unsigned char)*at]));
    for (const char *at = given->values; *at; at++)
        tpa_append(&values, *at == '|' ? "\",\"" : at, *at == '|' ? 3 : 1);
    const tpa_op_inputs op = {given->name,
                              given->dims,
                              tpa_format(arena, "[%s]", tpa_text_string(&types)),
                              given->strides ? given->strides : "",
                              tpa_format(arena, "[\"%s\"]", tpa_text_string(&values)),
                              given->kernel ? given->kernel : "",
                              given->assumed_dtype,
                              given->extent};
    bool known = tpa_cost_of(&op, cost);
    tpa_arena_free(arena);
    return known;
}

static bool same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static void expect(const example *examples, size_t count)
{
    for (const example *each = examples; each < examples + count; each++) {
        tpa_cost cost;
        if (!evaluate(each, &cost) || !same(cost.flop, each->flop) || !same(cost.bytes, each->bytes))
            fail_msg("%s %s: %.0f FLOP, %.0f bytes", each->name, each->dims, cost.flop, cost.bytes);
    }
}

TEST(matrix_products)
{
    const example examples[] = {
        {"aten::addmm", "[[5],[3,4],[4,5],[],[]]", "fffss", "|||1|1", 120, 20 + 48 + 80 + 60},
        {"aten::addmm", "[[5],[3,4],[4,5],[],[]]", "fffss", "|||0|1", 120, 48 + 80 + 60},
        {"aten::bmm", "[[2,3,4],[2,4,5]]", "hh", "", 240, 48 + 40 + 60, .strides = "[[12,4,1],[0,5,1]]"},
        {"aten::mv", "[[3,4],[4]]", "ff", "", 24, 48 + 16 + 12},
        {"aten::_int_mm", "[[3,4],[4,5]]", "cc", "", 120, 12 + 20 + 60},
        {"aten::_scaled_mm", "[[3,4],[4,5],[],[],[],[],[]]", "44ff--s", "||||||6", 240, 12 + 20 + 8 + 60},
        {"aten::_grouped_mm", "[[3,4],[4,5],[2]]", "bbi", "", 120, 24 + 40 + 8 + 60},
        {"_C::cutlass_scaled_mm", "[[3,5],[3,4],[4,5],[1],[1]]", "b88ff", "", 120, 30 + 12 + 20 + 8},
        {"aten::mm", "[[3,4],[4,5]]", "", "", 120, NAN},
        {"aten::mm", "[[3,4],[4,5]]", "xx", "", 120, NAN, "sgemm"},
        {"aten::mm", "[[3,4],[4,5]]", "", "", 120, 24 + 40 + 30, .assumed_dtype = TPA_DTYPE_FP16},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(products_with_packed_weights)
{
    const example examples[] = {
        {"aten::_weight_int8pack_mm", "[[3,4],[5,4],[5]]", "bcb", "", 120, 24 + 20 + 10 + 30},
        {"aten::_weight_int4pack_mm", "[[3,128],[1,1,32,4],[],[4,8,2]]", "bisb", "||32", 6144,
         768 + 512 + 128 + 48},
        {"_C::machete_mm", "[[3,16],[2,5],[],[],[1,5]]", "bis-b", "", 480, 96 + 40 + 10 + 30},
        {"_C::marlin_gemm", "[[3,16],[3,8],[1,16],[],[],[],[],[]]", "bbisssss", "|||99|3|8|16|True", 768,
         96 + 64 + 48},
        /* A weight of 16 x 32 keeps 9/16 of its size. */
        {"aten::_cslt_sparse_mm", "[[288],[32,3]]", "hh", "", 3 * 16 * 32, 576 + 192 + 96},
        {"_C::cutlass_scaled_mm_azp", "[[3,5],[3,4],[4,5],[1],[1],[5]]", "bccffi", "", 120,
         30 + 12 + 20 + 8 + 20},
        {"aten::addmm", "[[5],[3,4],[4,5],[],[],[3,5]]", "hhhssf", "|||1|1", 120, 10 + 24 + 40 + 60},
        {"tex_ts::te_gemm_ts", "[[5,4],[],[],[],[],[3,4],[],[],[],[],[3,5]]", "b-sssb-sssb", "||||1", 120,
         40 + 24 + 30},
        {"_GroupedLinear", "[[3,4],[],[5,4],[5,4]]", "bSbb", "", 120, 24 + 40 + 40 + 30},
        /* Six choices among four experts: 1 - (1/2)^3 of the weights. */
        {"_moe_C::moe_wna16_marlin_gemm", "[[3,16],[6,8],[4,1,16],[3,2],[],[],[],[],[],[],[]]", "bbifsssssss",
         "||||16|2|False|99|3|8|16", 2 * 6 * 8 * 16, 224 + 96 + 96},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(a_triton_kernel_in_place_also_writes_its_first_argument)
{
    const example examples[] = {
        {"triton_poi_fused_relu_0", "[[10],[]]", "bs", "|10", NAN, 20 + 20},
        {"triton_poi_fused_zeros_0", "[[10],[]]", "bs", "|10", NAN, 20},
        {"triton_poi_fused_addmm_gelu_1", "[[5,4],[4],[]]", "bbs", "||20", NAN, 40 + 8 + 40},
        {"triton_poi_fused_addmm_gelu_1", "[[5,4],[4]]", "bb", "", NAN, 40 + 8 + 40},
        {"triton_poi_fused__unsafe_view_mul_silu_2", "[[2,3,4],[6,4],[]]", "bbs", "||24", NAN, 3 * 48},
        {"triton_poi_fused_clone_slice_3", "[[5,4],[2,4],[]]", "bbs", "||8", NAN, 40 + 16},
        {"triton_red_fused_sum_4", "[[5,4],[5],[],[]]", "bbss", "||5|4", NAN, 40 + 10},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(convolutions)
{
    const example examples[] = {
        /* y is [1,4,4,4]. */
        {"aten::cudnn_convolution", "[[1,2,8,8],[4,2,3,3],[],[],[],[]]", "ffSSSs", "||[1, 1]|[2, 2]|[1, 1]|1",
         2304, 512 + 288 + 256},
        /* y is [1,6,8]. */
        {"aten::convolution", "[[1,2,4],[2,3,3],[6],[],[],[],[],[],[]]", "hhhSSSsSs",
         "|||[2]|[1]|[1]|True|[1]|2", 144, 16 + 36 + 12 + 96},
        {"aten::convolution_backward", "[[1,4,6],[1,2,8],[4,2,3],[],[],[],[],[],[],[],[]]", "fffSSSSsSsS",
         "|||||||False|||[True, True, False]", 576, (96 + 96 + 64) + (96 + 64 + 96)},
        {"aten::cudnn_convolution_add_relu", "[[1,2,8],[4,2,3],[1,4,6],[],[4],[],[],[],[]]", "fffsfSSSs",
         "|||1||[1]|[0]|[1]|1", 288, 64 + 96 + 96 + 16 + 96},
        {"aten::cudnn_convolution_backward_input", "[[],[1,4,6],[4,2,3]]", "-ff", "", 288, NAN},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(attention)
{
    const tpa_attention_extent step = {100, 30};
    const char *flash = "[[1,8,4,16],[1,8,2,16],[1,8,2,16],[],[],[],[],[],[],[],[],[],[]]";
    const example examples[] = {
        {"aten::_flash_attention_forward", flash, "bbb", "||||||||False", 64 * 256, 1024 + 512 + 512 + 1024},
        /* A band two keys wide: 8 x 2 less a corner of 2. */
        {"aten::_flash_attention_forward", flash, "bbb", "||||||||True|||1|0", 14 * 256, 3072},
        {"aten::_flash_attention_forward", flash, "bbb", "", NAN, 3072},
        {"aten::_scaled_dot_product_efficient_attention",
         "[[1,2,4,8],[1,2,6,8],[1,2,6,4],[1,2,4,6],[],[],[]]", "ffff", "||||||False", 1152,
         256 + 384 + 192 + 128 + 24 * 4, .strides = "[[],[],[],[0,0,6,1]]"},
        {"aten::_flash_attention_backward",
         "[[1,2,1,8],[1,2,1,8],[1,2,1,8],[1,2,1,8],[],[],[],[],[],[],[],[]]", "hhhh", "|||||||||||False", 320,
         8 * 32},
        {"vllm::unified_attention_with_output", "[[3,4,8],[3,2,8],[3,2,8],[3,4,8]]", "bbbb", "", 12800,
         192 + 960 + 960 + 192, .extent = &step},
        {"aiter::mha_batch_prefill", "[[8,4,8],[9000,2,8],[9000,2,8],[3],[],[],[],[],[],[],[],[],[]]", "bbbi",
         "||||||4|4|||||True", 16 * 128, 512 + 256 + 256 + 512},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(elementwise_ops_broadcast_and_promote)
{
    const example examples[] = {
        {"aten::add", "[[3,1],[4],[]]", "bfs", "||1", 12, 6 + 16 + 48},
        {"aten::add_", "[[3,4],[4],[]]", "bfs", "||1", 12, 24 + 16 + 24},
        {"aten::mul", "[[10],[]]", "bd", "", 10, 20 + 20},
        {"aten::mul", "[[10],[]]", "ld", "", 10, 80 + 40},
        {"aten::mul", "[[10],[10]]", "bh", "", 10, 20 + 20 + 40},
        {"aten::div", "[[10],[10]]", "ll", "", 10, 80 + 80 + 40},
        {"aten::lt", "[[10],[]]", "fs", "|0", 10, 40 + 10},
        {"aten::abs", "[[10],[0]]", "ff", "", 10, 40 + 40},
        {"aten::where", "[[10],[10],[]]", "?hf", "", 10, 10 + 20 + 4 + 20},
        {"aten::_foreach_add_", "[[[2,3],[4]],[[2,3],[4]],[]]", "LLs", "", 10, 20 + 20 + 20,
         "apply<TensorListScalarListMetadata<float, 2>, BinaryOpListAlphaFunctor<c10::Half, 2> >"},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(norms_reductions_and_pooling)
{
    const example examples[] = {
        {"aten::native_layer_norm", "[[3,4],[],[4],[4],[]]", "bSbbs", "", 60, 24 + 8 + 8 + 24},
        {"aten::native_layer_norm_backward", "[[3,4],[3,4]]", "ff", "", 108, 48 + 48 + 48},
        {"aten::cudnn_batch_norm", "[[5,2],[2],[2],[2],[2],[]]", "hffffs", "|||||False", 20, 20 + 32 + 20},
        {"aten::_softmax", "[[10],[],[]]", "hss", "|-1|True", 50, 20 + 40},
        {"aten::sum", "[[3,4,5],[],[],[]]", "fSs-", "|[0, -1]|False", 60, 240 + 16},
        {"aten::sum", "[[3,4],[]]", "?-", "", 12, 12 + 8},
        {"aten::argmax", "[[3,4],[],[]]", "hss", "|-1|False", 12, 24 + 24},
        {"aten::max", "[[3,4],[],[]]", "fss", "|0|False", 12, 48 + 16 + 32},
        {"aten::max", "[[3,4]]", "f", "", 12, 48 + 4},
        {"aten::cumsum", "[[10],[],[]]", "is-", "|0", 10, 40 + 80},
        {"aten::max_pool2d_with_indices", "[[1,5,5],[],[],[],[],[]]", "fSSSSs", "|[2]|[]|[0]|[1]|True", 36,
         100 + 36 + 72},
        {"aten::avg_pool2d", "[[1,5,5],[],[],[],[]]", "fSSSs", "|[2]|[2]|[1]|True", 36, 100 + 36},
        {"aten::upsample_nearest2d", "[[1,2,2,2],[]]", "hS", "|[4, 6]", 48, 16 + 96},
        {"aten::_fused_adamw_", "[[[10]],[[10]],[[10]],[[10]],[]]", "LLLLL", "", 120, 4 * 40 + 3 * 40,
         "FusedAdamMathFunctor<float, 4>"},
        {"_C::fused_add_rms_norm", "[[3,4],[3,4],[4],[]]", "bbbs", "", 60, 48 + 8 + 48},
        {"_C::rotary_embedding", "[[3],[3,8],[3,4],[],[9000,4],[]]", "lbbsbs", "", 108, 72 + 72},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(movement_counts_only_what_is_touched)
{
    const example examples[] = {
        {"aten::copy_", "[[10],[10],[]]", "bfs", "", 0, 40 + 20},
        {"aten::copy_", "[[10],[10],[]]", "ffs", "", 0, 40, "Memcpy HtoD (Pageable -> Device)"},
        {"aten::fill_", "[[10],[]]", "ls", "", 0, 80},
        {"aten::cat", "[[[2,3],[1,3]],[]]", "Ls", "", 0, 18 + 18,
         "CatArrayBatchedCopy<at::native::(anonymous namespace)::OpaqueType<2u>, unsigned int>"},
        {"aten::embedding", "[[9000,4],[2,3]]", "hl", "", 0, 48 + 48 + 48},
        {"aten::index_select", "[[5,9000],[],[3]]", "fsi", "|-1", 0, 12 + 60 + 60},
        {"aten::gather", "[[9000,4],[],[3,4]]", "fsl", "|0", 0, 24 + 48 + 48, .strides = "[[4,1],[],[1,0]]"},
        {"aten::embedding_dense_backward", "[[3,4],[3],[]]", "fls", "||10", 12, 48 + 160},
        {"aten::constant_pad_nd", "[[3,4],[],[]]", "fSs", "|[1, 1, 0, -1]|0", 0, 32 + 48},
        {"aten::reflection_pad2d", "[[2,3,3],[]]", "hS", "|[1, 1, 1, 1]", 0, 36 + 100},
        {"aten::replication_pad1d_backward", "[[2,5],[2,3],[]]", "ffS", "||[1, 1]", 10, 40 + 24},
        {"aten::arange", "[[],[],[],[0]]", "sssl", "0|10|3", 0, 32},
        {"_C_cache_ops::reshape_and_cache_flash", "[[3,4],[3,4],[9000,4],[9000,4]]", "bb88", "", 0, 48 + 24},
        {"triton_poi_fused_add_0", "[[10],[10],[]]", "bfs", "||10", NAN, 20 + 40},
    };
    expect(examples, TPA_COUNT(examples));
}

TEST(nonsense_and_missing_facts_give_no_number)
{
    const example examples[] = {
        {"aten::mm", "", "", ""},
        {"aten::mm", "[[3,4],[5,6]]", "ff", ""},
        {"aten::mm", "[[-3,4],[4,6]]", "ff", ""},
        {"aten::mm", "[[3.5,4],[4,6]]", "ff", ""},
        {"aten::mm", "[[9000000,9000000],[9000000,9000000]]", "ff", ""},
        {"aten::mm", "[[1e300,1e300],[1e300,1]]", "ff", ""},
        {"mm", "[[3,4],[4,5]]", "ff", ""},
        {"aten::add", "[[3],[4]]", "ff", ""},
        {"aten::sum", "[[3],[],[]]", "fSs", "|[2]|False"},
        {"aten::cudnn_convolution", "[[1,2,8],[4,2,3],[],[],[],[]]", "ff", ""},
        {"aten::cudnn_convolution", "[[1,2,8],[4,2,3],[],[],[],[]]", "ff", "||[1]|[0]|[1]|1"},
        {"aten::cudnn_convolution", "[[1,2,2],[4,2,3],[],[],[],[]]", "ff", "||[0]|[1]|[1]|1"},
        {"aten::cudnn_convolution_backward_weight", "[[],[1,4,6],[1,2,8]]", "-ff", ""},
        {"aten::_foreach_sqrt", "[[]]", "L", "", .kernel = "UnaryOpFunctor<float, 2>"},
        {"aten::cat", "[[[2],[2]],[]]", "Ls", ""},
        {"aten::linear", "[[3,4],[5,4]]", "ff", "", .kernel = "at::native::elementwise_kernel<128>"},
        {"vllm::unified_attention_with_output", "[[3,4,8],[3,2,8],[3,2,8]]", "bbb", ""},
        {"triton_poi_fused_embedding_0", "[[9000,4],[3],[3,4]]", "flf", ""},
    };
    for (size_t i = 0; i < TPA_COUNT(examples); i++) {
        tpa_cost cost;
        if (evaluate(&examples[i], &cost) || !isnan(cost.flop) || !isnan(cost.bytes))
            fail_msg("%s %s has a cost", examples[i].name, examples[i].dims);
    }
}

TEST(a_cost_says_how_to_read_it)
{
    tpa_cost cost;
    assert_true(
        evaluate(&(example){"aten::linear", "[[2,3,4],[5,4]]", "ff", "", .kernel = "gemm_tf32f32"}, &cost));
    assert_true(cost.matrix && !cost.approximate && cost.dtype == TPA_DTYPE_TF32);
    assert_true(cost.m == 6 && cost.n == 5 && cost.k == 4);
    assert_true(evaluate(&(example){"aten::copy_", "[[4],[4]]", "ff", "", .kernel = "Memcpy DtoH"}, &cost));
    assert_true(cost.off_device && !cost.matrix);
    assert_true(
        evaluate(&(example){"aten::_flash_attention_forward", "[[6,1,8],[6,1,8],[6,1,8],[3],[3],[],[],[],[]]",
                            "hhhii", "|||||4|4||False"},
                 &cost));
    assert_true(cost.approximate && cost.flop == 2 * 9 * 32);
}

TEST(step_markers_give_the_extent_of_paged_attention)
{
    tpa_attention_extent extent;
    assert_true(tpa_attention_extent_of((tpa_length_sums){1, 6, 9, 36, 54},
                                        (tpa_length_sums){2, NAN, 70, 2, 70}, &extent));
    assert_true(extent.area == 54 - 18 + 70 && extent.key_tokens == 79);
    tpa_attention_extent wide = tpa_attention_extent_within(&extent, 1000),
                         narrow = tpa_attention_extent_within(&extent, 2);
    assert_true(wide.area == extent.area && wide.key_tokens == extent.key_tokens);
    assert_true(narrow.area == 6 * 2 + 2 * 2 && narrow.key_tokens == 7 + 4);
    assert_false(
        tpa_attention_extent_of((tpa_length_sums){0}, (tpa_length_sums){4, 4, NAN, NAN, NAN}, &extent));
    assert_int_equal(tpa_cost_needs("vllm::unified_attention_with_output"), TPA_NEEDS_EXTENT);
    assert_int_equal(tpa_cost_needs("aten::mm"), 0);
}

TEST(shapes_are_described_for_people)
{
    tpa_arena *arena = tpa_arena_new();
    assert_string_equal(tpa_describe_shapes(arena, "[[32, 4], [], [], [[2], [3]]]",
                                            "[\"c10::BFloat16\", \"Scalar\", \"double\", \"TensorList\"]"),
                        "bf16[32,4] fp64[] list2([2],...)");
    assert_string_equal(tpa_describe_shapes(arena, "[[2],[]]", ""), "[2]");
    assert_string_equal(tpa_describe_shapes(arena, "", ""), "");
    tpa_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrix_products),
        cmocka_unit_test(products_with_packed_weights),
        cmocka_unit_test(a_triton_kernel_in_place_also_writes_its_first_argument),
        cmocka_unit_test(convolutions),
        cmocka_unit_test(attention),
        cmocka_unit_test(elementwise_ops_broadcast_and_promote),
        cmocka_unit_test(norms_reductions_and_pooling),
        cmocka_unit_test(movement_counts_only_what_is_touched),
        cmocka_unit_test(nonsense_and_missing_facts_give_no_number),
        cmocka_unit_test(a_cost_says_how_to_read_it),
        cmocka_unit_test(step_markers_give_the_extent_of_paged_attention),
        cmocka_unit_test(shapes_are_described_for_people),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
