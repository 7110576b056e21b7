"""The cases. Each is an MCX input and a volume, so that every program is given the same thing."""

import base64
import json
import lzma
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Document = dict[str, Any]
Volume = NDArray[Any]  # labels [x, y, z], or float32 [(mua, mus), x, y, z]
Problem = tuple[Document, Volume]


@dataclass(frozen=True)
class Figure:
    value: float
    error: float  # one standard error


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[..., Problem]  # takes the atlas's path, if the case has one
    atlas: str = ""
    absorbed: Figure | None = None  # shares of the launched energy and photons
    detected: Figure | None = None
    spread: float | None = None  # standard deviation of one photon's absorbed share


CUBE_MEDIA = [[0, 0, 1, 1], [0.005, 1, 0.01, 1.37], [0.002, 5, 0.9, 1]]
FOUR_DETECTORS = [{"Pos": [x, y, 0], "R": 1} for x, y in [(29, 19), (29, 39), (19, 29), (39, 29)]]


def describe(
    media: list[Any], source: Document, *, voxel_mm: float = 1, end: float = 5e-9, gates: int = 1
) -> Document:
    return {
        "Session": {
            "DoMismatch": True,
            "DoSaveVolume": True,
            "DoPartialPath": False,
            "DoSpecular": False,
        },
        "Forward": {"T0": 0, "T1": end, "Dt": end / gates},
        "Domain": {
            "Surfaces": "voxel",
            "OriginType": 1,
            "LengthUnit": voxel_mm,
            "Media": [dict(zip(("mua", "mus", "g", "n"), row, strict=True)) for row in media],
        },
        "Optode": {"Source": {"Type": "pencil", "Dir": [0, 0, 1], **source}},
    }


def centres(size: int) -> list[NDArray[Any]]:
    axis = np.arange(size) + 0.5
    return list(np.meshgrid(axis, axis, axis, indexing="ij", sparse=True))


def cube_with_sphere(radius: float) -> Volume:
    x, y, z = centres(60)
    inside = (x - 30) ** 2 + (y - 30) ** 2 + (z - 30) ** 2 <= radius**2
    return np.where(inside, 2, 1).astype(np.uint8)


def cube(radius: float = 0, source: Document | None = None, **session: bool) -> Problem:
    document = describe(CUBE_MEDIA, source or {"Pos": [29, 29, 0]})
    document["Session"] |= {"DoPartialPath": True, **session}
    document["Optode"]["Detector"] = FOUR_DETECTORS
    return document, cube_with_sphere(radius)


def skin_labels() -> Volume:
    _, y, z = centres(200)
    labels = np.where(z < 20, 1, np.where(z < 32, 4, 3))
    labels = np.where((y - 100.5) ** 2 + (z - 100.5) ** 2 <= 20**2, 2, labels)
    return np.broadcast_to(labels, (200, 200, 200)).astype(np.uint8)


def skinvessel() -> Problem:
    media = [
        [1e-5, 0, 1, 1.37],
        [3.564e-5, 1, 1, 1.37],
        [23.05426549, 9.398496241, 0.9, 1.37],
        [0.04584957865, 35.65405549, 0.9, 1.37],
        [1.657237447, 37.59398496, 0.9, 1.37],
    ]
    disk = {"Type": "disk", "Pos": [100, 100, 20], "Param1": [60, 0, 0, 0]}
    return describe(media, disk, voxel_mm=0.005, end=5e-8), skin_labels()


def spherebox() -> Problem:
    media = [[0, 0, 1, 1], [0.002, 1, 0.01, 1.37], [0.05, 5, 0.9, 1.37]]
    document = describe(media, {"Pos": [29.5, 29.5, 0]}, gates=50)
    document["Session"]["DoMismatch"] = False
    return document, cube_with_sphere(10)


