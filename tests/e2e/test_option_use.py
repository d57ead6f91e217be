"""An option that would change nothing is an error, unless the trace confirms it."""
from builder import GEMM, Trace, tensor
from cluster import rank_trace
from decoders import MLP, REDUCE, SELF_ATTENTION, model, serve
from test_model_config import BATCH, CONTEXT, DENSE, LAYERS, ConfigCase


def product(has_types=True):
    trace = Trace()
    trace.run_op("aten::mm", GEMM, 800, tensor(512, 512), tensor(512, 512))
    if not has_types:
        del trace.find("cpu_op")[0]["args"]["Input type"]
    return trace


class Options(ConfigCase):
    def test_a_step_marker_that_matches_nothing(self):
        trace, out = rank_trace(0, 1), self.folder / "out.json"
        for command in (["analyze", trace], ["check", trace], ["diff", trace, trace],
                        ["inspect", trace, "mm"], ["query", trace, "select 1"],
                        ["project", trace, "--speedup", "op:mm=2"],
                        ["augment", trace, "-o", out], ["slice", trace, "--match", "gemm", "-o", out]):
            with self.subTest(command[0]):
                self.assertRefused([*command, "--step-marker", "ProfileStep"], "--step-marker", "no effect")
                self.assertFalse(out.exists())

    def test_one_rank_with_the_marker_is_enough_but_not_one_side(self):
        marked, other = rank_trace(0, 2), Trace(rank=1, world_size=2)
        other.launch(GEMM, 10)
        self.assertEqual(self.analyze(marked, other, "--step-marker", "load_batch").summary["step_count"], 4)
        self.assertRefused(["diff", marked, other, "--step-marker", "load_batch"], "--step-marker")

    def test_a_dtype_where_the_trace_has_its_own(self):
        self.assertRefused([product(), "--dtype", "fp8"], "--dtype", "no effect")
        self.assertRefused([serve(DENSE), "--dtype", "fp8"], "--dtype", "no effect")
        self.assertEqual(self.analyze(product(), "--dtype", "bf16").tables, self.analyze(product()).tables)

    def test_a_dtype_that_serves_one_side_says_so(self):
        doc = self.report("diff", product(), product(has_types=False), "--dtype", "fp8")
        self.assertIn("--dtype is not used where the trace records other types.", doc["notes"])

    def test_tokens_and_lengths_where_the_trace_has_its_own(self):
        trace, config = serve(DENSE), self.config()
        floor = self.floors(trace).summary["step_floor_us"]
        for flag, own in ("--batch-tokens", BATCH), ("--context-length", CONTEXT):
            self.assertRefused([trace, "--model-config", config, flag, 2 * own], flag, "no effect")
            self.assertEqual(self.floors(trace, flag, own).summary["step_floor_us"], floor)

    def test_tensor_parallelism_without_an_all_reduce(self):
        split, config = serve(model(*[SELF_ATTENTION + REDUCE + MLP + REDUCE] * LAYERS)), self.config()
        self.assertRefused([serve(DENSE), "--model-config", config, "--tp", 8], "--tp", "all-reduce")
        self.assertRefused(["diff", serve(DENSE), split, "--model-config", config, "--tp", 8], "--tp-b")
        self.tpa("diff", serve(DENSE), split, "--model-config", config, "--tp-b", 8)
        self.assertRefused(["diff", split, split, "--model-config-a", config, "--tp-b", 8], "--model-config")

    def test_a_capture_without_a_replay(self):
        self.assertRefused([product(), "--capture", product()], "--capture", "no graph")
