"""Fixes that an expert sees in the kernels' names, each with its saving; and advice that has no basis."""
from builder import CUDA, ELEMENTWISE, GEMM, NORM, Trace, end, tensor
from support import TestCase

SGEMM = "ampere_sgemm_128x64_tn"
FILL = "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>>"
SORT = "void at_cuda_detail::cub::DeviceSegmentedRadixSortKernel<Policy800, float, long>"
SCAN = "void at::native::tensor_kernel_scan_innermost_dim<float>"
SOFTMAX = "void at::native::cunn_SoftMaxForward<4, float>"
PINNED = "HtoD (Pinned -> Device)"
STEPS = 4


def loop(body, vendor=CUDA):
    trace = Trace(vendor)
    for number in range(STEPS):
        with trace.step(number):
            body(trace)
            trace.sync_device()
    return trace


def kernels(*pairs, vendor=CUDA, **options):
    return loop(lambda trace: [trace.launch(name, time, **options) for name, time in pairs], vendor)


def backward(trace, then=lambda: None):
    with trace.op("autograd::engine::evaluate_function: MmBackward0"):
        trace.launch(GEMM, 500)
        then()


class Case(TestCase):
    def finding(self, trace, kind):
        """It also checks that --fix agrees."""
        finding = self.analyze(trace).row("findings", kind=kind)
        summary = self.report("project", trace, "--fix", kind).summary
        if summary["baseline_warm_us"]:
            self.assertAlmostEqual(summary["baseline_warm_us"] - summary["projected_warm_us"],
                                   finding["recoverable_us"], delta=0.01)
        return finding

    def assertSaves(self, trace, kind, per_step, delta=4):
        warm = self.analyze(trace).summary["warm_step_count"]
        finding = self.finding(trace, kind)
        self.assertAlmostEqual(finding["recoverable_us"] / warm, per_step, delta=delta)
        return finding

    def assertLacks(self, trace, kind):
        self.assertEqual(self.analyze(trace).rows("findings", kind=kind), [])


class FullPrecision(Case):
    def test_by_name(self):
        for name in (SGEMM, "cutlass_80_simt_sgemm_128x128_8x4_nn_align1", "Cijk_Alik_Bljk_S_B_Bias_MT64x64",
                     "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_ffma"):
            self.assertSaves(kernels((name, 4003)), "full_precision", 3000)
        self.assertSaves(kernels(("volta_scudnn_128x64_relu_small_nn_v1", 3003)), "full_precision", 2000)

    def test_shapes_tell_a_large_gemm_from_one_that_only_reads_weights(self):
        def product(rows, time):
            inputs = tensor(rows, 8192, dtype="float"), tensor(8192, 8192, dtype="float")
            return loop(lambda trace: trace.run_op("aten::mm", SGEMM, time, *inputs))

        self.assertSaves(product(8192, 20_000), "full_precision", 20_000 * (1 - 67 / 989 / 0.7), delta=30)
        self.assertSaves(product(1, 103), "full_precision", 50)

    def test_kernels_on_the_tensor_cores(self):
        for name in ("cutlass_80_tensorop_s1688gemm_256x64_16x4_tn_align4", "volta_fp16_sgemm_fp16_128x64_nn",
                     "sm90_xmma_gemm_f32f32_tf32f32_f32_tn", "Cijk_Alik_Bljk_S_MX_B_MT64",
                     "_sgemm_lora_a_kernel"):
            self.assertLacks(kernels((name, 4000)), "full_precision")

    def test_the_advice_fits_the_gpu(self):
        def on(name, major):
            device = CUDA.device | {"name": name, "computeMajor": major}
            return kernels((SGEMM, 4000), vendor=CUDA._replace(device=device))

        self.assertIn("GradScaler", self.finding(on("Tesla V100-SXM2-16GB", 7), "full_precision")["remedy"])
        self.assertIn("TF32", self.finding(on("NVIDIA A100-SXM4-40GB", 8), "full_precision")["remedy"])
        self.assertLacks(on("Tesla P100-PCIE-16GB", 6), "full_precision")


class Kernels(Case):
    def test_unaligned_gemms(self):
        name = "cutlass_75_tensorop_bf16_s1688gemm_bf16_256x128_tn_align"
        self.assertSaves(kernels((name + "1", 4000)), "unaligned_gemm", 2000)
        self.assertLacks(kernels((name + "8", 4000)), "unaligned_gemm")

    def test_a_gemm_on_one_thread_block(self):
        finding = self.assertSaves(kernels((GEMM, 800), args={"grid": [1, 1, 1]}), "narrow_gemm", 690)
        self.assertIn("1 thread block.", finding["evidence"])
        self.assertLacks(kernels((GEMM, 800), args={"grid": [1, 1, 132]}), "narrow_gemm")
        self.assertLacks(kernels((GEMM, 20), args={"grid": [1, 1, 1]}), "narrow_gemm")

    def test_a_long_chain_of_large_elementwise_kernels(self):
        chain = [(f"{ELEMENTWISE}_{i}", 300) for i in range(6)]
        self.assertSaves(kernels((GEMM, 1000), *chain), "fusable_kernels", 1200)
        self.assertLacks(kernels((GEMM, 1000), *chain[:5]), "fusable_kernels")
        self.assertLacks(kernels((GEMM, 1000), *sorted(chain[:3] * 4)), "fusable_kernels")

    def test_a_sampler_that_sorts(self):
        trace = kernels((GEMM, 2000), (SORT, 900), (SOFTMAX, 50), (SCAN, 100))
        self.assertSaves(trace, "vocabulary_sort", 800)
        self.assertLacks(kernels((GEMM, 2000), (SORT, 900), (SCAN, 100)), "vocabulary_sort")


