"""Small inputs, and the statistics that judge their results."""

import numpy as np

LIGHT_SPEED = 299792458000.0  # mm/s
SIGMAS = 4.5  # a right answer fails once in 150,000 comparisons


def scene(size, media, source, *, shapes=(), detectors=(), voxel=1, end=5e-9, gates=1, **session):
    """Media are [mua, mus, g, n] from label 1, which fills the grid before the shapes."""
    return {
        "Session": {"Photons": 20000, "RNGSeed": 20260101, **session},
        "Forward": {"T0": 0, "T1": end, "Dt": end / gates},
        "Domain": {
            "OriginType": 1,
            "Surfaces": "voxel",
            "LengthUnit": voxel,
            "Media": [[0, 0, 1, 1], *media],
        },
        "Shapes": [{"Grid": {"Size": list(size), "Tag": 1}}, *shapes],
        "Optode": {"Source": {"Dir": [0, 0, 1], **source}, "Detector": list(detectors)},
    }


def with_volume(document, path, records, media_format):
    """Replaces the shapes by a file of records [z, y, x, ...]."""
    records.tofile(path)
    del document["Shapes"]
    size = list(records.shape[2::-1])
    document["Domain"].update(VolumeFile=str(path), Dim=size, MediaFormat=media_format)
    return document


def two_layers(**session):
    """Unequal edges, indices and detectors, so that no swap or lost factor goes unseen."""
    return scene(
        (14, 11, 8),
        [[0.05, 3, 0.5, 1.37], [0.1, 2, 0.2, 1.5]],
        {"Pos": [4.5, 5.5, 0]},
        shapes=[{"ZLayers": [3, 8, 2]}],
        detectors=[
            {"Pos": [9.5, 5.5, 0], "R": 2.5, "Dir": [0, 0, 1]},
            {"Pos": [4, 2, 0], "R": 1.5, "Dir": [0, 0, 1]},
        ],
        voxel=0.5,
        end=2e-10,
        gates=4,
        **session,
    )


def suspension(radius, mus, size=(4, 4, 4), stokes=(1, 0, 0, 0), nmed=1, **session):
    """Spheres of index 1.59 at 632.8 nm. A Media row with g = 1 sets mus, whatever the density."""
    source = {"Pos": [size[0] / 2, size[1] / 2, 0], "WaveLength": 632.8, "IQUV": list(stokes)}
    document = scene(size, [[0, mus, 1, nmed]], source, end=1e-7, **session)
    document["Domain"]["MieScatter"] = [[0, radius, 0, 1.59, nmed]]
    return document


def centres(size):
    """Of the voxels, as [z, y, x, (x, y, z)]."""
    return np.moveaxis(np.indices(size[::-1])[::-1], 0, -1) + 0.5


def split_voxels(distance, normal, lower, upper):
    """svmc records for a surface, from each centre's signed distance to it and its unit normal."""
    normal = np.broadcast_to(normal, (*distance.shape, 3))
    reach = np.abs(normal).sum(axis=-1) / 2  # of a voxel's corners along the normal
    cut = np.abs(distance) < reach
    # Where the diagonal towards the farthest corner meets the plane: always inside the voxel.
    point = 0.5 - np.sign(normal) * (distance / reach)[..., None] / 2
    records = np.zeros((*distance.shape, 8), np.uint8)
    records[..., 0] = np.where(cut | (distance < 0), lower, upper)
    records[cut, 1] = upper
    records[cut, 2:5] = np.rint(255 * point[cut])
    records[cut, 5:8] = np.rint(255 * (normal[cut] + 1) / 2)
    return records


def split_ball(size, centre, radius, outside, inside):
    inwards = np.array(centre) - centres(size)
    length = np.linalg.norm(inwards, axis=-1)
    return split_voxels(radius - length, inwards / length[..., None], outside, inside)


def assert_mean(samples, expected, *, finest, slack=0.0):
    """Student's test at SIGMAS, which must be sharp enough to see an error of `finest`."""
    freedom = len(samples) - 1
    # The quantile of t that is as rare as SIGMAS, within 1 % from 10 degrees of freedom.
    quantile = np.sqrt(freedom * np.expm1(SIGMAS**2 * (freedom - 1.5) / (freedom - 1) ** 2))
    margin = quantile * np.std(samples, ddof=1) / len(samples) ** 0.5
    print(f"mean {np.mean(samples):.6g}, expected {expected:.6g}, margin {margin:.2g}")
    assert margin < finest
    assert abs(np.mean(samples) - expected) <= margin + slack


def assert_share(count, total, expected):
    assert abs(count / total - expected) <= SIGMAS * (expected * (1 - expected) / total) ** 0.5
