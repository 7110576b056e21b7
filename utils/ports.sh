#!/usr/bin/env bash
# ports.sh ports|wheel|windows|aarch64
# Builds for other systems, on Debian 12 for x86-64. The Makefile calls it, and doc/installing.md
# describes the targets.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=$TURBID_PORTS_CACHE
build=${BUILD:-build}-$1
export JOBS=${JOBS:-$(nproc)}

# pip_tools FOLDER PACKAGE...
pip_tools() {
    [ -d "$cache/$1" ] || python3 -m venv "$cache/$1"
    "$cache/$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# cross_build CMAKE_OPTION...
cross_build() {
    # shellcheck disable=SC2086 # several options
    cmake -S . -B "$build" --log-level=WARNING --no-warn-unused-cli -DTURBID_MPI=OFF \
        ${CMAKE_OPTIONS:-} "$@"
    cmake --build "$build" -j "$JOBS" --target mcxcl turbid
}

# write_launcher EMULATOR...: the tests start this as they would start mcxcl.
write_launcher() {
    printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$@")" >"$build/emulated"
    chmod +x "$build/emulated"
}

# compile_all NAME PATTERN_TO_SKIP COMPILER...: the CPU's kernels are slow to compile, so they are
# only parsed.
compile_all() {
    echo "Compiling for $1"
    local command=("${@:3}" -std=c11 -D_GNU_SOURCE '-DTURBID_VERSION="0"' -Isrc
        -isystem "$build/include" -Wall -Wextra -Wpedantic -Werror -Wno-psabi)
    find src -name '*.c' | grep -Ev "^src/(mpi|kernels)/|$2" >"$build/files"
    grep -v /cpu_ "$build/files" | xargs -P "$JOBS" -n 1 "${command[@]}" -S -o - >/dev/null
    grep /cpu_ "$build/files" | xargs -P "$JOBS" -n 1 "${command[@]}" -fsyntax-only
}

case $1 in
ports)
    pip_tools zig ziglang==0.17.1 # for its clang, and its copy of Darwin's headers
    # This machine's headers of the libraries, without those of its C library.
    mkdir -p "$build/include"
    cp -rL /usr/include/{cjson,lzma{,.h},lz4*.h,zlib.h,zconf.h,matio*.h,nifti/*,hdf5/serial/*} \
        "$build/include"
    sed -i /H5_HAVE_FEATURES_H/d "$build/include/H5pubconf.h"
    compile_all Windows /posix/ x86_64-w64-mingw32-gcc-posix -march=skylake-avx512 \
        -D_FILE_OFFSET_BITS=64 -include base/os/windows/libc.h -Wno-format
    zig=$(echo "$cache"/zig/lib/*/site-packages/ziglang)
    compile_all macOS '/windows/|/cpu_avx' "$zig/zig" clang --target=arm64-apple-macos13 -nostdinc \
        -isystem "$zig/lib/include" -isystem "$zig/lib/libc/include/any-darwin-any"
    compile_all 'ARM Linux' '/windows/|/cpu_avx' aarch64-linux-gnu-gcc
    echo "Looking for NEON in the CPU's kernel"
    aarch64-linux-gnu-gcc -std=c11 -O1 -Isrc -isystem "$build/include" -S -o "$build/kernel.s" \
        src/device/cpu_portable_fp32.c
    for instruction in fmul fdiv fsqrt fcvtns addv; do
        grep -Eq "\s$instruction\s.*v[0-9]+\.4s" "$build/kernel.s" ||
            { echo "The kernel has no $instruction on four lanes." >&2 && exit 1; }
    done
    ;;
wheel)
    utils/dependencies.sh wheel "$cache"
    pip_tools python scikit-build-core auditwheel patchelf
    export PATH=$cache/python/bin:$PATH
    rm -rf "$build/plain"
    CMAKE_BUILD_PARALLEL_LEVEL=$JOBS pip wheel --quiet --disable-pip-version-check --no-deps \
        --no-build-isolation --wheel-dir "$build/plain" --config-settings={build-dir="$build",\
cmake.define.CMAKE_TOOLCHAIN_FILE="$PWD/cmake/wheel.cmake",\
cmake.define.CMAKE_PREFIX_PATH="$cache/wheel"} .
    # This refuses a wheel that needs a newer glibc, and gives it its tag.
    auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --wheel-dir dist "$build"/plain/*.whl
    ;;
windows)
    utils/dependencies.sh windows "$cache"
    cross_build --toolchain cmake/windows.cmake -DCMAKE_PREFIX_PATH="$cache/windows"
    write_launcher wine "$(realpath "$build/bin/mcxcl.exe")"
    ;;
aarch64)
    if [ ! -d "$cache/aarch64" ]; then
        rm -rf "$cache/aarch64.part" && mkdir -p "$cache"
        mmdebstrap --quiet --variant=extract --arch=arm64 \
            --include=lib{c6,cjson,hdf5,nifti2,matio,lzma,lz4}-dev --include=zlib1g-dev \
            bookworm "$cache/aarch64.part"
        # An absolute link, such as libm.so, would lead out of the root.
        find "$cache/aarch64.part/usr/lib" -type l -lname '/*' | while read -r link; do
            ln -sfnr "$cache/aarch64.part$(readlink "$link")" "$link"
        done
        mv "$cache/aarch64.part" "$cache/aarch64"
    fi
    cross_build --toolchain cmake/aarch64.cmake -DCMAKE_SYSROOT="$cache/aarch64"
    write_launcher qemu-aarch64 -L "$cache/aarch64" "$(realpath "$build/bin/mcxcl")"
    ;;
*)
    echo "usage: $0 ports|wheel|windows|aarch64" >&2
    exit 2
    ;;
esac
