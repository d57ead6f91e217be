"""Waits that no call shows, the profiler's own time, and timings that cannot be trusted."""
import random

from builder import CUDA_WITHOUT_RECORDS, ELEMENTWISE, GEMM, HIP, NORM, Trace, end
from support import TestCase


def overhead(trace, name, start, duration):
    trace.add("overhead", name, start, duration, pid=-1, tid=0)


class Waits(TestCase):
    def saving(self, trace, speedup):
        return self.report("project", trace, "--speedup", speedup).summary["saving_us"]

    def spinning(self, late_by):
        trace = Trace()
        for _ in range(3):
            trace.launch(GEMM, 10_000)
            notify = trace.launch("notify_dispatch", 100)
            trace.now = end(notify) + late_by
        trace.launch(NORM, 10)
        return trace

    def test_a_host_that_is_silent_until_its_kernel_ends_waits(self):
        trace = self.spinning(late_by=50)
        self.assertEqual(self.analyze(trace).sums("critical_path", "class")["gpu_compute"], 30_310)
        self.assertTime(self.saving(trace, f"kernel:{GEMM}=2"), 15_000)

    def test_a_host_that_goes_on_much_later_was_working(self):
        self.assertEqual(self.saving(self.spinning(late_by=1000), f"kernel:{GEMM}=2"), 0)

    def test_a_host_that_runs_python_meanwhile_was_working(self):
        trace = Trace()
        kernel = trace.launch(GEMM, 10_000)
        while trace.now < end(kernel):
            with trace.frame("train.py(3): tokenize"):
                trace.spend(20)
        trace.launch(NORM, 10)
        self.assertEqual(self.saving(trace, f"kernel:{GEMM}=2"), 0)

    def test_a_host_that_spins_until_a_collective_signals(self):
        for early_by, notify_time in (30, 60), (500, 600), (40, 8000):
            trace = Trace()
            for _ in range(3):
                trace.launch(GEMM, 10_000)
                notify = trace.launch("deep_ep::intranode::notify_dispatch", notify_time)
                trace.now = end(notify) - early_by
            trace.launch(NORM, 10)
            self.assertAlmostEqual(self.saving(trace, f"kernel:{GEMM}=2"), 15_000, delta=10)

    def test_a_silent_host_waits_for_a_stream_that_it_launched_on_earlier(self):
        trace = Trace()
        kernel = trace.launch(GEMM, 10_000, stream=13)
        trace.launch(ELEMENTWISE, 10)
        trace.now = end(kernel) + 300
        trace.launch(NORM, 10)
        self.assertTime(self.saving(trace, f"kernel:{GEMM}=2"), 5000)

    def handover(self, late_by):
        trace = Trace(CUDA_WITHOUT_RECORDS)
        trace.launch(ELEMENTWISE, 10)
        producer = trace.launch(GEMM, 10_000, stream=13)
        trace.launch(NORM, 5000, not_before=end(producer) + late_by)
        return trace

    def test_a_stream_that_resumes_as_another_ends_waited_for_it(self):
        for late_by in 5, 400:
            self.assertTime(self.saving(self.handover(late_by), f"kernel:{GEMM}=2"), 5000)

    def test_kernels_alone_follow_one_another_across_streams(self):
        trace = self.handover(4000)
        trace.events = trace.find("kernel")
        self.assertTime(self.saving(trace, f"kernel:{GEMM}=2"), 5000)

    def test_a_wait_that_nothing_explains_refuses_a_projection(self):
        trace = self.handover(1000)
        self.assertRefused(["project", trace, "--speedup", f"kernel:{GEMM}=2"], "cannot be projected",
                           "compute takes 15.0 ms")
        self.assertTime(self.saving(trace, f"kernel:{NORM}=2"), 2500)

    def test_a_host_in_step_with_a_busy_gpu_refuses_a_projection(self):
        trace = Trace()
        for number in range(8):
            with trace.step(number):
                trace.launch(GEMM, 10_000 + 2000 * (number == 0))
                trace.spend(9990)
        self.assertRefused(["project", trace, "--speedup", f"kernel:{GEMM}=2"], "keeps the GPU's pace",
                           "compute takes 10.0 ms")

    @staticmethod
    def forget_streams(trace):
        for record in trace.find("cuda_sync"):
            record["args"]["wait_on_stream"] = -1

    def test_an_event_sync_that_names_no_stream(self):
        trace = Trace()
        trace.launch(GEMM, 10_000)
        marker = trace.record_event()
        trace.launch(ELEMENTWISE, 9990, stream=13)
        trace.sync_event(marker)
        trace.launch(NORM, 20_000)
        self.forget_streams(trace)
        self.assertTime(self.saving(trace, f"kernel:{GEMM}=2"), 5000)

    def test_a_stream_wait_that_names_no_stream(self):
        trace = Trace()
        trace.launch(GEMM, 8000, stream=13)
        marker = trace.record_event(13)
        trace.launch(ELEMENTWISE, 10_000)
        trace.wait_event(marker)
        trace.launch(NORM, 100)
        self.forget_streams(trace)
        self.assertAlmostEqual(self.saving(trace, f"kernel:{ELEMENTWISE}=10"), 2000, delta=20)

    def test_a_wait_for_any_of_many_streams(self):
        for producer in 1, 60:
            trace = Trace(HIP)
            trace.launch(GEMM, 8000, stream=producer)
            marker = trace.record_event(producer)
            for stream in set(range(1, 61)) - {producer}:
                trace.launch("warm", 1, stream=stream)
            other = trace.launch(ELEMENTWISE, 10_000)
            trace.wait_event(marker)
            trace.launch(NORM, 100)
            saving = self.saving(trace, f"kernel:{ELEMENTWISE}=10")
            self.assertAlmostEqual(saving, end(other) - marker["time"], delta=5)

    def test_a_sync_waits_for_a_graph_that_runs_on_other_streams(self):
        trace = Trace()
        trace.launch(NORM, 10)
        node = trace.enqueue(trace.call("GraphLaunch"), "kernel", GEMM, 4000, stream=13)
        trace.sync("StreamSynchronize", end(node), "Stream Sync", trace.vendor.stream)
        trace.launch(NORM, 10)
        self.assertTime(self.saving(trace, f"kernel:{GEMM}=2"), 2000)

    def test_a_queue_that_the_driver_calls_full(self):
        trace = Trace()
        first = trace.launch(GEMM, 5000)
        trace.launch(GEMM, 100)
        overhead(trace, "Command Buffer Full", trace.now + 1, end(first) - trace.now)
        trace.launch(NORM, 10, call_duration=end(first) - trace.now + 2)
        doc = self.analyze(trace)
        self.assertEqual(doc.row("syncs")["cause"], "full_queue")
        self.assertNotIn("profiler", doc.sums("critical_path", "class"))


