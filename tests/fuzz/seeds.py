"""Writes the first inputs of a fuzz target: seeds.py TARGET FOLDER TPA_BINARY"""
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "e2e"))
import other_profilers  # noqa: E402
from builder import ATTENTION, CUDA, GEMM, HIP, NORM, Trace, Vendor, tensor  # noqa: E402
from dumps import Rank, Snapshot  # noqa: E402

INPUT_KEYS = ("Input Dims", "Input type", "Input Strides", "Concrete Inputs")
KERNELS = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int, char*)",
    "_ZN7cutlass13device_kernelIN5flash11enable_sm90INS1_16FlashAttnFwdSm90EEEEEvNT_6ParamsE",
    "Cijk_Alik_Bljk_BBS_BH_MT128x128x64_MI16x16x1 [clone .kd]",
    "void (anonymous namespace)::kernel<{lambda(float)#1}>(float)",
)
STEP_MARKER = "execute_8_context_1(sq7sk9sqsq49sqsk63)_generation_1(sq1sk9sqsq1sqsk9)"


def shapes() -> Iterator[bytes]:
    """Each known call, then each op of the formulas' tables with the inputs of a few other ops."""
    cases = json.loads((ROOT / "tests/unit/test_cost_flops.json").read_text())
    calls = [(case["name"], case["args"]) for case in cases]
    tables = "".join(path.read_text() for path in sorted(ROOT.glob("src/cost/cost_*.c")))
    for number, name in enumerate(re.findall(r'\{"([\w:]+)"', tables)):
        name = name if "::" in name else f"aten::{name}"
        calls += [(name, cases[(number + step) % len(cases)]["args"]) for step in (0, 7, 19)]
    for number, (name, args) in enumerate(calls):
        inputs = [json.dumps(args.get(key, []), separators=(",", ":")) for key in INPUT_KEYS]
        yield "\n".join([name, *inputs, KERNELS[number % len(KERNELS)], STEP_MARKER]).encode()


def sheets() -> Iterator[bytes]:
    for name in ("devices.csv", "kernel_categories.csv"):
        header, *rows = (ROOT / "data" / name).read_text().splitlines()
        for row in rows[::4]:
            yield f"{header}\n{row}\n".encode()
        yield f"\ufeff{header}\r\n\r\n{rows[1]}".replace(",", ";").encode()


def training(vendor: Vendor, rank: int) -> Trace:
    trace = Trace(vendor, rank, world_size=2)
    with trace.step(1):
        with trace.module("Linear_0"), trace.op("aten::mm", tensor(8, 4), tensor(4, 2)) as forward:
            trace.launch(GEMM, 100)
        with trace.autograd_thread(), trace.backward(forward, "MmBackward0"):
            trace.collective("AllReduce", 1024, 50, stream=20)
        with trace.annotation("Optimizer.step#SGD.step"):
            trace.memset(64, 3)
    return trace


def waiting(vendor: Vendor) -> Trace:
    trace = Trace(vendor)
    with trace.frame("model.py(12): forward"):
        trace.copy("HtoD (Pageable -> Device)", 4096, 9)
        trace.memory(512, 512, 0x1000)
        trace.launch(NORM, 40)
        trace.wait_event(trace.record_event(), stream=20)
        trace.launch(GEMM, 20, stream=20)
        trace.memory(-512, 0, 0x1000)
    trace.item()
    trace.sync_device()
    return trace


def serving(vendor: Vendor) -> Trace:
    trace, kernels = Trace(vendor), [NORM, ATTENTION, GEMM] * 2
    with trace.capturing(), trace.module("Layer_0"):
        trace.launch_call(GEMM)
    for marker in (STEP_MARKER, "step[DECODE bs=4]"):
        with trace.annotation(marker):
            trace.replay([(name, 10) for name in kernels])
    return trace


def host_only() -> Trace:
    trace = Trace()
    with trace.step(0), trace.module("Net_0"):
        for number in range(3):
            with trace.module(f"Block_{number}"), trace.op("aten::relu", tensor(8, 4)):
                trace.spend(5)
    return trace


