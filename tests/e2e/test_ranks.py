"""A distributed run: finding its ranks, matching their collectives, and naming the straggler."""
from builder import BASE_NANOSECONDS, CUDA, GEMM, HIP, Trace
from cluster import ELEMENTS, LATENCY, rank_trace, write_run
from support import CASES, TestCase


def lasting(duration, rank=None):
    trace = Trace(rank=rank, world_size=3)
    trace.run_op("aten::mm", GEMM, duration)
    return trace


class Inputs(TestCase):
    def ranks(self, *args):
        doc = self.analyze(*args)
        self.assertAddsUp(doc)
        return doc.sums("ranks", "rank")

    def test_the_trace_names_its_rank_before_the_file_does(self):
        for rank in range(3):
            self.write(f"run/rank{2 - rank}.json", lasting(10 + rank, rank))
        self.assertEqual(self.ranks(self.folder / "run"), {0: 10, 1: 11, 2: 12})
        self.assertEqual(self.ranks(self.folder / "run", "--rank", 2), {2: 12})

    def test_else_the_file_name(self):
        paths = self.write("job7_rank-10.json", lasting(10)), self.write("job7_rank-2.json", lasting(20))
        self.assertEqual(self.ranks(*paths), {10: 10, 2: 20})

    def test_else_the_order(self):
        paths = self.write("zebra.json", lasting(10)), self.write("aardvark.json", lasting(20))
        self.assertEqual(self.ranks(*paths), {0: 10, 1: 20})

    def test_other_files_are_passed_over_with_a_note(self):
        paths = write_run(self, 2)
        want = self.ranks(*paths)
        self.tpa("analyze", paths[0], "-o", self.folder / "run" / "report.json")
        self.write("run/execution.json", (CASES / "execution_trace.json").read_bytes())
        self.write("run/notes.txt", "hello")
        front_end = Trace()
        with front_end.frame("api_server.py(1): serve"):
            front_end.spend(100)
        self.write("run/front.async_llm.pt.trace.json.gz", front_end)
        doc = self.analyze(self.folder / "run", "--strict")
        self.assertEqual((doc.sums("ranks", "rank"), doc.summary["rank_count"]), (want, 2))
        self.assertIn("execution.json", self.text("analyze", self.folder / "run"))

    def assertWarns(self, pattern, ranks):
        doc = self.analyze(self.folder / "run")
        self.assertRegex("\n".join(warning["message"] for warning in doc["warnings"]), pattern)
        self.assertEqual(doc.sums("ranks", "rank"), dict.fromkeys(ranks, 4800))
        self.assertEqual(doc.summary["gpu_time_us"], 4800 * len(ranks))

    def test_a_missing_rank(self):
        write_run(self, 4)[2].unlink()
        self.assertWarns(r"(?i)rank.*\b2\b", [0, 1, 3])

    def test_a_doubled_rank(self):
        self.write("run/retry.json.gz", write_run(self, 3)[1].read_bytes())
        self.assertWarns(r"retry\.json", [0, 1, 2])

    def test_an_unreadable_rank(self):
        write_run(self, 3)[1].write_bytes((CASES / "corrupt_gzip.json.gz").read_bytes())
        self.assertWarns("host_8999", [0, 2])

    def test_rows_show_their_spread_and_pool_their_statistics(self):
        row = self.analyze(lasting(10, 0), lasting(20, 1), lasting(30, 2)).row("kernels")
        self.assertCells(row, count=3, time_us=60, mean_us=20, stddev_us=10, rank_min_us=10, rank_max_us=30)

    def test_diff_takes_two_runs(self):
        write_run(self, 3, "even")
        write_run(self, 3, "uneven", straggler=1, delay=500)
        doc = self.report("diff", self.folder / "even", self.folder / "uneven")
        self.assertEqual(doc.sums("categories", "category", "delta_us"), {"communication": 2 * 4 * 500})


