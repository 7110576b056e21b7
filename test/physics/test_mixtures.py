"""Seeded random mixtures of features, held to the identities that every input must obey."""

import numpy as np
import pytest

from physics.judge import assert_identical, assert_within
from physics.scenes import ISOTROPIC, LAMBERTIAN, C, scene

KINDS = ["pencil", "isotropic", "cone", "disk", "gaussian", "planar", "slit", "line", "fourier"]


def random_light(rng, size):
    count = rng.choice([1, 1, 3])
    directions = rng.normal(size=(count, 3)) * (size > 1)
    focus = [0, 0, 5.0, ISOTROPIC, LAMBERTIAN][rng.integers(5)]
    return {
        "Type": str(rng.choice(KINDS)),
        "Pos": [[*(rng.uniform(0.3, 0.7, 3) * size), rng.uniform(0.5, 2)] for _ in range(count)],
        "Dir": [[*direction, focus] for direction in directions],
        "Param1": [0.7, 0.2, 0, 0],
        "Param2": [0, 0.4, 0.1, 0],
        "ID": int(rng.choice([0, -1])) if count > 1 else 0,
    }


def random_faces(rng):
    axes = ["cc" if rng.random() < 0.25 else rng.choice(list("_arm"), 2) for _ in range(3)]
    digits = rng.choice(list("0001"), 6)
    return "".join([*(axis[0] for axis in axes), *(axis[1] for axis in axes), *digits])


def random_scene(lab, rng):
    size = rng.integers(4, 12, 3)
    if rng.random() < 0.2:
        size[rng.integers(3)] = 1
    voxel = float(rng.choice([0.05, 1, 3]))
    media = np.column_stack(
        [
            rng.choice([0, 0.01, 0.1, 0.5], 4) / voxel,
            rng.choice([0, 0.2, 1, 6], 4) / voxel,
            rng.choice([-0.5, 0, 0.9, 1], 4),
            rng.choice([1, 1.37, 1.37, 1.6], 4),
        ]
    )
    media[0, 0] = 0.05 / voxel
    keys = {
        "BCFlags": random_faces(rng),
        "MinEnergy": float(rng.choice([0, 0.2])),
        "SaveDataMask": "DSPMXVW",
        "OutputType": "e",
    }
    for switch in "DoMismatch", "DoSpecular", "DoSaveRef", "Uncertainty":
        keys[switch] = bool(rng.random() < 0.6)
    if rng.random() < 0.2:
        keys["GScatter"] = 3
    balls = [{"Pos": list(rng.uniform(0, 1, 3) * size), "R": 5} for _ in range(2)]
    light, gates = random_light(rng, size), int(rng.choice([1, 4, 30]))
    keys |= {"voxel": voxel, "end": 60 * voxel / C, "gates": gates, "detectors": balls}
    box = scene(size.tolist(), media.tolist(), light, **keys)
    if rng.random() < 0.2:
        box["Domain"]["InverseCDF"] = [-0.3, 0.5, 0.9]

    labels = rng.choice(5, size[::-1], p=[0.03, 0.67, 0.1, 0.1, 0.1]).astype(np.uint8)
    for position in light["Pos"]:
        labels[tuple(int(value) for value in position[2::-1])] = 1
    box["Session"]["DoSaveRef"] &= not labels.all()
    own = np.float32([[np.nan] * 4, *media])[labels]
    formats = [
        (labels, "byte"),
        (labels, "byte"),
        (own, "asgn_float"),
        (own[..., :2], "muamus_float"),
    ]
    return lab.volume_file(box, *formats[rng.integers(4)])


@pytest.mark.parametrize("seed", range(30))
def test_random_mixture(lab, seed):
    box = random_scene(lab, np.random.default_rng(seed))
    output = lab.run(box, 1500)
    assert output.volume.min() >= 0
    assert output.energy["cut_short"] == 0
    assert_identical(output, lab.run(box, 1500, "--threads", 3, "-g", 3))
    np.testing.assert_equal(output.energy, lab.run(box, 1500, "-S", 0, "-d", 0).energy)

    raw = lab.run(box, 1500, "-U", 0)
    assert raw.volume.sum() == pytest.approx(raw.energy["absorbed"], rel=2e-5)
    if "reflectance" in raw.arrays:
        assert raw["reflectance"].sum() == pytest.approx(raw.energy["escaped_inside"], rel=2e-5)
    if "detected/path" in raw.arrays and raw.detected["saved"]:
        optical = raw["detected/path"] @ raw["media"][1:, 3]
        late = raw["detected/time"] * C - optical  # by the flight before entry
        assert_within(late / raw.voxel, 10, 10 + 1e-3)
