"""The benchmark harness measures the right problems and notices a wrong answer."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest


@pytest.fixture
def harness(binary, root, tmp_path):
    def run(*words):
        command = [sys.executable, root / "benchmarks" / "run.py", "--binary", binary]
        command += ["--runtimes", "cpu", "--peers", "none", "--photons", "2e4", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_table_picture_and_saved_rows(harness, binary, tmp_path):
    done = harness(
        *("--cases", "cube60,colin27", "--precisions", "fp32,fp16", "--repeats", "2"),
        *("--mcx", binary, "--save", "rows.json", "--plot", "rows.png"),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped colin27" in done.stderr
    assert "times the fastest peer" in done.stdout
    assert "worst layer" in done.stdout
    assert (tmp_path / "rows.png").read_bytes().startswith(b"\x89PNG")
    single, half, peer = json.loads((tmp_path / "rows.json").read_text())
    assert single["absorbed"] == peer["absorbed"] != half["absorbed"]
    assert len(set(single["absorbed"])) == len(single["detected"]) == 2
    assert harness("--cases", "none", "--load", "rows.json").stdout == done.stdout


@pytest.mark.parametrize(
    ("flags", "complaint"), [("-b 1", "absorbed is off"), ("--no-such-flag", "exit status")]
)
def test_a_wrong_or_failed_run_fails(harness, flags, complaint):
    done = harness("--cases", "cube60", "--repeats", "1", f"--flags={flags}")
    assert done.returncode == 1
    assert f"FAILED: cube60, cpu fp32: {complaint}" in done.stdout


@pytest.mark.parametrize(
    "name",
    [
        "cube60planar",
        "cubesph60b",
        pytest.param("spherebox", marks=pytest.mark.slow),
        pytest.param("skinvessel", marks=pytest.mark.slow),
    ],
)
def test_cases_are_the_built_in_ones(name, mcxcl, root, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(root / "benchmarks")
    import cases

    path = cases.write_input(cases.CASES[name].make(), tmp_path)
    common = ["-n", 2000, "-E", 5, "-F", "h5", "--runtime", "cpu"]
    mcxcl("-f", path, "-s", "ours", *common)
    mcxcl("--bench", name, "-s", "built", *common)
    with h5py.File(tmp_path / "ours.h5") as ours, h5py.File(tmp_path / "built.h5") as built:
        assert np.array_equal(ours["fluence"], built["fluence"])
