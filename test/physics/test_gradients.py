"""The backward pass that turbid.torch and turbid.jax share."""

import numpy as np
import pytest
from scipy import stats

import turbid
from physics.lab import REPLICAS
from turbid._gradients import Differentiable

MEDIA = [[0, 0, 1, 1], [0.02, 2, 0.5, 1.37], [0.05, 4, 0.7, 1.37]]
PHASE = {"Type": "tthg", "Weight": 0.8, "g1": 0.9, "g2": -0.5}
WATERY = [MEDIA[0], MEDIA[1], {"Water": 1, "mus": 1, "g": 0, "n": 1.33}]
GLASSY = [*MEDIA[:2], [0.05, 4, 0.7, 1.6]]


def box():
    volume = np.ones((14, 12, 10), np.uint8)
    volume[:, :, 3:] = 2
    return volume


def ball():
    """Its skin, its core and a cavity all cut voxels."""
    x, y, z = np.mgrid[:14, :12, :10] + 0.5
    volume = (np.sqrt((x - 7) ** 2 + (y - 6) ** 2 + (z - 8) ** 2) < 7.7).astype(np.uint8)
    volume[np.sqrt((x - 5) ** 2 + (y - 6) ** 2 + (z - 5) ** 2) < 2.6] = 2
    volume[np.sqrt((x - 9.5) ** 2 + (y - 6) ** 2 + (z - 5) ** 2) < 1.8] = 0
    return volume


# The sources hang above the body, and light arrives before the first gate and after the last.
COMMON = {
    "prop": MEDIA,
    "unitinmm": 0.5,
    "issrcfrom0": 1,
    "srcpos": [[5, 6, -3, 1], [8, 5, -1, 3]],
    "srcdir": [0, 0, 1],
    "srcid": -1,
    "detpos": [[9, 6, 0, 2], [4, 8, 0, 2]],
    "tstart": 2e-11,
    "tend": 8e-11,
    "tstep": 2e-11,
    "seed": 7,
}
SCENES = {
    "box": COMMON | {"vol": box(), "bc": "______000001"},
    "ball": COMMON
    | {"vol": ball(), "prop": GLASSY, "detpos": [[10, 6, 1, 2], [4.5, 7, 0.8, 2]], "srcpower": 2},
    "split": COMMON | {"vol": box(), "importance": "detectors", "detpos": [[12, 10, 0, 1.5]]},
    "layers": {
        "Domain": {
            "Layers": [{"Thickness": 1.5, "Tag": 1}, {"Thickness": 3, "Tag": 2}],
            "Media": GLASSY,
            "OriginType": 1,
        },
        "Optode": {
            "Source": {"Pos": [0, 0, 0], "Dir": [0, 0, 1]},
            "Detector": [{"Pos": [2, 0, 0], "R": 1.5}],
        },
    },
}


def model_of(name, lab, photons=4000, **changes):
    where = {"runtime": lab.target.runtime, "threads": 1}
    return Differentiable(SCENES[name], nphoton=lab.photons(photons), **where, **changes)


class Loss:
    """A sum of all the readings, with factors of both signs."""

    def __init__(self, model):
        random = np.random.default_rng(1)
        self.model = model
        self.factors = random.normal(size=model._curves[:2]), random.normal(size=model._curves)

    def __call__(self, mua, mus, seed=None):
        weight, curves = self.model._forward(mua, mus, seed, False, False).readings
        return np.sum(weight * self.factors[0]) + np.sum(curves * self.factors[1])

    def gradient(self, mua, mus, seed=None):
        return self.model._forward(mua, mus, seed, True, True).backward(*self.factors)


def media_of(model, by_voxel):
    """By voxel, no two have the same."""
    if not by_voxel:
        return model.mua, model.mus
    ripple = np.random.default_rng(2).uniform(0.7, 1.3, (2, *model.labels.shape))
    return model.by_voxel(model.mua) * ripple[0], model.by_voxel(model.mus) * ripple[1]


@pytest.mark.fp32
@pytest.mark.parametrize(
    ("scene", "by_voxel"),
    [("box", False), ("ball", False), ("layers", False), ("box", True), ("ball", True)],
)
def test_absorption_against_finite_differences(lab, scene, by_voxel):
    """Absorption moves no photon, so the two agree without noise."""
    loss = Loss(model_of(scene, lab))
    mua, mus = media_of(loss.model, by_voxel)
    terms = loss.gradient(mua, mus)[0] * mua * 0.02
    for signs in np.random.default_rng(3).choice([-1, 0, 1], (3, *mua.shape)):
        difference = (loss(mua * (1 + 0.02 * signs), mus) - loss(mua * (1 - 0.02 * signs), mus)) / 2
        # Up to an optical depth of 3, the central difference is off by (0.02 x 3)^2 / 6 = 6e-4.
        assert np.sum(terms * signs) == pytest.approx(difference, abs=1e-3 * np.linalg.norm(terms))


