"""Fibres, diffusers, LEDs and maps against their laws, and results in watts."""

import numpy as np
import pytest

from physics.judge import (
    STUDENT_16,
    assert_identical,
    assert_same_shares,
    assert_share,
    assert_uniform,
    assert_within,
    profiles,
)
from physics.scenes import EVERY_FACE, fresnel, phantom, scene, source

CENTRE = np.array([10.0, 10, 10])
TILTED = np.array([0.36, -0.48, 0.8])
FRAME = np.array([[0.48, -0.64, -0.6], [0.8, 0.6, 0], TILTED])  # across, up and the beam
VOXEL, GLASS, PHOTONS = 0.25, 1.5, 8000


def launches(lab, light, voxel=VOXEL, size=(20, 20, 20), **session):
    """Starts in mm and directions, as [photon, axis], in clear glass that no light returns to."""
    session |= {"BCFlags": "aaaaaa" + EVERY_FACE, "SaveDataMask": "DV", "DoSaveVolume": False}
    glass = scene(size, [[0, 0, 1, GLASS]], light, voxel=voxel, DebugFlag="M", **session)
    output = lab.run(glass, PHOTONS)
    return output["trajectories/position"][::2], output["detected/direction"]


def in_frame(lab, kind, **keys):
    starts, directions = launches(lab, source(CENTRE, TILTED, kind, **keys))
    return (starts - CENTRE * VOXEL) @ FRAME.T, directions @ FRAME.T


def turns(vectors):
    return np.arctan2(vectors[:, 1], vectors[:, 0]) / (2 * np.pi) % 1


def squares(vectors):
    return (vectors[:, :2] ** 2).sum(1)


def test_a_fibre_fills_its_core_and_its_cone(lab):
    starts, directions = in_frame(lab, "fiber", Radius=0.6, NA=0.48)
    assert_within(starts[:, 2], 0, 0.01)
    area, etendue = squares(starts) / 0.6**2, squares(directions) * (GLASS / 0.48) ** 2
    for samples in (area, turns(starts), etendue, turns(directions), (area + etendue) % 1):
        assert_uniform(samples, lab.slack)


@pytest.mark.parametrize(
    ("z", "toward", "on_surface", "reflects"),
    [
        (-0.5, 1, False, True),
        (0, 1, False, False),
        (0, 1, True, True),
        (0.5, 1, True, False),
        (20, -1, False, True),
    ],
    ids=["above", "in contact", "on the surface", "within", "on the far face"],
)
def test_a_fibres_cone_and_power_in_a_clear_absorber(lab, z, toward, on_surface, reflects):
    """Refraction keeps n sin(angle), so only the reflection depends on where the tip lies."""
    mua, aperture, watts = 0.4, 0.9, 0.3
    light = source([30, 30, z], [0, 0, toward], "fiber", Radius=0.3, NA=aperture, Power=watts)
    session = {"DoSpecular": True, "SpecularOnSurface": on_surface, "OutputType": "e"}
    session |= {"BCFlags": "aaaaaa", "Binning": [60, 60, 4]}
    block = scene([60, 60, 20], [[mua, 0, 1, GLASS]], light, voxel=VOXEL, **session)
    absorbed = lab.run(block, PHOTONS).volume.ravel()[::toward] * 15 * 15 * 1

    sines = aperture * np.sqrt((np.arange(4000) + 0.5) / 4000)
    reflected, inside = fresnel(np.sqrt(1 - sines**2), GLASS)
    depths = (np.arange(6) - (z * VOXEL if 0 < z < 20 else 0)).clip(min=0)
    left = watts * (1 - reflected * reflects) * np.exp(-mua * depths[:, None] / inside)
    rays = -np.diff(left, axis=0)
    expected = rays.mean(1)
    assert_within(absorbed, expected, 5 * rays.std(1) / np.sqrt(PHOTONS) + lab.exact * expected)


@pytest.mark.fp32
def test_a_fibre_on_layers_is_refracted_once(lab):
    light = source([0, 0, 0], kind="fiber", Radius=0.1, NA=0.6)
    stack = scene([1, 1, 1], [[0, 0, 1, GLASS]], light, BCFlags="__a__a000001", SaveDataMask="DV")
    del stack["Shapes"]
    stack["Session"]["DoSpecular"] = True
    stack["Domain"]["Layers"] = [{"Thickness": 1, "Tag": 1}]
    assert_uniform(squares(lab.run(stack, PHOTONS)["detected/direction"]) * (GLASS / 0.6) ** 2)


