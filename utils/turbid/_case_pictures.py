"""The figure of a run with several wavelengths or cases."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from xarray import DataArray

from ._results import Result, case_axis
from ._scene import axis_label
from ._tally_pictures import Panel, draw_panel, panels_of

MOST_COLUMNS = 3
MOST_CURVES = 12
MOST_MARKED = 40


def curve(axes: Axes, values: DataArray, errors: DataArray | None, label: str) -> None:
    """Wavelengths are joined in their order. Numbered cases need not lie on a curve."""
    (axis,) = values.dims
    values = values.sortby(axis)
    places, joined = values[axis].values, axis == "wavelength"
    marker = "." if len(places) <= MOST_MARKED or not joined else ""
    (line,) = axes.plot(places, values, marker + "-" * joined, markersize=4, label=label)
    if errors is not None:
        errors = errors.sortby(axis)
        band = axes.fill_between if joined else axes.vlines
        band(places, values - errors, values + errors, color=line.get_color(), alpha=0.3)
    axes.set_xlabel("wavelength (nm)" if joined else "case")


def draw(axes: Axes, result: Result, path: str, label: str, **place: int) -> None:
    def chosen(name: str) -> DataArray:
        return result[name].isel(place, missing_dims="ignore")

    curve(axes, chosen(path), chosen(path + "_error") if path + "_error" in result else None, label)
    axes.set_ylabel(axis_label(result[path].attrs["quantity"], result[path].attrs["units"]))


def spectra(result: Result, title: str, source: int, band: int, decades: float) -> Figure:
    """The light's fates, the readings and the tallies. `source` is from 0."""
    axes = result["balance/launched_energy"].dims
    totals = [name for name, group in result.tallies.items() if group["value"].dims == axes]
    others = [
        Panel(panel.title, panel.group.isel(band=band, missing_dims="ignore"), panel.name)
        for panel in panels_of(result, None)
        if not (panel.name == "value" and panel.title in totals)
    ]
    first_total = 1 + (result.readings is not None)
    panels = first_total + len(totals) + len(others)
    columns, rows = min(panels, MOST_COLUMNS), math.ceil(panels / MOST_COLUMNS)
    figure = Figure(figsize=(5.2 * columns, 3.9 * rows), dpi=110, layout="constrained")
    count = result.balance.sizes[case_axis(result)]
    title += f": {result.attrs['photons']:,} photons in each of {count:,} cases"
    figure.suptitle(title, parse_math=False)
    row = [figure.add_subplot(rows, columns, 1 + index) for index in range(panels)]

    layered = "balance/incident_absorbed" in result
    names = ("reflected", "absorbed", "transmitted") if layered else ("absorbed", "escaped")
    for name in names:
        path = f"balance/incident_{name}" if layered else f"balance/{name}_fraction"
        draw(row[0], result, path, name, source=source, band=band)
    row[0].set_ylabel(f"share of the {'incident' if layered else 'launched'} light")
    row[0].legend(fontsize="small")

    if result.readings is not None:
        weight = result["readings/weight"]
        for index, number in enumerate(weight["detector"].values[:MOST_CURVES]):
            label = f"detector {number}" if number > 0 else "faces"
            draw(row[1], result, "readings/weight", label, source=source, band=band, detector=index)
        if weight.isel(source=source, band=band, missing_dims="ignore").max() > 0:
            row[1].set_yscale("log")
        row[1].legend(fontsize="small")
    for panel, name in zip(row[first_total:], totals, strict=False):
        draw(panel, result, f"tallies/{name}/value", name, source=source, band=band)
        panel.set_title(name, fontsize="medium", parse_math=False)
    for panel, other in zip(row[panels - len(others) :], others, strict=True):
        draw_panel(panel, other, source, decades)
    return figure
