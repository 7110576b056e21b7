"""A run that cannot save says so, before it starts if it can, and leaves nothing half-written."""

import json
import resource

import pytest

from output.scene import run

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
