"""Monte Carlo transport of light in voxel volumes."""

from ._errors import DeviceError, FileError, InputError, TurbidError, TurbidWarning
from ._library import version
from ._results import Result, load, reweight
from ._run import gpuinfo, install_as_pmcx, mcxlab, run
from ._sensitivity import Sensitivity, sensitivity
from ._simulation import Simulation, simulate
from ._sweep import sweep

__all__ = [
    "DeviceError",
    "FileError",
    "InputError",
    "Result",
    "Sensitivity",
    "Simulation",
    "TurbidError",
    "TurbidWarning",
    "gpuinfo",
    "install_as_pmcx",
    "load",
    "mcxlab",
    "reweight",
    "run",
    "sensitivity",
    "simulate",
    "sweep",
    "version",
]


def __getattr__(name: str) -> str:
    # On demand, so that importing the package does not load the library.
    if name == "__version__":
        return version()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
