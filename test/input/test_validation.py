"""Impossible values and combinations are refused by name, before any work."""

import json

import numpy as np
import pytest

from input.documents import annotated, document

ROW = [0, 0, 1, 1]
PATTERN = {"Source_Type": "pattern", "Source_Param1": [4, 0, 0, 2], "Source_Param2": [0, 3, 0, 1]}
SPHERES = {
    "Domain_Media": [ROW, ROW],
    "Domain_MieScatter": [[0, 0.1, 0.1, 1.59, 1.33]],
    "Source_WaveLength": 600,
}
ABSORBER = {"Domain_MediaFormat": "mua_float", "Shapes": annotated(np.ones((4, 4, 4), "f4"))}
MIXED = {"Domain_MediaFormat": "mixlabel", "Shapes": annotated(np.ones((4, 4, 4, 4), "u1"))}
HALF = {"Session_Precision": "fp16"}


def grid(*size):
    return {"Shapes": [{"Grid": {"Tag": 1, "Size": size}}]}


REFUSALS = {
    "Domain.Media[1].g is 1.5; it must be a number from -1 to 1": {
        "Domain_Media": [ROW, [0, 1, 1.5, 1]]
    },
    "Domain.Media[1].mua is -0.1": {"Domain_Media": [ROW, [-0.1, 1, 0, 1]]},
    "Domain.Media[1].n is 0": {"Domain_Media": [ROW, [0, 1, 0, 0]]},
    'Domain.Media[1].mus is "NaN"': {"Domain_Media": [ROW, [0, float("nan"), 0, 1]]},
    'Domain.Media[1].n is "1,37"': {"Domain_Media": [ROW, [0, 1, 0, "1,37"]]},
    "Domain.Media[1].g is missing": {"Domain_Media": [ROW, {"mua": 0, "mus": 1, "n": 1}]},
    "holds label 1, but Domain.Media has 1 rows": {"Domain_Media": [ROW]},
    "Domain.Step is [1,2]": {"Domain_Step": [1, 2]},
    "Domain.LengthUnit is 0": {"Domain_LengthUnit": 0},
    "Domain.MediaFormat is 3": {"Domain_MediaFormat": 3},
    "Domain.InverseCDF[1] is 0.1, after 0.5": {"Domain_InverseCDF": [0.5, 0.1]},
    "Session.Photons is 0": {"Session_Photons": 0},
    "Session.Photons is 1e+20": {"Session_Photons": 1e20},
    "Session.Repeat is 0": {"Session_Repeat": 0},
    'Session.BCFlags is "cc-cc-"': {"Session_BCFlags": "cc-cc-"},
    'Session.DoMismatch is "maybe"': {"Session_DoMismatch": "maybe"},
    'Session.OutputType is "flu"': {"Session_OutputType": "flu"},
    'Session.Shard is "4/4"': {"Session_Shard": "4/4"},
    "Session.MinEnergy is 1;": {"Session_MinEnergy": 1},
    "Session.TargetDetector is 2": {"Session_TargetError": 0.1, "Session_TargetDetector": 2},
    "Session is 5; it must be an object": {"Session": 5},
    "Forward.Dt is 0": {"Forward_Dt": 0},
    "Forward.Dt is 5;": {"Forward_Dt": 5},
    "Forward.T1 is 1e-09; it must be later": {"Forward_T0": 2e-9},
    'did you mean "gaussian"?': {"Source_Type": "gausian"},
    "Optode.Source.Dir is [0,0,0]": {"Source_Dir": [0, 0, 0]},
    "Optode.Source.Pos is missing": {"Source_Pos": None},
    "Optode.Source.Pos is [1,2]": {"Source_Pos": [1, 2]},
    "Optode.Source.ID is 2": {"Source_ID": 2},
    "Optode.Source.SrcNum is 2": {"Source_SrcNum": 2},
    "each of the 3 sources": {"Source_Pos": [[1, 1, 0]] * 3, "Source_Dir": [[0, 0, 1]] * 2},
    "in radians": {"Source_Type": "cone", "Source_Param1": [30]},
    "the larger one first": {"Source_Type": "ring", "Source_Param1": [1, 3]},
    "span at most 2 pi": {"Source_Type": "ring", "Source_Param1": [3, 1, 0, 90]},
    "end above 0": {"Source_Type": "ring", "Source_Param1": [3, 1, -2, -1]},
    "[angular spread]": {"Source_Type": "zgaussian", "Source_Param1": [20]},
    "Optode.Source.Type is missing; it must be given": {"Source_Param1": [3]},
    "Optode.Source.Type is missing; it must be pattern": {"Source_Pattern": {"Data": [1]}},
    "the size of a disk source": {"Source_Type": "disk"},
    "Optode.Source.Param2 is missing": {"Source_Type": "planar", "Source_Param1": [3]},
    "Pos gives a source the weight 0": {"Source_Pos": [[1, 1, 0, 1], [2, 2, 0, 0]]},
    "Weight gives a source the weight 0": {"Source_Weight": 0},
    "the focal length, is null": {"Source_Dir": [0, 0, 1, None]},
    "has 3 values, but": PATTERN | {"Source_Pattern": {"Data": [1, 2, 3]}},
    "only the complex fluence": {"Source_Frequency": 1e8, "Session_OutputType": "e"},
    "the volume has none": {"Session_DoSaveRef": True},
    "detector 2 lies inside detector 1": {"Detector": [[3, 3, 0, 2], [3.5, 3, 0, 1.5]]},
    "detector 3 lies inside detector 1": {"Detector": [[3, 3, 0, -2], [0, 0, 0, 1], [3, 3, 0, 1]]},
    "detector 1 faces away": {
        "Detector": [{"Pos": [3, 3, 0], "R": 1, "Dir": [0, 0, -1], "NA": 0.5}]
    },
    "must point into the tissue": {
        "Session_OutputType": "a",
        "Detector": [{"Pos": [3, 3, 0], "R": 1, "Dir": [0, 0, -1]}],
    },
    "there is no steady state": {
        "Forward": None,
        "Session_BCFlags": "ccmccm",
        "Domain_Media": [ROW, [0, 1, 0, 1]],
    },
    "neither negative": {"Source_Type": "disk", "Source_Param1": [-1]},
    "waist radius above 0": {"Source_Type": "gaussian", "Source_Param1": [-1]},
    "Rayleigh range": {"Source_Type": "hyperboloid", "Source_Param1": [1, 2]},
    "number of beams": {"Source_Type": "pencilarray", "Source_Param1": [4, 0, 0, 2.5]},
    "edge that is not along Dir": {"Source_Type": "fourierx", "Source_Param1": [0, 0, 3, 2]},
    "line whose length is not zero": {"Source_Type": "line"},
    "gives a spread": {"Source_Type": "slit", "Source_Param2": [0.1]},
    "three sizes": {"Source_Type": "pattern3d", "Source_Param1": [2, 2, 0]},
    "Optode.Source.Pattern is missing": PATTERN,
    "has 1 values, but Param1, Param2 and SrcNum ask for 2": PATTERN
    | {"Source_Pattern": {"Data": [1]}},
    "add up to 0": PATTERN | {"Source_Pattern": {"Data": [0, 0]}},
    "Optode.Detector[0].R is missing": {"Detector": [{"Pos": [1, 1, 0]}]},
    "needs a Dir": {"Session_OutputType": "a"},
    "is 2-D": grid(7, 6, 1),
    'Shapes[0] is "Sfere"': {"Shapes": [{"Sfere": {}}]},
    "Shapes[0].Sphere.R is missing": {"Shapes": [{"Sphere": {"O": [1, 1, 1]}}]},
    "another point than C0": {"Shapes": [{"Cylinder": {"C0": ROW[:3], "C1": ROW[:3], "R": 1}}]},
    "start them with a Grid": {"Shapes": [{"Name": "a"}]},
    "every voxel is outside": {"Shapes": [{"Grid": {"Size": [2, 2, 2]}}]},
    "has no volume": {"Shapes": None},
    "both Domain.VolumeFile and Shapes": {"Domain_VolumeFile": "a.bin"},
    'there is no file "a.bin"': {"Domain_VolumeFile": "a.bin", "Shapes": None},
    "shapes paint labels": {"Domain_MediaFormat": "mua_float"},
    "Optode.Source.WaveLength is missing": SPHERES | {"Source_WaveLength": None},
    "a Stokes vector": SPHERES | {"Source_IQUV": [1, 1, 1, 0]},
    "MieScatter) cannot be combined with a Domain.MediaFormat": SPHERES | ABSORBER,
    "fp16 cannot be combined with polarised": SPHERES | HALF,
    "fp16 cannot be combined with mixed": MIXED | HALF,
    "fp16 cannot be combined with replay": {
        "Session_OutputType": "j",
        "Session_CompilerOptions": "-DUSE_HALF",
    },
    "fp16 or absent": {"Session_Precision": "fp32", "Session_CompilerOptions": "-DUSE_HALF"},
    "with Session.TargetError": {"Session_Shard": "0/2", "Session_TargetError": 0.1},
    "with DoPartialPath 3": {"Session_Shard": "0/2", "Session_DoPartialPath": 3},
    "needs a fixed seed": {"Session_Shard": "0/2", "Session_RNGSeed": None},
    "limit of 2^31": grid(1289, 1289, 1289),
    "the limit is 1000000": {"Forward_Dt": 1e-16},
    "the run needs 2.001e+04 GB": grid(1000, 1000, 1000) | {"Forward_Dt": 1e-12, "Detector": None},
    "1 to 65535 detectors": {"Detector": [[1, 1, 0, 1]] * 65536},
    "1 to 65536 rows": {"Domain_Media": [ROW] * 65537},
}


