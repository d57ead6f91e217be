"""Idle time, gaps, launches, queues, copies, syncs, sequences, occupancy, memory and counters."""
from builder import CALL, CUDA, ELEMENTWISE, GEMM, HIP, LATENCY, NORM, WAKE, Trace, end
from support import TestCase


class TimelineTests:
    def setUp(self):
        super().setUp()
        self.trace = Trace(self.vendor)

    def test_idle_time_by_cause(self):
        trace = self.trace
        trace.launch(GEMM, 1000)
        queued = trace.launch(GEMM, 100)
        held = trace.launch(GEMM, 100, not_before=end(queued) + 80)
        trace.now = end(held) + 500
        trace.launch(GEMM, 100)
        trace.launch(NORM, 10, stream=13)
        doc = self.analyze(trace)
        self.assertCells(doc.row("idle", stream=self.vendor.stream), kernel_wait_us=1, other_us=80,
                         host_wait_us=500 + LATENCY)
        self.assertCells(doc.row("idle", stream=13), kernel_wait_us=0, other_us=0, host_wait_us=0)

    def test_a_gap_says_what_the_host_was_doing(self):
        trace = self.trace
        before = trace.launch(GEMM, 10)
        with trace.annotation("prepare"), trace.frame("data.py(3): shuffle"), trace.op("aten::randperm"):
            trace.spend(5000)
        after = trace.launch(GEMM, 10)
        self.assertCells(self.analyze(trace).rows("gaps")[0], idle_us=after["ts"] - end(before),
                         host_activity="aten::randperm", annotation="prepare", source="data.py:3 shuffle")

    def test_launch_cost_and_delay(self):
        trace = self.trace
        trace.launch(NORM, 2)
        trace.launch(GEMM, 100, call_duration=60, not_before=trace.now + 70)
        trace.launch(GEMM, 100, not_before=trace.now + CALL + 300)
        self.assertCells(self.analyze(trace).row("launches"), count=3, cpu_time_us=68, delay_us=312,
                         max_delay_us=300, costly_count=1, slow_count=1, delayed_count=1)

    def test_queue_depth_counts_a_graph_once(self):
        trace = self.trace
        trace.launch(GEMM, 1000)
        for _ in range(5):
            trace.launch(NORM, 10)
        trace.replay([(NORM, 10)] * 8)
        self.assertEqual(self.analyze(trace).row("queues")["max_depth"], 6)

    def test_queue_depth_where_a_later_launch_runs_first(self):
        trace = self.trace
        trace.launch(GEMM, 1000)
        calls = [trace.launch_call(NORM) for _ in range(3)]
        for call in reversed(calls):
            trace.enqueue(call, "kernel", NORM, 10)
        self.assertCells(self.analyze(trace).row("queues"), max_depth=3)

    def test_short_kernels_are_strictly_under_10_us(self):
        for duration in 2, 9.999, 10:
            self.trace.run_op("aten::add", ELEMENTWISE, duration)
        self.assertCells(self.analyze(self.trace).row("short_kernels"), op="aten::add", count=2,
                         time_us=11.999)

    def test_copy_bandwidth_by_kind(self):
        trace = self.trace
        trace.copy("HtoD (Pinned -> Device)", 1_000_000, 20)
        trace.copy("HtoD (Pinned -> Device)", 3_000_000, 80)
        trace.copy("DtoH (Device -> Pinned)", 1, 5)["args"].pop("bytes")
        trace.find("gpu_memcpy")[-1]["args"].pop("memory bandwidth (GB/s)")
        doc = self.analyze(trace)
        self.assertCells(doc.row("copies", name="Memcpy HtoD (Pinned -> Device)"), bytes=4_000_000,
                         gb_per_s=40)
        self.assertCells(doc.row("copies", name="Memcpy DtoH (Device -> Pinned)"), bytes=None, gb_per_s=None)

    def test_blocking_syncs_by_op_and_source_line(self):
        trace, syncs = self.trace, []
        for _ in range(2):
            trace.launch(GEMM, 1000)
            with trace.frame("train.py(9): log"):
                syncs.append(trace.item())
        duration = sum(sync["dur"] for sync in syncs)
        self.assertCells(self.analyze(trace).row("syncs"), name=syncs[0]["name"], source="train.py:9 log",
                         op="aten::_local_scalar_dense", count=2, cpu_time_us=duration,
                         blocked_us=duration - 2 * WAKE)

    def test_frequent_sequences(self):
        for _ in range(4):
            with self.trace.op("aten::block"):
                for kernel in NORM, GEMM, ELEMENTWISE:
                    self.trace.launch(kernel, 30)
        row = self.analyze(self.trace).row("kernel_sequences")
        self.assertCells(row, op="aten::block", length=3, count=4, time_us=360)

    def test_the_memory_peak_and_its_owners(self):
        trace = self.trace
        trace.memory(7, 7, 0x10, on_gpu=False)
        for op, change, total, address in (("aten::empty", 100, 100, 0xA0), ("aten::mm", 300, 400, 0xB0),
                                           ("aten::free", -100, 300, 0xA0), ("aten::cat", 200, 500, 0xC0),
                                           ("aten::free", -300, 200, 0xB0)):
            with trace.op(op):
                trace.memory(change, total, address)
                trace.launch(GEMM, 10)
        doc = self.analyze(trace)
        self.assertEqual(doc.sums("memory", "device", "peak_allocated_bytes"), {"cpu": 7, "0": 500})
        self.assertEqual(doc.row("memory", device="0")["op"], "aten::cat")
        self.assertEqual({row["op"]: row["bytes"] for row in doc.rows("memory_owners", device="0")},
                         {"aten::mm": 300, "aten::cat": 200})


class OnHip(TimelineTests, TestCase):
    vendor = HIP

    def test_no_occupancy_is_invented(self):
        self.trace.launch(GEMM, 10)
        self.assertNotIn("occupancy", self.analyze(self.trace).tables)


class OnCuda(TimelineTests, TestCase):
    vendor = CUDA

    def test_occupancy_is_weighted_by_time(self):
        for duration, occupancy, blocks in (300, 80, 7.5), (100, 40, 0.25):
            self.trace.launch(GEMM, duration,
                              args={"est. achieved occupancy %": occupancy, "blocks per SM": blocks})
        self.assertCells(self.analyze(self.trace).row("occupancy"), occupancy_pct=70, underfilled_us=100)

    def test_counters_weigh_a_fused_multiply_add_twice(self):
        trace, counter = self.trace, "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"
        with trace.op("aten::mm"):
            call = trace.launch_call(GEMM)
        counts = {counter.format("fadd"): 5, counter.format("ffma"): 100}
        trace.add("cuda_profiler_range", GEMM, end(call), 50, counts, pid=0, tid=0)
        self.assertCells(self.analyze(trace).row("counters", counter="flop"), op="aten::mm", total=205)
