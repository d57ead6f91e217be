"""With ranks left out, what depends on them is null or marked as a bound, and the bound holds."""
import random
from dataclasses import replace

from builder import ELEMENTWISE, GEMM, Trace, tensor
from cluster import LATENCY, write_run
from parallel_run import Run
from support import TestCase

LARGE = tensor(8192, 8192)


def write_ranks(case, delays, with_args=True):
    """Each rank comes late by its delay to a transfer of 2 ms."""
    paths = []
    for rank, delay in enumerate(delays):
        trace = Trace(rank=rank, world_size=len(delays))
        with trace.step(0):
            trace.run_op("aten::mm", GEMM, 2000, LARGE, LARGE)
            trace.sync_device()
            trace.spend(delay)
            trace.collective("AllReduce", 1 << 24, 2000 + max(delays) - delay, with_args=with_args)
            trace.run_op("aten::add", ELEMENTWISE, 200, LARGE, LARGE)
            trace.sync_device()
        paths.append(case.write(f"{max(delays)}/rank{rank}.json", trace))
    return paths


class Tables(TestCase):
    def test_a_filter_and_missing_files_give_the_same_bounds(self):
        paths = write_run(self, 4, straggler=3, delay=5000)
        for inputs in [self.folder / "run", "--rank", "0,1"], paths[:2]:
            doc = self.analyze(*inputs)
            self.assertCells(doc.row("collective_summary"), bandwidth_is_lower_bound=True)
            self.assertCells(doc.row("communication"), exposed_transfer_us=None, wait_is_lower_bound=True)
            self.assertCells(doc.row("ranks", rank=0), wait_is_lower_bound=True)
            self.assertCells(doc.row("what_if"), is_upper_bound=True)
            finding = doc.row("findings", kind="exposed_communication")
            self.assertRegex(finding["evidence"], "at least .* waits for other ranks, and at most")
            self.assertIn("Analyze all ranks", finding["remedy"])
            self.assertIn("is lower bound", self.text("analyze", *inputs, "--table", "collectives"))

    def test_the_bounds_hold_for_any_ranks(self):
        paths, rng = write_run(self, 4, straggler=3, delay=5000), random.Random(1)
        for count in 1, 2, 2, 3, 4:
            doc = self.analyze(*rng.sample(paths, count))
            row = doc.row("collective_summary")
            self.assertEqual(row["bandwidth_is_lower_bound"], True if count < 4 else None)
            self.assertLessEqual(row["bus_gb_per_s"], 75)
            self.assertEqual(doc.row("communication")["exposed_transfer_us"],
                             None if count < 4 else 16 * LATENCY)

    def test_a_group_of_unknown_size_is_whole_only_in_a_whole_run(self):
        paths = write_run(self, 3, with_args=False)
        for given, is_bound in (paths, None), (paths[:2], True):
            row = self.analyze(*given).row("collective_summary")
            self.assertCells(row, bandwidth_is_lower_bound=is_bound)

    def test_groups_that_are_all_there_stay_exact(self):
        folder = Run(stages=1, replicas=2, tensor=2).write(self.folder / "run")
        rows = self.analyze(folder, "--rank", "0,1").rows("collectives")
        self.assertEqual({(row["description"], row["bandwidth_is_lower_bound"]) for row in rows},
                         {("TENSOR_MODEL_PARALLEL_GROUP", None), ("DATA_PARALLEL_GROUP", True),
                          ("default_pg", True)})

    def test_only_whole_chains_show_a_pipelines_bubble(self):
        folder = Run(replicas=2, tensor=1).write(self.folder / "run")
        whole = self.analyze(folder).summary
        self.assertAlmostEqual(self.analyze(folder, "--rank", "0-2,4-7").summary["bubble_pct"],
                               whole["bubble_pct"], delta=0.1)
        for ranks in "0-3", "2-7":
            doc = self.analyze(folder, "--rank", ranks)
            self.assertCells(doc.summary, bubble_pct=None)
            self.assertIn("pipeline 4", doc.summary["parallel_layout"])
            self.assertFalse({"pipeline_bubble", "pipeline_imbalance", "late_ranks"} &
                             {row["kind"] for row in doc.rows("findings")})

    def test_an_attainable_step_says_that_it_holds_waiting(self):
        paths = write_ranks(self, (0, 0, 50_000), with_args=False)
        for given, is_said in (paths, False), (paths[:2], True):
            said = " ".join(self.analyze(*given)["headlines"])
            self.assertIn("attainable", said)
            self.assertEqual("with any wait for missing ranks" in said, is_said)


class Projections(TestCase):
    def test_the_wait_for_a_missing_rank_does_not_grow_with_a_slower_link(self):
        def saving(delay):
            paths = write_ranks(self, (0, 0, delay))[:2]
            return self.report("project", *paths, "--to-gpu", "l40s").summary["saving_us"]
        self.assertAlmostEqual(saving(50_000), saving(0), delta=2)

    def test_the_kernels_themselves_lose_nothing_on_waiting(self):
        def summary(delay):
            return self.report("project", *write_ranks(self, (0, delay)), "--to-gpu", "l40s").summary
        even = summary(0)
        self.assertAlmostEqual(even["plain_saving_us"], even["saving_us"], delta=20)
        self.assertAlmostEqual(summary(50_000)["plain_saving_us"], even["plain_saving_us"], delta=2)

    def test_nor_do_they_save_on_it(self):
        doc = self.report("project", *write_ranks(self, (0, 50_000)), "--speedup", "category:communication=2")
        self.assertCells(doc.summary, plain_saving_us=1000, saving_is_upper_bound=None)
        self.assertCells(doc.row("steps"), plain_saving_us=1000)

    def test_a_faster_link_gains_at_most_what_is_said(self):
        run = Run(stages=1, replicas=4, tensor=1, microbatches=1, gpu_factors={3: 1.5})
        folder = run.write(self.folder / "run")
        doc = self.report("project", folder, "--rank", "0,1", "--speedup", "category:communication=2")
        self.assertTrue(doc.summary["saving_is_upper_bound"])
        self.assertIn("upper bound", " ".join(doc["headlines"]))
        self.assertLess(doc.summary["projected_step_us"], replace(run, transfer_us=50).step_us())

    def test_so_does_a_faster_rank(self):
        folder = Run(stages=1, replicas=4, tensor=1, gpu_factors={1: 1.5, 3: 1.5}).write(self.folder / "run")
        for change in ("--fix", "straggler"), ("--speedup", "rank:1=1.5"):
            for ranks, is_bound in ("0-2", True), ("0-3", None):
                self.assertCells(self.report("project", folder, "--rank", ranks, *change).summary,
                                 saving_is_upper_bound=is_bound)
