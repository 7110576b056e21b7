"""Finds the vendors' tools, and builds the libraries that stand in for their drivers."""

import importlib.metadata
import os
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
HIP_HEADERS = Path(os.environ.get("ROCM_PATH", "/usr")) / "include"
DEBIAN_HIP = Path("/usr/lib/x86_64-linux-gnu/libamdhip64.so.5")


def need(*things):
    for thing in things:
        if not (thing.exists() if isinstance(thing, Path) else shutil.which(thing)):
            pytest.skip(f"{thing} is missing")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_library(source, target, *options):
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    output_of("cc", *flags, "-I", HERE.parents[1] / "src", HERE / source, *options, "-o", target)


def build_hip_on_cuda(folder):
    libraries = CUDA / "lib64"
    need(HIP_HEADERS / "hip" / "hiprtc.h", libraries / "libnvrtc.so", libraries / "stubs")
    options = ["-idirafter", HIP_HEADERS, "-idirafter", CUDA / "include", "-L", libraries]
    options += ["-L", libraries / "stubs", f"-Wl,-rpath,{libraries}", "-lcuda", "-lnvrtc"]
    build_library("hip_on_cuda.c", folder / "libamdhip64.so.6", *options)
    # Or an installed ROCm 6 would supply the compiler.
    (folder / "libhiprtc.so.6").symlink_to("libamdhip64.so.6")


def oldest_nvrtc():
    """The folder of NVRTC 11.8, which test/requirements.txt installs."""
    try:
        wheel = importlib.metadata.distribution("nvidia-cuda-nvrtc-cu11")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("nvidia-cuda-nvrtc-cu11 is not installed")
    return Path(wheel.locate_file("nvidia/cuda_nvrtc"))


def pretend_card(architecture, folder, rocm6=None, cuda=None):
    """The environment in which mcxcl sees such a card, and caches its kernels in the folder."""
    variables = {}
    if architecture.startswith("sm_"):
        installed = (CUDA / "lib64" / "libnvrtc.so").exists()
        variables["CUDA_HOME"] = str(cuda or (CUDA if installed else oldest_nvrtc()))
        build_library("pretend_card.c", folder / "libcuda.so.1")
    else:
        compiler = rocm6 / "lib" / "libhiprtc.so.6" if rocm6 else DEBIAN_HIP
        need(compiler)
        options = [f"-DPRETEND_HIP={60300000 if rocm6 else 50200000}", "-Wl,--no-as-needed"]
        options += [compiler, f"-Wl,-rpath,{compiler.parent}"]
        build_library("pretend_card.c", folder / "libamdhip64.so.6", *options)
        if not (folder / "lib").exists():
            (folder / "lib").symlink_to(".")
        variables["ROCM_PATH"] = str(folder)  # or an installed ROCm 7 would win
    return os.environ | {
        **variables,
        "LD_LIBRARY_PATH": str(folder),
        "PRETEND_ARCHITECTURE": architecture,
        "TURBID_CACHE_DIR": str(folder / "cache"),
    }


@dataclass
class Entry:
    target: str
    options: str
    source: str
    code: bytes


def cache_entries(folder):
    """The layout is that of src/device/cache.c."""
    entries = []
    for path in sorted(folder.glob("*.kernel")):
        content = path.read_bytes()
        target, options, source, code = content[24:].split(b"\0", 3)
        assert struct.unpack_from("<Q", content, 8) == (len(code),)
        entries.append(Entry(target.decode(), options.decode(), source.decode(), code))
    return entries
