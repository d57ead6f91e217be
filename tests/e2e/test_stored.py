"""What users stored with any release still opens whole, and the names that it published still exist."""
import csv
import gzip
import json
import sqlite3
from contextlib import closing

from builder import GEMM, Trace
from support import ROOT, TestCase, output, read_json, report

STORED = ROOT / "tests" / "stored"
VERSIONS = sorted(names.parent for names in STORED.glob("*/names.json"))


class Stored(TestCase):
    def test_there_is_a_sample_of_the_current_version(self):
        self.assertIn(f"v{report('tables')['tpa_report']}", [folder.name for folder in VERSIONS])

    def test_reports_open_with_every_cell(self):
        for folder in VERSIONS:
            saved = read_json(folder / "report.json")
            for name in "report.json", "report.xlsx":
                with self.subTest(version=folder.name, file=name):
                    doc = self.analyze(folder / name)
                    self.assertCells(doc.summary, **saved["summary"])
                    for table, rows in saved["tables"].items():
                        self.assertEqual(len(doc.tables[table]), len(rows))
                        for got, want in zip(doc.tables[table], rows):
                            self.assertCells(got, **want)

    def test_a_report_stands_for_its_trace_in_a_diff(self):
        for folder in VERSIONS:
            doc = self.report("diff", folder / "report.xlsx", folder / "augmented.json.gz")
            self.assertEqual({row["status"] for row in doc.rows("kernels")}, {"same"})

    def test_an_augmented_trace_keeps_its_figures(self):
        for folder in VERSIONS:
            saved = read_json(folder / "report.json")["summary"]
            self.assertCells(self.analyze(folder / "augmented.json.gz").summary,
                             gpu_time_us=saved["gpu_time_us"], linked_count=saved["linked_count"])

    def test_rules_and_devices_still_apply(self):
        for folder in VERSIONS:
            doc = self.analyze(folder / "augmented.json.gz", "--categories", folder / "rules.csv",
                               "--datasheet", folder / "devices.csv")
            self.assertEqual(doc.sums("categories", "category")["mine"], 800)
            self.assertCells(doc.row("devices"), model="my-gpu", peak_gb_per_s=1234)

    def test_merged_traces_and_packed_states_give_their_run(self):
        """Two steps on two ranks, of which rank 1 comes 500 us late to each all-reduce."""
        reports = ["v1.2/rank0.json.gz", "v1.2/rank1.xlsx"]
        for inputs in ["v1/merged.json.gz"], ["v1.2/merged.json.gz"], reports:
            with self.subTest(inputs):
                doc = self.analyze(*(STORED / name for name in inputs), "--strict")
                self.assertEqual(doc.sums("ranks", "rank"), {0: 3400, 1: 2400})
                self.assertEqual([row["start_skew_us"] for row in doc.rows("collectives")], [500, 500])

    def test_a_slice_keeps_its_selection(self):
        doc = self.analyze(STORED / "v1.2" / "slice.json.gz", "--strict")
        self.assertEqual((doc["selection"], doc.sums("ranks", "rank")), ({"step": "1"}, {0: 1700, 1: 1200}))

    def test_a_merge_with_integer_pids_and_its_slice(self):
        """Three steps of 500 us on two ranks. Rank 1's last takes 4100 us."""
        for name, selection, times in ("merged", {}, [1500, 5100]), ("slice", {"step": "2"}, [500, 4100]):
            doc = self.analyze(STORED / "v1.3" / f"{name}.json.gz", "--strict")
            self.assertEqual(doc["selection"], selection)
            self.assertEqual([row["time_us"] for row in doc.rows("ranks")], times)

    def test_traits_and_formulas_still_apply(self):
        folder, trace = STORED / "v1.3", Trace()
        with trace.annotation("generate batch=16"):
            trace.launch(GEMM, 5)
        doc = self.analyze(trace, "--traits", folder / "traits.csv")
        self.assertCells(doc.row("steps"), phase="decode", batch=16)
        doc = self.analyze(folder / "augmented.json.gz", "--formulas", folder / "formulas.csv")
        self.assertCells(doc.row("op_shapes", basis="user"), flop_per_call=3 * 2048 * 4096 * 4096)

    def test_a_database_answers_as_its_trace_does(self):
        path = self.write("run.sqlite", gzip.decompress((STORED / "v1.3" / "run.sqlite.gz").read_bytes()))
        for sql in ("select name, count, time_us from kernels order by name",
                    "select g.short_name, h.name, g.time_us from gpu_events g "
                    "join host_events h on h.id = g.launch_id order by g.id"):
            with self.subTest(sql), closing(sqlite3.connect(path)) as database:
                now = self.report("query", STORED / "v1.3" / "augmented.json.gz", sql).rows("query")
                self.assertTrue(now)
                self.assertEqual(database.execute(sql).fetchall(), [tuple(row.values()) for row in now])

    def test_csv_tables_keep_their_columns(self):
        self.tpa("analyze", STORED / "v1.3" / "report.json", "-o", f"{self.folder}/")
        for stored in (STORED / "v1.3" / "tables").iterdir():
            was, now = (list(csv.DictReader(path.read_text().splitlines()))
                        for path in (stored, self.folder / stored.name))
            self.assertEqual(len(now), len(was))
            for got, want in zip(now, was):
                self.assertCells(got, **want)

    def test_published_names_remain(self):
        columns = {f"{r['command']} {r['table']} {r['column']}" for r in report("tables").rows("columns")}
        for folder in VERSIONS:
            names = json.loads((folder / "names.json").read_text())
            for table, keys in names["columns"].items():
                self.assertEqual({f"{table} {key}" for key in keys.split()} - columns, set())
            for command, options in names["options"].items():
                self.assertEqual(set(options.split()) - set(output(command, "--help").split()), set())
