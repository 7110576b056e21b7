"""The figures of `turbid plot`, `turbid preview` and `turbid compare`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from xarray import DataArray

from ._case_pictures import spectra
from ._comparison import Comparison
from ._errors import InputError
from ._results import Result, case_axis, error_name, tallied_volumes, volume_names
from ._scene import DETECTOR_COLOUR, SOURCE_COLOUR, Array, Scene, axis_label
from ._simulation import Simulation
from ._tally_pictures import draw_instruments, draw_panels, panel_names, panels_of

PANEL_INCHES = 3.6
LEGEND_ENTRIES = 12


def new_figure(title: str, scene: Scene, rows: int) -> tuple[Figure, list[SubFigure]]:
    size = (max(2, len(scene.views)) * PANEL_INCHES + 1.2, rows * PANEL_INCHES + 0.3)
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure, list(figure.subfigures(rows, squeeze=False).ravel())


def new_panels(row: SubFigure, scene: Scene) -> list[Axes]:
    """The views share one scale, unless that would leave a sliver."""
    widths = np.array([scene.lengths[view.across] for view in scene.views])
    ratios = np.maximum(widths / widths.max(), 0.5)
    return list(row.subplots(1, len(widths), squeeze=False, width_ratios=ratios)[0])


def depth_profile(
    axes: Axes, scene: Scene, values: Array, label: str | None, norm: Normalize | None
) -> None:
    """For layers whose tally has only z. Dotted lines are the interfaces."""
    edges = scene.corner[2] + np.arange(len(values) + 1) * scene.spacing[2]
    if isinstance(norm, LogNorm):
        values = np.where(values > 0, values, np.nan)
        axes.set_yscale("log")
    axes.stairs(values, edges, baseline=None, linewidth=1.5)
    for depth in scene.depths[scene.depths <= edges[-1] * (1 + 1e-9)]:
        axes.axvline(depth, color="0.5", linestyle=":", linewidth=1)
    axes.set_xlabel("z (mm)")
    axes.set_ylabel(label or "")


def slices(
    row: SubFigure, scene: Scene, voxel: Array, volume: Array, label: str | None, **style: Any
) -> None:
    """A row of slices through a voxel, with a colour bar if there is a label for it."""
    if scene.layers and max(scene.size[:2]) == 1:
        depth_profile(row.subplots(), scene, volume.ravel(), label, style.get("norm"))
        return
    panels = new_panels(row, scene)
    images = [
        scene.show(axes, view, voxel, view.cut(volume, voxel), **style)
        for axes, view in zip(panels, scene.views, strict=True)
    ]
    if label is not None:
        row.colorbar(images[0], ax=panels, label=label, shrink=0.85)


def body_of(document: dict[str, Any]) -> Simulation:
    """The least of a resolved input that gives its surfaces again."""
    kept = ("DoMismatch", "BCFlags", "Wavelengths")
    session = {key: value for key, value in document["Session"].items() if key in kept}
    session |= {"Photons": 1e6, "DoSaveVolume": False}
    optode = {"Source": document["Optode"]["Source"] | {"ID": 0}}
    return Simulation(document | {"Session": session, "Optode": optode})


def scene_of(result: Result) -> Scene:
    """A volume of over 2 GB is not stored with the input, and is drawn as its voxels."""
    is_cut = "tissue_share" in result and "Shapes" in result.input
    labels_at = body_of(result.input).labels_at if is_cut else None
    return Scene(result._settings, result["labels"].values, binned=True, labels_at=labels_at)


def five_axes(array: DataArray) -> Array:
    """As [source, gate, z, y, x], which a volume that has no gates or no sources lacks."""
    gates = array.sizes.get("time", 1)
    return np.reshape(array.values, (-1, gates, *array.shape[-3:]))


def choose(count: int, number: int, option: str) -> int:
    if not 1 <= number <= count:
        raise InputError(f"{option} is {number}, but this result has 1 to {count}")
    return number - 1


def magnitude(result: Result, name: str, source: int, gate: int | None) -> tuple[Array, str]:
    """One volume, of a gate or of all of them together, and its colour bar's label."""
    array = result[name]
    quantity, units = array.attrs["quantity"], array.attrs["units"]
    if "window" in array.dims:  # an adjoint Jacobian's quantity names the property
        quantity = f"Jacobian for {quantity}"
    gates = slice(None) if gate is None else slice(gate, gate + 1)
    values = five_axes(array)
    volume = values[source, gates].sum(axis=0, dtype=float)
    if name + "_imag" in result:
        volume = np.hypot(volume, result[name + "_imag"].values[source, gates].sum(axis=0))
        quantity = f"amplitude of {quantity}"
    elif volume.min() < 0:
        volume, quantity = np.abs(volume), f"magnitude of {quantity}"
    if gate is None and values.shape[1] > 1 and units.endswith((" s)", "/s")):
        volume, quantity = volume / values.shape[1], f"time-averaged {quantity}"
    return volume, axis_label(quantity, units)


