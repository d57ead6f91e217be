"""SQL over the events and the report's tables, and the same tables as a file."""
import csv
import io
import sqlite3
from contextlib import closing

from builder import GEMM, NORM, Trace, tensor
from support import ROOT, TestCase

EXAMPLE = ROOT / "data" / "example.json.gz"


def two_steps(**options):
    trace = Trace(**options)
    for number in 1, 2:
        with trace.step(number), trace.module("Block_0"), trace.frame("model.py(7): forward"):
            with trace.op("aten::linear"):
                trace.run_op("aten::mm", GEMM, 100 * number, tensor(8, 16), tensor(16, 32))
            trace.run_op("aten::rms_norm", NORM, 5)
            trace.sync_device()
    return trace


class Queries(TestCase):
    def rows(self, source, sql, *flags):
        return [tuple(row.values()) for row in self.report("query", source, sql, *flags).tables["query"]]

    def test_an_event_has_all_that_it_belongs_to(self):
        sql = "select op, module, source, step, flop, time_us from gpu_events where category = 'gemm'"
        self.assertEqual(self.rows(two_steps(), sql), [
            ("aten::mm", "Block_0", "model.py:7 forward", step, 2 * 8 * 16 * 32, 100 * step)
            for step in (1, 2)])

    def test_a_launch_leads_up_through_everything_around_it(self):
        sql = """with recursive chain(id) as (
                     select launch_id from gpu_events where step = 2 and category = 'gemm'
                     union all select parent_id from host_events join chain using (id))
                 select depth, kind, name from host_events join chain using (id) order by depth"""
        self.assertEqual(self.rows(two_steps(), sql), [
            (0, "annotation", "ProfilerStep#2"), (1, "frame", "nn.Module: Block_0"),
            (2, "frame", "model.py(7): forward"), (3, "op", "aten::linear"), (4, "op", "aten::mm"),
            (5, "call", "cudaLaunchKernel")])

    def test_ranks_share_no_ids(self):
        for rank in 0, 1:
            self.write(f"run/rank{rank}.json", two_steps(rank=rank, world_size=2))
        sql = """select g.rank, count(*) from gpu_events g join host_events h on h.id = g.launch_id
                 where h.rank = g.rank group by 1"""
        self.assertEqual(self.rows(self.folder / "run", sql), [(0, 4), (1, 4)])

    def test_filters_apply(self):
        self.assertEqual(self.rows(two_steps(), "select sum(time_us) from gpu_events", "--step", 2), [(205,)])

    def test_the_answer_keeps_its_order_repeats_and_types(self):
        sql = "select 2 n, 'x' n, 1e-9 tiny union all select 1, 3, null union all select 1, 3, null"
        self.assertEqual(self.rows(two_steps(), sql), [(2, "x", 1e-9), (1, "3", None), (1, "3", None)])
        self.assertEqual(self.rows(two_steps(), "select name from kernels where 0"), [])

    def test_any_column_name_survives_json_and_csv(self):
        name = 'max(1, 2) "\\'
        sql = f"select 2 as [{name}], 3 b"
        self.assertEqual(self.report("query", two_steps(), sql).tables["query"], [{name: 2, "b": 3}])
        text = self.text("query", two_steps(), sql, "--format", "csv")
        self.assertEqual(list(csv.reader(io.StringIO(text))), [[name, "b"], ["2", "3"]])

    def test_a_saved_report_has_tables_but_no_events(self):
        saved = self.folder / "saved.json"
        self.tpa("analyze", two_steps(), "-o", saved)
        self.assertEqual(self.rows(saved, "select gpu_time_us from summary"), [(310,)])
        self.assertRefused(["query", saved, "select count(*) from gpu_events"], "saved report")
        self.assertRefused(["query", saved, "select count(*) from gpu_events, kernels"], "saved report")

    def test_bad_sql_is_named_before_any_trace_is_read(self):
        self.assertRefused(["query", "absent.json", "select name,\n  nonesuch from kernels"],
                           "line 2, column 3", "nonesuch")
        self.assertRefused(["query", two_steps(), 'select "tme_us" from kernels'], "tme_us")

    def test_a_statement_only_reads(self):
        other = self.folder / "other.db"
        for sql in [f"attach '{other}' as other", f"vacuum into '{other}'", "create table t (a)",
                    "delete from kernels", "pragma writable_schema = on", "select 1; select 2", ""]:
            with self.subTest(sql):
                self.assertRefused(["query", two_steps(), sql], "SQL")
        self.assertFalse(other.exists())

    def test_the_file_gives_the_same_answers(self):
        """SQLite's own tables judge the lookups and the orders that tpa offers it."""
        path = self.folder / "run.sqlite"
        self.tpa("analyze", EXAMPLE, "-o", path)
        with closing(sqlite3.connect(path)) as database:
            for sql in ["select module, step, count(*) from gpu_events group by 1, 2",
                        "select distinct op from gpu_events order by op",
                        "select count(*) from gpu_events where op = 'ATEN::MM' collate nocase",
                        "select count(*) from gpu_events where stream in ('7', 8.0) or op = ''",
                        "select k.count, count(*) from kernels k join gpu_events using (name) group by name",
                        """select a.depth, count(b.id) from host_events a
                           left join host_events b on b.parent_id = a.id group by 1"""]:
                with self.subTest(sql):
                    self.assertEqual(self.rows(EXAMPLE, sql), database.execute(sql).fetchall())


class Limits(TestCase):
    def test_long_texts_reach_a_limit(self) -> None:
        endless = "with recursive n(i) as (select 1 union all select i from n) select "
        endless += "hex(zeroblob(9e5)) from n"
        self.assertRefused(["query", EXAMPLE, endless], "GiB of text")
