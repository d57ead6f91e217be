"""Formulas that need more than an op's own arguments: experts, paged attention and TransformerEngine."""
from builder import ABSENT, ELEMENTWISE, GEMM, HIP, NORM, Input, Trace, scalar, tensor
from support import TestCase

BYTE, BF16_CODE, INT16_CODE = "unsigned char", 15, 2
MI300X_GB_PER_S = 5300
UP_KERNEL, DOWN_KERNEL = (f"_matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1{end}" for end in ("_swiglu", ""))


def ints(*dims: int) -> Input:
    return tensor(*dims, dtype="int")


def allocate(trace: Trace, dims: list[int], code: int = BF16_CODE) -> None:
    with trace.op("aten::empty", scalar(dims), scalar(code)):
        pass


def fused_experts(up: Input, down: Input, *options: Input, duration: int = 5000) -> Trace:
    """Four tokens of 1024 values, each to two experts."""
    trace = Trace(HIP)
    with trace.op("vllm::inplace_fused_experts", tensor(4, 1024), up, down, tensor(4, 2, dtype="float"),
                  ints(4, 2), *options):
        trace.launch("moe_align_block_size_kernel", 3)
        trace.launch("fused_moe_kernel", duration)
    return trace


class Experts(TestCase):
    ONE_EXPERT = 3 * 1024 * 4096
    WEIGHTS = tensor(8, 8192, 1024), tensor(8, 1024, 4096)
    ACTIVATIONS = 2 * 2 * 4 * 1024

    def test_bytes_are_those_of_the_experts_that_even_routing_reaches(self) -> None:
        doc = self.analyze(fused_experts(*self.WEIGHTS))
        self.assertCells(doc.row("op_shapes"), flop=2 * 8 * self.ONE_EXPERT, basis="approximate",
                         bytes=(1 - 0.75**4) * 8 * self.ONE_EXPERT * 2 + self.ACTIVATIONS,
                         unmodelled_us=3, modelled_count=1)
        self.assertEqual(list(doc.sums("kernels", "name", "flop")), ["fused_moe_kernel"])

    def test_neither_bytes_nor_the_floor_follow_the_time(self) -> None:
        quick, slow = (self.analyze(fused_experts(*self.WEIGHTS, duration=us)).row("op_shapes")
                       for us in (15, 150))
        self.assertCells(quick, bytes=slow["bytes"], ideal_us=slow["ideal_us"])
        least_bytes = 2 * self.ONE_EXPERT * 2 + self.ACTIVATIONS
        self.assertAlmostEqual(slow["ideal_us"], least_bytes / MI300X_GB_PER_S / 1e3, delta=0.01)

    def test_packed_weights_count_by_value_and_an_expert_map_divides_the_work(self) -> None:
        packed = tensor(8, 8192, 512, dtype=BYTE), tensor(8, 1024, 2048, dtype=BYTE)
        self.assertEqual(self.analyze(fused_experts(*packed)).summary["flop"], 2 * 8 * self.ONE_EXPERT)
        a_quarter = self.analyze(fused_experts(*packed, ints(32)))
        self.assertEqual(a_quarter.summary["flop"], 2 * 2 * self.ONE_EXPERT)

    def layer(self, up_kernel: str) -> Trace:
        trace = Trace(HIP)
        with trace.op("vllm::moe_forward", tensor(32, 3072), tensor(32, 16)):
            with trace.op("TopK", tensor(32, 16)):
                allocate(trace, [32, 4])
                allocate(trace, [32, 4], INT16_CODE)
                trace.launch("_topk_forward", 4)
            allocate(trace, [1, 128, 2944])
            trace.launch(up_kernel, 100)
            allocate(trace, [1, 1, 128, 3072])
            trace.launch(DOWN_KERNEL, 200)
        return trace

    def test_a_layer_op_is_sized_by_the_tensors_made_inside_it(self) -> None:
        self.assertCells(self.analyze(self.layer(UP_KERNEL)).summary, flop=2 * 128 * 3 * 3072 * 2944,
                         modelled_time_us=300)
        self.assertIsNone(self.analyze(self.layer("fused_moe_kernel")).summary["flop"])


