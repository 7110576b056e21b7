"""Shards add up to the bits of one run, and a merge refuses any set that would not."""

import json
import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest

from cluster.jobs import SCENE, assert_identical, assert_refused, attribute, devices, scene

PHOTONS = 20011


def run_shards(mcxcl, words, count, stem="job"):
    for shard in range(count):
        mcxcl(*words, "--shard", f"{shard}/{count}", "-s", stem)
    return [f"{stem}.shard{shard}.h5" for shard in range(count)]


def test_seven_shards_equal_one_run(mcxcl, tmp_path):
    words = scene(PHOTONS, "--uncertainty", "-H", 200, "-D", "M", "--maxjumpdebug", 5000)
    mcxcl(*words, "-s", "one")
    files = run_shards(mcxcl, words, 7)
    assert not (tmp_path / "job.h5").exists()
    assert not attribute(tmp_path / files[0], "complete")
    merged = mcxcl("--merge", *files[3:], *files[:3], "-s", "merged")
    assert_identical(tmp_path / "merged.h5", tmp_path / "one.h5")
    assert "-H" in merged.stderr
    assert sorted(set(devices(tmp_path / "merged.h5")["photons"])) == [2858, 2859]


@pytest.mark.parametrize(("form", "suffixes"), [("mc2", [".mc2", ".mch"]), ("nii", [".nii"])])
def test_a_merge_writes_any_format(mcxcl, tmp_path, form, suffixes):
    mcxcl(*scene(3000), "-F", form, "-s", "one")
    files = run_shards(mcxcl, scene(3000, "-F", "jnii"), 2)
    mcxcl("--merge", *files, "-F", form, "-s", "merged")
    for suffix in suffixes:
        merged, one = (tmp_path / (stem + suffix) for stem in ("merged", "one"))
        assert merged.read_bytes() == one.read_bytes()


TWO_SOURCES = {
    "Optode": {"Source": {"Pos": [[6, 6, 1], [4, 8, 1]], "Dir": [[0, 0, 1], [0, 0, 1]], "ID": -1}}
}


@pytest.mark.parametrize(
    "mode",
    [
        ("-j", json.dumps(TWO_SOURCES), "--uncertainty"),
        ("-j", '{"Optode": {"Source": {"Frequency": 2e8}}}'),
        ("-O", "j"),
        ("-O", "p", "-E", "seeds.h5", "-Y", -1),
        ("--precision", "fp16"),
    ],
    ids=["sources", "frequency", "one-step replay", "replay", "fp16"],
)
def test_other_modes_divide_too(mcxcl, tmp_path, mode):
    mcxcl(*scene(3001), "-s", "seeds")
    words = scene(3001, *mode)
    mcxcl(*words, "-s", "one")
    mcxcl("--merge", *run_shards(mcxcl, (*words, "--checkpoint", 100), 3), "-s", "merged")
    assert_identical(tmp_path / "merged.h5", tmp_path / "one.h5")
    (tmp_path / "job.shard1.h5").unlink()
    mcxcl("--merge", *run_shards(mcxcl, (*words, "--resume"), 3), "-s", "resumed")
    assert_identical(tmp_path / "resumed.h5", tmp_path / "one.h5")


def test_a_merge_needs_no_volume_file(mcxcl, tmp_path):
    np.random.default_rng(1).integers(0, 3, 12 * 12 * 10, np.uint8).tofile(tmp_path / "v.bin")
    document = {key: value for key, value in SCENE.items() if key != "Shapes"}
    document["Domain"] = {**SCENE["Domain"], "VolumeFile": "v.bin", "Dim": [12, 12, 10]}
    words = scene(3000, "-f", json.dumps(document))
    mcxcl(*words, "-s", "one")
    files = run_shards(mcxcl, words, 2)
    (tmp_path / "v.bin").unlink()
    mcxcl("--merge", *files, "-s", "merged")
    assert_identical(tmp_path / "merged.h5", tmp_path / "one.h5")


def test_extended_shards_equal_one_longer_run(mcxcl, tmp_path):
    mcxcl(*scene(9001), "-s", "one")
    run_shards(mcxcl, scene(4000, "--checkpoint", 100), 3)
    files = run_shards(mcxcl, scene(9001, "--resume"), 3)
    mcxcl("--merge", *files, "-s", "merged")
    assert_identical(tmp_path / "merged.h5", tmp_path / "one.h5")

    mcxcl(*scene(9001), "--shard", "1/3", "-s", "job")
    assert_refused(mcxcl("--merge", *files, "-s", "no", check=False), "another shard holds too")


