"""The command lines of programs that call MCX, and the oddities of real users' files."""

import base64
import json
import os
import re
import zlib

import h5py
import jdata
import numpy as np
import pytest

from cli.helpers import QUICK, absorbed, detected, files_in, save, small_input

SHAPE = (10, 12, 14)


def default_format(name):
    return {**os.environ, "MCXCL_OUTPUT_FORMAT": name}


def load(path):
    return jdata.load(str(path))


# ---- SIMPA ----


def run_as_simpa(mcxcl, folder, source, *flags, padded=False):
    """Absorbs more in the half with low x, so that a wrong axis order shows."""
    media = np.empty((*SHAPE, 2), np.float32)
    media[...] = [0.01, 1]
    media[:5, :, :, 0] = 0.5
    media[:, :, -1, 1] = 1e-10
    if padded:
        media[:, :, 0] = np.nan
    media.tofile(folder / "volume.bin")
    domain = {"OriginType": 0, "LengthUnit": 0.5, "MediaFormat": "muamus_float"}
    domain |= {"VolumeFile": str(folder / "volume.bin"), "Media": [[0, 0, 1, 1], [1, 1, 0.9, 1]]}
    document = small_input(Domain=domain, Shapes=None)
    document["Session"] = {"ID": str(folder / "result"), "Photons": 3e3, "DoMismatch": 0}
    document["Optode"] = {"Source": {"Pos": [6, 7, 0.5], "Dir": [0, 0, 1], **source}}
    path = save(folder / "simpa.json", document)
    done = mcxcl("-f", path, "-O", "F", "-a", 1, "-F", "jnii", "-E", 3, *flags, *QUICK)
    return done, load(folder / "result.jnii")["NIFTIData"].reshape(SHAPE), media[..., 0]


PENCIL = {"Type": "pencilarray", "Param1": [0, 0, 0, 0], "Param2": [0, 0, 0, 0]}
SLITS = {"Pos": [[2, 4, 0.5], [2, 9, 0.5]], "Dir": [[0, 0, 1]] * 2, "Param1": [[8, 0, 0]] * 2}


@pytest.mark.parametrize(
    "source",
    [
        PENCIL,
        {"Type": "slit", "Param1": [3, 0, 0]},
        {"Type": "slit", **SLITS},
        {"Type": "gaussian", "Param1": [2, 0, 0, 0]},
        {"Type": "disk", "Param1": [20, 0, 0]},
        {"Type": "ring", "Param1": [4, 2, 0, 0]},
        {"Type": "planar", "Pos": [-3, -3, 0.5], "Param1": [20, 0, 0], "Param2": [0, 20, 0]},
    ],
    ids=lambda source: source["Type"],
)
def test_simpa_fluence(mcxcl, tmp_path, source):
    done, fluence, mua = run_as_simpa(mcxcl, tmp_path, source)
    assert absorbed(done) > 5
    assert 100 * (fluence * mua).sum() * 0.5**3 == pytest.approx(absorbed(done), rel=1e-4)


def test_simpa_reflectance_and_exit_photons(mcxcl, tmp_path):
    flags = ["--saveref", "-H", 3000, "--bc", "______000010", "--savedetflag", "XV"]
    done, values, _ = run_as_simpa(mcxcl, tmp_path, PENCIL, *flags, padded=True)
    assert values[:, :, 0].max() <= 0 > values[:, :, 0].sum()
    assert values[:, :, 1:].min() >= 0
    photons = load(tmp_path / "result_detp.jdat")["MCXData"]["PhotonData"]
    assert photons["p"].shape == photons["v"].shape == (detected(done), 3)
    assert detected(done) > 0
    assert np.allclose(photons["p"][:, 1], 12, atol=1e-3)
    assert (photons["v"][:, 1] > 0).all()


# ---- Others ----


