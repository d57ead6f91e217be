"""tpa diff: where a difference comes from."""
import re

from builder import ATTENTION, CUDA, GEMM, HIP, NORM, Trace, tensor
from support import TestCase

SUMMED_TABLES = {"kernels", "categories", "ops", "module_types", "phases", "op_shapes"}
AMD_NAMES = {"qkv": "Cijk_Alik_Bljk_MT64", "up": "Cijk_Alik_Bljk_MT256", "attend": "attn_fwd"}
NVIDIA_NAMES = {"qkv": "nvjet_small", "up": "nvjet_large", "attend": ATTENTION}


def model(qkv=100, attend=200, up=400, names=NVIDIA_NAMES, vendor=CUDA, steps=2, pause=0):
    trace = Trace(vendor)
    for number in range(steps):
        with trace.step(number), trace.module("Layer_0"):
            trace.spend(pause)
            with trace.module("Attention_0"):
                trace.run_op("aten::mm", names["qkv"], qkv, tensor(1000, 1000), tensor(1000, 3000))
                trace.run_op("aten::sdpa", names["attend"], attend)
            with trace.module("MLP_0"):
                trace.run_op("aten::mm", names["up"], up, tensor(1000, 1000), tensor(1000, 8000))
            trace.sync_device()
    return trace


def steps_of(*steps):
    """Each step is a list of (kernel, duration)."""
    trace = Trace()
    for number, kernels in enumerate(steps):
        with trace.step(number):
            for kernel, duration in kernels:
                trace.run_op("aten::op", kernel, duration)
    return trace


class DiffCase(TestCase):
    def diff(self, *args, **options):
        doc = self.report("diff", *args, **options)
        for table in doc.tables.keys() & SUMMED_TABLES:
            self.assertAlmostEqual(doc.total(table, "delta_us"), doc.summary["delta_us"], delta=0.01,
                                   msg=table)
        return doc

    def pairs(self, doc):
        return [(row["gone"], row["new"], row["delta_us"]) for row in doc.rows("replacements")]


class Sums(DiffCase):
    def test_deltas_are_b_minus_a(self):
        doc = self.diff(model(), model(qkv=90, attend=350.001))
        self.assertCells(doc.summary, a_gpu_time_us=1400, b_gpu_time_us=1680.002, delta_us=280.002)
        self.assertEqual(doc.sums("categories", "category", "delta_us"), {"attention": 300.002, "gemm": -20})
        self.assertEqual(doc.sums("ops", "name", "delta_us"), {"aten::sdpa": 300.002, "aten::mm": -20})
        self.assertEqual(doc.sums("module_types", "type", "delta_us"), {"Attention": 280.002})
        self.assertEqual(doc.rows("kernels")[0]["name"], ATTENTION)

    def test_a_trace_against_itself(self):
        doc = self.diff(model(), model(), "--fail-above", 0)
        self.assertEqual({row["status"] for row in doc.rows("kernels")}, {"same"})
        self.assertEqual((doc.summary["delta_us"], self.pairs(doc)), (0, []))

    def test_statuses(self):
        doc = self.diff(steps_of([("kept", 10), ("slowed", 10), ("dropped", 10)]),
                        steps_of([("kept", 10), ("slowed", 90), ("added", 10)]))
        self.assertEqual({row["name"]: row["status"] for row in doc.rows("kernels")},
                         {"kept": "same", "slowed": "changed", "dropped": "gone", "added": "new"})

    def test_more_calls_are_told_from_slower_calls(self):
        doc = self.diff(steps_of([(GEMM, 100), (NORM, 10)]), steps_of([(GEMM, 150), (NORM, 10), (NORM, 10)]))
        self.assertCells(doc.row("kernels", name=GEMM), count_effect_us=0, speed_effect_us=50)
        self.assertCells(doc.row("kernels", name=NORM), count_effect_us=10, speed_effect_us=0)

    def test_a_side_without_modules_still_adds_up(self):
        self.assertEqual(self.diff(model(), steps_of([(GEMM, 100)])).summary["delta_us"], -1300)

    def test_each_side_is_held_against_its_own_gpu(self):
        row = self.diff(model(), model(vendor=HIP)).row("kernels", name="nvjet_small")
        self.assertCells(row, a_tflop_per_s=60, b_tflop_per_s=60)
        self.assertAlmostEqual(row["a_compute_pct"], 6000 / 989.4, delta=0.01)
        self.assertAlmostEqual(row["b_compute_pct"], 6000 / 1307.4, delta=0.01)

    def test_selection_applies_to_both_sides(self):
        doc = self.diff(model(steps=3), model(up=450, steps=5), "--step", 1, "--match", "nvjet")
        self.assertCells(doc.summary, a_gpu_time_us=500, b_gpu_time_us=550)


