"""Writes lens.bin: a ball of label 2 in label 1, as split voxels."""

import numpy as np

SIZE, CENTRE, RADIUS = (45, 45, 70), np.array([22.5, 22.5, 22.2]), 20

centres = np.moveaxis(np.indices(SIZE[::-1])[::-1], 0, -1) + 0.5  # [z, y, x, (x, y, z)]
length = np.linalg.norm(CENTRE - centres, axis=-1)
depth = RADIUS - length
normal = (CENTRE - centres) / length[..., None]  # it points to the upper label: the glass

reach = np.abs(normal).sum(axis=-1) / 2  # of a voxel's corners along the normal
cut = np.abs(depth) < reach
# The tangent plane meets one diagonal of a cut voxel at a point that is sure to lie inside it.
point = 0.5 - np.sign(normal) * (depth / reach)[..., None] / 2

records = np.zeros((*depth.shape, 8), np.uint8)
records[..., 0] = np.where(cut | (depth < 0), 1, 2)
records[cut, 1] = 2
records[cut, 2:5] = np.rint(255 * point[cut])
records[cut, 5:8] = np.rint(255 * (normal[cut] + 1) / 2)
records.tofile("lens.bin")
