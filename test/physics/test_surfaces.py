"""True surfaces and cavities, against an exact ball, the aligned half-space and equilibrium."""

import numpy as np
import pytest

from physics.bodies import (
    TISSUE,
    ball,
    centres,
    half_space,
    in_air,
    light_from_all_sides,
    sphere,
)
from physics.judge import assert_identical, assert_same_shares, assert_share
from physics.scenes import fresnel, source

# From 2e7 photons of a double-precision program with an exact sphere.
BALL_ABSORBS, BALL_DETECTS = 0.2859, 2.103e-3
LAMP = source([10.2, 9.7, 10.4], kind="isotropic")


def as_labels(lab, inputs, labels):
    return lab.volume_file(inputs, labels.astype(np.uint8), "byte")


def radii(size, centre):
    return np.linalg.norm(centres(size) - centre, axis=-1)


@pytest.mark.parametrize(("form", "bias"), [("shape", 0.003), ("mesh", 0.005), ("labels", 0.01)])
def test_a_ball_is_a_ball(lab, form, bias):
    photons = lab.photons(2e5)
    output = lab.run(ball(lab, form, shift=(0.2, 0.3, 0.4)), photons, "-S", 0)
    assert_share(output.absorbed, BALL_ABSORBS, photons, bias + lab.slack)
    assert_share(output["readings/weight"].sum(), BALL_DETECTS, photons, 3 * bias + lab.slack)
    assert "--surfaces voxel" in output.console


@pytest.mark.fp32
def test_the_staircase_is_another_body(lab):
    output = lab.run(ball(lab, "shape"), 2e4, "--surfaces", "voxel")
    assert output.absorbed < 0.8 * BALL_ABSORBS
    assert "tissue_share" not in output.arrays and "--surfaces" not in output.console


@pytest.mark.parametrize("normal", [(1, 1, 1), (1, 0, 1), (-1, 0, 1), (1, -1, 2)])
@pytest.mark.parametrize("head_on", [True, False])
def test_a_beam_through_a_corner_of_the_grid_meets_the_true_surface(lab, normal, head_on):
    inputs = half_space(lab, "shape", normal)
    if not head_on:
        inputs["Optode"]["Source"] = source([40, 40, 37], [0, 0, 1])
    cosine = 1 if head_on else normal[2] / np.linalg.norm(normal)
    specular = lab.run(inputs, 10, "-S", 0).attrs["specular_fraction"]
    assert specular == pytest.approx(fresnel(cosine, 1.4)[0], rel=1e-3)


@pytest.mark.fp32
def test_a_half_space_is_the_same_at_any_tilt(lab):
    photons = lab.photons(1e5)

    def shares(form, normal):
        output = lab.run(half_space(lab, form, normal), photons, "-S", 0)
        return np.array([output.absorbed, output["readings/weight"].sum()])

    aligned = shares("shape", (0, 0, 1))
    for form, normal in ("shape", (1, 2, 3)), ("labels", (1, 2, 3)), ("labels", (0, 1, 4)):
        assert_same_shares(shares(form, normal), aligned, photons, 0.01)


@pytest.mark.fp32
@pytest.mark.parametrize("form", ["shape", "labels"])
def test_the_mean_path_under_uniform_light_is_4_n2_v_over_s(lab, form):
    """The cylinder lies along a diagonal, so that each wall of the cube lights it alike."""
    size, photons, n = [40] * 3, lab.photons(1e5), 1.4
    axis, radius, half = np.ones(3) / np.sqrt(3), 10, 12
    ends = {"C0": list(20 - half * axis), "C1": list(20 + half * axis)}
    shape = {"Cylinder": {"Tag": 1, "R": radius, **ends}}
    light = light_from_all_sides(40)
    inputs = in_air(size, [[0, 0.3, 0, n]], light, shape, OutputType="l", end=1e-7)
    if form == "labels":
        along = (centres(size) - 20) @ axis
        inside = (abs(along) <= half) & (radii(size, 20) ** 2 - along**2 <= radius**2)
        inputs = as_labels(lab, inputs, inside)
    output = lab.run(inputs, photons)
    path = output["pathlength"].sum() * output.energy["launched"] / photons
    # A path's standard deviation is under twice its mean. The rims are rounded.
    tolerance = 5 * 2 / np.sqrt(photons) + 0.015
    assert path == pytest.approx(4 * n**2 * radius * half / (radius + 2 * half), rel=tolerance)


def random_body(lab, seed, media, light, **keys):
    """Odd seeds give shapes, even ones noisy labels. Label 1 fills the rest."""
    rng, size = np.random.default_rng(seed), [20, 20, 20]
    shapes = [{"Grid": {"Tag": 1, "Size": size}}]
    for tag in rng.choice([0, 2, 3], 6).tolist():
        start, end = rng.uniform(0, 20, (2, 3)).round(seed % 3).tolist()
        shapes.append(sphere(start, rng.uniform(1, 6), tag))
        shapes.append({"Cylinder": {"Tag": tag, "C0": start, "C1": end, "R": rng.uniform(1, 3)}})
    inputs = in_air(size, media, light, *shapes, sphere(light["Pos"], 2, 3), **keys)
    if seed % 2:
        return inputs
    distance = radii(size, 10) + rng.normal(0, 0.7, size)
    return as_labels(lab, inputs, np.array([3, 0, 2, 1])[np.digitize(distance, [4, 6, 8])])


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_no_light_leaks_or_sticks(lab, seed):
    """Between mirrors all label 0 is a cavity, so every photon must last to the end."""
    media = [[0, 0.5, 0, 1.33], [0, 1, 0.5, 1.6], [0, 0.2, 0, 1.4]]
    inputs = random_body(lab, seed, media, LAMP, BCFlags="mmmmmm", end=1e-9)
    output = lab.run(inputs, lab.photons(2e3))
    assert "tissue_share" in output.arrays
    assert output.share("out_of_time") == pytest.approx(1, abs=1e-6)


