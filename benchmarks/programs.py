"""Runs one program on one case. Speeds are those that each program reports itself."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np

FIRST_SEED = 1648335518


@dataclass
class Row:
    """One program's runs of one case, each with another seed."""

    case: str
    program: str  # for Turbid, the runtime
    precision: str  # empty for a peer
    photons: int  # in each run
    about: str = ""  # device and versions
    failure: str = ""
    registers: int = 0
    speeds: list[float] = field(default_factory=list)  # photons/ms
    walls: list[float] = field(default_factory=list)  # s
    absorbed: list[float] = field(default_factory=list)  # share of the launched energy
    detected: list[int] = field(default_factory=list)
    layers: list[list[float]] = field(default_factory=list)  # fluence summed over each z

    @property
    def label(self) -> str:
        return f"{self.program} {self.precision}".strip()

    @property
    def all_photons(self) -> int:
        return self.photons * len(self.speeds)


@dataclass(frozen=True)
class Job:
    case: str
    path: Path
    photons: int
    repeats: int
    timeout: float  # s, for each run

    @property
    def seeds(self) -> list[str]:
        return [str(FIRST_SEED + repeat) for repeat in range(self.repeats)]


def execute(row: Row, job: Job, command: list[str], runs: int = 1) -> bool:
    """Adds what the command prints to the row, or notes why it failed."""
    folder = job.path.parent
    # Empty caches make Turbid's first run of each row a cold one.
    caches = ["TURBID_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"] if row.precision else []
    variables = os.environ | {name: str(folder / row.label / name) for name in caches}
    start = time.perf_counter()
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=job.timeout * runs,
        )
    except (subprocess.TimeoutExpired, OSError) as error:
        is_late = isinstance(error, subprocess.TimeoutExpired)
        row.failure = f"took over {job.timeout:g} s a run" if is_late else str(error)
        return False
    row.walls.append(time.perf_counter() - start)
    text = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout.decode(errors="replace"))
    speeds = re.findall(r"simulation speed:\s*([\d.]+)", text)
    absorbed = re.findall(r"total simulated energy:.*absorbed:\s*([\d.]+)%", text)
    if done.returncode or len(speeds) != runs or not absorbed:
        row.failure = f"exit status {done.returncode}: {' '.join(text.split())[-300:]}"
        return False
    row.speeds += map(float, speeds)
    # Separate sources may print a line each.
    row.absorbed += (np.array(absorbed, float).reshape(runs, -1).mean(axis=1) / 100).tolist()
    row.detected += map(int, re.findall(r"detected\s+\d+\s+photons, total:\s*(\d+)", text))
    return True


def command_for(binary: Path, job: Job, seed: str) -> list[str]:
    return [str(binary), "-f", job.path.name, "-n", str(job.photons), "-E", seed, "-s", "out"]


def read_result(row: Row, path: Path, with_layers: bool) -> None:
    with h5py.File(path) as result:
        device = result["devices"][0]
        row.registers = int(device["registers"])
        row.about = f"{device['name'].decode()}; {result.attrs['arithmetic']}"
        if with_layers and "fluence" in result:
            row.layers.append(result["fluence"][()].sum(axis=(0, 1, 3, 4), dtype=float).tolist())
    path.unlink()


def run_turbid(
    job: Job, binary: Path, runtime: str, precision: str, flags: list[str], with_layers: bool
) -> Row:
    row = Row(job.case, runtime, precision, job.photons)
    choice = ["-F", "h5", "--runtime", runtime, "--precision", precision, *flags]
    for seed in job.seeds:
        if not execute(row, job, command_for(binary, job, seed) + choice):
            break
        read_result(row, job.path.with_name("out.h5"), with_layers)
    return row


def run_binary(job: Job, binary: Path) -> Row:
    """Any build of MCX or MCX-CL, with its default settings and output format."""
    row = Row(job.case, f"{binary.parent.name}/{binary.name}", "", job.photons, about=str(binary))
    for seed in job.seeds:
        if not execute(row, job, command_for(binary, job, seed)):
            break
    return row


def run_package(job: Job, package: str) -> Row:
    version = importlib.metadata.version(package)
    row = Row(job.case, package, "", job.photons, about=f"version {version}")
    driver = str(Path(__file__).resolve().with_name("peer.py"))
    command = [sys.executable, driver, package, job.path.name, str(job.photons), *job.seeds]
    if execute(row, job, command, job.repeats):
        row.walls = json.loads(job.path.with_name("peer.json").read_text())
    return row


def listing(binary: Path, runtime: str) -> str:
    return subprocess.run(
        [binary, "-L", "--runtime", runtime], capture_output=True, text=True, check=True
    ).stdout
