"""The energy balance, reproducibility to the bit, and that every photon ends."""

import os
import platform
from pathlib import Path

import numpy as np
import pytest

from physics.judge import (
    assert_identical,
    assert_same_shares,
    assert_within,
    profiles,
)
from physics.lab import SINKS
from physics.scenes import TISSUES, C, phantom, scene, source

PHOTONS = 6007  # no multiple of any lane or group size
RECORD = ["detected/photon", "detected/detector", "detected/weight", "detected/time"]


def busy(**keys):
    """Every fate but being cut short, and most of the features that steer the kernel."""
    light = source([6, 8.5, -2], [0.36, -0.48, 0.8], "disk", Param1=[3, 0, 0, 0])
    defaults = {"gates": 6, "DoSpecular": True, "MinEnergy": 0.1, "SaveDataMask": "DSPMXVW"}
    result = phantom(light, **(defaults | {"BCFlags": "cmrcar"} | keys))
    result["Shapes"].append({"Box": {"Tag": 0, "O": [2, 2, 4], "Size": [2, 3, 2]}})
    return result


def test_every_fate_is_tallied_and_the_sum_is_what_was_launched(lab):
    output = lab.run(busy(MaxEvents=300, OutputType="e", DoSaveRef=True), PHOTONS)
    energy = output.energy
    assert all(energy[name] > 0 for name in (*SINKS, "roulette_gain", "escaped_inside"))
    total = sum(energy[name] for name in SINKS)
    assert total == pytest.approx(energy["launched"] + energy["roulette_gain"], rel=1e-6)
    assert energy["escaped"] == pytest.approx(
        energy["escaped_faces"].sum() + energy["escaped_inside"]
    )
    assert list(energy["escaped_faces"] > 0) == [False, False, True, False, True, True]
    assert output.volume.sum() == pytest.approx(output.absorbed, rel=1e-5)
    assert output["reflectance"].sum() == pytest.approx(output.share("escaped_inside"), rel=1e-5)


@pytest.mark.emulated("quick")
def test_the_seed_alone_decides(lab):
    first = lab.run(busy(), PHOTONS)
    assert_identical(first, lab.run(busy(), PHOTONS))
    other = lab.run(busy(), PHOTONS, "-E", 20012)
    shared = np.intersect1d(first["detected/time"], other["detected/time"])
    assert len(shared) < 0.01 * first.detected["saved"]


@pytest.mark.parametrize(
    "flags",
    [
        "--threads 2",
        "--threads 7",
        "-A 0 -t 64 -T 32",
        "-A 0 -t 1024 -T 128",
        "-g 1",
        "-g 4 --threads 3",
        "-r -4",
    ],
)
def test_the_way_of_running_changes_no_bit(lab, flags):
    inputs = busy(Uncertainty=True, DoSaveRef=True, DebugFlag="M", MaxJumpDebug=5000)
    assert_identical(lab.run(inputs, PHOTONS), lab.run(inputs, PHOTONS, *flags.split()))


@pytest.mark.emulated("slow")
@pytest.mark.parametrize(
    "tuning", ["passes=1,scatters=3,crossings=1,long=0", "passes=5,cache_bits=8,long=1", "queued=1"]
)
def test_tuning_changes_no_bit(lab, tuning):
    tuned = lab.run(busy(), PHOTONS, env=os.environ | {"TURBID_TUNING": tuning})
    assert_identical(lab.run(busy(), PHOTONS), tuned)


@pytest.mark.compiled
@pytest.mark.parametrize("media", [3, 20, 40, 5000, "in each voxel"])
def test_the_strategies_for_large_grids_change_no_bit(lab, media):
    labels = np.ones((33, 35, 38), np.uint16)
    labels[:, :, 30:] = 2
    labels.flat[np.random.default_rng(4).integers(0, labels.size, 60)] = [3, 0] * 30
    box = scene([38, 35, 33], TISSUES, source([19, 17, 15.5], kind="isotropic"), BCFlags="cmrcar")
    if isinstance(media, int):
        box["Domain"]["Media"] += [TISSUES[2]] * (media - 3)
        box = lab.volume_file(box, np.where(labels == 3, media, labels).astype("u2"), "short")
    else:
        own = np.float32([[np.nan] * 4, *TISSUES])[labels, :2]
        box = lab.volume_file(box, own, "muamus_float")
    tunings = (f"clearance={on},queued={on},bricks={on},inlay={on}" for on in (0, 1))
    runs = (lab.run(box, PHOTONS, env=os.environ | {"TURBID_TUNING": each}) for each in tunings)
    assert_identical(*runs)