def test_a_diffuser_fills_its_cylinder(lab):
    starts, directions = in_frame(lab, "diffuser", Radius=0.5, Length=3)
    for samples in (squares(starts) / 0.5**2, turns(starts), starts[:, 2] / 3 + 0.5):
        assert_uniform(samples, lab.slack)
    for samples in ((directions[:, 2] + 1) / 2, turns(directions)):
        assert_uniform(samples, lab.slack)


def test_a_diffuser_is_a_sum_of_point_sources(lab):
    photons, middle = lab.photons(40_000), np.array([9, 7, 5])
    along = (np.arange(200) + 0.5) / 200 - 0.5
    points = source((middle + 8 * along[:, None] * TILTED).tolist(), kind="isotropic")
    diffuser = source(middle.tolist(), TILTED, "diffuser", Radius=0, Length=4)
    first, second = (
        profiles(lab.run(phantom(light, voxel=0.5, OutputType="e"), photons).volume)
        for light in (points, diffuser)
    )
    assert_same_shares(first, second, photons, lab.slack)


@pytest.mark.parametrize("half_angle", [None, 10, 80])
def test_an_leds_intensity_is_halved_at_its_angle(lab, half_angle):
    keys = {"HalfAngle": half_angle} if half_angle else {}
    starts, directions = in_frame(lab, "led", Size=[2, 0.5], **keys)
    power = np.log(0.5) / np.log(np.cos(np.radians(half_angle))) if half_angle else 1
    cosines = np.sqrt((1 - squares(directions)).clip(min=0))
    assert directions[:, 2].min() > -0.01
    assert_uniform(cosines ** (power + 1), lab.slack)
    for samples in (starts[:, 0] / 2 + 0.5, starts[:, 1] / 0.5 + 0.5, turns(directions)):
        assert_uniform(samples, lab.slack)


def test_a_round_led(lab):
    starts, _ = in_frame(lab, "led", Radius=1.5)
    assert_uniform(squares(starts) / 1.5**2, lab.slack)


@pytest.mark.parametrize("keys", [{}, {"Pos": [1, 0.5, 1], "Size": [1, 2, 0.75]}])
def test_a_map_emits_in_proportion(lab, keys):
    edges, values = np.array([0.5, 1, 0.75]), np.arange(24.0).reshape(4, 3, 2) ** 2 % 7 * 1e20
    light = {"Type": "map", "Pattern": values.tolist(), **keys}
    starts, directions = launches(lab, light, edges.tolist(), values.shape)
    cell = np.array(keys["Size"]) / values.shape if keys else edges
    places = (starts - edges * keys.get("Pos", 0)) / cell
    counts, _ = np.histogramdd(places, [np.arange(count + 1) for count in values.shape])
    assert_share(counts / PHOTONS, values / values.sum(), PHOTONS, lab.slack)
    assert_uniform(places.ravel() % 1, lab.slack)
    assert_uniform((directions[:, 0] + 1) / 2, lab.slack)


def test_a_sparse_map_wastes_no_photon(lab):
    values = np.zeros((18, 14, 10))
    values[9, 7, 5] = 3
    output = lab.run(phantom({"Type": "map", "Pattern": values.tolist()}), 500, "-w", "DW")
    assert output.energy["launched"] == 500 and output.energy["missed_rays"] == 0
    assert (output["detected/launch_weight"] == 1).all()


# ---- Power ----


def beam(x, weight=1, **keys):
    """It is 4 voxels wide, and falls on the top of the block below."""
    edges = {"Param1": [4, 0, 0], "Param2": [0, 4, 0]}
    return source([x, 0, -1, weight], kind="planar", **edges, **keys)


def block(light, **session):
    session = {"DoSpecular": True, "BCFlags": "aaaaaa000001", "OutputType": ["x", "e"], **session}
    return scene([4, 4, 4], [[0.3, 0, 1, GLASS]], light, voxel=0.5, **session)


ENTERS, PASSES = 0.96, np.exp(-0.3 * 2)


@pytest.mark.parametrize("seconds", [None, 60])
def test_power_is_that_of_the_incident_light(lab, seconds):
    light = beam(0, weight=3, Power=0.2, **({"Duration": seconds} if seconds else {}))
    output = lab.run(block(light, gates=4), 2000)
    given = 3 * 0.2 * (seconds or 1) * ENTERS
    fluence = given / 2**2 * -np.diff(np.exp(-0.3 * 0.5 * np.arange(5))) / (0.3 * 0.5)
    for name, expected in (("fluence", fluence), ("absorption", 0.3 * fluence)):
        assert_within(output[name][0].sum(0).mean((1, 2)), expected, lab.exact * expected)
    for reading in (output["readings/weight"], output["readings/time_of_flight"].sum()):
        assert_within(reading, given * PASSES, lab.exact * given)


