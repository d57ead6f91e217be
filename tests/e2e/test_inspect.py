"""tpa inspect: one kernel or op in depth, and a benchmark of it."""
import ast
import json
import os
import subprocess
import unittest
from pathlib import Path
from typing import Any

from builder import ABSENT, ELEMENTWISE, GEMM, NORM, Input, Trace, scalar, tensor
from decoders import DENSE_LAYER, Kernel, decode_marker, model, serve
from support import EXAMPLE, ROOT, TestCase
from test_model_config import BATCH, CONFIG, CONTEXT, DENSE, HIDDEN, LAYERS, SHAPES, VOCABULARY, changed

# A Python that has PyTorch, for the tests that run a script.
TORCH_PYTHON = os.environ.get("TPA_TORCH_PYTHON", "")
BRACKETS = "void scale<float, 4>(float*, int[2)"


def launch_shape(blocks: int, occupancy: int = 50, shared: int = 1024) -> dict[str, Any]:
    return {"grid": [blocks, 1, 1], "block": [128, 1, 1], "registers per thread": 64, "shared memory": shared,
            "est. achieved occupancy %": occupancy}


def layers(trace: Trace, slowdown: int = 1) -> Trace:
    """Three steps of a norm, a wide product with a transposed weight, and a narrow one with a bias."""
    for step in range(3):
        with trace.step(step), trace.module("Block_0"):
            trace.run_op("aten::rms_norm", NORM, 500, tensor(512, 1024))
            with trace.frame("net.py(10): up"), trace.op("aten::linear", tensor(512, 1024),
                                                         tensor(4096, 1024), ABSENT):
                with trace.op("aten::mm", tensor(512, 1024), tensor(1024, 4096),
                              args={"Input Strides": [[1024, 1], [1, 1024]]}):
                    trace.launch(GEMM, (100 + step) * slowdown, args=launch_shape(32))
            with trace.frame("net.py(20): down"), trace.op("aten::linear", tensor(512, 4096),
                                                           tensor(8, 4096), tensor(8)):
                with trace.op("aten::mm", tensor(512, 4096), tensor(4096, 8),
                              args={"Input Strides": [[4096, 1], [8, 1]]}):
                    trace.launch(GEMM, 20, args=launch_shape(4, occupancy=0, shared=100_000))
                trace.run_op("aten::add_", ELEMENTWISE, 5, tensor(512, 8), tensor(8), scalar(1))
            with trace.op("aten::view", tensor(512, 8), scalar([-1])):
                trace.spend(5)
            trace.sync_device()
    return trace


