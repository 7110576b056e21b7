"""Polarised light, shared patterns and adjoint runs: importance sampling against plain runs."""

import numpy as np
import pytest

from physics.judge import assert_replicas
from physics.scenes import scene, source

pytestmark = pytest.mark.fp32


def slab(light, detector):
    return scene((20, 12, 8), [[0.05, 2, 0.5, 1.37]], light, detectors=[detector])


def assert_unbiased(lab, inputs, measure, goal, *flags, photons=(32000, 160000)):
    def measure_split(output):
        assert output.energy["roulette_gain"] > 0
        return measure(output)

    split = lab.replicas(inputs, photons[0], measure_split, "--importance", goal, *flags)
    plain = lab.replicas(inputs, photons[1], measure, *flags)
    assert ((split - plain).std(axis=0) / 4 < 0.06 * abs(plain.mean(axis=0))).all()
    assert_replicas(split - plain, 0)


@pytest.mark.slow
def test_branches_keep_their_polarisation(lab):
    light = source([6, 6, 0], WaveLength=632.8, IQUV=[1, 0, 0, 1])
    inputs = slab(light, {"Pos": [6, 6, 8], "R": 3})
    inputs["Domain"]["Media"][1] = [0.2, 2, 1, 1.33]
    inputs["Domain"]["MieScatter"] = [[0.2, 0.25, 0, 1.59, 1.33]]

    def measure(output):
        return output["detected/weight"] @ output["detected/stokes"][:, [0, 3]] / output.photons

    assert_unbiased(lab, inputs, measure, "detectors", "-S", 0)


def test_shared_patterns_keep_their_readings(lab):
    pattern = {"Data": [1, 0.1, 0, 1, 0.5, 0.1, 0, 2]}
    edges = {"Param1": [4, 0, 0, 2], "Param2": [0, 4, 0, 2]}
    light = source([3, 4, 0], kind="pattern", Pattern=pattern, SrcNum=2, **edges)
    inputs = slab(light, {"Pos": [12, 6, 0], "R": 2.5})

    def measure(output):
        return output["readings/weight"][:, 0]

    assert_unbiased(lab, inputs, measure, "detectors", "-S", 0, "-H", 0, photons=(64000, 640000))


@pytest.mark.parametrize("goal", ["volume", pytest.param("detectors", marks=pytest.mark.slow)])
def test_an_adjoint_jacobian_is_unbiased(lab, goal):
    inputs = slab(source([5, 6, 0]), {"Pos": [14, 6, 0], "R": 1, "Dir": [0, 0, 1]})

    def measure(output):
        layers = output["jacobian"][0, 0].sum(axis=(1, 2))
        return np.add.reduceat(layers, [0, 2, 4])

    flags = ["-O", "a", "--target-share", 1e-4]
    assert_unbiased(lab, inputs, measure, goal, *flags, photons=(32000, 96000))
