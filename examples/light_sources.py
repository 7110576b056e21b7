"""The absorbed power by depth under 10 mW from a fibre, from an LED, and from a glowing spot."""

import numpy as np

import turbid

tissue = turbid.Simulation(
    vol=np.ones((40, 40, 20), np.uint8),
    prop=[[0, 0, 1, 1], [0.05, 5, 0.8, 1.4]],
    unitinmm=0.5,
    issrcfrom0=1,
    srcpos=[20, 20, -4],
    srcdir=[0, 0, 1],
    srcpower=0.01,
    outputtype="energy",
    nphoton=1e5,
)
spot = np.zeros((40, 40, 20))
spot[19:21, 19:21, 9:11] = 1
sources = {
    "fiber": {"srcradius": 0.2, "srcna": 0.39},
    "led": {"srcsize": [1, 1], "srchalfangle": 60},
    "map": {"srcpattern": spot},
}
for kind, keys in sources.items():
    density = tissue.run(srctype=kind, **keys)["absorption"].squeeze()  # W/mm^3
    milliwatts = 1e3 * 0.5**3 * density.sum(["x", "y"]).coarsen(z=4).sum()
    print(f"{kind:5}", milliwatts.values.round(2), "mW in each 2 mm")
