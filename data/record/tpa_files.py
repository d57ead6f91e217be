"""The files of a recording. Each appears whole, or not at all."""
from __future__ import annotations

import gzip
import json
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch

WORK = os.path.dirname(os.path.abspath(__file__))  # tpa removes it afterwards
FOLDER = os.path.dirname(WORK)
FLIGHT_PREFIX = os.path.join(FOLDER, "flight_rank_")
GZIP_LEVEL = 3  # the program waits meanwhile
GPU_CATEGORIES = "kernel", "gpu_memcpy", "gpu_memset", "cuda_sync"


def rank() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    given = os.environ.get("RANK") or os.environ.get("SLURM_PROCID", "")
    return int(given) if given.isdigit() else 0


def process_name() -> str:
    return f"rank{rank()}.{os.getpid()}"


@contextmanager
def scratch_file() -> Iterator[str]:
    folder = tempfile.mkdtemp(dir=WORK)
    try:
        yield os.path.join(folder, "unfinished.json")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def whole_file(name: str) -> Iterator[str]:
    """Gives the path to write to."""
    path = os.path.join(FOLDER, name)
    with scratch_file() as scratch:
        yield scratch
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.replace(scratch, path)


def remove(name: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(os.path.join(FOLDER, name))


def drop_step(path: str, marker: str) -> None:
    """Takes an unfinished step out of a trace, with the GPU work that it launched."""
    with open(path, encoding="utf-8", errors="replace") as file:
        trace = json.load(file, strict=False)
    events = trace["traceEvents"]
    cut = min(event["ts"] for event in events if event.get("name") == marker)
    launched = {event.get("args", {}).get("correlation") for event in events
                if event.get("cat") in ("cuda_runtime", "cuda_driver") and event["ts"] < cut}

    def is_kept(event: dict[str, Any]) -> bool:
        if event.get("ph") == "M" or event.get("ts", cut) < cut:
            return True
        if event.get("cat") == "ac2g":
            return event["id"] in launched
        return event.get("cat") in GPU_CATEGORIES and event["args"].get("correlation") in launched

    trace["traceEvents"] = list(filter(is_kept, events))
    for event in trace["traceEvents"]:
        if "dur" in event and event.get("cat") not in GPU_CATEGORIES:
            event["dur"] = round(min(event["dur"], cut - event["ts"]), 3)
    with open(path, "w", encoding="utf-8") as file:
        json.dump(trace, file)


def write_trace(profiler: torch.profiler.profile, name: str, facts: dict[str, Any],
                unfinished: str | None) -> None:
    """The facts go in here, as the profiler's own metadata turns backslashes into slashes."""
    with scratch_file() as exported, whole_file(name) as path:
        profiler.export_chrome_trace(exported)
        if unfinished:
            drop_step(exported, unfinished)
        with open(exported, "rb") as source, gzip.open(path, "wb", GZIP_LEVEL) as target:
            members = source.readline().lstrip() or source.readline()
            target.write(b'{"tpa_record": ' + json.dumps(facts).encode() + b"," + members[1:])
            shutil.copyfileobj(source, target)


def write_snapshot(device: int, requested: int, device_free: int) -> None:
    """Without a history, the snapshot would not say what failed."""
    snapshot = torch.cuda.memory._snapshot()
    histories = snapshot.setdefault("device_traces", [])
    histories += [[] for _ in range(device + 1 - len(histories))]
    if not histories[device]:
        histories[device].append({"action": "oom", "size": requested, "device_free": device_free})
    with whole_file(f"{process_name()}.snapshot.pickle") as path, open(path, "wb") as file:
        pickle.dump(snapshot, file, protocol=4)


def write_flight_record() -> None:
    """NCCL writes its own on a timeout. Gloo does not, nor name the members, of which some may never dump."""
    name = f"{FLIGHT_PREFIX}{rank()}"
    if os.path.exists(name):
        return
    dump = pickle.loads(getattr(torch._C._distributed_c10d, "_dump_fr_trace")())
    dump["pg_config"] = {
        label: {"name": label, "desc": group.group_desc,
                "ranks": str(torch.distributed.get_process_group_ranks(group))}
        for group, label in torch.distributed.distributed_c10d._world.pg_names.items()}
    with whole_file(name) as path, open(path, "wb") as file:
        pickle.dump(dump, file, protocol=2)
