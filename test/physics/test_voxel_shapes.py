"""Voxels that are no cubes, optodes in the scanner's frame, and Optode.Snap."""

import copy
import json
import re

import nibabel
import numpy as np
import pytest

from physics.judge import assert_identical, assert_same_shares, assert_within
from physics.scenes import TISSUES, scene, source

SIZE_MM = np.array([12, 12, 6])
EDGES = np.array([1.0, 0.5, 1.5])
TILTED = [0.36, -0.48, 0.8]
EDGE1, EDGE2 = [3, 1, 0], [-1, 2, 0.5]
# In mm: Param1, Param2, and what each begins with: that many lengths, or an edge.
SOURCES = {
    "pencil": ([], [], 0, 0),
    "cone": ([0.5], [], 0, 0),
    "isotropic": ([], [], 0, 0),
    "disk": ([2.5, 1], [], 2, 0),
    "gaussian": ([2, 0.3], [], 2, 0),
    "hyperboloid": ([1, 2, 3], [], 3, 0),
    "planar": (EDGE1, EDGE2, "edge", "edge"),
    "fourier": ([*EDGE1, 1.25], [*EDGE2, 1], "edge", "edge"),
    "fourierx": ([*EDGE1, 2.5], [1, 0.5, 0, 0], "edge", 0),
    "pencilarray": ([*EDGE1, 3], [*EDGE2, 2], "edge", "edge"),
    "line": ([3, 1, 1], [0.4], "edge", 0),
    "slit": ([3, 1, 1], [0.3, 0.1], "edge", 0),
}


def light_of(kind, point, vector, direction, per_mm):
    """The source in a frame, given by functions for positions, edges and directions."""
    light = source(point([5.2, 5.4, -2.5]), [*direction(TILTED), 9 * per_mm], kind)
    *parameters, first, second = SOURCES[kind]
    for key, values, start in zip(("Param1", "Param2"), parameters, (first, second), strict=True):
        if start == "edge":
            light[key] = [*vector(values[:3]), *values[3:]]
        else:
            light[key] = [value * per_mm for value in values[:start]] + values[start:]
    if kind == "fourierx":
        light["Param1"][3] *= per_mm
    return light


def body(edges, kind="pencil", **session):
    """The same two tissues, source and detectors, whatever the voxels."""

    def to_grid(mm):
        return (np.array(mm) / edges).tolist()

    per_mm = 1 / min(edges)
    inner = {"Box": {"Tag": 2, "O": to_grid([6, 2, 1.5]), "Size": to_grid([4, 6, 3])}}
    balls = [{"Pos": to_grid(at), "R": 2 * per_mm} for at in ([9, 5, 0], [6, 0, 3], [12, 5, 3])]
    size = [int(count) for count in to_grid(SIZE_MM)]
    light = light_of(kind, to_grid, to_grid, list, per_mm)
    keys = {"voxel": list(edges), "shapes": [inner], "detectors": balls, "DoSpecular": True}
    return scene(size, TISSUES[:2], light, end=1e-10, gates=2, **keys, **session)


def coarse(output, edges):
    """The absorbed shares in boxes of 3 mm, from the fluence."""
    absorbed = output["fluence"][0] * output["media"][output["labels"], 0] * np.prod(edges)
    nx, ny, nz = (3 / np.array(edges)).astype(int)
    return absorbed.reshape(2, 2, nz, 4, ny, 4, nx).sum((2, 4, 6))


@pytest.mark.parametrize("kind", SOURCES)
def test_stretched_voxels_agree_with_cubes(lab, kind):
    photons, shapes = lab.photons(4e4), (EDGES, np.full(3, 0.5))
    runs = [lab.run(body(edges, kind), photons) for edges in shapes]
    # No photon leaves more than this in one gate.
    most = 0.06 * 15 / 1.5
    assert_same_shares(
        *(coarse(*pair) / most for pair in zip(runs, shapes, strict=True)), photons, lab.slack
    )
    for measure in (
        lambda run: run["readings/time_of_flight"],
        lambda run: run.share("escaped_faces"),
    ):
        assert_same_shares(*map(measure, runs), photons, lab.slack)
    assert coarse(runs[0], EDGES).sum() == pytest.approx(runs[0].absorbed, rel=lab.exact)


