"""Builds Kineto traces by simulating a host that feeds GPU streams. Times are in microseconds.

    trace = Trace(HIP)
    with trace.step(1), trace.module("Linear_0"), trace.op("aten::mm", tensor(8, 4), tensor(4, 2)):
        kernel = trace.launch(GEMM, 100)
    trace.sync_device()

Each method returns the event that it added, so a test knows every time by construction.
"""
import gzip
import itertools
import json
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

START = 1_000_000
BASE_NANOSECONDS = 1_767_189_312_000_000_000
MARGIN = 1  # of host time just inside each end of a span, so that nesting is never ambiguous
CALL = 4  # an API call that does not block
LATENCY = 6  # from the start of a launch to its work, on an idle stream
GAP = 1  # between two queued events of a stream
WAKE = 2  # from the end of the awaited work to the end of the call

GEMM = "tile_gemm_kernel"
CONV = "tile_conv_kernel"
ATTENTION = "flash_fwd_kernel"
NORM = "rms_norm_kernel"
ELEMENTWISE = "vectorized_elementwise_kernel"


class Vendor(NamedTuple):
    prefix: str
    stream: int
    blocking_copy: str
    collective_kernel: str
    writes_sync_records: bool
    names_kernels_in_launches: bool
    device: dict


CUDA = Vendor("cuda", 7, "cudaMemcpy", "ncclDevKernel_{}_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
              True, False,
              {"name": "NVIDIA H100 80GB HBM3", "totalGlobalMem": 84929347584, "computeMajor": 9,
               "computeMinor": 0, "maxThreadsPerMultiprocessor": 2048, "warpSize": 32, "numSms": 132})
CUDA_WITHOUT_RECORDS = CUDA._replace(writes_sync_records=False)
HIP = Vendor("hip", 0, "hipMemcpyWithStream", "rccl_main_kernel(ncclDevComm*, unsigned long, ncclWork*)",
             False, True,
             {"name": "AMD Instinct MI300X", "totalGlobalMem": 206141652992, "computeMajor": 9,
              "computeMinor": 4, "maxThreadsPerMultiprocessor": 2048, "warpSize": 64, "numSms": 304})


class Input(NamedTuple):
    dims: list
    type: str
    value: str = ""


ABSENT = Input([], "")


def tensor(*dims, dtype="c10::BFloat16"):
    return Input(list(dims), dtype)


def scalar(value):
    return Input([], "ScalarList" if isinstance(value, list) else "Scalar", str(value))


def end(event):
    return round(event["ts"] + event["dur"], 3)


