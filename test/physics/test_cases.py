"""Small inputs, one for each feature, against figures from other programs.

cases/expected.json holds [mean, standard deviation at 1e6 photons] for each figure. The means come
from 1e8 photons or more of a double-precision program or of MCX; `agree` lists the programs that
lie within 0.3 % of them.
"""

import json
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parent / "cases"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
COLUMNS = {
    "nscat": "scatters",
    "ppath": "path",
    "mom": "momentum",
    "p": "position",
    "v": "direction",
    "w0": "launch_weight",
}


def numbered(stem, values):
    return {f"{stem}{index}": value for index, value in enumerate(values)}


def figures(output, console_absorbed):
    volumes = output.volume.reshape(-1, *output.volume.shape[2:])
    found = numbered("absorbed", console_absorbed) | numbered("block", volumes.sum((1, 2, 3)))
    found["total"] = volumes.sum()
    found["reflectance"] = np.sum(output.arrays.get("reflectance", 0))
    for axis, letter in enumerate("zyx"):
        parts = np.array_split(volumes, 12, axis=axis + 1)
        found |= numbered(f"{letter}_band", [part.sum() for part in parts])
    if "detected/detector" in output.arrays:
        counts = output["readings/count"].sum(0)
        for detector, count in zip(output["readings/detector"], counts, strict=True):
            found[f"detected{detector}"] = count / output.photons
    for short, name in COLUMNS.items():
        if (column := output.arrays.get(f"detected/{name}")) is not None:
            unit = output.voxel if name in ("path", "position") else 1
            found |= numbered(f"mean_{short}", np.atleast_1d(column.mean(0)) / unit)
    return found


def misses(lab, name, *flags):
    output = lab.run(FOLDER / f"{name}.json", lab.photons(1e5), "-H", 2e7, *flags)
    lines = [line for line in output.console.splitlines() if "total simulated energy" in line]
    found = figures(output, [float(line.split("absorbed:")[1].strip(" %")) / 100 for line in lines])
    case = EXPECTED[name]
    noise = np.sqrt(1e6 / output.photons + 1e6 / case["photons"])
    # Six deviations, not five, since they are themselves estimates from a few runs.
    return [
        f"{key} is {found[key]:.6g}, not {mean:.6g} +- {tolerance:.2g}"
        for key, (mean, deviation) in case["figures"].items()
        if abs(found[key] - mean)
        > (tolerance := 6 * deviation * noise + max(lab.slack, 0.003) * abs(mean))
    ]


@pytest.mark.emulated("slow")
@pytest.mark.parametrize("name", EXPECTED)
def test_case(lab, name):
    assert misses(lab, name) == []


@pytest.mark.fp32
def test_a_small_change_of_the_physics_is_noticed(lab):
    assert misses(lab, "boundary_fresnel", "-u", 1.02)


def test_every_input_has_figures():
    assert {path.stem for path in FOLDER.glob("*.json")} == {"expected", *EXPECTED}
