#!/bin/sh
# Builds the fuzz targets and runs them one after another. Stops at the first find, whose input libFuzzer
# leaves in the build folder; give that file to BUILD/tests/fuzz/fuzz_TARGET to see it again.
# Usage: [MINUTES=10] [BUILD=build-fuzz] run.sh [events|imports|shapes|sheets|saved|dumps]...
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
build=${BUILD:-$root/build-fuzz}
[ $# -gt 0 ] || set -- events imports shapes sheets saved dumps

# The sanitizers' runtime is a package of its own, named after clang's version.
sh "$root/cmake/install-packages.sh" clang python3
sh "$root/cmake/install-packages.sh" "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev"
cmake -S "$root" -B "$build" -DCMAKE_C_COMPILER=clang -DTPA_FUZZ=ON \
    -DTPA_SANITIZE=address,undefined,float-cast-overflow
cmake --build "$build" --parallel "$(getconf _NPROCESSORS_ONLN)"

for target; do
    corpus=$build/corpus/$target
    python3 -B "$root/tests/fuzz/seeds.py" "$target" "$corpus" "$build/tpa"
    nice -n 19 "$build/tests/fuzz/fuzz_$target" "$corpus" -max_total_time=$((${MINUTES:-10} * 60)) \
        -timeout=20 -verbosity=0 -print_final_stats=1 -artifact_prefix="$build/$target-"
done
