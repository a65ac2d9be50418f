"""The structure of a classifier: its feature map, model, classes and number of scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.arrays import Array, BoolArray
from lossexplorer.core.features.base import Extent, FeatureMap
from lossexplorer.core.models.base import Model
from lossexplorer.core.models.linear import LINEAR_MODEL
from lossexplorer.core.models.network import NeuralNetwork


@dataclass(frozen=True)
class ModelSpec:
    feature_map: FeatureMap
    classes: tuple[int, ...]  # the labels that have samples; of two, the second is y = +1
    score_count: int  # 1, or the number of classes
    score_model: Model = LINEAR_MODEL  # takes the output of `feature_map` as its input

    @property
    def network(self) -> NeuralNetwork | None:
        """The model if it is a network, for code that displays or exports its layers."""
        return self.score_model if isinstance(self.score_model, NeuralNetwork) else None

    @property
    def parameter_count(self) -> int:
        input_count = self.feature_map.output_dimension
        return self.score_model.count_parameters(input_count, self.score_count)

    @property
    def weight_mask(self) -> BoolArray:
        """A mask of the entries of θ that are regularized: all except the biases."""
        mask = np.ones(self.parameter_count, bool)
        for layer in self.split_layers(mask):
            layer[:, -1] = False
        return mask

    @property
    def has_linear_boundary(self) -> bool:
        """Whether the decision boundary is a single hyperplane in the input space."""
        return self.feature_map.is_identity and len(self.classes) == 2

    def split_layers(self, theta: NDArray[Any]) -> list[NDArray[Any]]:
        """Return a view of θ for each layer, with a row for each unit and the biases last."""
        return self.score_model.split_layers(theta, self.score_count)

    def compute_scores(self, theta: Array, points: Array) -> Array:
        """Return the scores of `points`, of shape (2, n_samples) and in training units."""
        return self.score_model.compute_scores(theta, self.feature_map(points))

    def compute_grid_scores(
        self, theta: Array, extent: Extent, grid_size: tuple[int, int]
    ) -> tuple[Array, ...]:
        """Return a grid's x and y coordinates, and its scores for each row of decision weights."""
        weights = self.compute_decision_weights(theta)
        return self.score_model.compute_grid_scores(
            theta, weights, self.feature_map, extent, grid_size
        )

    def compute_decision_weights(self, theta: Array) -> Array:
        """Return the output layer; for two classes, one row whose score's sign gives the class."""
        output_layer = self.split_layers(theta)[-1]
        return output_layer[1:] - output_layer[:1] if self.score_count == 2 else output_layer

    def decision_weights_to_theta(self, weights: Array) -> Array:
        """Invert `compute_decision_weights` for a linear model with two classes."""
        return weights if self.score_count == 1 else np.concatenate([-weights / 2, weights / 2])

    def transfer_weights(self, theta: Array | None, source: ModelSpec) -> Array | None:
        """Convert `theta` from `source` to its closest equivalent in this model, if it has one."""
        if theta is None or source == self:
            return theta
        if not (self.score_model.is_linear and source.score_model.is_linear):
            return None
        coefficients = self.feature_map.transfer_weights(
            theta.reshape(source.score_count, -1), source.feature_map
        )
        if coefficients is None:
            return None
        first_row = coefficients[0]
        class_rows = coefficients if len(coefficients) > 1 else (-first_row / 2, first_row / 2)
        rows_by_label = dict(zip(source.classes, class_rows, strict=True))
        rows = np.array([rows_by_label.get(label, 0 * first_row) for label in self.classes])
        return rows.ravel() if self.score_count > 1 else rows[1] - rows[0]
