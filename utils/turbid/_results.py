"""A run's labelled arrays, from the library's memory or from an HDF5 file."""

from __future__ import annotations

import functools
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import FileError, InputError, TurbidWarning

# These take most of a second to import, which a run should not cost.
if TYPE_CHECKING:
    import h5py
    import xarray as xr
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
EMPTY_SCALE = "This is a netCDF dimension"  # how an axis without coordinates is marked
# The volumes that a run is made for, in the order in which one is chosen to be shown.
MAIN_VOLUMES = (
    "jacobian",
    "second_jacobian",
    "jacobian_scatters",
    "fluence",
    "absorption",
    "pathlength",
)

Document = dict[str, Any]
FilePath = str | os.PathLike[str]


class Variable(NamedTuple):
    axes: tuple[str, ...]
    values: NDArray[Any]
    attrs: dict[str, Any]


class Origin(Protocol):
    """Where a result came from, which does the costly things when they are asked for."""

    def input(self, with_volume: bool) -> Document: ...

    def save(self, path: FilePath | None) -> list[str]: ...


@dataclass(frozen=True)
class Record:
    """The origin of a result that the library does not hold."""

    document: Document
    why_not_saved: str

    def input(self, with_volume: bool) -> Document:
        return self.document

    def save(self, path: FilePath | None) -> list[str]:
        raise InputError(self.why_not_saved)


@dataclass(frozen=True)
class Part:
    """The origin of one case of a result."""

    whole: Origin

    def input(self, with_volume: bool) -> Document:
        return self.whole.input(with_volume)

    def save(self, path: FilePath | None) -> list[str]:
        raise InputError("one case of a result cannot be saved: save the whole")


