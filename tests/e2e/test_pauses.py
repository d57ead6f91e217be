"""What the host did while a device stood idle."""
from builder import GEMM, Trace
from support import TestCase


class Pauses(TestCase):
    def paused(self, other_thread):
        trace = Trace()
        trace.run_op("aten::mm", GEMM, 100)
        trace.sync_device()
        other_thread(trace)
        trace.spend(10_000)
        trace.run_op("aten::mm", GEMM, 100)
        return self.analyze(trace)

    def test_another_thread_tells_what_the_launching_one_does_not(self):
        def threads(trace):
            trace.add("user_annotation", "worker", trace.now, 7000, tid=6)
            trace.add("python_function", "train.py(7): prepare", trace.now, 9000, tid=5)
        doc = self.paused(threads)
        for row in doc.row("pauses"), doc.rows("gaps")[0]:
            self.assertCells(row, host_activity="train.py(7): prepare", source="train.py:7 prepare",
                             on_other_thread=True)

    def test_a_bystander_does_not(self):
        for name, lead, length, place in [("threading.py(359): wait", 0, 9000, {"tid": 5}),
                                          ("server.py(7): poll", 100, 20_000, {"tid": 5}),
                                          ("train.py(7): prepare", 0, 9000, {"pid": 77})]:
            doc = self.paused(lambda t: t.add("python_function", name, t.now - lead, length, **place))
            self.assertCells(doc.row("pauses"), host_activity="(untraced)", on_other_thread=None)

    def test_a_finding_counts_the_pauses_of_one_device(self):
        trace = Trace()
        for _ in range(4):
            for trace.device in range(3):
                trace.run_op("aten::mm", GEMM, 100)
            with trace.frame("train.py(7): log"):
                trace.spend(10_000)
        doc = self.analyze(trace)
        self.assertCells(doc.row("pauses"), count=9)
        self.assertIn("in 3 pauses", doc.row("findings", kind="host_bound")["evidence"])
