"""Graph replays: their layers, and the owners that a capture gives back."""
import itertools
from typing import NamedTuple

from builder import ATTENTION, CONV, CUDA, ELEMENTWISE, GEMM, HIP, NORM, Trace, tensor
from support import TestCase

ALL_REDUCE = "cross_device_reduce_1stage"


class Node(NamedTuple):
    kernel: str
    duration: float
    op: str
    module: str = ""


HEAD = [Node("embedding_kernel", 3, "aten::embedding", "Embedding")]
ATTEND = [Node(NORM, 2, "aten::rms_norm", "Norm"), Node(GEMM, 10, "aten::mm", "Attention"),
          Node(ATTENTION, 20, "aten::sdpa", "Attention"), Node(GEMM, 10, "aten::mm", "Attention")]
FEED = [Node(NORM, 2, "aten::rms_norm", "Norm"), Node(GEMM, 30, "aten::mm", "MLP"),
        Node(ELEMENTWISE, 4, "aten::silu", "MLP"), Node(GEMM, 30, "aten::mm", "MLP")]
TAIL = [Node(NORM, 2, "aten::rms_norm", "Norm"), Node("logits_gemm", 50, "aten::mm", "Head")]
REDUCE = [Node(ALL_REDUCE, 7, "all_reduce")]


def decoder(layers, layer=ATTEND + FEED):
    return HEAD + layer * layers + TAIL


def replay(trace, nodes, times=2, batch=32):
    for _ in range(times):
        with trace.annotation(f"step[DECODE bs={batch}]"):
            trace.replay([(node.kernel, node.duration) for node in nodes])
            trace.sync_device()
    return trace


def run_model(trace, nodes, launch, batch=32):
    with trace.module("Model_0"):
        for i, (module, members) in enumerate(itertools.groupby(nodes, lambda node: node.module)):
            with trace.module(f"{module}_{i}"), trace.frame("model.py(7): forward"):
                for node in members:
                    with trace.op(node.op, tensor(batch, 64), tensor(64, 128)):
                        launch(node)
    return trace


def capture(trace, nodes, batch=32):
    with trace.annotation(f"capture_{batch}_DECODE"), trace.capturing():
        return run_model(trace, nodes, lambda node: trace.launch_call(node.kernel), batch)


class Replays(TestCase):
    def layer_times(self, doc):
        return [row["mean_us"] for row in doc.rows("modules", type="InferredLayer")]

    def test_one_row_per_graph_on_both_vendors(self):
        for vendor in CUDA, HIP:
            with self.subTest(vendor.prefix):
                doc = self.analyze(replay(Trace(vendor), decoder(6), times=3))
                self.assertCells(doc.row("graphs"), replays=3, events_per_replay=51, layers=6, time_us=2109,
                                 mean_us=703, busy_us=2109, wall_us=2259, capture_match_pct=None, role=None)
                self.assertEqual(doc.sums("ops", "name"), {"(graph replay)": 2109})
                self.assertAddsUp(doc)

    def test_head_layers_and_tail_enter_the_module_tree_as_inferred(self):
        doc = self.analyze(replay(Trace(), decoder(6)))
        self.assertEqual(doc.sums("module_types", "type", "self_time_us"),
                         {"InferredHead": 6, "InferredLayer": 1296, "InferredTail": 104})
        self.assertCells(doc.row("module_tree", type="InferredLayer"), calls=12, inferred=True)
        self.assertEqual(self.layer_times(doc), [108] * 6)

    def test_two_collectives_a_layer_do_not_double_the_layers(self):
        doc = self.analyze(replay(Trace(HIP), decoder(5, ATTEND + REDUCE + FEED + REDUCE)))
        self.assertEqual(self.layer_times(doc), [122] * 5)

    def test_alternating_layers_count_singly(self):
        windowed = [node._replace(kernel="window_attn") if node.kernel == ATTENTION else node
                    for node in ATTEND]
        doc = self.analyze(replay(Trace(), decoder(4, ATTEND + FEED + windowed + FEED)))
        self.assertEqual(doc.row("graphs")["layers"], 8)

    def test_layers_without_attention(self):
        block = [Node(CONV, 40, ""), Node("batch_norm_kernel", 5, ""), Node(ELEMENTWISE, 2, "")]
        self.assertEqual(self.layer_times(self.analyze(replay(Trace(), decoder(9, block)))), [47] * 9)

    def test_a_graph_without_repeats_has_no_layers(self):
        doc = self.analyze(replay(Trace(), HEAD + TAIL))
        self.assertFalse(doc.row("graphs")["layers"])
        self.assertAddsUp(doc)

    def test_graphs_of_equal_length_are_told_apart(self):
        other = [node._replace(kernel=node.kernel + "_v2") for node in decoder(3)]
        doc = self.analyze(replay(replay(Trace(), decoder(3), times=2), other, times=5))
        self.assertEqual(doc.sums("graphs", "graph", "replays"), {0: 2, 1: 5})

    def test_draft_and_target(self):
        trace = Trace(HIP)
        for _ in range(2):
            replay(replay(trace, decoder(1), times=3), decoder(8), times=1)
        doc = self.analyze(trace)
        self.assertEqual(doc.sums("graphs", "role", "replays"), {"draft": 6, "target": 2})
        self.assertEqual(doc.row("graphs", role="target")["layers"], 8)

    def test_spread_and_one_row_per_replay(self):
        trace = Trace()
        for duration in 10, 20, 30:
            trace.replay([(GEMM, duration), (NORM, 5)])
        self.assertCells(self.analyze(trace).row("graphs"), mean_us=25, stddev_us=10, min_us=15, max_us=35)
        rows = self.analyze(trace, "--table", "replays").rows("replays")
        self.assertEqual([(row["time_us"], row["wall_us"]) for row in rows], [(15, 16), (25, 26), (35, 36)])


