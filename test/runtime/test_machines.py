"""The command on other people's machines, made of pretend libraries and control groups."""

import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import h5py
import numpy as np
import pytest

from cluster import jobs
from runtime import vendors

CUBE = ("--bench", "cube60", "-n", 100)
NO_MEMORY, STOPPED = 6, 75
MIB = 1 << 20


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds each pretend library once."""

    @functools.cache
    def build(source, *options):
        target = tmp_path_factory.mktemp("library") / "pretend.so"
        vendors.build_library(source, target, "-D_GNU_SOURCE", *options)
        return target

    return build


class Machine:
    """Bare at first: no card, no vendor's library, no OpenCL driver and no limit."""

    def __init__(self, root, built):
        self.root, self.built = root, built
        root.mkdir()
        self.env = {
            "LD_PRELOAD": str(built("pretend_machine.c")),
            "PRETEND_ROOT": str(root),
            "OCL_ICD_VENDORS": str(root),
            **{name: os.environ[name] for name in ("PATH", "POCL_CACHE_DIR", "TURBID_CACHE_DIR")},
        }

    def place(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, files):
        for name, text in files.items():
            self.place(name).write_text(f"{text}\n".replace("ROOT", str(self.root)))

    def add_nvidia_card(self, architecture):
        shutil.copy(self.built("pretend_card.c"), self.place("lib/libcuda.so.1"))
        self.env["PRETEND_ARCHITECTURE"] = architecture

    def add_nvrtc(self, folder, release):
        library = self.built("pretend_compiler.c", f"-DPRETEND_RELEASE={release}")
        shutil.copy(library, self.place(f"{folder}/libnvrtc.so.{release}"))

    def add_rocm(self, folder, release):
        card = self.built("pretend_card.c", f"-DPRETEND_HIP={release}0000000")
        options = ["-DPRETEND_HIP", "-DPRETEND_RELEASE=0", f"-Wl,-soname,libhiprtc.so.{release}"]
        compiler = self.built("pretend_compiler.c", *options)
        shutil.copy(card, self.place(f"{folder}/libamdhip64.so.{release}"))
        shutil.copy(compiler, self.place(f"{folder}/libhiprtc.so.{release}"))
        self.env["PRETEND_ARCHITECTURE"] = "gfx1100"

    def add_opencl_gpus(self, *gpus):
        library = self.built("pretend_gpus.c", "-Wl,--no-as-needed", "-l:libOpenCL.so.1")
        self.write({"dev/dri/renderD128": ""})
        self.env["LD_PRELOAD"] += f" {library}"
        self.env["OCL_ICD_VENDORS"] = "/etc/OpenCL/vendors/pocl.icd"
        self.env["POCL_DEVICES"] = " ".join(["pthread"] * len(gpus))
        self.env["PRETEND_GPUS"] = " ".join(gpus)

    def limit_memory(self, size):
        self.write(V2 | {"v2/job/memory.max": size})


@pytest.fixture
def machine(tmp_path, built):
    return Machine(tmp_path / "machine", built)


# ---- Finding the vendors' libraries ----


@pytest.mark.parametrize("folder", ["lib", "opt/rocm/lib", "opt/rocm/core-7.10/lib"])
def test_rocm_7_is_found(mcxcl, machine, folder):
    machine.add_rocm(folder, 7)
    assert "HIP 7.0" in mcxcl("-L", "--runtime", "hip", env=machine.env).stdout


def test_rocm_path_wins_over_a_newer_release(mcxcl, machine):
    machine.add_rocm("lib", 7)
    machine.add_rocm("mine/lib", 6)
    named = machine.env | {"ROCM_PATH": str(machine.root / "mine")}
    assert "HIP 6.0" in mcxcl("-L", "--runtime", "hip", env=named).stdout


