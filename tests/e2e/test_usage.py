"""Flags, exit codes, the two output streams and output files."""
import csv
import io
import json
import os
import pty
import subprocess
import zipfile

from builder import GEMM, NORM, Trace
from support import CASES, TPA, TestCase, read_json

COMMANDS = "analyze diff augment project check merge datasheet categories tables".split()


def trace_of(durations):
    trace = Trace()
    for name, duration in durations:
        trace.run_op("aten::mm", name, duration)
    return trace


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


class UsageCase(TestCase):
    def setUp(self):
        super().setUp()
        self.trace = self.write("trace.json",
                                trace_of([(GEMM, 100), (NORM, 10), (NORM, 20), ("mystery", 50)]))


class Arguments(UsageCase):
    def test_help_names_every_command(self):
        done = self.tpa("--help")
        self.assertEqual(done.stderr, b"")
        for command in COMMANDS:
            self.assertIn(command, done.stdout.decode())

    def test_each_command_has_help_with_an_example(self):
        for command in COMMANDS:
            with self.subTest(command):
                self.assertGreaterEqual(self.text(command, "--help").count(f"tpa {command}"), 2)

    def test_version(self):
        self.assertRegex(self.text("--version"), r"^tpa \d+\.\d+\.\d+")

    def test_bad_commands(self):
        self.assertRefused([])
        self.assertRefused(["analyse-it"], "analyse-it")
        for command in "analyze", "diff", "augment", "project", "check", "merge":
            with self.subTest(command):
                self.assertRefused([command])

    def test_bad_options_are_named(self):
        for flags in (["--bogus"], ["--form", "json"], ["--top"], ["--top", "many"], ["--top", "-1"],
                      ["--format", "yaml"], ["--threads", "-2"], ["--step", "5-"], ["--step", "5-3"],
                      ["--phase", "lunch"], ["--match", "("], ["--dtype", "fp7"], ["--in-place"]):
            with self.subTest(flags):
                self.assertRefused(["analyze", self.trace, *flags], flags[0])

    def test_unknown_names_are_repeated_in_the_message(self):
        for flag in "--table", "--sort", "--gpu-model":
            with self.subTest(flag):
                self.assertRefused(["analyze", self.trace, flag, "nonesuch"], "nonesuch")

    def test_options_may_come_first_or_use_an_equals_sign(self):
        self.assertEqual(self.text("analyze", "--format=json", self.trace),
                         self.text("analyze", self.trace, "--json"))

    def test_two_dashes_end_the_options(self):
        self.trace.rename(self.folder / "-t.json")
        self.assertIn(GEMM, self.text("analyze", "--", "-t.json", cwd=self.folder))


class Streams(UsageCase):
    def test_a_healthy_run_is_silent_on_stderr_and_plain_on_a_pipe(self):
        done = self.tpa("analyze", self.trace, "--strict")
        self.assertEqual(done.stderr, b"")
        self.assertIn(GEMM.encode(), done.stdout)
        self.assertNotIn(b"\x1b", done.stdout)

    def test_warnings_go_to_stderr_and_into_the_report(self):
        done = self.tpa("analyze", CASES / "truncated.json", "--json")
        self.assertIn(json.loads(done.stdout)["warnings"][0]["message"], done.stderr.decode())

    def test_strict_fails_on_a_warning(self):
        self.assertIn(b"cut off", self.tpa("analyze", CASES / "truncated.json", "--strict", status=2).stderr)

    def test_quiet_hides_warnings_but_not_errors(self):
        self.assertEqual(self.tpa("analyze", CASES / "truncated.json", "--json", "-q").stderr, b"")
        self.assertRefused(["analyze", CASES / "empty.json", "-q"], "empty.json")

    def test_verbose_leaves_the_result_alone(self):
        done = self.tpa("analyze", self.trace, "--json", "-v")
        self.assertEqual(done.stdout, self.tpa("analyze", self.trace, "--json").stdout)
        self.assertNotEqual(done.stderr, b"")

    def on_terminal(self, **variables):
        reader, writer = pty.openpty()
        environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
        shown = b""
        with subprocess.Popen([TPA, "analyze", self.trace], stdout=writer,
                              env=environment | {"TERM": "xterm"} | variables) as process:
            os.close(writer)
            with open(reader, "rb", buffering=0) as terminal:
                try:
                    while chunk := terminal.read(65536):
                        shown += chunk
                except OSError:  # Linux ends a terminal with an error, not an empty read.
                    pass
        self.assertEqual(process.returncode, 0)
        self.assertIn(GEMM.encode(), shown)
        return shown

    def test_a_terminal_gets_colour_unless_it_is_declined(self):
        self.assertIn(b"\x1b[", self.on_terminal())
        self.assertNotIn(b"\x1b[", self.on_terminal(NO_COLOR="1"))


