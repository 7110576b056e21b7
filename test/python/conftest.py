import numpy as np
import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cfg():
    """Two layers under air, with a different size along each axis so that no swap goes unseen."""
    volume = np.ones((10, 12, 8), dtype=np.uint8)
    volume[:, :, 4:] = 2
    volume[:, :, 0] = 0
    return {
        "nphoton": 2000,
        "vol": volume,
        "prop": [[0, 0, 1, 1], [0.05, 2, 0, 1.37], [0.1, 3, 0.2, 1.37]],
        "srcpos": [3.5, 6.5, 1],
        "srcdir": [0, 0, 1],
        "detpos": [[3.5, 8.5, 1, 1.5], [3.5, 4.5, 1, 1]],
        "tstart": 0,
        "tend": 6e-11,
        "tstep": 2e-11,
        "unitinmm": 0.5,
        "issrcfrom0": 1,
        "runtime": "cpu",
        "threads": 1,
    }
