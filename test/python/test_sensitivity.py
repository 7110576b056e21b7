"""turbid.sensitivity: probes from SNIRF files and lists, its result, and what it refuses."""

import datetime
import json
import pickle
import shutil

import h5py
import jsonschema
import nibabel
import numpy as np
import pytest

import turbid
from turbid._command import main

# The scanner's x runs against the grid's, and the tissue lies below z = 30.
AFFINE = np.array([[-1, 0, 0, 10], [0, 1, 0, -20], [0, 0, 1, 22.5], [0, 0, 0, 1.0]])
SOURCES = np.array([[6, -16, 31], [-3, -16, 31.0]])
DETECTORS = np.array([[1, -16, 31], [6, -11, 31], [-3, -12, 31.0]])
COLUMNS = [(2, 3, 2), (1, 1, 1), (1, 2, 1), (2, 3, 1), (1, 1, 2)]
MEDIA = {nm: [[0, 0, 1, 1], [mua, 1, 0, 1.4]] for nm, mua in [(850, 0.05), (760, 0.03)]}
QUICK = {"nphoton": 400, "runtime": "cpu", "threads": 1, "importance": "none", "radius": 2}


@pytest.fixture(autouse=True)
def head(own_folder):
    labels = np.zeros((18, 13, 10), np.uint8)
    labels[:, :, :8] = 1
    nibabel.save(nibabel.Nifti1Image(labels, AFFINE), "head.nii.gz")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """By the format's own package, in cm."""
    folder = tmp_path_factory.mktemp("snirf")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)  # it may write a log
        import snirf
    with snirf.Snirf(str(folder / "probe.snirf"), "w") as file:
        file.formatVersion = "1.1"
        file.nirs.appendGroup()
        nirs = file.nirs[0]
        tags = {"SubjectID": "phantom", "MeasurementDate": "unknown", "MeasurementTime": "unknown"}
        for tag, text in (
            tags | {"LengthUnit": "cm", "TimeUnit": "s", "FrequencyUnit": "Hz"}
        ).items():
            setattr(nirs.metaDataTags, tag, text)
        nirs.probe.wavelengths = np.array([760.0, 850.0])
        nirs.probe.sourcePos3D, nirs.probe.detectorPos3D = SOURCES / 10, DETECTORS / 10
        nirs.data.appendGroup()
        data = nirs.data[0]
        data.dataTimeSeries, data.time = np.ones((3, len(COLUMNS))), np.arange(3.0)
        for column in COLUMNS:
            data.measurementList.appendGroup()
            row = data.measurementList[-1]
            row.sourceIndex, row.detectorIndex, row.wavelengthIndex = column
            row.dataType = row.dataTypeIndex = 1
        file.save()
    return folder / "probe.snirf"


@pytest.fixture
def nirs(written):
    """A copy, probe.snirf, to be changed. Close nirs.file before it is read."""
    shutil.copy(written, "probe.snirf")
    with h5py.File("probe.snirf", "r+") as file:
        yield next(group for name, group in file.items() if name.startswith("nirs"))


def replace(group, name, value):
    group.pop(name, None)
    if value is not None:
        group[name] = value


def matrix(probe="probe.snirf", **keywords):
    return turbid.sensitivity("head.nii.gz", probe=probe, **{"media": MEDIA} | QUICK | keywords)


def listed(**keywords):
    return matrix({"Sources": SOURCES, "Detectors": DETECTORS}, **keywords)


def rows(result):
    names = [name for name in ("source", "detector", "wavelength") if name in result.channels]
    return list(zip(*(result.channels[name].values.tolist() for name in names), strict=True))


def same(first, second):
    return rows(first) == rows(second) and not (first.matrix() != second.matrix()).nnz


def assert_placed(result):
    for kind, given in [("source", SOURCES), ("detector", DETECTORS)]:
        assert np.allclose(result[f"optodes/{kind}_position"], given - [0, 0, 1], atol=0.01)


EXPECTED = [(source, detector, [760, 850][index - 1]) for source, detector, index in COLUMNS]


def test_a_snirf_file_gives_a_row_for_each_of_its_columns(written):
    result = matrix(written)
    assert rows(result) == EXPECTED
    assert_placed(result)
    assert np.allclose(result.channels["separation"], [4, 5, 5, 4, 5])
    assert result.channels["mua"].values.ravel().tolist() == [0.05, 0.03, 0.03, 0.03, 0.05]
    assert np.allclose(-result.matrix().sum(axis=1), result.channels["mean_path"][:, 0], rtol=1e-4)
    assert rows(matrix(written, wavelengths=[850])) == [(2, 3, 850), (1, 1, 850)]
    assert rows(matrix(written, max_separation=4.5)) == [(2, 3, 850), (2, 3, 760)]
    assert rows(matrix(written, sdmap=[[2, 1]])) == [(2, 1, 760), (2, 1, 850)]


