"""sensitivity(), and the result that holds its sparse matrix."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._context import Progress
from ._errors import InputError
from ._request import Config, Request, make_request
from ._results import FilePath, Result
from ._simulation import execute

if TYPE_CHECKING:
    import nibabel
    import scipy.sparse
    import xarray as xr
    from matplotlib.figure import Figure

DOCUMENT_ENDINGS = (".json", ".inp")
CHANNEL_LABELS = ("source", "detector", "wavelength")
SIGNATURE, HEADER_BYTES = "Turbid: ", 348  # of the images that to_nifti writes


class Sensitivity(Result):
    """What sensitivity() returns, and load() for its file.

    `channels` has the readings of each row of the matrix, by source, detector and wavelength. The
    methods take `of`, the name of a derivative: d_mua and d_mus are those of ln(reading), and
    mean_time_, amplitude_, phase_ or gates_ may come before either. Sources, detectors and gates
    count from 1, and wavelengths are in nm.
    """

    @functools.cached_property
    def channels(self) -> xr.Dataset:
        """In the order of the matrix's rows; .sel(source=1, detector=2) picks from them."""
        plain = super()._group("channels")
        assert plain is not None
        return plain.set_index(channel=[name for name in CHANNEL_LABELS if name in plain])

    def _group(self, group: str) -> xr.Dataset | None:
        return self.channels if group == "channels" else super()._group(group)

    @property
    def derivatives(self) -> list[str]:
        """The names that `of` may have."""
        paths = (path.partition("/") for path in sorted(self._variables))
        names = [name if group == "sensitivity" else f"{group}_{name}" for group, _, name in paths]
        return sorted((name for name in names if name.endswith(("d_mua", "d_mus"))), key=len)

    def _sparse(self, of: str) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        if of not in self.derivatives:
            raise InputError(f"this matrix has no {of}; it has {', '.join(self.derivatives)}")
        group = "gates" if of.startswith("gates_") else "sensitivity"
        start, voxel, values = (
            self._variables[f"{group}/{name}"]
            for name in ("start", "voxel", of.removeprefix("gates_"))
        )
        return start.values.astype(np.int64), voxel.values, values.values, values.attrs

    def rows(
        self,
        source: int | None = None,
        detector: int | None = None,
        wavelength: float | None = None,
    ) -> NDArray[np.intp]:
        """The numbers, from 0, of the channels that have all that is given."""
        wanted = given(source=source, detector=detector, wavelength=wavelength)
        chosen = np.ones(self.channels.sizes["channel"], bool)
        for name, value in wanted.items():
            if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf":
                raise InputError(f"{name} is {value!r}; it must be one number")
            column = self._variables.get(f"channels/{name}")
            chosen &= column is not None and abs(column.values - float(value)) < 0.5
        if not chosen.any():
            words = " and ".join(f"{name} {float(value):g}" for name, value in wanted.items())
            raise InputError(f"this matrix has no channel with {words}")
        return np.flatnonzero(chosen)

    def matrix(self, of: str = "d_mua") -> scipy.sparse.csr_array:
        """[channel, voxel], with the voxels in the order of result["labels"].values.ravel().

        That of the gates has a row for each channel and gate, with the gate fastest.
        """
        import scipy.sparse

        start, voxel, values, _ = self._sparse(of)
        # With indices of one type, SciPy shares them. A grid has under 2^31 voxels.
        if start[-1] < 2**31:
            start, voxel = start.astype(np.int32), voxel.view(np.int32)
        shape = len(start) - 1, self._variables["labels"].values.size
        return scipy.sparse.csr_array((values, voxel, start), shape, copy=True)

    def volume(
        self,
        source: int | None = None,
        detector: int | None = None,
        wavelength: float | None = None,
        *,
        of: str = "d_mua",
        gate: int | None = None,
    ) -> xr.DataArray:
        """[z, y, x]: one channel, or the sum of all those that have what is given."""
        start, voxel, values, attrs = self._sparse(of)
        rows = self.rows(source, detector, wavelength)
        if of.startswith("gates_"):
            gates = self.channels.sizes["time"]
            if gate not in range(1, gates + 1):
                raise InputError(f"gate is {gate}, but {of} needs one from 1 to {gates}")
            rows = rows * gates + (gate or 0) - 1
        elif gate is not None:
            raise InputError(f"{of} is of all gates together; those of one begin with gates_")
        labels = self["labels"]
        total = np.zeros(labels.size, np.float32)
        for row in rows:
            entries = slice(start[row], start[row + 1])
            total[voxel[entries]] += values[entries]
        volume = labels.copy(data=total.reshape(labels.shape)).rename(of)
        volume.attrs = dict(attrs)
        return volume

    def to_nifti(
        self,
        path: FilePath | None = None,
        source: int | None = None,
        detector: int | None = None,
        wavelength: float | None = None,
        *,
        of: str = "d_mua",
        gate: int | None = None,
    ) -> nibabel.Nifti1Image:
        """That volume as an image that overlays the MRI. It is also saved, if there is a path."""
        import nibabel

        volume = self.volume(source, detector, wavelength, of=of, gate=gate)
        affine = np.reshape(self.attrs["affine"], (4, 4))
        image = nibabel.Nifti1Image(volume.values.T, affine)
        forms = self._settings["Domain"].get("NIfTI", {})
        image.set_sform(affine, forms.get("SFormCode") or forms.get("QFormCode") or "scanner")
        if forms.get("QFormCode", 1):
            # Some viewers prefer the qform. It moves with the region and bins as the sform has.
            own = square(self._settings["Domain"].get("Affine", affine))
            qform = square(forms.get("QForm", own)) @ np.linalg.solve(own, affine)
            image.set_qform(qform, forms.get("QFormCode", 1))
        image.header.set_xyzt_units("mm")
        image.header["descrip"] = f"{SIGNATURE}{volume.attrs['quantity']}, {volume.attrs['units']}"
        if path is not None:
            refuse_to_replace_another_image(path)
            nibabel.save(image, path)
        return image

    def plot(
        self,
        array: str | None = None,
        source: int | None = None,
        gate: int | None = None,
        decades: float = 6,
        case: int | None = None,
        band: int = 0,
        *,
        detector: int | None = None,
        wavelength: float | None = None,
    ) -> Figure:
        """The picture of `turbid plot`, whose options these are."""
        from ._sensitivity_pictures import plot

        title = os.path.basename(self._settings["Session"]["ID"])
        return plot(self, title, array, (source, detector, wavelength), gate, decades, case, band)

    def __repr__(self) -> str:
        count = self.channels.sizes["channel"]
        return f"<turbid.Sensitivity of {count} channels: {', '.join(self.derivatives)}>"


