"""Adjoint Jacobians against their definitions, replay and finite differences."""

import numpy as np
import pytest

from advanced.scenes import SIGMAS, assert_mean, centres, scene, two_layers


def definitions(result):
    """a, d, u and v as [pair, z, y, x], for two sources and two detectors."""
    voxel = result.attrs["voxel_mm"]
    fluence = result.whole("fluence").sum(1)
    gradient = np.stack(np.gradient(fluence, voxel, axis=(1, 2, 3), edge_order=2), -1)
    _, mus, g, _ = np.moveaxis(result["media"][result["labels"]], -1, 0)
    pairs = [(0, 2), (0, 3), (1, 2), (1, 3)]
    a = np.stack([-(voxel**3) * fluence[i] * fluence[k] for i, k in pairs])
    d = np.stack([-(voxel**3) * (gradient[i] * gradient[k]).sum(-1) for i, k in pairs])
    return {"a": a, "d": d, "u": -d / (3 * (1 - g) * mus**2), "v": -d / (3 * (mus * (1 - g)) ** 2)}


@pytest.mark.parametrize("frequency", [0, 2e9])
@pytest.mark.parametrize("letter", "aduvwq")
def test_each_output_follows_its_definition(simulate, letter, frequency):
    document = two_layers(OutputType=letter)
    document["Optode"]["Source"].update(Pos=[[4.5, 5.5, 0], [7.5, 2.5, 0]], Frequency=frequency)
    result = simulate(document)
    expected = definitions(result)
    kinds = {"w": "ad", "q": "av"}.get(letter, letter)
    assert ("second_jacobian" in result) == (len(kinds) == 2)
    for name, kind in zip(("jacobian", "second_jacobian"), kinds, strict=False):
        found = result.whole(name)[:, 0]
        assert np.iscomplexobj(found) == (frequency > 0)
        assert np.allclose(found, expected[kind], rtol=1e-3, atol=1e-6 * np.abs(found).max())
        assert result.units[name] == ("1/mm^3" if kind == "d" else "1/mm")


def test_a_surface_inside_the_grid_is_an_edge_too(simulate):
    bare = simulate(two_layers(), "-O", "d")["jacobian"]
    padded = two_layers()
    padded["Shapes"] = [{"Grid": {"Size": [14, 11, 10], "Tag": 0}}, {"ZLayers": [1, 2, 1]}]
    padded["Shapes"].append({"ZLayers": [3, 8, 2]})
    found = simulate(padded, "-O", "d", "-X", 1)["jacobian"]
    assert not found[:, :, 8:].any()
    assert np.allclose(found[:, :, :8], bare, rtol=1e-4, atol=0)


def test_a_detector_needs_a_direction(refusal):
    document = two_layers()
    del document["Optode"]["Detector"][1]["Dir"]
    assert "Dir" in refusal(document, "-O", "a")


