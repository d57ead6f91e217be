"""Filters that leave out part of each step: the step keeps its time, and gets no floor or MFU."""
from builder import ELEMENTWISE, GEMM, Trace, tensor
from support import EXAMPLE, TestCase

SQUARE = tensor(8192, 8192)
OF_A_WHOLE_STEP = "step_floor_us", "step_attainable_us", "mfu_pct"


def accumulating():
    """Every second step runs the optimizer."""
    trace = Trace()
    for number in range(6):
        with trace.step(number):
            with trace.op("aten::mm", SQUARE, SQUARE) as forward:
                trace.launch(GEMM, 2000)
            with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
                trace.run_op("aten::mm", GEMM, 4000, SQUARE, SQUARE)
            if number % 2:
                with trace.annotation("Optimizer.step#SGD.step"):
                    trace.launch(ELEMENTWISE, 3000)
            trace.sync_device()
    return trace


class SplitSteps(TestCase):
    def test_a_step_that_lacks_the_phase_or_kernel_still_counts(self):
        whole = self.analyze(accumulating()).summary
        for flags in ("--phase", "optimizer"), ("--phase", "forward"), ("--match", "elementwise"):
            self.assertCells(self.analyze(accumulating(), *flags).summary,
                             **{key: whole[key] for key in ("step_us", "step_count", "warm_step_count")})

    def test_part_of_a_step_has_no_floor_or_mfu(self):
        for flags in ("--phase", "forward"), ("--annotation", "Optimizer"), ("--match", "gemm"):
            doc = self.analyze(EXAMPLE, *flags)
            self.assertCells(doc.summary, lacks_part_of_steps=True, **dict.fromkeys(OF_A_WHOLE_STEP))
            self.assertIn("those of whole steps", " ".join(doc["notes"]))

    def test_a_filter_that_leaves_nothing_out_changes_nothing(self):
        whole = self.analyze(EXAMPLE).summary
        for flags in ("--device", 0), ("--annotation", "ProfilerStep"), ("--match", "."):
            self.assertCells(self.analyze(EXAMPLE, *flags).summary, lacks_part_of_steps=None,
                             **{key: whole[key] for key in (*OF_A_WHOLE_STEP, "flop_utilization_pct")})

    def test_a_phases_utilisation_is_over_its_own_time(self):
        for phase, time_us in ("forward", 2000), ("backward", 4000):
            summary = self.analyze(accumulating(), "--phase", phase).summary
            self.assertAlmostEqual(summary["flop_utilization_pct"], 100 * 2 * 8192 ** 3 / 989.4e6 / time_us,
                                   delta=0.1)
