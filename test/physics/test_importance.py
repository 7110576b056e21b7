"""Importance sampling against plain runs and exact answers, and to the bit against itself."""

import os

import numpy as np
import pytest
from scipy import stats

from physics.judge import assert_identical
from physics.scenes import TISSUES, phantom, scene, source

DENSE = [0.05, 2, 0.5, 1.37]
DETECTORS = ["--importance", "detectors"]
READINGS = [*DETECTORS, "-S", 0]
# The chance of 4 standard errors, for error bars that come from 16 batches.
LIMIT = stats.t.isf(stats.norm.sf(4), 15)


def ball(x, y=12, z=0, radius=1.5, **keys):
    return {"Pos": [x, y, z], "R": radius, **keys}


def block(light=None, detectors=None, size=(30, 24, 14), **keys):
    detectors = detectors or [ball(12), ball(17)]
    light = light or source([6.5, 12.5, 0])
    return scene(size, [DENSE, [0.001, 0.01, 0, 1.33]], light, detectors=detectors, **keys)


def assert_agree(lab, first, second, name="readings/weight", finest=0.1):
    error = np.hypot(first[name + "_error"], second[name + "_error"])
    assert (error < finest * second[name]).all()
    gap = abs(first[name] - second[name])
    assert (gap < LIMIT * error + lab.slack * second[name]).all(), gap / error


def assert_means_agree(lab, first, second, finest):
    """For two sets of replicas."""
    error = np.hypot(*(stats.sem(rows) for rows in (first, second)))
    size = abs(second.mean(axis=0))
    assert (error < finest * size).all(), error / size
    gap = abs(first.mean(axis=0) - second.mean(axis=0))
    assert (gap < LIMIT * error + lab.slack * size).all(), gap / error


WIDE_BEAM = source([0, 0, -1], kind="planar", Param1=[30, 0, 0], Param2=[0, 24, 0])
CASES = {
    "transmission": block(detectors=[ball(8, z=12, radius=2)], size=(20, 24, 12)),
    "clear_layer": block(shapes=[{"ZLayers": [[4, 5, 2]]}], detectors=[ball(14), ball(22)]),
    "fibre": block(detectors=[ball(12, radius=3, NA=0.22, Dir=[0, 0, 1])]),
    "wide_beam": block(WIDE_BEAM, [ball(15, z=10, radius=2.5)], (30, 24, 10)),
    "two_sources": block(
        source([[6.5, 12.5, 0], [21.5, 12.5, 0]], ID=-1), [ball(12), ball(16, radius=2)]
    ),
    "cyclic": block(source([2.5, 12.5, 0]), [ball(23)], BCFlags="c__c__"),
    "short_window": block(detectors=[ball(12)]) | {"Forward": {"T0": 0, "T1": 5e-11, "Dt": 5e-11}},
    "flat": block(source([6.5, 0.5, 0]), [ball(20, 0.5)], (30, 1, 14)),
}


@pytest.mark.parametrize("name", CASES)
def test_readings_are_those_of_a_plain_run(lab, name):
    split = lab.run(CASES[name], lab.photons(1e5), *READINGS)
    plain = lab.run(CASES[name], lab.photons(8e5), "-S", 0, "--uncertainty", "-E", 5)
    assert split.energy["roulette_gain"] > 0
    assert_agree(lab, split, plain, finest=0.2)


@pytest.mark.emulated("slow")
def test_the_dense_cube_has_its_reference_readings(lab):
    """From 3e9 plain photons, and for the last two from an independent program that splits."""
    expected = np.array([3.0264e-4, 6.585e-6, 2.478e-7, 1.173e-8])
    detectors = [ball(x, 30.5, radius=1) for x in (20.5, 30.5, 40.5, 50.5)]
    cube = scene([60] * 3, [[0.02, 10, 0.9, 1.37]], source([10.5, 30.5, 0]), detectors=detectors)
    output = lab.run(cube, lab.photons(6e4), *READINGS)
    error = np.hypot(output["readings/weight_error"][0], 0.003 * expected)
    assert (error < 0.15 * expected).all()
    assert (
        abs(output["readings/weight"][0] - expected) < LIMIT * error + lab.slack * expected
    ).all()


@pytest.mark.fp32
def test_curves_paths_photons_and_jacobians_are_unbiased(lab):
    inputs = block(detectors=[ball(13, radius=2.5)], shapes=[{"ZLayers": [[3, 14, 3]]}], gates=3)
    inputs["Domain"]["Media"].append([0.03, 3, 0.6, 1.37])
    inputs["Forward"] = {"T0": 0, "T1": 2.4e-10, "Dt": 8e-11}

    def measure(output):
        paths = output["readings/mean_path"][0, 0]
        jacobian = output["jacobian"][0].sum(axis=0)
        assert jacobian.sum() == pytest.approx(paths.sum(), rel=1e-3)
        weights = output["detected/launch_weight"] * np.exp(
            -output["detected/path"] @ [0.05, 0, 0.03]
        )
        assert weights == pytest.approx(output["detected/weight"], rel=1e-3)
        halves = jacobian[:2].sum(), jacobian[2:, :, 10:].sum()
        return [*output["readings/time_of_flight"][0, 0], paths[0], paths[2], *halves]

    flags = ["-O", "j", "-w", "DPW"]
    split = lab.replicas(inputs, lab.photons(8e4), measure, *flags, *DETECTORS)
    assert_means_agree(lab, split, lab.replicas(inputs, lab.photons(4e5), measure, *flags), 0.1)


