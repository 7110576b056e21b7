"""Each mode beside pmcxcl, run as a black box on the first OpenCL device."""

import ctypes
import importlib.util
import multiprocessing
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

import numpy as np
import pytest

from advanced.scenes import assert_mean, suspension, two_layers

pytestmark = pytest.mark.optional

SEEDS = range(1, 17)
FREQUENCY = 3e9


def call_pmcxcl(settings):
    # The wheel's own copy of the C++ library would otherwise break PoCL's compiler.
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    return importlib.import_module("_pmcxcl").run(settings)


@pytest.fixture
def peer():
    """Runs one of our documents, given its labels as [z, y, x]. None if pmcxcl crashes."""
    if not importlib.util.find_spec("_pmcxcl"):
        pytest.skip("pmcxcl is not installed")

    def run(document, labels, **settings):
        source, detectors = document["Optode"]["Source"], document["Optode"]["Detector"]
        if detectors:
            settings["detpos"] = [[*each["Pos"], each["R"]] for each in detectors]
        settings.update(
            nphoton=document["Session"]["Photons"],
            vol=np.asfortranarray(labels.T),
            prop=document["Domain"]["Media"],
            unitinmm=document["Domain"]["LengthUnit"],
            srcpos=source["Pos"],
            srcdir=source["Dir"],
            issrcfrom0=1,
            isreflect=1,
            tstart=0,
            tend=document["Forward"]["T1"],
            tstep=document["Forward"]["Dt"],
            omega=2 * np.pi * source.get("Frequency", 0),
        )
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            try:
                return child.submit(call_pmcxcl, settings).result()
            except BrokenProcessPool:
                return None

    return run


def steady(frequency=0, photons=20000):
    """In one long gate, and with the labels that MCX-CL reads properly after a reflection."""
    document = two_layers(Photons=photons)
    document["Forward"] = {"T0": 0, "T1": 5e-9, "Dt": 5e-9}
    document["Domain"]["Media"].append(document["Domain"]["Media"][2])
    document["Optode"]["Source"]["Frequency"] = frequency
    return document


def layers(volume):
    """Of [..., z, y, x]: the sums over the two layers, with any imaginary parts after them."""
    sums = np.array([volume[..., :2, :, :].sum(), volume[..., 2:, :, :].sum()])
    return np.concatenate([sums.real, sums.imag]) if np.iscomplexobj(sums) else sums


def assert_agree(pairs, finest=0.1):
    """Of [seed, (ours, theirs), quantity]."""
    ours, theirs = np.transpose(pairs, (1, 2, 0))
    for mine, other in zip(ours, theirs, strict=True):
        assert_mean(other / mine.mean() - mine / mine.mean(), 0, finest=finest)


def test_replay(simulate, peer):
    names = ["jacobian", "nscat", "wm", "wltof", "wptof", "rf", "rfmus"]
    pairs = {letter: [] for letter in "jpmtbrs"}
    labels = simulate(steady(), "-n", 1)["labels"]
    for seed in SEEDS:
        baseline = peer(steady(0, 80000), labels, seed=seed, issaveseed=1, savedetflag="dspm")
        saved = {"seed": baseline["seeds"], "detphotons": baseline["detp"], "savedetflag": "dspm"}
        for letter, name in zip(pairs, names, strict=True):
            document = steady(FREQUENCY * (letter in "rs"), 80000)
            if result := peer(document, labels, outputtype=name, **saved):  # some replays crash
                theirs = result["flux"].T
                theirs = theirs[0] + 1j * theirs[1] if letter in "rs" else theirs
                ours = simulate(document, "-O", letter, "-E", seed).whole("jacobian")
                pairs[letter].append([layers(ours), layers(theirs)])
    for letter, found in pairs.items():
        print(f"mean of {letter} over {len(found)} seeds")
        assert_agree(found, finest=0.15)


def test_frequency(simulate, peer):
    pairs = []
    for seed in SEEDS:
        ours = simulate(steady(FREQUENCY), "-O", "f", "-E", seed)
        theirs = peer(steady(FREQUENCY), ours["labels"], outputtype="fluence", seed=seed)
        pairs.append([layers(ours.whole("fluence")), layers(theirs["flux"].T)])
    assert_agree(pairs, finest=0.03)


@pytest.mark.parametrize(
    ("letter", "name", "key", "factor"),
    [
        ("a", "adjoint", "jmua", 1),
        ("d", "adjoint_dcoeff", "jd", 1),
        ("u", "adjoint_mus", "jmus", -0.25),
        ("v", "adjoint_musp", "jmusp", -0.25),
    ],
)
def test_adjoint(simulate, peer, letter, name, key, factor):
    """MCX-CL has the other sign in u and v, and takes mus per voxel of 0.5 mm."""
    pattern = simulate(steady(), "-O", letter, "-n", 2e5).whole("jacobian")  # so nothing cancels
    pairs = []
    for seed in SEEDS:
        ours = simulate(steady(), "-O", letter, "-E", seed)
        detdir = [[0, 0, 1, 0]] * 2
        theirs = peer(steady(), ours["labels"], outputtype=name, detdir=detdir, seed=seed)[key]
        pairs.append(
            [layers(pattern * ours["jacobian"]), factor * layers(pattern[:, 0] * theirs.T)]
        )
    assert_agree(pairs, finest=0.2)


def test_polarised_light(simulate, peer):
    def moments(direction, stokes):
        x, y, z = direction.T
        _, q, u, v = stokes.T
        return np.mean([z < 0, q * (x * x - y * y), u * x * y, v * (z > 0), v * (z < 0)], axis=1)

    stokes = [1, 0.6, 0, 0.8]
    document = suspension(0.2, 1, stokes=stokes, BCFlags="aaaaaa111111", SaveDataMask="DVI")
    settings = {"polprop": [[0, 0.2, 1, 1.59, 1]], "lambda": 632.8, "srciquv": stokes}
    pairs = []
    for seed in SEEDS:
        ours = simulate(document, "-E", seed)
        rows = peer(
            document, ours["labels"], bc="aaaaaa111111", savedetflag="dpvwi", seed=seed, **settings
        )["detp"].T
        mine = moments(ours["detected/direction"], ours["detected/stokes"])
        pairs.append([mine, moments(rows[:, 2:5], rows[:, -4:])])
    assert_agree(pairs, finest=0.3)
