"""The examples give the absorbed fractions that their page promises."""

import re
from pathlib import Path

import pytest

import turbid

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PHOTONS = 10_000


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_absorbed_fraction_is_as_stated(example, binary):
    row = re.search(rf"\| `{example.name}` \| ([\d.]+) %", (EXAMPLES / "README.md").read_text())
    stated = float(row[1]) / 100
    attrs = turbid.simulate(example, nphoton=PHOTONS, runtime="cpu", threads=1, strict=True).attrs
    # A photon leaves between none and all of its weight, so the binomial variance is a bound.
    error = (stated * (1 - stated) / attrs["launched_energy"]) ** 0.5
    assert attrs["absorbed_fraction"] == pytest.approx(stated, abs=4 * error + 5e-4)
