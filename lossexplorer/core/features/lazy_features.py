"""Feature matrices that are too large to store, and are computed in batches on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, make_batch_slices


@dataclass(frozen=True, eq=False)
class LazyFeatures:
    """A proxy for the array `transform(points)`, with the operations that an objective needs."""

    transform: Callable[[Array], Array]
    points: Array  # (2, n_samples)
    row_count: int  # n_features + 1

    __array_ufunc__ = None  # makes numpy delegate `array @ self` to `__rmatmul__`

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_count, self.points.shape[1]

    def __len__(self) -> int:
        return self.row_count

    def __getitem__(self, index: tuple[slice | int, Any]) -> Array:
        rows, columns = index
        points = self.points[:, columns]
        if points.ndim > 1:
            return np.asarray(self.transform(points)[rows])
        return np.asarray(self.transform(points[:, None])[rows, 0])

    def take(self, indices: IntArray, axis: int) -> Array:
        return self.transform(self.points.take(indices, axis))

    def __matmul__(self, vector: Array) -> Array:
        batches = make_batch_slices(self.shape[1])
        return np.asarray(sum(self[:, batch] @ vector[batch] for batch in batches))

    def __rmatmul__(self, coefficients: Array) -> Array:
        product = np.empty((*coefficients.shape[:-1], self.shape[1]))
        for batch in make_batch_slices(self.shape[1]):
            product[..., batch] = self.compute_scores(coefficients, batch)
        return product

    def compute_scores(self, coefficients: Array, batch: slice) -> Array:
        scores: Array = coefficients @ self[:, batch]
        return scores


@dataclass(frozen=True, eq=False)
class StumpFeatures(LazyFeatures):
    """Stump features, whose products use prefix sums and cost O(n_samples + n_thresholds)."""

    bin_indices: IntArray  # (2, n_samples): the number of thresholds below each coordinate
    first_axis_stump_count: int
    has_bias: bool

    @override
    def __matmul__(self, vector: Array) -> Array:
        total = vector.sum()
        second_axis_stump_count = self.row_count - 1 - self.first_axis_stump_count
        stump_counts = (self.first_axis_stump_count, second_axis_stump_count)
        sums_below = [
            np.bincount(bins, vector, stump_count + 1).cumsum()[:-1]
            for bins, stump_count in zip(self.bin_indices, stump_counts, strict=True)
        ]
        return np.append(total - 2 * np.concatenate(sums_below), total * self.has_bias)

    @override
    def compute_scores(self, coefficients: Array, batch: slice) -> Array:
        biases = coefficients[..., -1:]
        scores = biases * self.has_bias
        axis_weights = np.split(coefficients[..., :-1], [self.first_axis_stump_count], -1)
        for bins, weights in zip(self.bin_indices, axis_weights, strict=True):
            prefix_sums = np.concatenate([0 * biases, weights], -1).cumsum(axis=-1)
            bin_scores = 2 * prefix_sums - prefix_sums[..., -1:]
            scores = scores + bin_scores.take(bins[batch], axis=-1)
        return scores


type FeatureMatrix = Array | LazyFeatures
