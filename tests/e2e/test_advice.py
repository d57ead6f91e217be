"""Advice fits the evidence: it is measured on warm steps, gives one finding a cause, and suits the run."""
from builder import ATTENTION, CONV, ELEMENTWISE, GEMM, NORM, Trace, tensor
from support import TestCase

SQUARE = [tensor(8192, 8192)] * 2
DECODE = "execute_context_0(0)_generation_4(4)"
SCHEDULER = "vllm/v1/core/sched/scheduler.py(10): schedule"


def product(trace, duration=1500):
    return trace.run_op("aten::mm", GEMM, duration, *SQUARE)


def launch_slowly(trace, kernel=NORM):
    for _ in range(50):
        trace.run_op("aten::add", kernel, 25)
        trace.spend(100)


def serve(steps, between, graph, waits=True):
    trace = Trace()
    for _ in range(steps):
        with trace.frame(SCHEDULER):
            trace.spend(between)
        with trace.annotation(DECODE):
            trace.replay([(GEMM, graph)])
        if waits:
            trace.sync_stream()
    return trace


class AdviceCase(TestCase):
    def only_finding(self, trace, kind, *flags):
        findings = self.analyze(trace, *flags).rows("findings")
        self.assertEqual([row["kind"] for row in findings], [kind], findings)
        return findings[0]

    def assertOnlyNoted(self, trace, words):
        doc = self.analyze(trace)
        self.assertEqual(doc.rows("findings"), [])
        self.assertIn(words, " ".join(doc["notes"]))


class WarmSteps(AdviceCase):
    def test_a_cold_step_gives_no_finding_and_dilutes_none(self):
        trace = Trace()
        for number in range(5):
            with trace.step(number):
                if number == 0:
                    with trace.frame("train.py(1): compile"):
                        trace.spend(500_000)
                trace.copy("HtoD (Pageable -> Device)", 1 << 22, 500)
                product(trace)
                trace.sync_device()
        finding = self.only_finding(trace, "pageable_copy")
        self.assertEqual(finding["recoverable_us"], 4 * 500)
        self.assertAlmostEqual(finding["elapsed_pct"], 25, delta=0.5)
        self.assertIn("compile", self.analyze(trace, "--step", 0).rows("findings")[0]["place"])

    def test_an_ops_first_use_is_start_up(self):
        trace = Trace()
        trace.launch(NORM, 10)
        with trace.op("aten::conv2d"):
            trace.call("Free", 200_000)
            trace.launch(CONV, 1000)
        self.assertOnlyNoted(trace, "looks like start-up")

    def test_lost_kernels_are_no_idle_time(self):
        trace = Trace()
        for i in range(40):
            trace.launch_call(GEMM)
            trace.spend(100 + 7 * i)
            trace.launch(f"kernel_{i}", 10)
        self.assertOnlyNoted(trace, "no finding blames the host")

    def test_a_saved_rank_gives_the_same_findings(self):
        ranks = [Trace(rank=rank, world_size=2) for rank in range(2)]
        for trace in ranks:
            for number in range(3):
                with trace.step(number):
                    launch_slowly(trace)
        saved = [self.write(f"rank{i}.json", self.text("analyze", trace, "--json"))
                 for i, trace in enumerate(ranks)]
        findings = self.analyze(*ranks).rows("findings")
        self.assertEqual([row["kind"] for row in findings], ["launch_bound"])
        self.assertEqual(self.analyze(*saved).rows("findings"), findings)


class Remedies(AdviceCase):
    def test_a_compiled_model_is_not_told_to_compile(self):
        trace = Trace()
        for i in range(50):
            trace.run_op("aten::add", f"triton_poi_fused_add_{i % 10}", 25)
            trace.spend(100)
        remedy = self.only_finding(trace, "launch_bound")["remedy"]
        self.assertIn("reduce-overhead", remedy)
        self.assertNotIn("torch.compile", remedy)

    def test_a_graph_is_not_told_to_be_one(self):
        trace = Trace()
        for _ in range(20):
            trace.replay([(GEMM, 100)])
            trace.spend(300)
        self.assertIn("already runs as a graph", self.only_finding(trace, "launch_bound")["remedy"])

    def test_freeing_memory_is_one_finding_and_no_item(self):
        trace = Trace()
        for number in range(4):
            with trace.step(number):
                kernel = product(trace)
                trace.block(trace.call("Free"), kernel["ts"] + kernel["dur"] + 2000)
        self.assertIn("empty_cache", self.only_finding(trace, "allocator_calls")["remedy"])

    def test_a_sync_is_named_by_its_op(self):
        remedies = {"aten::nonzero": "size of its result", "aten::item": ".item()", "aten::to": "pinned"}
        for op, words in remedies.items():
            trace = Trace()
            for _ in range(10):
                product(trace)
                with trace.op(op):
                    trace.sync_stream()
                trace.spend(300)
            self.assertIn(words, self.only_finding(trace, "blocking_sync")["remedy"])

    def test_a_sync_stalls_nothing_while_another_stream_keeps_the_gpu_busy(self):
        trace = Trace()
        trace.launch(ATTENTION, 3000, stream=13)
        product(trace)
        trace.sync_stream()
        trace.spend(1000)
        product(trace)
        self.assertCells(self.analyze(trace).row("syncs"), stall_us=0)

    def test_a_server_is_given_its_own_option(self):
        finding = self.only_finding(serve(6, between=1000, graph=9000), "host_between_steps")
        self.assertAlmostEqual(finding["recoverable_us"], 5 * 1000, delta=50)
        self.assertIn("schedule", finding["place"])
        self.assertIn("--async-scheduling", finding["remedy"])

    def test_unless_its_host_never_waits(self):
        finding = self.only_finding(serve(6, between=3000, graph=1000, waits=False), "host_between_steps")
        self.assertNotIn("--async-scheduling", finding["remedy"])

    def test_one_step_of_a_server_shows_no_overlap(self):
        trace = Trace()
        with trace.annotation(DECODE):
            trace.spend(2000)
            trace.replay([(GEMM, 5000)])
        self.assertOnlyNoted(trace, "a server may hide")


