#!/usr/bin/env python3
"""Fits data/curves.csv, and prints its errors: fit_curves.py TPA MEASURED TRACE...

MEASURED holds gemm, decode_attention, prefill_attention, experts and collectives, each a .csv.gz of kernel
times from github.com/ai-dynamo/aiconfigurator (NVIDIA, Apache-2.0, commit 095f58a, systems/data), with the
columns that samples.py reads. The traces give what those lack. docs/predict.md has the formula. Needs SciPy.
"""
from __future__ import annotations

import csv
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from samples import Sample, from_benchmarks, from_trace

Numbers = NDArray[np.float64]
DATA = Path(__file__).resolve().parents[2] / "data"
CREDIT = """\
# Written by tests/calibrate/fit_curves.py. The benchmarks are fits to NVIDIA's measurements
# in github.com/ai-dynamo/aiconfigurator (Apache-2.0; commit 095f58a). The others are fitted to public traces.
"""
PARAMETERS = "fixed_us", "latency_us", "compute_pct", "bandwidth_pct", "sharpness", "input_passes"
START = np.array([2, 1.5, 65, 85, 2.5, 0.5])
LOWEST, HIGHEST = np.array([0.5, 0.01, 1, 1, 1, 0.01]), np.array([500, 500, 100, 100, 8, 8])
SIZES = {"gemm": [8, 64, 256, 2048], "decode_attention": [64, 128, 256], "prefill_attention": [64, 128, 256]}
RANKS = [2, 4, 8]
# A trace also holds badly tuned kernels, so the curve runs under all but this share of its ops.
TUNED_SHARE = 0.25
# How firmly parameters that the samples do not settle are held to where they started.
PULL, TRACED_PULL = 0.02, 0.1
# AMD's curves take this GPU's form, so that the ratio of the two is steady from shape to shape.
MODEL_GPU = "h100-sxm"
FEWEST_SAMPLES = {"memory_bound": 40, "prefill_attention": 4}
USUAL_FEWEST_SAMPLES = 12
# NVIDIA's GPUs all stream at 90 to 95% of their bandwidth, and what a tiny kernel seems to take varies more
# with the profiler's version than with the GPU. So one GPU stands for each vendor.
STREAMING_GPUS = "h100-sxm", "mi300x"


@dataclass
class Curves:
    """Those of one GPU, family and type: a row of parameters for each size."""
    samples: list[Sample]
    gpu: dict[str, str]
    is_traced: bool
    model: Numbers | None = None  # another GPU's rows, whose form these take

    def __post_init__(self) -> None:
        self.family, self.dtype = self.samples[0].family, self.samples[0].dtype
        self.is_collective = not self.dtype and self.family != "memory_bound"
        self.sizes = RANKS if self.is_collective else SIZES.get(self.family, [1])
        if self.is_traced and self.model is None:
            self.sizes = [1]
        self.quantises = self.family == "gemm" and self.dtype in ("fp8", "fp4")
        # The 16-bit libraries split a deep GEMM among multiprocessors.
        self.depth_power = 0 if self.family != "gemm" else 1 if self.quantises else 0.5
        bandwidth = float(self.gpu["mem_bw_gbs"])
        if self.is_collective:
            bandwidth = float(self.gpu["interconnect_gbs"]) / 2
        self.compute = self.column("flop") / (float(self.gpu.get(self.dtype) or self.gpu["fp16"]) * 1e6)
        self.memory = self.column("bytes") / (bandwidth * 1e3)
        self.inputs = self.column("input_bytes") / (bandwidth * 1e3) * self.quantises
        self.depth = self.column("depth") ** self.depth_power
        self.weights = [np.interp(np.log(self.column("size")), np.log(self.sizes), corner)
                        for corner in np.eye(len(self.sizes))]
        self.measured = self.column("time_us")
        self.is_usual, self.is_unseen = self.column("is_usual") > 0, self.column("is_unseen") > 0

    def column(self, name: str) -> Numbers:
        return np.array([getattr(sample, name) for sample in self.samples], dtype=float)

    def time_on(self, row: Numbers) -> Numbers:
        fixed, latency, compute_pct, bandwidth_pct, sharpness, input_passes = row
        limits = latency * self.depth, 100 * self.compute / compute_pct, 100 * self.memory / bandwidth_pct
        longest = sum(limit ** sharpness for limit in limits) ** (1 / sharpness)
        return fixed + longest + input_passes * self.inputs

    def times(self, rows: Numbers) -> Numbers:
        return sum(weight * self.time_on(row) for weight, row in zip(self.weights, rows))

    def misfit(self, rows: Numbers) -> Numbers:
        error = np.log(self.times(rows) / self.measured)
        if self.is_traced:
            error *= 2 * np.where(error > 0, 1 - TUNED_SHARE, TUNED_SHARE)
        return np.where(self.is_usual, 1, 0.3) * ~self.is_unseen * error

    def fit_to_model(self, model: Numbers) -> Numbers:
        """A few traces settle only three factors: of the latencies, the FLOP rate and the bandwidth."""
        def scaled(logs: Numbers) -> Numbers:
            return np.minimum(model * np.exp([logs[0], logs[0], logs[1], logs[2], 0, 0]), HIGHEST)

        def residuals(logs: Numbers) -> Numbers:
            return np.concatenate([self.misfit(scaled(logs)), TRACED_PULL * logs])

        return scaled(least_squares(residuals, np.zeros(3), loss="soft_l1", f_scale=0.05).x)

    def fit(self) -> Numbers:
        if self.model is not None:
            return self.fit_to_model(self.model)
        start = np.tile(np.log(START), len(self.sizes))
        # Only a collective's rate climbs so gently that its limits more than add up.
        lowest = np.where(np.array(PARAMETERS) == "sharpness", 0.4 if self.is_collective else 1, LOWEST)
        pull = 2 * TRACED_PULL if self.is_traced else PULL

        def residuals(logs: Numbers) -> Numbers:
            return np.concatenate([self.misfit(np.exp(logs).reshape(-1, len(START))), pull * (logs - start)])

        bounds = [np.tile(np.log(bound), len(self.sizes)) for bound in (lowest, HIGHEST)]
        found = least_squares(residuals, start, bounds=bounds, loss="soft_l1", f_scale=0.05, max_nfev=40)
        return np.exp(found.x).reshape(-1, len(START))

    def median_error_pct(self, rows: Numbers, is_unseen: bool) -> float:
        errors = abs(self.times(rows) / self.measured - 1)[self.is_usual & (self.is_unseen == is_unseen)]
        return 100 * float(np.median(errors)) if len(errors) else np.nan

    def cells(self, size: int, row: Numbers) -> dict[str, object]:
        values = {name: f"{value:.3g}" for name, value in zip(PARAMETERS, row)}
        return values | {"gpu": self.gpu["id"], "family": self.family, "dtype": self.dtype,
                         "size": size if len(self.sizes) > 1 else "", "depth_power": self.depth_power or "",
                         "compute_pct": values["compute_pct"] if self.dtype else "",
                         "input_passes": values["input_passes"] if self.quantises else "",
                         "basis": "traces" if self.is_traced else "benchmarks"}


