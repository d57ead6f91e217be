"""Counts one process's steps, and takes it through the warm-up, the light pass and the detailed one."""
from __future__ import annotations

import os
import sys
import threading
import time
import warnings
import weakref
from collections import deque
from typing import Any, Callable, Literal

import torch

import tpa_files
import tpa_model

SKIP = int(os.environ["TPA_RECORD_SKIP"])
STEPS = int(os.environ["TPA_RECORD_STEPS"])
# It takes two to show which shapes vary. More than five add only bulk, most of it stacks.
DETAILED_STEPS = min(max(STEPS, 2), 5)
MOST_CALLS = 10000  # that are remembered: a program may go on calling its model, and never step

# Each is a count of finished steps. A profiler warms up during the step before its pass.
CLOCK_START = SKIP // 2
LIGHT_START = max(SKIP, 1)
LIGHT_END = LIGHT_START + STEPS
DETAILED_START = LIGHT_END + 1
DETAILED_END = DETAILED_START + DETAILED_STEPS

StepSource = Literal["model", "awaited", "optimizer"]  # awaited: the optimizer has yet to step


def settled_time() -> float:
    """The time, in microseconds, once the GPU has caught up with the host."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() * 1e6


class Pass:
    """One profiler, from its warm-up to its file. Only the thread that made it may use it."""

    def __init__(self, is_detailed: bool, with_shapes: bool) -> None:
        activities = [torch.profiler.ProfilerActivity.CPU]
        if torch.cuda.is_initialized():
            activities.append(torch.profiler.ProfilerActivity.CUDA)
        if hasattr(torch, "xpu") and torch.xpu.is_initialized():
            activities.append(torch.profiler.ProfilerActivity.XPU)
        self.is_detailed, self.thread = is_detailed, threading.get_ident()
        # Stacks would displace a Python profiler that the program runs.
        self.profiler = torch.profiler.profile(
            activities=activities, record_shapes=with_shapes, profile_memory=is_detailed,
            with_stack=is_detailed and sys.getprofile() is None)
        self.marker: torch.profiler.record_function | None = None
        self.step_count, self.began = 0, 0.0

    def begin_step(self, number: int) -> None:
        if self.marker:
            self.end_step()
        else:
            settled_time()
            self.profiler.start_trace()
            self.began = time.perf_counter() * 1e6
        self.marker = torch.profiler.record_function(f"ProfilerStep#{number}")
        self.marker.__enter__()

    def end_step(self) -> None:
        assert self.marker
        self.marker.__exit__(None, None, None)
        self.step_count += 1

    def stop(self, is_step_finished: bool) -> float:
        """Returns the time that the pass took."""
        if self.marker:
            self.end_step()
            self.step_count -= not is_step_finished
        else:
            self.profiler.start_trace()
        try:
            return settled_time() - self.began
        finally:
            self.profiler.stop_trace()


class Recorder:
    def __init__(self, leave_note: Callable[[str, str], None]) -> None:
        self.leave_note = leave_note
        self.running: Pass | None = None
        self.name = ""
        self.is_preparing = False  # tells our profiler from the program's
        self.restart("model")

    def restart(self, step_source: StepSource) -> None:
        """Forgets the steps so far. What is written stays until the new steps replace it."""
        self.abandon()
        self.step_source, self.step_count = step_source, 0
        self.is_done = self.is_whole = False
        self.model: Callable[[], torch.nn.Module | None] = lambda: None  # weak: the program may free it
        self.others: weakref.WeakValueDictionary[int, torch.nn.Module] = weakref.WeakValueDictionary()
        self.calls: deque[tpa_model.Call] = deque(maxlen=MOST_CALLS)
        self.clock_began: float | None = None
        self.facts: dict[str, Any] = {}

    def note(self, text: str) -> None:
        """What to tell the user if the process ends now."""
        self.leave_note(f"{os.uname().nodename}.{os.getpid()}", text)

    def abandon(self) -> None:
        running, self.running = self.running, None
        if running:
            running.stop(False)

    def is_own_thread(self) -> bool:
        return not self.running or self.running.thread == threading.get_ident()

    def count_step(self) -> None:
        self.step_count += 1
        count = self.step_count
        if count == 1:
            self.note(f"the program ended during the {LIGHT_START} steps of warm-up: lower --skip")
        if count == max(CLOCK_START, 1):
            self.clock_began = settled_time()
            self.others.clear()
        if count == max(LIGHT_START - 1, 1):
            self.end_warm_up()
        if count == LIGHT_START:
            self.calls.clear()
        if count in (LIGHT_END, DETAILED_END):
            self.write_pass(True)
        if count == LIGHT_END:
            self.note("the program was ended during the second pass, so stacks and memory are missing")
            self.prepare(Pass(is_detailed=True, with_shapes=True))
        elif count == DETAILED_END:
            self.is_done = self.is_whole = True
            self.note("")
        elif self.running and count >= LIGHT_START:
            self.running.begin_step(count)

    def end_warm_up(self) -> None:
        timed = self.step_count - max(CLOCK_START, 1)
        if timed and self.clock_began is not None:
            self.facts["unprofiled_step_us"] = (settled_time() - self.clock_began) / timed
        self.describe_model()  # it may be gone by the time that the program exits
        self.note("the program was ended before the first pass was written: lower --skip or --steps")
        # Shapes that change from step to step cannot be taken from another pass.
        self.prepare(Pass(is_detailed=False, with_shapes=len({call.shapes for call in self.calls}) > 1))

    def prepare(self, coming: Pass) -> None:
        if torch.autograd._profiler_enabled():
            raise RuntimeError("another profiler is running")
        self.is_preparing = True
        try:
            coming.profiler.prepare_trace()
        finally:
            self.is_preparing = False
        self.running = coming

    def describe_model(self) -> None:
        model = self.model()
        if model is not None:
            self.facts.update(tpa_model.describe_model(tpa_model.whole_model(model, [*self.others.values()]),
                                                       [*self.calls], self.step_source == "optimizer"))

    def write_pass(self, is_step_finished: bool) -> None:
        ended, self.running = self.running, None
        assert ended
        elapsed = ended.stop(is_step_finished)
        if not ended.step_count:
            return
        if not ended.is_detailed:
            self.name = self.name or f"{tpa_files.process_name()}.json.gz"
            tpa_files.remove(f"detail/{self.name}")
            self.facts.update(steps_are=self.step_source, name=self.name, id=os.urandom(8).hex())
            if is_step_finished:
                self.facts["profiled_step_us"] = elapsed / ended.step_count
            self.describe_model()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tpa_files.write_trace(ended.profiler, f"detail/{self.name}" if ended.is_detailed else self.name,
                                  {**self.facts, "pass": "detailed" if ended.is_detailed else "light"},
                                  None if is_step_finished or not ended.marker else ended.marker.name)

    def end_early(self, reason: str) -> None:
        """Keeps the finished steps of the pass that is running."""
        if self.is_done or not self.step_count or not self.is_own_thread():
            return
        self.is_done = True
        if self.running:
            self.write_pass(False)
        count = self.step_count
        if count <= LIGHT_START:
            lost = "nothing was recorded"
        elif count <= DETAILED_START:
            lost = "there is no second pass, for shapes, stacks and memory"
        else:
            lost = "the second pass is short"
        self.note(f"{reason} after {count} step{'s' * (count != 1)}, so {lost}. Both passes take "
                  f"{DETAILED_END} steps; --skip and --steps lower that")
