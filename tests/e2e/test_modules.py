"""The module tree, backward work, variants, outliers and the kernel-by-kernel detail."""
from contextlib import ExitStack

from builder import ATTENTION, GEMM, NORM, Trace, tensor
from decoders import DENSE_LAYER
from support import TestCase


def model(attention_times, mixture_layers=()):
    """Model > Layer > (Attention > Linear, MLP > Linear); some layers may have a MoE for the MLP."""
    trace = Trace()
    with trace.module("Model_0"):
        for i, attention_time in enumerate(attention_times):
            with trace.module(f"Layer_{i}"), trace.frame("model.py(40): forward"):
                trace.run_op("aten::rms_norm", NORM, 5)
                with trace.module(f"Attention_{i}"), trace.frame("model.py(12): attend"):
                    with trace.module(f"Linear_{2 * i}"), trace.frame("torch/nn/linear.py(9): forward"):
                        trace.run_op("aten::mm", GEMM, 30, tensor(8, 16), tensor(16, 32))
                    trace.run_op("aten::sdpa", ATTENTION, attention_time)
                with trace.module(f"{'MoE' if i in mixture_layers else 'MLP'}_{i}"):
                    with trace.module(f"Linear_{2 * i + 1}"):
                        trace.run_op("aten::mm", GEMM, 70)
    trace.run_op("aten::argmax", "argmax_kernel", 3)
    return trace


class Tree(TestCase):
    def test_self_time_goes_to_the_innermost_module(self):
        doc = self.analyze(model([100, 100, 100]))
        self.assertEqual(doc.sums("module_types", "type", "self_time_us"),
                         {"Layer": 15, "Attention": 300, "Linear": 300, "(no module)": 3})
        self.assertCells(doc.row("module_types", type="Layer"), calls=3, time_us=615)
        self.assertAddsUp(doc)
        for table in "module_tree", "modules":
            self.assertEqual(doc.total(table, "self_time_us"), 618)

    def test_a_type_is_not_pooled_across_parents(self):
        doc = self.analyze(model([90, 100, 110]))
        self.assertCells(doc.row("module_tree", path="Model/Layer/Attention/Linear"), calls=3, mean_us=30)
        self.assertCells(doc.row("module_tree", path="Model/Layer/MLP/Linear"), mean_us=70, parent_pct=100)
        self.assertCells(doc.row("module_tree", path="Model/Layer/Attention"), depth=2, mean_us=130,
                         stddev_us=10, min_us=120, max_us=140, top_kernel=ATTENTION)

    def test_each_instance_has_a_path(self):
        row = self.analyze(model([90, 100, 110])).row("modules", path="Model_0/Layer_2/Attention_2")
        self.assertCells(row, calls=1, time_us=140, self_time_us=110)

    def test_even_a_rare_variant_is_kept_apart(self):
        doc = self.analyze(model([100] * 24, mixture_layers={7}))
        self.assertEqual({row["label"]: row["calls"] for row in doc.rows("module_tree", type="Layer")},
                         {"Layer [A]": 23, "Layer [B]": 1})

    def test_a_slow_instance_is_flagged(self):
        row = self.analyze(model([100, 101, 99, 400, 100, 102, 98, 100])).row("module_tree", type="Layer")
        self.assertEqual(row["outlier_count"], 1)
        self.assertIn("Layer_3", row["outlier"])

    def test_ordinary_spread_is_not_flagged(self):
        doc = self.analyze(model([100, 104, 96, 108, 100, 102, 93, 100]))
        self.assertEqual([row["outlier"] for row in doc.rows("module_tree", type="Layer")], [None])

    def test_many_earlier_siblings_do_not_hide_the_parent(self):
        trace = Trace()
        with trace.module("Parent_0"):
            for i in range(200):
                with trace.module(f"Identity_{i}"):
                    trace.spend(1)
            trace.launch(GEMM, 10)
        self.assertEqual(self.analyze(trace).sums("module_types", "type", "self_time_us"), {"Parent": 10})

    def test_another_threads_module_owns_nothing(self):
        trace = Trace()
        with trace.module("Net_0"):
            trace.launch(GEMM, 10)
            with trace.thread(99):
                trace.launch(NORM, 20)
        self.assertEqual(self.analyze(trace).sums("module_types", "type", "self_time_us"),
                         {"Net": 10, "(no module)": 20})

    def test_nesting_20000_deep(self):
        trace = Trace()
        with ExitStack() as stack:
            for i in range(20_000):
                stack.enter_context(trace.module(f"Wrapper_{i}"))
            with trace.module("Leaf_0"):
                trace.run_op("aten::mm", GEMM, 10)
            trace.run_op("aten::mm", GEMM, 20)
        path = self.write("deep.json", trace)
        doc = self.analyze(path, "--table", "module_types")
        self.assertEqual(doc.sums("module_types", "type", "self_time_us"), {"Leaf": 10, "Wrapper": 20})
        self.assertCells(doc.row("module_types", type="Wrapper"), calls=20_000, time_us=30)
        self.assertIn("Wrapper", self.text("analyze", path))


