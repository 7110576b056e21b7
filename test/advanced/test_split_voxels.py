"""Oblique planes against ray optics and equilibrium."""

import numpy as np
import pytest

from advanced.scenes import (
    assert_mean,
    assert_share,
    centres,
    scene,
    split_ball,
    split_voxels,
    with_volume,
)

# The format holds this normal exactly.
NORMAL = np.array([115, -41, 255]) / np.linalg.norm([115, -41, 255])


def tilted_plane(tmp_path, media, lower, upper, start, direction):
    size, middle = (9, 9, 9), np.full(3, 4.5)
    records = split_voxels((centres(size) - middle) @ NORMAL, NORMAL, lower, upper)
    records[records[..., 1] > 0, 5:] = [185, 107, 255]
    source = {"Pos": [4.5, 4.5, start], "Dir": [0, 0, direction]}
    document = scene(size, media, source, BCFlags="aaaaaa111111", SaveDataMask="DPXV")
    return with_volume(document, tmp_path / "plane.bin", records, "svmc")


def fresnel(direction, n1, n2):
    """The reflected and the refracted ray, and the reflected share."""
    normal = NORMAL * np.sign(direction @ NORMAL)
    near = direction @ normal
    far = np.sqrt(max(0, 1 - (n1 / n2) ** 2 * (1 - near**2)))
    s, p = (
        (n1 * near - n2 * far) / (n1 * near + n2 * far),
        (n2 * near - n1 * far) / (n2 * near + n1 * far),
    )
    refracted = n1 / n2 * (direction - near * normal) + far * normal
    return direction - 2 * near * normal, refracted, (s * s + p * p) / 2


@pytest.mark.parametrize(("n1", "n2"), [(1, 1.5), (1.5, 1), (2.5, 1)])
@pytest.mark.parametrize("way", [1, -1])
def test_a_tilted_plane_obeys_snell_and_fresnel(simulate, tmp_path, runtime, n1, n2, way):
    media = [[0, 0, 1, n1], [0, 0, 1, n2]][::way]
    document = tilted_plane(tmp_path, media, 1, 2, 4.5 - 4 * way, way)
    result = simulate(document, "--runtime", runtime)
    reflected, refracted, share = fresnel(np.array([0, 0, way]), n1, n2)

    direction = result["detected/direction"]
    before, behind = result["detected/path"].T[::way]
    crossed = behind > 0
    assert len(crossed) == 20000
    assert_share(np.sum(~crossed), 20000, min(share, 1))
    assert np.allclose(direction[~crossed], reflected, atol=1e-5)
    assert np.allclose(direction[crossed], refracted, atol=1e-5)
    # A point is stored to 1/255 voxel.
    assert np.allclose(before[crossed], 4, atol=0.01)
    exit_point = 4.5 + behind[crossed, None] * refracted
    assert np.allclose(result["detected/position"][crossed], exit_point, atol=0.01)


def test_a_ball_absorbs_along_its_whole_chord(simulate, tmp_path):
    size, source = (14, 11, 8), {"Pos": [5.3, 4.4, 0.2]}
    document = scene(size, [[0, 0, 1, 1], [0.2, 0, 1, 1]], source)
    records = split_ball(size, [6, 5, 4], 3, 1, 2)
    result = simulate(with_volume(document, tmp_path / "ball.bin", records, "svmc"))
    chord = 2 * np.sqrt(3**2 - 0.7**2 - 0.6**2)
    # The planes are tangents, so the chord is a little longer than the ball's.
    assert result.attrs["absorbed_fraction"] == pytest.approx(1 - np.exp(-0.2 * chord), rel=0.01)


def test_label_0_beyond_the_plane_is_the_outside(simulate, tmp_path):
    document = tilted_plane(tmp_path, [[0.1, 0, 1, 1.5]], 0, 1, 8.5, -1)
    document["Optode"]["Detector"] = [{"Pos": [4.5, 4.5, 4.5], "R": 0.1}]
    result = simulate(document)
    _, refracted, share = fresnel(np.array([0, 0, -1]), 1.5, 1)
    seen = result["detected/detector"] == 1
    assert_share(seen.sum(), 20000, 1 - share)
    assert np.allclose(result["detected/direction"][seen], refracted, atol=1e-5)
    assert np.allclose(result["detected/weight"][seen], np.exp(-0.4), rtol=1e-3)


