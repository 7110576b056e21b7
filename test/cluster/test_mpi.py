"""mcxcl-mpi under a real mpirun, with all its ranks on this machine."""

import shutil
import socket
import subprocess

import pytest

from cluster.jobs import (
    STOPPED,
    assert_identical,
    attribute,
    devices,
    finish,
    scene,
    start,
    wait_until,
)

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "LSAN_OPTIONS": "detect_leaks=0",  # Open MPI keeps memory until the process ends
}


@pytest.fixture
def ranks(binary, monkeypatch):
    """ranks(2, words...) is the part of an mpirun command that starts two ranks."""
    program = binary.with_name("mcxcl-mpi")
    if not program.exists() or not shutil.which("mpirun"):
        pytest.skip("mcxcl-mpi or mpirun is missing")
    for name, value in OPEN_MPI.items():
        monkeypatch.setenv(name, value)
    return lambda count, *words: ["-n", str(count), str(program), *map(str, words)]


def mpirun(folder, *words):
    process = subprocess.Popen(
        ["mpirun", *words],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return finish(process)


@pytest.mark.parametrize("count", [2, 4])
def test_ranks_give_the_bits_of_one_run(mcxcl, ranks, tmp_path, count):
    words = scene(20011, "--uncertainty", "-H", 200, "-D", "M", "--maxjumpdebug", 5000)
    status, output = mpirun(tmp_path, *ranks(count, *words, "-s", "job"))
    assert status == 0, output
    assert output.count("absorbed:") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["job.h5"]
    mcxcl(*words, "-s", "one")
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")
    table = devices(tmp_path / "job.h5")
    assert table["host"].tolist() == [socket.gethostname().encode()[:63]] * count
    assert table["photons"].min() > 0 and table["photons"].sum() == 20011


@pytest.mark.slow
def test_ranks_share_each_part_of_a_sensitivity_matrix(mcxcl, ranks, root, tmp_path):
    words = ["-f", root / "examples/advanced/montage.json", "--target-error", 0.3, "--srcid", 2]
    words += ["--runtime", "cpu", "--threads", 1, "-j", '{"Optode.Source.Frequency": 1e8}']
    status, output = mpirun(tmp_path, *ranks(2, *words, "-s", "job"))
    assert status == 0, output
    mcxcl(*words, "-s", "one")
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")


def test_ranks_split_photons_as_one_run_does(mcxcl, ranks, tmp_path):
    words = scene(1501, "--importance", "detectors", "-H", 200)
    status, output = mpirun(tmp_path, *ranks(3, *words, "-s", "job"))
    assert status == 0, output
    assert "served the detectors" in output
    mcxcl(*words, "-s", "one")
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")


@pytest.mark.parametrize("rule", [("-d", 3, "-H", 500), ("--target-error", 0.2)])
def test_ranks_agree_on_a_clock_seed_and_a_stopping_rule(mcxcl, ranks, tmp_path, rule):
    status, output = mpirun(tmp_path, *ranks(3, *scene(40000, *rule, "-E", -1, "-s", "job")))
    assert status == 0, output
    mcxcl(*scene(40000, *rule, "-E", attribute(tmp_path / "job.h5", "seed"), "-s", "one"))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")


def signal_the_last_rank(command, folder):
    """The job's exit status and output, whether or not it was over before the signal came."""
    process = start(["mpirun", *command], folder)
    # The last rank may hear of the first photons one poll after rank 0, and until then a signal
    # ends it at once.
    wait_until((folder / "job.checkpoint").exists)
    subprocess.run(["pkill", "-USR1", "--newest", "--parent", str(process.pid)])
    return finish(process)


def test_a_signal_to_one_rank_stops_all_and_other_ranks_resume(mcxcl, ranks, tmp_path):
    # Each rank leaves a gap behind its photons, so the job must be short enough to finish later.
    # On a fast machine it may then be over before it can stop, and a longer one is tried.
    checkpoint = tmp_path / "job.checkpoint"
    for photons in (1_000_001, 4_000_001, 16_000_001):
        words = scene(photons, "-s", "job", "--resume", "--checkpoint", 0.1)
        status, output = signal_the_last_rank(ranks(2, *words), tmp_path)
        if status != 0:
            break
        checkpoint.unlink()
        (tmp_path / "job.h5").unlink()
    assert status == STOPPED, output
    assert 0 < attribute(checkpoint, "photons") < photons
    assert not (tmp_path / "job.h5").exists()
    status, output = mpirun(tmp_path, *ranks(3, *words))
    assert status == 0, output
    mcxcl(*scene(photons, "-s", "one"))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ((), ("-f", "absent.json"), "absent.json"),
        ((), ("-G", 64), "device 64"),
        ((), ("-b", 0), "different input"),
        (("--version",), (), "not every rank"),
        (("--dumpjson",), (), "not every rank"),
        (("-s", "/dev/null/job"), (), "/dev/null"),
    ],
)
def test_an_error_on_any_rank_ends_the_job(ranks, tmp_path, first, second, message):
    parts = [*ranks(1, *scene("1e12", *first)), ":", *ranks(1, *scene("1e12", *second))]
    status, output = mpirun(tmp_path, *parts)
    assert status not in (0, STOPPED)
    assert message in output, output
    assert not list(tmp_path.iterdir())


def test_plain_mcxcl_does_not_link_mpi(binary):
    libraries = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
    assert "libhdf5" in libraries and "libmpi" not in libraries
