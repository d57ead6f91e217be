"""Many ranks or threads in little memory; ranks one by one on many machines, and then from their reports."""
import shlex
import subprocess
import sys
import unittest

from builder import GEMM, Trace
from cluster import rank_trace, write_run
from support import SANITIZED, TPA, Report, TestCase, read_json

# A child's peak starts at its parent's size, so the parent is a fresh, small interpreter.
PRINT_PEAK = """import os, sys
print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"""


def requests(count, threads):
    """A pause before each launch, which the threads make in turn."""
    trace = Trace()
    for i in range(count):
        with trace.thread(trace.pid + i % threads):
            trace.run_op("aten::mm", GEMM, 100)
        trace.spend(2000)
    return trace.encode()


class Scale(TestCase):
    def measure(self, path):
        """The report, and the peak memory in KiB."""
        out = self.folder / f"{path.stem}.report.json"
        command = [TPA, "analyze", path, "--threads", "2", "-o", out]
        printed = subprocess.check_output([sys.executable, "-S", "-c", PRINT_PEAK, *command])
        return Report(read_json(out)), int(printed.split()[-1])

    def peak_kib(self, world_size):
        """Analyzes ranks that each hold 0.4 MB of events."""
        template = rank_trace(0, world_size, steps=2)
        for i in range(4000):
            template.add("cpu_op", "aten::view", template.now + i, 0.5)
        data = template.encode()
        for rank in range(world_size):
            self.write(f"run{world_size}/{rank}.json", data.replace(b'"rank": 0', b'"rank": %d' % rank, 1))
        doc, peak = self.measure(self.folder / f"run{world_size}")
        self.assertCells(doc.summary, rank_count=world_size, gpu_time_us=2400 * world_size)
        self.assertEqual([row["ranks"] for row in doc.rows("collectives")], [world_size] * 2)
        return peak

    @unittest.skipIf(SANITIZED, "sanitizers hold on to freed memory")
    def test_512_ranks_take_little_more_memory_than_8(self):
        self.assertLess(self.peak_kib(512), self.peak_kib(8) + 16 * 1024)

    @unittest.skipIf(SANITIZED, "sanitizers hold on to freed memory")
    def test_a_thread_for_each_request_changes_neither_the_saving_nor_the_memory_much(self):
        one, least = self.measure(self.write("one.json", requests(3000, threads=1)))
        many, peak = self.measure(self.write("many.json", requests(3000, threads=3000)))
        self.assertLess(peak, least + 64 * 1024)
        wanted, got = (doc.row("findings", kind="host_bound")["recoverable_us"] for doc in (one, many))
        self.assertGreater(wanted, 3000 * 1800)
        self.assertAlmostEqual(got, wanted, delta=wanted / 100)

    def test_reports_made_by_gnu_parallel_give_the_same_tables(self):
        paths = write_run(self, 6, steps=8, straggler=4, delay=500.001, clock_leads={1: 30_000})
        (self.folder / "reports").mkdir()
        job = f"{shlex.quote(TPA)} analyze {{}} -o reports/{{/.}}"
        subprocess.run(["parallel", "--halt", "now,fail=1", job, ":::", *paths], cwd=self.folder, check=True,
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        got, want = self.analyze(self.folder / "reports"), self.analyze(*paths)
        self.assertEqual((got.summary, got.tables.keys()), (want.summary, want.tables.keys()))
        self.assertTrue(want.rows("findings", kind="straggler"))
        self.assertEqual([table for table in want.tables if got.tables[table] != want.tables[table]], [])