@pytest.mark.parametrize("words", REFUSALS)
def test_refusal(refusal, words):
    assert words in refusal(document(REFUSALS[words]))


def test_origin_moves_only_the_optodes(resolve):
    given = document(Domain_OriginType=0, Source_Pos=[4, 4, 20.999999])
    given["Optode"]["Detector"] = [{"Pos": [2, 2, 0], "R": 2.5}]
    optode = resolve(given)["Optode"]
    assert optode["Source"]["Pos"] == [3, 3, 20.999999 - 1]
    assert optode["Detector"][0]["Pos"] == [1, 1, -1]


def test_one_vector_serves_every_source(resolve):
    given = document(Source_Pos=[[1, 1, 0], [2, 2, 0, 3]], Source_Dir=[0, 3, 4], Source_Weight=2)
    source = resolve(given)["Optode"]["Source"]
    assert source["Pos"] == [[1, 1, 0, 2], [2, 2, 0, 3]]
    assert source["Dir"] == [[0, 0.6, 0.8, 0]] * 2


def test_a_document_without_a_session(resolve):
    session = resolve(document(Session=None), "-n", 5)["Session"]
    assert (session["ID"], session["RNGSeed"]) == ("in.json", 1648335518)


def test_names_of_quantities(resolve):
    for name, letter in {"flux": "x", "Fluence": "f", "energy": "e", "jacobian": "j"}.items():
        assert resolve(document(Session_OutputType=name))["Session"]["OutputType"] == letter


