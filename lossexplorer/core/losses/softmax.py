"""The softmax, and the multiclass forms of the Brier loss and label smoothing.

These losses depend on every class's probability, so they are not functions of one margin. Their
curve L(m) assumes equally probable other classes, which minimizes the loss at that margin.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import override

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray
from lossexplorer.core.losses.base import MarginLoss
from lossexplorer.core.losses.strategy import MulticlassStrategy

EQUAL_PROBABILITY_NOTE = (
    " The curve is for equally probable other classes; otherwise the loss is higher."
)


class SoftmaxLoss(MarginLoss):
    """A loss of the softmax probabilities. Arrays have shape (n_classes, n_samples)."""

    strategy = MulticlassStrategy.SOFTMAX
    python_source: (
        str  # for code generation: computes `losses` and its gradient `G` from `S` and `is_true`
    )

    def __init__(self, binary_loss: MarginLoss, class_count: int) -> None:
        self.binary_loss = binary_loss
        self.class_count = class_count
        self.name = binary_loss.name
        self.colors = binary_loss.colors
        self.is_convex = binary_loss.is_convex
        self.has_unattained_infimum = binary_loss.has_unattained_infimum
        self.is_self_concordant = binary_loss.is_self_concordant
        self.description = binary_loss.description + EQUAL_PROBABILITY_NOTE

    @override
    def to_binary(self) -> MarginLoss:
        return self.binary_loss

    @abstractmethod
    def compute_losses(self, scores: Array, true_class_mask: BoolArray) -> Array:
        """Return each sample's loss. `scores` may have leading batch dimensions."""

    @abstractmethod
    def compute_score_gradients(self, probabilities: Array, true_class_mask: BoolArray) -> Array:
        """Return the gradient of each sample's loss in its scores."""

    @abstractmethod
    def compute_hessian_factors(self, probabilities: Array, true_class_mask: BoolArray) -> Array:
        """Return a such that the off-diagonal of the Hessian in the scores is −(a·pᵀ + p·aᵀ)."""


class SoftmaxBrierLoss(SoftmaxLoss):
    """Half the Brier score, so that it equals (1 − σ(m))² for two classes."""

    formula = r"\frac{1}{2} \Sigma_k (p_k - t_k)^2"
    python_source = (
        "P = softmax(S, axis=1)\n"
        "losses = ((P - is_true) ** 2).sum(axis=1) / 2\n"
        "G = P * (P - is_true - (P * (P - is_true)).sum(axis=1, keepdims=True))"
    )

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        for term in self.binary_loss.iter_derivatives(margin):
            yield term * (self.class_count / (2 * self.class_count - 2))

    @override
    def compute_losses(self, scores: Array, true_class_mask: BoolArray) -> Array:
        return np.asarray(
            (_compute_residuals(np.exp(_compute_log_softmax(scores)), true_class_mask) ** 2).sum(
                axis=-2
            )
            / 2
        )

    @override
    def compute_score_gradients(self, probabilities: Array, true_class_mask: BoolArray) -> Array:
        weighted = probabilities * _compute_residuals(probabilities, true_class_mask)
        return np.asarray(weighted - probabilities * weighted.sum(axis=0))

    @override
    def compute_hessian_factors(self, probabilities: Array, true_class_mask: BoolArray) -> Array:
        squares = probabilities**2
        return np.asarray(
            squares
            + self.compute_score_gradients(probabilities, true_class_mask)
            - probabilities * squares.sum(axis=0) / 2
        )


class SoftmaxLabelSmoothingLoss(SoftmaxLoss):
    """The cross-entropy, plus ε times the true-class score minus the mean score."""

    formula = r"-\Sigma_k ((1 - \epsilon) t_k + \frac{\epsilon}{K}) \ln p_k"

    def __init__(self, binary_loss: MarginLoss, class_count: int, epsilon: float) -> None:
        super().__init__(binary_loss, class_count)
        self.epsilon = epsilon
        self.python_source = (
            f"target = (1 - {epsilon}) * is_true + {epsilon} / K\n"
            "losses = logsumexp(S, axis=1) - (target * S).sum(axis=1)\n"
            "G = softmax(S, axis=1) - target"
        )

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        other_count = self.class_count - 1
        terms = self.binary_loss.iter_derivatives(margin)
        other_target_mass = self.epsilon * other_count / self.class_count
        linear_coefficient = other_target_mass - self.epsilon / 2
        yield next(terms) + linear_coefficient * margin + other_target_mass * math.log(other_count)
        yield next(terms) + linear_coefficient
        yield next(terms)

    @override
    def compute_losses(self, scores: Array, true_class_mask: BoolArray) -> Array:
        target = (1 - self.epsilon) * true_class_mask + self.epsilon / self.class_count
        return np.asarray(-(target * _compute_log_softmax(scores)).sum(axis=-2))

    @override
    def compute_score_gradients(self, probabilities: Array, true_class_mask: BoolArray) -> Array:
        smoothing_term: Array = self.epsilon * (true_class_mask - 1 / self.class_count)
        return _compute_residuals(probabilities, true_class_mask) + smoothing_term

    @override
    def compute_hessian_factors(self, probabilities: Array, true_class_mask: BoolArray) -> Array:
        return probabilities / 2


def compute_softmax(scores: Array) -> Array:
    """Return the softmax over axis 0."""
    exponentials = np.exp(scores - scores.max(axis=0))
    return np.asarray(exponentials / exponentials.sum(axis=0))


def _compute_log_softmax(scores: Array) -> Array:
    shifted_scores = scores - scores.max(axis=-2, keepdims=True)
    return np.asarray(shifted_scores - np.log(np.exp(shifted_scores).sum(axis=-2, keepdims=True)))


def _compute_residuals(probabilities: Array, true_class_mask: BoolArray) -> Array:
    """Return p − t. The true class's entry is summed from the others, to avoid cancellation."""
    other_probabilities = probabilities * ~true_class_mask
    return np.asarray(
        other_probabilities - true_class_mask * other_probabilities.sum(axis=-2, keepdims=True)
    )
