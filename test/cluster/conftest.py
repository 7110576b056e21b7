import resource
import subprocess
from types import SimpleNamespace

import pytest

from cluster.jobs import scene


def seconds_used():
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


@pytest.fixture(scope="session")
def long_run(binary, tmp_path_factory):
    """One plain run that keeps a core of this machine busy for long enough to be interrupted."""
    folder = tmp_path_factory.mktemp("long_run")

    def run(photons):
        words, before = scene(photons, "--uncertainty"), seconds_used()
        subprocess.run([binary, *words, "-s", "one"], cwd=folder, check=True, capture_output=True)
        seconds = seconds_used() - before
        return SimpleNamespace(
            words=words, photons=photons, seconds=seconds, path=folder / "one.h5"
        )

    trial = run(200000)
    return run(int(1.5 * trial.photons / trial.seconds) | 1)
