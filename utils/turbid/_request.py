"""Turns a caller's document or pmcx keywords into the pieces of a turbid_input."""

import difflib
import json
import math
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError, TurbidWarning
from ._library import TYPES

Config = Mapping[str, Any] | str | os.PathLike[str]

# Keywords that are a JSON key under another name.
KEYS = {
    "nphoton": "Session.Photons",
    "session": "Session.ID",
    "respin": "Session.Repeat",
    "isreflect": "Session.DoMismatch",
    "bc": "Session.BCFlags",
    "outputtype": "Session.OutputType",
    "outputformat": "Session.OutputFormat",
    "issave2pt": "Session.DoSaveVolume",
    "isnormalized": "Session.DoNormalize",
    "issavedet": "Session.DoPartialPath",
    "issaveref": "Session.DoSaveRef",
    "issaveexit": "Session.DoSaveExit",
    "issaveseed": "Session.DoSaveSeed",
    "ismomentum": "Session.DoDCS",
    "isspecular": "Session.DoSpecular",
    "istrajstokes": "Session.TrajStokes",
    "savedetflag": "Session.SaveDataMask",
    "debuglevel": "Session.DebugFlag",
    "maxdetphoton": "Session.MaxDetPhoton",
    "maxjumpdebug": "Session.MaxJumpDebug",
    "maxvoidstep": "Session.MaxVoidStep",
    "voidtime": "Session.VoidTime",
    "minenergy": "Session.MinEnergy",
    "gscatter": "Session.GScatter",
    "replaydet": "Session.ReplayDetector",
    "autopilot": "Session.DoAutoThread",
    "nthread": "Session.WorkItems",
    "nblocksize": "Session.GroupSize",
    "maxgate": "Session.GateGroup",
    "optlevel": "Session.OptLevel",
    "kernelfile": "Session.KernelFile",
    "runtime": "Session.Runtime",
    "precision": "Session.Precision",
    "threads": "Session.Threads",
    "uncertainty": "Session.Uncertainty",
    "targeterror": "Session.TargetError",
    "checkpoint": "Session.Checkpoint",
    "resume": "Session.Resume",
    "strict": "Session.Strict",
    "tstart": "Forward.T0",
    "tend": "Forward.T1",
    "tstep": "Forward.Dt",
    "prop": "Domain.Media",
    "polprop": "Domain.MieScatter",
    "unitinmm": "Domain.LengthUnit",
    "steps": "Domain.Step",
    "issrcfrom0": "Domain.OriginType",
    "invcdf": "Domain.InverseCDF",
    "srctype": "Optode.Source.Type",
    "srcpos": "Optode.Source.Pos",
    "srcdir": "Optode.Source.Dir",
    "srcparam1": "Optode.Source.Param1",
    "srcparam2": "Optode.Source.Param2",
    "srcnum": "Optode.Source.SrcNum",
    "srcid": "Optode.Source.ID",
    "srciquv": "Optode.Source.IQUV",
    "lambda": "Optode.Source.WaveLength",
    "angleinvcdf": "Optode.Source.AngleInverseCDF",
}

# They change no result. A replay traces the photons again, so it needs no detphotons.
IGNORED = {
    *("crop0", "crop1", "detphotons", "faststep", "internalsrc", "isatomic", "isgpuinfo"),
    *("isref3", "isrefint", "printnum", "sradius"),
}

# The format of a [channel, x, y, z] volume, by its type and its number of channels.
MEDIA_FORMATS = {
    ("float32", 1): "mua_float",
    ("float32", 2): "muamus_float",
    ("float32", 4): "asgn_float",
    ("uint8", 4): "asgn_byte",
    ("uint8", 8): "svmc",
    ("uint16", 2): "muamus_short",
}

# What pmcx assumes where a JSON document assumes something else.
KEYWORD_DEFAULTS = {"Session": {"RNGSeed": 1648335518}}


@dataclass
class Request:
    """A file or a JSON text, and what is laid over it."""

    path: bytes | None = None
    text: bytes = b"{}"
    overrides: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    shapes: bytes | None = None

    def set(self, key: str, value: object) -> None:
        *sections, name = key.split(".")
        parent = self.overrides
        for section in sections:
            parent = parent.setdefault(section, {})
        parent[name] = plain(value, key)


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


