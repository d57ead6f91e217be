"""Inputs as people really hand them over, and options that they repeat."""
import gzip
import json
import os
import threading
from pathlib import Path

from builder import GEMM, NORM, Trace
from loops import STEP_TIME, loop
from support import TestCase, read_json


class Pipes(TestCase):
    def fifo(self, content: bytes, first_write: int = 1 << 30) -> Path:
        path = self.folder / f"pipe{len(list(self.folder.iterdir()))}"
        os.mkfifo(path)

        def feed() -> None:
            with path.open("wb") as pipe:
                pipe.write(content[:first_write])
                pipe.flush()
                threading.Event().wait(0.05 * (first_write < len(content)))
                pipe.write(content[first_write:])

        threading.Thread(target=feed, daemon=True).start()
        return path

    def test_saved_reports(self) -> None:
        want = self.analyze(loop(), "-o", self.folder / "saved.json", "-o", self.folder / "saved.xlsx").tables
        text, book = ((self.folder / name).read_bytes() for name in ("saved.json", "saved.xlsx"))
        for content in text, gzip.compress(text), book:
            self.assertEqual(self.analyze(self.fifo(content)).tables, want)
            self.assertEqual(self.analyze(self.fifo(content, first_write=3)).tables, want)
            self.assertEqual(self.analyze("-", stdin=content).tables, want)
            self.assertEqual(self.analyze(self.write("file", content)).tables, want)

    def test_merge(self) -> None:
        ranks = [loop(rank=rank, world_size=2).encode() for rank in range(2)]
        out = self.folder / "out.json"
        self.tpa("merge", self.fifo(ranks[0]), "-", "-o", out, stdin=gzip.compress(ranks[1]))
        self.assertEqual(self.analyze(out).sums("ranks", "rank"), {0: 2000, 1: 2000})

    def test_an_empty_pipe(self) -> None:
        self.assertRefused(["analyze", self.fifo(b"")], "empty")


class Wrappers(TestCase):
    def test_a_gzipped_report_that_is_cut_off(self) -> None:
        packed = gzip.compress(self.text("analyze", loop(), "--json").encode())
        self.assertRefused(["analyze", self.write("cut.json.gz", packed[:-500])], "cut off")

    def test_ranks_in_subfolders(self) -> None:
        for rank in range(2):
            self.write(f"run/node{rank}/trace.json", loop(rank=rank, world_size=2))
        self.assertRefused(["analyze", self.folder / "run"], "subfolders", "run/*/")
        self.assertEqual(self.analyze(*(self.folder / "run").iterdir(), "--strict").summary["rank_count"], 2)

    def test_a_folders_name_means_nothing(self) -> None:
        self.write("execution trace/rank0.json", loop())
        self.write("execution trace/rank1.json", "<html>502</html>")
        self.assertIn("unreadable_rank", self.analyze(self.folder / "execution trace").warning_codes)

    def test_a_report_in_any_layout(self) -> None:
        doc = self.analyze(loop())
        for layout in {"indent": 4}, {"separators": (",", ":")}:
            saved = self.write("saved.json", json.dumps(doc, **layout))
            self.assertEqual(self.analyze(saved).tables, doc.tables)

    def test_odd_names_read_back_in_any_layout(self) -> None:
        trace, saved = Trace(), self.folder / "saved.json"
        for index, name in enumerate(["plain", 'a"]}', "b\\", "c[{,:", "é\u2028", "d" * 50000]):
            trace.run_op(name, name, 1.001 + 1000 ** (index % 4))
        self.tpa("analyze", trace, "-o", saved)
        doc = json.loads(saved.read_text())
        layouts: list[dict] = [{"separators": (",", ":")}, {"indent": "\t"}, {"separators": (" , ", " : ")},
                               {"sort_keys": True, "ensure_ascii": False}]
        for layout in layouts:
            again = self.analyze(self.write("again.json", json.dumps(doc, **layout)))
            for table in "kernels", "ops":
                self.assertEqual(again["tables"][table], doc["tables"][table])

    def test_a_damaged_state(self) -> None:
        doc = self.analyze(loop())
        doc["state"]["packed"] = doc["state"]["packed"][:-40]
        self.assertRefused(["analyze", self.write("saved.json", json.dumps(doc))], "state", "damaged")


class CommandLine(TestCase):
    def test_a_trace_alone_is_analyzed(self) -> None:
        path = self.write("trace", loop())
        want = self.text("analyze", "trace", "--step", 1, cwd=self.folder)
        self.assertEqual(self.text("trace", "--step", 1, cwd=self.folder), want)
        self.assertEqual(self.text("--step", 1, "trace", cwd=self.folder), want)
        self.assertRefused(["anaylze", path], "unknown command")
        self.assertRefused(["absent.json"], "absent.json", "No such file")

    def test_steps_add_up(self) -> None:
        for flags in ["--step", 3, "--step", "0-1"], ["--step", "0,1,3"]:
            doc = self.analyze(loop(), *flags)
            self.assertEqual(doc.summary["gpu_time_us"], 3 * STEP_TIME)
            self.assertEqual(doc["selection"], {"step": "0-1,3"})

    def test_ranks_and_patterns_add_up(self) -> None:
        ranks = [loop(rank=rank, world_size=3) for rank in range(3)]
        self.assertEqual(list(self.analyze(*ranks, "--rank", 2, "--rank", 0).sums("ranks", "rank")), [0, 2])
        doc = self.analyze(loop(), "--match", "^tile", "--match", "norm")
        self.assertEqual(set(doc.sums("kernels", "name")), {GEMM, NORM})

    def test_rule_files_add_up(self) -> None:
        first = self.write("first.csv", "category,pattern\none,gemm\n")
        second = self.write("second.csv", "category,pattern\ntwo,gemm|norm\n")
        doc = self.analyze(loop(), "--categories", first, "--categories", second)
        self.assertEqual(doc.sums("categories", "category"), {"one": 1600, "two": 400})

    def test_what_cannot_add_up_is_refused(self) -> None:
        for flag, *values in ("--stream", 7, 8), ("--annotation", "a", "b"), ("--step", "typical", 1):
            self.assertRefused(["analyze", loop(), flag, values[0], flag, values[1]], flag)

    def test_the_slowest_and_the_typical_step(self) -> None:
        trace = loop(range(8), slow_step=5)
        self.assertEqual(list(self.analyze(trace, "--step", "slowest").sums("steps", "step")), [5])
        self.assertEqual(self.analyze(trace, "--step", "typical").summary["gpu_time_us"], STEP_TIME)
        self.tpa("augment", trace, "--critical-path", "--step", "slowest", "-o", self.folder / "out.json")
        marked = [event["dur"] for event in read_json(self.folder / "out.json")["traceEvents"]
                  if event.get("cat") == "kernel" and "tpa_critical" in event["args"]]
        self.assertEqual(marked, [4000, 100])

    def test_all_ranks_take_the_step_that_the_first_chooses(self) -> None:
        ranks = [loop(range(8), rank, 2, slow_step=5 + rank) for rank in range(2)]
        doc = self.analyze(*ranks, "--step", "slowest")
        self.assertEqual([(row["rank"], row["step"]) for row in doc.rows("steps")], [(0, 5), (1, 5)])
        self.assertIn("The slowest step is step 5", " ".join(doc["notes"]))
