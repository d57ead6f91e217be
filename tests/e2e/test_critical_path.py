"""Critical paths that are known by construction: on CUDA with and without sync records, and on HIP."""
from builder import CUDA, CUDA_WITHOUT_RECORDS, GEMM, HIP, NORM, Trace, end
from support import TestCase

# The few launches, gaps and wake-ups of a scenario, which are classes of their own.
OVERHEAD = 40


class PathTests:
    def setUp(self):
        super().setUp()
        self.trace = Trace(self.vendor)

    def host_work(self, duration, name="aten::host_work"):
        with self.trace.op(name):
            self.trace.spend(duration)

    def assertPath(self, *flags, host=0, **exact):
        """GPU classes are exact, and nothing but host time and small overheads is left."""
        doc = self.analyze(self.trace, *flags)
        classes = doc.sums("critical_path", "class")
        self.assertEqual({name: time for name, time in classes.items() if name.startswith("gpu_")}, exact)
        self.assertAlmostEqual(classes.get("host", 0), host, delta=OVERHEAD, msg=classes)
        if not flags:
            spans = [event for event in self.trace.events if event["ph"] == "X"]
            self.assertTime(doc.total("critical_path"), max(map(end, spans)) - min(e["ts"] for e in spans))
        return doc

    def test_a_gpu_bound_stream(self):
        for _ in range(10):
            self.trace.run_op("aten::mm", GEMM, 1000)
        self.trace.sync_device()
        doc = self.assertPath(gpu_compute=10_000)
        self.assertCells(doc.row("critical_ops", name=GEMM, **{"class": "gpu_compute"}), op="aten::mm",
                         count=10, path_time_us=10_000)

    def test_a_launch_bound_stream_has_only_its_last_kernel_on_the_path(self):
        for _ in range(10):
            self.trace.launch(NORM, 20)
            self.host_work(94)
        self.trace.launch(NORM, 30)
        self.assertPath(host=1000, gpu_compute=30)

    def test_untraced_host_time_counts(self):
        self.host_work(300)
        self.trace.spend(700)
        self.trace.run_op("aten::mm", GEMM, 50)
        doc = self.assertPath(host=1000, gpu_compute=50)
        self.assertEqual(doc.row("critical_path", **{"class": "host"})["untraced_us"], 700)

    def test_a_device_sync_waits_for_the_last_stream(self):
        self.trace.launch(GEMM, 2000, stream=13)
        self.trace.launch(NORM, 500)
        self.trace.sync_device()
        self.host_work(300)
        self.assertPath(host=300, gpu_compute=2000)

    def test_a_stream_sync_waits_for_its_own_stream(self):
        self.trace.launch(GEMM, 2000, stream=13)
        self.trace.launch(NORM, 500)
        self.trace.sync_stream()
        self.host_work(3000)
        self.assertPath(host=3000, gpu_compute=500)

    def test_an_event_sync_waits_for_the_work_before_the_event(self):
        self.trace.launch(NORM, 500)
        marker = self.trace.record_event()
        self.trace.launch(GEMM, 2000)
        self.trace.sync_event(marker)
        self.host_work(3000)
        self.assertPath(host=3000, gpu_compute=500)

    def test_a_sync_that_found_the_gpu_idle_is_no_wait(self):
        self.trace.launch(GEMM, 500)
        self.host_work(1000)
        self.trace.sync_device()
        self.host_work(1000)
        self.assertPath(host=2000)

    def test_a_blocking_copy(self):
        self.trace.launch(GEMM, 1000)
        self.trace.copy("DtoH (Device -> Pageable)", 4096, 200, blocking=True)
        self.host_work(300)
        self.assertPath(host=300, gpu_compute=1000, gpu_memory=200)

    def test_a_graph_launch(self):
        self.trace.replay([(GEMM, 100), (NORM, 20)] * 5)
        self.trace.sync_stream()
        self.host_work(300)
        self.assertPath(host=300, gpu_compute=600)

    def test_stream_waits_lead_through_exposed_communication(self):
        trace = self.trace
        trace.launch(GEMM, 1000)
        trace.wait_event(trace.record_event(), 20)
        trace.collective("AllReduce", 1024, 700, stream=20)
        trace.launch(NORM, 200)
        trace.wait_event(trace.record_event(20))
        trace.launch(GEMM, 50)
        self.assertPath(gpu_compute=1050, gpu_communication=700)

    def test_hidden_communication_is_off_the_path(self):
        trace = self.trace
        trace.collective("AllReduce", 1024, 700, stream=20)
        trace.launch(GEMM, 1000)
        trace.wait_event(trace.record_event(20))
        trace.launch(GEMM, 50)
        self.assertPath(gpu_compute=1050)

    def test_of_two_awaited_streams_the_later_one_counts(self):
        trace = self.trace
        trace.launch(GEMM, 900, stream=13)
        trace.launch(NORM, 400, stream=14)
        for stream in 13, 14:
            trace.wait_event(trace.record_event(stream))
        trace.launch(GEMM, 50)
        self.assertPath(gpu_compute=950)

    def test_time_blocked_on_a_full_queue_is_not_host_work(self):
        trace, kernels = self.trace, []
        for i in range(1500):
            room = end(kernels[i - 1024]) + 1 - trace.now if i >= 1024 else 0
            kernels.append(trace.launch(GEMM, 100, call_duration=max(4, room)))
        self.host_work(200_000)
        doc = self.analyze(trace)
        classes = doc.sums("critical_path", "class")
        self.assertAlmostEqual(classes["gpu_compute"], 100 * (1500 - 1024), delta=100)
        self.assertAlmostEqual(classes["host"], 200_000, delta=OVERHEAD)
        self.assertGreater(doc.row("syncs", cause="full_queue")["blocked_us"], 35_000)

    def test_the_path_crosses_to_the_autograd_thread_and_back(self):
        trace = self.trace
        with trace.step(1):
            with trace.op("aten::mm") as forward:
                trace.spend(1000)
            with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
                trace.launch(GEMM, 2000)
                trace.sync_stream()
                trace.spend(500)
            self.host_work(300)
        doc = self.assertPath(host=1800, gpu_compute=2000)
        self.assertLess(doc.row("critical_path", **{"class": "host"})["untraced_us"], OVERHEAD)

    def test_a_helper_thread_that_polls_holds_nothing_up(self):
        trace = self.trace
        with trace.step(1) as step:
            trace.launch(GEMM, 5000)
            trace.sync_device()
            self.host_work(300)
        for i, time in enumerate(range(step["ts"] + 50, int(end(step)) - 5, 50)):
            trace.add("cuda_runtime", f"{self.vendor.prefix}EventQuery", time, 2, {"correlation": 9000 + i},
                      tid=99)
        self.assertPath(host=300, gpu_compute=5000)

    def test_data_loading_is_a_class_of_its_own(self):
        with self.trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__") as loading:
            self.host_work(4000)
        self.trace.launch(GEMM, 100)
        doc = self.assertPath(gpu_compute=100)
        self.assertEqual(doc.sums("critical_path", "class")["data_loading"], loading["dur"])

    def test_a_selection_has_its_own_path(self):
        for number, duration in (1, 1000), (2, 3000):
            with self.trace.step(number) as step:
                self.host_work(200)
                self.trace.launch(GEMM, duration)
                self.trace.sync_device()
        doc = self.assertPath("--step", 2, host=200, gpu_compute=3000)
        self.assertTime(doc.total("critical_path"), step["dur"])


class OnCuda(PathTests, TestCase):
    vendor = CUDA


class OnCudaWithoutSyncRecords(PathTests, TestCase):
    vendor = CUDA_WITHOUT_RECORDS


class OnHip(PathTests, TestCase):
    vendor = HIP