@pytest.mark.parametrize("frequency", [0, pytest.param(4e8, marks=pytest.mark.slow)])
def test_a_volume_is_unbiased(lab, frequency):
    inputs = block(source([6.5, 12.5, 0], Frequency=frequency), TargetPeakShare=1e-6)

    def measure(output):
        parts = [output[name] for name in ("fluence", "fluence_imag") if name in output.arrays]
        return [part[0, 0, :, :, x : x + 4].sum() for part in parts for x in (8, 14, 20)]

    split = lab.replicas(inputs, lab.photons(8e3), measure, "--importance", "volume")
    assert_means_agree(lab, split, lab.replicas(inputs, lab.photons(2e5), measure), 0.1)


def test_beer_lambert_holds_to_ten_decades(lab):
    inputs = scene([3, 3, 48], [[0.5, 0, 0, 1]], source([1.5, 1.5, 0]), TargetPeakShare=1e-10)
    fluence = lab.run(inputs, 1000, "--importance", "volume").volume[0, 0, :, 1, 1]
    exact = np.exp(-0.5 * np.arange(48)) * -np.expm1(-0.5) / 0.5
    assert exact[-1] < 1e-10 * exact[0]
    assert fluence == pytest.approx(exact, rel=lab.exact * (5 if lab.half else 1))


@pytest.mark.slow
@pytest.mark.emulated("slow")
def test_an_infinite_medium_holds_to_ten_decades(lab):
    """Far from a plane source, the fluence is its asymptotic mode (Case and Zweifel, 1967)."""
    mua, mus = 0.2, 0.8
    kappa = 0.7104118  # the root of mus artanh(kappa) = kappa, for mua + mus = 1
    amplitude = kappa * (1 - kappa**2) / (mus * (kappa**2 - mua))
    light = source([1, 1, 20], kind="isotropic")
    inputs = scene([2, 2, 70], [[mua, mus, 0, 1]], light, BCFlags="cc_cc_", TargetPeakShare=1e-11)
    depths = np.array([10, 20, 33])

    def measure(output):
        return output.volume[0, 0].sum(axis=(1, 2))[20 + depths]

    rows = lab.replicas(inputs, 4e5, measure, "--importance", "volume")
    exact = amplitude * np.exp(-kappa * depths) * -np.expm1(-kappa) / kappa
    assert exact[-1] < 1e-10 * amplitude
    error = stats.sem(rows)
    assert (error < 0.05 * exact).all()
    # The transient modes, which fall at least as exp(-z), are under 1 % at the first depth.
    slack = (np.array([0.01, 0, 0]) + 5 * lab.slack) * exact
    assert (abs(rows.mean(axis=0) - exact) < LIMIT * error + slack).all()


@pytest.mark.slow
@pytest.mark.fp32
def test_error_bars_cover_as_they_should(lab):
    runs = [lab.run(block(), 8000, *READINGS, "-E", seed) for seed in range(1, 61)]
    weights = np.array([run["readings/weight"][0] for run in runs])
    errors = np.array([run["readings/weight_error"][0] for run in runs])
    ratio = weights.var(axis=0, ddof=1) / (errors**2).mean(axis=0)
    assert (ratio > stats.f.ppf(1e-4, 59, 900)).all()
    assert (ratio < stats.f.isf(1e-4, 59, 900)).all()


def busy(**keys):
    light = source([[3, 4, -1], [15, 10, -1]], [0.36, -0.48, 0.8], "disk", Param1=[1], ID=-1)
    inputs = phantom(light, gates=4, SaveDataMask="DSPMXVW", Uncertainty=True, **keys)
    inputs["Domain"]["Media"][1:] = [[10 * mua, 2 * mus, g, n] for mua, mus, g, n in TISSUES]
    return inputs


@pytest.mark.emulated("slow")
@pytest.mark.parametrize("goal", ["detectors", "volume"])
def test_the_way_of_running_changes_no_bit(lab, mcxcl, goal):
    inputs = busy(Importance=goal, TargetPeakShare=1e-5)
    first = lab.run(inputs, 1501)
    assert first.energy["roulette_gain"] > 0
    for flags in ("--threads 3", "-A 0 -t 64 -T 32", "-g 3"):
        assert_identical(first, lab.run(inputs, 1501, *flags.split()))
    tuned = os.environ | {"TURBID_TUNING": "passes=3,scatters=1,crossings=1"}
    assert_identical(first, lab.run(inputs, 1501, env=tuned))

    lab.run(inputs, 700, "--checkpoint", 100)
    assert_identical(first, lab.run(inputs, 1501, "--resume"))
    for shard in range(2):
        lab.start(inputs, 1501, "--shard", f"{shard}/2")
    mcxcl("--merge", "out.shard0.h5", "out.shard1.h5", "-s", "joined")
    assert_identical(first, type(first)(lab.folder / "joined.h5", ""))


