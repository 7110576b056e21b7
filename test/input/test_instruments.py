"""How fibres, diffusers, LEDs, maps and Power are read, and what is refused."""

import os

import h5py
import nibabel
import numpy as np
import pytest

import turbid
from input.documents import SIZE, annotated, document

FIBER = {"Source_Type": "fiber", "Source_Radius": 0.2, "Source_NA": 0.22}
DIFFUSER = {"Source_Type": "diffuser", "Source_Radius": 0.1, "Source_Length": 2}
DIFFUSER |= {"Source_Pos": [3, 3, 2.5]}
LED = {"Source_Type": "led", "Source_Size": [1, 2], "Source_HalfAngle": 20}
VALUES = np.random.default_rng(3).integers(0, 9, SIZE).astype(np.float32)
MAP = {"Source_Type": "map", "Source_Pos": None, "Source_Dir": None}
MAP |= {"Source_Pattern": VALUES.tolist()}
WATT = {"Source_Power": 1}
FLAT = {"Shapes": [{"Grid": {"Tag": 1, "Size": [1, 6, 5]}}], "Source_Pos": [0.5, 2, 0]}
DISPERSIVE = {"Session_Wavelengths": [500, 900]}
DISPERSIVE["Domain_Media"] = [
    [0, 0, 1, 1],
    {"mua": 1, "mus": 1, "g": 0, "n": [[500, 1.4], [900, 1.3]]},
]
CPU = {"runtime": "cpu", "threads": 1}

REFUSED = [
    (FIBER, {"Source_NA": None}, "Source.NA is missing"),
    (FIBER, {"Source_Radius": -1}, "Source.Radius is -1"),
    (FIBER, {"Source_Radius": [1, None]}, "Source.Radius[1]"),
    (FIBER, {"Source_NA": 1.4}, "index 1.37"),
    (FIBER, {"Source_NA": 1.2, "Source_Pos": [3, 3, -1]}, "index 1;"),
    (FIBER, {"Source_NA": 1.2, "Session_DoSpecular": True}, "index 1;"),
    (FIBER, {"Source_NA": 1.2, "Source_Dir": [1, 0, 1]}, "index 1;"),
    (FIBER | DISPERSIVE, {"Source_NA": 1.35}, "index 1.3;"),
    (FIBER, {"Source_Length": 1}, "not diffuser"),
    (FIBER, {"Source_Param1": [1]}, "Param1"),
    (FIBER, {"Source_Dir": [0, 0, 1, 5]}, "focal length"),
    (FIBER, {"Source_AngleInverseCDF": [0.1, 0.2]}, "AngleInverseCDF"),
    (FIBER, {"Source_Radius": [1, 2], "Source_NA": [0.1, 0.2, 0.3]}, "each of the 2 sources"),
    (FIBER, FLAT, "2-D"),
    ({}, {"Source_Radius": 1}, "the Type is pencil"),
    (DIFFUSER, {"Source_Length": None}, "Source.Length"),
    (DIFFUSER, {"Source_Dir": None, "Optode_Snap": True}, "Source.Dir"),
    (LED, {"Source_HalfAngle": 1.05}, "in degrees"),
    (LED, {"Source_Radius": 1}, "either"),
    (LED, {"Source_Size": None}, "either"),
    (LED, {"Source_Size": [1, 0]}, "Source.Size[1]"),
    (MAP, {"Source_Pattern": None}, "Source.Pattern"),
    (MAP, {"Source_Pattern": VALUES.T.tolist()}, "is 5 x 6 x 7, but the grid is 7 x 6 x 5"),
    (MAP, {"Source_Pattern": (VALUES - 1).tolist()}, "is -1 at"),
    (MAP, {"Source_Pattern": annotated(VALUES * np.nan)}, "nan at (0, 0, 0)"),
    (MAP, {"Source_Pattern": (0 * VALUES).tolist()}, "all zeros"),
    (MAP, {"Source_Pattern": annotated(np.ones((*SIZE, 2)))}, "one volume"),
    (MAP, {"Source_Pattern": {"Nx": 2, "Ny": 2, "Nz": 2, "Data": [1]}}, "ask for 8"),
    (MAP, {"Source_Pos": [3, 2, 0]}, "beyond the grid"),
    (MAP, {"Source_SrcNum": 2}, "SrcNum"),
    ({}, {"Source_Power": 0}, "Source.Power is 0"),
    ({}, {"Source_Duration": 1}, "needs a Power"),
    (WATT, {"Source_Duration": 1, "Source_Frequency": 1e8}, "no Frequency"),
    (WATT, {"Session_DoNormalize": 0}, "DoNormalize"),
    (WATT, {"Session_OutputType": "j"}, "Power cannot be combined with a replay"),
    (WATT, {"Session_OutputType": ["f", "l"]}, "path lengths"),
    (WATT, {"Source_Weight": -1}, "negative"),
    (WATT, FLAT, "2-D"),
    (
        WATT,
        {"Source_ID": -2, "Detector": [{"Pos": [2, 2, 0], "R": 1, "Dir": [0, 0, 1]}]},
        "an adjoint run",
    ),
]


