"""The benchmark harness measures the right problems and notices a wrong answer."""

import json
import os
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


def test_repeated_calls_prints_a_row_before_the_next_package_runs(root, tmp_path):
    """This peer answers only once the row of turbid has been read."""
    (tmp_path / "rival-7.dist-info").mkdir()
    (tmp_path / "rival-7.dist-info" / "METADATA").write_text("Name: rival\nVersion: 7\n")
    (tmp_path / "rival.py").write_text(
        "import os, time, numpy\n"
        "def run(cfg):\n"
        "    deadline = time.monotonic() + 60\n"
        "    while not os.path.exists('seen'):\n"
        "        assert time.monotonic() < deadline\n"
        "        time.sleep(0.01)\n"
        "    return {'flux': numpy.ones(5)}\n"
    )
    command = [sys.executable, root / "benchmarks" / "repeated_calls.py", "rival", "turbid"]
    command += ["--calls=3", "--peer-calls=2", "--photons=100"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        ours = next(line for line in process.stdout if line.startswith("| turbid"))
        (tmp_path / "seen").touch()
        theirs = process.stdout.read()
    assert process.returncode == 0
    assert ours.split(" | ")[1] == "3"
    assert theirs.startswith("| rival 7 | 2 |") and theirs.endswith("| 5.000 |\n")
