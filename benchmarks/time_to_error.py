#!/usr/bin/env python3
"""The time to a given error, with importance sampling and without, beside the faster peer.

Times are those of whole calls on a warm context, planning included. See benchmarks/README.md.
"""

import argparse
import copy
import importlib.util
import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cases
import programs
import turbid

TARGET = 0.01
HEAD_DETECTORS = [(75, 77.19, 170.3), (75, 89, 171.6), (75, 97.67, 172.4), (75, 107, 173)]
Values = NDArray[np.float64]


@dataclass
class Outcome:
    """Seconds to the target, and the photons that a plain run needs for it."""

    split: float
    plain: float
    plain_photons: float
    note: str = ""


class Bench:
    def __init__(self, problem: cases.Problem, folder: Path, options: argparse.Namespace) -> None:
        self.options = options
        self.path = cases.write_input(problem, folder)
        self.simulation = turbid.Simulation(self.path, nphoton=1000, runtime=options.runtime)

    def runs(
        self, count: int, measure: Callable[[Any], Any], **session: Any
    ) -> tuple[float, Values]:
        """The mean time of a call, and what is measured of each seed. The first call compiles."""
        seconds, rows = 0.0, []
        for seed in range(count + 1):
            keys = session | {"RNGSeed": programs.FIRST_SEED + seed}
            if not seed and "TargetError" not in session:
                keys["Photons"] = 1000
            start = time.perf_counter()
            result = self.simulation.run({"Session": keys})
            if seed:
                seconds += time.perf_counter() - start
                rows.append(measure(result))
        return seconds / count, np.array(rows)

    def peer_speed(self) -> float:
        """Photons a second of the faster peer, which has a plain run's variance for each."""
        job = programs.Job("", self.path, int(self.options.plain_photons), 2, 300)
        peers = [name for name in self.options.peers if importlib.util.find_spec("_" + name)]
        speeds = [programs.run_package(job, name).speeds for name in peers]
        return 1e3 * max((max(each) for each in speeds if each), default=np.nan)


def relative_variance(rows: Values, mean: Values) -> Values:
    return np.asarray(rows.var(axis=0, ddof=1) / mean**2)


def readings(result: Any) -> Values:
    return np.array(result["readings/weight"][0])


def detectors(bench: Bench) -> Outcome:
    """A run that overshoots the target gets no credit for it; one that falls short is scaled up."""
    seeds, photons = bench.options.seeds, bench.options.plain_photons
    seconds, rows = bench.runs(seeds, readings, TargetError=TARGET, Photons=1e10)
    mean = rows.mean(axis=0)
    spread = relative_variance(rows, mean) ** 0.5
    split = seconds * max(1, (spread.max() / TARGET) ** 2)
    note = ", ".join(f"{m:.4g} ({100 * s:.2f} %)" for m, s in zip(mean, spread, strict=True))
    if not bench.options.plain_seeds:
        return Outcome(split, np.nan, np.nan, note)
    seconds, rows = bench.runs(bench.options.plain_seeds, readings, Photons=photons)
    factor = relative_variance(rows, mean).max() / TARGET**2
    return Outcome(split, seconds * factor, photons * factor, note)


def gates(bench: Bench) -> Outcome:
    """Plain runs hardly ever see the earliest gate, so their spread cannot be measured. A branch
    of weight w and gain g adds w^2 / g to the second moment of a plain photon's weight instead."""

    def curve_and_moment(result: Any) -> Values:
        photons = result.attrs["photons"]
        weight = result["detected/weight"].astype(float)
        gate = (result["detected/time"] / result.attrs["gate_width"]).astype(int)
        curve = result["readings/time_of_flight"][0, 0]
        moment = np.bincount(gate, weight**2 / result["detected/launch_weight"], len(curve))
        return np.array([curve, moment[: len(curve)] / photons])

    count = bench.options.plain_photons
    seconds, rows = bench.runs(
        bench.options.seeds, curve_and_moment, Importance="detectors", Photons=count
    )
    curve, moment = rows.mean(axis=0)
    wanted = curve > 1e-3 * curve.max()
    variance = relative_variance(rows[:, 0, wanted], curve[wanted])
    needed = (moment[wanted] / curve[wanted] ** 2).max() / TARGET**2
    plain_seconds, _ = bench.runs(2, readings, Photons=count)
    note = f"{wanted.sum()} gates"
    return Outcome(
        seconds * variance.max() / TARGET**2, plain_seconds * needed / count, needed, note
    )