@pytest.mark.parametrize(("base", "change", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_bad_values_are_refused_by_name(refusal, base, change, cause):
    assert cause in refusal(document(base, change))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (DIFFUSER | {"Source_Length": 10}, "50 % of the Length"),
        (MAP | {"Shapes": [*document()["Shapes"], {"ZLayers": [[1, 2, 0]]}]}, "outside the tissue"),
    ],
)
def test_misplaced_sources_get_a_warning(attempt, change, cause):
    assert cause in attempt(document(change)).stderr


calls_library = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="Python cannot load a sanitised library"
)


@calls_library
@pytest.mark.parametrize(
    "change",
    [
        FIBER | {"Source_Radius": [0.1, 0.3], "Source_ID": -1, "Source_Power": 0.3},
        FIBER | {"Source_NA": 1.2, "Source_Pos": [3, 3, -1], "Optode_Snap": True},
        DIFFUSER | {"Source_Power": 2, "Source_Duration": 60},
        LED | {"Source_Size": [[1, 2], [0.3, 0.1]]},
        MAP,
        MAP | {"Source_Pattern": annotated(np.ones((20, 20, 20))), "Source_Size": [1, 1, 0.9]},
    ],
)
def test_the_stored_input_repeats_the_run(change):
    first = turbid.simulate(document(change, Domain_LengthUnit=[0.7, 0.3, 0.9]), **CPU)
    again = turbid.simulate(first.input)
    assert again.input == first.input and again.arrays.equals(first.arrays)
    assert first["fluence"].max() > 0


def run_map(pattern, **keys):
    return turbid.simulate(document(MAP, {"Source_Pattern": pattern}, keys), **CPU)["fluence"]


@calls_library
def test_every_form_of_a_map_is_the_same(tmp_path):
    np.save(tmp_path / "map.npy", VALUES)
    nibabel.save(nibabel.Nifti1Image(VALUES, np.eye(4)), tmp_path / "map.nii.gz")
    VALUES.T.tofile(tmp_path / "map.bin")
    with h5py.File(tmp_path / "map.h5", "w") as file:
        file["glow"] = VALUES.T
    flat = dict(zip(("Nx", "Ny", "Nz"), SIZE, strict=True), Data=VALUES.T.ravel().tolist())
    files = [tmp_path / name for name in ("map.npy", "map.nii.gz", "map.bin", "map.h5:/glow")]
    expected = run_map(VALUES.tolist())
    for form in (VALUES, annotated(VALUES), annotated(VALUES, "F"), flat, *files):
        assert run_map(form).equals(expected)
    beam = turbid.Simulation(document(FIBER), **CPU)
    assert beam.run(srctype="map", srcpattern=VALUES)["fluence"].equals(expected)