class Result:
    """What simulate() and load() return. Its names are those of the HDF5 file.

    result["fluence"] is short for result.arrays["fluence"], and result["readings/weight"] for
    result.readings["weight"]. Each of the file's groups is such an attribute.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        attributes: Mapping[str, dict[str, Any]],
        devices: Sequence[Mapping[str, Any]],
        warned: Sequence[str],
        origin: Origin,
    ) -> None:
        """Variables are listed by their path, and attributes by their group; the root is ""."""
        self._variables, self._attributes = variables, attributes
        self._devices, self._origin = devices, origin
        self._datasets: dict[str, xr.Dataset | None] = {}
        self.attrs = attributes[""]
        self.energy = attributes["energy"]
        self.warnings = list(warned)

    def _group(self, group: str) -> xr.Dataset | None:
        import xarray as xr

        if group not in self._datasets:
            parts = ((*path.rpartition("/"), item) for path, item in self._variables.items())
            members = {name: tuple(item) for home, _, name, item in parts if home == group}
            attrs = self._attributes.get(group)
            self._datasets[group] = xr.Dataset(members, attrs=attrs) if members else None
        return self._datasets[group]

    @property
    def arrays(self) -> xr.Dataset:
        """The volumes, the labels and the media."""
        root = self._group("")
        assert root is not None
        return root

    @property
    def readings(self) -> xr.Dataset | None:
        return self._group("readings")

    @property
    def tallies(self) -> dict[str, xr.Dataset]:
        """Those of Session.Tallies that have bins of their own, by their names."""
        paths = (path.split("/") for path in self._variables if path.startswith("tallies/"))
        groups = {name: self._group(f"tallies/{name}") for _, name, _ in sorted(paths)}
        return {name: group for name, group in groups.items() if group is not None}

    @property
    def detected(self) -> xr.Dataset | None:
        return self._group("detected")

    @property
    def trajectories(self) -> xr.Dataset | None:
        return self._group("trajectories")

    @functools.cached_property
    def devices(self) -> xr.Dataset:
        import xarray as xr

        rows = self._devices
        columns = rows[0] if rows else ()
        return xr.Dataset({name: ("device", [row[name] for row in rows]) for name in columns})

    @functools.cached_property
    def input(self) -> Document:
        """The resolved input: turbid.simulate(result.input) repeats the run."""
        return self._origin.input(with_volume=True)

    @functools.cached_property
    def _settings(self) -> Document:
        """The input, perhaps without the volume, which would have to be compressed."""
        return self._origin.input(with_volume=False)

    def save(self, path: FilePath | None = None) -> list[str]:
        """Writes the files that mcxcl would, or the HDF5 file at `path`. Returns their names."""
        return self._origin.save(path)

    def case(self, index: int = 0, band: int = 0) -> Result:
        """One case or wavelength, and one band, without those axes. Both count from 0."""
        if "balance/source" not in self:
            raise InputError("this result has no cases, wavelengths or bands")
        for name, axis, number in (("case", case_axis(self), index), ("band", "band", band)):
            count = self.balance.sizes.get(axis, 1)
            if not 0 <= number < count:
                raise InputError(f"{name} is {number}, but this result has 0 to {count - 1}")
        place = {"case": index, "wavelength": index, "band": band}
        variables = {path: at_place(item, place) for path, item in self._variables.items()}
        attributes = {**self._attributes, "": self.attrs | shares_of(variables)}
        if "detected/photon" in self:
            attributes["detected"] = keep_photons(variables, place)
        variables = {
            path: item
            for path, item in variables.items()
            if item.axes and not path.startswith("balance/")
        }
        origin = Part(self._origin)
        return Result(variables, attributes, self._devices, self.warnings, origin)

    def plot(
        self,
        array: str | None = None,
        source: int = 1,
        gate: int | None = None,
        decades: float = 6,
        case: int | None = None,
        band: int = 0,
    ) -> Figure:
        """The picture of `turbid plot`, whose options these are."""
        from . import _pictures

        title = os.path.basename(self._settings["Session"]["ID"])
        return _pictures.plot(self, title, array, source, gate, decades, case, band)

    def __getitem__(self, path: str) -> xr.DataArray:
        group, _, name = path.rpartition("/")
        dataset = self._group(group)
        if dataset is None or path not in self:
            raise KeyError(f"this result has no {path}; it has {', '.join(self._names())}")
        return dataset[name]

    def __getattr__(self, group: str) -> xr.Dataset:
        dataset = None if group.startswith("_") else self._group(group)
        if dataset is None:
            raise AttributeError(f"this result has no attribute or group '{group}'")
        return dataset

    def __contains__(self, path: str) -> bool:
        return path in self._variables

    def __reduce__(self) -> tuple[Any, ...]:
        origin = Record(self.input, "a copy of a result cannot be saved: save the original")
        return type(self), (self._variables, self._attributes, self._devices, self.warnings, origin)

    def _names(self) -> list[str]:
        """Of the arrays that are not the coordinates of an axis."""
        items = self._variables.items()
        return sorted(path for path, item in items if item.axes != (path.rpartition("/")[2],))

    def __repr__(self) -> str:
        names = sorted({"".join(path.partition("/")[:2]) for path in self._names()})
        return f"<turbid.Result of {self.attrs['photons']} photons: {', '.join(names)}>"


def case_axis(result: Result) -> str:
    return "wavelength" if "wavelength" in result else "case"


def at_place(item: Variable, place: Mapping[str, int]) -> Variable:
    """The axes of cases and bands always come first."""
    index = tuple(place[axis] for axis in item.axes if axis in place)
    return Variable(item.axes[len(index) :], item.values[index], item.attrs)


def shares_of(variables: Mapping[str, Variable]) -> dict[str, Any]:
    """One case's balance over all its sources, and its wavelength if that is known."""
    launched = variables["balance/launched_energy"].values
    entered = 1 - variables["balance/specular_fraction"].values
    entered = entered - variables["balance/missed_fraction"].values
    shares = {"launched_energy": float(launched.sum())}
    for path, item in variables.items():
        group, _, name = path.partition("/")
        if group == "balance" and "quantity" in item.attrs and name not in shares:
            of_incident = name.startswith(("incident", "specular", "missed"))
            with np.errstate(invalid="ignore", divide="ignore"):
                weights = launched / entered if of_incident else launched
                parts = item.values * (weights / weights.sum())
            shares[name] = float(np.linalg.norm(parts) if name.endswith("_error") else parts.sum())
    wavelength = variables.get("band_wavelength") or variables.get("wavelength")
    return shares | ({"wavelength": float(wavelength.values)} if wavelength else {})


def keep_photons(variables: dict[str, Variable], place: Mapping[str, int]) -> dict[str, Any]:
    """Drops the detected photons of other cases and bands, and returns their group's attributes."""
    kept = np.ones(len(variables["detected/photon"].values), bool)
    for name in ("case", "band"):
        if column := variables.get(f"detected/{name}"):
            kept &= column.values == place[name]
    for path, item in variables.items():
        if path.startswith("detected/") and item.axes[0] == "photon":
            variables[path] = item._replace(values=item.values[kept])
    return {"count": int(variables["readings/count"].values.sum()), "saved": int(kept.sum())}


