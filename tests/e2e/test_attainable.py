"""Attainable times: the curves, whose they are, and their sums. The GPU is an H100."""
import random

from builder import Trace, tensor
from decoders import ADD, GEMM, decode_marker, serve
from test_model_config import DENSE, ConfigCase

EVENTS = "select ideal_us, attainable_us from gpu_events order by start_us"


def products(*shapes, duration=1e6):
    trace = Trace()
    for m, n, k in shapes:
        trace.run_op("aten::mm", GEMM, duration, tensor(m, k), tensor(k, n))
    return trace


class Curves(ConfigCase):
    def events(self, trace, *flags):
        return self.report("query", trace, EVENTS, *flags).rows("query")

    def test_a_users_curve_is_the_documented_formula(self):
        curves = self.write("curves.csv", "GPU;Family;dtype;fixed_us;compute_pct;bandwidth_pct;sharpness\n"
                                          "h100-sxm;gemm;bf16;4;50;80;2\n")
        row = self.analyze(products((100, 4096, 4096)), "--curves", curves).row("op_shapes")
        compute, memory = row["compute_floor_us"] * 128 / 100 / 0.5, row["memory_floor_us"] / 0.8
        self.assertAlmostEqual(row["attainable_us"], 4 + (compute ** 2 + memory ** 2) ** 0.5, delta=0.01)
        self.assertEqual(row["attainable_basis"], "user")

    def test_sizes_are_interpolated_by_their_logarithm(self):
        curves = self.write("curves.csv", "gpu,family,size,fixed_us,bandwidth_pct\n"
                                          "h100-sxm,gemm,64,30,100\nh100-sxm,gemm,4,10,100\n")
        rows = self.events(products((1, 8, 8), (16, 8, 8), (512, 8, 8)), "--curves", curves)
        self.assertEqual([round(row["attainable_us"]) for row in rows], [10, 20, 30])

    def test_bad_curves_name_their_line_and_cause(self):
        for row, word in [("h1000,gemm,,70", "h1000"), ("b200,gem,,70", "decode_attention"),
                          ("b200,gemm,bf17,70", "bf17"), ("b200,gemm,,170", "above 100"),
                          ("b200,gemm,,0.7", "70%"), ("b200,gemm,,", "neither"),
                          ("l40s,gemm,,60", "earlier")]:
            path = self.write("curves.csv", f"gpu,family,dtype,compute_pct\nl40s,gemm,,50\n{row}\n")
            self.assertRefused(["analyze", products((8, 8, 8)), "--curves", path], "curves.csv, line 3", word)

    def test_it_is_above_the_floor_and_blind_to_durations(self):
        rng = random.Random(27)
        shapes = [[int(2 ** rng.uniform(0, 14)) for _ in "mnk"] for _ in range(100)]
        for gpu in "h100-sxm", "l40s", "mi355x", "rtx4090", "max1550":
            rows = self.events(products(*shapes), "--gpu-model", gpu)
            self.assertEqual(rows, self.events(products(*shapes, duration=3e6), "--gpu-model", gpu))
            for row in rows:
                self.assertTrue(row["ideal_us"] <= row["attainable_us"] < 20 + 20 * row["ideal_us"], row)

    def test_a_gpu_without_measurements_takes_its_architectures_shares(self):
        measured, borrowed = (self.analyze(products((8192, 8192, 8192)), "--gpu-model", gpu).row("op_shapes")
                              for gpu in ("b200", "gb200"))
        self.assertEqual([measured["attainable_basis"], borrowed["attainable_basis"]],
                         ["benchmarks", "borrowed"])
        self.assertAlmostEqual(borrowed["attainable_us"] / borrowed["ideal_us"],
                               measured["attainable_us"] / measured["ideal_us"], delta=0.02)

    def test_less_bandwidth_for_each_sm_is_easier_to_fill(self):
        curves = self.write("curves.csv", "gpu,family,bandwidth_pct\nrtxpro6000-server,gemm,40\n")
        trace = products((1, 16384, 16384))
        rows = [self.analyze(trace, "--gpu-model", gpu, "--curves", curves).row("op_shapes")
                for gpu in ("rtxpro6000-server", "gb10")]
        self.assertEqual([row["attainable_basis"] for row in rows], ["user", "borrowed"])
        shares = [row["ideal_us"] / row["attainable_us"] for row in rows]
        self.assertAlmostEqual(shares[1] / shares[0], (1597 / 188) / (273 / 48), delta=0.05)

    def test_a_collective_is_bound_by_its_link(self):
        trace = Trace(rank=0, world_size=8)
        trace.collective("allreduce", 1 << 28, 9000)
        size = self.analyze(trace).row("communication")["bytes"]
        at_peak_us = 2 * size * 7 / 8 / 450e3
        self.assertTrue(at_peak_us < self.events(trace)[0]["attainable_us"] < 1.5 * at_peak_us)

    def test_the_tables_agree_and_the_step_holds_them(self):
        trace, config = serve(DENSE, steps=3), ("--model-config", self.config())
        doc = self.analyze(trace, *config)
        total = sum(row["attainable_us"] or 0 for row in self.events(trace, *config))
        for table in "op_shapes", "parts":
            self.assertTime(sum(row["attainable_us"] or 0 for row in doc.rows(table)), total)
        self.assertAlmostEqual(sum(row["step_attainable_us"] or 0 for row in doc.rows("parts")), total / 3,
                               delta=0.02)
        self.assertTrue(doc.summary["step_floor_us"] < total / 3 < doc.summary["step_attainable_us"])

    def test_the_budgets_ideal_is_the_floor_though_some_kernels_could_be_fused_away(self):
        trace = Trace()
        with trace.annotation(decode_marker(8, 1000)):
            for kernel in DENSE:
                trace.launch(kernel.name, kernel.duration)
                if kernel.part == "o_proj":
                    trace.run_op("aten::add", ADD, 200, tensor(8192, 4096), tensor(8192, 4096))
            trace.sync_device()
        doc = self.floors(trace)
        self.assertAlmostEqual(doc.row("step_budget", part="ideal")["time_us"], doc.summary["step_floor_us"],
                               delta=0.1)

    def test_the_step_leaves_out_slow_kernels_and_the_host(self):
        slowed = [kernel._replace(duration=kernel.duration * 3) if kernel.name == GEMM else kernel
                  for kernel in DENSE]
        quick, slow = (self.floors(serve(kernels, steps=3)).summary for kernels in (DENSE, slowed))
        self.assertGreater(slow["step_us"], 2 * quick["step_us"])
        self.assertAlmostEqual(slow["step_attainable_us"], quick["step_attainable_us"], delta=0.01)

    def test_the_step_of_a_run_leaves_out_waiting_for_a_late_rank(self):
        for rank, lateness in enumerate([0, 5000]):
            trace = Trace(rank=rank, world_size=2)
            for step in range(4):
                with trace.step(step):
                    trace.spend(lateness)
                    trace.run_op("aten::mm", GEMM, 2000, tensor(8192, 8192), tensor(8192, 8192))
                    trace.collective("allreduce", 1024, 5100 - lateness, with_args=False)
                    trace.sync_device()
            self.write(f"run/rank{rank}.json", trace)
        early, late, both = (self.analyze(self.folder / "run" / name).summary["step_attainable_us"]
                             for name in ("rank0.json", "rank1.json", "."))
        self.assertAlmostEqual(early - late, 5000, delta=1)
        self.assertAlmostEqual(both, late, delta=1)

    def test_a_step_that_beats_its_attainable_time_says_so(self):
        curves = self.write("curves.csv", "gpu,family,bandwidth_pct\nh100-sxm,gemm,5\n")
        for flags in [], ["--curves", curves]:
            line = self.floors(serve(DENSE, steps=3), *flags)["headlines"][1]
            self.assertEqual("an estimate that these kernels beat" in line, bool(flags))
