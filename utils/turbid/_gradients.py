"""The readings as a function of the media, and its backward pass, for turbid.torch and turbid.jax.

A photon of weight W that travels l and scatters s times in a medium has dW/dmua = -W l and, as a
likelihood ratio, dW/dmus = W (s / mus - l). The forward pass keeps the detected photons. By label
their rows hold l and s already; by voxel they are replayed.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._context import with_context
from ._errors import InputError, TurbidWarning
from ._request import Config
from ._results import Document, Result
from ._simulation import Simulation

Reals = NDArray[np.float64]

LABEL_FORMATS = ("byte", "short", "integer")
ONLY_READINGS: dict[str, Any] = {
    "Session.DoSaveVolume": False,
    "Session.DoPartialPath": 1,
    "Session.DoSaveExit": False,
    "Session.DoDCS": False,
    "Session.DoSaveSeed": False,
    "Session.DebugFlag": 0,
    "Session.OutputType": "x",
    "Session.OutputFormat": "h5",
    "Session.Checkpoint": 0,
    "Session.Resume": False,
}


class Readings(NamedTuple):
    """As /readings has them: [source, detector], and [source, detector, gate]."""

    weight: Any
    time_of_flight: Any


def refuse_obstacles(document: Document) -> None:
    session, domain, source = document["Session"], document["Domain"], document["Optode"]["Source"]
    rows = domain["Media"]
    obstacles = {
        "it has no detector": not session["DoPartialPath"],
        "its volume must hold labels, which give g, n and the outside; mua and mus by voxel go in "
        "the call": domain["MediaFormat"] not in (*LABEL_FORMATS, "svmc", "mixlabel"),
        "Session.GScatter changes the rate of scattering along a path": "GScatter" in session,
        "Domain.MieScatter sets mus itself": "MieScatter" in domain,
        "several patterns (SrcNum) share its photons": source.get("SrcNum", 1) > 1,
        "it lists wavelengths or cases; make a model for each, with Optode.Source.WaveLength": (
            "Wavelengths" in session or "Cases" in domain
        ),
        "it has fluorophores": any("Fluorophore" in row for row in rows),
    }
    for cause, found in obstacles.items():
        if found:
            raise InputError(f"this input cannot be differentiated: {cause}")


def survey(simulation: Simulation, document: Document) -> Result:
    """A run of one photon for each source, whose result has the media as numbers."""
    sources = len(np.atleast_2d(document["Optode"]["Source"]["Pos"]))
    brief = {"Photons": sources, "Repeat": 1, "TargetError": 0, "Importance": "none"}
    quiet = {"MaxDetPhoton": 0, "SaveImportance": False, "Strict": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TurbidWarning)
        return simulation.run(Session=brief | quiet)


def row_in_numbers(given: Document, values: Reals) -> Document:
    """A row may describe its medium by musp or by what it is made of. A Phase implies g."""
    row = dict(zip(("mua", "mus", "g", "n"), values.tolist(), strict=True))
    if "Phase" in given:
        del row["g"]
        row["Phase"] = given["Phase"]
    return row


@dataclass(frozen=True)
class ForwardPass:
    """A run, and the mus that it had if that is to be differentiated by."""

    result: Result
    mus: Reals | None
    voxels: tuple[int, ...] | None  # the grid's size, if the media were given by voxel
    gate_start: float
    gate_width: float

    @property
    def readings(self) -> Readings:
        return Readings(*(self.result[f"readings/{name}"].values for name in Readings._fields))

    def column(self, name: str) -> NDArray[Any]:
        return self.result[f"detected/{name}"].values

    def photon_factors(self, d_weight: ArrayLike, d_curves: ArrayLike) -> Reals:
        """The loss's derivative by each detected photon's weight."""
        weight, curves = self.readings
        sources, detectors, gates = curves.shape
        detector = self.column("detector")
        pair = np.where(detector > 0, detector, detectors) - 1
        if sources > 1:
            pair = pair + (self.column("source") - 1) * detectors
        # A reading is a multiple of its photons' weight, which the launched energy and Power set.
        sums = np.bincount(pair, self.column("weight"), weight.size).reshape(weight.shape)
        scale = np.divide(weight, sums, out=np.zeros(weight.shape), where=sums != 0)
        # Light that arrives before the first gate counts in the weight alone.
        factors = np.pad(np.asarray(d_curves, float), [(0, 0), (0, 0), (1, 0)])
        factors += np.asarray(d_weight, float)[..., None]
        np.multiply(factors, scale[..., None], out=factors, where=scale[..., None] != 0)
        time = self.column("time").astype(float)
        slot = np.clip((time - self.gate_start) / self.gate_width + 1, 0, gates).astype(np.intp)
        return np.asarray(factors.reshape(-1, gates + 1)[pair, slot])

    def backward(self, d_weight: ArrayLike, d_curves: ArrayLike) -> tuple[Reals, Reals | None]:
        """From a loss's gradient by the readings to that by mua and mus."""
        factors = self.photon_factors(d_weight, d_curves)
        return self.by_voxel(factors, self.voxels) if self.voxels else self.by_label(factors)

    def by_label(self, factors: Reals) -> tuple[Reals, Reals | None]:
        shares = factors * self.column("weight")
        paths = self.column("path")
        d_mua = -np.einsum("p,pm->m", shares, paths)
        if self.mus is None:
            return d_mua, None
        scatters = np.einsum("p,pm->m", shares, self.column("scatters"))
        # Where nothing scatters, no photon shows what scattering would do.
        unknown = np.where(d_mua != 0, np.nan, 0)
        return d_mua, d_mua + np.divide(scatters, self.mus, out=unknown, where=self.mus > 0)

    def by_voxel(self, factors: Reals, size: tuple[int, ...]) -> tuple[Reals, Reals | None]:
        d_mua = np.empty(size, order="F")
        d_mus = None if self.mus is None else np.empty(size, order="F")
        with_context(
            lambda context: context.call(
                "turbid_result_gradient",
                self.result._origin,
                factors.ctypes.data,
                len(factors),
                d_mua.ctypes.data,
                None if d_mus is None else d_mus.ctypes.data,
            )
        )
        return d_mua, d_mus


