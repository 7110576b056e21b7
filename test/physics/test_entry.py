"""Light on its way into the tissue, and what roulette and trajectories make of it."""

import numpy as np
import pytest

from physics.scenes import fresnel, scene, source

GLASS = [0.05, 0, 1, 1.4]
SINE, COSINE = 3**0.5 / 2, 0.5


def absorbed_by_slab(thickness):
    """Of what enters at 60 degrees, over all internal reflections."""
    reflectance, cosine = fresnel(COSINE, GLASS[3])
    passed = np.exp(-GLASS[0] * thickness / cosine)
    return (1 - passed) / (1 - reflectance * passed)


def assert_share(lab, output, expected):
    error = (expected * (1 - expected) / output.photons) ** 0.5
    assert abs(output.absorbed - expected) < 5 * error + lab.slack


@pytest.mark.parametrize(("z", "sign"), [(-1, 1), (0, 1), (10, -1)])
@pytest.mark.parametrize("padding", [0, 2])
def test_a_source_on_the_surface_refracts(lab, z, sign, padding):
    light = source([5, 5.5, z + padding], [SINE, 0, sign * COSINE])
    layer = {"Box": {"Tag": 1, "O": [0, 0, padding], "Size": [200, 10, 10]}}
    empty = {"Grid": {"Tag": 0, "Size": [200, 10, 10 + 2 * padding]}}
    inputs = scene([200, 10, 10 + 2 * padding], [GLASS], light, DoSpecular=True)
    inputs["Shapes"] = [empty, layer]
    assert_share(lab, lab.run(inputs, 40000), absorbed_by_slab(10))


def test_a_mirror_face_is_no_surface(lab):
    light = source([5, 5.5, 0], [SINE, 0, COSINE])
    inputs = scene([200, 10, 10], [GLASS], light, DoSpecular=True, BCFlags="__m__a")
    output = lab.run(inputs, 100)
    assert output.absorbed == pytest.approx(-np.expm1(-GLASS[0] * 10 / COSINE), rel=lab.exact)


def test_a_lamp_on_the_surface_is_outside_on_either_face(lab):
    def absorbed(z):
        light = source([20, 20, z], kind="isotropic")
        return lab.run(scene([40, 40, 5], [GLASS], light, DoSpecular=True), 20000)

    assert_share(lab, absorbed(0), absorbed(5).absorbed)


@pytest.mark.fp32
@pytest.mark.parametrize("upward", [False, True])
def test_an_outside_voxel_keeps_its_own_index(lab, upward):
    volume = np.tile(np.float32([0.01, 0, 0, 1.4]), (6, 4, 40, 1))
    volume[[0, 5], :, :, :2] = np.nan
    light = source([1, 2.5, 5.5 if upward else 0.5], [SINE, 0, -COSINE if upward else COSINE])
    inputs = lab.volume_file(
        scene([40, 4, 6], [GLASS], light, DoSpecular=True), volume, "asgn_float"
    )
    assert lab.run(inputs, 100).absorbed == pytest.approx(-np.expm1(-0.08), rel=lab.exact)


def test_roulette_keeps_dim_pixels(lab):
    pixels = [5e-4] + [9e-5] * 9
    light = source([0, 0, 0], kind="pattern", Param1=[10, 0, 0, 10], Param2=[0, 2, 0, 1])
    light["Pattern"] = {"Data": pixels}
    inputs = scene([10, 2, 20], [[1, 0, 1, 1]], light, OutputType="e", MinEnergy=1e-4)
    columns = lab.replicas(inputs, 160000, lambda run: run.volume[0, 0].sum((0, 1))[:2])
    error = columns.std(axis=0, ddof=1) / len(columns) ** 0.5
    assert (abs(columns.mean(axis=0) - np.array(pixels[:2]) / sum(pixels)) < 6 * error).all()
    assert (error < 0.005).all()


def test_a_saved_launch_weight_carries_the_roulette_gain(lab):
    inputs = scene([20, 20, 10], [[0.1, 1, 0, 1.37]], source([10, 10, 0]), MinEnergy=0.3)
    output = lab.run(inputs, 3000, "-B", "______111111", "-w", "DPW")
    launch_weight = output["detected/launch_weight"]
    assert launch_weight.max() > 9 * launch_weight.min()
    weight = launch_weight * np.exp(-0.1 * output["detected/path"][:, 0])
    assert weight == pytest.approx(output["detected/weight"], rel=lab.exact)


def test_a_trajectory_holds_its_reflections(lab):
    light = source([1, 2.5, 0], [0.6, 0, 0.8])
    inputs = scene([4, 5, 8], [[0, 0, 1, 1.5]], light, DoSpecular=False, BCFlags="_____a")
    (path,) = lab.run(inputs, 1, "-D", "M").paths()
    assert path == pytest.approx(np.array([[1, 2.5, 0], [4, 2.5, 4], [1, 2.5, 8]]), abs=0.02)