def test_light_that_misses_counts_and_so_does_its_error(lab):
    output = lab.run(block(beam(-3, Power=2), Uncertainty=True), PHOTONS)
    expected = 2 * ENTERS * PASSES / 4
    error = expected * np.sqrt(0.75 / PHOTONS)  # of the negative binomial count of rays
    assert_within(output["readings/weight"], expected, 5 * error)
    assert 0.3 < output["readings/weight_error"].item() / error < 2


@pytest.mark.parametrize("together", [True, False])
def test_each_source_has_its_own_power(lab, together):
    """The second has three times the weight, but only a quarter of it falls on the block."""
    light = beam(0, Power=2, ID=0 if together else -1) | {"Pos": [[0, 0, -1, 1], [-3, 0, -1, 3]]}
    output = lab.run(block(light, Uncertainty=True), PHOTONS)
    each = 2 * ENTERS * PASSES * np.array([1, 3 / 4])
    tolerance = STUDENT_16 * output["readings/weight_error"].ravel() + lab.exact
    assert tolerance.max() < 0.2
    assert_within(output["readings/weight"].ravel(), each.sum() if together else each, tolerance)


@pytest.mark.parametrize("patterns", [1, 2])
def test_a_pattern_only_shapes_the_power(lab, patterns):
    values = [5, 0] if patterns == 1 else [5, 0.1, 0, 0.3]
    light = beam(0, Power=2, SrcNum=patterns, Pattern={"Data": values})
    light |= {"Type": "pattern", "Param1": [4, 0, 0, 2], "Param2": [0, 4, 0, 1]}
    output = lab.run(block(light), 1000)
    assert_within(output["readings/weight"].ravel(), [2 * ENTERS * PASSES] * patterns, lab.exact)


def test_power_changes_no_photon(lab):
    light = source([7.3, 7.6, -1], TILTED)
    plain, lit = (lab.run(phantom(light | keys), 1000) for keys in ({}, {"Power": 5}))
    assert_identical(plain, lit, list(plain.group("detected")))
    assert_within(lit.volume, 5 * plain.volume, 1e-6 * lit.volume)


@pytest.mark.parametrize("kind", ["f", "e"])
def test_reflectance_is_in_watts_for_each_area(lab, kind):
    cover = [{"ZLayers": [[1, 1, 0]]}]
    light = source([5, 5, 1], Power=2)
    session = {"OutputType": kind, "DoSaveRef": True, "BCFlags": "cc_ccm", "end": 1e-6}
    slab = scene([10, 10, 5], [[0.1, 2, 0, 1]], light, voxel=0.5, shapes=cover, **session)
    output = lab.run(slab, 1000)
    assert_within(output["reflectance"].sum() * 0.5**2, 2 * (1 - output.absorbed), 2 * lab.exact)


def test_fluorescence_has_the_energy_of_its_own_wavelength(lab):
    def emitted_over_excitation(**keys):
        dyed = block(beam(0, WaveLength=500, **keys), OutputType="f")
        dye = {"mua": 0.2, "Yield": 0.5, "Lifetime": 0, "Wavelength": 625}
        dyed["Domain"]["Media"][1] = {"mua": 0.1, "mus": 0, "g": 1, "n": GLASS, "Fluorophore": dye}
        dyed["Domain"]["Media"][1]["Emission"] = "same"
        excitation, emission = lab.run(dyed, 500).volume.reshape(2, -1).sum(1)
        return emission / excitation

    assert_within(emitted_over_excitation(Power=3) / emitted_over_excitation(), 500 / 625, 1e-5)


@pytest.mark.slow
@pytest.mark.fp32
@pytest.mark.parametrize(
    "light",
    [
        source([7, 7, -2], TILTED, "fiber", Radius=1, NA=0.5),
        source([7, 7, 5], TILTED, "diffuser", Radius=1, Length=6),
        source([1, 7, -2], TILTED, "led", Size=[4, 2]),
        {"Type": "map", "Pos": [10, 3, 6], "Size": [6, 6, 3], "Pattern": [[[1], [0]], [[2], [5]]]},
    ],
    ids=lambda light: light["Type"],
)
def test_importance_sampling_gives_the_same_watts(lab, light):
    if lab.target.emulated:
        pytest.skip("eight kernels take a minute to compile for OpenCL on a CPU")
    lit = phantom(light | {"Power": 2}, DoSpecular=True, DoSaveVolume=False, Uncertainty=True)
    runs = [lab.run(lit, lab.photons(60_000), "--importance", to) for to in ("none", "detectors")]
    first, second = (run["readings/weight"] for run in runs)
    error = np.hypot(*(run["readings/weight_error"] for run in runs))
    assert (error < 0.1 * first).all()
    assert_within(first, second, STUDENT_16 * error)
