"""Measures the time and memory that reading and dumping large inputs take."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Document = dict[str, Any]

# A small parent, because a child's peak memory starts from that of the process that forked it.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_utime + used.ru_stime:.2f} s | {used.ru_maxrss / 1e3:.0f} MB")
"""


def document(shapes: object, detectors: int = 0) -> Document:
    return {
        "Session": {"Photons": 1000},
        "Domain": {"OriginType": 1, "Media": [[0, 0, 1, 1], [0.01, 1, 0, 1.4], [0.1, 9, 0.9, 1.4]]},
        "Optode": {
            "Source": {"Pos": [30, 30, 0], "Dir": [0, 0, 1]},
            "Detector": [{"Pos": [i % 100, i // 100, 0], "R": 2} for i in range(detectors)],
        },
        "Shapes": shapes,
    }


def cases() -> Iterator[tuple[str, Document]]:
    cube = [{"Grid": {"Tag": 1, "Size": [100, 100, 10]}}]
    yield "A small input", document(cube)
    shapes = [
        {"Grid": {"Tag": 1, "Size": [800, 800, 260]}},
        {"ZLayers": [1, 40, 2]},
        {"Sphere": {"Tag": 2, "O": [400, 400, 130], "R": 120}},
        {"Cylinder": {"Tag": 2, "C0": [0, 0, 0], "C1": [800, 800, 260], "R": 30}},
    ]
    yield "800 x 800 x 260 voxels from four shapes", document(shapes)
    for count in (1000, 10_000):
        yield f"{count:,} detectors", document(cube, count)
    for depth in (100, 1000):
        labels = [1, 2] * (5000 * depth)
        array = {"_ArrayType_": "uint8", "_ArraySize_": [100, 100, depth], "_ArrayData_": labels}
        yield f"{len(labels):,} inline numbers", document(array)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", default="bin/mcxcl")
    binary = parser.parse_args().binary
    print("| Input | Time | Memory |\n|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input.json"
        for name, content in cases():
            path.write_text(json.dumps(content))
            command = [sys.executable, "-c", METER, binary, "-f", str(path), "--dumpjson"]
            print(f"| {name} | {subprocess.check_output(command, text=True).strip()} |", flush=True)


if __name__ == "__main__":
    main()
