"""Steps, start-up and phases in scripts as people record them: cold, and without the right markers."""
import random
import re

from builder import ATTENTION, ELEMENTWISE, GEMM, NORM, Trace
from support import TestCase

EMBEDDING, ARGMAX, SOFTMAX = "indexSelectSmallIndex", "reduce_kernel<ArgMaxOps>", "softmax_warp_forward"
LAYER = [NORM, GEMM, ATTENTION, GEMM, NORM, GEMM, "silu_kernel", GEMM]
COMPILE = "triton/compiler/compiler.py(214): compile"
PREFILL, DECODE = "execute_context_1(512)_generation_0(0)", "execute_context_0(0)_generation_4(4)"


def launch_all(trace, names, duration=10, pause=0):
    for name in names:
        trace.launch(name, duration)
        trace.spend(pause)


def generate(trace, tokens=12, layers=2, pause=72):
    """Each launch takes 4 us and the pause. Late tokens split their attention in two kernels."""
    for number in range(tokens):
        layer = LAYER if number < 7 else LAYER[:2] + ["flash_fwd_splitkv", "flash_combine"] + LAYER[3:]
        launch_all(trace, [EMBEDDING, *layer * layers, NORM, GEMM, ARGMAX], pause=pause if number else 6000)
    return trace


def train(trace, updates=True):
    with trace.op("aten::mm") as forward:
        trace.launch(GEMM, 100)
    with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
        trace.launch(GEMM, 200)
    if updates:
        with trace.annotation("Optimizer.step#SGD.step"):
            trace.launch(ELEMENTWISE, 150)


class LoopCase(TestCase):
    def statuses(self, doc):
        return [row["status"] for row in doc.rows("steps") if row["step"] is not None]


class Loops(LoopCase):
    def test_the_tokens_of_any_small_model(self):
        chance = random.Random(3)
        for _ in range(6):
            tokens, layers = chance.randrange(5, 20), chance.randrange(1, 5)
            doc = self.analyze(generate(Trace(), tokens, layers))
            self.assertEqual(self.statuses(doc)[0], "cold")
            self.assertEqual(doc.summary["step_count"], tokens)
            self.assertEqual(doc.row("steps", step=2)["period_us"], 76 * (8 * layers + 4))

    def test_a_saving_is_a_share_of_the_warm_tokens(self):
        doc = self.analyze(generate(Trace()))
        self.assertGreater(doc.row("findings", kind="launch_bound")["elapsed_pct"], 75)

    def test_one_marker_around_a_generate_loop(self):
        trace = Trace()
        with trace.step(0):
            generate(trace)
        self.assertEqual(self.analyze(trace).summary["step_count"], 12)

    def test_a_router_samples_no_token(self):
        trace = Trace()
        launch_all(trace, [EMBEDDING] + (LAYER[:6] + [ARGMAX, EMBEDDING, GEMM, GEMM]) * 12)
        self.assertIsNone(self.analyze(trace).summary["step_us"])

    def test_the_rounds_of_a_benchmark(self):
        for round_ in [GEMM], ["fill_kernel", ATTENTION], [GEMM, ELEMENTWISE]:
            trace = Trace()
            launch_all(trace, ["randn_kernel"] * 3)
            launch_all(trace, round_ * 25, 99)
            self.assertCells(self.analyze(trace).summary, step_count=25, step_us=100 * len(round_))

    def test_a_sweep_over_sizes_has_no_rounds(self):
        trace = Trace()
        for size in range(20):
            trace.launch(GEMM, 10 * 1.5 ** size)
        self.assertIsNone(self.analyze(trace).summary["step_us"])

    def test_blocks_that_fetch_their_weights_are_layers(self):
        trace = Trace()
        for _ in range(16):
            trace.copy("HtoD (Pinned -> Device)", 1 << 20, 500)
            launch_all(trace, [NORM, GEMM, GEMM, SOFTMAX, GEMM, GEMM, NORM, GEMM, "gelu_kernel", GEMM])
        doc = self.analyze(trace)
        self.assertCells(doc.summary, step_us=None, layer_count=16)
        self.assertNotIn("elementwise", doc.sums("parts", "part"))

    def test_one_marker_around_ten_optimizer_steps(self):
        trace = Trace()
        with trace.step(0):
            for _ in range(10):
                train(trace)
        self.assertCells(self.analyze(trace).summary, step_count=10, step_us=453.6)
        self.assertEqual(self.analyze(trace, "--step-marker", "ProfilerStep").summary["step_count"], 1)

    def test_two_optimizers_leave_a_marker_one_step(self):
        trace = Trace()
        for number in range(3):
            with trace.step(number):
                train(trace)
                train(trace)
        self.assertEqual(self.analyze(trace).summary["step_count"], 3)

    def test_the_step_that_updates_is_not_slow(self):
        trace = Trace()
        for number in range(13):
            with trace.step(number):
                train(trace, updates=number % 4 == 0)
        self.assertEqual(self.statuses(self.analyze(trace)), ["steady"] * 13)

    def test_a_draft_with_its_targets_label(self):
        trace = Trace()
        for layers in [1, 1, 8] * 4:
            with trace.annotation("step[TARGET_VERIFY bs=8 g_sq=32]"):
                trace.replay([(name, 9) for name in LAYER * layers])
        doc = self.analyze(trace)
        self.assertEqual(doc.summary["step_us"], 640)
        self.assertCells(doc.row("step_kinds", is_draft=True), median_us=80, tokens=32)