class Trace:
    def __init__(self, vendor=CUDA, rank=None, world_size=1, device=0, start=START):
        self.vendor, self.device, self.world_size = vendor, device, world_size
        self.now = start
        self.pid = self.tid = 4100 + (rank or 0)
        self.events = []
        self.header = {"schemaVersion": 1, "deviceProperties": [{"id": device} | vendor.device],
                       "baseTimeNanoseconds": BASE_NANOSECONDS}
        if rank is not None:
            self.header["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": world_size}
        self.stream_ends = {}
        self.correlations, self.external_ids, self.sequences = (itertools.count(n) for n in (5001, 1, 1))
        self.open_ops = []

    def add(self, category, name, ts, dur, args=None, **fields):
        """A complete event at any time, on the current thread unless `pid` or `tid` says otherwise."""
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": self.pid, "tid": self.tid,
                            "ts": round(ts, 3), "dur": round(dur, 3), "args": args or {}} | fields)
        return self.events[-1]

    def flow(self, category, identifier, source, target):
        for phase, event in ("s", source), ("f", target):
            if event:
                self.events.append({"ph": phase, "id": identifier, "cat": category, "name": category}
                                   | {key: event[key] for key in ("pid", "tid", "ts")}
                                   | ({"bp": "e"} if phase == "f" else {}))

    def spend(self, duration):
        self.now = round(self.now + duration, 3)

    @contextmanager
    def span(self, category, name, args=None):
        event = self.add(category, name, self.now, 0, args)
        self.spend(MARGIN)
        yield event
        self.spend(MARGIN)
        event["dur"] = round(self.now - event["ts"], 3)

    def annotation(self, name):
        return self.span("user_annotation", name)

    def step(self, number):
        return self.annotation(f"ProfilerStep#{number}")

    def frame(self, name):
        return self.span("python_function", name)

    def module(self, name):
        return self.frame(f"nn.Module: {name}")

    @contextmanager
    def op(self, name, *inputs, args=None):
        args = {"External id": next(self.external_ids)} | (args or {})
        if inputs:
            args |= {"Concrete Inputs": [i.value for i in inputs], "Input type": [i.type for i in inputs],
                     "Input Dims": [i.dims for i in inputs]}
        self.open_ops.append(args["External id"])
        with self.span("cpu_op", name, args) as event:
            yield event
        self.open_ops.pop()

    @contextmanager
    def thread(self, tid):
        """Another thread runs while this one waits."""
        previous, self.tid = self.tid, tid
        yield
        self.tid = previous

    def autograd_thread(self):
        return self.thread(self.pid + 1000)

    @contextmanager
    def backward(self, forward, name, flow=True, sequence=True):
        """The autograd node of the op `forward`, joined to it by a flow, a sequence number or both."""
        number, args = next(self.sequences), {}
        if sequence:
            forward["args"] |= {"Sequence number": number, "Fwd thread id": 0}
            args = {"Sequence number": number, "Fwd thread id": 1}
        with self.op(f"autograd::engine::evaluate_function: {name}", args=args):
            with self.op(name, args=args) as node:
                if flow:
                    self.flow("fwdbwd", number, forward, node)
                yield node

    def call(self, name, duration=CALL, args=None):
        """An API call, named without the vendor's prefix."""
        ids = {"External id": self.open_ops[-1]} if self.open_ops else {}
        event = self.add("cuda_runtime", self.vendor.prefix + name.removeprefix(self.vendor.prefix), self.now,
                         duration, ids | {"correlation": next(self.correlations)} | (args or {}))
        self.spend(duration)
        return event

    def stream_or_default(self, stream):
        return self.vendor.stream if stream is None else stream

    def enqueue(self, call, category, name, duration, stream=None, not_before=0, args=None):
        stream = self.stream_or_default(stream)
        start = max(call["ts"] + LATENCY, self.stream_ends.get(stream, 0) + GAP, not_before)
        ids = {key: value for key, value in call["args"].items() if key in ("External id", "correlation")}
        args = ids | {"device": self.device, "stream": stream} | (args or {})
        event = self.add(category, name, start, duration, args, pid=self.device, tid=stream)
        self.stream_ends[stream] = end(event)
        omits_start = call["name"] == "hipGraphLaunch"
        self.flow("ac2g", ids["correlation"], None if omits_start else call, event)
        return event

    def launch_call(self, kernel, duration=CALL):
        names = {"kernel": kernel} if self.vendor.names_kernels_in_launches else {}
        return self.call("LaunchKernel", duration, names)

    def launch(self, kernel, duration, call_duration=CALL, **options):
        return self.enqueue(self.launch_call(kernel, call_duration), "kernel", kernel, duration, **options)

    def run_op(self, name, kernel, duration, *inputs, **options):
        """An op that launches one kernel. Returns the kernel."""
        with self.op(name, *inputs):
            return self.launch(kernel, duration, **options)

    def replay(self, kernels):
        """A graph launch of (name, duration) pairs."""
        call = self.call("GraphLaunch")
        return [self.enqueue(call, "kernel", name, duration) for name, duration in kernels]

    @contextmanager
    def capturing(self):
        """Inside, use launch_call: a captured launch runs nothing."""
        self.call("StreamBeginCapture")
        yield
        self.call("StreamEndCapture")

    def copy(self, kind, size, duration, stream=None, blocking=False):
        """`kind` is such as "HtoD (Pinned -> Device)"."""
        call = self.call(self.vendor.blocking_copy if blocking else "MemcpyAsync")
        args = {"bytes": size, "memory bandwidth (GB/s)": round(size / duration / 1e3, 6)}
        event = self.enqueue(call, "gpu_memcpy", f"Memcpy {kind}", duration, stream, args=args)
        if blocking or "Pageable" in kind:
            self.block(call, end(event))
        return event

    def memset(self, size, duration):
        call = self.call("MemsetAsync")
        return self.enqueue(call, "gpu_memset", "Memset (Device)", duration, args={"bytes": size})

    def collective(self, name, elements, duration, group="0", with_args=True, **options):
        """`name` is NCCL's, such as "AllReduce". Elements take two bytes."""
        args = {"Collective name": name.lower(), "dtype": "BFloat16", "In msg nelems": elements,
                "Out msg nelems": elements, "Group size": self.world_size, "Process Group Name": group}
        args = args if with_args else {}
        with self.op("record_param_comms", args=args):
            return self.launch(self.vendor.collective_kernel.format(name), duration, args=args, **options)

    def block(self, call, until):
        self.now = max(self.now, round(until + WAKE, 3))
        call["dur"] = round(self.now - call["ts"], 3)

    def note_sync(self, call, kind, stream, marker=None):
        if not self.vendor.writes_sync_records:
            return
        args = {"cuda_sync_kind": kind, "device": self.device, "stream": stream,
                "correlation": call["args"]["correlation"]}
        if marker:
            args |= {"wait_on_stream": marker["stream"], "wait_on_cuda_event_record_corr_id": marker["id"]}
        self.add("cuda_sync", kind, call["ts"] + 0.5, call["dur"] - 1, args, pid=self.device, tid=stream)

    def sync(self, name, until, kind, stream=-1, marker=None):
        call = self.call(name)
        self.block(call, until)
        self.note_sync(call, kind, stream, marker)
        return call

    def sync_device(self):
        return self.sync("DeviceSynchronize", max(self.stream_ends.values(), default=0), "Context Sync")

    def sync_stream(self, stream=None):
        stream = self.stream_or_default(stream)
        return self.sync("StreamSynchronize", self.stream_ends.get(stream, 0), "Stream Sync", stream)

    def record_event(self, stream=None):
        """Returns a marker for sync_event and wait_event."""
        stream = self.stream_or_default(stream)
        return {"id": self.call("EventRecord")["args"]["correlation"], "stream": stream,
                "time": self.stream_ends.get(stream, 0)}

    def sync_event(self, marker):
        return self.sync("EventSynchronize", marker["time"], "Event Sync", marker=marker)

    def wait_event(self, marker, stream=None):
        stream = self.stream_or_default(stream)
        self.note_sync(self.call("StreamWaitEvent"), "Stream Wait Event", stream, marker)
        self.stream_ends[stream] = max(self.stream_ends.get(stream, 0), marker["time"])

    def item(self):
        """Tensor.item(): the host waits for the stream."""
        with self.op("aten::item"), self.op("aten::_local_scalar_dense"):
            self.copy("DtoH (Device -> Pinned)", 4, 2)
            return self.sync_stream()

    def memory(self, change, total, address, on_gpu=True):
        args = {"Device Type": int(on_gpu), "Device Id": self.device if on_gpu else -1, "Addr": address,
                "Bytes": change, "Total Allocated": total, "Total Reserved": -(-total >> 30) << 30}
        self.events.append({"ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]",
                            "pid": self.pid, "tid": self.tid, "ts": self.now, "args": args})

    def find(self, category):
        return [event for event in self.events if event.get("cat") == category]

    def document(self):
        return self.header | {"traceEvents": self.events}

    def encode(self):
        events = ",\n".join(map(json.dumps, self.events))
        return (json.dumps(self.header | {"traceEvents": []})[:-2] + f"\n{events}\n]}}\n").encode()

    def save(self, path):
        path, data = Path(path), self.encode()
        path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
        return path
