"""Launch laws that the stored cases do not reach, weights, and several sources or patterns."""

import numpy as np
import pytest

from physics.judge import (
    assert_identical,
    assert_mean,
    assert_same_shares,
    assert_share,
    assert_uniform,
    assert_within,
    profiles,
)
from physics.scenes import EVERY_FACE, ISOTROPIC, LAMBERTIAN, phantom, scene, source

CENTRE = np.array([40.0, 40, 40])
TILTED = np.array([0.36, -0.48, 0.8])
FRAME = np.array([[0.48, -0.64, -0.6], [0.8, 0.6, 0], TILTED])  # e1, e2 and the beam
PHOTONS = 20000


def launches(lab, kind, direction=TILTED, **keys):
    """Offsets from the source and directions, as [photon, axis], in a clear medium."""
    light = source(CENTRE, direction, kind, **keys)
    session = {"BCFlags": "______" + EVERY_FACE, "SaveDataMask": "DV", "DoSaveVolume": False}
    output = lab.run(scene([80] * 3, [[0, 0, 1, 1]], light, DebugFlag="M", **session), PHOTONS)
    directions = output["detected/direction"]
    return output["trajectories/position"][::2] - CENTRE, directions


def turn(vectors):
    """The azimuth in the beam's frame, in turns."""
    return np.arctan2(vectors @ FRAME[1], vectors @ FRAME[0]) / (2 * np.pi) % 1


def polar(directions):
    return np.arctan2(np.linalg.norm(np.cross(directions, TILTED), axis=1), directions @ TILTED)


def pixels(values, patterns=1, **keys):
    """A strip of two-voxel pixels along x."""
    count = len(values) // patterns
    edges = {"Param1": [2 * count, 0, 0, count], "Param2": [0, 2, 0, 1], "SrcNum": patterns}
    pattern = {"Nx": count, "Ny": 1, "Data": list(values)}
    return source([0, 0, 0], kind="pattern", Pattern=pattern, **edges, **keys)


@pytest.mark.parametrize(("wavelength", "focus"), [(0, 0), (20, 25)])
def test_gaussian_waist(lab, wavelength, focus):
    offsets, _ = launches(lab, "gaussian", [*TILTED, focus], Param1=[10, wavelength, 0, 0])
    waist = 10 * np.hypot(1, focus * wavelength / (np.pi * 100))
    radius = np.linalg.norm(offsets, axis=1)
    assert_share(np.mean(radius < waist), 0.8647, PHOTONS)
    assert_uniform(np.exp(-2 * (radius / waist) ** 2))
    assert_uniform(turn(offsets))


@pytest.mark.parametrize("half_angle", [0.03, 1e-3, 2.5])
def test_cone_has_no_dip_on_its_axis(lab, half_angle):
    _, directions = launches(lab, "cone", (0, 0, 1), Param1=[half_angle, 0, 0, 0])
    angle = np.arctan2(np.hypot(*directions.T[:2]), directions[:, 2])
    assert_uniform((np.sin(angle / 2) / np.sin(half_angle / 2)) ** 2, lab.slack)


def test_ring_sector_in_the_frame_of_a_tilted_beam(lab):
    offsets, directions = launches(lab, "ring", Param1=[9, 5, 1, 4])
    assert_within(offsets @ TILTED, 0, 1e-2 if lab.half else 1e-4)
    assert_uniform(((offsets**2).sum(1) - 25) / 56)
    assert_uniform((turn(offsets) * 2 * np.pi - 1) / 3)
    assert_within(directions, TILTED, 1e-6 + lab.slack / 10)


@pytest.mark.parametrize("focus", [12, -12])
def test_focused_rays_pass_through_the_focus(lab, focus):
    offsets, directions = launches(lab, "disk", [*TILTED, focus], Param1=[6, 0, 0, 0])
    towards = (focus * TILTED - offsets) * np.sign(focus)
    towards /= np.linalg.norm(towards, axis=1, keepdims=True)
    assert_within(directions, towards, 1e-5 + lab.slack / 5)


def test_a_focus_at_infinity_is_collimated(lab):
    _, directions = launches(lab, "disk", [*TILTED, "_Inf_"], Param1=[6, 0, 0, 0])
    assert_within(directions, TILTED, 1e-6 + lab.slack / 10)


@pytest.mark.parametrize("kind", ["pencil", "disk"])
def test_lambertian_and_isotropic_launch(lab, kind):
    _, directions = launches(lab, kind, [*TILTED, LAMBERTIAN], Param1=[2, 0, 0, 0])
    assert (directions @ TILTED).min() > -1e-3
    assert_uniform((directions @ TILTED) ** 2)
    assert_uniform(turn(directions))
    _, directions = launches(lab, kind, [*TILTED, ISOTROPIC], Param1=[2, 0, 0, 0])
    assert_uniform((1 + directions @ TILTED) / 2)


