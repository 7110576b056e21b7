"""The MEX file in Octave gives the bits that Python does, and is a good guest there."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat, savemat

import turbid


@pytest.fixture
def command(build, cfg):
    """The command line that runs a script, with `cfg` loaded as MATLAB users have it."""
    if not shutil.which("octave-cli") or not (build / "octave/turbid_mex.mex").exists():
        pytest.skip("needs Octave and `make octave`")

    def line(script, **variables):
        savemat("in.mat", {"cfg": as_doubles(cfg), **variables})
        paths = ["-p", build / "octave", "-p", build / "octave/as_mcx"]
        return ["octave-cli", "-q", "-f", "-H", *paths, "--eval", f"load in.mat; {script}"]

    return line


@pytest.fixture
def octave(command):
    """Runs a script, and returns its struct `out`."""

    def run(script, **variables):
        words = command(f"out = struct(); {script}; save -v7 out.mat out", **variables)
        done = subprocess.run(words, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return loadmat("out.mat", simplify_cells=True)["out"]

    return run


def as_doubles(cfg):
    return {k: v if isinstance(v, str | np.ndarray) else np.array(v, float) for k, v in cfg.items()}


def assert_same_bits(found, expected):
    expected = np.squeeze(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes()


def test_every_type_of_volume(octave, cfg):
    labels = cfg["vol"]
    media = np.moveaxis(np.array(cfg["prop"])[labels], -1, 0)
    media[:, labels == 0] = np.nan
    ones = np.ones_like(labels)
    split = np.stack([labels, 2 * (labels == 1), *[128 * ones] * 5, 255 * ones]).astype("u1")
    volumes = [
        *(labels.astype(kind) for kind in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8")),
        labels > 0,
        *(media[:channels].astype(kind) for channels in (1, 2, 4) for kind in ("f4", "f8")),
        np.stack([0.07 * labels, 0 * ones, labels]).astype("f4"),
        np.stack([labels, 2 * (labels > 0), 20000.0 * ones]).astype("u2"),
        np.stack([100 * labels, 50 * labels]).astype("u2"),
        np.stack([100 * labels, 50 * labels, labels, labels]).astype("u1"),
        split,
    ]
    cells = np.empty(len(volumes), object)
    cells[:] = volumes
    cfg |= {"unitinmm": 1, "nphoton": 300}
    out = octave(
        """all = repmat(cfg, size(volumes)); [all.vol] = volumes{:};
        fluence = mcx(all); out.data = {fluence.data}""",
        volumes=cells,
    )
    for found, volume in zip(out["data"], volumes, strict=True):
        assert found.any()
        assert_same_bits(found, turbid.run(cfg, vol=volume, issavedet=0)["flux"])


def test_five_outputs_and_replay(octave, cfg):
    cfg |= {"savedetflag": "dspmxvw", "issaveref": 1}
    out = octave("""
        [out.fluence, out.detp, out.vol, out.seeds, out.traj] = mcxcl(cfg);
        again = cfg; again.seed = out.seeds.data; again.detphotons = out.detp.data;
        again.outputtype = 'jacobian'; again.replaydet = -1; again.issaveref = [];
        out.jacobian = mcx(again);
        cfg.debuglevel = 'T'; out.only = mcx(cfg);
        out.devices = numel(mcx('gpuinfo')); out.version = mcx('version')""")
    first = turbid.run(cfg, issaveseed=1, debuglevel="M", dumpmask=1)
    assert_same_bits(out["fluence"]["data"], first["flux"])
    assert_same_bits(out["fluence"]["dref"], first["dref"])
    assert out["fluence"]["stat"]["energyabs"] == first["stat"]["energyabs"]
    for name in ("detp", "vol", "seeds", "traj"):
        assert_same_bits(out[name]["data"], first[name])
    assert_same_bits(out["only"]["data"], first["traj"])
    replay = {"seed": first["seeds"], "outputtype": "jacobian", "replaydet": -1, "issaveref": 0}
    assert_same_bits(out["jacobian"]["data"], turbid.run(cfg, **replay)["flux"])
    assert (out["devices"], out["version"]) == (len(turbid.gpuinfo()), "v" + turbid.version())


@pytest.mark.parametrize(
    "change",
    [
        {"omega": 5e9, "outputtype": "adjoint_mua_d", "detdir": [[0, 0, 1, 0]] * 2},
        {"polprop": [[0.01, 0.4, 0.05, 1.5, 1.33]] * 2, "lambda": 600},
        {"srctype": "pattern", "srcnum": 3, "srcpattern": np.arange(12.0).reshape(3, 2, 2)}
        | {"srcparam1": [4, 0, 0, 2], "srcparam2": [0, 4, 0, 2]},
    ],
)
def test_further_volumes(octave, cfg, change):
    cfg |= change | {"tend": 6e-10, "tstep": 2e-10}
    out = octave("[out.first, out.detp] = mcx(cfg)")
    found = out["first"] | {"flux": out["first"]["data"], "detp": out["detp"]["data"]}
    for name, expected in turbid.run(cfg).items():
        if name != "stat":
            assert_same_bits(found[name], expected)


def test_turbid_reaches_every_key_and_turbid_load_reads_its_file(octave, cfg):
    out = octave("""
        cfg.Session.Uncertainty = true; cfg.detpos = [];
        cfg.Optode.Detector = struct('Pos', {[3.5 8.5 1], [3.5 4.5 1]}, 'R', {4 / 3, 1});
        cfg.Optode.Detector(1).NA = 0.9; cfg.session = 'café';
        out.run = turbid(cfg, 'Session.MaxEvents', 1e5, 'nphoton', 3000, 'save', true);
        out.file = turbid_load('café.h5');
        out.again = turbid(out.file.input).fluence;
        assert(out.run.summary.photons == 3000 && strcmp(out.file.units.x, 'mm'));
        assert(strcmp(out.file.devices.runtime, 'cpu'));
        out.file = rmfield(out.file, 'input')""")
    detectors = [{"Pos": [3.5, 8.5, 1], "R": 4 / 3, "NA": 0.9}, {"Pos": [3.5, 4.5, 1], "R": 1}]
    cfg |= {"nphoton": 3000, "detpos": detectors, "uncertainty": 1, "maxevents": 1e5}
    turbid.run(cfg, session="python", save=True)
    stored = turbid.load("python.h5")
    for found in (out["run"], out["file"]):
        for name in ("fluence", "relative_error", "labels"):
            assert_same_bits(found[name], stored[name].values.T)
        for name in ("weight", "weight_error", "time_of_flight"):
            assert_same_bits(found["readings"][name], stored.readings[name].values.T)
        assert_array_equal(found["z"], stored["fluence"].z)
    assert_same_bits(out["again"], out["run"]["fluence"])
    assert out["file"]["energy"]["absorbed"] == stored.energy["absorbed"]


@pytest.mark.parametrize("scaling", ["cfg.vol = cfg.vol * cfg.unitinmm;", ""])
def test_it_finds_out_whether_the_script_scaled_the_volume(octave, cfg, scaling):
    Path("mcxlab.m").write_text(f"function out = mcxlab(cfg)\n{scaling}\nout = mcx(cfg);\nend\n")
    cfg["vol"] = np.stack([0.1 * cfg["vol"], 2.0 + cfg["vol"]]).astype("f4")
    del cfg["detpos"]
    out = octave(
        "out = mcxlab(cfg); try, mcx(cfg); catch failure, out.direct = failure.message; end"
    )
    assert_allclose(out["data"], turbid.run(cfg)["flux"])
    assert "turbid(cfg)" in out["direct"]


def test_the_manuals_example(octave, root):
    example = (root / "doc/matlab.md").read_text().split("```matlab\n")[1].split("```")[0]
    script = "cfg = struct('runtime', 'cpu');\n" + example.replace("1e6", "2e4")
    assert octave(script + "out.weight = result.readings.weight")["weight"] > 0


def test_errors_and_warnings_are_octaves(octave):
    Path("text.h5").write_text("no result")
    out = octave("""
        calls = {@() turbid(cfg, 'srctype', 'gausian'), @() turbid(cfg, 'srcpos', @sin), ...
                 @() turbid(cfg, 'vol', complex(ones(2, 2, 2), 1)), ...
                 @() turbid('absent.json'), @() turbid_load('text.h5'), ...
                 @() turbid(cfg, 'gpuid', 99), @() mcx(3), @() turbid_mex()};
        for i = 1:numel(calls)
            try, calls{i}(); catch e, out.ids{i} = e.identifier; out.texts{i} = e.message; end
        end
        turbid(cfg, 'unitsinmm', 2); out.warning = lastwarn()""")
    kinds = ["input"] * 3 + ["file"] * 2 + ["device"] + ["input"] * 2
    assert list(out["ids"]) == [f"turbid:{kind}" for kind in kinds]
    assert "gausian" in out["texts"][0]
    assert "did you mean 'unitinmm'" in out["warning"]


def test_ctrl_c_stops_a_run(command):
    script = """turbid(cfg);
        unwind_protect, disp('running'); fflush(stdout); turbid(cfg, 'nphoton', 1e15);
        unwind_protect_cleanup, disp(turbid(cfg).summary.photons); end_unwind_protect"""
    with subprocess.Popen(command(script), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            os.kill(process.pid, signal.SIGINT)
            assert process.communicate(timeout=60)[0].split() == ["2000"]
        finally:
            process.kill()


@pytest.mark.slow
def test_a_thousand_calls_leak_nothing_and_keep_the_device(octave):
    out = octave("""
        cfg.nphoton = 20; bad = setfield(cfg, 'nphoton', 0);
        turbid(cfg, 'session', 'out', 'save', true);
        for i = 1:400
            [a, b, c, d, e] = mcx(cfg); r = turbid(cfg); turbid_load('out.h5'); try, mcx(bad); end
            if any(i == [150, 400])
                kb = regexp(fileread('/proc/self/status'), 'VmData:\\s*(\\d+)', 'tokens', 'once');
                out.kb(1 + (i == 400)) = str2double(kb);
            end
        end
        assert(mislocked('turbid_mex'))""")
    # The smallest thing that a call allocates and could lose, its input, is over 2 kB.
    assert out["kb"][1] - out["kb"][0] < 500