def peak_voxel(volume: Array) -> Array:
    return np.array(np.unravel_index(volume.argmax(), volume.shape)[::-1])


def importance_slices(
    row: SubFigure, result: Result, scene: Scene, source: int, gate: int | None
) -> None:
    """A map has no sum over gates. Photons split as it reddens, and play roulette as it pales."""
    array = result["importance"]
    volume = array.values[source, gate or 0]
    label = axis_label(array.attrs["quantity"], array.attrs["units"])
    if array.sizes["time"] > 1:
        label += f", in gate {(gate or 0) + 1}"
    voxel = peak_voxel(volume)  # at the faintest detector
    if result.attrs["importance"] == "volume":
        voxel = scene.entry_voxel(scene.sources[min(source, len(scene.sources) - 1)])
    reach = max(volume.max(), 10)
    colours = colormaps["RdBu_r"].with_extremes(bad="0.85")
    slices(row, scene, voxel, volume, label, norm=LogNorm(1 / reach, reach), cmap=colours)


def log_curve(axes: Axes, result: Result, values: Array, **style: Any) -> None:
    edges = result.attrs["time_start"] + result.attrs["gate_width"] * np.arange(len(values) + 1)
    if np.any(values > 0):
        axes.stairs(np.where(values > 0, values, np.nan), edges * 1e9, baseline=None, **style)
        axes.set_yscale("log")
    axes.set_xlabel("time (ns)")


def emitter(result: Result, scene: Scene, array: DataArray, index: int) -> int:
    """The source whose light is in a volume. A source may have one for each detector."""
    if array.dims[0] == "source":
        return index
    if "window" in array.dims and (pairs := result._settings["Optode"].get("SDMap")):
        return int(pairs[index][0]) - 1
    return index * len(scene.sources) // len(five_axes(array))


def time_curves(row: SubFigure, result: Result, name: str | None, index: int, source: int) -> None:
    readings = result.readings
    panels = list(row.subplots(1, (name is not None) + (readings is not None), squeeze=False)[0])
    if name is not None:
        axes, array = panels.pop(0), result[name]
        log_curve(axes, result, np.abs(array.values[index].mean(axis=(1, 2, 3), dtype=float)))
        axes.set_ylabel(axis_label(array.attrs["quantity"], array.attrs["units"]))
        axes.set_title("Mean over the volume", fontsize="medium")
    if readings is not None:
        axes, curves = panels.pop(0), readings["time_of_flight"]
        chosen = curves.values[min(source, len(curves) - 1)]
        for number, curve in zip(curves["detector"].values, chosen, strict=True):
            log_curve(axes, result, curve, label=f"detector {number}" if number > 0 else "faces")
        units = curves.attrs["units"]
        light = "share of the launched light" if units == "1" else "detected light"
        axes.set_ylabel(f"{light} in each gate" + ("" if units == "1" else f", {units}"))
        axes.set_title("Time of flight", fontsize="medium")
        if 0 < len(axes.patches) <= LEGEND_ENTRIES:
            axes.legend(fontsize="small")


