"""Finds libturbid and declares the functions of turbid.h that the package calls."""

import ctypes
import functools
import os
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_ssize_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import FileError

MAX_RANK = 8
WARNING_LEVEL = 1
# By turbid_type.
TYPES = [np.dtype(code) for code in ("u1", "u2", "u4", "u8", "i4", "f4", "f8")]

MessageFunction = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
ProgressFunction = ctypes.CFUNCTYPE(c_bool, c_void_p, c_uint64, c_uint64)

HANDLE = c_void_p
OWNED_TEXT = c_void_p  # not c_char_p, which would lose the pointer that must be freed
INTS, SIZES, STRIDES = POINTER(c_int), POINTER(c_size_t), POINTER(c_ssize_t)


class Field(ctypes.Structure):
    """A turbid_field."""

    _fields_ = [
        ("name", c_char_p),
        ("json", c_char_p),
        ("type", c_int),
        ("rank", c_int),
        ("shape", c_size_t * MAX_RANK),
        ("strides", c_ssize_t * MAX_RANK),
        ("data", c_void_p),
        ("imaginary", c_void_p),
    ]


# The result's type, then the arguments'.
SIGNATURES: dict[str, list[Any]] = {
    "turbid_version": [c_char_p],
    "turbid_context_new": [HANDLE],
    "turbid_context_free": [None, HANDLE],
    "turbid_on_message": [None, HANDLE, MessageFunction, c_void_p],
    "turbid_on_progress": [None, HANDLE, ProgressFunction, c_void_p],
    "turbid_error_status": [c_int, HANDLE],
    "turbid_error_message": [c_char_p, HANDLE],
    "turbid_error_key": [c_char_p, HANDLE],
    "turbid_devices": [OWNED_TEXT, HANDLE],
    "turbid_text_free": [None, OWNED_TEXT],
    "turbid_input_from_file": [HANDLE, HANDLE, c_char_p],
    "turbid_input_from_json": [HANDLE, HANDLE, c_char_p],
    "turbid_input_from_simulation": [HANDLE, HANDLE, HANDLE],
    "turbid_input_set_fields": [c_bool, HANDLE, HANDLE, POINTER(Field), c_size_t],
    "turbid_input_keys": [OWNED_TEXT],
    "turbid_input_free": [None, HANDLE],
    "turbid_simulation_new": [HANDLE, HANDLE, HANDLE],
    "turbid_simulation_json": [OWNED_TEXT, HANDLE, HANDLE],
    "turbid_simulation_labels": [c_void_p, HANDLE, INTS, SIZES],
    "turbid_simulation_labels_at": [None, HANDLE, c_void_p, c_size_t, c_void_p],
    "turbid_simulation_check_output": [c_bool, HANDLE, HANDLE],
    "turbid_simulation_free": [None, HANDLE],
    "turbid_run": [HANDLE, HANDLE, HANDLE],
    "turbid_result_summary": [OWNED_TEXT, HANDLE, HANDLE],
    "turbid_result_description": [OWNED_TEXT, HANDLE, HANDLE],
    "turbid_result_input": [OWNED_TEXT, HANDLE, HANDLE, c_bool],
    "turbid_result_array": [c_void_p, HANDLE, c_char_p, INTS, INTS, SIZES],
    "turbid_result_gradient": [c_bool, HANDLE, HANDLE, c_void_p, c_size_t, c_void_p, c_void_p],
    "turbid_result_save": [c_bool, HANDLE, HANDLE],
    "turbid_result_save_as": [c_bool, HANDLE, HANDLE, c_char_p],
    "turbid_result_free": [None, HANDLE],
    "turbid_pmcx_run": [HANDLE, HANDLE, HANDLE, ctypes.c_uint],
    "turbid_fields_at": [POINTER(Field), HANDLE, c_size_t],
    "turbid_fields_free": [None, HANDLE],
}


def library_path() -> Path:
    """TURBID_LIBRARY, else the installed package's own copy, else the checkout's build."""
    if chosen := os.environ.get("TURBID_LIBRARY"):
        return Path(chosen)
    package = Path(__file__).resolve().parent
    installed = package / "libturbid.so"
    return installed if installed.exists() else package.parents[1] / "build" / "libturbid.so"


@functools.cache
def library() -> ctypes.CDLL:
    # Local symbols keep our HDF5 apart from the one inside h5py. CDLL releases the GIL in calls.
    try:
        loaded = ctypes.CDLL(str(library_path()), mode=ctypes.RTLD_LOCAL)
    except OSError as error:
        raise FileError(
            f"cannot load libturbid: {error}. Run `make` or `pip install .` in the checkout, "
            "or set TURBID_LIBRARY to the library's path"
        ) from error
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def version() -> str:
    """The library's version, such as "1.0.0"."""
    return str(library().turbid_version().decode())
