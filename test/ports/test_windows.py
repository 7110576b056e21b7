"""mcxcl.exe and libturbid.dll under Wine. `make test-windows` builds them and runs this."""

import json
import shutil
import signal
import subprocess

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io

from cluster import jobs
from runtime import vendors

pytestmark = pytest.mark.optional
MINGW = "x86_64-w64-mingw32-gcc-posix"
# No single Windows code page holds these.
FOREIGN = "Zoë 光 свет"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def test_benchmark1(mcxcl, root, tmp_path):
    mcxcl("-f", windows_path(root / "examples/benchmark1.json"), "-n", 2e4, "--runtime", "cpu")
    absorbed = jobs.attribute(tmp_path / "benchmark1.h5", "absorbed_fraction")
    assert abs(absorbed - 0.2724) < 4 * (0.2724 * 0.7276 / 2e4) ** 0.5


@pytest.mark.parametrize("ending", ["nii.gz", "h5", "mat", "npy"])
def test_paths_in_any_script(mcxcl, tmp_path, ending):
    folder = tmp_path / FOREIGN
    folder.mkdir()
    volume, labels = folder / f"{FOREIGN}.{ending}", np.ones((12, 12, 10), np.uint8)
    labels[:, :, 0] = 0
    if ending == "h5":
        with h5py.File(volume, "w") as file:
            file["labels"] = labels.T
    elif ending == "mat":
        scipy.io.savemat(volume, {"labels": labels}, do_compression=True)
    elif ending == "npy":
        np.save(volume, labels)
    else:
        nibabel.save(nibabel.Nifti1Image(labels, np.eye(4)), volume)
    scene = {key: jobs.SCENE[key] for key in ("Session", "Forward", "Optode")}
    scene["Domain"] = jobs.SCENE["Domain"] | {"VolumeFile": volume.name}
    (folder / "é.json").write_text(json.dumps(scene, ensure_ascii=False), encoding="utf-16")
    outputs = windows_path(folder / "neuf" / "résultats")
    done = mcxcl("-f", windows_path(folder / "é.json"), "-n", 100, "-s", FOREIGN, "--root", outputs)
    assert FOREIGN in done.stdout
    assert jobs.attribute(folder / "neuf" / "résultats" / f"{FOREIGN}.h5", "photons") == 100


@pytest.mark.parametrize("output", ["h5", "mc2"])
def test_a_result_is_replaced(mcxcl, tmp_path, output):
    def files_after(photons):
        mcxcl(*jobs.scene(photons, "-s", "out", "-F", output))
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    first, second = files_after(1000), files_after(2000)
    assert first.keys() == second.keys() and all(name.startswith("out") for name in first)
    assert all(first[name] != second[name] for name in first)


def test_a_result_that_is_held_open_is_refused_before_the_run(build, tmp_path):
    shutil.copy(build / "bin/mcxcl.exe", tmp_path)
    command = ["wine", "cmd", "/c", "mcxcl.exe --bench cube60 -n 1e12 >> cube60.h5"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "cannot write cube60.h5: another program has it open" in done.stderr


def test_the_input_is_known_by_any_name(mcxcl, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(jobs.SCENE))
    dump = ["-f", "in.json", "-n", 100, "--dumpjson"]
    done = mcxcl(*dump, windows_path(tmp_path / "IN.JSON"), check=False)
    jobs.assert_refused(done, "which is its input")
    mcxcl(*dump, "other.json")


def test_ctrl_c_saves_a_checkpoint_that_resumes(mcxcl, binary, tmp_path):
    process = jobs.start([binary, *jobs.scene(1e12, "-s", FOREIGN)], tmp_path)
    process.send_signal(signal.SIGINT)
    assert jobs.finish(process)[0] == jobs.STOPPED
    photons = 2 * jobs.attribute(tmp_path / f"{FOREIGN}.checkpoint", "photons")
    assert photons > 0
    assert "afresh" not in mcxcl(*jobs.scene(photons, "-s", FOREIGN, "--resume")).stdout
    mcxcl(*jobs.scene(photons, "-s", "whole"))
    jobs.assert_identical(tmp_path / f"{FOREIGN}.h5", tmp_path / "whole.h5")


def test_shards_merge_by_a_wildcard(mcxcl, tmp_path):
    for shard in (0, 1):
        mcxcl(*jobs.scene(2000, "-s", "parts", "--shard", f"{shard}/2"))
    mcxcl("--merge", "parts*", "-s", "merged")
    mcxcl(*jobs.scene(2000, "-s", "whole"))
    jobs.assert_identical(tmp_path / "merged.h5", tmp_path / "whole.h5")


def test_a_program_uses_the_library(root, build, tmp_path):
    shutil.copy(build / "libturbid.dll", tmp_path)
    source, program = root / "examples/c/depth.c", tmp_path / "program.exe"
    vendors.output_of(MINGW, "-I", root / "src", source, "-L", build, "-lturbid", "-o", program)
    assert "/mm^2/s" in vendors.output_of("wine", program, cwd=root)


def test_cuda_and_hip_are_found_by_their_windows_names(root, build, tmp_path, monkeypatch):
    def pretend(source, name, *options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        words = ["-shared", "-static", "-I", root / "src", vendors.HERE / source, *options]
        vendors.output_of(MINGW, *words, "-o", tmp_path / name)

    # Beside the command is, like System32, on the loader's own path.
    pretend("pretend_card.c", f"{FOREIGN}/Scripts/nvcuda.dll")
    pretend("pretend_card.c", f"{FOREIGN}/Scripts/amdhip64_6.dll", "-DPRETEND_HIP=60200000")
    nvrtc = f"{FOREIGN}/Lib/site-packages/nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll"
    pretend("pretend_compiler.c", nvrtc, "-DPRETEND_RELEASE=12")
    pretend("pretend_compiler.c", "6.2/bin/hiprtc0602.dll", "-DPRETEND_HIP", "-DPRETEND_RELEASE=0")
    command = shutil.copy(build / "bin/mcxcl.exe", tmp_path / FOREIGN / "Scripts")
    monkeypatch.setenv("HIP_PATH", windows_path(tmp_path / "6.2") + "\\")
    for runtime, card, found in [("cuda", "sm_90", "NVRTC 12.0"), ("hip", "gfx1100", "HIP 6.2")]:
        monkeypatch.setenv("PRETEND_ARCHITECTURE", card)
        assert found in vendors.output_of("wine", command, "-L", "--runtime", runtime)


def test_opencl_runs_through_wines_loader(mcxcl, tmp_path, monkeypatch):
    monkeypatch.setenv("TURBID_CACHE_DIR", windows_path(tmp_path / FOREIGN))
    mcxcl("--bench", "cube60", "-n", 100, "--runtime", "opencl")
    assert jobs.devices(tmp_path / "cube60.h5")["runtime"] == b"opencl"
    assert list((tmp_path / FOREIGN).glob("*.kernel"))
