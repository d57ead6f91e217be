"""Times ops with a cold cache, on a profiler trace's inputs, and prints that beside the time to beat.

Written by `tpa inspect`. It needs only PyTorch; see --help.
"""
from __future__ import annotations

import argparse
import functools
import importlib
import math
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

Record = dict[str, Any]

# Each case is an op, then the ops around it, which stand in where this device lacks the first.
# A time is the median of the trace's calls. With "part_kernels", it is a GEMM from the model's config.
CASES: dict[int, list[Record]] = {}

DTYPES = {
    "float": "float32", "double": "float64", "c10::Half": "float16", "c10::BFloat16": "bfloat16",
    "bool": "bool", "signed char": "int8", "unsigned char": "uint8", "short": "int16", "short int": "int16",
    "int": "int32", "long": "int64", "long int": "int64", "long long": "int64", "__int64": "int64",
    "unsigned short": "uint16", "short unsigned int": "uint16", "unsigned int": "uint32",
    "unsigned long": "uint64", "long unsigned int": "uint64",
    "c10::complex<float>": "complex64", "c10::complex<double>": "complex128",
    "c10::Float8_e4m3fn": "float8_e4m3fn", "c10::Float8_e4m3fnuz": "float8_e4m3fnuz",
    "c10::Float8_e5m2": "float8_e5m2", "c10::Float8_e5m2fnuz": "float8_e5m2fnuz",
    "c10::Float8_e8m0fnu": "float8_e8m0fnu", "c10::Float4_e2m1fn_x2": "float4_e2m1fn_x2",
}
PRECISIONS = {"fp64": "float64", "fp32": "float32", "tf32": "float32", "fp16": "float16", "bf16": "bfloat16"}
# The tensor of a copy that is on the host, when the copy's name has this direction.
HOST_SIDES = {("aten::copy_", "src"): "HtoD", ("aten::copy_", "self"): "DtoH",
              ("aten::to", "self"): "HtoD", ("aten::_to_copy", "self"): "HtoD"}
WARM_UP_CALLS = 3
FLUSH_BYTES = 512 << 20  # twice the largest cache of a GPU, the MI300's


@dataclass
class Rebuilt:
    run: Callable[[], Any]  # has run once
    assumed: list[str]
    is_same_work: bool = True


def dtype_name(record: Record) -> str | None:
    return DTYPES.get(str(record.get("type", "")).removeprefix("struct "))


