"""tpa diff --fail-above never passes a side that only seems fast, and unlike rules are noticed."""
import json
from pathlib import Path

from builder import GEMM, NORM, Trace, tensor
from loops import cut_off, loop
from support import ROOT, TestCase, read_json

RULES = "category,pattern\nmine,gemm\n"


def serving(prefill: int = 1000, decodes: int = 6, batch: int = 4, pause: int = 0,
            tokens: int = 512) -> Trace:
    """A cold prefill, then decode steps of 2 ms on the GPU, before each of which the host pauses."""
    trace = Trace()
    steps = [(f"1({tokens})_generation_0(0)", prefill)]
    steps += [(f"0(0)_generation_{batch}({batch})", 2000)] * decodes
    for name, time in steps:
        trace.spend(pause)
        with trace.annotation(f"execute_context_{name}"):
            trace.run_op("aten::mm", GEMM, time)
            trace.sync_device()
    return trace


def unmarked(gemms: int = 20, norms: int = 20, rows: int = 4096, devices: int = 1) -> Trace:
    trace = Trace()
    for _ in range(gemms):
        trace.run_op("aten::mm", GEMM, 400, tensor(rows, 4096), tensor(4096, 4096))
    for _ in range(norms):
        trace.run_op("aten::rms_norm", NORM, 20)
    for number, kernel in enumerate(trace.find("kernel")):
        kernel["pid"] = kernel["args"]["device"] = number % devices
    return trace


class GateCase(TestCase):
    def assertVerdict(self, a: Trace | Path, b: Trace | Path, verdict: str, reason: str = "",
                      *flags: object) -> None:
        status = ["pass", "fail", "incomparable"].index(verdict)
        summary = self.report("diff", a, b, "--fail-above", 5, *flags, status=status).summary
        self.assertEqual(summary["verdict"], verdict)
        self.assertIn(reason, summary["verdict_reason"] or "")

    def save(self, name: str, *flags: object) -> Path:
        self.tpa("analyze", loop(), *flags, "-o", self.folder / name)
        return self.folder / name

    def assertCannotPass(self, a: Trace | Path, b: Trace | Path, reason: str) -> None:
        message = self.tpa("diff", a, b, "--fail-above", 5, status=2).stderr.decode()
        self.assertRegex(message, f"cannot pass.*{reason}")


class Verdicts(GateCase):
    def test_there_is_none_without_a_limit(self) -> None:
        self.assertIsNone(self.report("diff", loop(), loop()).summary["verdict"])
        self.assertRefused(["diff", loop(), loop(), "--fail-metric", "step"], "--fail-above")

    def test_a_slower_host_fails(self) -> None:
        self.assertVerdict(serving(), serving(pause=50), "pass")
        self.assertVerdict(serving(), serving(pause=500), "fail", "step time (decode, batch 4)")

    def test_a_metric_or_a_filter_narrows_what_is_judged(self) -> None:
        for flags in ("--fail-metric", "gpu"), ("--match", "."):
            self.assertVerdict(serving(), serving(pause=500), "pass", "", *flags)

    def test_few_warm_steps_are_judged_by_gpu_time(self) -> None:
        self.assertVerdict(serving(decodes=2), serving(decodes=2, pause=500), "pass")
        self.assertVerdict(serving(), serving(prefill=1180), "fail", "GPU time (prefill, batch 1) is 18.00%")

    def test_no_kind_in_common(self) -> None:
        a, b = serving(batch=32), serving(batch=16)
        self.assertVerdict(a, b, "incomparable", "batch 32", "--phase", "decode")
        self.assertVerdict(a, b, "incomparable", "different kinds", "--fail-metric", "step")
        self.assertVerdict(loop(), unmarked(1, 1), "incomparable", "no steps")

    def test_fewer_tokens(self) -> None:
        self.assertVerdict(serving(decodes=0), serving(decodes=0, tokens=256), "incomparable", "fewer tokens")

    def test_a_process_that_lost_a_gpu(self) -> None:
        self.assertVerdict(unmarked(devices=2), unmarked(), "incomparable", "fewer GPUs")
        self.assertVerdict(unmarked(), unmarked(devices=2), "pass")

    def test_less_work_without_steps(self) -> None:
        self.assertVerdict(unmarked(), unmarked(gemms=18), "incomparable", "less often")
        self.assertVerdict(unmarked(), unmarked(rows=2048), "incomparable", "fewer FLOPs")

    def test_fusing_small_kernels_is_no_less_work(self) -> None:
        self.assertVerdict(unmarked(), unmarked(norms=5), "pass")

    def test_a_slower_side_fails_whatever_else_is_wrong(self) -> None:
        self.assertVerdict(unmarked(devices=2), unmarked(gemms=30), "fail", "GPU time")


