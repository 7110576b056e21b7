"""Fixtures for every test: the command, the runtimes of this machine and a private cache."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("TURBID_BINARY", ROOT / "bin" / "mcxcl")).resolve()
BUILD = Path(os.environ.get("TURBID_BUILD", ROOT / "build")).resolve()
RUNTIMES = ["cpu", "opencl", "cuda", "hip"]
os.environ.setdefault("TURBID_LIBRARY", str(BUILD / "libturbid.so"))


@pytest.fixture(scope="session", autouse=True)
def kernel_cache():
    """Keeps compiled kernels in the build folder, away from the user's own cache."""
    folder = BUILD / "test-cache"
    folder.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        patch.setenv("TURBID_CACHE_DIR", str(folder / "turbid"))
        patch.setenv("POCL_CACHE_DIR", str(folder / "pocl"))
        yield folder


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def binary():
    if not BINARY.exists():
        pytest.fail(f"{BINARY} is missing: run make")
    return BINARY


@pytest.fixture
def mcxcl(binary, tmp_path):
    """Runs the command in the test's own folder. It must succeed unless check=False."""

    def run(*words, check=True, cwd=tmp_path, timeout=300, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [binary, *map(str, words)],
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            **options,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@functools.cache
def has_runtime(name):
    listing = subprocess.run([BINARY, "-L", "--runtime", name], capture_output=True, text=True)
    assert listing.returncode == 0, listing.stdout + listing.stderr
    return "Global Memory" in listing.stdout


@pytest.fixture(scope="session")
def need_runtime(binary, kernel_cache):
    """need_runtime("opencl") skips the test on a machine that has no such device."""

    def need(name):
        if not has_runtime(name):
            pytest.skip(f"no {name} device")
        return name

    return need


@pytest.fixture(scope="session", params=RUNTIMES)
def runtime(request, need_runtime):
    """The name of each runtime in turn."""
    return need_runtime(request.param)