def parse_value(text: str) -> Any:
    """A number, a flag or a list of them, as the profiler prints it; anything else stays text."""
    if text.startswith("[") and text.endswith("]"):
        return [parse_value(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    if text in ("True", "False"):
        return text == "True"
    for number in int, float:
        try:
            return number(text)
        except ValueError:
            continue
    return text


class Builder:
    """Makes the arguments of one call, and lists what it had to assume."""

    def __init__(self, call: Record, device: torch.device) -> None:
        self.call = call
        self.device = device
        self.assumed: list[str] = []

    def device_of(self, name: str, record: Record) -> torch.device:
        """A trace does not say where a tensor is, but a copy's name and a wrapped Python number show it."""
        host_side = HOST_SIDES.get((self.call["op"], name))
        is_copied = host_side is not None and host_side in self.call["kernel"]
        is_number = not record.get("shape") and dtype_name(record) in ("float64", "int64") and name == "other"
        return torch.device("cpu") if is_number or is_copied else self.device

    def tensor(self, name: str, record: Record, dtype: str) -> torch.Tensor:
        shape, strides = record.get("shape", []), record.get("strides")
        device, element = self.device_of(name, record), getattr(torch, dtype)
        if strides is None:
            if len(shape) > 1:
                self.assumed.append("contiguous tensors")
            strides = [math.prod(shape[axis + 1:]) for axis in range(len(shape))]
        length = 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides))
        if dtype.startswith(("float4", "float8_e8m0")):
            storage = torch.ones(length, dtype=torch.uint8, device=device).view(element)
        elif dtype.startswith("float8"):
            storage = torch.randn(length, dtype=torch.bfloat16, device=device).to(element)
        elif element.is_floating_point or element.is_complex:
            storage = torch.randn(length, dtype=element, device=device)
        elif dtype == "bool":
            storage = torch.rand(length, device=device) < 0.5
        else:
            storage = torch.zeros(length, dtype=element, device=device)  # an index of 0 is always in range
            if shape:
                self.assumed.append(f"zeros in {name}")
        if not shape and name == "other":
            storage.fill_(1)  # a lone number may be a divisor
        if storage.device.type == "cpu" and self.device.type == "cuda" and "Pinned" in self.call["kernel"]:
            storage = storage.pin_memory()
        return storage.as_strided(shape, strides).detach()

    def tensors(self, name: str, record: Record) -> list[torch.Tensor]:
        shapes = record.get("shape")
        if not shapes:
            raise ValueError(f"the trace has no shapes for the list '{name}'")
        dtype = PRECISIONS.get(self.call.get("precision", ""), "float32")
        self.assumed.append(f"{name} is {dtype}")
        strides = record.get("strides") or [None] * len(shapes)
        return [self.tensor(name, {"shape": shape, "strides": own}, dtype)
                for shape, own in zip(shapes, strides)]

    def unrecorded(self, parameter: Any, record: Record) -> Any:
        """The profiler leaves out None, devices and most text; older ones leave out every value."""
        kind = str(parameter.type)
        if kind in ("Device", "Optional[Device]"):
            return torch.device("cpu") if "DtoH" in self.call["kernel"] else self.device
        if "type" not in record and kind.startswith("Optional") and "str" not in kind:
            return None
        if "type" not in record and kind == "Tensor":
            return None
        if parameter.has_default_value():
            value = parameter.default_value
        elif kind.startswith("Optional"):
            value = None
        elif kind == "number":
            value = 1
        else:
            raise ValueError(f"the trace has no value for '{parameter.name}'")
        self.assumed.append(f"{parameter.name}={value}")
        return value

    def argument(self, parameter: Any, record: Record) -> Any:
        dtype = dtype_name(record)
        if dtype:
            return self.tensor(parameter.name, record, dtype)
        if record.get("type") == "TensorList":
            return self.tensors(parameter.name, record)
        if "value" not in record:
            return self.unrecorded(parameter, record)
        return str(record["value"]) if "str" in str(parameter.type) else parse_value(str(record["value"]))


def fits(parameter: Any, record: Record) -> bool:
    kind = re.sub(r"^Optional\[(.*)\]$", r"\1", str(parameter.type))
    recorded = str(record.get("type", ""))
    if dtype_name(record):
        return kind == "Tensor"
    if recorded == "TensorList":
        return kind == "List[Tensor]"
    if "List" in recorded:
        return kind.startswith("List") and kind != "List[Tensor]"
    if recorded:
        return kind != "Tensor" and not kind.startswith("List") and "shape" not in record
    return "shape" not in record


def overloads_for(call: Record) -> list[Any]:
    """The overloads that the inputs fit, the closest first. A newer PyTorch may have added parameters."""
    namespace, _, name = call["op"].partition("::")
    packet = getattr(getattr(torch.ops, namespace, None), name, None)
    if not isinstance(packet, torch._ops.OpOverloadPacket):
        raise LookupError("this PyTorch has no such op; --import loads the module that defines it")
    records, found = call["inputs"], []
    if any("shape" in record and "type" not in record for record in records):
        raise LookupError("the trace has shapes but no types")
    for overload in (getattr(packet, own) for own in packet.overloads()):
        parameters = overload._schema.arguments
        # The rest are TorchScript's built-ins, which no trace records, and ops that open files.
        is_kernel = torch._C._dispatch_has_kernel(overload.name())
        if (is_kernel and all(parameter.name != "filename" for parameter in parameters)
                and len(parameters) >= len(records) and all(map(fits, parameters, records))
                and all(parameter.has_default_value() for parameter in parameters[len(records):])):
            found.append(overload)
    if not found:
        raise LookupError("no overload of it takes the recorded inputs")
    return sorted(found, key=lambda overload: len(overload._schema.arguments))


