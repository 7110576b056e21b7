"""The sensitivity matrix against the detected photons of forward runs, and finite differences."""

import copy

import numpy as np
import pytest

import turbid

pytestmark = pytest.mark.fp32
FREQUENCY, GATE = 1e9, 4e-11
MEDIA = [[0, 0, 1, 1], [0.03, 2, 0.3, 1.4], [0.01, 0.7, 0, 1.33]]


def slab(detectors=((9, 4), (6, 7.5)), **session):
    """Voxels of 0.5 mm, in two layers that are 2 and 4 mm thick."""
    return {
        "Session": {"RNGSeed": 7} | session,
        "Domain": {"LengthUnit": 0.5, "OriginType": 1, "Media": copy.deepcopy(MEDIA)},
        "Shapes": [{"Grid": {"Size": [26, 20, 12], "Tag": 2}}, {"ZLayers": [1, 4, 1]}],
        "Optode": {"Probe": {"Sources": [4, 4, 0], "Detectors": [[*at, 0] for at in detectors]}},
    }


def run(lab, scene, photons=3000):
    lab.start(scene, photons)
    return turbid.load(lab.folder / "out.h5")


def sums(result, of="d_mua"):
    """[row, medium]"""
    labels = result["labels"].values.ravel()
    return np.array([result.matrix(of) @ (labels == k) for k in result.channels["medium"].values]).T


