"""What the tests of the command share."""

import json
import re

QUICK = ["--runtime", "cpu", "--threads", "1"]
CUBE = ["--bench", "cube60", *QUICK]


def small_input(**sections):
    """A 10 x 12 x 14 block with one detector. Each keyword updates one section."""
    document = {
        "Session": {"ID": "out", "Photons": 2000, "RNGSeed": 7},
        "Forward": {"T0": 0, "T1": 5e-9, "Dt": 5e-9},
        "Domain": {
            "Dim": [10, 12, 14],
            "OriginType": 1,
            "Media": [[0, 0, 1, 1], [0.02, 1, 0, 1.37], [0.1, 2, 0.5, 1.37]],
        },
        "Optode": {
            "Source": {"Pos": [5, 5, 0], "Dir": [0, 0, 1]},
            "Detector": [{"Pos": [5, 8, 0], "R": 2}],
        },
        "Shapes": [{"Grid": {"Size": [10, 12, 14], "Tag": 1}}],
    }
    for name, value in sections.items():
        document[name] = {**document[name], **value} if isinstance(value, dict) else value
    return {name: value for name, value in document.items() if value is not None}


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def absorbed(done):
    """The percentage, read as MCX's scripts read it."""
    (value,) = re.findall(r"absorbed:.*?([0-9.]+)%", done.stdout)
    return float(value)


def detected(done):
    return int(re.search(r"detected (\d+) photons", done.stdout)[1])


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file())