def test_an_unused_amd_card_gets_a_warning(mcxcl, machine):
    assert mcxcl(*CUBE, env=machine.env).stderr == ""
    machine.write({"dev/kfd": ""})
    assert re.search("no GPU is used.*AMD card.*no ROCm", mcxcl(*CUBE, env=machine.env).stderr)
    assert mcxcl(*CUBE, env=machine.env | {"ROCR_VISIBLE_DEVICES": "-1"}).stderr == ""


def test_cuda_home_wins_over_the_loaders_path(mcxcl, machine):
    machine.add_nvidia_card("sm_90")
    machine.add_nvrtc("lib", 13)
    machine.add_nvrtc("mine/lib64", 12)
    assert "NVRTC 13.0" in mcxcl("-L", env=machine.env).stdout
    named = machine.env | {"CUDA_HOME": str(machine.root / "mine")}
    assert "NVRTC 12.0" in mcxcl("-L", env=named).stdout


@pytest.mark.parametrize(("wheel", "release"), [("cuda_nvrtc", 12), ("cu13", 13)])
def test_pips_nvrtc_is_found(mcxcl, binary, build, machine, wheel, release):
    packages = "venv [1]/lib/python3.12/site-packages"
    machine.add_nvidia_card("sm_90")
    machine.add_nvrtc(f"{packages}/nvidia/{wheel}/lib", release)
    found = f"NVRTC {release}.0"
    assert found not in mcxcl("-L", env=machine.env).stdout

    active = machine.env | {"VIRTUAL_ENV": str(machine.root / "venv [1]")}
    assert found in mcxcl("-L", env=active).stdout

    command = shutil.copy(binary, machine.place("venv [1]/bin/mcxcl"))
    assert found in vendors.output_of(command, "-L", env=machine.env)

    library = shutil.copy(build / "libturbid.so", machine.place(f"{packages}/turbid/libturbid.so"))
    script = """import ctypes, sys
turbid = ctypes.CDLL(sys.argv[1])
turbid.turbid_context_new.restype = ctypes.c_void_p
turbid.turbid_devices.restype = ctypes.c_char_p
print(turbid.turbid_devices(ctypes.c_void_p(turbid.turbid_context_new())))"""
    assert found in vendors.output_of(sys.executable, "-c", script, library, env=machine.env)


def test_a_pascal_card_is_told_which_cuda_it_needs(mcxcl, machine):
    machine.add_nvidia_card("sm_61")
    machine.add_nvrtc("lib", 13)
    advice = mcxcl(*CUBE, "--runtime", "cuda", env=machine.env, check=False).stderr
    assert "CUDA 11.2 to 12.x" in advice and "nvidia-cuda-nvrtc-cu12" in advice
    machine.add_nvrtc("usr/local/cuda-12.9/lib64", 12)
    assert "NVRTC 12.0" in mcxcl("-L", env=machine.env).stdout


# ---- Choosing a device ----

IRIS_XE, RADEON_780M = "8086,96,1300,1,16", "1002,6,2700,1,32"
MX450, ARC_A380, RTX_4070 = "10de,14,1395,0,75", "8086,128,2000,0,16", "10de,46,2475,0,89"
RX_6700_XT, VEGA_64, H100 = "1002,20,2581,0,32", "1002,64,1546,0,64", "10de,132,1980,0,90"


@pytest.mark.parametrize(
    ("gpus", "order"),
    [
        ((IRIS_XE, MX450), "10"),
        ((RADEON_780M, ARC_A380), "10"),
        ((ARC_A380, RTX_4070, RTX_4070), "120"),
        ((VEGA_64, RX_6700_XT), "10"),
    ],
)
def test_the_strongest_opencl_gpu_is_first(mcxcl, need_runtime, machine, gpus, order):
    need_runtime("opencl")
    machine.add_opencl_gpus(*gpus)
    listed = re.findall(r"Device (\d) of \d: GPU (\d)", mcxcl("-L", env=machine.env).stdout)
    assert listed == [(str(place + 1), gpu) for place, gpu in enumerate(order)]


