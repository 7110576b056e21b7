"""Inputs on which programs of this kind have given wrong answers in silence."""

import re

import numpy as np
import pytest

from physics.judge import (
    assert_identical,
    assert_same_shares,
    assert_share,
    assert_within,
    profiles,
)
from physics.scenes import EVERY_FACE, TISSUES, C, phantom, scene, source

MIRRORS = "mmmmmm"


def test_the_peak_does_not_saturate(lab):
    """Ten thousand million photons on a GPU. A float32 sum stands still at 17 million."""
    fast = lab.target.runtime != "cpu" and not lab.target.emulated
    beam = scene([2, 2, 2], [[0.1, 0, 1, 1]], source([0.5, 0.5, 0]))
    few, many = lab.run(beam, 100), lab.run(beam, 10**10 if fast else lab.photons(2e7))
    assert_within(many.volume, few.volume, 1e-6 * few.volume)
    assert many.energy["launched"] == many.photons


@pytest.mark.parametrize("mus", [0, 1])
@pytest.mark.parametrize("mua", [0, 1e-12, 1e-7])
def test_fluence_without_absorption_in_a_mirror_box(lab, mua, mus):
    light = source([2.3, 1.6, 0], [0.36, -0.48, 0.8])
    output = lab.run(scene([5, 4, 3], [[mua, mus, 0.5, 1.37]], light, BCFlags=MIRRORS), 100)
    path = 5e-9 * C / 1.37  # 1094.1 mm
    assert output.volume.sum() == pytest.approx(path * (1 - mua * path / 2), rel=2e-5)
    assert output.absorbed == pytest.approx(mua * path, rel=lab.exact, abs=1e-15)


@pytest.mark.parametrize(("mus", "g"), [(0, 0), (1e-11, 0), (1e-11, -1), (3, 1), (1e-40, 0.5)])
def test_straight_flight(lab, mus, g):
    output = lab.run(scene([3, 3, 30], [[0, mus, g, 1]], source([1.5, 1.5, 0])), 1000)
    assert_within(output.volume[0, 0, :, 1, 1], 1, lab.exact)
    assert output.share("escaped_faces")[5] == 1


@pytest.mark.fp32
def test_pure_backscatter_is_a_rod(lab):
    """With g = -1 light stays on its line, and 1 / (1 + mus d) of it comes through."""
    rod = scene([3, 3, 6], [[0, 0.5, -1, 1]], source([1.5, 1.5, 0]), end=1e-7)
    output = lab.run(rod, lab.photons(1e5))
    assert_share(output.share("escaped_faces"), [0, 0, 0.75, 0, 0, 0.25], output.photons, lab.slack)
    assert output.volume[0, 0, :, 1, 1].sum() == pytest.approx(output.volume.sum(), rel=1e-6)


def test_subnormal_half_absorption_equals_the_same_labels(lab):
    mua = np.linspace(1.5e-5, 6e-5, 8)
    labels = np.broadcast_to(np.arange(8)[:, None, None], (8, 3, 3))
    box = scene([3, 3, 8], [[a, 0, 0.9, 1] for a in mua], source([1.5, 1.5, 0]), OutputType="e")
    expected = lab.run(lab.volume_file(box, (labels + 1).astype(np.uint8), "byte"), 100).volume
    assert expected[0, 0, :, 1, 1] == pytest.approx(mua, rel=1e-3)
    box["Domain"]["Media"][2:] = []
    both = np.stack([mua[labels], 0 * labels], axis=-1)
    for name, voxels, tolerance in [
        ("mua_float", mua[labels].astype("f4"), 1e-5),
        ("muamus_float", both.astype("f4"), 1e-5),
        ("muamus_half", both.astype("f2"), 2.0**-25 / 1.5e-5),  # the file's own rounding
    ]:
        got = lab.run(lab.volume_file(box, voxels, name), 100).volume
        assert_within(got, expected, tolerance * expected)


def half_bits(value):
    return np.float16(value).view("u2")


