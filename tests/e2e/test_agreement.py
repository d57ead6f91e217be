"""Two ways to one figure agree, on seeded random runs."""
from __future__ import annotations

import json
import random

from builder import Trace, tensor
from decoders import (ACTIVATE, ATTEND, DENSE_LAYER, GEMM, MLP, NORMALIZE, SELF_ATTENTION, Kernel,
                      decode_marker,
                      launch_each, model, products, serve)
from support import TestCase

SEEDS = range(8)
ADD = "void at::native::vectorized_elementwise_kernel<4, CUDAFunctor_add<float>>()"
CONVERT = "void cudnn::ops::nchwToNhwcKernel<float>(float*)"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def training(seed: int, rank: int | None = None, ranks: int = 1, marked: bool = True,
             reduces: bool = False) -> Trace:
    """A loop with a random mix of the faults that tpa finds."""
    dice = random.Random(seed)
    loading, host, pause = dice.choice([0, 3000]), dice.choice([1, 60]), dice.choice([0, 0, 2500])
    blocks, converting = dice.random() < 0.5, dice.choice([0, 80])
    times = [dice.randint(20, 300) for _ in range(12)]
    trace = Trace(rank=rank, world_size=ranks)

    def step() -> None:
        with trace.annotation(LOADER):
            trace.spend(loading + 5)
        for duration in times:
            trace.spend(host)
            if converting:
                trace.launch(CONVERT, converting)
            trace.run_op("aten::mm", GEMM, duration, tensor(256, 256), tensor(256, 256))
            for _ in range(3):
                trace.launch(ADD, 8)
        if reduces:
            trace.collective("allreduce", 1 << 20, 400, stream=trace.stream_or_default(None))
        if blocks:
            trace.item()
        trace.spend(pause)
        with trace.annotation("Optimizer.step#SGD.step"):
            trace.launch("multi_tensor_apply_kernel", 50)

    for number in range(6):
        if marked:
            with trace.step(number):
                step()
        else:
            step()
    return trace


def server(seed: int, rank: int | None = None, ranks: int = 1) -> Trace:
    dice = random.Random(seed)
    trace = Trace(rank=rank, world_size=ranks)
    for marker in ["step[EXTEND bs=1 toks=64]"] * 2 + [decode_marker(4, None)] * 6:
        trace.spend(dice.randint(10, 900))
        with trace.annotation(marker):
            for _ in range(5):
                trace.launch(GEMM, dice.randint(50, 400))
        if dice.random() < 0.7:
            trace.sync_device()
    return trace


def stretched(trace: Trace, factor: int) -> bytes:
    document = trace.document()
    for event in document["traceEvents"]:
        event.update({key: event[key] * factor for key in ("ts", "dur") if key in event})
    return json.dumps(document).encode()


