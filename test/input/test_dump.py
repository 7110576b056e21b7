"""The dump loses nothing, and the schema describes what the reader takes."""

import json

import h5py
import jsonschema
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from input.documents import SIZE, annotated, document, labels

RANDOM = np.random.default_rng(3)
SHAPES = [{"Box": {"Tag": 2, "O": [2, 2, 2], "Size": [2, 3, 1]}}, {"ZLayers": [[4, 5, 3]]}]
CASES = {
    "session": {
        "Session_BCFlags": "_mrc_a001000",
        "Session_MinEnergy": 0.3,
        "Session_Repeat": 3,
        "Session_GScatter": 4,
        "Session_MaxEvents": 50,
        "Session_MaxDetPhoton": 20,
        "Session_DoSpecular": True,
        "Session_VoidTime": False,
        "Session_DoDCS": True,
        "Session_DebugFlag": "M",
        "Session_MaxJumpDebug": 99,
        "Session_DoNormalize": 0,
        "Session_Uncertainty": True,
        "Source_Pos": [3.1, 2.7, -2, 0.7],
        "Forward": {"T0": 1e-12, "T1": 1e-10, "Dt": 1.1e-11},
    },
    "origin": {"Domain_OriginType": 0, "Domain_Dim": list(SIZE), "Shapes": SHAPES},
    "sources": {
        "Source_Type": "disk",
        "Source_Pos": [[2, 2, 0, 2], [1 / 3, 4, 4.999999]],
        "Source_Dir": [[0.1, 0.2, 0.9, "_NaN_"], [1, 1, -1, 0.1 + 0.2]],
        "Source_Param1": [1.1],
        "Source_ID": 2,
        "Source_Frequency": 1e8,
    },
    "tables": {"Domain_InverseCDF": [-0.3, 0.1, 0.9], "Source_AngleInverseCDF": [0, 0.1, 0.3]},
    "patterns": {
        "Source_Type": "pattern",
        "Source_Pos": [1, 1, 0],
        "Source_Param1": [4, 0, 0, 60],
        "Source_Param2": [0, 3, 0, 50],
        "Source_Pattern": annotated(RANDOM.random((2, 60, 50), "f4")),
    },
    "adjoint": {
        "Session_OutputType": "a",
        "Detector": [{"Pos": [2, 2, 0], "R": 1, "Dir": [0, 1, 3, "-_Inf_"], "NA": 0.6}],
    },
    "spheres": {
        "Domain_Media": [[0, 0, 1, 1], [0, 1, 0.5, 1]],
        "Domain_MieScatter": [[0.01, 0.2, 0.1, 1.59, 1.33]],
        "Source_WaveLength": 632.8,
        "Source_IQUV": [1, 0, 1, 0],
    },
    "labels": {"Shapes": annotated(labels() | 1), "Session_Compression": "lzip"},
    "per voxel": {"Shapes": annotated(RANDOM.random((*SIZE, 2), "f4")), "Domain_LengthUnit": 0.3},
    "codes": {
        "Shapes": annotated(RANDOM.integers(1, 127, (*SIZE, 4), "u1")),
        "Domain_MediaFormat": "asgn_byte",
    },
}


@pytest.fixture(scope="module")
def schema(root):
    content = json.loads((root / "doc" / "input.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(content)
    return jsonschema.Draft202012Validator(content)


def datasets(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        arrays = [name for name in names if isinstance(file[name], h5py.Dataset)]
        return {name: file[name][()] for name in arrays if name not in ("devices", "input")}


@pytest.mark.parametrize("name", CASES)
def test_running_the_dump_gives_the_identical_result(mcxcl, attempt, tmp_path, name):
    dump = attempt(document(CASES[name])).stdout
    assert attempt(dump, name="dump.json").stdout == dump
    for stem in ("in", "dump"):
        mcxcl("-f", f"{stem}.json", "-s", stem, "--runtime", "cpu", "--threads", 1)
    first, second = datasets(tmp_path / "in.h5"), datasets(tmp_path / "dump.h5")
    assert first.keys() == second.keys()
    assert first["fluence"].any()
    for key, values in first.items():
        assert_array_equal(values, second[key], key)


def test_inputs_and_dumps_fit_the_schema(schema, attempt, mcxcl, root):
    for case in CASES.values():
        schema.validate(document(case))
        schema.validate(json.loads(attempt(document(case)).stdout))
    for name in ("cube60", "onecube", "skinvessel"):
        schema.validate(json.loads(mcxcl("--bench", name, "--dumpjson").stdout))
    for path in (root / "examples").glob("benchmark*.json"):
        schema.validate(json.loads(path.read_text()))
    assert not schema.is_valid(document(Domain_LenghtUnit=1))


def scalar_keys(schema):
    sections = schema.schema["properties"]
    sections = sections | {"Source": sections["Optode"]["properties"]["Source"]}
    for section in ("Session", "Forward", "Domain", "Source"):
        for key, rule in sections[section]["properties"].items():
            yield f"{section}_{key}", rule


def test_the_schema_states_the_real_bounds(schema, refusal):
    for name, rule in scalar_keys(schema):
        for bound, step in (("minimum", -1), ("maximum", 1)):
            if bound in rule and name != "Source_WaveLength":  # it is read only with spheres
                message = refusal(document({name: rule[bound] + step}))
                assert name.replace("_", ".") in message
                assert f" {rule[bound]:.10g}" in message


def test_the_schema_states_the_real_defaults(schema, resolve):
    given = {
        "Session": {"Photons": 5, "RNGSeed": 1},
        "Forward_T0": None,
        "Detector": [[0, 0, 0, 3]],
    }
    given |= {"Domain_OriginType": None}
    defaults = {name: rule["default"] for name, rule in scalar_keys(schema) if "default" in rule}
    del defaults["Session_RNGSeed"]
    assert resolve(document(given, defaults)) == resolve(document(given))
