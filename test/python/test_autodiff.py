"""turbid.torch, turbid.jax and the fitting examples. `make test-autodiff` has a Python for them."""

import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

from manual import capped
from turbid._gradients import Differentiable

pytestmark = pytest.mark.optional

SCENE = {
    "vol": np.ones((6, 5, 4), np.uint8) + (np.arange(4) >= 2),
    "prop": [[0, 0, 1, 1], [0.02, 2, 0.5, 1.37], [0.05, 4, 0.7, 1.37]],
    "issrcfrom0": 1,
    "srcpos": [[2, 2, 0], [3, 3, 0]],
    "srcdir": [0, 0, 1],
    "srcid": -1,
    "detpos": [[4, 2, 0, 1.5]],
    "bc": "______000001",
    "tend": 9e-11,
    "tstep": 3e-11,
    "nphoton": 2000,
    "runtime": "cpu",
    "threads": 1,
}
SEED = 5


def loss_of(readings):
    return (readings.weight**2).sum() + 3 * readings.time_of_flight[0, 1, 1]


@pytest.fixture(params=["label", "voxel"])
def expected(request, binary):
    """The media, and what the shared core gives for their loss and its gradient."""
    core = Differentiable(SCENE)
    media = [
        own if request.param == "label" else core.by_voxel(own) for own in (core.mua, core.mus)
    ]
    media = [part.astype(np.float32) for part in media]
    run = core._forward(*media, SEED, True, True)
    d_curves = np.zeros((2, 2, 3))
    d_curves[0, 1, 1] = 3
    return media, loss_of(run.readings), run.backward(2 * run.readings.weight, d_curves)


def assert_close(found, expected):
    """In single precision the factors differ a little, which rounds the deposits another way."""
    assert np.asarray(found) == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())


def test_torch(expected):
    import torch

    from turbid.torch import Model

    media, value, gradients = expected
    model = Model(SCENE)
    for wanted in [True, True], [True, False], [False, True]:
        tensors = [torch.tensor(media[i], requires_grad=wanted[i]) for i in range(2)]
        loss = loss_of(model(*tensors, seed=SEED))
        model(*tensors, seed=SEED + 1)  # a later run leaves this one's photons alone
        loss.backward()
        assert_close(loss.item(), value)
        for tensor, gradient in zip(tensors, gradients, strict=True):
            if tensor.requires_grad:
                assert_close(tensor.grad, gradient)
    with torch.no_grad():
        assert_close(loss_of(model(*tensors, seed=SEED)).item(), value)


def test_torch_passes_its_own_check(binary):
    import torch

    from turbid.torch import Model

    model = Model(SCENE)
    mua = torch.tensor(model.mua, requires_grad=True)
    assert torch.autograd.gradcheck(model, [mua], eps=1e-3, rtol=1e-3)


def test_jax(expected, monkeypatch):
    import jax

    from turbid.jax import Model

    media, value, gradients = expected
    model = Model(SCENE)
    runs, forward = [], model._forward
    monkeypatch.setattr(model, "_forward", lambda *given: runs.append(1) or forward(*given))
    both = jax.value_and_grad(lambda *given: loss_of(model(*given)), argnums=(0, 1))
    for function in jax.jit(both), both:
        loss, found = function(*media, SEED)
        assert_close(loss, value)
        for part, gradient in zip(found, gradients, strict=True):
            assert_close(part, gradient)
    assert len(runs) == 1

    # The first of these has been forgotten by the time of its backward pass.
    by_seed = jax.vmap(jax.grad(lambda mua, seed: loss_of(model(mua, seed=seed))), (None, 0))
    found = by_seed(media[0], np.arange(SEED, SEED + 3))
    assert_close(found[0], gradients[0])
    assert not np.array_equal(found[0], found[1])
    assert_close(loss_of(model(mus=media[1], seed=SEED)), value)


def test_the_manual(root, binary, monkeypatch):
    capped.cap_package(monkeypatch.setattr)
    page = (root / "doc/gradients.md").read_text()
    blocks = re.findall(r"^```python(?: run)?\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert len(blocks) >= 3
    exec("".join(blocks), {})


def test_the_hidden_absorber_is_found(root, binary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["hidden_absorber.py", "8"])
    example = runpy.run_path(str(root / "examples/fitting/hidden_absorber.py"))
    assert example["truth"].numpy().flat[example["found"].argmax()] > example["BACKGROUND"]
    assert example["losses"][-1] < example["losses"][0] / 4
    assert (tmp_path / "hidden_absorber.png").exists()


def test_two_layers_are_fitted(root, binary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(root / "examples/fitting/two_layers.py"))
    assert example["found"] == pytest.approx(example["truth"], rel=0.03)
    assert example["spread"].max() < 0.005, "another device's bits might miss the 3 %"
    assert (tmp_path / "two_layers.png").exists()


def test_turbid_itself_imports_neither(root):
    code = "import sys, turbid; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=root / "utils", check=True)
