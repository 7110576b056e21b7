"""Run by an installed Python, given benchmark1.json, where mcxcl has run 2e4 photons of it."""

import sys

import h5py

import turbid

assert turbid.__file__.startswith(sys.prefix)
with h5py.File("other.h5", "w") as other:  # h5py's own HDF5 is at work while ours writes
    flux = turbid.run(sys.argv[1], nphoton=2e4, runtime="cpu", save=True, session="python")["flux"]
    other["flux"] = flux
by_command = turbid.load("benchmark1.h5")
assert (flux == by_command["fluence"].values[0].T).all()
assert turbid.load("python.h5")["fluence"].equals(by_command["fluence"])
assert abs(by_command.attrs["absorbed_fraction"] - 0.2724) < 4 * (0.2724 * 0.7276 / 2e4) ** 0.5
