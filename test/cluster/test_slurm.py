"""The templates of utils/slurm under a real one-node Slurm, whose daemons the test starts on the
loopback interface and stops again. Needs slurmctld, slurmd, slurm-client and munge, and root."""

import os
import resource
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from cluster.jobs import assert_identical, attribute, devices, scene, wait_until

pytestmark = pytest.mark.optional

CONFIGURATION = """
ClusterName=turbid
SlurmctldHost=localhost
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def call(*words, **options):
    words = list(map(str, words))
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


def empty_the_queue():
    call("scancel", "--partition=all")
    wait_until(lambda: not call("squeue", "--noheader"))


@pytest.fixture(scope="module")
def slurm(binary):
    if os.geteuid() != 0 or not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged"])):
        pytest.skip("needs root, Slurm and munge")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, ports=free_ports()))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", f"{binary.parent}:{os.environ['PATH']}")

        def daemon(*words):
            process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.callback(process.wait, 60)
            stack.callback(process.terminate)

        call("mungekey", "--create", "--keyfile", folder / "munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        daemon("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D", "-N", "localhost")
        wait_until(lambda: call("sinfo", "--noheader", "--format=%T") == "idle")
        stack.callback(empty_the_queue)
        yield


def seconds_used():
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


@pytest.fixture(scope="module")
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


@pytest.fixture
def sbatch(slurm, tmp_path):
    return lambda *words: call("sbatch", "--parsable", *words, cwd=tmp_path)


def logs(folder):
    return "".join(path.read_text() for path in sorted(folder.glob("*.log")))


def test_an_array(sbatch, root, tmp_path, long_run):
    job = sbatch("--array=0-2", root / "utils/slurm/array.sbatch", *long_run.words, "-s", "job")
    merge = "mcxcl --merge job.shard*.h5 -s job"
    sbatch("--wait", f"--dependency=afterok:{job}", "--wrap", merge)
    assert_identical(tmp_path / "job.h5", long_run.path)


def wait_for_photons(folder):
    """Before the first ones a signal has nothing to save. Slurm holds back the progress bar."""
    wait_until(lambda: "init complete" in logs(folder))
    time.sleep(0.5)


def test_an_mpi_job(sbatch, root, tmp_path, long_run, monkeypatch):
    if not shutil.which("mcxcl-mpi"):
        pytest.skip("mcxcl-mpi was not built")
    monkeypatch.setenv("SLURM_MPI_TYPE", "pmix")
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    monkeypatch.setenv("OMPI_MCA_btl", "self,vader")
    words = ("--ntasks=2", root / "utils/slurm/mpi.sbatch", *long_run.words, "-s", "job")
    job = sbatch(*words, "-s", "endless", "-n", "1e12")
    wait_for_photons(tmp_path)
    call("scancel", "--signal=USR1", job)  # what the time limit's warning does
    wait_until(lambda: not call("squeue", "--noheader"))
    assert attribute(tmp_path / "endless.checkpoint", "photons") > 0, logs(tmp_path)

    sbatch("--wait", *words)
    assert_identical(tmp_path / "job.h5", long_run.path)
    assert len(devices(tmp_path / "job.h5")) == 2


def test_a_requeued_job(mcxcl, sbatch, root, tmp_path, long_run):
    words = scene(5 * long_run.photons)
    job = sbatch(root / "utils/slurm/requeue.sbatch", *words, "-s", "job")
    wait_for_photons(tmp_path)
    call("scancel", "--batch", "--signal=USR1", job)  # what the time limit's warning does
    wait_until(lambda: call("squeue", "--noheader", "--format=%T", "--job", job) == "PENDING")
    assert 0 < attribute(tmp_path / "job.checkpoint", "photons") < 5 * long_run.photons
    wait_until(lambda: not call("squeue", "--noheader"))
    assert "resuming from" in logs(tmp_path)
    mcxcl(*words, "-s", "one")
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")
