#!/bin/sh
# Compiles every source for aarch64, where char is unsigned and there is no AVX2. Links nothing.
set -eu
cd "$(dirname "$0")/.."

compiler=aarch64-linux-gnu-gcc
libraries="libcjson-dev zlib1g-dev libxlsxwriter-dev libpcre2-dev libisal-dev libsqlite3-dev libminizip-dev libexpat1-dev libutf8proc-dev"
libraries="$libraries libarchive-dev"
cross_packages=
[ "$(uname -m)" = aarch64 ] || cross_packages="gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
# shellcheck disable=SC2086
sh cmake/install-packages.sh pkg-config $libraries $cross_packages

# These libraries' headers are the same on every 64-bit processor, so the host's serve, after the target's.
host_headers="$(pkg-config --cflags libcjson minizip) -idirafter /usr/include -idirafter /usr/include/$(uname -m)-linux-gnu"
# shellcheck disable=SC2086
printf '%s\n' src/*/*.c | xargs -n 1 -P "$(getconf _NPROCESSORS_ONLN)" \
    "$compiler" -std=gnu11 -O1 -Wall -Wextra -Werror -Wno-missing-field-initializers \
    -D_GNU_SOURCE -DTPA_HAVE_ISAL -DTPA_VERSION='"0"' -Iinclude $host_headers -S -o /dev/null
echo "Every source compiles for aarch64."