@pytest.mark.fp32
def test_axes_and_positions_are_in_mm_and_mcx_formats_in_voxels(lab):
    document = body(EDGES, DoSaveExit=True)
    output = lab.run(document, 3000)
    for axis, edge, length in zip("xyz", EDGES, SIZE_MM, strict=True):
        assert output[axis] == pytest.approx(np.arange(edge / 2, length, edge))
    assert np.diag(output.attrs["affine"].reshape(4, 4))[:3] == pytest.approx(EDGES)
    places = output["detected/position"]
    assert_within(places[output["detected/detector"] == 3, 0], 12, 1e-4)
    lab.start(document, 3000, "-F", "nii")
    assert nibabel.load(lab.folder / "out.nii").header.get_zooms()[:3] == pytest.approx(EDGES)
    rows = np.fromfile(lab.folder / "out.mch", "<f4", offset=64).reshape(len(places), -1)
    assert rows[:, -6:-3] == pytest.approx(places / EDGES, abs=1e-4)
    dumped = json.loads(lab.start(document, 3000, "--dumpjson").stdout)
    assert_identical(lab.run(dumped, 3000), output)


@pytest.mark.fp32
def test_reflectance_is_per_area(lab):
    document = body(EDGES, DoSaveRef=True)
    document["Shapes"].append({"ZLayers": [[1, 1, 0]]})
    output = lab.run(document, 3000, "-d", 0)
    total = output["reflectance"].sum() * EDGES[0] * EDGES[1]
    assert total == pytest.approx(output.share("escaped_inside"), rel=1e-3)


@pytest.mark.fp32
def test_an_adjoint_jacobian_is_per_voxel(lab):
    document = body(EDGES, OutputType="a")
    document["Optode"]["Detector"] = [{"Pos": [9, 10, 0], "R": 2, "Dir": [0, 0, 1]}]
    output = lab.run(document, 2000)
    first, second = output["fluence"].sum(1)
    assert output["jacobian"][0, 0] == pytest.approx(-first * second * EDGES.prod(), rel=1e-4)


@pytest.mark.parametrize("kind", ["Sphere", "Cylinder"])
def test_round_shapes_stay_round(lab, kind):
    photons, runs = lab.photons(6e4), []
    for edges in EDGES, np.full(3, 0.5):
        size = [int(count) for count in 18 / edges]
        ends = {"O": [9, 9, 9]} if kind == "Sphere" else {"C0": [-20, 0, 1], "C1": [38, 18, 17]}
        shape = {key: (mm / edges).tolist() for key, mm in ends.items()} | {"Tag": 1, "R": 12}
        light = source((np.array([9, 7, 0.1]) / edges).tolist())
        document = scene(size, TISSUES[:1], light, voxel=list(edges), DoSpecular=True)
        document["Shapes"] = [{"Grid": {"Tag": 0, "Size": size}}, {kind: shape}]
        document["Domain"]["Surfaces"] = "smooth"
        runs.append(lab.run(document, photons))
    volumes = runs[0]["tissue_share"].sum() * EDGES.prod(), runs[1]["tissue_share"].sum() / 8
    assert volumes[0] == pytest.approx(volumes[1], rel=2e-3)
    assert_same_shares(runs[0].absorbed, runs[1].absorbed, photons, lab.slack)


# A mirrored, turned and shifted scan.
TURN = np.array([[0, 0.6, 0.8], [0, -0.8, 0.6], [-1, 0, 0]])
AFFINE = np.vstack([np.column_stack([TURN * EDGES, [-40, 7, 90]]), [0, 0, 0, 1]])


def to_world(mm):
    return (AFFINE[:3] @ [*(np.array(mm) / EDGES - 0.5), 1]).tolist()


def turned(vector):
    return (TURN @ vector).tolist()


@pytest.mark.native
@pytest.mark.fp32
@pytest.mark.parametrize("kind", SOURCES)
def test_optodes_in_the_frame_of_a_nifti_file(lab, kind):
    on_grid = body(EDGES, kind)
    expected = lab.run(on_grid, 300)
    nibabel.save(nibabel.Nifti1Image(expected["labels"].T, AFFINE), lab.folder / "scan.nii")
    document = copy.deepcopy(on_grid)
    del document["Shapes"], document["Domain"]["LengthUnit"]
    document["Domain"] |= {"VolumeFile": "scan.nii", "OriginType": 0}
    balls = [
        {"Pos": to_world(ball["Pos"] * EDGES), "R": 2} for ball in on_grid["Optode"]["Detector"]
    ]
    light = light_of(kind, to_world, turned, turned, 1)
    if kind == "fourierx":  # its second edge is a cross product, which a mirror reverses
        light["Param1"][3] *= -1
    document["Optode"] = {"Frame": "scanner", "Source": light, "Detector": balls}
    output = lab.run(document, 300)
    # The same photons, of which rounding sends a few another way.
    assert np.abs(output.volume - expected.volume).sum() < 0.05 * expected.volume.sum()
    assert_within(output["readings/count"].astype(int), expected["readings/count"], 2)
    assert output["optodes/source_position"][0] == pytest.approx(light["Pos"])
    assert output["optodes/source_direction"][0] == pytest.approx(light["Dir"][:3], abs=1e-6)
    assert_within(output["optodes/detector_position"], [ball["Pos"] for ball in balls], 1e-9)


