"""Input beyond the limits, a machine that runs out, and signals: a clean end, and no file harmed."""
import gzip
import os
import resource
import signal
import subprocess
import unittest
from contextlib import suppress
from pathlib import Path

from builder import GEMM, Trace, tensor
from support import EXAMPLE, SANITIZED, SANITIZER_OPTIONS, TPA, TestCase

MIB = 1 << 20
EVENT = b'{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 1'
OPENING = b'{"traceEvents": [' + EVENT + b"},"
EARLIER = b"an earlier output"
WRITERS = (("analyze", "out.json"), ("analyze", "out.xlsx"), ("augment", "out.json"),
           ("augment", "out.json.gz"), ("merge", "out.json"))


def capped(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


# Sanitizers reserve terabytes of addresses.
MEMORY_CAP = None if SANITIZED else capped(resource.RLIMIT_AS, 640 * MIB)


def start(*args, **options):
    def take_signals():
        # A shell starts its background jobs with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    defaults = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE,
                "env": SANITIZER_OPTIONS | dict(os.environ), "preexec_fn": take_signals}
    return subprocess.Popen([TPA, *map(str, args)], **defaults | options)


class FolderTest(TestCase):
    """The folder serves as TMPDIR too, so a stray file shows wherever it was meant to go."""

    def setUp(self):
        super().setUp()
        self.env = {"TMPDIR": str(self.folder)}

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def assertFiles(self, expected):
        found = self.files()
        self.assertEqual(sorted(found), sorted(expected))
        self.assertEqual([name for name in found if found[name] != expected[name]], [], "changed")

    def assertFailsCleanly(self, args, *words, **options):
        before = self.files()
        self.assertRefused(args, *words, env=self.env, **options)
        self.assertFiles(before)


