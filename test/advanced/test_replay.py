"""Replay against the saved photons' own columns and against finite differences."""

import copy
import json
import re

import h5py
import numpy as np
import pytest

from advanced.scenes import LIGHT_SPEED, SIGMAS, scene, two_layers, with_volume

FREQUENCY = 3e9
FILES = [("h5", "base.h5"), ("mc2", "base.mch"), ("jnii", "base_detp.jdat")]


def by_medium(result, volume):
    """Sums [..., z, y, x] to [..., medium]."""
    labels = result["labels"]
    return np.stack([volume[..., labels == m].sum(-1) for m in range(1, labels.max() + 1)], -1)


def mean_paths(baseline):
    return np.average(baseline["detected/path"], axis=0, weights=baseline["detected/weight"])


def assert_weighted_means(simulate, letter, *flags):
    document = two_layers(SaveDataMask="DSPM")
    baseline = simulate(document, "-q", 1, *flags)
    document["Optode"]["Source"]["Frequency"] = FREQUENCY
    replay = simulate(document, "-E", baseline.path, "-O", letter, *flags)

    path, scatters, momentum = (
        baseline[f"detected/{name}"].astype(float) for name in ("path", "scatters", "momentum")
    )
    mua, _, _, n = baseline["media"][1:].T
    weight, time = np.exp(-path @ mua), (path @ n / LIGHT_SPEED)[:, None]
    phase = np.exp(2j * np.pi * FREQUENCY * time)
    values = {"j": path, "p": scatters, "m": momentum, "t": time * path, "b": time * scatters}
    values |= {"r": -phase * path, "s": phase * scatters}
    in_gate = time // baseline.attrs["gate_width"] == np.arange(4)
    expected = in_gate.T @ (weight[:, None] * values[letter]) / weight.sum()

    assert len(weight) > 1000
    for name in ("photon", "detector", "path"):
        assert np.array_equal(replay[f"detected/{name}"], baseline[f"detected/{name}"])
    found = by_medium(replay, replay.whole("jacobian"))[0]
    assert np.iscomplexobj(found) == (letter in "rs")
    assert np.allclose(found, expected, rtol=1e-4, atol=1e-6 * np.abs(expected).max())
    return replay


@pytest.mark.parametrize(
    ("letter", "units"),
    [("j", "mm"), ("p", "1"), ("m", "1"), ("t", "mm s"), ("b", "s"), ("r", "mm"), ("s", "1")],
)
def test_each_output_sums_to_its_weighted_mean(simulate, letter, units):
    assert assert_weighted_means(simulate, letter).units["jacobian"] == units


def test_every_runtime_replays_its_own_photons(simulate, runtime):
    assert_weighted_means(simulate, "r", "--runtime", runtime)


@pytest.mark.parametrize(("form", "file"), FILES)
def test_every_file_gives_what_one_step_gives(simulate, launch, form, file):
    document = two_layers(SaveDataMask="DSPX")
    document["Domain"]["LengthUnit"] = 0.37  # paths in mm are then rounded
    launch(document, "base", "-q", 1, "-F", form)
    one_step = simulate(document, "-O", "j", "-H", 10)
    document["Session"].update(RNGSeed=-1, Photons=5)
    replay = simulate(document, "-E", file, "-O", "j")
    assert replay["jacobian"].any()
    assert np.array_equal(replay["jacobian"], one_step["jacobian"])
    assert replay.attrs["seed"] == one_step.attrs["seed"]


def test_one_step_reports_the_whole_baseline(simulate):
    baseline, replay = simulate(two_layers()), simulate(two_layers(), "-O", "j")
    for name in ("photons", "launched_energy", "absorbed_fraction"):
        assert replay.attrs[name] == baseline.attrs[name]
    assert np.array_equal(replay["readings/time_of_flight"], baseline["readings/time_of_flight"])


def test_seeds_from_memory_give_what_the_file_gives(simulate):
    baseline = simulate(two_layers(), "-q", 1)
    seeds = baseline["detected/seed"][::-1]
    array = {"_ArrayType_": "uint8", "_ArraySize_": seeds.shape}
    document = two_layers(Replay={"Seeds": array | {"_ArrayData_": seeds.ravel().tolist()}})
    expected = simulate(two_layers(), "-E", baseline.path, "-O", "j", "-Y", 2)
    assert np.array_equal(simulate(document, "-O", "j", "-Y", 2)["jacobian"], expected["jacobian"])


