"""tpa record on real programs. Run by tests/pytorch/check, with a Python that has PyTorch."""
import gzip
import pickle
import signal
import socket
import subprocess
import sys
import textwrap

from support import TestCase, read_json

PRELUDE = """
import os, sys, torch
from torch import nn
torch.manual_seed(0)
torch.set_num_threads(1)

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(32, 64), nn.Linear(64, 32)

    def forward(self, x):
        return x + self.down(self.up(x).relu())

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(100, 32), nn.Linear(32, 100)
        self.blocks = nn.Sequential(Block(), Block(), Block())

    def forward(self, ids):
        return self.head(self.blocks(self.embed(ids)))

def train(model, steps, micro_batches=1, length=lambda step: 16, each_step=lambda step: None):
    optimizer, criterion = torch.optim.AdamW(model.parameters()), nn.CrossEntropyLoss()
    for step in range(steps):
        each_step(step)
        for _ in range(micro_batches):
            ids = torch.randint(100, (4, length(step)))
            loss = criterion(model(ids).flatten(0, 1), ids.flatten())
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()
"""
PARAMETERS = 100 * 32 + 32 * 100 + 100 + 3 * (2 * 32 * 64 + 64 + 32)
ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "SECRET": "kept-out-of-the-trace"}


def two_ranks():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    return f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split()


class Recording(TestCase):
    def record(self, body, *options, launcher=(), status=0):
        program = self.write("program.py", PRELUDE + textwrap.dedent(body))
        self.traces = self.folder / "traces"
        done = self.tpa("record", "-o", self.traces, *options, "--", sys.executable, *launcher, program,
                        status=status, env=ENVIRONMENT, cwd=self.folder)
        self.printed, self.said = done.stdout.decode(), " ".join(done.stderr.decode().split())
        return self.analyze(self.traces) if list(self.traces.glob("*.json.gz")) else None

    def files(self):
        return sorted(str(path.relative_to(self.traces)) for path in self.traces.rglob("*") if path.is_file())

    def facts(self):
        return read_json(next(self.traces.glob("*.json.gz")))["tpa_record"]

    def calls(self, doc, module_type):
        return sum(row["calls"] for row in doc.rows("module_types", type=module_type))


class Training(Recording):
    def test_an_unchanged_program_gets_its_report_and_the_same_result(self):
        doc = self.record("""
            class Config:
                model_type = "toy"
                def to_dict(self):
                    return {"model_type": "toy", "_name_or_path": "/home/me",
                            "note": 'a "b" \\\\ é', "top": float("inf")}
            def run():
                torch.manual_seed(0)
                model = Net()
                model.config = Config()
                model.embed.requires_grad_(False)
                return train(model, 30)
            print(run() == run(), any(".tpa" in entry for entry in sys.path))
        """)
        self.assertEqual(self.printed, "True False\n")
        self.assertIn("a step", self.said)
        self.assertIn("The profiler's cost", self.said)
        self.assertCells(doc.summary, step_count=5, model_parameters=PARAMETERS,
                         trainable_parameters=PARAMETERS - 3200, pass_match_pct=100)
        self.assertEqual(doc.warning_codes, [])
        self.assertEqual([self.calls(doc, name) for name in ("Net", "Block", "Linear")], [5, 15, 35])
        self.assertGreater(doc.row("memory", device="cpu")["peak_allocated_bytes"], 0)
        self.assertCells(self.facts(), batch_tokens=64, context_length=16,
                         config={"model_type": "toy", "note": 'a "b" \\ é', "top": None})
        detailed, light = self.files()
        self.assertEqual(detailed, f"detail/{light}")
        for name, has_stacks in (light, False), (detailed, True):
            text = gzip.decompress((self.traces / name).read_bytes())
            self.assertNotIn(ENVIRONMENT["SECRET"].encode(), text)
            self.assertEqual((b"python_function" in text, b"Input Dims" in text), (has_stacks, has_stacks))

    def test_accumulation_after_a_validation_and_stopping(self):
        doc = self.record("""
            model, early = Net(), torch.optim.SGD([nn.Parameter(torch.ones(1))])
            with torch.no_grad():
                for _ in range(30):
                    model(torch.randint(100, (1, 2)))
            try:
                train(model, 10**6, micro_batches=25)
            finally:
                print("cleaned up")
        """, "--stop", "--skip", 2, "--steps", 2)
        self.assertEqual((self.printed, len(self.files())), ("cleaned up\n", 2))
        self.assertEqual((doc.summary["step_count"], self.calls(doc, "Net")), (2, 50))
        self.assertCells(self.facts(), steps_are="optimizer", batch_tokens=64)

    def test_two_optimizers_and_lengths_that_vary(self):
        doc = self.record("""
            other = torch.optim.SGD([nn.Parameter(torch.ones(1))])
            train(Net(), 30, length=lambda step: 1 + step, each_step=lambda step: other.step())
        """)
        self.assertEqual((doc.summary["step_count"], self.calls(doc, "Net")), (5, 5))
        events = read_json(next(self.traces.glob("*.json.gz")))["traceEvents"]
        lengths = [op["args"]["Input Dims"][1][1] for op in events if op.get("name") == "aten::embedding"]
        self.assertEqual(sorted(lengths), [11, 12, 13, 14, 15])

    def test_two_ranks_with_loader_workers(self):
        doc = self.record("""
            def collate(batch, transform=nn.Linear(1000, 1000)):
                return transform(torch.ones(1000)).detach()
            torch.distributed.init_process_group("gloo")
            loader = torch.utils.data.DataLoader(range(30), num_workers=1, collate_fn=collate)
            model = nn.parallel.DistributedDataParallel(Net())
            train(model, 25, each_step=lambda step: step % 6 or list(loader))
            torch.distributed.destroy_process_group()
        """, launcher=two_ranks())
        self.assertCells(doc.summary, rank_count=2, step_count=5, model_parameters=PARAMETERS)
        self.assertEqual([name.split(".")[0] for name in self.files()],
                         ["detail/rank0", "detail/rank1", "rank0", "rank1"])


