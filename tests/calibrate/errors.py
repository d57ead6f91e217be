#!/usr/bin/env python3
"""Measures the errors of `tpa project --to-...`: errors.py TPA MEASURED PAIRS

Assembled runs are decode steps put together from the kernel times in MEASURED (see fit_curves.py), once as
recorded and once as predicted. PAIRS is a CSV of real recordings, without a header: a group's name, the
recorded trace, the one that the prediction should match, and then the options, one in each cell.
"""
from __future__ import annotations

import csv
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from samples import is_unseen, rows_of

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
import decoders  # noqa: E402
from builder import Trace  # noqa: E402

Times, Run, Kernels = dict[tuple[str, ...], float], dict[str, Any], list[tuple[str, float]]
HEAD_SIZE, LAYERS, VOCABULARY, SMALL_US = 128, 16, 51200, 2.0
CHOICES: dict[str, list[Any]] = {
    "gpu": ["a100-sxm-80", "l40s", "h100-sxm", "h200-sxm", "b200", "b300", "rtxpro6000-server"],
    "batch": [1, 4, 8, 16, 32, 64, 128, 256], "context": [512, 1024, 2048, 4096, 8192, 16384],
    "dtype": ["bf16", "fp8"], "tp": [1, 2, 4]}
RUNS_A_GROUP = 150


class Model(NamedTuple):
    hidden: int
    width: int
    heads: int
    kv_heads: int

    def shapes(self, tp: int) -> list[tuple[int, int]]:
        return [((self.heads + 2 * self.kv_heads) * HEAD_SIZE // tp, self.hidden),
                (self.hidden, self.heads * HEAD_SIZE // tp), (2 * self.width // tp, self.hidden),
                (self.hidden, self.width // tp)]

    def config(self) -> dict[str, object]:
        return {"model_type": "llama", "num_hidden_layers": LAYERS, "hidden_size": self.hidden,
                "intermediate_size": self.width, "vocab_size": VOCABULARY, "head_dim": HEAD_SIZE,
                "num_attention_heads": self.heads, "num_key_value_heads": self.kv_heads}


class Result(NamedTuple):
    group: str
    error: float
    uncertainty: float


def summary_of(tpa: Path, *args: object) -> dict[str, float]:
    done = subprocess.run([tpa, *map(str, args), "--json"], stdout=subprocess.PIPE)
    return {} if done.returncode else dict(json.loads(done.stdout)["summary"])


def kernels_of(times: Times, model: Model, run: Run) -> Kernels:
    """A KeyError where a shape was not measured. Small kernels take the same time everywhere."""
    def time(table: str, *key: object) -> float:
        return times[tuple(map(str, (table, run["gpu"], *key)))]

    batch, tp = run["batch"], run["tp"]
    name = decoders.FP8_GEMM if run["dtype"] == "fp8" else decoders.GEMM
    qkv, out, up, down = ((name, time("gemm", run["dtype"], batch, *shape)) for shape in model.shapes(tp))
    attention = time("decode_attention", "bf16", batch, run["context"], model.heads // tp,
                     model.kv_heads // tp, HEAD_SIZE)
    sums = [] if tp == 1 else [("cross_device_reduce_1stage",
                                time("collectives", "bf16", "engine_all_reduce", tp, batch * model.hidden))]
    norm = decoders.NORM, SMALL_US
    layer = [norm, qkv, (decoders.ROPE, SMALL_US), (decoders.ATTENTION, attention), out, *sums, norm, up,
             (decoders.ACTIVATION, SMALL_US), down, *sums]
    head = decoders.GEMM, time("gemm", "bf16", batch, VOCABULARY, model.hidden) / tp
    return [*layer * LAYERS, norm, head]


def save(kernels: Kernels, run: Run, path: Path) -> Path:
    trace = Trace(rank=0, world_size=run["tp"])
    for _ in range(4):
        with trace.annotation(decoders.decode_marker(run["batch"], run["context"])):
            trace.replay(kernels)
        trace.sync_device()
    trace.save(path)
    return path


def assembled(tpa: Path, measured: Path, folder: Path) -> Iterator[Result]:
    times = {(table, *row[:-1]): float(row[-1]) for table in ("gemm", "decode_attention", "collectives")
             for row in rows_of(measured, table)}
    models = [Model(*sizes) for sizes in itertools.product((2048, 3072, 4096, 5120, 6144, 8192),
                                                           (2048, 3072, 4096, 5120, 6144, 8192),
                                                           (16, 24, 32, 40, 48, 64), (4, 8))]
    rng, counts = random.Random(0), defaultdict[str, int](int)
    for _ in range(2_000_000):
        model, before = rng.choice(models), {key: rng.choice(values) for key, values in CHOICES.items()}
        changed = rng.sample(list(CHOICES), rng.choice((1, 1, 2, 3)))
        changes = {key: rng.choice(CHOICES[key]) for key in changed}
        after = before | changes
        unseen = statistics.mean(is_unseen(*shape) for shape in model.shapes(after["tp"]))
        group = "fitted shapes" if unseen == 0 else "mostly unseen shapes" if unseen > 0.5 else ""
        if not group or after == before or counts[group] == RUNS_A_GROUP:
            continue
        try:
            recorded, wanted = kernels_of(times, model, before), kernels_of(times, model, after)
        except KeyError:
            continue
        (folder / "config.json").write_text(json.dumps(model.config()))
        got = summary_of(tpa, "project", save(recorded, before, folder / "a.json"), "--model-config", folder,
                         "--gpu-model", before["gpu"], *(f"--to-{key}={changes[key]}" for key in changes))
        if not got:  # a benchmark that ran from the cache beats the floor, which refutes the config
            continue
        counts[group] += 1
        truth = summary_of(tpa, "analyze", save(wanted, after, folder / "b.json"))["step_us"]
        yield Result(group, got["projected_step_us"] / truth - 1, got["uncertainty_pct"] / 100)
        if sum(counts.values()) == 2 * RUNS_A_GROUP:
            return


def real(tpa: Path, pairs: Path) -> Iterator[Result]:
    for group, recorded, wanted, *options in csv.reader(pairs.read_text().splitlines()):
        got = summary_of(tpa, "project", recorded, *options)
        error = got["projected_gpu_time_us"] / summary_of(tpa, "analyze", wanted)["gpu_time_us"] - 1
        print(f"{Path(recorded).name} to {Path(wanted).name}: {error:+.1%}")
        yield Result(group, error, got["uncertainty_pct"] / 100)


def main(tpa: Path, measured: Path, pairs: Path) -> None:
    groups = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for result in itertools.chain(real(tpa, pairs), assembled(tpa, measured, Path(folder))):
            groups[result.group].append(result)
    for group, results in groups.items():
        errors = [abs(result.error) for result in results]
        held = statistics.mean(abs(result.error) <= result.uncertainty for result in results)
        print(f"{group}: {len(results)} predictions, mean error {statistics.mean(errors):.1%}, largest",
              f"{max(errors):.1%}; the uncertainty, a median",
              f"{statistics.median(result.uncertainty for result in results):.1%}, holds {held:.0%}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