def rebuild_op(call: Record, device: torch.device) -> Rebuilt:
    failures = []
    for overload in overloads_for(call):
        builder = Builder(call, device)
        try:
            pairs = list(zip(overload._schema.arguments, call["inputs"]))
            args = [builder.argument(*pair) for pair in pairs if not pair[0].kwarg_only]
            kwargs = {pair[0].name: builder.argument(*pair) for pair in pairs if pair[0].kwarg_only}
            run = functools.partial(overload, *args, **kwargs)
            run()
            return Rebuilt(run, list(dict.fromkeys(builder.assumed)))
        except (RuntimeError, ValueError, TypeError, IndexError) as failure:
            failures.append(failure)
    raise failures[0]


def fp8_type(device: torch.device) -> torch.dtype:
    is_rocm = device.type == "cuda" and torch.version.hip
    is_mi300 = is_rocm and torch.cuda.get_device_properties(device).gcnArchName.startswith("gfx94")
    return torch.float8_e4m3fnuz if is_mi300 else torch.float8_e4m3fn


def rebuild_gemm(call: Record, device: torch.device) -> Rebuilt:
    """A projection of the model, with its weights stored as a Linear stores them."""
    (m, k), (_, n) = (record["shape"] for record in call["inputs"])
    precision, stored = (record["type"] for record in call["inputs"])
    dtype = PRECISIONS.get(precision, "bfloat16")
    inputs, weights = (torch.randn(rows, k, dtype=getattr(torch, dtype), device=device) for rows in (m, n))
    gemm = Rebuilt(lambda: torch.mm(inputs, weights.T), ["the config's shapes", "no bias"])
    if stored == "fp8":
        inputs, weights = inputs.to(fp8_type(device)), weights.to(fp8_type(device))
        scale = torch.ones((), device=device)
        gemm.run = lambda: torch._scaled_mm(inputs, weights.T, scale_a=scale, scale_b=scale,
                                            out_dtype=torch.bfloat16)
        gemm.assumed.append("one scale for each tensor")
    elif stored not in PRECISIONS:
        gemm.assumed.append(f"{dtype} in place of {stored} weights, so the times do not compare")
        gemm.is_same_work = False
    if call["part_kernels"] > 1:
        gemm.assumed.append(f"one GEMM for the {call['part_kernels']} kernels that the trace's time sums")
    gemm.run()
    return gemm


