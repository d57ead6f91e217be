"""Containers, the format's many spellings, damage, and files that are not traces."""
import gzip
import json
import pickle
import random

from builder import GEMM, HIP, NORM, Trace
from support import CASES, TestCase, read_json


def small_trace():
    trace = Trace()
    for i in range(20):
        with trace.step(i), trace.module("Block_0"):
            trace.run_op("aten::mm", GEMM, 100.125)
            trace.run_op("aten::rms_norm", NORM, 10.001)
    return trace


class Cases(TestCase):
    def test_each_has_its_expected_outcome(self):
        expected = read_json(CASES / "expected.json")
        self.assertEqual({path.name for path in CASES.iterdir()}, {*expected, "expected.json"})
        for name, want in expected.items():
            with self.subTest(name, why=want["why"]):
                if want["outcome"] == "error":
                    self.assertRefused(["analyze", CASES / name], name)
                    continue
                doc = self.analyze(CASES / name)
                self.assertEqual(bool(doc["warnings"]), want["outcome"] == "warn", doc["warnings"])
                for key in "kernel_count", "kernel_time_us", "linked_count", "busy_us":
                    self.assertEqual(doc.summary[key] or 0, want[key], key)

    def test_warnings_name_their_fault(self):
        codes = {"truncated.json": "truncated", "truncated_gzip.json.gz": "truncated",
                 "nan_inf.json": "invalid_json", "zero_timestamps.json": "bad_timestamp",
                 "bad_durations.json": "bad_duration", "inflated_duration.json": "inflated_duration",
                 "no_correlation.json": "no_correlation", "no_gpu_events.json": "gpu_data_lost"}
        for name, code in codes.items():
            with self.subTest(name):
                self.assertIn(code, self.analyze(CASES / name).warning_codes)


class Containers(TestCase):
    def setUp(self):
        super().setUp()
        self.trace = small_trace()
        self.data = self.trace.encode()
        self.plain = self.analyze(self.trace)

    def assertReadsAlike(self, *args, **options):
        doc = self.analyze(*args, **options)
        self.assertEqual(doc["warnings"], [])
        self.assertEqual(doc.summary, self.plain.summary)
        for table in "kernels", "ops", "steps", "module_types", "critical_path":
            self.assertEqual(doc.tables[table], self.plain.tables[table])

    def test_totals_are_exact(self):
        self.assertCells(self.plain.summary, gpu_time_us=2202.52, kernel_count=40, linked_count=40)

    def test_gzip_is_known_by_its_bytes_not_its_name(self):
        self.assertReadsAlike(self.write("compressed.json", gzip.compress(self.data)))
        self.assertReadsAlike(self.write("plain.json.gz", self.data))

    def test_every_gzip_member_is_read(self):
        members = [gzip.compress(self.data[at:at + 997]) for at in range(0, len(self.data), 997)]
        self.assertReadsAlike(self.write("members.json.gz", b"".join(members)))

    def test_standard_input(self):
        self.assertReadsAlike("-", stdin=self.data)
        self.assertReadsAlike("-", stdin=gzip.compress(self.data))

    def test_spacing_and_key_order_do_not_matter(self):
        document = self.trace.document()
        self.assertReadsAlike(self.write("min.json", json.dumps(document, separators=(",", ":"))))
        pretty = json.dumps(document, indent="\t", sort_keys=True).replace("\n", "\r\n")
        self.assertReadsAlike(self.write("pretty.json", "\ufeff" + pretty))

    def test_event_order_does_not_matter(self):
        random.Random(1).shuffle(self.trace.events)
        self.assertReadsAlike(self.trace)

    def test_metadata_may_follow_the_events(self):
        document = {"traceEvents": self.trace.events} | self.trace.header
        doc = self.analyze(self.write("late.json", json.dumps(document)))
        self.assertEqual(doc.row("devices")["model"], "h100-sxm")

    def test_bare_array(self):
        doc = self.analyze(self.write("array.json", json.dumps(self.trace.events)))
        self.assertEqual(doc.sums("ops", "name"), {"aten::mm": 2002.5, "aten::rms_norm": 200.02})


