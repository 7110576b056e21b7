"""The calls that stand in for pmcx's."""

import ctypes
import itertools
import json
import sys
import types
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._context import Context, Progress, with_context
from ._errors import TurbidError
from ._library import TYPES, Field, library, version
from ._request import Config, Request, input_of, make_request

SPLIT, SAVE = 1, 2  # the options of turbid_pmcx_run


def copy_values(field: Field, address: int) -> NDArray[Any]:
    kind, shape, strides = TYPES[field.type], field.shape[: field.rank], field.strides[: field.rank]
    span = kind.itemsize + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
    memory = (ctypes.c_char * span).from_address(address)
    return np.ndarray(shape, kind, memory, strides=strides).copy("K")


def value_of(field: Field) -> Any:
    if field.json:
        return json.loads(field.json)
    values = copy_values(field, field.data)
    if field.imaginary:
        values = values + np.complex64(1j) * copy_values(field, field.imaginary)
    if values.dtype == np.int32:  # the numbers of detectors and sources
        values = values.astype(np.int64)
    return values.tolist() if field.name.startswith(b"stat.") or not field.rank else values


def pmcx_result(
    request: Request,
    progress: Progress | None,
    options: int,
    hidden: tuple[str, ...] = ("savedetflag",),
) -> dict[str, Any]:
    mask = request.fields.get("dumpmask", b"0")
    if not np.any(json.loads(mask) if isinstance(mask, bytes) else mask):
        hidden = (*hidden, "vol")

    def work(context: Context) -> dict[str, Any]:
        with input_of(context, request) as handle:
            fields = context.call("turbid_pmcx_run", handle, options)
        try:
            result: dict[str, Any] = {}
            pointers = (library().turbid_fields_at(fields, index) for index in itertools.count())
            for pointer in itertools.takewhile(bool, pointers):
                group, _, name = pointer.contents.name.decode().rpartition(".")
                if name not in hidden:
                    home = result.setdefault(group, {}) if group else result
                    home[name] = value_of(pointer.contents)
            return result
        finally:
            library().turbid_fields_free(fields)

    return with_context(work, progress)


def run(
    cfg: Config | None = None,
    *,
    progress: Progress | None = None,
    save: bool = False,
    **keywords: Any,
) -> dict[str, Any]:
    """Runs a simulation, and returns what pmcx.run returns: "flux", "stat", "detp" and so on.

    cfg is an MCX document (a dict, a JSON text or the path of a file) or a dict of pmcx's
    keywords. Further keywords override it.

    progress(photons_done, photons_total) is called about ten times a second. An exception that it
    raises stops the run, as Ctrl-C does. With save=True the output files are written too.
    """
    return pmcx_result(make_request(cfg, keywords), progress, SAVE if save else 0)


def mcxlab(
    cfg: Config | None = None,
    *,
    progress: Progress | None = None,
    save: bool = False,
    **keywords: Any,
) -> Any:
    """As run, but "detp" and "traj" are dicts of named columns, as from pmcx.mcxlab.

    mcxlab("gpuinfo") and mcxlab("version") give what those functions give.
    """
    if isinstance(cfg, str) and cfg in ("gpuinfo", "version"):
        return gpuinfo() if cfg == "gpuinfo" else version()
    return pmcx_result(make_request(cfg, keywords), progress, SPLIT | (SAVE if save else 0))


def gpuinfo() -> list[dict[str, Any]]:
    """A dict for each device of each runtime, the CPU included. Its "id" is what gpuid takes."""
    listing = with_context(lambda context: context.call_for_json("turbid_devices"))
    # Scripts read these, though Turbid has no use for them: it chooses its own launches.
    unknown = ["major", "minor", "constmem", "sharedmem", "regcount", "clock"]
    return [
        {
            "id": device["number"],
            "name": device["name"],
            "runtime": runtime["name"],
            "gpu": device["gpu"],
            "devcount": listing["count"],
            "globalmem": device["memory"],
            "sm": device["units"],
            "core": device["units"],
            **dict.fromkeys([*unknown, "autoblock", "autothread", "maxgate"], 0),
        }
        for runtime in listing["runtimes"]
        for device in runtime["devices"]
    ]


def run_under_pmcx(cfg: dict[str, Any] | None = None, **keywords: Any) -> dict[str, Any]:
    result = pmcx_result(make_request(cfg, keywords), None, 0, hidden=())
    columns = result.pop("savedetflag", "")
    # pmcx.mcxlab splits detp by this entry, and would drop a column w0 that the run has added.
    if isinstance(cfg, dict) and "W" in columns and "W" not in str(cfg.get("savedetflag")).upper():
        cfg["savedetflag"] = columns.lower()
    return result


def install_as_pmcx() -> None:
    """Makes the packages pmcx and pmcxcl run on Turbid. Call it before anything imports them."""
    for name in ("pmcx", "pmcxcl"):
        if name in sys.modules and getattr(sys.modules[name], "run", None) is not run_under_pmcx:
            raise TurbidError(
                f"{name} is imported already, with its own simulator: call "
                "turbid.install_as_pmcx() before that, or start with `python -m turbid.pmcx`"
            )
    module = types.ModuleType("_pmcx", "Turbid, in place of pmcx's compiled module.")
    vars(module).update(run=run_under_pmcx, gpuinfo=gpuinfo, version=lambda: "v" + version())
    sys.modules["_pmcx"] = sys.modules["_pmcxcl"] = module
