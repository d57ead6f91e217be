"""The workbook: what it holds, and reading it back."""
import resource
import signal
import zipfile
from xml.etree import ElementTree

from builder import Trace
from decoders import serve
from support import EXAMPLE, EXAMPLE_SLOW
from test_model_config import DENSE, ConfigCase

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


class Workbook:
    def __init__(self, path):
        with zipfile.ZipFile(path) as archive:
            self.parts = {name: ElementTree.fromstring(archive.read(name)) for name in archive.namelist()}
        self.strings = ["".join(item.itertext()) for item in self.parts["xl/sharedStrings.xml"]]
        self.sheets = {sheet.get("name"): self.parts[f"xl/worksheets/sheet{number}.xml"] for number, sheet
                       in enumerate(self.parts["xl/workbook.xml"].iter(f"{MAIN}sheet"), 1)}
        self.charts = [part for name, part in self.parts.items() if name.startswith("xl/charts/")]

    def lines(self, sheet):
        """A dictionary for each row, by column letter."""
        return [{cell.get("r").rstrip("0123456789"):
                 self.strings[int(cell[0].text)] if cell.get("t") == "s" else float(cell[0].text)
                 for cell in row if len(cell)} for row in self.sheets[sheet].iter(f"{MAIN}row")]

    def table(self, sheet):
        """A dictionary for each row below the header, by heading."""
        header, *rows = self.lines(sheet)[2:]
        return [{header[letter]: value for letter, value in row.items()} for row in rows]


