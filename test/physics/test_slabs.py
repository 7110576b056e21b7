"""Slabs and convex bodies whose answers owe nothing to Monte Carlo."""

import csv
from pathlib import Path

import numpy as np
import pytest

from physics.judge import assert_mean, assert_replicas, assert_share, assert_within
from physics.scenes import EVERY_FACE, LAMBERTIAN, C, fresnel, scene, source

with (Path(__file__).parent / "slabs.tsv").open() as table:
    SLABS = {
        row.pop("name"): {key: float(value) for key, value in row.items()}
        for row in csv.DictReader(table, delimiter="\t")
    }


def slab_scene(name, from_air=False):
    slab = SLABS[name]
    layers = max(4, int(slab["mus"] * slab["thickness_mm"] / 2))
    return scene(
        [2, 3, layers],
        [[slab[key] for key in ("mua", "mus", "g", "n")]],
        source([0.7, 1.4, -1 if from_air else 0]),
        voxel=slab["thickness_mm"] / layers,
        end=(14 / slab["mua"] + 5) * slab["n"] / C,  # leaves under 1e-6 in flight
        BCFlags="ccrccr",
        DoSpecular=from_air,
    )


def fates(output):
    """The shares that are reflected, transmitted and absorbed."""
    faces = output.share("escaped_faces")
    assert not faces[[0, 1, 3, 4]].any()
    return np.array([faces[2], faces[5], output.absorbed])


def entered_fates(total, specular, transmitted):
    return np.array([total - specular, transmitted, 1 - total - transmitted]) / (1 - specular)


def slab_fates(name):
    return entered_fates(*(SLABS[name][key] for key in ("R_total", "R_specular", "T_total")))


def check_fates(lab, output, expected, reference_error):
    slack = np.array([0.01, 0.01, 0.003]) * lab.half + reference_error / expected.clip(min=1e-9)
    assert_share(fates(output), expected, output.photons, slack)


@pytest.mark.emulated("quick")
@pytest.mark.parametrize("name", SLABS)
def test_adding_doubling_slab(lab, name):
    output = lab.run(slab_scene(name), lab.photons(2e5))
    print(name, "reflected, transmitted, absorbed:", fates(output), "exact:", slab_fates(name))
    check_fates(lab, output, slab_fates(name), SLABS[name]["abs_error"])
    # The volume is tallied apart from the accounts.
    absorbed = output.volume.sum() * output.voxel**3 * SLABS[name]["mua"]
    assert absorbed == pytest.approx(output.absorbed, rel=1e-5)


@pytest.mark.parametrize("name", ["giovanelli", "tissue_n14"])
def test_slab_lit_from_air(lab, name):
    output = lab.run(slab_scene(name, from_air=True), lab.photons(1e5))
    entered = output.energy["launched"] / output.photons
    assert entered == pytest.approx(1 - SLABS[name]["R_specular"], abs=2e-6)
    check_fates(lab, output, slab_fates(name), SLABS[name]["abs_error"])


def test_three_layers(lab):
    media = [[0.1, 10, 0.9, 1.37], [0.1, 1, 0, 1.37], [0.2, 1, 0.7, 1.37]]
    layers = [{"ZLayers": [[5, 8, 2], [9, 16, 3]]}]
    light = source([1, 1, 0])
    slab = scene([2, 2, 16], media, light, voxel=0.25, end=1e-9, shapes=layers, BCFlags="ccrccr")
    expected = entered_fates(0.262229, 0.024373, 0.096048)
    check_fates(lab, lab.run(slab, lab.photons(4e5)), expected, 1e-5)


@pytest.mark.parametrize(
    ("name", "threshold"), [("vandehulst", 0.9), ("mid_n15", 0.3), ("mid_n15", 0.01)]
)
def test_roulette_is_unbiased(lab, name, threshold):
    def measure(output):
        assert output.volume.min() >= 0
        assert output.volume.sum() == pytest.approx(output.absorbed, rel=1e-5)
        return [*fates(output), output.share("roulette_gain"), output.share("roulette_loss")]

    flags = "-e", threshold, "-O", "e"
    rows = lab.replicas(slab_scene(name), lab.photons(4e5), measure, *flags)
    assert_replicas(rows[:, :3], slab_fates(name), lab.slack)
    if threshold > 0.1:
        assert rows[:, 4].min() > 0
        assert_replicas(rows[:, 3] - rows[:, 4], 0)