def ball(surfaces, **optode):
    """Of the radius 12 about (16, 16, 16), in a grid whose coordinates are the scanner's."""
    document = scene([32] * 3, TISSUES[:1], None, end=1e-9)
    document["Shapes"] = [
        {"Grid": {"Tag": 0, "Size": [32] * 3}},
        {"Sphere": {"Tag": 1, "O": [16] * 3, "R": 12}},
    ]
    affine = np.column_stack([np.eye(3), [0.5] * 3]).tolist()
    document["Domain"] |= {"Surfaces": surfaces, "Affine": affine}
    return document | {"Optode": optode}


@pytest.mark.parametrize(("surfaces", "gap", "degrees"), [("smooth", 0.05, 3), ("voxel", 0.9, 8)])
@pytest.mark.parametrize("specular", [False, True])
def test_snap_finds_the_surface_and_its_normal(lab, surfaces, gap, degrees, specular):
    random = np.random.default_rng(5)
    outward = random.normal(size=(12, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    heights = random.uniform(-3, 7, (12, 1))
    places = (16 + outward * (12 + heights)).tolist()
    balls = [{"Pos": place, "R": 1} for place in places[8:]]
    document = ball(surfaces, Snap=True, Source={"Pos": places[:8]}, Detector=balls)
    output = lab.run(document, 800, "-V", int(specular))
    positions, directions = (
        np.vstack([output[f"optodes/{kind}_{name}"] for kind in ("source", "detector")])
        for name in ("position", "direction")
    )
    radii = np.linalg.norm(positions - 16, axis=1)
    assert_within(radii, 12, gap)
    cosines = (directions * (16 - positions)).sum(1) / radii
    assert (cosines > np.cos(np.radians(degrees))).all()
    moved = re.findall(r"Snap moved (?:source|detector) \d+ by (\S+) mm", output.console)
    assert_within(np.array(moved, float), np.abs(heights[:, 0]), gap)
    assert output.attrs["missed_fraction"] == 0
    if surfaces == "smooth" or not specular:
        reflected = (0.37 / 2.37) ** 2 * specular
        assert output.attrs["specular_fraction"] == pytest.approx(reflected, abs=1e-3)


@pytest.mark.native
@pytest.mark.fp32
def test_snap_turns_a_rectangle_about_its_middle(lab):
    light = source([14, 15, 1], TILTED, "planar", Param1=[0, 2.5, 1.5], Param2=[2, 1.5, 0])
    document = scene([12, 30, 20], TISSUES[:1], light)
    document["Optode"]["Snap"] = True
    document["Domain"]["Surfaces"] = "smooth"
    snapped = json.loads(lab.start(document, 1, "--dumpjson").stdout)["Optode"]["Source"]
    first, second = (np.array(snapped[key][:3]) for key in ("Param1", "Param2"))
    assert snapped["Dir"][:3] == [-1, 0, 0]
    assert snapped["Pos"] + (first + second) / 2 == pytest.approx([12, 17, 1.75], abs=0.01)
    assert [first[0], second[0]] == pytest.approx([0, 0], abs=1e-9)
    assert [first @ first, first @ second, second @ second] == pytest.approx([8.5, 3.75, 6.25])


@pytest.mark.native
@pytest.mark.fp32
@pytest.mark.parametrize("height", [-1, 0, 1])
def test_a_detector_off_the_surface_says_so(lab, height):
    place = (16 + (12 + height) * np.array(TILTED)).tolist()
    document = ball("smooth", Source=source([16, 16, 0]), Detector=[{"Pos": place, "R": 1.5}])
    missed = re.search(r"misses (\d+) % of its area", lab.run(document, 10).console)
    assert (int(missed[1]) if missed else 0) == pytest.approx(44 * abs(height), abs=4)
