"""tpa slice: a small, valid trace that holds just the selection."""
import json
from collections import Counter
from pathlib import Path

from builder import GEMM, NORM, START, Trace, end
from loops import STEP_TIME, loop
from support import EXAMPLE, TestCase, read_json


class Slice(TestCase):
    def slice(self, trace: Trace | Path | str, *flags: object, stdin: bytes = b"") -> Path:
        self.tpa("slice", trace, *flags, "-o", self.folder / "slice.json", stdin=stdin)
        return self.folder / "slice.json"

    def events(self, trace: Trace | Path, *flags: object) -> list[dict]:
        return [event for event in read_json(self.slice(trace, *flags))["traceEvents"] if event["ph"] != "M"]

    def test_it_gives_the_figures_of_the_selection(self) -> None:
        for flags in (["--step", 3], ["--step", "2,4"], ["--step", "typical"], ["--phase", "backward"],
                      ["--step", 3, "--match", "gemm"], ["--annotation", "Optimizer", "--instance", 1]):
            with self.subTest(flags):
                got = self.analyze(self.slice(EXAMPLE, *flags), "--strict")
                want = self.analyze(EXAMPLE, *flags)
                for table in "kernels", "ops", "op_shapes", "phases":
                    key = "phase" if table == "phases" else "name"
                    self.assertEqual(got.sums(table, key), want.sums(table, key), table)
                self.assertEqual(got.summary["module_time_us"], want.summary["module_time_us"])
                self.assertEqual(got["selection"], want["selection"])

    def test_work_that_a_filter_left_out_is_not_blamed_on_the_host(self) -> None:
        whole = self.analyze(EXAMPLE)
        for flags in ["--match", "gemm"], ["--phase", "backward"]:
            doc = self.analyze(self.slice(EXAMPLE, *flags))
            self.assertCells(doc.summary, step_us=whole.summary["step_us"], step_floor_us=None, mfu_pct=None)
            self.assertFalse({"host_bound", "launch_bound"} & {row["kind"] for row in doc.rows("findings")})
            self.assertIn("where its filters left events out", " ".join(doc["headlines"]))
            self.assertNotIn("whatever the filters", " ".join(doc["notes"]))
        doc = self.analyze(self.slice(EXAMPLE, "--step", 3))
        self.assertNotIn("left events out", " ".join(doc["headlines"]))

    def test_a_filter_that_leaves_nothing_out_thins_nothing(self) -> None:
        for flags in ["--device", 0], ["--match", "."]:
            doc = self.analyze(self.slice(EXAMPLE, *flags))
            self.assertCells(doc.summary, is_thinned=None, mfu_pct=self.analyze(EXAMPLE).summary["mfu_pct"])

    def test_a_thinned_slice_stays_so_and_is_not_projected(self) -> None:
        thinned = self.write("thinned.json", self.slice(EXAMPLE, "--match", "gemm").read_text())
        self.assertRefused(["project", thinned, "--speedup", "category:GEMM=2"], "project its trace")
        self.assertTrue(self.analyze(self.slice(thinned, "--step", 3)).summary["is_thinned"])

    def test_a_step_that_a_time_range_cuts_has_no_period(self) -> None:
        trace = Trace()
        for number in range(6):
            with trace.step(number):
                for _ in range(10):
                    trace.run_op("aten::mm", GEMM, 1000)
                    trace.sync_device()
        doc = self.analyze(self.slice(trace, "--time", "15ms-45ms"))
        self.assertEqual([row["step"] for row in doc.rows("steps") if row["period_us"]], [2, 3])
        self.assertTime(doc.summary["step_us"], self.analyze(trace).row("steps", step=3)["period_us"])

    def test_the_slowest_step_is_one_step_though_numbers_repeat(self) -> None:
        trace = Trace()
        for number, time in enumerate([100, 100, 100, 100, 100, 100, 150, 100, 100]):
            with trace.step(number % 3):
                trace.run_op("aten::mm", GEMM, time)
        sliced = self.slice(trace, "--step", "slowest")
        for doc in self.analyze(trace, "--step", "slowest"), self.analyze(sliced):
            self.assertCells(doc.summary, kernel_count=1, gpu_time_us=150)

    def test_a_step_has_its_own_events_and_the_frames_around_it(self) -> None:
        trace = loop()
        step = trace.find("user_annotation")[4]
        want = [event for event in trace.events
                if step["ts"] <= event["ts"] < end(step) or event["name"] == "train.py(1): main"]
        self.assertEqual(step["name"], "ProfilerStep#2")
        self.assertCountEqual(self.events(trace, "--step", 2), want)

    def test_events_and_header_keep_their_bytes(self) -> None:
        text = loop().encode().replace(b'"dur": 400', b'"dur" :  4.00e2')
        sliced = self.slice(self.write("trace.json", text), "--step", 1)
        lines = [line.rstrip(b",") for line in sliced.read_bytes().splitlines() if b'"cat"' in line]
        self.assertEqual([line for line in lines if line not in text], [])
        self.assertIn(b"4.00e2", b"".join(lines))
        self.assertEqual(read_json(sliced) | {"traceEvents": []}, loop().header | {"traceEvents": []})

    def test_a_gpu_filter_keeps_only_what_is_around_the_launches(self) -> None:
        names = Counter(event["name"] for event in self.events(loop(range(1)), "--match", "norm"))
        self.assertEqual(names, Counter(["train.py(1): main", "ProfilerStep#0", "nn.Module: Net_0", "tail",
                                         "aten::rms_norm", "cudaLaunchKernel", NORM, "ac2g", "ac2g"]))

    def test_a_time_range_brings_earlier_launches_and_later_work(self) -> None:
        trace = Trace()
        trace.run_op("aten::early", GEMM, 1000)
        trace.spend(500)
        trace.run_op("aten::within", NORM, 10)
        trace.spend(5000)
        trace.run_op("aten::late", NORM, 20)
        for spelling in "400-600us", "0.4ms-600us", "400000ns-.0006s":
            doc = self.analyze(self.slice(trace, "--time", spelling), "--strict")
            self.assertEqual(doc.sums("ops", "name"), {"aten::early": 1000, "aten::within": 10})
        doc = self.analyze(self.slice(trace, "--time", "2ms-"))
        self.assertEqual(doc.sums("ops", "name"), {"aten::late": 20})

    def test_no_flow_is_left_with_one_end(self) -> None:
        self.tpa("augment", EXAMPLE, "--critical-path", "-o", self.folder / "marked.json")
        flows = [e for e in self.events(self.folder / "marked.json", "--time", "70-100ms") if e["ph"] in "sf"]
        starts, finishes = ({(e["cat"], e["id"]) for e in flows if e["ph"] == phase} for phase in "sf")
        self.assertEqual(starts, finishes)
        self.assertIn("ac2g", {category for category, _ in starts})

    def test_a_flow_follows_its_span(self) -> None:
        trace = loop()
        trace.events.sort(key=lambda event: event["ph"] == "X")
        seen = set()
        events = self.events(trace, "--step", 1)
        for event in events:
            place = event["pid"], event["tid"], event["ts"]
            self.assertTrue(event["ph"] not in "sf" or place in seen, event)
            seen |= {place} if event["ph"] == "X" else set()
        self.assertEqual(Counter(event["ph"] for event in events if event["ph"] in "sf"), {"s": 2, "f": 2})

    def test_a_rank_of_a_merged_trace(self) -> None:
        ranks = [loop(rank=rank, world_size=3) for rank in range(3)]
        self.tpa("merge", *ranks, "-o", self.folder / "all.json")
        doc = self.analyze(self.slice(self.folder / "all.json", "--rank", "1-2", "--step", 1), "--strict")
        self.assertEqual(doc.sums("ranks", "rank"), {1: STEP_TIME, 2: STEP_TIME})

    def test_begin_and_end_events_in_a_bare_array_from_a_pipe(self) -> None:
        events = []
        for event in loop().events:
            if event.get("cat") in ("cpu_op", "user_annotation"):
                events.append({key: value for key, value in event.items() if key != "dur"} | {"ph": "B"})
                event = {"ph": "E", "pid": event["pid"], "tid": event["tid"], "ts": end(event)}
            events.append(event)
        events.sort(key=lambda event: event["ts"])
        doc = self.analyze(self.slice("-", "--step", 2, stdin=json.dumps(events).encode()), "--strict")
        self.assertEqual(doc.sums("ops", "name"), {"aten::mm": 400, "aten::rms_norm": 100})

    def test_another_profilers_trace_comes_out_as_a_chrome_trace(self) -> None:
        rows = [f"KERNEL_DISPATCH,1,1,{number},k{number},{number},{start},{start + 5000}\n"
                for number, start in enumerate((10**12, 10**12 + 10**6), 1)]
        header = "Kind,Agent_Id,Queue_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
        path = self.write("run_kernel_trace.csv", header + "".join(rows))
        doc = self.analyze(self.slice(path, "--time", "0.5ms-"))
        self.assertEqual(doc.sums("kernels", "name"), {"k2": 5})
        for command in "augment", "merge":
            self.tpa(command, path, "-o", self.folder / "out.json")
            events = read_json(self.folder / "out.json")["traceEvents"]
            kernels = [e for e in events if e.get("cat") == "kernel"]
            self.assertEqual([(kernel["name"], kernel["dur"]) for kernel in kernels], [("k1", 5), ("k2", 5)])
        self.assertRefused(["augment", path, "--in-place"], "another profiler")

    def test_threads_change_nothing(self) -> None:
        path = self.write("long.json", loop(range(1500)))
        one, many = (self.slice(path, "--step", "100-1400", "--threads", n).read_bytes() for n in (1, 4))
        self.assertEqual(one, many)

    def test_refusals(self) -> None:
        cases = {"--step": [], "steps 0 to 3": ["--step", 9], "unit": ["--time", "1-2"],
                 "rising": ["--time", "2-1s"], "nothing was recorded": ["--time", f"{START}s-"],
                 "no GPU event": ["--match", "absent"]}
        for words, flags in cases.items():
            with self.subTest(flags):
                self.assertRefused(["slice", loop(), *flags, "-o", self.folder / "out.json"], words)
                self.assertFalse((self.folder / "out.json").exists())