def grouped(samples: list[Sample]) -> dict[tuple[str, str, str], list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.family, sample.gpu, sample.dtype].append(sample)
    return groups


def is_untuned(samples: list[Sample], wide: list[Sample]) -> bool:
    """Some engines' quantised experts were measured slower than their 16-bit ones, which is no target."""
    times = {sample.flop: sample.time_us for sample in wide}
    return bool(np.median([s.time_us / times[s.flop] for s in samples if s.flop in times]) > 1)


def main(tpa: Path, measured: Path, *traces: Path) -> None:
    with open(DATA / "devices.csv") as file:
        gpus = {row["id"]: row for row in csv.DictReader(file)}
    benchmarks = grouped(list(from_benchmarks(measured)))
    for (family, gpu, dtype), samples in list(benchmarks.items()):
        if family == "experts" and dtype != "bf16" and is_untuned(samples, benchmarks[family, gpu, "bf16"]):
            del benchmarks[family, gpu, dtype]
    # TF32 runs on the units of the 16-bit types, whose benchmarks say more.
    recorded = grouped([sample for trace in traces for sample in from_trace(tpa, trace)])
    traced = {key: samples for key, samples in recorded.items()
              if len(samples) >= FEWEST_SAMPLES.get(key[0], USUAL_FEWEST_SAMPLES)
              and (key[0], key[2]) != ("gemm", "tf32")
              and (key[0] != "memory_bound" or key[1] in STREAMING_GPUS)}
    with open(DATA / "curves.csv", "w") as file:
        file.write(CREDIT)
        columns = "gpu", "family", "dtype", "size", *PARAMETERS, "depth_power", "basis"
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        models: dict[str, Numbers] = {}
        for key, samples in sorted((traced | benchmarks).items()):
            model = models.get(key[0]) if "AMD" in gpus[key[1]]["names"] else None
            curves = Curves(samples, gpus[key[1]], key not in benchmarks, model)
            rows = curves.fit()
            if key[1] == MODEL_GPU:
                models.setdefault(key[0], rows)
            writer.writerows(curves.cells(size, row) for size, row in zip(curves.sizes, rows))
            print(*key, f"{len(samples)} samples, median error",
                  f"{curves.median_error_pct(rows, False):.1f}% fitted,",
                  f"{curves.median_error_pct(rows, True):.1f}% unseen")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
