"""tpa check: a score for how far a trace can be trusted."""
from builder import GEMM, Trace, tensor
from support import TestCase

SHAPES = tensor(64, 64), tensor(64, 64)


def recording(shapes=SHAPES, without=(), durations=(100,) * 4):
    trace = Trace()
    for number in range(3):
        with trace.step(number), trace.module("Model_0"):
            for i, duration in enumerate(durations):
                with trace.module(f"Layer_{i}"):
                    trace.run_op("aten::mm", GEMM, duration, *shapes)
    trace.events = [event for event in trace.events if event["cat"] not in without]
    return trace


class Check(TestCase):
    def score(self, trace):
        return self.report("check", trace).summary["score"]

    def test_a_full_recording_scores_high(self):
        self.assertTrue(95 <= self.score(recording()) <= 100)

    def test_a_trace_of_the_host_alone_scores_nothing(self):
        trace = recording(without=["kernel", "cuda_runtime", "cuda_driver", "ac2g"])
        self.assertEqual(self.report("check", trace, "--threshold", 1, status=1).summary["score"], 0)

    def test_each_lack_lowers_the_score(self):
        full = self.score(recording())
        lacking = {"shapes": recording(shapes=()), "modules": recording(without=["python_function"]),
                   "ops": recording(without=["cpu_op"]),
                   "regularity": recording(durations=(100, 100, 900, 100)),
                   "its end": self.write("cut.json", recording().encode()[:-30])}
        for lack, trace in lacking.items():
            with self.subTest(lack):
                self.assertTrue(0 <= self.score(trace) < full)

    def test_it_names_the_profiler_options_that_would_help(self):
        self.assertIn("record_shapes", self.text("check", recording(shapes=())))
        self.assertIn("with_stack", self.text("check", recording(without=["python_function"])))
        self.assertNotRegex(self.text("check", recording()), "record_shapes|with_stack")

    def test_the_score_is_never_above_the_share_that_has_a_launch(self):
        trace = recording()
        trace.add("kernel", GEMM, 900_000, 3600, {"correlation": 1, "stream": 7}, pid=0, tid=7)
        self.assertLessEqual(self.score(trace), 25)

    def test_threshold(self):
        trace = recording(shapes=())
        score = self.score(trace)
        self.tpa("check", trace, "--threshold", score - 0.5)
        self.assertEqual(self.report("check", trace, "--threshold", score + 0.5, status=1).summary["score"],
                         score)
        self.assertRefused(["check", trace, "--threshold", "high"], "--threshold")

    def test_a_saved_report_scores_like_its_trace(self):
        trace = self.write("cut.json", recording(shapes=()).encode()[:-30])
        for name in "saved.json", "saved.xlsx":
            with self.subTest(name):
                self.tpa("analyze", trace, "-o", self.folder / name)
                self.assertEqual(self.score(self.folder / name), self.score(trace))
