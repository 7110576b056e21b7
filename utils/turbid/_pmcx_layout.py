"""Arranges a run's arrays as pmcx does: x first, lengths in voxels, records as one float table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._simulation import Outcome

DETECTOR_COLUMN = 1  # the bit of D in SaveDataMask
# The arrays that pmcx calls by another name, in the order of its table.
COLUMNS = {
    "scatters": "nscat",
    "path": "ppath",
    "momentum": "mom",
    "position": "p",
    "direction": "v",
    "launch_weight": "w0",
    "pixel": "w0",
    "stokes": "s",
}
PHASED_REPLAY = ("r", "s")  # pmcx keeps their real and imaginary parts apart
ADJOINT_NAMES = {
    "a": ["jmua"],
    "d": ["jd"],
    "u": ["jmus"],
    "v": ["jmusp"],
    "w": ["jmua", "jd"],
    "q": ["jmua", "jmusp"],
}


def whole(outcome: Outcome, name: str) -> NDArray[Any]:
    """The array, complex if it has an imaginary part."""
    real, imaginary = outcome.arrays[name], outcome.arrays.get(name + "_imag")
    return real if imaginary is None else real + np.complex64(1j) * imaginary


def field(outcome: Outcome, volume: NDArray[Any]) -> NDArray[Any]:
    """From [source, gate, z, y, x] to [x, y, z, gate], then detector and source where they vary."""
    volume = volume.T
    *shape, count = volume.shape
    sources = len(outcome.summary["sources"])
    if outcome.summary["shared_patterns"]:
        # The pattern is folded into the first axis, where it runs fastest.
        volume = np.moveaxis(volume.reshape((*shape, -1, sources), order="F"), -1, 0)
        shape[0] *= sources
        count, sources = count // sources, 1
    extra = (count // sources, sources) if sources > 1 else (count,) if count > 1 else ()
    return volume.reshape((*shape, *extra), order="F")


def volumes(outcome: Outcome) -> dict[str, Any]:
    if "volume" not in outcome.summary:
        found = {}
    elif names := ADJOINT_NAMES.get(outcome.summary["output_type"]):
        found = {"flux": field(outcome, whole(outcome, "fluence"))}
        for key, name in zip(names, ["jacobian", "second_jacobian"], strict=False):
            found[key] = whole(outcome, name)[:, 0].T
    elif outcome.summary["output_type"] in PHASED_REPLAY:
        parts = [field(outcome, outcome.arrays[name]) for name in ("jacobian", "jacobian_imag")]
        six_axes = [np.expand_dims(part, tuple(range(part.ndim, 6))) for part in parts]
        found = {"flux": np.asfortranarray(np.concatenate(six_axes, axis=5))}
    else:
        found = {"flux": field(outcome, whole(outcome, outcome.summary["volume"]))}
    for key, name in [("dref", "reflectance"), ("relative_error", "relative_error")]:
        if name in outcome.arrays:
            found[key] = field(outcome, outcome.arrays[name])
    return found


def statistics(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "runtime": summary["transport_ms"],
        "nphoton": summary["photons"],
        "energytot": summary["launched_energy"],
        "energyabs": summary["energy"]["absorbed"],
        "normalizer": summary["normalizers"][0] if summary["normalizers"] else 1.0,
        "unitinmm": summary["voxel_mm"],
        "workload": [float(device["photons"]) for device in summary["devices"]],
    }


def detected_columns(outcome: Outcome) -> dict[str, NDArray[Any]]:
    """The groups of columns that were asked for, each with a row for every saved photon."""
    summary, arrays = outcome.summary, outcome.arrays
    columns: dict[str, NDArray[Any]] = {}
    if summary["detected"]["columns"] & DETECTOR_COLUMN:
        columns["detid"] = arrays["detected/detector"].astype(np.int64)
        if summary["source_count"] > 1:
            columns["detid"] += 65536 * arrays["detected/source"].astype(np.int64)
    for name, key in COLUMNS.items():
        if (values := arrays.get("detected/" + name)) is not None:
            if name in ("path", "position"):
                values = values / np.float32(summary["voxel_mm"])
            columns[key] = values.reshape(len(values), -1)
    # As in an .mch file, the launch weight makes up for the photons that are not saved.
    count, saved = summary["detected"]["count"], summary["detected"]["saved"]
    if count > saved:
        if summary["shared_patterns"]:  # their column holds pixel numbers
            return {}
        mean = np.full((saved, 1), summary["launched_energy"] / summary["photons"], np.float32)
        columns["w0"] = columns.get("w0", mean) * np.float32(count / saved)
    return columns


def seeds(outcome: Outcome) -> NDArray[np.uint8]:
    """[byte, photon]. A file has its stamp in the header; here it rides in the run's seed."""
    rows = outcome.arrays["detected/seed"]
    stamp = outcome.summary["detected"].get("stamp", 0)
    if stamp >= 2**31 and outcome.summary["seed"] < 2**32:
        rows.view("<u4")[:, 1] = stamp
    return rows.T


def table(columns: list[NDArray[Any]]) -> NDArray[np.float32]:
    """[column, record] in float32. Counts keep their uint32 bits, which is what readers expect."""
    floats = [c.view(np.float32) if c.dtype == np.uint32 else c.astype(np.float32) for c in columns]
    return np.column_stack(floats).T


def trajectories(outcome: Outcome) -> NDArray[np.float32]:
    arrays, summary = outcome.arrays, outcome.summary
    columns = [
        arrays["trajectories/photon"].astype(np.uint32),
        arrays["trajectories/position"] / summary["voxel_mm"],
        arrays["trajectories/weight"],
        arrays["trajectories/source"] * float(summary["source_count"] > 1),
    ]
    if "trajectories/stokes" in arrays:
        columns.append(arrays["trajectories/stokes"])
    return table(columns)


def pmcx_result(outcome: Outcome, named_columns: bool) -> dict[str, Any]:
    """What pmcx.run returns or, with named columns, pmcx.mcxlab."""
    summary, arrays = outcome.summary, outcome.arrays
    result = {**volumes(outcome), "stat": statistics(summary)}
    if summary.get("detected", {}).get("saved") and (columns := detected_columns(outcome)):
        result["detp"] = table(list(columns.values()))
        if named_columns:
            extras = {"prop": arrays["media"], "unitinmm": summary["voxel_mm"]}
            result["detp"] = {**columns, **extras, "data": result["detp"]}
    if "detp" in result and "detected/seed" in arrays:
        result["seeds"] = seeds(outcome)
    if "detected/stokes" in arrays:
        result["prop"] = arrays["media"].astype(np.float32).T
    if summary.get("trajectories", {}).get("saved"):
        result["traj"] = data = trajectories(outcome)
        if named_columns:
            result["traj"] = {"pos": data[1:4].T, "id": data[0].view(np.uint32), "data": data}
    return result
