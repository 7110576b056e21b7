"""The rules of doc/architecture.md that a compiler does not enforce."""

import re
from pathlib import Path

SRC = Path(__file__).parents[2] / "src"
FILES = {path.relative_to(SRC).as_posix(): path.read_text() for path in SRC.rglob("*.[ch]")}

# From the bottom up. A file is in the layer of the longest prefix of its path, and includes only
# that layer and earlier ones.
LAYERS = [
    "turbid.h",
    "base/os/",
    "base/",
    "model/",
    "geometry/",
    "kernels/",
    "device/",
    "tally/",
    "transport/",
    "importance/",
    "result/",
    "formats/jdata/",
    "compat/",
    "formats/",
    "input/",
    "compat/pmcx",
    "output/",
    "schedule/",
    "api/",
    "cli/",
    "mpi/",
]
# These may include fewer of the layers below them.
NARROWER = {
    "kernels/": {"model/"},
    "formats/jdata/": {"turbid.h", "base/os/", "base/"},
    "cli/": {"turbid.h", "base/os/"},
}
BEFORE_VALIDATION = ("input/",)


def layer_of(name):
    layers = [layer for layer in LAYERS if name.startswith(layer)]
    assert layers, f"{name} is in no layer"
    return max(layers, key=len)


def found(pattern, outside):
    return [
        f"{name}: {match[0].strip()}"
        for name, text in FILES.items()
        if not name.startswith(outside)
        for match in re.finditer(pattern, text, re.MULTILINE)
    ]


def test_includes_point_one_way():
    assert "model/scene.h" in FILES
    backward = []
    for name, text in FILES.items():
        own = layer_of(name)
        allowed = {own, *NARROWER.get(own, LAYERS[: LAYERS.index(own)])}
        for header in re.findall(r'^\s*#\s*include "(.+)"', text, re.MULTILINE):
            if layer_of(header) not in allowed:
                backward.append(f"{name} includes {header}")
    assert backward == []


def test_only_base_os_knows_the_operating_system():
    headers = "sys/.*|mach.*|windows|io|unistd|fcntl|dirent|glob|dlfcn|link|sched|signal|x?locale"
    # These C functions differ on Windows: in the encoding of names, or over an existing file.
    calls = "fopen|freopen|gzopen|znzopen|rename|remove|tmpfile|strerror_r"
    macros = "_WIN32|__MINGW32__|__APPLE__|__linux__|__GLIBC__|PATH_MAX"
    pattern = rf'<({headers})\.h>|\b({calls})\(|\b({macros})\b|"/(dev|proc|sys|etc|opt|usr)/'
    assert found(pattern, ("base/os/",)) == []
    assert found(pattern, ("kernels/",)), "the pattern finds nothing even in base/os"


def test_the_public_functions_are_defined_in_api_alone():
    assert found(r"^[a-z][\w *]*\bturbid_\w+\([^;{]*\{", ("api/",)) == []


def test_nothing_copies_a_simulation():
    assert found(r"\bSimulation \w+ *[=;,)\[]|\(Simulation\) *\{", ()) == []


def test_nothing_changes_a_simulation_after_validation():
    # Without a cast, the compiler refuses to write through a pointer to const.
    casts = r"\((Simulation|turbid_simulation|Scene|Tallies|RunOptions|OutputOptions) \*\)"
    assert found(casts, BEFORE_VALIDATION) == []
    # api/ owns simulations, and the last step of making one is to agree on the ranks' seed.
    assert found(r"(?<!const )\bSimulation \*", (*BEFORE_VALIDATION, "api/")) == []
    assignment = r"[sS]imulation(->|\.)(scene|tallies|run|output)\b[\w.]* [-+|&*/]?= "
    assert found(assignment, BEFORE_VALIDATION) == []


def test_a_result_does_not_depend_on_the_output_format():
    readers = ("input/", "compat/", "formats/", "output/", "api/")
    assert found(r"output(\.|->)format\b", readers) == []