def test_atlasviewer(mcxcl, tmp_path):
    np.ones(SHAPE, np.uint8).tofile(tmp_path / "head.vox")
    lines = ["1000000", "1234", "5 6 1", "0.05 0.05 0.99", "0 5e-09 5e-09", "head.vox"]
    lines += [f"1 {size} 1 {size}" for size in SHAPE] + ["1", "1 0.01 0.02 1.4", "1 1", "5 9 1 2"]
    (tmp_path / "fw1.s1.inp").write_text("\n".join(lines) + "\n")
    words = ["-n", "2e+03", "-U", 0, "-S", 1, "-f", "fw1.s1.inp", *QUICK]
    done = mcxcl(*words, env=default_format("mc2"))
    raw = np.fromfile(tmp_path / "fw1.s1.inp.mc2", np.float32).reshape(SHAPE[::-1])
    assert 100 * raw.sum() * 0.02 / 2000 == pytest.approx(absorbed(done), rel=1e-4)


def test_long_flags_only(mcxcl, tmp_path):
    words = (
        "--session ijv --input in.json --root . --gpu 1 --autopilot 1 --photon 2000 --repeat 1 "
        "--normalize 1 --save2pt 1 --reflect 1 --bc aaaaar --savedet 1 --saveexit 1 "
        "--unitinmm 0.25 --saveseed 1 --skipradius -2 --array 0 --dumpmask 0 "
        "--maxdetphoton 30000000.0 --srcfrom0 1 --outputformat jnii --debug P"
    )
    save(tmp_path / "in.json", small_input())
    done = mcxcl(*words.split(), *QUICK)
    data = load(tmp_path / "ijv_detp.jdat")["MCXData"]
    assert data["Info"]["SavedPhoton"] == detected(done) > 0
    assert data["Info"]["LengthUnit"] == 0.25
    for key, columns in {"detid": 1, "ppath": 2, "v": 3}.items():
        assert data["PhotonData"][key].shape == (detected(done), columns)
    assert load(tmp_path / "ijv.jnii")["NIFTIData"].shape == (*SHAPE, 1, 1)


def test_the_default_format_yields_to_the_input_and_the_flag(mcxcl, tmp_path):
    save(tmp_path / "X.json", small_input())
    words = ["-f", "X.json", "-a", 1, "-d", 0, *QUICK]
    key = '{"Session": {"OutputFormat": "nii"}}'
    for more in ([], ["-j", key], ["-j", key, "-F", "h5"]):
        mcxcl(*words, *more, env=default_format("jnii"))
    assert files_in(tmp_path) == ["X.json", "out.h5", "out.jnii", "out.nii"]


def test_pymcx(mcxcl, tmp_path):
    session = {"RootPath": "runs", "DebugFlag": 4, "SaveDataMask": "DSPX", "OutputFormat": "mc2"}
    save(tmp_path / "in.json", small_input(Session=session))
    done = mcxcl("-A", "--bc", "aaaaaa", "-f", "in.json", *QUICK)
    history = (tmp_path / "runs" / "out.mch").read_bytes()
    assert len(history) == 64 + 4 * (1 + 2 + 2 + 3) * detected(done)
    alpha = float(re.search(r"alpha=(\S+)", done.stdout)[1])
    assert np.frombuffer(history, np.float32, 1, 40)[0] == pytest.approx(alpha)
    assert (tmp_path / "runs" / "out.mc2").stat().st_size == 4 * np.prod(SHAPE)


# ---- Users' files ----


@pytest.fixture
def fluence(mcxcl, tmp_path):
    def run(document, *flags):
        text = document if isinstance(document, str) else json.dumps(document)
        (tmp_path / "in.json").write_text(text, newline="")
        mcxcl("-f", "in.json", *flags, *QUICK)
        with h5py.File(tmp_path / "out.h5") as file:
            return file["fluence"][:]

    return run


def with_source(**source):
    return small_input(Optode={"Source": {"Pos": [5, 5, 0], "Dir": [0, 0, 1], **source}})