@pytest.mark.parametrize(
    "flags", ["-S 0", "-d 0", "-w D", "-q 1", "-D M", "-X 1", "-H 10", "--uncertainty"]
)
def test_what_is_saved_changes_no_bit_of_the_rest(lab, flags):
    plain, other = lab.run(busy(), PHOTONS), lab.run(busy(), PHOTONS, *flags.split())
    names = plain.arrays.keys() & other.arrays.keys()
    if flags == "-H 10":
        names -= plain.group("detected").keys()
    assert names & {"fluence", "detected/time"}
    assert_identical(plain, other, names)
    np.testing.assert_equal(plain.energy, other.energy)


@pytest.mark.parametrize("kind", "xel")
def test_the_output_type_changes_no_history(lab, kind):
    plain, other = lab.run(busy(), PHOTONS), lab.run(busy(), PHOTONS, "-O", kind)
    assert_identical(plain, other, plain.group("detected"))
    np.testing.assert_equal(plain.energy, other.energy)


@pytest.mark.parametrize("gates", [1, 5, 96])
def test_gate_edges_split_deposits_and_never_flights(lab, gates):
    plain, other = lab.run(busy(), PHOTONS), lab.run(busy(gates=gates), PHOTONS)
    assert_identical(plain, other, plain.group("detected"))
    total = plain.volume.sum(1)
    assert_within(other.volume.sum(1), total, 1e-5 * total)


@pytest.mark.slow
@pytest.mark.native
def test_every_subset_of_the_columns(lab):
    full = lab.run(busy(), 400)
    names = ["scatters", "path", "momentum", "position", "direction", "launch_weight"]
    for mask in range(1, 128):
        subset = lab.run(busy(), 400, "-w", mask)
        chosen = [f"detected/{name}" for bit, name in enumerate(names, 1) if mask >> bit & 1]
        assert_identical(full, subset, ["fluence", *RECORD, *chosen])


@pytest.mark.parametrize("letters", ["D", "DS", "PV", "MXW"])
def test_some_subsets_of_the_columns(lab, letters):
    subset = lab.run(busy(), 2000, "-w", letters)
    assert_identical(lab.run(busy(), 2000), subset, ["fluence", *subset.group("detected")])


def test_a_photon_does_not_depend_on_how_many_follow(lab):
    short, long = lab.run(busy(), 1001), lab.run(busy(), PHOTONS)
    for name, values in short.group("detected").items():
        np.testing.assert_array_equal(values, long[name][: len(values)])
    assert long["detected/photon"][short.detected["saved"]] >= 1001


def test_a_long_run_is_the_sum_of_its_parts(lab):
    """Long enough for a pilot run and an on-chip tally, which its shards do without."""
    photons = lab.photons(2e5) if lab.target.runtime == "cpu" or lab.target.emulated else 30_000_000
    whole = lab.run(busy(), photons, "-H", 1000)
    for shard in range(3):
        lab.start(busy(), photons, "-H", 1000, "--shard", f"{shard}/3", "--threads", shard + 1)
    lab.mcxcl("--merge", *(f"out.shard{shard}.h5" for shard in range(3)), "-s", "merged")
    assert_identical(whole, type(whole)(lab.folder / "merged.h5", ""))


@pytest.mark.emulated("slow")
@pytest.mark.parametrize("limit", [1, 100])
def test_a_full_buffer_keeps_the_lowest_numbers(lab, limit):
    everything = lab.run(busy(), PHOTONS)
    assert (np.diff(everything["detected/photon"].astype(np.int64)) > 0).all()
    assert "-H" not in everything.console
    kept = lab.run(busy(), PHOTONS, "-H", limit, "--threads", 3)
    assert kept.detected == everything.detected | {"saved": limit}
    assert "warning" in kept.console.lower()
    for name, values in kept.group("detected").items():
        np.testing.assert_array_equal(values, everything[name][:limit])
    assert_identical(kept, everything, everything.group("readings"))