def test_hyperboloid_has_its_waist_at_the_given_distance(lab):
    offsets, directions = launches(lab, "hyperboloid", Param1=[2, 15, 5, 0])
    at_waist = offsets + directions * (15 / (directions @ TILTED))[:, None] - 15 * TILTED
    assert_uniform(np.exp(-2 * (at_waist**2).sum(1) / 4), lab.slack)
    assert_uniform(np.exp(-2 * (offsets**2).sum(1) / 40))


def test_angle_table_of_discrete_angles(lab):
    _, directions = launches(lab, "pencil", [*TILTED, 1], AngleInverseCDF=[0.1, 0.25, 0.7])
    near = np.abs(polar(directions)[:, None] / np.pi - [0.1, 0.25, 0.7]) < 1e-3
    assert near.any(1).all()
    assert_share(near.mean(0), [1 / 3] * 3, PHOTONS)


def test_line_with_a_fan(lab):
    keys = {"Param1": [10, 0, 0, 0], "Param2": [0.4, 0, 0, 0]}
    offsets, directions = launches(lab, "line", **keys)
    assert_uniform(offsets[:, 0] / 10)
    assert_within(directions[:, 0], 0, 1e-6)
    fan = np.arctan2(directions[:, 1], directions[:, 2]) - np.arctan2(TILTED[1], TILTED[2])
    assert_uniform(fan / 0.8 + 0.5)


def test_pencil_array_of_one_row(lab):
    offsets, _ = launches(lab, "pencilarray", Param1=[9, 0, 0, 4], Param2=[0, 7, 0, 1])
    assert_within(offsets[:, 1:], 0, 1e-5)
    assert_share((np.abs(offsets[:, :1] - [0, 3, 6, 9]) < 1e-3).mean(0), [0.25] * 4, PHOTONS)


def test_rays_that_miss_are_drawn_again(lab):
    light = source([-6, 0, -3], kind="planar", Param1=[8, 0, 0, 0], Param2=[0, 2, 0, 0])
    output = lab.run(scene([4, 2, 2], [[0, 0, 1, 1]], light), PHOTONS)
    assert output.energy["launched"] == PHOTONS
    assert_share(output.volume[0, 0, 0].sum(0), [0.5, 0.5, 0, 0], PHOTONS)


def test_a_ray_from_outside_finds_a_clipped_corner(lab):
    keys = {"shapes": [{"Grid": {"Tag": 0, "Size": [9, 3, 9]}}], "OutputType": "l"}
    empty = scene([9, 3, 9], [[0, 0, 1, 1]], source([-0.95, 1.5, 0], [1, 0, 1]), **keys)
    empty["Shapes"].append({"Box": {"Tag": 1, "O": [4, 1, 4], "Size": [1, 1, 1]}})
    volume = lab.run(empty, 10).volume
    # In fp16 a flight of up to four voxels has a last place of 2^-9.
    assert volume[0, 0, 4, 1, 4] == pytest.approx(0.05 * 2**0.5, abs=2**-8 if lab.half else 1e-5)


def test_a_launch_just_short_of_a_face_starts_in_its_own_voxel(lab):
    keys = {"shapes": [{"ZLayers": [[1, 20, 0]]}], "DoSpecular": True, "SpecularOnSurface": False}
    for depth, entered in (19.9999, 0.96), (20, 1):
        beam = scene([2, 2, 24], [[1, 0, 1, 1.5]], source([1, 1, depth]), **keys)
        assert lab.run(beam, 100).energy["launched"] == pytest.approx(100 * entered, rel=1e-6)


@pytest.mark.parametrize("values", [(1, 0.5), (1, -0.5), (1e-9, 1, 0, 0.25), (-3e8, -1e8)])
def test_pixel_values_weigh_once(lab, values):
    values = np.array(values)
    strip = scene([2 * len(values), 2, 2], [[0, 0, 1, 1]], pixels(values.tolist()))
    output = lab.run(strip, lab.photons(1e5), "-U", 0)
    columns = output.volume[0, 0, 0].reshape(2, -1, 2).sum((0, 2))
    lit = values != 0
    assert not columns[~lit].any()
    assert_share(columns[lit] / values[lit] / output.photons, 1 / lit.sum(), output.photons)
    assert columns.sum() == pytest.approx(output.energy["launched"], rel=1e-5)


