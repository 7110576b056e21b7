"""Reads Turbid's HDF5 files into labelled arrays."""

from __future__ import annotations

import json
import os
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ._errors import FileError, InputError, TurbidWarning

# h5py and xarray take most of a second to import, which run() should not cost.
if TYPE_CHECKING:
    import h5py
    import xarray as xr

FORMAT_VERSION = 1
EMPTY_SCALE = "This is a netCDF dimension"  # how an axis without coordinates is marked
VOLUMES = ("jacobian", "second_jacobian", "fluence", "absorption", "pathlength", "reflectance")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An HDF5 file's content. result["fluence"] is short for result.arrays["fluence"]."""

    arrays: xr.Dataset  # the volumes, the labels and the media
    detected: xr.Dataset | None
    readings: xr.Dataset | None
    trajectories: xr.Dataset | None
    devices: xr.Dataset
    attrs: dict[str, Any]
    energy: dict[str, Any]
    input: dict[str, Any]  # resolved: turbid.run(result.input) repeats the run

    def __getitem__(self, name: str) -> xr.DataArray:
        return self.arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def __repr__(self) -> str:
        names = ", ".join(map(str, self.arrays.data_vars))
        return f"<turbid.Result of {self.attrs['photons']} photons: {names}>"


def volume_names(result: Result) -> list[str]:
    """The five-axis arrays, the one that the run was made for first."""
    return [name for name in VOLUMES if name in result]


def tallied_volume(result: Result) -> str | None:
    """The volume that "relative_error" would belong to. Adjoint Jacobians are derived from it."""
    tallied = (name for name in volume_names(result) if "time" in result[name].dims)
    return next((name for name in tallied if name != "reflectance"), None)


def native(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.item() if isinstance(value, np.generic) else value


def attributes(node: h5py.HLObject) -> dict[str, Any]:
    """Ours are in lower case, unlike those of HDF5's dimension scales."""
    return {name: native(node.attrs[name]) for name in node.attrs if name.islower()}


def read_group(group: h5py.Group) -> xr.Dataset:
    import h5py
    import xarray as xr

    variables, scales = {}, {}
    for name, node in group.items():
        if not isinstance(node, h5py.Dataset) or node.dtype.kind not in "iuf":
            continue
        if h5py.h5ds.is_scale(node.id):
            scales[name] = node
            continue
        axes = [axis[0].name.rpartition("/")[2] for axis in node.dims]
        scales |= {label: axis[0] for label, axis in zip(axes, node.dims, strict=True)}
        variables[name] = (axes, node[()], attributes(node))
    coordinates = {
        name: (name, node[()], attributes(node))
        for name, node in scales.items()
        if not native(node.attrs["NAME"]).startswith(EMPTY_SCALE)
    }
    return xr.Dataset(variables, coordinates, attributes(group))


def read_devices(table: np.ndarray[Any, Any]) -> xr.Dataset:
    import xarray as xr

    columns = table.dtype.names or ()
    return xr.Dataset({name: ("device", [native(v) for v in table[name]]) for name in columns})


def read_file(file: h5py.File) -> Result:
    attrs = attributes(file)
    if "format_version" not in attrs or "input" not in file:
        raise FileError(f"{file.filename} was not written by Turbid")
    if attrs["format_version"] > FORMAT_VERSION:
        raise FileError(
            f"{file.filename} has format version {attrs['format_version']}, but this package "
            f"reads up to {FORMAT_VERSION}: install a newer one"
        )
    if not attrs["complete"]:
        text = f"{file.filename} holds only a part of its run ({attrs['photons']} photons)"
        warnings.warn(text, TurbidWarning, stacklevel=3)
    return Result(
        arrays=read_group(file),
        detected=read_group(file["detected"]) if "detected" in file else None,
        readings=read_group(file["readings"]) if "readings" in file else None,
        trajectories=read_group(file["trajectories"]) if "trajectories" in file else None,
        devices=read_devices(file["devices"][()]),
        attrs=attrs,
        energy=attributes(file["energy"]),
        # The library gives an input the defaults of the version that it states; 1.0.0 stated none.
        input={"_InputVersion": 1} | json.loads(native(file["input"][()])),
    )


def load(path: str | os.PathLike[str]) -> Result:
    """Reads a whole result into memory, and closes the file."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return read_file(file)
    except FileError:
        raise
    except (OSError, KeyError) as error:
        cause = os.strerror(code) if (code := getattr(error, "errno", None)) else error
        text = f"cannot read {os.fsdecode(path)} as an HDF5 result (mcxcl -F h5): {cause}"
        raise FileError(text) from error


def source_factors(result: Result, sources: np.ndarray[Any, Any]) -> ArrayLike:
    """An adjoint run's launched energy includes that of the sources that stand for detectors."""
    optode, readings = result.input["Optode"], result.readings
    adjoint = result.attrs["output_type"] in "aduvwq" or optode["Source"].get("ID") == -2
    if not adjoint or readings is None:
        return 1
    if "launched_energy" not in readings:
        raise InputError(
            "this adjoint result does not record the energy of each source, which reweighting "
            "needs: turbid.run(result.input, save=True) writes one that does"
        )
    launched = readings["launched_energy"].values
    real = len(launched) - len(optode["Detector"])
    return np.where(sources <= real, launched.sum() / launched[:real].sum(), 0)


def reweight(result: Result, mua: ArrayLike) -> xr.DataArray:
    """The detected photons' weights had the media absorbed otherwise.

    mua holds an absorption coefficient in 1/mm for each of the labels 1, 2, ... Absorption does not
    change a photon's path, so its weight follows from Beer-Lambert's law on its partial paths.
    Summed over a detector and divided by attrs["launched_energy"], the weights give its signal.
    So they make up for any photons that were not saved, and in an adjoint run they are 0 for the
    light that the detectors sent out.
    """
    if not isinstance(result, Result):
        raise InputError("reweight takes what load() returns: run with save=True and load the file")
    detected = result.detected
    if detected is None or "path" not in detected:
        raise InputError("reweighting needs partial paths: run with detectors and the column P")
    before = result["media"].values[1:, 0]
    after = np.atleast_1d(mua)
    usable = after.dtype.kind in "iuf" and np.all(np.isfinite(after) & (after >= 0))
    if after.shape != before.shape or not usable:
        raise InputError(
            f"mua is {after.tolist()}; it needs {len(before)} finite numbers that are not "
            "negative, one for each label from 1"
        )
    count, saved = detected.attrs["count"], detected.attrs["saved"]
    if count and not saved:
        raise InputError(f"none of the {count} detected photons was saved: leave out -H")
    factors = np.exp(detected["path"].values @ (before - after)) * (count / saved if saved else 1)
    factors *= source_factors(result, detected["source"].values)
    return detected["weight"].copy(data=detected["weight"].values * factors)