def test_auto_takes_the_cards_next_runtime_if_its_compiler_fails(
    mcxcl, need_runtime, machine, tmp_path
):
    need_runtime("opencl")
    machine.add_nvidia_card("sm_90")  # on bus 0
    machine.add_nvrtc("lib", 13)
    machine.add_opencl_gpus("10de,1,1000,0,0", "10de,2,1000,0,0")
    said = mcxcl(*CUBE, env=machine.env).stderr
    assert "failed under cuda, so it runs under opencl" in said and "compiler is pretence" in said
    with h5py.File(tmp_path / "cube60.h5") as result:
        [device] = result["devices"]
        assert (device["name"], device["runtime"], device["photons"]) == (b"GPU 0", b"opencl", 100)
    for words in (["--runtime", "cuda"], ["--strict"], ["--precision", "fp16"]):
        done = mcxcl(*CUBE, *words, env=machine.env, check=False)
        assert done.returncode > 0 and "compiler is pretence" in done.stderr


# ---- What a card reports ----


def figures(listing):
    """Of each device: its units, and the KB of its L1 with the group memory, and of its L2."""

    def figure(key, device):
        found = re.search(rf"{key} *: (\d+)", device)
        return int(found[1]) if found else 0

    return [
        (
            figure("units", each),
            figure("L1 and shared", each) / 1024,
            figure("L2 cache", each) / 1024,
        )
        for each in re.split(r"Device \d+ of", listing)[1:]
    ]


@pytest.mark.parametrize(
    ("architecture", "reported", "listed"),
    [
        pytest.param("sm_61", "10,1536,96,48", (10, 0, 1536), id="GTX 1060"),
        pytest.param("sm_75", "30,3072,64,64", (30, 96, 3072), id="RTX 2060"),
        pytest.param("sm_86", "28,3072,100,99", (28, 128, 3072), id="RTX 3060"),
        pytest.param("sm_90", "132,51200,228,227", (132, 256, 51200), id="H100"),
        pytest.param("gfx900", "64,4096,64,64", (64, 0, 4096), id="Vega 64"),
        pytest.param("gfx1031", "20,3072,64,64", (40, 0, 3072), id="RX 6700 XT"),
    ],
)
def test_cuda_and_hip_give_a_cards_figures(mcxcl, machine, architecture, reported, listed):
    runtime = "cuda" if architecture.startswith("sm_") else "hip"
    machine.add_nvidia_card(architecture)
    machine.add_nvrtc("lib", 12)
    machine.add_rocm("lib", 7)
    card = machine.env | {"PRETEND_ARCHITECTURE": architecture, "PRETEND_FIGURES": reported}
    assert figures(mcxcl("-L", "--runtime", runtime, env=card).stdout) == [listed]


def test_opencl_gives_a_cards_figures_or_cautious_ones(mcxcl, need_runtime, machine):
    need_runtime("opencl")
    machine.add_opencl_gpus(H100, RTX_4070, RX_6700_XT, VEGA_64, MX450, IRIS_XE)
    assert figures(mcxcl("-L", "--runtime", "opencl", env=machine.env).stdout) == [
        (132, 256, 50688),
        (46, 0, 17664),
        (40, 0, 0),
        (64, 0, 0),
        (14, 0, 1008),
        (6, 0, 0),
    ]