class Tables(TestCase):
    def test_one_name_comes_apart_by_grid_and_shapes(self) -> None:
        doc = self.report("inspect", layers(Trace()), "gemm")
        self.assertCells(doc.summary, name=GEMM, gpu_event_count=6, time_us=363, variant_count=2, max_us=102)
        self.assertAlmostEqual(doc.summary["gpu_time_pct"], 100 * 363 / 1878, places=3)
        self.assertCells(doc.row("variants", variant=1), grid="[32,1,1]", count=3, time_us=303, median_us=101,
                         shapes="bf16[512,1024] bf16[1024,4096]", op="aten::mm", name=GEMM)
        self.assertCells(doc.row("variants", variant=2), grid="[4,1,1]", count=3, time_us=60)
        self.assertCells(doc.row("inputs", case=1), strides="[1024,1] [1,1024]", variants="1", call_us=101)
        self.assertCells(doc.row("inputs", case=2), strides="contiguous", variants="2")
        self.assertCells(doc.row("callers", source="net.py:20 down"), op="aten::linear", module="Block",
                         time_us=60,
                         variants="2")

    def test_roofline_and_occupancy(self) -> None:
        doc = self.report("inspect", layers(Trace()), "gemm")
        wide = doc.row("efficiency", variant=1)
        self.assertCells(wide, flop=3 * 2 * 512 * 1024 * 4096, occupancy_pct=50, registers=64,
                         bound="compute")
        self.assertAlmostEqual(wide["tflop_per_s"], wide["flop"] / 303e6, places=3)
        self.assertCells(doc.row("efficiency", variant=2), occupancy_pct=None, shared_memory_bytes=100_000)

    def test_a_share_above_the_peak_is_explained(self) -> None:
        trace = Trace()
        trace.run_op("aten::mm", GEMM, 10, tensor(4096, 4096), tensor(4096, 4096))
        self.assertIn("Variant 1 passes the peak FLOP rate", self.text("inspect", trace, GEMM))

    def test_the_histogram_holds_every_event_in_its_range(self) -> None:
        trace, durations = Trace(), [10 + index % 7 for index in range(150)] + [40] * 50 + [90_000]
        for duration in durations:
            trace.launch(GEMM, duration)
        rows = self.report("inspect", trace, GEMM).rows("durations")
        edges = [row["from_us"] for row in rows] + [float("inf")]
        self.assertEqual([row["to_us"] for row in rows], [*edges[1:-1], 90_000])
        self.assertEqual([row["count"] for row in rows],
                         [sum(low <= time < high for time in durations) for low,
                          high in zip(edges, edges[1:])])
        self.assertEqual(rows[-1]["count"], 51, "an outlier must not push the rest into one row")

    def test_an_op_brings_its_kernels_and_is_timed_by_call(self) -> None:
        doc = self.report("inspect", layers(Trace()), "aten::linear")
        self.assertCells(doc.summary, call_count=6, gpu_event_count=9, time_us=378, durations_of="op_call",
                         min_us=25)
        self.assertEqual(doc.sums("variants", "name"), {GEMM: 363, ELEMENTWISE: 15})
        self.assertEqual(doc.total("durations", "count"), 6)
        self.assertCells(doc.row("neighbours", side="before", name=NORM), count=3, mean_gap_us=1,
                         op="aten::rms_norm")
        self.assertEqual(doc.rows("neighbours", side="after", name=ELEMENTWISE), [])

    def test_every_kernel_agrees_with_analyze(self) -> None:
        whole = self.analyze(EXAMPLE, "--step", 3)
        doc = self.report("inspect", EXAMPLE, ".", "--step", 3)
        self.assertEqual(doc.sums("variants", "short_name"), whole.sums("kernels", "short_name"))
        self.assertEqual(doc.total("callers"), whole.summary["gpu_time_us"])
        self.assertEqual(doc.total("efficiency", "flop"), whole.total("op_shapes", "flop"))

    def test_ranks_add_up(self) -> None:
        for rank in range(2):
            self.write(f"run/{rank}.json", layers(Trace(rank=rank, world_size=2), slowdown=1 + rank))
        doc = self.report("inspect", self.folder / "run", GEMM)
        self.assertEqual(doc.sums("by_rank", "rank"), {0: 363, 1: 666})
        self.assertCells(doc.row("variants", variant=1), count=6, time_us=909, min_us=100, max_us=204)
        self.assertEqual(self.report("inspect", self.folder / "run", GEMM, "--rank", 1).summary["time_us"],
                         666)

    def test_a_capture_gives_a_replay_its_shapes(self) -> None:
        captured, served = Trace(), Trace()
        for blocks in range(1, 4):
            captured.run_op("aten::mm", GEMM, 9, tensor(8, 64 * blocks), tensor(64 * blocks, 32))
            captured.run_op("aten::rms_norm", NORM, 9, tensor(8, 32))
        served.replay([(GEMM, 10), (NORM, 2)] * 3)
        self.assertIn("--capture", self.text("inspect", served, GEMM))
        self.assertEqual(len(self.report("inspect", served, GEMM, "--capture", captured).rows("variants")), 3)

    def test_a_config_gives_a_roofline_or_says_that_it_does_not_fit(self) -> None:
        trace, config = ROOT / "data/example_decode.json.gz", ROOT / "data/example_config.json"
        doc = self.report("inspect", trace, ".", "--model-config", config)
        self.assertEqual(doc.total("efficiency", "flop"),
                         self.analyze(trace, "--model-config", config).total("parts", "flop"))
        self.assertEqual(doc.sums("callers", "op"), self.report("inspect", trace, ".").sums("callers", "op"))
        other = self.write("config.json",
                           json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 77}))
        self.assertIn("model_mismatch",
                      self.report("inspect", trace, ".", "--model-config", other).warning_codes)

    def test_every_format(self) -> None:
        names = ["a.xlsx", "a.html", "a.md", "a.txt", "a.csv", "a.json", "a.py"]
        self.tpa("inspect", layers(Trace()), "gemm", *[f"--output={self.folder / name}" for name in names])
        self.assertTrue(all((self.folder / name).stat().st_size for name in names))
        self.assertTrue((self.folder / "a.csv").read_text().startswith("variant,short_name,grid,count"))
        self.assertIn("net.py:10 up", (self.folder / "a.md").read_text())


