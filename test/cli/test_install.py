"""The installed tree, moved to another folder, as a C programmer meets it."""

import os
import re
import subprocess

import pytest

pytestmark = pytest.mark.slow


def output(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", build, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "moved")


def check_example(program, **options):
    values = [float(line.split()[2]) for line in output(program, **options).splitlines()]
    assert len(values) == 10
    assert values == sorted(values, reverse=True)
    # Unscattered light alone gives (1 - exp(-1.005)) / 1.005 per mm^2 in the first voxel, in 5 ns.
    assert 0.63 < values[0] * 5e-9 < 2


def test_the_example_builds_with_cmake(root, prefix, tmp_path):
    output("cmake", "-S", root / "examples/c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    check_example(tmp_path / "depth")


def test_the_example_builds_with_pkg_config(root, prefix, tmp_path):
    (description,) = prefix.rglob("turbid.pc")
    flags = output("pkg-config", "--cflags", "--libs", description).split()
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    output("cc", *strict, root / "examples/c/depth.c", "-o", tmp_path / "depth", *flags)
    search = {**os.environ, "LD_LIBRARY_PATH": str(description.parents[1])}
    check_example(tmp_path / "depth", env=search)


def test_the_library_exports_the_header_and_nothing_else(prefix):
    (library,) = prefix.rglob("libturbid.so")
    exported = output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    header = (prefix / "include/turbid.h").read_text()
    assert set(exported) == set(re.findall(r"(?m)^TURBID_API [^(]*?(\w+)\(", header))


def test_the_manual_page_has_every_flag(prefix):
    page = (prefix / "share/man/man1/mcxcl.1").read_text().replace("\\-", "-")
    flags = re.findall(r"--[a-z][a-z0-9-]+", output(prefix / "bin/mcxcl", "--help"))
    assert flags
    assert [flag for flag in flags if f"\\fB{flag} " not in page] == []
