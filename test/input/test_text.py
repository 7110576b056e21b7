"""Files as people save and type them: the same simulation, or the line and the cause."""

import json
import re

import jdata
import numpy as np
import pytest

from input.documents import PLAIN, SIZE, annotated, document, labels

CLEAN = json.dumps(PLAIN, indent=2)
SPELLINGS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "no leading zero": CLEAN.replace(" 0.", " ."),
    "leftovers of a dump": document(Source_Param2=[0, 0, None, 3e30]),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr with comments": CLEAN.replace("\n", " // note\r"),
    "lower case": CLEAN.lower(),
    "comments": "# head\n" + CLEAN.replace(": {", ': /* a "quote,\n] */ {') + "// tail",
    "trailing commas": re.sub(r"(\n *[]}])", r",\1", CLEAN),
    "quoted numbers": re.sub(r"(?<= )([\d.e-]+)(?=,?\n)", r'"\1"', CLEAN),
    "exponent": CLEAN.replace("200", "2e2"),
    "remarks": CLEAN.replace("{", '{"Help": "two\n\tlines", "_a": 1, "name": "\xb5m",', 1).encode(
        "latin-1"
    ),
    "dotted key": document(Session_Photons=None) | {"Session.Photons": 200},
    "one detector": document(Detector={"R": 1.5, "Pos": [2, 2, 0]}),
    "detector row": document(Detector=[[2, 2, 0, 1.5]]),
    "empty file name": document(Domain_VolumeFile=""),
    "seed": document(Session_RNGSeed=None, Session_Seed=7),
    "pmcx's names": document(Forward={"tstart": 0, "tend": 1e-9, "tstep": 5e-10}),
    "a flag's name": document(Domain_OriginType=None, Domain_srcfrom0=1),
    "the same value twice": CLEAN.replace('"Photons"', '"photons": 200, "Photons"'),
    "boolean": document(Domain_OriginType=True),
    "long direction": document(Source_Dir=[0, 0, 5, "_Inf_"]),
    "repeated letter": document(Session_SaveDataMask="dpD"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_mean_the_same(resolve, name):
    found, expected = (json.dumps(resolve(text)).lower() for text in (SPELLINGS[name], CLEAN))
    assert found == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n "Session": {"ID": "a" "Photons": 1}}', "in.json, line 2, column 24: a comma"),
        ("{\n\n  'Session': 1}", "line 3, column 3: JSON needs straight double quotes"),
        ('{"Domain": {"VolumeFile": "C:\\data"}}', "column 30: unknown escape"),
        ('{"Session": {"ID": "a\\u0000b"}}', "zero character"),
        ('{"Session": {"ID": "a}}', "no closing quote"),
        ('{"Session": {"Photons": 1}', "ends before its brackets close"),
        ("{ /* open", "comment has no end"),
        ("[1]", "must be an object"),
        (" \n", "is empty"),
        ('{"a":' + "[" * 100000, "limit of 64 levels"),
        ("{" + '"a":1,' * 10001 + "}", "limit of 10000 keys"),
        (b"\1\1\0\2" * 9, "zero byte"),
        (CLEAN.encode("utf-16-le"), "without a byte-order mark: save it as UTF-8"),
        (CLEAN + ', "Forward": {}}', "a brace before them is one too many"),
    ],
    ids=range(14),
)
def test_syntax_errors_give_place_and_cause(refusal, text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (document(Domain_LenghtUnit=2, Domain_LengthUnit=2), "ignored: did you mean LengthUnit?"),
        (document(Session_Seed=2), "did you mean RNGSeed?"),
        (document(Session_Chekpoint=2), "did you mean Checkpoint?"),
        (document(Session_OriginType=1), "it belongs in Domain"),
        (document(Session_Author="me"), "the unknown key Session.Author is ignored"),
        (document(Session_SaveDataMask="DPZ"), "letters other than DSPMXVWI"),
        (
            document(Detector=[[3, 3, 2.5, 2.4]]),
            "detector 1, at (3, 3, 2.5) with R 2.4, touches no",
        ),
        (document(Detector=[[3, 3, -1, 1]]), "touches no surface"),
        (CLEAN.replace("200", '1, "BCFlags": null'), "Session.BCFlags is null"),
        (CLEAN + "\nmore", "text after the closing brace"),
    ],
    ids=range(10),
)
def test_warnings_become_errors_when_strict(attempt, refusal, text, words):
    assert words in attempt(text).stderr
    assert words in refusal(text, "--strict")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (document(Domain_LenghtUnit=2), "Domain.LenghtUnit is unknown: did you mean LengthUnit?"),
        (document(Source_Tpye="isotropic"), "did you mean Type?"),
        (document(Forward=None, Foward={"T1": 1}), "did you mean Forward?"),
        (document(Forward={"T0": 0, "End": 1}), "Forward.T1 is missing"),
        (document(Detector=None, Optode_Detectors=[]), "did you mean Detector?"),
        (document(Detector=[{"Pos": [2, 2, 0], "R": 1, "Direction": [0, 0, 1]}]), "mean Dir?"),
        (document(Session_LengthUnit=2), "is unknown: it belongs in Domain"),
        (document(Source_omega=1e8), "did you mean Frequency?"),
        (CLEAN.replace('"Photons"', '"photons": 5, "Photons"'), "photons is given twice"),
        (CLEAN.replace("200", '1, "MinEnergy": null'), "Session.MinEnergy is null; give it"),
    ],
    ids=range(10),
)
def test_a_key_whose_loss_would_change_the_result_is_refused(refusal, text, words):
    assert words in refusal(text)


