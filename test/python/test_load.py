"""turbid.load and turbid.reweight."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import turbid


def saved(cfg, **change):
    turbid.run(cfg, save=True, session="out", **change)
    return turbid.load("out.h5")


def test_arrays_are_labelled(cfg):
    result = saved(cfg, uncertainty=True, savedetflag="dpx", debuglevel="M")
    fluence = result["fluence"]
    assert fluence.dims == result["relative_error"].dims == ("source", "time", "z", "y", "x")
    assert fluence.sel(x=1.75, y=3.25, z=0.75)[0, 0] == fluence.max()
    assert_allclose(fluence.time, [1e-11, 3e-11, 5e-11])
    assert (fluence.x.units, fluence.time.units) == ("mm", "s")
    assert "mm" in fluence.units
    assert_array_equal(result["labels"].transpose("x", "y", "z"), cfg["vol"])
    assert result.attrs["photons"] == result.devices["photons"].sum() == 2000
    assert result.devices["runtime"].values.tolist() == ["cpu"]
    absorbed = result.attrs["launched_energy"] * result.attrs["absorbed_fraction"]
    assert result.energy["absorbed"] == pytest.approx(absorbed)
    assert len(result.detected["path"]) == result.readings["count"].sum() > 0
    assert len(result.trajectories["weight"]) > 2000


def test_the_stored_input_repeats_the_run(cfg):
    result = saved(cfg, srcdir=[0, 0.6, 0.8, -np.inf], seed=-1)
    assert_array_equal(turbid.run(result.input)["flux"].T, result["fluence"][0])


def test_a_run_that_detected_nothing(cfg):
    result = saved(cfg, prop=[[0, 0, 1, 1]] * 3, issave2pt=0)
    assert "fluence" not in result
    assert turbid.reweight(result, [0.1, 0.2]).size == 0


def test_reweighting_equals_a_run_with_that_absorption(cfg):
    reweighted = turbid.reweight(saved(cfg), [0.2, 0])
    cfg["prop"][1][0], cfg["prop"][2][0] = 0.2, 0
    assert reweighted.size > 50
    assert_allclose(reweighted, saved(cfg).detected["weight"], rtol=1e-4)


@pytest.mark.parametrize("mua", [0.1, [0, 0.1, 0.2], [0.1, -1], [0.1, np.nan], "ab"])
def test_reweighting_refuses_wrong_coefficients(cfg, mua):
    with pytest.raises(turbid.InputError, match="needs 2"):
        turbid.reweight(saved(cfg), mua)


def test_reweighting_needs_photons_and_their_paths(cfg):
    with pytest.raises(turbid.InputError, match="partial paths"):
        turbid.reweight(saved(cfg, savedetflag="dx"), [0, 0])
    result = saved(cfg, maxdetphoton=0)
    with pytest.raises(turbid.InputError, match="none of"):
        turbid.reweight(result, [0, 0])


@pytest.mark.parametrize("adjoint", [{"outputtype": "adjoint"}, {"srcid": -2}])
def test_reweighting_an_adjoint_run_gives_the_signal_of_the_real_source(cfg, adjoint):
    cfg |= {"detdir": [[0, 0, 1, 0]] * 2, "srcpos": [3.5, 6.5, 1, 3], "tend": 1e-9, "tstep": 1e-9}
    result = saved(cfg, **adjoint)
    weights = turbid.reweight(result, [0.05, 0.1]).groupby(result.detected["detector"]).sum()
    assert_allclose(weights / result.attrs["launched_energy"], result.readings["weight"][0], 1e-4)


def test_arrays_and_groups_of_a_later_release_are_read_and_drawn(cfg):
    values = np.geomspace(1e-3, 1, 8 * 12 * 10).reshape(8, 12, 10)
    saved(cfg)
    with h5py.File("out.h5", "r+") as file:
        file["dose"], file["camera/image"], file["camera/pixel"] = values, [3.0, 4.0], [0.5, 1.5]
        file["dose"].attrs.update(quantity="dose", units="J/mm^3")
        file["camera/pixel"].make_scale()
        file["camera/image"].dims[0].attach_scale(file["camera/pixel"])
        for axis, name in zip(file["dose"].dims, "zyx", strict=True):
            axis.attach_scale(file[name])
    result = turbid.load("out.h5")
    assert result.camera["image"].sel(pixel=1.5) == result["camera/image"][1] == 4
    assert_array_equal(result.plot("dose").axes[0].images[0].get_array(), values[:, 6])


def test_other_files_are_refused(cfg, tmp_path):
    saved(cfg)
    (tmp_path / "cut.h5").write_bytes((tmp_path / "out.h5").read_bytes()[:3000])
    (tmp_path / "text.h5").write_text("{}")
    h5py.File("foreign.h5", "w").close()
    with h5py.File("out.h5", "r+") as file:
        file.attrs["format_version"] = 99
    for name, words in [
        ("absent.h5", "No such file"),
        ("cut.h5", "truncated"),
        ("text.h5", "cannot read text.h5"),
        ("foreign.h5", "not written by Turbid"),
        ("out.h5", "version 99"),
    ]:
        with pytest.raises(turbid.FileError, match=words):
            turbid.load(name)


def test_a_shard_is_not_taken_for_a_whole_run(root, mcxcl):
    mcxcl("-f", root / "examples/benchmark1.json", "-n", 200, "--runtime", "cpu", "--shard", "0/2")
    with pytest.warns(turbid.TurbidWarning, match="only a part"):
        turbid.load("benchmark1.shard0.h5")