class Patterns(TestCase):
    def names(self, trace: Trace, pattern: str) -> list[str]:
        return [row["name"] for row in self.report("inspect", trace, pattern).rows("matches")]

    def test_a_whole_name_is_taken_alone_and_a_part_takes_all(self) -> None:
        trace = Trace()
        trace.run_op("aten::addmm", GEMM, 30)
        trace.run_op("aten::add", "add_kernel", 20)
        trace.launch(BRACKETS, 10)
        self.assertEqual(self.names(trace, "aten::add"), ["aten::add"])
        self.assertEqual(self.names(trace, "ATEN::add.*"), ["aten::addmm", "aten::add"])
        self.assertEqual(self.names(trace, BRACKETS), [BRACKETS])
        self.assertEqual(self.names(trace, "4>(float*"), [BRACKETS])
        self.assertIn("'add' matches 1 kernel and 2 ops: 50.0 us", self.text("inspect", trace, "add"))

    def test_a_later_ranks_whole_name_wins(self) -> None:
        for rank, name in enumerate(["scale_rows", "scale"]):
            trace = Trace(rank=rank, world_size=2)
            trace.launch(name, 10 + rank)
            self.write(f"run/{rank}.json", trace)
        self.assertCells(self.report("inspect", self.folder / "run", "scale").summary, name="scale",
                         time_us=11)

    def test_an_op_that_launches_nothing_shows_host_time(self) -> None:
        doc = self.report("inspect", layers(Trace()), "view")
        self.assertCells(doc.summary, cpu_time_us=21, call_count=3, time_us=None, durations_of="host_op")
        self.assertCells(doc.row("inputs"), shapes="bf16[512,8]", scalars="[-1]", cpu_time_us=21)
        self.assertCells(doc.row("callers"), module="Block", count=3)

    def test_refusals_name_their_cause(self) -> None:
        trace, saved = layers(Trace()), self.folder / "saved.json"
        self.tpa("analyze", trace, "-o", saved)
        self.assertRefused(["inspect", trace, "nonesuch"], "no kernel or op matches 'nonesuch'")
        self.assertRefused(["inspect", trace, "gemm("], "no regex")
        self.assertRefused(["inspect", trace, ""], "empty")
        self.assertRefused(["inspect", trace, "aten::mm", "--match", "norm"], "filters leave none")
        self.assertRefused(["inspect", saved, "gemm"], "saved report")


class ScriptCase(TestCase):
    def script(self, trace: Trace, pattern: str, *flags: object) -> Path:
        self.assertEqual(self.text("inspect", trace, pattern, "-q", "-o", self.folder / "bench.py", *flags),
                         "")
        return self.folder / "bench.py"

    def config(self, **fields: Any) -> list[Any]:
        return ["--model-config", self.write("config.json", json.dumps(CONFIG | fields))]