def test_other_layouts_of_the_file_read_alike(nirs):
    data = nirs["data1"]
    for k, name in enumerate(["sourceIndex", "detectorIndex", "wavelengthIndex"]):
        data[f"measurementLists/{name}"] = np.array(COLUMNS, np.int16)[:3, k]
        for number, column in enumerate(COLUMNS[2:], 1):  # the first is a repeat
            nirs[f"data2/measurementList{number}/{name}"] = [[float(column[k])]]
    for number in range(len(COLUMNS)):
        del data[f"measurementList{number + 1}"]
    replace(nirs, "metaDataTags/LengthUnit", np.array([b"m   "]))
    replace(nirs, "probe/sourcePos3D", np.float32(SOURCES / 1000))
    replace(nirs, "probe/detectorPos3D", np.float32(DETECTORS / 1000))
    nirs["probe/sourcePos2D"], nirs["probe/detectorPos2D"] = np.ones((2, 2)), np.ones((3, 2))
    nirs.file.move(nirs.name, "nirs1" if nirs.name == "/nirs" else "nirs")
    nirs.file.close()
    result = matrix()
    assert rows(result) == EXPECTED
    assert_placed(result)


def test_concentrations_are_of_every_wavelength(nirs):
    for number in range(len(COLUMNS)):
        column = nirs[f"data1/measurementList{number + 1}"]
        replace(column, "dataType", 99999)
        replace(column, "dataTypeLabel", "HbO" if number == 2 else "dOD")
    replace(nirs, "data1/measurementList3/wavelengthIndex", 0)
    nirs.file.close()
    assert rows(matrix()) == [*EXPECTED[:3], (1, 2, 850), *EXPECTED[3:]]


def test_a_flat_layout_or_another_frame_needs_a_transform(nirs):
    for kind, points in [("source", SOURCES), ("detector", DETECTORS)]:
        replace(nirs, f"probe/{kind}Pos3D", None)
        nirs[f"probe/{kind}Pos2D"] = points[:, 1::-1] / 10
    nirs.file.close()
    with pytest.raises(turbid.InputError, match="flat layout"):
        matrix()
    assert_placed(matrix(transform=[[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 31]]))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("metaDataTags/LengthUnit", None, "no LengthUnit"),
        ("metaDataTags/LengthUnit", "inch", "LengthUnit"),
        ("metaDataTags/LengthUnit", "m", "from the body's surface"),
        ("metaDataTags/LengthUnit", "um", "spans only"),
        ("metaDataTags/MNE_coordFrame", [4], "head coordinates"),
        ("probe/coordinateSystem", "CapTrak", "head coordinates"),
        ("probe/sourcePos3D", None, "no positions"),
        ("probe/sourcePos3D", SOURCES.T, "row of coordinates"),
        ("probe/detectorPos3D", DETECTORS * np.nan, "detectorPos3D"),
        ("probe/useLocalIndex", 1, "useLocalIndex"),
        ("probe/wavelengths", [690, 850], "no table for 690 nm"),
        ("probe", None, "no group /nirs/probe"),
        ("data1/measurementList2/sourceIndex", 3, "sourceIndex of column 2"),
        ("data1/measurementList2/detectorIndex", "one", "detectorIndex cannot be read"),
        ("data1/measurementList2/wavelengthIndex", None, "wavelengthIndex of column 2"),
        ("data1/measurementList2/dataType", 51, "fluorescence"),
        ("data1/measurementList2", None, "without gaps"),
        ("/nirs2/probe/wavelengths", [760], "several recordings"),
    ],
)
def test_a_file_that_would_give_a_wrong_matrix_is_refused(nirs, name, value, cause):
    replace(nirs, name, value)
    nirs.file.close()
    with pytest.raises(turbid.InputError, match=cause):
        matrix()


@pytest.mark.optional
@pytest.mark.parametrize("kind", ["fnirs_cw_amplitude", "fnirs_od", "hb"])
def test_a_file_of_mne_nirs(kind):
    """pip install mne-nirs"""
    import mne
    from mne_nirs.io.snirf import write_raw_snirf

    pairs = [(1, 1), (1, 2), (2, 1), (2, 3)]
    expected = [(*pair, nm) for pair in pairs for nm in (760, 850)]
    names = [f"S{source}_D{detector} {nm}" for source, detector, nm in expected]
    info = mne.create_info(names, 10, "fnirs_cw_amplitude")
    raw = mne.io.RawArray(np.random.default_rng(1).uniform(1, 2, (8, 20)), info)
    raw.set_meas_date(datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc))
    raw.info["subject_info"] = {"his_id": "phantom"}
    places = {f"S{k}": at / 1000 for k, at in enumerate(SOURCES, 1)}
    places |= {f"D{k}": at / 1000 for k, at in enumerate(DETECTORS, 1)}
    for channel, (*_, nm) in zip(raw.info["chs"], expected, strict=True):
        channel["loc"][9] = nm
    landmarks = {"nasion": [0, 0.1, 0], "lpa": [-0.08, 0, 0], "rpa": [0.08, 0, 0]}
    raw.set_montage(mne.channels.make_dig_montage(places, **landmarks, coord_frame="head"))
    if kind != "fnirs_cw_amplitude":
        raw = mne.preprocessing.nirs.optical_density(raw)
    if kind == "hb":
        raw = mne.preprocessing.nirs.beer_lambert_law(raw)
    write_raw_snirf(raw, "probe.snirf")
    with pytest.raises(turbid.InputError, match="MNE's head coordinates"):
        matrix()
    result = matrix(transform=np.eye(4), wavelengths=[760, 850])
    assert rows(result) == expected
    assert_placed(result)


