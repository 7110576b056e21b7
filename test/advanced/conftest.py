"""TURBID_TEST_RUNTIME, such as "cuda", moves the tests that name no runtime off the CPU."""

import itertools
import json
import os

import h5py
import numpy as np
import pytest


class Result(dict):
    """The arrays of an HDF5 file by path, with the root's attributes and the arrays' units."""

    def __init__(self, path):
        super().__init__()
        self.path, self.units = path, {}
        with h5py.File(path) as file:
            self.attrs = dict(file.attrs)
            self.energy = dict(file["energy"].attrs)
            file.visititems(self.keep)

    def keep(self, name, item):
        if isinstance(item, h5py.Dataset):
            self[name] = item[()]
            self.units[name] = item.attrs.get("units")

    def whole(self, name):
        """In double precision, and complex if there is an imaginary part."""
        real = self[name].astype(np.float64)
        return real + 1j * self[name + "_imag"] if name + "_imag" in self else real


@pytest.fixture
def load(tmp_path):
    return lambda stem: Result(tmp_path / f"{stem}.h5")


@pytest.fixture
def launch(mcxcl, tmp_path):
    """Runs a document, on the usual runtime unless the flags name one, and returns the process."""
    usual = os.environ.get("TURBID_TEST_RUNTIME", "cpu")

    def run(document, stem, *flags, **options):
        (tmp_path / "input.json").write_text(json.dumps(document))
        return mcxcl("-f", "input.json", "-s", stem, "--runtime", usual, *flags, **options)

    return run


@pytest.fixture
def simulate(launch, load):
    """Runs a document and returns its Result."""
    stems = (f"run{i}" for i in itertools.count())

    def run(document, *flags):
        stem = next(stems)
        launch(document, stem, *flags)
        return load(stem)

    return run


@pytest.fixture
def refusal(launch, tmp_path):
    """The message of a run that must fail and leave no result."""

    def run(document, *flags):
        done = launch(document, "refused", *flags, check=False)
        assert 0 < done.returncode < 100, done.stdout + done.stderr
        assert not list(tmp_path.glob("refused*"))
        return done.stderr

    return run


@pytest.fixture(params=["cpu", pytest.param("cuda", id="gpu")])
def effort(request, need_runtime):
    """A runtime, and how many times the CPU's photons it can afford."""
    return need_runtime(request.param), 1 if request.param == "cpu" else 50


@pytest.fixture(params=["cpu", pytest.param("opencl", marks=pytest.mark.slow), "cuda", "hip"])
def runtime(request, need_runtime):
    """Each mode is a kernel of its own, which PoCL takes seconds to compile."""
    return need_runtime(request.param)
