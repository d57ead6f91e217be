"""Model FLOPs utilisation, on an H100: 989.4 TFLOP/s in 16 bits."""
import json
from typing import Any

from builder import Trace, tensor
from decoders import GATHER, GEMM, launch_each, serve, training_step
from support import Report
from test_model_config import CONFIG, DENSE, HIDDEN, LAYERS, SHAPES, WEIGHTS, ConfigCase, changed

BACKWARD = "autograd::engine::evaluate_function: MmBackward0"
TOKENS, LENGTH = 512, 256
SIZE = 2048
GEMM_FLOP = 2 * SIZE**3


def multiply(trace: Trace, count: int, dtype: str = "c10::BFloat16") -> None:
    for _ in range(count):
        trace.run_op("aten::mm", GEMM, 400, tensor(SIZE, SIZE, dtype=dtype), tensor(SIZE, SIZE, dtype=dtype))


def with_shapes(backward: int = 2, dtype: str = "c10::BFloat16", unshaped: int = 0) -> Trace:
    trace = Trace()
    with trace.step(1):
        multiply(trace, 1, dtype)
        with trace.autograd_thread(), trace.op(BACKWARD):
            multiply(trace, backward, dtype)
            for _ in range(unshaped):
                trace.launch(GEMM, 400)
        with trace.annotation("Optimizer.step#Muon.step"):
            multiply(trace, 1, dtype)
        trace.sync_device()
    return trace


def without_shapes(frozen: bool = False, passes: int = 1) -> Trace:
    forward, backward = training_step(changed(DENSE, [*SHAPES, "lm_head"], duration=400))
    if frozen:
        gemms = [index for index, kernel in enumerate(backward) if kernel.part in [*SHAPES, "lm_head"]]
        backward = [kernel for index, kernel in enumerate(backward) if index not in gemms[::2]]
    trace = Trace()
    with trace.step(1):
        for _ in range(passes):
            trace.launch(GATHER, 9, args={"grid": [TOKENS, 2, 1]})
            launch_each(trace, forward[1:])
            with trace.autograd_thread(), trace.op(BACKWARD):
                launch_each(trace, backward)
        trace.sync_device()
    return trace


class Mfu(ConfigCase):
    def assertFlop(self, doc: Report, flop: float, source: str, **cells: Any) -> None:
        self.assertAlmostEqual(doc.summary["mfu_pct"], 100 * flop / 989.4e6 / doc.summary["step_us"],
                               delta=0.02)
        self.assertCells(doc.summary, **{"mfu_source": source, "mfu_is_lower_bound": False} | cells)

    def test_shapes_count_the_models_gemms_against_the_16_bit_peak(self) -> None:
        for dtype in "c10::BFloat16", "float":
            doc = self.analyze(with_shapes(dtype=dtype))
            self.assertFlop(doc, 3 * GEMM_FLOP, "shapes")
            self.assertIn("of the dense 16-bit peak (989 TFLOP/s)", " ".join(doc["headlines"]))

    def test_a_missing_gradient_and_unmarked_recomputation_add_nothing(self) -> None:
        self.assertFlop(self.analyze(with_shapes(backward=1)), 2 * GEMM_FLOP, "shapes")
        self.assertFlop(self.analyze(with_shapes(backward=3)), 3 * GEMM_FLOP, "shapes")

    def test_a_count_with_gaps_says_so(self) -> None:
        doc = self.analyze(with_shapes(backward=1, unshaped=1))
        self.assertFlop(doc, 2 * GEMM_FLOP, "shapes", mfu_is_lower_bound=True)
        self.assertIn("(MFU): at least", " ".join(doc["headlines"]))
        self.assertFlop(self.floors(without_shapes()), 6 * TOKENS * WEIGHTS, "config",
                        mfu_is_lower_bound=True)

    def test_frozen_weights_have_one_gradient(self) -> None:
        doc = self.floors(without_shapes(frozen=True), "--context-length", LENGTH)
        self.assertFlop(doc, 4 * TOKENS * WEIGHTS + 3 * LAYERS * 4 * HIDDEN * TOKENS * LENGTH / 2, "config")

    def test_parameters_and_tokens(self) -> None:
        flags = "--parameters", "1e9", "--batch-tokens", 500
        self.assertFlop(self.analyze(without_shapes(), *flags), 6 * 5e11, "parameters")
        self.assertFlop(self.analyze(without_shapes(passes=3), *flags, "--tp", 2), 9 * 5e11, "parameters")
        self.assertFlop(self.analyze(without_shapes(frozen=True), *flags), 4 * 5e11, "parameters")
        impossible = self.analyze(without_shapes(), "--parameters", "1e12", "--batch-tokens", 500)
        self.assertIsNone(impossible.summary["mfu_pct"])
        self.assertRefused(["analyze", without_shapes(), "--parameters", "1e9"], "--batch-tokens")
        self.assertRefused(["analyze", without_shapes(), "--parameters", 7, "--batch-tokens", 1], "8e9")
        self.assertRefused(["analyze", serve(DENSE), *flags], "training")

    def test_a_recording_needs_no_flag(self) -> None:
        def recorded(**facts: Any) -> Report:
            doc = json.loads(self.write("plain.json", without_shapes()).read_text())
            return self.analyze(self.write("own.json", json.dumps({"tpa_record": facts} | doc)))

        facts = {"parameters": 10**9, "batch_tokens": TOKENS, "context_length": LENGTH}
        self.assertFlop(recorded(**facts), 6e9 * TOKENS, "parameters")
        self.assertFlop(recorded(**facts, config=CONFIG),
                        6 * TOKENS * WEIGHTS + 3 * LAYERS * 4 * HIDDEN * TOKENS * LENGTH / 2, "config")

    def test_only_whole_training_steps_have_one(self) -> None:
        self.assertIsNone(self.floors(serve(DENSE)).summary["mfu_pct"])
        self.assertIsNone(self.analyze(with_shapes(), "--phase", "backward").summary["mfu_pct"])