def test_wrong_sets_are_refused(mcxcl, tmp_path):
    files = run_shards(mcxcl, scene(600, "--checkpoint", 100), 6)

    def refused(paths, *phrases):
        assert_refused(mcxcl("--merge", *paths, "-s", "merged", check=False), *phrases)
        assert not (tmp_path / "merged.h5").exists()

    refused([files[1], files[5]], "missing shards 0,2-4 (4 of 6)")
    shutil.copy(tmp_path / files[2], tmp_path / "copy.h5")
    refused([*files, "copy.h5"], "duplicate", files[2], "copy.h5")
    refused([*files[1:], "job.shard0.checkpoint"], "is a checkpoint, not a shard")
    refused([*files, "absent.h5"], "absent.h5")
    refused([*files, "-b", "0"], "cannot change the input")
    for change, phrase in [
        (("-E", 8), "the seed"),
        (("-n", 601), "the photon count"),
        (("-u", 0.5), "compare their /input"),
        (("--shard", "5/7"), "the number of shards"),
    ]:
        mcxcl(*scene(600, "--shard", "5/6", *change), "-s", "other")
        refused([*files[:5], "other.shard5.h5"], "different inputs", phrase)
    mcxcl(*scene(600), "-s", "plain")
    refused(["plain.h5"], "not a shard")


@pytest.mark.parametrize(
    "words",
    [
        ("--shard", "0/2", "-E", -1),
        ("--shard", "0/2", "-d", 3),
        ("--shard", "0/2", "--target-error", 0.1),
        ("--shard", "2/2"),
        ("--shard", "0/101"),
    ],
)
def test_shards_that_could_not_add_up_are_refused(mcxcl, tmp_path, words):
    assert_refused(mcxcl(*scene(100, *words), check=False), "hard")
    assert not list(tmp_path.iterdir())


def test_the_array_template_extends_a_job_of_which_one_shard_was_resumed(
    mcxcl, binary, root, tmp_path
):
    def task(shard, photons):
        slurm = {"SLURM_ARRAY_TASK_ID": str(shard), "SLURM_ARRAY_TASK_COUNT": "2"}
        command = ["bash", root / "utils/slurm/array.sbatch", *scene(photons, "-s", "job")]
        environment = os.environ | slurm | {"MCXCL": str(binary)}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    mcxcl(*scene(1000, "-s", "job", "--shard", "0/2", "--checkpoint", 600))
    for photons in (1000, 3000):
        task(0, photons)
        task(1, photons)
    mcxcl("--merge", "job.shard0.h5", "job.shard1.h5", "-s", "job")
    mcxcl(*scene(3000, "-s", "one"))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")


def test_a_strict_shard_may_leave_a_volume_dark(mcxcl):
    words = scene(60, "-O", "j", "-Y", -1, "-X", 0, "--strict")
    assert "left as zeros" in mcxcl(*words, "-n", 2, check=False).stderr
    mcxcl("--merge", *run_shards(mcxcl, (*words, "-n", 200), 25), "-s", "all", "--strict")


def test_a_strict_merge_does_not_repeat_the_warnings_of_the_input(mcxcl):
    idle = json.dumps({"Optode": {"Detector": [{"Pos": [60, 60, 60], "R": 1}]}})
    words = scene(200, "-j", idle)
    assert mcxcl(*words, "--strict", check=False).returncode == 1
    mcxcl("--merge", *run_shards(mcxcl, words, 2), "-s", "all", "--strict")


def test_a_merge_does_not_rewrite_how_the_shards_ran(mcxcl, tmp_path):
    shards = run_shards(mcxcl, scene(2000, "--uncertainty"), 2)
    done = mcxcl("--merge", *shards, "-s", "all", "--target-error", 0.5, check=False)
    assert "a merge cannot change the input" in done.stderr
    mcxcl("--merge", *shards, "-s", "all", "--precision", "fp16")
    with h5py.File(tmp_path / "all.h5") as file:
        assert "Precision" not in json.loads(file["input"][()])["Session"]
