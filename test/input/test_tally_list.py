"""Session.Tallies and Session.Derivatives: their defaults, their dump and what is refused."""

import numpy as np
import pytest

from input.documents import document

FIBER = {"Type": "fiber", "Pos": [3, 3, 2], "Dir": [0, 0, -1], "Radius": 0.3}
CORRELATION = {"Type": "correlation", "Delays": [1e-6, 1e-5], "Brownian": 1e-6}
EVERY_KIND = [
    "reflectance",
    {"Type": "reflectance", "Radius": 3.3, "Angle": True, "Time": True},
    {"Type": "transmittance", "Pos": [1, 2, 3], "Dir": [0.1, 0.2, 0.9], "XDir": [1, 1, 0]}
    | {"X": 1.7, "Y": [0.1, 0.7], "SpatialFrequencies": [0.1, 0.3]},
    "camera",
    FIBER | {"NA": 0.22, "Name": "probe"},
    "absorption",
    {"Type": "fluence", "Depth": [-0.1, 1.1, 7]},
    "moments",
    {"Type": "frequency", "Frequencies": 1e8},
    CORRELATION,
]
LAYERS = {"Shapes": None, "Domain_Layers": [{"Thickness": "_Inf_", "Tag": 1}]}


@pytest.mark.parametrize("uncertainty", [False, True])
def test_the_dump_has_the_defaults_and_reads_back(resolve, uncertainty):
    keys = {"Session_Derivatives": True, "Session_Uncertainty": uncertainty}
    dump = resolve(
        document(keys, Session_Tallies=EVERY_KIND, Source_WaveLength=785, Domain_LengthUnit=0.3)
    )
    assert resolve(dump) == dump
    assert dump["Session"].get("Uncertainty", False) == uncertainty
    total, by_radius, by_place, camera, *_, correlation = dump["Session"]["Tallies"]
    assert total == {"Type": "reflectance", "Name": "reflectance", "Dir": [0, 0, 1]}
    assert by_radius == total | {
        "Name": "reflectance_2",
        "Radius": [0, 3.3, 100],
        "Angle": [0, 90, 30],
        "Time": [0, 1e-9, 2],
    }
    assert (by_place["X"], by_place["Y"]) == ([-1.7, 1.7, 100], [0.1, 0.7, 100])
    assert camera["Pos"] == pytest.approx([3.5, 2.5, -100 / 0.3])
    assert (camera["Focus"], camera["Field"]) == (100, pytest.approx([2.1, 2.1]))
    assert correlation["Brownian"] == [1e-6] * 3


@pytest.mark.parametrize(
    ("position", "direction", "expected"),
    [
        ([1, 2.5, -1], [0.9, 0, 0.3], [0, 0, 1]),
        ([9, 2.5, 2.5], [-1, 0.2, 0], [-1, 0, 0]),
        ([3.5, 2.5, 5], [0.1, 0, -1], [0, 0, -1]),
        ([3.5, 3, 2.5], [0.3, -0.9, 0], [0, -1, 0]),
    ],
)
def test_the_direction_follows_the_way_in(resolve, position, direction, expected):
    inputs = document(Session_Tallies="reflectance", Source_Pos=position, Source_Dir=direction)
    assert resolve(inputs)["Session"]["Tallies"][0]["Dir"] == expected


def test_a_camera_is_focused_on_a_curved_surface(resolve):
    ball = [{"Grid": {"Tag": 0, "Size": [20] * 3}}, {"Sphere": {"Tag": 1, "O": [10] * 3, "R": 8}}]
    camera = {"Type": "camera", "Pos": [13, 10, -30], "Dir": [0, 0, 1]}
    inputs = document(Session_Tallies=[camera], Shapes=ball, Detector=None, Domain_LengthUnit=2)
    focus = resolve(inputs)["Session"]["Tallies"][0]["Focus"]
    assert focus == pytest.approx(2 * (40 - np.sqrt(8**2 - 3**2)), abs=0.1)


def test_positions_are_read_as_those_of_optodes(resolve):
    def fiber(*changes, **keys):
        return resolve(document({"Detector": None}, *changes, **keys))["Session"]["Tallies"][0]

    from_one = fiber(Session_Tallies=[FIBER], Domain_OriginType=0, Source_Pos=[3, 3, 1])
    assert from_one["Pos"] == [2, 2, 1]
    scanner = {"Optode_Frame": "scanner", "Source_Pos": [4, 24, 29], "Domain_LengthUnit": 2}
    scanner["Domain_Affine"] = [[0, -2, 0, 10], [2, 0, 0, 20], [0, 0, 2, 30]]
    placed = fiber(scanner, Session_Tallies=[FIBER | {"Pos": [6, 22, 34], "Dir": [1, 0, 0]}])
    assert placed["Pos"] == pytest.approx([1.5, 2.5, 2.5])
    assert (placed["Dir"], placed["Radius"]) == ([0, -1, 0], 0.3)


