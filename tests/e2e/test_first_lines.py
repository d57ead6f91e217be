"""Headlines, notes and findings agree with the figures beside them."""
from collections.abc import Callable

from builder import CALL, CUDA, HIP, NORM, Trace, tensor
from cluster import COMPUTE, ELEMENTS, LATENCY
from decoders import ADD, DENSE_LAYER, GEMM, Kernel, decode_marker, launch_each, model, serve
from support import Report, TestCase

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
SGEMM = "ampere_sgemm_128x64_tn"
DENSE = model(*[DENSE_LAYER] * 4)


def said(doc: Report) -> str:
    return " ".join(doc["headlines"] + doc["notes"])


def kinds(doc: Report) -> list[str]:
    return [row["kind"] for row in doc.rows("findings")]


def loop(steps: int, loading: int = 0, calls: int = 1, duration: int = 5000) -> Trace:
    trace = Trace()
    for number in range(steps):
        with trace.step(number):
            with trace.annotation(LOADER):
                trace.spend(loading)
            for _ in range(calls):
                trace.run_op("aten::mm", GEMM, duration)
            trace.sync_device()
    return trace


class Steps(TestCase):
    def test_a_lone_step_blames_the_loader_only_for_what_a_step_before_could_not_hide(self) -> None:
        self.assertNotIn("data_loading", kinds(self.analyze(loop(1, loading=1000))))
        self.assertIn("data_loading", kinds(self.analyze(loop(1, loading=20_000))))
        self.assertIn("data_loading", kinds(self.analyze(loop(5, loading=1000))))

    def test_the_first_step_has_no_time_between_steps(self) -> None:
        trace = Trace()
        for number in range(6):
            with trace.annotation(decode_marker(4, None)):
                trace.launch(NORM, 10)
                trace.spend(0 if number else 20_000)
                trace.replay([(GEMM, 5000)])
                trace.sync_device()
        self.assertRegex(self.analyze(trace).row("steps", status="cold")["cause"], r"^the host \+20")

    def test_cold_steps_with_an_optimizer_are_no_prefills(self) -> None:
        trace = Trace()
        for number, slowness in enumerate([20, 1, 1, 1, 1, 1]):
            with trace.step(number):
                launch_each(trace, [kernel._replace(duration=kernel.duration * slowness) for kernel in DENSE])
                trace.launch("multi_tensor_apply_kernel", 10)
                trace.sync_device()
        self.assertNotIn("prefill", self.text("analyze", trace))

    def test_a_cold_step_that_computes_far_longer_may_be_a_prefill(self) -> None:
        trace = Trace()
        for number, slowness in enumerate([20, 1, 1, 1, 1, 1]):
            with trace.step(number):
                launch_each(trace, [kernel._replace(duration=kernel.duration * slowness) for kernel in DENSE])
                trace.sync_device()
        self.assertIn("1 cold step, probably with a prefill", said(self.analyze(trace)))
        self.assertNotIn("cold step", said(self.analyze(trace, "--step", "1-5")))

    def test_a_busy_gpu_with_no_recorded_wait_is_noted(self) -> None:
        trace = Trace()
        trace.replay([(GEMM, 9000)])
        trace.spend(10_000)
        trace.launch(NORM, 5)
        self.assertIn("no wait for it", said(self.analyze(trace)))
        self.assertIn("no wait for it", said(self.report("project", trace, "--speedup", "category:gemm=2")))
        self.assertNotIn("no wait for it", said(self.analyze(loop(3))))


class Notes(TestCase):
    def test_stacks_are_not_asked_of_graphs(self) -> None:
        self.assertIn("with_stack", said(self.analyze(loop(2))))
        trace = serve(DENSE, steps=2)
        trace.run_op("aten::add", NORM, 5)
        self.assertNotIn("with_stack", said(self.analyze(trace)))

    def test_a_sliver_without_an_op_is_not_worth_a_note(self) -> None:
        for duration, is_noted in (50, False), (500, True):
            trace = loop(2)
            trace.launch(NORM, duration)
            self.assertEqual("(no op)" in said(self.analyze(trace)), is_noted)

    def test_a_small_utilisation_is_not_zero(self) -> None:
        trace = Trace()
        trace.run_op("aten::mm", GEMM, 5000, tensor(64, 64), tensor(64, 64))
        self.assertIn("utilisation: <0.1%", said(self.analyze(trace)))


