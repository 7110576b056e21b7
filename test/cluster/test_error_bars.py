"""Over many seeds, results lie within one reported standard error as often as they should.

With 16 batches a deviation over its estimated error follows Student's t with 15 degrees of freedom:
66.7 % lie within 1, against 68.3 % if the error were known exactly."""

import h5py
import numpy as np
import pytest
from scipy import stats

from cluster.jobs import scene

BATCHES = 16


def read(path):
    """The values and standard errors of the voxels, the absorbed fraction and the detectors."""
    with h5py.File(path) as file:
        fluence = file["fluence"][()].astype(float).ravel()
        return {
            "voxels": (fluence, fluence * file["relative_error"][()].ravel()),
            "absorbed": (file.attrs["absorbed_fraction"], file.attrs["absorbed_fraction_error"]),
            "detectors": (file["readings/weight"][()], file["readings/weight_error"][()]),
        }


def coverage(relative_error, longer):
    """The chance to lie within one error of a run that has `longer` times the photons.

    Batches of few photons are not normal. With deposits of exponential size their excess kurtosis
    is 3 BATCHES relative_error^2, and the Edgeworth series of t at 1 takes phi(1) / (3 BATCHES) of
    that off the chance."""
    normal = 2 * stats.t.cdf((1 + 1 / longer) ** -0.5, BATCHES - 1) - 1
    return normal - stats.norm.pdf(1) * relative_error**2


@pytest.mark.parametrize(
    ("seeds", "photons"), [(60, 4000), pytest.param(300, 8000, marks=pytest.mark.slow)]
)
def test_error_bars_are_calibrated(mcxcl, tmp_path, seeds, photons):
    longer = 100
    mcxcl(*scene(photons * longer, "--uncertainty", "-s", "long"))
    truth = read(tmp_path / "long.h5")
    value, error = truth["voxels"]
    # Well sampled: an error under 20 % in each short run.
    wanted = {"voxels": (value > 0) & (error * longer**0.5 < 0.2 * value)}
    assert wanted["voxels"].sum() > 300

    within = {name: [] for name in truth}
    for seed in range(100, 100 + seeds):
        mcxcl(*scene(photons, "--uncertainty", "-E", seed, "-s", "short"))
        for name, (value, error) in read(tmp_path / "short.h5").items():
            inside = np.ravel(np.abs(value - truth[name][0]) < error)
            within[name].append(inside[wanted.get(name, ...)].mean())

    for name, shares in within.items():
        value, error = (np.ravel(part)[wanted.get(name, ...)] for part in truth[name])
        expected = coverage(error / value * longer**0.5, longer).mean()
        # Seeds are independent, while the voxels of one run are not.
        share, spread = np.mean(shares), stats.sem(shares)
        print(f"{name}: {share:.4f} +- {spread:.4f} within one error; expected {expected:.4f}")
        assert abs(share - expected) < 4 * spread, name
