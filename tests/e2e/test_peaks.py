"""Shares of peak across ranks and steps, and the datasheet behind them."""
from builder import GEMM, Trace, tensor
from support import TestCase

H100_BF16_TFLOPS = 989.4
FLOOR_US = 1e11 / H100_BF16_TFLOPS / 1e6


def multiply(trace: Trace, duration: int = 200) -> Trace:
    trace.run_op("aten::mm", GEMM, duration, tensor(4000, 5000), tensor(5000, 2500))
    return trace


class Shares(TestCase):
    def assertUtilisation(self, summary: dict, time_us: float) -> None:
        self.assertAlmostEqual(summary["flop_utilization_pct"], 100 * FLOOR_US / time_us, delta=0.01)

    def test_a_rank_on_an_unlisted_gpu_dilutes_nothing(self) -> None:
        alone = self.analyze(multiply(Trace()))
        for rank, name in enumerate(["NVIDIA H100 80GB HBM3", "Acme X1"]):
            trace = multiply(Trace(rank=rank, world_size=2))
            trace.header["deviceProperties"][0]["name"] = name
            self.write(f"run/rank{rank}.json", trace)
        both = self.analyze(self.folder / "run")
        for table in "op_shapes", "kernels":
            for share in "compute_pct", "bandwidth_pct":
                self.assertEqual(both.row(table)[share], alone.row(table)[share])
        self.assertEqual(both.summary["flop_utilization_pct"], alone.summary["flop_utilization_pct"])

    def test_a_share_above_the_peak_is_shown_with_a_note(self) -> None:
        doc = self.analyze(multiply(Trace(), 50))
        self.assertAlmostEqual(doc.row("op_shapes")["compute_pct"], 100 * FLOOR_US / 50, delta=0.01)
        self.assertIn("aten::mm reaches 202% of the peak FLOP rate", " ".join(doc["notes"]))
        self.assertNotIn("reaches", " ".join(self.analyze(multiply(Trace()))["notes"]))

    def test_utilisation_is_of_the_warm_steps(self) -> None:
        trace = Trace()
        for step in range(6):
            with trace.step(step):
                trace.spend(300 if step else 50_000)
                multiply(trace).sync_device()
        summary = self.analyze(trace).summary
        self.assertLess(summary["step_us"], 600)
        self.assertUtilisation(summary, summary["step_us"])

    def test_utilisation_ignores_work_from_before_the_recording(self) -> None:
        trace = Trace()
        ids = {"device": 0, "stream": 7, "correlation": 1}
        trace.add("kernel", "earlier", trace.now - 5000, 4000, ids, pid=0, tid=7)
        self.assertUtilisation(self.analyze(multiply(trace)).summary, 200)

    def test_recomputation_takes_time_but_adds_no_utilisation(self) -> None:
        trace = Trace()
        with trace.op("CheckpointFunction") as forward, trace.module("Block_0"):
            multiply(trace)
        with trace.autograd_thread(), trace.backward(forward, "CheckpointFunctionBackward"):
            with trace.module("Block_0"):
                multiply(trace)
        summary = self.analyze(trace).summary
        self.assertEqual(summary["flop"], 2e11)
        self.assertUtilisation(summary, 401)


class Headings(TestCase):
    def test_words_stand_for_a_heading_with_underscores(self) -> None:
        sheets = [self.write(f"sheet{i}.csv", f"id,{heading},bf16\nh100-sxm,2000,700\n")
                  for i, heading in enumerate(["mem_bw_gbs", "Mem Bw Gbs"])]
        plain, worded = (self.analyze(multiply(Trace()), "--datasheet", sheet) for sheet in sheets)
        self.assertIsNotNone(plain.row("op_shapes")["bandwidth_pct"])
        self.assertEqual(worded.tables["op_shapes"], plain.tables["op_shapes"])

    def test_a_column_that_was_meant_to_count_is_named(self) -> None:
        sheet = self.write("sheet.csv", "id,mem_bw_gbps,bf16,speed,vendor\nh100-sxm,2000,700,5,NVIDIA\n")
        messages = self.tpa("analyze", multiply(Trace()), "--datasheet", sheet, "--strict").stderr.decode()
        self.assertRegex(messages, "'mem_bw_gbps'.*did you mean 'mem_bw_gbs'")
        self.assertIn("'speed'", messages)
        self.assertNotIn("vendor", messages)
