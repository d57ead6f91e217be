"""tpa record, as far as it goes without PyTorch. tests/pytorch has the real programs."""
import os
import signal
import subprocess
import sys

from builder import GEMM, Trace
from support import TPA, TestCase

# Stands in for a program that was recorded: it leaves a trace where the recorder would.
LEAVE_TRACE = 'cp "$0" "${PYTHONPATH%%:*}/../rank0.json"'


class Record(TestCase):
    def setUp(self):
        super().setUp()
        trace = Trace()
        with trace.step(1):
            trace.run_op("aten::mm", GEMM, 100)
        self.trace = self.write("made/trace.json", trace)

    def record(self, *words, **options):
        return self.tpa("record", *words, cwd=self.folder, **options)

    def names(self):
        return sorted(path.name for path in self.folder.iterdir() if path.name != "made")

    def test_streams_and_status_are_the_programs(self):
        done = self.record("--", "sh", "-c", f"{LEAVE_TRACE}; cat; echo oh >&2; exit 7", self.trace,
                           stdin=b"typed", status=7)
        self.assertEqual(done.stdout, b"typed")
        self.assertTrue(done.stderr.startswith(b"oh\n"))
        self.assertIn(b"GPU time", done.stderr)
        self.assertEqual(os.listdir(self.folder / "tpa-recording"), ["rank0.json"])

    def test_words_reach_the_program_as_they_are(self):
        done = self.record("printf", "[%s]", "--steps", "$HOME *", "--", "", status=2)
        self.assertEqual(done.stdout, b"[--steps][$HOME *][--][]")

    def test_no_recording_is_replaced(self):
        command = "-q", "--", "sh", "-c", LEAVE_TRACE, self.trace
        for _ in range(2):
            self.assertEqual(self.record(*command).stderr, b"")
        self.record("-o", "runs/first/", *command)
        self.assertRefused(["record", "-o", "runs/first", "--", "touch", "ran"], "not empty", cwd=self.folder)
        self.assertEqual(self.names(), ["runs", "tpa-recording", "tpa-recording-2"])

    def test_each_reason_for_recording_nothing_is_named(self):
        self.write("made/old/torch/__init__.py", "__version__ = '1.13.1+cu117'")
        old = {"PYTHONPATH": str(self.folder / "made/old")}
        for words, reason, env in (
                (["no-such-program"], "No such file", None),
                (["true"], "no Python", None),
                ([sys.executable, "-I", "-c", "pass"], "-I", None),
                ([sys.executable, "-c", "import importlib.util as u; u.find_spec('torch')"],
                 "not import", old),
                ([sys.executable, "-c", "import torch"], "1.13.1+cu117 is too old", old)):
            with self.subTest(words):
                self.assertRefused(["record", "--", *words], reason, env=env, cwd=self.folder)
                self.assertEqual(self.names(), [])

    def test_a_recorder_that_cannot_start_leaves_the_program_alone(self):
        self.write("made/odd/torch/__init__.py", "__version__ = '9.0.0'")
        self.write("made/odd/sitecustomize.py", "print('own')")
        done = self.record(sys.executable, "-c", "import torch; print('ran')", status=2,
                           env={"PYTHONPATH": str(self.folder / "made/odd")})
        self.assertEqual(done.stdout, b"own\nran\n")
        self.assertIn(b"could not start", done.stderr)

    def test_signals_pass_both_ways(self):
        self.record("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.record("sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)
        script = f"{LEAVE_TRACE}; trap 'exit 9' USR1 TERM; echo ready; while :; do sleep 0.01; done"
        for number in signal.SIGUSR1, signal.SIGTERM:
            with subprocess.Popen([TPA, "record", "-q", "sh", "-c", script, self.trace], cwd=self.folder,
                                  stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
                running.stdout.readline()
                running.send_signal(number)
                self.assertEqual(running.wait(60), 9)
