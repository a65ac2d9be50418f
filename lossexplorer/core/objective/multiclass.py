"""The objective with one score per class. The highest score is predicted; a tie is an error."""

from collections.abc import Iterator
from dataclasses import replace  # mypy types copy.replace as the base class
from functools import cached_property, lru_cache
from typing import Any, override

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray, IntArray, make_batch_slices
from lossexplorer.core.losses.softmax import SoftmaxLoss, compute_softmax
from lossexplorer.core.margins import compute_multiclass_margins
from lossexplorer.core.models.base import FULL_SLICE
from lossexplorer.core.objective.base import BinaryObjective, Objective, compute_weighted_gram

# With more samples than both limits, the Hessian of a smoothed loss is estimated on a subsample.
MAX_HESSIAN_SAMPLES = 5000
_HESSIAN_SAMPLES_PER_PARAMETER = 20
_MIN_EXPONENT = -300  # np.exp is slow where it underflows, so smaller exponents give exactly 0


class MulticlassObjective(Objective):
    """A sample's loss is L summed over `compute_loss_margins`, unless it is a `SoftmaxLoss`."""

    @cached_property
    @override
    def one_vs_rest_objectives(self) -> tuple[BinaryObjective, ...]:
        # The scores of a nonlinear model share parameters, so its objective does not decompose.
        if self.loss.strategy.is_joint or not self.model.is_linear:
            return ()
        penalty_scale = self.get_coefficient_matrix(self.penalty_scale)[0]
        signs = self.get_true_class_mask().view(np.int8) * 2 - 1
        first = BinaryObjective(
            self.loss,
            self.features,
            signs[0],
            self.sample_weight,
            penalty_scale,
            self.l2,
            self.l1,
            self.rounding_error,
        )
        return tuple(replace(first, targets=row, feature_owner=first) for row in signs)

    def get_true_class_mask(self, batch: slice = FULL_SLICE) -> BoolArray:
        """Return the one-hot targets, with shape (n_classes, n_samples)."""
        return np.asarray(
            self.targets[batch] == np.arange(self.score_count, dtype=np.int8)[:, None]
        )

    @override
    def compute_class_scores(self, theta: Array) -> Array:
        return self.compute_scores(theta)

    def compute_loss_margins(self, scores: Array) -> Array:
        """Return the margins that the loss is applied to, (..., n_margins, n_samples)."""
        true_class_mask = self.get_true_class_mask()
        strategy = self.loss.strategy
        if not strategy.is_joint:
            return np.where(true_class_mask, scores, -scores)
        if strategy.sums_pairwise_losses:
            return _compute_pairwise_margins(scores, self.targets)
        margins, relative_scores = compute_multiclass_margins(scores, true_class_mask)
        margins, _ = _compute_logsumexp_margins(
            margins, relative_scores, strategy.get_temperature()
        )
        return margins[..., None, :]

    @override
    def compute_losses(self, class_scores: Array) -> Array:
        if isinstance(self.loss, SoftmaxLoss):
            return self.loss.compute_losses(class_scores, self.get_true_class_mask())
        return np.asarray(
            self.loss.compute_value(self.compute_loss_margins(class_scores)).sum(axis=-2)
        )

    @override
    def compute_pairwise_margins(self, theta: Array, batch: slice = FULL_SLICE) -> Array:
        if batch is not FULL_SLICE:
            scores = self.compute_scores(theta, batch)
            return _compute_pairwise_margins(scores, self.targets[batch]).ravel()
        margins = np.empty((self.score_count - 1, len(self)))
        for batch_slice in make_batch_slices(len(self)):
            batch_margins = self.compute_pairwise_margins(theta, batch_slice)
            margins[:, batch_slice] = batch_margins.reshape(len(margins), -1)
        return np.ravel(margins)

    @override
    def compute_margin_rows(self, indices: IntArray) -> Array:
        class_offsets, sample_indices = np.divmod(indices, len(self))
        labels = self.targets[sample_indices].astype(int)
        one_hot = np.eye(self.score_count)
        features = self.features.take(sample_indices, axis=1)
        contrasts = one_hot[labels] - one_hot[(labels + class_offsets + 1) % self.score_count]
        return np.reshape(contrasts[:, :, None] * features.T[:, None], (len(indices), -1))

    @override
    def compute_log_gradient(self, theta: Array) -> Array:
        log_losses = self.loss.compute_log_value(
            self.compute_loss_margins(self.compute_class_scores(theta))
        )
        contributions = self.sample_weight * np.exp(log_losses - log_losses.max())
        score_gradients = np.where(self.get_true_class_mask(), -contributions, contributions)
        return self.backpropagate_gradient(theta, score_gradients / contributions.sum())

    @override
    def _iter_batch_derivatives(
        self, theta: Array, batch: slice, smoothing_width: float, margins: Array
    ) -> Iterator[Any]:
        weights = self.sample_weight[batch]
        true_class_mask = self.get_true_class_mask(batch)
        strategy = self.loss.strategy
        get_features, scores, backward = self.model.forward(theta, self.features, batch)
        if not smoothing_width or strategy.has_single_margin:
            margins[:], relative_scores = compute_multiclass_margins(scores, true_class_mask)
        if not strategy.is_joint:
            terms = self.iter_smoothed_derivatives(
                np.where(true_class_mask, scores, -scores), smoothing_width
            )
            yield next(terms).sum(axis=0).dot(weights)
            yield backward(next(terms) * np.where(true_class_mask, weights, -weights))
            yield np.array(
                [compute_weighted_gram(get_features(), row * weights) for row in next(terms)]
            )
            return
        # A joint loss depends only on score differences, so each row of its Hessian in the scores
        # sums to 0. Each branch computes a and b such that the off-diagonal is −(a·bᵀ + b·aᵀ).
        if isinstance(self.loss, SoftmaxLoss):
            yield self.loss.compute_losses(scores, true_class_mask).dot(weights)
            b = compute_softmax(scores)
            yield backward(self.loss.compute_score_gradients(b, true_class_mask) * weights)
            a = self.loss.compute_hessian_factors(b, true_class_mask)
        elif strategy.sums_pairwise_losses:
            b = true_class_mask.astype(float)
            terms = self.iter_smoothed_derivatives(
                (scores * b).sum(axis=0) - scores, smoothing_width
            )
            other_class_mask = 1 - b
            yield (next(terms) * other_class_mask).dot(weights).sum()
            derivative = next(terms) * other_class_mask
            yield backward((b * derivative.sum(axis=0) - derivative) * weights)
            a = next(terms) * other_class_mask
        else:
            temperature = strategy.get_temperature(smoothing_width)
            soft_margins, b = _compute_logsumexp_margins(margins, relative_scores, temperature)
            terms = self.iter_smoothed_derivatives(soft_margins, smoothing_width)
            yield next(terms).dot(weights)
            derivative = next(terms)
            yield backward((true_class_mask - b) * (derivative * weights))
            curvature = next(terms)
            softmax_curvature = -derivative / (temperature or np.inf)
            a = true_class_mask * curvature + b * ((softmax_curvature - curvature) / 2)
        yield self._compute_hessian_sums(
            get_features(), weights, a, b, may_subsample=bool(smoothing_width)
        )

    def _compute_hessian_sums(
        self, features: Array, weights: Array, a: Array, b: Array, *, may_subsample: bool
    ) -> Array:
        """Return Σ weight·(a_k·b_m + a_m·b_k)·φ_i·φ_j, with rows k < m and columns i ≤ j."""
        max_count = max(MAX_HESSIAN_SAMPLES, _HESSIAN_SAMPLES_PER_PARAMETER * self.parameter_count)
        fraction = max_count / len(self)
        if may_subsample and fraction < 1:
            features, weights, a, b = _subsample_by_curvature(features, weights, a, b, fraction)
        k, m = _get_triu_indices(self.score_count, 1)
        i, j = _get_triu_indices(len(features), 0)
        products = (a * weights)[:, None] * b
        sums: Array = (products[k, m] + products[m, k]) @ (features[i] * features[j]).T
        return sums

    @override
    def _assemble_hessian(self, sums: Array) -> Array:
        """Build the Hessian from sums over pairs of classes and of features.

        For one-vs-rest, `sums` instead holds one diagonal block per class.
        """
        class_count = self.score_count
        feature_count = len(self.features)
        hessian = np.zeros((class_count, class_count, feature_count, feature_count))
        diagonal = np.arange(class_count)
        if self.loss.strategy.is_joint:
            k, m = _get_triu_indices(class_count, 1)
            i, j = _get_triu_indices(feature_count, 0)
            pair_blocks = np.empty((len(k), feature_count, feature_count))
            pair_blocks[:, i, j] = pair_blocks[:, j, i] = -sums
            hessian[k, m] = hessian[m, k] = pair_blocks
            sums = -hessian.sum(axis=1)
        hessian[diagonal, diagonal] = sums
        return hessian.transpose(0, 2, 1, 3).reshape(self.parameter_count, self.parameter_count)


