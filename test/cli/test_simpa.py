"""SIMPA from PyPI, unmodified, calls our binary: pytest -m optional test/cli/test_simpa.py

It is installed into build/simpa (several GB, for PyTorch), unless SIMPA_PYTHON names a Python
that has it.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cli.helpers import absorbed

pytestmark = pytest.mark.optional
MUA, VOXEL = 0.1, 0.5  # 1/mm and mm, as in simpa_pipeline.py


@pytest.fixture(scope="module")
def simpa_python(build):
    if "SIMPA_PYTHON" in os.environ:
        return os.environ["SIMPA_PYTHON"]
    python = build / "simpa" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", build / "simpa"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "simpa==1.0.0"], check=True)
    return python


@pytest.fixture
def simulate(simpa_python, binary, tmp_path):
    def run(model):
        script = Path(__file__).with_name("simpa_pipeline.py")
        done = subprocess.run(
            [simpa_python, script, binary, tmp_path, model],
            cwd=tmp_path,
            env={**os.environ, "HOME": str(tmp_path)},  # SIMPA keeps a log there
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "WARNING: " not in done.stderr
        return done, np.load(tmp_path / "fields.npz")

    return run


def test_the_forward_model(simulate):
    done, fields = simulate("forward")
    fluence = fields["fluence"]
    assert fluence.shape == (32, 20, 24)
    assert np.unravel_index(fluence.argmax(), fluence.shape) == (15, 9, 0)
    assert 100 * fluence.sum() * MUA * VOXEL**3 == pytest.approx(absorbed(done), rel=1e-4)


def test_the_reflectance_model(simulate):
    done, fields = simulate("reflectance")
    fluence = fields["fluence"] / 100  # this adapter gives 1/cm^2
    assert 100 * fluence.sum() * MUA * VOXEL**3 == pytest.approx(absorbed(done), rel=1e-4)
    assert (fields["diffuse_reflectance_pos"][:, 2] == 0).all()
    reflected = 100 * fields["diffuse_reflectance"].sum() * VOXEL**2
    # The rest leaves through the sides, 5 mm away: three penetration depths.
    assert 90 < reflected + absorbed(done) < 100
    assert len(fields["photon_exit_pos"]) > 0
    assert np.allclose(fields["photon_exit_pos"][:, 1], 20, atol=1e-3)
    assert np.allclose(np.linalg.norm(fields["photon_exit_dir"], axis=1), 1, atol=1e-4)
