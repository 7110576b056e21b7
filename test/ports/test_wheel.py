"""The wheel that `make wheel` leaves in dist/. `make test-wheel` builds it and runs this."""

import os
import re
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from runtime.vendors import output_of

pytestmark = pytest.mark.optional


@pytest.fixture(scope="module")
def wheel(root):
    return max(root.glob("dist/turbid_mc-*-manylinux_2_28_x86_64.whl"), key=os.path.getmtime)


@pytest.fixture
def programs(wheel, tmp_path):
    """Every file of machine code in the wheel, by name."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "unpacked")
    files = filter(Path.is_file, (tmp_path / "unpacked").rglob("*"))
    return {file.name: file for file in files if file.read_bytes().startswith(b"\x7fELF")}


def test_it_is_small_and_needs_only_glibc(wheel, programs):
    assert wheel.stat().st_size <= 15e6
    assert programs.keys() == {"mcxcl", "libturbid.so"}
    for program in programs.values():
        needed = re.findall(r"NEEDED\s+(\S+)", output_of("objdump", "-p", program))
        assert needed and all(re.match(r"lib(c|m|dl|pthread)\.|ld-linux", name) for name in needed)
        assert not re.search(rb"curl_easy|SSL_|gnutls", program.read_bytes())
    exported = output_of("nm", "-Dj", "--defined-only", programs["libturbid.so"]).split()
    assert exported and all(name.startswith("turbid_") for name in exported)


def test_it_runs_on_glibc_2_28(programs, tmp_path):
    (old,) = Path(os.environ["TURBID_PORTS_CACHE"]).glob("glibc/*/sysroot/lib64")
    loader = [old / "ld-2.28.so", "--library-path", old]
    assert "not found" not in output_of(*loader, "--list", programs["libturbid.so"])
    output_of(*loader, programs["mcxcl"], "--bench", "cube60", "-n", "1000", cwd=tmp_path)
    assert (tmp_path / "cube60.h5").exists()


def test_it_works_in_a_bare_debian(wheel, root, tmp_path):
    files = tmp_path / "files"
    download = ["download", "--only-binary=:all:", "--python-version=3.11", "--dest", files]
    output_of(sys.executable, "-m", "pip", *download, wheel)
    shutil.copy(root / "examples/benchmark1.json", files)
    shutil.copy(root / "test/python/installed.py", files)
    (files / "try.sh").write_text(
        """set -ex
        cd /files
        if command -v cc || ls /usr/lib/*/ | grep -E 'hdf5|cjson|nifti|matio'; then exit 1; fi
        python3 -m venv /venv
        . /venv/bin/activate
        pip install --no-compile --no-index --find-links . turbid-mc
        mcxcl -f benchmark1.json -n 2e4 --runtime cpu
        python installed.py benchmark1.json
        turbid plot benchmark1.h5"""
    )
    hooks = [
        f"copy-in {shlex.quote(str(files))} /",
        'chroot "$1" env -i PATH=/usr/bin:/bin sh /files/try.sh',
    ]
    hooks.append(f"copy-out /files/benchmark1.png {shlex.quote(str(tmp_path))}")
    # NumPy's own wheel needs libstdc++.
    options = ["--variant=essential", "--include=python3-venv,libstdc++6", "--format=null"]
    options += [f"--customize-hook={hook}" for hook in hooks]
    output_of("mmdebstrap", *options, "bookworm", "-")
    assert (tmp_path / "benchmark1.png").stat().st_size > 10_000
