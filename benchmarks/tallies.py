#!/usr/bin/env python3
"""What each entry of Session.Tallies, and Session.Derivatives, adds to a run without a volume."""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

import turbid

Document = dict[str, Any]

RADIUS = {"Type": "reflectance", "Radius": 20}
OF_PAIRS = [
    "moments",
    {"Type": "frequency", "Frequencies": [1e8, 2e8]},
    {"Type": "correlation", "Delays": [1e-7 * 2**i for i in range(16)], "Brownian": 1e-6},
]
LAYERS: Document = {
    "Domain": {
        "OriginType": 1,
        "Layers": [{"Thickness": mm, "Tag": tag} for tag, mm in enumerate([1, 1, 2], 1)],
        "Media": [[0, 0, 1, 1], [0.1, 10, 0.9, 1.37], [0.1, 1, 0, 1.37], [0.2, 1, 0.7, 1.37]],
    },
    "Optode": {"Source": {"Pos": [0, 0, 0], "Dir": [0, 0, 1]}, "Detector": [[3, 0, 0, 0.5]]},
}
CUBE: Document = {
    "Forward": {"T1": 5e-9},
    "Domain": {"OriginType": 1, "Media": [[0, 0, 1, 1], [0.005, 1, 0.01, 1.37]]},
    "Shapes": [{"Grid": {"Tag": 1, "Size": [60, 60, 60]}}],
    "Optode": {"Source": {"Pos": [29, 29, 0], "Dir": [0, 0, 1]}, "Detector": [[29, 39, 0, 1]]},
}


def settings(source: Document) -> dict[str, Document]:
    """The fibre lies 3 voxels along the beam, and looks back at the source."""
    way = source["Dir"][:3]
    tip = [place + 3 * step for place, step in zip(source["Pos"], way, strict=False)]
    fiber = {"Type": "fiber", "Pos": tip, "Dir": [-step for step in way], "Radius": 0.3}
    stripes = {"Type": "reflectance", "SpatialFrequencies": [0.02 * i for i in range(10)]}
    return {
        "Reflectance by radius": {"Tallies": [RADIUS]},
        "Ten spatial frequencies": {"Tallies": [stripes]},
        "Camera": {"Tallies": ["camera"]},
        "Fibre": {"Tallies": [fiber]},
        "Absorption by label": {"Tallies": ["absorption"]},
        "Absorption by radius and depth": {
            "Tallies": [{"Type": "absorption", "Radius": 20, "Depth": 20}]
        },
        "Moments, 2 frequencies and 16 delays": {"Tallies": OF_PAIRS},
        "Derivatives of the readings": {"Derivatives": True},
        "Reflectance by radius, with derivatives": {"Tallies": [RADIUS], "Derivatives": True},
    }


def speed(body: turbid.Simulation, photons: float, session: Document, repeats: int) -> float:
    """In photons/ms. The time of the transport leaves out compiling."""
    runs = (body.run({"Session": session}, nphoton=photons) for _ in range(repeats))
    return float(max(photons / run.attrs["transport_ms"] for run in runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atlases", type=Path, help="a folder with colin27.json")
    parser.add_argument("--bodies", default="layers,cube,colin27")
    parser.add_argument("--ms", type=float, default=150, help="of a plain run (default: 150)")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--runtime", default="auto")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "detector")  # the atlas has some off its surface
    documents = {"layers": LAYERS, "cube": CUBE}
    if options.atlases:
        documents["colin27"] = json.loads((options.atlases / "colin27.json").read_text())
    print("| Body | Tally | Photons/ms | Added time |")
    print("|---|---|---|---|")
    for name in filter(documents.__contains__, options.bodies.split(",")):
        session = {"Photons": 1, "RNGSeed": 1, "DoSaveVolume": False, "MaxDetPhoton": 0}
        document: Document = documents[name] | {"Session": session}
        document["Optode"]["Source"]["WaveLength"] = 785
        body = turbid.Simulation(document, runtime=options.runtime)
        photons = 1e3
        for _ in range(3):
            photons = round(options.ms * speed(body, photons, {}, 1))
        plain = speed(body, photons, {}, options.repeats)
        print(f"| {name} | None | {plain:.4g} | |", flush=True)
        for tally, changes in settings(body.input["Optode"]["Source"]).items():
            found = speed(body, photons, changes, options.repeats)
            print(f"| {name} | {tally} | {found:.4g} | {plain / found - 1:.0%} |", flush=True)


if __name__ == "__main__":
    main()