def square(affine: ArrayLike) -> NDArray[np.float64]:
    return np.vstack([np.asarray(affine, float)[:3], [0, 0, 0, 1]])


def refuse_to_replace_another_image(path: FilePath) -> None:
    """The MRI is the likeliest one to lie in the same folder."""
    import nibabel

    if not os.fsdecode(path).endswith((".nii", ".nii.gz")):
        raise InputError(f"{os.fsdecode(path)} must end in .nii or .nii.gz")
    if not os.path.exists(path):
        return
    try:
        with nibabel.openers.Opener(os.fsdecode(path)) as file:
            ours = SIGNATURE.encode() in file.read(HEADER_BYTES)
    except (OSError, EOFError):
        ours = False
    if not ours:
        raise InputError(
            f"the image would replace {os.fsdecode(path)}, which to_nifti did not write; "
            "give it another name, or remove that file"
        )


def request_of_head(head: Any) -> Request:
    if hasattr(head, "dataobj"):  # an image of nibabel's
        # Headers hold single precision, whose rounding must not make cubes unequal.
        edges = np.linalg.norm(head.affine[:3, :3], axis=0).round(5)
        keys = {"vol": np.asarray(head.dataobj), "Domain.Affine": head.affine[:3]}
        return make_request(None, keys | {"Domain.LengthUnit": edges})
    name = os.fsdecode(head) if isinstance(head, str | os.PathLike) else ""
    is_json = name.lower().endswith(DOCUMENT_ENDINGS) or name.lstrip().startswith("{")
    if is_json or isinstance(head, Mapping):
        return make_request(head, {})
    return make_request(None, {"vol": head})


