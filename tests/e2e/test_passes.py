"""The two passes of tpa record, on synthetic GPU traces: together they say what one ideal trace would."""
import copy
import json
import random
import tarfile

from builder import CUDA, ELEMENTWISE, GEMM, HIP, START, Trace, tensor
from support import ROOT, TestCase, read_json

NAME = "rank0.77.json"
SHAPE_KEYS = "Input Dims", "Input type", "Concrete Inputs"


def linear(trace, name, rows, width, lag, grid=1):
    with trace.module(name), trace.frame(f"model.py({width}): forward"):
        trace.spend(lag())
        with trace.op("aten::mm", tensor(rows, width), tensor(width, width)) as op:
            trace.memory(rows * width, 10**6 + rows * width, 64)
            trace.launch(GEMM, width / 8, args={"grid": [grid, 1, 1]})
        trace.memory(-rows * width, 10**6, 64)
        trace.spend(lag())
        trace.launch("triton_poi_fused_0", 7)
    return op


def program(widths, steps=3, rows=lambda step: 512, grid=1, lag=lambda: 0, extra=lambda step: 0, **options):
    """Training steps with every detail. `extra` is how many ops a step logs with, between two layers."""
    trace = Trace(**options)
    with trace.frame("train.py(1): main"):
        for step in range(steps):
            with trace.step(step):
                ops = []
                with trace.module("Net_0"):
                    for i, width in enumerate(widths):
                        with trace.module(f"Block_{i}"):
                            ops.append(linear(trace, f"Linear_{i}", rows(step), width, lag, grid))
                            trace.run_op(f"aten::act{i}", ELEMENTWISE, 5, tensor(rows(step), width))
                        for _ in range(extra(step) * (i == 3)):
                            trace.run_op("aten::norm", "logging_kernel", 1)
                with trace.autograd_thread():
                    for op, width in zip(ops[::-1], widths[::-1]):
                        with trace.backward(op, "MmBackward0"):
                            trace.run_op("aten::mm", GEMM, width / 4, tensor(width, rows(step)),
                                         tensor(rows(step), width))
                with trace.frame("train.py(9): log"):
                    trace.spend(lag())
                    trace.item()
    return trace


def light_pass(whole, **facts):
    light = copy.copy(whole)
    light.header = {"tpa_record": {"name": NAME, "id": "one", "pass": "light"} | facts} | whole.header
    light.events = [event | {"args": {k: v for k, v in event.get("args", {}).items() if k not in SHAPE_KEYS}}
                    for event in whole.events if event["cat"] not in ("python_function", "cpu_instant_event")]
    return light


WIDTHS = [1024, 2048, 512, 4096, 1024, 256, 2048, 512]


