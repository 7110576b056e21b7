"""Runs the blocks of the manual that open with "```sh run" or "```python run".

A page's blocks run in order, in a folder that holds only examples/.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manual import capped

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("doc/*.md")), ROOT / "examples/README.md"]
BLOCK = re.compile(r"^```(sh|python) run\n(.*?)^```$", re.MULTILINE | re.DOTALL)
QUICK_PAGES = ["doc/python.md"]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def workplace(tmp_path, binary, monkeypatch):
    commands, folder = tmp_path / "commands", tmp_path / "work"
    commands.mkdir()
    for command, words in {
        "mcxcl": [capped.__file__, "mcxcl"],
        "python3": [capped.__file__, "python3"],
        "turbid": ["-m", "turbid"],
    }.items():
        (commands / command).write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, *words])} "$@"'
        )
        (commands / command).chmod(0o755)
    shutil.copytree(ROOT / "examples", folder / "examples")
    monkeypatch.setenv("PATH", f"{commands}:{binary.parent}", prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "utils"), prepend=os.pathsep)
    monkeypatch.setenv("TURBID_BINARY", str(binary))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.chdir(folder)
    capped.cap_package(monkeypatch.setattr)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[] if name(page) in QUICK_PAGES else [pytest.mark.slow])
        for page in PAGES
        if BLOCK.search(page.read_text())
    ],
    ids=name,
)
def test_snippets_run(page, workplace):
    namespace = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, name(page), "exec"), namespace)
            continue
        shell = ["bash", "-euo", "pipefail", "-c", code]
        done = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stdout + done.stderr


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md"], ids=name
)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [name(page) for page in ROOT.glob("doc/*.md") if name(page) not in readme] == []


def test_every_example_has_a_command_that_is_run():
    code = "".join(code for _, code in BLOCK.findall((ROOT / "examples/README.md").read_text()))
    examples = [*ROOT.glob("examples/*.json"), *ROOT.glob("examples/*.py")]
    assert examples
    assert [name(example) for example in examples if name(example) not in code] == []
