"""Runs and ranks that are not alike must not give confident, wrong answers."""
from builder import CUDA, GEMM, HIP, NORM, Trace, end, tensor
from cluster import write_run
from support import TestCase


def stepping(numbers, rank=None, before=0):
    trace = Trace(HIP, rank, world_size=2)
    if before:
        trace.launch(NORM, before)
    for number in numbers:
        with trace.step(number):
            trace.run_op("aten::mm", GEMM, 100)
            trace.collective("AllReduce", 1024, 10 + number)
            trace.sync_device()
    return trace


class Diffs(TestCase):
    def test_per_step_says_when_work_outside_the_steps_is_divided_too(self):
        sides = stepping(range(2), before=1000), stepping(range(10), before=1000)
        self.assertIn("is in no step", " ".join(self.report("diff", *sides, "--per-step")["headlines"]))
        doc = self.report("diff", *sides, "--per-step", "--step", "0-999999")
        self.assertNotIn("is in no step", " ".join(doc["headlines"]))
        self.assertCells(doc.row("categories", category="gemm"), delta_us=0)

    def test_a_queue_from_before_the_steps_is_told_apart_from_a_slowdown(self):
        for before, is_told in (1000, True), (0, False):
            doc = self.report("diff", stepping(range(4)), stepping(range(4), before=before))
            said = " ".join(doc["headlines"])
            self.assertEqual("is in no step, which makes +1.00 ms of that change" in said, is_told)

    def test_a_gate_does_not_pass_because_b_lost_a_rank(self):
        write_run(self, 4, "a")
        write_run(self, 4, "b")[2].unlink()
        done = self.tpa("diff", self.folder / "a", self.folder / "b", "--fail-above", 5, status=2)
        self.assertIn(b"b: of 4 ranks, one is missing", done.stderr)
        self.assertIn(b"fewer ranks", done.stderr)

    def test_nor_because_b_is_cut_off(self):
        whole = stepping(range(10))
        cut = self.write("cut.json", whole.encode()[:4000])
        self.assertIn(b"truncated", self.tpa("diff", whole, cut, "--fail-above", 5, status=2).stderr)


class Ranks(TestCase):
    def test_a_small_clock_offset_makes_no_straggler(self):
        write_run(self, 4, clock_leads={1: 90})
        doc = self.analyze(self.folder / "run")
        self.assertEqual(doc.total("ranks", "wait_us"), 0)
        self.assertEqual(doc.rows("findings", kind="straggler"), [])

    def test_only_the_steps_that_all_ranks_recorded_are_paired(self):
        doc = self.analyze(stepping([0, 1, 2], rank=0), stepping([1, 2, 3], rank=1))
        self.assertEqual([row["latency_us"] for row in doc.rows("collectives")], [11, 12])


class HelperThreads(TestCase):
    def saving(self, trace):
        return self.report("project", trace, "--speedup", "kernel:gemm=2").summary["saving_us"]

    def serving(self, vendor, host_work):
        """A helper waits for each step's result; the main thread goes on `host_work` after it."""
        trace = Trace(vendor)
        for _ in range(5):
            kernel = trace.run_op("aten::mm", GEMM, 20_000)
            with trace.thread(77):
                trace.block(trace.call("EventSynchronize"), end(kernel))
            trace.spend(host_work)
        trace.run_op("aten::rms_norm", NORM, 10)
        return self.saving(trace)

    def test_a_thread_that_sleeps_until_its_helper_returns_gains_with_it(self):
        for vendor in CUDA, HIP:
            self.assertEqual(self.serving(vendor, 200), 50_000)

    def test_one_that_goes_on_at_its_own_time_does_not(self):
        for vendor in CUDA, HIP:
            self.assertEqual(self.serving(vendor, 15_000), 0)

    def test_spinning_on_a_query_is_waiting(self):
        for vendor in CUDA, HIP:
            trace = Trace(vendor)
            kernel = trace.run_op("aten::mm", GEMM, 5000)
            while trace.call("EventQuery", 2)["ts"] < end(kernel):
                trace.spend(20)
            trace.run_op("aten::rms_norm", NORM, 10)
            self.assertEqual(self.saving(trace), 2500)

    def test_a_thread_that_only_marks_steps_follows_its_worker(self):
        trace = Trace()
        for number in range(3):
            with trace.step(number), trace.thread(77):
                trace.run_op("aten::mm", GEMM, 1000)
                trace.sync_stream()
        self.assertEqual(self.saving(trace), 1500)


class Captures(TestCase):
    def test_an_eager_step_of_another_size_lends_ops_but_no_shapes(self):
        replayed, eager = Trace(), Trace()
        with replayed.annotation("step[DECODE bs=8]"):
            replayed.replay([(GEMM, 10), (NORM, 2)])
        with eager.annotation("step[EXTEND bs=1 toks=8192]"):
            eager.run_op("aten::mm", GEMM, 900, tensor(8192, 4096), tensor(4096, 4096))
            eager.run_op("aten::rms_norm", NORM, 90)
        doc = self.analyze(replayed, "--capture", eager)
        self.assertEqual(doc.warning_codes, ["capture_size"])
        self.assertEqual(doc.sums("ops", "name"), {"aten::mm": 10, "aten::rms_norm": 2})
        self.assertIsNone(doc.summary["flop"])


class Filters(TestCase):
    def test_a_kernel_that_one_side_lacks_is_new(self):
        doc = self.report("diff", stepping([0]), stepping([0], before=50), "--match", "norm")
        self.assertCells(doc.row("kernels"), status="new", delta_us=50)

    def test_a_saved_report_takes_the_filter_that_it_was_saved_with(self):
        saved = self.folder / "step.json"
        self.tpa("analyze", stepping(range(3)), "--step", 1, "-o", saved)
        self.assertCells(self.report("diff", saved, stepping(range(5)), "--step", 1).summary, delta_us=0)
        self.assertRefused(["diff", saved, stepping(range(5)), "--step", 2], "--step", "saved report")
