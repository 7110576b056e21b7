"""Small inputs, and the volume in a dump."""

import base64
import copy
import zlib

import numpy as np

SIZE = (7, 6, 5)
PLAIN = {
    "Session": {"ID": "plain", "Photons": 200, "RNGSeed": 7},
    "Forward": {"T0": 0, "T1": 1e-9, "Dt": 5e-10},
    "Domain": {
        "OriginType": 1,
        "Media": [[0, 0, 1, 1], [0.01, 1, 0.5, 1.37], [0.05, 4, 0.9, 1.5], [0.1, 2, 0, 1.33]],
    },
    "Optode": {
        "Source": {"Pos": [3.5, 2.5, 0], "Dir": [0, 0, 1]},
        "Detector": [{"Pos": [2, 2, 0], "R": 1.5}],
    },
    "Shapes": [{"Grid": {"Tag": 1, "Size": list(SIZE)}}],
}
SHORTHAND = {"Source": "Optode.Source", "Detector": "Optode.Detector"}


def document(*changes, **keys):
    """The plain input with keys such as Session_Photons replaced. None removes one."""
    result = copy.deepcopy(PLAIN)
    for change in (*changes, keys):
        for name, value in change.items():
            first, *rest = name.split("_")
            *parents, last = [*SHORTHAND.get(first, first).split("."), *rest]
            place = result
            for parent in parents:
                place = place.setdefault(parent, {})
            place.pop(last, None)
            if value is not None:
                place[last] = copy.deepcopy(value)
    return result


def from_file(name, **keys):
    return document({"Shapes": None, "Domain_VolumeFile": name, "Domain_Dim": list(SIZE)}, keys)


def labels(size=SIZE):
    return np.random.default_rng(1).integers(0, 4, size, dtype=np.uint8)


def annotated(array, order="C", name="zlib", compress=zlib.compress):
    kind = {"float32": "single", "float64": "double"}.get(array.dtype.name, array.dtype.name)
    return {
        "_ArrayType_": kind,
        "_ArraySize_": list(array.shape),
        "_ArrayOrder_": "r" if order == "C" else "c",
        "_ArrayZipType_": name,
        "_ArrayZipData_": base64.encodebytes(compress(array.tobytes(order))).decode(),
    }


def volume_of(dump):
    array = dump["Shapes"]
    values = zlib.decompress(base64.b64decode(array["_ArrayZipData_"]))
    return np.frombuffer(values, array["_ArrayType_"]).reshape(array["_ArraySize_"])
