"""Runs the binary named by $TPA, and reads what it writes."""
import gzip
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TPA = os.path.abspath(os.environ.get("TPA", ROOT / "build" / "tpa"))
SANITIZED = bool(os.environ.get("TPA_SANITIZE"))
CASES = ROOT / "tests" / "cases"
EXAMPLE = ROOT / "data" / "example.json.gz"
EXAMPLE_SLOW = ROOT / "data" / "example_slow.json.gz"
HALF_A_NANOSECOND = 0.0005
# A sanitizer exits with 1 by default, which would pass for a failed gate.
SANITIZER_OPTIONS = {f"{name}_OPTIONS": "exitcode=99" for name in ("ASAN", "UBSAN", "TSAN")}


def run(*args, status=0, stdin=b"", env=None, **options):
    """Returns the finished process, its stdout and stderr as bytes. `status` None accepts any."""
    command = [TPA, *map(str, args)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=300,
                          env=SANITIZER_OPTIONS | dict(os.environ) | (env or {}), **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"{' '.join(command)} exited with {done.returncode}, not {status}:\n"
                             + done.stderr.decode(errors="replace")[-4000:])
    return done


def output(*args, **options):
    return run(*args, **options).stdout.decode()


def report(*args, **options):
    return Report(json.loads(output(*args, "--json", **options)))


def read_json(path, **options):
    data = Path(path).read_bytes()
    return json.loads((gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode(), **options)


class Report(dict):
    """A JSON report."""

    @property
    def summary(self):
        return self["summary"]

    @property
    def tables(self):
        return self["tables"]

    @property
    def warning_codes(self):
        return [warning["code"] for warning in self["warnings"]]

    def rows(self, table, **cells):
        """The rows that have these cells. An absent table has none."""
        return [row for row in self.tables.get(table, []) if cells.items() <= row.items()]

    def row(self, table, **cells):
        rows = self.rows(table, **cells)
        if len(rows) != 1:
            raise AssertionError(f"{len(rows)} rows of {table} have {cells}: {self.tables.get(table)}"[:4000])
        return rows[0]

    def total(self, table, value="time_us"):
        return round(sum(row[value] or 0 for row in self.tables[table]), 3)

    def sums(self, table, key, value="time_us"):
        """`value` summed by `key`, leaving out the keys that have none of it."""
        sums = {}
        for row in self.tables[table]:
            if row[value]:
                sums[row[key]] = round(sums.get(row[key], 0) + row[value], 3)
        return sums


class TestCase(unittest.TestCase):
    """Each test has an empty folder. Commands take paths, or the traces of builder.py."""

    maxDiff = 4000

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="tpa-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.saved_count = 0

    def write(self, name, content):
        """Writes bytes, text or a trace; a trace is compressed if the name ends in .gz."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if hasattr(content, "save"):
            return content.save(path)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def with_paths(self, args):
        for arg in args:
            if hasattr(arg, "save"):
                self.saved_count += 1
                arg = self.write(f"trace-{'x' * self.saved_count}.json", arg)
            yield arg

    def tpa(self, *args, **options):
        return run(*self.with_paths(args), **options)

    def text(self, *args, **options):
        return output(*self.with_paths(args), **options)

    def report(self, *args, **options):
        return report(*self.with_paths(args), **options)

    def analyze(self, *args, **options):
        return self.report("analyze", *args, **options)

    def assertRefused(self, args, *words, **options):
        """Exit 2, nothing on stdout, and a message that holds the words in any case."""
        done = self.tpa(*args, status=2, **options)
        self.assertEqual(done.stdout, b"")
        self.assertTrue(done.stderr.strip(), "no message")
        for word in words:
            self.assertIn(str(word).lower(), done.stderr.decode().lower())

    def assertTime(self, got, want):
        self.assertIsNotNone(got)
        self.assertAlmostEqual(got, want, delta=HALF_A_NANOSECOND)

    def assertCells(self, row, **cells):
        self.assertEqual({key: row.get(key, "(absent)") for key in cells}, cells)

    def assertAddsUp(self, doc):
        """Every nanosecond of GPU time is counted once in each table that divides it."""
        for table in "kernels", "categories", "ops", "phases", "ranks", "module_types":
            if table in doc.tables or table in ("kernels", "categories", "ops"):
                total = doc.total(table, "self_time_us" if table == "module_types" else "time_us")
                self.assertAlmostEqual(total, doc.summary["gpu_time_us"], delta=HALF_A_NANOSECOND, msg=table)
