"""The feature maps and their registry. To add one, subclass `FeatureMap` and register it."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self, override

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, select_stratified_indices
from lossexplorer.core.features.base import Extent, FeatureMap, FeatureMapInputs
from lossexplorer.core.features.lazy_features import StumpFeatures

# Thresholds per axis. AdaBoost updates one stump per round, so it supports many more.
MAX_BOOSTING_THRESHOLDS = 512
MAX_STUMP_THRESHOLDS = 24
MAX_STUMP_MATRIX_ENTRIES = 10_000_000
MAX_STUMP_SAMPLES = 20_000  # the size of the subsample that thresholds are chosen from
_CONSTANT_COLUMN_TOLERANCE = 1e-15  # relative to the column's largest magnitude
_STUMP_GRID_OFFSET = 1e-6  # as a fraction of the axis range

_RBF_CENTERS = np.linspace(-1, 1, 5)  # on each axis, in units of `half_extent`
_RBF_BANDWIDTH = _RBF_CENTERS[1] - _RBF_CENTERS[0]  # the standard deviation of each Gaussian


@dataclass(frozen=True)
class PolynomialFeatureMap(FeatureMap):
    """The monomials in x₁ and x₂ up to `degree`, in order of increasing degree."""

    degree: ClassVar[int]

    @classmethod
    @override
    def from_data(cls, inputs: FeatureMapInputs) -> Self:
        return cls()

    @property
    @override
    def output_dimension(self) -> int:
        return (self.degree + 1) * (self.degree + 2) // 2

    @override
    def _fill_features(self, features: Array, points: Array) -> None:
        features[:2] = points
        # The terms of degree n are x₁ times each term of degree n − 1, followed by x₂ⁿ.
        for degree in range(2, self.degree + 1):
            start = degree * (degree + 1) // 2 - 1
            features[start : start + degree] = points[0] * features[start - degree : start]
            features[start + degree] = points[1] * features[start - 1]

    @override
    def _convert_weights(self, weights: Array, source: FeatureMap) -> Array | None:
        if not isinstance(source, PolynomialFeatureMap):
            return None
        converted = np.zeros((len(weights), self.output_dimension - 1))
        common_count = min(self.output_dimension, source.output_dimension) - 1
        converted[:, :common_count] = weights[:, :common_count]
        return converted


class LinearFeatureMap(PolynomialFeatureMap):
    name = "linear"
    description = "x₁ and x₂ unchanged: a linear decision boundary"
    degree = 1
    is_identity = True


class QuadraticFeatureMap(PolynomialFeatureMap):
    name = "quadratic"
    description = "Adds x₁², x₁x₂ and x₂²: ellipses, parabolas and hyperbolas"
    degree = 2


class CubicFeatureMap(PolynomialFeatureMap):
    name = "cubic"
    description = "Adds the terms of degree 2 and 3"
    degree = 3


@dataclass(frozen=True)
class RbfFeatureMap(FeatureMap):
    """Gaussian radial basis functions on a regular grid (Broomhead and Lowe, 1988)."""

    name = "rbf"
    description = "Gaussian radial basis functions on a 5 × 5 grid: almost any smooth shape"
    is_local = True

    center: tuple[float, float]
    half_extent: tuple[float, float]  # from `center` to the outermost basis function

    @classmethod
    @override
    def from_data(cls, inputs: FeatureMapInputs) -> Self:
        return cls(inputs.scaler.center, inputs.scaler.half_extent)

    @property
    @override
    def output_dimension(self) -> int:
        return len(_RBF_CENTERS) ** 2 + 1

    @override
    def _fill_features(self, features: Array, points: Array) -> None:
        # The Gaussian is separable, so each feature is a product of one factor per axis.
        x_factors = self._compute_axis_factors(points, 0)
        y_factors = self._compute_axis_factors(points, 1)
        for index, x_factor in enumerate(x_factors):
            start = index * len(y_factors)
            np.multiply(x_factor, y_factors, features[start : start + len(y_factors)])

    def _compute_axis_factors(self, points: Array, axis: int) -> Array:
        coordinates = (points[axis] - self.center[axis]) / self.half_extent[axis]
        factors: Array = np.exp(
            -0.5 * ((coordinates - _RBF_CENTERS[:, None]) / _RBF_BANDWIDTH) ** 2
        )
        return factors


@dataclass(frozen=True)
class StumpFeatureMap(FeatureMap):
    """Decision stumps: +1 where a coordinate exceeds a threshold, and −1 elsewhere."""

    name = "stumps"
    description = (
        "Decision stumps: ±1 thresholds on one feature. "
        "With the exponential loss and no regularization, auto runs AdaBoost"
    )
    is_local = True
    is_piecewise_constant = True
    has_fast_lazy_products = True

    thresholds: tuple[tuple[float, ...], tuple[float, ...]]  # increasing, for each axis

    @classmethod
    @override
    def from_data(cls, inputs: FeatureMapInputs) -> Self:
        sample_count = len(inputs.points)
        max_count = MAX_BOOSTING_THRESHOLDS if inputs.is_boosting else MAX_STUMP_THRESHOLDS
        max_count = min(max_count, MAX_STUMP_MATRIX_ENTRIES // max(sample_count, 1))
        indices = select_stratified_indices(sample_count, MAX_STUMP_SAMPLES)
        points = inputs.points[indices]
        labels = inputs.labels[indices]
        # A column that varies only by round-off is constant: offset its thresholds beyond it.
        magnitudes = np.abs(points).max(axis=0, initial=0)
        deviations = np.abs(points - points[:1]).max(axis=0, initial=0)
        is_constant = deviations <= _CONSTANT_COLUMN_TOLERANCE * magnitudes
        offsets = (is_constant * magnitudes / inputs.scaler.scale).tolist()
        thresholds = []
        for values, offset in zip(inputs.scaler.transform_transposed(points), offsets, strict=True):
            midpoints = compute_stump_thresholds(values, labels, max_count)
            thresholds.append(tuple(midpoint + offset for midpoint in midpoints))
        return cls((thresholds[0], thresholds[1]))

    @property
    @override
    def output_dimension(self) -> int:
        return sum(map(len, self.thresholds)) + 1

    @override
    def _fill_features(self, features: Array, points: Array) -> None:
        axis_features = np.split(features[:-1], [len(self.thresholds[0])])
        for output, values, thresholds in zip(axis_features, points, self.thresholds, strict=True):
            is_above = values > np.array(thresholds)[:, None]
            np.subtract(2 * is_above.view(np.int8), 1, output)

    @override
    def make_lazy_features(self, points: Array, *, bias: bool) -> StumpFeatures:
        return StumpFeatures(
            transform=partial(self, bias=bias),
            points=points,
            row_count=self.output_dimension,
            bin_indices=self._compute_bin_indices(points),
            first_axis_stump_count=len(self.thresholds[0]),
            has_bias=bias,
        )

    @override
    def compute_cell_indices(self, points: Array) -> IntArray:
        x_bins, y_bins = self._compute_bin_indices(points).astype(np.intp)
        cell_indices: IntArray = x_bins * (y_bins.max() + 1) + y_bins
        return cell_indices

    def _compute_bin_indices(self, points: Array) -> IntArray:
        """Return the number of thresholds below each coordinate, with shape (2, n_samples)."""
        return np.array([*map(np.searchsorted, self.thresholds, points, strict=False)], np.int16)

    @override
    def compute_grid_scores(
        self, coefficients: Array, extent: Extent, grid_size: tuple[int, int]
    ) -> tuple[Array, ...]:
        # A grid line on each side of every active threshold gives contours with right angles.
        coordinates = []
        axis_scores = []
        axis_weights = np.split(coefficients[:, :-1], [len(self.thresholds[0])], axis=1)
        for axis, weights in enumerate(axis_weights):
            low, high = extent[2 * axis : 2 * axis + 2]
            thresholds = np.array(self.thresholds[axis])
            active = thresholds[weights.any(axis=0) & (thresholds > low) & (thresholds < high)]
            offset = _STUMP_GRID_OFFSET * (high - low)
            coordinates.append(np.unique([low, high, *active, *(active + offset)]))
            is_above = coordinates[-1] > thresholds[:, None]
            signs: Array = np.where(is_above, 1.0, -1.0)
            axis_scores.append(weights @ signs)
        x_scores, y_scores = axis_scores
        biases = coefficients[:, -1, None, None]
        return *coordinates, x_scores[:, None] + y_scores[:, :, None] + biases

    @override
    def _convert_weights(self, weights: Array, source: FeatureMap) -> Array | None:
        """Add each stump's weight to the stump with the nearest threshold on the same axis."""
        if not isinstance(source, StumpFeatureMap):
            return None
        converted = np.zeros((len(weights), self.output_dimension - 1))
        for axis in (0, 1):
            old_thresholds = np.array(source.thresholds[axis])
            new_thresholds = np.array(self.thresholds[axis])
            if len(old_thresholds) and len(new_thresholds):
                distances = np.abs(old_thresholds[:, None] - new_thresholds)
                nearest = distances.argmin(axis=1) + axis * len(self.thresholds[0])
                start = axis * len(source.thresholds[0])
                np.add.at(converted.T, nearest, weights.T[start : start + len(old_thresholds)])
        return converted