def error_map(errors: Array, values: Array, gate: int | None) -> tuple[Array, str]:
    """The gates' errors are correlated and do not add up, so each voxel shows one gate's."""
    shown = values.argmax(axis=0)[None] if gate is None else np.full((1, 1, 1, 1), gate)
    percent = 100 * np.take_along_axis(np.where(values > 0, errors, np.nan), shown, axis=0)[0]
    several = gate is None and len(values) > 1
    return percent, "standard error (%)" + (" in the brightest gate" if several else "")


def plot(
    result: Result,
    title: str,
    name: str | None,
    source: int,
    gate: int | None,
    decades: float,
    case: int | None = None,
    band: int = 0,
) -> Figure:
    """Several cases are drawn against each other, unless one case or array is asked for."""
    if not 0 < decades <= 30:
        raise InputError(f"--decades is {decades:g}, but must be above 0 and at most 30")
    if "balance/source" not in result and not case and not band:
        return plot_case(result, title, name, source, gate, decades)
    chosen, sizes = result.case(case or 0, band), result.balance.sizes
    title += f", fluorescence at {chosen.attrs['wavelength']:g} nm" if band else ""
    if case is None and name is None and sizes.get(case_axis(result), 1) > 1:
        return spectra(result, title, choose(sizes["source"], source, "--source"), band, decades)
    if "wavelength" in sizes:
        title += f", lit at {result['wavelength'].values[case or 0]:g} nm"
    title += f", case {case or 0}" if "case" in sizes else ""
    return plot_case(chosen, title, name, source, gate, decades)


def plot_case(
    result: Result, title: str, name: str | None, source: int, gate: int | None, decades: float
) -> Figure:
    """Slices, then errors, time curves and tallies where the file has them. Numbers are from 1."""
    names = volume_names(result)
    drawn = names + panel_names(result)
    if name is not None and name not in drawn:
        raise InputError(f"--array is {name}, but this result has: {', '.join(drawn) or 'none'}")
    panels = panels_of(result, name)
    alone = bool(name and panels)
    name = None if alone else name or next(iter(names), None)
    timed = result.arrays if result.readings is None else result.readings
    gated = timed.sizes.get("time", 1) > 1
    gated_name = name if gated and name in [*tallied_volumes(result), "reflectance"] else None
    curves = gated and not alone and (gated_name is not None or result.readings is not None)
    errors = None if name is None else error_name(result, name)
    if name is None and not curves and not panels:
        raise InputError("this result has no volume, tally or time curve to draw")

    scene = scene_of(result)
    title += f": {result.attrs['photons']:,} photons"
    title += f", {result.attrs['absorbed_fraction']:.2%} absorbed"
    panel_rows = math.ceil(len(panels) / max(2, len(scene.views)))
    figure, rows = new_figure(title, scene, (name is not None) + bool(errors) + curves + panel_rows)
    if name == "importance":
        maps, gates = result[name].shape[:2]
        index = source = choose(maps, source, "--source")
        gate = None if gate is None else choose(gates, gate, "--gate")
        importance_slices(rows.pop(0), result, scene, source, gate)
    elif name is None:
        group = panels[0].group if panels else result.readings
        assert group is not None
        index = source = choose(group.sizes["source"], source, "--source")
    else:
        values = five_axes(result[name])
        index = choose(len(values), source, "--source")
        source = emitter(result, scene, result[name], index)
        gate = None if gate is None else choose(values.shape[1], gate, "--gate")
        volume, label = magnitude(result, name, index, gate)
        if not (peak := volume.max()) > 0:
            raise InputError(f"{name} is zero everywhere")
        voxel = scene.entry_voxel(scene.sources[min(source, len(scene.sources) - 1)])
        if name == "reflectance":  # it lies in the empty voxels beside the tissue
            voxel = peak_voxel(volume)
        scale = LogNorm(max(peak * 10**-decades, min(volume[volume > 0].min(), peak / 10)), peak)
        colours = colormaps["inferno"].with_extremes(bad="black")
        slices(rows.pop(0), scene, voxel, volume, label, norm=scale, cmap=colours)
        if errors:
            percent, label = error_map(result[errors].values[index], np.abs(values[index]), gate)
            slices(rows.pop(0), scene, voxel, percent, label, norm=LogNorm(0.1, 100))
    if curves:
        time_curves(rows.pop(0), result, gated_name, index, source)
    if panels:
        draw_panels(rows, panels, source, decades)
    return figure


