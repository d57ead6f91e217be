"""torch.compile: regions, graphs, breaks, recompiles and what stays eager."""
import random
from contextlib import ExitStack

from builder import ELEMENTWISE, GEMM, Trace, scalar, tensor
from support import TestCase

COMPILE_US = 50_000


class Program:
    """Writes the spans that PyTorch does, with or without a GPU."""

    def __init__(self, gpu=True, **options):
        self.trace, self.gpu = Trace(**options), gpu

    def op(self, name, kernel, duration, *inputs):
        with self.trace.op(name, *inputs) as event:
            if self.gpu:
                self.trace.launch(kernel, duration)
            else:
                self.trace.spend(duration)
        return event

    def mark(self, name):
        with self.trace.annotation(name):
            pass

    def lookup(self):
        with self.trace.op("TorchDynamo Cache Lookup"):
            self.trace.spend(3)

    def region(self, name):
        return self.trace.op(f"Torch-Compiled Region: {name}")

    def graph(self, *inputs):
        trace = self.trace
        with trace.op("CompiledFunction", *inputs), trace.annotation("## Call CompiledFxGraph f ##"):
            self.op("aten::mm", GEMM, 300)

    def backward(self):
        trace = self.trace
        with trace.op("autograd::engine::evaluate_function: CompiledFunctionBackward"):
            with trace.op("CompiledFunctionBackward"), trace.annotation("## Call CompiledFxGraph b ##"):
                self.op("aten::mm", GEMM, 600)

    def compile(self, name, refused=False, category="cpu_op"):
        trace = self.trace
        with trace.span(category, "dynamo") as event:
            self.mark(f"dynamo_data: compile_id={name}")
            if not refused:
                with trace.span(category, "compile_attempt_0"):
                    for fake in "aten::mm", "prims::mul", "autograd::engine::evaluate_function: MmBackward0":
                        with trace.op(fake, tensor(64, 64), tensor(64, 64)):
                            trace.spend(10)
                    trace.spend(COMPILE_US)
        return event

    def finish_step(self):
        self.op("aten::add_", ELEMENTWISE, 100)
        if self.gpu:
            self.trace.sync_device()


def broken(breaks, gpu=True, stacks=False, python_us=500, steps=4):
    program = Program(gpu)
    trace = program.trace
    for number in range(steps):
        with trace.step(number):
            with ExitStack() as regions:
                for frame in range(breaks + 1):
                    if frame:
                        with trace.op("aten::is_nonzero"):
                            if gpu:
                                trace.item()
                        trace.spend(python_us)
                    program.lookup()
                    regions.enter_context(program.region(f"{frame}/0"))
                    if frame and stacks:
                        name = f"model.py({frame}0): torch_dynamo_resume_in_forward_at_{frame}0"
                        regions.enter_context(trace.frame(name))
                    program.graph()
            program.backward()
            program.finish_step()
    return trace


def resized(batches, gpu=True, limit=8, **options):
    """Each new batch size recompiles. The first was compiled before the recording."""
    program = Program(gpu, **options)
    versions, program.compiles, gave_up = {batches[0]: 0}, [], False
    for number, batch in enumerate(batches):
        with program.trace.step(number):
            program.lookup()
            if batch not in versions and not gave_up:
                gave_up = len(versions) == limit
                program.compiles.append(program.compile(f"0/{len(versions)}", gave_up))
                if not gave_up:
                    versions[batch] = len(versions)
            if batch in versions:
                with program.region(f"0/{versions[batch]}"):
                    program.graph(tensor(64, 64), *[scalar(batch)] * (batch != batches[0]), tensor(batch, 64))
            else:
                program.op("aten::mm", GEMM, 300)
            program.finish_step()
    return program


def kinds(doc):
    return {row["kind"] for row in doc.rows("findings")} & {"graph_breaks", "recompilation"}


