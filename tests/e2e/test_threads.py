"""Every command gives the same bytes on any number of threads. These also run under ThreadSanitizer."""
import gzip
import sqlite3
from contextlib import closing

from builder import GEMM, Trace
from support import EXAMPLE, EXAMPLE_SLOW, TestCase, read_json

THREAD_COUNTS = 1, 2, 7


class Threads(TestCase):
    def assertSameOutput(self, *args):
        first, *others = (self.text(*args, "--json", "--threads", count) for count in THREAD_COUNTS)
        self.assertIn('"tables"', first)
        for other in others:
            self.assertTrue(first == other, "the output depends on the thread count")

    def assertSameFile(self, *args):
        written = set()
        for count in THREAD_COUNTS:
            out = self.folder / f"out{count}.json.gz"
            self.tpa(*args, "-o", out, "--threads", count)
            written.add(out.read_bytes())
        self.assertEqual(len(written), 1, "the file depends on the thread count")
        self.assertTrue(read_json(out)["traceEvents"])

    def ranks(self):
        for rank in range(9):
            trace = Trace(rank=rank, world_size=9)
            for _ in range(5):
                trace.run_op("aten::mm", GEMM, 100.001 + 7.3 * rank)
                trace.collective("AllReduce", 1024, 80.1 - 7.3 * rank)
            self.write(f"run/rank{rank}.json.gz", trace)
        return self.folder / "run"

    def long_trace(self):
        """Several megabytes, so that more than one thread has a share of it."""
        trace = Trace()
        for i in range(8000):
            trace.run_op(f"op{i % 50}", f"kernel{i % 70}", 1 + i % 13 / 8)
        return self.write("long.json.gz", gzip.compress(trace.encode(), 1))

    def test_analyze(self):
        self.assertSameOutput("analyze", self.long_trace())

    def test_each_event_of_a_long_trace_keeps_its_op_and_step(self):
        trace = Trace()
        for step in range(6):
            with trace.step(step):
                for i in range(1500):
                    trace.run_op(f"op{i % 3}", f"kernel{i % 3}", 1 + i % 3)
        tables = self.analyze(trace, "--threads", 7).tables
        self.assertEqual([(row["name"], row["count"], row["time_us"]) for row in tables["ops"]],
                         [("op2", 3000, 9000), ("op1", 3000, 6000), ("op0", 3000, 3000)])
        self.assertEqual([(row["count"], row["time_us"]) for row in tables["steps"]], [(1500, 3000)] * 6)

    def test_workbook(self):
        trace, written = self.long_trace(), set()
        for count in THREAD_COUNTS:
            out = self.folder / f"out{count}.xlsx"
            self.tpa("analyze", trace, "--table", "events", "-o", out, "--threads", count)
            written.add(out.read_bytes())
        self.assertEqual(len(written), 1, "the file depends on the thread count")

    def test_database(self):
        """Rows cross threads in batches. A filter leaves gaps in the ids, after the first statements."""
        trace, out = self.long_trace(), self.folder / "run.sqlite"
        queries = [f"select id, name, start_us from {table} order by id"
                   for table in ("gpu_events", "host_events")]
        for flags in [], ["--match", "kernel(?!69)"]:
            answers = [self.report("query", trace, sql, *flags).tables["query"] for sql in queries]
            expected = [[tuple(row.values()) for row in answer] for answer in answers]
            self.assertGreater(len(expected[0]), 7000)
            for count in THREAD_COUNTS:
                self.tpa("analyze", trace, "-o", out, "--force", "--threads", count, *flags)
                with closing(sqlite3.connect(out)) as database:
                    self.assertTrue([database.execute(sql).fetchall() for sql in queries] == expected)

    def test_analyze_of_ranks(self):
        self.assertSameOutput("analyze", self.ranks())

    def test_diff(self):
        self.assertSameOutput("diff", EXAMPLE, EXAMPLE_SLOW)

    def test_project(self):
        self.assertSameOutput("project", EXAMPLE, "--speedup", "category:gemm=2")

    def test_augment(self):
        self.assertSameFile("augment", self.long_trace())

    def test_merge(self):
        self.assertSameFile("merge", *sorted(self.ranks().iterdir()))