class Tables(UsageCase):
    def test_the_json_envelope(self):
        doc = self.analyze(self.trace)
        self.assertCells(doc, tpa_report=1, command="analyze", complete=True, warnings=[])
        self.assertLessEqual({"inputs", "selection", "summary", "tables", "state"}, doc.keys())
        self.assertIn("trace.json", json.dumps(doc["inputs"]))

    def test_table_keeps_only_those_named(self):
        doc = self.analyze(self.trace, "--table", "ops", "--table", "kernels")
        self.assertEqual((doc.tables.keys(), doc["complete"]), ({"ops", "kernels"}, False))

    def test_top_keeps_the_largest_rows(self):
        doc = self.analyze(self.trace, "--top", 2)
        self.assertEqual([row["name"] for row in doc.rows("kernels")], [GEMM, "mystery"])
        self.assertEqual((doc["complete"], doc.summary["gpu_time_us"]), (False, 180))

    def test_sort_comes_before_top(self):
        doc = self.analyze(self.trace, "--table", "kernels", "--sort", "count", "--top", 1)
        self.assertEqual(doc.row("kernels")["name"], NORM)

    def test_text_says_what_it_left_out_and_json_is_whole(self):
        trace = trace_of((f"k{i}", 1 + i) for i in range(300))
        self.assertIn("7 of 300", self.text("analyze", trace, "--table", "kernels", "--top", 7))
        self.assertEqual(len(self.analyze(trace).rows("kernels")), 300)

    def test_name_limit_cuts_text_only(self):
        name = "abcdefghij" * 4
        trace = trace_of([(name, 10)])
        text = self.text("analyze", trace, "--table", "kernels", "--name-limit", 20)
        self.assertIn(name[:8], text)
        self.assertNotIn(name[:21], text)
        self.assertEqual(self.analyze(trace, "--name-limit", 20).row("kernels")["name"], name)

    def test_csv_and_markdown_on_stdout(self):
        rows = parse_csv(self.text("analyze", self.trace, "--format", "csv", "--table", "kernels"))
        self.assertEqual({row["name"]: float(row["time_us"]) for row in rows},
                         {GEMM: 100, "mystery": 50, NORM: 30})
        self.assertRegex(self.text("analyze", self.trace, "--format", "md"), r"\|.*mystery.*\|")

    def test_the_tables_command_explains_every_column(self):
        listing, doc = self.text("tables"), self.analyze(self.trace)
        names = {*doc.summary, *doc.tables, *(key for rows in doc.tables.values() for key in rows[0])}
        self.assertEqual([name for name in names if name not in listing], [])