@pytest.mark.slow
@pytest.mark.fp32
@pytest.mark.parametrize(
    ("scene", "by_voxel"), [("layers", False), ("ball", False), ("ball", True)]
)
def test_scattering_against_finite_differences(lab, scene, by_voxel):
    loss = Loss(model_of(scene, lab, 12_000))
    loss.factors = np.ones_like(loss.factors[0]), np.zeros_like(loss.factors[1])
    mua, mus = media_of(loss.model, by_voxel)
    step = 0.5 * mus * (loss.model.labels == 1 if by_voxel else [1, 0])
    rows = []
    for seed in range(1, REPLICAS + 1):
        difference = (loss(mua, mus + step, seed) - loss(mua, mus - step, seed)) / 2
        # So wide a difference is the integral of the gradient, here by Gauss's two-point rule.
        pair = [loss.gradient(mua, mus + sign * step / 3**0.5, seed)[1] for sign in (-1, 1)]
        rows.append([np.sum(np.mean(pair, axis=0) * step), difference])
    found, expected = np.transpose(rows)
    limit = stats.t.isf(1e-4, REPLICAS - 1) * stats.sem(found - expected)
    assert limit < 0.5 * abs(expected.mean()), "too noisy to tell"
    assert found.mean() == pytest.approx(expected.mean(), abs=limit)


@pytest.mark.fp32
@pytest.mark.parametrize("scene", ["box", "split"])
def test_against_the_summed_jacobians(lab, scene):
    # A replay's gates leave out the flight to the tissue, and the light before the first.
    model = model_of(scene, lab, tstart=0, voidtime=0)
    mua, mus = media_of(model, by_voxel=True)
    run = model._forward(mua, mus, None, True, True)
    assert (run.result.attrs["importance"] == "detectors") == (scene == "split")
    factors = Loss(model).factors
    d_mua, d_mus = run.backward(*factors)

    replay = turbid.simulate(run.result.input, issave2pt=1, outputtype=["j", "p"], replaydet=-1)
    shares = (factors[0][..., None] + factors[1]) * run.readings.weight[..., None]
    shares = shares.reshape(-1, shares.shape[-1])
    j, p = (replay[name].values for name in ("jacobian", "jacobian_scatters"))
    assert p.any()
    # Each deposit of either is rounded by at most 0.05 %.
    for found, terms in (d_mua, [-j]), (d_mus, [p / mus.T, -j]):
        expected = np.einsum("ct,ctzyx->xyz", shares, sum(terms))
        bound = 1e-3 * np.einsum("ct,ctzyx->xyz", abs(shares), sum(map(abs, terms)))
        assert bound.any()
        assert np.all(abs(found - expected) <= bound)