def reflectance(**keys):
    return [{"Type": "reflectance", **keys}]


FLAT = {"Shapes": [{"Grid": {"Tag": 1, "Size": [7, 1, 5]}}], "Source_Pos": [3, 0.5, 0]}
DERIVATIVES = {"Session_Derivatives": True}
REFUSED = [
    (["reflectence"], {}, 'did you mean "reflectance"'),
    ([{"Radius": 3}], {}, "Session.Tallies[0].Type"),
    (["camera"] * 65, {}, "1 to 64 tallies"),
    (reflectance(Rho=3), {}, "those here are: Type Pos Dir XDir Radius"),
    (reflectance(Depth=3), {}, "Tallies[0].Depth is unknown"),
    (reflectance(Radius=[3, 1]), {}, "a start below the end"),
    (reflectance(Radius=[0, 1, 2.5]), {}, "whole number of bins"),
    (reflectance(Radius=[0, 1, 2, 3]), {}, "Tallies[0].Radius"),
    (reflectance(Radius=True), {}, "[start, end, bins] in mm"),
    (reflectance(Radius=[1000, 1000.001]), {}, "single precision"),
    (reflectance(Radius=1, X=1), {}, "not both"),
    (reflectance(Angle=200), {}, "180 degrees"),
    (reflectance(Time=0.2), {}, "where Forward.T1 ends"),
    (reflectance(Time=5), {"Forward": None}, "from 0 to 0.5 s"),
    (reflectance(Time=True), {"Forward": None}, "unless Forward has gates"),
    (reflectance(X=1, Y=1, Angle=9, Time=True, SpatialFrequencies=0), {}, "one axis too many"),
    (reflectance(X=[0, 1, 1e6], Y=[0, 1, 1e6], Angle=[0, 90, 1e6]), {}, "fewer bins"),
    (reflectance(XDir=[0, 0, 1]), {}, "XDir along its Dir"),
    (reflectance(Name="a/b"), {}, "a letter, then"),
    (reflectance(Name=".."), {}, "a letter, then"),
    (reflectance(Name="x" * 49), {}, "a letter, then"),
    (reflectance(Name="a") * 2, {}, "no earlier tally"),
    (reflectance(Radius=1), FLAT, "three dimensions"),
    (["transmittance"], LAYERS, "the last layer is endless"),
    (["fluence"], {}, "needs Radius or Depth"),
    ([{"Type": "camera", "Pos": [3, 3, 2]}], {}, "lens in the tissue"),
    ([{"Type": "camera", "Pos": [3, 3, -9], "Dir": [0, 0, -1]}], {}, "sees no tissue"),
    ([{"Type": "camera", "Pos": [3, 3, 99], "Focus": 50}], {}, "aim it at the body"),
    ([{"Type": "camera", "NA": 1.2}], {}, "below the outside's n"),
    ([FIBER | {"Pos": [3, 3, 0]}], {}, "use an Optode.Detector"),
    ([{"Type": "fiber", "Radius": 1}], {}, "Tallies[0].Pos"),
    (["moments"], {"Detector": None}, "give an Optode.Detector"),
    (["moments", "moments"], {}, "a second moments"),
    (["frequency"], {}, "Tallies[0].Frequencies"),
    ([CORRELATION], {}, "WaveLength"),
    ([CORRELATION], {"Source_WaveLength": 785e-9}, "WaveLength is 7.85e-07"),
    ([CORRELATION | {"Brownian": [1, 2]}], {"Source_WaveLength": 785}, "each of the 3 labels"),
    (["absorption"], {"Session_OutputType": "j"}, "Session.Tallies cannot be combined with replay"),
    (["absorption"], DERIVATIVES | {"Detector": None}, "nothing to differentiate"),
    (None, DERIVATIVES | {"Session_GScatter": 3}, "Derivatives cannot be combined with Session.GS"),
]


@pytest.mark.parametrize(("tallies", "keys", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_what_cannot_be_tallied_is_refused(refusal, tallies, keys, cause):
    assert cause in refusal(document(keys, Session_Tallies=tallies))