def faintest_decade(bench: Bench, decades: int) -> Outcome:
    """By the mean relative variance of the decade's voxels. They are chosen by the median over
    seeds, since one heavy photon can lift the mean of a far fainter voxel into the decade."""

    def fluence(result: Any) -> Any:
        return np.array(result["fluence"][0, 0])

    seeds, photons = max(bench.options.seeds // 4, 4), 5 * bench.options.plain_photons
    split_seconds, split = bench.runs(
        seeds, fluence, Importance="volume", TargetPeakShare=10.0**-decades, Photons=photons / 12
    )
    plain_seconds, plain = bench.runs(seeds, fluence, Photons=photons)
    mean = split.mean(axis=0, dtype=float)
    level = np.median(split, axis=0) / mean.max() * 10.0**decades
    wanted = (level >= 1) & (level < 10)
    factors = [
        relative_variance(rows[:, wanted].astype(float), mean[wanted]).mean() / TARGET**2
        for rows in (split, plain)
    ]
    ratio = split[:, wanted].sum(dtype=float) / plain[:, wanted].sum(dtype=float)
    note = f"{wanted.sum()} voxels, whose sum is {ratio:.4f} of the plain one"
    return Outcome(
        split_seconds * factors[0], plain_seconds * factors[1], photons * factors[1], note
    )


def with_detectors(problem: cases.Problem, places: list[Any]) -> cases.Problem:
    document = copy.deepcopy(problem[0])
    document["Session"].update(DoSaveVolume=not places, DoPartialPath=bool(places))
    document["Optode"]["Detector"] = [{"Pos": list(place), "R": 1} for place in places]
    return document, problem[1]


def dense_cube() -> cases.Problem:
    document = cases.describe([[0, 0, 1, 1], [0.02, 10, 0.9, 1.37]], {"Pos": [10.5, 30.5, 0]})
    places = [(x, 30.5, 0) for x in (20.5, 30.5, 40.5, 50.5)]
    return with_detectors((document, np.ones((60, 60, 60), np.uint8)), places)


def head(atlases: Path, places: list[Any], gate_count: int = 0) -> cases.Problem:
    return with_detectors(cases.atlas(atlases / "colin27.json", gate_count), places)


WORK: dict[str, tuple[Callable[[Path], cases.Problem], Callable[[Bench], Outcome]]] = {
    "head": (lambda atlases: head(atlases, HEAD_DETECTORS), detectors),
    "cube": (lambda _: dense_cube(), detectors),
    "six_decades": (lambda atlases: head(atlases, []), lambda bench: faintest_decade(bench, 6)),
    "eight_decades": (lambda atlases: head(atlases, []), lambda bench: faintest_decade(bench, 8)),
    "gates": (lambda atlases: head(atlases, HEAD_DETECTORS[2:3], 50), gates),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atlases", type=Path, default=Path(), help="the folder of colin27.json")
    parser.add_argument("--cases", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--peers", nargs="*", default=["pmcx", "pmcxcl"])
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--plain-seeds", type=int, default=64)
    parser.add_argument("--plain-photons", type=float, default=1e7, help="in each plain run")
    parser.add_argument("--save", type=Path, help="a JSON file for the measurements")
    options = parser.parse_args()

    print("| Case | Importance, s | Plain, s | Peer, s | Over plain | Over the peer | |")
    print("|---|---|---|---|---|---|---|")
    saved = {}
    for name in options.cases:
        make, measure = WORK[name]
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(make(options.atlases), Path(folder), options)
            outcome = measure(bench)
            peer = outcome.plain_photons / bench.peer_speed()
        cells = [outcome.split, outcome.plain, peer]
        cells += [outcome.plain / outcome.split, peer / outcome.split]
        print(f"| {name} | {' | '.join(f'{c:.4g}' for c in cells)} | {outcome.note} |", flush=True)
        saved[name] = vars(outcome) | {"peer": peer}
        if options.save:
            options.save.write_text(json.dumps(saved, indent=1))


if __name__ == "__main__":
    main()
