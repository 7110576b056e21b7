"""Different descriptions of one medium, and symmetries, must give one answer."""

import numpy as np
import pytest

from physics.judge import assert_same_shares, assert_share, profiles
from physics.scenes import TISSUES, fresnel, scene, source

LABELS = np.random.default_rng(11).choice(4, (5, 6, 7), p=[0.02, 0.5, 0.24, 0.24]).astype(np.uint8)
LABELS[0, 2, 3] = 1


def speckled(faces, **keys):
    light = source([3.3, 2.6, 0.2], [0.36, -0.48, 0.8])
    keys = {"end": 3e-10, "gates": 3, "OutputType": "e", "BCFlags": faces} | keys
    return scene([7, 6, 5], TISSUES, light, **keys)


def shares(output, volume=None):
    volume = output.volume[0] if volume is None else volume
    fates = [output.share("escaped"), output.share("escaped_inside"), output.share("out_of_time")]
    return np.concatenate([profiles(volume), volume.sum((1, 2, 3)), fates])


def assert_equals_labels(lab, other, faces, *flags):
    photons = lab.photons(6e4)
    expected = lab.run(lab.volume_file(speckled(faces), LABELS, "byte"), photons, *flags)
    got = lab.run(other, photons, *flags)
    assert_same_shares(shares(got), shares(expected), photons, lab.slack)


@pytest.mark.parametrize("flags", ["-b 1", "-b 0", "--gscatter 4", "-u 0.4"])
@pytest.mark.parametrize("faces", ["ccrccr", "mramrr"])
def test_properties_in_each_voxel(lab, faces, flags):
    voxels = np.float32([[np.nan] * 4, *TISSUES])[LABELS]
    other = lab.volume_file(speckled(faces), voxels, "asgn_float")
    assert_equals_labels(lab, other, faces, *flags.split())


@pytest.mark.parametrize("first", [255, 256, 1000])
def test_high_labels(lab, first):
    other = speckled("ccrccr")
    other["Domain"]["Media"][1:1] = [[9, 0.1, 0, 3]] * (first - 1)
    voxels = np.where(LABELS, LABELS.astype(np.uint16) + first - 1, 0).astype(np.uint16)
    assert_equals_labels(lab, lab.volume_file(other, voxels, "short"), "ccrccr")


def test_a_label_for_every_voxel(lab):
    other = speckled("ccrccr")
    other["Domain"]["Media"][1:] = [TISSUES[label - 1] for label in LABELS.ravel().astype(int)]
    voxels = np.where(LABELS, np.arange(1, 211).reshape(5, 6, 7), 0).astype(np.uint32)
    assert_equals_labels(lab, lab.volume_file(other, voxels, "integer"), "ccrccr")


@pytest.mark.fp32
def test_mixed_voxels_whose_outcome_is_certain(lab):
    second = np.random.default_rng(2).random(LABELS.shape) < 0.5
    pair = np.where(second, 3 + (LABELS.astype(int) << 8), LABELS.astype(int) + (2 << 8))
    voxels = (np.stack([pair, 32767 * second], axis=-1) * (LABELS > 0)[..., None]).astype(np.uint16)
    assert_equals_labels(lab, lab.volume_file(speckled("ccrccr"), voxels, "mixlabel"), "ccrccr")


def test_one_property_replaced_in_each_voxel(lab):
    other = speckled("ccrccr")
    for row, field in (1, 3), (2, 1), (3, 2):
        other["Domain"]["Media"][row] = [*TISSUES[row - 1]]
        other["Domain"]["Media"][row][field] = 1
    words = np.uint16([0, 1 + (3 << 14), 2 + (1 << 14), 3 + (2 << 14)])
    values = np.float16([0, 1.37, 3.0, -0.2]).view("u2")
    voxels = np.stack([words, values], axis=-1)[LABELS]
    assert_equals_labels(lab, lab.volume_file(other, voxels, "labelplus"), "ccrccr")