def test_raw_values_are_sums_in_voxels(simulate):
    replay = simulate(two_layers(), "-O", "j", "-U", 0)
    expected = replay.whole("detected/weight") @ replay["detected/path"].sum(1) / 0.5
    assert replay.whole("jacobian").sum() == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_more_photons_than_are_replayed_at_once(simulate):
    document = scene((2, 2, 2), [[0.1, 0, 1, 1]], {"Pos": [0.5, 0.5, 0]}, BCFlags="aaaaaa000001")
    replay = simulate(document, "-O", "j", "-n", 9e6, "-H", 5)
    assert replay["readings/count"].sum() == 9e6
    assert np.allclose(replay["jacobian"][0, 0, :, 0, 0], 1, rtol=1e-6)
    assert np.array_equal(replay["detected/photon"], np.arange(5))


def test_detectors_apart_equal_each_alone(simulate):
    baseline = simulate(two_layers(), "-q", 1)
    apart = simulate(two_layers(), "-E", baseline.path, "-O", "j", "-Y", -1)["jacobian"]
    assert len(apart) == 2
    for detector in (1, 2):
        alone = simulate(two_layers(), "-E", baseline.path, "-O", "j", "-Y", detector)
        assert alone.attrs["photons"] == np.sum(baseline["detected/detector"] == detector)
        assert np.array_equal(alone["jacobian"][0], apart[detector - 1])


@pytest.mark.parametrize(("form", "file"), [("mc2", "base.mch"), ("jnii", "base_detp.jdat")])
def test_two_sources_with_two_detectors_and_a_face(simulate, launch, form, file):
    document = two_layers(BCFlags="______000001")
    document["Optode"]["Source"].update(Pos=[[4.5, 5.5, 0], [7.5, 2.5, 0, 3]], ID=-1)
    baseline = simulate(document)
    launch(document, "base", "-q", 1, "-F", form)
    replay = simulate(document, "-E", file, "-O", "j", "-Y", -1)
    found = by_medium(replay, replay.whole("jacobian").sum(1)).reshape(2, 3, 2)
    assert np.allclose(found, baseline["readings/mean_path"], rtol=1e-4)


def test_a_short_window_keeps_the_photons_inside_it(simulate):
    baseline = simulate(two_layers(), "-q", 1)
    document = two_layers()
    document["Forward"].update(T0=5e-11, T1=1e-10)
    replay = simulate(document, "-E", baseline.path, "-O", "j")
    time = baseline["detected/time"]
    inside = baseline["detected/photon"][(time >= 5e-11) & (time < 1e-10)]
    assert 0 < len(inside) < len(time)
    assert np.array_equal(replay["detected/photon"], inside)
    assert replay.attrs["photons"] == len(inside)
    assert np.array_equal(replay["jacobian"], simulate(document, "-O", "j")["jacobian"])


def test_a_photon_that_comes_late_has_not_strayed(simulate):
    """Its paths fit in the window, but its flight to the tissue makes it outlive the last gate."""
    document = two_layers()
    document["Optode"]["Source"]["Pos"][2] = -30
    baseline = simulate(document, "-q", 1)
    document["Forward"]["T1"] = 1e-10
    replay = simulate(document, "-E", baseline.path, "-O", "j")
    assert len(replay["detected/photon"]) < replay.attrs["photons"]
    assert np.array_equal(replay["jacobian"], simulate(document, "-O", "j")["jacobian"])


def test_launch_weights_and_roulette_gains_count(simulate):
    document = two_layers(MinEnergy=0.4)
    document["Optode"]["Source"].update(
        Type="fourier", Pos=[2, 1, -3, 2], Param1=[10, 0, 0, 1], Param2=[0, 9, 0, 0]
    )
    baseline, replay = simulate(document), simulate(document, "-O", "j")
    assert baseline["detected/weight"].max() > 2
    found = by_medium(replay, replay.whole("jacobian").sum((0, 1)))
    assert np.allclose(found, mean_paths(baseline), rtol=1e-4)


