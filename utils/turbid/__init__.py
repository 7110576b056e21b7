"""Monte Carlo transport of light in voxel volumes."""

from ._errors import DeviceError, FileError, InputError, TurbidError, TurbidWarning
from ._library import version
from ._results import Result, load, reweight
from ._run import gpuinfo, mcxlab, run

__all__ = [
    "DeviceError",
    "FileError",
    "InputError",
    "Result",
    "TurbidError",
    "TurbidWarning",
    "gpuinfo",
    "load",
    "mcxlab",
    "reweight",
    "run",
    "version",
]