@functools.cache
def flush_buffer(device: torch.device) -> torch.Tensor:
    """Its type is rare, so that its kernel is no op's, and its rows are short, so that there is only one."""
    return torch.ones(FLUSH_BYTES // 2, dtype=torch.int16, device=device).view(-1, 4096)


def flush_cache(device: torch.device) -> None:
    """Reads, as writing would leave dirty lines for the timed call to write back."""
    flush_buffer(device).amax(dim=1)


def host_time_us(run: Callable[[], Any], prepare: Callable[[], None], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        prepare()
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def gpu_events(calls: list[Callable[[], Any]]) -> list[Any]:
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for call in calls:
            call()
        torch.cuda.synchronize()
    return [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]


def gpu_time_us(run: Callable[[], Any], prepare: Callable[[], None], repeats: int) -> float:
    """The sum of a call's kernel times, as in the trace. A timer would count its launches too."""
    prepare()  # the first call also fills the buffer
    untimed = {event.name for event in gpu_events([prepare] * repeats)}
    events = [event for event in gpu_events([prepare, run] * repeats) if event.name not in untimed]
    if not events:
        raise RuntimeError("the profiler saw no GPU work")
    return sum(event.time_range.elapsed_us() for event in events) / repeats


def say(text: str) -> None:
    """Names from the trace must not drive the terminal."""
    print("".join(letter if letter.isprintable() else "?" for letter in text), flush=True)


def describe(call: Record) -> str:
    tensors = [f"{record['type'] if 'part_kernels' in call else dtype_name(record) or ''}"
               f"{record.get('shape', [])}"
               for record in call["inputs"] if "shape" in record or dtype_name(record)]
    return " ".join([call["op"], *(tensor.replace(" ", "") for tensor in tensors)])


def describe_attainable(call: Record) -> str:
    if "attainable_us" not in call:
        return ""
    estimate = f"the {call['attainable_us']:,.1f} us estimated as attainable on its GPU"
    return f", then {estimate}" if call["attainable_us"] < call["gpu_us"] else f", which is within {estimate}"


def measure(call: Record, device: torch.device, repeats: int, is_warm: bool) -> None:
    traced_on = "GPU" if "gpu_us" in call else "host"
    traced = call.get("gpu_us", call.get("cpu_us"))
    say(f"    to beat: {traced:,.1f} us of {traced_on} time in the trace{describe_attainable(call)}")
    torch.backends.cuda.matmul.allow_tf32 = call.get("precision") == "tf32"
    torch.backends.cudnn.allow_tf32 = call.get("precision") != "fp32"
    rebuilt = (rebuild_gemm if "part_kernels" in call else rebuild_op)(call, device)
    for _ in range(min(WARM_UP_CALLS, repeats - 1)):
        rebuilt.run()
    timed_on = "GPU" if device.type == "cuda" and traced_on == "GPU" else "host"
    timer, cache = (gpu_time_us, device) if timed_on == "GPU" else (host_time_us, torch.device("cpu"))
    here = timer(rebuilt.run, lambda: None if is_warm else flush_cache(cache), repeats)
    compares = traced and timed_on == traced_on and rebuilt.is_same_work
    ratio = f", {here / traced:.2f} times the trace's" if compares else ""
    say(f"    here: {here:,.1f} us of {timed_on} time{ratio}")
    if rebuilt.assumed:
        say(f"    not in the trace, so assumed: {', '.join(rebuilt.assumed)}")


def run_case(number: int, case: list[Record], device: torch.device, repeats: int, is_warm: bool) -> bool:
    for call in case:
        say(f"{number}. {describe(call)}" if call is case[0] else f"  the op around it: {describe(call)}")
        try:
            measure(call, device, repeats, is_warm)
            return True
        except (RuntimeError, ValueError, TypeError, LookupError, AttributeError) as failure:
            say("    did not run: " + re.split(r"\n|\. ", str(failure).strip())[0])
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    has_gpu = torch.cuda.is_available() and any("gpu_us" in case[0] for case in CASES.values())
    parser.add_argument("--device", default="cuda" if has_gpu else "cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--repeats", type=int, default=20, help="timed calls of each case")
    parser.add_argument("--warm", action="store_true", help="do not flush the cache before each call")
    parser.add_argument("--case", type=int, action="append", choices=list(CASES), help="only this case")
    parser.add_argument("--import", dest="modules", action="append", default=[], metavar="MODULE",
                        help="a module that defines the op, such as vllm._C")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    for module in options.modules:
        importlib.import_module(module)
    device = torch.device(options.device)
    if device.type not in ("cpu", "cuda"):
        parser.error("--device must be cpu or cuda, which is also ROCm's name")
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    torch.manual_seed(0)
    device_name = torch.cuda.get_device_name() if device.type == "cuda" else "the CPU"
    say(f"PyTorch {torch.__version__} on {device_name}, with a {'warm' if options.warm else 'cold'} cache")
    ran = [run_case(number, CASES[number], device, options.repeats, options.warm)
           for number in options.case or CASES]
    return 0 if all(ran) else 1


if __name__ == "__main__":
    sys.exit(main())
