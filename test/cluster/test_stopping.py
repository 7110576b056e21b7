"""-d 3 and --target-error end a run at a count that an ordinary run reproduces."""

import h5py
import numpy as np
import pytest

from cluster.jobs import assert_identical, attribute, scene

TARGET = ["@end", "@target_error", "@reached_error"]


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
    share = ("-j", '{"Session": {"TargetPeakShare": 0.3}}')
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
    mcxcl(*scene("1e12", *detector, "--target-error", 0.07, "-s", "job"))
    with h5py.File(tmp_path / "job.h5") as file:
        error = np.ravel(file["readings/weight_error"][()] / file["readings/weight"][()])[1]
        assert file.attrs["reached_error"] == pytest.approx(error, rel=1e-5)
    assert error <= 0.07