def result_type(variables: Mapping[str, Variable]) -> type[Result]:
    from ._sensitivity import Sensitivity

    return Sensitivity if "sensitivity/start" in variables else Result


def volume_names(result: Result) -> list[str]:
    """The quantities on the grid, the one that the run was made for first."""
    on_grid = [
        name
        for name, item in sorted(result._variables.items())
        if item.axes[-3:] == ("z", "y", "x") and item.values.dtype.kind == "f"
    ]
    own = [name for name in on_grid if not name.endswith(("_imag", "relative_error", "_share"))]
    return [name for name in MAIN_VOLUMES if name in own] + [
        name for name in own if name not in MAIN_VOLUMES
    ]


def tallied_volumes(result: Result) -> list[str]:
    """Those that the photons were summed into. Adjoint Jacobians are derived from one."""
    return [name for name in MAIN_VOLUMES if name in result and "time" in result[name].dims]


def error_name(result: Result, name: str) -> str | None:
    """The array of a volume's relative errors. That of the run's first volume has no prefix."""
    if name + "_relative_error" in result:
        return name + "_relative_error"
    return (
        "relative_error" if "relative_error" in result and name in tallied_volumes(result) else None
    )


def native(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.item() if isinstance(value, np.generic) else value


def read_attributes(node: h5py.HLObject) -> dict[str, Any]:
    """Ours are in lower case, unlike those of HDF5's dimension scales."""
    return {name: native(node.attrs[name]) for name in node.attrs if name.islower()}


def read_axes(node: h5py.Dataset) -> tuple[str, ...]:
    """Empty for what is no labelled array, such as the integer sums in a shard."""
    if node.is_scale:
        empty = native(node.attrs["NAME"]).startswith(EMPTY_SCALE)
        return () if empty else (node.name.rpartition("/")[2],)
    if node.dtype.kind not in "iuf" or not all(len(axis) for axis in node.dims):
        return ()
    return tuple(axis[0].name.rpartition("/")[2] for axis in node.dims)


def read_file(file: h5py.File) -> Result:
    import h5py

    attrs = read_attributes(file)
    if "format_version" not in attrs or "input" not in file:
        raise FileError(f"{file.filename} was not written by Turbid")
    if attrs["format_version"] > FORMAT_VERSION:
        raise FileError(
            f"{file.filename} has format version {attrs['format_version']}, but this package "
            f"reads up to {FORMAT_VERSION}: install a newer one"
        )
    warned = []
    if not attrs["complete"]:
        warned.append(f"{file.filename} holds only a part of its run ({attrs['photons']} photons)")
        warnings.warn(warned[0], TurbidWarning, stacklevel=3)
    variables, attributes = {}, {"": attrs}

    def read(path: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Group):
            attributes[path] = read_attributes(node)
        elif axes := read_axes(node):
            variables[path] = Variable(axes, node[()], read_attributes(node))

    file.visititems(read)
    table = file["devices"][()]
    devices = [{name: native(row[name]) for name in table.dtype.names} for row in table]
    # The library gives an input the defaults of the version that it states; 1.0.0 stated none.
    document = {"_InputVersion": 1} | json.loads(native(file["input"][()]))
    origin = Record(document, f"this result was read from {file.filename}: copy that file")
    return result_type(variables)(variables, attributes, devices, warned, origin)


def load(path: FilePath) -> Result:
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


def source_factors(result: Result, sources: NDArray[Any]) -> ArrayLike:
    """An adjoint run's launched energy includes that of the sources that stand for detectors."""
    optode, readings = result._settings["Optode"], result.readings
    adjoint = result.attrs["output_type"] in tuple("aduvwq") or optode["Source"].get("ID") == -2
    if not adjoint or readings is None:
        return 1
    if "launched_energy" not in readings:
        raise InputError(
            "this adjoint result does not record the energy of each source, which reweighting "
            "needs: turbid.simulate(result.input) gives one that does"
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
        raise InputError("reweight takes what simulate() or load() returns")
    detected = result.detected
    if detected is None or "path" not in detected:
        raise InputError("reweighting needs partial paths: run with detectors and the column P")
    if "band" in detected and detected["band"].any():
        raise InputError("fluorescence cannot be reweighted, as absorption sets its strength too")
    if "balance/source" in result:
        raise InputError("this result has cases or bands: reweight one, result.case(index)")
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
