"""The tables of ranks and of host ops, for one warm step."""
from builder import GEMM, Trace
from cluster import write_run
from support import TestCase


class OneStep(TestCase):
    def test_a_rank_leaves_out_what_came_before_its_steps(self):
        for rank in range(2):
            trace = Trace(rank=rank, world_size=2)
            trace.run_op("aten::copy_", GEMM, 50000)
            for number in range(5):
                with trace.step(number):
                    trace.run_op("aten::mm", GEMM, 1000 * (1 + rank))
            self.write(f"run/{rank}.json", trace)
        doc = self.analyze(self.folder / "run")
        self.assertEqual(doc.sums("ranks", "rank", "step_time_us"), {0: 1000, 1: 2000})
        self.assertRegex(self.text(self.folder / "run"), r"Ranks \(in one warm step\)\n.*\n +0 +1.00 ms")

    def test_a_ranks_step_adds_up(self):
        write_run(self, 3)
        for row in self.analyze(self.folder / "run").tables["ranks"]:
            self.assertAlmostEqual(row["step_busy_us"] + row["step_idle_us"], row["step_elapsed_us"], 2)
            self.assertLessEqual(row["step_wait_us"], row["wait_us"])

    def test_host_ops_without_a_gpu(self):
        trace = Trace()
        with trace.op("load_weights"):
            trace.spend(90000)
        for number in range(5):
            with trace.step(number), trace.op("aten::mm"):
                trace.spend(100)
        row = self.analyze(trace).row("cpu_ops", name="aten::mm")
        self.assertEqual(row["step_count"], 1)
        self.assertTime(row["step_cpu_time_us"], row["cpu_time_us"] / 5)
        self.assertNotIn("load_weights", self.text(trace))
