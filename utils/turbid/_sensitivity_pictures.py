"""The figure of `turbid plot` for a sensitivity matrix."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm, SymLogNorm
from matplotlib.figure import Figure

from ._errors import InputError
from ._pictures import new_figure, new_panels, scene_of, slices
from ._scene import Array, Scene, axis_label
from ._sensitivity import Sensitivity

Choice = tuple[int | None, int | None, float | None]  # a source, a detector and a wavelength


def describe(result: Sensitivity, rows: Array) -> str:
    channels = result.channels.isel(channel=rows)
    if len(rows) > 1:
        text = f"the sum of {len(rows)} channels"
    else:
        text = f"S{channels['source'].item()} to D{channels['detector'].item()}"
        text += f", {channels['separation'].item():.1f} mm"
    if "wavelength" in channels:
        text += " at " + " and ".join(f"{nm:g}" for nm in np.unique(channels["wavelength"])) + " nm"
    return text


def centre_of(weights: Array) -> Array:
    """The voxel (x, y, z) at the centre of mass of a [z, y, x] volume."""
    profiles = [weights.sum(axis=others) for others in [(0, 1), (0, 2), (1, 2)]]
    return np.array([round(np.average(np.arange(len(p)), weights=p)) for p in profiles])


def show_largest(figure: Figure, scene: Scene, volume: Array, label: str, **style: object) -> None:
    """A montage is curved, so no slice holds it. Each view shows the extremes behind it."""
    (row,) = figure.subfigs[1:]
    voxel = centre_of(np.abs(volume))
    panels = new_panels(row, scene)
    for axes, view in zip(panels, scene.views, strict=True):
        along = 2 - view.normal
        extremes = np.take_along_axis(volume, np.abs(volume).argmax(along, keepdims=True), along)
        image = scene.show(axes, view, voxel, extremes.squeeze(along), **style)
        axes.set_title(f"largest along {'xyz'[view.normal]}", fontsize="medium")
    row.colorbar(image, ax=panels, label=label, shrink=0.85)


def plot(
    result: Sensitivity,
    title: str,
    name: str | None,
    choice: Choice,
    gate: int | None,
    decades: float,
    case: int | None,
    band: int,
) -> Figure:
    """Slices through the middle of a channel or of a sum of them, and then views through it all."""
    if not 0 < decades <= 30:
        raise InputError(f"--decades is {decades:g}, but must be above 0 and at most 30")
    if case is not None or band:
        raise InputError("a sensitivity matrix has no cases or bands: give --wavelength in nm")
    of = name or "d_mua"
    if gate is not None and not of.startswith("gates_"):
        of = "gates_" + of
    array = result.volume(*choice, of=of, gate=gate)
    volume, quantity = np.nan_to_num(array.values), array.attrs["quantity"]
    if not (peak := float(np.abs(volume).max())) > 0:
        raise InputError(f"{of} is zero everywhere")
    faintest = peak * 10**-decades
    if volume.max() <= 0:
        volume, quantity = -volume, "\N{MINUS SIGN}" + quantity
        colours = colormaps["inferno"].with_extremes(bad="black")
        style = {"norm": LogNorm(faintest, peak), "cmap": colours}
    else:
        style = {"norm": SymLogNorm(faintest, vmin=-peak, vmax=peak), "cmap": colormaps["RdBu_r"]}
    title += ": " + describe(result, result.rows(*choice))
    title += "" if gate is None else f", gate {gate}"
    scene = scene_of(result)
    is_solid = len(scene.views) > 1
    figure, rows = new_figure(title, scene, 1 + is_solid)
    label = axis_label(quantity, array.attrs["units"])
    slices(rows[0], scene, centre_of(np.abs(volume)), volume, label, **style)
    if is_solid:
        show_largest(figure, scene, volume, label, **style)
        # The layout of panels with a fixed aspect settles only at the second drawing.
        figure.draw_without_rendering()
    return figure
