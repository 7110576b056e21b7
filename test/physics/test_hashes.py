"""Fixed-seed results, held to the bit for each arithmetic that hashes.json knows.

A change that gives other bits must raise KERNEL_VERSION. `make hashes` then records them for this
machine's devices. It never replaces a hash of the current version.
"""

import hashlib
import json
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest

from physics.lab import SINKS, Output
from physics.scenes import LAMBERTIAN, phantom, scene, source

STORE = Path(__file__).with_name("hashes.json")
CASES = Path(__file__).with_name("cases")
PHOTONS = 1009
# Every default that could change is stated, so that only the kernel decides these bits.
STATED = {"DoSpecular": False, "MaxDetPhoton": 100000, "DoNormalize": 0}
SUMS = re.compile(
    r"(fluence|absorption|pathlength|jacobian)(_imag)?|reflectance|readings/(count|weight|tpsf)"
    r"|detected/(photon|detector|weight|time|scatters|path|momentum|position|direction|stokes)"
    r"|trajectories/(position|weight)"
)


def polarised():
    light = source([2, 2, 0], WaveLength=632.8, IQUV=[1, 1, 0, 0])
    inputs = scene([4, 4, 4], [[0, 2, 1, 1.33]], light, BCFlags="______111111")
    inputs["Domain"]["MieScatter"] = [[0.01, 0.4, 0, 1.59, 1.33]]
    return inputs


BEAM = source([6, 8.5, -2], [0.36, -0.48, 0.8], "disk", Param1=[3, 0, 0, 0])
SCENES = {
    "plain": phantom(),
    "columns": phantom(SaveDataMask="DSPMXVW", gates=5, Uncertainty=True),
    "specular_roulette": phantom(BEAM, DoSpecular=True, MinEnergy=0.1, BCFlags="cmrcar"),
    "absorption": phantom(OutputType="e", GScatter=3, voxel=0.4),
    "lambertian": phantom(source([8, 7, 0], [0, 0, 1, LAMBERTIAN])),
    "modulated": phantom(source([7.3, 7.6, 0], Frequency=2e8)),
    "trajectories": phantom(DebugFlag="M", DoMismatch=False, end=5e-11),
    "replay": phantom(OutputType="j", gates=2),
    "polarised": polarised(),
}
FILES = sorted(path.stem for path in CASES.glob("*_*.json"))
FP32_ONLY = {"replay", "polarised"}


def digest(output):
    found = hashlib.sha256()
    for name in sorted(filter(SUMS.fullmatch, output.arrays)):
        found.update(name.encode() + np.ascontiguousarray(output[name]).tobytes())
    found.update(np.array([output.energy[name] for name in ("launched", *SINKS)]).tobytes())
    return found.hexdigest()[:12]


def hash_of(lab, name):
    """The hash of an input's result, the kernel's version and the rest of its arithmetic."""
    given = SCENES.get(name, {}).get("Session", {})
    stated = json.dumps({"Session": STATED | given, "Domain": {"Surfaces": "voxel"}})
    lab.start(SCENES.get(name) or CASES / f"{name}.json", PHOTONS, "-j", stated)
    with h5py.File(lab.folder / "out.h5") as file:
        arithmetic = file["devices"]["arithmetic"][0].decode()
    version, rest = arithmetic.split(", ", 1)
    if lab.target.runtime == "cpu":
        # The CPU kernel uses IEEE operations alone, so the compiler has no say.
        rest = rest.rsplit(", ", 1)[0]
    return digest(Output(lab.folder / "out.h5", "")), version, rest


def check(lab, names):
    names = [name for name in names if not (lab.half and name in FP32_ONLY)]
    results = {name: hash_of(lab, name) for name in names}
    _, version, arithmetic = results[names[0]]
    found = {name: result[0] for name, result in results.items()}
    store = json.loads(STORE.read_text())
    if os.environ.get("TURBID_RECORD_HASHES"):
        if store["version"] != version:
            store = {"version": version, "hashes": {}}
        store["hashes"][arithmetic] = found | store["hashes"].get(arithmetic, {})
        STORE.write_text(json.dumps(store, indent=1, sort_keys=True) + "\n")
    assert store["version"] == version, "KERNEL_VERSION has changed: run `make hashes`"
    if arithmetic not in store["hashes"]:
        pytest.skip("no hashes are recorded for this device's arithmetic")
    changed = [name for name in names if found[name] != store["hashes"][arithmetic].get(name)]
    assert not changed, "other bits need a new KERNEL_VERSION, and new inputs `make hashes`"


@pytest.mark.native
@pytest.mark.parametrize("isa", ["avx512", "avx2", "portable"])
def test_the_cpu_keeps_its_bits(lab, mcxcl, monkeypatch, isa):
    monkeypatch.setenv("TURBID_CPU_ISA", isa)
    if "Global Memory" not in mcxcl("-L", "--runtime", "cpu", check=False).stdout:
        pytest.skip(f"this processor has no {isa}")
    check(lab, [*SCENES, *(FILES if isa == "portable" and not lab.half else [])])


@pytest.mark.compiled
def test_a_device_keeps_its_bits(lab):
    check(lab, list(SCENES))
