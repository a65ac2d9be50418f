"""The training objective J(θ): the weighted mean loss plus the L1 and L2 penalties."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace  # mypy types copy.replace as the base class
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self, override

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.arrays import (
    BATCH_SIZE,
    Array,
    BoolArray,
    IntArray,
    make_batch_slices,
    make_read_only,
    select_stratified_indices,
    select_subsample_indices,
)
from lossexplorer.core.conditioning import MACHINE_EPSILON, standardize_features
from lossexplorer.core.features.lazy_features import FeatureMatrix
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.models.base import FULL_SLICE, Model
from lossexplorer.core.models.linear import LINEAR_MODEL

_BINARY_SCORE_FACTORS = np.array([[-0.5], [0.5]])  # convert one score into two class scores
_FEATURE_SUBSAMPLE_SIZE = 2000
_MIN_BATCH_SIZE = 1024
_ROUNDOFF_SAFETY_FACTOR = 16
# From this many samples, caching every one-vs-rest objective's margins takes too much memory.
_ONE_VS_REST_CACHE_SAMPLE_LIMIT = 50_000
_MIN_MATMUL_FEATURES = 7  # with fewer rows, np.vecdot is faster than a matrix product


class Evaluation(NamedTuple):
    """The margins, loss and error count of one θ."""

    margins: Array
    mean_loss: float
    value: float  # J: the mean loss plus the penalty
    error_count: int


class Derivatives(NamedTuple):
    value: float
    gradient: Array
    hessian: Array  # valid only if order is 2


class _ObjectiveTotals(NamedTuple):
    """The result of one pass over the samples, with derivatives up to `order`."""

    order: int
    margins: Array
    mean_loss: float
    derivatives: Derivatives


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    loss: MarginLoss
    features: FeatureMatrix  # (n_features + 1, n_samples); the last row is 1, or 0 without a bias
    targets: NDArray[Any]  # (n_samples,): ±1 for one score, otherwise class indices
    sample_weight: Array  # (n_samples,), sums to 1
    penalty_scale: Array  # the penalties apply to penalty_scale·θ; it is 0 for a bias
    l2: float = 0.0
    l1: float = 0.0
    rounding_error: Array | float = 0.0  # the round-off in each coordinate after scaling
    feature_owner: Objective | None = None  # has the same features; caches their standardized copy
    model: Model = LINEAR_MODEL
    # The latest totals with and without smoothing, keyed by whether smoothing_width is 0.
    _totals_cache: dict[bool, tuple[object, _ObjectiveTotals]] = field(
        default_factory=dict, init=False
    )
    _subsample_cache: dict[int, tuple[Self, IntArray]] = field(default_factory=dict, init=False)

    @abstractmethod
    def compute_pairwise_margins(self, theta: Array, batch: slice = FULL_SLICE) -> Array:
        """Return the true-class score minus each other score, as flat (n_other, n_samples).

        All are positive exactly when every sample is classified correctly.
        """

    @abstractmethod
    def compute_margin_rows(self, indices: IntArray) -> Array:
        """Return the coefficients in θ of the pairwise margins at `indices`, one per row."""

    @abstractmethod
    def compute_class_scores(self, theta: Array) -> Array:
        """Return scores of shape (..., n_classes, n_samples) for θ of (..., n_parameters)."""

    @abstractmethod
    def compute_losses(self, class_scores: Array) -> Array:
        """Return each sample's loss, given scores of shape (..., n_classes, n_samples)."""

    @abstractmethod
    def compute_log_gradient(self, theta: Array) -> Array:
        """Return the gradient of ln J, for where J overflows (only the exponential loss)."""

    @abstractmethod
    def _iter_batch_derivatives(
        self, theta: Array, batch: slice, smoothing_width: float, margins: Array
    ) -> Iterator[Any]:
        """Yield the batch's contribution to the mean loss, its gradient and its Hessian sums.

        If `smoothing_width` is 0, first write the batch's margins to `margins`.
        """

    def _assemble_hessian(self, sums: Array) -> Array:
        return sums

    def __len__(self) -> int:
        return len(self.sample_weight)

    @property
    def parameter_count(self) -> int:
        return len(self.penalty_scale)

    @cached_property
    def score_count(self) -> int:
        return len(self.get_coefficient_matrix(self.penalty_scale))

    @property
    def has_bias(self) -> bool:
        return bool(self.features[-1, 0])

    @property
    def is_regularized(self) -> bool:
        return self.l2 > 0 or self.l1 > 0

    @property
    def is_smooth(self) -> bool:
        return self.loss.is_smooth and not self.l1

    @property
    def is_self_concordant(self) -> bool:
        return self.loss.is_self_concordant and not self.l1

    @property
    def one_vs_rest_objectives(self) -> tuple[BinaryObjective, ...]:
        """The independent binary objectives that sum to J, or () if J does not decompose."""
        return ()

    @cached_property
    def feature_subsample(self) -> Array:
        """The features of a subsample, for estimating their mean and standard deviation."""
        return self.features.take(
            select_stratified_indices(len(self), _FEATURE_SUBSAMPLE_SIZE), axis=1
        )

    @cached_property
    def max_abs_features(self) -> Array:
        """The maximum absolute value of each feature."""
        batch_maxima = (
            np.abs(self.features[:, batch]).max(axis=1)
            for batch in make_batch_slices(len(self), self._batch_size)
        )
        return np.asarray(reduce(np.maximum, batch_maxima))

    @cached_property
    def l2_hessian_diagonal(self) -> Array:
        """The second derivative of the L2 penalty in each entry of θ."""
        return self.l2 * self.penalty_scale**2

    @property
    def relative_precision(self) -> float:
        """The relative difference between features that round-off alone can cause."""
        return _ROUNDOFF_SAFETY_FACTOR * (MACHINE_EPSILON + float(np.max(self.rounding_error)))

    @cached_property
    def free_parameter_mask(self) -> BoolArray:
        """A mask of the entries of θ that suffice to attain every value of J."""
        mask = np.ones((self.score_count, len(self.features)), bool)
        if self.score_count > 1:  # a common offset of all scores changes only the penalty
            mask[-1] = self.is_regularized & (
                self.get_coefficient_matrix(self.penalty_scale)[-1] != 0
            )
        mask[:, -1] &= self.has_bias
        return mask.ravel()

    def compute_sample_margin_rows(self, sample_indices: IntArray) -> Array:
        """Return the samples' pairwise margin coefficients, (n_other, n_indices, n_parameters)."""
        other_count = max(self.score_count - 1, 1)
        indices = (len(self) * np.arange(other_count)[:, None] + sample_indices).ravel()
        rows = self.compute_margin_rows(indices)
        return rows.reshape(other_count, len(sample_indices), self.parameter_count)

    def compute_margin_error_bound(self, theta: Array) -> Array:
        """Return a bound on the round-off error of each sample's pairwise margins."""
        error_scales = 2 * MACHINE_EPSILON * np.abs(self.get_coefficient_matrix(theta)).sum(axis=0)
        return np.concatenate(
            [
                error_scales @ np.abs(self.features[:, batch])
                for batch in make_batch_slices(len(self))
            ]
        )

    def get_coefficient_matrix(self, theta: Array) -> Array:
        return self.model.get_coefficient_matrix(theta, len(self.features))

    def compute_scores(self, theta: Array, batch: slice = FULL_SLICE) -> Array:
        return self.model.compute_scores(theta, self.features, batch)

    def backpropagate_gradient(self, theta: Array, score_gradients: Array) -> Array:
        """Return the gradient in θ, given the gradient in the scores."""
        batch_gradients = (
            self.model.forward(theta, self.features, batch).backward(score_gradients[..., batch])
            for batch in make_batch_slices(len(self))
        )
        return np.asarray(sum(batch_gradients))

    def compute_penalty_derivatives(
        self, theta: Array, smoothing_width: float = 0.0, order: int = 2
    ) -> Derivatives:
        """Return the penalty's derivatives. If `order` < 2, `hessian` is only the diagonal."""
        gradient = self.l2_hessian_diagonal * theta
        curvatures = self.l2_hessian_diagonal
        value = float(gradient.dot(theta)) / 2 if self.l2 else 0.0
        if self.l1:
            terms = [np.abs(theta), np.sign(theta), 0 * theta]
            if smoothing_width:
                terms[1] = np.where(theta > 0, 1.0, -1.0)
                terms = list(smooth_kink(terms, theta, 2, smoothing_width))
            l1_values, l1_gradient, l1_curvatures = (
                self.l1 * self.penalty_scale * term for term in terms
            )
            value = value + float(l1_values.sum())
            gradient = gradient + l1_gradient
            curvatures = curvatures + l1_curvatures
        return Derivatives(value, gradient, np.diag(curvatures) if order == 2 else curvatures)

    def evaluate(self, theta: Array) -> Evaluation:
        _, margins, mean_loss, (value, _, _) = self._get_cached_totals(theta, 0.0, 0)
        return Evaluation(margins, mean_loss, value, len(self) - int(np.count_nonzero(margins > 0)))

    def compute_value(self, theta: Array) -> float:
        return self.compute_derivatives(theta, order=0).value

    @np.errstate(over="ignore", invalid="ignore")
    def compute_values(self, thetas: Array) -> Array:
        """Return J at each row of `thetas`. It is not batched, so n_samples must be small."""
        mean_losses = self.compute_losses(self.compute_class_scores(thetas)) @ self.sample_weight
        penalties = [self.compute_penalty_derivatives(theta, order=0).value for theta in thetas]
        return np.asarray(mean_losses + penalties)

    def compute_derivatives(
        self, theta: Array, smoothing_width: float = 0.0, order: int = 2
    ) -> Derivatives:
        """Return J and its derivatives up to `order`, with kinks smoothed by `smoothing_width`."""
        return self._get_cached_totals(theta, smoothing_width, order).derivatives

    def _get_cached_totals(
        self, theta: Array, smoothing_width: float, order: int
    ) -> _ObjectiveTotals:
        """Return the totals at `theta`. A step, its frame and the next step share one pass."""
        key = (theta.tobytes(), smoothing_width)
        entry = self._totals_cache.get(not smoothing_width)
        if entry is None or entry[0] != key or entry[1].order < order:
            entry = key, self._compute_totals(theta, smoothing_width, order)
            if not self.feature_owner or len(self) < _ONE_VS_REST_CACHE_SAMPLE_LIMIT:
                self._totals_cache[not smoothing_width] = entry
        return entry[1]

    @np.errstate(over="ignore", invalid="ignore")
    def _compute_totals(self, theta: Array, smoothing_width: float, order: int) -> _ObjectiveTotals:
        penalty, gradient, hessian = self.compute_penalty_derivatives(theta, smoothing_width, order)
        margins = np.empty(0 if smoothing_width else len(self))  # only `evaluate` reads them
        sums: list[Any] = [0.0, gradient, 0.0]
        for batch in make_batch_slices(len(self), self._batch_size):
            batch_margins = (
                np.empty(len(self.sample_weight[batch])) if smoothing_width else margins[batch]
            )
            terms = self._iter_batch_derivatives(theta, batch, smoothing_width, batch_margins)
            for term_order in range(order + 1):
                sums[term_order] += next(terms)
        if order == 2:
            hessian += self._assemble_hessian(sums[2])
        derivatives = Derivatives(float(sums[0]) + penalty, gradient, hessian)
        return _ObjectiveTotals(order, make_read_only(margins), float(sums[0]), derivatives)

    @cached_property
    def _batch_size(self) -> int:
        relative_memory = max(self.score_count * 2 - 1, len(self.features) // 3)
        return max(self.model.batch_size // relative_memory, _MIN_BATCH_SIZE)

    def iter_batches(self) -> Iterator[tuple[slice, Self]]:
        """Yield each batch's slice and objective. Sample weights sum to 1 over all batches."""
        if len(self) <= BATCH_SIZE:
            yield FULL_SLICE, self
            return
        for batch in make_batch_slices(len(self)):
            features = self.features[:, batch]
            targets = self.targets[batch]
            batch_objective = replace(
                self, features=features, targets=targets, sample_weight=self.sample_weight[batch]
            )
            yield batch, batch_objective

    def select_subset(self, indices: IntArray) -> Self:
        """Return the objective on the samples at `indices`, with renormalized sample weights."""
        weights = self.sample_weight[indices]
        return replace(
            self,
            features=self.features.take(indices, axis=1),
            targets=self.targets[indices],
            sample_weight=weights / weights.sum(),
        )

    def get_subsample(self, max_count: int) -> tuple[Self, IntArray]:
        """Return the objective on at most `max_count` samples, and their indices."""
        if max_count not in self._subsample_cache:
            indices = select_subsample_indices(len(self), max_count)
            self._subsample_cache[max_count] = self.select_subset(indices), indices
        return self._subsample_cache[max_count]

    @property
    def standardized(self) -> tuple[Self, Array]:
        """The objective on standardized features, and the matrix that maps its parameters to θ."""
        return self._standardized_objective or (self, np.eye(self.parameter_count))

    @cached_property
    def _standardized_objective(self) -> tuple[Self, Array] | None:
        owner: Objective = self
        if self.feature_owner and self.feature_owner.features is self.features:
            owner = self.feature_owner
        if owner._standardized_features is None:
            return None
        features, inverse_transform = owner._standardized_features
        inverse_transform = np.kron(np.eye(self.score_count), inverse_transform).astype(float)
        penalty_scale = self.penalty_scale * inverse_transform.diagonal()
        return replace(self, features=features, penalty_scale=penalty_scale), inverse_transform

    @cached_property
    def _standardized_features(self) -> tuple[FeatureMatrix, Array] | None:
        return standardize_features(self.features, self.feature_subsample)

    def iter_smoothed_derivatives(self, margins: Array, smoothing_width: float) -> Iterator[Array]:
        """Yield L, L′ and L″ at `margins`, with kinks smoothed by `smoothing_width`."""
        terms = self.loss.iter_derivatives(margins)
        for kink, derivative_jump in self.loss.kinks if smoothing_width else ():
            terms = smooth_kink(terms, margins - kink, derivative_jump, smoothing_width)
        return terms


class BinaryObjective(Objective):
    """The objective for two classes and one score."""

    @override
    def compute_pairwise_margins(self, theta: Array, batch: slice = FULL_SLICE) -> Array:
        margins: Array = self.compute_scores(theta, batch) * self.targets[batch]
        return margins

    @override
    def compute_margin_rows(self, indices: IntArray) -> Array:
        columns: Array = self.features[:, indices] * self.targets[indices]
        return columns.T

    @override
    def compute_class_scores(self, theta: Array) -> Array:
        return np.asarray(self.compute_scores(theta)[..., None, :] * _BINARY_SCORE_FACTORS)

    @override
    def compute_losses(self, class_scores: Array) -> Array:
        return self.loss.compute_value(
            (class_scores[..., 1, :] - class_scores[..., 0, :]) * self.targets
        )

    @override
    def compute_log_gradient(self, theta: Array) -> Array:
        log_losses = self.loss.compute_log_value(self.compute_pairwise_margins(theta))
        contributions = self.sample_weight * np.exp(log_losses - log_losses.max())
        return self.backpropagate_gradient(
            theta, contributions * -self.targets / contributions.sum()
        )

    @override
    def _iter_batch_derivatives(
        self, theta: Array, batch: slice, smoothing_width: float, margins: Array
    ) -> Iterator[Any]:
        signs = self.targets[batch]
        weights = self.sample_weight[batch]
        get_features, scores, backward = self.model.forward(theta, self.features, batch)
        terms = self.iter_smoothed_derivatives(np.multiply(scores, signs, margins), smoothing_width)
        yield next(terms).dot(weights)
        yield backward(next(terms) * weights * signs)
        yield compute_weighted_gram(get_features(), next(terms) * weights)


def compute_weighted_gram(features: Array, weights: Array) -> Array:
    """Return Σ weight·φ·φᵀ for `features` of shape (n_features, n_samples)."""
    weighted = features * weights
    if len(features) < _MIN_MATMUL_FEATURES:
        return np.asarray(np.vecdot(weighted[:, None], features))
    product: Array = weighted @ features.T
    return product


def smooth_kink(
    terms: Iterable[Array], offset: Array, derivative_jump: float, smoothing_width: float
) -> Iterator[Array]:
    """Yield the value and two derivatives in `terms`, with one kink smoothed.

    With t = `offset` and c = `smoothing_width`, the term `derivative_jump`·|t| / 2 is replaced by
    `derivative_jump`·√(t² + c²) / 2 (Chen and Harker, 1993; Kanzow, 1996; Smale, 1986).
    """
    unsmoothed = iter(terms)
    curvature_scale = derivative_jump / 2 * smoothing_width * smoothing_width
    squared_radius = offset * offset + smoothing_width * smoothing_width
    radius = np.sqrt(squared_radius)
    excess = curvature_scale / (radius + np.abs(offset))
    yield next(unsmoothed) + excess
    yield next(unsmoothed) + np.copysign(1.0, 0.0 - offset) * excess / radius
    yield next(unsmoothed) + curvature_scale / (squared_radius * radius)
