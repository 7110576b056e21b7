"""Many sets of media in one run."""

import base64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._context import Progress
from ._errors import InputError
from ._request import Config, encode, make_request, numbers
from ._results import Result
from ._simulation import Simulation, execute


def packed(media: ArrayLike) -> bytes:
    """As a JData array, which holds the bytes as they are."""
    array = numbers(media, "media")
    if array is None or array.ndim != 3 or array.shape[2] != 4 or not array.size:
        given = "not an array of numbers" if array is None else f"of the shape {array.shape}"
        raise InputError(
            f"media is {given}; it must be [case, label, 4], with rows of mua, mus, g and n, the "
            "outside first"
        )
    return encode(
        {
            "_ArrayType_": "double",
            "_ArraySize_": array.shape,
            "_ArrayZipType_": "base64",
            "_ArrayZipData_": base64.b64encode(np.ascontiguousarray(array, "<f8").data).decode(),
        }
    )


def sweep(
    cfg: Config | Simulation | None = None,
    *,
    media: ArrayLike,
    progress: Progress | None = None,
    save: bool = False,
    **keywords: Any,
) -> Result:
    """As simulate(), once for each case of `media`. The result's arrays begin with the axis "case".

    media is [case, label, 4]: mua and mus in 1/mm, g and n, for each label from 0, the outside.
    Every case runs the same photons, and has the bits that it would have alone.
    """
    base = cfg._handle if isinstance(cfg, Simulation) else None
    request = make_request(None if isinstance(cfg, Simulation) else cfg, keywords)
    request.fields["Domain.Cases"] = packed(media)
    if not {name.lower() for name in keywords} & {"outputformat", "session.outputformat"}:
        request.set("outputformat", "h5")
    return execute(request, base, progress, save)