def test_another_name_in_a_fragment_replaces_the_key(resolve):
    changed = resolve(CLEAN, "-j", '{"Session": {"Seed": 9, "Normalize": 0}}')
    assert changed == resolve(document(Session_RNGSeed=9, Session_DoNormalize=0))


def test_a_detector_that_barely_touches_is_not_called_idle(attempt):
    done = attempt(document(Detector=[[3, 3, 2.5, 2.51], [3, 3, -1, 1.01], [3.5, 3.5, 0, 0.01]]))
    assert "touches no surface" not in done.stderr
    assert "detector 2 lies 1 mm off the surface, and so misses 98 %" in done.stderr


def test_the_real_end_time_is_told(attempt):
    done = attempt(document(Forward={"T0": 0, "T1": 5e-9, "DT": 2.2e-9}))
    assert "real end time is 4.4e-09 s" in done.stderr


def test_bare_nan_as_python_writes_it(resolve):
    for focus, name in ((float("nan"), "_NaN_"), (float("-inf"), "-_Inf_")):
        assert resolve(document(Source_Dir=[0, 0, 1, focus]))["Optode"]["Source"]["Dir"][3] == name


def test_standard_input_and_inline_json(mcxcl, resolve):
    expected = resolve(CLEAN)
    assert json.loads(mcxcl("--dumpjson", "-f", "-", input=CLEAN).stdout) == expected
    assert json.loads(mcxcl("-f", CLEAN, "--dumpjson").stdout) == expected


def test_names_stay_text(resolve):
    name = 'tête "1" $(x) %s %n \\ \t'
    assert resolve(document(Session_ID=name))["Session"]["ID"] == name


