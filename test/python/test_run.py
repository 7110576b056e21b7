"""turbid.run: what it takes, and what it returns."""

import ctypes
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import turbid
from turbid import _library


def document():
    """The cfg fixture, as a user would write it in JSON."""
    return {
        "Session": {"ID": "run", "Photons": 2000, "RNGSeed": 1648335518, "Runtime": "cpu"},
        "Forward": {"T0": 0, "T1": 6e-11, "Dt": 2e-11},
        "Domain": {
            "OriginType": 1,
            "LengthUnit": 0.5,
            "Media": [[0, 0, 1, 1], [0.05, 2, 0, 1.37], [0.1, 3, 0.2, 1.37]],
        },
        "Shapes": [{"Grid": {"Tag": 1, "Size": [10, 12, 8]}}, {"ZLayers": [[1, 1, 0], [5, 8, 2]]}],
        "Optode": {
            "Source": {"Pos": [3.5, 6.5, 1], "Dir": [0, 0, 1]},
            "Detector": [{"Pos": [3.5, 8.5, 1], "R": 1.5}, {"Pos": [3.5, 4.5, 1], "R": 1}],
        },
    }


def brightest(volume):
    return np.unravel_index(volume.argmax(), volume.shape)


def test_declarations_match_the_header(root):
    header = re.sub(r"/\*.*?\*/", "", (root / "src/turbid.h").read_text(), flags=re.DOTALL)
    for name, (_, *arguments) in _library.SIGNATURES.items():
        declared = re.search(rf"\b{name}\(([^)]*)\);", header)[1]
        assert len(arguments) == (0 if declared == "void" else declared.count(",") + 1), name
    for value, kind in enumerate(_library.TYPES):
        assert f"TURBID_{kind.name.upper()} = {value}" in header
    assert f"TURBID_MAX_RANK {_library.MAX_RANK}\n" in header


def test_result_is_laid_out_as_pmcx_does(cfg, tmp_path):
    result = turbid.run(cfg, outputtype="energy")
    flux, stat = result["flux"], result["stat"]
    assert set(result) == {"flux", "detp", "stat"}
    assert (flux.shape, flux.dtype, flux.flags.f_contiguous) == ((10, 12, 8, 3), "f4", True)
    assert brightest(flux) == (3, 6, 1, 0)
    assert flux.sum() == pytest.approx(stat["energyabs"] / stat["energytot"], rel=1e-4)
    assert (stat["nphoton"], stat["unitinmm"]) == (2000, 0.5)
    assert set(result["detp"][0]) == {1, 2}
    assert list(tmp_path.iterdir()) == []


def test_every_form_of_input_gives_the_same_bits(cfg, tmp_path):
    path = tmp_path / "entrée 1.json"
    path.write_text(json.dumps(document()))
    expected = turbid.run(cfg)
    for result in [
        turbid.run(**cfg),
        turbid.run(cfg, seed=None, srcpattern=None),
        turbid.run(document()),
        turbid.run(json.dumps(document())),
        turbid.run(path),
        turbid.run(path.name),
        turbid.run({**document(), "Shapes": cfg["vol"]}),
        turbid.run(path, vol=cfg["vol"]),
        turbid.run({key: np.array(value) for key, value in cfg.items()}),
        turbid.run(cfg, vol=np.ones((10, 12, 8)), shapes={"Shapes": document()["Shapes"][1:]}),
        turbid.run(
            cfg, issrcfrom0=0, srcpos=[4.5, 7.5, 2], detpos=np.add(cfg["detpos"], [1, 1, 1, 0])
        ),
    ]:
        assert_array_equal(result["flux"], expected["flux"])
        assert_array_equal(result["detp"], expected["detp"])


