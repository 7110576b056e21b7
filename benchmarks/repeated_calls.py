"""Times many short calls from Python, as fNIRS tools make them: one an optode and a wavelength.

    python3 benchmarks/repeated_calls.py [--calls 100] [--peer-calls N] [--photons 1e6] [PACKAGE...]
    python3 benchmarks/repeated_calls.py --kept INPUT|SIDE... [--photons 1e5] [--runtime cuda]

Each package runs in a process of its own. Every call moves the source and changes the medium.

With --kept, the calls are those of one turbid.Simulation, which keeps its volume on the device, and
they give only the detectors' readings. A scene is an input file, or a cube of SIDE voxels a side.
"""

import argparse
import ctypes
import importlib
import importlib.metadata
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

PACKAGES = ["turbid", "pmcxcl", "pmcx"]
# Without an installed turbid, take this checkout's.
sys.path.append(str(Path(__file__).resolve().parents[1] / "utils"))


def configuration(call: int, photons: int) -> dict[str, Any]:
    optode, wavelength = divmod(call, 2)
    return {
        "nphoton": photons,
        "vol": np.ones((60, 60, 60), dtype=np.uint8),
        "prop": [[0, 0, 1, 1], [0.005 + 0.002 * wavelength, 1 - 0.1 * wavelength, 0.01, 1.37]],
        "srcpos": [15 + 3 * (optode % 10), 20 + 4 * (optode // 10 % 5), 0],
        "srcdir": [0, 0, 1],
        "tstart": 0,
        "tend": 5e-9,
        "tstep": 5e-9,
        "unitinmm": 1,
        "issrcfrom0": 1,
        "isnormalized": 1,
        "outputtype": "fluence",
        "issavedet": 0,
    }


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(name: str, calls: int, photons: int) -> dict[str, Any]:
    if name != "turbid":
        # The peers' wheels carry a C++ library that breaks PoCL's compiler if it is loaded first.
        ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    package = importlib.import_module(name)
    seconds, memory, light = [], [], []
    for call in range(calls):
        cfg = configuration(call, photons)
        start = time.perf_counter()
        flux = package.run(cfg)["flux"]
        seconds.append(time.perf_counter() - start)
        light.append(float(flux.sum(dtype=float)))
        memory.append(resident_mb())
    return {
        "version": package.version() if name == "turbid" else importlib.metadata.version(name),
        "calls": calls,
        "total": sum(seconds),
        "first": seconds[0],
        "median": statistics.median(seconds),
        # The first tenth of the calls lets the allocators settle.
        "growth": memory[-1] - memory[calls // 10],
        # Of the first call alone, so that it does not depend on how many there were.
        "light": light[0],
    }


def kept_scene(scene: str) -> tuple[Any, dict[str, Any]]:
    """A cube's optodes lie as far from its corner whatever its size, so the photons cost alike."""
    if not scene.isdigit():
        return scene, {}
    volume = np.ones((int(scene),) * 3, dtype=np.uint8, order="F")
    media = [[0, 0, 1, 1], [0.1, 1, 0.01, 1.37]]
    window = {"tend": 4e-10, "tstep": 4e-10}
    optodes = {"srcpos": [12, 15, 0], "detpos": [[18, 15, 0, 2]], "issavedet": 1}
    return configuration(0, 1) | optodes, {"vol": volume, "prop": media} | window


def measure_kept(scene: str, calls: int, settings: dict[str, Any]) -> str:
    """A row of the table. The last call is checked against a fresh run."""
    import turbid

    cfg, keywords = kept_scene(scene)
    keywords |= settings | {"issave2pt": 0}
    start = time.perf_counter()
    simulation = turbid.Simulation(cfg, **keywords)
    result = simulation.run()
    first = time.perf_counter() - start
    media, source = np.array(result["media"]), simulation.input["Optode"]["Source"]
    position = np.array(source["Pos"], dtype=float)
    # The resolved position counts from 0, and the input's own may count from 1.
    probe = simulation.replace(srcpos=position).input["Optode"]["Source"]["Pos"]
    position += position - probe
    seconds, transport = [], []
    for call in range(calls):
        changes = {
            "prop": media * [1 + 0.01 * (call % 7), 1 - 0.01 * (call % 5), 1, 1],
            "srcpos": position + np.eye(position.shape[-1])[0] * 0.1 * (call % 3),
            "seed": call + 1,
        }
        start = time.perf_counter()
        result = simulation.run(changes)
        weights = result["readings/weight"].values if "readings/weight" in result else None
        seconds.append(time.perf_counter() - start)
        transport.append(result.attrs["transport_ms"])
    start = time.perf_counter()
    fresh = turbid.simulate(cfg, **keywords | changes)
    fresh_seconds = time.perf_counter() - start
    same = fresh.energy["absorbed"] == result.energy["absorbed"] and (
        weights is None or np.array_equal(weights, fresh["readings/weight"])
    )
    return (
        f"| {Path(scene).stem} | {' x '.join(map(str, simulation.labels.shape[::-1]))} "
        f"| {result.devices['name'].values[0]} | {1e3 * first:.0f} "
        f"| {1e3 * statistics.median(seconds):.2f} | {statistics.median(transport):.2f} "
        f"| {1e3 * fresh_seconds:.1f} | {'yes' if same else 'NO'} |"
    )


def print_kept(options: argparse.Namespace) -> None:
    heads = ["Scene", "Voxels", "Device", "First ms", "Median ms", "Of it, transport"]
    heads += ["Fresh call ms", "Same bits"]
    print(f"{options.calls} calls of {options.photons:g} photons on a kept volume\n")
    print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|", flush=True)
    settings = {"nphoton": options.photons, "runtime": options.runtime}
    for scene in options.kept:
        print(measure_kept(scene, options.calls, settings), flush=True)


def measure_apart(name: str, calls: int, photons: float) -> dict[str, Any] | str:
    """The figures, or why there are none."""
    if importlib.util.find_spec(name) is None:
        return "skipped: not installed"
    with tempfile.NamedTemporaryFile("r") as report:
        words = [name, f"--calls={calls}", f"--photons={photons}"]
        command = [sys.executable, __file__, *words, f"--report={report.name}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            return "failed: " + (done.stderr.strip() or str(done.returncode)).splitlines()[-1]
        return dict(json.load(report))


def line(name: str, row: dict[str, Any] | str, ours: dict[str, Any] | str | None) -> str:
    if isinstance(row, str):
        return f"| {name} | {row} |"
    ratios = ["", ""]
    if isinstance(ours, dict):
        ratios[1] = f"{row['median'] / ours['median']:.1f}"
        if row["calls"] == ours["calls"]:
            ratios[0] = f"{row['total'] / ours['total']:.1f}"
    return (
        f"| {name} {row['version']} | {row['calls']} | {row['total']:.2f} | {ratios[0]} "
        f"| {1e3 * row['first']:.0f} | {1e3 * row['median']:.1f} | {ratios[1]} "
        f"| {row['growth']:.1f} | {row['light']:.3f} |"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("packages", nargs="*", default=PACKAGES, metavar="PACKAGE")
    parser.add_argument("--calls", type=int, default=100)
    parser.add_argument("--peer-calls", type=int, help="for the other packages; --calls if absent")
    parser.add_argument("--photons", type=float, help="default: 1e6, or 1e5 with --kept")
    parser.add_argument("--kept", nargs="+", metavar="SCENE", help="input files, or sides of cubes")
    parser.add_argument("--runtime", help="with --kept: cuda, hip, opencl or cpu")
    parser.add_argument("--report", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    peer_calls = options.calls if options.peer_calls is None else options.peer_calls
    if min(options.calls, peer_calls) < 1:
        parser.error("--calls and --peer-calls must be at least 1")
    if options.photons is None:
        options.photons = 1e5 if options.kept else 1e6
    if options.kept:
        print_kept(options)
        return 0
    if options.report:
        figures = measure(options.packages[0], options.calls, int(options.photons))
        options.report.write_text(json.dumps(figures))
        return 0

    heads = ["Package", "Calls", "Total s", "Over turbid's", "First ms", "Median ms"]
    heads += ["Over turbid's", "Growth MB", "Summed fluence"]
    print(f"Calls of {options.photons:g} photons\n")
    print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|", flush=True)
    ours = None
    for name in sorted(options.packages, key=lambda name: name != "turbid"):
        calls = options.calls if name == "turbid" else peer_calls
        row = measure_apart(name, calls, options.photons)
        if name == "turbid":
            ours = row
        print(line(name, row, ours), flush=True)
    return 1 if isinstance(ours, str) else 0


if __name__ == "__main__":
    sys.exit(main())
