"""Decides whether two runs differ by more than their noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._request import make_request
from ._results import Result, tallied_volume
from ._simulation import simulate

Array = NDArray[Any]

FALSE_ALARMS = 1e-3  # the chance of calling two runs of one input different
# Beyond this relative error, a cell's few photons are far from Gaussian.
NOISIEST_JUDGED = 0.2
LEAST_JUDGED_SHARE = 0.5  # of the light, to say that two runs agree
ROUNDING = 1e-6  # of float32 arithmetic: the only noise where nothing scatters
PILOT_PHOTONS = 1_000_000


@dataclass(frozen=True)
class Noise:
    """Variances for one photon. Those of a run are smaller by its number of photons."""

    volume: Array  # over the cell's value, with which it grows
    sampled: Array  # True where enough photons came for the variance to be known
    absorbed: float
    batches: int


@dataclass(frozen=True)
class Comparison:
    name: str
    relative: Array  # (second - first) / their mean; NaN in cells too noisy to judge
    scores: Array  # the same difference in standard errors
    cells: Array  # True where it is more than noise
    worst: tuple[int, ...]
    judged_share: float  # of the light
    absorbed_score: float
    absorbed_differs: bool

    @property
    def differs(self) -> bool:
        return self.absorbed_differs or bool(self.cells.any())


def common_volume(first: Result, second: Result) -> str:
    """The name of the volume to compare, once it is known to mean the same in both runs."""
    name = tallied_volume(first)
    if name is None or tallied_volume(second) is None:
        raise InputError("both files need a volume")
    for key in ("output_type", "normalized", "voxel_mm", "time_start", "gate_width"):
        if first.attrs[key] != second.attrs[key]:
            raise InputError(f"{key} differs: {first.attrs[key]} and {second.attrs[key]}")
    if first[name].shape != second[name].shape:
        raise InputError(f"the shapes differ: {first[name].shape} and {second[name].shape}")
    if name + "_imag" in first or name + "_imag" in second:
        raise InputError("frequency-domain volumes have no error bars for their phase")
    if not first.attrs["normalized"] and first.attrs["photons"] != second.attrs["photons"]:
        raise InputError("volumes that are not normalised need equal photon counts")
    return name


def noise(volume: Array, relative_error: Array, facts: dict[str, Any]) -> Noise:
    spread = np.nan_to_num(relative_error, nan=1, posinf=1) ** 2 * np.abs(volume.astype(float))
    absorbed_error = facts["absorbed_fraction_error"] or 0
    photons = facts["photons"]
    sampled = (relative_error < NOISIEST_JUDGED) & (volume != 0)
    return Noise(spread * photons, sampled, absorbed_error**2 * photons, facts["batches"])


def stored_noise(result: Result, name: str) -> Noise | None:
    if "relative_error" not in result:
        return None
    return noise(result[name].values, result["relative_error"].values, result.attrs)


def pilot_noise(result: Result, name: str, photons: int) -> Noise:
    """Measures a run's noise by repeating its start with error bars."""
    request = make_request(result.input, {"nphoton": photons, "respin": 1, "uncertainty": True})
    pilot = simulate(request)
    volume = pilot.arrays[name]
    if not result.attrs["normalized"]:
        volume = volume * (result.attrs["photons"] / pilot.summary["photons"])
    return noise(volume, pilot.arrays["relative_error"], pilot.summary)


def tail_chance(scores: Array, freedom: float) -> Array:
    """P(|t| > |score|) for Student's t, by Wallace's normalising transform."""
    normal = (
        np.sqrt(freedom * np.log1p(scores**2 / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
    )
    return np.array([math.erfc(value / math.sqrt(2)) for value in normal])


def beyond_noise(scores: Array, freedom: float, false_alarms: float) -> Array:
    """Benjamini and Hochberg's rule, which holds also where neighbouring cells share photons."""
    sizes = np.abs(scores[~np.isnan(scores)])
    suspects = -np.sort(-sizes[sizes > 3])
    allowed = false_alarms * np.arange(1, len(suspects) + 1) / len(sizes)
    found = suspects[tail_chance(suspects, freedom) <= allowed]
    return np.asarray(np.abs(scores) >= found.min(initial=np.inf))


def compare(first: Result, second: Result, name: str, noises: list[Noise]) -> Comparison:
    """`noises` holds the noise of either run, or of both."""
    per_photon = 1 / first.attrs["photons"] + 1 / second.attrs["photons"]
    freedom = sum(each.batches - 1 for each in noises)
    a, b = first[name].values.astype(float), second[name].values.astype(float)
    mean = (np.abs(a) + np.abs(b)) / 2
    # A cell that got too few photons also got too small an error bar, so go by the brighter run.
    spread = np.max([each.volume for each in noises], axis=0)
    variance = spread * np.maximum(np.abs(a), np.abs(b)) * per_photon
    error = np.sqrt(variance + (ROUNDING * mean) ** 2)
    sampled = np.any([each.sampled for each in noises], axis=0)
    judged = sampled & (error < NOISIEST_JUDGED * mean)
    if not judged.any():
        raise InputError("every voxel is too noisy to judge: run more photons")
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.where(judged, (b - a) / error, np.nan)
        relative = np.where(judged, (b - a) / mean, np.nan)

    change = second.attrs["absorbed_fraction"] - first.attrs["absorbed_fraction"]
    absorbed_error = math.sqrt(max(each.absorbed for each in noises) * per_photon)
    absorbed_score = change / math.hypot(absorbed_error, ROUNDING)
    return Comparison(
        name=name,
        relative=relative,
        scores=scores,
        cells=beyond_noise(scores, freedom, FALSE_ALARMS / 2),
        worst=tuple(map(int, np.unravel_index(np.nanargmax(np.abs(scores)), scores.shape))),
        judged_share=mean[judged].sum() / mean.sum(),
        absorbed_score=absorbed_score,
        absorbed_differs=beyond_noise(np.array([absorbed_score]), freedom, FALSE_ALARMS / 2)[0],
    )
