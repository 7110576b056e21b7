"""Comparisons. A right program fails each statistical one with a chance of about 1e-6 or less."""

import numpy as np

SIGMAS = 5.0
STUDENT_16 = 7.9  # the same chance for a standard error that comes from 16 replicas


def assert_within(got, expected, tolerance):
    got, expected, tolerance = np.broadcast_arrays(got, expected, tolerance)
    assert got.size
    excess = np.abs(got - expected) - tolerance
    worst = np.unravel_index(np.argmax(excess), excess.shape)
    assert (excess <= 0).all(), (
        f"{got[worst]:.8g} is not {expected[worst]:.8g} +- {tolerance[worst]:.3g} "
        f"at {[int(i) for i in worst]}; {(~(excess <= 0)).sum()} of {got.size} miss"
    )


def share_tolerance(share, photons):
    """Each photon adds between 0 and 1 to a share, so its variance is at most p (1 - p).

    The second term, in the manner of Bernstein's inequality, covers shares of few photons.
    """
    share = np.clip(share, 0, 1)
    return SIGMAS * np.sqrt(share * (1 - share) / photons) + SIGMAS**2 / 3 / photons


def assert_share(got, expected, photons, slack=0.0):
    expected = np.asarray(expected, float)
    assert_within(got, expected, share_tolerance(expected, photons) + slack * np.abs(expected))


def assert_same_shares(first, second, photons, slack=0.0):
    """Two estimates, each from this many photons."""
    mean = (np.asarray(first) + second) / 2
    assert_within(first, second, share_tolerance(mean, photons / 2) + slack * mean)


def assert_mean(samples, expected, slack=0.0):
    """Many independent samples, along the first axis."""
    assert len(samples) >= 500
    error = np.std(samples, axis=0, ddof=1) / np.sqrt(len(samples))
    assert_within(np.mean(samples, axis=0), expected, SIGMAS * error + slack * np.abs(expected))


def assert_replicas(rows, expected, slack=0.0):
    assert len(rows) == 16
    error = np.std(rows, axis=0, ddof=1) / 4
    assert_within(np.mean(rows, axis=0), expected, STUDENT_16 * error + slack * np.abs(expected))


def assert_uniform(samples, slack=0.0):
    """Kolmogorov's distance from the uniform law on [0, 1], by Dvoretzky, Kiefer and Wolfowitz."""
    count = len(samples)
    assert count >= 500
    tolerance = np.sqrt(np.log(2e6) / (2 * count)) + 0.5 / count + slack
    assert_within(np.sort(samples), (np.arange(count) + 0.5) / count, tolerance)


def assert_identical(first, second, names=None):
    """The same bits in the named arrays or, without names, in everything."""
    if names is None:
        assert first.arrays.keys() == second.arrays.keys()
        np.testing.assert_equal(first.energy, second.energy)
        assert first.detected == second.detected
        names = first.arrays
    else:
        assert names and all(first[name].size for name in names)
    for name in names:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def profiles(volume):
    """The total of a volume [..., z, y, x], and its sums over each layer of each axis."""
    volume = volume.reshape(-1, *volume.shape[-3:]).sum(0)
    layers = [volume.sum(others) for others in ((1, 2), (0, 2), (0, 1))]
    return np.concatenate([[volume.sum()], *layers])
