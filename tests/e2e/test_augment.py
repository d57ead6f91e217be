"""tpa augment: the same trace, with estimates in its args."""
import gzip
import json
from decimal import Decimal

from builder import ELEMENTWISE, GEMM, HIP, NORM, Trace, tensor
from support import CASES, EXAMPLE, TestCase, read_json

OPERANDS = tensor(4000, 5000), tensor(5000, 2500)
FLOP, GIGABYTES = 100_000_000_000, 0.085


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def product():
    trace = Trace()
    with trace.module("Linear_0"), trace.op("aten::matmul", *OPERANDS):
        trace.run_op("aten::mm", GEMM, 200, *OPERANDS)
    return trace


class AugmentCase(TestCase):
    def augment(self, trace, *flags, name="out.json", **options):
        self.tpa("augment", trace, "-o", self.folder / name, *flags, **options)
        return self.folder / name

    def events(self, trace, *flags):
        return read_json(self.augment(trace, *flags), parse_constant=refuse_constant)["traceEvents"]

    def args_by_name(self, trace, *flags):
        return {event["name"]: event["args"] for event in self.events(trace, *flags) if event["ph"] == "X"}


class Estimates(AugmentCase):
    def test_the_owning_op_and_its_kernel_get_them(self):
        args = self.args_by_name(product())
        for name in "aten::mm", GEMM:
            self.assertCells(args[name], kernel_flop=FLOP, kernel_num_gb=GIGABYTES, tpa_tflop_per_s=500,
                             tpa_gb_per_s=425, tpa_bound="compute", tpa_source="estimate")
            self.assertAlmostEqual(args[name]["tpa_compute_pct"], 50_000 / 989.4, delta=0.01)
            self.assertAlmostEqual(args[name]["tpa_bandwidth_pct"], 42_500 / 3350, delta=0.01)
        self.assertCells(args[GEMM], tpa_category="gemm", tpa_module="Linear_0")
        self.assertNotIn("kernel_flop", args["aten::matmul"])

    def test_flops_are_shared_out_exactly_and_not_to_helpers(self):
        trace = Trace()
        with trace.op("aten::mm", *OPERANDS):
            trace.memset(4096, 2)
            for i in range(3):
                trace.launch(f"{GEMM}{i}", 70)
            trace.launch("splitKreduce_kernel", 30)
        args = self.args_by_name(trace)
        self.assertEqual(sum(args[f"{GEMM}{i}"]["kernel_flop"] for i in range(3)), FLOP)
        self.assertFalse(args["splitKreduce_kernel"].get("kernel_flop"))
        self.assertNotIn("kernel_flop", args["Memset (Device)"])

    def test_a_copy_gets_bytes_only(self):
        trace = Trace()
        with trace.op("aten::copy_", tensor(500_000), tensor(500_000)):
            copy = trace.copy("HtoD (Pinned -> Device)", 1_000_000, 40)
        args = self.args_by_name(trace)[copy["name"]]
        self.assertCells(args, kernel_num_gb=0.001, tpa_gb_per_s=25, kernel_flop="(absent)")

    def test_what_is_unknown_is_left_out(self):
        trace = product()
        trace.header["deviceProperties"] = []
        trace.run_op("custom::op", ELEMENTWISE, 10)
        args = self.args_by_name(trace)
        self.assertCells(args[GEMM], tpa_tflop_per_s=500, tpa_compute_pct="(absent)")
        self.assertCells(args[ELEMENTWISE], tpa_category="elementwise", kernel_flop="(absent)",
                         tpa_module="(absent)")

    def test_inductors_figures_are_kept(self):
        trace = Trace()
        with trace.op("triton_tem_fused_mm_0", *OPERANDS, args={"kernel_flop": 3e9, "kernel_num_gb": 0.25}):
            trace.launch(GEMM, 100)
        for args in map(self.args_by_name(trace).get, ("triton_tem_fused_mm_0", GEMM)):
            self.assertCells(args, kernel_flop=3e9, kernel_num_gb=0.25, tpa_source="inductor")

    def test_its_own_estimates_are_worked_out_afresh(self):
        trace = self.write("trace.json", product())
        once = self.augment(trace, name="once.json")
        self.assertEqual(self.analyze(once).row("op_shapes")["basis"], "estimate")
        self.assertEqual(self.augment(once, "--gpu-model", "mi300x", name="twice.json").read_bytes(),
                         self.augment(trace, "--gpu-model", "mi300x").read_bytes())