class Agreement(TestCase):
    def assertSame(self, got: dict, want: dict, *keys: str) -> None:
        for key in keys:
            self.assertIsNotNone(want[key], key)
            self.assertAlmostEqual(got[key], want[key], delta=0.01, msg=key)

    def folder_of(self, name: str, traces: list[Trace]):
        for rank, trace in enumerate(traces):
            self.write(f"{name}/rank{rank}.json", trace)
        return self.folder / name

    def test_one_rank_is_like_many_identical_ones(self) -> None:
        for seed in SEEDS:
            for make, flags, keys in ((training, ["--fix", "all"], []),
                                      (server, ["--output-tokens", 9], ["projected_ttft_us",
                                                                        "projected_itl_us"])):
                with self.subTest(seed=seed, run=make.__name__):
                    flags = ["--speedup", "kernel:nvjet=2", *flags]
                    many = self.folder_of(f"{make.__name__}{seed}", [make(seed, rank, 3)
                                                                     for rank in range(3)])
                    self.assertSame(self.report("project", many, *flags).summary,
                                    self.report("project", make(seed), *flags).summary,
                                    "baseline_step_us", "projected_step_us", "projected_us", *keys)

    def test_a_rank_that_is_once_as_fast_changes_nothing(self) -> None:
        for seed in SEEDS:
            path, flags = self.write("run.json", server(seed)), ["--speedup", "kernel:.=3",
                                                                 "--output-tokens", 9]
            self.assertEqual(self.report("project", path, *flags, "--speedup", "rank:0=1").summary,
                             self.report("project", path, *flags).summary)

    def test_a_finding_saves_what_its_fix_does(self) -> None:
        kinds = set()
        for seed in SEEDS:
            for path in (self.write(f"alone{seed}.json", training(seed)),
                         self.folder_of(f"ranks{seed}", [training(seed + rank, rank, 2, reduces=True)
                                                         for rank in range(2)])):
                doc = self.analyze(path)
                savings = {row["kind"]: row["elapsed_pct"] for row in doc.rows("findings")}
                kinds |= set(savings)
                for kind, saving in (savings | {"all": doc.summary["recoverable_pct"] or 0}).items():
                    after = self.report("project", path, "--fix", kind).summary
                    share_left = after["projected_warm_us"] / after["baseline_warm_us"]
                    self.assertAlmostEqual(100 - 100 * share_left, saving, delta=0.001, msg=(seed, kind))
        self.assertLessEqual({"data_loading", "layout_conversions", "host_bound", "fusable_kernels"}, kinds)

    def test_saved_ranks_give_the_findings_of_their_traces(self) -> None:
        for seed in SEEDS:
            traces = [training(seed + rank, rank, 2, reduces=True) for rank in range(2)]
            ranks = self.folder_of(f"ranks{seed}", traces)
            saved = [self.folder / f"saved{seed}_{rank}.json" for rank in range(2)]
            for rank, path in enumerate(saved):
                self.tpa("analyze", ranks / f"rank{rank}.json", "-o", path)
            direct, later = self.analyze(ranks), self.analyze(*saved)
            self.assertEqual(later.rows("findings"), direct.rows("findings"))
            self.assertEqual(later.summary["recoverable_pct"], direct.summary["recoverable_pct"])

    def test_a_slice_has_the_time_of_its_step(self) -> None:
        for seed in SEEDS:
            for trace in training(seed), training(seed, marked=False), server(seed):
                path, cut = self.write("whole.json", trace), self.folder / "cut.json"
                self.tpa("slice", path, "--step", 3, "-o", cut, "--force")
                self.assertSame(self.analyze(cut).summary, self.analyze(path, "--step", 3).summary,
                                "step_us", "gpu_time_us")

    def test_markers_do_not_change_the_step(self) -> None:
        for seed in SEEDS:
            marked, plain = (self.analyze(training(seed, marked=marked)) for marked in (True, False))
            self.assertAlmostEqual(plain.row("steps", step=3)["period_us"], marked.row("steps",
                                                                                       step=3)["period_us"],
                                   delta=0.02 * marked.summary["step_us"])

    def test_floors_and_steps_do_not_follow_the_clock(self) -> None:
        for seed in SEEDS:
            quick, slow = (self.analyze(self.write(f"x{factor}.json", stretched(training(seed), factor)))
                           for factor in (1, 3))
            self.assertSame(slow.summary, quick.summary, "flop", "step_count")
            self.assertSame(*(doc.row("op_shapes", name="aten::mm") for doc in (slow, quick)), "ideal_us",
                            "bytes")


class OneTree(TestCase):
    def test_a_graph_has_the_layers_of_its_report(self) -> None:
        cross_attention = NORMALIZE + products("qkv_proj", 3) + ATTEND + products("o_proj")
        for layers in [DENSE_LAYER] * 8, [SELF_ATTENTION + cross_attention + MLP] * 8:
            doc = self.analyze(serve(model(*layers), steps=2))
            self.assertEqual((doc.summary["layer_count"], doc.row("graphs")["layers"]), (8, 8))
            self.assertEqual(doc.row("module_types", type="InferredLayer")["calls"], 16)

    def test_one_layer_is_no_transformer(self) -> None:
        doc = self.analyze(launch_each(Trace(), model(DENSE_LAYER)))
        self.assertEqual((doc.summary["layer_count"], doc.rows("parts")), (None, []))

    def test_a_classifier_s_loss_is_no_attention(self) -> None:
        softmaxes = [Kernel(name, "") for name in ("softmax_warp_forward", "softmax_warp_backward")]
        step = products("") + ACTIVATE + products("") + softmaxes + products("", 2)
        self.assertEqual(self.analyze(launch_each(Trace(), step * 6)).rows("parts"), [])


class Options(TestCase):
    def test_a_whole_name_wins(self) -> None:
        trace = Trace()
        trace.run_op("aten::mm", GEMM, 100)
        trace.run_op("aten::mm_fused", GEMM, 900)
        for pattern, matched, time in ("aten::mm", "aten::mm", 100), ("mm", "aten::mm, aten::mm_fused", 1000):
            self.assertCells(self.report("project", trace, "--speedup", f"op:{pattern}=2").row("speedups"),
                             matched=matched, time_us=time)

    def test_a_part_s_name_is_whole_even_where_the_trace_lacks_it(self) -> None:
        self.assertRefused(["project", serve(model(*[DENSE_LAYER] * 3)), "--speedup", "part:experts=2"],
                           "matches no")

    def test_options_that_cannot_change_a_projection_are_refused(self) -> None:
        self.assertRefused(["project", training(0), "--gpu-model", "b200"], "--gpu-model")
        self.assertRefused(["project", training(0), "--fix", "faster"], "launch_bound")

    def test_a_user_s_traits_reach_the_findings(self) -> None:
        trace = Trace()
        trace.launch("my_relayout", 3000)
        trace.launch(GEMM, 500)
        traits = self.write("traits.csv", "subject,trait,label,pattern\ngpu,layout_conversion,,my_relayout\n")
        self.assertEqual([row["kind"] for row in self.analyze(trace, "--traits", traits).rows("findings")],
                         ["layout_conversions"])
