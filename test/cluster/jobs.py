"""A small simulation that uses every part of a tally, and ways to start and compare runs of it."""

import json
import os
import subprocess
import time

import h5py
import numpy as np

STOPPED = 75
CPU = ("--runtime", "cpu", "--threads", "1")

SCENE = {
    "Session": {
        "RNGSeed": 7,
        "DoMismatch": True,
        "DoSaveRef": True,
        "DoSaveSeed": True,
        "SaveDataMask": "dspxv",
        "MaxDetPhoton": 3000,
    },
    "Forward": {"T0": 0, "T1": 3e-10, "Dt": 1e-10},
    "Domain": {
        "OriginType": 1,
        "Media": [
            {"mua": 0, "mus": 0, "g": 1, "n": 1},
            {"mua": 0.02, "mus": 1, "g": 0.5, "n": 1.37},
            {"mua": 0.05, "mus": 2, "g": 0.8, "n": 1.5},
        ],
    },
    "Shapes": [
        {"Grid": {"Tag": 1, "Size": [12, 12, 10]}},
        {"Box": {"Tag": 0, "O": [0, 0, 0], "Size": [12, 12, 1]}},
        {"Sphere": {"Tag": 2, "O": [6, 6, 5], "R": 3}},
    ],
    "Optode": {
        "Source": {"Type": "disk", "Pos": [6, 6, 1], "Dir": [0, 0, 1], "Param1": [2, 0, 0, 0]},
        "Detector": [{"Pos": [3, 6, 1], "R": 1.5}, {"Pos": [9, 9, 1], "R": 1}],
    },
}


def scene(photons, *more):
    """The words of a command that runs the scene on one core."""
    return ("-f", json.dumps(SCENE), "-n", str(photons), *CPU, *map(str, more))


def contents(path):
    """Every dataset and attribute that does not depend on how the run was divided."""
    found = {}

    def take(name, item):
        if name.split("/")[0] in ("devices", "device", "input", "state"):
            return
        if isinstance(item, h5py.Dataset):
            found[name] = item[()]
        for key in set(item.attrs) - {"transport_ms", "DIMENSION_LIST", "REFERENCE_LIST"}:
            found[f"{name}@{key}"] = item.attrs[key]

    with h5py.File(path) as file:
        take("", file)
        file.visititems(take)
    return found


def assert_identical(path, reference, ignore=()):
    ours, theirs = contents(path), contents(reference)
    assert any(np.any(theirs.get(name, 0)) for name in ("fluence", "jacobian", "sensitivity/d_mua"))
    assert ours.keys() - set(ignore) == theirs.keys() - set(ignore)
    for name in ours.keys() - set(ignore):
        assert np.asarray(ours[name]).tobytes() == np.asarray(theirs[name]).tobytes(), name


def attribute(path, name):
    with h5py.File(path) as file:
        return file.attrs[name]


def devices(path):
    with h5py.File(path) as file:
        return file["devices"][()]


def start(command, folder):
    """Returns once the command has run some photons, and so would save on a signal."""
    process = subprocess.Popen(
        [*map(str, command), "-D", "P"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    said = b""
    while more := os.read(process.stdout.fileno(), 4096):
        said += more
        if b"Progress" in said:
            return process
    process.communicate()
    raise AssertionError(said.decode())


def finish(process):
    """The exit status and the rest of the output. A process that hangs is ended."""
    try:
        output = process.communicate(timeout=120)[0]
    finally:
        process.terminate()
    return process.returncode, output


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_refused(done, *phrases):
    assert done.returncode not in (0, STOPPED) and done.returncode > 0, done.stdout + done.stderr
    for phrase in phrases:
        assert phrase in done.stderr, done.stderr
