#!/usr/bin/env python3
"""Times tpa beside other readers of the same traces, and prints a Markdown table.

The floor is the time that `igzip -t` needs just to inflate a trace, or for a plain one that `cat` needs
to read it. Without traces, the example is scaled up in three forms.
"""
import argparse
import gzip
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Optional

EXAMPLE = Path(__file__).resolve().parents[2] / "data" / "example.json.gz"
SHIFTED = re.compile(r'("(?:ts|id|correlation|External id|Sequence number)": ?)([1-9]\d*)')
SLOW_SECONDS = 20  # a run this long varies too little to be worth repeating
JSON_LOAD = """
import gzip, json, sys
with (gzip.open if sys.argv[2] == "gzip" else open)(sys.argv[1], "rb") as file:
    print(sum(e["dur"] for e in json.load(file)["traceEvents"] if e.get("cat") == "kernel"))
"""
TPA_QUERY = "SELECT name, sum(time_us) FROM gpu_events GROUP BY name"
DUCKDB_QUERY = """
SELECT name, sum(dur) FROM (
    SELECT unnest(traceEvents, recursive := true)
    FROM read_json('{path}', maximum_object_size = {size}, format = 'unstructured',
                   columns = {{traceEvents: 'STRUCT(cat VARCHAR, name VARCHAR, dur DOUBLE)[]'}}))
WHERE cat = 'kernel' GROUP BY name
"""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


class Failure(Exception):
    pass


def run_once(command: list[str]) -> Cost:
    # GNU time, because a child of this script would start out with this script's peak.
    started = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE)
    seconds = time.perf_counter() - started
    *messages, kib = done.stderr.decode(errors="replace").splitlines()
    if done.returncode:
        raise Failure(messages[0][:200])
    return Cost(seconds, int(kib) / 1024)


def is_gzip(trace: Path) -> bool:
    with trace.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def json_size(trace: Path) -> int:
    """Also brings the file into the page cache."""
    with gzip.open(trace) if is_gzip(trace) else trace.open("rb") as file:
        return sum(len(block) for block in iter(lambda: file.read(1 << 20), b""))


def memory_size() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def commands(tpa: str, duckdb: Optional[str], trace: Path, size: int, scratch: Path) -> dict[str, list[str]]:
    """The floor comes first."""
    path, packed = str(trace), is_gzip(trace)
    found = {"`igzip -t`": ["igzip", "-t", path]} if packed else {"`cat`": ["cat", path]}
    found["`tpa analyze` to xlsx"] = [tpa, "analyze", path, "-o", str(scratch / "report.xlsx")]
    found["`tpa analyze`, every event to xlsx"] = [tpa, "analyze", path, "--table", "events",
                                                   "-o", str(scratch / "events.xlsx")]
    found["`tpa diff` with itself"] = [tpa, "diff", path, path]
    found["`tpa augment`"] = [tpa, "augment", path, "-o", str(scratch / ("out.json" + ".gz" * packed))]
    found["`tpa query`, time by kernel"] = [tpa, "query", path, TPA_QUERY]
    found["`tpa slice`, one step"] = [tpa, "slice", path, "--step", "typical",
                                      "-o", str(scratch / "step.json.gz")]
    if packed:
        found["`gzip -t`"] = ["gzip", "-t", path]
    if fits_in_memory(size):
        found["Python `json.load`, one sum"] = [sys.executable, "-c", JSON_LOAD, path, "gzip" * packed]
    if fits_in_memory(size) and duckdb:
        query = DUCKDB_QUERY.format(path=path.replace("'", "''"), size=size + 1)
        found["DuckDB, time by kernel"] = [duckdb, "-c", query]
    return found


def fits_in_memory(size: int) -> bool:
    """For the tools that hold the whole document."""
    return 8 * size < memory_size()


def find_duckdb() -> Optional[str]:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tpa-bench-duckdb"
    search_path = os.pathsep.join([os.environ["PATH"], str(folder / "bin")])
    if not shutil.which("duckdb", path=search_path) and shutil.which("micromamba"):
        print(f"Installing DuckDB from conda-forge into {folder}", file=sys.stderr)
        subprocess.run(["micromamba", "create", "-qy", "-p", str(folder), "-c", "conda-forge", "duckdb-cli"],
                       stdout=sys.stderr)
    return shutil.which("duckdb", path=search_path)


