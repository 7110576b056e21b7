"""A beam in a clear absorber: every voxel and gate has an exact value and no noise."""

import numpy as np
import pytest

from physics.judge import assert_share, assert_within
from physics.scenes import C, absorber_fluence, scene, source

PHOTONS = 100
FOR_EVER = np.array([0, 1e9])


def column(mua, length=10, n=1.0, start=0, **keys):
    light = source([1.5, 1.5, start])
    return scene([3, 3, length], [[mua, 0, 1, n]], light, DoMismatch=False, **keys)


def on_axis(output):
    """[gate, z] of a beam through the middle of a column, which must be all the light."""
    beam = output.volume[0, :, :, 1, 1]
    assert np.count_nonzero(output.volume) == np.count_nonzero(beam)
    return beam


def assert_gated(lab, got, expected):
    """A gate edge may also be misplaced by float32's rounding of the distance travelled."""
    assert_within(got, expected, lab.exact * expected + (lab.slack + 2e-5) * expected.sum(0))


@pytest.mark.parametrize("voxel", [1, 0.1])
@pytest.mark.parametrize("mua", [0, 1e-12, 1e-7, 1e-4, 0.01, 0.1, 1])
def test_beer_lambert(lab, mua, voxel):
    output = lab.run(column(mua, voxel=voxel), PHOTONS)
    expected = absorber_fluence(mua, np.arange(11) * voxel, FOR_EVER, voxel)
    # A deposit is rounded to a whole unit of the tally: 2^-22 of a typical one, or 0.05 % at worst.
    assert_within(
        on_axis(output), expected, np.minimum(2**-22 / voxel**2, 5e-4 * expected) + 1e-5 * expected
    )
    assert output.share("escaped_faces")[5] == pytest.approx(np.exp(-10 * voxel * mua), rel=1e-5)
    assert output.absorbed == pytest.approx(-np.expm1(-10 * voxel * mua), rel=1e-3, abs=1e-13)


@pytest.mark.parametrize("kind", ["f", "e"])
@pytest.mark.parametrize("mua", [0.003, 0.05, 0.3, 1, 5, 13.8])
def test_beer_lambert_down_to_1e_12_of_the_peak(lab, mua, kind):
    length = int(np.log(1e12) / mua) + 1
    output = lab.run(column(mua, length, end=1e-6, OutputType=kind), 7)
    expected = absorber_fluence(mua, np.arange(length + 1.0), FOR_EVER, 1)
    expected *= mua if kind == "e" else 1
    assert expected.min() < 1.001e-12 * np.exp(mua) * expected.max()
    assert_within(on_axis(output), expected, lab.exact * expected)


@pytest.mark.parametrize("mua", [1e-7, 1e-12])
def test_faint_absorption_is_not_lost(lab, mua):
    output = lab.run(column(mua, OutputType="e"), PHOTONS)
    assert_within(on_axis(output), mua, lab.exact * mua)


@pytest.mark.parametrize("mua", [30, 1e3, 1e6])
def test_black_medium(lab, mua):
    output = lab.run(column(mua), PHOTONS)
    assert on_axis(output)[0, 0] == pytest.approx(1 / mua, rel=lab.exact)
    assert output.absorbed == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("sign", [1, -1])
def test_every_axis_and_sense(lab, axis, sign):
    size, position = np.full(3, 3), np.full(3, 1.5)
    size[axis], position[axis] = 12, 0 if sign > 0 else 12
    light = source(position, sign * np.eye(3)[axis])
    output = lab.run(scene(size.tolist(), [[0.2, 0, 1, 1]], light), PHOTONS)
    beam = np.moveaxis(output.volume[0, 0], 2 - axis, 0)[::sign, 1, 1]
    expected = absorber_fluence(0.2, np.arange(13.0), FOR_EVER, 1)[0]
    assert_within(beam, expected, 1e-5 * expected)
    faces = np.exp(-2.4) * np.eye(6)[axis + 3 * (sign > 0)]
    assert_within(output.share("escaped_faces"), faces, 1e-5 * faces)


