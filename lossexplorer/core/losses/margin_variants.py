"""The margin losses in the "More losses" section.

Sources: modified Huber, Zhang (2004); focal, Lin et al. (2017); ramp, Collobert et al. (2006);
Brier (1950); label smoothing, Szegedy et al. (2016).
"""

from collections.abc import Iterator
from typing import override

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.base import MarginLoss, register_loss
from lossexplorer.core.losses.margin import LogLoss
from lossexplorer.core.losses.softmax import SoftmaxBrierLoss, SoftmaxLabelSmoothingLoss


def compute_sigmoid(score: Array) -> Array:
    return -LogLoss().compute_derivative(-score)


@register_loss
class SquaredHingeLoss(MarginLoss):
    name = "squared-hinge"
    formula = r"\max(0,\ 1 - m)^2"
    python_expressions = ("np.maximum(0, 1 - m) ** 2", "-2 * np.maximum(0, 1 - m)")
    description = "The hinge, squared: it is differentiable, and outliers have a much larger loss."
    colors = ("#508060", "#30e0f8")
    flat_from_margin = 1.0

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        slack = np.maximum(0.0, 1.0 - margin)
        yield slack**2
        yield -2.0 * slack
        yield np.where(margin <= 1.0, 2.0, 0.0)


@register_loss
class ModifiedHuberLoss(MarginLoss):
    name = "modified-huber"
    title = "Modified Huber"
    formula = r"\begin{cases} \max(0,\ 1 - m)^2 & m \geq -1 \\ -4m & m < -1 \end{cases}"
    python_expressions = (
        "np.where(m < -1, -4 * m, np.maximum(0, 1 - m) ** 2)",
        "-2 * np.clip(1 - m, 0, 2)",
    )
    description = "The squared hinge, but linear below m = −1, so an outlier’s gradient is bounded."
    colors = ("#d04800", "#f8e020")
    flat_from_margin = 1.0

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        slack = np.clip(1.0 - margin, 0.0, 2.0)
        yield np.where(margin >= -1.0, slack**2, -4.0 * margin)
        yield -2.0 * slack
        yield np.where((margin > -1.0) & (margin <= 1.0), 2.0, 0.0)


@register_loss
class FocalLoss(MarginLoss):
    name = "focal"
    formula = r"(1 - \sigma(m))^\gamma \ln(1 + e^{-m})"
    description = "The log loss with easy points down-weighted, the more so the larger γ is."
    colors = ("#700088", "#d0a0c8")
    has_unattained_infimum = True

    def __init__(self, gamma: float = 2.0) -> None:
        self.gamma = gamma
        self.is_convex = self.is_strictly_convex = gamma == 0  # equal to the log loss
        modulation = f"expit(-m) ** {gamma}"
        log_loss = "np.logaddexp(0, -m)"
        self.python_expressions = (
            f"{modulation} * {log_loss}",
            f"-{modulation} * ({gamma} * expit(m) * {log_loss} + expit(-m))",
        )

    @override
    def with_hyperparameters(self, gamma: float, label_smoothing: float) -> MarginLoss:
        return self if gamma == self.gamma else FocalLoss(gamma)

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        log_loss_terms = LogLoss().iter_derivatives(margin)
        gamma = self.gamma
        log_loss_value = next(log_loss_terms)
        error_probability = -next(log_loss_terms)
        modulation = error_probability**gamma
        yield modulation * log_loss_value
        correct_probability = compute_sigmoid(margin)
        gradient_factor = gamma * correct_probability * log_loss_value + error_probability
        yield -modulation * gradient_factor
        yield (
            correct_probability
            * modulation
            * (gamma * gradient_factor + error_probability * (1.0 + gamma * (1.0 - log_loss_value)))
        )


@register_loss
class RampLoss(MarginLoss):
    name = "ramp"
    formula = r"\min(1,\ \max(0,\ 1 - m))"
    python_expressions = ("np.clip(1 - m, 0, 1)", "np.where((m > 0) & (m <= 1), -1.0, 0.0)")
    description = (
        "The hinge, capped at 1. Misclassified points have no gradient, so it ignores outliers."
    )
    colors = ("#b00040", "#f88890")
    is_convex = False
    kinks = ((0.0, -1.0), (1.0, 1.0))
    is_piecewise_linear = True
    flat_from_margin = 1.0

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        yield np.clip(1.0 - margin, 0.0, 1.0)
        yield np.where((margin > 0.0) & (margin <= 1.0), -1.0, 0.0)
        yield np.zeros_like(margin)


@register_loss
class SigmoidLoss(MarginLoss):
    name = "sigmoid"
    formula = r"1 / (1 + e^{m})"
    python_expressions = ("expit(-m)", "-expit(m) * expit(-m)")
    description = "A smooth zero-one. Only points near the boundary have a large gradient."
    colors = ("#8060d0", "#8088b8")
    is_convex = False
    has_unattained_infimum = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        _, derivative, curvature = LogLoss().iter_derivatives(margin)
        yield -derivative
        yield -curvature
        yield curvature * np.tanh(margin / 2)


@register_loss
class BrierLoss(MarginLoss):
    name = "brier"
    formula = r"(1 - \sigma(m))^2"
    python_expressions = ("expit(-m) ** 2", "-2 * expit(-m) ** 2 * expit(m)")
    description = "Squared error on the probability. Its gradient vanishes on confident errors."
    colors = ("#0800d0", "#509830")
    is_convex = False
    has_unattained_infimum = True

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        error_probability = compute_sigmoid(-margin)
        yield error_probability**2
        correct_probability = compute_sigmoid(margin)
        yield -2 * error_probability**2 * correct_probability
        yield (
            2
            * error_probability**2
            * correct_probability
            * (2 * correct_probability - error_probability)
        )

    @override
    def to_multiclass(self, class_count: int) -> MarginLoss:
        return SoftmaxBrierLoss(self, class_count)


@register_loss
class LabelSmoothingLoss(MarginLoss):
    name = "label-smoothing"
    formula = r"\ln(1 + e^{-m}) + \epsilon m / 2"
    description = "The log loss with a fraction ε of each label spread over all classes."
    colors = ("#000038", "#48d858")
    is_strictly_convex = is_self_concordant = True

    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = epsilon
        self.has_unattained_infimum = epsilon == 0  # equal to the log loss
        if epsilon > 0:
            self.description += " It penalizes overconfidence."
        self.python_expressions = (
            f"np.logaddexp(0, -m) + {epsilon} * m / 2",
            f"{epsilon} / 2 - expit(-m)",
        )

    @override
    def with_hyperparameters(self, gamma: float, label_smoothing: float) -> MarginLoss:
        return self if label_smoothing == self.epsilon else LabelSmoothingLoss(label_smoothing)

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        log_loss_terms = LogLoss().iter_derivatives(margin)
        yield next(log_loss_terms) + self.epsilon / 2 * margin
        yield next(log_loss_terms) + self.epsilon / 2
        yield next(log_loss_terms)

    @override
    def to_multiclass(self, class_count: int) -> MarginLoss:
        return SoftmaxLabelSmoothingLoss(self, class_count, self.epsilon)