class Differentiable:
    """It takes what simulate() takes. `mua` and `mus` are the input's, for each label from 1."""

    def __init__(self, cfg: Config | None = None, **keywords: Any) -> None:
        self._simulation = Simulation(cfg, **keywords | ONLY_READINGS)
        self._document = self._simulation.input
        refuse_obstacles(self._document)
        self._document.pop("Shapes", None)
        first = survey(self._simulation, self._document)
        self._rows = list(
            map(row_in_numbers, self._document["Domain"]["Media"], first["media"].values)
        )
        self._curves = first["readings/time_of_flight"].shape
        self.seed: int = self._document["Session"]["RNGSeed"]
        self.labels = self._simulation.labels.T
        self.mua, self.mus = (
            np.array([row[key] for row in self._rows[1:]], float) for key in ("mua", "mus")
        )

    def by_voxel(self, values: ArrayLike) -> Reals:
        """One value for each label from 1, as a volume [x, y, z] that is 0 outside."""
        if np.shape(values) != self.mua.shape:
            raise InputError(
                f"by_voxel takes the shape {self.mua.shape}, for the labels from 1; "
                f"not {tuple(np.shape(values))}"
            )
        return np.asarray(np.append(0.0, values)[self.labels])

    def _shape_of_media(self, mua: Any, mus: Any) -> tuple[int, ...]:
        shapes = [tuple(values.shape) for values in (mua, mus) if values is not None]
        if not shapes:
            raise InputError("give mua, mus or both")
        if shapes[0] != shapes[-1] or shapes[0] not in (self.mua.shape, self.labels.shape):
            raise InputError(
                f"mua and mus must both have the shape {self.mua.shape}, for the labels from 1, or "
                f"{self.labels.shape}, for the voxels; not {' and '.join(map(str, shapes))}"
            )
        return shapes[0]

    def _in_voxels(self, mua: Reals, mus: Reals, session: Document) -> Simulation:
        domain = self._document["Domain"]
        phases = any("Phase" in row for row in self._rows)
        if "Layers" in domain or domain["MediaFormat"] not in LABEL_FORMATS or phases:
            raise InputError(
                "layers, split voxels, mixed labels and media with a Phase take mua and mus by "
                "label only"
            )
        if self._document["Session"].get("Precision") == "fp16":
            raise InputError("a gradient by voxel is a replay, which needs Session.Precision fp32")
        channels = [mua, mus]
        if len({(row["g"], row["n"]) for row in self._rows[1:]}) > 1:
            channels += [self.by_voxel([row[key] for row in self._rows[1:]]) for key in ("g", "n")]
        volume = np.empty((len(channels), *self.labels.shape), np.float32, order="F")
        for channel, values in zip(volume, channels, strict=True):
            channel[...] = values
        inside = self.labels != 0
        if (np.isnan(volume[0] + volume[1]) & inside).any():
            raise InputError("mua or mus is NaN in a voxel of the tissue")
        np.copyto(volume, np.nan, where=~inside)
        document = self._document | {"Domain": domain | {"Media": self._rows[:2]}}
        return Simulation(document, vol=volume, Session=session)

    def _in_labels(self, mua: Reals, mus: Reals, session: Document) -> Simulation:
        tissues = zip(self._rows[1:], mua, mus, strict=True)
        rows = [self._rows[0], *(row | {"mua": a, "mus": s} for row, a, s in tissues)]
        return self._simulation.replace(Domain={"Media": rows}, Session=session)

    def _forward(
        self,
        mua: NDArray[Any] | None,
        mus: NDArray[Any] | None,
        seed: int | None,
        for_mua: bool,
        for_mus: bool,
    ) -> ForwardPass:
        """The photons are kept only if there is something to differentiate by."""
        shape = self._shape_of_media(mua, mus)
        by_voxel = len(shape) == 3
        mua, mus = (
            np.array(given, float) if given is not None else self.by_voxel(own) if by_voxel else own
            for given, own in [(mua, self.mua), (mus, self.mus)]
        )
        seed = self.seed if seed is None else seed
        if seed < 1:
            raise InputError(f"seed is {seed}; it must be at least 1")
        split = self._document["Session"]["Importance"] != "none"
        columns = "D" + ("B" * split if by_voxel else "P" + "S" * for_mus)
        kept = for_mua or for_mus
        session = {"RNGSeed": seed, "SaveDataMask": columns, "MaxDetPhoton": None if kept else 0}
        result = (self._in_voxels if by_voxel else self._in_labels)(mua, mus, session).run()
        rows = result._attributes["detected"]
        if kept and rows["saved"] < rows["count"]:
            raise InputError(
                f"a gradient needs all {rows['count']} detected photons, and there is memory for "
                f"{rows['saved']}: add up the gradients of smaller runs with other seeds"
            )
        window = self._document["Forward"]
        return ForwardPass(
            result,
            mus if for_mus else None,
            shape if by_voxel else None,
            window["T0"],
            window["Dt"],
        )
