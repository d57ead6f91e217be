"""The manual agrees with the program. Run as a script, this writes docs/tables.md."""
import re
import shutil
import subprocess
import tempfile
import unittest
from itertools import groupby
from pathlib import Path

from support import ROOT, TPA, output, report

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TABLES = ROOT / "docs" / "tables.md"
INTRODUCTION = """# Tables and columns

Generated from `tpa tables`. Times are microseconds, and an unknown figure is empty (null in JSON).
Across ranks, tables also have [columns for the spread](ranks.md).
"""


def tables_page():
    lines = [INTRODUCTION]
    for command, of_command in groupby(report("tables").rows("columns"), lambda row: row["command"]):
        lines.append(f"## tpa {command}\n")
        for table, rows in groupby(of_command, lambda row: row["table"]):
            rows = list(rows)
            lines += [f"### {table}\n", rows[0]["about"].split(": ", 1)[1] + "\n"]
            lines += ["| Column | Meaning |", "|---|---|"]
            lines += [f"| `{row['column']}` | {row['meaning']} |" for row in rows] + [""]
    return "\n".join(lines)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(unittest.TestCase):
    def test_the_page_of_tables_is_current(self):
        self.assertEqual(TABLES.read_text(), tables_page(), "run tests/e2e/test_docs.py")

    def test_every_example_runs(self):
        blocks = [block for page in PAGES for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)]
        scripts = [block for block in blocks if block.startswith("tpa ") and "data/example" in block]
        self.assertGreater(len(scripts), 5)
        for script in scripts:
            with self.subTest(script), tempfile.TemporaryDirectory() as folder:
                shutil.copytree(ROOT / "data", Path(folder) / "data")
                done = subprocess.run(["sh", "-ec", 'tpa() { "$0" "$@"; }\n' + script, TPA], cwd=folder,
                                      capture_output=True, text=True)
                self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, target=target, anchor=anchor):
                    path = page.parent / target if target else page
                    self.assertTrue(path.exists())
                    self.assertTrue(not anchor or anchor in anchors(path))

    def test_every_option_is_described(self):
        manual = "".join(page.read_text() for page in PAGES)
        for option in set(re.findall(r"^\.B (--[\w-]+)", output("manual"), re.M)):
            self.assertIn(option, manual)

    def test_the_manual_stays_short(self):
        words = sum(len(page.read_text().split()) for page in PAGES if page != TABLES)
        self.assertLessEqual(words, 27000, "cut as much as you add")


if __name__ == "__main__":
    TABLES.write_text(tables_page())
