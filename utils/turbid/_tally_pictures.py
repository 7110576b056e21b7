"""Panels for Session.Tallies and Session.Derivatives, and cameras and fibres in a preview."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import SubFigure
from xarray import DataArray, Dataset

from ._results import Result
from ._scene import Array, Scene, View, axis_label, unit, write_number

INSTRUMENT_COLOUR = "#1b7837"
FURTHER_READINGS = ("amplitude", "phase", "mean_time", "time_variance", "g1", "d_mua", "d_mus")
NUMBERED_AXES = ("detector", "medium")
MOST_CURVES = 8


@dataclass(frozen=True)
class Panel:
    """One array of a group, for one source."""

    title: str
    group: Dataset
    name: str

    def values(self, source: int) -> tuple[DataArray, DataArray]:
        """With their standard errors. Complex ones give their magnitude."""
        group = self.group.isel(source=min(source, self.group.sizes["source"] - 1), drop=True)
        values = group[self.name]
        errors = group.get(self.name + "_error", 0 * values)
        if self.name == "value" and "value_imag" in group:
            values = values.copy(data=np.hypot(values.values, group["value_imag"].values))
        return values, errors


def panel_names(result: Result) -> list[str]:
    """What --array may name."""
    names = [f"tallies/{name}" for name in result.tallies]
    names += [f"readings/{name}" for name in FURTHER_READINGS if f"readings/{name}" in result]
    return names


def panels_of(result: Result, chosen: str | None) -> list[Panel]:
    """All of them, or the chosen one. A chosen tally brings its derivatives."""
    panels: list[Panel] = []
    for path in panel_names(result):
        home, _, name = path.partition("/")
        if chosen not in (None, path):
            continue
        if home == "readings":
            assert result.readings is not None
            panels.append(Panel(name, result.readings, name))
            continue
        group = result.tallies[name]
        panels.append(Panel(name, group, "value"))
        if chosen and "d_mua" in group:
            panels += [Panel(f"{name}: {by}", group, by) for by in ("d_mua", "d_mus")]
    return panels


def places(array: DataArray, axis: str) -> tuple[Array, str]:
    """An axis's coordinates and its label."""
    units = array[axis].attrs.get("units", "")
    scale, units = {"time": (1e9, "ns"), "frequency": (1e-6, "MHz")}.get(axis, (1, units))
    label = axis.replace("_", " ") + (f" ({units})" if units else "")
    return array[axis].values * scale, label


def place_name(array: DataArray, axis: str, index: int) -> str:
    values, label = places(array, axis)
    name, _, units = label.partition(" (")
    return f"{name} {values[index]:.4g} {units[:-1]}".strip()


def value_label(values: DataArray) -> str:
    return axis_label(values.attrs["quantity"].partition(";")[0], values.attrs["units"])


def draw_curves(axes: Axes, values: DataArray, errors: DataArray, decades: float) -> None:
    """Along the last axis, with a curve for each entry of the first."""
    first, along = map(str, values.dims)
    x, label = places(values, along)
    order = np.argsort(x)
    x, rows, spreads = x[order], values.values[:, order], errors.values[:, order]
    spreads = np.where(np.isfinite(spreads), spreads, 0)
    lit = rows[rows > 0]
    if len(lit) and not np.any(rows < 0) and lit.max() > 100 * lit.min():
        rows = np.where(rows > 0, rows, np.nan)
        axes.set_yscale("log")
        axes.set_ylim(max(lit.min() / 2, lit.max() * 10**-decades), 2 * lit.max())
    for index, (row, spread) in enumerate(zip(rows, spreads, strict=True)):
        name = place_name(values, first, index)
        if along in NUMBERED_AXES or len(x) <= MOST_CURVES:
            style = "o" if along in NUMBERED_AXES else "o-"
            axes.errorbar(x, row, spread, fmt=style, markersize=4, label=name)
        else:
            (line,) = axes.plot(x, row, label=name)
            axes.fill_between(x, row - spread, row + spread, color=line.get_color(), alpha=0.25)
    if along in NUMBERED_AXES and len(x) <= 2 * MOST_CURVES:
        axes.set(xticks=x, xlim=(x[0] - 0.5, x[-1] + 0.5))
    if along == "delay" and x[0] > 0:
        axes.set_xscale("log")
    if 1 < len(rows) <= MOST_CURVES:
        axes.legend(fontsize="small")
    axes.set_xlabel(label)
    axes.set_ylabel(value_label(values))