@pytest.mark.fp32
@pytest.mark.parametrize("binning", [1, 2])
def test_a_cut_voxel_has_the_fluence_of_its_tissue(lab, binning):
    """Under uniform light that is the same everywhere in a body that absorbs nothing."""
    light = light_from_all_sides(20)
    body = sphere([10.2, 9.9, 10.1], 8)
    inputs = in_air([20] * 3, [[0, 0.3, 0, 1.4]], light, body, Binning=binning, end=1e-7)
    output = lab.run(inputs, lab.photons(5e4))
    fluence, share = output["fluence"][0, 0], output["tissue_share"]
    assert share.sum() * binning**3 == pytest.approx(4 / 3 * np.pi * 8**3, rel=1e-3)
    rim = (share > 0.1) & (share < 0.6)
    assert fluence[rim].mean() == pytest.approx(fluence[share == 1].mean(), rel=0.04)
    assert not fluence[share == 0].any()
    specks = (share > 0) & (share * binning**3 < 1e-3)
    assert specks.any() and np.isin(fluence[specks], fluence[~specks]).all()


@pytest.mark.fp32
@pytest.mark.parametrize("form", ["shape", "labels"])
def test_light_crosses_a_cavity(lab, form):
    """A beam along a diameter of a clear, hollow ball passes through both its walls."""
    size, centre, mua = [32] * 3, np.full(3, 16.0), 0.05
    shapes = sphere(centre, 14), sphere(centre, 8, 0)
    inputs = in_air(size, [[mua, 0, 1, 1]], source([16.1, 16.2, 0.5]), *shapes)
    if form == "labels":
        inputs = as_labels(lab, inputs, abs(radii(size, centre) - 11) < 3)
    slack = mua * (0.05 if form == "shape" else 0.5)
    assert -np.log(1 - lab.run(inputs, 100).absorbed) == pytest.approx(12 * mua, abs=slack)
    ended = lab.run(inputs, 100, "--surfaces", "voxel")
    assert -np.log(1 - ended.absorbed) == pytest.approx(6 * mua, rel=0.01)


@pytest.mark.fp32
def test_a_detector_in_a_cavity_detects(lab):
    shapes = {"Grid": {"Tag": 1, "Size": [20] * 3}}, sphere([10, 10, 10], 5, 0)
    probe = {"Pos": [10, 10, 5], "R": 0.5}
    light = source([10.1, 10.1, 1])
    inputs = in_air([20] * 3, [[0, 0, 1, 1.5]], light, *shapes, detectors=[probe], end=2.5e-11)
    output = lab.run(inputs, 2e4)
    assert "touches no surface" not in output.console
    assert_share(output["readings/weight"].sum(), 1 - fresnel(1, 1.5)[0], 2e4)


@pytest.mark.fp32
def test_boxes_layers_and_sheets_stay_as_they_are(lab):
    labels = np.zeros((20, 20, 20))
    labels[2:18, 1:17, 3:19] = 1
    labels[5, 1:17, 3:19] = labels[9:14, 6:11, 7:12] = 2
    inputs = as_labels(lab, in_air([20] * 3, [TISSUE, [0.1, 2, 0, 1.6]], LAMP), labels)
    assert_identical(lab.run(inputs, 1e3), lab.run(inputs, 1e3, "--surfaces", "voxel"))


@pytest.mark.fp32
def test_per_voxel_media_have_the_surface_of_their_labels(lab):
    size, photons, media = [20] * 3, lab.photons(3e4), np.array([TISSUE, [0.1, 2, 0, 1.8]])
    labels = np.array([2, 1, 0])[np.digitize(radii(size, 10.2), [5, 9])]
    inputs = in_air(size, media.tolist(), LAMP)
    values = np.vstack([[np.nan, np.nan, 1, 1], media]).astype(np.float32)[labels]
    own = lab.run(lab.volume_file(inputs, values, "asgn_float"), photons)
    labelled = lab.run(as_labels(lab, inputs, labels), photons)
    np.testing.assert_array_equal(own["tissue_share"], labelled["tissue_share"])
    assert_same_shares(own.absorbed, labelled.absorbed, photons)


@pytest.mark.fp32
def test_a_disc_in_a_flat_domain_is_round_and_in_the_open(lab):
    size, light = [1, 24, 24], source([0.5, 12.3, 0.5])
    inputs = in_air(size, [TISSUE], light, sphere([0.5, 12, 12], 10), sphere([0.5, 12, 12], 4, 0))
    output = lab.run(inputs, 1e3)
    assert output["tissue_share"].sum() == pytest.approx(np.pi * (10**2 - 4**2), rel=0.005)
    assert output["fluence"][0, 0, 11:13, 11:13].all() and not output["fluence"][0, 0, 0].any()
