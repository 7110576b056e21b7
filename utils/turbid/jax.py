"""The readings as a function of the media that JAX can differentiate."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ._errors import InputError
from ._gradients import Differentiable, ForwardPass, Readings
from ._request import Config

__all__ = ["Model", "Readings"]

Inputs = tuple[Array | None, Array | None, Array | None]  # mua, mus and the seed


def dtype_of(inputs: Inputs) -> Any:
    return jnp.result_type(*(part for part in inputs[:2] if part is not None))


def run(model: Model, inputs: Inputs, keep: bool) -> ForwardPass:
    mua, mus = (None if part is None else np.asarray(part) for part in inputs[:2])
    seed = None if inputs[2] is None else int(np.asarray(inputs[2]))
    if not keep:
        return model._forward(mua, mus, seed, False, False)
    key = (seed, *(None if part is None else part.astype(float).tobytes() for part in (mua, mus)))
    found = model._recent.get(key) or model._forward(mua, mus, seed, True, mus is not None)
    model._recent = dict([*model._recent.items()][-1:]) | {key: found}
    return found


def call_forward(model: Model, inputs: Inputs, keep: bool) -> Readings:
    dtype = dtype_of(inputs)

    def on_host(inputs: Inputs) -> Readings:
        return Readings(*(values.astype(dtype) for values in run(model, inputs, keep).readings))

    shapes = model._curves[:2], model._curves
    kinds = Readings(*(jax.ShapeDtypeStruct(shape, dtype) for shape in shapes))
    return Readings(*jax.pure_callback(on_host, kinds, inputs, vmap_method="sequential"))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def transport(model: Model, inputs: Inputs) -> Readings:
    return call_forward(model, inputs, keep=False)


def forward(model: Model, inputs: Inputs) -> tuple[Readings, tuple[Inputs, Readings]]:
    readings = call_forward(model, inputs, keep=True)
    return readings, (inputs, readings)


def backward(model: Model, saved: tuple[Inputs, Readings], cotangents: Readings) -> tuple[Any]:
    # Taking the readings makes this call wait for the forward one, whose photons it then finds.
    def on_host(inputs: Inputs, _: Readings, cotangents: Readings) -> list[NDArray[Any] | None]:
        gradients = run(model, inputs, keep=True).backward(*cotangents)
        return [
            None if given is None or gradient is None else gradient.astype(given.dtype)
            for given, gradient in zip(inputs[:2], gradients, strict=True)
        ]

    kinds = jax.tree.map(lambda part: jax.ShapeDtypeStruct(part.shape, part.dtype), saved[0][:2])
    d_mua, d_mus = jax.pure_callback(
        on_host, [*kinds], *saved, cotangents, vmap_method="sequential"
    )
    return ((d_mua, d_mus, None),)


transport.defvjp(forward, backward)


def as_reals(values: Array) -> Array:
    """Half precision could not hold a faint reading."""
    values = jnp.asarray(values)
    return values.astype(jnp.promote_types(values.dtype, jnp.float32))


class Model(Differentiable):
    """It takes what turbid.simulate() takes, with a volume of labels."""

    def __init__(self, cfg: Config | None = None, **keywords: Any) -> None:
        super().__init__(cfg, **keywords)
        # JAX hands only arrays to the backward pass, so the last two runs wait for it here. An
        # older one is run again, which gives the same photons.
        self._recent: dict[object, ForwardPass] = {}

    def __call__(
        self, mua: Array | None = None, mus: Array | None = None, seed: Array | int | None = None
    ) -> Readings:
        """In 1/mm, for each label from 1 or as [x, y, z]. None keeps the input's values."""
        mua, mus = (None if part is None else as_reals(part) for part in (mua, mus))
        self._shape_of_media(mua, mus)
        seeds = None if seed is None else jnp.asarray(seed)
        if seeds is not None and (seeds.ndim or not jnp.issubdtype(seeds.dtype, jnp.integer)):
            raise InputError("seed must be one whole number, not a key of jax.random")
        readings: Readings = transport(self, (mua, mus, seeds))
        return readings