class WithoutSteps(TestCase):
    def launches(self, kernel_time: int, name: str = "kernel", last: int = 0) -> Trace:
        """The host needs 100 us for each launch. No kernel repeats, so there are no steps."""
        trace = Trace()
        for number in range(50):
            trace.spend(100 - CALL)
            trace.launch(f"{name}_{number}", kernel_time + last * (number == 49))
        return trace

    def test_a_host_that_keeps_just_ahead_is_not_called_the_limit(self) -> None:
        for kernel_time, is_hidden in (90, True), (30, False):
            line = self.analyze(self.launches(kernel_time))["headlines"][1]
            self.assertRegex(line, r"Critical path: host 9\d%")
            self.assertEqual("a faster host gains far less" in line, is_hidden)

    def cold(self, pauses: int, loading: int) -> Report:
        trace = Trace()
        trace.launch(GEMM, 10, call_duration=loading, not_before=trace.now + loading)
        trace.launch(SGEMM, 20_000)
        for _ in range(pauses):
            trace.sync_device()
            trace.spend(30_000 // pauses)
            trace.launch(NORM, 10)
        return self.analyze(trace)

    def test_one_pause_in_a_cold_run_may_be_start_up(self) -> None:
        for pauses, loading, is_doubted in (1, 50_000, True), (2, 50_000, False), (1, CALL, False):
            remedy = self.cold(pauses, loading).row("findings", kind="host_bound")["remedy"]
            self.assertEqual("may be start-up" in remedy, is_doubted)

    def test_the_evidence_is_a_share_of_the_same_time_as_the_saving(self) -> None:
        self.assertIn("20.0 ms, 40% of the time after start-up",
                      self.cold(1, 50_000).row("findings", kind="full_precision")["evidence"])

    def test_a_joint_saving_above_the_sum_is_explained(self) -> None:
        trace = self.launches(60, SGEMM, last=2000)
        self.assertIn("as each lets the others gain more", self.text("analyze", trace))


class Ranks(TestCase):
    def run_of(self, late_rank: Callable[[int], int], launches: int = 0) -> Report:
        """In each step one rank takes 2 ms longer, in its launches if it has any, and the others wait."""
        paths = []
        for rank in range(4):
            trace = Trace(CUDA, rank, 4, device=rank)
            for number in range(8):
                is_late = rank == late_rank(number)
                with trace.step(number):
                    for _ in range(launches):
                        trace.run_op("aten::add", NORM, 5)
                        trace.spend(100 + 2000 // launches * is_late)
                    trace.run_op("aten::mm", GEMM, COMPUTE + 2000 * (is_late and not launches))
                    trace.collective("AllReduce", ELEMENTS, LATENCY + 2000 * (not is_late))
                    trace.sync_device()
            paths.append(self.write(f"run/{rank}.json", trace))
        return self.analyze(*paths)

    def test_ranks_that_take_turns_at_being_late(self) -> None:
        doc = self.run_of(lambda step: step % 4)
        self.assertEqual(kinds(doc)[0], "late_ranks")
        steps = doc.summary["warm_step_count"]
        self.assertAlmostEqual(doc.rows("findings")[0]["recoverable_us"] / steps, 2000 * 3 / 4, delta=100)

    def test_a_straggler_is_not_also_late_ranks(self) -> None:
        found = kinds(self.run_of(lambda step: 2))
        self.assertIn("straggler", found)
        self.assertNotIn("late_ranks", found)

    def test_the_slow_host_is_named(self) -> None:
        finding = self.run_of(lambda step: 2, launches=40).row("findings", kind="launch_bound")
        self.assertIn("most on rank 2", finding["title"])
        self.assertIn("last at 8 of 8", finding["evidence"])


class Diffs(TestCase):
    def test_fewer_calls_are_not_called_faster(self) -> None:
        self.assertIn("from fewer calls", said(self.report("diff", loop(2, calls=4), loop(2, calls=3))))
        self.assertNotIn("calls", said(self.report("diff", loop(2), loop(2, duration=4000))))

    def test_the_text_leads_with_advice_and_has_no_unchanged_rows(self) -> None:
        slower = [k._replace(duration=k.duration * 2) if k.part == "attention" else k for k in DENSE]
        text = self.text("diff", serve(DENSE, steps=3), serve(slower, steps=3))
        self.assertLess(text.index("What to do"), text.index("Step budget"))
        self.assertIn("attention", text)
        self.assertNotIn("down_proj", text)


class Floors(TestCase):
    def test_the_floor_is_the_ideal_of_the_budget_whatever_is_copied(self) -> None:
        trace = Trace()
        with trace.annotation(decode_marker(8, None)):
            with trace.op("aten::copy_", tensor(4096, 4096), tensor(4096, 4096)):
                trace.copy("DtoD (Device -> Device)", 2 * 4096 * 4096, 15)
            for kernel in DENSE:
                if kernel.name == GEMM:
                    trace.run_op("aten::mm", GEMM, kernel.duration, tensor(8, 4096), tensor(4096, 4096))
                else:
                    trace.launch(kernel.name, 1)
        doc = self.analyze(trace)
        self.assertAlmostEqual(doc.summary["step_floor_us"], doc.row("step_budget", part="ideal")["time_us"],
                               delta=0.01)

    def test_a_part_of_tiny_kernels_has_no_floor(self) -> None:
        trace = Trace()
        with trace.annotation(decode_marker(8, None)):
            trace.run_op("aten::add", ADD, 20, tensor(8), tensor(8))
            launch_each(trace, DENSE)
        row = self.analyze(trace).row("parts", part="inputs")
        self.assertGreater(row["bytes"], 0)
        self.assertIsNone(row["ideal_us"])


class ByPart(TestCase):
    def test_a_part_is_sped_up_apart_from_others_that_run_the_same_kernel(self) -> None:
        doc = self.report("project", serve(DENSE, steps=3), "--speedup", "part:down_proj=2")
        time = sum(kernel.duration for kernel in DENSE if kernel.part == "down_proj")
        self.assertCells(doc.row("speedups"), count=3 * 4, time_us=3 * time)
        self.assertTime(doc.summary["baseline_step_us"] - doc.summary["projected_step_us"], time / 2)

    def test_a_layer_diff_pairs_kernels_by_part(self) -> None:
        """B has other names, and splits the first product in three, so that position would pair wrongly."""
        other = [kernel._replace(name="Cijk_Alik_Bljk_MT64") if kernel.name == GEMM else kernel
                 for kernel in DENSE_LAYER for _ in range(3 if kernel.part == "qkv_proj" else 1)]

        def timed(layer: list[Kernel]) -> list[Kernel]:
            return [kernel._replace(duration=100 + sum(kernel.part.encode())) for kernel in layer]

        sides = serve(model(*[timed(DENSE_LAYER)] * 4)), serve(model(*[timed(other)] * 4), trace=Trace(HIP))
        rows = self.report("diff", *sides, "--detail-module", "InferredLayer").rows("module_detail")
        paired = [row for row in rows if row["a_kernel"] and row["b_kernel"]]
        self.assertCountEqual([row["part"] for row in paired], [kernel.part for kernel in DENSE_LAYER])
        self.assertEqual({row["delta_us"] for row in paired}, {0})
        self.assertEqual([row["part"] for row in rows if not row["a_kernel"]], ["qkv_proj"] * 2)