def test_a_full_trajectory_buffer_keeps_the_first_points(lab):
    everything = lab.run(busy(), 500, "-D", "M")
    kept = lab.run(busy(), 500, "-D", "M", "--maxjumpdebug", 777, "--threads", 3)
    for name in ("photon", "position", "weight"):
        key = f"trajectories/{name}"
        np.testing.assert_array_equal(kept[key], everything[key][:777])


def test_stopping_at_a_full_buffer_equals_the_shortest_run_that_fills_it(lab):
    stopped = lab.run(busy(), 10**7, "-d", 3, "-H", 300)
    assert stopped.photons == stopped["detected/photon"][-1] + 1
    assert_identical(stopped, lab.run(busy(), stopped.photons, "-H", 300))


def instruction_sets():
    flags = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
    return {"avx512": "avx512dq" in flags, "avx2": "avx2" in flags, "portable": True}


@pytest.mark.native
@pytest.mark.parametrize("name", instruction_sets())
def test_each_instruction_set_repeats_itself_and_agrees_with_the_default(lab, name):
    if not instruction_sets()[name]:
        pytest.skip(f"this processor has no {name}")
    env = os.environ | {"TURBID_CPU_ISA": name}
    inputs = busy(MinEnergy=0, OutputType="e")
    first = lab.run(inputs, PHOTONS, env=env)
    assert name in str(first.attrs["arithmetic"]).lower().replace("-", "")
    assert_identical(first, lab.run(inputs, PHOTONS, "--threads", 3, "-g", 2, env=env))
    assert_identical(first, lab.run(inputs, PHOTONS, "-S", 0, env=env), first.group("detected"))
    assert_identical(first, lab.run(inputs, PHOTONS, "-d", 0, env=env), ["absorption"])
    default = lab.run(inputs, PHOTONS)
    assert_same_shares(profiles(first.volume), profiles(default.volume), PHOTONS, lab.slack)


@pytest.mark.parametrize("mus", [0, 1])
def test_trapped_light_is_cut_short_and_reported(lab, mus):
    """Beyond the critical angle at every face, or scattering between mirrors."""
    light = source([1.3, 2.1, 0.7], [0.58, 0.55, 0.6])
    keys = {"end": 1e10, "MaxEvents": 20000, "BCFlags": "mmmmmm" if mus else "rrrrrr"}
    output = lab.run(scene([4, 4, 4], [[0, mus, 0, 2]], light, **keys), 40)
    assert output.share("cut_short") == pytest.approx(1)
    assert "cut short" in output.console.lower().split("warning", 1)[1]


@pytest.mark.slow
@pytest.mark.fp32
def test_the_default_limit_ends_trapped_light(lab):
    light = source([1.3, 2.1, 0.7], [0.58, 0.55, 0.6])
    output = lab.run(scene([4, 4, 4], [[0, 0, 0, 2]], light, end=1e10), 1)
    assert output.share("cut_short") == pytest.approx(1)
    assert output.volume.sum() > 1e6


def test_the_clock_does_not_drift_over_a_million_small_steps(lab):
    light = source([1.3, 2.1, 0.7], [0.36, 0.48, 0.8])
    keys = {"end": 2e-8, "gates": 4, "voxel": 0.005, "BCFlags": "cccccc"}
    output = lab.run(scene([4, 4, 4], [[0, 0, 1, 1.37]], light, **keys), 2)
    path = output.volume[0].sum((1, 2, 3)) * 0.005**3
    assert_within(path / (5e-9 * C / 1.37), 1, lab.exact)


def test_photon_numbers_above_32_bits(lab):
    """The middle shard starts at 2^32: with numbers cut to 32 bits it would repeat the first."""
    inputs = phantom(DoSaveVolume=False)
    shards, photons = 2**19, 2**33
    results = [
        lab.run(inputs, photons, "--shard", f"{shard}/{shards}", file=f"out.shard{shard}.h5")
        for shard in (0, shards // 2)
    ]
    low, high = results
    assert high["detected/photon"].min() >= 2**32
    assert len(np.intersect1d(low["detected/time"], high["detected/time"])) < 20
    assert_same_shares(low.absorbed, high.absorbed, 2**14)