# One medium, [0.5, 5, 0.75, 1.25], in voxels of 0.1 mm: the record and the rows of Media.
MEDIUM, DECOY = [0.5, 5, 0.75, 1.25], [2, 1, 0.75, 1.25]
FORMATS = {
    "short": (np.uint16([2]), [DECOY, MEDIUM]),
    "integer": (np.uint32([2]), [DECOY, MEDIUM]),
    "asgn_float": (np.float32(MEDIUM), [[2, 1, 0, 1]]),
    "svmc": (np.uint8([2, 0, 0, 0, 0, 0, 0, 0]), [DECOY, MEDIUM]),
    "mixlabel": (np.uint16([1 + (2 << 8), 32767]), [DECOY, MEDIUM]),
    "labelplus": (np.uint16([1 + (1 << 14), half_bits(0.5)]), [[0.5, 1, 0.75, 1.25]]),
    "muamus_float": (np.float32([0.5, 5]), [DECOY]),
    "mua_float": (np.float32([0.5]), [[2, 5, 0.75, 1.25]]),
    "muamus_half": (np.float16([0.05, 0.5]), [DECOY]),
    "asgn_byte": (np.uint8([51, 85, 255, 127]), [[0, 0, 0, 1], [2.5, 15, 0.75, 1.25]]),
    "muamus_short": (np.uint16([13107, 21845]), [[0, 0, 0.75, 1.25], [2.5, 15, 0.75, 1.25]]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_voxel_size_is_applied_once_in_every_format(lab, name):
    photons, light = lab.photons(4e4), source([4.3, 3.6, 0])
    keys = {"OutputType": "e", "end": 2e-11}
    expected = lab.run(scene([9, 8, 7], [MEDIUM], light, voxel=0.1, **keys), photons)
    record, rows = FORMATS[name]
    voxels = np.tile(record, (7, 8, 9, 1))
    by_key = lab.volume_file(scene([9, 8, 7], rows, light, voxel=0.1, **keys), voxels, name)
    by_flag = by_key | {"Domain": by_key["Domain"] | {"LengthUnit": 1}}
    if lab.half and name == "mixlabel":
        assert "fp16 cannot" in lab.start(by_key, photons, check=False).stderr
        return
    got = lab.run(by_key, photons)
    assert_identical(got, lab.run(by_flag, photons, "-u", 0.1))
    assert_same_shares(profiles(got.volume), profiles(expected.volume), photons, lab.slack)


DIAGONAL = {
    "along a face": source([2, 1.5, 0]),
    "along an edge": source([2, 2, 0]),
    "along the outer edge": source([0, 0, 0]),
    "through edges": source([0, 1.5, 0], [1, 0, 1]),
    "through corners": source([0, 0, 0], [1, 1, 1]),
    "through corners, backwards": source([3, 3, 3], [-1, -1, -1]),
    "into a corner from outside": source([-2, -2, -2], [1, 1, 1]),
    "grazing": source([1, 1.5, 0], [1, 0, 1e-30]),
    "focused on an edge": source(
        [-1, 1, -1e-3], [0, 0, 1, 4.001], "planar", Param1=[2, 0, 0, 0], Param2=[0, 2, 0, 0]
    ),
    "isotropic on a corner": source([2, 2, 2], kind="isotropic"),
}


@pytest.mark.parametrize("faces", [MIRRORS, "cccccc"])
@pytest.mark.parametrize("name", DIAGONAL)
def test_beams_on_faces_edges_and_corners_lose_nothing(lab, name, faces):
    keys = {"end": 100 / C, "BCFlags": faces, "VoidTime": False}
    output = lab.run(scene([4, 4, 4], [[0.01, 0, 1, 1]], DIAGONAL[name], **keys), 300)
    assert output.share("out_of_time") == pytest.approx(np.exp(-1), rel=1e-4)
    assert output.volume.sum() == pytest.approx(-100 * np.expm1(-1), rel=1e-4)


def test_beams_through_the_corners_of_refracting_voxels_end(lab):
    checkers = (np.indices((6, 6, 6)).sum(0) % 2 + 1).astype(np.uint8)
    light = source([1, 1, 1], [1, 1, 1])
    box = scene([6, 6, 6], [[0.01, 0, 1, 1.6], [0.01, 0, 1, 1]], light, end=1e-9)
    output = lab.run(lab.volume_file(box, checkers, "byte"), 1000)
    assert output.energy["cut_short"] == 0
    assert output.absorbed > 0


def test_arrival_exactly_at_the_end_of_time(lab):
    beam = scene([3, 3, 8], [[0, 0, 1, 1]], source([1.5, 1.5, 0]), end=8 / C, gates=8)
    output = lab.run(beam, 100)
    assert_within(output.volume[0, :, :, 1, 1], np.eye(8), 1e-5)
    assert output.share("out_of_time") + output.share("escaped") == 1


def test_a_window_that_the_gates_do_not_fill(lab):
    box = scene([3, 3, 3], [[0, 1, 0, 1]], source([1.5, 1.5, 0]), BCFlags=MIRRORS)
    box["Forward"]["Dt"] = 2.2e-9
    output = lab.run(box, 50)
    assert output.volume[0].sum((1, 2, 3)) == pytest.approx([2.2e-9 * C] * 2, rel=1e-4)
    assert "4.4" in output.console


def test_an_output_beyond_memory_is_refused_with_its_size(lab):
    huge = scene([200] * 3, TISSUES[:1], source([1, 1, 0]), gates=50000)
    done = lab.start(huge, 10, check=False, timeout=60)
    assert done.returncode > 0
    assert re.search(r"\d ?([GT]i?B|bytes|cells)", done.stderr), done.stderr
    assert not list(lab.folder.glob("out*"))


def test_exit_directions_are_unit_and_outward(lab):
    keys = {"BCFlags": "______" + EVERY_FACE, "SaveDataMask": "DXV", "DoSaveVolume": False}
    light = source([1.5, 2, 2.5], kind="isotropic")
    box = scene([3, 4, 5], [[0, 2, 0.9, 1.5]], light, end=1e-6, **keys)
    output = lab.run(box, lab.photons(3e5), "-H", 1e8)
    position, direction = output["detected/position"], output["detected/direction"]
    assert len(position) == output.photons
    assert_within(np.linalg.norm(direction, axis=1), 1, 1e-5 + lab.slack / 5)
    assert_within(position, [1.5, 2, 2.5], np.array([1.5, 2, 2.5]) + 1e-5)
    leaving = ((position < 1e-6) & (direction < 0)) | (
        (position > np.array([3, 4, 5]) - 1e-6) & (direction > 0)
    )
    assert leaving.any(1).all()


def test_repeats_are_more_photons(lab):
    assert_identical(lab.run(phantom(), 3000, "-r", 2), lab.run(phantom(), 6000))


@pytest.mark.parametrize(
    "light",
    [
        source([30, 7, -1]),
        source([5, 7, -1], [0, 0, -1]),
        source([5, 7, 10]),
        source([5, 7, -2000]),
        source([40, 7, -1], kind="disk", Param1=[3, 0, 0, 0]),
    ],
    ids=["beside", "facing away", "on the far face", "too far", "wide"],
)
def test_a_source_that_misses_is_an_error(lab, light):
    done = lab.start(phantom(light), 10**7, check=False, timeout=60)
    assert done.returncode > 0
    assert "miss" in done.stderr
    assert not list(lab.folder.glob("out*"))


@pytest.mark.parametrize(("mus", "end", "named"), [(1e6, 1e-12, "medium 1"), (1, 1e-18, "Dt")])
def test_what_single_precision_cannot_resolve_is_refused(lab, mus, end, named):
    box = scene([2, 2, 2], [[1, mus, 0, 1.5]], source([1, 1, 0]), end=end)
    done = lab.start(box, 10, check=False)
    assert done.returncode > 0
    assert named in done.stderr


@pytest.mark.fp32
def test_many_narrow_gates_are_equally_wide(lab):
    """Each gate is 5029.7 ticks of the clock: rounding that would leave the last 12 % short."""
    beam = scene([2, 2, 2], [[0, 0, 1, 1]], source([0.5, 0.5, 0]), end=2e-12, gates=2000)
    assert_within(lab.run(beam, 10).volume[0].sum((1, 2, 3)) / (1e-15 * C), 1, 1e-3)


def test_faint_absorption_between_many_faces_adds_up(lab):
    light = source([1, 1, 0], [0.36, 0.48, 0.8])
    keys = {"voxel": 0.005, "end": 2e-9, "BCFlags": "cccccc"}
    output = lab.run(scene([2, 2, 2], [[1e-5, 1, 0.5, 1.37]], light, **keys), 2)
    assert output.share("out_of_time") == pytest.approx(np.exp(-2e-14 * C / 1.37), rel=1e-5)
