"""Every way to `pip install` gives a package that works away from the checkout."""

import os
import subprocess
import sys
import sysconfig

import pytest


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
    run("python", root / "test/python/installed.py", example)
    run(home / "bin/turbid", "plot", "benchmark1.h5")
    assert (tmp_path / "benchmark1.png").stat().st_size > 10_000
