#!/usr/bin/env python3
"""Times tpa's full report on a large Nsight Systems export beside `nsys stats -r cuda_gpu_sum`.

The export that is given is repeated, with later times and ids, up to the size that is asked for. The two
tools must agree on the GPU time. conda-forge's nsight-compute holds an nsys that needs no GPU.
"""
import argparse
import csv
import json
import math
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bench import describe_machine, measure_in_rounds

REPEATED = ("CUPTI_ACTIVITY_KIND_", "NVTX_EVENTS", "OSRT_API")
CORRELATED = "CUPTI_ACTIVITY_KIND_RUNTIME"
PAUSE_NS = 1_000_000


def repeat_rows(database: sqlite3.Connection, copies: int) -> None:
    tables = [name for name, in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
              if name.startswith(REPEATED)]
    period, id_step = database.execute(
        f"SELECT max(end) + {PAUSE_NS}, max(correlationId) FROM {CORRELATED}").fetchone()
    steps = {"start": period, "end": period, "correlationId": id_step}
    for table in tables:
        columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
        cells = ", ".join(f'"{name}" + {steps[name]} * :copy' if name in steps else f'"{name}"'
                          for name in columns)
        (last,) = database.execute(f"SELECT max(rowid) FROM {table}").fetchone()
        database.executemany(f"INSERT INTO {table} SELECT {cells} FROM {table} WHERE rowid <= :last",
                             [{"copy": copy, "last": last} for copy in range(1, copies)])
    database.commit()


def scale(source: Path, target: Path, size: float) -> Path:
    """A trial with one more copy shows how many are needed."""
    def write(copies: int) -> None:
        shutil.copyfile(source, target)
        with closing(sqlite3.connect(target)) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            repeat_rows(database, copies)

    write(2)
    write(math.ceil(size / (target.stat().st_size - source.stat().st_size)))
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tpa", help="the binary")
    parser.add_argument("export", type=Path, help="a .sqlite file from nsys export, without whole graphs")
    parser.add_argument("--nsys", default="nsys", help="its path")
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3, help="of each quick command; the fastest counts")
    args = parser.parse_args()
    if not (shutil.which(args.nsys) and shutil.which("time")):
        sys.exit("This needs nsys, and GNU time.")

    with tempfile.TemporaryDirectory(prefix="tpa-bench-") as name:
        folder = Path(name)
        export = scale(args.export, folder / "large.sqlite", args.gigabytes * 1e9)
        ours = [args.tpa, "analyze", export, "-o", folder / "report.json"]
        theirs = [args.nsys, "stats", "-r", "cuda_gpu_sum", "--format", "csv", "--force-overwrite", "true",
                  "--output", folder / "stats", export]
        tools = {"`tpa analyze`, every table, to JSON": ours, "`nsys stats -r cuda_gpu_sum`": theirs}
        commands = {tool: list(map(str, command)) for tool, command in tools.items()}
        costs, failures = measure_in_rounds(commands, args.runs)
        for tool, failure in failures.items():
            sys.exit(f"{tool} failed: {failure}")
        print("| Tool | Seconds | Peak MiB |\n|---|---:|---:|")
        for tool, cost in costs.items():
            print(f"| {tool} | {cost.seconds:.1f} | {cost.peak_mib:.0f} |", flush=True)

        summary = json.loads((folder / "report.json").read_text())["summary"]
        with (folder / "stats_cuda_gpu_sum.csv").open() as file:
            nsys_ns = sum(int(row["Total Time (ns)"]) for row in csv.DictReader(file))
        print(f"\n{export.stat().st_size / 1e9:.2f} GB, {summary['gpu_event_count']:,} GPU events.",
              describe_machine(args.tpa, None))
    if round(summary["gpu_time_us"] * 1000) != nsys_ns:
        sys.exit(f"The GPU times differ: {summary['gpu_time_us']} us against {nsys_ns} ns.")


if __name__ == "__main__":
    main()
