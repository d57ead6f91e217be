"""What newer writers of Chrome traces, and tools that pass them on, do to their events."""
import io
import json
import unittest
import zipfile
from typing import Any

from support import TestCase

Event = dict[str, Any]


def span(category: str, name: str, start: float, time: float, pid: Any = 10, tid: Any = 10,
         **args: Any) -> Event:
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": time,
            "args": args}


def launch(number: int, category: str = "kernel", name: str = "gemm", pid: Any = 0, tid: Any = 7,
           **args: Any) -> list[Event]:
    return [span("cuda_runtime", "cudaLaunchKernel", 100 * number, 5, correlation=number),
            span(category, name, 100 * number + 10, 50, pid, tid, correlation=number, **args)]


def metadata(kind: str, pid: int, **args: Any) -> Event:
    return {"ph": "M", "name": kind, "pid": pid, "tid": 0, "args": args}


class Producers(TestCase):
    def read(self, events: list[Event], *flags: str, command: str = "analyze") -> Any:
        return self.report(command, "-", *flags, stdin=json.dumps(events).encode())

    def streams(self, events: list[Event]) -> list[tuple[int, int]]:
        return sorted((row["device"], row["stream"]) for row in self.read(events).rows("idle"))

    def test_ids_written_as_floats(self) -> None:
        events = launch(1, pid=1.0, tid=7.0) + launch(2, pid=1, tid=7) + launch(3, pid=1.0, tid=1234567890.0)
        self.assertEqual(self.streams(events), [(1, 7), (1, 1234567890)])

    def test_the_stream_may_be_in_the_args(self) -> None:
        self.assertEqual(self.streams(launch(1, "mtia_ccp_events", tid=3774, stream=108)), [(0, 108)])
        self.assertEqual(self.streams(launch(1) + launch(2, tid=61, stream=61, original_stream=7)), [(0, 7)])

    def test_copies_are_named_by_their_args(self) -> None:
        events = launch(1, "gpu_memcpy", "Memcpy",
                        **{"copy kind": "HtoD", "src kind": "pageable", "dst kind": "device"})
        events += launch(2, "gpu_memset", "Memset", **{"memory kind": "device_static"})
        events += launch(3, "gpu_memcpy", "Memcpy")
        self.assertCountEqual([row["name"] for row in self.read(events).rows("kernels")],
                              ["Memcpy HtoD (Pageable -> Device)", "Memset (Device Static)", "Memcpy"])

    def test_sampled_counters(self) -> None:
        samples = [{
            "ph": "C", "cat": "hardware_counters", "name": "sm__active", "pid": "GPU 2 Counters", "tid": 0,
            "ts": 110 + index, "args": {"": value}} for index, value in enumerate([1.5, 4])]
        self.assertCells(
            self.read(launch(1) + samples).row("counters"), name="(GPU 2)", counter="sm__active", count=2,
            mean=2.75)

    def test_an_unknown_device_is_a_warning_and_lowers_the_score(self) -> None:
        host = [span("cpu_op", "aten::mm", 100, 900)]
        device = [
            metadata("process_name", 6, name="GPU0"),
            *(span("", "gemm", 100 * n, 9, pid=6) for n in range(1, 5))]
        (warning,) = self.read(host + device)["warnings"]
        self.assertCells(warning, code="unknown_events", count=4)
        self.assertIn("legacy rocprof", warning["message"])
        self.assertEqual(self.read(host + device, command="check").summary["score"], 0)
        self.assertEqual(
            self.read(launch(1) + device, command="check").row("parts", part="launches")["score"], 20)

    def test_a_tools_marks_on_a_host_thread_are_only_a_note(self) -> None:
        doc = self.read(launch(1) + [span("my_tool", "mark", 100 + n, 1) for n in range(9)] +
                        [span("gpu_user_annotation", "step", 100 + n, 1, pid=0) for n in range(20)])
        self.assertEqual(doc.warning_codes, [])
        self.assertIn('category "my_tool"', " ".join(doc["notes"]))

    def test_damage_that_a_rewrite_recorded(self) -> None:
        doc = self.read([*launch(1), metadata("tpa_damage", 0, unreadable=3, of_a_later_tpa=1)])
        self.assertEqual([(warning["code"], warning["count"]) for warning in doc["warnings"]],
                         [("unreadable", 3)])

    def test_a_zip_is_not_taken_for_a_workbook(self) -> None:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("trace.json", "[]")
        path = self.write("attached", packed.getvalue())
        self.assertRefused(["analyze", path], "attached/trace.json", "not a profiler trace")


if __name__ == "__main__":
    unittest.main()