class OtherVersions(GateCase):
    def older(self, trace: Trace, *flags: object, recut: bool = False) -> Path:
        """As saved by a tpa that named categories, split the budget and perhaps cut the steps differently."""
        self.tpa("analyze", trace, *flags, "-o", self.folder / "older.json")
        doc = read_json(self.folder / "older.json")
        del doc["state"]["built_in_rules"]["method"]
        doc["tables"]["categories"][0]["category"] = "matmul"
        doc["tables"]["step_budget"][-1]["part"] = "data_loading"
        if recut:
            doc["summary"].update(step_us=1, step_count=2)
            for step in doc["tables"]["steps"]:
                step.update(is_inferred=True, count=99, period_us=1)
        return self.write("older.json", json.dumps(doc))

    def assertNoChange(self, a: Trace | Path, b: Trace | Path, *flags: object) -> None:
        doc = self.report("diff", a, b, "--fail-above", 0, *flags)
        self.assertEqual({key: value for key, value in doc.summary.items() if "delta" in key and value}, {})
        self.assertEqual([row for rows in doc.tables.values() for row in rows if row.get("delta_us")], [])
        self.assertEqual(doc.rows("advice"), [])
        self.assertIn("categories", doc.tables)

    def test_a_report_does_not_differ_from_its_own_trace(self) -> None:
        older = self.older(loop(), recut=True)
        self.assertNoChange(older, loop())
        self.assertNoChange(loop(), older, "--per-step")

    def test_nor_does_one_that_a_release_stored(self) -> None:
        for saved in (ROOT / "tests" / "stored").glob("*/report.*"):
            with self.subTest(saved):
                self.assertNoChange(saved, saved.with_name("augmented.json.gz"))

    def test_another_recording_shows_its_own_changes_alone(self) -> None:
        doc = self.report("diff", self.older(loop()), loop(slow_step=2))
        self.assertEqual(doc.sums("ops", "name", "delta_us"), {"aten::mm": 3600})
        self.assertEqual(doc.tables.keys() & {"categories", "step_budget"}, set())
        self.assertRegex(" ".join(doc["notes"]), "Not compared.*step_budget.*categories")

    def test_a_slower_host_never_passes(self) -> None:
        self.assertVerdict(self.older(serving()), serving(pause=500), "fail", "step time")
        recut = self.older(serving(), recut=True)
        self.assertVerdict(recut, serving(pause=500), "incomparable", "save older")

    def test_steps_that_were_cut_differently_are_not_compared(self) -> None:
        older = self.older(serving(), recut=True)
        doc = self.report("diff", older, serving(pause=10), "--fail-above", 5)
        self.assertCells(doc.summary, verdict="pass", a_step_us=None, step_delta_us=None)
        self.assertRefused(["diff", older, serving(pause=10), "--per-step"], "other steps")

    def test_nor_is_what_they_selected(self) -> None:
        doc = self.report("diff", self.older(loop(), "--step", 2, recut=True), loop(slow_step=2), "--step", 2)
        self.assertEqual((doc.summary["delta_us"], doc.tables), (None, {}))


