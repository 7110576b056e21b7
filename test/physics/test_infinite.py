"""Scattering in an unbounded medium: exact identities, moments and the point source."""

import numpy as np
import pytest

from physics.judge import SIGMAS, assert_mean, assert_share, assert_uniform, assert_within
from physics.scenes import C, absorber_fluence, scene, source


def moments(path, transport_length):
    """The mean depth along the beam and the mean square distance after this path."""
    depth = -transport_length * np.expm1(-path / transport_length)
    return depth, 2 * transport_length * (path - depth)


def cloud(mus, g, path, size=(81, 81, 81), direction=(0, 0, 1), mua=0, **keys):
    light = source(np.array(size) / 2, direction)
    return scene(size, [[mua, mus, g, 1.4]], light, end=path * 1.4 / C, **keys)


def first_flights(output, count):
    """[photon, flight, axis] in mm, from launch to the `count`th scattering."""
    points = np.array([path[: count + 1] for path in output.paths() if len(path) > count + 1])
    assert len(points) >= output.photons - 1
    return np.diff(points, axis=1)


def deflections(flights):
    directions = flights / np.linalg.norm(flights, axis=2, keepdims=True).clip(min=1e-30)
    return (directions[:, 1:] * directions[:, :-1]).sum(2)


def henyey_greenstein_cdf(cosine, g):
    if abs(g) < 1e-3:
        return (1 + cosine) / 2
    return (1 - g**2) / (2 * g) * ((1 + g**2 - 2 * g * cosine) ** -0.5 - 1 / (1 + g))


@pytest.mark.parametrize("faces", ["cccccc", "mmmmmm", "cmccmc"])
@pytest.mark.parametrize(("mua", "mus", "g"), [(0, 1, 0), (0.03, 5, 0.9), (0.2, 0.5, -0.7)])
def test_absorption_by_time_is_independent_of_scattering(lab, mua, mus, g, faces):
    output = lab.run(cloud(mus, g, 50, (3, 4, 5), mua=mua, gates=9, BCFlags=faces), 500)
    expected = absorber_fluence(mua, np.array([0, 1e9]), np.linspace(0, 50, 10), 1)[:, 0]
    assert_within(output.volume[0].sum((1, 2, 3)), expected, (1e-4 + lab.slack) * expected)
    assert output.absorbed == pytest.approx(-np.expm1(-50 * mua), rel=1e-4)
    assert output.energy["escaped"] == 0


@pytest.mark.parametrize(("mus", "g"), [(0.5, 0), (4, 0.9), (0.2, -0.6), (20, 0.99)])
def test_moments_of_the_fluence(lab, mus, g):
    output = lab.run(cloud(mus, g, 40, gates=2), lab.photons(4e4 if mus < 10 else 1e4))
    late = output.volume[0, 1] / 20
    z, y, x = np.ogrid[-40:41, -40:41, -40:41]
    depth, square = np.mean(moments(np.linspace(20.01, 39.99, 1000), 1 / (mus * (1 - g))), axis=1)
    # Voxel centres add a twelfth to each square. A photon's mean over the gate varies no more than
    # the quantity does over the cloud.
    for quantity, expected in (z, depth), (x, 0), (y, 0), (x * x + y * y + z * z, square + 0.25):
        error = np.sqrt((late * (quantity - expected) ** 2).sum() / output.photons)
        assert_within((late * quantity).sum(), expected, SIGMAS * error + lab.slack * expected)


@pytest.mark.parametrize("g", [0, 0.8])
@pytest.mark.parametrize("flat", range(3))
def test_two_dimensions(lab, flat, g):
    """The mean cosine is g in the plane too, so the moments are those of three dimensions."""
    size, direction = np.roll([1, 41, 41], flat), np.roll([0, 0.6, -0.8], flat)
    output = lab.run(cloud(1, g, 15, size.tolist(), direction, DebugFlag="M"), 20000)
    assert_within(output["trajectories/position"][:, flat], 0.5, 1e-6)
    assert output.volume.sum() == pytest.approx(15, rel=1e-4)
    ends = np.array([path[-1] for path in output.paths()]) - size / 2
    depth, square = moments(15, 1 / (1 - g))
    assert_mean(ends, depth * direction, lab.slack)
    assert_mean((ends**2).sum(1), square, lab.slack)


@pytest.mark.parametrize("direction", [(0, 0, 1), (0, 0, -1), (0.36, -0.48, 0.8)])
@pytest.mark.parametrize("g", [0, 1e-6, 0.3, 0.9, -0.8])
def test_free_paths_and_deflections(lab, g, direction):
    output = lab.run(cloud(0.6, g, 38, direction=direction, DebugFlag="T"), 8000)
    flights = first_flights(output, 3)
    assert_uniform(-np.expm1(-0.6 * np.linalg.norm(flights, axis=2)).ravel(), lab.slack)
    assert_uniform(henyey_greenstein_cdf(deflections(flights).ravel(), g), lab.slack)
    across = np.cross(direction, [1, 0, 0])
    azimuth = np.arctan2(flights[:, 1] @ across, flights[:, 1] @ np.cross(direction, across))
    assert_uniform(azimuth / (2 * np.pi) + 0.5, lab.slack)


