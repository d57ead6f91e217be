"""tpa project: what a faster kernel would gain, once everything that waits for it is replayed."""
from builder import ATTENTION, CUDA, GEMM, HIP, NORM, Trace, end
from support import EXAMPLE, TestCase


class ProjectCase(TestCase):
    def project(self, trace, *speedups, flags=()):
        return self.report("project", trace, *(word for s in speedups for word in ("--speedup", s)), *flags)

    def assertGains(self, trace, speedups, gain, within=0.001, flags=()):
        summary = self.project(trace, *speedups, flags=flags).summary
        self.assertAlmostEqual(summary["baseline_us"] - summary["projected_us"], gain, delta=within)


class ReplayTests:
    def setUp(self):
        super().setUp()
        self.trace = Trace(self.vendor)

    def overlap(self, compute, communication):
        self.trace.collective("AllReduce", 1024, communication, stream=20)
        self.trace.launch(GEMM, compute)
        self.trace.wait_event(self.trace.record_event(20))
        self.trace.launch(NORM, 50)
        return self.trace

    def test_a_gpu_bound_step_gains_it_all_through_its_syncs(self):
        for _ in range(3):
            self.trace.launch(GEMM, 1000)
            self.trace.item()
            self.trace.spend(300)
        self.trace.launch(NORM, 10)
        self.assertGains(self.trace, ["kernel:gemm=4"], 2250)
        self.assertGains(self.trace, ["kernel:gemm=0.5"], -3000)

    def test_a_launch_bound_step_gains_only_on_its_last_kernel(self):
        for _ in range(50):
            self.trace.spend(100)
            self.trace.launch(GEMM, 20)
        self.assertCells(self.project(self.trace, "kernel:gemm=2").summary, saving_us=10, plain_saving_us=500)

    def test_the_host_becomes_the_limit(self):
        for _ in range(50):
            self.trace.spend(96)
            self.trace.launch(GEMM, 200)
        projected = self.project(self.trace, "kernel:gemm=100").summary["projected_us"]
        self.assertAlmostEqual(projected, 4900, delta=20)

    def test_hidden_communication_gains_nothing(self):
        self.assertGains(self.overlap(2000, 1500), ["category:communication=10"], 0)

    def test_exposed_communication_gains_until_it_is_hidden(self):
        self.assertGains(self.overlap(2000, 3000), ["category:communication=10"], 1000, within=20)

    def test_faster_compute_exposes_communication(self):
        self.assertGains(self.overlap(2000, 1500), ["kernel:gemm=10"], 500, within=20)

    def test_time_to_first_token_and_between_tokens(self):
        steps = []
        for marker, duration in [("step[EXTEND bs=1 toks=99]", 8000)] + [("step[DECODE bs=1]", 1000)] * 3:
            with self.trace.annotation(marker) as step:
                kernels = self.trace.replay([(GEMM, duration), (ATTENTION, 200)])
                self.trace.sync_stream()
            steps.append((step["ts"], end(kernels[-1])))
        ttft, itl = round(steps[0][1] - steps[0][0], 3), round(steps[2][1] - steps[1][1], 3)
        summary = self.project(self.trace, "category:gemm=2", flags=["--output-tokens", 101]).summary
        self.assertCells(summary, baseline_ttft_us=ttft, projected_ttft_us=ttft - 4000,
                         baseline_itl_us=itl, projected_itl_us=itl - 500,
                         baseline_e2e_us=ttft + 100 * itl, projected_e2e_us=ttft + 100 * itl - 54_000)


class OnCuda(ReplayTests, ProjectCase):
    vendor = CUDA


class OnHip(ReplayTests, ProjectCase):
    vendor = HIP


class Speedups(ProjectCase):
    def setUp(self):
        super().setUp()
        self.trace = trace = Trace()
        for number in 1, 2:
            with trace.step(number), trace.module("Block_0"):
                with trace.module("Attention_0"):
                    with trace.module("Linear_0"):
                        trace.run_op("aten::mm", GEMM, 1000)
                    trace.run_op("aten::sdpa", ATTENTION, 400 * number)
                trace.run_op("aten::addmm", GEMM, 2000)
                trace.sync_device()

    def test_no_change_reproduces_the_recording(self):
        elapsed = self.analyze(EXAMPLE).summary["elapsed_us"]
        self.assertCells(self.project(EXAMPLE, "kernel:.=1").summary, baseline_us=elapsed,
                         projected_us=elapsed)

    def test_each_kind_of_selector(self):
        for speedup, gain in (("kernel:flash_(fwd|bwd)=2", 600), ("category:gemm=2", 3000),
                              ("op:^aten::mm$=2", 1000), ("module:Attention=2", 1600)):
            with self.subTest(speedup):
                self.assertGains(self.trace, [speedup], gain)

    def test_several_at_once(self):
        self.assertGains(self.trace, ["category:attention=4", "op:addmm=2"], 900 + 2000)

    def test_per_step(self):
        rows = self.project(self.trace, "category:attention=2").rows("steps")
        self.assertEqual([row["baseline_us"] - row["projected_us"] for row in rows], [200, 400])
        self.assertGains(self.trace, ["category:attention=2"], 400, flags=["--step", 2])

    def test_a_selector_that_matches_nothing_is_an_error(self):
        self.assertRefused(["project", self.trace, "--speedup", "op:mm=2", "--speedup", "op:absent=2"],
                           "absent")

    def test_bad_speedups(self):
        for speedup in ("gemm=2", "layer:gemm=2", "kernel:gemm", "kernel:gemm=0", "kernel:gemm=-1",
                        "kernel:gemm=nan", "kernel:gemm=fast", "kernel:(=2"):
            with self.subTest(speedup):
                self.assertRefused(["project", self.trace, "--speedup", speedup], "--speedup")


class Copies(TestCase):
    def test_a_call_that_stages_a_long_copy_ends_with_it(self):
        trace = Trace()
        for step in range(4):
            with trace.step(step):
                call = trace.call("Memcpy", 10_000)
                trace.enqueue(call, "gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 10_020)
                trace.spend(5000)
                trace.launch(GEMM, 1000)
                trace.sync_device()
        summary = self.report("project", trace, "--speedup", "category:memory=2").summary
        self.assertAlmostEqual(summary["baseline_step_us"] - summary["projected_step_us"], 5000, delta=20)
