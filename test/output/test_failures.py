"""A run that cannot save says so, before it starts if it can, and leaves nothing half-written."""

import json
import resource

import h5py
import nibabel
import numpy as np
import pytest

from input.documents import annotated
from output.scene import NX, NY, NZ, run

FOR_EVER = ("-n", "1e12")


@pytest.mark.parametrize("form", ["h5", "hdr", "jnii"])
def test_a_disk_that_fills_keeps_the_earlier_files(mcxcl, tmp_path, form):
    flags = ("-F", form, "-D", "M")
    run(mcxcl, *flags, "-n", 10)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def limit():
        """The volume fits, and the trajectories do not."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = run(mcxcl, *flags, check=False, preexec_fn=limit)
    assert done.returncode > 0
    assert "cannot write out" in done.stderr
    assert "HDF5-DIAG" not in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_missing_folder_is_refused_before_the_run(mcxcl):
    done = run(mcxcl, *FOR_EVER, "-s", "absent/out", check=False, timeout=20)
    assert done.returncode > 0
    assert "absent/out.h5" in done.stderr


def test_every_file_of_the_run_is_tried(mcxcl, tmp_path):
    (tmp_path / "out.mch").mkdir()
    done = run(mcxcl, *FOR_EVER, "-F", "mc2", check=False, timeout=20)
    assert done.returncode > 0
    assert "out.mch" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out.mch"]


@pytest.mark.parametrize(
    ("form", "overrides", "limit"),
    [
        ("nii", {"Forward": {"T1": 4e-9, "Dt": 1e-13}}, "32767"),
        ("mc2", {"Optode": {"Source": {"Pos": [[4, 3, 1]] * 256}}}, "255"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_the_run(mcxcl, form, overrides, limit):
    done = run(mcxcl, *FOR_EVER, "-F", form, "-j", json.dumps(overrides), check=False, timeout=20)
    assert done.returncode > 0
    assert "Session.OutputFormat" in done.stderr
    assert limit in done.stderr


@pytest.mark.parametrize("form", ["h5", "nii", "hdr", "jnii"])
def test_a_result_never_replaces_the_volume_that_it_is_read_from(mcxcl, tmp_path, form):
    ones = np.ones((NX, NY, NZ), "u1")
    path = tmp_path / f"head.{form}"
    if form == "h5":
        with h5py.File(path, "w") as file:
            file["labels"] = ones.T
    elif form == "jnii":
        path.write_text(json.dumps({"NIFTIData": annotated(ones)}))
    else:
        nibabel.save(nibabel.Nifti1Image(ones, np.eye(4)), path)
    before = path.read_bytes()
    flags = ("-j", json.dumps({"Domain": {"VolumeFile": path.name}}), "-F", form)
    done = run(mcxcl, *flags, *FOR_EVER, "-s", "./head", check=False, timeout=20)
    assert f"would replace {path.name}" in done.stderr
    assert path.read_bytes() == before
    run(mcxcl, *flags, "-n", 10)


def test_a_result_never_replaces_its_pattern(mcxcl, tmp_path):
    glow = np.ones(NX * NY * NZ, np.float32).tobytes()
    (tmp_path / "out.mc2").write_bytes(glow)
    source = {"Type": "pattern3d", "Param1": [NX, NY, NZ], "Pattern": {"Data": "out.mc2"}}
    done = run(mcxcl, "-j", json.dumps({"Optode": {"Source": source}}), "-F", "mc2", check=False)
    assert "would replace out.mc2" in done.stderr
    assert (tmp_path / "out.mc2").read_bytes() == glow


def test_a_volume_that_cannot_fit_is_refused_before_the_run(mcxcl):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    gates = ("-j", json.dumps({"Forward": {"T0": 0, "T1": 1e-9, "Dt": 1e-11}}), "-F", "mc2")
    done = run(mcxcl, *FOR_EVER, *gates, check=False, timeout=20, preexec_fn=limit)
    assert f"out.mc2: it needs {NX * NY * NZ * 100 * 4} bytes" in done.stderr


@pytest.mark.parametrize("form", ["h5", "mc2", "nii", "hdr", "ubj", "tx3", "jnii", "bnii"])
def test_a_run_replaces_its_own_kind_of_file_and_no_other(mcxcl, tmp_path, form):
    flags = ("-F", form, "-D", "M", "-M", 2, "-s", "out", "-l", "-n", 10)
    run(mcxcl, *flags)
    run(mcxcl, *flags)
    paths = [path for path in tmp_path.glob("out*") if path.suffix != ".img"]
    assert len(paths) >= 3
    notes = b"Notes that took a year to write\n"
    for path in paths:
        result = path.read_bytes()
        path.write_bytes(notes)
        done = run(mcxcl, *flags, *FOR_EVER, check=False, timeout=20)
        assert f"would replace {path.name}" in done.stderr
        assert path.read_bytes() == notes
        path.write_bytes(result)


@pytest.mark.parametrize("name", ["scan.h5", "scan.nii", "scan.hdr", "scan.img", "scan.jnii"])
def test_a_scan_in_the_output_format_is_spared(mcxcl, tmp_path, name):
    path, values = tmp_path / name, np.ones((2, 3, 4, 5), "f4")
    if name == "scan.h5":
        with h5py.File(path, "w") as file:
            file["mri"] = values
    elif name == "scan.jnii":
        path.write_text(json.dumps({"NIFTIData": annotated(values)}))
    elif name == "scan.img":
        values.tofile(path)
    else:
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path)
    before = path.read_bytes()
    form = path.suffix[1:].replace("img", "hdr")
    done = run(mcxcl, *FOR_EVER, "-s", "scan", "-F", form, check=False, timeout=20)
    assert f"would replace {name}" in done.stderr
    assert path.read_bytes() == before


def test_a_dump_replaces_only_another_dump(mcxcl, tmp_path):
    run(mcxcl, "--dumpjson", "dump.json")
    run(mcxcl, "--dumpjson", "dump.json", "-n", 7)
    dump = (tmp_path / "dump.json").read_text()
    assert json.loads(dump)["Session"]["Photons"] == 7
    done = mcxcl("-f", "dump.json", "-n", 8, "--dumpjson", "./dump.json", check=False)
    assert "which is its input" in done.stderr
    with (tmp_path / "dump.json").open() as stream:
        done = mcxcl("-f", "-", "-n", 8, "--dumpjson", "dump.json", check=False, stdin=stream)
    assert "which is its input" in done.stderr
    assert (tmp_path / "dump.json").read_text() == dump

    (tmp_path / "mine.json").write_text('{"Session": {"Photons": 5}}')
    assert "would replace mine.json" in run(mcxcl, "--dumpjson", "mine.json", check=False).stderr
    assert (tmp_path / "mine.json").read_text() == '{"Session": {"Photons": 5}}'


def test_a_merge_replaces_neither_its_shard_nor_the_volume(mcxcl, tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.ones((NX, NY, NZ), "u1"), None), tmp_path / "head.nii")
    volume = ("-j", json.dumps({"Domain": {"VolumeFile": "head.nii", "LengthUnit": 1}}))
    run(mcxcl, *volume, "-n", 10, "-s", "head", "-F", "nii", "--shard", "0/1")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for flags in (("-s", "head", "-F", "nii"), ("-s", "head.shard0")):
        assert "would replace" in mcxcl("--merge", "head.shard0.h5", *flags, check=False).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