class Replacements(DiffCase):
    def test_kernels_pair_by_place_not_by_size(self):
        doc = self.diff(model(), model(qkv=500, attend=230, up=90, names=AMD_NAMES, vendor=HIP))
        self.assertEqual(self.pairs(doc), [(NVIDIA_NAMES[place], AMD_NAMES[place], delta)
                                           for place, delta in (("qkv", 800), ("up", -620), ("attend", 60))])
        self.assertTrue(all(row["basis"] for row in doc.rows("replacements")))

    def test_replayed_kernels_pair_by_position_in_the_layer(self):
        def replayed(names, qkv, up):
            trace = Trace()
            trace.replay([(NORM, 2), (names["qkv"], qkv), (names["attend"], 20), (GEMM, 5), (NORM, 2),
                          (names["up"], up), (GEMM, 5)] * 4)
            return trace

        pairs = self.pairs(self.diff(replayed(NVIDIA_NAMES, 10, 40), replayed(AMD_NAMES, 50, 9)))
        self.assertIn((NVIDIA_NAMES["qkv"], AMD_NAMES["qkv"], 160), pairs)

    def test_category_is_the_last_resort(self):
        a, b = Trace(), Trace()
        for trace, op, gemm, norm in (a, "a", GEMM, NORM), (b, "b", "nvjet_new", "layer_norm_new"):
            trace.run_op(f"{op}::first", gemm, 100 if trace is a else 20)
            trace.run_op(f"{op}::second", norm, 30 if trace is a else 100)
        self.assertEqual(self.pairs(self.diff(a, b)),
                         [(GEMM, "nvjet_new", -80), (NORM, "layer_norm_new", 70)])

    def test_a_triton_counter_is_no_replacement(self):
        doc = self.diff(steps_of([("triton_poi_fused_add_mul_3", 10)]),
                        steps_of([("triton_poi_fused_add_mul_17", 14)]))
        self.assertCells(doc.row("kernels"), status="changed", delta_us=4)
        self.assertEqual(self.pairs(doc), [])

    def test_other_names_that_differ_only_at_the_end_stay_apart(self):
        stem = "void cutlass::Kernel<" + "Tile, " * 30
        for gone, new in (f"{stem}64>()", f"{stem}128>()"), ("tile_gemm_64", "tile_gemm_128"):
            with self.subTest(new):
                self.assertEqual(self.pairs(self.diff(steps_of([(gone, 10)]), steps_of([(new, 15)]))),
                                 [(gone, new, 5)])

    def test_detail_aligns_a_layer_of_both_sides(self):
        doc = self.diff(model(), model(qkv=150, names=AMD_NAMES, vendor=HIP), "--detail-module", "Layer")
        self.assertEqual([(row["a_time_us"], row["b_time_us"]) for row in doc.rows("module_detail")],
                         [(100, 150), (200, 200), (400, 400)])


class Steps(DiffCase):
    def test_different_step_counts_are_pointed_out(self):
        self.assertEqual(self.diff(model(steps=2), model(steps=5)).summary["delta_us"], 2100)
        self.assertIn("--per-step", self.text("diff", model(steps=2), model(steps=5)))

    def test_per_step_divides_each_side_by_its_own_count(self):
        doc = self.diff(model(steps=2), model(up=430, steps=5), "--per-step")
        self.assertCells(doc.summary, a_gpu_time_us=700, b_gpu_time_us=730, delta_us=30)
        self.assertEqual(doc.sums("kernels", "name", "delta_us"), {"nvjet_large": 30})

    def test_a_change_within_the_spread_of_the_steps_is_marked(self):
        a = steps_of(*([(GEMM, time), (NORM, 50)] for time in (100, 160, 70, 130, 90)))
        b = steps_of(*([(GEMM, time), (NORM, 55)] for time in (150, 75, 140, 95, 115)))
        doc = self.diff(a, b)
        self.assertCells(doc.row("kernels", name=GEMM), delta_us=25, within_noise=True)
        self.assertCells(doc.row("kernels", name=NORM), delta_us=25, within_noise=False)


