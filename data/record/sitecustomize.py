"""What `tpa record` puts first on PYTHONPATH. It waits for the program to import PyTorch.

Every Python that the command starts runs this, so it imports little, and suits old versions too.
"""
import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Callable

HERE = os.path.dirname(os.path.abspath(__file__))
OLDEST_TORCH = (2, 3)  # the first with torch.compiler.is_compiling


def leave_note(name: str, text: str = "") -> None:
    """For `tpa record` to read once the program has ended. It replaces the note of that name."""
    try:
        with open(os.path.join(HERE, "notes", name), "w", encoding="utf-8", errors="replace") as note:
            note.write(text)
    except OSError:
        pass


class AfterImport:
    """A finder that calls `action` once a module has run. Being looked for is not being imported."""

    def __init__(self, name: str, action: "Callable[[], None]") -> None:
        self.name, self.action, self.is_searching = name, action, False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None,
                  target: object = None) -> "importlib.machinery.ModuleSpec | None":
        if name != self.name or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec is None or spec.loader is None or not spec.has_location:
            return spec
        loader, execute = spec.loader, spec.loader.exec_module

        def execute_then_act(module: "ModuleType") -> None:
            execute(module)
            if module.__name__ == self.name:
                self.name = ""
                try:
                    self.action()
                except Exception as error:
                    leave_note("failure", "the recorder could not start: {!r}".format(error))

        setattr(loader, "exec_module", execute_then_act)
        return spec


def load(spec: "importlib.machinery.ModuleSpec | None") -> None:
    if spec and spec.loader:
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


def start_recorder() -> None:
    leave_note("torch")
    version = str(sys.modules["torch"].__version__)
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_TORCH:
        leave_note("failure", "PyTorch {} is too old: upgrade to {}.{} or later, or put torch.profiler "
                   "around the loop yourself".format(version, *OLDEST_TORCH))
        return
    for name in "tpa_model", "tpa_files", "tpa_recorder", "tpa_hooks":
        load(importlib.machinery.PathFinder.find_spec(name, [HERE]))
    sys.modules["tpa_hooks"].install(leave_note, AfterImport)


leave_note("python")
AfterImport("torch", start_recorder)
# The program sees its usual path, and gets the sitecustomize that this one hides.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
load(importlib.machinery.PathFinder.find_spec("sitecustomize"))
