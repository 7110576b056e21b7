"""Every way to give a volume yields the same voxels, and shapes paint what their rules say."""

import gzip
import json
import lzma

import h5py
import jdata
import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from input.documents import SIZE, annotated, document, from_file, labels, volume_of

LABELS = labels()
PAIRS = np.random.default_rng(2).random((*SIZE, 2), dtype=np.float32)


@pytest.mark.parametrize(("kind", "name"), [("u1", "byte"), ("u2", "short"), ("u4", "integer")])
@pytest.mark.parametrize("order", "FC")
def test_raw(resolve, tmp_path, kind, name, order):
    (tmp_path / "v.bin").write_bytes(LABELS.astype(kind).tobytes(order))
    given = from_file("v.bin", Domain_MediaFormat=name, Domain_RowMajor=order == "C")
    assert_array_equal(volume_of(resolve(given)), LABELS)


def test_raw_of_the_wrong_size(attempt, refusal, tmp_path):
    (tmp_path / "v.bin").write_bytes(LABELS.astype("u2").tobytes())
    message = refusal(from_file("v.bin"))
    assert all(word in message for word in ("has 420 bytes", "needs 210", "MediaFormat short"))
    (tmp_path / "v.bin").write_bytes(LABELS.tobytes()[:-1])
    assert "has 209 bytes" in refusal(from_file("v.bin"))
    (tmp_path / "v.bin").write_bytes(LABELS.tobytes() + b"\r\n")
    assert "after the first 210 are ignored" in attempt(from_file("v.bin")).stderr


def test_where_files_are_found(resolve, tmp_path):
    name = "tête 1/v.bin"
    for label, folder in enumerate(("inputs", "root", "."), 1):
        (tmp_path / folder / name).parent.mkdir(parents=True)
        (tmp_path / folder / name).write_bytes(bytes([label]) * LABELS.size)
        given = from_file(name.replace("/", "\\"), Domain_VolumeRoot="root" if label == 2 else None)
        assert volume_of(resolve(given, name="inputs/in.json")).max() == label


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["u1", "i1", "i2", "u4", "i8", "f4", "f8"])
def test_jdata_types_and_orders(resolve, kind, order):
    given = document(Shapes=annotated(LABELS.astype(kind), order))
    assert_array_equal(volume_of(resolve(given)), LABELS)


@pytest.mark.parametrize("order", "CF")
def test_jdata_channels(resolve, order):
    dump = resolve(document(Shapes=annotated(PAIRS.astype("f8"), order)))
    assert dump["Domain"]["MediaFormat"] == "muamus_float"
    assert_array_equal(volume_of(dump), PAIRS)


def test_streams_of_other_compressors(resolve):
    streams = {
        "gzip": gzip.compress,
        "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
        "base64": bytes,
        "lz4": lambda data: bytes([0xF0, len(data) - 15]) + data,  # a bare block of literals
    }
    for name, compress in streams.items():
        given = document(Shapes=annotated(LABELS, "C", name, compress))
        assert_array_equal(volume_of(resolve(given)), LABELS)


@pytest.mark.parametrize("name", ["zlib", "gzip", "lzma", "base64"])
def test_jdata_reads_our_streams(resolve, name):
    large = labels((150, 140, 130))  # several pieces
    dump = resolve(document(Shapes=annotated(large)), "-Z", name)
    assert_array_equal(jdata.decode(dump["Shapes"], base64=True), large)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"_ArraySize_": [7, 6, 6]},
            "holds 210 bytes, but its _ArraySize_ and _ArrayType_ need 252",
        ),
        ({"_ArraySize_": [7, 6, 4]}, "more than the 168 bytes"),
        ({"_ArraySize_": [5000] * 3}, "limit of 2^31"),
        ({"_ArrayZipData_": "eJxjYA=="}, "damaged or cut short"),
        ({"_ArrayZipData_": "eJ!"}, "is not base64"),
        ({"_ArrayZipType_": "zstd"}, '_ArrayZipType_ is "zstd"'),
        ({"_ArrayData_": [1] * 209}, "209 values where 210"),
        ({"_ArrayData_": [257] * 210}, "value 1 is 257"),
        ({"_ArrayType_": "single", "_ArrayData_": [0.5] * 210}, "the label 0.5"),
        ({"_ArrayType_": "int8", "_ArrayData_": [-1] * 210}, "the label -1"),
        ({"_ArrayIsComplex_": True}, "a plain, real array"),
    ],
    ids=range(11),
)
def test_bad_jdata(refusal, change, words):
    assert words in refusal(document(Shapes=annotated(LABELS) | change))


