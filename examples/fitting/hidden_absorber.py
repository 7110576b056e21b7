"""Finds an absorber inside a slab from the light that passes through, by gradient descent.

python3 hidden_absorber.py [STEPS] writes hidden_absorber.png. It needs PyTorch.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import torch

import turbid.torch

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 30
VOXEL = 2  # mm
BACKGROUND = 0.01  # 1/mm

# A slab of 36 x 36 x 12 mm. Half of the sources shine on each side, and both sides have detectors.
spots = [(x, y) for x in range(3, 16, 3) for y in range(3, 16, 3)]
sides = [(0, 1) if i % 2 else (6, -1) for i in range(len(spots))]
model = turbid.torch.Model(
    vol=np.ones((18, 18, 6), np.uint8),
    unitinmm=VOXEL,
    issrcfrom0=1,
    prop=[[0, 0, 1, 1], [BACKGROUND, 1, 0, 1.37]],
    srcpos=[[x, y, z] for (x, y), (z, _) in zip(spots, sides, strict=True)],
    srcdir=[[0, 0, way] for _, way in sides],
    srcid=-1,
    detpos=[[x, y, z, 1.4] for x, y in spots for z in (0, 6)],
    nphoton=5e5,
)
plain = torch.tensor(model.by_voxel([BACKGROUND]))
truth = plain.clone()
truth[10:13, 5:8, 2:4] = 0.05

# The "measurement" is the change that the absorber makes. It has photons of its own.
before, after = (model(mua, seed=1000).weight for mua in (plain, truth))
bright = before > 1e-3
measured = (after[bright] / before[bright]).log()
reference = model(plain).weight[bright]

mua = plain.clone().requires_grad_()
optimiser = torch.optim.SGD([mua], lr=0.0008, momentum=0.8)
losses = []
for step in range(steps):
    optimiser.zero_grad()
    loss = ((model(mua).weight[bright] / reference).log() - measured).square().sum()
    loss.backward()
    optimiser.step()
    with torch.no_grad():
        mua.clamp_(min=BACKGROUND)
    losses.append(loss.item())
    print(f"step {step + 1}: loss {losses[-1]:.4f}")

found = mua.detach().numpy()
peak = (np.array(np.unravel_index(found.argmax(), found.shape)) + 0.5) * VOXEL
print(f"The largest mua is {found.max():.3f} /mm, at {peak} mm.")
print("The absorber has 0.050 /mm, from [20 10 4] to [26 16 8] mm.")

figure, axes = plt.subplot_mosaic(
    "abe;cde", height_ratios=[3, 1], figsize=(9, 3.7), layout="constrained"
)
for (top, side), volume, title in ("ac", truth.numpy(), "Truth"), ("bd", found, "Recovered"):
    scale = {"vmin": BACKGROUND, "vmax": 0.05, "cmap": "magma"}
    axes[top].imshow(volume[:, :, 2].T, extent=(0, 36, 36, 0), **scale)
    image = axes[side].imshow(volume[:, 6].T, extent=(0, 36, 12, 0), **scale)
    axes[top].set(title=title, ylabel="y (mm), at z = 5")
    axes[side].set(xlabel="x (mm)", ylabel="z, at y = 13")
figure.colorbar(image, ax=[axes["b"], axes["d"]], label="μa (1/mm)")
axes["e"].semilogy(range(1, steps + 1), losses)
axes["e"].set(xlabel="step", title="Loss")
figure.savefig("hidden_absorber.png", dpi=90)