@pytest.mark.parametrize("direction", [(0.36, -0.48, 0.8), (-0.9, 0.1, 0.3), (1e-3, 0, 1)])
def test_tilted_beam_deposits_its_chord_in_each_voxel(lab, direction):
    start, direction = np.array([14.3, 17.6, 0.25]), direction / np.linalg.norm(direction)
    output = lab.run(scene([24, 24, 24], [[0.05, 0, 1, 1]], source(start, direction)), PHOTONS)
    moving = direction != 0
    crossings = (np.arange(25)[:, None] - start[moving]) / direction[moving]
    planes = np.unique(np.append(crossings.clip(0, crossings.max(0).min()), 0))
    voxels = np.floor(start + np.outer(planes[1:] + planes[:-1], direction) / 2).astype(int)
    expected = np.zeros((24, 24, 24))
    np.add.at(expected, tuple(voxels.T[::-1]), absorber_fluence(0.05, planes, FOR_EVER, 1)[0])
    if lab.half:  # held to the sum of each layer
        assert_within(output.volume[0, 0].sum((1, 2)), expected.sum((1, 2)), 0.01 * expected.max())
    else:
        assert_within(output.volume[0, 0], expected, 1e-4 * expected.max())


@pytest.mark.parametrize("gates", [1, 3, 7, 200])
@pytest.mark.parametrize("mua", [0, 0.4])
def test_deposits_are_split_at_gate_edges(lab, mua, gates):
    reach = 8.3  # mm: time ends inside a voxel
    end = reach * 1.37 / C
    output = lab.run(column(mua, 20, 1.37, voxel=0.5, end=end, gates=gates), PHOTONS)
    expected = absorber_fluence(mua, np.arange(21) / 2, np.linspace(0, reach, gates + 1), 0.5)
    assert_gated(lab, on_axis(output), expected)
    assert output.share("out_of_time") == pytest.approx(np.exp(-mua * reach), rel=1e-4)


def test_nothing_is_deposited_before_the_first_gate(lab):
    late = column(0.1, BCFlags="______000001") | {
        "Forward": {"T0": 2.4 / C, "T1": 14.4 / C, "Dt": 3 / C}
    }
    expected = absorber_fluence(0.1, np.arange(11.0), 2.4 + 3 * np.arange(5), 1)
    assert_gated(lab, on_axis(lab.run(late, PHOTONS)), expected)
    late["Forward"] = {"T0": 20 / C, "T1": 30 / C, "Dt": 5 / C}
    output = lab.run(late, PHOTONS)
    assert not output.volume.any()
    assert output.detected["count"] == PHOTONS
    assert not output["readings/time_of_flight"].any()


@pytest.mark.parametrize("void_time", [0, 1])
@pytest.mark.parametrize("padding", [0, 4])
def test_flight_before_entry_is_timed_at_the_speed_of_light(lab, void_time, padding):
    shapes = [{"ZLayers": [[1, padding, 0]]}] if padding else []
    keys = {"voxel": 0.5, "end": 16 / C, "gates": 8, "shapes": shapes, "BCFlags": "______000001"}
    beam = column(0.1, 10 + padding, 1.5, start=padding - 7.3, **keys)
    output = lab.run(beam, PHOTONS, "--voidtime", void_time)
    flight = 7.3 * 0.5 * void_time
    expected = absorber_fluence(0.1, np.arange(11) / 2, (2 * np.arange(9) - flight) / 1.5, 0.5)
    assert_gated(lab, on_axis(output)[:, padding:], expected)
    assert_within(output["detected/time"] * C, flight + 5 * 1.5, 1e-4)
    assert_within(output["detected/path"], 5, 1e-4)


