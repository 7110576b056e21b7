"""The real pmcx, with Turbid in place of its compiled module: its helpers give our readings."""

import importlib
import importlib.util
import os
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import turbid

SEVERAL = {"srcpos": [[3.5, 6.5, 1], [4.5, 6.5, 1]], "srcid": -1}
PATTERN = {"srctype": "pattern", "srcparam1": [2, 0, 0, 2], "srcparam2": [0, 2, 0, 2]}
SOURCES = {
    "pencil": {},
    "wide beam from the air": {
        "srcpos": [3.5, 6.5, 0.5],
        "srctype": "cone",
        "srcparam1": [1.3, 0, 0, 0],
    },
    "roulette": {"minenergy": 0.9},
    "several": SEVERAL,
    "pattern": PATTERN | {"srcpattern": np.array([[1, 0.5], [0.25, 1]]), "savedetflag": "dpw"},
}


@pytest.fixture(scope="module")
def pmcx():
    if not importlib.util.find_spec("pmcx"):
        pytest.skip("needs pmcx")
    turbid.install_as_pmcx()
    yield importlib.import_module("pmcx")
    for name in [name for name in sys.modules if name.lstrip("_").startswith("pmcx")]:
        del sys.modules[name]


@pytest.fixture
def cfg(cfg):
    return cfg | {"tend": 1e-9, "tstep": 2e-11, "prop": np.array(cfg["prop"])}


def stored(cfg):
    turbid.run(cfg, save=True, session="out")
    return turbid.load("out.h5")


def chosen(photons, keep):
    return {k: v[keep] if k not in ("prop", "unitinmm", "data") else v for k, v in photons.items()}


@pytest.mark.parametrize("name", SOURCES)
def test_weights_paths_and_time_curves_are_the_readings(pmcx, cfg, name):
    cfg |= SOURCES[name]
    readings = stored(cfg).readings
    result = pmcx.mcxlab(cfg)
    photons, sources = result["detp"], readings["source"].values
    energy = result["stat"]["energytot"] / len(sources)
    for source in sources:
        own = chosen(photons, photons["srcid"] == source) if len(sources) > 1 else photons
        first, reading = chosen(own, own["detid"] == 1), readings.sel(source=source, detector=1)
        assert pmcx.detweight(first).sum() / energy == pytest.approx(
            reading["weight"].item(), rel=1e-4
        )
        assert_allclose(pmcx.meanpath(first, cfg["prop"]), reading["mean_path"], rtol=1e-4)
        curve = pmcx.dettpsf(own, 1, cfg["prop"], [0, cfg["tend"], cfg["tstep"]]).ravel() / energy
        # Its time of flight leaves out the way through the air, which may change a photon's gate.
        assert_allclose(
            curve.cumsum(),
            reading["time_of_flight"].cumsum(),
            atol=curve.sum() * (0.1 if "air" in name else 1e-4),
        )


@pytest.mark.parametrize("name", ["pencil", "wide beam from the air", "roulette"])
def test_cwdref_is_the_reading_over_the_detectors_area(pmcx, cfg, name):
    cfg |= SOURCES[name]
    weights = stored(cfg).readings["weight"].values[0]
    areas = np.pi * (np.array(cfg["detpos"])[:, 3] * cfg["unitinmm"]) ** 2
    found = pmcx.cwdref(pmcx.mcxlab(cfg)["detp"], cfg)
    assert_allclose(np.ravel(found), weights / areas, rtol=1e-4)


def test_shared_patterns(pmcx, cfg):
    cfg |= PATTERN | {"srcnum": 3, "srcpattern": np.arange(1.0, 13).reshape(3, 2, 2)}
    expected = stored(cfg)
    result = pmcx.mcxlab(cfg)
    assert_array_equal(result["flux"], expected["fluence"].values.T)


def test_dcsg1(pmcx, cfg):
    # pmcx 0.8.1's dcsg1 is right only for one medium and voxels of 1 mm.
    cfg |= {
        "unitinmm": 1,
        "ismomentum": 1,
        "vol": np.minimum(cfg["vol"], 1),
        "prop": cfg["prop"][:2],
    }
    photons, delays = stored(cfg).detected, np.array([1e-4, 1e-3, 1e-2])
    found = pmcx.dcsg1(pmcx.mcxlab(cfg)["detp"], delays, "brownian", 1e-7, 785)[1]
    first = photons.isel(photon=photons["detector"] == 1)
    wavenumber = 2 * np.pi * 1.37 / 785e-6
    decay = np.exp(-np.outer(delays, first["momentum"].sum("medium")) * wavenumber**2 * 6e-7 / 3)
    assert_allclose(found[0], np.average(decay, axis=1, weights=first["weight"]), rtol=1e-4)


def test_rfreplay_sums_to_the_derivatives_of_the_complex_signal(pmcx, cfg):
    cfg |= {"issaveseed": 1, "tstep": cfg["tend"]}
    photons, first = stored(cfg).detected, pmcx.mcxlab(cfg)
    amplitude, phase = pmcx.rfreplay(cfg, 1e9, first["detp"], first["seeds"], [1, 2])
    for index in range(2):
        own = photons.isel(photon=photons["detector"] == index + 1)
        field = own["weight"].values * np.exp(2j * np.pi * 1e9 * own["time"].values)
        derivative = -(field * own["path"].values.sum(axis=1)).sum() / field.sum()
        assert amplitude[..., index].sum() == pytest.approx(derivative.real, rel=1e-3)
        assert phase[..., index].sum() == pytest.approx(derivative.imag, rel=1e-3)


def test_mcxcreate(pmcx):
    """MCX's own test asks for 17.x % of cube60's light to be absorbed."""
    stat = pmcx.mcxlab(
        pmcx.mcxcreate("cube60") | {"nphoton": 20000, "runtime": "cpu", "gpuid": None}
    )["stat"]
    assert stat["energyabs"] / stat["energytot"] == pytest.approx(
        0.177, abs=4.5 * 0.25 / 20000**0.5
    )


def test_a_script_runs_unedited(pmcx):
    Path("script.py").write_text("import sys, pmcx\nprint(__name__, sys.argv, pmcx.version())")
    words = [sys.executable, "-m", "turbid.pmcx", "script.py", "-n"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output(words, text=True, env=environment)
    assert printed == f"__main__ ['script.py', '-n'] v{turbid.version()}\n"


def test_it_is_too_late_once_pmcx_has_its_own_simulator():
    own = {"pmcxcl": types.ModuleType("pmcxcl")}
    with mock.patch.dict(sys.modules, own), pytest.raises(turbid.TurbidError, match="already"):
        turbid.install_as_pmcx()
