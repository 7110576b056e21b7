"""Every mode gives the same bits however it is divided, and the same values in every format."""

import jdata
import numpy as np
import pytest

from advanced.scenes import split_ball, suspension, two_layers, with_volume

MODES = ["replay", "saved replay", "frequency", "adjoint", "polarised", "split"]
VOLUMES = {
    "replay": ["jacobian", "jacobian_imag"],
    "saved replay": ["jacobian"],
    "frequency": ["fluence", "fluence_imag"],
    "adjoint": ["jacobian", "second_jacobian", "jacobian_imag", "second_jacobian_imag"],
}


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture
def document(mode, launch, tmp_path):
    if mode == "polarised":
        return suspension(0.3, 2, stokes=(1, 0, 1, 0), nmed=1.33, BCFlags="______001000")
    if mode == "split":
        records = split_ball((14, 11, 8), [6, 5, 4], 3, 1, 2)
        return with_volume(two_layers(), tmp_path / "ball.bin", records, "svmc")
    if mode == "saved replay":
        launch(two_layers(), "base", "-q", 1)
        return two_layers(ReplayFile=str(tmp_path / "base.h5"), OutputType="p")
    result = two_layers(OutputType={"replay": "r", "frequency": "x", "adjoint": "w"}[mode])
    result["Session"]["ReplayDetector"] = -1 if mode == "replay" else 0
    result["Optode"]["Source"]["Frequency"] = 2e9
    return result


def assert_same(result, expected):
    assert set(result) == set(expected)
    for name in set(expected) - {"input", "device", "devices"}:
        np.testing.assert_array_equal(result[name], expected[name], err_msg=name)
    assert result.attrs["photons"] == expected.attrs["photons"]
    assert result.attrs["complete"] and result.attrs["reproducible"]


def test_shards(document, simulate, launch, mcxcl, load):
    for shard in range(3):
        launch(document, "job", "--shard", f"{shard}/3", "--uncertainty")
    mcxcl("--merge", *(f"job.shard{shard}.h5" for shard in (2, 0, 1)), "-s", "merged")
    assert_same(load("merged"), simulate(document, "--uncertainty"))


def test_checkpoints(document, simulate, launch, load):
    launch(document, "job", "-n", 7001, "--checkpoint", 100, "--threads", 1)
    launch(document, "job", "--checkpoint", 100, "--resume", "--threads", 2)
    assert_same(load("job"), simulate(document))


def test_groups_of_gates(document, simulate):
    assert_same(simulate(document, "-g", 1), simulate(document))


def test_legacy_formats(mode, document, simulate, launch, tmp_path):
    result = simulate(document)
    expected = np.concatenate([result[name].ravel() for name in VOLUMES.get(mode, ["fluence"])])
    assert expected.any()
    for form in ("mc2", "jnii"):
        launch(document, "old", "-F", form)
    assert np.array_equal(np.fromfile(tmp_path / "old.mc2", np.float32), expected)
    stored = jdata.load(str(tmp_path / "old.jnii"))["NIFTIData"]
    assert np.array_equal(stored.ravel(order="F"), expected)
    if mode == "polarised":
        photons = jdata.load(str(tmp_path / "old_detp.jdat"))["MCXData"]["PhotonData"]
        assert np.array_equal(photons["s"], result["detected/stokes"])


@pytest.mark.parametrize("mode", ["polarised", "split"])
def test_replay_follows_the_other_modes(document, simulate):
    baseline = simulate(document, "-q", 1)
    replay = simulate(document, "-E", baseline.path, "-O", "j")
    expected = np.average(baseline["detected/path"].sum(1), weights=baseline["detected/weight"])
    assert replay.whole("jacobian").sum() == pytest.approx(expected, rel=1e-4)
