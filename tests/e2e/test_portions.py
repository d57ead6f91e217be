"""Threads take a long trace in portions. What lasts across their cuts must count once, and whole."""
from builder import CALL, GEMM, LATENCY, MARGIN, Trace, tensor
from support import TestCase

MANY = 4500  # calls or events: enough for two portions in any build


def only(rows, **wanted):
    [row] = [row for row in rows if wanted.items() <= row.items()]
    return row


class Portions(TestCase):
    def tables(self, trace):
        return self.analyze(trace, "--threads", 4).tables

    def test_one_op_around_all_launches_is_one_call_with_one_cost(self):
        trace = Trace()
        with trace.module("Net_0"), trace.frame("model.py(7): forward"):
            with trace.op("aten::mm", tensor(64, 32), tensor(32, 16)):
                for _ in range(MANY):
                    trace.launch(GEMM, 1)
        tables = self.tables(trace)
        op = only(tables["op_shapes"], name="aten::mm")
        self.assertEqual((op["count"], op["time_us"], op["flop"]), (1, MANY, 2 * 64 * 32 * 16))
        self.assertEqual(only(tables["module_types"], type="Net")["count"], MANY)
        kernel = only(tables["critical_ops"], name=GEMM)
        self.assertEqual((kernel["module"], kernel["source"]), ("Net", "model.py:7 forward"))

    def test_a_kernel_lost_at_the_end_of_a_long_op_takes_its_cost_away(self):
        trace = Trace()
        with trace.op("aten::mm", tensor(64, 32), tensor(32, 16)):
            for _ in range(MANY):
                trace.launch(GEMM, 1)
            trace.launch_call(GEMM)
        self.assertIsNone(only(self.tables(trace)["op_shapes"], name="aten::mm")["flop"])

    def test_only_the_outermost_op_has_the_hosts_time(self):
        trace = Trace()
        for _ in range(3):
            with trace.op("outer"):
                for _ in range(MANY // 3):
                    trace.run_op("inner", GEMM, 1)
        trace.spend(100)
        trace.launch(GEMM, 1)
        tables = self.tables(trace)
        host = only(tables["critical_ops"], **{"class": "host"})
        self.assertEqual((host["op"], host["count"]), ("outer", 3))
        self.assertTime(host["path_time_us"], MANY * (CALL + 2 * MARGIN) + 3 * 2 * MARGIN)
        self.assertEqual(only(tables["critical_calls"], name="cudaLaunchKernel")["count"], MANY + 1)

    def test_each_sync_of_a_long_path_has_its_wait_and_its_stall(self):
        trace, duration = Trace(), 50
        for _ in range(MANY):
            trace.launch(GEMM, duration)
            call = trace.sync_stream()
        trace.launch(GEMM, duration)
        tables = self.tables(trace)
        sync = only(tables["syncs"], name="cudaStreamSynchronize")
        blocked = LATENCY + duration - CALL
        self.assertEqual(sync["count"], MANY)
        self.assertTime(sync["blocked_us"], MANY * blocked)
        self.assertTime(sync["stall_us"], MANY * (call["dur"] - blocked + LATENCY))
        kernel = only(tables["critical_ops"], name=GEMM)
        self.assertEqual((kernel["count"], kernel["path_time_us"]), (MANY + 1, (MANY + 1) * duration))

    def test_replays_across_a_cut_are_of_one_graph(self):
        trace, kernels = Trace(), [(f"kernel{i}", 2) for i in range(7)]
        for _ in range(MANY // 6):
            trace.replay(kernels)
        [graph] = self.tables(trace)["graphs"]
        self.assertEqual(graph["replays"], MANY // 6)
