"""Every way to `pip install` gives a package that works away from the checkout."""

import os
import subprocess
import sys
import sysconfig

import pytest

CHECK = """
import sys, h5py, turbid
assert turbid.__file__.startswith(sys.prefix)
with h5py.File("other.h5", "w") as other:  # h5py's own HDF5 is at work while ours writes
    flux = turbid.run(sys.argv[1], nphoton=2e4, runtime="cpu", save=True, session="python")["flux"]
    other["flux"] = flux
by_command = turbid.load("benchmark1.h5")
assert (by_command["fluence"].values[0].T == flux).all()
assert turbid.load("python.h5")["fluence"].equals(by_command["fluence"])
assert abs(by_command.attrs["absorbed_fraction"] - 0.2724) < 4 * (0.2724 * 0.7276 / 2e4) ** 0.5
"""


@pytest.mark.parametrize(
    "way",
    [
        pytest.param("sdist", marks=pytest.mark.slow),
        *(pytest.param(way, marks=pytest.mark.optional) for way in ("checkout", "wheel", "git")),
    ],
)
def test_pip_install(way, root, tmp_path):
    home = tmp_path / "venv"
    hidden = ("PYTHONPATH", "TURBID_LIBRARY")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment["PATH"] = f"{home / 'bin'}{os.pathsep}{environment['PATH']}"

    def run(*words, cwd=tmp_path):
        done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    # The dependencies, pip included, come from this Python, so that no network is needed.
    run(sys.executable, "-m", "venv", "--without-pip", home)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    source = f"git+{root.as_uri()}" if way == "git" else root
    if way in ("sdist", "wheel"):
        build = f"import sys, scikit_build_core.build as b; b.build_{way}(sys.argv[1])"
        run("python", "-c", build, tmp_path / "dist", cwd=root)
        (source,) = (tmp_path / "dist").iterdir()
    offline = ["--no-index", "--no-build-isolation", "--no-deps"]
    run("python", "-m", "pip", "install", "--ignore-installed", *offline, source)

    example = root / "examples/benchmark1.json"
    run(home / "bin/mcxcl", "-f", example, "-n", "2e4", "--runtime", "cpu")
    run("python", "-c", CHECK, example)
    run(home / "bin/turbid", "plot", "benchmark1.h5")
    assert (tmp_path / "benchmark1.png").stat().st_size > 10_000
