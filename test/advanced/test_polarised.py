"""Stokes vectors against miepython, a vector adding-doubling solution and Fresnel's equations."""

import numpy as np
import pytest

from advanced.scenes import assert_mean, assert_share, suspension

# Diameter in nm: I and Q of the reflected light, then of the transmitted. mus x thickness = 4.
SLABS = {
    10: (0.68867, -0.10422, 0.31133, -0.01227),
    100: (0.67689, -0.10101, 0.32311, -0.01277),
    1000: (0.44800, 0.04992, 0.55200, 0.02340),
    2000: (0.29301, 0.00900, 0.70699, 0.01198),
}


def assert_slab(simulate, diameter, photons, runtime):
    document = suspension(diameter / 2000, 1, BCFlags="ccacca001001", SaveDataMask="DVI")
    result = simulate(document, "-n", photons, "-H", photons, "-S", 0, "--runtime", runtime)
    reflected = result["detected/direction"][:, 2] < 0
    assert len(reflected) == photons
    light = result["detected/stokes"][:, :2] * result["detected/weight"][:, None].astype(float)
    samples = np.hstack([light * reflected[:, None], light * ~reflected[:, None]])
    for column, expected in zip(samples.T, SLABS[diameter], strict=True):
        assert_mean(column, expected, finest=2.5 / photons**0.5, slack=1e-5)


@pytest.mark.parametrize("diameter", SLABS)
def test_a_slab_of_spheres(simulate, effort, diameter):
    runtime, times = effort
    assert_slab(simulate, diameter, 200000 * min(times, 20), runtime)


def test_the_slab_on_every_runtime(simulate, runtime):
    assert_slab(simulate, 1000, 50000, runtime)


def test_the_medium_has_the_values_of_miepython(simulate):
    mie = pytest.importorskip("miepython")
    document = suspension(1.015, 0, nmed=1.33)
    document["Domain"]["MieScatter"] = [[0.02, 1.015, 1e-4, 1.59, 1.33]]
    _, efficiency, _, g = mie.efficiencies_mx(1.59 / 1.33, 2 * np.pi * 1.015 * 1.33 / 0.6328)
    expected = [0.02, 1000 * efficiency * np.pi * 1.015**2 * 1e-4, g, 1.33]
    assert np.allclose(simulate(document, "-n", 10)["media"][1], expected, rtol=1e-6)


def unit(vector):
    return vector / np.linalg.norm(vector)


def stokes_of(field, direction):
    """In the meridian plane of the direction: parallel x perpendicular = direction."""
    across = unit(np.cross([0, 0, 1], direction))
    parallel, perpendicular = field @ np.cross(across, direction), field @ across
    both = 2 * parallel * np.conj(perpendicular)
    power = np.abs([parallel, perpendicular]) ** 2
    return np.array([power.sum(), power[0] - power[1], both.real, -both.imag]) / power.sum()


def test_stokes_vectors_follow_the_electric_field(simulate):
    """Carries the field itself along each trajectory, which needs no rotation of a frame."""
    mie = pytest.importorskip("miepython")
    field_in = np.array([np.cos(0.4), np.sin(0.4) * np.exp(0.7j), 0])
    stokes = [1, np.cos(0.8), np.sin(0.8) * np.cos(0.7), np.sin(0.8) * np.sin(0.7)]
    document = suspension(0.2, 1, stokes=stokes, BCFlags="aaaaaa111111", SaveDataMask="DI")
    result = simulate(document, "-n", 600, "-D", "M")

    errors = []
    for photon, found in zip(result["detected/photon"], result["detected/stokes"], strict=True):
        points = result["trajectories/position"][result["trajectories/photon"] == photon]
        steps = np.diff(points.astype(float), axis=0)
        if len(steps) < 3 or np.linalg.norm(steps, axis=1).min() < 0.1:
            continue  # a short step has no accurate direction
        field, before = field_in, unit(steps[0])
        for after in map(unit, steps[1:]):
            s1, s2 = mie.S1_S2(1.59, 2 * np.pi * 0.2 / 0.6328, np.array([before @ after]))
            across = unit(np.cross(before, after))
            in_plane = field @ np.cross(across, before) * np.cross(across, after)
            field, before = s1 * (field @ across) * across + s2 * in_plane, after
        errors.append(np.abs(stokes_of(field, before) - found).max())
    assert len(errors) > 100
    assert max(errors) < 2e-3


def test_a_polarised_beam_scatters_as_a_dipole(simulate):
    """The density is 1 - x^2 for a field along x, so the mean squares are 1/5, 2/5 and 2/5."""
    document = suspension(0.001, 0.5, stokes=(1, 1, 0, 0), BCFlags="aaaaaa111111")
    document["Optode"]["Source"]["Pos"] = [2, 2, 2]
    document["Domain"]["Media"][1][1] = 0.002  # so thin that a first scattering always gets out
    result = simulate(document, "-n", 1e6, "-w", "DSV", "-S", 0)
    direction = result["detected/direction"][result["detected/scatters"][:, 0] == 1]
    for squares, expected in zip(direction.T**2, (0.2, 0.4, 0.4), strict=True):
        assert_mean(squares, expected, finest=0.03)


@pytest.mark.parametrize("q", [0, 1, -1])
def test_a_glass_plate_treats_s_and_p_apart(simulate, q):
    outside, photons = np.radians(60), 100000
    inside = np.arcsin(np.sin(outside) / 1.5)
    p = (np.tan(outside - inside) / np.tan(outside + inside)) ** 2
    s = (np.sin(outside - inside) / np.sin(outside + inside)) ** 2
    parallel, perpendicular = (1 + q) / 2 * (1 - p) / (1 + p), (1 - q) / 2 * (1 - s) / (1 + s)

    document = suspension(0.1, 0, size=(4, 4, 6), stokes=(1, q, 0, 0), BCFlags="ccacca000001")
    document["Shapes"].append({"ZLayers": [3, 4, 2]})
    document["Domain"]["Media"].append([0, 0, 1, 1.5])
    document["Domain"]["MieScatter"].append([0, 0.1, 0, 1.59, 1.5])
    document["Optode"]["Source"].update(Pos=[0.3, 1.5, 0.1], Dir=[np.sin(outside), 0, 0.5])
    stokes = simulate(document, "-n", photons, "-S", 0)["detected/stokes"].astype(float)
    assert_share(len(stokes), photons, parallel + perpendicular)
    expected = (parallel - perpendicular) / (parallel + perpendicular)
    assert_mean(stokes[:, 1], expected, finest=0.005, slack=1e-5)


def test_every_column_at_once(simulate):
    document = suspension(0.3, 2, BCFlags="______001000")
    result = simulate(document, "-n", 500, "-w", "DSPMXVWI", "-q", 1)
    groups = [
        "scatters",
        "path",
        "momentum",
        "position",
        "direction",
        "launch_weight",
        "stokes",
        "seed",
    ]
    assert {len(result["detected/" + name]) for name in groups} == {result["readings/count"].sum()}
    assert np.array_equal(result["detected/seed"].view("<u8")[:, 1], result["detected/photon"])