def test_reflectance_holds_the_light_that_leaves_by_the_plane(simulate, tmp_path):
    result = simulate(tilted_plane(tmp_path, [[0.1, 0, 1, 1.5]], 0, 1, 8.5, -1), "-X", 1, "-O", "e")
    escaped = result.energy["escaped_inside"] / result.energy["launched"]
    assert escaped > 0.5
    assert result.whole("reflectance").sum() == pytest.approx(escaped, rel=1e-3)


def test_a_ball_lens_focuses_where_plain_voxels_do_not(simulate, tmp_path):
    radius, beam, n = 20, 6, 1.5
    size, centre = (44, 44, 52), np.array([22, 22, 22])  # the last face is the paraxial focus

    def rays(records, media_format):
        source = {"Type": "disk", "Pos": [22, 22, 0.5], "Param1": [beam]}
        document = scene(size, [[0, 0, 1, 1], [0, 0, 1, n]], source, BCFlags="aaaaaa000001")
        with_volume(document, tmp_path / "lens.bin", records, media_format)
        result = simulate(document, "-w", "DPXV", "-S", 0)
        straight = result["detected/path"][:, 1] < 2.1 * radius  # reflected nowhere
        direction = result["detected/direction"][straight].astype(float)
        return result["detected/position"][straight, :2] - 22, direction[:, :2] / direction[:, 2:]

    def waist(offset, slope):
        """Where the rays are closest to the axis, from the ball's centre."""
        return 30 - np.sum(offset * slope) / np.sum(slope**2)

    height = beam * np.sqrt((np.arange(1000) + 0.5) / 1000)
    turn = 2 * (np.arcsin(height / radius) - np.arcsin(height / radius / n))
    ideal = (height / np.sin(turn) - 30) * np.tan(turn), -np.tan(turn)

    offset, slope = rays(split_ball(size, centre, radius, 1, 2), "svmc")
    print(f"focus {waist(offset, slope):.2f}, ray optics {waist(*ideal):.2f}")
    assert len(offset) > 0.9 * 20000
    # A flat facet passes its rays in parallel, so the focus is as wide as a voxel.
    assert np.median(np.linalg.norm(offset, axis=1)) < 0.5
    assert waist(offset, slope) == pytest.approx(waist(*ideal), rel=0.02)

    inside = np.linalg.norm(centres(size) - centre, axis=-1) < radius
    offset, slope = rays((1 + inside).astype(np.uint8), "byte")
    assert np.median(np.linalg.norm(offset, axis=1)) > 0.6 * beam


@pytest.mark.slow
def test_light_in_equilibrium_fills_each_side_as_n_squared(simulate, tmp_path):
    """In a lossless mirror box. Any leak through a plane, or between two, would shift the share."""
    size, radius, n = (10, 10, 10), 4, 1.4
    records = split_ball(size, [5.1, 4.9, 5.05], radius, 1, 2)
    fine = np.random.default_rng(1).random((4000, 3))
    cut = records[records[..., 1] > 0].astype(float)
    above = np.einsum("vpk,vk->vp", fine - cut[:, None, 2:5] / 255, cut[:, 5:] * 2 / 255 - 1) > 0
    ball = np.sum(records[..., 0] == 2) + above.mean(axis=1).sum()

    # Only the ball absorbs, and so weakly that the light stays even.
    media, end = [[0, 0.5, 0, 1], [1e-8, 0.5, 0, n]], 1e-8
    source = {"Type": "isotropic", "Pos": [5.3, 5.2, 1.5]}
    document = scene(size, media, source, end=end, gates=10, BCFlags="mmmmmm", Photons=50)
    with_volume(document, tmp_path / "ball.bin", records, "svmc")
    samples = []
    for seed in range(1, 17):
        absorbed, fluence = (simulate(document, "-O", kind, "-E", seed) for kind in "ef")
        assert absorbed.energy["cut_short"] == 0
        path_in_ball = absorbed.whole("absorption")[0, 1:].sum() / 1e-8
        samples.append(path_in_ball / fluence.whole("fluence")[0, 1:].sum())
    expected = n**2 * ball / (n**2 * ball + 1000 - ball)
    assert_mean(samples, expected, finest=0.015)
