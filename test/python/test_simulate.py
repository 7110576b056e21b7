"""turbid.simulate and turbid.Simulation."""

import gc
import itertools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal, assert_equal

import turbid

GROUPS = ("arrays", "readings", "detected", "trajectories")
OTHER_MEDIA = [[0, 0, 1, 1.1], [0.02, 4, 0.5, 1.4], [0.3, 1, 0, 1.33]]


def assert_same(first, second):
    for group in GROUPS:
        one, other = getattr(first, group), getattr(second, group)
        assert (one is None) == (other is None)
        if one is not None:
            xr.testing.assert_identical(*(untimed(dataset) for dataset in (one, other)))
            assert dict(one.dtypes) == dict(other.dtypes)
    assert_equal(first.energy, second.energy)


def untimed(dataset):
    return dataset.assign_attrs(transport_ms=0)


@pytest.mark.parametrize(
    "change",
    [
        {"uncertainty": True, "savedetflag": "dspmxvw", "issaveseed": 1, "issaveref": 1},
        {"debuglevel": "M", "nphoton": 20, "seed": 9 * 10**15 - 1},
        {"issave2pt": 0, "tend": np.inf, "tstep": 1},
        {"omega": 1e9, "srcpos": [[3.5, 6.5, 1], [5, 5, 1]], "srcid": -1},
        {"outputtype": ["energy", "flux"], "uncertainty": True, "binning": [2, 5, 1]},
        {"Session": {"Region": [[1, 2, 0], [8, 9, 5]]}, "srcpos": [3.5, 6.5, 0]},
        {"outputtype": "adjoint", "detdir": [[0, 0, 1, 0]] * 2, "tend": 1e-9, "tstep": 5e-10},
    ],
)
def test_a_result_is_what_its_file_holds(cfg, tmp_path, change):
    result = turbid.simulate(cfg, session="out", **change)
    assert not list(tmp_path.iterdir())
    assert result.save() == ["out.h5"]
    loaded = turbid.load("out.h5")
    assert_same(result, loaded)
    assert_equal(result.attrs, loaded.attrs)
    assert result.input == loaded.input
    xr.testing.assert_allclose(result.devices, loaded.devices)
    assert repr(result) == repr(loaded)


def test_save_writes_the_files_of_the_command(cfg, mcxcl):
    result = turbid.simulate(cfg, session="python", outputformat="mc2")
    Path("in.json").write_text(json.dumps(result.input))
    mcxcl("-f", "in.json", "-s", "command", "-F", "mc2")
    assert result.save() == ["python.mc2", "python.mch"]
    for suffix in (".mc2", ".mch"):
        assert Path("python" + suffix).read_bytes() == Path("command" + suffix).read_bytes()
    assert result.save(Path("named.h5")) == ["named.h5"]
    assert_same(result, turbid.load("named.h5"))


def test_save_spares_other_files(cfg):
    result = turbid.simulate(cfg, save=True, session="out")
    Path("notes.h5").write_text("notes")
    for path, words in [("notes.h5", "would replace"), ("a.nii", r"\.h5"), ("no/a.h5", "no/a.h5")]:
        with pytest.raises(turbid.TurbidError, match=words):
            result.save(path)
    assert Path("notes.h5").read_text() == "notes"
    with pytest.raises(turbid.InputError, match="read from"):
        turbid.load("out.h5").save("copy.h5")


def test_arrays_outlive_their_result_and_cannot_change_it(cfg):
    expected = turbid.run(cfg)["flux"].T
    result = turbid.Simulation(cfg).run()
    fluence, labels = result["fluence"].values[0], result["labels"].values
    del result
    gc.collect()
    turbid.simulate(cfg, seed=7, vol=cfg["vol"][::-1, :, ::-1], detpos=[])
    assert_array_equal(fluence, expected)
    assert_array_equal(labels.T, cfg["vol"])
    with pytest.raises(ValueError, match="read-only"):
        labels[0] = 9


def test_results_and_simulations_pass_between_processes(cfg):
    simulation = turbid.Simulation(cfg)
    result = simulation.run()
    assert_same(pickle.loads(pickle.dumps(result)), result)
    assert_same(pickle.loads(pickle.dumps(simulation)).run(), result)