def test_saves_what_the_command_saves(cfg, mcxcl, tmp_path):
    result = turbid.run(cfg, save=True, session="from_python")
    mcxcl("-f", json.dumps(document()), "-F", "mc2")
    assert_array_equal(np.fromfile("run.mc2", "f4"), result["flux"].ravel(order="F"))
    assert_array_equal(turbid.load("from_python.h5")["fluence"][0].T, result["flux"])


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda volume: volume[::-1, :, ::-1].copy()[::-1, :, ::-1],
        lambda volume: volume.repeat(2, axis=1)[:, ::2],
        np.ndarray.tolist,
        *(
            lambda v, kind=kind: v.astype(kind)
            for kind in ["i1", "i2", "i8", "u2", "u4", "f2", "f4", "f8", ">u2", ">f8"]
        ),
    ],
)
def test_a_volume_may_have_any_order_and_type(cfg, change):
    cfg["vol"][:2, :3] = 0
    assert_array_equal(turbid.run(cfg, vol=change(cfg["vol"]))["flux"], turbid.run(cfg)["flux"])


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("order", "CF")
def test_properties_for_each_voxel_equal_labels(cfg, channels, order):
    cfg["prop"][2][2] = 0
    volume = np.moveaxis(np.array(cfg["prop"])[cfg["vol"]], -1, 0)[:channels].copy(order)
    volume[:, cfg["vol"] == 0] = np.nan
    cfg |= {"nphoton": 20_000, "outputtype": "energy"}
    expected, found = (turbid.run(cfg, vol=each)["flux"] for each in (cfg["vol"], volume))
    for axes in [(1, 2, 3), (0, 2, 3), (0, 1, 3)]:
        # A photon leaves at most its whole weight in a layer, which bounds the variance.
        error = np.sqrt(2 * expected.sum(axes) / cfg["nphoton"])
        assert np.all(np.abs(found.sum(axes) - expected.sum(axes)) <= 4 * error)


def test_detected_columns(cfg):
    result = turbid.mcxlab(cfg, savedetflag="dspmxvw", issaveseed=1)
    photons = result["detp"]
    count = len(photons["detid"])
    assert count > 50
    assert (photons["data"].shape, result["seeds"].shape) == ((14, count), (16, count))
    assert_array_equal(photons["data"][1:3].T.copy().view("u4"), photons["nscat"])
    balls = np.array(cfg["detpos"])[photons["detid"] - 1]
    assert np.all(np.linalg.norm(photons["p"] - balls[:, :3], axis=1) < balls[:, 3] + 1e-5)
    assert np.all(
        photons["ppath"].sum(axis=1) >= np.linalg.norm(photons["p"] - cfg["srcpos"], axis=1)
    )
    assert np.all(photons["v"][:, 2] < 0)
    assert_array_equal(turbid.run(cfg, savedetflag="xv")["detp"], photons["data"][7:13])


def test_reflectance_and_trajectories(cfg):
    result = turbid.mcxlab(cfg, issaveref=1, debuglevel="M", nphoton=100)
    assert result["dref"][:, :, 0].sum() > 0
    assert not result["dref"][:, :, 1:].any()
    assert not result["flux"][:, :, 0].any()
    numbers, starts = np.unique(result["traj"]["id"], return_index=True)
    assert_array_equal(numbers, np.arange(100))
    assert_allclose(result["traj"]["pos"][starts], np.tile(cfg["srcpos"], (100, 1)), atol=1e-4)


