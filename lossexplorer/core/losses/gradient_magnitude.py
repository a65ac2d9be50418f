"""The gradient magnitude |L′(m)|, with the interface of a loss so that plots can draw it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import override

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.base import KINK_TOLERANCE, MarginLoss


class GradientMagnitudeCurve(MarginLoss):
    """A curve for display only: it yields a value and no derivatives."""

    def __init__(self, loss: MarginLoss) -> None:
        self._loss = loss
        self.name = loss.display_name
        self.colors = loss.colors
        self.is_in_nats = loss.is_in_nats
        self.discontinuities = tuple(
            kink + offset for kink, _ in loss.kinks for offset in (0, 2 * KINK_TOLERANCE)
        )

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        yield self._loss.compute_gradient_magnitude(margin)


get_gradient_magnitude_curve = lru_cache(maxsize=64)(GradientMagnitudeCurve)