def ops_of(*calls, steps=3, pause=0):
    """Each call is an op's name and its kernels, as (kernel, duration)."""
    trace = Trace()
    for number in range(steps):
        with trace.step(number):
            trace.spend(pause)
            for op, *kernels in calls:
                with trace.op(op):
                    for kernel, duration in kernels:
                        trace.launch(kernel, duration)
            trace.sync_device()
    return trace


class Answer(DiffCase):
    def advice(self, doc):
        return [(row["title"], row["delta_us"]) for row in doc.rows("advice") if row["delta_us"]]

    def test_one_step_a_side_is_compared_by_its_gpu_work(self):
        doc = self.diff(model(steps=1, pause=700), model(up=1100, steps=1))
        self.assertRegex(doc["headlines"][0], r"700 us -> 1.40 ms .*\+100.0%")
        self.assertRegex(self.diff(model(steps=4), model(up=1100, steps=4))["headlines"][0], "^Step time")

    def test_each_side_keeps_its_caveats(self):
        notes = self.diff(model(), steps_of([(GEMM, 100)], [(GEMM, 100)]), "--labels", "old", "new")["notes"]
        self.assertTrue([note for note in notes if note.startswith("new: No Python frames")], notes)

    def test_swapped_algorithms_are_not_more_calls(self):
        one, other = ("aten::conv", ("conv_one", 1000)), ("aten::conv", ("conv_other", 100))
        slower = ("aten::conv", ("conv_other", 1100))
        doc = self.diff(ops_of(one, one, other), ops_of(one, slower, other))
        self.assertCells(doc.rows("causes")[0], cause="conv_one -> conv_other", change="swapped",
                         delta_us=300)
        self.assertNotIn("more calls", str(doc["headlines"]) + str(doc.rows("advice")))

    def test_more_calls_of_an_op_are(self):
        call = ("aten::mm", (GEMM, 1000))
        doc = self.diff(ops_of(call), ops_of(call, call))
        self.assertEqual(doc.rows("causes")[0]["change"], "more calls")
        self.assertIn("more calls", " ".join(doc["headlines"]))
        doc = self.diff(ops_of(call), ops_of((*call, (GEMM, 1000))))
        self.assertEqual(doc.rows("causes")[0]["change"], "more launches")

    def test_all_advice_is_of_one_step(self):
        doc = self.diff(ops_of(("aten::mm", (GEMM, 1000)), steps=8),
                        ops_of(("aten::mm", (GEMM, 1200)), steps=8, pause=500))
        (first, wait), (second, kernel) = self.advice(doc)
        self.assertIn("host", first)
        self.assertEqual((wait, kernel), (500, 200))
        self.assertIn("aten::mm", second)

    def test_a_cold_step_is_no_part_of_it(self):
        def run(cold, warm):
            return steps_of([("load_weights", cold), (GEMM, 1000)], *[[(GEMM, warm)]] * 5)

        (title, delta), = self.advice(self.diff(run(50000, 1000), run(90000, 1300)))
        self.assertEqual((title.startswith(GEMM[:12]), delta), (True, 300))

    def test_a_remedy_is_given_once(self):
        def gemms(name, time):
            return ops_of(*((f"aten::mm{number}", (f"nvjet_{name}{number}", time)) for number in range(3)))

        (_, delta), = self.advice(self.diff(gemms("old", 1000), gemms("new", 1100)))
        self.assertEqual(delta, 300)

    def test_a_small_op_that_became_far_slower(self):
        def run(gemm, small):
            return ops_of(("aten::mm", (GEMM, gemm)), ("aten::big", (NORM, 9000)),
                          ("aten::small", (NORM, small)))

        for gemm in 90000, 80000:
            self.assertEqual(self.advice(self.diff(run(90000, 2), run(gemm, 56))),
                             [("aten::small: 28 times slower", 54)])

    def test_host_time_after_the_last_kernel_is_no_regression(self):
        def run(before, after):
            trace = Trace()
            with trace.op("prepare"):
                trace.spend(before)
            trace.run_op("aten::mm", GEMM, 1000)
            trace.sync_device()
            with trace.op("save"):
                trace.spend(after)
            return trace

        gate = "--fail-above", 5, "--fail-metric", "elapsed"
        doc = self.diff(run(10, 10), run(10, 9000), *gate)
        self.assertIn("no change", doc["headlines"][0])
        self.assertEqual(self.advice(doc), [])
        self.assertEqual(self.advice(self.diff(run(10, 10), run(9010, 10), *gate, status=1)),
                         [("The run waits longer for the host", 9000)])

    def test_kernels_that_overlap_on_a_stream_count_once(self):
        a, b = (ops_of(("aten::mm", (GEMM, 1000)), ("aten::norm", (NORM, 100))) for _ in range(2))
        for kernel in b.find("kernel"):
            if kernel["name"] == NORM:
                kernel.update(ts=kernel["ts"] - 400, dur=kernel["dur"] + 400)
        doc = self.diff(a, b)
        self.assertEqual((doc.summary["delta_us"], self.advice(doc)), (1200, []))
        self.assertRegex(" ".join(doc["headlines"]), r"counted once: 3.30 ms -> 3.3\d ms")

    def test_the_text_splits_the_change_once_and_uses_the_labels(self):
        text = self.text("diff", model(steps=4), model(up=900, steps=4), "--labels", "old", "new",
                         "--fail-above", 5, status=1)
        self.assertEqual(re.findall("^(Step budget|Causes|Kernels|Phases)", text, re.M),
                         ["Step budget", "Causes"])
        self.assertNotRegex(text.split("\n", 1)[1], r"\b(B|A(?! step))\b")


