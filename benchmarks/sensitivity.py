#!/usr/bin/env python3
"""The sensitivity matrix of a montage on the colin27 head. See benchmarks/README.md."""

import argparse
import copy
import importlib.util
import resource
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cases
import programs
import turbid

Values = NDArray[np.float64]
HEAD_CENTRE, HEAD_RADIUS = np.array([90, 105, 85]), 88
MAX_SEPARATION, RADIUS = 45, 1.5
BRAIN = (4, 5)
# The atlas's own media stand for the first wavelength. The second has its mua and mus scaled.
WAVELENGTHS = {760: (1, 1), 850: (1.15, 0.9)}


def on_scalp(labels: NDArray[Any], x: float, y: float) -> Values:
    """The point that lies so many mm along the scalp from the top of the head."""
    angle = np.hypot(x, y) / HEAD_RADIUS
    outward = np.append(np.sinc(angle / np.pi) * np.array([x, y]) / HEAD_RADIUS, np.cos(angle))
    ray = HEAD_CENTRE + np.arange(0, 130, 0.25)[:, None] * outward
    ray = ray[np.all((ray >= 0) & (ray < labels.shape), axis=1)]
    return np.asarray(ray[labels[tuple(ray.astype(int).T)] != 0][-1])


def montage(labels: NDArray[Any], optodes: int) -> dict[str, Any]:
    """Sources and detectors alternate on a grid of four rows."""
    gaps = ([30, 18, 14, 40, 14, 18, 30], [25, 40, 25]) if optodes == 16 else ([30] * 3,) * 2
    xs, ys = (np.cumsum([0, *each]) - sum(each) / 2 for each in gaps)
    probe: dict[str, Any] = {"Sources": [], "Detectors": [], "R": RADIUS}
    for i, x in enumerate(xs):
        for k, y in enumerate(ys):
            probe["Detectors" if (i + k) % 2 else "Sources"].append(on_scalp(labels, x, y))
    return probe


def tables(media: list[dict[str, float]]) -> dict[int, Any]:
    return {
        nm: [row | {"mua": row["mua"] * mua, "mus": row["mus"] * mus} for row in media]
        for nm, (mua, mus) in WAVELENGTHS.items()
    }


class Bench:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.options, self.folder = options, folder
        self.atlas = cases.atlas(options.atlas)
        domain = self.atlas[0]["Domain"]
        self.media = tables(domain["Media"])
        self.probe = montage(self.atlas[1], options.optodes)
        self.document = {
            "Session": {"RNGSeed": programs.FIRST_SEED, "Runtime": options.runtime},
            "Domain": {"Media": domain["Media"], "OriginType": 1},
            "Shapes": self.atlas[1],
        }

    def matrix(self, **keywords: Any) -> turbid.Sensitivity:
        return turbid.sensitivity(
            self.document, probe=self.probe, max_separation=MAX_SEPARATION, **keywords
        )

    def source_alone(self, source: int, detectors: Any, **keywords: Any) -> turbid.Simulation:
        probe = {
            "Sources": self.probe["Sources"][source - 1],
            "Detectors": [self.probe["Detectors"][number - 1] for number in detectors],
        }
        keys = {"Optode.Probe": self.probe | probe, "nphoton": 1000}
        return turbid.Simulation(self.document, **keys, **keywords)


def time_matrix(bench: Bench) -> turbid.Sensitivity:
    """The first call compiles the kernels. Each time includes smoothing the head's surface."""
    options = bench.options
    start = time.perf_counter()
    bench.matrix(nphoton=2000, srcid=1)
    print(f"first call, of one source and 2,000 photons: {time.perf_counter() - start:.2f} s")
    start = time.perf_counter()
    result = bench.matrix(media=bench.media, error=options.error, srcid=options.source)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    channels = result.channels
    separation, error = channels["separation"], channels["reading_error"] / channels["reading"]
    print(
        f"{channels.sizes['channel'] // len(WAVELENGTHS)} channels of {separation.min():.0f} to "
        f"{separation.max():.0f} mm at {len(WAVELENGTHS)} wavelengths, to {error.max():.2%}: "
        f"{seconds:.2f} s and {peak:.2f} GB of host memory at most"
    )
    print(
        f"  {result.attrs['photons']:.3g} photons; "
        f"transport {result.attrs['transport_ms']:.0f} ms, "
        f"kernels {result.devices['kernel_ms'].sum():.0f} ms, "
        f"compiling {result.devices['build_ms'].sum():.0f} ms"
    )
    matrix, labels = result.matrix(), result["labels"].values.ravel()
    sums = np.array([-matrix @ (labels == label) for label in channels["medium"].values]).T
    paths = channels["mean_path"].values
    worst = np.abs(sums[paths > 0.1] / paths[paths > 0.1] - 1).max()
    print(f"  {matrix.nnz:,} entries; a medium's sum is within {worst:.2%} of its mean path")
    start = time.perf_counter()
    result.save(bench.folder / "matrix.h5")
    size = (bench.folder / "matrix.h5").stat().st_size / 1e6
    print(f"  saving {size:.0f} MB: {time.perf_counter() - start:.2f} s", flush=True)
    return result


