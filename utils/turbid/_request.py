"""Hands a caller's document and pmcx keywords to the library, which translates them."""

import contextlib
import ctypes
import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._context import Context
from ._errors import InputError
from ._library import MAX_RANK, TYPES, Field, library

Config = Mapping[str, Any] | str | os.PathLike[str]


@dataclass
class Request:
    """A file or a JSON text, and the keywords that are laid over it, as arrays or as JSON."""

    path: bytes | None = None
    text: bytes = b"{}"
    fields: dict[str, NDArray[Any] | bytes] = field(default_factory=dict)

    def set(self, name: str, value: object) -> None:
        """`name` is one of pmcx's keywords, or a key's path such as "Session.Photons"."""
        array = numbers(value, name)
        self.fields[name] = encode(plain(value, name)) if array is None else array


def plain(value: object, key: str) -> Any:
    """The value in JSON's types, with JData's spellings of the numbers that JSON lacks."""
    if isinstance(value, float) and not math.isfinite(value):
        return "_NaN_" if math.isnan(value) else "_Inf_" if value > 0 else "-_Inf_"
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, key) for item in value]
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "__array__"):
        return plain(np.asarray(value).tolist(), key)
    raise InputError(f"{key}: {value!r} is not a number, a text, a list or a NumPy array")


def encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="surrogateescape")


def c_string(text: bytes) -> bytes:
    if b"\0" in text:
        raise InputError(f"{text[:80]!r} holds a NUL character, which would cut it short")
    return text


def numbers(value: object, keyword: str) -> NDArray[Any] | None:
    """An array of a type that the library takes, copied only if it must be; None if it is none."""
    if not isinstance(value, list | tuple | range) and not hasattr(value, "__array__"):
        return None
    try:
        array = np.asarray(value)
    except ValueError:  # rows of several lengths
        return None
    if array.dtype.kind == "c":
        raise InputError(f"{keyword} must hold real numbers, not {array.dtype}")
    if array.dtype.kind not in "biuf":
        return None
    if array.ndim > MAX_RANK:
        raise InputError(f"{keyword} has {array.ndim} axes, which is too many")
    # Integers stay integers, since the type of a 4-D volume says what it holds.
    if array.dtype == np.int64 and np.all(array.astype(np.int32) == array):
        return array.astype(np.int32)
    wide_enough = (kind for kind in TYPES if np.can_cast(array.dtype, kind))
    kind = array.dtype if array.dtype in TYPES else next(wide_enough, TYPES[-1])
    return np.require(array, kind, "A")


def is_document(config: Mapping[str, Any]) -> bool:
    return any(str(key).lower() in ("domain", "forward", "optode") for key in config)


def from_document(document: Mapping[str, Any]) -> Request:
    """The jdata package loads an inline volume as a NumPy array, which then bypasses JSON."""
    volume = document.get("Shapes")
    if not isinstance(volume, np.ndarray):
        return Request(text=encode(plain(document, "")))
    rest = {key: value for key, value in document.items() if key != "Shapes"}
    request = Request(text=encode(plain(rest, "")))
    request.set("Shapes", volume)
    return request


def without_map(document: Mapping[str, Any]) -> tuple[Mapping[str, Any], NDArray[Any] | None]:
    """A map may be as large as the volume, so it bypasses JSON too."""
    optode = document.get("Optode")
    source = optode.get("Source") if isinstance(optode, Mapping) else None
    if not isinstance(source, Mapping) or source.get("Type") != "map":
        return document, None
    if not isinstance(values := source.get("Pattern"), np.ndarray):
        return document, None
    rest = {key: value for key, value in source.items() if key != "Pattern"}
    return {**document, "Optode": {**document["Optode"], "Source": rest}}, values


def make_request(config: Config | None, keywords: Mapping[str, Any]) -> Request:
    if isinstance(config, str) and config.lstrip("\ufeff \t\r\n").startswith("{"):
        request = Request(text=c_string(config.encode()))
    elif isinstance(config, str | os.PathLike):
        request = Request(path=c_string(os.fsencode(config)))
    elif config is not None and not isinstance(config, Mapping):
        raise InputError(f"cfg must be a dict, a JSON text or a path, not {type(config).__name__}")
    elif config is not None and is_document(config):
        document, values = without_map(config)
        request = from_document(document)
        if values is not None and keywords.get("srctype") in (None, "map"):
            request.set("srcpattern", values)
    else:
        request = Request()
        keywords = {**(config or {}), **keywords}
    for name, value in keywords.items():
        if value is not None:
            request.set(str(name), value)
    return request


def c_field(name: str, value: NDArray[Any] | bytes) -> Field:
    described = Field(name=c_string(name.encode(errors="replace")))
    if isinstance(value, bytes):
        described.json = value
    else:
        described.type, described.rank = TYPES.index(value.dtype), value.ndim
        described.shape[: value.ndim], described.strides[: value.ndim] = value.shape, value.strides
        described.data = value.ctypes.data
    return described


@contextlib.contextmanager
def input_of(context: Context, request: Request, base: object = None) -> Iterator[int]:
    """The request as a turbid_input. With a turbid_simulation as its base, it changes that one."""
    if base is not None:
        handle = context.call("turbid_input_from_simulation", base)
    elif request.path is not None:
        handle = context.call("turbid_input_from_file", request.path)
    else:
        handle = context.call("turbid_input_from_json", request.text)
    try:
        set_fields(context, handle, request)
        yield handle
    finally:
        library().turbid_input_free(handle)


def set_fields(context: Context, handle: int, request: Request) -> None:
    fields = [c_field(name, value) for name, value in request.fields.items()]
    listed: ctypes.Array[Field] = (Field * len(fields))(*fields)
    context.call("turbid_input_set_fields", handle, listed, len(fields))