class AcrossGpus(DiffCase):
    def run_on(self, vendor, gemm, attention=500, steps=3, rows=8192):
        trace = Trace(vendor)
        for number in range(steps):
            with trace.step(number):
                trace.run_op("aten::mm", GEMM, gemm, tensor(rows, 8192), tensor(8192, 8192))
                if attention:
                    trace.run_op("aten::attend", ATTENTION, attention)
                trace.run_op("aten::norm", NORM, 30)
                trace.sync_device()
        return trace

    def factor(self):
        """The MI300X's attainable time for the GEMM over the H100's."""
        a, b = (self.analyze(self.run_on(vendor, 5000)).row("op_shapes", name="aten::mm")["attainable_us"]
                for vendor in (CUDA, HIP))
        return b / a

    def test_a_kernel_that_keeps_its_efficiency_is_all_hardware(self):
        factor = self.factor()
        doc = self.diff(self.run_on(CUDA, 5000), self.run_on(HIP, round(5000 * factor, 3)))
        gemm = doc.row("categories", category="gemm")
        self.assertAlmostEqual(gemm["software_delta_us"], 0, delta=0.1)
        self.assertTime(gemm["hardware_delta_us"] + gemm["software_delta_us"], gemm["delta_us"])
        self.assertCells(doc.row("categories", category="attention"), hardware_delta_us=None,
                         software_delta_us=None)
        self.assertFalse([row for row in doc.rows("advice") if row["delta_us"]])

    def test_advice_is_by_the_software_also_from_saved_reports(self):
        traces = self.run_on(CUDA, 5000), self.run_on(HIP, round(5000 * self.factor() + 4000, 3), steps=5)
        saved = [self.folder / "a.json", self.folder / "b.xlsx"]
        for trace, path in zip(traces, saved):
            self.tpa("analyze", trace, "-o", path)
        for sides in traces, saved:
            doc = self.diff(*sides, "--per-step")
            self.assertAlmostEqual(doc.row("categories", category="gemm")["software_delta_us"], 4000,
                                   delta=0.1)
            self.assertAlmostEqual(doc.rows("advice")[0]["delta_us"], 4000, delta=0.1)
            self.assertIn("than the GPU explains", doc.rows("advice")[0]["title"])

    def test_the_hardware_is_what_a_projection_gives(self):
        """Within a vendor: between vendors, a projection expects other software too."""
        a, b = self.run_on(CUDA, 5000, attention=0), self.folder / "b200.json"
        self.tpa("analyze", a, "--gpu-model", "b200", "-o", b)
        projected = self.report("project", a, "--to-gpu", "b200").summary["projected_gpu_time_us"]
        doc = self.diff(a, b)
        carried = doc.summary["a_gpu_time_us"] + doc.total("categories", "hardware_delta_us")
        self.assertAlmostEqual(carried, projected, delta=0.1)

    def test_other_work_is_not_laid_to_the_hardware(self):
        doc = self.diff(self.run_on(CUDA, 5000), self.run_on(HIP, 5000, rows=16))
        self.assertIsNone(doc.row("categories", category="gemm")["hardware_delta_us"])

    def test_on_one_gpu_all_is_software(self):
        doc = self.diff(self.run_on(CUDA, 5000), self.run_on(CUDA, 6000))
        self.assertCells(doc.row("categories", category="gemm"), hardware_delta_us=0, software_delta_us=3000)


