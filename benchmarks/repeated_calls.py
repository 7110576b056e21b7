"""Times many short calls from Python, as fNIRS tools make them: one an optode and a wavelength.

    python3 benchmarks/repeated_calls.py [--calls 100] [--photons 1e6] [PACKAGE ...]

Each package runs in a process of its own. Every call moves the source and changes the medium.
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
        "total": sum(seconds),
        "first": seconds[0],
        "median": statistics.median(seconds),
        # The first tenth of the calls lets the allocators settle.
        "growth": memory[-1] - memory[calls // 10],
        "light": statistics.mean(light),
    }


def measure_apart(name: str, options: argparse.Namespace) -> dict[str, Any] | str:
    """The figures, or why there are none."""
    if importlib.util.find_spec(name) is None:
        return "skipped: not installed"
    with tempfile.NamedTemporaryFile("r") as report:
        words = [name, f"--calls={options.calls}", f"--photons={options.photons}"]
        command = [sys.executable, __file__, *words, f"--report={report.name}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            return "failed: " + (done.stderr.strip() or str(done.returncode)).splitlines()[-1]
        return dict(json.load(report))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("packages", nargs="*", default=PACKAGES, metavar="PACKAGE")
    parser.add_argument("--calls", type=int, default=100)
    parser.add_argument("--photons", type=float, default=1e6)
    parser.add_argument("--report", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.calls < 1:
        parser.error("--calls must be at least 1")
    if options.report:
        figures = measure(options.packages[0], options.calls, int(options.photons))
        options.report.write_text(json.dumps(figures))
        return 0

    rows = {name: measure_apart(name, options) for name in options.packages}
    ours = rows.get("turbid")
    print(f"{options.calls} calls of {options.photons:g} photons\n")
    print(
        "| Package | Total s | Over turbid's | First ms | Median ms | Growth MB | Summed fluence |"
    )
    print("|---" * 7 + "|")
    for name, row in rows.items():
        if isinstance(row, str):
            print(f"| {name} | {row} |")
            continue
        ratio = f"{row['total'] / ours['total']:.1f}" if isinstance(ours, dict) else ""
        print(
            f"| {name} {row['version']} | {row['total']:.2f} | {ratio} | {1e3 * row['first']:.0f} "
            f"| {1e3 * row['median']:.1f} | {row['growth']:.1f} | {row['light']:.3f} |"
        )
    return 1 if isinstance(ours, str) else 0


if __name__ == "__main__":
    sys.exit(main())