def test_media_without_labels(simulate, tmp_path):
    records = np.random.default_rng(1).uniform([0.01, 1], [0.1, 4], (8, 11, 14, 2))
    document = two_layers(DoSpecular=False)
    document = with_volume(document, tmp_path / "v.bin", records.astype("f4"), "muamus_float")
    baseline = simulate(document, "-q", 1)
    replay = simulate(document, "-E", baseline.path, "-O", "j")
    weight = baseline["detected/weight"].astype(float)
    found = (replay["jacobian"] * records[..., 0]).sum()
    assert found == pytest.approx(np.average(-np.log(weight), weights=weight), rel=1e-4)


def test_absorption_of_the_replayed_photons(simulate):
    baseline = simulate(two_layers(), "-q", 1, "-w", "DPW")
    replay = simulate(two_layers(), "-E", baseline.path, "-O", "e")
    expected = (
        1 - baseline.whole("detected/weight").sum() / baseline.whole("detected/launch_weight").sum()
    )
    assert replay.whole("absorption").sum() == pytest.approx(expected, rel=1e-4)


def slab_with_block(mua=0.05, mus=2, **session):
    return scene(
        (10, 8, 4),
        [[0.05, 2, 0.5, 1.37], [mua, mus, 0.5, 1.37]],
        {"Pos": [3.5, 4, 0]},
        shapes=[{"Box": {"O": [2, 2, 0], "Size": [4, 4, 2], "Tag": 2}}],
        detectors=[{"Pos": [4, 4, 4], "R": 3.5}],
        **session,
    )


def log_signal(result):
    return np.log(result["readings/weight"].sum())


def test_mua_sensitivity_equals_a_finite_difference(simulate):
    """mua moves no path, so the difference has no noise; its error is (step x path)^2 / 6."""
    step = 1e-3
    replay = simulate(slab_with_block(), "-O", "j")
    jacobian, block = replay.whole("jacobian")[0, 0], replay["labels"] == 2
    low, high = (log_signal(simulate(slab_with_block(mua=0.05 + s))) for s in (-step, step))
    assert (low - high) / (2 * step) == pytest.approx(jacobian[block].sum(), rel=1e-3)


def test_mus_sensitivity_equals_a_finite_difference(simulate, effort):
    runtime, times = effort
    flags = ("--runtime", runtime, "-n", 1e6 * times)
    step = 0.15  # of ln(mus)
    low, high = (
        simulate(slab_with_block(mus=2 * np.exp(s), RNGSeed=seed), *flags, "-S", 0, "-H", 1)
        for s, seed in ((-step, 1), (step, 2))
    )
    difference = (log_signal(high) - log_signal(low)) / (2 * step)

    scatters, path = (
        simulate(slab_with_block(SaveDataMask="DSP"), *flags, "-O", letter) for letter in "pj"
    )
    block = path["labels"] == 2
    derivative = (scatters.whole("jacobian") - 2 * path.whole("jacobian"))[0, 0][block].sum()

    weight = path["detected/weight"] / path["detected/weight"].mean()
    score = path["detected/scatters"][:, 1] - 2 * path["detected/path"][:, 1] - derivative
    variance = np.mean((weight * score) ** 2) + 2 * np.mean(weight**2) / (2 * step) ** 2
    error = (variance / path["readings/count"].sum()) ** 0.5
    print(f"difference {difference:.4f}, replay {derivative:.4f}, standard error {error:.4f}")
    assert SIGMAS * error < 0.25 * abs(derivative)
    # step^2 / 6 of the third derivative, which is no larger than the first for a power-like law
    assert abs(difference - derivative) < SIGMAS * error + step**2 / 6 * abs(derivative)


def test_mua_may_change_but_no_path(simulate, refusal):
    baseline = simulate(two_layers(), "-q", 1)
    darker = two_layers()
    darker["Domain"]["Media"][2][0] = 0.3
    replay = simulate(darker, "-E", baseline.path, "-O", "j")
    assert np.array_equal(replay["jacobian"], simulate(darker, "-O", "j")["jacobian"])

    other = copy.deepcopy(darker)
    other["Domain"]["Media"][2][1] *= 1.001
    assert "cannot replay" in refusal(other, "-E", baseline.path, "-O", "j")
    darker["Optode"]["Detector"].reverse()
    assert "instead of" in refusal(darker, "-E", baseline.path, "-O", "j")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("path", lambda rows: rows[-1] + 0.001, "voxels in medium 1 instead of"),
        ("path", lambda rows: np.nan, "voxels in medium 1 instead of nan"),
        ("detector", lambda rows: 3 - rows[-1], "reaches detector"),
        ("seed", lambda rows: rows[-1] + np.eye(16, dtype="u1")[13], "photon"),
        ("seed", lambda rows: rows[-1] ^ 85, "not those of one Turbid run"),
        ("seed", lambda rows: rows[0], "twice"),
    ],
)
def test_one_altered_photon_is_refused(simulate, refusal, name, change, message):
    baseline = simulate(two_layers(), "-q", 1)
    with h5py.File(baseline.path, "r+") as file:
        file["detected"][name][-1] = change(baseline[f"detected/{name}"])
    assert message in refusal(two_layers(), "-E", baseline.path, "-O", "j")


