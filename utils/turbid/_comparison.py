"""Decides whether two runs differ by more than their noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._results import Result, error_name, tallied_volumes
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


def output_type(result: Result, name: str) -> str:
    """The letter of Session.OutputType that made a volume."""
    letters = str(result.attrs["output_type"])
    own = {"fluence": "xf", "absorption": "e", "pathlength": "l"}.get(name, "")
    return next((letter for letter in letters if letter in own), letters)


def common_volume(first: Result, second: Result, name: str | None = None) -> str:
    """The name of the volume to compare, once it is known to mean the same in both runs."""
    if "balance/source" in first or "balance/source" in second:
        raise InputError("runs with cases, wavelengths or fluorescence cannot be compared")
    ours, theirs = tallied_volumes(first), tallied_volumes(second)
    if not ours or not theirs:
        raise InputError("both files need a volume")
    shared = [n for n in ours if n in theirs and output_type(first, n) == output_type(second, n)]
    if not shared:
        types = (result.attrs["output_type"] for result in (first, second))
        raise InputError("output_type differs: " + " and ".join(types))
    name = name or shared[0]
    if name not in shared:
        raise InputError(f"--array is {name}, but both files have only: {', '.join(shared)}")
    for key in ("normalized", "voxel_mm", "time_start", "gate_width"):
        if first.attrs[key] != second.attrs[key]:
            raise InputError(f"{key} differs: {first.attrs[key]} and {second.attrs[key]}")
    a, b = (result._settings["Domain"]["LengthUnit"] for result in (first, second))
    if a != b:
        raise InputError(f"Domain.LengthUnit differs: {a} and {b}")
    if first[name].shape != second[name].shape:
        raise InputError(f"the shapes differ: {first[name].shape} and {second[name].shape}")
    for key in ("Region", "Binning"):
        a, b = (result._settings["Session"].get(key, "none") for result in (first, second))
        if a != b and not all(first[axis].equals(second[axis]) for axis in "xyz"):
            raise InputError(f"Session.{key} differs: {a} and {b}")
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
    errors = error_name(result, name)
    return noise(result[name].values, result[errors].values, result.attrs) if errors else None


def pilot_noise(result: Result, name: str, photons: int) -> Noise:
    """Measures a run's noise by repeating its start with error bars."""
    pilot = simulate(result.input, nphoton=photons, respin=1, uncertainty=True)
    volume = pilot[name].values
    if not result.attrs["normalized"]:
        volume = volume * (result.attrs["photons"] / pilot.attrs["photons"])
    errors = error_name(pilot, name)
    assert errors is not None
    return noise(volume, pilot[errors].values, pilot.attrs)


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
