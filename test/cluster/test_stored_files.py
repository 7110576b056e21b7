"""Files of every format must merge and resume for ever. Those in stored/ are never replaced:
a new format adds a folder, made by the commands in stored/README.md.

No test here compares new photons with stored ones bit by bit, since another processor or compiler
may round otherwise."""

import functools
import os
import shutil
import zlib
from pathlib import Path

import h5py
import pytest

from cluster.jobs import CPU, assert_refused, attribute

STORED = Path(__file__).parent / "stored"
VERSIONS = sorted(path.name for path in STORED.iterdir() if path.is_dir())


@pytest.fixture(params=VERSIONS)
def stored(request, tmp_path):
    shutil.copytree(STORED / request.param, tmp_path, dirs_exist_ok=True)
    shutil.copy(STORED / "input.json", tmp_path)
    return tmp_path


def assert_same_light(path, reference):
    with h5py.File(path) as ours, h5py.File(reference) as theirs:
        assert theirs["fluence"][()].any() and theirs["detected/path"].size
        for name in ("fluence", "detected/path", "readings/weight"):
            assert ours[name][()] == pytest.approx(theirs[name][()], rel=1e-6)
        for name, value in theirs["energy"].attrs.items():
            assert ours["energy"].attrs[name] == pytest.approx(value, rel=1e-6), name


def test_stored_shards_merge(mcxcl, stored):
    mcxcl("--merge", "old.shard0.h5", "old.shard1.h5", "-s", "merged")
    assert_same_light(stored / "merged.h5", stored / "old.checkpoint")


@pytest.mark.parametrize("instructions", ["", "portable"])
def test_a_stored_checkpoint_resumes(mcxcl, stored, instructions):
    resume = functools.partial(mcxcl, env=os.environ | {"TURBID_CPU_ISA": instructions})
    before = shutil.copy(stored / "old.checkpoint", stored / "before.h5")
    resume("-f", "input.json", *CPU, "--resume")
    assert_same_light(stored / "old.h5", before)
    resume("-f", "input.json", *CPU, "--resume", "-n", 400)
    assert attribute(stored / "old.h5", "launched_energy") == pytest.approx(400)
    # New photons add to the old in the same units: the energy in the voxels is the energy absorbed.
    with h5py.File(stored / "old.h5") as file:
        absorbed = file["fluence"][()].sum(dtype=float) * file.attrs["gate_width"] * 0.1
        assert absorbed == pytest.approx(file.attrs["absorbed_fraction"], rel=1e-3)


def test_a_later_format_is_refused(mcxcl, stored):
    path = stored / "old.checkpoint"
    with h5py.File(path, "r+") as file:
        file["state"].attrs["format_version"] = 1000
    data = path.read_bytes()
    path.write_bytes(data + b"\nturbid seal %016x %08x\n" % (len(data), zlib.crc32(data)))
    done = mcxcl("-f", "input.json", *CPU, "--resume", check=False)
    assert_refused(done, "format version 1000")
