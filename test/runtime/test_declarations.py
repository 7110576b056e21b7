"""What we declare of CUDA, HIP and OpenCL agrees with their own headers and libraries."""

import shutil
import subprocess
from pathlib import Path

import pytest

from runtime import vendors

HEADERS = {
    "CUDA": vendors.CUDA / "include" / "nvrtc.h",
    "HIP": vendors.HIP_HEADERS / "hip" / "hiprtc.h",
    "OPENCL": Path("/usr/include/CL/cl_ext.h"),
}


def agrees(vendor, sources, folder):
    vendors.need(HEADERS[vendor], "g++")
    check = folder / "check"
    includes = ["-I", sources, "-idirafter", vendors.HIP_HEADERS]
    includes += ["-idirafter", vendors.CUDA / "include"]
    source = vendors.HERE / "check_declarations.cpp"
    command = ["g++", "-std=c++17", f"-DCHECK_{vendor}", *includes, source, "-o", check]
    errors = subprocess.run(command, capture_output=True, text=True)
    if errors.returncode:
        return errors.stderr
    return subprocess.run([check]).returncode == 0 or "a marker has another value"


@pytest.mark.parametrize("vendor", HEADERS)
def test_declarations_match_the_headers(vendor, root, tmp_path):
    assert agrees(vendor, root / "src", tmp_path) is True


@pytest.mark.parametrize(
    ("vendor", "right", "wrong", "complaint"),
    [
        ("CUDA", "cuMemAlloc_v2", "cuMemAlloc", "has a newer symbol"),
        ("HIP", "hipMemGetInfo, (size_t *", "hipMemGetInfo, (int *", "is declared otherwise"),
        ("OPENCL", "0x1023", "0x1022", "has another value"),
    ],
)
def test_a_slip_is_caught(vendor, right, wrong, complaint, root, tmp_path):
    shutil.copytree(root / "src" / "device", tmp_path / "device")
    for header in tmp_path.glob("device/*_api.h"):
        header.write_text(header.read_text().replace(right, wrong))
    assert complaint in str(agrees(vendor, tmp_path, tmp_path))


def test_the_forwarding_library_offers_hip_on_a_cuda_driver(mcxcl, tmp_path):
    vendors.build_hip_on_cuda(tmp_path)
    card = vendors.pretend_card("sm_90", tmp_path)
    assert "Pretend card" in mcxcl("-L", "--runtime", "hip", env=card).stdout