class Collectives(TestCase):
    def test_latency_skew_and_bandwidth(self):
        doc = self.analyze(*write_run(self, 4, straggler=2, delay=500))
        self.assertEqual(len(doc.rows("collectives")), 4)
        for row in doc.rows("collectives"):
            self.assertCells(row, collective="allreduce", bytes=2 * ELEMENTS, latency_us=LATENCY, last_rank=2,
                             start_skew_us=500, end_skew_us=0, algo_gb_per_s=50, bus_gb_per_s=75)
        self.assertCells(doc.row("collective_summary"), count=4, latency_us=4 * LATENCY, bus_gb_per_s=75)

    def test_kernels_without_args_match_by_order(self):
        for vendor in CUDA, HIP:
            with self.subTest(vendor.prefix):
                doc = self.analyze(*write_run(self, 3, straggler=0, delay=500, vendor=vendor,
                                              with_args=False))
                self.assertEqual([(row["latency_us"], row["bytes"]) for row in doc.rows("collectives")],
                                 [(LATENCY, None)] * 4)

    def test_groups_match_apart_whatever_their_order(self):
        traces = [Trace(rank=rank, world_size=2) for rank in range(2)]
        calls = [("AllReduce", 1000, 100, "1"), ("Broadcast", 3000, 300, "2")]
        for trace, order in zip(traces, (calls, calls[::-1])):
            for call in order:
                trace.collective(*call, stream=20 + int(call[3]))
        doc = self.analyze(*traces, "--strict")
        self.assertEqual({(row["collective"], row["ranks"], row["latency_us"], row["bus_gb_per_s"])
                          for row in doc.rows("collectives")},
                         {("allreduce", 2, 100, 0.02), ("broadcast", 2, 300, 0.02)})

    def test_sequences_that_disagree_are_reported_not_paired(self):
        traces = [Trace(rank=rank, world_size=2) for rank in range(2)]
        for trace, kind, duration in zip(traces, ("AllGather", "Broadcast"), (700, 50)):
            trace.collective("AllReduce", 1000, 100)
            trace.collective(kind, 1000, duration)
        doc = self.analyze(*traces)
        self.assertTrue(doc["warnings"])
        self.assertLessEqual({row["collective"] for row in doc.rows("collectives", ranks=2)}, {"allreduce"})

    def test_base_times_are_added_before_ranks_are_compared(self):
        later_base = rank_trace(1, 2, clock_lead=-400_000)
        later_base.header["baseTimeNanoseconds"] = BASE_NANOSECONDS + 400_000_000
        doc = self.analyze(rank_trace(0, 2), later_base)
        self.assertEqual([row["start_skew_us"] for row in doc.rows("collectives")], [0] * 4)
        self.assertEqual(doc.sums("ranks", "rank", "clock_offset_us"), {})


class Stragglers(TestCase):
    def assertBlames(self, doc, rank):
        finding = doc.row("findings", kind="straggler")
        self.assertRegex(finding["title"], rf"(?i)rank {rank}\b")
        self.assertAlmostEqual(finding["recoverable_us"], 8 * 500, delta=500)
        self.assertIn("load_batch", finding["place"] + finding["evidence"])
        self.assertEqual(doc.sums("ranks", "rank", "wait_us"), {r: 8 * 500 for r in range(4) if r != rank})

    def test_a_planted_straggler(self):
        self.assertBlames(self.analyze(*write_run(self, 4, steps=8, straggler=2, delay=500)), 2)

    def test_a_planted_clock_offset_does_not_take_the_blame(self):
        paths = write_run(self, 4, steps=8, straggler=2, delay=500, clock_leads={1: 30_000})
        doc = self.analyze(*paths)
        self.assertBlames(doc, 2)
        self.assertEqual(doc.sums("ranks", "rank", "clock_offset_us"), {1: 30_000})
        self.assertEqual({row["start_skew_us"] for row in doc.rows("collectives")}, {500})
        self.assertIn("clock", self.text("analyze", *paths).lower())

    def test_an_even_run_has_none(self):
        doc = self.analyze(*write_run(self, 4, steps=8, clock_leads={3: 900}))
        self.assertEqual((doc.rows("findings", kind="straggler"), doc.summary["rank_count"]), ([], 4))