def test_the_variable_sets_only_the_default_format(resolve, monkeypatch):
    monkeypatch.setenv("MCXCL_OUTPUT_FORMAT", "jnii")
    assert resolve(document())["Session"]["OutputFormat"] == "jnii"
    assert resolve(document(Session_OutputFormat="mc2"))["Session"]["OutputFormat"] == "mc2"


def test_null_in_a_fragment_removes_the_key(resolve):
    fragment = '{"Session": {"BCFlags": null}}'
    assert resolve(document(Session_BCFlags="mm"), "-j", fragment) == resolve(document())


def test_a_fragment_changes_only_what_it_names(resolve):
    before = {"Source_Type": "slit", "Source_Param1": [4, 1, 0, 2], "Domain_OriginType": 0}
    fragment = {"forward": {"dt": 1e-10}, "Optode": {"Source": {"Param1": [3]}, "Detector": []}}
    after = document(before, Forward_Dt=1e-10, Source_Param1=[3, 1, 0, 2], Detector=[])
    assert resolve(document(before), "-j", json.dumps(fragment)) == resolve(after)


def test_detectors_that_overlap_but_can_be_reached(resolve):
    narrow = {"Pos": [3, 3, 0], "R": 2, "NA": 0.2}
    tilted = {"Pos": [6, 3, 0], "R": 0.5, "Dir": [1, 0, -0.1], "NA": 0.5}
    resolve(document(Detector=[[3, 3, 0, 1], narrow, narrow | {"NA": 0.4}, [3, 3, 0, 2], tilted]))


def test_positions_that_are_all_padded_with_zero_shine_alike(resolve):
    source = resolve(document(Source_Pos=[[1, 1, 0, 0], [2, 2, 0, 0]]))["Optode"]["Source"]
    assert source["Pos"] == [[1, 1, 0, 1], [2, 2, 0, 1]]


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ({"Type": "ring", "Param1": [3, 2]}, {"Type": "disk", "Param1": [2.5]}, {}),
        (
            {"Type": "pattern", "Param1": [4, 0, 0, 2], "Param2": [0, 3, 0, 1], "Pattern": [1, 2]},
            {"Type": "fourier", "Param1": [5]},
            {"Param2": [0, 3, 0]},
        ),
        ({"Param1": [2]}, {"Type": "disk"}, {"Param1": [2]}),
    ],
)
def test_a_new_type_of_source_keeps_only_what_means_the_same(resolve, old, new, kept):
    def with_source(keys):
        return document({f"Source_{key}": value for key, value in keys.items()})

    changed = resolve(with_source(old), "-j", json.dumps({"Optode": {"Source": new}}))
    assert changed == resolve(with_source(new | kept))