class Passes(TestCase):
    def recording(self, light, detailed, identity="one"):
        facts = {"name": NAME, "id": identity, "pass": "detailed"}
        detailed.header = {"tpa_record": facts} | detailed.header | {"tpa_record": facts}
        self.write(f"run/detail/{NAME}", detailed)
        return self.write(f"run/{NAME}", light).parent

    def joined(self, whole, detailed):
        return self.analyze(self.recording(light_pass(whole), detailed))

    def events(self, path):
        query = "select name, time_us, op, shapes, module, source, flop from gpu_events order by start_us"
        return list(self.report("query", path, query).tables.values())[0]

    def test_a_second_pass_is_no_run_and_no_rank(self):
        folder = self.recording(light_pass(program(WIDTHS, 3)), program(WIDTHS, 2, start=9 * START))
        want = self.analyze(folder).summary
        self.assertEqual(self.analyze(*sorted(folder.iterdir())).summary, want)
        self.assertEqual([row["step_us"] for row in self.report("compare", folder).rows("runs")],
                         [want["step_us"]])

    def test_the_passes_find_each_other_in_another_compression(self):
        folder = self.recording(light_pass(program(WIDTHS, 3)), program(WIDTHS, 2, start=9 * START))
        path = folder / "detail" / NAME
        path.rename(path.with_name(NAME.removesuffix(".gz") + ".zst"))
        self.assertEqual(self.analyze(folder).summary["pass_match_pct"], 100)

    def test_every_kernel_gets_what_one_ideal_trace_would_give_it(self):
        for seed in range(12):
            with self.subTest(seed=seed):
                chance = random.Random(seed)
                widths = [chance.choice(WIDTHS) for _ in range(chance.randint(1, 9))]
                vendor = chance.choice([CUDA, HIP])
                whole = program(widths, chance.randint(1, 7), lag=lambda: chance.randint(0, 9), vendor=vendor)
                detailed = program(widths, chance.randint(1, 5), lag=lambda: chance.randint(0, 900),
                                   vendor=vendor, start=9 * START)
                folder = self.recording(light_pass(whole), detailed)
                self.assertEqual(self.events(folder), self.events(whole))
                got, want = self.analyze(folder), self.analyze(whole)
                self.assertAddsUp(got)
                self.assertEqual((got.summary["pass_match_pct"], got.warning_codes), (100, []))
                for key in "step_us", "step_count", "gpu_time_us", "flop", "module_time_us", "rank_count":
                    self.assertEqual(got.summary[key], want.summary[key], key)
                self.assertEqual(got.sums("module_types", "type", "calls"),
                                 want.sums("module_types", "type", "calls"))
                for key in "peak_allocated_bytes", "op", "source":
                    self.assertEqual(got.row("memory")[key], want.row("memory")[key])

    def test_what_only_one_pass_does_shifts_nothing(self):
        for light_extra, detailed_extra in (10, 0), (0, 10), (3, 10):
            with self.subTest(light=light_extra, detailed=detailed_extra):
                whole = program(WIDTHS, extra=lambda step: light_extra * (step == 1))
                folder = self.recording(light_pass(whole), program(WIDTHS, extra=lambda step: detailed_extra))
                self.assertEqual(self.events(folder), self.events(whole))

    def test_shapes_that_change_are_not_used(self):
        for detailed in program(WIDTHS, rows=lambda step: 512 + 8 * (step == 2)), program(WIDTHS, grid=2):
            doc = self.joined(program(WIDTHS), detailed)
            forward = [row for row in self.events(self.folder / "run") if row["time_us"] == 4096 / 8][0]
            self.assertEqual((forward["flop"], bool(forward["module"])), (None, True))
            self.assertIn("shapes change", " ".join(doc["notes"]))

    def test_a_second_pass_of_something_else_gives_nothing(self):
        other = Trace()
        with other.step(0), other.module("Other_0"):
            for _ in range(50):
                other.run_op("aten::mm", GEMM, 5, tensor(2, 2), tensor(2, 2))
        doc = self.joined(program(WIDTHS), other)
        self.assertCells(doc.summary, pass_match_pct=0, module_time_us=0, shape_time_us=0)

    def test_a_missing_foreign_or_cut_second_pass_is_named(self):
        light = light_pass(program(WIDTHS))
        folder = self.recording(light, program(WIDTHS), identity="two")
        self.assertIn("of another recording", " ".join(self.analyze(folder)["notes"]))
        detailed = self.recording(light, program(WIDTHS)) / "detail" / NAME
        detailed.write_bytes(detailed.read_bytes()[:-3000])
        self.assertIn("is damaged", " ".join(self.analyze(folder)["notes"]))
        detailed.unlink()
        doc = self.analyze(folder)
        self.assertIn("is not in detail/", " ".join(doc["notes"]))
        self.assertCells(doc.summary, step_count=3, module_time_us=0)

    def test_a_file_an_archive_and_a_saved_report_say_the_same(self):
        light = light_pass(program(WIDTHS), unprofiled_step_us=4000, profiled_step_us=5000.0, parameters=12,
                           trainable_parameters=5)
        folder = self.recording(light, program(WIDTHS))
        with tarfile.open(self.folder / "run.tar", "w") as archive:
            archive.add(folder, "run")
        doc = self.analyze(folder, "-o", self.folder / "saved.json")
        self.assertCells(doc.summary, profiler_overhead_pct=25, model_parameters=12, trainable_parameters=5)
        self.assertNotIn("Skipped", " ".join(doc["notes"]))
        for other in folder / NAME, self.folder / "run.tar", self.folder / "saved.json":
            self.assertEqual(self.analyze(other).summary, doc.summary)

    def test_the_recorded_counts_stand_in_for_the_flags(self):
        bare, count = light_pass(program(WIDTHS)), 10**7
        recorded = light_pass(program(WIDTHS), parameters=count, batch_tokens=512)
        for tokens, flags in (512, ()), (256, ("--batch-tokens", 256)):
            want = self.analyze(bare, "--parameters", count, "--batch-tokens", tokens).summary["mfu_pct"]
            self.assertGreater(want, 0)
            doc = self.analyze(recorded, *flags)
            self.assertEqual(doc.summary["mfu_pct"], want)
            self.assertIn("No shapes", " ".join(doc["notes"]))
        self.assertRefused(["analyze", bare, "--batch-tokens", 256], "--model-config")

    def test_the_recorded_config_stands_in_for_the_flag(self):
        trace, config = ROOT / "data/example_decode.json.gz", ROOT / "data/example_config.json"
        facts = {"pass": "light", "config": read_json(config)}
        recorded = self.write(NAME, json.dumps({"tpa_record": facts} | read_json(trace)))
        floor = self.analyze(trace, "--model-config", config).summary["step_floor_us"]
        self.assertGreater(floor, 0)
        self.assertEqual(self.analyze(recorded).summary["step_floor_us"], floor)
        for odd in {"model_type": "resnet"}, [], None:
            recorded.write_text(json.dumps({"tpa_record": {"config": odd}} | read_json(trace)))
            self.assertEqual(self.analyze(recorded).warning_codes, [])