def two_ranks() -> Trace:
    merged = Trace()
    for rank in range(2):
        events = training(CUDA, rank).events
        merged.events += [event | {"pid": f"[TP0{rank}] {event['pid']}"} for event in events]
    return merged


def traces() -> list[bytes]:
    built = [trace for v in (CUDA, HIP) for trace in (training(v, 1), waiting(v), serving(v))]
    return [trace.encode() for trace in (*built, host_only(), two_ranks())]


def events() -> Iterator[bytes]:
    yield from traces()
    yield gzip.compress(host_only().encode())
    for path in sorted(ROOT.glob("tests/cases/*.json")):
        yield path.read_bytes()


def with_extreme_cells(database: other_profilers.Database, chance: random.Random) -> other_profilers.Tables:
    """Changing a database's bytes rarely makes a value longer, so the seeds bring such values."""
    extremes = [None, "", "x", b"\xff", -1, 0, 2**32 - 1, 2**62, 2**63 - 1, -2**63, 1e300]
    return {name: [{key: chance.choice(extremes) if chance.random() < 0.03 else value
                    for key, value in row.items()} for row in rows] for name, rows in database.tables.items()}


def imports() -> Iterator[bytes]:
    export = other_profilers.nsys()
    export.range("ncclAllGather", 1_099_000, 1_107_000, jsonText='{"Message size [bytes]": 64}')
    export.range("Thunk:#name=jit(f)/Dense_0/dot,hlo_op=dot.1#", 1_199_000, 1_207_000)
    export.range("aten::mm, seq = 1, sizes = [[2, 3], [3, 4]]", 1_299_000, None)
    export.work("SYNCHRONIZATION", (1_400_000, 1_410_000), 9, eventId=5)
    export.add("CUPTI_ACTIVITY_KIND_CUDA_EVENT", streamId=7, correlationId=8, eventId=5,
               globalPid=export.global_id())
    export.pid += 1
    export.run().work("GRAPH_TRACE", (1_500_000, 1_510_000), 10, graphId=4)
    databases = [export, other_profilers.rpd(), other_profilers.rpd(3), other_profilers.rocpd()]
    with tempfile.TemporaryDirectory() as folder:
        chance = random.Random(1)
        variants = [database.tables for database in databases]
        variants += [with_extreme_cells(database, chance) for database in databases * 200]
        for number, tables in enumerate(variants):
            yield other_profilers.write_database(Path(folder, str(number)), tables).read_bytes()
    texts = [other_profilers.rocprof_json(), other_profilers.jax(), *other_profilers.rocprof_csv().values()]
    yield from map(str.encode, texts)


def saved() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "report.json"), Path(folder, "report.xlsx")]
        for trace in traces():
            command = [sys.argv[3], "analyze", "-", "-q", "-o", str(outputs[0]), "-o", str(outputs[1])]
            subprocess.run(command, input=trace, stdout=subprocess.DEVNULL, check=True)
            yield outputs[0].read_bytes()
        yield outputs[1].read_bytes()


def dumps() -> Iterator[bytes]:
    groups = {"0": range(3), "1": [1, 2]}
    for last in "all_reduce", "broadcast", "recv 0<-1", "coalesced":
        ranks = [Rank(0, groups).call().wait(), Rank(1, groups).call().wait(last, "1"),
                 Rank(2, groups).wait(last)]
        yield b"\nNEXT RANK\n".join(rank.encode() for rank in ranks)
        yield "\nNEXT RANK\n".join(json.dumps(rank.document(only_active=True)) for rank in ranks).encode()
    snapshot = Snapshot()
    snapshot.allocate(512, 1, spare=512)
    snapshot.free(snapshot.allocate(1024, 2, "add_Tensor"))
    snapshot.fail(4096, 100, 3)
    yield from (snapshot.encode(2), snapshot.encode(5), json.dumps(snapshot.document()).encode())


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    corpus = Path(sys.argv[2])
    corpus.mkdir(parents=True, exist_ok=True)
    targets = {"shapes": shapes, "sheets": sheets, "events": events, "imports": imports, "saved": saved,
               "dumps": dumps}
    for index, seed in enumerate(targets[sys.argv[1]]()):
        (corpus / f"seed{index}").write_bytes(seed)
