"""The base class of feature maps, and the description of the data that they are built for."""

from abc import ABC, abstractmethod
from functools import lru_cache, partial
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, make_batch_slices
from lossexplorer.core.features.lazy_features import LazyFeatures

type Extent = tuple[float, float, float, float]  # x_min, x_max, y_min, y_max


class Scaler(Protocol):
    """The transform from original units to training units, and the data's extent in the latter."""

    @property
    def scale(self) -> tuple[float, float]: ...

    @property
    def center(self) -> tuple[float, float]: ...

    @property
    def half_extent(self) -> tuple[float, float]: ...

    def transform_transposed(self, points: Array, /) -> Array: ...


class FeatureMapInputs(NamedTuple):
    """The training data and settings that a feature map may depend on."""

    points: Array  # (n_samples, 2), in original units
    labels: IntArray  # (n_samples,)
    scaler: Scaler
    has_bias: bool
    is_boosting: bool


class FeatureMap(ABC):
    """A map φ from two inputs to features. Subclasses are frozen dataclasses, used as dict keys."""

    name: ClassVar[str]  # the value of the `features` setting
    description: ClassVar[str]

    is_identity: ClassVar[bool] = False  # φ(x) = x
    is_local: ClassVar[bool] = False  # each feature is tied to a location in the input space
    is_piecewise_constant: ClassVar[bool] = False  # on the cells of an axis-aligned grid
    has_fast_lazy_products: ClassVar[bool] = False  # their cost is independent of n_features
    feeds_hidden_layers: ClassVar[bool] = False  # the output is the input of a neural network

    @classmethod
    @abstractmethod
    def from_data(cls, inputs: FeatureMapInputs) -> Self:
        """Build the feature map for a training set."""

    @property
    @abstractmethod
    def output_dimension(self) -> int:
        """The number of features, plus 1 for the bias."""

    @abstractmethod
    def _fill_features(self, features: Array, points: Array) -> None:
        """Write φ(`points`) to all rows of `features` except the last, which is the bias row."""

    def __call__(self, points: Array, bias: bool = True) -> Array:
        """Map (2, n_samples) points to (n_features + 1, n_samples); the last row equals `bias`."""
        features = np.empty((self.output_dimension, points.shape[1]))
        features[-1] = bias
        for batch in make_batch_slices(points.shape[1]):
            self._fill_features(features[:, batch], points[:, batch])
        return features

    def make_lazy_features(self, points: Array, *, bias: bool) -> LazyFeatures:
        """Return the equivalent of `self(points, bias)` that is computed on demand."""
        return LazyFeatures(partial(self, bias=bias), points, self.output_dimension)

    def compute_cell_indices(self, points: Array) -> IntArray:
        """Return an index for each point, such that equal indices imply equal features."""
        return np.arange(points.shape[1])

    def compute_grid_scores(
        self, coefficients: Array, extent: Extent, grid_size: tuple[int, int]
    ) -> tuple[Array, ...]:
        """Return a grid's x and y coordinates, and its scores, of shape (n_scores, n_y, n_x)."""
        xs, ys, features = compute_grid_features(self, extent, grid_size)
        return xs, ys, (coefficients @ features).reshape(-1, len(ys), len(xs))

    def transfer_weights(self, coefficients: Array, source: FeatureMap) -> Array | None:
        """Convert `coefficients`, (n_scores, n_features + 1), from `source` to this feature map.

        The result is the closest equivalent, or None if the two maps are unrelated.
        """
        if source == self:
            return coefficients
        weights = self._convert_weights(coefficients[:, :-1], source)
        return None if weights is None else np.hstack([weights, coefficients[:, -1:]])

    def _convert_weights(self, weights: Array, source: FeatureMap) -> Array | None:
        """Convert `weights`, (n_scores, n_features), from a different feature map, if possible."""
        return None


@lru_cache(maxsize=2)
def compute_grid_features(
    feature_map: FeatureMap, extent: Extent, grid_size: tuple[int, int]
) -> tuple[Array, ...]:
    """Return a grid's x and y coordinates, and its features, (n_features + 1, n_y · n_x)."""
    xs = np.linspace(*extent[:2], grid_size[0])
    ys = np.linspace(*extent[2:], grid_size[1])
    return xs, ys, feature_map(np.reshape(np.meshgrid(xs, ys), (2, -1)))