@pytest.mark.fp32
@pytest.mark.parametrize("media_format", ["mixlabel", "muamus_float", "asgn_float", "svmc"])
def test_media_of_a_voxels_own_are_served(lab, media_format):
    record = {
        "mixlabel": np.uint8([1, 2, 0, 20]),
        "muamus_float": np.float32(DENSE[:2]),
        "asgn_float": np.float32(DENSE),
        "svmc": np.uint8([1, 2, 128, 128, 220, 128, 128, 255]),
    }[media_format]
    inputs = block(detectors=[ball(13, radius=2)])
    inputs["Domain"]["Media"][2] = [0.08, 1.5, 0.3, 1.37]
    inputs = lab.volume_file(inputs, np.tile(record, (10, 24, 20, 1)), media_format)
    split = lab.run(inputs, lab.photons(2e4), *READINGS)
    assert split.energy["roulette_gain"] > 0
    photons = max(lab.photons(1e5), 100_000)  # fewer would not pin the reading to 10 %
    assert_agree(lab, split, lab.run(inputs, photons, "-S", 0, "--uncertainty", "-E", 5))


@pytest.mark.fp32
def test_saved_branches_replay_as_their_baseline_does(lab):
    inputs = block()
    direct = lab.run(inputs, 3000, *DETECTORS, "-O", "j", "-Y", -1)
    lab.start(inputs, 3000, *READINGS, "-q", 1, "-s", "base")
    replayed = lab.run(inputs, 3000, "-E", "base.h5", "-O", "j", "-Y", -1)
    assert direct["jacobian"].any()
    assert np.array_equal(replayed["jacobian"], direct["jacobian"])
    inputs["Domain"]["Media"][1] = [0.01, *DENSE[1:]]
    assert (
        "cannot replay" in lab.start(inputs, 3000, "-E", "base.h5", "-O", "j", check=False).stderr
    )


@pytest.mark.native
@pytest.mark.fp32
class TestTheChoice:
    @pytest.mark.parametrize(
        ("flags", "goal"),
        [
            ("-S 0 --target-error 0.2", "detectors"),
            ("--target-error 0.5", "volume"),
            ("--target-error 0.5 -O j", "detectors"),
            ("-S 0", None),
            ("-S 0 --target-error 0.2 -F mc2", None),
            ("-S 0 --target-error 0.2 --importance none", None),
        ],
    )
    def test_a_target_error_chooses(self, lab, flags, goal):
        console = lab.start(block(), 20000, *flags.split()).stdout
        assert not goal or f"served the {goal}" in console
        assert ("Importance sampling" in console) == bool(goal)

    def test_a_target_holds_for_each_pair_and_bright_gate(self, lab):
        output = lab.run(block(gates=20, end=1e-9), 1e9, "-S", 0, "--target-error", 0.1)
        curves = output["readings/time_of_flight"]
        bright = curves >= 0.01 * curves.max(axis=-1, keepdims=True)
        assert bright.sum() > 8
        assert (output["readings/time_of_flight_error"][bright] <= 0.1 * curves[bright]).all()

    def test_a_resumed_run_ends_where_an_unbroken_one_does(self, lab):
        flags = ["-S", 0, "--target-error", 0.04]
        whole = lab.run(block(), 1e9, *flags)
        lab.start(block(), whole.photons // 2, *flags, "--checkpoint", 100)
        assert_identical(whole, lab.run(block(), 1e9, *flags, "--resume"))

    def test_a_run_that_would_gain_nothing_goes_plain(self, lab):
        inputs = block(detectors=[ball(6, radius=12)])
        output = lab.run(inputs, 2000, *READINGS)
        assert "would not pay" in output.console
        assert output.energy["roulette_gain"] == 0

    def test_starved_detectors_are_told_of_the_flag(self, lab):
        assert "--importance detectors" in lab.start(block(), 2000).stdout

    def test_the_map_is_saved(self, lab):
        output = lab.run(block(detectors=[ball(22)]), 100, *READINGS, "--save-importance")
        along = output["importance"][0, 0, 1, 12]
        assert 0.3 < along[6] < 3
        assert (np.diff(along[6:21]) > 0).all()
        assert along[21] > 1000

    @pytest.mark.parametrize(
        ("flags", "cause"),
        [
            ("--importance volume -S 0", "no volume is saved"),
            ("--importance detectors -d 0", "no detector"),
            ("--importance volume -O j", "replay"),
            ("--importance detectors -D M", "trajectories"),
            ("--importance detectors -d 3", "DoPartialPath 3"),
            ("--save-importance", "Session.Importance"),
        ],
    )
    def test_what_cannot_be_served_is_refused(self, lab, flags, cause):
        done = lab.start(block(), 100, *flags.split(), check=False)
        assert done.returncode != 0
        assert cause in done.stderr
