"""The same calls to turbid and to pmcxcl from PyPI give the same keys, shapes, types and values."""

import ctypes

import numpy as np
import pytest

import turbid

pytestmark = pytest.mark.optional

PATTERNS = np.zeros((2, 3, 4), dtype=np.float32)
PATTERNS[0, 2, :2], PATTERNS[1, 0, 1:] = 1, 1
PATTERN_SOURCE = {
    "srctype": "pattern",
    "srcpos": [0, 0, 1],
    "srcparam1": [9, 0, 0, 3],
    "srcparam2": [0, 12, 0, 4],
}
RAMP = np.broadcast_to(np.linspace(0.5, 1.5, 10, dtype=np.float32)[:, None, None], (10, 12, 8))
ADJOINT = {"detdir": [[0, 0, 1, 0]] * 2, "issavedet": 0}
CASES = {
    "plain": {},
    "origin 1": {"issrcfrom0": 0, "srcpos": [4.5, 7.5, 2], "issavedet": 0},
    "energy": {"outputtype": "energy"},
    "fluence, not normalised": {"outputtype": "fluence", "isnormalized": 0},
    "every column": {"savedetflag": "dspmxvw", "issaveseed": 1, "issaveref": 1, "debuglevel": "M"},
    "separate sources": {
        "srcpos": [[3.5, 6.5, 1], [5.5, 7.5, 1]],
        "srcdir": [[0, 0, 1], [0, 0, 1]],
        "srcid": -1,
    },
    "pattern": {**PATTERN_SOURCE, "srcpattern": PATTERNS[0]},
    "shared patterns": {**PATTERN_SOURCE, "srcpattern": PATTERNS, "srcnum": 2},
    "mua and mus for each voxel": {"vol": np.stack([0.1 * RAMP, 2 * RAMP]), "issavedet": 0},
    "frequency domain": {"omega": 5e9, "outputtype": "fluence"},
    "adjoint": {**ADJOINT, "outputtype": "adjoint_mua_d"},
}


@pytest.fixture(scope="module")
def pmcxcl():
    # Its wheel carries a C++ library that breaks PoCL's compiler if it is loaded first.
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    return pytest.importorskip("pmcxcl")


@pytest.fixture
def cfg(cfg):
    # After a reflection at an outer face pmcxcl reads an even label as the next one.
    cfg["vol"][cfg["vol"] == 2] = 3
    cfg["prop"].append(cfg["prop"][2])
    # It also books a visit to a voxel in the gate where it ends, so only long gates can agree.
    return cfg | {"nphoton": 10_000, "tend": 2e-9, "tstep": 1e-9}


def layout(result):
    """Everything but the values and the number of records."""
    return {
        key: sorted(value)
        if isinstance(value, dict)
        else (value.dtype, value.shape[: 1 if key in ("detp", "seeds", "traj") else None])
        for key, value in result.items()
    }


def figures(result):
    """Profiles along each axis of each volume, and the count and mean columns of the photons."""
    found = {}
    if result["stat"]["energyabs"]:  # pmcxcl leaves it at 0 unless it normalises
        found["absorbed"] = np.array([result["stat"]["energyabs"] / result["stat"]["energytot"]])
    for key in set(result) & {"flux", "dref", "jmua"}:
        volume = result[key].astype(complex)
        sums = [volume.sum(axis=tuple(set(range(volume.ndim)) - {a})) for a in range(volume.ndim)]
        found[key] = np.concatenate([np.concatenate(sums).real, np.concatenate(sums).imag])
    if "detp" in result:
        found["detp"] = np.append(result["detp"].mean(axis=1, dtype=float), result["detp"].shape[1])
    return found


def assert_same(theirs, ours):
    """`ours` holds runs with several seeds, whose scatter gives the standard error."""
    assert layout(ours[0]) == layout(theirs)
    ours = [figures(result) for result in ours]
    for key, values in figures(theirs).items():
        samples = np.array([each[key] for each in ours])
        mean, error = samples.mean(axis=0), samples.std(axis=0, ddof=1)
        # 0.2 %: pmcxcl holds per-voxel media in half precision.
        apart = np.abs(values - mean) > 5.5 * error + 2e-3 * np.abs(mean)
        assert not apart.any(), f"{key}{np.flatnonzero(apart)}: {values[apart]}, {mean[apart]}"


@pytest.mark.parametrize("name", CASES)
def test_run(pmcxcl, cfg, name):
    cfg |= CASES[name]
    assert_same(pmcxcl.run(cfg), [turbid.run(cfg, seed=seed) for seed in range(1, 33)])


@pytest.mark.parametrize("output", ["jacobian", "rf"])
def test_replay(pmcxcl, cfg, output):
    def replay(package, seed):
        first = package.run(cfg | {"issaveseed": 1, "seed": seed})
        again = {"seed": first["seeds"], "detphotons": first["detp"], "replaydet": 2}
        return package.run(cfg | again | {"outputtype": output, "omega": 5e9 * (output == "rf")})

    assert_same(replay(pmcxcl, 1), [replay(turbid, seed) for seed in range(1, 33)])


def test_mcxlab_results_suit_pmcxcls_helpers(pmcxcl, cfg):
    cfg |= CASES["every column"] | {"isspecular": 0}
    ours, theirs = turbid.mcxlab(cfg, save=True, session="out"), pmcxcl.mcxlab(cfg)
    assert layout(ours) == layout(theirs)
    for key in ("detid", "nscat", "ppath", "mom", "p", "v", "w0"):
        a, b = ours["detp"][key], theirs["detp"][key]
        assert (a.dtype, a.shape[1:]) == (b.dtype, b.shape[1:])
    stored = turbid.load("out.h5").detected
    np.testing.assert_allclose(pmcxcl.detweight(ours["detp"]), stored["weight"], rtol=1e-4)
    np.testing.assert_allclose(pmcxcl.dettime(ours["detp"])[0], stored["time"], rtol=1e-4)
