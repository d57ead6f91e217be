#!/usr/bin/env python3
"""Times tpa on the Flight Recorder dumps of 4,096 ranks with 2,000 entries each, of which one rank stalls.

The healthy ranks of a tensor-parallel group share one file by hard links, so that the dumps take a
sixteenth of the disk. tpa reads every one."""
import argparse
import json
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Callable

from ranks import show

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from dumps import Rank  # noqa: E402

TENSOR, ENTRIES = 16, 2000
MOST_SECONDS, MOST_MIB = 10, 500


def document(rank: int, size: int, culprit: int) -> dict:
    first = rank - rank % TENSOR
    group = str(1 + rank // TENSOR)
    log = Rank(rank, {"0": range(size), group: range(first, first + TENSOR)})
    for number in range(ENTRIES):
        log.call(group=group if number % 4 else "0", elements=1024 << number % 4, line=10 + number % 4)
    if rank != culprit:
        is_held = rank // TENSOR == culprit // TENSOR
        log.call(group=group, state="scheduled" if is_held else "completed").wait()
    return log.document()


def as_pickle(dump: dict) -> bytes:
    """PyTorch writes each stack's frames once, and refers to them from then on."""
    frames: dict[str, dict] = {}
    for entry in dump["entries"]:
        entry["frames"] = [frames.setdefault(str(frame), frame) for frame in entry["frames"]]
    return pickle.dumps(dump, protocol=2)


def as_json(dump: dict) -> bytes:
    for entry in dump["entries"]:
        del entry["frames"]
    return json.dumps(dump, separators=(",", ":"), sort_keys=True).encode()


def write_dumps(folder: Path, size: int, culprit: int, encode: Callable[[dict], bytes]) -> None:
    folder.mkdir(parents=True)
    for rank in range(size):
        path = folder / f"rank_{rank}"
        if rank % TENSOR and rank != culprit:
            os.link(folder / f"rank_{rank - rank % TENSOR}", path)
        else:
            path.write_bytes(encode(document(rank, size, culprit)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tpa")
    parser.add_argument("--ranks", type=int, default=4096)
    parser.add_argument("--folder", type=Path, help="keeps the dumps there")
    args = parser.parse_args()
    culprit = args.ranks * 5 // 8 + 3
    print(f"{args.ranks} ranks; the limits are {MOST_SECONDS} s and {MOST_MIB} MiB\n")
    print("| Dumps | Elapsed | Processor time | Memory |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory(prefix="tpa-bench-") as scratch:
        for name, encode in ("pickled", as_pickle), ("JSON", as_json):
            folder, report = (args.folder or Path(scratch)) / name, Path(scratch, f"{name}.json")
            if not folder.exists():
                write_dumps(folder, args.ranks, culprit, encode)
            size = sum(path.stat().st_size for path in folder.iterdir())
            show(f"{size / 1e9:.1f} GB, {name}", [args.tpa, "analyze", str(folder), "-o", str(report)])
            blamed = [row["rank"] for row in json.loads(report.read_text())["tables"]["hang"] if row["cause"]]
            if blamed != [culprit]:
                sys.exit(f"the culprit is {culprit}, not {blamed}")


if __name__ == "__main__":
    main()