def test_output_types_and_raw_values(lab):
    mua, voxel, end = 0.3, 0.25, 2e-9
    beam = column(mua, voxel=voxel, end=end)
    beam["Optode"]["Source"]["Weight"] = 3
    fluence = absorber_fluence(mua, np.arange(11) * voxel, FOR_EVER, voxel)
    entering = np.exp(-mua * voxel * np.arange(10))
    raw_path = fluence * voxel**2
    for kind, normalised, raw in [
        ("f", fluence, raw_path),
        ("x", fluence / end, raw_path),
        ("e", fluence * mua * voxel**3, fluence * mua * voxel**3),
        ("l", entering, entering),
    ]:
        assert_within(on_axis(lab.run(beam, PHOTONS, "-O", kind)) / normalised, 1, 1e-5)
        assert_within(on_axis(lab.run(beam, PHOTONS, "-O", kind, "-U", 0)) / raw, 300, 3e-3)


@pytest.mark.parametrize("labels", [14, 15, 16, 30, 31, 255, 256, 4094, 4095])
def test_a_label_for_every_layer(lab, labels):
    mua = np.random.default_rng(labels).uniform(0, 8 / labels, labels)
    order = np.random.default_rng(1).permutation(labels)
    layers = np.broadcast_to(order[:, None, None] + 1, (labels, 3, 3)).astype(np.uint16)
    beam = column(0, end=1e-7, OutputType="e", BCFlags="______000001")
    beam["Domain"]["Media"][1:] = [[value, 0, 1, 1] for value in mua]
    output = lab.run(lab.volume_file(beam, layers, "short"), 20)
    expected = -np.diff(np.exp(-np.cumsum([0, *mua[order]])))
    assert_within(on_axis(output)[0], expected, lab.exact * expected)
    assert output["detected/path"].shape == (20, labels)
    assert_within(output["detected/path"], 1, 1e-5)


@pytest.mark.fp32
def test_mixed_voxels_draw_their_label_at_each_step(lab):
    beam = column(0, OutputType="e")
    beam["Domain"]["Media"][1:] = [[0.05, 0, 1, 1], [1.2, 0, 1, 1]]
    chance = np.array([0, 32767, 8000, 16384, 30000, 1000, 16384, 16384, 0, 20000])
    voxels = np.zeros((10, 3, 3, 2), np.uint16)
    voxels[..., 0], voxels[..., 1] = 1 + (2 << 8), chance[:, None, None]
    output = lab.run(lab.volume_file(beam, voxels, "mixlabel"), lab.photons(2e5))
    passed = np.exp(-0.05) + chance / 32767 * (np.exp(-1.2) - np.exp(-0.05))
    assert_share(on_axis(output)[0], -np.diff(np.cumprod([1, *passed])), output.photons, lab.slack)


def test_a_cavity_of_label_0_ends_the_photon_and_records_it(lab):
    beam = column(0.1, end=12 / C, gates=4, shapes=[{"ZLayers": [[8, 8, 0]]}], OutputType="e")
    output = lab.run(beam, PHOTONS, "-X", 1)
    assert not on_axis(output)[:, 7:].any()
    assert output.share("escaped_inside") == pytest.approx(np.exp(-0.7), rel=1e-5)
    expected = np.zeros((4, 10, 3, 3))
    expected[2, 7, 1, 1] = np.exp(-0.7)
    assert_within(output["reflectance"][0], expected, 1e-5 * expected)


def test_each_medium_has_its_own_speed(lab):
    beam = column(0, end=20 / C, gates=10, shapes=[{"ZLayers": [[4, 6, 2]]}])
    beam["Domain"]["Media"][1:] = [[0, 0, 1, 1.2], [0, 0, 1, 2.5]]
    arrival = np.cumsum([0] + [1.2] * 3 + [2.5] * 3 + [1.2] * 4)
    travelled = np.interp(2 * np.arange(11), arrival, np.arange(11))
    expected = absorber_fluence(0, np.arange(11.0), travelled, 1)
    assert_gated(lab, on_axis(lab.run(beam, PHOTONS)), expected)