class Gates(DiffCase):
    def test_fail_above_still_reports(self):
        a, b, out = model(), model(up=470), self.folder / "diff.md"
        self.diff(a, b, "--fail-above", 10.1)
        self.diff(b, a, "--fail-above", 1)
        self.assertEqual(self.diff(a, b, "--fail-above", 9.9, "-o", out, status=1).summary["delta_us"], 140)
        self.assertRegex(out.read_text(), r"\|.*nvjet\\?_large")

    def test_fail_metric_elapsed_sees_a_slower_host(self):
        a, b = model(), model(pause=500)
        self.diff(a, b, "--fail-above", 5)
        self.diff(a, b, "--fail-above", 5, "--fail-metric", "elapsed", status=1)

    def test_the_gate_follows_per_step(self):
        self.diff(model(steps=2), model(steps=5), "--fail-above", 5, status=1)
        self.diff(model(steps=2), model(steps=5), "--fail-above", 5, "--per-step")

    def test_bad_usage(self):
        self.assertRefused(["diff", model()])
        self.assertRefused(["diff", model(), model(), model()])
        self.assertRefused(["diff", model(), model(), "--fail-above", 5, "--fail-metric", "mood"], "mood")
        self.assertRefused(["diff", model(), self.folder / "absent.json"], "absent.json")


class Text(DiffCase):
    def test_labels_are_given_or_come_from_what_differs_in_the_paths(self):
        a, b = self.write("before/trace.json", model()), self.write("after/trace.json", model(up=500))
        self.assertRegex(self.text("diff", a, b), r"(?s)before.*after|after.*before")
        self.assertRegex(self.text("diff", a, b, "--labels", "castor", "pollux"), r"(?s)castor.*pollux")
        self.assertEqual(self.diff(a, b, "--labels", "castor,pollux")["labels"], ["castor", "pollux"])

    def test_the_first_lines_name_a_cause_on_the_host(self):
        slow = Trace()
        with slow.step(0):
            with slow.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                slow.spend(9000)
            slow.run_op("aten::op", GEMM, 1000)
        opening = self.text("diff", steps_of([(GEMM, 1000)]), slow).splitlines()[:8]
        self.assertRegex("\n".join(opening), "(?i)data.?load")


class SavedReports(DiffCase):
    def save(self, trace, name, *flags):
        self.tpa("analyze", trace, "-o", self.folder / name, *flags)
        return self.folder / name

    def test_a_report_stands_in_for_its_trace(self):
        a, b = model(qkv=100.001), model(qkv=500, up=90, names=AMD_NAMES, vendor=HIP)
        want = self.diff(a, b)
        for extension in "json", "xlsx":
            with self.subTest(extension):
                got = self.diff(self.save(a, f"a.{extension}"), self.save(b, f"b.{extension}"))
                self.assertEqual(self.pairs(got), self.pairs(want))
                for table, key in ("kernels", "name"), ("ops", "name"), ("module_types", "type"):
                    self.assertEqual(got.sums(table, key, "delta_us"), want.sums(table, key, "delta_us"))

    def test_a_cut_report_is_not_taken_for_a_whole_one(self):
        done = self.tpa("diff", self.save(model(), "cut.json", "--top", 1), model(), "--strict", status=2)
        self.assertIn(b"cut.json", done.stderr)

    def test_a_report_cannot_be_filtered_afterwards(self):
        self.assertRefused(["diff", self.save(model(), "saved.json"), model(), "--step", 1], "saved.json")

    def test_a_report_of_a_later_version_is_refused(self):
        text = self.save(model(), "saved.json").read_text().replace("1", "99", 1)
        self.assertRefused(["diff", self.write("later.json", text), model()], "later.json")
