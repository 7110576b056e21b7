"""Every way to give a volume yields the same voxels, and shapes paint what their rules say."""

import gzip
import json
import lzma
import shutil
import zlib

import bjdata
import h5py
import jdata
import nibabel
import numpy as np
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from scipy.spatial.transform import Rotation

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
    (tmp_path / "v.bin").write_bytes(b"\1\1" + bytes([2]) * LABELS.size)
    assert "a raw volume has no header" in refusal(from_file("v.bin"))


def test_where_files_are_found(resolve, tmp_path):
    name = "tête 1/v.bin"
    for label, folder in enumerate(("inputs", "root"), 1):
        (tmp_path / folder / name).parent.mkdir(parents=True)
        (tmp_path / folder / name).write_bytes(bytes([label]) * LABELS.size)
        given = from_file(name.replace("/", "\\"), Domain_VolumeRoot="root" if label == 2 else None)
        assert volume_of(resolve(given, name="inputs/in.json")).max() == label
    shutil.copytree(tmp_path / "inputs" / "tête 1", tmp_path / "tête 1")
    assert volume_of(resolve(from_file(name), name="inputs/in.json")).max() == 1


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
        (nibabel.Nifti1Pair, "v.img", "u1"),
        (nibabel.Nifti2Pair, "v.hdr.gz", ">i4"),
        (nibabel.AnalyzeImage, "v.img", ">i2"),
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
    nibabel.Nifti1Image(LABELS, np.diag([2, 2, 2, 1])).to_filename(tmp_path / "v.nii")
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
    assert_array_equal(volume_of(resolve(from_file("v.h5:/xyz", Domain_RowMajor=1))), LABELS)
    assert "Domain.RowMajor is off" in refusal(from_file("v.h5:/xyz"))


def placed(sform=None, qform=None, codes=(2, 1), zooms=None, unit="mm", kind=nibabel.Nifti1Image):
    image = kind(LABELS, None)
    if zooms:
        image.header.set_zooms(zooms)
    if qform is not None:
        image.header.set_qform(qform, codes[1])
    if sform is not None:
        image.header.set_sform(sform, codes[0])
    image.header.set_xyzt_units(unit)
    return image


def affine(edges, angles=(0, 0, 0), offset=(-90, 126, -72)):
    turn = Rotation.from_euler("xyz", angles).as_matrix()
    return nibabel.affines.from_matvec(turn * edges, offset)


OBLIQUE = affine([-0.5, 0.5, 0.5], (0.1, -0.4, 2))
PLACED = {
    "sform": placed(affine(0.5), zooms=[0.5] * 3),
    "oblique and mirrored": placed(OBLIQUE, OBLIQUE),
    "qform": placed(qform=affine([-2, -2, 2])),
    "forms differ": placed(affine([0.6, 0.5, 0.4]), OBLIQUE, codes=(4, 1)),
    "microns": placed(affine(500), affine(500), unit="micron"),
    "no form": placed(zooms=[0.5] * 3),
}
SHARED = {
    "Source_Type": "pattern",
    "Source_Param1": [2, 0, 0, 1],
    "Source_Param2": [0, 2, 0, 1],
    "Source_SrcNum": 2,
    "Source_Pattern": {"Data": [1, 2]},
}


def assert_lies_on(path, original):
    ours, theirs = nibabel.load(path), nibabel.load(original)
    assert ours.shape[:3] == theirs.shape
    assert_allclose(ours.affine, theirs.affine, atol=1e-6)
    for key in {"sform_code", "qform_code"} & set(theirs.header):
        assert ours.header[key] == theirs.header[key]
    ours, theirs = SimpleITK.ReadImage(path), SimpleITK.ReadImage(original)
    for corner in (0, 0, 0), (6, 0, 0), (0, 5, 0), (0, 0, 4):
        point = ours.TransformIndexToPhysicalPoint((*corner, 0))[:3]
        assert_allclose(point, theirs.TransformIndexToPhysicalPoint(corner), atol=1e-5)


