"""Runs each physics test on every runtime of this machine, in each precision that it has.

TURBID_TEST_PHOTONS multiplies the photon counts, which tightens every statistical tolerance.
TURBID_TEST_TARGETS, such as "cuda-fp32,cuda-fp16", selects the targets.
"""

import os

import pytest

from physics.lab import Lab, targets


def pytest_configure(config):
    config.addinivalue_line("markers", "fp32: the test does not apply to half precision")
    config.addinivalue_line("markers", "native: the test concerns the CPU runtime alone")
    config.addinivalue_line("markers", "compiled: the test concerns all runtimes but the CPU's")
    config.addinivalue_line("markers", "emulated(tier): 'quick' or 'slow', for OpenCL on a CPU")


def pytest_generate_tests(metafunc):
    if "target" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker
    chosen = os.environ.get("TURBID_TEST_TARGETS")
    params = []
    for target in targets():
        if chosen and target.name not in chosen.split(","):
            continue
        excluded = marker("compiled" if target.runtime == "cpu" else "native")
        if excluded or (marker("fp32") and target.half):
            continue
        # OpenCL on a CPU compiles for seconds and runs slowly: most of its tests are run by hand.
        tier = marker("emulated").args[0] if marker("emulated") else "optional"
        marks = [getattr(pytest.mark, tier)] if target.emulated and tier != "quick" else []
        params.append(pytest.param(target, id=target.name, marks=marks))
    metafunc.parametrize("target", params)


@pytest.fixture
def lab(target, mcxcl, tmp_path, monkeypatch):
    if target.emulated:  # one schedule for every medium saves most of the compilations
        monkeypatch.setenv("TURBID_TUNING", "scatters=1,crossings=1")
    return Lab(target, mcxcl, tmp_path)
