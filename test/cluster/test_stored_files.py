"""Files of every format must merge and resume for ever. Those in stored/ are never replaced:
a new format adds a folder, made by the commands in stored/README.md.

No test here compares new photons with stored ones bit by bit, since another processor or compiler
may round otherwise."""

import functools
import json
import os
import shutil
import zlib
from pathlib import Path

import h5py
import pytest

import turbid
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


def add_checksum(path):
    data = path.read_bytes()
    path.write_bytes(data + b"\nturbid seal %016x %08x\n" % (len(data), zlib.crc32(data)))


def test_a_stored_result_is_loaded_and_drawn(mcxcl, stored):
    mcxcl("--merge", "old.shard0.h5", "old.shard1.h5", "-s", "merged")
    result, merged = turbid.load(stored / "result.h5"), turbid.load(stored / "merged.h5")
    for name in ("fluence", "detected/path", "readings/weight"):
        assert result[name].dims == merged[name].dims
        assert result[name].values == pytest.approx(merged[name].values, rel=1e-6)
    assert result.plot().axes[0].images[0].get_array().any()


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
    energy = turbid.load(stored / "old.h5").energy
    assert energy["launched"] + energy["specular"] == pytest.approx(400)
    # New photons add to the old in the same units: the energy in the voxels is the energy absorbed.
    with h5py.File(stored / "old.h5") as file:
        absorbed = file["fluence"][()].sum(dtype=float) * file.attrs["gate_width"] * 0.1
        assert absorbed == pytest.approx(file.attrs["absorbed_fraction"], rel=1e-3)


def test_files_whose_input_lacks_its_volume_merge_and_resume(mcxcl, stored):
    for path in stored.glob("old.*"):
        with h5py.File(path, "r+") as file:
            document = json.loads(file["input"][()])
            del document["Shapes"], file["input"]
            file["input"] = json.dumps(document)
        add_checksum(path)
    mcxcl("--merge", "old.shard0.h5", "old.shard1.h5", "-s", "merged")
    assert_same_light(stored / "merged.h5", stored / "old.checkpoint")
    words = ("-f", "input.json", *CPU, "--resume")
    hole = json.dumps({"Shapes": [{"Box": {"Tag": 0, "O": [3, 2, 1], "Size": [1, 1, 1]}}]})
    assert_refused(mcxcl(*words, "-P", hole, check=False), "first in the volume")
    mcxcl(*words)


def test_a_later_format_is_refused(mcxcl, stored):
    path = stored / "old.checkpoint"
    with h5py.File(path, "r+") as file:
        file["state"].attrs["format_version"] = 1000
    add_checksum(path)
    done = mcxcl("-f", "input.json", *CPU, "--resume", check=False)
    assert_refused(done, "format version 1000")


# ---- Defaults that have changed since 1.0.0 ----

SILENT = ("-f", "silent.json", *CPU)


@pytest.fixture
def first_release(tmp_path):
    shutil.copytree(STORED / "1", tmp_path, dirs_exist_ok=True)
    return tmp_path


def assert_first_defaults(path):
    with h5py.File(path) as file:
        stored = json.loads(file["input"][()])
    assert stored["Session"]["DoSpecular"] is False
    assert stored["Session"]["MaxDetPhoton"] == 1e6
    assert stored["Forward"]["T1"] == 5e-9
    assert [row[3] for row in stored["Optode"]["Source"]["Pos"]] == [1, 2]


def test_an_unchanged_command_keeps_the_stored_defaults(mcxcl, first_release):
    before = shutil.copy(first_release / "silent.checkpoint", first_release / "before.h5")
    mcxcl(*SILENT, "--resume")
    assert_same_light(first_release / "silent.h5", before)
    # The checkpoint is now one of today's, and still holds the earlier physics.
    mcxcl(*SILENT, "--resume", "-n", 400)
    assert attribute(first_release / "silent.h5", "launched_energy") == pytest.approx(600)
    assert_first_defaults(first_release / "silent.h5")


@pytest.mark.parametrize(("flags", "key"), [("-V 1", "DoSpecular"), ("-H 5", "MaxDetPhoton")])
def test_a_stated_value_does_not_give_way_to_the_stored_one(mcxcl, first_release, flags, key):
    assert_refused(mcxcl(*SILENT, "--resume", *flags.split(), check=False), f"in Session.{key}")