def wrapped_base64():
    data = base64.b64encode(zlib.compress(bytes([1]) * int(np.prod(SHAPE)))).decode()
    volume = {"_ArrayType_": "uint8", "_ArraySize_": SHAPE, "_ArrayZipType_": "zlib"}
    volume |= {"_ArrayZipSize_": [1, 1680], "_ArrayZipData_": data[:8] + "@" + data[8:]}
    return json.dumps({**small_input(), "Shapes": volume}).replace("@", "\r\n\t")


CLEAN = json.dumps(small_input(), indent=1)
SAME_AS_CLEAN = {
    "DT": CLEAN.replace('"Dt"', '"DT"'),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "control characters in base64": wrapped_base64(),
    "no detectors": small_input(Optode={"Detector": []}),
    "empty VolumeFile": small_input(Domain={"VolumeFile": ""}),
    "empty Shapes": small_input(Domain={"VolumeFile": "data/block.bin"}, Shapes=[]),
    "Windows path": small_input(Domain={"VolumeFile": "data\\block.bin"}, Shapes=None),
    "repeated letter": small_input(Session={"SaveDataMask": "DPPX"}),
    "Seed beside RNGSeed": small_input(Session={"Seed": 99, "Normalize": 1}),
    "114 detectors": small_input(
        Optode={"Detector": [{"Pos": [5, 8 + i / 100, 0], "R": 2} for i in range(114)]}
    ),
}


@pytest.mark.parametrize("oddity", SAME_AS_CLEAN)
def test_an_oddity_changes_nothing(fluence, tmp_path, oddity):
    (tmp_path / "data").mkdir()
    np.ones(SHAPE, np.uint8).tofile(tmp_path / "data" / "block.bin")
    assert np.array_equal(fluence(SAME_AS_CLEAN[oddity]), fluence(CLEAN))


def test_photons_given_only_by_the_flag(fluence):
    document = small_input()
    del document["Session"]["Photons"]
    assert np.array_equal(fluence(document, "-n", 2000), fluence(CLEAN))


def test_a_focal_length_that_is_not_a_number(fluence):
    def disk(focus):
        return fluence(with_source(Type="disk", Pos=[5, 5, 7], Dir=[0, 0, 1, focus], Param1=[2]))

    collimated = disk(0)
    assert not np.array_equal(disk("_NaN_"), collimated)


def test_100000_inline_numbers(fluence):
    grid = [{"Grid": {"Size": [50, 50, 40], "Tag": 1}}]
    volume = {"_ArrayType_": "uint8", "_ArraySize_": [50, 50, 40], "_ArrayData_": [1] * 100000}
    painted = small_input(Domain={"Dim": [50, 50, 40]}, Shapes=grid)
    assert np.array_equal(fluence({**painted, "Shapes": volume}), fluence(painted))


def test_a_huge_end_time_means_steady_state(fluence):
    steady = fluence(small_input(Forward={"T1": 1e10, "Dt": 1e10}), "-O", "f")
    assert steady.sum() == pytest.approx(fluence(CLEAN, "-O", "f").sum(), rel=1e-4)


def test_an_outside_medium_with_its_own_index(fluence):
    matched = small_input(Domain={"Media": [[0, 0, 1, 1.457], [0.02, 1, 0, 1.457]]})
    assert fluence(matched).sum() == pytest.approx(fluence(matched, "-b", 0).sum(), rel=0.1)


def test_a_source_just_before_an_interface_starts_on_that_side(fluence):
    """The first medium is clear and has a high index, so it reflects a slanted beam totally."""
    document = with_source(Pos=[5, 5, 19.999999], Dir=[1, 0, 1])
    document["Domain"] |= {"Dim": [10, 12, 30], "Media": [[0, 0, 1, 2], [0, 0, 1, 2], [0, 0, 1, 1]]}
    document["Shapes"] = [{"ZLayers": [[1, 20, 1], [21, 30, 2]]}]
    values = fluence(document)[0, 0]
    assert values[:20].sum() > 0 == values[20:].sum()
