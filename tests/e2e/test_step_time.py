"""A step's period, status, kind and budget, and steps that no marker shows."""
from builder import ATTENTION, GEMM, NORM, Trace, end, tensor
from support import TestCase

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
GAP = 1  # the builder's, between queued kernels


def queued(*durations):
    """The host runs ahead: it launches every step at once."""
    trace = Trace()
    for number, duration in enumerate(durations):
        with trace.step(number):
            trace.launch(GEMM, duration)
    return trace


def loading(*waits, marked=True, optimizer=False):
    trace = Trace()
    for number, wait in enumerate(waits):
        with trace.step(number) if marked else trace.thread(trace.tid):
            with trace.annotation(LOADER):
                trace.spend(wait)
            trace.run_op("aten::mm", GEMM, 1000)
            trace.sync_device()
            if optimizer:
                with trace.annotation("Optimizer.step#SGD.step"):
                    trace.run_op("aten::add_", NORM, 10)
    return trace


def serve(trace, marker, duration, pause=0):
    with trace.frame("vllm/v1/core/sched/scheduler.py(216): schedule"):
        trace.spend(pause)
    with trace.annotation(marker):
        trace.replay([(GEMM, duration)])
    trace.sync_stream()


def decode(batch, context=100):
    keys = batch * context
    return f"execute_context_0(sq0sk0sqsq0sqsk0)_generation_{batch}(sq{batch}sk{keys}sqsq{batch}sqsk{keys})"


class StepCase(TestCase):
    def analyze(self, *args):
        doc = super().analyze(*args)
        if doc.summary["step_us"]:
            self.assertTime(doc.total("step_budget"), doc.summary["step_us"])
        return doc

    def column(self, doc, key):
        return [row[key] for row in doc.rows("steps") if row["step"] is not None]


class Periods(StepCase):
    def test_a_host_that_runs_ahead_does_not_lengthen_its_steps(self):
        doc = self.analyze(queued(5000, 5000, 5000, 5000))
        self.assertEqual(self.column(doc, "period_us")[1:], [5000 + GAP] * 3)
        self.assertGreater(self.column(doc, "elapsed_us")[3], 19000)

    def test_no_filter_changes_a_period(self):
        trace = queued(5000, 6000, 7000)
        for flags in ["--step", 2], ["--step", 2, "--match", "gemm"]:
            self.assertEqual(self.analyze(trace, *flags).summary["step_us"], 7000 + GAP)

    def test_recorded_work_from_before_is_in_no_period(self):
        trace = Trace()
        trace.launch(GEMM, 30000)
        trace.events = [event for event in trace.events if event.get("cat") == "kernel"]
        with trace.step(0):
            trace.launch(GEMM, 1000)
        self.assertEqual(self.analyze(trace).summary["step_us"], 1000 + GAP)

    def test_nor_is_a_kernels_wait_for_unrecorded_work(self):
        trace = Trace()
        with trace.step(0):
            trace.launch(GEMM, 1000, not_before=trace.now + 400_000)
        self.assertEqual(self.analyze(trace).summary["step_us"], 1000)

    def test_nor_is_the_hosts(self):
        trace = Trace()
        with trace.step(0):
            sync = trace.call("DeviceSynchronize", 400_000)
            kernel = trace.launch(GEMM, 1000)
        self.assertTime(self.analyze(trace).summary["step_us"], end(kernel) - end(sync))

    def test_a_step_that_the_recording_cut_short_has_no_period(self):
        trace = Trace()
        for number, kernels in enumerate((10, 10, 10, 3)):
            with trace.step(number):
                for _ in range(kernels):
                    trace.launch(GEMM, 999)
        doc = self.analyze(trace)
        self.assertEqual(self.column(doc, "status"), ["steady", "steady", "steady", None])
        self.assertAlmostEqual(doc.summary["step_us"], 10000, delta=5)

    def test_an_inferred_first_step_lacks_the_pause_before_it(self):
        trace = Trace()
        for _ in range(12):
            for kernel in range(4):
                trace.launch(f"stage_{kernel}", 1000)
            trace.sync_device()
            trace.spend(16_000)
        self.assertAlmostEqual(self.analyze(trace).summary["step_us"], 20_000, delta=100)