class Copies(Case):
    def test_offloaded_weights(self):
        for compute, remedy in (100, "offload less"), (5000, "ahead of use"):
            trace = loop(lambda trace: (trace.copy(PINNED, 1 << 26, 2000), trace.launch(GEMM, compute)))
            self.assertIn(remedy, self.assertSaves(trace, "exposed_copies", 2000)["remedy"])

    def test_hidden_copies(self):
        trace = loop(lambda trace: (trace.copy(PINNED, 1 << 26, 2000, stream=9), trace.launch(GEMM, 3000)))
        self.assertLacks(trace, "exposed_copies")

    def test_loading_the_weights_is_neither_a_finding_nor_a_next_command(self):
        trace = Trace()
        for i in range(8):
            trace.copy(PINNED, 1 << 26, 2000 + 700 * i)
        trace.launch(GEMM, 3000)
        self.assertLacks(trace, "exposed_copies")
        text = self.text("analyze", trace)
        self.assertNotRegex(text[text.index("Next:"):], "memory|Memcpy")


class Training(Case):
    def zeroing(self, outer):
        def step(trace):
            for _ in range(20):
                with trace.op(outer):
                    trace.run_op("aten::fill_", FILL, 50)
            backward(trace)
            for _ in range(2 * 20):
                with trace.op("torch::autograd::AccumulateGrad"):
                    trace.run_op("aten::add_", ELEMENTWISE, 100)
        return loop(step)

    def test_zeroed_gradients_spare_one_sum_each(self):
        self.assertSaves(self.zeroing("aten::zero_"), "zeroed_gradients", 20 * 150, delta=20)
        self.assertLacks(self.zeroing("aten::zeros_like"), "zeroed_gradients")

    def test_small_collectives_cost_the_host_too(self):
        def reduce_all(trace):
            for _ in range(100):
                with trace.op("c10d::allreduce_"):
                    trace.spend(92)
                    trace.collective("AllReduce", 0, 8, with_args=False)

        trace = loop(lambda trace: backward(trace, lambda: reduce_all(trace)))
        finding = self.finding(trace, "small_collectives")
        self.assertIn("100 short collectives", finding["evidence"])
        self.assertIn("the host 10.0 ms a step", finding["evidence"])
        self.assertGreater(finding["elapsed_pct"], 80)

    def test_buffers_that_are_broadcast(self):
        def step(trace, annotation):
            with trace.annotation(annotation):
                trace.collective("Broadcast", 1000, 400)
                trace.launch(GEMM, 1000)
            backward(trace)

        self.assertSaves(loop(lambda trace: step(trace, "DistributedDataParallel.forward")),
                         "buffer_broadcast", 400, delta=20)
        self.assertLacks(loop(lambda trace: step(trace, "get_batch")), "buffer_broadcast")


class NoBasis(Case):
    def test_no_graph_for_a_single_launch(self):
        def step(trace):
            trace.spend(300)
            trace.launch(GEMM, 20)

        self.assertNotIn("graph", self.finding(loop(step), "launch_bound")["remedy"])
        once = Trace()
        with once.op("aten::mm"):
            step(once)
        self.assertLacks(once, "launch_bound")

    def test_no_graph_for_a_blocking_copy(self):
        def step(trace):
            for _ in range(5):
                call = trace.call("Memcpy", 400)
                copy = trace.enqueue(call, "gpu_memcpy", "Memcpy HtoD", 10, not_before=end(call) - 12)
                trace.launch(NORM, 10, not_before=end(copy))

        self.assertLacks(loop(step), "launch_bound")

    def test_no_non_blocking_for_a_read(self):
        def step(trace, kind):
            trace.launch(GEMM, 1000)
            with trace.op("aten::to"), trace.op("aten::copy_"):
                trace.copy(kind, 64, 2)
                trace.sync_stream()
            trace.spend(300)
            trace.launch(NORM, 10)

        for kind, is_advised in ("DtoH (Device -> Pinned)", False), (PINNED, True):
            remedy = self.finding(loop(lambda trace: step(trace, kind)), "blocking_sync")["remedy"]
            self.assertEqual("non_blocking" in remedy, is_advised, remedy)

    def test_no_speedup_of_kernels_that_the_host_paces(self):
        for pause, is_suggested in (0, True), (105, False):
            trace = Trace()
            for i in range(50):
                trace.launch(f"{GEMM}_{i}", 100)
                trace.spend(pause)
            self.assertEqual("--speedup" in self.text("analyze", trace), is_suggested)

    def test_no_option_that_stops_sglang(self):
        def step(trace):
            with trace.frame("sglang/srt/managers/scheduler.py(1): recv_requests"):
                pass
            with trace.annotation("step[DECODE bs=4]"):
                for _ in range(20):
                    trace.launch(GEMM, 10)
                    trace.spend(100)

        remedy = self.finding(loop(step), "launch_bound")["remedy"]
        self.assertIn("--cuda-graph-max-bs-decode", remedy)
        self.assertNotRegex(remedy, "--cuda-graph-max-bs[^-]")

    def test_sglang_verifies_the_tokens_that_its_marker_sums(self):
        trace = Trace()
        with trace.annotation("step[TARGET_VERIFY bs=16 g_sq=64 g_sqsq=256 g_sqsk=65536 g_sk=16384]"):
            trace.launch(GEMM, 100)
        self.assertEqual(self.analyze(trace).row("steps")["tokens"], 64)