@pytest.mark.parametrize("weight", [-1, -2.5, 1e-11, 3e11])
def test_normalised_results_do_not_depend_on_the_weight(lab, weight):
    plain = phantom(MinEnergy=0.2)
    scaled = phantom(plain["Optode"]["Source"] | {"Weight": weight}, MinEnergy=0.2 * abs(weight))
    first, second = lab.run(plain, 5000), lab.run(scaled, 5000)
    assert_within(second.volume, first.volume, 1e-5 * first.volume)
    assert_within(second["detected/weight"] / first["detected/weight"] / weight, 1, 1e-6)
    assert second.energy["launched"] / weight == pytest.approx(5000)


def test_opposite_weights_cancel(lab):
    box = scene([4, 2, 4], [[0.1, 1, 0.5, 1]], pixels([1, -1]), OutputType="e")
    photons = lab.photons(2e5)
    both = lab.run(box, photons, "-U", 0).volume[0, 0].sum((0, 1)) / photons
    box["Optode"]["Source"] = pixels([1, 0])
    left = lab.run(box, photons).volume[0, 0].sum((0, 1))
    # A photon's contribution has a square of at most its magnitude, which bounds the variance.
    error = np.sqrt((left + left[::-1]) / photons)
    assert_within(both, (left - left[::-1]) / 2, 5 * error)


TWO = {
    "Type": "disk",
    "Pos": [[5, 6, 0, 1], [12, 7, 10, 3]],
    "Dir": [[0, 0, 1, 0], [0, 0.6, -0.8, 0]],
    "Param1": [[2, 0, 0, 0], [1, 0, 0, 0]],
}


def summary(output, index):
    """Shares of one source's energy: by layer, by gate, and by detector and gate."""
    volume, curves = output.volume[index], output["readings/time_of_flight"][index]
    return np.concatenate([profiles(volume), volume.sum((1, 2, 3)), curves.ravel()])


def test_separate_and_merged_sources_equal_their_own_runs(lab):
    def run(source_id, photons):
        return lab.run(phantom(TWO | {"ID": source_id}, gates=5, OutputType="e"), photons)

    photons = lab.photons(5e4)
    alone = [summary(run(k, photons), 0) for k in (1, 2)]
    separate, merged = run(-1, 2 * photons), run(0, 2 * photons)
    for k in (0, 1):
        assert_same_shares(summary(separate, k), alone[k], photons, lab.slack)
    assert_same_shares(summary(merged, 0), (alone[0] + 3 * alone[1]) / 4, photons, lab.slack)
    assert_identical(separate, merged, separate.group("detected"))
    assert set(separate["detected/source"]) == {1, 2}


def test_shared_patterns_equal_their_own_runs(lab):
    patterns = np.array([[1, 0.5, 0, 0.2, 0.9], [0, 20, 30, 10, 30], [1e-6] * 5])
    photons = lab.photons(6e4)

    def run(light):
        light["Pos"] = [4, 5, 0]
        return lab.run(phantom(light, gates=3, OutputType="e", SaveDataMask="DW"), photons)

    shared = run(pixels(patterns.T.ravel().tolist(), 3))
    for k, pattern in enumerate(patterns):
        # Relative to their mean, weights reach this far above 1.
        spread = pattern.max() / pattern.mean()
        alone = run(pixels(pattern.tolist()))
        assert_same_shares(summary(shared, k), summary(alone, 0), photons / spread, lab.slack)
        weights = shared["detected/weight"] * pattern[shared["detected/pixel"]]
        sums = np.bincount(shared["detected/detector"], weights)[1:]
        scale = sums / shared["readings/weight"][k]
        assert_within(scale, scale[0], 1e-5 * scale[0])
        assert_within(
            scale[0] / photons,
            pattern.mean(),
            5 * pattern.std() / photons**0.5 + 1e-5 * pattern.mean(),
        )


def test_the_launch_weight_column_follows_a_fourier_pattern(lab):
    edges = {"Param1": [8, 0, 0, 3.25], "Param2": [0, 6, 0, 2.5]}
    keys = {"BCFlags": "______000001", "SaveDataMask": "DXW"}
    light = source([0, 0, 0], kind="fourier", **edges)
    output = lab.run(scene([8, 6, 2], [[0, 0, 1, 1]], light, **keys), PHOTONS)
    a, b = output["detected/position"].T[:2] / [[8], [6]]
    expected = (1 + 0.5 * np.cos(2 * np.pi * (3 * a + 2 * b + 0.25))) / 2
    assert_within(output["detected/launch_weight"], expected, 1e-4 + lab.slack)
    assert_mean(output["detected/launch_weight"], 0.5)
