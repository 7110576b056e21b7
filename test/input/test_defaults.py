"""Where the input is silent, the physics decides."""

import json

import h5py
import numpy as np
import pytest

from input.documents import document

AIR = [0, 0, 1, 1]


@pytest.fixture
def simulate(mcxcl, tmp_path):
    def run(content):
        mcxcl("-f", json.dumps(content), "-s", "out", "--runtime", "cpu", "--threads", 1)
        with h5py.File(tmp_path / "out.h5") as file:
            return dict(file.attrs), file["fluence"][()]

    return run


def test_light_from_outside_refracts(simulate):
    """A beam at 60 degrees crosses 5 mm of absorber along Snell's angle."""
    attributes, _ = simulate(
        document(
            Session_BCFlags="ccrcca",
            Domain_Media=[AIR, [0.05, 0, 1, 1.4]],
            Source_Pos=[1, 2.5, -1],
            Source_Dir=[np.sqrt(3), 0, 1],
        )
    )
    path = 5 / np.sqrt(1 - 0.75 / 1.4**2)
    assert attributes["absorbed_fraction"] == pytest.approx(-np.expm1(-0.05 * path), rel=1e-4)


@pytest.mark.parametrize("forward", [None, {"T0": 0}, {"T1": "_Inf_", "Dt": 1}])
def test_no_end_of_time_is_a_steady_state(simulate, resolve, forward):
    """Between mirrors all light is absorbed, most of it later than 5 ns."""
    mua = 2**-12
    content = document(
        Forward=forward, Session_BCFlags="mmmmmm", Domain_Media=[AIR, [mua, 0, 1, 1]]
    )
    content["Session"] |= {"Photons": 4, "DoPartialPath": False}
    attributes, rate = simulate(content)
    assert attributes["time_end"] == np.inf
    assert attributes["gate_width"] == (forward or {}).get("Dt", 5e-9)
    assert rate.sum(dtype=float) * attributes["gate_width"] * mua == pytest.approx(1, rel=1e-3)
    assert resolve(resolve(content)) == resolve(content)


def test_a_window_without_a_step_is_one_gate(resolve):
    assert resolve(document(Forward_Dt=None)) == resolve(document(Forward_Dt=1e-9))
