"""The vendors' real compilers build the real kernel, driven by mcxcl through a pretend card."""

import os
import re
import shutil
from pathlib import Path

import pytest

from runtime import vendors

PRECISIONS = ["fp32", "fp16"]
# Of a SIMD's 256: room for four wavefronts.
MOST_VEGA_REGISTERS = 64


@pytest.fixture
def compile_for(mcxcl, root, tmp_path):
    """The cache entry that benchmark1 leaves on such a card before its first launch fails."""

    def run(architecture, precision, *words, rocm6=None, cuda=None):
        runtime = "cuda" if architecture.startswith("sm_") else "hip"
        done = mcxcl(
            *("-f", root / "examples" / "benchmark1.json", "--runtime", runtime),
            *("--precision", precision, *words),
            env=vendors.pretend_card(architecture, tmp_path, rocm6, cuda),
            check=False,
        )
        assert done.returncode != 0
        assert "this card is pretence" in done.stderr
        assert not list(tmp_path.glob("*.h5"))
        [entry] = vendors.cache_entries(tmp_path / "cache")
        return entry

    return run


def instructions_of_walk(path):
    text = vendors.output_of("llvm-objdump-15", "-d", "--disassemble-symbols=walk", path)
    return re.findall(r"^\s+(\w+)\s.*// ([0-9A-F]+):(?:.*<walk\+0x([0-9a-f]+)>)?", text, re.M)


def loops_of(instructions):
    """The mnemonics between each backward branch and its target."""
    start = int(instructions[0][1], 16)
    places = [(int(address, 16) - start, name) for name, address, _ in instructions]
    for (end, _), (_, _, target) in zip(places, instructions, strict=True):
        if target and int(target, 16) < end:
            yield [name for place, name in places if int(target, 16) <= place <= end]


def is_flight(loop):
    """Whether it both draws a free path and deposits."""
    text = " ".join(loop)
    return "v_log_f32" in text and "atomic_add" in text


def scattering_of(loop):
    """Its vector instructions: those of the one block that draws a free path."""
    blocks = re.split(r"s_cbranch_execz|s_or_b64", " ".join(loop))
    [block] = [block for block in blocks if "v_log_f32" in block]
    return [name for name in block.split() if name.startswith("v_")]


def resources_of_walk(path):
    notes = vendors.output_of("llvm-readelf-15", "--notes", path)
    [kernel] = [part for part in notes.split("\n  - ") if re.search(r"\.name: +walk$", part, re.M)]
    return {key: int(value) for key, value in re.findall(r"^    \.(\w+): +(\d+)$", kernel, re.M)}


def check_amd_code(path, precision, label):
    vendors.need("llvm-objdump-15", "llvm-readelf-15")
    instructions = instructions_of_walk(path)
    names = {name for name, _, _ in instructions}
    resources = resources_of_walk(path)
    print(label, precision, {key: n for key, n in resources.items() if key.endswith("_count")})
    assert {"global_atomic_add", "global_atomic_add_x2"} <= names
    assert not [name for name in names if "cmpswap" in name or "cmpst" in name]
    assert resources["vgpr_spill_count"] == resources["private_segment_fixed_size"] == 0
    hot = min(
        (loop for loop in loops_of(instructions) if is_flight(loop)),
        key=len,
    )
    scattering = scattering_of(hot)
    packed = sum(name.startswith("v_pk_") and "f16" in name for name in scattering)
    assert (packed > 0) == (precision == "fp16")
    return resources | {"scattering": len(scattering)}


def test_fp16_needs_fewer_instructions_on_vega(compile_for, tmp_path, capsys):
    found = {}
    for precision in PRECISIONS:
        (tmp_path / "code.elf").write_bytes(compile_for("gfx900", precision).code)
        found[precision] = check_amd_code(tmp_path / "code.elf", precision, "gfx900")
        shutil.rmtree(tmp_path / "cache")
        with capsys.disabled():
            print(
                f"\ngfx900 {precision}: {found[precision]['vgpr_count']} VGPRs,",
                f"{found[precision]['scattering']} vector instructions for a scattering",
            )
        assert found[precision]["vgpr_count"] <= MOST_VEGA_REGISTERS
    assert found["fp16"]["scattering"] < found["fp32"]["scattering"]


@pytest.mark.slow
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("architecture", ["gfx906:sramecc+:xnack-", "gfx90a", "gfx1030"])
def test_hiprtc(architecture, precision, compile_for, tmp_path):
    (tmp_path / "code.elf").write_bytes(compile_for(architecture, precision).code)
    check_amd_code(tmp_path / "code.elf", precision, architecture)