class Graphs(TestCase):
    def test_one_graph_and_an_eager_optimizer(self):
        trace = broken(0)
        doc = self.analyze(trace)
        self.assertCells(doc.summary, graphs_per_step=1, regions_per_step=1, graph_break_count=0,
                         recompile_count=0, compile_us=0, compiled_us=3600, eager_us=400)
        self.assertCells(doc.row("eager_ops"), name="aten::add_", count=4, time_us=400)
        self.assertEqual(kinds(doc), set())
        self.assertIn("1 graph a step; 10% of kernel time is eager.", self.text("analyze", trace))

    def test_no_share_is_claimed_where_kernels_were_lost(self):
        trace = broken(0, steps=30)
        trace.events = [e for e in trace.events if (e["cat"], e.get("dur")) != ("kernel", 600)]
        self.assertIn("torch.compile: 1 graph a step.", self.text("analyze", trace))

    def test_a_trace_without_the_compiler_says_nothing_of_it(self):
        program = Program()
        with program.trace.step(1):
            program.finish_step()
        doc = self.analyze(program.trace)
        self.assertIsNone(doc.summary["recompile_count"])
        self.assertEqual(doc.rows("eager_ops"), [])

    def test_nested_regions_are_breaks_and_their_times_count_once(self):
        for seed in range(6):
            dice = random.Random(seed)
            breaks, steps = dice.randint(1, 6), dice.randint(2, 5)
            trace = broken(breaks, gpu=seed % 2, stacks=seed % 3, steps=steps)
            doc = self.analyze(trace)
            self.assertCells(doc.summary, graphs_per_step=breaks + 1, graph_break_count=breaks)
            self.assertEqual(doc.total("graph_breaks", "count"), breaks * steps)
            outermost = sum(event["dur"] for event in trace.events if event["name"].endswith(" 0/0"))
            self.assertTime(doc.total("compiled_regions", "self_cpu_time_us"), outermost)
            self.assertTime(doc.total("eager_ops", "time_us" if seed % 2 else "cpu_time_us"),
                            doc.summary["eager_us"])
            self.assertEqual(kinds(doc), {"graph_breaks"})

    def test_functions_compiled_apart_are_no_breaks(self):
        program = Program()
        with program.trace.step(1):
            for frame in range(3):
                program.lookup()
                with program.region(f"{frame}/0"):
                    program.graph()
        self.assertCells(self.analyze(program.trace).summary, graphs_per_step=3, graph_break_count=0)

    def test_a_region_that_only_calls_another_has_no_graph(self):
        program = Program()
        with program.trace.step(1), program.region("0/0"), program.region("1/0"):
            program.graph()
        self.assertCells(self.analyze(program.trace).summary, graphs_per_step=1, regions_per_step=2)

    def test_an_older_release_names_neither_frames_nor_graphs(self):
        program = Program()
        with program.trace.step(1):
            with program.trace.op("Torch-Compiled Region"):
                program.op("aten::mm", GEMM, 300)
            program.finish_step()
        self.assertCells(self.analyze(program.trace).summary, graphs_per_step=1, compiled_us=300,
                         eager_us=100)

    def test_a_backend_that_marks_only_where_its_graphs_begin(self):
        program = Program()
        with program.trace.step(1), ExitStack() as regions:
            for frame in range(3):
                program.lookup()
                regions.enter_context(program.region(f"{frame}/0"))
                with program.trace.op("Pregraph bytecode"):
                    pass
                program.op("aten::mm", GEMM, 300)
                program.trace.spend(1000)
        doc = self.analyze(program.trace)
        self.assertCells(doc.summary, graphs_per_step=3, compiled_us=900, eager_us=0)
        self.assertTime(doc.total("graph_breaks", "cpu_time_us"), 10)
        self.assertIn("up to 2 breaks", self.text("analyze", program.trace))

    def test_a_break_has_its_line_and_its_cause(self):
        doc = self.analyze(broken(1, gpu=False, stacks=True))
        self.assertCells(doc.row("graph_breaks"), source="model.py:10 forward", region="1/0",
                         op="aten::is_nonzero")
        self.assertCells(doc.row("findings", kind="graph_breaks"), place="model.py:10 forward",
                         recoverable_us=None)

    def test_the_saving_of_breaks_is_the_projection_and_near_a_run_without_them(self):
        trace = broken(3)
        found = self.analyze(trace).row("findings", kind="graph_breaks")
        summary = self.report("project", trace, "--fix", "graph_breaks").summary
        saved_pct = 100 - 100 * summary["projected_step_us"] / summary["baseline_step_us"]
        self.assertAlmostEqual(found["elapsed_pct"], saved_pct, delta=0.1)
        self.assertAlmostEqual(summary["projected_step_us"], 4 * 300 + 600 + 100, delta=60)