@dataclass(frozen=True)
class NetworkInputMap(FeatureMap):
    """The input scaling of a neural network, to a standard deviation of about 1."""

    name = "network"
    description = "A small neural network, which learns its own features"
    feeds_hidden_layers = True

    center: tuple[float, float]
    half_extent: tuple[float, float]  # the divisor of each axis

    @classmethod
    @override
    def from_data(cls, inputs: FeatureMapInputs) -> Self:
        center = inputs.scaler.center if inputs.has_bias else (0.0, 0.0)
        half_width, half_height = inputs.scaler.half_extent
        return cls(center, (half_width / 2, half_height / 2))

    @property
    @override
    def output_dimension(self) -> int:
        return 3

    @override
    def _fill_features(self, features: Array, points: Array) -> None:
        centered = points - np.reshape(self.center, (2, 1))
        features[:2] = centered / np.reshape(self.half_extent, (2, 1))


_FEATURE_MAP_TYPES: tuple[type[FeatureMap], ...] = (
    LinearFeatureMap,
    QuadraticFeatureMap,
    CubicFeatureMap,
    RbfFeatureMap,
    StumpFeatureMap,
    NetworkInputMap,
)
FEATURE_MAPS = frozendict({map_type.name: map_type for map_type in _FEATURE_MAP_TYPES})


def compute_stump_thresholds(values: Array, labels: IntArray, max_count: int) -> tuple[float, ...]:
    """Return at most `max_count` midpoints between adjacent `values` of different classes.

    An optimal threshold always lies at such a boundary point (Fayyad and Irani, 1992).
    """
    unique_values, unique_indices = np.unique(values, return_inverse=True)
    class_bitmasks = np.zeros(len(unique_values), int)
    np.bitwise_or.at(class_bitmasks, unique_indices, 1 << labels.astype(int))
    pair_bitmasks = class_bitmasks[1:] | class_bitmasks[:-1]
    has_several_classes = pair_bitmasks & (pair_bitmasks - 1) > 0
    thresholds = ((unique_values[1:] + unique_values[:-1]) / 2)[has_several_classes]
    if len(thresholds) > max_count:
        thresholds = thresholds[np.linspace(0, len(thresholds) - 1, max_count).round().astype(int)]
    return tuple(thresholds.tolist())
