"""A small input whose axes all differ in length, so that a transposed array cannot pass."""

import json

import h5py
import numpy as np

NX, NY, NZ, GATES = 9, 7, 6, 3
VOXEL_MM, GATE_S = 0.5, 1e-11
PHOTONS = 3000
MEDIA = [[0, 0, 1, 1], [0.05, 4, 0.5, 1.4], [0.2, 6, 0.8, 1.3]]
TWO_SOURCES = {"Pos": [[4.5, 3.5, 1], [2.5, 2.5, 1, 3]], "ID": -1}
PATTERNS = {
    "Type": "pattern",
    "Pos": [2, 2, 1],
    "Param1": [4, 0, 0, 2],
    "Param2": [0, 3, 0, 1],
    "SrcNum": 2,
    "Pattern": {"Nx": 2, "Ny": 1, "Nz": 2, "Data": [1, 0.5, 0.25, 2]},
}


def run(mcxcl, *flags, source=None, **options):
    """Simulates into out.*. The layer z = 0 is outside, and z >= 3 has label 2."""
    document = {
        "Session": {"ID": "out", "Photons": PHOTONS, "RNGSeed": 7, "DoSpecular": False},
        "Forward": {"T0": 0, "T1": GATES * GATE_S, "Dt": GATE_S},
        "Domain": {
            "Dim": [NX, NY, NZ],
            "OriginType": 1,
            "LengthUnit": VOXEL_MM,
            "Media": [dict(zip(("mua", "mus", "g", "n"), row, strict=True)) for row in MEDIA],
        },
        "Optode": {
            "Source": {"Pos": [4.5, 3.5, 1], "Dir": [0, 0, 1], **(source or {})},
            "Detector": [
                {"Pos": [3, 3, 1], "R": 1, "Dir": [0, 0, 1]},
                {"Pos": [6, 4, 1], "R": 1.5, "Dir": [0, 0, 1]},
            ],
        },
        "Shapes": [
            {"Grid": {"Tag": 1, "Size": [NX, NY, NZ]}},
            {"ZLayers": [[1, 1, 0], [4, NZ, 2]]},
        ],
    }
    return mcxcl("-f", json.dumps(document), "--runtime", "cpu", "--threads", 1, *flags, **options)


def datasets(path):
    """Every dataset of an HDF5 file, by its path."""
    found = {}

    def take(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = item[()]

    with h5py.File(path) as file:
        file.visititems(take)
    return found


def read_mch(path):
    """The header's fields, the rows as floats, and the seeds."""
    names = "magic version media detectors columns photons detected saved voxel_mm seed_bytes"
    names += " normalizer repeat patterns mask sources reserved"
    types = "S4 u4 u4 u4 u4 u4 u4 u4 f4 u4 f4 i4 u4 u4 u4 i4"
    header = np.fromfile(path, list(zip(names.split(), types.split(), strict=True)), 1)[0]
    body = np.fromfile(path, np.uint8, offset=64)
    saved, columns = int(header["saved"]), int(header["columns"])
    rows = body[: saved * columns * 4].view("<f4").reshape(saved, columns)
    return header, rows, body[saved * columns * 4 :].reshape(saved, int(header["seed_bytes"]))
