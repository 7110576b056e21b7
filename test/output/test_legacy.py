"""MCX's formats hold what the HDF5 file of the same run holds."""

import base64
import json
import shutil
import struct
import subprocess

import jdata
import nibabel
import numpy as np
import pytest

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
    read_mch,
    run,
)

ALL_COLUMNS = ("-w", "DSPMXVW", "-q", 1)


@pytest.fixture
def reference(mcxcl, tmp_path):
    """Runs into HDF5 and returns its datasets."""

    def simulate(*flags, **options):
        run(mcxcl, *flags, "-s", "reference", **options)
        return datasets(tmp_path / "reference.h5")

    return simulate


def load_jdata(path):
    return jdata.load(str(path))


def read_volume(path):
    """The array as the format's own reader shapes it, or the flat values if it has no shape."""
    if path.suffix in (".jnii", ".bnii"):
        return load_jdata(path)["NIFTIData"]
    if path.suffix in (".nii", ".hdr"):
        return np.asarray(nibabel.load(path).dataobj)
    return np.fromfile(path, "<f4", offset=16 if path.suffix == ".tx3" else 0)


@pytest.mark.parametrize(
    ("form", "others"),
    [
        ("mc2", ".mch .mct"),
        ("ubj", ".mch .mct"),
        ("tx3", ".mch .mct"),
        ("nii", ".mch .mct"),
        ("hdr", ".img .mch .mct"),
        ("jnii", "_detp.jdat _traj.jdat"),
        ("bnii", "_detp.jdat _traj.jdat"),
    ],
)
def test_every_format_holds_the_volume(mcxcl, reference, tmp_path, form, others):
    data = reference("-X", 1)
    run(mcxcl, "-X", 1, "-F", form, "-D", "M")
    assert {p.name[3:] for p in tmp_path.glob("out*")} == {f".{form}", *others.split()}
    assert data["reflectance"].any()
    expected = (data["fluence"] - data["reflectance"]).T
    shapes = {"jnii": (NX, NY, NZ, GATES, 1), "nii": (NX, NY, NZ, GATES), "": (expected.size,)}
    shape = shapes.get({"bnii": "jnii", "hdr": "nii"}.get(form, form), shapes[""])
    found = read_volume(tmp_path / f"out.{form}")
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, expected.reshape(shape, order="F"), strict=True)


def test_headers_give_the_grid(mcxcl, tmp_path):
    for form in "tx3", "nii", "jnii", "bnii":
        run(mcxcl, "-F", form)
    assert np.fromfile(tmp_path / "out.tx3", "<u4", 4).tolist() == [0x8814, NX, NY, NZ]
    header = nibabel.load(tmp_path / "out.nii").header
    assert header.get_zooms() == pytest.approx((VOXEL_MM, VOXEL_MM, VOXEL_MM, GATE_S * 1e6))
    assert header.get_xyzt_units() == ("mm", "usec")
    for name in "out.jnii", "out.bnii":
        header = load_jdata(tmp_path / name)["NIFTIHeader"]
        assert list(header["Dim"]) == [NX, NY, NZ, GATES, 1]
        assert list(header["VoxelSize"]) == [VOXEL_MM, VOXEL_MM, VOXEL_MM, GATE_S, 1]
        assert (header["Name"], header["ScaleSlope"], header["ScaleOffset"]) == ("out", 1, 0)


@pytest.mark.parametrize("form", ["jnii", "bnii"])
@pytest.mark.parametrize("method", ["zlib", "gzip", "base64", "lzma", "lz4"])
def test_jdata_reads_each_compression(mcxcl, reference, tmp_path, form, method):
    expected = reference()["fluence"].T
    assert f"compressing data [{method}]" in run(mcxcl, "-F", form, "-Z", method).stdout
    np.testing.assert_array_equal(read_volume(tmp_path / f"out.{form}"), expected)