@pytest.mark.parametrize("turns", [1, 2])
def test_no_axis_is_special(lab, turns):
    photons, faces = lab.photons(6e4), np.array(list("cmrcar")).reshape(2, 3)
    expected = lab.run(lab.volume_file(speckled("cmrcar"), LABELS, "byte"), photons)
    turned = speckled("".join(np.roll(faces, turns, axis=1).ravel()))
    for key in "Pos", "Dir":
        turned["Optode"]["Source"][key] = list(np.roll(turned["Optode"]["Source"][key], turns))
    order = np.roll([0, 1, 2], -turns)
    got = lab.run(lab.volume_file(turned, LABELS.transpose(order), "byte"), photons)
    back = got.volume[0].transpose(0, *(np.argsort(order) + 1))
    assert_same_shares(shares(got, back), shares(expected), photons, lab.slack)


def test_a_mirror_is_half_of_a_symmetric_body(lab):
    photons = lab.photons(6e4)
    half = lab.run(lab.volume_file(speckled("rrrmrr"), LABELS, "byte"), photons)
    doubled = np.concatenate([LABELS, LABELS[..., ::-1]], axis=2)
    whole = lab.run(lab.volume_file(speckled("rrrrrr"), doubled, "byte"), photons)
    folded = whole.volume[0, ..., :7] + whole.volume[0, ..., :6:-1]
    assert_same_shares(shares(whole, folded), shares(half), photons, lab.slack)


def test_cyclic_faces_are_one_period_of_a_lattice(lab):
    """The two ends match, since a cyclic face is no interface."""
    photons, cell = lab.photons(6e4), LABELS.copy()
    cell[..., -1] = cell[..., 0] = cell[..., 0].clip(min=1)
    one = lab.run(lab.volume_file(speckled("crrcrr"), cell, "byte"), photons)
    three = lab.run(lab.volume_file(speckled("crrcrr"), np.tile(cell, 3), "byte"), photons)
    folded = three.volume[0].reshape(3, 5, 6, 3, 7).sum(3)
    assert_same_shares(shares(three, folded), shares(one), photons, lab.slack)


def test_padding_with_label_0_is_the_outside(lab):
    padded = speckled("______")
    padded["Optode"]["Source"]["Pos"] = [5.3, 4.6, 2.2]
    photons = lab.photons(6e4)
    plain = lab.run(lab.volume_file(speckled("______"), LABELS, "byte"), photons)
    got = lab.run(lab.volume_file(padded, np.pad(LABELS, 2), "byte"), photons)
    assert not got.energy["escaped_faces"].any()
    inner = got.volume[..., 2:-2, 2:-2, 2:-2]
    assert_same_shares(profiles(inner), profiles(plain.volume), photons, lab.slack)


def test_only_the_ratio_of_the_indices_bends_light(lab):
    photons = lab.photons(6e4)
    in_air = lab.volume_file(speckled("rrrrrr"), LABELS, "byte")
    in_water = lab.volume_file(speckled("rrrrrr", end=3e-10 * 1.33), LABELS, "byte")
    in_water["Domain"]["Media"] = [[*row[:3], row[3] * 1.33] for row in in_air["Domain"]["Media"]]
    assert_same_shares(*(shares(lab.run(each, photons)) for each in (in_air, in_water)), photons)


@pytest.mark.parametrize("degrees", [0, 45, 80, 88])
def test_an_inner_interface_reflects_and_refracts(lab, degrees):
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    light = source([1.2, 1.7, 1.5], [0.8 * sine, 0.6 * sine, cosine])
    keys = {"BCFlags": "ccacca000001", "SaveDataMask": "DV", "shapes": [{"ZLayers": [[3, 4, 2]]}]}
    pair = scene([3, 3, 4], [[0, 0, 1, 1.2], [0, 0, 1, 1.8]], light, **keys)
    output = lab.run(pair, lab.photons(1e5))
    r, inside = fresnel(cosine, 1.5)
    assert_share(output.share("escaped_faces")[[2, 5]], [r, 1 - r], output.photons, lab.slack)
    assert output["detected/direction"][:, 2] == pytest.approx(inside, rel=1e-5 + lab.slack)
    straight = lab.run(pair, 100, "-b", 0)
    assert straight.detected["count"] == 100
    assert straight["detected/direction"][:, 2] == pytest.approx(cosine, rel=1e-5 + lab.slack)
