#!/usr/bin/env python3
"""Many cases in one run: a look-up table beside one large run, and a spectrum beside a loop.

The peers, pmcx and pmcxcl, run in processes of their own if they are installed. They are timed at a
few of the wavelengths, after a first call that is not counted.
"""

import argparse
import ctypes
import importlib
import importlib.util
import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import turbid

AIR = [0, 0, 1, 1]
SKIN = [
    AIR,
    {"Melanin": 0.02, "Water": 0.2, "musp": {"a": 6.7, "b": 1.2}, "g": 0.8, "n": 1.4},
    {
        "Blood": 0.01,
        "Saturation": 0.7,
        "Water": 0.65,
        "musp": {"a": 4.4, "b": 1.4},
        "g": 0.8,
        "n": 1.4,
    },
    {
        "Blood": 0.005,
        "Saturation": 0.7,
        "Fat": 0.7,
        "musp": {"a": 1.8, "b": 0.7},
        "g": 0.8,
        "n": 1.4,
    },
]
VOXEL, THICKNESSES, WIDTH = 0.1, (0.1, 1.9, 3), 200  # mm, mm, voxels
PEER_CALLS = 5


def layers(runtime: str) -> dict[str, Any]:
    stack = [{"Thickness": mm, "Tag": tag} for tag, mm in enumerate(THICKNESSES, 1)]
    return {
        "Session": {"RNGSeed": 1, "Runtime": runtime, "DoSaveVolume": False},
        "Domain": {"OriginType": 1, "LengthUnit": VOXEL, "Layers": stack, "Media": SKIN},
        "Optode": {"Source": {"Pos": [0, 0, 0], "Dir": [0, 0, 1]}},
    }


def voxels() -> dict[str, Any]:
    """The same skin in pmcx's words, with a detector 1 mm from the beam."""
    labels = np.repeat([1, 2, 3], np.round(np.array(THICKNESSES) / VOXEL).astype(int))
    return {
        "vol": np.tile(labels.astype(np.uint8), (WIDTH, WIDTH, 1)),
        "unitinmm": VOXEL,
        "issrcfrom0": 1,
        "srcpos": [WIDTH / 2, WIDTH / 2, 0],
        "srcdir": [0, 0, 1],
        "detpos": [[WIDTH / 2 + 10, WIDTH / 2, 0, 3]],
        "tstart": 0,
        "tend": 5e-9,
        "tstep": 5e-9,
        "isreflect": 1,
        "issave2pt": 0,
        "seed": 1,
    }


def timed(call: Callable[[], turbid.Result]) -> tuple[float, turbid.Result]:
    """The second call, as the first compiles the kernel."""
    call()
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def look_up_table(runtime: str, cases: int, photons: int) -> None:
    """The table's cases lie around the large run's, so that a photon takes about as long."""
    body = turbid.Simulation(layers(runtime), nphoton=1, **{"lambda": 600})
    centre = body.run()["media"].values
    media = np.tile(centre, (cases, 1, 1))
    media[:, 1:, :2] *= np.random.default_rng(1).uniform(0.5, 1.5, (cases, 3, 2))
    print(
        "| Layered skin | Whole call, s | Photons/ms | In the transport alone |\n|---|---|---|---|"
    )
    for name, call in {
        "One large run": lambda: body.run(nphoton=cases * photons),
        f"{cases} cases": lambda: turbid.sweep(body, media=media, nphoton=photons),
    }.items():
        wall, result = timed(call)
        rates = cases * photons / np.array([1000 * wall, result.attrs["transport_ms"]])
        print(f"| {name} | {wall:.3f} | {rates[0]:.4g} | {rates[1]:.4g} |", flush=True)


def time_peer(package: str, photons: int, media: list[Any]) -> None:
    # pmcxcl exports a C++ library of its own, which would break PoCL's compiler.
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    peer, config, walls = importlib.import_module("_" + package), voxels(), []
    for prop in media[0], *media:
        start = time.perf_counter()
        peer.run(config | {"nphoton": photons, "prop": prop})
        walls.append(time.perf_counter() - start)
    print(f"\nmean call: {np.mean(walls[1:])}", flush=True)


def spectrum(runtime: str, count: int, photons: int, peers: list[str]) -> None:
    keys: dict[str, Any] = {"wavelengths": np.linspace(450, 1000, count), "nphoton": photons}
    print(f"\n| {count} wavelengths of {photons} photons | s |\n|---|---|")
    wall, _ = timed(lambda: turbid.simulate(layers(runtime), detpos=[[10, 0, 0, 3]], **keys))
    print(f"| Turbid, layers | {wall:.3f} |", flush=True)
    wall, result = timed(lambda: turbid.simulate(voxels(), prop=SKIN, runtime=runtime, **keys))
    print(f"| Turbid, voxels | {wall:.3f} |", flush=True)
    sample = result["media"].values[
        ((np.arange(PEER_CALLS) + 0.5) * count / PEER_CALLS).astype(int)
    ]
    for package in (name for name in peers if importlib.util.find_spec("_" + name)):
        job = json.dumps([package, photons, sample.tolist()])
        done = subprocess.run(
            [sys.executable, __file__, "--as-peer", job],
            capture_output=True,
            text=True,
            check=False,
        )
        _, found, rest = done.stdout.rpartition("mean call: ")
        cell = (
            f"{count * float(rest.split()[0]):.3f}" if found else f"failed: {done.stderr[-200:]!r}"
        )
        print(f"| A loop over {package}, voxels | {cell} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--wavelengths", type=int, default=100)
    parser.add_argument("--photons", type=float, default=1e5, help="in each case")
    parser.add_argument("--peers", nargs="*", default=["pmcx", "pmcxcl"])
    parser.add_argument("--as-peer", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        time_peer(*options.as_peer)
        return
    look_up_table(options.runtime, options.cases, int(options.photons))
    spectrum(options.runtime, options.wavelengths, int(options.photons), options.peers)


if __name__ == "__main__":
    main()
