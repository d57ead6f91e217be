"""Where the recorder meets PyTorch. Nothing that fails here may reach the program."""
from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any, Callable

import torch

import tpa_files
import tpa_model
from tpa_recorder import LIGHT_END, LIGHT_START, Recorder

STOPS = bool(os.environ.get("TPA_RECORD_STOP"))
FLIGHT_ENTRIES = "2000"  # the default of recent versions; older ones keep none


class ThreadState(threading.local):
    is_in_module = is_in_optimizer = False
    guard: object = None


class AtThreadExit:
    """A thread that ends with its profiler running takes the process down."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def __del__(self) -> None:
        self.action()


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Watcher:
    """Decides what is a step."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.thread = ThreadState()
        self.lock = threading.RLock()
        self.sizes: dict[int, int] = {}  # by a module's id
        self.largest = 0
        self.optimizers: weakref.WeakSet[torch.optim.Optimizer] = weakref.WeakSet()
        self.followed: Callable[[], torch.optim.Optimizer | None] = lambda: None
        self.has_optimizer = self.has_own_profiler = self.is_off = self.was_stopped = False

    def safely(self, action: Callable[..., Any], *args: Any) -> Any:
        if self.is_off:
            return None
        with self.lock:
            try:
                return action(*args)
            except Exception as error:
                self.is_off = True
                self.recorder.note(f"the recording failed, and the program ran on: {error!r}")
                with suppress(Exception):
                    self.recorder.abandon()
                return None

    def size_of(self, module: torch.nn.Module) -> int:
        """In training, a frozen module is not the model. Counting is slow, so sizes are kept."""
        key = id(module)
        if key not in self.sizes:
            is_frozen = self.recorder.step_source == "optimizer" and not tpa_model.count_trainable(module)
            self.sizes[key] = 0 if is_frozen else tpa_model.count_parameters(module)
            weakref.finalize(module, self.sizes.pop, key, None)
        return self.sizes[key]

    def is_model(self, module: torch.nn.Module) -> bool:
        """The model is the largest outermost module: transforms and losses are modules too."""
        recorder, size = self.recorder, self.size_of(module)
        if size > self.largest and recorder.step_source == "model":
            recorder.restart("model")
        if size > self.largest or (size == self.largest > 0 and recorder.model() is None):
            self.largest, recorder.model = size, weakref.ref(module)
            recorder.calls.clear()
        if size:
            recorder.others[id(module)] = module
        return recorder.model() is module

    def model_called(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        recorder = self.recorder
        if recorder.is_done or not recorder.is_own_thread():
            return
        if torch.utils.data.get_worker_info() or torch.jit.is_tracing():
            return
        is_trained = self.has_optimizer and torch.is_grad_enabled()
        if recorder.step_source == "optimizer":
            if is_trained and self.is_model(module):
                recorder.calls.append(tpa_model.describe_call(args, kwargs))
        elif not self.is_model(module):
            return
        elif not is_trained:
            recorder.calls.append(tpa_model.describe_call(args, kwargs))
            recorder.step_source = "model"
            self.count_step()
        elif recorder.step_source != "awaited":
            recorder.restart("awaited")
            recorder.note("the program made an optimizer and called its model, but the optimizer never "
                          "stepped. For inference, call the model under torch.no_grad()")

    def optimizer_stepped(self, optimizer: torch.optim.Optimizer) -> None:
        """Of several optimizers, the last to take its first step ends a step."""
        recorder = self.recorder
        if not recorder.is_own_thread():
            return
        if recorder.step_source != "optimizer":
            self.largest = 0
            self.sizes.clear()
            recorder.restart("optimizer")
        if optimizer not in self.optimizers and not recorder.running and not recorder.is_done:
            self.optimizers.add(optimizer)
            self.followed = weakref.ref(optimizer)
            recorder.step_count = 0
        if self.followed() is None:
            self.followed = weakref.ref(optimizer)
        if self.followed() is optimizer and not recorder.is_done:
            self.count_step()

    def count_step(self) -> None:
        recorder = self.recorder
        is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        if self.has_own_profiler or is_capturing:
            return
        recorder.count_step()
        if recorder.running and not self.thread.guard and not is_main_thread():
            self.thread.guard = AtThreadExit(functools.partial(self.thread_ended, threading.get_ident()))
        if recorder.is_whole and not STOPS and tpa_files.rank() == 0:
            os.write(2, os.fsencode(f"tpa: recorded in {tpa_files.FOLDER}; the program goes on\n"))

    def thread_ended(self, thread: int) -> None:
        if self.recorder.running and self.recorder.running.thread == thread:
            self.safely(self.recorder.end_early, "the thread that ran the model ended")

    def stop_if_asked(self) -> None:
        """Where there is an optimizer, calls of the model may be only a validation before the training."""
        recorder = self.recorder
        if not STOPS or not recorder.is_whole or (self.has_optimizer and recorder.step_source != "optimizer"):
            return
        if not self.was_stopped and is_main_thread():
            self.was_stopped = True
            sys.exit(0)
        # That would end only this thread, or the program has caught it.
        for stream in sys.stdout, sys.stderr:
            with suppress(Exception):
                stream.flush()
        os._exit(0)

    def own_profiler_began(self) -> None:
        """Two profilers at once crash the process, so ours gives way."""
        recorder = self.recorder
        if recorder.is_preparing:
            return
        self.has_own_profiler = True
        if recorder.step_count > LIGHT_START:
            recorder.end_early("the program started a profiler of its own")
        elif not recorder.is_done:
            recorder.abandon()
            recorder.step_count = 0
            recorder.note("the program runs a profiler of its own: give tpa that trace, or turn it off")

    def forked(self) -> None:
        """A child of a process that has not begun may be a rank. Any other is a worker."""
        self.lock, self.thread = threading.RLock(), ThreadState()
        self.is_off |= self.recorder.step_count > 0
        if self.recorder.running:
            if self.recorder.step_count > LIGHT_END:
                sys.setprofile(None)
            torch.autograd._enable_record_function(False)

    def exiting(self) -> None:
        self.safely(self.recorder.end_early, "the program ended")
        if "timed out" in str(getattr(sys, "last_value", "")).lower() and torch.distributed.is_initialized():
            with suppress(Exception):
                tpa_files.write_flight_record()


def call_before(owner: type, name: str, action: Callable[[], None]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(self: object, *args: Any, **kwargs: Any) -> Any:
        action()
        return original(self, *args, **kwargs)

    setattr(owner, name, wrapper)


def watch_steps(watcher: Watcher, after_import: Callable[[str, Callable[[], None]], object]) -> None:
    """PyTorch's global hooks break compiled graphs. These wrappers vanish while the compiler traces them."""
    original_call, hook_step = torch.nn.Module.__call__, torch.optim.Optimizer.profile_hook_step

    def after(action: Callable[..., None], *args: object) -> None:
        watcher.safely(action, *args)
        watcher.stop_if_asked()

    # The profiler finds the module under the name `self`, and crashes without it.
    @functools.wraps(original_call)
    def call(self: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or watcher.thread.is_in_module:
            return original_call(self, *args, **kwargs)
        watcher.thread.is_in_module = True
        try:
            result = original_call(self, *args, **kwargs)
        finally:
            watcher.thread.is_in_module = False
        after(watcher.model_called, self, args, kwargs)
        return result

    def wrap_step(original_step: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original_step)
        def step(self: torch.optim.Optimizer, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or watcher.thread.is_in_optimizer:
                return original_step(self, *args, **kwargs)
            watcher.thread.is_in_optimizer = True
            try:
                result = original_step(self, *args, **kwargs)
            finally:
                watcher.thread.is_in_optimizer = False
            after(watcher.optimizer_stepped, self)
            return result

        return step

    def optimizer_made(step: Callable[..., Any]) -> Callable[..., Any]:
        """PyTorch calls this for the first optimizer of each class."""
        watcher.has_optimizer = True
        return wrap_step(hook_step(step))

    def hide_from_compiler() -> None:
        """Importing the compiler takes seconds, so this waits until the program does."""
        nonlocal after
        after = torch.compiler.disable(after)
        for wrapper in call, wrap_step(after):
            torch._dynamo.eval_frame.skip_code(getattr(wrapper, "__code__"))

    setattr(torch.nn.Module, "__call__", call)
    setattr(torch.optim.Optimizer, "profile_hook_step", staticmethod(optimizer_made))
    if "torch._dynamo" in sys.modules:
        hide_from_compiler()
    else:
        after_import("torch._dynamo", hide_from_compiler)


def watch_profilers(watcher: Watcher) -> None:
    module = torch.autograd.profiler
    for profiler, start in ((module.profile, "_prepare_trace"), (module.emit_nvtx, "__enter__"),
                            (module.emit_itt, "__enter__")):
        call_before(profiler, start, lambda: watcher.safely(watcher.own_profiler_began))
        call_before(profiler, "__exit__", lambda: setattr(watcher, "has_own_profiler", False))


def keep_snapshots() -> None:
    def out_of_memory(device: int, requested: int, limit: int, device_free: int, *more: int) -> None:
        with suppress(Exception):
            tpa_files.write_snapshot(device, requested, device_free)

    def attach() -> None:
        with suppress(Exception):
            getattr(torch._C, "_cuda_attach_out_of_memory_observer")(out_of_memory)

    torch.cuda._lazy_call(attach)  # attaching now would start CUDA, in launchers too


def keep_flight_records() -> None:
    """The user's settings hold. A variable's old name draws a warning from versions that have the new one."""
    has_new_names = hasattr(getattr(torch._C, "_distributed_c10d", None), "_dump_fr_trace")
    os.environ.setdefault("TORCH_NCCL_DUMP_ON_TIMEOUT", "1")
    for new, old, value in (
            ("TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE", FLIGHT_ENTRIES),
            ("TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE", tpa_files.FLIGHT_PREFIX)):
        if new not in os.environ and old not in os.environ:
            os.environ[new if has_new_names else old] = value


def install(leave_note: Callable[[str, str], None],
            after_import: Callable[[str, Callable[[], None]], object]) -> None:
    watcher = Watcher(Recorder(leave_note))
    watch_profilers(watcher)
    os.register_at_fork(after_in_child=watcher.forked)
    atexit.register(watcher.exiting)
    watch_steps(watcher, after_import)
    keep_snapshots()
    keep_flight_records()
