"""Figures that are the whole run's, and shares that are of the time that they name."""
import random
import re
from collections import Counter

from builder import GEMM, Trace
from cluster import write_run
from decoders import DENSE_LAYER, model, serve
from support import TestCase


class TopKernels(TestCase):
    def test_it_has_most_time_over_all_ranks_saved_or_not(self):
        for seed in range(8):
            rng, totals, ranks = random.Random(seed), Counter(), []
            for rank in range(3):
                ranks.append(Trace(rank=rank, world_size=3))
                times = {f"gemm_{name}": rng.randrange(1000, 9000) for name in "abcd"}
                totals.update(times)
                with ranks[-1].module("Net_0"), ranks[-1].module("Linear_0"):
                    for name, time in times.items():
                        ranks[-1].run_op("aten::mm", name, time)
            if seed % 2:
                ranks = [self.write(f"saved{i}.json", self.text(r, "--json")) for i, r in enumerate(ranks)]
            doc = self.analyze(*ranks)
            rows = [doc.row("categories"), doc.row("module_types", type="Linear"), *doc.rows("module_tree")]
            self.assertEqual([row["top_kernel"] for row in rows], [totals.most_common(1)[0][0]] * 4, seed)

    def test_the_mix_of_categories_is_the_runs(self):
        ranks = [Trace(rank=rank, world_size=2) for rank in range(2)]
        for trace, kernel, time in zip(ranks, (GEMM, "flash_fwd_kernel"), (600, 400)):
            with trace.module("Net_0"):
                trace.launch(kernel, time)
        self.assertEqual(self.analyze(*ranks).row("module_tree")["category_mix"], "gemm 60%, attention 40%")

    def test_a_parts_top_kernel_is_the_runs(self):
        def rank(number, name, duration):
            layer = [kernel._replace(name=name, duration=duration) if kernel.part == "down_proj" else kernel
                     for kernel in DENSE_LAYER]
            return serve(model(layer, layer), trace=Trace(rank=number, world_size=3))
        doc = self.analyze(rank(0, "gemm_rare", 300), rank(1, "gemm_usual", 200), rank(2, "gemm_usual", 200))
        self.assertEqual(doc.row("parts", part="down_proj")["top_kernel"], "gemm_usual")


class Shares(TestCase):
    def test_the_headline_gives_the_path_that_crosses_the_ranks(self):
        ranks = [Trace(rank=rank, world_size=2) for rank in range(2)]
        for trace, host, wait in zip(ranks, (0, 9000), (9000, 0)):
            trace.run_op("aten::mm", GEMM, 10)
            trace.spend(20 + host)
            trace.collective("AllReduce", 1000, 1000 + wait)
            trace.sync_device()
        doc = self.analyze(*ranks)
        host, communication = (round(doc.row("critical_path", **{"class": name})["share_pct"])
                               for name in ("host", "gpu_communication"))
        self.assertEqual((host, communication), (90, 10))
        self.assertIn("Critical path: host 90%, gpu_communication 10%.", " ".join(doc["headlines"]))

    def test_calls_outside_the_elapsed_time_or_side_by_side_take_none_of_it(self):
        trace = Trace()
        with trace.thread(77):
            trace.call("cudaHostRegister", 50_000)
        trace.spend(60_000)
        with trace.annotation("work"):
            start = trace.now
            trace.launch(GEMM, 10)
            trace.call("cudaMalloc", 5000)
            trace.launch(GEMM, 10)
        for tid in 78, 79:
            trace.add("cuda_runtime", "cudaEventQuery", start + 1, 5000, tid=tid)
        for flags in [], ["--annotation", "work"]:
            line = re.search("^Runtime calls.*", self.text(trace, *flags), re.M).group()
            self.assertLessEqual(sum(map(int, re.findall(r"(\d+)%", line))), 100, line)
            self.assertIn("cudaMalloc", line)


class UnnamedGroups(TestCase):
    def pairs(self, durations, hosts):
        """Even and odd ranks gather apart, on one clock. `durations` gives a step's for each pair."""
        ranks = [Trace(rank=rank, world_size=4) for rank in range(4)]
        for rank, trace in enumerate(ranks):
            trace.header["host_name"] = hosts[rank]
            for step in range(8):
                duration = durations(step)[rank % 2]
                trace.collective("AllGather", 1000, duration, with_args=False)
                trace.spend(20_000)
        return ranks

    def assertPairs(self, doc):
        self.assertEqual([(row["ranks"], row["wait_us"]) for row in doc.rows("collectives", group=None)],
                         [(2, 0)] * 16)
        self.assertEqual([row["clock_offset_us"] for row in doc.rows("ranks")], [None] * 4)

    def test_ranks_of_one_host_that_end_apart(self):
        self.assertPairs(self.analyze(*self.pairs(lambda step: (1500, 3000), "aaaa")))

    def test_ranks_that_no_difference_of_clocks_brings_together(self):
        self.assertPairs(self.analyze(*self.pairs(lambda step: (100, 200 + 2000 * step), "abcd")))

    def test_a_run_that_names_smaller_groups(self):
        ranks = self.pairs(lambda step: (1500, 3000), "abcd")
        for rank, trace in enumerate(ranks):
            trace.collective("AllReduce", 1000, 200, group=str(rank // 2))
            trace.find("kernel")[-1]["args"] |= {"Group size": 2, "Process Group Ranks": ""}
        self.assertPairs(self.analyze(*ranks))

    def test_one_group_keeps_its_waits_and_clocks(self):
        ranks = write_run(self, 4, clock_leads={3: 7000}, straggler=1, delay=500, with_args=False)
        doc = self.analyze(*ranks)
        self.assertEqual({(row["ranks"], row["last_rank"]) for row in doc.rows("collectives")}, {(4, 1)})
        self.assertEqual(doc.row("ranks", rank=3)["clock_offset_us"], 7000)