@pytest.mark.parametrize(
    ("architecture", "reported", "benchmark", "chosen"),
    [
        pytest.param(
            "sm_61", "10,1536,96,48", "cube60", "LONG_CELLS=0 CACHE_BITS=13", id="GTX 1060"
        ),
        pytest.param(
            *("sm_86", "28,3072,100,99", "skinvessel", "QUEUE_ROWS=8 CACHE_BITS=12"),
            id="RTX 3060",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            *("sm_75", "30,3072,64,64", "cube60", "LONG_CELLS=1 CACHE_BITS=12"),
            id="RTX 2060",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_kernel_is_compiled_for_the_cards_figures(
    mcxcl, tmp_path, architecture, reported, benchmark, chosen
):
    """unit/test_tuning.c has the choices for more cards."""
    card = vendors.pretend_card(architecture, tmp_path, cuda=vendors.oldest_nvrtc())
    card["PRETEND_FIGURES"] = reported
    done = mcxcl("--bench", benchmark, "--runtime", "cuda", env=card, check=False)
    assert "this card is pretence" in done.stderr
    [entry] = vendors.cache_entries(tmp_path / "cache")
    assert {f"-D{choice}" for choice in chosen.split()} <= set(entry.options.split())
    assert entry.code.startswith(b"\x7fELF")


# ---- Signals ----


def test_a_signal_does_not_wait_for_the_compiler(binary, machine, tmp_path):
    machine.add_nvidia_card("sm_90")
    machine.add_nvrtc("lib", 13)
    slow = machine.env | {"PRETEND_SLOW": "1"}
    command = [binary, "--bench", "cube60"]
    with subprocess.Popen(command, cwd=tmp_path, env=slow, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr.readline() == b"compiling\n"
            process.terminate()
            assert process.wait(30) == STOPPED
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGXCPU])
def test_a_hangup_or_a_time_limit_saves_a_checkpoint(binary, tmp_path, stop):
    words = ["--bench", "cube60", "-n", "1e12", "--runtime", "cpu"]
    # The tests themselves may be running under nohup.
    process = jobs.start(["env", "--default-signal=HUP", binary, *words], tmp_path)
    process.send_signal(stop)
    assert jobs.finish(process)[0] == STOPPED
    assert jobs.attribute(tmp_path / "cube60.checkpoint", "photons") > 0


def test_a_run_under_nohup_ignores_a_hangup(binary, tmp_path):
    command = ["nohup", binary, "--bench", "cube60", "-n", "5e5", "--runtime", "cpu"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"Turbid")
        process.send_signal(signal.SIGHUP)
        assert process.wait(120) == 0


# ---- Control groups and threads ----

V2 = {
    "proc/self/cgroup": "0::/job/step",
    "proc/self/mountinfo": "30 20 0:26 / ROOT/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate",
    "v2/job/step/memory.max": "max",
    "v2/job/step/cpu.max": "max 100000",
}
V1_MOUNTS = """31 20 0:27 {0} ROOT/cpuset rw - cgroup cgroup rw,cpuset
32 20 0:28 {0} ROOT/cpu rw - cgroup cgroup rw,cpu,cpuacct
33 20 0:29 {0} ROOT/memory rw - cgroup cgroup rw,memory"""
GROUPS = {
    "v2 with limits on an ancestor": V2
    | {"v2/job/memory.max": 512 * MIB, "v2/job/cpu.max": "250000 100000"},
    "v2 in a container": V2
    | {"proc/self/cgroup": "0::/", "v2/memory.max": 512 * MIB, "v2/cpu.max": "150000 50000"},
    "v1 under Slurm": {
        "proc/self/cgroup": "5:cpuset:/other\n4:memory:/job/step\n3:cpu,cpuacct:/job\n0::/",
        "proc/self/mountinfo": V1_MOUNTS.format("/"),
        "memory/job/step/memory.limit_in_bytes": 9223372036854771712,
        "memory/job/memory.limit_in_bytes": 512 * MIB,
        "memory/other/memory.limit_in_bytes": MIB,
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
        "cpu/job/cpu.cfs_quota_us": 300000,
        "cpu/job/cpu.cfs_period_us": 100000,
    },
    "v1 in a container": {
        "proc/self/cgroup": "4:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f",
        "proc/self/mountinfo": V1_MOUNTS.format("/docker/1f"),
        "memory/memory.limit_in_bytes": 512 * MIB,
        "cpu/cpu.cfs_quota_us": 300000,
        "cpu/cpu.cfs_period_us": 100000,
    },
}


def cores_and_memory(mcxcl, machine):
    listing = mcxcl("-L", "--runtime", "cpu", env=machine.env).stdout
    return [int(re.search(rf"{key} *: (\d+)", listing)[1]) for key in ("units", "Global Memory")]


@pytest.mark.parametrize("groups", GROUPS)
def test_the_control_groups_limits_hold(mcxcl, machine, groups):
    machine.write(GROUPS[groups])
    assert cores_and_memory(mcxcl, machine) == [3, 512 * MIB]


def test_groups_without_limits_leave_the_whole_machine(mcxcl, machine):
    machine.write(V2)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert cores_and_memory(mcxcl, machine) == [16, memory]


def lit_throughout(size, gates):
    """Photons spread over all of a cube in every gate, so that no page of a tally stays unused."""
    source = {"Type": "planar", "Pos": [0, 0, 0], "Dir": [0, 0, 1]}
    source |= {"Param1": [size, 0, 0, 0], "Param2": [0, size, 0, 0]}
    return json.dumps(
        {
            "Session": {"ID": "out", "Photons": 3000, "BCFlags": "mmmmmm", "Runtime": "cpu"},
            "Forward": {"T0": 0, "T1": gates * 1e-9, "Dt": 1e-9},
            "Domain": {"OriginType": 1, "Media": [[0, 0, 1, 1], [1e-4, 0.1, 0, 1]]},
            "Shapes": [{"Grid": {"Tag": 1, "Size": [size] * 3}}],
            "Optode": {"Source": source},
        }
    )


@pytest.mark.parametrize("words", [[], ["--checkpoint", "0.001", "-n", "20000"]])
def test_a_run_stays_within_the_memory_that_it_is_said_to_need(mcxcl, binary, machine, words):
    words = ["-f", lit_throughout(100, 8), "--threads", "1", "-F", "mc2", *words]
    # The CPU runtime takes more where there is more, so raise the limit until the run starts.
    limit = 64 * MIB
    while True:
        machine.limit_memory(limit)
        options = {"env": machine.env, "cwd": machine.root, "stderr": subprocess.PIPE}
        with subprocess.Popen([binary, *words], text=True, **options) as process:
            said = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) != NO_MEMORY:
            break
        limit = int(float(re.search(r"the run needs (\S+) GB", said)[1]) * 1.01e9)
    assert status == 0, said
    print(f"limit {limit / MIB:.0f} MiB, peak {usage.ru_maxrss / 1024:.0f} MiB")
    assert 0.5 * limit < 1024 * usage.ru_maxrss <= limit


def test_a_matrix_too_large_for_the_memory_ends_after_its_first_part(mcxcl, machine):
    probe = {"Sources": [[10, 10, 0]] * 3000, "Detectors": [14, 10, 0], "R": 3}
    job = {
        "Session": {"Photons": 50000, "Importance": "none", "Sensitivity": True},
        "Domain": {"Media": [[0, 0, 1, 1], [0.01, 1, 0, 1.4]]},
        "Shapes": [{"Grid": {"Tag": 1, "Size": [30, 30, 20]}}],
        "Optode": {"Probe": probe},
    }
    machine.limit_memory(128 * MIB)
    done = mcxcl("-f", json.dumps(job), env=machine.env, check=False)
    assert done.returncode == NO_MEMORY
    assert "by 1 of its 3000 channels the sensitivity matrix needs" in done.stderr


@pytest.mark.parametrize("output", ["h5", "jnii"])
def test_one_thread_means_one(mcxcl, machine, tmp_path, output):
    np.ones((128, 128, 128), np.uint8).tofile(tmp_path / "cube.bin")
    volume = {"Shapes": None, "Domain": {"VolumeFile": "cube.bin", "Dim": [128] * 3}}
    words = ["-f", lit_throughout(128, 2), "-j", json.dumps(volume), "-n", 300, "-F", output]

    def threads_started(*more):
        machine.place("threads").write_text("")
        mcxcl(*words, *more, env=machine.env)
        return len(machine.place("threads").read_text().splitlines())

    assert threads_started("--threads", 1) == 1  # the device's, while the first thread waits
    assert threads_started() > 16
