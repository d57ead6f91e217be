#!/bin/sh
# Builds one fully static tpa, with the licences of all that is linked into it beside it.
# Debian has no static libxlsxwriter, cJSON or ISA-L, so those are built from its source packages.
# Usage: build-static.sh [FOLDER]
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:-$root/build-static}"
out=$(cd "${1:-$root/build-static}" && pwd)
sources=$out/sources
prefix=$out/libraries
jobs=$(getconf _NPROCESSORS_ONLN)

if ! command -v apt-get >/dev/null; then
    echo "The static build takes its libraries' sources from apt, so it needs Debian or Ubuntu." >&2
    exit 1
fi
sh "$root/cmake/install-packages.sh" build-essential cmake pkg-config nasm \
    zlib1g-dev libpcre2-dev libsqlite3-dev libminizip-dev libexpat1-dev libutf8proc-dev \
    libarchive-dev libzstd-dev liblzma-dev libbz2-dev nettle-dev

# Works on lists of its own, so it needs no root and leaves the machine's apt as it is.
private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$sources/apt/sources.list" -o Dir::Etc::SourceParts="$sources/apt/parts" \
        -o Dir::State::Lists="$sources/apt/lists" -o Dir::Cache="$sources/apt/cache" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

# The machine's own entries for this release, turned into entries for sources.
write_source_entries() {
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list; do
        [ ! -r "$file" ] || sed -nE "s/^deb(\s.*\s$release(-updates|-security)?\s)/deb-src\1/p" "$file"
    done >"$sources/apt/sources.list"
    for file in /etc/apt/sources.list.d/*.sources; do
        if grep -qsE "^Suites:.*\s$release" "$file"; then
            sed 's/^Types:.*/Types: deb-src/' "$file" >"$sources/apt/parts/${file##*/}"
        fi
    done
}

fetch_sources() {
    mkdir -p "$sources/apt/parts" "$sources/apt/lists/partial" "$sources/apt/cache"
    write_source_entries
    # One unreachable source fails the update, though the others may have all that is needed.
    private_apt update || true
    for package in libxlsxwriter cjson libisal; do
        (cd "$sources" && private_apt source --download-only --only-source "$package")
        dpkg-source --no-copy -x "$sources/$package"_*.dsc "$sources/$package"
    done
}

build_with_cmake() {
    package=$1
    shift
    cmake -S "$sources/$package" -B "$sources/$package/static" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib "$@"
    cmake --build "$sources/$package/static" --parallel "$jobs"
    cmake --install "$sources/$package/static"
}

# Its other build needs autotools.
build_isal() {
    make -s -C "$sources/libisal" -f Makefile.unx -j "$jobs" units=igzip have_threads=n lib
    mkdir -p "$prefix/include/isa-l"
    cp "$sources/libisal"/include/*.h "$prefix/include/isa-l"
    cp "$sources/libisal/bin/isa-l.a" "$prefix/lib/libisal.a"
}

# describe NAME LIBRARY HEADER_FOLDER. The libraries' own pkg-config files break on a path with spaces.
describe() {
    printf 'Name: %s\nDescription: static\nVersion: 1\nLibs: -L"%s/lib" -l%s\nCflags: -I"%s/include" -I"%s/%s"\n' \
        "$1" "$prefix" "$2" "$prefix" "$prefix" "$3" >"$prefix/lib/pkgconfig/$1.pc"
}

copy_licences() {
    mkdir -p "$out/licenses"
    cp "$root/LICENSE" "$out/licenses/tpa.txt"
    cp "$sources/libxlsxwriter/License.txt" "$out/licenses/libxlsxwriter.txt"
    cp "$sources/cjson/LICENSE" "$out/licenses/cjson.txt"
    cp "$sources/libisal/LICENSE" "$out/licenses/isa-l.txt"
    for package in zlib1g libpcre2 libsqlite3 libminizip libexpat1 libutf8proc libarchive libzstd liblzma \
        libbz2 nettle libc6 "libgcc-$(gcc -dumpversion)"; do
        cp "/usr/share/doc/$package-dev/copyright" "$out/licenses/$package.txt"
    done
    # The notices of glibc, Nettle and libgcc refer to these.
    cp /usr/share/common-licenses/LGPL-2.1 /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3 "$out/licenses"
}

if [ ! -f "$prefix/lib/pkgconfig/libisal.pc" ]; then
    rm -rf "$sources" "$prefix"
    fetch_sources
    build_with_cmake cjson -DENABLE_CJSON_TEST=OFF -DENABLE_CUSTOM_COMPILER_FLAGS=OFF
    build_with_cmake libxlsxwriter -DUSE_SYSTEM_MINIZIP=ON -DUSE_NO_MD5=ON
    build_isal
    describe libcjson cjson include/cjson
    describe xlsxwriter xlsxwriter include
    describe libisal isal include
fi

PKG_CONFIG_PATH=$prefix/lib/pkgconfig cmake -S "$root" -B "$out/objects" -DTPA_STATIC=ON
cmake --build "$out/objects" --parallel "$jobs" --target tpa
strip -o "$out/tpa" "$out/objects/tpa"
copy_licences
echo "Built $out/tpa. Ship $out/licenses with it."
