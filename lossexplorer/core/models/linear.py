"""The linear model, s = w·φ(x) + b."""

from dataclasses import dataclass
from functools import cache
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.arrays import LARGE_BATCH_SIZE, Array
from lossexplorer.core.features.base import Extent, FeatureMap
from lossexplorer.core.features.lazy_features import FeatureMatrix, StumpFeatures
from lossexplorer.core.models.base import FULL_SLICE, ForwardResult, Model


@dataclass(frozen=True)
class LinearModel(Model):
    """θ holds one row (w, b) for each score, flattened. It may have leading batch dimensions."""

    is_linear = True
    supports_reference_solver = True
    has_random_initialization = False
    needs_optimizer_checkpoint = False
    batch_size = LARGE_BATCH_SIZE

    @override
    def count_parameters(self, input_count: int, score_count: int) -> int:
        return score_count * input_count

    @override
    def initialize_parameters(self, seed: int, *, bias: bool) -> None:
        return None

    @override
    def split_layers(self, theta: NDArray[Any], score_count: int) -> list[NDArray[Any]]:
        return [theta.reshape(score_count, -1)]

    @override
    def get_coefficient_matrix(self, theta: Array, input_count: int) -> Array:
        return theta.reshape(*theta.shape[:-1], -1, input_count)

    @override
    def compute_features(self, theta: Array, inputs: Array) -> Array:
        return inputs

    @override
    def compute_scores(
        self, theta: Array, inputs: FeatureMatrix, batch: slice = FULL_SLICE
    ) -> Array:
        coefficients = self._get_coefficients(theta, len(inputs))
        if isinstance(inputs, np.ndarray):
            scores: Array = coefficients @ inputs[:, batch]
            return scores
        if batch is FULL_SLICE:
            return coefficients @ inputs
        return inputs.compute_scores(coefficients, batch)

    @override
    def compute_grid_scores(
        self,
        theta: Array,
        coefficients: Array,
        feature_map: FeatureMap,
        extent: Extent,
        grid_size: tuple[int, int],
    ) -> tuple[Array, ...]:
        return feature_map.compute_grid_scores(coefficients, extent, grid_size)

    @override
    def forward(self, theta: Array, inputs: FeatureMatrix, batch: slice) -> ForwardResult:
        if isinstance(inputs, StumpFeatures):
            # The scores do not need the feature matrix, so it is built only on demand.
            get_features = cache(lambda: inputs[:, batch])
            scores = self.compute_scores(theta, inputs, batch)
            return ForwardResult(
                get_features, scores, lambda gradients: (gradients @ get_features().T).ravel()
            )
        features = inputs[:, batch]
        scores = self._get_coefficients(theta, len(features)) @ features
        return ForwardResult(
            lambda: features, scores, lambda gradients: (gradients @ features.T).ravel()
        )

    def _get_coefficients(self, theta: Array, input_count: int) -> Array:
        """Return the coefficient matrix, or θ itself if there is a single score."""
        if theta.shape[-1] == input_count:
            return theta
        return self.get_coefficient_matrix(theta, input_count)


LINEAR_MODEL = LinearModel()