@pytest.mark.parametrize("name", PLACED)
def test_results_lie_on_their_input(mcxcl, resolve, tmp_path, name):
    PLACED[name].to_filename(original := tmp_path / "v.nii")
    dump = resolve(from_file("v.nii", **SHARED))
    assert dump["Domain"]["LengthUnit"] == (2 if name == "qform" else 0.5)
    (tmp_path / "dump.json").write_text(json.dumps(dump))
    mcxcl("-f", "in.json", "-F", "nii", "-M", 2)
    mcxcl("-f", "dump.json", "-F", "hdr")
    mcxcl("-f", "in.json", "--shard", "0/1")
    mcxcl("--merge", "plain.shard0.h5", "-s", "merged", "-F", "nii")
    for result in "plain.nii", "plain_vol.nii", "plain.hdr", "merged.nii":
        assert_lies_on(tmp_path / result, original)


@pytest.mark.parametrize("form", ["h5", "nii", "jnii", "bnii"])
def test_a_mask_is_a_volume_in_the_same_place(mcxcl, resolve, tmp_path, form):
    PLACED["oblique and mirrored"].to_filename(tmp_path / "v.nii")
    resolve(from_file("v.nii"))
    mcxcl("-f", "in.json", "-F", form, "-M", 2)
    dump = resolve(from_file(f"plain_vol.{form}"))
    assert_array_equal(volume_of(dump), LABELS)
    assert dump["Domain"]["LengthUnit"] == 0.5
    assert_allclose(dump["Domain"]["Affine"], OBLIQUE[:3], atol=1e-6)
    assert_allclose(dump["Domain"]["NIfTI"]["QForm"], OBLIQUE[:3], atol=1e-6)
    if form == "h5":
        with h5py.File(tmp_path / "plain.h5") as result:
            assert_allclose(result.attrs["affine"].reshape(4, 4), OBLIQUE, atol=1e-6)
    elif form != "nii":
        header = jdata.load(str(tmp_path / f"plain.{form}"))["NIFTIHeader"]
        assert_allclose(header["Affine"], OBLIQUE[:3], atol=1e-6)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("origin", [(0, 0, 0), (2, 3, 1)])
def test_results_lie_on_an_analyze_volume(mcxcl, resolve, tmp_path, origin, byte_order):
    header = nibabel.Spm99AnalyzeHeader(endianness=byte_order)
    header["origin"][:3] = origin
    image = nibabel.Spm99AnalyzeImage(LABELS, None, header)
    image.header.set_zooms([2] * 3)
    image.to_filename(tmp_path / "v.hdr")
    resolve(from_file("v.hdr"))
    mcxcl("-f", "in.json", "-F", "nii")
    assert_lies_on(tmp_path / "plain.nii", tmp_path / "v.hdr")


@pytest.mark.parametrize("name", ["v.jnii", "v.bnii"])
def test_jnifti_of_the_jdata_package(resolve, tmp_path, name):
    large = np.asfortranarray(labels((20, 30, 10)))  # it compresses only large arrays
    header = {"VoxelSize": np.full(3, 0.5), "Affine": OBLIQUE[:3], "SForm": 2}
    for options in {}, {"compression": "zlib"}:
        jdata.save({"NIFTIHeader": header, "NIFTIData": large}, str(tmp_path / name), **options)
        dump = resolve(from_file(name, Domain_Dim=None))
        assert_array_equal(volume_of(dump), large)
        assert_allclose(dump["Domain"]["Affine"], OBLIQUE[:3])


def test_a_volume_without_a_place_is_only_scaled(mcxcl, resolve, tmp_path):
    resolve(document(Domain_LengthUnit=0.25))
    mcxcl("-f", "in.json", "-F", "nii")
    assert_array_equal(nibabel.load(tmp_path / "plain.nii").affine, np.diag([0.25] * 3 + [1]))