class Damage(TestCase):
    def test_a_cut_file_keeps_exactly_its_complete_events(self):
        data = small_trace().encode()
        for cut in range(len(data) // 10, len(data) - 10, len(data) // 12):
            with self.subTest(cut=cut):
                lines = data[:cut].split(b"\n")
                whole = [line for line in lines if b'"cat": "kernel"' in line and b"}}" in line]
                doc = self.analyze("-", stdin=data[:cut])
                self.assertIn("truncated", doc.warning_codes)
                self.assertEqual(doc.summary["kernel_count"], len(whole))

    def test_a_cut_gzip_stream_keeps_its_beginning(self):
        data = gzip.compress(small_trace().encode())
        doc = self.analyze("-", stdin=data[:len(data) * 2 // 3])
        self.assertIn("truncated", doc.warning_codes)
        self.assertIn(doc.summary["kernel_count"], range(1, 40))

    def test_a_wrong_checksum_is_reported(self):
        data = bytearray(gzip.compress(small_trace().encode()))
        data[-6] ^= 0xFF
        self.assertIn("corrupt_gzip", self.analyze("-", stdin=bytes(data)).warning_codes)

    def test_invalid_json_is_counted_and_located(self):
        data = small_trace().encode().replace(b'"aten::mm"', b'"say "hi""', 3)
        doc = self.analyze("-", stdin=data)
        (warning,) = doc["warnings"]
        self.assertCells(warning, code="invalid_json", count=3)
        event_start = data.rindex(b"{", 0, data.index(b'"say'))
        offsets = [int(word) for word in warning["message"].split() if word.isdigit()]
        self.assertTrue(any(event_start <= n < data.index(b"\n", event_start) for n in offsets), warning)
        self.assertEqual(doc.summary["gpu_time_us"], 2202.52)


class Refusals(TestCase):
    def test_other_files_are_named_for_what_they_are(self):
        data = small_trace().encode()
        others = {"empty": b"",
                  "twice": gzip.compress(gzip.compress(data)), "utf-16": data.decode().encode("utf-16"),
                  "pickle": pickle.dumps({"weights": []}), "html": b"<!DOCTYPE html><html></html>",
                  "lfs": b"version https://git-lfs.github.com/spec/v1\n",
                  "memory timeline": b"[[1, 2, 3], [[0, 1], [2, 3]]]",
                  "execution trace": b'{"schema": "1.1.1-chakra.0.0.4", "nodes": []}',
                  "traceEvents": b'{"model_type": "llama"}'}
        for what, content in others.items():
            with self.subTest(what):
                self.assertRefused(["analyze", self.write("input.json", content)], "input.json", what)

    def test_a_missing_file(self):
        self.assertRefused(["analyze", self.folder / "absent.json"], "absent.json")

    def test_a_folder_without_traces(self):
        self.assertRefused(["analyze", self.write("logs/run.txt", "hello").parent], "logs")


class Linking(TestCase):
    def test_work_without_an_owner_keeps_its_time(self):
        trace = Trace()
        trace.add("kernel", GEMM, trace.now - 500, 7, {"correlation": 1, "stream": 7}, pid=0, tid=7)
        trace.launch(GEMM, 11)
        with trace.op("aten::linear"):
            trace.run_op("aten::mm", GEMM, 13)
        trace.replay([(GEMM, 8), (NORM, 9)])
        doc = self.analyze(trace)
        self.assertEqual(doc.sums("ops", "name"),
                         {"(no launch)": 7, "(no op)": 11, "aten::mm": 13, "(graph replay)": 17})
        self.assertEqual(doc["warnings"], [])
        self.assertAddsUp(doc)

    def test_a_launch_may_have_any_name(self):
        trace = Trace(HIP)
        with trace.op("aten::mm"):
            trace.enqueue(trace.call("SomethingNew"), "kernel", GEMM, 30)
        self.assertEqual(self.analyze(trace).sums("ops", "name"), {"aten::mm": 30})

    def test_an_external_id_that_repeats_the_correlation_is_not_trusted(self):
        trace = Trace()
        with trace.op("aten::view", args={"External id": 5001}):
            trace.spend(5)
        trace.run_op("aten::mm", GEMM, 30)
        for event in trace.find("kernel") + trace.find("cuda_runtime"):
            event["args"]["External id"] = event["args"]["correlation"]
        self.assertEqual(self.analyze(trace).sums("ops", "name"), {"aten::mm": 30})

    def test_the_events_table_gives_the_launch_chain(self):
        trace = Trace(HIP)
        with trace.step(4), trace.module("Linear_2"), trace.op("aten::linear"):
            kernel = trace.run_op("aten::mm", GEMM, 30)
        self.assertNotIn("events", self.analyze(trace).tables)
        row = self.analyze(trace, "--table", "events").row("events")
        self.assertCells(row, name=GEMM, stream=0, launch="hipLaunchKernel", op="aten::mm", module="Linear_2",
                         step=4, time_us=30, correlation=kernel["args"]["correlation"])
        self.assertRegex(row["op_stack"], "aten::linear.*aten::mm")