def test_shards_keep_the_stored_defaults(mcxcl, first_release):
    mcxcl("--merge", "silent.shard0.h5", "silent.shard1.h5", "-s", "merged")
    assert_same_light(first_release / "merged.h5", first_release / "silent.checkpoint")
    assert_first_defaults(first_release / "merged.h5")


def test_a_shard_with_todays_defaults_does_not_join_them(mcxcl, first_release):
    lit = {"Optode.Source.Pos": [[2.5, 1.5, -1, 1], [1.5, 1.5, -1, 2]]}
    mcxcl(*SILENT, "-j", json.dumps(lit), "--shard", "1/2")
    done = mcxcl("--merge", "silent.shard0.h5", "silent.shard1.h5", check=False)
    assert_refused(done, "different inputs, first in Session.")


def test_a_loaded_input_keeps_the_stored_defaults(mcxcl, first_release):
    loaded = turbid.load(first_release / "silent.checkpoint").input
    (first_release / "again.json").write_text(json.dumps(loaded))
    mcxcl("-f", "again.json", "-s", "again")
    assert_first_defaults(first_release / "again.h5")


def test_an_input_of_a_later_version_is_refused(mcxcl, first_release):
    assert_refused(mcxcl(*SILENT, "-j", '{"_InputVersion": 1000}', check=False), "newer Turbid")


def test_a_replay_resumes_although_its_baseline_has_moved(mcxcl, first_release):
    before = shutil.copy(first_release / "replay.checkpoint", first_release / "before.h5")
    mcxcl(*SILENT, "-E", "silent.checkpoint", "-O", "j", "-s", "replay", "--resume")
    with h5py.File(first_release / "replay.h5") as ours, h5py.File(before) as theirs:
        assert theirs["jacobian"][()].any()
        assert ours["jacobian"][()] == pytest.approx(theirs["jacobian"][()], rel=1e-6)


def test_a_replay_does_not_resume_with_other_photons(mcxcl, first_release):
    shutil.copy(first_release / "silent.checkpoint", first_release / "silent.h5")
    with h5py.File(first_release / "silent.h5", "r+") as file:
        file["detected/seed"][0, 15] = 1
    done = mcxcl(*SILENT, "-E", "silent.h5", "-O", "j", "-s", "replay", "--resume", check=False)
    assert_refused(done, "the photons to replay")


def test_a_merge_is_told_where_a_replays_baseline_has_moved(mcxcl, first_release):
    replay = (*SILENT, "-j", '{"_InputVersion": 1}', "-O", "j", "-E", "silent.checkpoint")
    lit = first_release / "silent.json"
    lit.write_text(lit.read_text().replace("-1, 0]", "-1, 1]"))
    mcxcl(*replay, "-s", "part", "--shard", "0/1")
    (first_release / "silent.checkpoint").rename(first_release / "moved.h5")
    assert_refused(mcxcl("--merge", "part.shard0.h5", check=False), "silent.checkpoint")
    mcxcl("--merge", "part.shard0.h5", "-E", "moved.h5")


# ---- Inputs that 1.0.0 ran, and that are now refused ----


@pytest.mark.parametrize(
    ("name", "arrays", "refusal"),
    [
        ("patterns", ("fluence", "detected/path", "readings/weight"), "gain at roulette"),
        ("adjoint", ("fluence", "jacobian"), "size of a disk source"),
    ],
)
def test_a_job_that_is_now_refused_merges_and_resumes(mcxcl, first_release, name, arrays, refusal):
    words = ("-f", f"{name}.json", *CPU)
    assert_refused(mcxcl(*words, check=False), refusal)
    before = shutil.copy(first_release / f"{name}.checkpoint", first_release / "before.h5")
    mcxcl("--merge", f"{name}.shard0.h5", "-s", "merged")
    mcxcl(*words, "--resume")
    for path in ("merged.h5", f"{name}.h5"):
        with h5py.File(first_release / path) as ours, h5py.File(before) as theirs:
            for array in arrays:
                assert theirs[array][()].any()
                assert ours[array][()] == pytest.approx(theirs[array][()], rel=1e-6)
    mcxcl(*words, "--resume", "-n", 400)
    assert attribute(first_release / f"{name}.h5", "photons") == 400