def test_the_voxel_size_of_a_header(resolve, refusal, tmp_path):
    def given(image, **keys):
        image.to_filename(tmp_path / "v.nii")
        return from_file("v.nii", **keys)

    def size(image, **keys):
        return resolve(given(image, **keys))["Domain"]["LengthUnit"]

    assert size(placed(affine(2))) == 2
    assert size(placed(np.eye(4), zooms=[0.3] * 3)) == 0.3
    assert size(PLACED["sform"], Domain_Step=[1, 1, 1]) == 0.5
    at_odds = placed(affine(2), affine(3))
    assert "in pixdim, but of 2 x 2 x 2 mm in its sform" in refusal(given(at_odds))
    assert size(at_odds, Domain_LengthUnit=3) == 3
    sheared = affine(1)
    sheared[:2, 1] = 0.6, 0.8
    for image in placed(affine([0.94, 0.94, 1])), placed(zooms=[0.94, 0.94, 1]):
        assert size(image) == size(image, Domain_LengthUnit=[0.94, 0.94, 1]) == [0.94, 0.94, 1]
        assert "0.94 x 0.94 x 1 mm, but" in refusal(given(image, Domain_LengthUnit=1))
    for keys in {}, {"Domain_LengthUnit": 1}:
        assert "sheared" in refusal(given(placed(sheared), **keys))


@pytest.mark.parametrize(
    "keys",
    [
        {"VoxelSize": [0.5] * 3},
        {"VoxelSize": 0.5, "Step": [1, 1, 1]},
        {"Dx": 0.5, "Dy": 0.5, "Dz": 0.5},
        {"LengthUnit": 0.5, "VoxelSize": [1, 1, 1]},
    ],
)
def test_other_keys_give_the_voxel_size(resolve, keys):
    given = document({f"Domain_{key}": value for key, value in keys.items()})
    assert resolve(given)["Domain"]["LengthUnit"] == 0.5


@pytest.mark.parametrize(
    "keys", [{"LengthUnit": [1, 2, 3]}, {"Step": [1, 2, 3]}, {"Dx": 1, "Dy": 2, "Dz": 3}]
)
def test_voxels_that_are_no_cubes(resolve, keys):
    given = document({f"Domain_{key}": value for key, value in keys.items()})
    assert resolve(given)["Domain"]["LengthUnit"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"LengthUnit": 0.5, "VoxelSize": [0.5, 0.5, 2]}, "keep one"),
        ({"Dx": 0.5, "Dz": 1}, "give all three"),
        ({"LengthUnit": [0.5, 1]}, "one size, or three"),
        ({"LengthUnit": 1, "VoxelSize": 0.5}, "keep one"),
        ({"Step": [2] * 3, "Dx": 0.5}, "keep one"),
        ({"Affine": affine(2).tolist()}, "as Domain.LengthUnit"),
        ({"Affine": [[0] * 4] * 3}, "invertible"),
    ],
)
def test_voxel_sizes_that_contradict(refusal, keys, words):
    assert words in refusal(document({f"Domain_{key}": value for key, value in keys.items()}))


@pytest.mark.parametrize("kind", ["u1", "i1", "i2", "u2", "i4"])
def test_nifti_labels_that_were_scaled(resolve, refusal, tmp_path, kind):
    nibabel.Nifti1Image(LABELS.astype(float), np.eye(4), dtype=kind).to_filename(tmp_path / "v.nii")
    assert nibabel.load(tmp_path / "v.nii").dataobj.slope != 1
    assert_array_equal(volume_of(resolve(from_file("v.nii"))), LABELS)
    nibabel.Nifti1Image(LABELS * 0.9, np.eye(4), dtype=kind).to_filename(tmp_path / "v.nii")
    assert "whole number" in refusal(from_file("v.nii"))


def test_nan_in_nifti_stays_the_outside(resolve, tmp_path):
    values = np.where(LABELS[..., None], PAIRS, np.nan)
    nibabel.Nifti1Image(values, np.eye(4)).to_filename(tmp_path / "v.nii.gz")
    nibabel.Nifti1Image(PAIRS, np.eye(4)).to_filename(tmp_path / "v.nii")
    assert_array_equal(volume_of(resolve(from_file("v.nii.gz"))), values)


