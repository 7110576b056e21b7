"""The `turbid` command: plot, preview and compare."""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from . import _pictures, _sensitivity_pictures
from ._comparison import (
    LEAST_JUDGED_SHARE,
    PILOT_PHOTONS,
    Comparison,
    common_volume,
    compare,
    pilot_noise,
    stored_noise,
)
from ._errors import FileError, InputError, TurbidError
from ._results import Result, load
from ._sensitivity import Sensitivity
from ._simulation import Simulation

# As diff's and cmp's.
SAME, DIFFERENT, TROUBLE = 0, 1, 2
INTERRUPTED = 130


def save(figure: Figure, path: Path) -> None:
    """The picture appears whole or not at all."""
    formats = ("png", "pdf", "svg", "jpg")
    if path.suffix[1:].lower() not in formats:
        raise InputError(f"--output is {path}, but must end in one of: {', '.join(formats)}")
    # Matplotlib signs its other formats by itself.
    signature: dict[str, Any] = (
        {"pil_kwargs": {"comment": "Matplotlib"}} if path.suffix.lower() == ".jpg" else {}
    )
    try:
        if path.is_file() and (older := path.read_bytes()) and b"Matplotlib" not in older:
            raise InputError(
                f"the picture would replace {path}, which is no earlier plot; "
                "give it another name with --output, or remove that file"
            )
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".turbid") as folder:
            draft = Path(folder, path.name)
            figure.savefig(draft, **signature)
            os.replace(draft, path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from error
    print(f"saved {path}")


def plot_command(options: argparse.Namespace) -> int:
    result, title = load(options.file), options.file.name
    rest = options.gate, options.decades, options.case, options.band
    if isinstance(result, Sensitivity):
        channel = options.source, options.detector, options.wavelength
        figure = _sensitivity_pictures.plot(result, title, options.array, channel, *rest)
    elif options.detector is not None or options.wavelength is not None:
        raise InputError("--detector and --wavelength choose channels of a sensitivity matrix")
    else:
        source = 1 if options.source is None else options.source
        figure = _pictures.plot(result, title, options.array, source, *rest)
    save(figure, options.output or Path(options.file.stem + ".png"))
    return SAME


def preview_command(options: argparse.Namespace) -> int:
    # Many inputs leave the photon count to -n, and it does not show in the picture.
    figure = Simulation(options.file, nphoton=1e6).preview(options.file.name)
    save(figure, options.output or Path(options.file.stem + "_preview.png"))
    return SAME


def describe_place(comparison: Comparison, result: Result) -> None:
    array, cells = result[comparison.name], comparison.cells
    spans, worst = [], []
    for axis, dimension in reversed(list(enumerate(map(str, array.dims)))):
        if array.shape[axis] > 1:
            scale, unit = {"time": (1e9, " ns")}.get(dimension, (1, " mm" if axis > 1 else ""))
            places = array[dimension].values * scale
            hit = places[cells.any(axis=tuple(set(range(cells.ndim)) - {axis}))]
            spans.append(f"{dimension} {hit[0]:g} to {hit[-1]:g}{unit}")
            worst.append(f"{dimension} {places[comparison.worst[axis]]:g}{unit}")
    change, score = comparison.relative[comparison.worst], comparison.scores[comparison.worst]
    print(f"  they lie within {', '.join(spans)}")
    print(f"  clearest at {', '.join(worst)}: {change:+.1%} ({abs(score):.1f} standard errors)")


def describe(comparison: Comparison, first: Result, second: Result) -> None:
    a, b = first.attrs["absorbed_fraction"], second.attrs["absorbed_fraction"]
    print(f"absorbed: {a:.4%} and {b:.4%}", end=", ")
    print(f"{abs(comparison.absorbed_score):.1f} standard errors apart")
    judged = np.count_nonzero(~np.isnan(comparison.scores))
    print(f"{comparison.name}: {judged:,} cells have the photons to be judged", end=" ")
    print(
        f"({comparison.judged_share:.1%} of the light); {comparison.cells.sum():,} of them differ"
    )
    if comparison.cells.any():
        describe_place(comparison, first)


def judge(comparison: Comparison) -> tuple[str, int]:
    if comparison.differs:
        return "differ by more than noise", DIFFERENT
    if comparison.judged_share < LEAST_JUDGED_SHARE:
        return "are too noisy to tell apart", TROUBLE
    return "agree within noise", SAME


def compare_command(options: argparse.Namespace) -> int:
    first, second = load(options.first), load(options.second)
    name = common_volume(first, second, options.array)
    if np.array_equal(first[name].values, second[name].values):
        print(f"The runs have identical {name}.")
        return SAME
    noises = [noise for result in (first, second) if (noise := stored_noise(result, name))]
    if not noises:
        photons = min(first.attrs["photons"], PILOT_PHOTONS)
        print(f"Neither run had --uncertainty, so {photons:,} photons will measure the noise.")
        noises = [pilot_noise(first, name, photons)]
    comparison = compare(first, second, name, noises)
    describe(comparison, first, second)
    verdict, status = judge(comparison)
    print(f"The runs {verdict}.")
    if options.output:
        title = f"{options.first.name} and {options.second.name} {verdict}"
        save(_pictures.differences(comparison, first, title), options.output)
    return status


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="turbid", description="Look at mcxcl's inputs and results."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, summary: str, picture: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("-o", "--output", type=Path, metavar="PICTURE", help=picture)
        return added

    plot = command("plot", "draw slices, time curves, tallies and errors", "default: STEM.png")
    plot.add_argument("file", type=Path, help="an HDF5 result")
    plot.add_argument("--array", help="such as fluence or tallies/NAME (default: the main one)")
    plot.add_argument("--source", type=int, help="which volume of several, from 1")
    plot.add_argument("--detector", type=int, help="with --source, a sensitivity matrix's channel")
    plot.add_argument("--wavelength", type=float, help="in nm (default: all channels added)")
    plot.add_argument("--gate", type=int, help="one time gate, from 1 (default: all together)")
    plot.add_argument("--case", type=int, help="one case or wavelength, from 0 (default: all)")
    plot.add_argument("--band", type=int, default=0, help="0 is the excitation, 1 its fluorescence")
    plot.add_argument("--decades", type=float, default=6, help="the colours' range (default: 6)")
    plot.set_defaults(action=plot_command)

    preview = command("preview", "draw an input without running it", "default: STEM_preview.png")
    preview.add_argument("file", type=Path, help="a JSON or .inp input")
    preview.set_defaults(action=preview_command)

    summary = "tell whether two results agree within noise (status 0) or not (status 1)"
    both = command("compare", summary, "also draw the differences")
    both.add_argument("first", type=Path, help="an HDF5 result")
    both.add_argument("second", type=Path, help="another on the same grid")
    both.add_argument("--array", help="which of several volumes (default: fluence)")
    both.set_defaults(action=compare_command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_: print(f"turbid: warning: {text}", file=sys.stderr)
        try:
            return int(options.action(options))
        except TurbidError as error:
            print(f"turbid: {error}", file=sys.stderr)
            return TROUBLE
        except KeyboardInterrupt:
            return INTERRUPTED
