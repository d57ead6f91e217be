"""Many ranks: in little memory on one machine, or one by one on many and then from their reports."""
import shlex
import subprocess
import sys
import unittest

from cluster import rank_trace, write_run
from support import SANITIZED, TPA, Report, TestCase, read_json

# A child's peak starts at its parent's size, so the parent is a fresh, small interpreter.
PRINT_PEAK = """import os, sys
print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"""


class Scale(TestCase):
    def peak_kib(self, world_size):
        """Analyzes ranks that each hold 0.4 MB of events."""
        template = rank_trace(0, world_size, steps=2)
        for i in range(4000):
            template.add("cpu_op", "aten::view", template.now + i, 0.5)
        data, out = template.encode(), self.folder / f"report{world_size}.json"
        for rank in range(world_size):
            self.write(f"run{world_size}/{rank}.json", data.replace(b'"rank": 0', b'"rank": %d' % rank, 1))
        command = [TPA, "analyze", self.folder / f"run{world_size}", "--threads", "2", "-o", out]
        printed = subprocess.check_output([sys.executable, "-S", "-c", PRINT_PEAK, *command])
        doc = Report(read_json(out))
        self.assertCells(doc.summary, rank_count=world_size, gpu_time_us=2400 * world_size)
        self.assertEqual([row["ranks"] for row in doc.rows("collectives")], [world_size] * 2)
        return int(printed.split()[-1])

    @unittest.skipIf(SANITIZED, "sanitizers hold on to freed memory")
    def test_512_ranks_take_little_more_memory_than_8(self):
        self.assertLess(self.peak_kib(512), self.peak_kib(8) + 16 * 1024)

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