@pytest.mark.parametrize("name", ["v.nii.gz", "v.hdr", "v.img.gz"])
def test_nifti_of_simpleitk(resolve, tmp_path, name):
    image = SimpleITK.GetImageFromArray(LABELS.T.astype("i8"))
    image.SetSpacing([0.2] * 3)
    SimpleITK.WriteImage(image, tmp_path / name)
    dump = resolve(from_file(name))
    assert_array_equal(volume_of(dump), LABELS)
    assert dump["Domain"]["LengthUnit"] == 0.2


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["?", "u1", ">u2", "i8", ">i4", "f2", ">f4", "f8"])
def test_numpy(resolve, tmp_path, kind, order):
    np.save(tmp_path / "v.npy", values := LABELS.astype(kind, order))
    assert_array_equal(volume_of(resolve(from_file("v.npy", Domain_Dim=None))), values)


def test_numpy_channels_and_faults(resolve, refusal, tmp_path):
    path = tmp_path / "v.npy"
    for values in PAIRS, np.asfortranarray(PAIRS), PAIRS.astype("f2"):
        with path.open("wb") as file:
            np.lib.format.write_array(file, values, version=(2, 0))
        dump = resolve(from_file("v.npy"))
        assert dump["Domain"]["MediaFormat"] == "muamus_float"
        assert_array_equal(volume_of(dump), values)
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in refusal(from_file("v.npy"))
    np.save(path, LABELS * 1j)
    assert "dtype <c16" in refusal(from_file("v.npy"))
    np.save(path, LABELS.T)
    assert "in another order" in refusal(from_file("v.npy"))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", ["?", "u1", "i8", "f4", "f8"])
def test_matlab(resolve, refusal, tmp_path, kind, packed):
    path, values = tmp_path / "v.mat", LABELS.astype(kind)
    savemat(path, {"note": "text", "prop": np.eye(4), "vol": values}, do_compression=packed)
    assert_array_equal(volume_of(resolve(from_file("v.mat", Domain_Dim=None))), values)
    content = path.read_bytes()
    path.write_bytes(content[:-20] + (bytes(20) if packed else b""))
    assert "damaged or cut short" in refusal(from_file("v.mat"))


def test_matlab_variables(resolve, refusal, tmp_path):
    content = {"cfg": {"nphoton": 5, "vol": LABELS}, "pairs": PAIRS, "wave": LABELS * 1j}
    savemat(tmp_path / "v.mat", content | {"first": np.moveaxis(PAIRS, 3, 0)})
    assert "are: cfg.vol, pairs, first" in refusal(from_file("v.mat"))
    assert_array_equal(volume_of(resolve(from_file("v.mat:cfg.vol"))), LABELS)
    assert_array_equal(volume_of(resolve(from_file("v.mat:pairs"))), PAIRS)
    assert "real numbers" in refusal(from_file("v.mat:wave"))
    assert "channels seem to come first" in refusal(from_file("v.mat:first", Domain_Dim=None))
    assert "no single variable" in refusal(from_file("v.mat:pairs.x"))