class Files(UsageCase):
    def test_one_run_writes_every_format(self):
        paths = {kind: self.folder / f"out.{kind}" for kind in ("xlsx", "html", "json", "md", "txt", "csv")}
        self.tpa("analyze", self.trace, *(word for path in paths.values() for word in ("-o", path)))
        self.assertEqual(read_json(paths.pop("json")), self.analyze(self.trace))
        with zipfile.ZipFile(paths.pop("xlsx")) as book:
            self.assertIsNone(book.testzip())
        for kind, path in paths.items():
            self.assertIn("mystery", path.read_text(), kind)
        self.assertEqual(len(list(self.folder.iterdir())), 7)

    def test_a_folder_gets_one_csv_a_table(self):
        self.tpa("analyze", self.trace, "-o", f"{self.folder}/tables/")
        for name, rows in self.analyze(self.trace).tables.items():
            self.assertEqual(len(parse_csv((self.folder / "tables" / f"{name}.csv").read_text())), len(rows))

    def test_a_relative_output_is_relative_to_the_working_folder(self):
        elsewhere = self.folder / "elsewhere"
        elsewhere.mkdir()
        self.tpa("analyze", self.trace, "-o", "out.json", cwd=elsewhere)
        self.assertEqual(read_json(elsewhere / "out.json")["command"], "analyze")

    def test_bad_outputs(self):
        self.assertRefused(["analyze", self.trace, "-o", self.folder / "out.pdf"], "out.pdf")
        self.assertRefused(["analyze", self.trace, "-o", self.trace / "out.json"], "out.json")
        self.assertEqual(list(self.folder.iterdir()), [self.trace])

    def test_a_failed_run_leaves_an_earlier_output_alone(self):
        out = self.write("out.json", "earlier")
        self.assertRefused(["analyze", CASES / "empty.json", "-o", out])
        self.assertEqual(out.read_text(), "earlier")

    def test_no_output_overwrites_an_input(self):
        other = self.write("other.json", trace_of([(GEMM, 5)]))
        rules = self.write("rules.csv", "category,pattern\nmine,mystery\n")
        (self.folder / "soft.json").symlink_to(self.trace)
        os.link(self.trace, self.folder / "hard.json")
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        for *args, out in (["analyze", self.trace, self.trace], ["analyze", self.trace, "./trace.json"],
                           ["analyze", self.trace, "soft.json"], ["analyze", "soft.json", "trace.json"],
                           ["analyze", self.trace, "hard.json"], ["analyze", self.folder, other],
                           ["analyze", other, "--capture", self.trace, self.trace],
                           ["analyze", other, "--categories", rules, rules],
                           ["diff", other, self.trace, self.trace], ["check", self.trace, self.trace],
                           ["project", self.trace, "--speedup", "kernel:.=2", self.trace],
                           ["augment", self.trace, self.trace], ["merge", other, self.trace, self.trace]):
            with self.subTest(args=args, out=out):
                self.assertRefused([*args, "-o", out], "input", cwd=self.folder)
                self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)


class Rules(UsageCase):
    def categories_with(self, rules):
        doc = self.analyze(self.trace, "--categories", self.write("rules.csv", rules))
        return doc.sums("categories", "category")

    def test_what_no_rule_matches_is_other(self):
        self.assertEqual(self.analyze(self.trace).sums("categories", "category"),
                         {"gemm": 100, "other": 50, "normalization": 30})

    def test_own_rules_come_first_and_the_first_match_wins(self):
        self.assertEqual(self.categories_with("category,pattern\nmine,^TILE_\nlater,tile|myst\n"),
                         {"mine": 100, "later": 50, "normalization": 30})

    def test_rules_that_excel_saved(self):
        self.assertEqual(self.categories_with('\ufeffCategory;Pattern\r\n;\r\nmine;"mys{1,2}t|a;b"\r\n'),
                         {"gemm": 100, "mine": 50, "normalization": 30})

    def test_a_bad_pattern_names_its_line(self):
        rules = self.write("rules.csv", "category,pattern\nfine,abc\nbroken,(abc\n")
        message = self.tpa("analyze", self.trace, "--categories", rules, status=2).stderr.decode()
        self.assertRegex(message, r"rules\.csv\D+3\b")

    def test_the_printed_rules_can_be_read_back(self):
        printed = self.text("categories", "--format", "csv")
        self.assertEqual(self.categories_with(printed), {"gemm": 100, "other": 50, "normalization": 30})


class TraceText(TestCase):
    def test_escape_sequences_never_reach_the_terminal(self):
        name, trace = "odd\x1b[31m\x07\x9b\rname", Trace()
        with trace.annotation(name), trace.module(name), trace.frame(f"{name}.py(1): {name}"):
            trace.run_op(name, name, 10)
        trace.header["deviceProperties"][0]["name"] = name
        cut = self.write("odd\x1b[31m.json", trace.encode()[:-5])
        formats = [["analyze", cut, "--format", kind] for kind in ("text", "md", "csv", "json")]
        for args in *formats, ["diff", cut, trace_of([(GEMM, 5)])]:
            with self.subTest(args):
                done = self.tpa(*args)
                self.assertIn(b"odd", done.stdout)
                self.assertNotRegex((done.stdout + done.stderr).decode(), "[\x1b\x07\x9b]|\r(?!\n)")
        self.assertEqual(self.analyze(trace).row("kernels")["name"], name)

    def test_names_do_not_become_formulas_in_csv(self):
        trace = trace_of((f"{sign}1+1", 10) for sign in "=+-@")
        rows = parse_csv(self.text("analyze", trace, "--format", "csv", "--table", "kernels"))
        self.assertEqual(len(rows), 4)
        for row in rows:
            self.assertRegex(row["name"], r"^[^=+\-@].*1\+1")
