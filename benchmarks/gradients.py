"""The time of a backward pass over that of its forward pass, in turbid.torch and turbid.jax.

It needs neither framework, whose own share is a copy of the arrays.
"""

import argparse
import statistics
import time
from typing import Any

import numpy as np

from turbid._gradients import Differentiable

CUBE = {
    "vol": np.ones((60, 60, 60), np.uint8) + (np.arange(60) >= 10),
    "prop": [[0, 0, 1, 1], [0.005, 1, 0.01, 1.37], [0.01, 1.5, 0.01, 1.37]],
    "srcpos": [30, 30, 0],
    "srcdir": [0, 0, 1],
    "issrcfrom0": 1,
    "tstart": 0,
    "tend": 5e-9,
    "tstep": 5e-10,
}
RING = [[30 + x, 30 + y, 0, 1] for x, y in ((15, 0), (-15, 0), (0, 15), (0, -15))]
# Each with the share of --photons that it runs.
SCENES: dict[str, tuple[float, dict[str, Any]]] = {
    "few detected": (1, {"detpos": RING}),
    "most detected": (0.25, {"bc": "______111111"}),
    "importance": (0.02, {"detpos": RING, "importance": "detectors"}),
}


def measure(model: Differentiable, by_voxel: bool, with_mus: bool, repeats: int) -> str:
    mua, mus = (model.by_voxel(own) if by_voxel else own for own in (model.mua, model.mus))
    random = np.random.default_rng(1)
    factors = random.normal(size=model._curves[:2]), random.normal(size=model._curves)
    rows = []
    for _ in range(repeats + 1):  # the first compiles
        marks = [time.perf_counter()]
        model._forward(mua, mus, None, False, False)
        marks.append(time.perf_counter())
        run = model._forward(mua, mus, None, True, with_mus)
        marks.append(time.perf_counter())
        run.backward(*factors)
        rows.append(1e3 * np.diff([*marks, time.perf_counter()]))
    plain, forward, backward = map(statistics.median, zip(*rows[1:], strict=True))
    detected = len(run.column("weight"))
    return f"{detected} | {plain:.0f} | {forward:.0f} | {backward:.0f} | {backward / forward:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--photons", type=float, default=1e7)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Scene | By | Detected | No gradient (ms) | Forward (ms) | Backward (ms) | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for name, (share, scene) in SCENES.items():
        model = Differentiable(
            CUBE | scene, nphoton=share * options.photons, runtime=options.runtime
        )
        for by, by_voxel, with_mus in (
            ("label", False, True),
            ("voxel, mua", True, False),
            ("voxel, mua and mus", True, True),
        ):
            figures = measure(model, by_voxel, with_mus, options.repeats)
            print(f"| {name} | {by} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
