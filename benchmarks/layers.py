#!/usr/bin/env python3
"""MCML's three layers as Domain.Layers, beside the same in a grid of voxels 40 mm wide."""

import argparse
from typing import Any

import turbid

MEDIA = [[0, 0, 1, 1], [0.1, 10, 0.9, 1.37], [0.1, 1, 0, 1.37], [0.2, 1, 0.7, 1.37]]
DEPTHS = [(0, 1), (1, 2), (2, 4)]  # mm


def problem(voxel: float, width: int, as_layers: bool) -> dict[str, Any]:
    domain = {"OriginType": 1, "LengthUnit": voxel, "Media": MEDIA}
    domain["Dim"] = size = [width, width, round(4 / voxel)]
    beam = {"Pos": [width / 2 + 0.25, width / 2 + 0.25, 0], "Dir": [0, 0, 1]}
    document = {"Session": {"DoMismatch": True}, "Domain": domain, "Optode": {"Source": beam}}
    rows = [(top, bottom, tag) for tag, (top, bottom) in enumerate(DEPTHS, 1)]
    if as_layers:
        domain["Layers"] = [{"Thickness": bottom - top, "Tag": tag} for top, bottom, tag in rows]
        return document
    slabs = [[round(top / voxel) + 1, round(bottom / voxel), tag] for top, bottom, tag in rows]
    return document | {"Shapes": [{"Grid": {"Tag": 1, "Size": size}}, {"ZLayers": slabs}]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photons", type=float, default=1e8)
    parser.add_argument("--runtime", default="auto")
    options = parser.parse_args()
    print("| Photons/ms at a voxel of | Wide grid | Layers, 1 x 1 x N | Layers, wide tally |")
    print("|---|---|---|---|")
    for voxel in (1, 0.2, 0.1):
        wide, speeds = round(40 / voxel), []
        for width, as_layers in (wide, False), (1, True), (wide, True):
            body = turbid.Simulation(
                problem(voxel, width, as_layers), nphoton=options.photons, runtime=options.runtime
            )
            speeds.append(max(options.photons / body.run().attrs["transport_ms"] for _ in range(3)))
        print(f"| {voxel} mm | {' | '.join(f'{speed:.4g}' for speed in speeds)} |", flush=True)


if __name__ == "__main__":
    main()
