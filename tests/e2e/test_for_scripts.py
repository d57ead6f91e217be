"""What CI jobs and coding agents read: --brief, the suggested commands, and Markdown for a comment."""
import json
import shlex

from builder import Trace
from support import EXAMPLE, EXAMPLE_SLOW, Report, TestCase


def long_names(time=10):
    trace = Trace()
    for step in range(3):
        with trace.step(step):
            for number in range(60):
                trace.run_op(f"op_{number}_" + "é*" * 3000, f"kernel_{number}_" + "\x01|" * 3000,
                             time * (number + 1))
    return trace


class Brief(TestCase):
    def brief(self, *args, **options):
        text = self.tpa(*args, "--brief", **options).stdout
        self.assertLess(len(text), 8000)
        return Report(json.loads(text))

    def test_it_is_a_part_of_the_whole_report(self):
        for args in ["analyze", EXAMPLE], ["diff", EXAMPLE, EXAMPLE_SLOW], ["compare", EXAMPLE, EXAMPLE_SLOW]:
            with self.subTest(args[0]):
                brief, whole = self.brief(*args), self.report(*args)
                for key in "headlines", "next_commands":
                    self.assertEqual(brief[key], whole[key])
                self.assertEqual(brief.summary,
                                 {key: value for key, value in whole.summary.items() if value is not None})
                self.assertIn("step_budget", brief.tables)
                for name, rows in brief.tables.items():
                    self.assertEqual(len(rows) + brief["omitted_rows"].get(name, 0), len(whole.tables[name]))
                    self.assertTrue(all(any(row.items() <= own.items() for own in whole.tables[name])
                                        for row in rows))

    def test_it_fits_whatever_the_names(self):
        self.assertTrue(self.brief("analyze", long_names())["headlines"])
        self.assertEqual(self.brief("diff", long_names(), long_names(30), "--fail-above", 5,
                                    status=1).summary["verdict"], "fail")
        self.assertEqual(self.brief("compare", *[EXAMPLE] * 60).summary["run_count"], 60)

    def test_a_saved_report_beside_it_is_whole(self):
        self.brief("analyze", EXAMPLE, "-o", self.folder / "whole.json")
        self.assertEqual(self.report("diff", self.folder / "whole.json", EXAMPLE).summary["delta_us"], 0)
        self.assertRefused(["analyze", EXAMPLE, "--brief", "--format", "md"], "--brief")


class Commands(TestCase):
    def test_they_are_those_of_the_text_and_they_run(self):
        for args in (["analyze", EXAMPLE], ["diff", EXAMPLE, EXAMPLE_SLOW, "--phase", "forward"],
                     ["compare", EXAMPLE, EXAMPLE_SLOW]):
            commands, text = self.report(*args)["next_commands"], self.text(*args)
            self.assertTrue(commands)
            for next_command in commands:
                self.assertIn(next_command["command"], text)
                self.assertEqual("--phase forward" in next_command["command"], "--phase" in args)
                self.tpa(*shlex.split(next_command["command"])[1:], cwd=self.folder)


class Markdown(TestCase):
    def test_it_fits_a_comment(self):
        missing = [self.folder / f"absent{number}.json" for number in range(300)]
        for args in (["analyze", long_names()], ["diff", long_names(), long_names(30)],
                     ["analyze", EXAMPLE, *missing],
                     ["compare", *[EXAMPLE] * 40, *missing]):
            self.assertLess(len(self.text(*args, "--format", "md")), 65536)
