"""Memory in traces and in snapshots, and the reader of pickles."""
import collections
import gzip
import json
import pickle
import random

from builder import CUDA, GEMM, Trace, tensor
from dumps import Snapshot
from support import EXAMPLE, ROOT, TestCase

MB, GB = 10**6, 10**9
CAPACITY = CUDA.device["totalGlobalMem"]


def training(leak=0, steps=5, replaced=0):
    """10 GB stay, and a step holds 4 GB of activations and 1 GB of gradients."""
    trace, level = Trace(), 10 * GB

    def change(size, address):
        nonlocal level
        level += size
        trace.memory(size, level, address)
        trace.spend(1)

    for step in range(steps):
        with trace.step(step):
            with trace.op("aten::mm") as forward:
                change(4 * GB, 0x100)
                trace.launch(GEMM, 10)
            with trace.frame("train.py(31): log"), trace.op("aten::clone"):
                if leak:
                    change(leak, 0x1000 + step)
                if replaced:
                    change(replaced * (step + 1), 0x2000 + step)
                if replaced and step:
                    change(-replaced * step, 0x2000 + step - 1)
            with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
                change(GB, 0x200)
                trace.launch(GEMM, 10)
                change(-4 * GB, 0x100)
            with trace.annotation("Optimizer.step#SGD.step"):
                trace.launch(GEMM, 10)
            trace.sync_device()
            change(-GB, 0x200)
    return trace


class InTraces(TestCase):
    def test_the_batch_must_fit_in_the_phases_that_are_filtered_out(self):
        trace = Trace()
        with trace.op("aten::mm") as forward:
            trace.memory(4 * GB, 4 * GB, 0x100)
            trace.launch(GEMM, 10)
        with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
            trace.memory(20 * GB, 24 * GB, 0x200)
            trace.launch(GEMM, 10)
            trace.memory(-20 * GB, 4 * GB, 0x200)
            trace.memory(-4 * GB, 0, 0x100)
        self.assertEqual(self.analyze(trace, "--phase", "forward").row("memory")["batch_factor"],
                         self.analyze(trace).row("memory")["batch_factor"])

    def test_a_phase_changes_no_batch_factor_and_its_slice_has_no_roles(self):
        path, sliced = self.write("trace.json", training()), self.folder / "slice.json"
        self.assertEqual(self.analyze(path, "--step", 1, "--phase", "forward").row("memory")["batch_factor"],
                         self.analyze(path, "--step", 1).row("memory")["batch_factor"])
        self.tpa("slice", path, "--phase", "backward", "-o", sliced)
        self.assertNotIn("memory_roles", self.analyze(sliced).tables)

    def test_the_first_screen(self):
        doc = self.analyze(training())
        self.assertCells(doc.row("memory"), peak_allocated_bytes=15 * GB, capacity_bytes=CAPACITY,
                         growth_bytes=0)
        self.assertAlmostEqual(doc.row("memory")["batch_factor"], (0.9 * CAPACITY - 11 * GB) / (4 * GB), 3)
        screen = " ".join(self.text(training()).split())
        self.assertIn(f"peaks at 15.0 GB of {CAPACITY / GB:.1f} GB", screen)
        for words in "activations 27%", "does not grow", "x the batch":
            self.assertIn(words, screen)

    def test_a_prediction_says_whether_the_peak_fits(self):
        trace = training()
        trace.run_op("aten::mm", GEMM, 5000, tensor(8192, 8192), tensor(8192, 8192))
        doc = self.report("project", trace, "--to-gpu", "h100-sxm,rtx4090", "--to-batch", "x1,x4,x17")
        rows = doc.rows("scenarios")
        self.assertEqual([round(row["memory_bytes"] / GB, 3) for row in rows], 2 * [15, 27, 79])
        self.assertEqual([row["fits"] for row in rows], [True, True, False, True, False, False])

    def test_a_leak_has_its_op_and_line(self):
        doc = self.analyze(training(leak=100 * MB))
        self.assertEqual(doc.summary["memory_growth_bytes"], 100 * MB)
        finding = doc.row("findings", kind="memory_leak")
        self.assertEqual(finding["place"], "aten::clone at train.py:31 log")
        self.assertIn(f"about {round((CAPACITY - 15.5 * GB) / (100 * MB))} steps", finding["evidence"])

    def test_what_is_no_leak(self):
        for trace, growth in ((training(leak=512), 512), (training(replaced=100 * MB), 100 * MB),
                              (training(leak=GB, steps=2), None)):
            doc = self.analyze(trace)
            self.assertEqual((doc.summary["memory_growth_bytes"], doc.rows("findings", kind="memory_leak")),
                             (growth, []))

    def test_recorded_steps_that_keep_a_clone(self):
        doc = self.analyze(ROOT / "tests" / "samples" / "leak.json.gz")
        self.assertEqual(doc.summary["memory_growth_bytes"], 1 << 20)
        self.assertCells(doc.row("memory_leaks"), op="aten::clone", bytes=1 << 20, steps=6)
        doc = self.analyze(ROOT / "tests" / "samples" / "no_leak.json.gz")
        self.assertEqual((doc.summary["memory_growth_bytes"], doc.rows("findings")), (0, []))


