import subprocess
from types import SimpleNamespace

import pytest

from cluster.jobs import devices, scene


@pytest.fixture(scope="session")
def long_run(binary, tmp_path_factory):
    """One plain run of about a second on this machine: long enough to be interrupted."""
    folder = tmp_path_factory.mktemp("long_run")

    def run(photons):
        words = scene(photons, "--uncertainty")
        subprocess.run([binary, *words, "-s", "one"], cwd=folder, check=True, capture_output=True)
        return SimpleNamespace(words=words, photons=photons, path=folder / "one.h5")

    speed = devices(run(50000).path)["photons_per_ms"][0]
    return run(max(100000, int(1000 * speed)) | 1)