@calls_library
@pytest.mark.parametrize(
    ("scale", "cause"), [([-1, 1, 1], "another affine"), ([2, 2, 2], "Optode.Source.Size")]
)
def test_a_map_on_other_voxels_is_refused(tmp_path, scale, cause):
    nibabel.save(nibabel.Nifti1Image(VALUES, np.diag([*scale, 1.0])), tmp_path / "map.nii")
    with pytest.raises(turbid.InputError, match=cause):
        run_map(tmp_path / "map.nii", Domain_Affine=np.eye(4))


@calls_library
def test_millimetres_follow_the_voxels_of_a_file(tmp_path):
    image = nibabel.Nifti1Image(np.ones(SIZE, np.uint8), np.diag([0.25, 0.25, 0.25, 1]))
    nibabel.save(image, tmp_path / "body.nii")
    in_grid = document(FIBER, Domain_LengthUnit=0.25, Source_Pos=[3.5, 2.5, 1.5], Detector=None)
    in_scanner = document(FIBER, Shapes=None, Detector=None, Optode_Frame="scanner")
    scanned = turbid.simulate(
        in_scanner, vol=tmp_path / "body.nii", srcpos=[0.75, 0.5, 0.25], **CPU
    )
    assert np.array_equal(scanned["fluence"], turbid.simulate(in_grid, **CPU)["fluence"])


@calls_library
@pytest.mark.parametrize(("keys", "unit"), [({}, "W"), ({"srcduration": 2}, "J")])
def test_results_name_their_units(keys, unit):
    light = {"srctype": "fiber", "srcradius": 0.1, "srcna": 0.2, "srcpower": 1, **keys, **CPU}
    both = {"Session_OutputType": ["x", "e"]}
    result = turbid.simulate(document(both), **light)
    units = [result[name].units for name in ("fluence", "absorption", "readings/weight")]
    assert units == [unit + "/mm^2", unit + "/mm^3", unit]

    stack = {"Shapes": None, "Domain_Layers": [{"Thickness": 2.5, "Tag": 3}], "Forward": None}
    result = turbid.simulate(document(both, stack), **light)
    assert [result[name].units for name in ("fluence", "absorption")] == [unit, unit + "/mm"]
    absorbed = result["absorption"].values.ravel() @ [1, 1, 0.5] / keys.get("srcduration", 1)
    assert absorbed == pytest.approx(result.attrs["incident_absorbed"], rel=1e-3)


@calls_library
def test_shards_merge_and_know_their_map(mcxcl, tmp_path, attempt):
    for name, values in (("a.json", VALUES), ("b.json", VALUES[::-1])):
        attempt(document(MAP, WATT, Source_Pattern=values.tolist()), name=name)
    for name, part in (("a", 0), ("a", 1), ("b", 1)):
        mcxcl("-f", name + ".json", "-s", name, "--shard", f"{part}/2", "--runtime", "cpu")
    mixed = mcxcl("--merge", "a.shard0.h5", "b.shard1.h5", "-s", "mixed", check=False)
    assert "Optode.Source.Pattern" in mixed.stderr
    mcxcl("--merge", "a.shard0.h5", "a.shard1.h5", "-s", "whole", "-F", "h5")
    whole = turbid.simulate(tmp_path / "a.json", **CPU)["fluence"]
    assert np.array_equal(turbid.load(tmp_path / "whole.h5")["fluence"], whole)


@calls_library
@pytest.mark.parametrize(
    ("change", "low", "high"),
    [
        (FIBER, [1.55, 1.05, 0], [1.95, 1.45, 0]),
        (DIFFUSER, [1.4, 1.4, 0.25], [1.6, 1.6, 2.25]),
        (LED, [1.25, 0.25, 0], [2.25, 2.25, 0]),
        (MAP, [0, 0, 0], [3.5, 3, 2.5]),
    ],
)
def test_pictures_outline_the_source(resolve, change, low, high):
    from turbid._scene import Scene

    (source,) = Scene(resolve(document(change, Domain_LengthUnit=0.5)), VALUES.T).sources
    assert np.allclose([source.outline.min(0), source.outline.max(0)], [low, high])