class Recompiles(TestCase):
    def test_one_recompile_is_no_storm_and_names_its_shape(self):
        program = resized([32, 32, 40, 40])
        doc = self.analyze(program.trace)
        self.assertCells(doc.summary, recompile_count=1, graphs_per_step=1,
                         compile_us=program.compiles[0]["dur"])
        self.assertCells(doc.row("compilations"), step=2, region="0/1", kind="recompile",
                         change="input 2: [32,64] to [40,64]")
        self.assertEqual(kinds(doc), set())

    def test_a_storm_leads_the_first_screen(self):
        for gpu in True, False:
            trace = resized(range(32, 44), gpu).trace
            doc = self.analyze(trace)
            self.assertCells(doc.summary, recompile_count=7, uncompiled_call_count=4)
            self.assertCells(doc.row("compilations", kind="refused"), step=8, region="0/8")
            self.assertCells(doc.row("findings", order=0), kind="recompilation", recoverable_us=None)
            text = self.text("analyze", trace)
            for words in "keeps recompiling", "7 recompiles", "limit", "[32,64] to [33,64]":
                self.assertIn(words, text)

    def test_the_fix_takes_the_compiling_away(self):
        program = resized(range(32, 37))
        saving = self.report("project", program.trace, "--fix", "recompilation").summary["saving_us"]
        self.assertAlmostEqual(saving, sum(event["dur"] for event in program.compiles), delta=50)

    def test_a_storm_without_a_warm_step_is_priced_once(self):
        doc = self.analyze(resized(range(32, 38)).trace, "--step", "1-5")
        self.assertGreater(doc.row("findings", kind="recompilation")["elapsed_pct"], 95)
        self.assertNotIn("No finding counts that", " ".join(doc["notes"]))

    def test_recompiles_in_one_step_are_start_up(self):
        program = Program()
        for number in range(3):
            with program.trace.step(number):
                for version in range(5):
                    program.lookup()
                    if not number:
                        program.compile(f"0/{version}")
                    with program.region(f"0/{version}"):
                        program.graph()
        doc = self.analyze(program.trace)
        self.assertEqual((doc.summary["recompile_count"], kinds(doc)), (4, set()))

    def test_a_storm_on_one_rank_shows_in_saved_reports_too(self):
        for rank, batches in enumerate([[32] * 5, range(32, 37)]):
            path = self.write(f"run/rank{rank}.json", resized(batches, rank=rank, world_size=2).trace)
            self.tpa("analyze", path, "-o", self.folder / f"saved{rank}.json")
        for inputs in [self.folder / "run"], [self.folder / f"saved{rank}.json" for rank in range(2)]:
            doc = self.analyze(*inputs)
            self.assertEqual(doc.summary["recompile_count"], 4)
            self.assertIn("On rank 1: 4 recompiles", doc.row("findings", kind="recompilation")["evidence"])

    def test_fake_ops_count_nowhere(self):
        for category in "cpu_op", "user_annotation":
            program = Program()
            with program.trace.step(1):
                program.compile("0/0", category=category)
                with program.region("0/0"):
                    program.graph()
            doc = self.analyze(program.trace)
            counts = doc.sums("cpu_ops", "name", "count")
            self.assertEqual((counts["aten::mm"], counts.get("prims::mul")), (1, None))
            self.assertEqual(doc.summary["cpu_op_count"], sum(counts.values()))
            self.assertEqual(doc.rows("phases", phase="forward"), [], "a fake backward op makes no training")
            names = self.text("query", program.trace, "SELECT name FROM host_events")
            self.assertEqual((names.count("aten::mm"), names.count("prims::mul")), (1, 0))