@pytest.mark.native
@pytest.mark.fp32
def test_a_replay_in_several_lots_leaves_no_photon_out(lab):
    thin = [MEDIA[0], [0.02, 0.1, 0, 1], [0.05, 0.1, 0, 1]]
    model = Differentiable(SCENES["box"], prop=thin, nphoton=800_000, runtime=lab.target.runtime)
    mua = model.by_voxel(model.mua)
    run = model._forward(mua, None, None, True, False)
    rows = len(run.column("weight"))
    assert rows > 2**19
    # Each half is one lot. The deposits of both sides are rounded by at most 0.05 %.
    first = (np.arange(rows) < rows // 2).astype(float)
    whole, *halves = (run.by_voxel(f, mua.shape)[0] for f in (np.ones(rows), first, 1 - first))
    assert whole.any()
    np.testing.assert_allclose(whole, sum(halves), rtol=1e-3)


@pytest.mark.fp32
@pytest.mark.parametrize("scene", ["ball", "split", "layers"])
def test_by_label_against_the_derivatives_of_the_readings(lab, scene):
    model = model_of(scene, lab, derivatives=True)
    run = model._forward(model.mua, model.mus, None, True, True)
    factors = Loss(model).factors[0]
    gradients = run.backward(factors, np.zeros(model._curves))
    d_mua, d_mus = (run.result[f"readings/{name}"].values for name in ("d_mua", "d_mus"))
    bound = 1e-5 * np.einsum("sd,sdm->m", abs(factors), abs(d_mua))  # sums of float32
    for found, each in zip(gradients, (d_mua, d_mus), strict=True):
        assert np.all(abs(found - np.einsum("sd,sdm->m", factors, each)) < bound)


@pytest.mark.native
@pytest.mark.fp32
@pytest.mark.parametrize("by_voxel", [False, True])
def test_the_inputs_own_media_give_its_readings(lab, by_voxel):
    """However they are described, and whatever else the input asks for."""
    row = {"Blood": 0.05, "Saturation": 0.7, "musp": 1, "n": 1.4}
    row |= {"g": 0.6} if by_voxel else {"Phase": PHASE}
    changes = {"prop": [MEDIA[0], row, row | {"musp": 2}], "lambda": 600, "issaveexit": 1}
    model = model_of("box", lab, 40_000, outputtype="e", maxdetphoton=0, **changes)
    media = [model.by_voxel(own) if by_voxel else own for own in (model.mua, model.mus)]
    found = model._forward(*media, None, True, True).readings
    plain = turbid.simulate(SCENES["box"] | changes, nphoton=lab.photons(40_000), runtime="cpu")
    for name, values in found._asdict().items():
        expected = plain[f"readings/{name}"].values
        # By voxel the photons take other paths. Each source has half, and none gains weight.
        variance = (values + expected) / lab.photons(20_000)
        assert np.all(abs(values - expected) <= (4 * np.sqrt(variance) if by_voxel else 0))


@pytest.mark.compiled
@pytest.mark.emulated("slow")
@pytest.mark.fp32
def test_a_further_step_compiles_nothing(lab, monkeypatch, tmp_path):
    monkeypatch.delenv("TURBID_TUNING", raising=False)
    monkeypatch.setenv("TURBID_CACHE_DIR", str(tmp_path / "kernels"))
    loss = Loss(model_of("box", lab, 400, minenergy=0.01))  # no other test has left such kernels
    mua, mus = media_of(loss.model, by_voxel=True)
    loss.gradient(mua, mus)
    compiled = set((tmp_path / "kernels").rglob("*"))
    assert compiled
    loss.gradient(2 * mua, 8 * mus, seed=3)
    assert set((tmp_path / "kernels").rglob("*")) == compiled


@pytest.mark.native
@pytest.mark.fp32
def test_voxels_keep_single_precision(lab):
    """A step of 1e-4 is lost in half precision, and the kernel's own rounding is 1e-6."""
    loss = Loss(model_of("box", lab))
    loss.factors = np.ones_like(loss.factors[0]), np.zeros_like(loss.factors[1])
    mua, mus = media_of(loss.model, by_voxel=True)
    expected = 1e-4 * np.sum(loss.gradient(mua, mus)[0] * mua)
    assert loss(mua * (1 + 1e-4), mus) - loss(mua, mus) == pytest.approx(expected, rel=0.02)


@pytest.mark.native
@pytest.mark.fp32
@pytest.mark.parametrize("by_voxel", [False, True])
def test_a_clear_medium_has_no_gradient_by_mus(lab, by_voxel):
    model = model_of("box", lab, 500)
    media = np.array([[0.02, 0.05], [0, 4]])
    d_mua, d_mus = Loss(model).gradient(*(map(model.by_voxel, media) if by_voxel else media))
    clear = model.labels == 1 if by_voxel else np.array([True, False])
    assert np.isfinite(d_mua).all() and d_mua[clear].any()
    assert np.array_equal(np.isnan(d_mus), clear & (d_mua != 0))


@pytest.mark.native
@pytest.mark.fp32
@pytest.mark.parametrize(
    ("changes", "mua", "cause"),
    [
        ({"detpos": []}, None, "no detector"),
        ({"gscatter": 5}, None, "GScatter"),
        ({"wavelengths": [700, 800], "prop": WATERY}, None, "wavelengths"),
        ({"vol": np.ones((2, 14, 12, 10), np.float32)}, None, "must hold labels"),
        ({}, np.ones(3), r"shape \(2,\)"),
        ({}, np.array([0.1, -1]), "mua"),
        ({}, np.full((14, 12, 10), np.nan), "NaN"),
        ({"precision": "fp16"}, np.zeros((14, 12, 10)), "fp32"),
    ],
)
def test_refusals(lab, changes, mua, cause):
    with pytest.raises(turbid.InputError, match=cause):
        model_of("ball", lab, 100, **changes)._forward(mua, None, None, True, False)


def test_a_value_for_the_outside_does_not_shift_the_labels(lab):
    model = model_of("ball", lab, 100)
    with pytest.raises(turbid.InputError, match="labels from 1"):
        model.by_voxel([0, *model.mua])