class PagedAttention(TestCase):
    MARKER = "execute_10_context_1(sq8sk8sqsq64sqsk64)_generation_2(sq2sk100sqsq2sqsk100)"
    CACHE = tensor(9000, 1, 2, 16)

    def in_step(self, name: str, *inputs: Input) -> Trace:
        trace = Trace(HIP)
        with trace.annotation(self.MARKER):
            trace.run_op(name, "paged_attention_kernel", 50, *inputs)
        return trace

    def test_sglangs_op_reads_the_steps_keys_and_not_the_cache(self) -> None:
        query = tensor(10, 4, 16)
        trace = self.in_step("sglang_profiler::attention_paged_attention_ragged_100", query,
                             tensor(10**9, dtype=BYTE), query, self.CACHE, self.CACHE)
        self.assertCells(self.analyze(trace).row("op_shapes"), flop=2 * 4 * (32 + 100) * 32,
                         bytes=2 * (2 * 640 + 108 * 2 * 32))

    def test_a_recorded_window_narrows_the_markers_sums(self) -> None:
        trace = self.in_step("aiter::mha_batch_prefill", tensor(10, 4, 16), self.CACHE, self.CACHE, ints(4),
                             *[ABSENT] * 8, scalar(True), scalar(3), scalar(-1))
        band, decodes = 8 * 4 - 8, 2 * 4
        self.assertCells(self.analyze(trace).row("op_shapes"), flop=2 * 4 * (band + decodes) * 32,
                         bytes=2 * (2 * 640 + (8 + decodes) * 2 * 32))

    def test_layers_too_quick_for_the_whole_context_have_no_estimate(self) -> None:
        for times, full_count in [([13, 41] * 6, 6), ([13, 13, 13, 13, 13, 41] * 2, 2), ([38, 41] * 6, 12),
                                  ([41] * 11 + [400], 12), ([41] * 11 + [13], 12)]:
            trace = Trace(HIP)
            with trace.annotation(self.MARKER):
                for time in times:
                    trace.run_op("vllm::unified_attention", "paged_attention_kernel", time, tensor(10, 4, 16),
                                 tensor(10, 2, 16), tensor(10, 2, 16))
            doc = self.analyze(trace)
            self.assertEqual(doc.summary["flop"], full_count * 2 * 4 * (32 + 100) * 32)
            self.assertEqual("sliding window" in " ".join(doc["notes"]), full_count < 12)

    def test_mla_decodes_over_the_latents_and_leaves_its_projections_their_own_work(self) -> None:
        trace = Trace()
        inputs = tensor(10, 4, 24), tensor(10, 64), tensor(10, 1, 8), tensor(10, 4 * 16)
        with trace.annotation(self.MARKER), trace.op("vllm::unified_mla_attention_with_output", *inputs):
            trace.run_op("aten::bmm", GEMM, 5, tensor(4, 2, 16), tensor(4, 16, 64))
            trace.launch("flash_fwd_splitkv_mla_kernel", 50)
        self.assertEqual(self.analyze(trace).sums("kernels", "category", "flop"),
                         {"attention": 2 * 4 * (32 * (24 + 16) + 100 * (72 + 64)),
                          "gemm": 2 * 4 * 2 * 16 * 64})


class TransformerEngine(TestCase):
    PRODUCT = 2 * 64 * 2 * 512 * 256

    def linear(self, kernel: str = GEMM, gradients: int = 2, gathered_length: int = 64) -> Trace:
        trace = Trace()
        inputs = tensor(64, 2, 256), tensor(256), ABSENT, tensor(512, 256)
        with trace.op("_LayerNormLinear", *inputs) as forward:
            trace.launch(NORM, 90)
            allocate(trace, [gathered_length, 2, 512])
            trace.launch(kernel, 20)
        with trace.autograd_thread(), trace.backward(forward, "_LayerNormLinearBackward") as node:
            node["args"] |= {"Input Dims": [[gathered_length, 2, 512]], "Input type": ["c10::BFloat16"]}
            for _ in range(gradients):
                trace.launch(kernel, 20)
            trace.launch(ELEMENTWISE, 5)
        return trace

    def test_a_backward_op_is_sized_by_its_forward_op_and_its_gemms(self) -> None:
        for gradients in 1, 2:
            doc = self.analyze(self.linear(gradients=gradients))
            self.assertEqual(doc.sums("op_shapes", "name", "flop"),
                             {"_LayerNormLinear": self.PRODUCT,
                              "_LayerNormLinearBackward": gradients * self.PRODUCT})
            self.assertEqual(doc.summary["modelled_time_us"], 20 + 20 * gradients)

    def test_gathered_rows_count_and_the_kernel_shows_fp8(self) -> None:
        doc = self.analyze(self.linear("nvjet_qqtst_128x128_128x6_2x1_v_bz_TNT", gathered_length=256))
        self.assertEqual(doc.summary["flop"], 4 * 3 * self.PRODUCT)
        self.assertEqual(doc.row("ceilings")["dtype"], "fp8")

    def test_attention_is_taken_to_be_causal(self) -> None:
        trace, operand = Trace(), tensor(128, 2, 4, 16)
        with trace.op("FusedAttnFunc", scalar(True), scalar(128), scalar(128), ints(3), ints(3), ABSENT,
                      ABSENT, operand, operand, operand) as forward:
            trace.launch("cudnn_generated_fort_native_sdpa_fprop", 20)
        with trace.autograd_thread(), trace.backward(forward, "FusedAttnFuncBackward") as node:
            node["args"] |= {"Input Dims": [[128, 2, 64]], "Input type": ["c10::BFloat16"]}
            trace.launch("cudnn_generated_fort_native_sdpa_bprop", 50)
        flop = 2 * 4 * 128 * 128 * 32
        self.assertEqual(self.analyze(trace).sums("op_shapes", "name", "flop"),
                         {"FusedAttnFunc": flop, "FusedAttnFuncBackward": 2.5 * flop})
