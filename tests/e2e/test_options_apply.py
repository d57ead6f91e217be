"""No option is dropped in silence, and none cuts what must stay whole."""
import re
import shlex

from builder import GEMM, Trace
from loops import loop
from support import EXAMPLE, EXAMPLE_SLOW, TestCase


class Top(TestCase):
    def test_budgets_stay_whole(self):
        for args in ("analyze", EXAMPLE), ("diff", EXAMPLE, EXAMPLE_SLOW):
            whole, cut = self.report(*args), self.report(*args, "--top", 1)
            self.assertEqual(len(cut.rows("kernels")), 1)
            for table in "step_budget", "critical_path", "phases":
                self.assertGreater(len(whole.rows(table)), 1)
                self.assertEqual(cut.rows(table), whole.rows(table))

    def test_in_every_format(self):
        for form in "text", "md", "csv":
            args = "analyze", EXAMPLE, "--table", "step_budget", "--format", form
            self.assertEqual(self.text(*args, "--top", 1), self.text(*args))


class NextCommands(TestCase):
    def commands(self, *args):
        """Runs them too."""
        lines = re.findall(r"^(?:Next:| {5}) tpa (.*)", self.text("analyze", *args, cwd=self.folder), re.M)
        commands = [shlex.split(line, comments=True) for line in lines]
        self.assertTrue(commands)
        for command in commands:
            self.tpa(*command, cwd=self.folder)
        return commands

    def test_filters_and_rules_are_kept_and_quoted(self):
        trace = Trace()
        for number in range(4):
            with trace.step(number):
                trace.run_op("aten::mm", GEMM, 50_000)
        rules = self.write("my rules.csv", "category,pattern\nit's c++ ($x,gemm\n")
        options = ["--step", "1-2", "--categories", str(rules), "--match", "gemm|a b", "--match", "c"]
        commands = self.commands(trace, *options, "--threads", 1)
        self.assertIn("project", [command[0] for command in commands])
        for command in commands:
            self.assertEqual(command[-len(options):], options)

    def test_a_chosen_step_is_not_chosen_again(self):
        trace = loop(range(9), slow_step=5)
        self.assertIn("slowest", sum(self.commands(trace), []))
        self.assertNotIn("slowest", sum(self.commands(trace, "--step", "1-7"), []))

    def test_a_saved_report_gets_only_what_it_can_answer(self):
        self.tpa("analyze", loop(range(9), slow_step=5), "-o", self.folder / "saved.json")
        self.assertEqual({command[0] for command in self.commands("saved.json")}, {"analyze"})

    def test_several_files_are_named(self):
        names = [self.write(f"rank {rank}.json", loop(rank=rank, world_size=2)).name for rank in range(2)]
        self.assertEqual(self.commands(*names)[0][1:3], names)


class UnusedRows(TestCase):
    FILES = {"--categories": "category,pattern\nmine,gemm\nother,typo\n",
             "--datasheet": "id,names,bf16\nh100-sxm,,700\nmine,typo,500\n",
             "--traits": "subject,trait,pattern\nannotation,optimizer,^tail$\nannotation,optimizer,typo\n"}

    def unused(self, *args):
        return [note for note in self.report(*args)["notes"] if "unused" in note]

    def test_only_the_row_that_matches_nothing_is_named(self):
        for flag, text in self.FILES.items():
            with self.subTest(flag):
                path = self.write("mine.csv", text)
                (note,) = self.unused("analyze", loop(), flag, path)
                self.assertRegex(note, rf"^{flag} .*mine.csv: [^(]*line 3 \(typo\)\.$")
                out = self.folder / f"{flag[2:]}.json"
                for command in ["check"], ["analyze", "--table", "ops"], ["augment", "-o", out]:
                    self.assertIn(note, self.tpa(*command, loop(), flag, path).stderr.decode())

    def test_a_row_that_one_rank_or_side_uses_is_used(self):
        rules = self.write("mine.csv", "category,pattern\nmine,rare\n")
        first, other = loop(rank=0, world_size=2), loop(rank=1, world_size=2)
        other.launch("rare_kernel", 5)
        for command in "analyze", "diff":
            self.assertEqual(self.unused(command, first, other, "--categories", rules), [])
        self.assertEqual(len(self.unused("diff", loop(), loop(), "--categories", rules)), 1)

    def test_a_saved_report_has_used_its_rows_already(self):
        rules = self.write("mine.csv", "category,pattern\nmine,gemm\n")
        self.tpa("analyze", loop(), "--categories", rules, "-o", self.folder / "saved.json")
        self.assertEqual(self.unused("analyze", self.folder / "saved.json", "--categories", rules), [])