def test_a_result_names_its_members_and_keeps_its_warnings(cfg):
    with pytest.warns(turbid.TurbidWarning) as caught:
        result = turbid.simulate(cfg, detpos=[[5, 6, 4, 1]])
    assert result.warnings == [str(warning.message) for warning in caught]
    assert "touches no surface" in result.warnings[0]
    assert caught[0].filename == __file__
    assert result["readings/weight"].identical(result.readings["weight"])
    with pytest.raises(KeyError, match="fluence"):
        result["flux"]
    assert not hasattr(result, "flux")
    assert turbid.simulate(cfg).warnings == []


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"prop": [[0, 0, 1, 1], [-1, 1, 0, 1], [0, 1, 0, 1]]}, "Domain.Media"),
        ({"nphoton": 0}, "Session.Photons"),
        ({"srctype": "torch"}, "Optode.Source.Type"),
    ],
)
def test_an_error_names_its_key(cfg, change, key):
    with pytest.raises(turbid.InputError) as caught:
        turbid.simulate(cfg, **change)
    assert caught.value.key == key


def test_a_run_imports_no_large_package(cfg, root):
    script = (
        "import sys, turbid; turbid.simulate(sys.argv[1], nphoton=10, runtime='cpu').energy;"
        "assert not {'xarray', 'h5py', 'matplotlib'} & set(sys.modules)"
    )
    words = [sys.executable, "-c", script, root / "examples/benchmark1.json"]
    subprocess.run(words, check=True, env={"PYTHONPATH": str(Path(turbid.__file__).parents[1])})


@pytest.mark.parametrize("from_zero", [0, 1])
def test_a_changed_run_has_the_bits_of_a_fresh_one(cfg, from_zero):
    cfg |= {"issrcfrom0": from_zero, "srcpos": [3.5, 6.5, 0], "issaveseed": 1}
    cfg["detpos"] = [[4, 8, 2, 2]]
    pattern = {"srctype": "pattern", "srcparam1": [3, 0, 0, 2], "srcparam2": [0, 3, 0, 2]}
    simulation = turbid.Simulation(cfg)
    for change in [
        {},
        {"prop": OTHER_MEDIA},
        {"srcpos": [6, 4, 0], "seed": 5},
        {"detpos": [[5, 5, 1, 3]], "issave2pt": 0},
        pattern | {"srcpattern": [[1, 0.5], [0, 2]]},
        {"outputtype": "energy", "tend": 1e-10, "isreflect": 0, "minenergy": 0.1},
        {"issrcfrom0": 1 - from_zero},
        {},
    ]:
        result, fresh = simulation.run(**change), turbid.simulate(cfg, **change)
        assert_same(result, fresh)
        assert result.input == fresh.input


def test_a_changed_run_shares_the_volume_whichever_is_freed_first(cfg):
    expected = turbid.simulate(cfg, prop=OTHER_MEDIA, seed=3)
    for order in itertools.permutations(range(3)):
        family = {0: turbid.Simulation(cfg)}
        family[1] = family[0].replace(prop=OTHER_MEDIA)
        family[2] = family[1].replace(seed=3)
        assert np.shares_memory(family[0].labels, family[2].labels)
        del family[order[0]], family[order[1]]
        assert_same(family[order[2]].run(prop=OTHER_MEDIA, seed=3), expected)


