"""Curved and tilted bodies, as shapes, as labels and as meshes."""

import numpy as np

from physics.scenes import LAMBERTIAN, scene, source

TISSUE = [0.02, 1, 0, 1.4]


def in_air(size, media, light, *shapes, **keys):
    """Shapes in label 0, with true surfaces and Fresnel's loss on entry."""
    inputs = scene(size, media, light, shapes=shapes, **({"DoSpecular": True} | keys))
    inputs["Shapes"][0]["Grid"]["Tag"] = 0
    inputs["Domain"]["Surfaces"] = "smooth"
    return inputs


def sphere(centre, radius, tag=1):
    return {"Sphere": {"Tag": tag, "O": list(map(float, centre)), "R": radius}}


def centres(size):
    """[z, y, x, axis]"""
    return np.stack(np.indices(size[::-1])[::-1], -1) + 0.5


def unit_ball(levels):
    """[triangle, vertex, axis]: an octahedron whose faces are quartered again and again."""
    signs = np.stack(np.indices((2, 2, 2)), -1).reshape(8, 1, 3) * 2.0 - 1
    triangles = signs * np.eye(3)
    for _ in range(levels):
        a, b, c = triangles.swapaxes(0, 1)
        quarters = [a, a + b, a + c], [b, b + c, a + b], [c, a + c, b + c], [a + b, b + c, a + c]
        triangles = np.concatenate([np.stack(quarter, 1) for quarter in quarters])
        triangles /= np.linalg.norm(triangles, axis=-1, keepdims=True)
    return triangles


def binary_stl(triangles):
    records = np.zeros(len(triangles), "(3,)<f4, (3,3)<f4, <u2")
    records["f1"] = triangles
    return b"solid, yet binary".ljust(80) + np.uint32(len(records)).tobytes() + records.tobytes()


def ball(lab, form, radius=15, shift=(0, 0, 0)):
    """7.5 mm in radius, under a beam of 0.9 of that, with a detector of 3 mm on the far side."""
    size = [2 * radius + 6] * 3
    centre = np.array(size) / 2 + shift
    beam = source([*centre[:2], 0.5], kind="disk", Param1=[0.9 * radius])
    far = {"Pos": [*centre[:2], centre[2] + radius], "R": 0.4 * radius}
    shape = sphere(centre, radius)
    if form == "mesh":
        (lab.folder / "ball.stl").write_bytes(binary_stl(unit_ball(5)))
        shape = {"Mesh": {"File": "ball.stl", "Tag": 1, "Scale": radius, "Offset": list(centre)}}
    inputs = in_air(size, [TISSUE], beam, shape, voxel=7.5 / radius, end=2e-8, detectors=[far])
    if form == "labels":
        inside = np.linalg.norm(centres(size) - centre, axis=-1) <= radius
        return lab.volume_file(inputs, inside.astype(np.uint8), "byte")
    return inputs


def half_space(lab, form, normal, aperture=0, azimuths=8):
    """A beam along the normal, and a ring of detectors 15 mm from it."""
    size, middle = [80] * 3, np.full(3, 40.0)
    normal = np.array(normal) / np.linalg.norm(normal)
    first = np.cross(normal, [1, 0.3, 0])
    first /= np.linalg.norm(first)
    angles = 2 * np.pi * np.arange(azimuths)[:, None] / azimuths
    ring = middle + 15 * (np.cos(angles) * first + np.sin(angles) * np.cross(normal, first))
    fibres = [{"Pos": list(at), "R": 3, "Dir": list(normal), "NA": aperture} for at in ring]
    plane = {"UpperSpace": {"Tag": 1, "Coef": [*normal, normal @ middle]}}
    light = source(middle - 3 * normal, normal)
    inputs = in_air(size, [TISSUE], light, plane, detectors=fibres, end=2e-9)
    if form == "labels":
        inside = (centres(size) - middle) @ normal > 1e-6
        return lab.volume_file(inputs, inside.astype(np.uint8), "byte")
    return inputs


def light_from_all_sides(side):
    """Lambertian light from each wall of a cube."""
    axes, walls = np.eye(3), [(axis, far) for axis in range(3) for far in (0, 1)]
    return {
        "Type": "planar",
        "Pos": [list(axes[axis] * far * side) for axis, far in walls],
        "Dir": [[*axes[axis] * (1 - 2 * far), LAMBERTIAN] for axis, far in walls],
        "Param1": [list(axes[axis - 1] * side) for axis, _ in walls],
        "Param2": [list(axes[axis - 2] * side) for axis, _ in walls],
    }