def test_tabulated_phase_function(lab):
    knots = [-0.5, 0.1, 0.2, 0.7, 0.95]
    medium = cloud(0.6, -0.9, 38, DebugFlag="T")
    medium["Domain"]["InverseCDF"] = knots
    cosines = deflections(first_flights(lab.run(medium, 8000), 3)).ravel()
    assert_uniform(np.interp(cosines, [-1, *knots, 1], np.linspace(0, 1, 7)), lab.slack)


@pytest.mark.parametrize("after", [1, 3])
def test_scattering_turns_isotropic_and_reduced_together(lab, after):
    medium = cloud(2, 0.7, 45, (101, 101, 101), DebugFlag="T")
    flights = first_flights(lab.run(medium, 8000, "--gscatter", after), 5)
    reduced = np.arange(5) >= after
    assert_mean(np.linalg.norm(flights, axis=2), np.where(reduced, 1 / 0.6, 1 / 2), lab.slack)
    assert_mean(deflections(flights), np.where(reduced[:-1], 0, 0.7), lab.slack)


def test_the_tail_of_the_free_path(lab):
    """With g = 1 the count of scatterings is Poisson's: e^-9 of the photons meet none."""
    keys = {"BCFlags": "______000001", "SaveDataMask": "DS", "DoSaveVolume": False}
    slab = scene([2, 2, 6], [[0, 1.5, 1, 1]], source([1, 1, 0]), **keys)
    output = lab.run(slab, lab.photons(8e5), "-H", 1e8)
    counts = np.bincount(output["detected/scatters"][:, 0], minlength=20)[:20]
    poisson = np.exp(-9) * np.cumprod([1, *(9 / np.arange(1, 20))])
    assert_share(counts / output.photons, poisson, output.photons, lab.slack)


def point_source_fluence(radius):
    """The transport solution for mua 0.1, mus 0.9 and g 0."""
    albedo, k = 0.9, 0.5254295
    u, weights = np.polynomial.legendre.leggauss(400)
    u, weights = (u + 1) / 2, weights / 2
    n = (1 - albedo * u * np.arctanh(u)) ** 2 + (np.pi * albedo * u / 2) ** 2
    transient = np.exp(-radius[:, None] / u) @ (weights / (u**2 * n))
    amplitude = 2 * k**2 * (1 - k**2) / (albedo * (k**2 + albedo - 1))
    return (amplitude * np.exp(-k * radius) + transient) / (4 * np.pi * radius)


def test_the_point_source_formula_gives_the_tabulated_values():
    table = [1.43284e-1, 3.71264e-2, 1.41400e-2, 2.91513e-3, 1.04897e-4]
    assert point_source_fluence(np.array([1.0, 2, 3, 5, 10])) == pytest.approx(table, rel=2e-5)


def test_steady_point_source(lab):
    light = source([30, 30, 30], kind="isotropic")
    medium = scene([60] * 3, [[0.1, 0.9, 0, 1]], light, end=120 / C, OutputType="e")
    output = lab.run(medium, lab.photons(3e5))
    absorbed = output.volume[0, 0]
    within = [absorbed[30 - r : 30 + r].sum() for r in (1, 2, 3, 5, 10)]
    table = [0.448825, 0.678014, 0.810436, 0.933900, 0.995226]
    assert_share(within, table, output.photons, lab.slack + 2e-5)

    # One octant, averaged over each voxel by the midpoint rule, in shells 1 mm thick.
    def radii(per_voxel):
        squares = ((np.arange(12 * per_voxel) + 0.5) / per_voxel) ** 2
        return np.sqrt(squares[:, None, None] + squares[:, None] + squares)

    knots = np.geomspace(0.05, 21, 2000)
    fine = np.exp(np.interp(radii(10), knots, np.log(point_source_fluence(knots))))
    exact = 0.8 * fine.reshape(12, 10, 12, 10, 12, 10).mean((1, 3, 5))
    folded = sum(
        absorbed[::a, ::b, ::c][30:42, 30:42, 30:42]
        for a in (1, -1)
        for b in (1, -1)
        for c in (1, -1)
    )
    shell = radii(1).astype(int).ravel()
    got, expected = (np.bincount(shell, volume.ravel())[1:12] for volume in (folded, exact))
    assert_share(got, expected, output.photons, lab.slack + 1e-3)  # the rule's own error