def numbers(value: object, keyword: str) -> NDArray[Any]:
    """The value as an array of a type that the library takes, copied only if it must be."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{keyword} is not a regular array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{keyword} must hold real numbers, not {array.dtype}")
    wide_enough = (kind for kind in TYPES if np.can_cast(array.dtype, kind))
    kind = array.dtype if array.dtype in TYPES else next(wide_enough, TYPES[-1])
    return np.require(array, kind, "A")


def rows(value: object, keyword: str, widths: tuple[int, ...]) -> NDArray[Any]:
    table = np.atleast_2d(numbers(value, keyword))
    if table.size == 0:
        return table.reshape(0, widths[0])
    if table.ndim != 2 or table.shape[1] not in widths:
        allowed = " or ".join(map(str, widths))
        raise InputError(f"{keyword} has shape {table.shape}; each row needs {allowed} numbers")
    return table


def set_volume(request: Request, keywords: Mapping[str, Any]) -> None:
    volume = numbers(keywords["vol"], "vol")
    if volume.ndim == 4:
        if volume.dtype.kind == "f":
            volume = volume.astype(np.float32, copy=False)
        name = MEDIA_FORMATS.get((volume.dtype.name, len(volume)))
        if name is None:
            allowed = ", ".join(f"{channels} of {kind}" for kind, channels in MEDIA_FORMATS)
            raise InputError(
                f"vol has shape {volume.shape} and type {volume.dtype}; the first axis of a "
                f"4-D volume holds its channels, which may be {allowed}"
            )
        request.set("Domain.MediaFormat", name)
        volume = np.moveaxis(volume, 0, -1)
    request.arrays["Shapes"] = volume


def set_pattern(request: Request, keywords: Mapping[str, Any]) -> None:
    pattern = numbers(keywords["srcpattern"], "srcpattern").astype(np.float32, copy=False)
    # pmcx numbers the patterns along the first axis, and the library along the fourth.
    flat_stack = pattern.ndim == 3 and keywords.get("srctype") == "pattern"
    if flat_stack or (1 < pattern.ndim <= 4 and keywords.get("srcnum", 1) != 1):
        pattern = np.moveaxis(np.expand_dims(pattern, tuple(range(pattern.ndim, 4))), 0, -1)
    request.arrays["Optode.Source.Pattern"] = pattern


def set_detectors(request: Request, keywords: Mapping[str, Any]) -> None:
    balls = rows(keywords.get("detpos", []), "detpos", (4,))
    detectors = [{"Pos": ball[:3], "R": ball[3]} for ball in balls]
    if "detdir" in keywords:
        directions = rows(keywords["detdir"], "detdir", (3, 4))
        if len(directions) != len(balls):
            raise InputError(f"detdir has {len(directions)} rows, but detpos has {len(balls)}")
        for detector, direction in zip(detectors, directions, strict=True):
            detector["Dir"] = direction
    request.set("Optode.Detector", detectors)


def set_seed(request: Request, keywords: Mapping[str, Any]) -> None:
    seed = keywords["seed"]
    if np.ndim(seed) == 2:
        request.arrays["Session.Replay.Seeds"] = numbers(seed, "seed").T
    else:
        request.set("Session.RNGSeed", seed)


def set_frequency(request: Request, keywords: Mapping[str, Any]) -> None:
    request.set("Optode.Source.Frequency", numbers(keywords["omega"], "omega") / math.tau)


def set_devices(request: Request, keywords: Mapping[str, Any]) -> None:
    chosen = keywords["gpuid"]
    if not isinstance(chosen, str):  # MATLAB's files hold it as a float
        chosen = ",".join(f"{number:.15g}" for number in numbers(chosen, "gpuid").flat)
    request.set("Session.Devices", chosen)


def set_workload(request: Request, keywords: Mapping[str, Any]) -> None:
    request.set("Session.Workload", numbers(keywords["workload"], "workload").ravel())


def set_shapes(request: Request, keywords: Mapping[str, Any]) -> None:
    shapes = keywords["shapes"]
    text = shapes.encode() if isinstance(shapes, str) else encode(plain(shapes, "shapes"))
    request.shapes = c_string(text)


CONVERTERS: dict[str, Callable[[Request, Mapping[str, Any]], None]] = {
    "vol": set_volume,
    "srcpattern": set_pattern,
    "detpos": set_detectors,
    "detdir": set_detectors,
    "seed": set_seed,
    "omega": set_frequency,
    "gpuid": set_devices,
    "workload": set_workload,
    "shapes": set_shapes,
}


def report_unknown(name: str, strict: bool) -> None:
    nearest = difflib.get_close_matches(name.lower(), [*KEYS, *CONVERTERS], n=1)
    text = f"unknown keyword '{name}'" + (f": did you mean '{nearest[0]}'?" if nearest else "")
    if strict:
        raise InputError(text)
    warnings.warn(text, TurbidWarning, stacklevel=4)  # the caller of run() or mcxlab()


def is_document(config: Mapping[str, Any]) -> bool:
    return any(str(key).lower() in ("domain", "forward", "optode") for key in config)


def from_document(document: Mapping[str, Any]) -> Request:
    """The jdata package loads an inline volume as a NumPy array, which then bypasses JSON."""
    volume = document.get("Shapes")
    if not isinstance(volume, np.ndarray):
        return Request(text=encode(plain(document, "")))
    rest = {key: value for key, value in document.items() if key != "Shapes"}
    return Request(text=encode(plain(rest, "")), arrays={"Shapes": numbers(volume, "Shapes")})


def make_request(config: Config | None, keywords: Mapping[str, Any]) -> Request:
    if isinstance(config, str) and config.lstrip("\ufeff \t\r\n").startswith("{"):
        request = Request(text=c_string(config.encode()))
    elif isinstance(config, str | os.PathLike):
        request = Request(path=c_string(os.fsencode(config)))
    elif config is not None and not isinstance(config, Mapping):
        raise InputError(f"cfg must be a dict, a JSON text or a path, not {type(config).__name__}")
    elif config is not None and is_document(config):
        request = from_document(config)
    else:
        request = Request(text=encode(KEYWORD_DEFAULTS))
        keywords = {**(config or {}), **keywords}

    keywords = {name: value for name, value in keywords.items() if value is not None}
    for name, value in keywords.items():
        if name in KEYS:
            request.set(KEYS[name], value)
        elif name in CONVERTERS:
            CONVERTERS[name](request, keywords)
        elif name not in IGNORED:
            report_unknown(str(name), bool(keywords.get("strict")))
    return request
