"""Draws slices of the domain, with tissue outlines, sources and detectors. Lengths are in mm."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

Array = NDArray[Any]
SOURCE_COLOUR, DETECTOR_COLOUR = "#e8112d", "#00a2e0"
ROUND_SOURCES = ("disk", "ring", "gaussian", "hyperboloid")
FLAT_SOURCES = ("planar", "pattern", "fourier", "pencilarray")
NAMED_SOURCES = ("fiber", "diffuser", "led", "map")
UNAIMED_SOURCES = ("isotropic", "arcsine", "diffuser", "map")
BOX_PATH = "000 100 110 010 000 001 101 100 101 111 110 111 011 010 011 001"
BOX = np.array([list(map(int, corner)) for corner in BOX_PATH.split()])
OUTLINE: dict[str, Any] = {"colors": "0.7", "linewidths": 0.7}
MOST_NUMBERED = 12
FINE_PIXELS = 720


@dataclass(frozen=True)
class View:
    """A plane, by its axes: 0 is x, 1 is y and 2 is z."""

    across: int
    up: int
    normal: int

    def cut(self, volume: Array, voxel: Array) -> Array:
        """The slice of a [z, y, x] volume through a voxel (x, y, z), as [up, across]."""
        return np.asarray(volume.take(voxel[self.normal], axis=2 - self.normal))

    def project(self, points: Array) -> Array:
        return points[..., [self.across, self.up]]


VIEWS = (View(0, 2, 1), View(1, 2, 0), View(0, 1, 2))


@dataclass(frozen=True)
class Source:
    outline: Array  # [point, 3]
    direction: Array | None
    number: int

    @property
    def centre(self) -> Array:
        return np.asarray((self.outline.min(axis=0) + self.outline.max(axis=0)) / 2)


def unit(vector: Array) -> Array:
    return vector / (float(np.linalg.norm(vector)) or 1)


def outline(
    kind: str, position: Array, direction: Array, first: Array, second: Array, edges: Array
) -> Array:
    """The rim of the region that a source launches from, among voxels with these edges."""
    position, a, b = position * edges, first[:3] * edges, second[:3] * edges
    first = first * edges.min()
    if kind in ROUND_SOURCES:
        a = unit(np.cross(direction, np.eye(3)[np.argmin(np.abs(direction))]))
        angles = np.linspace(0, math.tau, 65)[:, None]
        rim = np.cos(angles) * a + np.sin(angles) * np.cross(direction, a)
        return np.asarray(position + first[0] * rim)
    if kind == "pattern3d":
        return np.asarray(position + a * BOX)
    if kind in ("fourierx", "fourierx2d"):
        b = first[3] * np.cross(direction, unit(a))
    elif kind in ("line", "slit"):
        b = 0 * b
    elif kind not in FLAT_SOURCES:
        a = b = 0 * a
    return np.asarray(position + np.array([0 * a, a, a + b, b, 0 * a]))


def named_outline(source: dict[str, Any], index: int, direction: Array, edges: Array) -> Array:
    """The same in mm from its position, for one of the sources whose parameters have names."""

    def value(key: str) -> Array:
        return np.asarray(source[key][index] if isinstance(source["Pos"][0], list) else source[key])

    if source["Type"] == "map":
        cells = [source["Pattern"][key] for key in ("Nx", "Ny", "Nz")]
        return np.asarray(BOX * (value("Size") if "Size" in source else edges * cells))
    along_z = not direction[:2].any()
    up = np.array([0.0, 1, 0]) if along_z else unit(np.cross([0, 0, 1], direction))
    frame = np.array([np.cross(up, direction), up])
    if "Size" in source:
        return np.asarray((BOX[:5, :2] - 0.5) * value("Size") @ frame)
    angles = np.linspace(0, math.tau, 65)
    rim = value("Radius") * np.column_stack([np.cos(angles), np.sin(angles)]) @ frame
    if "Length" not in source:
        return np.asarray(rim)
    # Both ends of the cylinder, and four lines between them.
    half = value("Length") / 2 * direction
    quarters = [(rim[at : at + 17], half if at % 32 else -half) for at in range(0, 64, 16)]
    return np.vstack([rim + half, *(arc + end for arc, end in quarters), rim - half])


def axis_label(quantity: str, units: str) -> str:
    units = units.replace("^2", "²").replace("^3", "³")
    return textwrap.fill(quantity, 32) + ("" if units == "1" else f", {units}")


def write_number(axes: Axes, text: str, place: Array, colour: str, align: str) -> None:
    axes.annotate(
        text,
        tuple(place),
        (2 if align == "left" else -4, 3),
        textcoords="offset points",
        ha=align,
        color=colour,
        fontsize="x-small",
        weight="bold",
        path_effects=[withStroke(linewidth=2, foreground="white")],
    )


def vectors(value: list[Any], width: int) -> Array:
    """One vector or several, cut to the width."""
    rows = value if isinstance(value[0], list) else [value]
    return np.array([row[:width] for row in rows], dtype=float)


class Scene:
    """The geometry of a resolved input, which is in grid coordinates.

    A result's labels are `binned`: its voxels are the bins of Session.Region and Session.Binning.
    `labels_at` gives the labels by the true surfaces, where these are not the voxels' faces.
    """

    def __init__(
        self,
        document: dict[str, Any],
        labels: Array,
        binned: bool = False,
        labels_at: Callable[[Array], Array] | None = None,
    ) -> None:
        self.labels, self.labels_at = labels, labels_at
        self.size = np.array(labels.shape[::-1])
        domain = document["Domain"]
        self.edges = np.broadcast_to(np.array(domain["LengthUnit"], float), 3)
        self.layers = [
            (float(str(layer["Thickness"]).strip("_")), layer["Tag"])
            for layer in domain.get("Layers", [])
        ]
        self.depths = np.cumsum([0, *(thickness for thickness, _ in self.layers)])
        mesh = document["Session"] if binned else {}
        self.corner = np.array(mesh.get("Region", [[0, 0, 0]])[0]) * self.edges
        self.spacing = np.array(mesh.get("Binning", [1, 1, 1])) * self.edges
        self.lengths = self.size * self.spacing
        self.sources = self.read_sources(document["Optode"]["Source"])
        self.detectors = [
            (np.array(ball["Pos"]) * self.edges, abs(ball["R"]) * self.edges.min())
            for ball in document["Optode"]["Detector"]
        ]
        planes = [view for view in VIEWS if min(view.project(self.size)) > 1]
        self.views = planes or [VIEWS[0]]

    def read_sources(self, source: dict[str, Any]) -> list[Source]:
        kind = source["Type"]
        positions = vectors(source["Pos"], 3)
        columns = [
            np.broadcast_to(vectors(source.get(key, [0] * 4), width), (len(positions), width))
            for key, width in [("Dir", 3), ("Param1", 4), ("Param2", 4)]
        ]
        sources = [
            Source(
                position * self.edges + named_outline(source, number - 1, direction, self.edges)
                if kind in NAMED_SOURCES
                else outline(kind, position, unit(direction), first, second, self.edges),
                None if kind in UNAIMED_SOURCES else unit(direction),
                number,
            )
            for number, (position, direction, first, second) in enumerate(
                zip(positions, *columns, strict=True), 1
            )
        ]
        chosen = source.get("ID", 0)
        return [sources[chosen - 1]] if 0 < chosen <= len(sources) else sources

    def frame_layers(self) -> None:
        """Widens the picture to the optodes and the whole stack, which the tally need not cover."""
        depth = self.depths[-1] if math.isfinite(self.depths[-1]) else 1.3 * self.depths[-2]
        depth = max(depth, self.lengths[2] * math.isinf(self.depths[-1]))
        points = np.vstack(
            [source.outline for source in self.sources]
            + [position + np.array([[-radius], [radius]]) for position, radius in self.detectors]
            + [np.array([0 * self.lengths, self.lengths])] * bool(max(self.size[:2]) > 1)
        )
        low, high = points.min(axis=0), points.max(axis=0)
        width = 1.1 * np.maximum(high - low, depth)
        self.corner = np.append(((low + high - width) / 2)[:2], 0)
        self.lengths = np.append(width[:2], depth)
        self.spacing = self.lengths / self.size
        self.views = list(VIEWS[:2])

    def depth_of(self, view: View, voxel: Array) -> float:
        return float((self.corner + (voxel + 0.5) * self.spacing)[view.normal])

    def fine_slice(self, view: View, voxel: Array) -> Array:
        """The labels of a slice, [up, across], with a whole number of pixels to a voxel."""
        if self.labels_at is None:
            return view.cut(self.labels, voxel)
        counts = self.size * np.ceil(FINE_PIXELS / self.size).astype(int)
        places = [
            start + (np.arange(count) + 0.5) * length / count
            for start, length, count in zip(self.corner, self.lengths, counts, strict=True)
        ]
        points = np.full((counts[view.up], counts[view.across], 3), self.depth_of(view, voxel))
        points[..., view.across] = places[view.across]
        points[..., view.up] = places[view.up][:, None]
        return self.labels_at(points / self.edges)

    def entry_voxel(self, source: Source) -> Array:
        """Where the source's central ray first meets tissue; failing that, the nearest voxel."""
        start = (source.centre - self.corner) / self.spacing
        if source.direction is not None:
            direction = unit(source.direction / self.spacing)
            to_middle = float(np.dot(self.size / 2 - start, direction))
            reach = float(np.linalg.norm(self.size)) / 2
            distances = np.arange(max(0, to_middle - reach), to_middle + reach, 0.25)
            ray = np.floor(start + distances[:, None] * direction).astype(int)
            ray = ray[np.all((ray >= 0) & (ray < self.size), axis=1)]
            inside = ray[self.labels[tuple(ray.T[::-1])] != 0]
            if len(inside):
                return np.asarray(inside[0])
        return np.asarray(np.clip(np.floor(start), 0, self.size - 1).astype(int))

    def show(self, axes: Axes, view: View, voxel: Array, plane: Array, **style: Any) -> AxesImage:
        """Draws a slice with the outlines and the optodes over it."""
        low, high = view.project(self.corner), view.project(self.corner + self.lengths)
        extent = (low[0], high[0], low[1], high[1])
        image = axes.imshow(plane, origin="lower", extent=extent, interpolation="nearest", **style)
        image.sticky_edges.x.clear()
        image.sticky_edges.y.clear()
        depth = self.depth_of(view, voxel)
        if self.layers:
            self.draw_interfaces(axes, view)
        else:
            self.draw_outlines(axes, view, self.fine_slice(view, voxel))
        self.draw_sources(axes, view, depth)
        self.draw_detectors(axes, view, depth)
        axes.margins(0.02)
        axes.autoscale()
        beam = self.sources[0].direction
        if view.up == 2 and (beam is None or beam[2] >= 0):
            axes.invert_yaxis()  # so that the light comes from above
        axes.set_xlabel(f"{'xyz'[view.across]} (mm)")
        axes.set_ylabel(f"{'xyz'[view.up]} (mm)")
        place = f"{'xyz'[view.normal]} = {depth:.4g} mm"
        if self.layers and (self.labels_at or self.size[view.normal] == 1):
            place = f"all along {'xyz'[view.normal]}"
        axes.set_title(place, fontsize="medium")
        return image

    def draw_interfaces(self, axes: Axes, view: View) -> None:
        if view.up != 2:
            return
        low, high = self.corner, self.corner + self.lengths
        shown = self.depths[(self.depths >= low[2]) & (self.depths <= high[2] * (1 + 1e-9))]
        axes.hlines(shown, low[view.across], high[view.across], **OUTLINE)
        if self.lengths[view.across] > 4 * self.lengths[2]:
            axes.set_aspect("auto")  # or the stack would be a sliver

    def draw_outlines(self, axes: Axes, view: View, labels: Array) -> None:
        padded = np.pad(labels, 1)
        upright = padded[1:-1, 1:] != padded[1:-1, :-1]
        level = padded[1:, 1:-1] != padded[:-1, 1:-1]
        edges = np.vstack(
            [
                np.argwhere(border)[:, None, ::-1] + np.array([[0, 0], step])
                for border, step in [(upright, [0, 1]), (level, [1, 0])]
            ]
        )
        pixel = view.project(self.lengths) / labels.shape[::-1]
        places = view.project(self.corner) + edges * pixel
        axes.add_collection(LineCollection(list(places), **OUTLINE))

    def is_numbered(self, position: Array, view: View, depth: float) -> bool:
        """The numbers of a whole montage would hide the picture, so those far from the slice go."""
        near = abs(position[view.normal] - depth) <= 0.05 * max(self.lengths)
        return bool(near) or len(self.sources) + len(self.detectors) <= MOST_NUMBERED

    def draw_sources(self, axes: Axes, view: View, depth: float) -> None:
        arrow_mm = 0.1 * (self.lengths[2] if self.layers else max(self.lengths))
        for source in self.sources:
            centre = view.project(source.centre)
            axes.plot(*view.project(source.outline).T, color=SOURCE_COLOUR, linewidth=1.5)
            axes.plot(*centre, "o", color=SOURCE_COLOUR, markersize=3)
            if self.is_numbered(source.centre, view, depth):
                write_number(axes, f"S{source.number}", centre, SOURCE_COLOUR, "right")
            if source.direction is None:
                continue
            # The arrow ends at the source, where it hides no light.
            shaft = arrow_mm * view.project(source.direction)
            if np.hypot(*shaft) > 0.3 * arrow_mm:
                arrow = {"arrowstyle": "-|>", "color": SOURCE_COLOUR, "shrinkA": 0}
                axes.annotate("", tuple(centre), tuple(centre - shaft), arrowprops=arrow)
                axes.update_datalim([centre - shaft])

    def draw_detectors(self, axes: Axes, view: View, depth: float) -> None:
        """Those that the slice misses are dotted."""
        for number, (position, radius) in enumerate(self.detectors, 1):
            touched = abs(position[view.normal] - depth) <= radius + self.spacing[view.normal] / 2
            style: dict[str, Any] = {"fill": False, "linestyle": "-" if touched else ":"}
            centre = tuple(view.project(position))
            axes.add_patch(Circle(centre, radius, color=DETECTOR_COLOUR, linewidth=1.3, **style))
            if touched or self.is_numbered(position, view, depth):
                beside = view.project(position) + np.array([0.7 * radius, 0])
                write_number(axes, f"D{number}", beside, DETECTOR_COLOUR, "left")
