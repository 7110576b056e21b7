#!/usr/bin/env bash
# setup.sh [build] [test] [opencl] [octave] [lint] [ci] [ports] [wheel] [windows] [aarch64]
# Installs the Debian or Ubuntu packages that are missing for those purposes (default: build).
set -euo pipefail

wanted=()
for purpose in "${@:-build}"; do
    case $purpose in
    build)
        wanted+=(gcc libc6-dev make cmake pkg-config)
        wanted+=(libcjson-dev libhdf5-dev libnifti2-dev libmatio-dev zlib1g-dev liblzma-dev liblz4-dev)
        ;;
    test) wanted+=(libcmocka-dev procps python3 python3-venv) ;;
    opencl) wanted+=(pocl-opencl-icd) ;; # a driver that needs no GPU
    octave) wanted+=(octave octave-dev) ;;
    lint) wanted+=(clang-format clang-tidy) ;;
    ci) # Without these, the tests of Oclgrind, HIP and MPI skip, and nothing is fuzzed.
        wanted+=(g++ clang libclang-rt-dev hdf5-tools lzip lz4 libopenmpi-dev openmpi-bin)
        wanted+=(ocl-icd-opencl-dev oclgrind)
        wanted+=(hipcc libamdhip64-dev rocm-device-libs clang-15 lld-15 llvm-15)
        ;;
    ports) wanted+=(python3-venv gcc-mingw-w64-x86-64-posix gcc-aarch64-linux-gnu libc6-dev-arm64-cross) ;;
    wheel) wanted+=(python3-venv dpkg-dev mmdebstrap) ;;
    windows) wanted+=(dpkg-dev gcc-mingw-w64-x86-64-posix wine wine64) ;;
    aarch64) wanted+=(mmdebstrap gcc-aarch64-linux-gnu qemu-user) ;;
    *)
        echo "usage: $0 [build] [test] [opencl] [octave] [lint] [ci] [ports] [wheel] [windows] [aarch64]" >&2
        exit 2
        ;;
    esac
done

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed." \
        "The equivalents of these packages are needed: ${wanted[*]}"
    exit 0
fi

missing=()
for package in "${wanted[@]}"; do
    state=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
    [[ $state == installed* ]] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing missing packages with apt-get: ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
if [ "$(id -u)" != 0 ]; then
    # On a cluster the libraries may come from modules instead, so let the build try.
    if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || sudo -v; }; then
        echo "That needs root, so going on without them. An administrator can run:" >&2
        echo "    apt-get install ${missing[*]}" >&2
        exit 0
    fi
    apt=(sudo "${apt[@]}")
fi
"${apt[@]}" update || echo "Some package lists could not be refreshed; trying with the others." >&2
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
