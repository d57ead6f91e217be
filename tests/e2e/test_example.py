"""The example traces are what their generator writes, and show what the manual says they show."""
import gzip

from make_example import examples
from support import EXAMPLE, EXAMPLE_SLOW, ROOT, TestCase


class Example(TestCase):
    def test_the_files_are_up_to_date_and_labelled(self):
        for name, trace in examples().items():
            stored = gzip.decompress((ROOT / "data" / name).read_bytes())
            self.assertTrue(stored == trace.encode(), f"{name} is stale: run tests/e2e/make_example.py")
            self.assertIn("synthetic", trace.header)

    def test_it_is_healthy_and_fills_the_main_tables(self):
        doc = self.analyze(EXAMPLE, "--strict")
        self.assertLessEqual({"findings", "steps", "phases", "module_tree", "module_detail", "op_shapes",
                              "critical_path", "syncs", "copies", "memory", "collectives"}, doc.tables.keys())
        self.assertEqual(doc.rows("categories", category="other"), [])
        self.assertAddsUp(doc)

    def test_nothing_runs_faster_than_the_hardware_could(self):
        doc = self.analyze(EXAMPLE)
        self.assertGreater(doc.summary["modelled_pct"], 85)
        for row in doc.rows("op_shapes"):
            self.assertLess(max(row["compute_pct"] or 0, row["bandwidth_pct"] or 0), 100, row["name"])

    def test_the_slow_partner_differs_in_attention_alone(self):
        doc = self.report("diff", EXAMPLE, EXAMPLE_SLOW)
        self.assertEqual(doc.sums("categories", "category", "delta_us"),
                         {"attention": doc.summary["delta_us"]})
        self.assertTime(doc.total("replacements", "delta_us"), doc.summary["delta_us"])
        largest = doc.rows("replacements")[0]
        self.assertIn("flash_bwd", largest["gone"])
        self.assertIn("fmha_cutlassB", largest["new"])