class StartUp(LoopCase):
    @staticmethod
    def stalled(stall, kernel=GEMM):
        """The fourth of six steps stalls for 100 ms before it launches `kernel`."""
        trace = Trace()
        for number in range(6):
            with trace.step(number):
                trace.run_op("aten::mm", GEMM, 1000)
                if number == 3:
                    stall(trace)
                trace.run_op("aten::mm", kernel if number == 3 else GEMM, 1000)
                trace.sync_device()
        return trace

    def assertOnlyCold(self, trace):
        doc = self.analyze(trace)
        self.assertEqual(self.statuses(doc), ["steady"] * 3 + ["cold"] + ["steady"] * 2)
        self.assertAlmostEqual(doc.summary["step_us"], 2015, delta=15)
        self.assertEqual(doc.rows("findings"), [])
        self.assertLess(self.report("project", trace, "--fix", "host_bound").summary["saving_us"], 100)

    def test_a_compiler_in_a_later_step(self):
        for category, name in ("python_function", COMPILE), ("cpu_op", "dynamo"):
            def stall(trace):
                with trace.span(category, name):
                    trace.spend(100_000)

            self.assertOnlyCold(self.stalled(stall))

    def test_an_autotuner_that_keeps_the_gpu_busy(self):
        def stall(trace):
            with trace.frame("triton/runtime/autotuner.py(150): _bench"):
                launch_all(trace, [GEMM] * 100, 1000)
                trace.sync_device()

        self.assertOnlyCold(self.stalled(stall))

    def test_without_frames_a_new_kernel_or_its_loading_shows_it(self):
        def load(trace):
            trace.spend(100_000)
            trace.call("ModuleLoadData", 50)

        self.assertOnlyCold(self.stalled(load))
        self.assertOnlyCold(self.stalled(lambda trace: trace.spend(100_000), "other_gemm_kernel"))

    def test_any_other_stall_is_slow(self):
        doc = self.analyze(self.stalled(lambda trace: trace.spend(100_000)))
        self.assertEqual(self.statuses(doc)[3], "slow")

    def test_a_compiler_in_the_background_holds_nothing_up(self):
        trace = self.stalled(lambda trace: None)
        trace.add("python_function", COMPILE, trace.events[0]["ts"], 20_000, tid=77)
        self.assertEqual(self.statuses(self.analyze(trace)), ["steady"] * 6)

    def test_a_cold_prefill_gives_no_ttft_and_no_fix_shortens_it(self):
        trace = Trace()
        for marker in [PREFILL] + [DECODE] * 6:
            with trace.annotation(marker):
                trace.spend(50_000 if marker == PREFILL else 500)
                trace.replay([(GEMM, 2000)])
            trace.sync_stream()
        doc = self.report("project", trace, "--fix", "all", "--output-tokens", 100)
        self.assertIsNone(doc.summary["baseline_ttft_us"])
        self.assertLess(doc.summary["projected_itl_us"], 2100)
        self.assertCells(doc.row("steps", step=0), status="cold", saving_us=0)

    def test_waiting_on_a_lock_is_not_the_engines_work(self):
        trace = Trace()
        for _ in range(4):
            with trace.annotation(DECODE):
                trace.replay([(GEMM, 2000)])
            with trace.frame("sglang/srt/managers/scheduler.py(1974): process_batch_result"):
                with trace.frame("<built-in method acquire of _thread.lock object at 0x7ca5f8e651c0>"):
                    trace.spend(1800)
                trace.spend(98)
            trace.sync_stream()
        self.assertEqual(self.analyze(trace).row("between_steps")["cpu_time_us"], 100)


