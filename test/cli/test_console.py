"""The report, the progress bar, the log and signals."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess

import h5py
import pytest

from cli.helpers import CUBE, QUICK, absorbed, detected, files_in, small_input

SMALL = ["-f", json.dumps(small_input()), *QUICK]
STOPPED = 75


@contextlib.contextmanager
def started(binary, folder, *words, **options):
    options.setdefault("stdout", subprocess.PIPE)
    with subprocess.Popen([binary, *words], cwd=folder, bufsize=0, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, pattern):
    seen = b""
    while not re.search(pattern, seen):
        more = os.read(descriptor, 4096)
        assert more, seen
        seen += more
    return seen


def test_the_lines_that_scripts_parse_come_in_order(mcxcl):
    report = mcxcl(*SMALL, "-D", "PM", "-F", "jnii", "-r", 2, "-V", 0).stdout
    lines = [
        r"init complete : \d+ ms",
        r"Progress: \[=+>\] 100%",
        r"kernel complete:  \t\d+ ms",
        r"saved trajectory positions: \d+, total: \d+",
        r"detected \d+ photons, total: \d+",
        r"source 1, normalization factor alpha=50000\.000000",
        r"compressing data \[zlib\] \.\.\.compression ratio: [\d.]+%\tafter encoding: [\d.]+%",
        r"simulated 4000 photons \(4000\) with 1 devices \(repeat x2\)",
        r"MCX simulation speed: \d+\.\d\d photon/ms",
        r"total simulated energy: 4000\.00\tabsorbed: \d+\.\d{5}%",
    ]
    assert re.search("(?s:.*)".join(f"^{line}$" for line in lines), report, re.MULTILINE), report
    assert "\x1b" not in report


def test_the_report_agrees_with_the_file(mcxcl, tmp_path):
    done = mcxcl(*SMALL, "-e", 0.5, "-j", '{"Forward": {"T1": 1e-10, "Dt": 1e-10}}')
    share = {
        name: float(value) for name, value in re.findall(r"(?m)^  (\D+?) +(\S+) %", done.stdout)
    }
    spent = share["absorbed"] + share["escaped"] + share["out of time"]
    assert spent + share.get("roulette loss", 0) - share.get("roulette gain", 0) == pytest.approx(
        100 - share["imbalance"], abs=3e-5
    )
    count, weight = re.search(r" 1 +(\d+) photons  weight (\S+)", done.stdout).groups()
    with h5py.File(tmp_path / "out.h5") as file:
        assert absorbed(done) == pytest.approx(100 * file.attrs["absorbed_fraction"], abs=1e-5)
        assert detected(done) == int(count) == len(file["detected/weight"])
        signal = file["detected/weight"][:].sum() / file.attrs["launched_energy"]
        assert float(weight) == pytest.approx(signal, rel=1e-4)
        assert f"2000 photons, {file['devices']['photons_per_ms'][0]:.2f} photon/ms" in done.stdout


def test_each_shared_pattern_has_its_line(mcxcl):
    source = {"Type": "pattern", "Pos": [3, 3, 0], "Dir": [0, 0, 1], "SrcNum": 2}
    source |= {"Param1": [4, 0, 0, 1], "Param2": [0, 4, 0, 1]}
    source |= {"Pattern": {"Nx": 1, "Ny": 1, "Data": [1, 0.5]}}
    report = mcxcl(*SMALL, "-V", 0, "-j", json.dumps({"Optode": {"Source": source}})).stdout
    energies = re.findall(r"(?m)^source #(\d) total simulated energy: (\S+)", report)
    assert energies == [("1", "2000.00"), ("2", "1000.00")]


def test_a_pipe_gets_a_bar_only_on_request(mcxcl):
    assert "Progress" not in mcxcl(*SMALL).stdout
    assert "Progress" in mcxcl(*SMALL, "-j", '{"Session": {"DebugFlag": 4}}').stdout


def test_a_terminal_gets_a_bar_with_the_time_left(binary, tmp_path):
    reader, terminal = pty.openpty()
    options = {"stdout": terminal, "env": {**os.environ, "TERM": "xterm"}}
    with started(binary, tmp_path, *SMALL, "-n", "1e10", **options):
        os.close(terminal)
        assert b"\rProgress: [" in read_until(reader, rb"\d (s|min|h) left")
    os.close(reader)


@pytest.mark.parametrize(("words", "name"), [(["-s", "a"], "a.log"), ([], "unnamed.log")])
def test_the_log_takes_the_report_and_a_copy_of_warnings(mcxcl, tmp_path, words, name):
    done = mcxcl("-l", *words, *SMALL, "-H", 1)
    log = (tmp_path / name).read_text()
    assert done.stdout == ""
    assert "absorbed:" in log
    assert "WARNING" in done.stderr
    assert done.stderr in log


def test_each_shard_has_its_own_log(mcxcl, tmp_path):
    for shard in (0, 1):
        mcxcl(*SMALL, "-s", "a", "-l", "--shard", f"{shard}/2")
    for shard in (0, 1):
        assert f"Saved a.shard{shard}.h5" in (tmp_path / f"a.shard{shard}.log").read_text()


def test_listing_an_unknown_runtime_is_refused(mcxcl):
    done = mcxcl("-L", "--runtime", "metal", check=False)
    assert done.returncode == 1 and "metal" in done.stderr and not done.stdout
    assert mcxcl("-L", "--runtime", "auto").stdout == mcxcl("-L").stdout


def test_the_device_list(mcxcl):
    listing = mcxcl("-L").stdout
    assert re.findall(r"== Runtime (\w+)", listing).count("cuda") == 1
    assert not re.search(r"None: *$", listing, re.MULTILINE)
    cpu = mcxcl("-L", "--runtime", "cpu").stdout
    for line in (r"Device \d+ of \d+: \S", r"Global Memory : \d+ B", r"Auto-thread +: \d+"):
        assert len(re.findall(line, cpu)) == 1
    assert "GPU device" not in cpu
    assert mcxcl(*SMALL, "-I").stdout.startswith(cpu)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_leaves_a_checkpoint_and_no_result(binary, tmp_path, stop):
    with started(binary, tmp_path, *SMALL, "-n", "1e12", "-D", "P") as process:
        read_until(process.stdout.fileno(), rb"Progress")
        process.send_signal(stop)
        assert process.wait(60) == STOPPED
    assert files_in(tmp_path) == ["out.checkpoint"]


def test_a_closed_pipe_does_not_lose_the_result(binary, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with started(binary, tmp_path, *CUBE, "-n", "1000", stdout=writer) as process:
        os.close(writer)
        assert process.wait(60) == 0
    assert files_in(tmp_path) == ["cube60.h5"]


def test_a_report_that_cannot_be_written_gets_a_warning(binary, mcxcl, tmp_path):
    (tmp_path / "a.log").symlink_to("/dev/full")
    assert "the log could not be written" in mcxcl(*SMALL, "-s", "a", "-l").stderr
    with open("/dev/full", "w") as full:
        done = subprocess.run([binary, *SMALL], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE)
    assert b"standard output could not be written" in done.stderr
    assert done.returncode == 0
    assert {"a.h5", "out.h5"} <= set(files_in(tmp_path))


def test_control_characters_in_the_stem_do_not_reach_the_report(mcxcl):
    assert "Saved a?[2J?b.h5\n" in mcxcl(*SMALL, "-s", "a\x1b[2J\nb").stdout