def photoacoustic() -> Problem:
    """20 mm of tissue that varies from voxel to voxel, with a vessel, under a wide beam."""
    x, y, z = centres(200)
    texture = 1 + 0.3 * np.sin(x / 7) * np.sin(y / 11) * np.sin(z / 13)
    mua = np.where(skin_labels() == 2, 0.4, 0.02) * texture
    beam = {"Type": "disk", "Pos": [100, 100, -0.5], "Param1": [80, 0, 0, 0]}
    document = describe([[0, 0, 1, 1], [0.02, 10, 0.9, 1.37]], beam, voxel_mm=0.1)
    document["Session"]["DoMismatch"] = False
    document["Domain"]["MediaFormat"] = "muamus_float"
    return document, np.stack([mua, 10 * (2 - texture)]).astype(np.float32)


def eight_sources() -> Problem:
    places = [[x, y, 0, 1] for x in (12, 24, 36, 48) for y in (20, 40)]
    source = {"Pos": places, "Dir": [[0, 0, 1, 0]] * 8, "ID": -1}
    return describe(CUBE_MEDIA, source), cube_with_sphere(0)


def atlas(path: Path, gates: int = 0) -> Problem:
    """An input whose Shapes is a compressed array of byte labels, as MCX publishes its atlases."""
    document = json.loads(path.read_text(encoding="utf-8-sig"), strict=False)
    shapes = document.pop("Shapes")
    packed = base64.b64decode(shapes["_ArrayZipData_"])
    is_lzma = shapes["_ArrayZipType_"] == "lzma"
    data = lzma.decompress(packed) if is_lzma else zlib.decompress(packed, wbits=47)
    document["Session"] = {
        key: bool(document["Session"].get(key, True))
        for key in ("DoMismatch", "DoSaveVolume", "DoPartialPath")
    } | {"DoSpecular": False}
    document["Domain"]["Surfaces"] = "voxel"
    if gates:
        document["Forward"] = {"T0": 0, "T1": 5e-9, "Dt": 5e-9 / gates}
    return document, np.frombuffer(data, np.uint8).reshape(shapes["_ArraySize_"])


PLANAR = {"Type": "planar", "Pos": [10, 10, -10], "Param1": [40, 0, 0, 0], "Param2": [0, 40, 0, 0]}

# The figures are the mean of MCX d97fd71 and MCX-CL fcdd6fd at 1e8 to 1e9 photons.
# The spreads are good to 3 %: they come from --uncertainty over 40 seeds.
CUBE = Figure(0.17692, 3e-5), Figure(3003e-6, 3e-6), 0.28
CUBE_B = Figure(0.27237, 3e-5), Figure(4507e-6, 4.5e-6), 0.32
CUBE_PLANAR = Figure(0.25508, 3e-5), Figure(6563e-6, 6.6e-6), 0.30
CUBE_SPHERE = Figure(0.27016, 3e-5), Figure(4517e-6, 4.5e-6), 0.32
SKIN = Figure(0.3976, 6e-5), None, 0.35
HEAD = Figure(0.5015, 6e-5), Figure(644e-6, 2.6e-6), 0.37

SIX = [
    Case("cube60", partial(cube, DoMismatch=False), "", *CUBE),
    Case("cube60b", cube, "", *CUBE_B),
    Case("cube60planar", partial(cube, source=PLANAR), "", *CUBE_PLANAR),
    Case("cubesph60b", partial(cube, 15), "", *CUBE_SPHERE),
    Case("skinvessel", skinvessel, "", *SKIN),
    Case("colin27", atlas, "colin27.json", *HEAD),
]
REAL_WORK = [
    Case("spherebox", spherebox),
    Case("colin27gates", partial(atlas, gates=50), "colin27.json", *HEAD),
    Case("digimouse", atlas, "digimouse.json"),
    Case("usc", atlas, "USC_19-5_atlas.json"),
    Case("photoacoustic", photoacoustic),
    Case("eightsources", eight_sources),
    Case("detectorsonly", partial(cube, DoSaveVolume=False), "", *CUBE_B),
]
CASES = {case.name: case for case in SIX + REAL_WORK}
GROUPS = {"six": SIX, "real": REAL_WORK, "all": SIX + REAL_WORK}


def write_input(problem: Problem, folder: Path) -> Path:
    document, volume = problem
    (folder / "volume.bin").write_bytes(volume.tobytes(order="F"))
    document["Domain"] |= {"VolumeFile": "volume.bin", "Dim": list(volume.shape[-3:])}
    path = folder / "input.json"
    path.write_text(json.dumps(document))
    return path