@pytest.mark.optional
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("architecture", ["gfx900", "gfx942", "gfx1100"])
def test_hiprtc_of_rocm_6(architecture, precision, compile_for):
    if "TURBID_TEST_ROCM6" not in os.environ:
        pytest.skip("TURBID_TEST_ROCM6 does not name the folder of a ROCm 6")
    entry = compile_for(architecture, precision, rocm6=Path(os.environ["TURBID_TEST_ROCM6"]))
    assert f"amdgcn-amd-amdhsa--{architecture}".encode() in entry.code


@pytest.mark.slow
@pytest.mark.parametrize("precision", PRECISIONS)
def test_opencl_for_vega(precision, compile_for, tmp_path):
    bitcode = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
    vendors.need("clang-15", bitcode)
    entry = compile_for("gfx900", precision)
    definitions = [word for word in entry.options.split() if word.startswith("-D")]
    definitions += ["-DTARGET_AMD=1", "-D__OPENCL_VERSION__=120"]  # as AMD's driver defines it
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx900", f"--rocm-device-lib-path={bitcode}"]
    command = ["clang-15", "-x", "cl", "-cl-std=CL1.2", "-O3", *target, *definitions]
    vendors.output_of(*command, "-", "-o", tmp_path / "code.elf", input=entry.source)
    check_amd_code(tmp_path / "code.elf", precision, "OpenCL gfx900")


@pytest.mark.parametrize(
    ("architecture", "precision"),
    [("sm_90", "fp32"), pytest.param("sm_75", "fp16", marks=pytest.mark.slow)],
)
def test_nvrtc_makes_a_cubin(architecture, precision, compile_for):
    entry = compile_for(architecture, precision)
    assert entry.code.startswith(b"\x7fELF")
    assert f"={architecture} " in entry.options


@pytest.mark.parametrize(
    ("architecture", "precision", "words"),
    [
        ("sm_86", "fp32", []),
        pytest.param("sm_61", "fp16", [], marks=pytest.mark.slow),
        pytest.param("sm_90", "fp32", ["-D", "M", "-w", "DSPMXVW"], marks=pytest.mark.slow),
    ],
)
def test_nvrtc_11_8_makes_a_cubin(architecture, precision, words, compile_for):
    """Older releases are stricter about inline assembly."""
    entry = compile_for(architecture, precision, *words, cuda=vendors.oldest_nvrtc())
    assert "NVRTC 11.8" in entry.target
    assert entry.code.startswith(b"\x7fELF")


def test_a_card_newer_than_nvrtc_gets_ptx(compile_for):
    ptx = compile_for("sm_990", "fp16").code.decode()
    assert "fma.rn.f16x2" in ptx
    assert not re.search(r"atom\.\S*cas", ptx)
    # Without a rounding mode, the driver's assembler would be free to fuse these.
    assert not re.search(r"\b(add|sub|mul)(\.ftz)?\.f32\b", ptx)


@pytest.mark.parametrize(
    ("architecture", "runtime", "reason"),
    [("sm_20", "cuda", "no libnvrtc for it (sm_20)"), ("gfx1100", "hip", "too old for the card")],
)
def test_a_card_that_the_compiler_lacks_is_explained(
    architecture, runtime, reason, mcxcl, tmp_path
):
    card = vendors.pretend_card(architecture, tmp_path)
    done = mcxcl("--bench", "cube60", "--runtime", runtime, env=card, check=False)
    assert done.returncode > 0
    assert reason in done.stderr


def test_auto_warns_when_it_leaves_a_card_unused(mcxcl, tmp_path):
    card = vendors.pretend_card("sm_20", tmp_path) | {"OCL_ICD_VENDORS": str(tmp_path)}
    words = ("--bench", "cube60", "-n", 10)
    done = mcxcl(*words, env=card)
    assert "no GPU is used" in done.stderr and "no libnvrtc" in done.stderr
    assert mcxcl(*words, "--strict", env=card, check=False).returncode > 0
    mcxcl(*words, "--strict", "--runtime", "cpu", env=card)


def test_listing_survives_debians_rocm_beside_pocl(mcxcl, tmp_path):
    """With a card present ROCm loads its compiler at once, and PoCL's would then abort."""
    compiler = vendors.DEBIAN_HIP.with_name("libamd_comgr.so.2")
    vendors.need(compiler)
    card = vendors.pretend_card("gfx900", tmp_path) | {"LD_PRELOAD": str(compiler)}
    listing = mcxcl("-L", env=card).stdout
    assert "Pretend card" in listing
    assert "cannot start after its ROCm" in listing