@pytest.mark.parametrize("n", [pytest.param(1, marks=pytest.mark.slow), 1.37])
def test_the_mua_jacobian_matches_replay(simulate, effort, n):
    runtime, times = effort
    size, source, detector, radius = (28, 20, 14), [9, 10, 0], [19, 10, 0], 2
    document = scene(
        size,
        [[0.01, 1, 0, n]],
        {"Pos": source},
        detectors=[{"Pos": detector, "R": radius, "Dir": [0, 0, 1, "-_Inf_"]}],
    )
    adjoint = simulate(document, "-O", "a", "-n", 6e5 * times, "--runtime", runtime)
    replay = simulate(document, "-O", "j", "-n", 3e6 * times, "--runtime", runtime, "-H", 1)
    product, path = -adjoint.whole("jacobian")[0, 0], replay.whole("jacobian")[0, 0]

    point = centres(size)
    # By reciprocity, the detector reads 4 n^2 / T x the light that leaves each mm^2. T is the share
    # of the detector's own light that enters; it has half of the photons.
    entered = adjoint["readings/launched_energy"][1] / (adjoint.attrs["photons"] / 2)
    reading = 4 * n**2 / entered * replay["readings/weight"].sum() / (np.pi * radius**2)

    far = np.linalg.norm(point - source, axis=-1) > 3
    far &= np.linalg.norm(point - detector, axis=-1) > 3 + radius
    block = (point // [7, 20, 3] @ [1, 0, 4]).astype(int)[far]
    expected, found = np.bincount(block, path[far]), np.bincount(block, product[far]) / reading
    bright = expected > 0.02 * expected.sum()
    print(np.round(found[bright] / expected[bright], 3))
    assert bright.sum() >= 6
    # The noise is that of the few photons that cross from source to detector, in either run.
    noise = np.sqrt(2 / replay["readings/count"].sum() + 1 / adjoint["readings/count"][0].sum())
    assert np.allclose(found[bright], expected[bright], rtol=0.1 + SIGMAS * noise, atol=0)
    assert found.sum() == pytest.approx(expected.sum(), rel=0.1)


@pytest.mark.slow
def test_the_scattering_jacobians_match_finite_differences(simulate, effort):
    """In a column with cyclic sides, whose fluence is smooth and takes few photons."""
    runtime, times = effort
    mus, g, step = 2.5, 0.2, 0.3  # the step is in ln(mus)

    def column(layer_mus, seed, letter):
        document = scene(
            (2, 2, 24),
            [[0.02, mus, g, 1], [0.02, layer_mus, g, 1]],
            {"Type": "isotropic", "Pos": [1, 1, 5.5]},
            shapes=[{"ZLayers": [10, 15, 2]}],
            detectors=[{"Pos": [1, 1, 18.5], "R": 0.9, "Dir": [0, 0, 1, "_NaN_"]}],
            voxel=0.5,
            BCFlags="ccacca",
        )
        return simulate(document, "-O", letter, "-E", seed, "-n", 4e4 * times, "--runtime", runtime)

    reduced = mus * (1 - g)
    slopes = {"d": -1 / (3 * reduced), "u": mus, "v": reduced}  # of each property by ln(mus)
    changes = []
    for seed in range(1, 13):
        low, high = (column(mus * np.exp(s), seed, "f")["fluence"] for s in (-step, step))
        changes.append((high - low)[0, 0, 18].mean() / (2 * step))
    for letter, slope in slopes.items():
        result = column(mus, 99, letter)
        derivative = slope * result.whole("jacobian")[0, 0][result["labels"] == 2].sum()
        # Diffusion theory is good to a few times mua / mus'; the product has 2 % of noise.
        assert_mean(np.array(changes) / derivative, 1, finest=0.25, slack=0.05)


def test_a_detectors_own_light_is_not_its_signal(launch, load):
    document = two_layers(OutputType="a", TargetError=0.01, TargetDetector=1, Importance="none")
    report = launch(document, "adjoint").stdout
    result = load("adjoint")
    count, weight, error = (result["readings/" + n] for n in ("count", "weight", "weight_error"))
    assert weight[1, 0] > 3 * weight[0, 0]
    assert f" 1 {count[0, 0]:12d} photons  weight {weight[0, 0]:.5e}" in report
    assert result.attrs["reached_error"] == pytest.approx(error[0, 0] / weight[0, 0])


def test_a_legacy_format_that_would_drop_the_reflectance_is_refused(launch):
    document = two_layers(OutputType="a", DoSaveRef=True, Photons=300)
    document["Shapes"].append({"ZLayers": [8, 8, 0]})
    assert "keeps the reflectance" in launch(document, "old", "-F", "mc2", check=False).stderr
    launch(document, "new")


def test_a_window_that_leaves_out_light(launch, refusal):
    document = two_layers()
    document["Forward"] = {"T0": 0, "T1": 2e-11, "Dt": 1e-11}
    assert "not the steady state" in launch(document, "early", "-O", "a").stderr
    document["Forward"]["T0"] = 1e-11
    assert "Forward.T0" in refusal(document, "-O", "a")


@pytest.mark.slow
def test_the_mean_path_normalises_the_mua_jacobian(simulate):
    """As doc/sensitivity.md says, on a curved body whose detector was given off its surface."""
    centre, radius = np.array([18, 12, 31]), 30

    def on_ball(along, above):
        return (centre - (radius + above) * np.array([np.sin(along), 0, np.cos(along)])).tolist()

    balls = [{"Sphere": {"O": centre.tolist(), "R": radius - 3 * k, "Tag": k + 1}} for k in (0, 1)]
    document = scene(
        (36, 24, 16),
        [[0.02, 1, 0, 1.37]] * 2,
        {"Pos": on_ball(-0.2, 0)},
        shapes=[{"Grid": {"Size": [36, 24, 16], "Tag": 0}}, *balls],
        detectors=[{"Pos": on_ball(0.2, 0.9), "R": 2}],
    )
    document["Domain"]["Surfaces"] = "smooth"
    document["Optode"]["Snap"] = True
    result = simulate(document, "-O", "a", "-n", 1e5)
    shape, path = result.whole("jacobian")[0, 0], result["readings/mean_path"][0, 0].sum()
    deep = (path * shape / shape.sum())[result["labels"] == 2].sum()
    exact = simulate(document, "-S", 0, "--target-error", 0.03, "-n", 1e7)
    shallow, true_deep = exact["readings/mean_path"][0, 0]
    # The paths of single photons spread by less than their mean.
    assert path == pytest.approx(shallow + true_deep, rel=3 / result["readings/count"][0, 0] ** 0.5)
    # Diffusion theory understates the path beside the optodes, as the manual warns.
    assert 0.95 < deep / path / (true_deep / (shallow + true_deep)) < 1.2