class Kernels(AdviceCase):
    def test_a_saving_is_the_time_beyond_the_attainable(self):
        trace = Trace()
        product(trace, 1600)
        trace.run_op("aten::mm", GEMM, 10_000, tensor(16_384, 8192), tensor(8192, 8192))
        finding = self.only_finding(trace, "below_roofline")
        slow = self.analyze(trace).row("op_shapes", time_us=10_000)
        self.assertAlmostEqual(finding["recoverable_us"], 10_000 - slow["attainable_us"], delta=5)
        self.assertIn("benchmarks of this GPU", finding["evidence"])
        self.assertIn("Tune the GEMM", finding["remedy"])

    def test_tuned_products_are_not_slow_though_above_their_floor(self):
        trace = Trace()
        product(trace, 1800)
        trace.run_op("aten::mm", GEMM, 3600, tensor(16_384, 8192), tensor(8192, 8192))
        self.assertEqual(self.analyze(trace).rows("findings"), [])

    def test_layout_conversions_are_not_also_a_slow_convolution(self):
        trace = Trace()
        with trace.op("aten::cudnn_convolution", tensor(64, 256, 56, 56), tensor(256, 256, 3, 3)):
            trace.launch("void cudnn::ops::nchwToNhwcKernel<float>(float*)", 3000)
            trace.launch(CONV, 500)
        finding = self.only_finding(trace, "layout_conversions")
        self.assertEqual(finding["recoverable_us"], 2998)  # the convolution then waits for its own launch
        self.assertIn("channels_last", finding["remedy"])

    def test_unfused_attention_is_one_finding(self):
        trace = Trace()
        scores = tensor(16, 4096, 4096)
        trace.run_op("aten::bmm", GEMM, 1000, tensor(16, 4096, 64), tensor(16, 64, 4096))
        trace.run_op("aten::_softmax", "cunn_SoftMaxForward", 2000, scores)
        trace.run_op("aten::bmm", GEMM, 1000, scores, tensor(16, 4096, 64))
        finding = self.only_finding(trace, "unfused_attention")
        self.assertTrue(3700 < finding["recoverable_us"] < 4000, finding)

    def test_a_fusable_run_crosses_modules(self):
        trace = Trace()
        for _ in range(10):
            trace.launch(ATTENTION, 100)
            with trace.module("Block_0"):
                for name in "Norm_0", "Rotary_0", "Cast_0":
                    with trace.module(name):
                        trace.launch(ELEMENTWISE, 10)
        self.assertCells(self.only_finding(trace, "fusable_kernels"), place="Block", recoverable_us=200)


class Memory(AdviceCase):
    @staticmethod
    def failing(allocated, reserved):
        trace = Trace()
        launch_slowly(trace)
        with trace.frame("model.py(8): forward"), trace.op("aten::empty"):
            trace.memory(9 << 30, allocated << 30, 0)
            trace.events[-1]["name"] = "[OutOfMemory]"
            trace.events[-1]["args"]["Total Reserved"] = reserved << 30
        return trace

    def test_out_of_memory_comes_first(self):
        first, second = self.analyze(self.failing(78, 79)).rows("findings")
        self.assertCells(first, kind="out_of_memory", recoverable_us=None,
                         place="aten::empty at model.py:8 forward")
        self.assertNotIn("expandable_segments", first["remedy"])
        self.assertEqual(second["kind"], "launch_bound")

    def test_fragments_are_told_from_a_full_gpu(self):
        self.assertIn("expandable_segments", self.analyze(self.failing(60, 79)).rows("findings")[0]["remedy"])

    def test_reserved_far_above_allocated(self):
        for reserved, kinds in (60, ["reserved_memory"]), (25, []):
            trace = Trace()
            product(trace)
            trace.memory(1 << 30, 20 << 30, 4096)
            trace.events[-1]["args"]["Total Reserved"] = reserved << 30
            self.assertEqual([row["kind"] for row in self.analyze(trace).rows("findings")], kinds)