@pytest.mark.parametrize(("kind", "channels"), [("f4", 1), ("f4", 2), ("u1", 4), ("u2", 2)])
def test_voxels_that_are_decoded_with_the_media_follow_them(cfg, kind, channels):
    values = np.random.default_rng(1).uniform(0.01, 1, (channels, 10, 12, 8))
    values = values if kind == "f4" else 1 + values * (np.iinfo(kind).max // 2 - 1)
    values[..., 0] = np.nan if kind == "f4" else 0
    cfg["vol"] = values.astype(kind)
    simulation = turbid.Simulation(cfg)
    for media in (OTHER_MEDIA, cfg["prop"][:1] + OTHER_MEDIA[1:], cfg["prop"]):
        assert_same(simulation.run(prop=media), turbid.simulate(cfg, prop=media))


@pytest.mark.parametrize("as_shapes", [False, True])
def test_surfaces_and_cavities_follow_new_media_and_walls(cfg, as_shapes):
    cfg["vol"] = np.digitize(np.linalg.norm(np.indices((10, 12, 8)) - 4.2, axis=0), [3, 5.5]) + 1
    cfg["vol"] = (cfg["vol"] % 3).astype(np.uint8)
    del cfg["detpos"]
    if as_shapes:
        grid = {"Grid": {"Tag": 0, "Size": [10, 12, 8]}}
        del cfg["vol"]
        cfg["Shapes"] = [grid, {"Sphere": {"Tag": 2, "O": [4, 6, 4], "R": 4.5}}]
    simulation = turbid.Simulation(cfg)
    for change in {"prop": OTHER_MEDIA}, {"bc": "mmmmmm"}, {"isreflect": 0}, {}:
        result = simulation.run(**change)
        assert "tissue_share" in result.arrays
        assert_same(result, turbid.simulate(cfg, **change))


def test_a_volume_file_is_read_once_and_never_replaced(cfg):
    affine = np.diag([0.5, 0.5, 0.5, 1])
    affine[:3, 3] = 7
    nibabel.save(nibabel.Nifti1Image(cfg["vol"], affine), "head.nii")
    cfg |= {"vol": Path("head.nii"), "unitinmm": None}
    simulation, fresh = turbid.Simulation(cfg), turbid.simulate(cfg, seed=2)
    assert_array_equal(fresh.attrs["affine"].reshape(4, 4), affine)
    with pytest.raises(turbid.InputError, match="VolumeFile"):
        simulation.run(session="head", outputformat="nii").save()
    Path("head.nii").unlink()
    assert_same(simulation.run(seed=2), fresh)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"vol": np.ones((10, 12, 8))}, "Shapes would change the geometry"),
        ({"vol": "other.nii"}, "Domain.VolumeFile would"),
        ({"shapes": {"Shapes": [{"ZLayers": [1, 2, 1]}]}}, "Shapes would"),
        ({"surfaces": "voxel"}, "Domain.Surfaces would"),
        ({"unitinmm": 2}, "Domain.LengthUnit would"),
        ({"issrcfrom0": 0}, "Domain.OriginType would"),
        ({"prop": OTHER_MEDIA[:2]}, "holds label 2"),
    ],
)
def test_a_change_that_the_geometry_does_not_allow_is_refused(cfg, change, words):
    ball = {"Shapes": [{"Sphere": {"Tag": 2, "O": [5, 5, 3], "R": 1}}]}
    with pytest.raises(turbid.InputError, match=words):
        turbid.Simulation(cfg, shapes=ball).run(**change)


def test_the_balance_has_the_light_that_never_entered(cfg):
    """Half of the beam passes beside the grid, and Fresnel's share of the rest is reflected."""
    beam = {"srctype": "planar", "srcparam1": [8, 0, 0], "srcparam2": [0, 2, 0]}
    result = turbid.simulate(cfg, srcpos=[-4, 5, -1], **beam)
    missed, specular = result.attrs["missed_fraction"], result.attrs["specular_fraction"]
    assert missed == pytest.approx(0.5, abs=5 * 0.5 / np.sqrt(2 * cfg["nphoton"]))
    assert specular / (1 - missed) == pytest.approx((0.37 / 2.37) ** 2, rel=1e-4)
    incident = sum(result.energy[name] for name in ("launched", "specular", "missed"))
    assert result.energy["missed"] == pytest.approx(missed * incident)


def test_a_run_without_a_volume_makes_no_bins(cfg):
    simulation = turbid.Simulation(cfg, binning=2)
    assert simulation.run()["labels"].shape == (4, 6, 5)
    assert np.shares_memory(simulation.run(issave2pt=0)["labels"], simulation.labels)


def test_reweighting_takes_a_result_from_memory(cfg):
    result = turbid.simulate(cfg)
    assert_array_equal(turbid.reweight(result, [0.05, 0.1]), result["detected/weight"])
    assert "input" not in vars(result)  # which would have compressed the volume