class Status(StepCase):
    def test_a_cold_step_is_left_out_and_a_slow_one_counts(self):
        doc = self.analyze(loading(50000, 9000, 100, 100, 100, 3100, 100, 100))
        self.assertEqual(self.column(doc, "status"),
                         "cold cold steady steady steady slow steady steady".split())
        self.assertTime(doc.summary["step_us"], doc.row("steps", step=3)["period_us"] + 3000 / 6)
        self.assertEqual(doc.row("steps", step=5)["cause"], "data loading +3.00 ms")

    def test_slower_kernels_are_named_by_category(self):
        doc = self.analyze(queued(5000, 5000, 5000, 9000, 5000))
        self.assertEqual(doc.row("steps", status="slow")["cause"], "gemm kernels +4.00 ms")

    def test_a_longer_prompt_is_neither_cold_nor_slow(self):
        trace = Trace()
        for tokens in 8000, 1000, 1000, 1000, 4000:
            serve(trace, f"step[EXTEND bs=1 toks={tokens}]", tokens)
        self.assertEqual(set(self.column(self.analyze(trace), "status")), {"steady"})

    def test_a_first_step_of_its_own_kind_is_cold_only_if_it_stalls(self):
        for stall, status in (0, "steady"), (50000, "cold"):
            trace = Trace()
            with trace.annotation("step[EXTEND bs=1 toks=9]"):
                trace.spend(stall)
                trace.launch(GEMM, 9000)
            for _ in range(3):
                serve(trace, decode(1), 1000)
            self.assertEqual(self.column(self.analyze(trace), "status")[0], status)

    def test_a_lone_step_is_cold_if_it_mostly_waits_for_a_new_kernel(self):
        for stall, status in (500, "steady"), (50000, "cold"):
            trace = Trace()
            with trace.step(0):
                trace.spend(stall)
                trace.launch(GEMM, 9000)
            self.assertEqual(self.column(self.analyze(trace), "status"), [status])

    def test_a_run_that_is_mostly_slow_says_so(self):
        doc = self.analyze(queued(1000, 1000, 9000, 9000, 9000))
        self.assertIn("over twice as long as the fastest, of 1.00 ms", " ".join(doc["headlines"]))

    def test_the_typical_and_the_slowest_step(self):
        trace = queued(90000, 5020, 5000, 8000, 5010, 5030)
        self.assertEqual(self.column(self.analyze(trace, "--step", "typical"), "step"), [1])
        self.assertEqual(self.column(self.analyze(trace, "--step", "slowest"), "step"), [3])


