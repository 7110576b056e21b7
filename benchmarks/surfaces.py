#!/usr/bin/env python3
"""What true surfaces cost: scatterings a second with and without them, and the time to prepare."""

import argparse
import time
from pathlib import Path

import numpy as np

import turbid


def scatterings(result: turbid.Result) -> float:
    """Of one photon's weight. A cut voxel of label 0 counts as the first medium."""
    media, labels = np.array(result["media"]), np.array(result["labels"])
    per_absorption = np.divide(
        media[:, 1], media[:, 0], np.zeros(len(media)), where=media[:, 0] > 0
    )
    return float(
        (np.array(result["absorption"][0, 0]) * per_absorption[np.maximum(labels, 1)]).sum()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path, help="a labelled volume, such as colin27.json")
    parser.add_argument("--photons", type=float, default=3e7)
    parser.add_argument("--runtime", default="auto")
    options = parser.parse_args()
    print("| Surfaces | Reading and preparing, s | Photons/ms | Weighted scatterings/ms |")
    print("|---|---|---|---|")
    for surfaces in ("voxel", "smooth"):
        start = time.perf_counter()
        body = turbid.Simulation(
            options.input, surfaces=surfaces, runtime=options.runtime, nphoton=options.photons
        )
        seconds = time.perf_counter() - start
        each = scatterings(body.run(outputtype="energy", nphoton=options.photons / 10))
        speed = max(options.photons / body.run().attrs["transport_ms"] for _ in range(3))
        print(f"| {surfaces} | {seconds:.2f} | {speed:.4g} | {speed * each:.4g} |", flush=True)


if __name__ == "__main__":
    main()
