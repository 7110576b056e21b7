"""Session.Tallies in shards, checkpoints and runs with a target error."""

import json

import h5py
import numpy as np

from cluster.jobs import assert_identical, attribute, scene

TALLIES = [
    {"Type": "reflectance", "Radius": [0, 6, 4]},
    {"Type": "fluence", "Depth": [0, 8, 4]},
    "moments",
]


def tallied(photons, *more, tallies=TALLIES, **session):
    return scene(photons, "-j", json.dumps({"Session": {"Tallies": tallies, **session}}), *more)


def test_shards_and_a_resumed_run_have_the_bits_of_one_run(mcxcl, tmp_path):
    mcxcl(*tallied(3001, "--derivatives", "-s", "one"))
    for shard in "0/2", "1/2":
        mcxcl(*tallied(3001, "--derivatives", "-s", "job", "--shard", shard))
    mcxcl("--merge", "job.shard0.h5", "job.shard1.h5", "-s", "merged")
    assert_identical(tmp_path / "merged.h5", tmp_path / "one.h5")
    mcxcl(*tallied(1000, "--derivatives", "-s", "resumed", "--checkpoint", 100))
    done = mcxcl(*tallied(3001, "--derivatives", "-s", "resumed", "--resume"))
    assert "holds 1000 photons" in done.stdout + done.stderr
    assert_identical(tmp_path / "resumed.h5", tmp_path / "one.h5")
    with h5py.File(tmp_path / "merged.h5") as file:
        assert np.all(file["tallies/reflectance/d_mus_error"][()] > 0)


def test_shards_with_other_bins_are_not_merged(mcxcl):
    wider = [TALLIES[0] | {"Radius": [0, 7, 4]}, *TALLIES[1:]]
    mcxcl(*tallied(100, "-s", "job", "--shard", "0/2"))
    mcxcl(*tallied(100, "-s", "job", "--shard", "1/2", tallies=wider))
    done = mcxcl("--merge", "job.shard0.h5", "job.shard1.h5", "-s", "merged", check=False)
    assert done.returncode and "Tallies" in done.stderr


def test_a_target_error_holds_for_the_tallies(mcxcl, tmp_path):
    words = tallied("1e7", "-S", 0, "-d", 0, "-s", "job", tallies=TALLIES[:2])
    done = mcxcl(*words, "--target-error", 0.02)
    assert "was reached: the largest relative error of the tallies" in done.stdout
    assert "/tallies/reflectance, diffuse reflectance: 4 values in 1/mm^2" in done.stdout
    with h5py.File(tmp_path / "job.h5") as file:
        groups = file["tallies"].values()
        worst = max(np.max(group["value_error"][()] / group["value"][()]) for group in groups)
    assert 0.005 < worst <= 0.02
    np.testing.assert_allclose(attribute(tmp_path / "job.h5", "reached_error"), worst)


def test_formats_that_would_lose_them_are_refused(mcxcl, tmp_path):
    done = mcxcl(*tallied(100, "-F", "nii"), check=False)
    assert "only HDF5 (-F h5) keeps the arrays of Session.Tallies" in done.stderr
    assert not list(tmp_path.iterdir())
