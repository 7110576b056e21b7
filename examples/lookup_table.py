"""A table of a slab's reflectance and transmittance, and its use to find mua and musp."""

import numpy as np

import turbid

SLAB = {
    "layers": [{"Thickness": 2, "Tag": 1}],
    "srcpos": [0, 0, 0],
    "srcdir": [0, 0, 1],
    "issrcfrom0": 1,
    "issave2pt": 0,
    "nphoton": 10_000,
    "seed": 1,
}
AIR = [0, 0, 1, 1]

grid = [(mua, musp) for mua in np.geomspace(0.01, 0.16, 9) for musp in np.geomspace(0.5, 2, 9)]
table = turbid.sweep(SLAB, media=[[AIR, [mua, musp, 0, 1.4]] for mua, musp in grid]).balance

sample = turbid.simulate(SLAB, prop=[AIR, [0.04, 1.4, 0, 1.4]], seed=2).attrs
misfit = sum(
    (table[name] - sample[name]) ** 2 for name in ("incident_reflected", "incident_transmitted")
)
print("mua {:.3f} / mm, musp {:.2f} / mm".format(*grid[misfit.values.argmin()]))