def plain_photons(bench: Bench, result: turbid.Sensitivity) -> float:
    """What plain photons would need for the same errors, one source and wavelength at a time.

    A branch of weight w and gain g adds w^2 / g to the second moment of a plain photon's weight.
    """
    channels, needed = result.channels, 0.0
    simulation = bench.source_alone(1, [1], issave2pt=0, importance="detectors")
    for source in np.unique(channels["source"]):
        for nm, table in bench.media.items():
            numbers = channels["detector"].values[result.rows(source, wavelength=nm)]
            probe = {
                "Sources": bench.probe["Sources"][source - 1],
                "Detectors": [bench.probe["Detectors"][number - 1] for number in numbers],
            }
            run = simulation.run({"Optode.Probe": probe}, prop=table, nphoton=2e4)
            weight = run["detected/weight"].values.astype(float)
            squares = weight**2 / run["detected/launch_weight"].values
            moments = np.bincount(run["detected/detector"], squares)[1:] / run.attrs["photons"]
            needed += (moments / run["readings/weight"].values[0] ** 2).max()
    return float(needed / bench.options.error**2)


def time_peer(bench: Bench, result: turbid.Sensitivity) -> None:
    """Only the peer's forward runs, without a volume, are counted: not its replays."""
    photons = plain_photons(bench, result)
    print(f"plain photons for the same errors: {photons:.3g}", flush=True)
    document, optode = copy.deepcopy(bench.atlas[0]), result.input["Optode"]
    document["Session"] |= {"DoSaveVolume": False, "DoPartialPath": True}
    document["Optode"] = {
        "Source": {"Pos": optode["Source"]["Pos"][0][:3], "Dir": optode["Source"]["Dir"][0]},
        "Detector": optode["Detector"],
    }
    path = cases.write_input((document, bench.atlas[1]), bench.folder)
    job = programs.Job("", path, int(bench.options.peer_photons), 2, 300)
    for name in filter(lambda name: importlib.util.find_spec("_" + name), bench.options.peers):
        row = programs.run_package(job, name)
        speed = max(row.speeds, default=np.nan)
        print(f"  {name}: {speed:.0f} photons/ms, so {photons / speed / 1e3:.0f} s {row.failure}")


def compare_methods(bench: Bench, result: turbid.Sensitivity) -> None:
    """Variance x time for one long channel, in the brain.

    The adjoint fields pay nothing for their normalisation, and serve all their optodes' channels.
    """
    channels, options = result.channels, bench.options
    row = int(np.abs(channels["separation"].values - 40).argmin())
    source, detector = int(channels["source"][row]), int(channels["detector"][row])
    ends = np.array([bench.probe["Sources"][source - 1], bench.probe["Detectors"][detector - 1]])
    corners = np.clip([ends.min(axis=0) - 25, ends.max(axis=0) + 25], 0, bench.atlas[1].shape)
    simulation = bench.source_alone(source, [detector], Region=corners.astype(int))
    pairs = channels.sizes["channel"] / len(WAVELENGTHS)
    optodes = len(set(channels["source"].values)) + len(set(channels["detector"].values))
    methods: dict[str, tuple[dict[str, Any], float]] = {
        "replay": ({"outputtype": "j", "importance": "detectors", "nphoton": 2e5}, pairs),
        "adjoint": ({"outputtype": "a", "nphoton": 1e7}, optodes / 2),
        "adjoint with importance": (
            {"outputtype": "a", "importance": "volume", "TargetPeakShare": 1e-6, "nphoton": 5e5},
            optodes / 2,
        ),
    }
    print(f"seconds for one wavelength, judged by a {channels['separation'][row]:.0f} mm channel:")
    print(
        "| Method | The brain's sum to 2 % | Its voxels to 10 % | The brain's share of the path |"
    )
    print("|---|---|---|---|")
    for name, (keys, runs) in methods.items():
        keys = keys | {"nphoton": keys["nphoton"] * options.effort, "maxdetphoton": 0}
        simulation.run(keys | {"nphoton": 1000})
        maps, shares, start = [], [], time.perf_counter()
        for seed in range(1, options.seeds + 1):
            run = simulation.run(keys, seed=seed)
            volume = np.abs(run["jacobian"].values[0, 0])
            maps.append(volume[np.isin(run["labels"].values, BRAIN)])
            shares.append(maps[-1].sum(dtype=float) / volume.sum(dtype=float))
        seconds = (time.perf_counter() - start) / options.seeds * runs
        values = np.array(maps, float)
        sums, mean, variance = values.sum(axis=1), values.mean(axis=0), values.var(axis=0, ddof=1)
        of_sum = sums.var(ddof=1) / sums.mean() ** 2 / 0.02**2
        of_voxels = variance.sum() / (mean**2 - variance / len(values)).sum() / 0.1**2
        cells = f"{seconds * of_sum:.3g} | {seconds * of_voxels:.3g} | {np.mean(shares):.4f}"
        print(f"| {name} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atlas", type=Path, default=Path("colin27.json"))
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--optodes", type=int, choices=[16, 8], default=16, help="of each kind")
    parser.add_argument("--error", type=float, default=0.02)
    parser.add_argument("--source", type=int, default=0, help="run only this one")
    parser.add_argument("--peers", nargs="*", default=[], help="pmcx or pmcxcl: time them too")
    parser.add_argument("--peer-photons", type=float, default=1e7)
    parser.add_argument("--methods", action="store_true", help="compare replay with the adjoint")
    parser.add_argument("--seeds", type=int, default=12, help="for that")
    parser.add_argument("--effort", type=float, default=1, help="a factor on its photons")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "no light reached")  # in the first call
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options)
        result = time_matrix(bench)
        if options.peers:
            time_peer(bench, result)
        if options.methods:
            compare_methods(bench, result)


if __name__ == "__main__":
    main()