class LostData(GateCase):
    def test_kernels_with_bad_times(self) -> None:
        for damage, code in ({"dur": -1}, "bad_duration"), ({"ts": 0}, "bad_timestamp"):
            with self.subTest(code):
                spoilt = loop(start=1e12)
                spoilt.find("kernel")[-2].update(damage)
                self.assertCannotPass(loop(), spoilt, code)

    def test_a_rewrite_remembers_the_damage(self) -> None:
        path = self.write("cut.json", cut_off(loop()))
        rewrites = ["augment"], ["merge"], ["slice", "--step", "0-9"], ["augment"]
        for number, (command, *flags) in enumerate(rewrites):
            with self.subTest(command):
                self.tpa(command, path, *flags, "-o", path := self.folder / f"{number}.json")
                warnings = self.analyze(path)["warnings"]
                self.assertEqual([(each["code"], each["count"]) for each in warnings], [("truncated", 1)])
                self.assertCannotPass(loop(), path, "truncated")

    def test_a_code_of_a_newer_version(self) -> None:
        doc = read_json(self.save("saved.json"))
        doc["warnings"] = [{"code": "novel", "message": "?", "count": 1}]
        self.assertCannotPass(loop(), self.write("newer.json", json.dumps(doc)), "novel")


class Selections(GateCase):
    def test_fewer_steps(self) -> None:
        self.tpa("slice", loop(), "--step", 2, "-o", self.folder / "slice.json")
        for b in self.save("one.json", "--step", 2), loop(range(2)), self.folder / "slice.json":
            with self.subTest(b):
                self.assertCannotPass(loop(), b, "fewer steps")
                self.tpa("diff", loop(), b, "--fail-above", 5, "--per-step")
                self.tpa("diff", loop(), b, "--fail-above", 5, "--fail-metric", "step")

    def test_other_steps_of_the_same_number_pass(self) -> None:
        a, b = self.save("a.json", "--step", 1), self.save("b.json", "--step", 2)
        self.tpa("diff", a, b, "--fail-above", 5)

    def test_other_filters(self) -> None:
        self.assertCannotPass(loop(), self.save("norm.json", "--match", "norm"), "--match")
        self.tpa("slice", loop(), "--match", "norm", "-o", self.folder / "slice.json")
        self.assertCannotPass(loop(), self.folder / "slice.json", "--match")

    def test_a_slower_step_fails(self) -> None:
        self.tpa("diff", loop(), loop(slow_step=2), "--fail-above", 5, "--fail-metric", "step", status=1)


class Rules(GateCase):
    def test_own_rules_on_one_side(self) -> None:
        files = {"--categories": RULES, "--datasheet": "id,bf16\nh100-sxm,700\n",
                 "--formulas": "op,flop,bytes\nmine,1,2\n",
                 "--traits": "subject,trait,label,pattern\nannotation,optimizer,,^tail$\n"}
        options = [(flag, self.write(f"{flag[2:]}.csv", text)) for flag, text in files.items()]
        for flag, value in *options, ("--gpu-model", "h200"), ("--step-marker", "Profiler"):
            with self.subTest(flag):
                doc = self.report("diff", self.save("saved.json", flag, value), loop())
                self.assertEqual(doc.warning_codes, ["mixed_rules"])
                self.assertIn(flag, doc["warnings"][0]["message"])

    def test_the_rules_that_a_report_was_saved_with_may_be_given_again(self) -> None:
        saved = self.save("saved.xlsx", "--categories", self.write("rules.csv", RULES))
        self.tpa("diff", saved, loop(), "--strict", "--categories", self.write("copy.csv", RULES))
        self.assertRefused(["diff", saved, loop(), "--categories", self.write("other.csv", RULES + "a,b\n")],
                           "--categories", "saved.xlsx")

    def test_other_built_in_rules_are_a_note(self) -> None:
        doc = read_json(self.save("saved.json"))
        doc["state"]["built_in_rules"]["categories"] = "0"
        diff = self.report("diff", self.write("older.json", json.dumps(doc)), loop(), "--strict")
        self.assertIn("built-in rules", " ".join(diff["notes"]))

    def test_a_report_that_records_no_rules_raises_no_alarm(self) -> None:
        stored = ROOT / "tests" / "stored" / "v1"
        self.tpa("diff", stored / "report.json", stored / "augmented.json.gz", "--strict")

    def test_ranks_saved_with_unlike_rules(self) -> None:
        for rank, flags in enumerate(([], ["--categories", self.write("rules.csv", RULES)])):
            self.tpa("analyze", loop(rank=rank, world_size=2), *flags, "-o", self.folder / f"{rank}.json")
        self.assertEqual(self.analyze(self.folder / "0.json", self.folder / "1.json").warning_codes,
                         ["mixed_rules"])
