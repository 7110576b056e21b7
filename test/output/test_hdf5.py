"""The HDF5 file, through the readers that people use."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import turbid
from output.scene import (
    GATE_S,
    GATES,
    MEDIA,
    NX,
    NY,
    NZ,
    PATTERNS,
    PHOTONS,
    TWO_SOURCES,
    VOXEL_MM,
    datasets,
    run,
)

EVERYTHING = ("-X", 1, "-w", "DSPMXVW", "-q", 1, "-D", "M", "--uncertainty")
STORED = Path(__file__).with_name("format1.h5")
LIGHT_SPEED = 299792458000.0


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.h5"


def open_group(path, group=None):
    return xr.load_dataset(path, engine="h5netcdf", group=group)


def test_xarray_labels_every_axis(mcxcl, out):
    run(mcxcl, *EVERYTHING)
    root = open_group(out)
    for name in "fluence", "reflectance", "relative_error":
        assert root[name].dims == ("source", "time", "z", "y", "x")
        assert root[name].shape == (1, GATES, NZ, NY, NX)
        assert root[name].dtype == np.float32
    assert root.fluence.attrs == {"quantity": "fluence rate", "units": "1/(mm^2 s)"}
    np.testing.assert_allclose(root.x, (np.arange(NX) + 0.5) * VOXEL_MM)
    np.testing.assert_allclose(root.time, (np.arange(GATES) + 0.5) * GATE_S)
    assert (root.x.units, root.time.units) == ("mm", "s")
    assert root.labels.sel(x=0.25, y=0.25).values.tolist() == [0, 1, 1, 2, 2, 2]
    np.testing.assert_array_equal(root.media, MEDIA)
    peak = root.fluence.isel(root.fluence.argmax(...))
    assert (peak.x, peak.y, peak.z, peak.time) == (2.25, 1.75, 0.75, GATE_S / 2)

    assert open_group(out, "detected").path.dims == ("photon", "medium")
    assert open_group(out, "trajectories").position.dims == ("point", "xyz")
    readings = open_group(out, "readings")
    assert readings.time_of_flight.dims == ("source", "detector", "time")
    assert readings.detector.values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("flags", "source", "axes", "shape"),
    [
        (("-O", "j"), None, ("source", "time"), (1, GATES)),
        (("-O", "j", "-Y", -1), None, ("detector", "time"), (2, GATES)),
        (("-O", "j", "-Y", -1), TWO_SOURCES, ("pair", "time"), (4, GATES)),
        (("-O", "w"), TWO_SOURCES, ("pair", "window"), (4, 1)),
    ],
)
def test_jacobians_name_their_first_axes(mcxcl, out, flags, source, axes, shape):
    run(mcxcl, *flags, "--uncertainty", source=source)
    jacobian = open_group(out).jacobian
    assert jacobian.dims == (*axes, "z", "y", "x")
    assert jacobian.shape == (*shape, NZ, NY, NX)
    assert jacobian.values.any(axis=(1, 2, 3, 4)).all()


def test_a_run_that_detects_nothing_opens_too(mcxcl, out):
    run(mcxcl, "-j", json.dumps({"Optode": {"Detector": [{"Pos": [0, 0, 6], "R": 0.01}]}}))
    assert open_group(out, "detected").path.shape == (0, 2)
    assert open_group(out, "readings").mean_path.values.tolist() == [[[0, 0]]]


def test_the_run_is_recorded(mcxcl, out):
    run(mcxcl, "-O", "e", "-X", 1)
    with h5py.File(out) as file:
        facts, energy = dict(file.attrs), dict(file["energy"].attrs)
        (device,) = file["devices"][()]
        absorbed, escaped = (
            file[name][()].sum(dtype=float) for name in ("absorption", "reflectance")
        )
    assert (facts["format_version"], facts["photons"], facts["seed"]) == (1, PHOTONS, 7)
    assert facts["complete"]
    assert facts["reproducible"]
    assert facts["launched_energy"] == energy["launched"] == PHOTONS
    assert absorbed == pytest.approx(facts["absorbed_fraction"], rel=1e-5)
    assert escaped == pytest.approx(energy["escaped_inside"] / PHOTONS, rel=1e-5)
    assert energy["escaped"] == pytest.approx(energy["escaped_faces"].sum() + escaped * PHOTONS)
    spent = ("absorbed", "escaped", "out_of_time", "cut_short", "roulette_loss")
    assert sum(energy[name] for name in spent) == pytest.approx(PHOTONS, rel=1e-5)
    assert (device["runtime"], device["precision"], device["photons"]) == (b"cpu", b"fp32", PHOTONS)
    assert device["photons_per_ms"] == pytest.approx(PHOTONS / device["kernel_ms"])
    assert device["arithmetic"].decode() == facts["arithmetic"] != ""


def test_the_stored_input_repeats_the_run(mcxcl, out, tmp_path):
    run(mcxcl, *EVERYTHING, source=TWO_SOURCES)
    first = datasets(out)
    (tmp_path / "again.json").write_bytes(first["input"])
    out.unlink()
    mcxcl("-f", "again.json", "--runtime", "cpu", "--threads", 2)
    again = datasets(out)
    assert again.keys() == first.keys()
    for name in first.keys() - {"devices", "input"}:
        np.testing.assert_array_equal(again[name], first[name], name)


def test_output_types_agree_with_each_other(mcxcl, out):
    volumes = {}
    for letter, name in ("x", "fluence"), ("f", "fluence"), ("e", "absorption"):
        run(mcxcl, "-O", letter)
        volumes[letter] = datasets(out)[name]
    mua = np.array(MEDIA)[datasets(out)["labels"], 0]
    np.testing.assert_allclose(volumes["x"] * GATE_S, volumes["f"], rtol=1e-6)
    np.testing.assert_allclose(
        volumes["f"] * mua * VOXEL_MM**3, volumes["e"], rtol=1e-4, atol=1e-6 / PHOTONS
    )


@pytest.mark.parametrize("source", [None, TWO_SOURCES], ids=["one", "two"])
def test_readings_are_the_sums_over_the_saved_photons(mcxcl, out, source):
    run(mcxcl, "-w", "DPW", "--bc", "______000001", source=source)
    data = datasets(out)
    weight, path, time = (data[f"detected/{name}"] for name in ("weight", "path", "time"))
    mua, _, _, n = np.array(MEDIA)[1:].T
    np.testing.assert_allclose(weight, data["detected/launch_weight"] * np.exp(-path @ mua), 1e-4)
    np.testing.assert_allclose(time, path @ n / LIGHT_SPEED, 1e-4)
    assert data["readings/detector"].tolist() == [1, 2, -1]
    for s, launched in enumerate([PHOTONS / 2, 3 * PHOTONS / 2] if source else [PHOTONS]):
        for d, number in enumerate(data["readings/detector"]):
            here = (data["detected/detector"] == number) & (data["detected/source"] == s + 1)
            assert data["readings/count"][s, d] == here.sum() > 0
            curve, _ = np.histogram(time[here], GATES, (0, GATES * GATE_S), weights=weight[here])
            expected = {
                "weight": weight[here].sum() / launched,
                "time_of_flight": curve / launched,
                "mean_path": np.average(path[here], 0, weight[here]),
            }
            for name, value in expected.items():
                np.testing.assert_allclose(data[f"readings/{name}"][s, d], value, 1e-4, 1e-7)


@pytest.mark.parametrize("source", [None, PATTERNS], ids=["one", "patterns"])
def test_a_small_buffer_keeps_the_first_photons_and_the_true_count(mcxcl, out, source):
    assert not run(mcxcl, source=source).stderr
    whole = datasets(out)
    assert "-H" in run(mcxcl, "-H", 20, source=source).stderr
    with h5py.File(out) as file:
        assert dict(file["detected"].attrs) == {"count": len(whole["detected/photon"]), "saved": 20}
    few = datasets(out)
    np.testing.assert_array_equal(few["detected/path"], whole["detected/path"][:20])
    np.testing.assert_array_equal(few["readings/weight"], whole["readings/weight"])


def test_a_seed_is_the_run_s_seed_and_the_photon_s_number(mcxcl, out):
    run(mcxcl, "-q", 1)
    data = datasets(out)
    seeds = data["detected/seed"].view("<u8")
    assert set(seeds[:, 0]) == {7}
    np.testing.assert_array_equal(seeds[:, 1], data["detected/photon"])


def test_random_volume_is_uniform(mcxcl, out):
    run(mcxcl, "-D", "R")
    values = np.sort(datasets(out)["fluence"].ravel())
    assert 0 <= values[0] < values[-1] < 1
    # Kolmogorov-Smirnov at a significance of 1e-6.
    assert np.abs(values - np.linspace(0, 1, values.size)).max() < 2.7 / values.size**0.5


@pytest.mark.skipif(not shutil.which("h5dump"), reason="h5dump is not installed")
def test_h5dump_reads_it_all(mcxcl, out):
    run(mcxcl, *EVERYTHING, "--maxjumpdebug", 2000)
    done = subprocess.run(["h5dump", "-p", out], capture_output=True, text=True, check=True)
    assert not done.stderr
    assert "COMPRESSION DEFLATE" in done.stdout
    assert "USER_DEFINED_FILTER" not in done.stdout


def layout(path):
    found = set()

    def take(name, item):
        found.update((name, key) for key in item.attrs)
        if isinstance(item, h5py.Dataset):
            axes = tuple(scale.name for axis in item.dims for scale in axis.values())
            found.add((name, item.dtype.names or item.dtype.str, axes, item.attrs.get("units")))

    with h5py.File(path) as file:
        take("/", file)
        file.visititems(take)
    return found


def test_format_1_still_holds(mcxcl, out, tmp_path):
    """The stored file's input still runs, and gives all that the stored file has."""
    (tmp_path / "stored.json").write_bytes(datasets(STORED)["input"])
    mcxcl("-f", "stored.json", "--runtime", "cpu")
    assert layout(STORED) <= layout(out)
    old, new = open_group(STORED), open_group(out)
    error = np.hypot(old.absorbed_fraction_error, new.absorbed_fraction_error)
    assert abs(old.absorbed_fraction - new.absorbed_fraction) < 6 * error
    assert float(new.fluence.sum() / old.fluence.sum()) == pytest.approx(1, abs=0.2)


def test_a_large_input_is_stored_whole(mcxcl, tmp_path):
    values = np.random.default_rng(3).uniform(0.01, 2, (80, 80, 80, 2)).astype("f4")
    flags = ("-j", json.dumps({"Domain": {"VolumeFile": "v.bin", "Dim": values.shape[:3]}}))
    flags += ("-K", "muamus_float", "-n", 100)
    values.tofile(tmp_path / "v.bin")
    for shard in 0, 1:
        run(mcxcl, *flags, "--shard", f"{shard}/2")
    run(mcxcl, *flags, "-s", "whole")
    (tmp_path / "v.bin").unlink()
    mcxcl("--merge", "out.shard0.h5", "out.shard1.h5")
    whole = turbid.load(tmp_path / "whole.h5")
    assert len(whole.input["Shapes"]["_ArrayZipData_"]) > 1 << 22
    with xr.open_dataset(tmp_path / "out.h5", engine="h5netcdf") as merged:
        assert json.loads(merged["input"].item())["Shapes"] == whole.input["Shapes"]
        np.testing.assert_array_equal(merged["fluence"], datasets(tmp_path / "whole.h5")["fluence"])
