"""Complex fluence against closed forms, a gated run and transport theory."""

import numpy as np
import pytest

from advanced.scenes import LIGHT_SPEED, assert_mean, centres, scene, two_layers

# Distance in mm, amplitude in 1/mm^2 and lag in degrees, from a spherical-harmonics solution.
TRANSPORT = [(5, 1.9428e-2, 13.81), (10, 3.9463e-3, 27.66), (20, 3.2566e-4, 55.37)]


@pytest.mark.parametrize(("mua", "frequency"), [(0.1, 5e9), (0, 5e9), (1e-7, 1e3), (2, 3e11)])
def test_a_clear_absorber(simulate, runtime, mua, frequency):
    source = {"Pos": [1.5, 1.5, -4], "Frequency": frequency}  # the flight adds no phase
    document = scene((3, 3, 12), [[mua, 0, 1, 1.4]], source, voxel=0.5, DoMismatch=False)
    result = simulate(document, "-O", "f", "-n", 100, "--runtime", runtime)
    decay = mua + 2j * np.pi * frequency * 1.4 / LIGHT_SPEED
    expected = -np.exp(-decay * 0.5 * np.arange(12)) * np.expm1(-decay * 0.5) / decay / 0.5**3
    # Each part of a deposit is rounded to 11 bits or more, here the same way for every photon.
    assert np.allclose(result.whole("fluence")[0, 0, :, 1, 1], expected, rtol=2**-10, atol=0)
    assert result.units["fluence_imag"] == result.units["fluence"]


def test_it_is_the_fourier_transform_of_a_gated_run(simulate):
    """The same photons make both, so only the phase within a gate is unknown."""
    frequency, width = 4e9, 2e-13
    document = two_layers(OutputType="f", MinEnergy=0.2)
    document["Forward"]["Dt"] = width
    gated = simulate(document)
    document["Forward"]["Dt"] = 5e-11
    document["Optode"]["Source"]["Frequency"] = frequency
    result = simulate(document)

    fluence = gated.whole("fluence")[0]
    phased = fluence * np.exp(-2j * np.pi * frequency * gated["time"])[:, None, None, None]
    expected, total = (v.reshape(4, -1, *v.shape[1:]).sum(1) for v in (phased, fluence))
    bound = np.pi * frequency * width * total + 1e-7 * total.max()
    assert np.all(np.abs(result.whole("fluence")[0] - expected) <= bound)
    assert np.abs(expected.imag).sum() > 50 * bound.sum()
    assert result.attrs["absorbed_fraction"] == pytest.approx(gated.attrs["absorbed_fraction"])


@pytest.mark.slow
def test_an_infinite_medium_follows_transport_theory(simulate, effort):
    runtime, times = effort
    size, frequency = (81, 81, 81), 2e8
    source = {"Type": "isotropic", "Pos": [40.5] * 3, "Frequency": frequency}
    document = scene(size, [[0.01, 10, 0.9, 1.37]], source, end=2e-8, MinEnergy=0.02)
    distance = np.linalg.norm(centres(size) - 40.5, axis=-1)
    decay = np.sqrt(3 * (0.01 + 2j * np.pi * frequency * 1.37 / LIGHT_SPEED))

    def at(radius, fluence):
        """Diffusion theory carries each voxel of a shell the last half voxel to its radius."""
        shell = np.abs(distance - radius) < 0.5
        shape = np.exp(-decay * (distance[shell] - radius)) * radius / distance[shell]
        return np.mean(fluence[shell] / shape) / (1 + decay**2 / 24)  # a voxel's mean to its centre

    samples = []
    for seed in range(1, 17):
        result = simulate(document, "-O", "f", "-n", 2000 * times, "-E", seed, "--runtime", runtime)
        samples.append([at(radius, result.whole("fluence")[0, 0]) for radius, _, _ in TRANSPORT])
    for values, (_, amplitude, lag) in zip(np.transpose(samples), TRANSPORT, strict=True):
        # The slack is what the grid's edge takes at 20 mm: exp(-2 x 20 mm x decay) = 6e-4.
        assert_mean(np.abs(values) / amplitude, 1, finest=0.06, slack=1e-3)
        assert_mean(-np.angle(values, deg=True), lag, finest=0.06 * lag, slack=np.degrees(1e-3))