@pytest.mark.parametrize(("method", "tool"), [("lzip", "lzip"), ("lz4", "lz4"), ("lz4hc", "lz4")])
def test_each_compressor_s_own_tool_reads_its_stream(mcxcl, reference, tmp_path, method, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    run(mcxcl, "-F", "jnii", "-Z", method)
    array = json.loads((tmp_path / "out.jnii").read_text())["NIFTIData"]
    stream = base64.b64decode(array["_ArrayZipData_"])
    if method == "lz4hc":  # a bare block, which the tool takes in its oldest framing
        stream = struct.pack("<2I", 0x184C2102, len(stream)) + stream
    plain = subprocess.run([tool, "-dc"], input=stream, capture_output=True, check=True).stdout
    assert plain == reference()["fluence"].tobytes()


@pytest.mark.parametrize("form", ["mc2", "nii", "jnii"])
def test_shared_patterns_follow_the_gates_but_in_mc2(mcxcl, reference, tmp_path, form):
    expected = np.moveaxis(reference(source=PATTERNS)["fluence"].T, -1, 0)
    assert expected.shape == (2, NX, NY, NZ, GATES)
    run(mcxcl, "-F", form, source=PATTERNS)
    found = read_volume(tmp_path / f"out.{form}")
    if form != "mc2":
        assert found.shape[:3] == (NX, NY, NZ)
        expected = np.moveaxis(expected, 0, -1)
    np.testing.assert_array_equal(found.ravel("F"), expected.ravel("F"))


def test_sources_then_complex_parts_vary_slowest(mcxcl, reference, tmp_path):
    source = {**TWO_SOURCES, "Frequency": 5e9}
    data = reference("-X", 1, source=source)
    assert data["fluence_imag"].sum() < 0
    run(mcxcl, "-X", 1, "-F", "jnii", source=source)
    expected = np.concatenate([data["fluence"] - data["reflectance"], data["fluence_imag"]])
    np.testing.assert_array_equal(read_volume(tmp_path / "out.jnii"), expected[:, None].T)


def groups_of(data):
    """The groups of columns by their JSON keys, with lengths in voxels."""
    return {
        "nscat": data["detected/scatters"],
        "ppath": data["detected/path"] / VOXEL_MM,
        "mom": data["detected/momentum"],
        "p": data["detected/position"] / VOXEL_MM,
        "v": data["detected/direction"],
        "w0": data["detected/launch_weight"][:, None],
    }


@pytest.mark.parametrize("letters", ["DSPMXVW", "XV", "WD", "S"])
def test_mch_holds_the_chosen_columns(mcxcl, reference, tmp_path, letters):
    data = reference(*ALL_COLUMNS, "--bc", "______000001")
    run(mcxcl, "-F", "mc2", "-w", letters, "-q", 1, "--bc", "______000001")
    header, rows, seeds = read_mch(tmp_path / "out.mch")
    groups = [data["detected/detector"][:, None].astype("f4"), *groups_of(data).values()]
    bits = sorted("DSPMXVW".index(letter) for letter in letters)
    np.testing.assert_array_equal(rows, np.hstack([groups[bit].view("f4") for bit in bits]))
    np.testing.assert_array_equal(seeds, data["detected/seed"])
    alpha = np.float32(1 / (PHOTONS * VOXEL_MM**2 * GATE_S))
    mask, count = sum(1 << bit for bit in bits), len(rows)
    assert header.tolist()[:8] == (b"MCXH", 1, 2, 2, rows.shape[1], PHOTONS, count, count)
    assert header.tolist()[8:15] == (VOXEL_MM, 16, alpha, 1, 1, mask, 1)
    assert header.tolist()[15] >> 31, "saved seeds carry a stamp"


def test_mch_header_after_an_overflow_and_a_repeat(mcxcl, reference, tmp_path):
    count = len(reference("-r", 2)["detected/photon"])
    run(mcxcl, "-F", "mc2", "-H", 10, "-r", 2, "-S", 0)
    header, _, _ = read_mch(tmp_path / "out.mch")
    fields = ["photons", "repeat", "detected", "saved", "normalizer"]
    assert header[fields].tolist() == (PHOTONS, 2, count, 10, 1)
    assert not (tmp_path / "out.mc2").exists()


def test_jdat_holds_every_column_and_the_source(mcxcl, reference, tmp_path):
    data = reference(*ALL_COLUMNS, "--bc", "______000001", source=TWO_SOURCES)
    run(mcxcl, *ALL_COLUMNS, "--bc", "______000001", "-F", "jnii", source=TWO_SOURCES)
    document = load_jdata(tmp_path / "out_detp.jdat")["MCXData"]
    source, detector = data["detected/source"][:, None], data["detected/detector"][:, None]
    assert set(detector.flat) == {-1, 1, 2}
    expected = {
        "detid": np.where(detector < 0, 2**32 - 1, detector + 65536 * source).astype("u4"),
        "srcid": source,
        **groups_of(data),
        "seed": data["detected/seed"],
    }
    assert list(document["PhotonData"]) == list(expected)
    for key, values in expected.items():
        np.testing.assert_array_equal(document["PhotonData"][key], values, key, strict=True)
    info = document["Info"]
    assert (info["SavedPhoton"], info["TotalSource"], info["ColumnNum"]) == (len(source), 2, 14)
    assert [list(row.values()) for row in info["Media"]] == MEDIA


def test_photon_files_without_photons(mcxcl, tmp_path):
    nowhere = json.dumps({"Optode": {"Detector": [{"Pos": [0, 0, 6], "R": 0.01}]}})
    for form in "mc2", "jnii":
        run(mcxcl, "-F", form, "-j", nowhere)
    assert read_mch(tmp_path / "out.mch")[1].shape == (0, 3)
    assert load_jdata(tmp_path / "out_detp.jdat")["MCXData"]["PhotonData"]["ppath"].size == 0


def test_trajectories(mcxcl, reference, tmp_path):
    data = reference("-D", "M", "-n", 50, source=TWO_SOURCES)
    expected = {
        "photonid": data["trajectories/photon"][:, None].astype("u4"),
        "p": data["trajectories/position"] / VOXEL_MM,
        "w0": data["trajectories/weight"][:, None],
        "srcid": data["trajectories/source"][:, None],
    }
    numbers, first = np.unique(expected["photonid"], return_index=True)
    assert numbers.tolist() == list(range(50))
    np.testing.assert_allclose(expected["p"][first[:2]], [[4.5, 3.5, 1], [2.5, 2.5, 1]], atol=1e-4)
    assert expected["w0"][first[:2], 0].tolist() == [1, 3]

    for form in "mc2", "jnii":
        run(mcxcl, "-D", "T", "-n", 50, "-F", form, source=TWO_SOURCES)
    assert {p.name for p in tmp_path.glob("out*")} == {"out.mct", "out_traj.jdat"}
    found = load_jdata(tmp_path / "out_traj.jdat")["MCXData"]["Trajectory"]
    for key, values in expected.items():
        np.testing.assert_array_equal(found[key], values, key, strict=True)
    header, rows, _ = read_mch(tmp_path / "out.mct")
    assert header[["columns", "detected", "mask"]].tolist() == (6, 0, 1)
    np.testing.assert_array_equal(rows[:, :1].view("u4"), expected["photonid"])
    np.testing.assert_array_equal(rows[:, 1:], np.hstack(list(expected.values())[1:]))


def test_the_mask_in_each_format(mcxcl, reference, tmp_path):
    labels = reference()["labels"].T
    for form in "h5", "jnii", "bnii", "mc2":
        run(mcxcl, "-M", 1, "-F", form)
    mask = datasets(tmp_path / "out_vol.h5")
    marks = mask["detector_marks"].T
    np.testing.assert_array_equal(mask["labels"].T, labels)
    assert marks[2:4, 2:4, 1].all()
    assert marks[5:7, 3:5, 1].all()
    assert not marks[:, :, 0].any()
    assert not marks[0].any()
    assert not marks[1:-1, 1:-1, 2:].any()
    for name in "out_vol.jnii", "out_vol.bnii":
        np.testing.assert_array_equal(
            read_volume(tmp_path / name), labels + marks * np.uint32(2**31)
        )
    np.testing.assert_array_equal(
        read_volume(tmp_path / "out_vol.nii"), np.stack([labels, marks], -1)
    )


def test_a_name_stays_text(mcxcl, tmp_path):
    stem = 'a"b\\c\n%s $(x) é光'
    for form in "jnii", "bnii":
        run(mcxcl, "-F", form, "-s", stem)
    strict = json.loads((tmp_path / f"{stem}.jnii").read_text("utf-8"))
    assert strict["NIFTIHeader"]["Name"] == stem
    assert load_jdata(tmp_path / f"{stem}.bnii")["NIFTIHeader"]["Name"] == stem
