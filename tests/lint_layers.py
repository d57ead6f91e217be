"""No folder includes one above it, and no source files call each other in a circle.

Usage: lint_layers.py BUILD_FOLDER, after a build.
"""
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ("base table trace read report import rules cost link graphs structure schedule simulate analysis "
          "drawing ranks dumps advice project gather diff rewrite query cli").split()


def upward_includes():
    for path in sorted([*ROOT.glob("src/*/*.[ch]"), *ROOT.glob("include/tpa/*/*.h")]):
        for folder in re.findall(r'#include "(?:tpa|\.\.)/(\w+)/', path.read_text()):
            if LAYERS.index(folder) > LAYERS.index(path.parent.name):
                yield f"{path.relative_to(ROOT)} includes {folder}/, which is above it"


def circles(build):
    defined_in, used_by = {}, {}
    for source in sorted(path.relative_to(ROOT) for path in ROOT.glob("src/*/*.c")):
        (compiled,) = build.glob(f"CMakeFiles/*.dir/{source}.o")
        symbols = subprocess.run(["nm", "-gP", compiled], capture_output=True, text=True, check=True).stdout
        for name, kind, *_ in map(str.split, symbols.splitlines()):
            if kind == "U":
                used_by.setdefault(source, set()).add(name)
            # The program defines this hook for the lowest layer to call.
            elif name != "tpa_out_of_memory":
                if defined_in.setdefault(name, source) != source and kind == "T":
                    yield f"{source} and {defined_in[name]} both define {name}"
    needs = {source: {defined_in[name] for name in names if name in defined_in}
             for source, names in used_by.items()}
    while True:
        try:
            return TopologicalSorter(needs).prepare()
        except CycleError as error:
            circle = error.args[1]
            yield "these call each other in a circle: " + " <- ".join(map(str, circle))
            needs[circle[1]].remove(circle[0])


if __name__ == "__main__":
    faults = [*upward_includes(), *circles(Path(sys.argv[1]))]
    print(*faults or ["The layers hold."], sep="\n")
    sys.exit(bool(faults))
