"""Recomputation, and what the memory of a training run is for. The traces have the form of PyTorch 2.13's."""
from contextlib import nullcontext

from builder import GEMM, Trace
from support import TestCase

ROOT = "autograd::engine::evaluate_function: "


def numbered(number):
    return {"Sequence number": number}


class Recomputation(TestCase):
    def block(self, trace, first_number, with_modules):
        with trace.module("Block_0") if with_modules else nullcontext():
            for i in range(2):
                with trace.module(f"Linear_{i}") if with_modules else nullcontext():
                    with trace.op("aten::addmm", args=numbered(first_number + i)):
                        trace.launch(GEMM, 100)

    def node(self, trace, number, args=None):
        with trace.op(ROOT + "AddmmBackward0", args=numbered(number)), trace.op("aten::mm", args=args):
            trace.launch(GEMM, 200)

    def checkpointed(self, reentrant, with_modules):
        trace = Trace()
        with trace.module("Net_0") if with_modules else nullcontext():
            self.block(trace, 10, with_modules)
        with trace.autograd_thread():
            with trace.op(ROOT + ("CheckpointFunctionBackward" if reentrant else "AddmmBackward0"),
                          args=numbered(11)):
                self.block(trace, 0, with_modules)
                if reentrant:
                    self.node(trace, 1)
                else:
                    trace.run_op("aten::mm", GEMM, 200)
            self.node(trace, 10)
        return self.analyze(trace)

    def test_it_is_backward_work_with_a_time_of_its_own(self):
        for reentrant in True, False:
            for with_modules in True, False:
                with self.subTest(reentrant=reentrant, with_modules=with_modules):
                    doc = self.checkpointed(reentrant, with_modules)
                    self.assertEqual(doc.summary["recompute_us"], 200)
                    self.assertEqual(doc.sums("phases", "phase"), {"forward": 200, "backward": 600})

    def test_it_stays_inside_its_modules_parent(self):
        self.assertEqual(self.checkpointed(False, True).sums("modules", "path"),
                         {"Net_0": 800, "Net_0/Block_0": 800, "Net_0/Block_0/Linear_0": 400,
                          "Net_0/Block_0/Linear_1": 400})

    def test_old_versions_number_a_nodes_own_ops(self):
        trace = Trace()
        self.block(trace, 10, False)
        with trace.autograd_thread():
            for number in 11, 10:
                self.node(trace, number, numbered(0))
        self.assertEqual(self.analyze(trace).summary["recompute_us"], 0)

    def test_a_node_of_any_name_is_none(self):
        trace = Trace()
        with trace.autograd_thread():
            for number in 11, 10, 21, 20:
                name = f"torch::autograd::CppNode<SplitLookupFunction_{number % 10}>"
                with trace.op(ROOT + name, args=numbered(number)), trace.op(name, args=numbered(number)):
                    trace.launch(GEMM, 100)
        self.assertEqual(self.analyze(trace).summary["recompute_us"], 0)

    def test_a_second_derivative_is_none(self):
        trace = Trace()
        with trace.autograd_thread():
            with trace.op(ROOT + "MmBackward0"):
                with trace.op("aten::mm") as recorded:
                    trace.launch(GEMM, 100)
                with trace.op("aten::mm", args=numbered(2)):
                    trace.launch(GEMM, 100)
            trace.spend(10)
            with trace.backward(recorded, "MmBackward0"):
                trace.run_op("aten::mm", GEMM, 100)
        self.assertEqual(self.analyze(trace).summary["recompute_us"], 0)


class MemoryRoles(TestCase):
    def roles(self, earlier, optimizer, makes_state=False):
        """A step peaks in the backward pass: activations of 5000, gradients of 1000, scratch of 70."""
        trace, total = Trace(), earlier

        def change(size, address):
            nonlocal total
            total += size
            trace.memory(size, total, address)
            trace.spend(1)

        for number in range(3):
            with trace.step(number):
                with trace.op("aten::mm") as forward:
                    change(5000, 1)
                    trace.launch(GEMM, 10)
                with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
                    for size, address in (1000, 2), (70, 3), (-70, 3), (-5000, 1):
                        change(size, address)
                with trace.annotation(f"Optimizer.step#{optimizer}.step"):
                    if makes_state and number == 0:
                        change(2000, 4)
                    trace.launch(GEMM, 10)
                change(-1000, 2)
        doc = self.analyze(trace)
        self.assertEqual(doc.total("memory_roles", "bytes"), doc.row("memory")["peak_allocated_bytes"])
        return {row["role"]: (row["bytes"], row["estimated_bytes"]) for row in doc.rows("memory_roles")}

    SEEN = {"activations": (5000, 0), "gradients": (1000, 0), "temporaries": (70, 0)}

    def test_what_came_before_the_recording_is_estimated_from_the_gradients(self):
        self.assertEqual(self.roles(3300, "AdamW"),
                         self.SEEN | {"parameters": (1000, 1000), "optimizer_state": (2000, 2000),
                                      "(other)": (300, 0)})

    def test_state_that_the_recording_saw_made_is_no_estimate(self):
        self.assertEqual(self.roles(1000, "SGD", makes_state=True),
                         self.SEEN | {"parameters": (1000, 1000), "optimizer_state": (2000, 0)})

    def test_an_estimate_that_does_not_fit_is_not_made(self):
        self.assertEqual(self.roles(1500, "AdamW"),
                         self.SEEN | {"parameters": (1000, 1000), "(other)": (500, 0)})