@pytest.mark.parametrize(
    ("image", "name", "kind"),
    [
        (nibabel.Nifti1Image, "v.nii", "u1"),
        (nibabel.Nifti1Image, "v.NII.gz", ">i2"),
        (nibabel.Nifti2Image, "v.nii", ">f8"),
        (nibabel.Nifti1Pair, "v.hdr", "f4"),
    ],
)
def test_nifti(resolve, tmp_path, image, name, kind):
    header = image.header_class(endianness=">" if ">" in kind else "<")
    header.set_data_dtype(kind)
    image(LABELS.astype(kind), np.diag([0.1, 0.1, 0.1, 1]), header).to_filename(tmp_path / name)
    dump = resolve(from_file(name, Domain_Dim=None))
    assert_array_equal(volume_of(dump), LABELS)
    assert dump["Domain"]["LengthUnit"] == 0.1


def test_nifti_scaling_and_channels(resolve, tmp_path):
    image = nibabel.Nifti1Image(PAIRS, np.eye(4))
    image.set_data_dtype("i2")
    image.to_filename(tmp_path / "v.nii")
    expected = nibabel.load(tmp_path / "v.nii").get_fdata().astype("f4")
    assert_array_equal(volume_of(resolve(from_file("v.nii"))), expected)


def test_nifti_faults(attempt, refusal, tmp_path):
    nibabel.Nifti1Image(LABELS, np.diag([1, 1, 2, 1])).to_filename(tmp_path / "v.nii")
    assert "they must be cubes" in refusal(from_file("v.nii"))
    assert "the input's 1 mm is used" in attempt(from_file("v.nii", Domain_LengthUnit=1)).stderr
    (tmp_path / "v.nii").write_bytes((tmp_path / "v.nii").read_bytes()[:-1])
    assert "cut short" in refusal(from_file("v.nii"))
    (tmp_path / "v.nii").write_bytes(LABELS.tobytes() * 3)
    assert "does not start with a NIfTI header" in refusal(from_file("v.nii"))


@pytest.mark.parametrize("array", [annotated(LABELS, "F"), LABELS.tolist()], ids=["jdata", "lists"])
def test_jnifti(resolve, tmp_path, array):
    content = {"NIFTIHeader": {"VoxelSize": [0.5, 0.5, 0.5]}, "NIFTIData": array}
    (tmp_path / "v.jnii").write_text(json.dumps(content))
    dump = resolve(from_file("v.jnii"))
    assert_array_equal(volume_of(dump), LABELS)
    assert dump["Domain"]["LengthUnit"] == 0.5