class Inference(Recording):
    def test_steps_are_the_calls_of_the_largest_module(self):
        doc = self.record("""
            model, small = Net(), nn.Linear(2, 2)
            for _ in range(30):
                small(torch.ones(2))
                nn.Softmax(-1)(model(torch.randint(100, (4, 16))))
        """, "--steps", 3)
        self.assertCells(doc.summary, step_count=3, model_parameters=PARAMETERS)
        self.assertEqual((self.calls(doc, "Net"), self.calls(doc, "Softmax")), (3, 3))

    def test_a_model_whose_forward_is_called_directly_is_counted_whole(self):
        doc = self.record("""
            model = Net()
            for _ in range(30):
                model.forward(torch.randint(100, (4, 16)))
        """)
        self.assertCells(doc.summary, step_count=5, model_parameters=PARAMETERS)

    def test_a_daemon_thread_that_is_recording_at_the_exit(self):
        self.record("""
            import threading, time
            model, done = Net(), threading.Event()
            def serve():
                for _ in range(18):
                    model(torch.randint(100, (4, 16)))
                done.set()
                time.sleep(1000)
            threading.Thread(target=serve, daemon=True).start()
            done.wait()
            sys.exit(3)
        """, status=3)

    def test_a_thread_that_ends_during_the_recording(self):
        doc = self.record("""
            import threading
            model = Net()
            thread = threading.Thread(target=lambda: [model(torch.randint(100, (4, 16))) for _ in range(13)])
            thread.start()
            thread.join()
        """)
        self.assertEqual(doc.summary["step_count"], 3)


class Compiled(Recording):
    BODY = """
        from torch._dynamo.utils import counters
        whole = torch.compile(Net(), backend="aot_eager", fullgraph=True)
        by_layer = Net()
        for block in by_layer.blocks:
            block.compile(backend="eager")
        class Breaking(Net):
            def forward(self, ids):
                x = self.embed(ids)
                for block in self.blocks:
                    torch._dynamo.graph_break()
                    x = block(x)
                return self.head(x)
        plain = Net()
        optimizer = torch.optim.SGD(plain.parameters())
        @torch.compile(backend="eager")
        def step(ids):
            plain(ids).sum().backward()
            optimizer.step()
        others = by_layer, torch.compile(Breaking(), backend="eager"), step
        ids = torch.ones(4, 16, dtype=torch.long)
        loss = train(whole, 25, each_step=lambda _: [other(ids) for other in others])
        print(loss, counters["frames"], counters["stats"], sum(counters["graph_break"].values()))
    """

    def test_no_new_graph_break_or_recompilation(self):
        doc = self.record(self.BODY)
        alone = subprocess.run([sys.executable, self.folder / "program.py"], capture_output=True, text=True,
                               check=True)
        self.assertEqual(self.printed, alone.stdout)
        self.assertEqual(doc.summary["step_count"], 5)


