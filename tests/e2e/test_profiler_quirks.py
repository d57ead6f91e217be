"""What other profilers' own sources say that they write, beyond their usual files."""
import json

import other_profilers as other
from support import TestCase


class RocpdConvert(TestCase):
    def test_calls_are_regions_and_each_guid_is_a_rank(self):
        stamps = "Correlation_Id,Start_Timestamp,End_Timestamp\n"
        self.write("out_regions_trace.csv", f"Guid,Domain,Function,Process_Id,Thread_Id,{stamps}"
                   "a,HIP_RUNTIME_API_EXT,hipLaunchKernel,28,28,1,1000000,1005000\n"
                   "b,HIP_RUNTIME_API_EXT,hipLaunchKernel,29,29,1,1000000,1005000\n")
        self.write("out_agent_info.csv", "Guid,Logical_Node_Id,Agent_Type\nidle,2,GPU\na,2,GPU\nb,2,GPU\n")
        self.write("out_kernel_trace.csv", f"Guid,Kind,Agent_Id,Kernel_Name,{stamps}"
                   "a,KERNEL_DISPATCH,Agent 2,work,1,1010000,1060000\n"
                   "b,KERNEL_DISPATCH,Agent 2,work,1,1010000,1080000\n")
        doc = self.analyze(self.folder)
        self.assertCells(doc.summary, rank_count=2, linked_count=2)
        self.assertEqual(doc.sums("ranks", "rank"), {0: 50, 1: 70})


class Nsys(TestCase):
    def test_dropped_events_are_logged_as_information(self):
        for count in 0, 24806:
            export = other.nsys()
            export.add("DIAGNOSTIC_EVENT", severity=1, text=f"Number of CUPTI events dropped: {count}. So.")
            self.assertEqual(f"dropped: {count}" in " ".join(self.analyze(export)["notes"]), count > 0)

    def test_functions_trace_gives_modules_and_steps(self):
        export = other.Nsys()
        export.range("PyTorch", 0, None, eventType=75, domainId=1)
        for step in range(4):
            start = 1_000_000 * (step + 1)
            export.range("my.range", start - 20, start + 500_020, domainId=0)
            export.range("Forward", start - 10, start + 500_010, domainId=1)
            export.range("Net", start, start + 500_000, domainId=1)
            for i, name in enumerate(["Net.layers.0", "Net.layers.1", "Net.head", "torch.optim.SGD.step"]):
                at = start + 10 + 170_000 * i
                export.range(name, at, at + 150_000, domainId=1)
                export.kernel(f"kernel_{i}", at + 50_000, 10_000, 1 + 4 * step + i)
        doc = self.analyze(export)
        self.assertEqual({row["type"] for row in doc.rows("module_types") if row["type"][0] != "("},
                         {"Net", "layers", "head"})
        self.assertEqual(doc.row("phases", phase="optimizer")["time_us"], 40)
        self.assertEqual(doc.summary["step_count"], 4)


class Jax(TestCase):
    def test_pageable_copies(self):
        trace = other.jax().replace("kind_src:pinned", "kind_src:pageable")
        copy = self.analyze(self.write("a.json", trace)).row("copies")
        self.assertEqual(copy["name"], "Memcpy HtoD (Pageable -> Device)")

    def test_runs_of_a_program_that_lost_their_launches(self):
        def codes(later_program):
            trace = json.loads(other.jax())
            runs = [("jit_step", 900)] + [(later_program, 2000 + 1000 * number) for number in range(4)]
            trace["traceEvents"] += [{"ph": "X", "pid": 701, "tid": 5, "ts": start, "dur": 500,
                                      "name": f"{name}:XLA GPU module"} for name, start in runs]
            return self.analyze(self.write("a.json", json.dumps(trace))).warning_codes
        self.assertIn("gpu_events_lost", codes("jit_step"))
        self.assertNotIn("gpu_events_lost", codes("jit_without_kernels"))


class Rpd(TestCase):
    def test_the_rocprofiler_back_end(self):
        database = other.rpd()
        for number, name in enumerate(["BLOCKING", "RocprofDataSource::buffer_callback"], 1):
            database.add("rocpd_api", id=number, pid=other.PID, tid=other.TID, start=1, end=9_000_000,
                         apiName_id=database.string(name), args_id=database.string(""))
        for row in database.tables["rocpd_op"]:
            if row["opType_id"] == database.string("CopyHostToDevice"):
                row.update(gpuId=0, opType_id=database.string("MEMORY_COPY_HOST_TO_DEVICE"))
        doc = self.analyze(database)
        self.assertEqual(doc.row("devices")["device"], 2)
        self.assertEqual(doc.row("copies")["name"], "Memcpy HtoD")
        self.assertNotRegex(json.dumps(doc.rows("annotations")), "BLOCKING|buffer_callback")
