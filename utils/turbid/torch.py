"""The readings as a function of the media that PyTorch can differentiate."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._gradients import Differentiable, Readings

__all__ = ["Model", "Readings"]


class Transport(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, mua: Tensor | None, mus: Tensor | None, model: Model, seed: int | None, keep: bool
    ) -> tuple[Tensor, ...]:
        media = [None if part is None else part.double().numpy(force=True) for part in (mua, mus)]
        for_mua, for_mus = (keep and needed for needed in ctx.needs_input_grad[:2])
        ctx.run = model._forward(media[0], media[1], seed, for_mua, for_mus)
        ctx.devices = [None if part is None else part.device for part in (mua, mus)]
        given = [part for part in (mua, mus) if part is not None]
        # Half precision could not hold a faint reading.
        double = any(part.dtype == torch.float64 for part in given)
        dtype = torch.float64 if double else torch.float32
        return tuple(
            torch.tensor(values, dtype=dtype, device=given[0].device) for values in ctx.run.readings
        )

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_weight: Tensor, d_curves: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.run.backward(d_weight.numpy(force=True), d_curves.numpy(force=True))
        wanted = zip(gradients, ctx.devices, ctx.needs_input_grad, strict=False)
        tensors = [torch.from_numpy(part).to(to) if needed else None for part, to, needed in wanted]
        return (*tensors, None, None, None)


class Model(Differentiable):
    """It takes what turbid.simulate() takes, with a volume of labels."""

    def __call__(
        self, mua: Tensor | None = None, mus: Tensor | None = None, seed: int | None = None
    ) -> Readings:
        """In 1/mm, for each label from 1 or as [x, y, z]. None keeps the input's values."""
        mua, mus = (None if part is None else torch.as_tensor(part) for part in (mua, mus))
        return Readings(*Transport.apply(mua, mus, self, seed, torch.is_grad_enabled()))
