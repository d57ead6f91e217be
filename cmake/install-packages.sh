#!/bin/sh
# Installs those of the given Debian packages that are missing. Other systems only get their names.
# Usage: install-packages.sh PACKAGE...
set -eu

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: $*"
    exit 0
fi

# Keeps in "$@" only what is missing.
for package; do
    shift
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

as_root=
if [ "$(id -u)" -ne 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing and there is no sudo. As root, run: apt-get install $*" >&2
        exit 1
    fi
    as_root=sudo
fi

echo "Installing missing packages with ${as_root:+sudo }apt-get: $*"
# One unreachable source fails the update, though the others may have all that is needed.
$as_root apt-get -q update || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get -q install -y --no-install-recommends "$@"