class Fidelity(AugmentCase):
    def test_every_value_keeps_its_place(self):
        before = read_json(EXAMPLE, parse_float=Decimal)
        after = read_json(self.augment(EXAMPLE), parse_float=Decimal)
        old, new = before.pop("traceEvents"), after.pop("traceEvents")
        self.assertEqual((after, len(new)), (before | {"tpa_copy_of": EXAMPLE.name}, len(old)))
        for original, event in zip(old, new):
            kept = list(original.pop("args", {}).items())
            self.assertEqual(list(event.pop("args", {}).items())[:len(kept)], kept)
            self.assertEqual(list(event.items()), list(original.items()))

    def test_untouched_events_keep_their_bytes(self):
        odd = b'{ "name" :"\\u0041\\/",\r\n\t"ph":"X","cat":"cpu_op","pid":1,"tid":1,"ts":1.0e6,"dur":2.50}'
        plain = product().encode()
        data = plain.replace(b"[\n", b"[\n" + odd + b",\n", 1)
        written = self.augment(self.write("odd.json", data)).read_bytes()
        self.assertIn(odd, written)
        for line in plain.splitlines()[1:-1]:
            self.assertEqual(line in written, b'"aten::mm"' not in line and GEMM.encode() not in line, line)

    def test_a_second_run_changes_nothing(self):
        trace = Trace(HIP)
        trace.run_op("aten::mm", GEMM, 200, *OPERANDS)
        trace.copy("HtoD (Pinned -> Device)", 4096, 5)
        trace.replay([(GEMM, 10), (NORM, 5)])
        for flags in [], ["--critical-path", "--counters"]:
            with self.subTest(flags):
                once = self.augment(trace, *flags, name="once.json")
                self.assertEqual(self.augment(once, *flags).read_text(), once.read_text())

    def test_damaged_traces_come_out_as_valid_json_with_the_same_figures(self):
        for name, want in read_json(CASES / "expected.json").items():
            with self.subTest(name):
                if want["outcome"] == "error":
                    self.assertRefused(["augment", CASES / name, "-o", self.folder / "refused.json"], name)
                    self.assertFalse((self.folder / "refused.json").exists())
                    continue
                out = self.augment(CASES / name)
                self.assertTrue(json.loads(out.read_text("utf-8-sig"), parse_constant=refuse_constant))
                summary = self.analyze(out).summary
                for key in "kernel_count", "kernel_time_us", "linked_count":
                    self.assertEqual(summary[key] or 0, want[key], key)


class Files(AugmentCase):
    def test_gzip_goes_by_the_extension(self):
        self.assertEqual(gzip.decompress(self.augment(EXAMPLE, name="out.json.gz").read_bytes()),
                         self.augment(EXAMPLE).read_bytes())

    def test_from_a_pipe(self):
        data = product().encode()
        want = self.augment(self.write("stdin", data), name="want.json").read_bytes()
        for piped in data, gzip.compress(data):
            self.assertEqual(self.augment("-", stdin=piped).read_bytes(), want)

    def test_in_place_keeps_the_compression_and_the_permissions(self):
        path = self.write("own/trace.json.gz", product())
        path.chmod(0o640)
        self.tpa("augment", path, "--in-place")
        copy = self.augment(self.write("a.json", product())).read_bytes()
        self.assertEqual(gzip.decompress(path.read_bytes()),
                         copy.replace(b'\n  "tpa_copy_of": "a.json",', b""))
        self.assertEqual((list(path.parent.iterdir()), path.stat().st_mode & 0o777), ([path], 0o640))

    def test_in_place_does_not_discard_what_it_could_not_read(self):
        data = product().encode() + b'{"more": "data"}'
        path = self.write("trace.json", data)
        self.assertRefused(["augment", path, "--in-place"], "--in-place")
        self.assertEqual(path.read_bytes(), data)

    def test_it_needs_exactly_one_destination(self):
        self.assertRefused(["augment", product()], "--in-place")
        self.assertRefused(["augment", product(), "--in-place", "-o", self.folder / "out.json"], "--in-place")
        self.assertRefused(["augment", "-", "--in-place"], "--in-place", stdin=product().encode())


class Additions(AugmentCase):
    def test_a_hip_graph_launch_gets_its_flow_start_at_the_end(self):
        trace = Trace(HIP)
        trace.replay([(GEMM, 10), (NORM, 5)])
        (launch,) = trace.find("cuda_runtime")
        (added,) = self.events(trace)[len(trace.events):]
        self.assertCells(added, ph="s", cat="ac2g", id=launch["args"]["correlation"], pid=launch["pid"],
                         tid=launch["tid"], ts=launch["ts"])
        self.assertEqual(len(self.events(trace, "--no-rocm-fix")), len(trace.events))

    def test_the_critical_path_is_marked_and_joined_by_flows(self):
        trace = Trace()
        trace.launch(NORM, 100, stream=13)
        trace.launch(GEMM, 1000)
        trace.sync_device()
        events = self.events(trace, "--critical-path")
        marked = [event["name"] for event in events
                  if event.get("cat") == "kernel" and "critical" in str(event)]
        self.assertEqual(marked, [GEMM])
        flows = [event for event in events if event.get("cat") == "tpa_critical_path"]
        starts, finishes = ([flow["id"] for flow in flows if flow["ph"] == phase] for phase in "sf")
        self.assertTrue(starts)
        self.assertEqual(sorted(starts), sorted(finishes))

    def test_counters_follow_the_queue_and_the_copies(self):
        trace = Trace()
        for _ in range(4):
            trace.launch(GEMM, 1000)
        trace.copy("HtoD (Pinned -> Device)", 1_000_000, 40, stream=13)
        tracks = {}
        for event in self.events(trace, "--counters")[len(trace.events):]:
            self.assertEqual(event["ph"], "C")
            for series, value in event["args"].items():
                tracks.setdefault((event["name"], series), []).append((event["ts"], value))
        self.assertLessEqual({3, 25}, {max(value for _, value in track) for track in tracks.values()})
        self.assertEqual({max(track)[1] for track in tracks.values()}, {0})
