"""Measures how far fp16 follows fp32: PYTHONPATH=test python3 -m physics.reach [--runtime cuda].

Each row gives fp16's relative error in per cent, with its standard error over the seeds: in the
absorbed fraction, in the count at a ring detector around the beam, and in the worst of the depth
layers that hold over 0.1 %.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from physics.lab import BINARY, Lab, Target
from physics.scenes import C, scene, source

DEPTH_BANDS = 8


def half_space(mus, g):
    """Tissue with mua = 0.1 mus (1 - g) and 8 transport lengths deep, in voxels of 1 mm."""
    length = 1 / (mus * (1 - g))
    layers = max(2, round(8 * length))
    width = max(2, round(24 * length))
    centre = [width // 2, width // 2, 0]  # a voxel's corner, where fp16 is coarsest
    rings = [{"Pos": centre, "R": -length / 2}, {"Pos": centre, "R": 3 * length}]
    keys = {"end": 40 * length * 1.37 / C, "detectors": rings, "SaveDataMask": "D"}
    medium = [0.1 / length, mus, g, 1.37]
    return scene([width, width, layers], [medium], source(centre), MaxDetPhoton=1, **keys)


def thin_slab(mus, g):
    """One transport length: affordable where that is a thousand scatterings or voxels."""
    layers = max(2, round(1 / (mus * (1 - g))))
    keys = {"end": 8 * layers * 1.37 / C, "BCFlags": "ccrccr000001", "SaveDataMask": "D"}
    medium = [0.5 / layers, mus, g, 1.37]
    return scene([64, 64, layers], [medium], source([1, 1, 0]), MaxDetPhoton=1, **keys)


# Up to the limits of fp16, each with its photon count. In a half-space a photon scatters about
# 15 / (1 - g) times.
MEDIA = [
    *((half_space, mus, 0, 2e6) for mus in (1, 50)),
    *((half_space, mus, 0.9, 5e5) for mus in (10, 500)),
    (half_space, 2, -0.9, 2e6),
    *((thin_slab, mus, 0, 2e5) for mus in (0.01, 0.001)),
    (thin_slab, 10, 0.99, 4e5),
    (thin_slab, 10, 0.998, 1e5),
]


def figures(output):
    layers = output.volume[0, 0].sum((1, 2))
    bands = [band.sum() for band in np.array_split(layers, min(DEPTH_BANDS, len(layers)))]
    return [output.absorbed, output.detected["count"], *bands]


def compare_medium(labs, inputs, photons, seeds):
    full, half = (
        np.array([figures(lab.run(inputs, photons // seeds, "-E", 1 + s)) for s in range(seeds)])
        for lab in labs
    )
    mean = full.mean(0)
    counted = np.flatnonzero(mean[2:] > 1e-3 * mean[2:].sum()) + 2
    errors = 100 * (half - full) / np.where(mean > 0, mean, np.nan)
    bias = errors.mean(0)
    noise = errors.std(0, ddof=1) / np.sqrt(seeds) if seeds > 1 else np.full_like(bias, np.nan)
    worst = counted[np.argmax(np.abs(bias[counted]))]
    return "".join(f"{bias[i]:+9.2f} +-{noise[i]:5.2f}" for i in (0, 1, worst))


def compare_beams(lab, length):
    """The largest drift in voxels, and error of a layer in per cent, over 24 clear beams."""
    rng = np.random.default_rng(1)
    drift = layer_error = 0
    for sine in np.geomspace(1e-4, 0.9, 24):
        azimuth = rng.uniform(0, 2 * np.pi)
        direction = np.array([sine * np.cos(azimuth), sine * np.sin(azimuth), np.sqrt(1 - sine**2)])
        layers = round(length * direction[2])
        keys = {"end": 1e-3, "BCFlags": "ccacca000001", "SaveDataMask": "DX"}
        light = source([7.3, 8.6, 0], direction)
        output = lab.run(scene([16, 16, layers], [[5 / length, 0, 1, 1]], light, **keys), 1)
        exact_exit = light["Pos"] + direction * layers / direction[2]
        miss = (output["detected/position"][0] - exact_exit + 8) % 16 - 8
        exact = -np.diff(np.exp(-5 / length * np.arange(layers + 1) / direction[2])) * length / 5
        drift = max(drift, np.linalg.norm(miss))
        layer_error = max(layer_error, np.abs(output.volume[0, 0].sum((1, 2)) / exact - 1).max())
    return f"drift {drift:.3f} voxels, layer {100 * layer_error:.2f} %"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="cpu")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the photon counts")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--beams", type=int, nargs="*", default=[100, 1000, 10000], help="lengths")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def mcxcl(*words):
            command = [BINARY, *map(str, words)]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)

        labs = [Lab(Target(args.runtime, bits), mcxcl, Path(folder)) for bits in ("fp32", "fp16")]
        print(f"{'':12}{'mus':>7}{'g':>8}{'absorbed':>17}{'detected':>17}{'layer':>17}")
        for body, mus, g, photons in MEDIA:
            row = compare_medium(labs, body(mus, g), int(photons * args.scale), args.seeds)
            print(f"{body.__name__:12}{mus:7g}{g:8g}{row}", flush=True)
        for length in args.beams:
            print(f"clear beams of {length} voxels: {compare_beams(labs[1], length)}", flush=True)


if __name__ == "__main__":
    main()