class Captures(TestCase):
    def assertRegainsOwners(self, *args):
        """For two replays of decoder(3)."""
        doc = self.analyze(*args)
        self.assertEqual((doc.row("graphs")["capture_match_pct"], doc["warnings"]), (100, []))
        self.assertEqual(doc.sums("ops", "name"), {"aten::mm": 580, "aten::sdpa": 120, "aten::rms_norm": 28,
                                                   "aten::silu": 24, "aten::embedding": 6})
        self.assertEqual(doc.sums("module_types", "type", "self_time_us"),
                         {"MLP": 384, "Attention": 240, "Head": 100, "Norm": 28, "Embedding": 6})
        self.assertCells(doc.row("op_shapes", name="aten::mm"), count=26, flop_per_call=2 * 32 * 64 * 128,
                         source="model.py:7 forward")
        self.assertAddsUp(doc)

    def test_launches_that_name_their_kernels(self):
        self.assertRegainsOwners(replay(Trace(HIP), decoder(3)), "--capture", capture(Trace(HIP), decoder(3)))

    def test_launches_without_names_align_by_position(self):
        self.assertRegainsOwners(replay(Trace(), decoder(3)), "--capture", capture(Trace(), decoder(3)))

    def test_an_eager_run_stands_in(self):
        eager = Trace()
        eager.run_op("aten::zeros", "fill_kernel", 2)
        run_model(eager, decoder(3), lambda node: eager.launch(node.kernel, 2 * node.duration))
        self.assertRegainsOwners(replay(Trace(), decoder(3)), "--capture", eager)

    def test_a_capture_in_the_same_trace(self):
        for vendor in CUDA, HIP:
            with self.subTest(vendor.prefix):
                self.assertRegainsOwners(replay(capture(Trace(vendor), decoder(3)), decoder(3)))

    def test_from_a_folder_the_smallest_batch_that_holds_the_step(self):
        for batch in 16, 32, 64:
            self.write(f"captures/bs{batch}.json.gz", capture(Trace(HIP), decoder(3), batch))
        self.write("captures/execution_details.json", '[{"file": "bs16.json.gz", "batch_size": 16}]')
        self.assertRegainsOwners(replay(Trace(HIP), decoder(3), batch=20), "--capture",
                                 self.folder / "captures")

    def test_an_extra_launch_in_the_capture_shifts_nothing(self):
        captured = capture(Trace(HIP), [Node("seed_kernel", 1, "aten::fill_", "Seed")] + decoder(3))
        self.assertRegainsOwners(replay(Trace(HIP), decoder(3)), "--capture", captured)

    def test_a_wrong_capture_warns_and_gives_no_owners(self):
        renamed = [node._replace(kernel=f"other{i}") for i, node in enumerate(decoder(3))]
        for vendor, nodes in (HIP, renamed), (HIP, decoder(1)), (CUDA, decoder(5)):
            with self.subTest(vendor=vendor.prefix, launches=len(nodes)):
                doc = self.analyze(replay(Trace(vendor), decoder(3)), "--capture",
                                   capture(Trace(vendor), nodes))
                self.assertEqual(doc.warning_codes, ["capture_mismatch"])
                self.assertEqual(doc.sums("ops", "name"), {"(graph replay)": 758})
                self.assertLess(doc.row("graphs")["capture_match_pct"], 90)

    def test_each_side_of_a_diff_has_its_own(self):
        a, b = decoder(3), decoder(4)
        doc = self.report("diff", replay(Trace(HIP), a), replay(Trace(), b),
                          "--capture-a", capture(Trace(HIP), a), "--capture-b", capture(Trace(), b))
        self.assertEqual(doc.sums("module_types", "type", "delta_us"),
                         {"MLP": 128, "Attention": 80, "Norm": 8})

    def test_a_missing_capture_is_an_error(self):
        self.assertRefused(["analyze", replay(Trace(), decoder(1)), "--capture", self.folder / "absent"],
                           "absent")