class Phases(TestCase):
    @staticmethod
    def without_ops(ranges, gradient=GEMM, on_own_thread=True):
        trace = Trace()
        for _ in range(3):
            with trace.annotation(ranges[0]):
                trace.launch(GEMM, 100)
            with trace.annotation(ranges[1]):
                trace.launch(ELEMENTWISE, 10)
                with trace.autograd_thread() if on_own_thread else trace.thread(trace.tid):
                    trace.launch(gradient, 190)
            with trace.annotation("Optimizer.step#SGD.step"):
                trace.launch(ELEMENTWISE, 20)
        return trace

    def test_a_backward_range_owns_what_autograd_launches(self):
        for name in "Backward", "## backward ##", "backward pass", "loss.backward()":
            for on_own_thread in True, False:
                doc = self.analyze(self.without_ops(["model", name], on_own_thread=on_own_thread))
                self.assertEqual(doc.row("annotations", name=name)["time_us"], 600)
                self.assertEqual(doc.sums("phases", "phase"),
                                 {"forward": 300, "backward": 600, "optimizer": 60})

    def test_autograds_thread_shows_by_its_kernels(self):
        doc = self.analyze(self.without_ops(["model", "grads"], "flash_bwd_kernel"))
        self.assertEqual(doc.row("annotations", name="grads")["time_us"], 600)
        self.assertEqual(doc.sums("phases", "phase")["backward"], 570)

    def test_a_compiled_forward_kernel_may_be_named_after_a_gradient(self):
        norm = "triton_per_fused_add_native_layer_norm_native_layer_norm_backward_3"
        bias = "triton_red_fused_native_dropout_backward_sum_view_2"
        trace = Trace()
        launch_all(trace, [EMBEDDING] + [norm, GEMM, ATTENTION, GEMM, norm, GEMM, "gelu_kernel", GEMM] * 4)
        launch_all(trace, [GEMM, "nll_loss_forward", "nll_loss_backward", GEMM, GEMM])
        launch_all(trace, [GEMM, GEMM, "gelu_backward", bias, GEMM, GEMM, NORM, GEMM, GEMM,
                           "flash_bwd_kernel", GEMM, GEMM, NORM] * 4)
        doc = self.analyze(trace)
        self.assertEqual(doc.summary["layer_count"], 4)
        self.assertCells(doc.sums("parts", "part"), qkv_proj=120, gate_up_proj=120, down_proj=120)

    def test_without_evidence_a_phase_is_unknown(self):
        for first, phases in ("model", {"(no phase)": 900}), ("forward", {"forward": 300, "(no phase)": 600}):
            doc = self.analyze(self.without_ops([first, "forward_backward"]))
            self.assertEqual(doc.sums("phases", "phase"), phases | {"optimizer": 60})


class OneStep(TestCase):
    @staticmethod
    def after_loading(rank=None):
        """Weights are loaded, and then a cold step and four warm ones run two GEMMs each."""
        trace = Trace(rank=rank, world_size=1 if rank is None else 2)
        with trace.annotation("load"):
            trace.copy("HtoD (Pageable -> Device)", 1 << 30, 90_000)
            trace.sync_device()
        for number in range(5):
            with trace.step(number), trace.module("Net_0"):
                for _ in range(2):
                    trace.run_op("aten::mm", GEMM, 1000 if number else 7000)
                trace.sync_device()
        return trace

    def test_the_tables_are_for_the_headlines_step(self):
        for traces in [self.after_loading()], [self.after_loading(0), self.after_loading(1)]:
            text = self.text("analyze", *traces)
            self.assertNotRegex(text, "Memcpy|load ")
            self.assertRegex(text, r"Kernels \(in one warm step.*\n.*\n.* +2 +2.00 ms +100.0% +1.00 ms")
            self.assertRegex(text, r"Net +1 +2.00 ms")
            self.assertCells(self.analyze(*traces).row("kernels", name=GEMM), time_us=22_000 * len(traces),
                             step_time_us=2000 * len(traces), step_count=2 * len(traces))

    def test_a_piece_of_the_bar_keeps_its_glyph(self):
        glyphs = set()
        for pause, copy in (200, 900), (900, 200):
            trace = Trace()
            for number in range(3):
                with trace.step(number):
                    trace.spend(pause)
                    trace.copy("HtoD (Pinned -> Device)", 64, copy)
                    trace.launch(GEMM, 500)
                    trace.sync_device()
            glyphs.add(tuple(re.findall(r"(.) (host|exposed copies) \d", self.text("analyze", trace))))
        self.assertEqual(glyphs, {(("═", "exposed copies"), ("░", "host"))})

    def test_without_steps_a_saving_is_a_share_of_the_time_after_start_up(self):
        trace = Trace()
        trace.launch(GEMM, 10)
        with trace.frame(COMPILE):
            trace.spend(30_000)
        launch_all(trace, [f"kernel_{number}" for number in range(100)], pause=96)
        finding = self.analyze(trace).row("findings", kind="launch_bound")
        self.assertAlmostEqual(finding["warm_pct"], 88, delta=4)
        self.assertRegex(self.text("analyze", trace), r"up to \d\d% of the time after start-up")
