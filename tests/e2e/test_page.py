"""The page as a file. tests/page/check opens it in a browser."""
import json
from html.parser import HTMLParser

from builder import Trace
from support import EXAMPLE, EXAMPLE_SLOW, TestCase


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.data = [], None
        self.feed(path.read_bytes().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.data is None and self.tags and self.tags[-1][1].get("id") == "report":
            self.data = json.loads(text)

    def table(self, name):
        return next(table for table in self.data["tables"] if table["name"] == name)

    def rows(self, name):
        """In the form of the JSON report."""
        def value(column, cell):
            if cell is None:
                return None
            return self.data["strings"][cell] if column["type"] == "text" else cell

        table = self.table(name)
        return [{column["key"]: value(column, cell) for column, cell in zip(table["columns"], row)}
                for row in table["rows"]]


class Pages(TestCase):
    def page(self, *args):
        self.path = self.folder / "report.html"
        return self.report(*args, "-o", self.path), Page(self.path)

    def test_it_holds_the_reports_tables(self):
        for args in ["analyze", EXAMPLE], ["diff", EXAMPLE, EXAMPLE_SLOW]:
            doc, page = self.page(*args)
            self.assertIn("kernels", doc.tables)
            for name, rows in doc.tables.items():
                self.assertEqual(page.rows(name), rows, name)

    def test_it_needs_no_other_file(self):
        _, page = self.page("analyze", EXAMPLE)
        addresses = [tag[key] for _, tag in page.tags for key in ("src", "href") if key in tag]
        self.assertEqual(addresses, ["data:,"])
        self.assertNotRegex(self.path.read_text(encoding="utf-8"), r"(?m)^import |url\(")

    def test_names_stay_text(self):
        trace, name = Trace(), "</script><!--<script><img src=x onerror=alert(1)>'\"{{main.js}}RAW"
        trace.launch(name, 10)
        raw = self.write("trace.json", trace).read_bytes().replace(b"RAW", b"\xff")
        _, page = self.page("analyze", self.write("raw.json", raw))
        self.assertEqual(page.rows("kernels")[0]["name"], name.replace("RAW", "\ufffd"))
        self.assertEqual([tag for tag, _ in page.tags if tag in ("script", "img")], ["script", "script"])

    def test_a_huge_report_is_cut_to_ten_megabytes(self):
        trace = Trace()
        for number in range(3000):
            trace.launch(f"kernel_{number}_{'x' * 4000}", 1 + number)
        doc, page = self.page("analyze", trace)
        self.assertLess(self.path.stat().st_size, 10e6)
        kept = page.rows("kernels")
        self.assertEqual(page.table("kernels")["total"], 3000)
        self.assertTrue(500 < len(kept) < 3000)
        self.assertEqual(kept, doc.tables["kernels"][:len(kept)])
