"""mcxcl --selftest passes on a sound device, and only there."""

import pytest


@pytest.mark.parametrize(
    "runtime", ["cpu", pytest.param("opencl", marks=pytest.mark.slow), "cuda", "hip"], indirect=True
)
def test_every_runtime_passes(runtime, mcxcl):
    """This also shows which runtimes are absent: the other physics tests leave them out."""
    report = mcxcl("--selftest", "--runtime", runtime).stdout
    assert f"({runtime})" in report
    assert "Self-test passed" in report
    assert report.count(" pass ") >= 5


def test_a_precision_can_be_chosen(mcxcl):
    report = mcxcl("--selftest", "--runtime", "cpu", "-G", 1, "--precision", "fp16").stdout
    assert report.count("fp16") == 5
    assert "fp32" not in report


@pytest.mark.parametrize("flags", ["-G 63", "--runtime vulkan", "--precision fp8"])
def test_testing_nothing_is_a_failure(mcxcl, flags):
    done = mcxcl("--selftest", *flags.split(), check=False)
    assert done.returncode > 0
    assert done.stderr
