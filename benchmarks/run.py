#!/usr/bin/env python3
"""Times Turbid on each runtime and precision beside MCX, and checks the answers.

The exit status is 1 if a run of Turbid fails or its answer is off. See benchmarks/README.md.
"""

import argparse
import dataclasses
import importlib.util
import json
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import programs
import report
from cases import CASES, GROUPS, Case, write_input
from programs import Job, Row

RUNTIMES = ["cuda", "hip", "opencl", "cpu"]
PACKAGES = ["pmcx", "pmcxcl"]


def some_of(allowed: list[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        chosen = [] if text == "none" else text.split(",")
        for name in chosen:
            if name not in allowed:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(allowed)}")
        return chosen

    return names


def count(text: str) -> int:
    if not 1 <= float(text) < 2**63:
        raise ValueError(text)
    return int(float(text))


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = [*GROUPS, *CASES]
    add("--cases", type=some_of(names), default="six", help=f"a list of: {', '.join(names)}")
    add("--runtimes", type=some_of(RUNTIMES), help="default: those with a GPU, or else all")
    add("--precisions", type=some_of(["fp32", "fp16"]), default="fp32", help="or fp32,fp16")
    add("--peers", type=some_of(PACKAGES), help="default: those installed; or none")
    add("--mcx", type=existing, action="append", default=[], help="an MCX binary to run as a peer")
    add("--atlases", type=existing, help="the folder that holds colin27.json and the others")
    add("--photons", type=count, help="default: 1e8 on a GPU, else 1e6")
    add("--repeats", type=count, default=3)
    add("--flags", type=shlex.split, default="", help="more for Turbid, as in --flags='-o 0'")
    add("--timeout", type=float, default=600, help="seconds for each run")
    add("--binary", type=Path, default=Path(__file__).resolve().parents[1] / "bin" / "mcxcl")
    add("--save", type=Path, help="keep the rows as JSON")
    add("--load", type=existing, action="append", default=[], help="show saved rows too")
    add("--plot", type=Path, help="a picture to write, such as speeds.png")
    options = parser.parse_args()
    options.binary = options.binary.resolve()
    if options.cases and not options.binary.is_file():
        parser.error(f"{options.binary} is missing: run make")
    return options


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def settle_defaults(options: argparse.Namespace) -> None:
    asked = RUNTIMES if options.runtimes is None else options.runtimes
    listings = {name: programs.listing(options.binary, name) for name in asked}
    with_gpu = [name for name, text in listings.items() if "GPU device" in text]
    if options.runtimes is None:
        present = [name for name, text in listings.items() if "global memory" in text.lower()]
        options.runtimes = with_gpu or present
    options.photons = options.photons or (10**8 if with_gpu else 10**6)
    wanted = PACKAGES if options.peers is None else options.peers
    if options.peers is None and "cuda" not in with_gpu:
        wanted = ["pmcxcl"]
    options.peers = [name for name in wanted if importlib.util.find_spec(name)]
    for name in sorted(set(wanted) - set(options.peers)):
        say(f"skipped {name}: it is not installed")


def run_case(case: Case, options: argparse.Namespace) -> Iterator[Row]:
    atlas = [options.atlases / case.atlas] if case.atlas and options.atlases else []
    if case.atlas and not (atlas and atlas[0].is_file()):
        say(f"skipped {case.name}: give the folder that holds {case.atlas} with --atlases")
        return
    with tempfile.TemporaryDirectory(prefix="turbid-benchmark-") as folder:
        path = write_input(case.make(*atlas), Path(folder))
        job = Job(case.name, path, options.photons, options.repeats, options.timeout)
        with_layers = "fp16" in options.precisions
        for runtime in options.runtimes:
            for precision in options.precisions:
                row = programs.run_turbid(
                    job, options.binary, runtime, precision, options.flags, with_layers
                )
                if "has no fp16" in row.failure:
                    say(f"skipped {case.name}, {row.label}: the device has no fp16")
                else:
                    yield row
        yield from (programs.run_package(job, package) for package in options.peers)
        yield from (programs.run_binary(job, binary) for binary in options.mcx)


def main() -> int:
    options = parse()
    rows = [Row(**row) for path in options.load for row in json.loads(path.read_text())]
    cases = [case for name in options.cases for case in GROUPS.get(name) or [CASES[name]]]
    if cases:
        settle_defaults(options)
    for case in cases:
        for row in run_case(case, options):
            say(f"{row.case}, {row.label}: {row.failure or f'{median(row.speeds):,.0f} photon/ms'}")
            rows = [r for r in rows if (r.case, r.label) != (row.case, row.label)] + [row]
            if options.save:  # at once, so that an interrupted session keeps its rows
                options.save.write_text(json.dumps([dataclasses.asdict(r) for r in rows]))
    rows.sort(key=lambda row: (list(CASES).index(row.case), not row.precision))
    print(report.summary(rows))
    if options.plot:
        report.plot(rows, options.plot)
    return int(not rows or any(report.faults(row, rows) for row in rows if row.precision))


if __name__ == "__main__":
    sys.exit(main())