@pytest.mark.parametrize(
    ("degrees", "depth", "transmitted"),
    [
        (0, 0, 0.923077),
        (30, 0, 0.920266),
        (60, 0, 0.836232),
        (0, 0.5, 0.559308),
        (30, 0.5, 0.540883),
        (60, 0.5, 0.450739),
    ],
)
def test_clear_slab_with_fresnel_faces(lab, degrees, depth, transmitted):
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    direction = np.array([0.6 * sine, -0.8 * sine, cosine])
    light = source([1.2, 1.7, -0.1], direction)
    keys = {"BCFlags": "ccrccr" + EVERY_FACE, "DoSpecular": True, "SaveDataMask": "DV"}
    output = lab.run(scene([3, 3, 5], [[depth / 5, 0, 1, 1.5]], light, **keys), lab.photons(2e5))
    r, inside = fresnel(cosine, 1.5)
    reflected = r + r * np.exp(-depth / inside) * transmitted
    assert output.energy["launched"] / output.photons == pytest.approx(1 - r, abs=2e-6)
    check_fates(lab, output, entered_fates(reflected, r, transmitted), 2e-6)
    # Two refractions undo each other.
    assert_within(np.abs(output["detected/direction"]), np.abs(direction), lab.slack + 1e-5)


def lambertian_faces(size, faces):
    """Planar sources just outside the given faces, numbered -x, -y, -z, +x, +y, +z."""
    light = {"Type": "planar", "Pos": [], "Dir": [], "Param1": [], "Param2": []}
    for face in faces:
        axis, far = face % 3, face >= 3
        normal, first, second = np.roll(np.eye(3), -axis, axis=0)
        light["Pos"].append(list(normal * (size[axis] + 1e-5 if far else -1e-5)))
        light["Dir"].append([*(-normal if far else normal), LAMBERTIAN])
        light["Param1"].append([*(first * size), 0])
        light["Param2"].append([*(second * size), 0])
    return light


@pytest.mark.parametrize(
    ("mus", "g", "n"), [(0, 0, 1), (0.5, 0, 1), (2, 0.9, 1.4), (1, -0.5, 1.33), (0.2, 0.3, 2)]
)
def test_mean_path_in_a_cube(lab, mus, g, n):
    light = lambertian_faces([6, 6, 6], range(6))
    keys = {"BCFlags": "______" + EVERY_FACE, "SaveDataMask": "DPW", "DoSpecular": True}
    cube = scene([6, 6, 6], [[0, mus, g, n]], light, voxel=0.5, end=1e-6, **keys)
    output = lab.run(cube, lab.photons(1.2e5), "-H", 1e8)
    paths = output["detected/path"][:, 0] * output["detected/launch_weight"]
    assert len(paths) == output.photons
    assert_mean(paths, 2 * n**2 * 3 / 3, lab.slack)
    total = output.volume.sum() * 0.5**3 * output.energy["launched"]
    assert total == pytest.approx(paths.sum(), rel=1e-5)


@pytest.mark.parametrize(("mus", "g", "n"), [(1, 0, 1), (2, 0.8, 1.4)])
def test_mean_path_in_a_slab(lab, mus, g, n):
    light = lambertian_faces([4, 4, 5], [2])
    keys = {"BCFlags": "ccrccr" + EVERY_FACE, "SaveDataMask": "DPW", "DoSpecular": True}
    slab = scene([4, 4, 5], [[0, mus, g, n]], light, end=1e-6, **keys)
    output = lab.run(slab, lab.photons(1e5), "-H", 1e8)
    assert output.detected["saved"] == output.photons
    paths = output["detected/path"][:, 0] * output["detected/launch_weight"]
    assert_mean(paths, 2 * n**2 * 5, lab.slack)


def test_uniform_light_gives_each_voxel_the_square_of_its_index(lab):
    """Every kind of interface takes part: any fault in detailed balance shows here."""
    media = [[0, 0.8, 0.5, 1.2], [0, 1.5, -0.3, 1.7], [0, 0.4, 0.8, 1.0]]
    labels = np.random.default_rng(5).integers(1, 4, (4, 4, 4), dtype=np.uint8)
    cube = scene([4, 4, 4], media, lambertian_faces([4, 4, 4], range(6)), end=1e-6, DoSpecular=True)
    rows = lab.replicas(
        lab.volume_file(cube, labels, "byte"),
        lab.photons(96e4),
        lambda output: output.volume[0, 0] * output.energy["launched"] / output.photons,
    )
    expected = 4 * np.array([1, 1.2, 1.7, 1.0])[labels] ** 2 / 96
    assert_replicas(rows, expected, lab.slack)
    by_label = [(rows / expected)[:, labels == label].mean(1) for label in (1, 2, 3)]
    assert_replicas(np.transpose(by_label), 1, lab.slack)
