"""Inputs for the tests. Media are [mua, mus, g, n] in 1/mm; positions are in voxels."""

import numpy as np

C = 299792458000.0  # mm/s
LAMBERTIAN, ISOTROPIC = "-_Inf_", "_NaN_"
EVERY_FACE = "111111"
TISSUES = [[0.02, 1.2, 0.6, 1.37], [0.06, 3.0, 0.9, 1.5], [0.004, 0.3, -0.2, 1.33]]


def source(position, direction=(0, 0, 1), kind="pencil", **keys):
    return {"Type": kind, "Pos": list(position), "Dir": list(direction), **keys}


def scene(size, media, light, *, end=5e-9, gates=1, voxel=1, shapes=(), detectors=(), **session):
    """A box of label 1 in air, which light enters whole. Further keywords are Session keys."""
    return {
        "Session": {"RNGSeed": 20011, "OutputType": "f", "DoSpecular": False, **session},
        "Forward": {"T0": 0, "T1": end, "Dt": end / gates},
        "Domain": {
            "Dim": list(size),
            "OriginType": 1,
            "Surfaces": "voxel",
            "LengthUnit": voxel,
            "Media": [[0, 0, 1, 1], *media],
        },
        "Optode": {"Source": light, "Detector": list(detectors)},
        "Shapes": [{"Grid": {"Tag": 1, "Size": list(size)}}, *shapes],
    }


def phantom(light=None, **keys):
    """Three tissues of different indices, without any symmetry, and three detectors."""
    defaults = {
        "end": 6e-10,
        "shapes": [{"ZLayers": [[7, 8, 3]]}, {"Sphere": {"Tag": 2, "O": [11, 7, 3], "R": 2.8}}],
        "detectors": [
            {"Pos": [12, 7, 0], "R": 2},
            {"Pos": [5, 4, 0], "R": 2.5},
            {"Pos": [9, 7, 10], "R": 4},
        ],
    }
    light = light or source([7.3, 7.6, 0], [0.36, -0.48, 0.8])
    return scene([18, 14, 10], TISSUES, light, **(defaults | keys))


def absorber_fluence(mua, planes, travelled, voxel):
    """[gate, voxel] along a beam. Both the planes and the gate edges are distances in mm."""
    near = np.maximum(planes[None, :-1], travelled[:-1, None])
    length = (np.minimum(planes[None, 1:], travelled[1:, None]) - near).clip(min=0)
    path = -np.expm1(-mua * length) / mua if mua else length
    return np.exp(-mua * near) * path / voxel**3


def fresnel(cosine, n):
    """The reflectance for unpolarised light that comes from air, and the cosine inside."""
    inside = np.sqrt(1 - (1 - cosine**2) / n**2)
    s = (cosine - n * inside) / (cosine + n * inside)
    p = (n * cosine - inside) / (n * cosine + inside)
    return (s**2 + p**2) / 2, inside