class Limits(FolderTest):
    def assertEveryCommandRefuses(self, content, *words):
        path = self.write("trace.json.gz", content)
        for command in "analyze", "augment", "merge":
            with self.subTest(command):
                args = [command, path, "-o", self.write("out.json", EARLIER), "--threads", 2]
                self.assertFailsCleanly(args, path.name, "limit", *words, preexec_fn=MEMORY_CAP)

    def test_an_oversized_event(self):
        event = gzip.compress(OPENING + EVENT + b', "args": {"list": [') + gzip.compress(b"1," * MIB) * 20
        self.assertEveryCommandRefuses(event + gzip.compress(b"1]}}]}"), "32 MiB", f"byte {len(OPENING) - 1}")

    def test_a_large_event_within_the_limit(self):
        trace = OPENING + EVENT + b', "args": {"text": "' + b"x" * (8 * MIB) + b'"}}]}'
        doc = self.analyze(self.write("trace.json", trace))
        self.assertEqual((doc.summary["kernel_count"], doc.warning_codes), (2, ["no_correlation"]))

    def test_a_long_name_within_the_limit(self):
        name = b"flash_fwd_kernel<" + b"cutlass::half_t, " * (MIB // 2) + b">"
        trace = b'{"traceEvents": [' + EVENT.replace(b'"k"', b'"' + name + b'"') + b"}]}"
        self.assertCells(self.analyze(self.write("trace.json", trace)).row("kernels"),
                         name=name.decode(), category="attention")

    def test_nesting(self):
        for opening in OPENING + EVENT + b', "args": {"a": ', b'{"metadata": ':
            for level in b"[", b'{"a":':
                self.assertEveryCommandRefuses(gzip.compress(opening + level * 100_000), "256 levels")

    def test_nesting_within_the_limit(self):
        trace = OPENING + EVENT + b', "args": {"a": ' + b"[" * 254 + b"]" * 254 + b"}}]}"
        doc = self.analyze(self.write("trace.json", trace))
        self.assertEqual((doc.summary["kernel_count"], doc.warning_codes), (2, ["no_correlation"]))

    def test_too_many_kernel_names(self):
        event = '{"ph":"X","cat":"kernel","name":"k%d","pid":0,"tid":7,"ts":%d,"dur":1}'
        path = self.write("names.json", "[" + ",".join(event % (i, 2 * i) for i in range(500001)) + "]")
        self.assertRefused(["analyze", path], "names.json", "limit of 500000")

    def test_too_many_streams(self):
        events = b",".join(EVENT.replace(b"7", b"%d" % stream) + b"}" for stream in range(200_001))
        trace = self.write("trace.json", b"[" + events + b"]")
        self.assertFailsCleanly(["analyze", trace], "limit of 200000")

    def test_endless_gzip_streams(self):
        streams = ((b"", b" "), (OPENING, b" "), (OPENING, b","), (OPENING + b'{"name": "', b"x"),
                   (b'{"metadata": "', b"x"), (b'{"', b"x"), (OPENING + EVENT + b"}]}", b"\n"))
        for opening, filler in streams:
            with self.subTest(opening=opening, filler=filler):
                more = gzip.compress(filler * MIB)
                with start("analyze", "-", "--threads", 2, preexec_fn=MEMORY_CAP, bufsize=0) as process:
                    with self.assertRaises(BrokenPipeError):
                        process.stdin.write(gzip.compress(opening))
                        for _ in range(4000):
                            process.stdin.write(more)
                    self.assertIn(b"limit of 32 MiB", process.stderr.read())
                self.assertEqual(process.returncode, 2)


class Exhaustion(FolderTest):
    def setUp(self):
        super().setUp()
        self.trace = self.write("trace.json.gz", EXAMPLE.read_bytes())

    def writers(self):
        """Each command line, with its output path and the bytes that it writes when all goes well."""
        for command, name in WRITERS:
            args = [command, self.trace, "-o", self.folder / name, "--threads", 1]
            self.tpa(*args)
            whole = (self.folder / name).read_bytes()
            yield args, self.write(name, EARLIER), whole

    def succeeds(self, args, out, whole, limit, *words):
        """Either the whole output appears, or a message with one of the words and nothing changes."""
        before = self.files()
        done = self.tpa(*args, status=None, env=self.env, preexec_fn=limit)
        message = done.stderr.decode().lower()
        if done.returncode == 0:
            self.assertFiles(before | {out.name: whole})
        else:
            self.assertEqual(done.returncode, 2, message)
            self.assertTrue(any(word in message for word in words), message)
            self.assertFiles(before)
        return done.returncode == 0

    @unittest.skipIf(SANITIZED, "sanitizers reserve terabytes of addresses")
    def test_out_of_memory(self):
        least = 8 * MIB
        while self.tpa("--version", status=None, preexec_fn=capped(resource.RLIMIT_AS, least)).returncode:
            least += MIB // 4
        for args, out, whole in self.writers():
            with self.subTest(command=args[0], out=out.name):
                size = least
                while not self.succeeds(args, out, whole, capped(resource.RLIMIT_AS, size), "memory"):
                    size += MIB // 8
                self.assertGreater(size, least, "memory never ran out")

    def test_a_full_disk(self):
        for args, out, whole in self.writers():
            with self.subTest(command=args[0], out=out.name):
                for size in 0, len(whole) // 2, len(whole) - 1:
                    limit = capped(resource.RLIMIT_FSIZE, size)
                    self.assertFalse(self.succeeds(args, out, whole, limit, out.name))
                # A workbook's sheets pass through temporary files that are larger than it.
                while not self.succeeds(args, out, whole, capped(resource.RLIMIT_FSIZE, size), out.name):
                    size += size // 2

    def test_a_full_disk_under_augment_in_place(self):
        self.assertFailsCleanly(["augment", self.trace, "--in-place"], self.trace.name,
                                preexec_fn=capped(resource.RLIMIT_FSIZE, 4096))

    def test_a_full_disk_under_spooled_input(self):
        self.assertFailsCleanly(["augment", "-", "-o", self.folder / "out.json"], stdin=EXAMPLE.read_bytes(),
                                preexec_fn=capped(resource.RLIMIT_FSIZE, 4096))

    def test_a_full_standard_output(self):
        for args in ["analyze", self.trace], ["analyze", self.trace, "--json"], ["categories"], ["--help"]:
            with self.subTest(args), open("/dev/full", "wb") as full, start(*args, stdout=full) as process:
                self.assertIn(b"No space", process.stderr.read())
                self.assertEqual(process.wait(), 2)

    def test_a_closed_pipe(self):
        before = self.files()
        self.tpa("analyze", self.trace, "-o", self.folder / "out.json")
        whole = self.files()
        for more in [], ["--json"], ["-o", self.folder / "out.json"]:
            (self.folder / "out.json").unlink(missing_ok=True)
            reader, writer = os.pipe()
            os.close(reader)
            with self.subTest(more), start("analyze", self.trace, *more, stdout=writer) as process:
                os.close(writer)
                self.assertNotIn(b"pipe", process.stderr.read())
                self.assertIn(process.wait(), (0, -signal.SIGPIPE))
                self.assertFiles(whole if (self.folder / "out.json").exists() else before)

    def test_no_output_replaces_an_input(self):
        trace = self.write("trace.json", gzip.decompress(EXAMPLE.read_bytes()))
        (self.folder / "link.json").symlink_to(trace)
        os.link(trace, self.folder / "twin.json")
        for command in "analyze", "augment", "merge":
            for name in "trace.json", "link.json", "twin.json":
                with self.subTest(command=command, name=name):
                    self.assertFailsCleanly([command, trace, "-o", self.folder / name], name)


class Signals(FolderTest):
    def setUp(self):
        super().setUp()
        trace = Trace()
        for number in range(3000):
            trace.run_op("aten::mm", f"{GEMM}_{number}", 10, tensor(8, number), tensor(number, 2))
        self.trace = self.write("trace.json", trace)

    def start(self, *args):
        return start(*args, env=SANITIZER_OPTIONS | dict(os.environ) | self.env)

    def is_writing(self, process):
        with suppress(OSError):
            targets = [Path(os.readlink(link)) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
            return any(self.folder.resolve() in path.parents for path in targets if path.name != "trace.json")
        return False

    def test_while_reading(self):
        for command, name in (writer for writer in WRITERS if writer[0] != "merge"):  # takes no stdin
            for number in signal.SIGINT, signal.SIGTERM:
                out, before = self.write(name, EARLIER), self.files()
                with self.subTest(command=command, out=name), self.start(command, "-", "-o", out) as process:
                    # More than a pipe holds, so this returns only once tpa is reading.
                    process.stdin.write(self.trace.read_bytes()[:-100])
                    process.stdin.flush()
                    process.send_signal(number)
                    self.assertEqual(process.wait(), -number)
                    self.assertFiles(before)

    def interrupt_while_writing(self, args, number):
        with self.start(*args) as process:
            while process.poll() is None and not self.is_writing(process):
                pass
            process.send_signal(number)
        self.assertIn(process.returncode, (0, -number))

    def test_while_writing(self):
        lines = [([command, self.trace, "-o", self.folder / name], name) for command, name in WRITERS]
        for args, name in *lines, (["augment", self.trace, "--in-place"], self.trace.name):
            earlier = self.trace.read_bytes() if name == self.trace.name else EARLIER
            self.tpa(*args)
            finished = self.files()
            for number in signal.SIGINT, signal.SIGTERM:
                with self.subTest(command=args[0], out=name, signal=number):
                    # The signal races with the end of the command: whichever wins, a whole file must stand.
                    for _ in range(5):
                        out = self.write(name, earlier)
                        self.interrupt_while_writing(args, number)
                        if out.read_bytes() == earlier:
                            self.assertFiles(finished | {name: earlier})
                            break
                        self.assertFiles(finished)