def draw_image(axes: Axes, values: DataArray, decades: float) -> None:
    values = values.sortby(list(values.dims))
    (y, y_label), (x, x_label) = (places(values, str(axis)) for axis in values.dims)
    data = values.values
    lit = data[data > 0]
    norm: Normalize = CenteredNorm()
    colours = colormaps["RdBu_r"]
    if len(lit) and not np.any(data < 0):
        norm = LogNorm(max(lit.max() * 10**-decades, min(lit.min(), lit.max() / 10)), lit.max())
        colours = colormaps["inferno"].with_extremes(bad="black")
    image = axes.pcolormesh(x, y, data, norm=norm, cmap=colours, rasterized=True)
    axes.figure.colorbar(image, ax=axes, label=value_label(values), shrink=0.85)
    axes.set(xlabel=x_label, ylabel=y_label)
    if values.dims == ("y", "x"):
        axes.set_aspect("equal")
    if values.dims[0] == "depth":
        axes.invert_yaxis()


def draw_panel(axes: Axes, panel: Panel, source: int, decades: float) -> None:
    """Of the axes beyond two, it shows the bin with the largest values, and names it."""
    values, errors = panel.values(source)
    title = [panel.title]
    for axis in map(str, values.dims):
        spare = sum(size > 1 for size in values.shape) > 2
        if values.ndim > 1 and (values.sizes[axis] == 1 or spare):
            others = [other for other in values.dims if other != axis]
            index = int(np.argmax(abs(values).sum(others).values))
            title += [place_name(values, axis, index)] * (spare or axis not in NUMBERED_AXES)
            values, errors = values.isel({axis: index}), errors.isel({axis: index})
    axes.set_title(textwrap.fill(", ".join(title), 36), fontsize="medium")
    if values.ndim == 0:
        bars = axes.bar([panel.title], values.item(), 0.4, yerr=errors.item() or None)
        axes.bar_label(bars, fmt="%.4g")
        axes.set(xlim=(-1, 1), ymargin=0.15, ylabel=value_label(values))
        return
    if values.ndim == 1:
        values, errors = values.expand_dims("source"), errors.expand_dims("source")
    family = min(values.dims, key=lambda axis: (axis not in NUMBERED_AXES, values.sizes[axis]))
    if family in NUMBERED_AXES and "source" in values.dims:
        family = "source"
    if values.dims != ("y", "x") and (
        family in NUMBERED_AXES or values.sizes[family] <= MOST_CURVES
    ):
        draw_curves(axes, values.transpose(family, ...), errors.transpose(family, ...), decades)
    else:
        draw_image(axes, values, decades)


def draw_panels(rows: list[SubFigure], panels: list[Panel], source: int, decades: float) -> None:
    """Shares them out evenly."""
    for row, share in zip(rows, np.array_split(range(len(panels)), len(rows)), strict=True):
        for axes, index in zip(row.subplots(1, len(share), squeeze=False)[0], share, strict=True):
            draw_panel(axes, panels[index], source, decades)


def instruments(document: dict[str, Any]) -> list[dict[str, Any]]:
    entries = document["Session"].get("Tallies", [])
    return [entry for entry in entries if entry["Type"] in ("camera", "fiber")]


def frame(entry: dict[str, Any]) -> Array:
    """A tally's x and y axes, apart from the sign of y."""
    direction = np.array(entry["Dir"])
    x = np.array(entry.get("XDir", np.eye(3)[int(np.argmax(abs(direction[::-1])) == 2)]))
    x = unit(x - x @ direction * direction)
    return np.array([x, np.cross(direction, x)])


def draw_instruments(axes: Axes, view: View, scene: Scene, document: dict[str, Any]) -> None:
    """A fibre's tip, or a camera's field and the cone that it collects from the field's middle.

    A distant lens would dwarf the body, so its cone is cut short.
    """
    angles = np.linspace(0, 2 * np.pi, 65)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) / 2
    reach = 0.3 * max(scene.lengths)

    def line(points: Array, style: str = "-") -> None:
        axes.plot(*view.project(points).T, style, color=INSTRUMENT_COLOUR, linewidth=1.2)

    for entry in instruments(document):
        position, direction = np.array(entry["Pos"]) * scene.edges, np.array(entry["Dir"])
        if entry["Type"] == "fiber":
            outline = position + entry["Radius"] * circle @ frame(entry)
            line(np.array([position, position - reach / 2 * direction]))
        else:
            middle = position + entry["Focus"] * direction
            outline = middle + square * entry["Field"] @ frame(entry)
            is_near = entry["Focus"] <= 3 * reach
            length = entry["Focus"] if is_near else reach
            slope = np.tan(np.arcsin(entry["NA"] / document["Domain"]["Media"][0]["n"]))
            rim = middle - length * direction + length * slope * circle @ frame(entry)
            line(rim, "-" if is_near else ":")
            for point in rim[:-1:16]:
                line(np.array([middle, point]), ":")
        line(outline)
        write_number(axes, entry["Name"], view.project(outline[0]), INSTRUMENT_COLOUR, "left")