class Overhead(TestCase):
    def held_up_by(self, name):
        trace = Trace()
        trace.launch(NORM, 100)
        trace.spend(200)
        with trace.op("aten::add"):
            overhead(trace, name, trace.now + 5, 5000)
            trace.launch(NORM, 100, call_duration=5010, not_before=trace.now + 5012)
        return self.analyze(trace)

    def test_it_is_the_profilers_or_start_up_and_never_the_ops(self):
        for name, cause in ("Activity Buffer Request", "profiler"), ("Lazy Function Loading", "start_up"):
            doc = self.held_up_by(name)
            self.assertEqual(doc.sums("critical_path", "class")[cause], 5000)
            self.assertEqual(doc.row("idle_causes", cause=cause)["idle_us"], 5000)
            self.assertEqual(doc.row("critical_ops", op="aten::add", **{"class": "host"})["path_time_us"], 11)
            self.assertEqual(doc.rows("gaps")[0]["cause"], cause)
            self.assertEqual(doc.rows("findings"), [])

    def test_it_did_not_hold_up_a_thread_that_kept_launching(self):
        trace = Trace()
        overhead(trace, "Buffer Flush", trace.now + 10, 500)
        for _ in range(20):
            trace.launch(NORM, 2)
            trace.spend(50)
        self.assertNotIn("profiler", self.analyze(trace).sums("critical_path", "class"))

    def test_a_slow_first_launch_loads_its_kernel_on_any_thread(self):
        trace = Trace(HIP)
        with trace.op("aten::mm") as forward:
            trace.launch(GEMM, 10)
        with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
            for _ in range(2):
                trace.launch(NORM, 10, call_duration=3000, not_before=trace.now + 3002)
        classes = self.analyze(trace).sums("critical_path", "class")
        self.assertEqual(classes["start_up"], 3000)
        self.assertAlmostEqual(classes["host"], 3000, delta=20)


class Gaps(TestCase):
    def test_the_time_before_a_steps_first_kernel_is_a_gap(self):
        trace = Trace()
        for number in range(3):
            with trace.step(number) as step:
                with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                    trace.spend(5000)
                kernel = trace.launch(GEMM, 100)
                trace.sync_device()
        doc = self.analyze(trace, "--step", 2)
        self.assertCells(doc.row("gaps"), idle_us=kernel["ts"] - step["ts"], cause="data_loading")
        self.assertEqual(doc.row("idle")["host_wait_us"], kernel["ts"] - step["ts"])
        self.assertEqual(doc.total("idle_causes", "idle_us"), kernel["ts"] - step["ts"])