def scale_example(target: Path, size: float, indent: Optional[int]) -> Path:
    """Repeats the example's events with later times and ids."""
    document = json.loads(gzip.decompress(EXAMPLE.read_bytes()))
    events = document.pop("traceEvents")
    spans = [event for event in events if event["ph"] == "X"]
    period = int(max(e["ts"] + e["dur"] for e in spans) - min(e["ts"] for e in spans)) + 100
    text = json.dumps(events, indent=indent, separators=(",", ": " if indent else ":"))[1:-1]
    parts = SHIFTED.split(text)
    numbers = [int(number) for number in parts[2::3]]
    is_time = [key.startswith('"ts"') for key in parts[1::3]]
    id_step = 1 + max(number for number, timed in zip(numbers, is_time) if not timed)
    steps = [period if timed else id_step for timed in is_time]
    with gzip.open(target, "wb", 6) if target.suffix == ".gz" else target.open("wb") as file:
        file.write(json.dumps(document)[:-1].encode() + b', "traceEvents": [')
        for copy in range(max(1, round(size / len(text)))):
            parts[2::3] = [str(number + copy * step) for number, step in zip(numbers, steps)]
            file.write(("," * (copy > 0) + "".join(parts)).encode())
        file.write(b"]}")
    return target


def describe_machine(tpa: str, duckdb: Optional[str]) -> str:
    def version(program: str) -> str:
        return subprocess.check_output([program, "--version"], text=True).strip()

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"{memory_size() / 2**30:.0f} GiB; {version(tpa)}, Python {platform.python_version()}"
            + (f", DuckDB {version(duckdb).split()[0]}." if duckdb else "."))


def measure_in_rounds(tools: dict[str, list[str]], runs: int) -> tuple[dict[str, Cost], dict[str, Failure]]:
    """Every tool runs once a round, so that a spell in which the machine is slow meets them all."""
    costs: dict[str, Cost] = {}
    failures: dict[str, Failure] = {}
    for _ in range(runs):
        for tool, command in tools.items():
            if tool in failures or (tool in costs and costs[tool].seconds >= SLOW_SECONDS):
                continue
            try:
                cost = run_once(command)
            except Failure as failure:
                failures[tool] = failure
                continue
            best = costs.get(tool, cost)
            costs[tool] = Cost(min(best.seconds, cost.seconds), max(best.peak_mib, cost.peak_mib))
    return costs, failures


def print_rows(trace: Path, size: int, tools: dict[str, list[str]], runs: int) -> list[str]:
    """Returns a note for each tool that failed."""
    costs, failures = measure_in_rounds(tools, runs)
    label, floor = f"{trace.name}, {size / 1e9:.2f} GB", costs.get(next(iter(tools)))
    for number, tool in enumerate(tools):
        cells = "failed | |"
        if tool not in failures:
            ratio = f"{costs[tool].seconds / floor.seconds:.2f}" if floor else ""
            cells = f"{costs[tool].seconds:.2f} | {ratio} | {costs[tool].peak_mib:.0f}"
        print(f"| {'' if number else label} | {tool} | {cells} |", flush=True)
    return [f"{tool} failed on {trace.name}: {failure}" for tool, failure in failures.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tpa", help="the binary")
    parser.add_argument("traces", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=5, help="of each quick command; the fastest counts")
    parser.add_argument("--gigabytes", type=float, default=1, help="of JSON in each scaled example")
    parser.add_argument("--tpa-only", action="store_true", help="only tpa and the floor")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the floor and the rows with TEXT")
    args = parser.parse_args()
    if not (shutil.which("igzip") and shutil.which("time")):
        sys.exit("This needs igzip and GNU time: on Debian, the packages isal and time.")
    duckdb = None if args.tpa_only else find_duckdb()
    notes = [describe_machine(args.tpa, duckdb),
             f"The fastest of {args.runs} runs; a command that takes over {SLOW_SECONDS} s runs once."]
    if not duckdb and not args.tpa_only:
        notes.append("DuckDB was passed over: it is not installed, and micromamba could not supply it.")

    with tempfile.TemporaryDirectory(prefix="tpa-bench-") as folder:
        scratch, failures = Path(folder), []
        forms = ("pretty.json.gz", 2), ("minified.json.gz", None), ("plain.json", 2)
        traces = args.traces or [scale_example(scratch / name, args.gigabytes * 1e9, indent)
                                 for name, indent in forms]
        print("| Trace | Tool | Seconds | Times the floor | Peak MiB |\n|---|---|---:|---:|---:|")
        for trace in traces:
            size = json_size(trace)
            tools = commands(args.tpa, duckdb, trace, size, scratch)
            if args.tpa_only:
                tools = {tool: command for number, (tool, command) in enumerate(tools.items())
                         if number == 0 or command[0].startswith(args.tpa)}
            elif not fits_in_memory(size):
                notes.append(f"Python and DuckDB were passed over on {trace.name}: they hold all of it.")
            floor = next(iter(tools))
            tools = {tool: command for tool, command in tools.items() if tool == floor or args.only in tool}
            failures += print_rows(trace, size, tools, args.runs)
    print("", *notes, *failures, sep="\n")
    sys.exit(any(failure.startswith("`tpa") for failure in failures))


if __name__ == "__main__":
    main()
