"""Detected photons, detector readings and trajectories, each checked against the others."""

import numpy as np
import pytest

from physics.judge import assert_identical, assert_mean, assert_within
from physics.scenes import EVERY_FACE, TISSUES, C, phantom, scene, source

PHOTONS = 30000
MUA, MUS, G, N = np.transpose(TISSUES)


def every_exit(lab, **keys):
    """The same photons as any other run of the phantom, each recorded where it leaves."""
    faces = {"BCFlags": "______" + EVERY_FACE, "SaveDataMask": "DSPMXVW", "detectors": []}
    return lab.run(phantom(**(faces | keys)), PHOTONS)


def assert_captures(lab, detectors, accepted=None):
    """The lowest-numbered ball around the exit point takes the photon, unless it excludes."""
    exits = every_exit(lab)
    output = lab.run(phantom(detectors=detectors, SaveDataMask="DX"), PHOTONS)
    expected, on_rim = np.zeros((2, exits.detected["saved"]), int)
    for number, detector in reversed(list(enumerate(detectors, 1))):
        gap = np.linalg.norm(exits["detected/position"] - detector["Pos"], axis=1)
        gap -= abs(detector["R"])
        if accepted:
            gap = np.maximum(gap, accepted(detector, exits["detected/direction"]))
        expected[gap < 0] = number if detector["R"] > 0 else 0
        on_rim |= np.abs(gap) < 1e-5
    got = np.zeros(PHOTONS, int)
    got[output["detected/photon"]] = output["detected/detector"]
    assert np.isin(output["detected/photon"], exits["detected/photon"]).all()
    np.testing.assert_array_equal(got[exits["detected/photon"]][on_rim == 0], expected[on_rim == 0])
    counts = np.bincount(got, minlength=len(detectors) + 1)[1:]
    np.testing.assert_array_equal(output["readings/count"][0, : len(detectors)], counts)
    return counts


def test_weight_and_time_follow_from_the_partial_paths(lab):
    output = every_exit(lab, voxel=0.7)
    path = output["detected/path"]
    assert_within(output["detected/weight"] / np.exp(-path @ MUA), 1, 2e-5)
    assert_within(output["detected/time"] * C, path @ N, 2e-5 * (path @ N) + 1e-4)
    assert output["detected/weight"].sum() == pytest.approx(output.energy["escaped"], rel=1e-6)
    assert set(output["detected/detector"]) == {-1}


def test_scatterings_and_momentum_follow_from_the_partial_paths(lab):
    """Both differences are martingales, so they vanish on average when all photons are counted."""
    output = every_exit(lab, end=1e-7)
    assert output.detected["saved"] == PHOTONS
    scatters = output["detected/scatters"]
    mean = scatters.mean(0)
    assert_mean(output["detected/path"] * MUS - scatters + mean, mean, lab.slack)
    assert_mean(output["detected/momentum"] / (1 - G) - scatters + mean, mean, lab.slack)


@pytest.mark.parametrize("keys", [{}, {"MinEnergy": 0.5}, {"BCFlags": "______100100"}], ids=str)
def test_readings_are_the_sums_over_the_saved_photons(lab, keys):
    light = {"Pos": [[5, 6, -1, 1], [12, 7, 11, 3]], "Dir": [[0, 0, 1], [0, 0.6, -0.8]], "ID": -1}
    output = lab.run(phantom(light, gates=12, voxel=0.8, **keys), PHOTONS)
    edges = np.linspace(0, 6e-10, 13)
    for emitter, launched in enumerate([PHOTONS / 2, 3 * PHOTONS / 2]):
        for index, number in enumerate(output["readings/detector"]):
            mine = output["detected/detector"] == number
            mine &= output["detected/source"] == emitter + 1
            assert output["readings/count"][emitter, index] == mine.sum()
            if number < 0 and "BCFlags" not in keys:
                continue
            weight, time = output["detected/weight"][mine], output["detected/time"][mine]
            total = weight.sum() / launched
            curve = np.histogram(time, edges, weights=weight)[0] / launched
            path = weight @ output["detected/path"][mine] / weight.sum()
            assert_within(output["readings/weight"][emitter, index], total, 1e-6 * total)
            assert_within(output["readings/time_of_flight"][emitter, index], curve, 1e-6 * total)
            assert_within(output["readings/mean_path"][emitter, index], path, 1e-5 * path)


def test_overlapping_tiny_and_corner_balls(lab):
    detectors = [
        {"Pos": [7.5, 7.5, 0], "R": 0.2},
        {"Pos": [8, 7, 0.5], "R": 2},
        {"Pos": [9, 6, -1], "R": 4},
        {"Pos": [18, 0, 0], "R": 5},
        {"Pos": [9, 7, 5], "R": 40},
    ]
    assert assert_captures(lab, detectors).all()


def test_an_exclusion_ball_makes_an_annulus(lab):
    detectors = [{"Pos": [7, 7, 0], "R": -2}, {"Pos": [7, 7, 0], "R": 4}]
    assert list(assert_captures(lab, detectors) > 0) == [False, True]