class Script(ScriptCase):
    def cases(self, trace: Trace, pattern: str, *flags: object) -> Any:
        """Also checks that all but the cases, which must be plain data, is the template."""
        tree, template = (ast.parse(path.read_text()) for path in
                          (self.script(trace, pattern, *flags), ROOT / "data/bench.py"))
        differing = [own for own, blank in zip(tree.body, template.body, strict=True)
                     if ast.dump(own) != ast.dump(blank)]
        (cases,) = differing
        assert isinstance(cases, ast.AnnAssign) and cases.value
        return ast.literal_eval(cases.value)

    def test_it_holds_the_inputs_and_the_ops_around(self) -> None:
        cases = self.cases(layers(Trace()), GEMM)
        self.assertEqual([(call["op"], call["gpu_us"]) for call in cases[2]],
                         [("aten::mm", 20), ("aten::linear", 25)])
        self.assertEqual(cases[1][0]["inputs"][1],
                         {"type": "c10::BFloat16", "shape": [1024, 4096], "strides": [1, 1024]})
        self.assertEqual(list(self.cases(layers(Trace()), GEMM, "--top", 1)), [1])

    def gemms(self, trace: Trace, pattern: str, **fields: Any) -> dict[str, Any]:
        cases = self.cases(trace, pattern, *self.config(**fields))
        return {call["op"].removeprefix("config::"): call for (call,) in cases.values()}

    def test_the_time_to_beat_is_the_rooflines(self) -> None:
        trace = Trace()
        with trace.op("aten::linear", tensor(512, 1024), tensor(4096, 1024)):
            trace.run_op("aten::mm", GEMM, 90, tensor(512, 1024), tensor(1024, 4096))
            trace.run_op("vendor::unknown", ELEMENTWISE, 5, tensor(4))
        self.assertEqual([call.get("attainable_us") for call in self.cases(trace, GEMM)[1]],
                         [self.analyze(trace).total("op_shapes", "attainable_us"), None])

    def test_a_config_gives_the_gemms_of_a_replay_or_of_ops_without_shapes(self) -> None:
        eager = Trace()
        with eager.annotation(decode_marker(BATCH, CONTEXT)):
            for kernel in DENSE:
                eager.run_op("aten::mm" if kernel.part in (*SHAPES, "lm_head") else "other", kernel.name,
                             kernel.duration)
        for trace, pattern in (serve(DENSE), "."), (eager, "aten::mm"):
            gemms, doc = self.gemms(trace, pattern), self.analyze(trace, *self.config())
            self.assertEqual(set(gemms), {*SHAPES, "lm_head"})
            for part, call in gemms.items():
                k, n = SHAPES.get(part, (HIDDEN, VOCABULARY))
                self.assertEqual(call["inputs"], [{"type": "bf16", "shape": [BATCH, k]},
                                                  {"type": "bf16", "shape": [k, n]}])
                row = doc.row("parts", part=part)
                self.assertEqual((call["calls"], call["part_kernels"]), (row["count"], 1))
                self.assertAlmostEqual(call["gpu_us"] * call["calls"], row["time_us"], 2)
                self.assertAlmostEqual(call["attainable_us"] * call["calls"], row["attainable_us"], 2)
        self.assertEqual(self.report("inspect", eager, "aten::mm", *self.config())["summary"]["call_count"],
                         len(SHAPES) * LAYERS + 1)

    def test_a_part_in_several_kernels_is_timed_whole(self) -> None:
        fused = next(kernel for kernel in DENSE_LAYER if kernel.part == "qkv_proj")
        apart = [fused, *[Kernel("narrow_gemm", "qkv_proj", 7)] * 2]
        layer = [own for kernel in DENSE_LAYER for own in (apart if kernel is fused else [kernel])]
        call = self.gemms(serve(model(*[layer] * LAYERS)), "narrow_gemm")["qkv_proj"]
        self.assertEqual((call["part_kernels"], call["gpu_us"]), (3, fused.duration + 14))

    def test_quantized_weights_keep_their_type(self) -> None:
        trace = serve(changed(DENSE, SHAPES, name="untyped_gemm"))
        for quantization, types in (({"quant_method": "fp8"}, ["fp8", "fp8"]),
                                    ({"quant_method": "awq", "bits": 4}, ["bf16", "4-bit"])):
            call = self.gemms(trace, ".", quantization_config=quantization)["o_proj"]
            self.assertEqual([record["type"] for record in call["inputs"]], types)

    def test_a_replay_without_a_gemm_of_known_shape_is_refused(self) -> None:
        command = ["inspect", serve(DENSE), "norm", "-o", self.folder / "bench.py"]
        self.assertRefused(command, "--capture", "--model-config")
        self.assertRefused(command + self.config(), "only the GEMMs of projections")

    def test_names_stay_data(self) -> None:
        text, trace = "\"\"\"'\\\n\r\x1b\u2028);print(1)#é", Trace()
        trace.run_op("ops::" + text, text, 10, tensor(4, dtype=text), Input([], "Scalar", text))
        call = self.cases(trace, "ops::")[1][0]
        self.assertEqual((call["op"], call["inputs"][0]["type"], call["inputs"][1]["value"]),
                         ("ops::" + text, text, text))

    def test_without_inputs_no_file_is_written(self) -> None:
        trace, path = Trace(), self.folder / "bench.py"
        trace.run_op("aten::mm", GEMM, 10)
        trace.run_op("triton_poi_fused_0", "triton_", 10, tensor(4))
        self.assertRefused(["inspect", trace, GEMM, "-o", path], "bench.py", "record_shapes")
        self.assertRefused(["inspect", trace, "triton", "-o", path], "triton_poi_fused_0", "torch.ops")
        self.assertFalse(path.exists())


@unittest.skipUnless(TORCH_PYTHON, "TPA_TORCH_PYTHON names no Python with PyTorch")
class Running(ScriptCase):
    def test_cases_run_fall_back_or_say_why_not(self) -> None:
        trace = Trace()
        image, weight = tensor(1, 3, 8, 8, dtype="float"), tensor(4, 3, 3, 3, dtype="float")
        trace.run_op("aten::addmm", GEMM, 50, tensor(8), tensor(4, 16), tensor(16, 8), scalar(1), scalar(0.5))
        with trace.op("aten::conv2d", image, weight, ABSENT, scalar([1, 1]), scalar([0, 0]), scalar([1, 1]),
                      scalar(1)):
            trace.run_op("vendor::convolution", GEMM, 40, image, weight)
        trace.run_op("aten::softmax", GEMM, 30, tensor(4, 8), Input([], "Scalar"), ABSENT)
        done = subprocess.run([TORCH_PYTHON, self.script(trace, GEMM), "--device", "cpu", "--repeats", "2"],
                              capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertRegex(done.stdout,
                         r"(?s)1\. aten::addmm bfloat16\[8\].*to beat: 50\.0 us of GPU time.*here: .*"
                         r"around it: aten::conv2d.*to beat: 40\.0 us.*3\. .*no value for 'dim'")

    def test_a_configs_gemm_runs_with_a_cold_cache(self) -> None:
        script = self.script(serve(DENSE), ".", "--top", 1, *self.config(vocab_size=64, intermediate_size=64))
        done = subprocess.run([TORCH_PYTHON, script, "--device", "cpu", "--repeats", "1"],
                              capture_output=True, text=True, check=True)
        self.assertRegex(done.stdout, r"(?s)cold cache\n1\. config::.*to beat: .*attainable.*here: ")
