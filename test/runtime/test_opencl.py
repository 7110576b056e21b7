"""The real kernel on the OpenCL drivers that need no GPU."""

import math
import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from runtime import vendors

CUBE = ["--bench", "cube60b", "--runtime", "opencl"]


def fluence(path):
    with h5py.File(path) as result:
        return result["fluence"][()]


def stamps(cache):
    """A stored entry is a new file; one that is only read stays the same file."""
    return {path.name: path.stat().st_ino for path in cache.iterdir()}


def test_the_cache_never_changes_a_result(mcxcl, need_runtime, binary, tmp_path):
    need_runtime("opencl")
    cache = tmp_path / "kernels of mine"
    variables = os.environ | {"TURBID_CACHE_DIR": str(cache)}

    def run(stem, **more):
        assert mcxcl(*CUBE, "-n", 300, "-s", stem, env=variables | more).stderr == ""
        return fluence(tmp_path / f"{stem}.h5")

    cold = run("cold")
    stored = stamps(cache)
    assert len(stored) == 1
    assert np.array_equal(run("warm"), cold)
    assert stamps(cache) == stored

    [entry] = cache.iterdir()
    size = entry.stat().st_size
    os.truncate(entry, size // 2)
    command = [binary, *CUBE, "-n", "300", "-s"]
    jobs = [subprocess.Popen([*command, f"job{i}"], cwd=tmp_path, env=variables) for i in range(3)]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert all(np.array_equal(fluence(tmp_path / f"job{i}.h5"), cold) for i in range(3))
    assert len(vendors.cache_entries(cache)) == len(stamps(cache)) == 1

    assert np.array_equal(run("unwritable", TURBID_CACHE_DIR=str(entry / "folder")), cold)


def test_a_failed_build_shows_the_compilers_words(mcxcl, need_runtime, tmp_path):
    need_runtime("opencl")
    (tmp_path / "edited.cl").write_text(mcxcl("--showkernel").stdout + "\n#error my own mistake\n")
    done = mcxcl(*CUBE, "-n", 100, "-k", "edited.cl", check=False)
    assert done.returncode > 0
    assert "my own mistake" in done.stderr


@pytest.mark.parametrize("mark", ["", "#define PARAMS_LAYOUT 999"])
def test_another_releases_kernel_is_refused(mcxcl, need_runtime, tmp_path, mark):
    need_runtime("opencl")
    source, found = re.subn(r"#define PARAMS_LAYOUT \d+", mark, mcxcl("--showkernel").stdout)
    assert found == 1
    (tmp_path / "other.cl").write_text(source)
    done = mcxcl(*CUBE, "-n", 100, "-k", "other.cl", check=False)
    assert done.returncode > 0
    assert "new copy from --showkernel" in done.stderr


def test_without_a_driver_the_reason_is_given(mcxcl, tmp_path):
    nothing = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    done = mcxcl(*CUBE, env=nothing, check=False)
    assert done.returncode > 0
    assert "the opencl runtime has no device: no OpenCL" in done.stderr


def under_oclgrind(binary, folder, *words):
    vendors.need("oclgrind")
    report = folder / "oclgrind.log"
    checks = ["--data-races", "--check-api", "--log", report]
    # An on-chip tally smaller than the grid, so that both it and the global one are used.
    small = os.environ | {"TURBID_TUNING": "cache_bits=6"}
    command = ["oclgrind", *checks, binary, *words, "--runtime", "opencl", "-t", "128", "-T", "64"]
    vendors.output_of(*command, cwd=folder, env=small)
    return report.read_text()


SMALL = {
    "detectors": ["-w", "DSPMXVW", "-j", '{"Optode":{"Detector":[{"Pos":[4,4,0],"R":4}]}}'],
    "gates": ["-j", '{"Forward":{"Dt":2.5e-11}}', "--saveref", "1", "-e", "0.9", "-D", "M"],
}
BOX = """{"Session": {"ID": "box", "Photons": 60, "RNGSeed": 7},
"Forward": {"T0": 0, "T1": 1e-10, "Dt": 1e-10},
"Domain": {"OriginType": 1, "Media": [[0, 0, 1, 1], [0.05, 1, 0.5, 1.37], [2, 2, 0.9, 1.5]]},
"Shapes": [{"Grid": {"Tag": 1, "Size": [8, 8, 8]}}, {"ZLayers": [[4, 5, 2], [8, 8, 0]]}],
"Optode": {"Source": {"Pos": [4, 4, 0], "Dir": [0, 0, 1]}}}"""


@pytest.mark.parametrize("mode", ["detectors", pytest.param("gates", marks=pytest.mark.slow)])
def test_oclgrind_finds_nothing(mode, mcxcl, binary, tmp_path):
    (tmp_path / "box.json").write_text(BOX)
    assert under_oclgrind(binary, tmp_path, "-f", "box.json", *SMALL[mode]) == ""
    mcxcl("-f", "box.json", *SMALL[mode], "--runtime", "cpu", "-s", "cpu")
    with h5py.File(tmp_path / "box.h5") as result, h5py.File(tmp_path / "cpu.h5") as cpu:
        assert b"Oclgrind" in result["devices"][0]["name"]
        # The same photons: rounding may send a few of them another way.
        assert abs(result.attrs["absorbed_fraction"] - cpu.attrs["absorbed_fraction"]) < 3 / 60


@pytest.mark.slow
def test_the_limits_of_apples_gpus_are_kept(mcxcl, binary, tmp_path):
    """They have groups of 256, 32 kB of local memory, no doubles and no 64-bit atomics."""
    vendors.need("oclgrind")
    source, wide = mcxcl("--showkernel").stdout, "#ifdef cl_khr_int64_base_atomics"
    assert wide in source
    narrow = "#define double no_such_type\n" + source.replace(wide, "#if 0")
    (tmp_path / "narrow.cl").write_text(narrow)
    (tmp_path / "box.json").write_text(BOX)
    limits = ["--max-wgsize", "256", "--local-mem-size", "32768", "--check-api", "--log", "log"]
    run = ["oclgrind", *limits, binary, "-f", "box.json", "--runtime", "opencl", "-t", "256"]
    vendors.output_of(*run, "-s", "wide", cwd=tmp_path)
    vendors.output_of(*run, "-s", "narrow", "-k", "narrow.cl", cwd=tmp_path)
    assert (tmp_path / "log").read_text() == ""
    with h5py.File(tmp_path / "wide.h5") as one, h5py.File(tmp_path / "narrow.h5") as other:
        assert one["fluence"][()].any() and (one["fluence"][()] == other["fluence"][()]).all()


@pytest.mark.slow
def test_oclgrind_would_find_a_race(mcxcl, binary, tmp_path):
    source = mcxcl("--showkernel").stdout
    assert "barrier(CLK_LOCAL_MEM_FENCE);" in source
    (tmp_path / "racy.cl").write_text(source.replace("barrier(CLK_LOCAL_MEM_FENCE);", ""))
    (tmp_path / "box.json").write_text(BOX)
    assert "data race" in under_oclgrind(binary, tmp_path, "-f", "box.json", "-k", "racy.cl")


@pytest.mark.optional
def test_fp16_on_intels_cpu_runtime(mcxcl, tmp_path):
    if "TURBID_TEST_INTEL_OPENCL" not in os.environ:
        pytest.skip("TURBID_TEST_INTEL_OPENCL does not name the folder of intel-opencl-rt")
    prefix = Path(os.environ["TURBID_TEST_INTEL_OPENCL"])
    intel = os.environ | {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors/intel-ocl-cpu.icd"),
    }
    photons, absorbed, detected = 300_000, 0.27237, 4507e-6
    mcxcl(*CUBE, "-n", photons, "--precision", "fp16", env=intel)
    with h5py.File(tmp_path / "cube60b.h5") as result:
        assert result["devices"][0]["precision"] == b"fp16"
        found = result.attrs["absorbed_fraction"], result["detected"].attrs["count"] / photons
    print(found)
    # Four standard errors of a share, and what fp16 is allowed.
    for value, share, allowed in zip(found, (absorbed, detected), (0.003, 0.01), strict=True):
        assert abs(value - share) < 4 * math.sqrt(share * (1 - share) / photons) + allowed * share
