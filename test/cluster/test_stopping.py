"""-d 3 and --target-error end a run at a count that an ordinary run reproduces."""

import copy
import json
import re

import h5py
import numpy as np
import pytest

from cluster.jobs import CPU, SCENE, assert_identical, attribute, scene

TARGET = ["@end", "@target_error", "@reached_error"]
PLAIN = ("--importance", "none")


def detected(path):
    with h5py.File(path) as file:
        return file["detected"].attrs["count"]


@pytest.mark.parametrize("rows", [1, 700])
def test_a_full_buffer_equals_the_smallest_count_that_fills_it(mcxcl, tmp_path, rows):
    mcxcl(*scene("1e12", "-H", rows, "-d", 3, "-s", "full"))
    photons = attribute(tmp_path / "full.h5", "photons")
    assert attribute(tmp_path / "full.h5", "end") == "buffer_full"
    mcxcl(*scene(photons, "-H", rows, "-s", "one"))
    assert_identical(tmp_path / "full.h5", tmp_path / "one.h5", ignore=["@end"])
    mcxcl(*scene(photons - 1, "-H", rows, "-s", "fewer"))
    assert (detected(tmp_path / "one.h5"), detected(tmp_path / "fewer.h5")) == (rows, rows - 1)

    mcxcl(*scene(photons // 2, "-H", rows, "-d", 3, "-s", "job", "--checkpoint", 100))
    assert attribute(tmp_path / "job.h5", "photons") == photons // 2
    mcxcl(*scene("1e12", "-H", rows, "-d", 3, "-s", "job", "--resume"))
    assert_identical(tmp_path / "job.h5", tmp_path / "full.h5")


def worst_error(path, share):
    with h5py.File(path) as file:
        fluence, error = file["fluence"][()], file["relative_error"][()]
    return error[fluence >= share * fluence.max()].max()


def test_a_target_ends_the_run_at_the_first_test_that_it_passes(mcxcl, tmp_path):
    share = ("--target-share", 0.3, *PLAIN)
    errors = {}
    for photons in (2**14, 2**15, 2**16):
        mcxcl(*scene(photons, "--uncertainty", "-s", photons))
        errors[photons] = worst_error(tmp_path / f"{photons}.h5", 0.3)
    loose, tight = errors[2**14] * 1.01, errors[2**16] * 1.01
    assert tight < min(errors[2**14], errors[2**15])

    words = scene("1e12", *share, "-s", "job", "--checkpoint", 100, "--resume")
    for target, photons in [(loose, 2**14), (tight, 2**16)]:
        mcxcl(*words, "--target-error", target)
        assert_identical(tmp_path / "job.h5", tmp_path / f"{photons}.h5", ignore=TARGET)
        assert attribute(tmp_path / "job.h5", "end") == "target_reached"
        assert attribute(tmp_path / "job.h5", "reached_error") == pytest.approx(errors[photons])

    short = mcxcl(*scene(20000, *share, "-s", "new", "--checkpoint", 100, "--target-error", tight))
    assert "not reached" in short.stdout
    assert attribute(tmp_path / "new.h5", "photons") == 20000
    mcxcl(*scene("1e12", *share, "-s", "new", "--resume", "--target-error", tight))
    assert_identical(tmp_path / "new.h5", tmp_path / "job.h5")


def test_a_target_can_name_a_detector(mcxcl, tmp_path):
    detector = ("-j", '{"Session": {"TargetDetector": 2}}')
    mcxcl(*scene("1e12", *detector, *PLAIN, "--target-error", 0.07, "-s", "job"))
    with h5py.File(tmp_path / "job.h5") as file:
        error = np.ravel(file["readings/weight_error"][()] / file["readings/weight"][()])[1]
        assert file.attrs["reached_error"] == pytest.approx(error, rel=1e-5)
    assert error <= 0.07


def two_sources(detectors):
    """The second source is farther from the first detector, so a sum over sources hides it."""
    document = copy.deepcopy(SCENE)
    document["Session"] |= {"DoSaveVolume": False, "DoSaveSeed": False, "MaxDetPhoton": 0}
    document["Optode"]["Source"] |= {"Pos": [[4, 6, 1], [9, 4, 1]], "ID": -1}
    document["Optode"]["Detector"] = detectors
    return ("-f", json.dumps(document), *CPU, "-s", "job")


def pair_errors(path):
    with h5py.File(path) as file:
        return file["readings/weight_error"][()] / file["readings/weight"][()]


@pytest.mark.parametrize("detector", [0, 1])
@pytest.mark.parametrize("goal", ["none", "detectors"])
def test_a_target_holds_for_each_pair(mcxcl, tmp_path, detector, goal):
    one_gate = ("-j", json.dumps({"Session.TargetDetector": detector, "Forward.Dt": 3e-10}))
    words = (*one_gate, "--importance", goal, "--target-error", 0.05)
    done = mcxcl(*two_sources(SCENE["Optode"]["Detector"]), *words)
    errors = pair_errors(tmp_path / "job.h5")
    worst = errors[:, : detector or None].max()
    assert attribute(tmp_path / "job.h5", "reached_error") == pytest.approx(worst)
    assert worst <= 0.05
    shown = re.findall(r"^ +\d +\d +\d+ \w+ .*\((.*) %\)", done.stdout, re.MULTILINE)
    assert np.array(shown, float) == pytest.approx(100 * errors.ravel(), rel=0.05)


def test_a_pair_without_light_misses_the_target(mcxcl, tmp_path):
    bright, excluding = [3, 6, 1, 1.5], [9, 9, 1, -1]
    mcxcl(*two_sources([bright, excluding]), "-n", 2**14, "--target-error", 0.9)
    assert attribute(tmp_path / "job.h5", "end") == "target_reached"
    done = mcxcl(*two_sources([bright, [9, 9, 1, 1e-3]]), "-n", 2**14, "--target-error", 0.9)
    assert attribute(tmp_path / "job.h5", "end") == "all_photons"
    assert "next to no light" in done.stderr


def test_of_many_pairs_the_least_certain_are_shown(mcxcl, tmp_path):
    grid = [[x, y, 1, 0.9] for x in range(2, 11, 2) for y in range(2, 11, 2)]
    done = mcxcl(*two_sources(grid), "-n", 1e5, "--uncertainty")
    errors = pair_errors(tmp_path / "job.h5")
    first = re.search(r"least certain 8 of 50:\n +(\d) +(\d+)", done.stdout)
    assert errors[int(first[1]) - 1, int(first[2]) - 1] == errors.max()