class Backward(TestCase):
    def assertFollowsForward(self, own_thread=True, **joins):
        trace, forward = Trace(), {}
        with trace.step(1), trace.module("Net_0"):
            for name in "Encoder", "Decoder":
                with trace.module(f"{name}_0"), trace.op("aten::mm") as forward[name]:
                    trace.launch(GEMM, 10)
        with trace.autograd_thread() if own_thread else trace.thread(trace.tid):
            for name, duration in ("Decoder", 200), ("Encoder", 30):
                with trace.backward(forward[name], "MmBackward0", **joins):
                    trace.run_op("aten::mm", GEMM, duration)
        doc = self.analyze(trace)
        self.assertEqual(doc.sums("module_types", "type", "self_time_us"), {"Decoder": 210, "Encoder": 40})
        self.assertEqual(doc.sums("module_types", "type", "backward_time_us"),
                         {"Decoder": 200, "Encoder": 30})
        self.assertCells(doc.row("module_tree", path="Net"), calls=1, forward_time_us=20,
                         backward_time_us=230)

    def test_by_flows(self):
        self.assertFollowsForward(sequence=False)

    def test_by_sequence_numbers(self):
        self.assertFollowsForward(flow=False)

    def test_on_the_forward_thread(self):
        self.assertFollowsForward(own_thread=False)

    def test_a_sequence_number_belongs_to_the_last_op_that_carries_it(self):
        """An op that makes no autograd node does not use its number up."""
        trace = Trace()
        with trace.module("Dropout_0"), trace.op("aten::dropout", args={"Sequence number": 1}):
            trace.spend(1)
        with trace.module("Linear_0"), trace.op("aten::mm") as forward:
            trace.launch(GEMM, 10)
        with trace.autograd_thread(), trace.backward(forward, "MmBackward0", flow=False):
            trace.launch(GEMM, 20)
        self.assertEqual(self.analyze(trace).sums("module_types", "type", "self_time_us"), {"Linear": 30})

    def test_without_a_join_it_has_no_module(self):
        trace = Trace()
        with trace.module("Linear_0"), trace.op("aten::mm") as forward:
            trace.launch(GEMM, 10)
        with trace.autograd_thread(), trace.backward(forward, "MmBackward0", flow=False, sequence=False):
            trace.launch(GEMM, 20)
        self.assertEqual(self.analyze(trace).sums("module_types", "type", "self_time_us"),
                         {"Linear": 10, "(no module)": 20})


class Detail(TestCase):
    def detail(self, *flags):
        return self.analyze(model([150, 110, 100, 130, 120]), *flags).rows("module_detail")

    def test_the_median_instance_kernel_by_kernel(self):
        rows = self.detail("--detail-module", "Layer")
        self.assertEqual([(row["name"], row["time_us"]) for row in rows],
                         [(NORM, 5), (GEMM, 30), (ATTENTION, 120), (GEMM, 70)])
        self.assertCells(rows[1], op="aten::mm", category="gemm", source="model.py:12 attend")
        self.assertRegex(rows[1]["shapes"], r"8\D+16\D.*16\D+32")
        self.assertEqual(rows[3]["gap_us"], 1)

    def test_module_index_chooses_the_instance(self):
        rows = self.detail("--detail-module", "Attention", "--module-index", 3)
        self.assertEqual([row["time_us"] for row in rows], [30, 130])

    def test_several_types(self):
        rows = self.detail("--detail-module", "Attention,MLP")
        self.assertEqual({row["type"] for row in rows}, {"Attention", "MLP"})
        self.assertEqual(self.detail("--detail-module", "Attention", "--detail-module", "MLP"), rows)

    def test_the_repeated_layer_is_the_default(self):
        self.assertIn("Layer", {row["type"] for row in self.detail("--no-rocm-fix")})

    def test_of_a_compiled_model_the_median_layer_is_the_default(self):
        trace = Trace()
        with trace.module("Model_0"):
            for extra in 50, 10, 30, 20, 40:
                for kernel in DENSE_LAYER:
                    trace.launch(kernel.name, kernel.duration + extra * (kernel.part == "attention"))
        rows = self.analyze(trace).rows("module_detail")
        self.assertEqual([(row["detail"], row["part"]) for row in rows],
                         [("Model: Model_0, layer 2", kernel.part) for kernel in DENSE_LAYER])
        self.assertEqual([row["time_us"] for row in rows if row["part"] == "attention"], [130])
        self.assertEqual(len(self.analyze(trace, "--detail-module", "Model").rows("module_detail")),
                         5 * len(DENSE_LAYER))

    def test_max_detail_modules(self):
        trace = Trace()
        for i, kind in enumerate("ABCDE"):
            with trace.module(f"{kind}_0"):
                trace.run_op("aten::mm", GEMM, 100 - i)
                trace.run_op("aten::rms_norm", NORM, 10)
        flag = "--max-detail-modules"
        for flags, types in ([], "ABC"), ([flag, 1], "A"), ([flag, 0], "ABCDE"):
            with self.subTest(flags):
                rows = self.analyze(trace, *flags).rows("module_detail")
                self.assertEqual({row["type"] for row in rows}, set(types))

    def test_the_text_shows_the_chosen_instance(self):
        text = self.text("analyze", model([150, 110, 100]), "--detail-module", "Attention", "--module-index",
                         2)
        self.assertIn("Attention_2", text)

    def test_what_is_not_there_is_an_error(self):
        self.assertRefused(["analyze", model([100]), "--detail-module", "Absent"], "Absent")
        self.assertRefused(["analyze", model([100]), "--detail-module", "Layer", "--module-index", 9], "9")


class HostOnly(TestCase):
    def test_nested_ops_count_once(self):
        trace = Trace()
        with trace.module("Net_0") as net:
            for i in range(2):
                with trace.module(f"Linear_{i}"), trace.op("aten::linear") as linear, trace.op("aten::mm"):
                    trace.spend(96)
        doc = self.analyze(trace, "--detail-module", "Linear")
        self.assertCells(doc.row("module_tree", path="Net"), cpu_time_us=net["dur"],
                         op_cpu_time_us=2 * linear["dur"])
        self.assertCells(doc.row("module_detail"), op="aten::linear", cpu_time_us=100)
        self.assertEqual(doc.total("module_types", "self_cpu_time_us"), net["dur"])
