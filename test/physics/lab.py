"""Runs the command on one runtime and precision, and reads its HDF5 file."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TURBID_BINARY", ROOT / "bin" / "mcxcl")).resolve()
SINKS = ("absorbed", "escaped", "out_of_time", "cut_short", "roulette_loss")
REPLICAS = 16
NOT_RESULTS = ("device", "detected/medium", "detected/xyz", "trajectories/xyz")


@dataclass(frozen=True)
class Target:
    runtime: str
    precision: str
    emulated: bool = False  # OpenCL on a CPU

    @property
    def name(self):
        return f"{self.runtime}-{self.precision}"

    @property
    def half(self):
        return self.precision == "fp16"


@functools.cache
def targets():
    found = [Target("cpu", "fp32"), Target("cpu", "fp16")]
    for runtime in ("opencl", "cuda", "hip") if BINARY.exists() else ():
        command = [BINARY, "-L", "--runtime", runtime]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        if "Global Memory" not in listing:
            continue
        emulated = "GPU device" not in listing
        found.append(Target(runtime, "fp32", emulated))
        if "fp16" in listing:
            found.append(Target(runtime, "fp16", emulated))
    return found


class Output:
    """One result file. output["detected/path"] is an array; volumes are [source, gate, z, y, x]."""

    def __init__(self, path, console):
        self.console = console
        self.arrays = {}
        with h5py.File(path) as file:
            file.visititems(self._keep)
            self.attrs = dict(file.attrs)
            self.energy = dict(file["energy"].attrs)
            self.detected = dict(file["detected"].attrs) if "detected" in file else {}
        self.photons = int(self.attrs["photons"])
        self.absorbed = float(self.attrs.get("absorbed_fraction", np.nan))  # cases have their own
        self.voxel = float(self.attrs["voxel_mm"])

    def _keep(self, name, item):
        dataset = isinstance(item, h5py.Dataset) and item.dtype.kind in "fiu"
        if dataset and name not in NOT_RESULTS and not name.startswith("state/"):
            array = item[()]
            self.arrays[name] = array.astype(float) if array.dtype == np.float32 else array

    def __getitem__(self, name):
        return self.arrays[name]

    @property
    def volume(self):
        (name,) = {"fluence", "absorption", "pathlength"} & self.arrays.keys()
        return self.arrays[name]

    def share(self, account):
        return self.energy[account] / self.energy["launched"]

    def group(self, name):
        return {key: value for key, value in self.arrays.items() if key.startswith(name + "/")}

    def paths(self):
        """The trajectories, as one array of positions in mm for each photon."""
        starts = np.flatnonzero(np.diff(self["trajectories/photon"].astype(np.int64))) + 1
        return np.split(self["trajectories/position"], starts)


class Lab:
    def __init__(self, target, mcxcl, folder):
        self.target, self.mcxcl, self.folder = target, mcxcl, folder
        self.half = target.half
        # What fp16 may add to any tolerance: its stated accuracy for a fluence or a count.
        self.slack = 0.01 if self.half else 0.0
        # The same for a result without noise. In fp32 it is the promised 0.1 %.
        self.exact = 0.01 if self.half else 0.001

    def photons(self, count):
        """A photon count for a statistical test, scaled to the target's speed."""
        slow = self.target.emulated or (self.half and self.target.runtime == "cpu")
        return int(count * float(os.environ.get("TURBID_TEST_PHOTONS", 1)) / (4 if slow else 1))

    def start(self, scene, photons, *flags, **options):
        """Runs a scene (a document or a file) and returns the finished process."""
        if isinstance(scene, dict):
            (self.folder / "scene.json").write_text(json.dumps(scene))
            scene = self.folder / "scene.json"
        words = ["-f", scene, "-n", photons, "-s", "out", "-F", "h5", "--threads", 1]
        words += ["--runtime", self.target.runtime, "--precision", self.target.precision]
        return self.mcxcl(*words, *flags, **options)

    def run(self, scene, photons, *flags, file="out.h5", **options):
        """Every run is also a test of the energy balance, and of all numbers being finite."""
        done = self.start(scene, photons, *flags, **options)
        output = Output(self.folder / file, done.stdout + done.stderr)
        (self.folder / file).unlink()
        for name, array in output.arrays.items():
            assert "error" in name or np.isfinite(array).all(), f"{name} is not finite"
        sources = [output.energy["launched"], output.energy["roulette_gain"]]
        sinks = [output.energy[name] for name in SINKS]
        gap = abs(sum(sources) - sum(sinks))
        assert gap <= 1e-5 * np.abs(sources + sinks).sum(), output.energy
        return output

    def replicas(self, scene, photons, measure, *flags):
        """measure(output) for independent seeds that share the photons, one row each."""
        runs = (
            self.run(scene, photons // REPLICAS, "-E", 1000 + seed, *flags)
            for seed in range(REPLICAS)
        )
        return np.array([measure(run) for run in runs])

    def volume_file(self, scene, array, media_format):
        """Replaces the scene's shapes by an array indexed [z, y, x] or [z, y, x, field]."""
        name = f"{media_format}.bin"
        array.tofile(self.folder / name)
        size = list(array.shape[2::-1])
        volume = {"VolumeFile": name, "MediaFormat": media_format, "Dim": size}
        rest = {key: value for key, value in scene.items() if key != "Shapes"}
        return rest | {"Domain": scene["Domain"] | volume}