def keys_of_probe(probe: Any) -> dict[str, Any]:
    if isinstance(probe, Mapping):
        return dict(probe)
    if probe is None or isinstance(probe, str | os.PathLike):
        return given(File=probe)
    if isinstance(probe, tuple | list) and [np.ndim(part) for part in probe] == [2, 2]:
        return {"Sources": probe[0], "Detectors": probe[1]}
    raise InputError(
        "probe must be a SNIRF file, a pair (sources, detectors) of arrays [optode, xyz], or a "
        "dict of the keys of Optode.Probe"
    )


def has_several_tables(media: Any) -> bool:
    """Whether it is a dict of tables, or a list of them: media[0][0] is then a whole row."""
    if isinstance(media, Mapping):
        return True
    listed = (Sequence, np.ndarray)
    for _ in range(2):
        if not isinstance(media, listed) or isinstance(media, str) or not len(media):
            return False
        media = media[0]
    return isinstance(media, (*listed, Mapping)) and not isinstance(media, str)


def given(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def sensitivity(
    head: Config | ArrayLike | nibabel.spatialimages.SpatialImage,
    *,
    probe: FilePath | Sequence[ArrayLike] | Mapping[str, Any] | None = None,
    media: Any = None,
    wavelengths: ArrayLike | None = None,
    channels: ArrayLike | None = None,
    max_separation: float | None = None,
    unit: str | None = None,
    transform: ArrayLike | None = None,
    radius: float | None = None,
    error: float | None = None,
    scattering: bool | None = None,
    gates: bool | None = None,
    mean_time: bool | None = None,
    frequency: float | None = None,
    progress: Progress | None = None,
    save: bool = False,
    **keywords: Any,
) -> Sensitivity:
    """Each channel's reading, and its derivatives by the media in each voxel.

    head is a volume of labels (a file, an image of nibabel's, or an array [x, y, z]), or a document
    as for simulate().
    probe is a SNIRF file, a pair of arrays (sources, detectors), or the keys of Optode.Probe. unit
    is that of its positions, such as "cm". transform is the 4 x 4 matrix from the probe's frame to
    the volume's, in mm. radius is that of the detectors in mm.
    channels has rows of a source and a detector, from 1, and perhaps a wavelength in nm.
    media is a table as in Domain.Media, or a dict of them by the wavelength in nm.
    error is the relative standard error that every reading reaches; by default 0.02.
    scattering, gates, mean_time and a frequency in Hz add their derivatives.

    Further keywords are those of simulate().
    """
    request = request_of_head(head)
    several = has_several_tables(media)
    probe_keys = keys_of_probe(probe) | given(Unit=unit, Transform=transform, R=radius)
    own = given(
        Channels=channels,
        MaxSeparation=max_separation,
        Media=media if several else None,
        Scattering=scattering,
        Gates=gates,
        MeanTime=mean_time,
    )
    keys = {
        "Session.Sensitivity": own,
        "Session.Wavelengths": wavelengths,
        "Session.TargetError": error,
        "Domain.Media": None if several else media,
        "Optode.Probe": probe_keys or None,
        "Optode.Source.Frequency": frequency,
    }
    request.fields |= make_request(None, keys | keywords).fields
    result = execute(request, None, progress, save)
    assert isinstance(result, Sensitivity)
    return result