class Kinds(StepCase):
    def test_the_main_kind_takes_most_time_and_leads_the_report(self):
        trace = Trace()
        for batch, duration in [(2, 1000)] * 4 + [(8, 4000)] * 2:
            serve(trace, decode(batch), duration)
        doc = self.analyze(trace)
        main = doc.row("step_kinds", is_main=True)
        self.assertCells(main, phase="decode", batch=8, steps=2, period_us=doc.summary["step_us"])
        self.assertAlmostEqual(main["tokens_per_s"], 8e6 / main["period_us"], delta=0.01)
        self.assertRegex(doc["headlines"][0],
                         r"^decode, batch 8: 4\.0\d ms a step \(2 warm steps\), 19\d\d tokens/s")

    def test_step_time_against_context(self):
        trace = Trace()
        for context in range(1000, 9000, 1000):
            serve(trace, decode(4, context), 50000 + context // 4)
        self.assertAlmostEqual(self.analyze(trace).row("step_kinds")["per_1000_context_us"], 250, delta=2)

    def test_a_servers_own_marker_keeps_its_kind_under_step_marker(self):
        trace = Trace()
        with trace.step(0):
            for _ in range(12):
                serve(trace, decode(4), 1000)
        self.assertIn("--step-marker", " ".join(self.analyze(trace)["notes"]))
        doc = self.analyze(trace, "--step-marker", "^execute")
        self.assertCells(doc.summary, step_count=12, step_batch=4)


class Budget(StepCase):
    def test_every_moment_is_in_one_part(self):
        trace = Trace(world_size=2)
        for number in range(3):
            with trace.step(number):
                with trace.annotation(LOADER):
                    trace.spend(5000)
                trace.run_op("aten::mm", GEMM, 2000, tensor(4096, 4096), tensor(4096, 4096))
                exchange = trace.collective("AllReduce", 1024, 3000, stream=20)
                last = trace.launch(ATTENTION, 500)
                trace.sync_device()
                trace.copy("DtoH (Device -> Pinned)", 1024, 300)
                trace.sync_device()
        doc = self.analyze(trace, "--gpu-model", "h100-sxm", "--step", 2)
        parts = doc.sums("step_budget", "part")
        ideal = doc.row("op_shapes", name="aten::mm")["ideal_us"]
        self.assertTime(parts["ideal"], ideal)
        self.assertTime(parts["above_ideal"], 2000 - ideal)
        self.assertTime(parts["exposed_communication"], end(exchange) - end(last) + GAP)
        self.assertCells(parts, unmodelled=500, exposed_copies=300)
        self.assertAlmostEqual(parts["data_loading"], 5000, delta=5)

    def test_a_scheduler_is_exposed_unless_the_host_runs_ahead(self):
        waiting, ahead = Trace(), Trace()
        ahead.sync_stream = lambda: None
        for trace in waiting, ahead:
            for _ in range(4):
                serve(trace, decode(4), 5000, pause=800)
        doc = self.analyze(waiting, "--step", "1-3")
        self.assertAlmostEqual(doc.sums("step_budget", "part")["between_steps"], 800, delta=15)
        self.assertCells(doc.row("between_steps"), function="schedule", engine="vllm", exposed_pct=100)
        self.assertLess(self.analyze(ahead).row("between_steps")["exposed_pct"], 1)

    def test_ranks_and_their_saved_reports_give_the_mean(self):
        traces, reports = [], []
        for rank, duration in enumerate((4000, 6000)):
            trace = Trace(rank=rank, world_size=2)
            for number in range(3):
                with trace.step(number):
                    trace.launch(GEMM, duration)
            traces.append(self.write(f"rank{rank}.json", trace))
            reports.append(self.folder / f"saved{rank}.json")
            self.tpa("analyze", traces[-1], "-o", reports[-1])
        for inputs in traces, reports:
            doc = self.analyze(*inputs)
            self.assertEqual(doc.sums("step_budget", "part")["unmodelled"], 5000)
            self.assertEqual(doc.row("step_kinds")["steps"], 3)


def passes(count, layers=12):
    trace = Trace()
    for _ in range(count):
        trace.copy("HtoD (Pinned -> Device)", 64, 9)
        trace.launch("embedding_kernel", 19)
        for _ in range(layers):
            for kernel in NORM, GEMM, ATTENTION, GEMM:
                trace.launch(kernel, 99)
        trace.launch("head_gemm_kernel", 49)
        trace.launch("argmax_kernel", 19)
    return trace


class Inferred(StepCase):
    def test_by_optimizer_else_by_loader(self):
        for optimizer, name in (True, "optimizer step"), (False, "loader batch"):
            doc = self.analyze(loading(9000, 500, 500, 500, marked=False, optimizer=optimizer))
            self.assertEqual(self.column(doc, "name"), [name] * 4)
            self.assertCells(doc.row("steps", step=0), status="cold", is_inferred=True)
            self.assertAlmostEqual(doc.summary["step_us"], 1500, delta=30)

    def test_optimizers_of_one_backward_pass_share_a_step(self):
        trace = Trace()
        for _ in range(3):
            with trace.op("aten::mm") as forward:
                trace.launch(GEMM, 100)
            with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
                trace.launch(GEMM, 200)
            for name in "Adam", "SGD":
                with trace.annotation(f"Optimizer.step#{name}.step"):
                    trace.launch(NORM, 10)
        self.assertEqual(self.column(self.analyze(trace), "time_us"), [320] * 3)

    def test_by_repeats_with_or_without_launches(self):
        trace = passes(5)
        for _ in range(2):
            doc = self.analyze(trace)
            self.assertEqual(self.column(doc, "count"), [52] * 5)
            self.assertEqual(self.analyze(trace, "--step", 3).summary["step_us"], 4900)
            trace.events = [event for event in trace.events if event.get("cat") in ("kernel", "gpu_memcpy")]

    def test_the_layers_of_one_pass_are_no_steps(self):
        self.assertIsNone(self.analyze(passes(1, layers=32)).summary["step_us"])

    def test_nor_are_layers_that_each_copy_from_the_host(self):
        trace = Trace()
        for _ in range(16):
            trace.copy("HtoD (Pinned -> Device)", 64, 9)
            for kernel in NORM, GEMM, ATTENTION, GEMM:
                trace.launch(kernel, 99)
        self.assertIsNone(self.analyze(trace).summary["step_us"])

    def test_passes_that_have_no_kernel_of_their_own(self):
        trace = Trace()
        for _ in range(4):
            for kernel in [NORM, GEMM, ATTENTION, "softmax_kernel", "gelu_kernel", GEMM] * 10 + [NORM, GEMM]:
                trace.launch(kernel, 99)
        self.assertEqual(self.column(self.analyze(trace), "count"), [62] * 4)

    def test_a_replay_is_a_step_whichever_stream_starts_first(self):
        trace = Trace()
        for number in range(6):
            order = 1 if number % 3 else -1
            trace.replay([("left", 30), ("right", 30)][::order] + [("join", 5), ("last", 5)])
        self.assertEqual(self.column(self.analyze(trace), "count"), [4] * 6)

    def test_a_closure_is_forward_work(self):
        trace = Trace()
        with trace.annotation("Optimizer.step#AdamW.step"):
            with trace.op("aten::mm") as forward:
                trace.launch(GEMM, 400)
            with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
                trace.launch(GEMM, 800)
            trace.launch(NORM, 100)
        self.assertEqual(self.analyze(trace).sums("phases", "phase"),
                         {"forward": 400, "backward": 800, "optimizer": 100})


class DiffAndProject(StepCase):
    def test_equal_steps_do_not_differ(self):
        for step in 1, 3:
            self.tpa("analyze", queued(*[5000] * 4), "--step", step, "-o", self.folder / f"{step}.json")
        doc = self.report("diff", self.folder / "1.json", self.folder / "3.json")
        self.assertEqual(doc["headlines"][0], "GPU work in a step: 5.00 ms -> 5.00 ms (no change).")

    def test_the_change_is_split_by_the_budget(self):
        doc = self.report("diff", loading(*[100] * 3), loading(*[2100] * 5), "--per-step")
        self.assertTime(doc.total("step_budget", "delta_us"), doc.summary["step_delta_us"])
        self.assertIn("Mostly data loading +2.00 ms.", doc["headlines"][0])

    def test_a_missing_rank_is_unknown(self):
        for side, ranks in ("a", 2), ("b", 1):
            (self.folder / side).mkdir()
            for rank in range(ranks):
                trace = Trace(rank=rank, world_size=ranks)
                trace.launch(GEMM, 100)
                self.write(f"{side}/rank{rank}.json", trace)
        row = self.report("diff", self.folder / "a", self.folder / "b").row("ranks", rank=1)
        self.assertCells(row, status="gone", a_time_us=100, b_time_us=None, delta_us=None, delta_pct=None)

    def test_a_queue_adds_nothing_to_a_saving(self):
        for flags in [], ["--step", 3]:
            doc = self.report("project", queued(*[5000] * 4), "--speedup", "kernel:gemm=2", *flags)
            self.assertEqual({row["saving_us"] for row in doc.rows("steps")}, {2500})
            self.assertEqual(doc.summary["saving_us"], doc.summary["plain_saving_us"])
            self.assertTime(doc.summary["projected_step_us"], doc.summary["baseline_step_us"] - 2500)

    def test_no_step_gets_faster_than_its_host(self):
        trace = Trace()
        trace.launch(NORM, 50000)
        for number in range(3):
            with trace.step(number):
                trace.spend(4000)
                trace.launch(GEMM, 5000)
        summary = self.report("project", trace, "--speedup", "kernel:gemm=100").summary
        self.assertAlmostEqual(summary["projected_step_us"], 4000, delta=20)