def test_hdf5(resolve, refusal, tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file.create_dataset("head/labels", data=LABELS.T.astype(">i4"), compression="gzip")
        file["x"] = np.arange(7)
    assert_array_equal(volume_of(resolve(from_file("v.h5", Domain_Dim=None))), LABELS)
    with h5py.File(tmp_path / "v.h5", "a") as file:
        file["xyz"] = LABELS
        file["pairs"] = PAIRS.transpose(2, 1, 0, 3)
    assert "/head/labels, /pairs, /xyz" in refusal(from_file("v.h5"))
    assert_array_equal(volume_of(resolve(from_file("v.h5:/pairs"))), PAIRS)
    for keys in ({}, {"Domain_Dim": None, "Domain_RowMajor": 1}):
        assert_array_equal(volume_of(resolve(from_file("v.h5:/xyz", **keys))), LABELS)


def random_shapes(random, size, origin):
    """Shapes, each with the voxels that it holds. Halves put many centres on a surface."""
    index = np.moveaxis(np.indices(size), 0, -1)
    centre = index + 0.5
    for _ in range(6):
        a, b = random.integers(-4, 2 * np.array(size) + 4, (2, 3)) / 2
        extent, radius = random.integers(0, 12, 3) / 2, random.integers(1, 11) / 2
        inside = (a - origin <= centre) & (centre <= a - origin + extent)
        yield "Box", {"O": a, "Size": extent}, inside.all(-1)
        start = np.floor(a) - 1 - origin
        inside = (start <= index) & (index <= start + np.floor(extent))
        yield "Subgrid", {"O": np.floor(a), "Size": np.floor(extent)}, inside.all(-1)
        yield "Sphere", {"O": a, "R": radius}, ((centre - a) ** 2).sum(-1) <= radius**2
        p, axis = centre + origin - a, b - a
        along, length = p @ axis, axis @ axis
        near = (p * p).sum(-1) * length - along**2 <= radius**2 * length
        yield "Cylinder", {"C0": a, "C1": b, "R": radius}, near & (along >= 0) & (along <= length)
        yield "UpperSpace", {"Coef": [*(b - 5), radius]}, centre @ (b - 5) > radius
        k = random.integers(3)
        low, high = a[k], a[k] + 1 + extent[k]
        inside = (np.floor(low - 0.5) <= index[..., k]) & (index[..., k] < np.floor(high))
        yield "XYZ"[k] + "Slabs", {"Bound": [low, high]}, inside
        first, last = int(low), int(low) + int(extent[k])
        inside = (first <= index[..., k] + 1) & (index[..., k] + 1 <= last)
        yield "XYZ"[k] + "Layers", [first, last], inside


@pytest.mark.parametrize("origin", [0, 1])
def test_shapes_follow_their_rules(attempt, origin):
    size = (14, 11, 9)
    base = document(
        Shapes=annotated(np.ones(size, "u1")),
        Domain_OriginType=1 - origin,
        Domain_Media=[[0, 1, 0, 1]] * 301,
        Detector=None,
    )
    for name, shape, inside in random_shapes(np.random.default_rng(origin), size, origin):
        tag = 300 if origin else 2
        value = [*shape, tag] if isinstance(shape, list) else shape | {"Tag": tag}
        text = json.dumps({"Shapes": [{name: value}]}, default=np.ndarray.tolist)
        done = attempt(base, "-P", text)
        assert_array_equal(volume_of(json.loads(done.stdout)), np.where(inside, tag, 1), text)
        assert not done.stderr or ("paints nothing" in done.stderr and not np.any(inside))


def test_shapes_in_a_fragment(resolve):
    layer = {"Shapes": [{"ZLayers": [1, 2, 3]}]}
    over_array = resolve(document(Shapes=annotated(LABELS)), "-j", json.dumps(layer))
    assert_array_equal(volume_of(over_array), np.where(np.arange(5) < 2, 3, LABELS))
    anew = resolve(document(), "-j", json.dumps(layer))
    assert (anew["Shapes"], anew["Domain"]["Dim"]) == (layer["Shapes"], list(SIZE))
    grid = {"Shapes": [{"Grid": {"Tag": 2, "Size": [4, 5, 6]}}]}
    assert resolve(from_file("gone.bin"), "-j", json.dumps(grid))["Domain"]["Dim"] == [4, 5, 6]


def test_a_volume_of_many_pieces_is_dumped_whole(resolve, refusal, tmp_path):
    """Noise is stored, plateaus are packed, and each core decodes its own stretch."""
    size = (90, 81, 101)
    values = np.random.default_rng(2).uniform(0.01, 9, (*size, 2)).astype("f4")
    values[30:50] = np.nan
    values[70:, :, 50:] = 0.5
    keys = {"Domain_Dim": size, "Domain_MediaFormat": "muamus_float", "Detector": None}
    values.tofile(tmp_path / "v.bin")
    dump = resolve(from_file("v.bin", **keys), "-a", 1)
    dump["Shapes"]["_ArrayType_"] = "f4"
    np.testing.assert_array_equal(volume_of(dump), values)
    share = np.mean(values > 0) - np.mean(values == 0.5)
    assert len(dump["Shapes"]["_ArrayZipData_"]) * 3 / 4 < 1.05 * share * values.nbytes

    values[5, 6, 60, 1] = values[1, 2, 100, 0] = -1
    values.tofile(tmp_path / "v.bin")
    assert "voxel (5, 6, 60)" in refusal(from_file("v.bin", **keys), "-a", 1)


@pytest.mark.parametrize("voxel", [0, 63, 64, 191, 192, 209])
def test_a_label_without_a_medium_is_found_anywhere(refusal, voxel):
    values = np.ones(SIZE, "u1", order="F")
    values[np.unravel_index(voxel, SIZE, order="F")] = 4
    assert "label 4" in refusal(document(Shapes=annotated(values)))


def test_no_shapes_in_a_fragment_leave_an_array_alone(resolve):
    given = document(Shapes=annotated(LABELS), Domain_Dim=list(SIZE))
    assert_array_equal(volume_of(resolve(given, "-j", '{"Shapes": []}')), LABELS)


def test_the_root_counts_beside_the_input_too(attempt, tmp_path):
    (tmp_path / "inputs" / "second").mkdir(parents=True)
    for label, folder in enumerate(("inputs", "inputs/second"), 1):
        (tmp_path / folder / "v.bin").write_bytes(bytes([label]) * LABELS.size)
    for root, label, said in ("second", 2, False), ("third", 1, True):
        done = attempt(from_file("v.bin", Domain_VolumeRoot=root), name="inputs/in.json")
        assert volume_of(json.loads(done.stdout)).max() == label
        assert ("so inputs/v.bin is used" in done.stderr) == said


@pytest.mark.parametrize(
    ("unit", "mm"),
    [("um", 0.005), (3, 0.005), (1, 5000), ("Millimeter", 5), (0, 5), ("", 5), ("ft", 1)],
)
def test_the_length_unit_of_jnifti(attempt, tmp_path, unit, mm):
    header = {"VoxelSize": [5, 5, 5], "Unit": {"L": unit}}
    content = {"NIFTIHeader": header, "NIFTIData": annotated(LABELS)}
    (tmp_path / "v.jnii").write_text(json.dumps(content))
    done = attempt(from_file("v.jnii"))
    assert json.loads(done.stdout)["Domain"]["LengthUnit"] == pytest.approx(mm)
    assert ("its voxel size is ignored" in done.stderr) == (unit == "ft")
    assert "WARNING" not in attempt(from_file("v.jnii", Domain_LengthUnit=mm)).stderr