class Timing(TestCase):
    def test_overlap_on_a_stream_counts_once(self):
        trace = Trace(CUDA_WITHOUT_RECORDS)
        trace.launch(GEMM, 1000)
        dependent = trace.launch(NORM, 100)
        dependent |= {"ts": dependent["ts"] - 801, "dur": 900}
        doc = self.analyze(trace)
        self.assertEqual(doc.sums("kernels", "name", "exclusive_us"), {GEMM: 1000, NORM: 100})
        self.assertEqual(doc.row("critical_ops", name=NORM)["path_time_us"], 100)
        projected = self.report("project", trace, "--speedup", f"kernel:{NORM}=2")
        self.assertTime(projected.summary["saving_us"], 50)

    @staticmethod
    def replayed():
        trace = Trace(HIP)
        return trace, trace.replay([(GEMM, 30), (NORM, 5), (ELEMENTWISE, 5), (NORM, 5)] * 8)

    @staticmethod
    def slip(kernels, source, target):
        times = [(kernel["ts"], kernel["dur"]) for kernel in kernels]
        times.insert(target, times.pop(source))
        for kernel, (start, duration) in zip(kernels, times, strict=True):
            kernel |= {"ts": start, "dur": duration}

    def test_slipped_times_are_repaired_where_layers_repeat(self):
        chance = random.Random(1)
        for _ in range(5):
            trace, kernels = self.replayed()
            clean = self.analyze(trace)
            self.slip(kernels, chance.randrange(20, 32), chance.randrange(5, 12))
            self.slip(kernels, chance.randrange(12, 20), chance.randrange(5, 12))
            doc = self.analyze(trace)
            self.assertEqual(doc.warning_codes, ["misordered_timings"])
            for table in "kernels", "findings":
                self.assertEqual(doc.rows(table), clean.rows(table))

    def test_otherwise_nothing_is_ranked_by_them(self):
        def uneven():
            trace, chance = Trace(HIP), random.Random(2)
            names = [GEMM, NORM, ELEMENTWISE, NORM] * 8
            return trace, trace.replay([(name, chance.choice([2, 5, 20, 60])) for name in names])

        trace, kernels = uneven()
        self.slip(kernels, 31, 2)
        doc = self.analyze(trace)
        self.assertEqual(doc.warning_codes, ["misordered_timings"])
        self.assertEqual(doc.row("critical_ops", op="(misordered replay)")["path_time_us"],
                         doc.summary["gpu_time_us"])
        self.assertEqual(doc.rows("findings"), [])
        for kernel in kernels:
            kernel |= {"ts": 2 * kernel["ts"] - kernels[0]["ts"], "dur": 2 * kernel["dur"]}
        diff = self.report("diff", uneven()[0], trace)
        self.assertEqual(diff.rows("replacements"), [])
        self.assertEqual([row["cause"] for row in diff.rows("causes")],
                         ["(graph replays)", "(everything else)"])
        names = [row["category"] for row in diff.rows("categories")]
        self.assertEqual(names, sorted(names))
        self.assertNotRegex(self.text("diff", uneven()[0], trace), "gemm|norm")
        self.assertNotIn("kernels", self.report("compare", trace, trace).tables)

    def test_a_reversed_file_is_not_misordered(self):
        trace, _ = self.replayed()
        trace.events.reverse()
        self.assertEqual(self.analyze(trace).warning_codes, [])

    def test_nor_are_branches_that_run_side_by_side(self):
        trace, kernels = self.replayed()
        kernels[-1]["ts"] = kernels[0]["ts"] + 1
        self.assertEqual(self.analyze(trace).warning_codes, [])


class ShortNames(TestCase):
    def test_kernels_of_different_ranks_are_told_apart(self):
        ranks = [Trace(rank=rank, world_size=2) for rank in range(2)]
        for trace, kind in zip(ranks, ("float", "double"), strict=True):
            trace.launch(f"void scale_kernel<{kind}>({kind}*)", 10)
        doc = self.analyze(*ranks)
        names = {row["name"]: row["short_name"] for row in doc.rows("kernels")}
        self.assertEqual(len(set(names.values())), 2, names)
        for row in doc.rows("critical_ops", **{"class": "gpu_compute"}):
            self.assertEqual(row["short_name"], names[row["name"]])