def test_a_thousand_detectors(lab):
    rng = np.random.default_rng(3)
    places = rng.uniform(0, 1, (1000, 3)) * [18, 14, 0] + np.outer(np.arange(1000) % 2, [0, 0, 10])
    detectors = [{"Pos": list(place), "R": rng.uniform(0.1, 0.5)} for place in places]
    detectors.sort(key=lambda detector: detector["R"])  # so that none hides a later one
    assert np.count_nonzero(assert_captures(lab, detectors)) > 700


def test_the_aperture_is_a_cut_on_exit_directions(lab):
    detectors = [
        {"Pos": [5, 7, 0], "R": 3, "NA": 0.4},
        {"Pos": [12, 7, 0], "R": 3, "NA": 0.6, "Dir": [0.6, 0, 0.8]},
        {"Pos": [9, 7, 10], "R": 5, "NA": 0.9},
    ]

    def beyond(detector, directions):
        axis = detector.get("Dir", [0, 0, -1 if detector["Pos"][2] else 1])
        cosine = -directions @ axis / np.linalg.norm(directions, axis=1)
        return np.sqrt(1 - detector["NA"] ** 2) - cosine

    assert (assert_captures(lab, detectors, beyond) > 50).all()


def test_a_detecting_face_goes_before_the_balls(lab):
    output = lab.run(phantom(BCFlags="______001000", SaveDataMask="DX"), PHOTONS)
    on_top = output["detected/position"][:, 2] < 1e-6
    np.testing.assert_array_equal(output["detected/detector"], np.where(on_top, -1, 3))
    top = output["detected/weight"][on_top].sum()
    assert top == pytest.approx(output.energy["escaped_faces"][2], rel=1e-6)


def test_reflectance_is_the_map_of_the_detected_photons(lab):
    keys = {"gates": 4, "end": 2e-10, "OutputType": "e", "SaveDataMask": "DX", "DoSaveRef": True}
    shapes, detectors = [{"ZLayers": [[1, 1, 0]]}], [{"Pos": [3, 3, 1], "R": 20}]
    light = source([2.5, 3.2, 0.5])
    slab = scene([6, 7, 8], TISSUES, light, shapes=shapes, detectors=detectors, **keys)
    output = lab.run(slab, PHOTONS, "-B", "mmrmmm")
    x, y, z = output["detected/position"].T
    assert_within(z, 1, 1e-6)
    edges = [np.linspace(0, 2e-10, 5), np.arange(8), np.arange(7)]
    weights = output["detected/weight"] / PHOTONS
    expected = np.histogramdd([output["detected/time"], y, x], edges, weights=weights)[0]
    # A saved position that lies on a plane does not tell which voxel the photon was in.
    unclear = weights[(x % 1 == 0) | (y % 1 == 0)].sum()
    assert_within(output["reflectance"][0, :, 0], expected, 1e-5 * expected + unclear)


def test_trajectories_are_the_paths_of_the_detected_photons(lab):
    keys = {"BCFlags": "______" + EVERY_FACE, "SaveDataMask": "DSPX", "DoMismatch": False}
    light = source([4.3, 3.6, 0], [0.36, -0.48, 0.8], Weight=2)
    box = scene([8, 7, 6], TISSUES[:1], light, voxel=0.5, end=1e-7, DebugFlag="M", **keys)
    output = lab.run(box, 2000)
    paths = output.paths()
    np.testing.assert_array_equal(np.unique(output["trajectories/photon"]), np.arange(2000))
    np.testing.assert_array_equal([len(p) - 2 for p in paths], output["detected/scatters"][:, 0])
    assert_within([path[0] for path in paths], [2.15, 1.8, 0], 1e-6 + lab.slack / 10)
    assert_within([path[-1] for path in paths], output["detected/position"], 1e-5)
    steps = [np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1) for path in paths]
    total = output["detected/path"][:, 0]
    assert_within([step.sum() for step in steps], total, 1e-4 + lab.slack * (total + 0.1))
    weights = 2 * np.exp(-MUA[0] * np.concatenate([step.cumsum() for step in steps]))
    assert_within(output["trajectories/weight"], weights, 2e-5 + lab.slack / 5)
    alone = lab.run(box, 2000, "-D", "T")
    assert_identical(output, alone, output.group("trajectories"))


def test_a_trajectory_that_roulette_ends_stays_in_the_tissue(lab):
    light = source([2, 2, 2], kind="isotropic")
    box = scene([4, 4, 4], [[1, 0.05, 0, 1]], light, MinEnergy=0.5, DebugFlag="T")
    output = lab.run(box, 1000)
    assert output.share("roulette_loss") > 0.1
    assert_within(output["trajectories/position"], 2, 2 + 1e-5 + lab.slack)


@pytest.mark.fp32
def test_a_collision_in_a_mixed_voxel_belongs_to_the_medium_that_caused_it(lab):
    keys = {"BCFlags": "______" + EVERY_FACE, "SaveDataMask": "DSP"}
    box = scene([4, 4, 4], [[0, 3, 0.5, 1], [0, 0, 1, 1]], source([2.2, 1.7, 0]), **keys)
    voxels = np.tile(np.uint16([1 + (2 << 8), 12000]), (4, 4, 4, 1))
    output = lab.run(lab.volume_file(box, voxels, "mixlabel"), 5000)
    scatters, path = output["detected/scatters"], output["detected/path"]
    assert path[:, 1].any()
    assert not scatters[:, 1].any()
    assert_mean(scatters[:, 0] - 3 * path[:, 0], 0)