def test_separate_sources(cfg):
    result = turbid.run(cfg, srcpos=[[3.5, 6.5, 1], [5.5, 7.5, 1]], srcid=-1)
    assert result["flux"].shape == (10, 12, 8, 3, 1, 2)
    assert brightest(result["flux"][..., 0, 1]) == (5, 7, 1, 0)
    assert set(result["detp"][0] // 65536) == {1, 2}


def test_patterns(cfg):
    patterns = np.zeros((2, 10, 12))
    patterns[0, 7, 1] = patterns[1, 2, 9] = 1
    cfg |= {"srctype": "pattern", "srcpos": [0, 0, 1], "nphoton": 5000}
    cfg |= {"srcparam1": [10, 0, 0, 10], "srcparam2": [0, 12, 0, 12]}
    assert brightest(turbid.run(cfg, srcpattern=patterns[0])["flux"]) == (7, 1, 1, 0)
    with pytest.raises(turbid.InputError, match="12 x 10 x 1, but"):
        turbid.run(cfg, srcpattern=patterns[0].T)
    shared = turbid.run(cfg, srcpattern=patterns, srcnum=2)["flux"]
    assert shared.shape == (20, 12, 8, 3)
    assert (brightest(shared[0::2]), brightest(shared[1::2])) == ((7, 1, 1, 0), (2, 9, 1, 0))


def test_replay_from_seeds_gives_mean_paths(cfg):
    first = turbid.mcxlab(cfg, issaveseed=1)
    replay = {"seed": first["seeds"], "detphotons": first["detp"]["data"], "replaydet": -1}
    jacobian = turbid.run(cfg, outputtype="jacobian", **replay)["flux"]
    second = turbid.run(cfg | replay, outputtype="jacobian", replaydet=2)["detp"]
    assert_array_equal(second, first["detp"]["data"][:, first["detp"]["detid"] == 2])
    assert jacobian.shape == (10, 12, 8, 3, 2)
    paths = 0.5 * first["detp"]["ppath"][first["detp"]["detid"] == 2]
    mean_path = np.average(paths.sum(axis=1), weights=np.exp(-paths @ [0.05, 0.1]))
    assert jacobian[..., 1].sum() == pytest.approx(mean_path, rel=1e-3)


def test_omega_is_in_radians_a_second(cfg):
    cfg |= {"prop": [[0, 0, 1, 1]] * 3, "tstep": 6e-11, "omega": 5e10, "nphoton": 1}
    column = turbid.run(cfg)["flux"][3, 6, 1:, 0]
    assert_allclose(np.angle(column[1:] / column[:-1]), -5e10 * 0.5 / 299792458e3, rtol=1e-3)


def test_adjoint_jacobians(cfg):
    cfg |= {"tend": 6e-10, "tstep": 2e-10}
    result = turbid.run(cfg, outputtype="adjoint_mua_d", detdir=[[0, 0, 1, 0]] * 2)
    assert result["flux"].shape == (10, 12, 8, 3, 1, 3)
    assert result["jmua"].shape == result["jd"].shape == (10, 12, 8, 2)
    assert result["jmua"].max() <= 0 > result["jmua"].min()


def test_focal_lengths_that_json_cannot_spell(cfg):
    cfg |= {"prop": [[0, 0, 1, 1]] * 3, "srcpos": [3.5, 6.5, 4.5]}
    assert turbid.run(cfg, srcdir=[0, 0, 1, math.nan])["flux"][:, :, :4].any()
    lambertian = turbid.run(cfg, srcdir=np.array([0, 0, 1, -math.inf]))["flux"]
    assert lambertian[:3].any()
    assert not lambertian[:, :, :4].any()


def key_table():
    text = _library.library().turbid_input_keys()
    try:
        return json.loads(ctypes.string_at(text))
    finally:
        _library.library().turbid_text_free(text)


def test_every_keyword_of_pmcx_is_in_the_manual(root):
    manual = "".join((root / f"doc/{page}.md").read_text() for page in ("input", "body", "optodes"))
    assert [k["pmcx"] for k in key_table() if "pmcx" in k and f"`{k['pmcx']}`" not in manual] == []


def test_every_number_of_the_table_is_reached_by_its_path_and_by_its_keyword(cfg):
    """The key's own check is what refuses a value below its range."""
    keys = [key for key in key_table() if key["type"] in ("integer", "real", "level")]
    assert len(keys) > 20
    polarised = {"polprop": [[0.01, 0.4, 0.05, 1.5, 1.33]] * 2, "lambda": 600}
    for key in keys:
        for name in (key["path"], key.get("pmcx", key["path"].split(".")[-1].lower())):
            others = cfg | polarised if key["path"].endswith("WaveLength") else cfg
            with pytest.raises(turbid.InputError, match=re.escape(key["path"])):
                turbid.run(others | {name: -1e300})


@pytest.mark.filterwarnings("ignore:.*cut short")
def test_sections_and_matlabs_scalars_and_vectors(cfg):
    expected = turbid.run(cfg, maxevents=5)["flux"]
    assert expected.sum() < turbid.run(cfg)["flux"].sum()
    matrices = {
        k: v if isinstance(v, str) or k == "vol" else np.atleast_2d(v) for k, v in cfg.items()
    }
    matrices["seed"] = np.array([[1648335518.0]])
    assert_array_equal(turbid.run(matrices, Session={"MaxEvents": 5})["flux"], expected)


def test_a_volume_may_be_a_path(cfg):
    np.save("labels.npy", cfg["vol"])
    assert_array_equal(turbid.run(cfg, vol=Path("labels.npy"))["flux"], turbid.run(cfg)["flux"])


def test_mcxlab_separates_sources_and_patterns(cfg):
    photons = turbid.mcxlab(cfg, srcpos=[[3.5, 6.5, 1], [5.5, 7.5, 1]])["detp"]
    assert set(photons["detid"]) == set(photons["srcid"]) == {1, 2}
    assert_array_equal(photons["data"][0], photons["detid"] + 65536 * photons["srcid"])
    cfg |= {"srctype": "pattern", "srcparam1": [4, 0, 0, 2], "srcparam2": [0, 4, 0, 2]}
    cfg |= {"srcnum": 3, "srcpattern": np.arange(1, 13).reshape(3, 2, 2)}
    folded, apart = turbid.run(cfg)["flux"], turbid.mcxlab(cfg)["flux"]
    assert apart.shape == (10, 12, 8, 3, 3)
    assert_array_equal(apart[..., 1], folded[1::3])


def test_more_sources_than_a_float_tells_apart_are_refused(cfg):
    cfg["srcpos"] = np.tile(cfg["srcpos"], (256, 1))
    with pytest.raises(turbid.InputError, match="255 sources"):
        turbid.run(cfg)
    assert turbid.mcxlab(cfg)["detp"]["srcid"].max() > 200


def test_habits_of_pmcxs_scripts(cfg):
    assert turbid.mcxlab("gpuinfo") == turbid.gpuinfo()
    assert turbid.__version__ == turbid.version()
    assert_array_equal(turbid.run(cfg, dumpmask=True, cuda=True)["vol"], cfg["vol"])
    spare = turbid.run(cfg, prop=[*cfg["prop"], [0, 0, 0, 0]])
    assert_array_equal(spare["flux"], turbid.run(cfg)["flux"])
    with pytest.raises(turbid.InputError, match="Media"):
        turbid.run(cfg, prop=[*cfg["prop"][:2], [0, 0, 0, 0]])
    forward = turbid.run(cfg, omega=5e9)["flux"]
    assert_array_equal(turbid.run(cfg, omega=5e9, outputtype="rf")["flux"], forward)


def test_three_channels_are_labelplus_or_mixlabel(cfg):
    labels, ones = cfg["vol"], np.ones(cfg["vol"].shape)
    cfg["prop"][1][0] = cfg["prop"][2][0] = 0.0625  # which half precision holds
    expected = turbid.run(cfg, outputtype="energy")["flux"]
    clear = [[0, *row[1:]] for row in cfg["prop"]]
    volume = np.stack([0.0625 * ones, 0 * ones, labels])
    found = turbid.run(cfg, vol=volume, prop=clear, outputtype="energy")["flux"]
    assert found.sum() == pytest.approx(expected.sum(), rel=0.05)
    # A share of 65535 is all the first label's, and the second absorbs nothing.
    cfg["prop"].append(clear[1])
    for share, absorbed in [(65535, expected.sum()), (0, 0)]:
        volume = np.stack([labels, 3 * (labels > 0), share * ones]).astype(np.uint16)
        found = turbid.run(cfg, vol=volume, outputtype="energy")["flux"]
        assert found.sum() == pytest.approx(absorbed, rel=0.05)
    with pytest.raises(turbid.InputError, match="property from 0 to 3"):
        turbid.run(cfg, vol=np.stack([ones, 4 * ones, labels]))


FROM_AIR = {"srcpos": [3.5, 6.5, 0.5]}
WIDE = FROM_AIR | {"srctype": "cone", "srcparam1": [1.3, 0, 0, 0]}


@pytest.mark.parametrize(
    ("change", "has_weights"),
    [
        ({}, False),
        (FROM_AIR | {"srcdir": [0, 0.8, 0.6]}, False),
        (WIDE, True),
        (WIDE | {"savedetflag": "dpw"}, True),
        ({"minenergy": 0.9}, True),
        (WIDE | {"prop": [[0, 0, 1, 1.6], [0.05, 2, 0, 1.37], [0.1, 3, 0.2, 1.37]]}, True),
        (
            {
                "srctype": "pattern",
                "srcpattern": np.eye(2),
                "srcparam1": [2, 0, 0, 2],
                "srcparam2": [0, 2, 0, 2],
            },
            False,
        ),
        ({"isspecular": 1, "savedetflag": "dpw"}, True),
    ],
)
def test_the_photons_add_up_to_the_readings(cfg, change, has_weights):
    """The surface reflects 2 to 20 % of these rays, which is far above the tolerance."""
    result = turbid.mcxlab(cfg | change, save=True, session="out", isnormalized=0)
    photons, stat = result["detp"], result["stat"]
    assert ("w0" in photons) == has_weights
    weights = np.exp(-0.5 * photons["ppath"] @ [0.05, 0.1]) * np.ravel(photons.get("w0", 1))
    reading = turbid.load("out.h5").readings["weight"].sum().item()
    assert weights.sum() / stat["energytot"] == pytest.approx(reading, rel=1e-4)
    if "isspecular" not in change:
        assert stat["energytot"] == pytest.approx(stat["nphoton"], rel=1e-5)
    normalised = turbid.run(cfg | change)
    assert_allclose(
        result["flux"] * normalised["stat"]["normalizer"], normalised["flux"], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"prop": [[0, 0, 1, 1], [0, 1, 1.5, 1], [0, 1, 0, 1]]}, turbid.InputError, "1.5"),
        ({"prop": [[0, 0, 1, 1], [math.nan, 1, 0, 1], [0, 1, 0, 1]]}, turbid.InputError, "mua"),
        ({"srctype": "gausian"}, turbid.InputError, "gausian"),
        ({"outputtype": "zebra"}, turbid.InputError, "zebra"),
        ({"nphoton": 0}, turbid.InputError, "Photons"),
        ({"vol": np.full((4, 4, 4), -1)}, turbid.InputError, "-1"),
        ({"vol": np.full((4, 4, 4), 1.5)}, turbid.InputError, "1.5"),
        ({"vol": np.ones((0, 4, 4))}, turbid.InputError, "empty"),
        ({"vol": np.ones((9, 4, 4, 2))}, turbid.InputError, "first axis"),
        ({"vol": np.ones((4, 4, 4), complex)}, turbid.InputError, "complex"),
        ({"vol": [[1, 2], [3]]}, turbid.InputError, "vol"),
        ({"detpos": [1, 2, 3]}, turbid.InputError, "detpos"),
        ({"srcpos": object()}, turbid.InputError, "srcpos"),
        ({"nphotons": 1, "strict": True}, turbid.InputError, "nphoton'"),
        ({"gpuid": 99}, turbid.DeviceError, "99"),
        ({"save": True, "session": "/dev/null/out"}, turbid.FileError, "/dev/null"),
    ],
)
def test_errors_name_their_cause(cfg, change, kind, words):
    with pytest.raises(kind, match=re.escape(words)):
        turbid.run(cfg, **change)
    assert turbid.run(cfg, nphoton=1)["flux"].any()


def test_a_missing_file_is_an_os_error():
    with pytest.raises(OSError, match=r"absent\.json"):
        turbid.run("absent.json")


def test_warnings_point_at_the_caller(cfg):
    with pytest.warns(turbid.TurbidWarning) as caught:
        turbid.run(cfg, unitsinmm=2, maxdetphoton=3)
    assert "did you mean 'unitinmm'" in str(caught[0].message)
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_one_gate_that_loses_light_is_a_warning(cfg):
    with pytest.warns(turbid.TurbidWarning, match="not the steady state"):
        turbid.run(cfg, tstep=cfg["tend"])
    turbid.run(cfg, strict=True)
    turbid.run(cfg, tend=1e-9, tstep=1e-9, strict=True)


def test_gpuinfo_gives_the_numbers_that_gpuid_takes(cfg):
    (cpu,) = [device for device in turbid.gpuinfo() if device["runtime"] == "cpu"]
    flux = turbid.run(cfg, runtime="auto", gpuid=cpu["id"])["flux"]
    assert_array_equal(flux, turbid.run(cfg)["flux"])