def test_matlab_7_3(resolve, tmp_path):
    with h5py.File(tmp_path / "v.mat", "w", userblock_size=512) as file:
        file.create_dataset("cfg/vol", data=PAIRS.T, compression="gzip")
        file["cfg/vol"].attrs["MATLAB_class"] = np.bytes_("single")
    with (tmp_path / "v.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    for name in "v.mat", "v.mat:cfg.vol":
        assert_array_equal(volume_of(resolve(from_file(name))), PAIRS)


@pytest.mark.parametrize("notation", ["packed", "annotated", "zlib"])
def test_binary_jnifti(resolve, refusal, tmp_path, notation):
    array = {"_ArrayType_": "uint16", "_ArraySize_": list(SIZE)}
    if notation == "zlib":
        packed = zlib.compress(LABELS.astype("u2").tobytes())
        array |= {"_ArrayZipType_": "zlib", "_ArrayZipData_": packed}
    else:
        array = LABELS if notation == "packed" else array | {"_ArrayData_": LABELS.ravel()}
    header = {"VoxelSize": np.full(3, 0.5, "f4"), "Affine": OBLIQUE[:3], "SForm": "aligned_anat"}
    content = bjdata.dumpb({"NIFTIHeader": header, "NIFTIData": array})
    (tmp_path / "v.bnii").write_bytes(content)
    dump = resolve(from_file("v.bnii"))
    assert_array_equal(volume_of(dump), LABELS)
    assert_allclose(dump["Domain"]["Affine"], OBLIQUE[:3])
    (tmp_path / "v.bnii").write_bytes(content[:-9])
    assert "v.bnii is not little-endian Binary JData, or is damaged" in refusal(from_file("v.bnii"))


def test_hdf5_that_is_open_or_cannot_be_decoded(attempt, refusal, tmp_path):
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file["labels"] = LABELS.T
        file.create_dataset("packed", data=np.ones(SIZE[::-1]), compression="lzf")
        start = h5py.h5o.get_info(file["packed"].id).addr
        file.flush()
        said = attempt(from_file("v.h5:labels")).stderr
    assert all(words in said for words in ("v.h5:/labels", "[z, y, x]", "1 mm (the default)"))
    assert "plug-in 32000 (lzf)" in refusal(from_file("v.h5:packed"))
    with (tmp_path / "v.h5").open("r+b") as file:
        file.seek(start)
        file.write(b"\x09")  # the version of the dataset's header
    assert "cannot decode v.h5" in refusal(from_file("v.h5"))


@pytest.mark.parametrize("name", ["v.mgz", "v.nrrd", "v.bin.gz"])
def test_other_formats_are_named(refusal, tmp_path, name):
    (tmp_path / name).write_bytes(LABELS.tobytes())
    assert "cannot be a volume" in refusal(from_file(name))


@pytest.mark.parametrize(
    "keys",
    [
        {"Shapes": None, "Domain_VolumeFile": "twin.bin", "Domain_Dim": SIZE},
        SHARED | {"Source_Pattern": {"Data": "twin.bin"}},
        {"Session_ReplayFile": "twin.bin"},
        {"Session_KernelFile": "twin.bin"},
    ],
    ids=["volume", "pattern", "replay", "kernel"],
)
def test_a_name_that_fits_two_files(refusal, tmp_path, keys):
    (tmp_path / "inputs").mkdir()
    for label, folder in enumerate(("inputs", "."), 1):
        (tmp_path / folder / "twin.bin").write_bytes(bytes([label]) * LABELS.size)
    message = refusal(document(keys), name="inputs/in.json")
    assert "could be inputs/twin.bin, beside the input, or twin.bin" in message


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
    [("um", 0.005), (3, 0.005), (1, 5000), ("Millimeter", 5), (0, 5), ("", 5)],
)
def test_the_length_unit_of_jnifti(attempt, tmp_path, unit, mm):
    header = {"VoxelSize": [5, 5, 5], "Unit": {"L": unit}}
    content = {"NIFTIHeader": header, "NIFTIData": annotated(LABELS)}
    (tmp_path / "v.jnii").write_text(json.dumps(content))
    done = attempt(from_file("v.jnii"))
    assert json.loads(done.stdout)["Domain"]["LengthUnit"] == pytest.approx(mm)
    assert "WARNING" not in attempt(from_file("v.jnii", Domain_LengthUnit=mm)).stderr


def test_an_unknown_length_unit_needs_the_voxel_size(resolve, refusal, tmp_path):
    header = {"VoxelSize": [5, 5, 5], "Unit": {"L": "ft"}}
    content = {"NIFTIHeader": header, "NIFTIData": annotated(LABELS)}
    (tmp_path / "v.jnii").write_text(json.dumps(content))
    assert "not m, mm or um" in refusal(from_file("v.jnii"))
    assert resolve(from_file("v.jnii", Domain_LengthUnit=2))["Domain"]["LengthUnit"] == 2


def test_half_precision_does_not_choose_its_units(resolve, refusal):
    given = document(Shapes=annotated(PAIRS.astype("f2")) | {"_ArrayType_": "half"})
    assert resolve(given)["Domain"]["MediaFormat"] == "muamus_half"
    assert "per voxel edge" in refusal(given, "-u", 0.1)
    resolve(given, "-u", 0.1, "-K", "muamus_half")
