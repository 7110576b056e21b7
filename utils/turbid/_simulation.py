"""One trip through the library: request, input, simulation, result, NumPy arrays."""

import contextlib
import ctypes
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._context import Context, Progress, with_context
from ._library import MAX_RANK, TYPES, library
from ._request import Request, input_of


@dataclass
class Outcome:
    """A run's summary, and its arrays under their paths in the HDF5 file."""

    summary: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def copy_array(address: int, kind: int, shape: Sequence[int]) -> NDArray[Any]:
    array = np.empty(shape, TYPES[kind])
    if math.prod(shape):
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array


def new_simulation(context: Context, request: Request) -> int:
    with input_of(context, request) as document:
        return int(context.call("turbid_simulation_new", document))


@contextlib.contextmanager
def validated(context: Context, request: Request) -> Iterator[int]:
    simulation = new_simulation(context, request)
    try:
        yield simulation
    finally:
        library().turbid_simulation_free(simulation)


def result_arrays(result: int) -> dict[str, NDArray[Any]]:
    kind, rank, shape = ctypes.c_int(), ctypes.c_int(), (ctypes.c_size_t * MAX_RANK)()
    names = (library().turbid_result_name(result, index) for index in itertools.count())
    arrays = {}
    for name in itertools.takewhile(bool, names):
        address = library().turbid_result_array(result, name, kind, rank, shape)
        arrays[name.decode()] = copy_array(address, kind.value, shape[: rank.value])
    return arrays


def simulate(request: Request, progress: Progress | None = None, save: bool = False) -> Outcome:
    def work(context: Context) -> Outcome:
        with validated(context, request) as simulation:
            if save:
                context.call("turbid_simulation_check_output", simulation)
            result = context.call("turbid_run", simulation)
            try:
                if save:
                    context.call("turbid_result_save", result)
                summary = context.call_for_json("turbid_result_summary", result)
                return Outcome(summary, result_arrays(result))
            finally:
                library().turbid_result_free(result)

    return with_context(work, progress)


def resolve(request: Request) -> tuple[dict[str, Any], NDArray[Any]]:
    """The input as the library understands it, and its labels as [z, y, x]. Nothing is run."""

    def work(context: Context) -> tuple[dict[str, Any], NDArray[Any]]:
        with validated(context, request) as simulation:
            kind, shape = ctypes.c_int(), (ctypes.c_size_t * 3)()
            address = library().turbid_simulation_labels(simulation, kind, shape)
            labels = copy_array(address, kind.value, shape[:])
            return context.call_for_json("turbid_simulation_json", simulation), labels

    return with_context(work)
