"""Draws slices of the domain, with tissue outlines, sources and detectors. Lengths are in mm."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage
from matplotlib.patches import Circle
from numpy.typing import NDArray

Array = NDArray[Any]
SOURCE_COLOUR, DETECTOR_COLOUR = "#e8112d", "#00a2e0"
ROUND_SOURCES = ("disk", "ring", "gaussian", "hyperboloid")
FLAT_SOURCES = ("planar", "pattern", "fourier", "pencilarray")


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

    @property
    def centre(self) -> Array:
        return np.asarray((self.outline.min(axis=0) + self.outline.max(axis=0)) / 2)


def unit(vector: Array) -> Array:
    return vector / (float(np.linalg.norm(vector)) or 1)


def outline(kind: str, position: Array, direction: Array, first: Array, second: Array) -> Array:
    """The rim of the region that a source launches from, in voxels."""
    a, b = first[:3], second[:3]
    if kind in ROUND_SOURCES:
        a = unit(np.cross(direction, np.eye(3)[np.argmin(np.abs(direction))]))
        angles = np.linspace(0, math.tau, 65)[:, None]
        rim = np.cos(angles) * a + np.sin(angles) * np.cross(direction, a)
        return np.asarray(position + first[0] * rim)
    if kind == "pattern3d":
        corners = "000 100 110 010 000 001 101 100 101 111 110 111 011 010 011 001"
        return np.asarray(position + a * [list(map(int, corner)) for corner in corners.split()])
    if kind in ("fourierx", "fourierx2d"):
        b = first[3] * np.cross(direction, unit(a))
    elif kind in ("line", "slit"):
        b = 0 * b
    elif kind not in FLAT_SOURCES:
        a = b = 0 * a
    return np.asarray(position + np.array([0 * a, a, a + b, b, 0 * a]))


def vectors(value: list[Any], width: int) -> Array:
    """One vector or several, cut to the width."""
    rows = value if isinstance(value[0], list) else [value]
    return np.array([row[:width] for row in rows], dtype=float)


class Scene:
    """The geometry of a resolved input, which is in grid coordinates.

    A result's labels are `binned`: its voxels are the bins of Session.Region and Session.Binning.
    """

    def __init__(self, document: dict[str, Any], labels: Array, binned: bool = False) -> None:
        self.labels = labels
        self.size = np.array(labels.shape[::-1])
        self.voxel_mm = float(document["Domain"]["LengthUnit"])
        mesh = document["Session"] if binned else {}
        self.corner = np.array(mesh.get("Region", [[0, 0, 0]])[0]) * self.voxel_mm
        self.spacing = np.array(mesh.get("Binning", [1, 1, 1])) * self.voxel_mm
        self.lengths = self.size * self.spacing
        self.sources = self.read_sources(document["Optode"]["Source"])
        self.detectors = [
            (np.array(ball["Pos"]) * self.voxel_mm, abs(ball["R"]) * self.voxel_mm)
            for ball in document["Optode"]["Detector"]
        ]
        planes = [view for view in VIEWS if min(view.project(self.size)) > 1]
        self.views = planes or [VIEWS[0]]

    def read_sources(self, source: dict[str, Any]) -> list[Source]:
        kind = source["Type"]
        positions = vectors(source["Pos"], 3)
        columns = [
            np.broadcast_to(vectors(source[key], width), (len(positions), width))
            for key, width in [("Dir", 3), ("Param1", 4), ("Param2", 4)]
        ]
        sources = [
            Source(
                outline(kind, position, unit(direction), first, second) * self.voxel_mm,
                None if kind in ("isotropic", "arcsine") else unit(direction),
            )
            for position, direction, first, second in zip(positions, *columns, strict=True)
        ]
        chosen = source.get("ID", 0)
        return [sources[chosen - 1]] if 0 < chosen <= len(sources) else sources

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
        depth = (self.corner + (voxel + 0.5) * self.spacing)[view.normal]
        self.draw_outlines(axes, view, view.cut(self.labels, voxel))
        self.draw_sources(axes, view)
        self.draw_detectors(axes, view, depth)
        axes.margins(0.02)
        axes.autoscale()
        beam = self.sources[0].direction
        if view.up == 2 and (beam is None or beam[2] >= 0):
            axes.invert_yaxis()  # so that the light comes from above
        axes.set_xlabel(f"{'xyz'[view.across]} (mm)")
        axes.set_ylabel(f"{'xyz'[view.up]} (mm)")
        axes.set_title(f"{'xyz'[view.normal]} = {depth:.4g} mm", fontsize="medium")
        return image

    def draw_outlines(self, axes: Axes, view: View, labels: Array) -> None:
        padded = np.pad(labels, 1)
        upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])[:, None, ::-1]
        level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])[:, None, ::-1]
        edges = np.vstack(
            [upright + np.array([[0, 0], [0, 1]]), level + np.array([[0, 0], [1, 0]])]
        )
        places = view.project(self.corner) + edges * view.project(self.spacing)
        lines = LineCollection(list(places), colors="0.75", linewidths=0.6)
        axes.add_collection(lines)

    def draw_sources(self, axes: Axes, view: View) -> None:
        arrow_mm = 0.1 * max(self.lengths)
        for source in self.sources:
            centre = view.project(source.centre)
            axes.plot(*view.project(source.outline).T, color=SOURCE_COLOUR, linewidth=1.5)
            axes.plot(*centre, "o", color=SOURCE_COLOUR, markersize=3)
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
        for position, radius in self.detectors:
            touched = abs(position[view.normal] - depth) <= radius + self.spacing[view.normal] / 2
            style: dict[str, Any] = {"fill": False, "linestyle": "-" if touched else ":"}
            centre = tuple(view.project(position))
            axes.add_patch(Circle(centre, radius, color=DETECTOR_COLOUR, linewidth=1.3, **style))
