"""An input beyond what a precision can hold gets a refusal that names the medium."""

import json

import pytest

PLAIN = {"mua": 0.1, "mus": 1, "g": 0, "n": 1}


@pytest.fixture
def run(mcxcl):
    """Medium 2 fills the far corner of a grid of 0.5 mm voxels, unless `label` is another."""

    def with_medium(precision, mus, g, *flags, label=2, gate=1e-12):
        document = {
            "Forward": {"T0": 0, "T1": gate, "Dt": gate},
            "Domain": {
                "LengthUnit": 0.5,
                "Media": [[0, 0, 1, 1], PLAIN, PLAIN | {"mus": mus, "g": g}],
            },
            "Shapes": [
                {"Grid": {"Tag": 1, "Size": [8, 8, 8]}},
                {"Box": {"Tag": label, "O": [7, 7, 7], "Size": [1, 1, 1]}},
            ],
            "Optode": {"Source": {"Pos": [2, 2, 1], "Dir": [0, 0, 1]}},
        }
        words = ("-n", 10, "-s", "out", "--runtime", "cpu", "--precision", precision, *flags)
        return mcxcl("-f", json.dumps(document), *words, check=False)

    return with_medium


@pytest.mark.parametrize(
    ("inside", "beyond"),
    [
        ((1990, 0.99), (2010, 0.99)),
        ((99, 0), (101, 0)),
        ((1, 0.997), (1, 0.999)),
        ((1, -0.89), (1, -0.91)),
    ],
)
def test_fp16_is_refused_just_past_each_limit(run, inside, beyond):
    for quiet in (run("fp16", *inside), run("fp32", *beyond), run("fp16", *beyond, label=1)):
        assert quiet.returncode == 0 and "reach" not in quiet.stderr
    done = run("fp16", *beyond)
    assert done.returncode == 1
    assert "medium 2" in done.stderr and "reach of fp16" in done.stderr


@pytest.mark.parametrize(("mus", "g"), [(0, 0.9999), (1, 1)])
def test_the_g_of_a_clear_medium_does_not_count(run, mus, g):
    done = run("fp16", mus, g)
    assert done.returncode == 0 and "reach" not in done.stderr


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_what_no_precision_holds_is_refused(run, tmp_path, precision):
    dense, brief = run(precision, 2.1e5, 0), run(precision, 1, 0, gate=1e-16)
    assert dense.returncode > 0 and "medium 2" in dense.stderr and "smaller voxels" in dense.stderr
    assert brief.returncode > 0 and "Forward.Dt" in brief.stderr
    assert not list(tmp_path.iterdir())
    assert run("fp32", 1.9e5, 0).returncode == run(precision, 1, 0, gate=2e-16).returncode == 0