@pytest.mark.parametrize(("form", "file"), FILES)
def test_unfit_files_are_refused(launch, refusal, tmp_path, form, file):
    def message(document):
        return refusal(document, "-E", file, "-O", "j")

    assert file in message(two_layers())
    launch(two_layers(), "base", "-F", form)
    assert "-q 1" in message(two_layers())
    launch(two_layers(), "base", "-F", form, "-q", 1, "-w", "DX")
    assert "-w DP" in message(two_layers())

    launch(two_layers(), "base", "-F", form, "-q", 1)
    more_media, late = two_layers(), two_layers()
    more_media["Domain"]["Media"].append([0, 1, 0, 1])
    assert "Domain.Media" in message(more_media)
    late["Forward"] = {"T0": 1e-9, "T1": 2e-9, "Dt": 1e-9}
    assert "time window" in message(late)

    whole = (tmp_path / file).read_bytes()
    for length in (0, 30, len(whole) // 2):
        (tmp_path / file).write_bytes(whole[:length])
        assert file in message(two_layers())


def test_impossible_settings_are_refused(refusal):
    assert "DoSaveRef" in refusal(two_layers(), "-O", "j", "-X", 1, "--strict")
    assert "ReplayDetector" in refusal(two_layers(), "-O", "j", "-Y", 3)
    blind = two_layers()
    blind["Optode"]["Detector"] = []
    assert "Optode.Detector" in refusal(blind, "-O", "j")


@pytest.mark.parametrize(("form", "file"), FILES)
def test_a_replay_never_overwrites_its_seeds(launch, tmp_path, form, file):
    launch(two_layers(), "base", "-q", 1, "-F", form)
    before = (tmp_path / file).read_bytes()
    done = launch(two_layers(), "base", "-E", file, "-O", "j", "-Y", 1, "-F", form, check=False)
    assert (done.returncode == 0) == (form != "h5")
    assert (tmp_path / file).read_bytes() == before


def test_what_the_scripts_of_mcx_expect(mcxcl):
    common = ("--bench", "cube60", "-F", "jnii", "-S", 0, "-n", 2e5, "--runtime", "cpu")
    baseline = mcxcl(*common, "-q", 1, "-s", "replaytest").stdout
    detected = re.search(r"detected (\d+) photons", baseline)[1]
    replay = mcxcl(*common, "-E", "replaytest_detp.jdat").stdout
    assert f"detected {detected} photons" in replay
    assert f"simulated {detected} photons" in replay
    assert re.search(r"absorbed:.*3[0-8]\.[0-9]+%", replay)


LARGER = [{"Pos": [9.5, 5.5, 0], "R": 2.6}, {"Pos": [4, 2, 0], "R": 1.5}]
CLEARER = [[0, 0, 1, 1], [0.04, 3, 0.5, 1.37], [0.1, 2, 0.2, 1.5]]
TRACED_AGAIN = "traced again"


@pytest.mark.parametrize(("form", "file"), FILES)
def test_an_input_that_would_detect_more_than_its_baseline(launch, refusal, form, file):
    document = two_layers(MinEnergy=0.7)
    launch(document, "base", "-q", 1, "-F", form)
    flags = ("-E", file, "-O", "j")
    same = launch(document, "same", *flags, "--strict", "-j", '{"Forward": {"Dt": 1e-11}}')
    assert TRACED_AGAIN not in same.stdout
    for change in [
        {"Session.MinEnergy": 0},
        {"Session.BCFlags": "______000001"},
        {"Optode.Detector": LARGER},
    ]:
        assert "lacks photons" in refusal(document, *flags, "-j", json.dumps(change)), change
    clearer = json.dumps({"Domain.Media": CLEARER})
    assert f"cannot replay {file}" in refusal(document, *flags, "-j", clearer)
    launch(two_layers(), "base", "-q", 1, "-F", form)
    assert "lacks photons" in refusal(two_layers(), *flags, "-j", '{"Forward.T1": 4e-10}')


def test_tallies_do_not_enter_the_stamp(launch):
    document = two_layers()
    launch(document, "base", "-q", 1, "-F", "h5", "-j", '{"Session.Tallies": "reflectance"}')
    assert TRACED_AGAIN not in launch(document, "same", "-E", "base.h5", "-O", "j").stdout


def test_a_baseline_without_a_stamp_is_checked(launch, simulate, refusal):
    baseline = simulate(two_layers(), "-q", 1)
    with h5py.File(baseline.path, "r+") as file:
        del file["detected"].attrs["stamp"]
    flags = ("-E", baseline.path, "-O", "j")
    assert TRACED_AGAIN in launch(two_layers(), "again", *flags).stdout
    expected = simulate(two_layers(), "-O", "j")["jacobian"]
    assert np.array_equal(simulate(two_layers(), *flags)["jacobian"], expected)
    assert "lacks photons" in refusal(two_layers(), *flags, "-j", '{"Forward.T1": 2.5e-10}')


def test_the_photons_of_a_replay_are_no_whole_baseline(simulate, refusal):
    part = simulate(two_layers(), "-O", "j", "-Y", 2, "-q", 1)
    again = simulate(two_layers(), "-E", part.path, "-O", "j", "-Y", 2)
    assert np.array_equal(again["jacobian"], part["jacobian"])
    assert "lacks photons" in refusal(two_layers(), "-E", part.path, "-O", "j")


@pytest.mark.parametrize(("form", "file"), FILES)
def test_the_first_photons_are_a_smaller_baseline(launch, simulate, refusal, form, file):
    launch(two_layers(), "base", "-q", 1, "-H", 300, "-F", form)
    replay = simulate(two_layers(), "-E", file, "-O", "j")
    smaller = simulate(two_layers(), "-O", "j", "-n", replay["detected/photon"][-1] + 1)
    assert np.array_equal(replay["jacobian"], smaller["jacobian"])
    assert "too small" in refusal(two_layers(), "-E", file, "-O", "j", "-U", 0)


def test_detectors_that_a_replay_does_not_use_may_change(launch):
    document = two_layers()
    launch(document, "base", "-q", 1)
    first, second = document["Optode"]["Detector"]
    del first["Dir"]
    second["R"] *= 1.2
    launch(document, "one", "-E", "base.h5", "-O", "j", "-Y", 1, "--strict")


def test_the_readings_of_saved_photons_are_not_called_the_signal(launch):
    launch(two_layers(), "base", "-q", 1, "-F", "mc2")
    done = launch(two_layers(), "again", "-E", "base.mch", "-O", "j")
    assert "not the baseline's signal" in done.stdout
    assert "not the baseline's signal" not in launch(two_layers(), "one", "-O", "j").stdout


def test_a_modulated_replay_has_no_absorption(launch, refusal):
    document = two_layers()
    launch(document, "base", "-q", 1)
    document["Optode"]["Source"]["Frequency"] = 2e8
    assert "complex fluence" in refusal(document, "-E", "base.h5", "-O", "e")


def test_a_shard_never_overwrites_the_seeds(launch, tmp_path):
    launch(two_layers(), "job", "-q", 1, "--shard", "0/2")
    before = (tmp_path / "job.shard0.h5").read_bytes()
    flags = ("-E", "job.shard0.h5", "-O", "j", "--shard", "0/2")
    assert "would replace" in launch(two_layers(), "job", *flags, check=False).stderr
    assert (tmp_path / "job.shard0.h5").read_bytes() == before


@pytest.mark.parametrize("name", ["job.checkpoint", "job.checkpoint.old"])
def test_a_checkpoint_never_overwrites_the_seeds(launch, tmp_path, name):
    for _ in range(2):
        launch(two_layers(), "job", "-q", 1, "--checkpoint", 100)
    before = (tmp_path / name).read_bytes()
    flags = ("-E", name, "-O", "j", "--checkpoint", 100, "-F", "mc2")
    done = launch(two_layers(), "job", *flags, check=False)
    assert done.returncode == 0 if name.endswith(".old") else "would replace" in done.stderr
    assert (tmp_path / name).read_bytes() == before
