"""The saved photons give the detectors' signal by MCX's formula, from every format and binding."""

import base64
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import turbid

MUA = np.array([0.05, 0.1]) * 0.5  # per voxel
SIGMAS = 4.5


def from_mcxlab(cfg):
    photons = turbid.mcxlab(cfg)["detp"]
    return photons["ppath"], photons["w0"]


def from_run(cfg):
    table = turbid.run(cfg)["detp"].T
    return table[:, 1:3], table[:, 3]


def from_mch(cfg):
    turbid.run(cfg, save=True, session="out", outputformat="mc2")
    header = np.fromfile("out.mch", "<u4", 16)
    assert header[13] == 1 + 4 + 64  # D, P and W
    table = np.fromfile("out.mch", "<f4", offset=64).reshape(header[7], header[4])
    return table[:, 1:3], table[:, 3]


def from_jdat(cfg):
    turbid.run(cfg, save=True, session="out", outputformat="jnii")
    columns = json.loads(Path("out_detp.jdat").read_text())["MCXData"]["PhotonData"]
    paths, weights = (
        np.frombuffer(zlib.decompress(base64.b64decode(columns[key]["_ArrayZipData_"])), "<f4")
        for key in ("ppath", "w0")
    )
    return paths.reshape(-1, 2), weights


def from_reweight(cfg):
    turbid.run(cfg, save=True, session="out")
    result = turbid.load("out.h5")
    return result.detected["path"].values / 0.5, turbid.reweight(result, [0, 0]).values


READERS = [from_mcxlab, from_run, from_mch, from_jdat, from_reweight]


def exit_weights(reader, cfg):
    paths, factors = reader(cfg)
    return factors.ravel() * np.exp(-paths @ MUA)


def detected(cfg):
    turbid.run(cfg, save=True, session="whole")
    return turbid.load("whole.h5").detected


@pytest.mark.parametrize("reader", READERS)
def test_the_gain_at_roulette_is_saved_unasked(cfg, reader):
    cfg["minenergy"] = 0.85
    right = detected(cfg)
    assert right["launch_weight"].max() > 1
    assert_allclose(exit_weights(reader, cfg), right["weight"], rtol=1e-4)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("columns", ["dp", "dpw"])
def test_the_saved_photons_make_up_for_the_others(cfg, reader, columns):
    cfg |= {"nphoton": 20000, "savedetflag": columns}
    right = detected(cfg)["weight"].values
    assert len(right) > 600
    with pytest.warns(turbid.TurbidWarning, match="only the first 300"):
        found = exit_weights(reader, cfg | {"maxdetphoton": 300})
    assert_allclose(found, right[:300] * len(right) / 300, rtol=1e-4)
    assert abs(found.sum() - right.sum()) < SIGMAS * len(right) * right.std() / 300**0.5


@pytest.mark.parametrize("reader", [from_mcxlab, from_run])
def test_pmcx_weights_are_for_the_light_that_enters(cfg, reader):
    cfg |= {"srcpos": [3.5, 6.5, -1], "savedetflag": "dpw"}
    entering = 1 - (0.37 / 2.37) ** 2
    assert_allclose(exit_weights(reader, cfg), detected(cfg)["weight"] / entering, rtol=1e-4)
    cfg |= {"srcpos": [3.5, 6.5, 1]}
    assert_allclose(reader(cfg)[1], 1, rtol=1e-6)
    assert_allclose(reader(cfg | {"isspecular": 1})[1], entering, rtol=1e-6)


FAR = {"importance": "detectors", "detpos": [[8.5, 1.5, 1, 1]], "tend": 2e-10, "tstep": 2e-10}


@pytest.mark.parametrize("reader", READERS)
def test_branches_carry_their_share_unasked(cfg, reader):
    cfg |= FAR
    result = turbid.simulate(cfg)
    assert result["detected/launch_weight"].median() < 0.2
    found = exit_weights(reader, cfg)
    assert_allclose(found, result["detected/weight"], rtol=1e-4)
    assert_allclose(found.sum() / cfg["nphoton"], result["readings/weight"].item(), rtol=1e-4)


@pytest.mark.parametrize("reader", READERS)
def test_the_saved_branches_make_up_for_the_others(cfg, reader):
    cfg |= FAR
    right = detected(cfg)["weight"].values
    with pytest.warns(turbid.TurbidWarning, match="only the first 40"):
        found = exit_weights(reader, cfg | {"maxdetphoton": 40})
    assert_allclose(found, right[:40] * len(right) / 40, rtol=1e-4)


def test_reweighted_branches_give_the_reading_of_another_absorption(cfg):
    cfg |= FAR | {"nphoton": 10000, "issave2pt": 0}
    result = turbid.simulate(cfg)
    families = np.bincount(result["detected/photon"], turbid.reweight(result, [0.1, 0.02]), 10000)
    cfg["prop"][1][0], cfg["prop"][2][0] = 0.1, 0.02
    plain = turbid.simulate(cfg, nphoton=2e5, seed=5, importance="none", uncertainty=True).readings
    error = np.hypot(families.std() / 100, plain["weight_error"].item())
    assert error < 0.08 * families.mean()
    assert abs(families.mean() - plain["weight"].item()) < SIGMAS * error


def test_more_than_a_million_are_kept(cfg):
    cfg |= {"vol": np.ones((2, 2, 2), "u1"), "prop": [[0, 0, 1, 1]] * 2, "srcpos": [1, 1, 0]}
    photons = turbid.run(cfg, nphoton=1_000_001, detpos=[[1, 1, 2, 1]], savedetflag="d")["detp"]
    assert photons.shape == (1, 1_000_001)


def test_shared_patterns_have_no_column_for_a_factor(cfg):
    cfg |= {"srctype": "pattern", "srcpattern": np.ones((2, 2, 2)), "srcnum": 2}
    cfg |= {"srcparam1": [2, 0, 0, 2], "srcparam2": [0, 2, 0, 2]}
    with pytest.raises(turbid.InputError, match="gain at roulette"):
        turbid.run(cfg, minenergy=0.5)
    with pytest.warns(turbid.TurbidWarning):
        assert "detp" not in turbid.run(cfg, maxdetphoton=5)


@pytest.mark.parametrize("seed", [7, 2**40])
def test_seeds_in_memory_are_right_or_refused(cfg, seed):
    cfg |= {"seed": seed, "outputtype": "jacobian"}
    seeds = turbid.run(cfg, outputtype="flux", issaveseed=1)["seeds"]
    for end in (4e-11, 6e-11):
        found = turbid.run(cfg, seed=seeds, tend=end)["flux"]
        assert_array_equal(found, turbid.run(cfg, tend=end)["flux"])
    with pytest.raises(turbid.InputError, match="lacks photons"):
        turbid.run(cfg, seed=seeds, tend=2e-10)


def test_a_choice_among_the_seeds_of_this_input_is_replayed(cfg):
    seeds = turbid.run(cfg, issaveseed=1)["seeds"][:, ::2]
    replay = turbid.run(cfg, seed=seeds, outputtype="jacobian")
    assert replay["stat"]["nphoton"] == seeds.shape[1]
