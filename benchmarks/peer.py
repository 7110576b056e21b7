"""peer.py PACKAGE INPUT PHOTONS SEED...: runs pmcx or pmcxcl once for each seed, into peer.json.

It is a process of its own, so that a peer that crashes or hangs loses only its own row.
"""

import ctypes
import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def keywords(path: Path) -> dict[str, Any]:
    """The input that cases.write_input wrote, in pmcx's words."""
    document = json.loads(path.read_text())
    session, forward, domain = document["Session"], document["Forward"], document["Domain"]
    source = document["Optode"]["Source"]
    is_float = domain.get("MediaFormat") == "muamus_float"
    volume = np.fromfile(path.parent / domain["VolumeFile"], np.float32 if is_float else np.uint8)
    config = {
        "vol": volume.reshape([2] * is_float + domain["Dim"], order="F"),
        "prop": [[row[key] for key in ("mua", "mus", "g", "n")] for row in domain["Media"]],
        "unitinmm": domain["LengthUnit"],
        "issrcfrom0": domain["OriginType"],
        "tstart": forward["T0"],
        "tend": forward["T1"],
        "tstep": forward["Dt"],
        "isreflect": int(session["DoMismatch"]),
        "issave2pt": int(session["DoSaveVolume"]),
        "issavedet": int(session["DoPartialPath"]),
    }
    for key in ("Type", "Pos", "Dir", "Param1", "Param2", "ID"):
        if key in source:
            config["src" + key.lower()] = source[key]
    if session["DoPartialPath"]:
        config["detpos"] = [[*each["Pos"], each["R"]] for each in document["Optode"]["Detector"]]
    return config


def main(package: str, path: str, photons: str, *seeds: str) -> None:
    # pmcxcl exports a C++ library of its own, which would break PoCL's compiler.
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    # The compiled module alone: the package around it needs more than it declares.
    peer = importlib.import_module("_" + package)
    config = keywords(Path(path)) | {"nphoton": int(photons)}
    walls = []
    for seed in seeds:
        start = time.perf_counter()
        peer.run(config | {"seed": int(seed)})
        walls.append(time.perf_counter() - start)
    Path("peer.json").write_text(json.dumps(walls))


if __name__ == "__main__":
    main(*sys.argv[1:])