def test_the_command_and_the_stored_input_give_the_same_matrix(written, mcxcl, root):
    result = matrix(written, scattering=True, seed=5)
    job = {
        "Session": {"ID": "job", "Photons": 400, "RNGSeed": 5, "Importance": "none"},
        "Domain": {"VolumeFile": "head.nii.gz"},
        "Optode": {"Probe": {"File": str(written), "R": 2}},
    }
    job["Session"]["Sensitivity"] = {"Media": MEDIA, "Scattering": True}
    report = mcxcl("-f", json.dumps(job), "--runtime", "cpu").stdout
    assert f"S2   D3     4.0 mm   850 nm  {result.channels['reading'][0]:.5e}" in report
    stored = turbid.load("job.h5")
    assert stored.channels.identical(result.channels)
    assert stored.derivatives == ["d_mua", "d_mus"]
    for other in stored, turbid.simulate(stored.input), pickle.loads(pickle.dumps(result)):
        assert same(other, result)
    schema = json.loads((root / "doc/input.schema.json").read_text())
    jsonschema.validate(job, schema)
    jsonschema.validate(stored.input, schema)


def test_an_image_and_a_pair_of_arrays_serve_as_the_files_do(written):
    keys = {"media": MEDIA, "channels": EXPECTED, "unit": "cm", **QUICK}
    image = nibabel.MGHImage(np.asarray(nibabel.load("head.nii.gz").dataobj), AFFINE)
    result = turbid.sensitivity(image, probe=(SOURCES / 10, DETECTORS / 10), **keys)
    assert same(result, matrix(written, wavelengths=list(MEDIA)))
    one = result.channels.sel(source=1, detector=1, wavelength=850)
    assert one["reading"] == result["channels/reading"].values[4]
    with pytest.raises(turbid.InputError, match="a pair"):
        turbid.sensitivity(image, probe=SOURCES, **keys)
    with pytest.raises(turbid.InputError, match="one number"):
        result.volume("S1")


def test_one_source_alone_has_the_rows_that_it_has_in_the_whole():
    whole, part = listed(max_separation=5.5), listed(max_separation=5.5, srcid=2)
    assert rows(part) == [(2, 1, 850), (2, 1, 760), (2, 3, 850), (2, 3, 760)]
    assert not (whole.matrix()[whole.rows(source=2)] != part.matrix()).nnz


def test_make_up_is_evaluated_at_each_wavelength_and_plain_numbers_are_warned_of():
    media = [[0, 0, 1, 1], {"mua": [[700, 0.02], [900, 0.06]], "mus": 1, "g": 0, "n": 1.4}]
    keys = {"sdmap": [1, 1], "wavelengths": [750, 850]}
    result = listed(media=media, **keys)
    assert np.allclose(result.channels["mua"][:, 0], [0.03, 0.05])
    assert same(turbid.simulate(result.input), result)
    with pytest.warns(turbid.TurbidWarning, match="same media"):
        listed(media=MEDIA[760], **keys)


def test_the_default_is_an_error_of_two_percent():
    keys = {"nphoton": None, "importance": None, "sdmap": [2, 3], "media": MEDIA[760]}
    channels = listed(**keys).channels
    assert 0.005 < channels["reading_error"] / channels["reading"] <= 0.02


def test_an_image_overlays_the_head_and_never_replaces_it():
    result = listed(sdmap=[[1, 1], [2, 3]])
    for _ in range(2):
        result.to_nifti("channel.nii.gz", source=2, detector=3, wavelength=760)
    image = nibabel.load("channel.nii.gz")
    assert np.array_equal(image.affine, AFFINE)
    peak = np.unravel_index(image.get_fdata().argmin(), image.shape)
    assert np.linalg.norm(nibabel.affines.apply_affine(AFFINE, peak) - SOURCES[1]) < 2
    assert np.isclose(image.get_fdata().sum(), -result.channels["mean_path"][3, 0], rtol=1e-4)
    for other in "head.nii.gz", "notes.nii":
        if other == "notes.nii":
            np.savetxt(other, [1])
        with pytest.raises(turbid.InputError, match="would replace"):
            result.to_nifti(other)
    with pytest.raises(turbid.InputError, match="no channel with source 1 and detector 3"):
        result.volume(1, 3)
    with pytest.raises(turbid.InputError, match="has no d_mus; it has d_mua"):
        result.matrix("d_mus")