def _subsample_by_curvature(
    features: Array, weights: Array, a: Array, b: Array, fraction: float
) -> tuple[Array, ...]:
    """Select at most about `fraction` of the samples by curvature, with importance weights.

    The samples near a slightly smoothed kink hold most of the curvature, and are all selected.
    """
    traces = 2 * (a * (1 - b)).sum(axis=0)  # because b sums to 1 over the classes
    probabilities = np.clip(fraction * np.abs(traces), fraction / 10, 1.0)
    indices = np.flatnonzero(np.diff(np.floor(0.5 + np.cumsum(probabilities)), prepend=0.0))
    return (
        features[:, indices],
        weights[indices] / probabilities[indices],
        a[:, indices],
        b[:, indices],
    )


_get_triu_indices = lru_cache(np.triu_indices)


def _compute_pairwise_margins(scores: Array, labels: IntArray) -> Array:
    """Return the true-class score minus each other score, cyclically from the next class."""
    class_count = scores.shape[-2]
    sample_indices = np.arange(scores.shape[-1])
    rotated_scores = scores[
        ..., (labels.astype(int) + np.arange(class_count)[:, None]) % class_count, sample_indices
    ]
    return np.asarray(rotated_scores[..., :1, :] - rotated_scores[..., 1:, :])


def _compute_logsumexp_margins(
    margins: Array, relative_scores: Array, temperature: float
) -> tuple[Array, Array]:
    """Return the margins over the log-sum-exp of the other scores, and its softmax weights.

    The arrays come from `compute_multiclass_margins`. A `temperature` of 0 gives the maximum.
    """
    exponentials = np.asarray(relative_scores >= _MIN_EXPONENT * temperature, float)
    if temperature:
        exponentials *= np.exp(np.maximum(relative_scores / temperature, _MIN_EXPONENT))
    total = exponentials.sum(axis=-2)
    return margins - temperature * np.log(total), exponentials / total[..., None, :]
