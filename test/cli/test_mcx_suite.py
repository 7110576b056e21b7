"""What MCX's own test script asks of a binary, at its photon counts."""

import json
import re

import pytest

from cli.helpers import absorbed, detected

CPU = ["--runtime", "cpu"]


@pytest.fixture(autouse=True)
def default_format(monkeypatch):
    monkeypatch.setenv("MCXCL_OUTPUT_FORMAT", "jnii")


def with_source(bench, rest=None, **source):
    return [bench, "-j", json.dumps({"Optode": {"Source": source}, **(rest or {})})]


CLEAR = {"Domain": {"Media": [[0, 0, 1, 1], [0.001, 0.001, 0, 1]]}}
FLAT = {
    "Shapes": [
        {"Grid": {"Tag": 1, "Size": [1, 100, 100]}},
        {"Box": {"Tag": 2, "O": [0, 30, 10], "Size": [1, 40, 40]}},
    ],
    "Domain": {"Media": [[0, 0, 1, 1], [0.02, 0.1, 0.9, 1.37], [0.02, 10, 0.9, 6.85]]},
}
ARRAY = {"Type": "pencilarray", "Param1": [40, 0, 0, 4], "Param2": [0, 20, 0, 2]}
ABSORBED = {
    "cube60": (["cube60"], 17, 18),
    "cube60b": (["cube60b"], 27, 28),
    "reflect": (["cube60", "-b", 1], 27, 28),
    "faces": (["cube60", "-b", 0, "-B", "aarraa"], 27, 28),
    "cyclic": (["cube60", "--bc", "cccccc", "-n", 1e3], 99, 100),
    "isotropic": (with_source("cube60", Type="isotropic", Pos=[29, 29, 29]), 88, 89),
    "cone": (with_source("cube60", CLEAR, Type="cone", Param1=[0.5]), 6, 7),
    "planar": (["cube60planar"], 25, 26),
    "fourier": (with_source("cube60planar", Type="fourier", Param1=[40, 0, 0, 2]), 25, 26),
    "pencilarray": (with_source("cube60planar", **ARRAY), 23, 24),
    "2d": (with_source("cube60b", FLAT, Pos=[0, 50, 0]), 60, 70),
    "skinvessel": (["skinvessel", "-n", 1e5], 39, 40),
    "spherebox": (["spherebox"], 10, 12),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", ABSORBED)
def test_absorbed(mcxcl, case):
    words, low, high = ABSORBED[case]
    assert low <= absorbed(mcxcl("--bench", *words, "-S", 0, *CPU)) < high


@pytest.mark.slow
def test_detected(mcxcl):
    assert 4000 <= detected(mcxcl("--bench", "cube60b", *CPU)) < 5000
    faces = mcxcl("--bench", "cube60", "--bc", "______111111", "-n", 1e4, *CPU)
    assert 9700 <= detected(faces) < 10000


def test_information(mcxcl):
    assert len(set(re.findall(r"--[a-z][a-z0-9]+", mcxcl().stdout))) >= 50
    labels = re.findall(r"(?m)^(.*?):", mcxcl("--version").stdout)
    assert labels == ["MCX Revision", "Version", "Major", "Minor"]
    assert re.search("Global [Mm]emory", mcxcl("-L").stdout)
    assert "cube60" in mcxcl("--bench").stdout.split()


def test_the_dump(mcxcl):
    dump = mcxcl("--bench", "CUBE60", "--dumpjson").stdout
    assert re.search(r'"Name":\s*"cubic60"', dump)
    settings = (
        "DoMismatch|DoSaveVolume|DoNormalize|DoPartialPath|DoSaveRef|DoSaveExit|DoSaveSeed|"
        "DoAutoThread|DoDCS|DoSpecular|DebugFlag|SaveDataMask|OutputFormat|OutputType"
    )
    assert len(re.findall(rf'(?m)^\t+"({settings})":\t[^:]+$', dump)) == 14


def test_one_line_for_each_compressed_array(mcxcl):
    done = mcxcl("--bench", "cube60", "-w", "dspxvw", "-F", "jnii", "-S", 0, "-n", 1e5, *CPU)
    assert done.stdout.count("compressing data [zlib]") == 6


@pytest.mark.slow
def test_replay(mcxcl):
    first = mcxcl("--bench", "cube60", "-s", "replaytest", "-q", 1, "-S", 0, *CPU)
    again = mcxcl("--bench", "cube60", "-E", "replaytest_detp.jdat", "-S", 0, *CPU)
    assert detected(again) == detected(first)
    assert f"simulated {detected(first)} photons" in again.stdout
    assert 30 <= absorbed(again) < 39


def test_progress_and_trajectories(mcxcl):
    report = mcxcl("--bench", "cube60", "-D", "MP", "-n", 100, "-S", 0, *CPU).stdout
    assert re.search(r"Progress: .* 100%", report)
    assert re.search(r"saved trajectory positions: [6-9]", report)


def test_an_unknown_source_type(mcxcl):
    done = mcxcl("--bench", *with_source("cube60", Type="laser"), check=False)
    assert done.returncode != 0
    assert re.search(r"ERROR\(-.*the specified source type is not supported", done.stderr)