def test_an_image_of_bins_keeps_both_frames_of_the_head():
    head, qform = nibabel.load("head.nii.gz"), AFFINE + np.eye(4, k=3) * 7
    head.set_qform(qform, "scanner")
    head.set_sform(AFFINE, "mni")
    nibabel.save(
        nibabel.Nifti1Image(np.asarray(head.dataobj).copy(), None, head.header), "head.nii.gz"
    )
    image = listed(sdmap=[1, 1], binning=2).to_nifti()
    of_bins = nibabel.affines.from_matvec(2 * np.eye(3), [0.5] * 3)
    for found, code, expected in (
        (*image.get_sform(True), (AFFINE, 4)),
        (*image.get_qform(True), (qform, 1)),
    ):
        assert np.allclose(found, expected[0] @ of_bins)
        assert code == expected[1]


def test_pictures_of_a_channel_and_of_the_total(capsys):
    result = listed(sdmap=[[1, 1], [2, 3]], scattering=True)
    assert "the sum of 4 channels at 760 and 850 nm" in result.plot("d_mus").get_suptitle()
    figure = result.plot(source=2, wavelength=850)
    assert "S2 to D3, 4.0 mm at 850 nm" in figure.get_suptitle()
    largest = figure.subfigs[1].axes[2].images[0].get_array()
    assert np.array_equal(largest, -result.volume(2, 3, 850).values.min(axis=0))
    result.save("matrix.h5")
    assert main(["plot", "matrix.h5", "--source", "1", "--detector", "3"]) == 2
    assert "no channel" in capsys.readouterr().err


def test_a_channel_without_light_is_empty_and_named():
    with pytest.warns(turbid.TurbidWarning) as caught:
        result = listed(media=MEDIA[760], sdmap=[2, 2], tend=1e-11, mean_time=True)
    assert any("source 2 to detector 2" in str(warning.message) for warning in caught)
    assert result.matrix().nnz == 0
    assert np.isnan(result.channels["mean_time"]).all()


def test_progress_rises_and_can_stop_the_run():
    calls = []
    listed(max_separation=5.5, progress=lambda *counts: calls.append(counts))
    assert sorted(calls, key=lambda call: call[0]) == calls
    assert [done == total for done, total in calls].index(True) == len(calls) - 1
    with pytest.raises(ZeroDivisionError):
        listed(max_separation=5.5, nphoton=1e10, progress=lambda *_: 1 / 0)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"max_separation": None}, "MaxSeparation in mm, or Optode.SDMap"),
        ({"max_separation": 0.045}, "no channel within its MaxSeparation"),
        ({"sdmap": [[3, 1]]}, "SDMap"),
        ({"transform": np.diag([1, 1, 1.5, 1])}, "source 1 16.5 mm from the body's surface"),
        ({"media": {760: MEDIA[760], 850: [*MEDIA[850], [1, 1, 0, 1]]}}, "3 rows at 850 nm"),
        (
            {"media": {760: MEDIA[760], 850: [[0, 0, 1, 1], [-1, 1, 0, 1]]}},
            "at 850 nm: Domain.Media",
        ),
        ({"media": list(MEDIA.values()), "wavelengths": [1, 2, 3]}, "one for each wavelength"),
        ({"sdmap": np.ones((2, 3))}, "a source and a detector"),
        ({"radius": 0.0015}, "R is in mm"),
        ({"gates": True}, "needs gates"),
        ({"gates": 10, "tend": 1e-9}, "needs gates"),
        ({"srcpos": [1, 1, 1]}, "leave out Optode.Source.Pos"),
        ({"Shard": "0/2"}, "Shard"),
        ({"checkpoint": 10}, "Checkpoint"),
        ({"outputformat": "nii"}, "OutputFormat"),
        ({"outputtype": "adjoint"}, "OutputType"),
        ({"precision": "fp16"}, "fp16"),
        ({"Derivatives": True}, "Derivatives"),
        ({"srcpower": 1}, "Power"),
    ],
)
def test_refusals_name_their_cause(keywords, cause):
    with pytest.raises(turbid.InputError, match=cause):
        listed(**{"max_separation": 6} | keywords)


def test_pmcx_has_no_layout_for_it(cfg):
    with pytest.raises(turbid.InputError, match="no place for"):
        turbid.run(cfg, Sensitivity=True)