class Trouble(Recording):
    def test_a_crash_keeps_the_finished_steps(self):
        doc = self.record("train(Net(), 30, length=lambda step: 16 // (step < 13))", status=1)
        self.assertIn("ZeroDivisionError", self.said)
        self.assertIn("the program ended after 13 steps", self.said)
        self.assertCells(doc.summary, step_count=3, model_parameters=PARAMETERS)
        self.assertEqual(doc.warning_codes, [])

    def test_a_kill_in_the_second_pass_keeps_the_first(self):
        doc = self.record("train(Net(), 30, each_step=lambda step: step == 18 and os.kill(os.getpid(), 15))",
                          status=-signal.SIGTERM)
        self.assertIn("during the second pass", self.said)
        self.assertEqual((doc.summary["step_count"], len(self.files())), (5, 1))

    def test_the_programs_own_profiler_takes_over(self):
        doc = self.record("""
            def profile(step):
                if step in (4, 22):
                    with torch.profiler.profile() as own:
                        torch.ones(2).cos()
                    print([event.name for event in own.events()].count("aten::cos"))
            train(Net(), 30, each_step=profile)
        """)
        self.assertEqual(self.printed, "1\n1\n")
        self.assertIn("a profiler of its own", self.said)
        self.assertEqual((doc.summary["step_count"], self.calls(doc, "Net")), (5, 5))

    def test_a_failing_recording_lets_the_program_run_on(self):
        self.record("""
            def fail(*args):
                raise OSError("disk full")
            torch.profiler.profile.export_chrome_trace = fail
            train(Net(), 30)
            print("finished")
        """, status=2)
        self.assertEqual(self.printed, "finished\n")
        self.assertIn("disk full", self.said)
        self.assertFalse(self.traces.exists())

    def test_running_out_of_memory_leaves_a_snapshot(self):
        """There is no GPU, so the program stands in for the allocator."""
        self.record("""
            torch.cuda.memory._snapshot = lambda: {"segments": [], "device_traces": []}
            torch._C._cuda_attach_out_of_memory_observer = lambda observer: observer(0, 1, 2, 3)
            for call, _ in torch.cuda._queued_calls:
                if call.__module__.startswith("tpa"):
                    call()
            print(os.environ["TORCH_NCCL_DUMP_ON_TIMEOUT"], os.environ["TORCH_FR_DUMP_TEMP_FILE"])
            sys.exit(1)
        """, status=1)
        self.assertEqual(self.printed, f"1 {self.traces.resolve()}/flight_rank_\n")
        (name,) = self.files()
        self.assertEqual(pickle.loads((self.traces / name).read_bytes())["device_traces"],
                         [[{"action": "oom", "size": 1, "device_free": 3}]])

    def test_a_timeout_leaves_the_flight_recorders_dump(self):
        self.record("""
            import datetime, time
            torch.distributed.init_process_group("gloo")
            group = torch.distributed.new_group(timeout=datetime.timedelta(seconds=2))
            time.sleep(200 * int(os.environ["RANK"]))
            torch.distributed.all_reduce(torch.ones(2), group=group)
        """, launcher=two_ranks(), status=1)
        dump = pickle.loads((self.traces / "flight_rank_0").read_bytes())
        self.assertEqual(dump["entries"][-1]["profiling_name"], "gloo:all_reduce")
        states = {row["rank"]: row["state"] for row in self.analyze(self.traces).rows("hang")}
        self.assertEqual(states[0], "waiting")
        self.assertIn(states[1], ("absent", "culprit"))