def one_step(activations=6 * GB):
    snapshot = Snapshot()
    snapshot.allocate(2 * GB, 5, "randn", spare=GB)
    held = [snapshot.allocate(activations // 2, 12, "linear") for _ in range(2)]
    snapshot.free(snapshot.allocate(GB, 14, "add_Tensor"))
    for address in held:
        snapshot.free(address)
    return snapshot


class Snapshots(TestCase):
    def read(self, snapshot):
        return self.analyze(self.write("snapshot.pickle", snapshot.encode()))

    def test_owners_that_sum_ranks_say_so(self):
        for rank in range(2):
            self.write(f"ranks/rank{rank}.pickle", one_step().encode())
        self.assertIn("sums the 2 ranks", " ".join(self.analyze(self.folder / "ranks")["notes"]))

    def test_the_peak_and_the_dump(self):
        doc = self.read(one_step())
        self.assertCells(doc.row("memory"), peak_allocated_bytes=9 * GB, peak_reserved_bytes=10 * GB,
                         reserved_bytes=10 * GB, allocated_bytes=2 * GB, fragmented_bytes=GB,
                         cached_bytes=7 * GB, largest_free_bytes=3 * GB, op="aten::add", peak_at_us=7000)
        self.assertEqual(doc.sums("memory_owners", "source", "bytes"),
                         {f"/job/model.py:{line} forward": size * GB
                          for line, size in ((12, 6), (5, 2), (14, 1))})
        self.assertEqual([row["bytes"] for row in doc.rows("memory_blocks")], [3 * GB, 3 * GB, 2 * GB, GB])

    def test_any_history_gives_its_peak_wherever_it_starts(self):
        for seed in range(10):
            chance, snapshot, live, levels = random.Random(seed), Snapshot(), {}, [0]
            for _ in range(60):
                if live and chance.random() < 0.45:
                    address = chance.choice(list(live))
                    snapshot.free(address)
                    del live[address]
                else:
                    size = chance.randrange(1, 999) * 512
                    live[snapshot.allocate(size, chance.randrange(5))] = size
                levels.append(sum(live.values()))
            forgotten = chance.randrange(61)
            del snapshot.events[:2 * forgotten]
            doc = self.read(snapshot)
            self.assertEqual(doc.row("memory")["peak_allocated_bytes"], max(levels[forgotten:]), seed)
            self.assertEqual(doc.total("memory_owners", "bytes"), max(levels[forgotten:]), seed)

    def test_the_format_of_2023(self):
        block = {"size": 1024, "state": "active_allocated",
                 "history": [{"addr": 4096, "real_size": 1000, "frames": Snapshot.stack(7)}]}
        segments = [{"device": 1, "address": 4096, "total_size": 1024, "segment_type": "small",
                     "blocks": [block]}]
        for data in {"segments": segments, "device_traces": []}, segments:
            doc = self.analyze(self.write("old.pickle", pickle.dumps(data)))
            self.assertCells(doc.row("memory_owners"), source="/job/model.py:7 forward", bytes=1024)
            self.assertIn("no history", doc["notes"][0])

    def test_full_or_fragmented(self):
        for size, is_expandable, verdict, remedy in ((5 * GB, False, "full", "Lower the batch"),
                                                     (4 * GB, False, "fragmented", "segments:True"),
                                                     (4 * GB, True, "fragmented", "are on already")):
            snapshot = Snapshot(is_expandable)
            snapshot.allocate(70 * GB, 5, spare=GB)
            snapshot.fail(size, 3500 * MB, 33)
            finding = self.read(snapshot).row("findings", kind="out_of_memory")
            self.assertIn(f"Memory was {verdict}", finding["evidence"])
            self.assertIn(remedy, finding["remedy"])
            self.assertEqual(finding["place"], "aten::matmul at /job/model.py:33 forward")

    def test_a_failure_without_a_history(self):
        snapshot = one_step()
        snapshot.events = [{"action": "oom", "size": 90 * GB, "device_free": GB}]
        doc = self.read(snapshot)
        self.assertCells(doc.row("failed_allocations"), allocated_bytes=2 * GB, reserved_bytes=10 * GB)
        self.assertIn("no history", doc["notes"][0])

    def test_diff(self):
        a, b = self.write("a.pickle", one_step().encode()), self.write("b.pickle", one_step(4 * GB).encode())
        doc = self.report("diff", a, b)
        self.assertIn("9.00 GB -> 7.00 GB (-2.00 GB). Mostly model.py:12 forward -2.00 GB.",
                      doc["headlines"][0])
        self.assertEqual(doc.sums("memory_owners", "op", "delta_bytes"), {"aten::linear": -2 * GB})
        self.assertRefused(["diff", a, EXAMPLE], "only be compared with another")
        self.tpa("diff", a, b, "--fail-above", 5, status=2)

    def test_beside_traces_in_a_folder(self):
        self.write("run/rank0.json", training(leak=100 * MB))
        self.write("run/rank0.snapshot", one_step().encode())
        self.write("run/model.pkl", pickle.dumps(collections.OrderedDict()))
        doc = self.analyze(self.folder / "run")
        self.assertCells(doc.row("memory"), peak_allocated_bytes=9 * GB, capacity_bytes=CAPACITY)
        self.assertEqual((doc.total("memory_owners", "bytes"), doc.summary["step_count"]), (9 * GB, 5))
        self.assertEqual(doc["warnings"], [])
        doc.row("findings", kind="memory_leak")

    def test_a_snapshot_is_never_overwritten(self):
        path = self.write("snapshot.json", one_step().encode())
        self.assertRefused([EXAMPLE, "-o", path], "memory snapshot", "not be overwritten")


class Pickles(TestCase):
    def refuse(self, data, *words):
        self.assertRefused([self.write("bad.pickle", data)], "bad.pickle", *words)

    def test_every_protocol_json_and_a_pipe_give_the_same(self):
        snapshot = one_step()
        name = snapshot.events[1]["frames"][3]["name"] = "vorw\u00e4rts \"\\"
        snapshot.events[0]["unknown"] = (1.5, None, True, -1, -2**40, 2**200, (), (1,), "x" * 300)
        want = self.analyze("-", stdin=gzip.compress(snapshot.encode())).tables
        self.assertIn(f"/job/model.py:5 {name}", [row["source"] for row in want["memory_owners"]])
        for data in *map(snapshot.encode, (2, 3, 5)), json.dumps(snapshot.document()).encode():
            self.assertEqual(self.analyze(self.write("data", data)).tables, want)

    def test_more_than_data_is_refused_by_name(self):
        for protocol in 2, 4:
            self.refuse(pickle.dumps(collections.OrderedDict(), protocol), "GLOBAL collections.OrderedDict")
        self.refuse(pickle.dumps({1}, 4), "EMPTY_SET")
        self.refuse(pickle.dumps({"a": 1}), "neither a memory snapshot nor")

    def test_limits(self):
        self.refuse(b"\x80\x02" + b"(" * 100, "nested more than 64")
        self.refuse(b"\x80\x02N" + b"\x85" * 100 + b".", "nested more than 64")
        self.refuse(b'{"pg_config":' + b"[" * 100, "nested more than 64")
        self.refuse(b"\x80\x02Nr\xff\xff\xff\x7f.", "damaged")
        with open(self.folder / "huge", "wb") as file:
            file.write(b"\x80\x04")
            file.truncate(3 << 30)
        self.assertRefused([self.folder / "huge"], "larger than 2 GiB")

    def test_shared_containers_are_not_copied(self):
        document = one_step().document()
        for _ in range(50):
            document["doubles"] = [document.get("doubles")] * 2
        document["itself"] = document
        self.analyze(self.write("shared.pickle", pickle.dumps(document)))
        segment = document["segments"][0]
        segment["blocks"] *= 100_000
        self.refuse(pickle.dumps({"segments": [segment] * 100_000}), "repeated")

    def test_a_file_that_is_cut_off(self):
        for whole in one_step().encode(), gzip.compress(one_step().encode())[:-8], \
                json.dumps(one_step().document()).encode():
            for length in range(len(whole) * 2 // 3, len(whole) - 2, len(whole) // 40):
                self.refuse(whole[:length], "cut off")
