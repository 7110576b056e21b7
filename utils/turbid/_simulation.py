"""simulate() and Simulation, whose results are views of the library's memory."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._context import Context, Progress, with_context
from ._errors import InputError
from ._library import MAX_RANK, TYPES, library
from ._request import Config, Request, c_string, input_of, make_request
from ._results import Document, FilePath, Result, Variable, result_type

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOT_FINITE = {"_Inf_": np.inf, "-_Inf_": -np.inf, "_NaN_": np.nan}  # JData's spellings


class Handle:
    """An object of the library, which is freed once nothing refers to it or to its memory."""

    def __init__(self, address: int, free: Callable[[int], None]) -> None:
        self._as_parameter_ = ctypes.c_void_p(address)
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, free, address).atexit = False

    def view(self, address: int, kind: int, shape: Sequence[int]) -> NDArray[Any]:
        """It is read-only, since the library may yet save these values, or run on these labels."""
        layout = {"shape": tuple(shape), "typestr": TYPES[kind].str, "data": (address, True)}
        return np.asarray(SimpleNamespace(__array_interface__=layout | {"version": 3}, owner=self))


class Run(Handle):
    """A turbid_result, and the simulation that must outlive it."""

    def __init__(self, context: Context, simulation: Handle) -> None:
        super().__init__(context.call("turbid_run", simulation), library().turbid_result_free)
        self.simulation = simulation
        self.saving = threading.Lock()

    def variable(self, path: str, axes: list[str], **attrs: str) -> Variable:
        kind, rank, shape = ctypes.c_int(), ctypes.c_int(), (ctypes.c_size_t * MAX_RANK)()
        address = library().turbid_result_array(self, path.encode(), kind, rank, shape)
        return Variable(tuple(axes), self.view(address, kind.value, shape[: rank.value]), attrs)

    def result(self, context: Context) -> Result:
        described = context.call_for_json("turbid_result_description", self)
        variables = {path: self.variable(path, **row) for path, row in described["arrays"].items()}
        attributes = {
            group.strip("/"): {name: attribute(value) for name, value in members.items()}
            for group, members in described["attributes"].items()
        }
        devices = context.call_for_json("turbid_result_summary", self)["devices"]
        return result_type(variables)(variables, attributes, devices, context.warnings, self)

    def input(self, with_volume: bool) -> Document:
        return with_context(
            lambda context: dict(context.call_for_json("turbid_result_input", self, with_volume))
        )

    def save(self, path: FilePath | None) -> list[str]:
        def work(context: Context) -> list[str]:
            with self.saving:
                if path is None:
                    context.call("turbid_result_save", self)
                else:
                    context.call("turbid_result_save_as", self, c_string(os.fsencode(path)))
                return list(context.call_for_json("turbid_result_summary", self)["files"])

        return with_context(work)


def attribute(value: Any) -> Any:
    return np.array(value, float) if isinstance(value, list) else NOT_FINITE.get(value, value)


def validate(context: Context, request: Request, base: Handle | None) -> Handle:
    with input_of(context, request, base) as document:
        address = context.call("turbid_simulation_new", document)
    return Handle(address, library().turbid_simulation_free)


def prepare(request: Request, base: Handle | None) -> Handle:
    return with_context(lambda context: validate(context, request, base))


def execute(request: Request, base: Handle | None, progress: Progress | None, save: bool) -> Result:
    def work(context: Context) -> Result:
        simulation = validate(context, request, base)
        if save:
            context.call("turbid_simulation_check_output", simulation)
        run = Run(context, simulation)
        if save:
            context.call("turbid_result_save", run)
        return run.result(context)

    return with_context(work, progress)


def simulate(
    cfg: Config | None = None,
    *,
    progress: Progress | None = None,
    save: bool = False,
    **keywords: Any,
) -> Result:
    """Runs a simulation, and returns its labelled arrays. No file is written unless save=True.

    cfg is an MCX document (a dict, a JSON text or the path of a file) or a dict of keywords.
    Further keywords override it.

    progress(photons_done, photons_total) is called about ten times a second. An exception that it
    raises stops the run, as Ctrl-C does.
    """
    return execute(make_request(cfg, keywords), None, progress, save)


def request_of_changes(changes: Mapping[str, Any] | None, keywords: dict[str, Any]) -> Request:
    if changes is not None and not isinstance(changes, Mapping):
        raise InputError(f"the changes must be a dict, not {type(changes).__name__}")
    return make_request(None, {**(changes or {}), **keywords})


class Simulation:
    """A validated input, whose volume is read once and stays on the device from run to run.

    It takes what simulate() takes, and never changes.
    """

    def __init__(self, cfg: Config | None = None, **keywords: Any) -> None:
        self._handle = prepare(make_request(cfg, keywords), None)

    def run(
        self,
        changes: Mapping[str, Any] | None = None,
        *,
        progress: Progress | None = None,
        save: bool = False,
        **keywords: Any,
    ) -> Result:
        """As simulate(). The changes hold for this run, and must leave the geometry alone."""
        return execute(request_of_changes(changes, keywords), self._handle, progress, save)

    def replace(self, changes: Mapping[str, Any] | None = None, **keywords: Any) -> Simulation:
        """Another simulation, with these changes, that shares this one's volume."""
        changed = object.__new__(type(self))
        changed._handle = prepare(request_of_changes(changes, keywords), self._handle)
        return changed

    @property
    def labels(self) -> NDArray[Any]:
        """[z, y, x], as in a result."""
        kind, shape = ctypes.c_int(), (ctypes.c_size_t * 3)()
        address = library().turbid_simulation_labels(self._handle, kind, shape)
        return self._handle.view(address, kind.value, shape[:])

    def labels_at(self, points: ArrayLike) -> NDArray[Any]:
        """The labels by the true surfaces, at points [..., xyz] in voxels from the corner."""
        places = np.ascontiguousarray(points, float)
        if places.shape[-1] != 3:
            raise InputError(f"points must be [..., xyz], not of the shape {places.shape}")
        labels = np.empty(places.shape[:-1], np.uint32)
        library().turbid_simulation_labels_at(
            self._handle, places.ctypes.data, labels.size, labels.ctypes.data
        )
        return labels

    @property
    def input(self) -> Document:
        """The resolved input, with every default filled in."""
        return with_context(
            lambda context: dict(context.call_for_json("turbid_simulation_json", self._handle))
        )

    def preview(self, title: str | None = None) -> Figure:
        """The picture of `turbid preview`."""
        from . import _pictures

        document = self.input
        title = title or document["Session"]["ID"]
        return _pictures.preview(document, self.labels, self.labels_at, title)

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, (self.input,)