LEGACY = """200   # photons
7
4.5 3.5 1     position
0 0 2 -3

0.e+00 1.e-09 .5e-9
labels.bin    # volume
0.5 7 1 7
0.5 6 1 6
0.5 5 1 5
3
1 0.5 0.01 1.37 # mus g mua n
4 0.9 0.05 1.5
2 0 0.1 1.33
2 1.5
3 3 1
4 4 1 2
pattern
4 0 0 2
0 3 0 1
pixels.bin
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_legacy_format(resolve, tmp_path, ending):
    (tmp_path / "labels.bin").write_bytes(labels().tobytes("F"))
    (tmp_path / "pixels.bin").write_bytes(b"\0\0\x80\x3f\0\0\0\x3f")
    same = document(
        Session_ID="old.inp",
        Shapes=None,
        Domain_VolumeFile="labels.bin",
        Domain_Dim=list(SIZE),
        Domain_LengthUnit=0.5,
        Source_Type="pattern",
        Source_Dir=[0, 0, 1, -3],
        Source_Param1=[4, 0, 0, 2],
        Source_Param2=[0, 3, 0, 1],
        Source_Pattern={"Data": [1, 0.5]},
        Detector=[[2, 2, 0, 1.5], [3, 3, 0, 2]],
    )
    assert resolve(LEGACY.replace("\n", ending), name="old.inp") == resolve(same)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("4.5 3.5 1", "4,5 3,5 1", 'line 3: expected the source position: x y z, but found "4,5"'),
        ("4 4 1 2", "4 4 1 2,5", "line 17: expected a detector"),
        ("\n3\n", "\n4\n", "line 15: expected a medium: mus g mua n, but the line ends"),
        ("2 1.5\n", "1 1.5\n", "line 17: expected the source type, after the last detector"),
        (LEGACY[LEGACY.index("0.5 6") :], "", "but the file ends"),
        ("200 ", "20 000 ", 'line 1: "000" is a number too many for the photon count'),
        ("4 0.9 0.05", "4 000 0.9 0.05", 'line 13: "1.5" is a number too many for a medium'),
    ],
    ids=range(7),
)
def test_legacy_errors_give_the_line(refusal, old, new, words):
    assert words in refusal(LEGACY.replace(old, new), name="old.inp")


def test_a_name_in_latin_1_is_refused(refusal):
    text = json.dumps(document(Session_ID="Müller"), ensure_ascii=False)
    assert "Session.ID has letters that are not UTF-8" in refusal(text.encode("latin-1"))


SPHERE = {"Sphere": {"Tag": 2, "O": [3, 3, 3], "R": 2}}
FAR_SPHERE = {"Sphere": {"Tag": 2, "O": [3, 30, 3], "R": 2}}
SMALL_SPHERE = {"Sphere": {"Tag": 2, "O": [3, 3, 3], "R": 0.8}}
THIN_ROD = {"Cylinder": {"Tag": 2, "C0": [3, 3, 1], "C1": [3, 3, 4], "R": 0.6}}


@pytest.mark.parametrize(
    ("keys", "flags", "words"),
    [
        ({"Source_Type": "pencil", "Source_Pattern": {"Data": [1]}}, [], "Pattern is ignored"),
        ({"Shapes": [*PLAIN["Shapes"], SPHERE, FAR_SPHERE]}, [], "Shapes[2] paints nothing"),
        ({"Shapes": [*PLAIN["Shapes"], SMALL_SPHERE]}, [], "Shapes[1] paints nothing"),
        ({"Shapes": [*PLAIN["Shapes"], THIN_ROD]}, [], "Shapes[1] paints nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_effect_is_pointed_out(attempt, refusal, keys, flags, words):
    assert words in attempt(document(keys), *flags).stderr
    assert words in refusal(document(keys), *flags, "--strict")


def test_channels_before_the_axes_are_not_misread(refusal):
    array = annotated(np.ones((2, 7, 6, 4), "f4"))
    assert "channels come first" in refusal(document(Shapes=array, Domain_Dim=[7, 6, 4]))


def test_a_right_angle_in_floating_point_stays_in_a_2d_domain(mcxcl, tmp_path):
    flat = {"Shapes": [{"Grid": {"Tag": 1, "Size": [7, 1, 5]}}], "Source_Pos": [3.5, 0.5, 0]}
    for name, across in ("exact", 0), ("rounded", np.cos(np.pi / 2)):
        text = json.dumps(document(flat, Source_Dir=[0, across, 1]))
        mcxcl("-f", text, "-s", name, "-F", "mc2", "--runtime", "cpu")
    assert (tmp_path / "exact.mc2").read_bytes() == (tmp_path / "rounded.mc2").read_bytes()


def test_numpy_arrays_saved_by_jdata_stand_for_lists(resolve, refusal, tmp_path):
    def described(array):
        return document(
            Domain_Media=array(PLAIN["Domain"]["Media"]),
            Domain_InverseCDF=array(np.linspace(-0.9, 0.9, 500).tolist()),
            Source_Pos=array([[3, 2, 0], [4, 1, 0]]),
            Detector=[{"Pos": array([2, 2, 0]), "R": 1.5}],
            Shapes=[{"Grid": {"Tag": 1, "Size": array(SIZE)}}],
        )

    expected = resolve(described(list))
    jdata.save(described(np.array), str(tmp_path / "saved.json"))
    assert "_ArrayType_" in (tmp_path / "saved.json").read_text()
    assert resolve((tmp_path / "saved.json").read_text()) == expected
    assert resolve(described(lambda values: annotated(np.atleast_2d(values), "F"))) == expected
    short = annotated(np.ones(2)) | {"_ArraySize_": [3]}
    assert "Optode.Source.Dir holds 16 bytes" in refusal(document(Source_Dir=short))