class Workbooks(ConfigCase):
    def workbook(self, *args):
        path = self.folder / "report.xlsx"
        return self.report(*args, "-o", path), Workbook(path)

    def test_it_opens_on_a_summary_that_links_to_every_sheet(self):
        doc, book = self.workbook("analyze", EXAMPLE)
        summary, *shown, chart_data, state = book.sheets
        self.assertEqual((summary, chart_data, state), ("Summary", "chart_data", "state"))
        links = [link.get("location") for link in book.sheets["Summary"].iter(f"{MAIN}hyperlink")]
        self.assertEqual(links, [f"'{name}'!A1" for name in shown])
        self.assertLessEqual(set(doc["headlines"]), {line.get("A") for line in book.lines("Summary")})

    def test_its_summary_says_what_ran_and_sets_the_parts_against_their_attainable_time(self):
        doc, book = self.workbook("analyze", serve(DENSE, steps=4), "--model-config", self.config())
        lines = {line.get("A"): line for line in book.lines("Summary")}
        self.assertRegex(lines["Model"]["B"], rf"^{doc.summary['model_type']}, [\d.]+ billion parameters")
        self.assertEqual(lines["GPU"]["B"], f"1 x {doc.row('devices')['name']}")
        self.assertIn(f"decode, batch {doc.summary['step_batch']}", lines["Step"]["B"])
        self.assertIn("attainable", lines["Shortest step, estimated"]["B"])
        for row in doc.tables["parts"]:
            self.assertEqual(lines[f"{row['part']} (µs)"]["B"], row["step_time_us"])
        row = doc.row("parts", part="down_proj")
        self.assertTime(row["step_attainable_us"], row["attainable_us"] / 4)
        share = row["step_attainable_us"] / row["step_time_us"]
        self.assertRegex(lines["down_proj (µs)"]["C"], rf"attainable [\d.]+ .s \({share:.0%} of its time\)")

    def test_a_long_text_of_the_summary_has_the_rest_of_its_row(self):
        for family, is_merged in ("llama", False), ("a_family_with_a_long_name", True):
            config = self.config(model_type=family)
            _, book = self.workbook("analyze", serve(DENSE, steps=4), "--model-config", config)
            sheet = book.sheets["Summary"]
            number, = [row.get("r") for row, line in zip(sheet.iter(f"{MAIN}row"), book.lines("Summary"))
                       if line.get("B") == family]
            merged = [cells.get("ref").partition(":")[0] for cells in sheet.iter(f"{MAIN}mergeCell")]
            self.assertEqual(f"B{number}" in merged, is_merged, family)

    def test_its_numbers_are_the_reports(self):
        doc, book = self.workbook("analyze", EXAMPLE)
        self.assertEqual([(row["Name"], row["Count"], row["Time (µs)"]) for row in book.table("Kernels")],
                         [(row["name"], row["count"], row["time_us"]) for row in doc.tables["kernels"]])
        self.assertAlmostEqual(sum(row["Share"] for row in book.table("Kernels")), 1, places=5)

    def test_every_column_is_explained(self):
        _, book = self.workbook("analyze", EXAMPLE)
        explained = {row["Column"] for row in book.table("Columns") if row["Meaning"]}
        for sheet in list(book.sheets)[1:-3]:
            headings = list(book.lines(sheet)[2].values())
            self.assertLessEqual(set(headings), explained, sheet)
            self.assertEqual(len(set(headings)), len(headings), sheet)

    def test_the_roofline_is_logarithmic_and_has_a_ceiling(self):
        doc, book = self.workbook("analyze", EXAMPLE)
        roofline = book.charts[-1]
        self.assertEqual(len(roofline.findall(".//{*}logBase")), 2)
        self.assertIn(doc.tables["ceilings"][0]["model"], "".join(roofline.itertext()))

    def test_a_diff_has_a_chart_of_its_changes(self):
        doc, book = self.workbook("diff", EXAMPLE, EXAMPLE_SLOW)
        self.assertIn("Change in step time by cause", "".join(book.charts[0].itertext()))
        self.assertIn("Change in GPU time by category", "".join(book.charts[1].itertext()))
        total = sum(row["Delta (µs)"] for row in book.table("Categories"))
        self.assertTime(total, doc.summary["delta_us"])

    def test_names_stay_text(self):
        trace, names = Trace(), ["=1+1", "@SUM(A1)", "<r>&</r> '\""]
        for name in names:
            trace.launch(name, 10)
        _, book = self.workbook("analyze", trace)
        self.assertCountEqual([row["Name"] for row in book.table("Kernels")], names)
        self.assertFalse([sheet for sheet in book.sheets.values() if sheet.findall(f".//{MAIN}f")])

    def test_shared_strings_are_counted_and_keep_their_blanks(self):
        trace = Trace()
        trace.launch(" a  kernel ", 10)
        _, book = self.workbook("analyze", trace)
        self.assertEqual(book.table("Kernels")[0]["Name"], " a  kernel ")
        strings = book.parts["xl/sharedStrings.xml"]
        uses = sum(len(sheet.findall(f".//{MAIN}c[@t='s']")) for sheet in book.sheets.values())
        self.assertEqual((int(strings.get("count")), int(strings.get("uniqueCount"))), (uses, len(strings)))

    def test_the_same_trace_gives_the_same_bytes(self):
        for threads in 1, 3:
            self.tpa("analyze", EXAMPLE, "--threads", threads, "-o", self.folder / f"{threads}.xlsx")
        self.assertEqual((self.folder / "1.xlsx").read_bytes(), (self.folder / "3.xlsx").read_bytes())

    def test_it_reads_back_as_the_same_report(self):
        doc, _ = self.workbook("analyze", EXAMPLE)
        again = self.analyze(self.folder / "report.xlsx")
        for key in "summary", "tables", "state", "headlines":
            self.assertEqual(again[key], doc[key], key)

    def test_a_cut_off_workbook_is_refused(self):
        self.workbook("analyze", EXAMPLE)
        cut = self.write("cut.xlsx", (self.folder / "report.xlsx").read_bytes()[:5000])
        self.assertRefused(["analyze", cut], "cut.xlsx", "cut off")

    def test_a_full_disk_leaves_no_workbook(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

        path = self.folder / "a.xlsx"
        done = self.tpa("analyze", EXAMPLE, "-o", path, status=2, preexec_fn=limit_file_size)
        self.assertIn(b"a.xlsx", done.stderr)
        self.assertEqual(list(self.folder.iterdir()), [])
