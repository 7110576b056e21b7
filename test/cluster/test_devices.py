"""Several real devices in one process. test/unit/test_job.c has slow and failing ones."""

import os
import re

import h5py
import numpy as np
import pytest

from cluster.jobs import assert_identical, assert_refused, attribute, devices, scene

# PoCL and its compiler keep memory until the process ends.
TWO_POCL = {"POCL_DEVICES": "pthread pthread", "LSAN_OPTIONS": "detect_leaks=0"}


@pytest.fixture
def on(mcxcl, need_runtime):
    """Runs on a machine whose devices are the CPU (1) and PoCL twice (2 and 3)."""
    need_runtime("opencl")
    environment = os.environ | TWO_POCL
    listing = mcxcl("-L", env=environment).stdout
    if len(re.findall(r"Device [23] of 3:.*pthread", listing)) != 2:
        pytest.skip("needs a machine whose only devices are the CPU and PoCL")

    def run(selection, *words, check=True):
        words = scene(6001, "--uncertainty", "--runtime", "auto", "-G", selection, *words)
        return mcxcl(*words, env=environment, check=check)

    return run


def test_devices_of_one_kind_give_the_bits_of_one(on, tmp_path):
    on("2", "-s", "one")
    on("011", "-s", "free")
    on("2,3", "-W", "1,3", "-s", "fixed")
    assert_identical(tmp_path / "free.h5", tmp_path / "one.h5")
    assert_identical(tmp_path / "fixed.h5", tmp_path / "one.h5")
    assert devices(tmp_path / "fixed.h5")["photons"].tolist() == [1500, 4501]
    assert devices(tmp_path / "free.h5")["photons"].min() > 0


def test_mixed_runtimes_agree_and_are_marked(on, tmp_path):
    on("1", "-s", "one")
    on("11", "-W", "1,1", "-s", "mixed")
    assert attribute(tmp_path / "one.h5", "reproducible")
    assert devices(tmp_path / "mixed.h5")["runtime"].tolist() == [b"cpu", b"opencl"]
    with h5py.File(tmp_path / "mixed.h5") as mixed, h5py.File(tmp_path / "one.h5") as one:
        assert not mixed.attrs["reproducible"]
        assert mixed.attrs["launched_energy"] == one.attrs["launched_energy"]
        difference = mixed.attrs["absorbed_fraction"] - one.attrs["absorbed_fraction"]
        # Only half of the photons differ, so the difference has the variance of one run at most.
        assert np.abs(difference) < 4 * one.attrs["absorbed_fraction_error"]


def test_a_workload_must_match_the_devices(on):
    assert_refused(on("111", "-W", "1,1", check=False), "2 shares", "3 devices")


def test_another_device_resumes_and_says_so(on, tmp_path):
    on("1", "-s", "job", "--checkpoint", 100)
    on("2", "-s", "job", "--resume", "-n", 7001)
    assert not attribute(tmp_path / "job.h5", "reproducible")
    assert devices(tmp_path / "job.h5")["photons"].tolist() == [6001, 1000]
    assert attribute(tmp_path / "job.h5", "launched_energy") == pytest.approx(7001)
