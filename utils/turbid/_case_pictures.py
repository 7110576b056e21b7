"""The figure of a run with several wavelengths or cases."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from xarray import DataArray

from ._results import Result, case_axis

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


def spectra(result: Result, title: str, source: int, band: int) -> Figure:
    """What becomes of the light, and what the detectors read. `source` is from 0."""
    panels = 1 + (result.readings is not None)
    figure = Figure(figsize=(5.2 * panels, 3.9), dpi=110, layout="constrained")
    count = result.balance.sizes[case_axis(result)]
    title += f": {result.attrs['photons']:,} photons in each of {count:,} cases"
    figure.suptitle(title, parse_math=False)
    row = figure.subplots(1, panels, squeeze=False)[0]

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
        units = weight.attrs["units"]
        row[1].set_ylabel(weight.attrs["quantity"] + ("" if units == "1" else f", {units}"))
        row[1].legend(fontsize="small")
    return figure