@pytest.mark.parametrize("importance", ["none", "detectors"])
def test_each_derivative_is_that_of_the_detected_photons(lab, importance):
    scene = slab(Importance=importance, SaveDataMask="DSP")
    scene["Forward"] = {"T0": 0, "T1": 4 * GATE, "Dt": GATE}
    forward = run(lab, scene)
    scene["Session"]["Sensitivity"] = {"Scattering": True, "Gates": True, "MeanTime": True}
    scene["Optode"]["Source"] = {"Frequency": FREQUENCY}
    result = run(lab, scene)
    channels = result.channels
    assert np.allclose(channels["reading"], forward["readings/weight"][0], rtol=1e-5)
    assert np.allclose(channels["time_of_flight"], forward["readings/time_of_flight"][0], rtol=1e-5)
    for row in range(2):
        photons = forward.detected.isel(photon=forward["detected/detector"].values == row + 1)
        weight, time = photons["weight"].values.astype(float), photons["time"].values.astype(float)
        phasor = weight * np.exp(2j * np.pi * FREQUENCY * time)
        mean_time, path = np.average(time, weights=weight), photons["path"].values.astype(float)
        assert len(weight) > 10
        assert channels["mean_time"][row] == pytest.approx(mean_time, rel=1e-4)
        assert channels["amplitude"][row] == pytest.approx(abs(phasor.sum()) / 3000, rel=1e-4)
        assert channels["phase"][row] == pytest.approx(np.angle(phasor.sum()), rel=1e-4)
        scattering = photons["scatters"].values / np.array(MEDIA)[1:, 1] - path
        for by, score in [("d_mua", -path), ("d_mus", scattering)]:
            expected = {
                "": weight @ score / weight.sum(),
                "mean_time_": (weight * (time - mean_time)) @ score / weight.sum(),
                "amplitude_": (phasor @ score / phasor.sum()).real,
                "phase_": (phasor @ score / phasor.sum()).imag,
            }
            for of, value in expected.items():
                slack = 1e-4 * path.mean() * (mean_time if of == "mean_time_" else 1)
                assert np.allclose(sums(result, of + by)[row], value, rtol=1e-3, atol=slack), (
                    of + by
                )
            for gate in range(4):
                share = weight * (time // GATE == gate)
                found = sums(result, "gates_" + by)[4 * row + gate]
                assert np.allclose(found * share.sum(), share @ score, atol=1e-3 * share.sum())


def test_the_matrix_predicts_a_change_of_absorption(lab):
    """Plain photons take the same paths whatever the absorption, so the difference has no noise."""
    step = 1e-3

    def with_change(change):
        scene = slab(Importance="none", Sensitivity={"MeanTime": True})
        scene["Optode"]["Source"] = {"Frequency": FREQUENCY}
        scene["Domain"]["Media"][2][0] += change
        return run(lab, scene, 2000)

    low, middle, high = map(with_change, (-step, 0, step))
    for name, of in [
        ("reading", "d_mua"),
        ("amplitude", "amplitude_d_mua"),
        ("phase", "phase_d_mua"),
        ("mean_time", "mean_time_d_mua"),
    ]:
        ends = np.array([low.channels[name], high.channels[name]])
        change = np.diff(np.log(ends) if name in ("reading", "amplitude") else ends, axis=0)[0]
        assert np.allclose(sums(middle, of)[:, 1], change / (2 * step), rtol=3e-3, atol=0), name


@pytest.mark.parametrize("exact", [False, True], ids=["smoothed", "shapes"])
def test_the_labels_sum_the_matrix_to_the_mean_paths_across_cut_voxels(lab, exact):
    centre, radii = np.array([14.2, 10.4, -8]), [20.6, 18.4, 16.3]
    media = [[0, 0, 1, 1], [0.02, 1.5, 0, 1.4], [0.004, 0.3, 0, 1.33], [0.02, 1.5, 0, 1.4]]
    balls = [{"Sphere": {"O": [*centre], "R": r, "Tag": k + 1}} for k, r in enumerate(radii)]
    scene = {
        "Session": {"RNGSeed": 3, "Sensitivity": True},
        "Domain": {"OriginType": 1, "Media": media},
        "Shapes": [{"Grid": {"Size": [28, 20, 14], "Tag": 0}}, *balls],
        "Optode": {"Probe": {"Sources": [9, 10, 12], "Detectors": [19, 10, 12]}},
    }
    if not exact:
        scene = lab.volume_file(scene, turbid.Simulation(scene).labels, "byte")
    result = run(lab, scene, 10_000)
    assert np.allclose(-sums(result), result.channels["mean_path"], rtol=0.03)
    assert not result.volume().values[result["labels"].values == 0].any()


def test_overlapping_detectors_read_what_they_would_alone(lab):
    places = [(9, 4), (9.5, 4)]
    together = run(lab, slab(places, Sensitivity=True))
    for row, place in enumerate(places):
        alone = run(lab, slab([place], Sensitivity=True))
        assert together.channels["reading"][row] == alone.channels["reading"][0] > 0
        assert np.array_equal(together.volume(detector=row + 1), alone.volume())


def test_light_that_strays_far_from_its_optodes_is_kept(lab):
    """A nearly clear layer between mirrors carries it far away, and back."""
    scene = slab([(4, 2)], Sensitivity=True, BCFlags="mm_mmm", Importance="none")
    scene["Shapes"] = [{"Grid": {"Size": [150, 8, 12], "Tag": 2}}, {"ZLayers": [1, 2, 1]}]
    scene["Domain"]["Media"][2] = [0.001, 0.01, 0, 1.4]
    scene["Optode"]["Probe"]["Sources"] = [1, 2, 0]
    result = run(lab, scene)
    assert result.volume().values[:, :, 60:].any()  # the first box ends at 43
    assert np.allclose(-sums(result), result.channels["mean_path"], rtol=1e-4)


def test_bins_and_a_region_hold_the_sums_of_their_voxels(lab):
    def volume(**session):
        scene = slab([(64, 4)], Sensitivity=True, **session)
        scene["Shapes"][0]["Grid"]["Size"][0] = 210
        scene["Optode"]["Probe"]["Sources"][0] = 60
        return run(lab, scene, 1000).volume().values

    whole = volume()
    binned = whole.reshape(6, 2, 4, 5, 70, 3).sum(axis=(1, 3, 5))
    assert np.allclose(volume(Binning=[3, 5, 2]), binned, rtol=1e-4)
    assert np.array_equal(volume(Region=[[115, 2, 1], [130, 15, 9]]), whole[1:9, 2:15, 115:130])


@pytest.mark.slow
def test_every_reading_reaches_the_target_with_an_honest_error(lab):
    scores = []
    for seed in range(1, 17):
        scene = slab([(11, 4), (6, 7.5)], Sensitivity=True, RNGSeed=seed, TargetError=0.04)
        channels = run(lab, scene, 1e8).channels
        assert np.all(channels["reading_error"] <= 0.04 * channels["reading"])
        scores.append([channels["reading"], channels["reading_error"]])
    reading, error = np.moveaxis(np.array(scores), 1, 0)
    plain = run(lab, slab([(11, 4), (6, 7.5)], Uncertainty=True, DoSaveVolume=False), 2e6).readings
    noise = np.hypot(plain["weight_error"][0], error.mean(axis=0) / 4)
    assert np.all(abs(reading.mean(axis=0) - plain["weight"][0]) < 4 * noise)
    # 30 degrees of freedom
    assert 0.6 < np.mean(reading.var(axis=0, ddof=1) / (error**2).mean(axis=0)) ** 0.5 < 1.5


def test_branches_among_layers_are_replayed_as_they_were_traced(lab):
    scene = slab([(14, 4)], Sensitivity=True)
    del scene["Shapes"]
    layers = [{"Thickness": 2, "Tag": 1}, {"Thickness": 4, "Tag": 2}]
    scene["Domain"] |= {"Layers": layers, "Dim": [1, 1, 12]}
    result = run(lab, scene)
    assert result.attrs["importance"] == "detectors"
    assert np.allclose(-sums(result), result.channels["mean_path"], rtol=1e-4)