def preview(
    document: dict[str, Any], labels: Array, labels_at: Callable[[Array], Array], title: str
) -> Figure:
    scene = Scene(document, labels, labels_at=labels_at)
    edges = scene.edges if np.ptp(scene.edges) else scene.edges[:1]
    if scene.layers:
        title += ": " + ("1 layer" if len(scene.layers) == 1 else f"{len(scene.layers)} layers")
        title += ", tallied in"
        scene.frame_layers()
    else:
        title += ":"
    title += " {} x {} x {} voxels of ".format(*scene.size)
    title += " x ".join(f"{edge:g}" for edge in edges) + " mm"
    figure, (row,) = new_figure(title, scene, 1)
    voxel = scene.entry_voxel(scene.sources[0])
    planes = [scene.fine_slice(view, voxel) for view in scene.views]
    tints = [colormaps["Set3"](index) for index in (1, 0, 2, 5, 6, 7, 9, 4, 11, 3)]
    present = np.unique(
        np.concatenate([*map(np.unique, planes), *([tag] for _, tag in scene.layers)])
    )
    colours = [tints[(int(label) - 1) % len(tints)] if label else "white" for label in present]
    style = {"cmap": ListedColormap(colours), "norm": Normalize(-0.5, len(present) - 0.5)}
    for axes, view, plane in zip(new_panels(row, scene), scene.views, planes, strict=True):
        scene.show(axes, view, voxel, np.searchsorted(present, plane), **style)
        draw_instruments(axes, view, scene, document)
    keys: list[Any] = [
        Patch(facecolor=colour, edgecolor="0.6", label=f"label {label}" if label else "outside")
        for label, colour in zip(present[:LEGEND_ENTRIES], colours, strict=False)
    ]
    keys.append(Line2D([], [], color=SOURCE_COLOUR, label=document["Optode"]["Source"]["Type"]))
    if scene.detectors:
        keys.append(Patch(fill=False, color=DETECTOR_COLOUR, label="detector"))
    axes.legend(handles=keys, loc="center left", bbox_to_anchor=(1.03, 0.5), fontsize="small")
    return figure


def differences(comparison: Comparison, result: Result, title: str) -> Figure:
    """Slices through the largest difference or, if the runs agree, through the source."""
    scene = scene_of(result)
    source, gate, *zyx = comparison.worst
    if comparison.scores.shape[:2] != (1, 1):
        title += f" (source {source + 1}, gate {gate + 1}; grey is too noisy to judge)"
    figure, rows = new_figure(title, scene, 2)
    voxel = np.array(zyx[::-1]) if comparison.cells.any() else scene.entry_voxel(scene.sources[0])
    colours = colormaps["RdBu_r"].with_extremes(bad="0.85")
    percent = 100 * comparison.relative[source, gate]
    limit = np.nanpercentile(np.abs(percent), 99) or 1
    for row, volume, label, scale in [
        (rows[0], percent, "second - first (% of their mean)", Normalize(-limit, limit)),
        (rows[1], comparison.scores[source, gate], "the same in standard errors", Normalize(-8, 8)),
    ]:
        slices(row, scene, voxel, volume, label, norm=scale, cmap=colours)
    return figure
