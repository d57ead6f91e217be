"""Measured kernel times as samples of work: from aiconfigurator's benchmarks, and from real traces.

Work is counted as src/cost counts it, since the curves are read with those figures.
"""
from __future__ import annotations

import csv
import gzip
import json
import re
import subprocess
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

WEIGHT_BYTES = {"bf16": 2.0, "fp8": 1.0, "fp4": 4.5 / 8}
PLAIN_BYTES = 2
# Smaller matrices are rare in models, so they count less in a fit, and not in its error.
SMALLEST_USUAL_SIDE = 512
COLLECTIVES = {"alltoall": "all_to_all"}


@dataclass(frozen=True)
class Sample:
    gpu: str
    family: str
    dtype: str
    time_us: float
    flop: float
    bytes: float
    size: float = 1
    depth: float = 1
    input_bytes: float = 0
    is_usual: bool = True
    is_unseen: bool = False


def is_unseen(*shape: object) -> bool:
    """A quarter of the shapes are kept out of the fit, on every GPU and at every batch."""
    return zlib.crc32(repr(shape).encode()) % 4 == 0


def gemm(gpu: str, dtype: str, m: int, n: int, k: int, time_us: float, size: float) -> Sample:
    """`size` is the bytes of a weight. Matrix units compute whole tiles of rows."""
    tile = 1 if dtype == "fp32" else 64 if m <= 128 else 128
    value = max(size, PLAIN_BYTES)
    return Sample(gpu, "gemm", dtype, time_us, 2 * -(-m // tile) * tile * n * k,
                  n * k * size + value * m * (n + k), m, k / 1024, PLAIN_BYTES * m * k,
                  min(n, k) >= SMALLEST_USUAL_SIDE, is_unseen(n, k))


def rows_of(folder: Path, name: str) -> Iterator[list[str]]:
    with gzip.open(folder / f"{name}.csv.gz", "rt") as file:
        yield from list(csv.reader(file))[1:]


def attention(family: str, row: list[str]) -> Sample:
    gpu, dtype, *shape, time = row
    batch, keys, heads, kv_heads, size = map(int, shape)
    is_decode = family == "decode_attention"
    queries, pairs = (1, keys) if is_decode else (keys, keys * keys / 2)
    cache = 2 * batch * keys * kv_heads * size * WEIGHT_BYTES[dtype]
    return Sample(gpu, family, dtype, float(time), 4 * batch * pairs * heads * size,
                  cache + 2 * batch * queries * heads * size * PLAIN_BYTES, size,
                  is_usual=size <= 256 and keys >= 128 and heads >= 4,
                  is_unseen=is_unseen(heads, kv_heads, size))


def experts(row: list[str]) -> Sample:
    gpu, dtype, *shape, _, time = row
    tokens, hidden, width, count, chosen = map(int, shape)
    weights = 3 * hidden * width
    flop = 2 * tokens * chosen * weights
    reached = count * (1 - (1 - chosen / count) ** tokens)
    moved = reached * weights * WEIGHT_BYTES[dtype] + 2 * tokens * hidden * PLAIN_BYTES
    return Sample(gpu, "experts", dtype, float(time), flop, moved, is_unseen=is_unseen(hidden, width, count))


def collective(row: list[str]) -> Sample:
    gpu, _, kind, ranks, elements, time = row
    passes = 2 if "all_reduce" in kind else 1
    sent = passes * PLAIN_BYTES * int(elements) * (1 - 1 / int(ranks))
    return Sample(gpu, COLLECTIVES.get(kind, kind), "", float(time), 0, sent, int(ranks),
                  is_unseen=is_unseen(kind, ranks, elements))


def from_benchmarks(folder: Path) -> Iterator[Sample]:
    for gpu, dtype, m, n, k, time in rows_of(folder, "gemm"):
        yield gemm(gpu, dtype, int(m), int(n), int(k), float(time), WEIGHT_BYTES[dtype])
    for family in "decode_attention", "prefill_attention":
        yield from (attention(family, row) for row in rows_of(folder, family))
    yield from map(experts, rows_of(folder, "experts"))
    yield from map(collective, rows_of(folder, "collectives"))


def family_of(op: str) -> str:
    patterns = {"convolution": r"conv(olution|_|$)", "prefill_attention": "attention|attn|mha",
                "experts": "moe|experts", "gemm": "mm|linear|matmul"}
    return next((family for family, pattern in patterns.items() if re.search(pattern, op)), "memory_bound")


def from_trace(tpa: Path, trace: Path) -> Iterator[Sample]:
    """A sample for each op and shape whose work is known exactly."""
    query = """select (select max(model) from devices) gpu, name, shapes, dtype, flop_per_call,
        bytes_per_call, modelled_time_us / modelled_count time_us from op_shapes
        where ideal_us > 0 and modelled_time_us > ideal_us and basis = 'estimate'"""
    output = subprocess.run([tpa, "query", trace, query, "--format", "csv"], check=True, capture_output=True,
                            text=True).stdout
    for row in csv.DictReader(output.splitlines()):
        family, time = family_of(row["name"]), float(row["time_us"])
        dtype = "" if family == "memory_bound" else row["dtype"].replace("fp16", "bf16")
        shapes = [json.loads(dims) for dims in re.findall(r"\[[\d,]*\]", row["shapes"])]
        if row["name"] in ("aten::mm", "aten::addmm"):
            first = int(row["name"] == "aten::addmm")
            (m, k), (_, n) = shapes[first:first + 2]
            yield gemm(row["gpu"], dtype, m, n, k, time, 2 if dtype == "bf16" else 4)
        elif family != "gemm" and row["bytes_per_call"]:
            flop = float(row["flop_per_call"] or 0) if dtype else 0
            yield Sample(row["gpu"], family, dtype, time, flop, float(row["bytes_per_call"]),
                         shapes[0][-1] if family == "prefill_attention" else 1,
                         is_unseen=is_unseen(row["name"], row["shapes"]))
