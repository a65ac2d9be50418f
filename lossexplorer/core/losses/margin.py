"""The six classic margin losses."""

from collections.abc import Iterator
from typing import override

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.base import MarginLoss, register_loss


@register_loss
class ZeroOneLoss(MarginLoss):
    name = "zero-one"
    title = "Zero-one"
    formula = r"\mathbf{1}[m \leq 0]"
    python_expressions = ("np.where(m <= 0, 1.0, 0.0)", "np.zeros_like(m)")
    description = (
        "Counts the misclassified points. Its gradient is 0, so gradient descent cannot help."
    )
    colors = ("#282028", "#f8f8f8")
    is_convex = False
    discontinuities = (0.0,)
    is_piecewise_linear = True
    is_scale_invariant = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        yield np.asarray(margin <= 0.0, float)
        yield np.zeros_like(margin)
        yield np.zeros_like(margin)


@register_loss
class PerceptronLoss(MarginLoss):
    name = "perceptron"
    formula = r"\max(0,\ {-m})"
    python_expressions = ("np.maximum(0, -m)", "np.where(m <= 0, -1.0, 0.0)")
    description = "Grows linearly for misclassified points, and is 0 for correctly classified ones."
    colors = ("#907038", "#a8b068")
    kinks = ((0.0, 1.0),)
    is_piecewise_linear = True
    is_scale_invariant = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        yield np.maximum(0.0, -margin)
        yield np.subtract(0.0, margin <= 0.0)
        yield np.zeros_like(margin)


@register_loss
class HingeLoss(MarginLoss):
    name = "hinge"
    formula = r"\max(0,\ 1 - m)"
    python_expressions = ("np.maximum(0, 1 - m)", "np.where(m <= 1, -1.0, 0.0)")
    description = "Also penalizes correct points inside the margin. This is the SVM’s loss."
    colors = ("#006040", "#58f8b0")
    kinks = ((1.0, 1.0),)
    flat_from_margin = 1.0
    is_piecewise_linear = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        yield np.maximum(0.0, 1.0 - margin)
        yield np.subtract(0.0, margin <= 1.0)
        yield np.zeros_like(margin)


@register_loss
class LogLoss(MarginLoss):
    name = "log"
    aliases: tuple[str, ...] = ("nll", "bce", "logistic")
    formula = r"\ln(1 + e^{-m})"
    python_expressions = ("np.logaddexp(0, -m)", "-expit(-m)")
    description = "A smooth hinge that never quite reaches 0. This is logistic regression’s loss."
    colors = ("#d03080", "#e06098")
    is_strictly_convex = is_self_concordant = True
    has_unattained_infimum = True
    is_in_nats = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        exponential = np.exp(-np.abs(margin))  # at most 1, which prevents overflow
        yield np.log1p(exponential) - np.minimum(margin, 0.0)
        denominator = 1.0 + exponential
        yield (
            np.minimum(-exponential, np.sign(margin)) / denominator
        )  # the numerator is −1 for m < 0
        yield exponential / denominator**2


@register_loss
class ExponentialLoss(MarginLoss):
    name = "exponential"
    formula = r"e^{-m}"
    python_expressions = ("np.exp(-m)", "-np.exp(-m)")
    description = "Grows so fast that one outlier can outweigh the rest. This is AdaBoost’s loss."
    colors = ("#880008", "#f05030")
    is_strictly_convex = is_self_concordant = True
    has_unattained_infimum = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        value = np.exp(-margin)
        yield value
        yield -value
        yield value

    @override
    def compute_log_value(self, margin: Array) -> Array:
        return -margin


@register_loss
class SquareLoss(MarginLoss):
    name = "square"
    formula = r"(1 - m)^2"
    python_expressions = ("(1 - m) ** 2", "2 * (m - 1)")
    description = "Lowest at a margin of exactly 1, so it also penalizes large, correct margins."
    colors = ("#603078", "#a068f8")
    is_strictly_convex = is_self_concordant = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        residual = margin - 1.0
        yield residual**2
        yield 2.0 * residual
        yield np.full_like(margin, 2.0)
