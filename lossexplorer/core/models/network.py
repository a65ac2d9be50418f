"""A multilayer perceptron, trained by backpropagation (Rumelhart, Hinton and Williams, 1986)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.arrays import Array, make_batch_slices
from lossexplorer.core.features.base import Extent, FeatureMap, compute_grid_features
from lossexplorer.core.features.lazy_features import FeatureMatrix
from lossexplorer.core.models.base import FULL_SLICE, ForwardResult, Model

# Ufuncs dispatch faster on zero-dimensional arrays than on Python floats.
_ONE = np.array(1.0)
_TWO = np.array(2.0)


class Activation(NamedTuple):
    input_scale: float  # applied to the weights, which is cheaper than scaling the pre-activations
    apply_in_place: Callable[[Array], object]
    compute_derivative: Callable[[Array], Array]  # as a function of the activation's output


def _apply_tanh_in_place(values: Array) -> None:
    """Replace −2z / ln 2 with tanh z = 2 / (1 + e^−2z) − 1; np.tanh is usually twice as slow."""
    np.exp2(values, values)
    values += _ONE
    np.divide(_TWO, values, values)
    values -= _ONE


def _compute_tanh_derivative(outputs: Array) -> Array:
    derivative = outputs * outputs
    np.subtract(_ONE, derivative, derivative)
    return derivative


ACTIVATIONS = frozendict(
    tanh=Activation(-2 / math.log(2), _apply_tanh_in_place, _compute_tanh_derivative),
    relu=Activation(1.0, lambda values: np.maximum(values, 0, out=values), np.sign),
)


@dataclass(frozen=True)
class NeuralNetwork(Model):
    """θ holds the layers in order. A layer holds each unit's weights, followed by its bias."""

    hidden_layer_sizes: tuple[int, ...]
    activation: str
    score_count: int

    is_linear = False
    supports_reference_solver = False
    has_random_initialization = True
    needs_optimizer_checkpoint = True
    batch_size = 5120

    @cached_property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """The shape (n_outputs, n_inputs + 1) of each layer."""
        sizes = (2, *self.hidden_layer_sizes, self.score_count)
        return [(output_count, input_count + 1) for input_count, output_count in pairwise(sizes)]

    @property
    def parameter_count(self) -> int:
        return sum(rows * columns for rows, columns in self.layer_shapes)

    @override
    def count_parameters(self, input_count: int, score_count: int) -> int:
        return self.parameter_count

    def get_layer_weights(self, theta: Array) -> list[Array]:
        """Return a view of θ for each layer, in the shapes of `layer_shapes`."""
        return [theta[layer_slice].reshape(shape) for layer_slice, shape in self._layer_layout]

    @override
    def split_layers(self, theta: NDArray[Any], score_count: int) -> list[NDArray[Any]]:
        return self.get_layer_weights(theta)

    @cached_property
    def _layer_layout(self) -> list[tuple[slice, tuple[int, int]]]:
        offsets = accumulate((rows * columns for rows, columns in self.layer_shapes), initial=0)
        slices = [slice(start, stop) for start, stop in pairwise(offsets)]
        return list(zip(slices, self.layer_shapes, strict=True))

    @override
    def initialize_parameters(self, seed: int, *, bias: bool) -> Array:
        """Draw weights with variance 1 / n_inputs (LeCun et al., 1998)."""
        theta = np.random.default_rng(seed).standard_normal(self.parameter_count)
        for index, layer in enumerate(self.get_layer_weights(theta)):
            layer /= np.sqrt(layer.shape[1] - 1)
            # Only the first layer has nonzero biases, which spread its hyperplanes over the plane.
            if index > 0 or not bias:
                layer[:, -1] *= 0.0
        return theta

    @np.errstate(over="ignore")
    def compute_activations(self, layers: list[Array], inputs: Array) -> list[Array]:
        """Return `inputs` and each hidden layer's outputs, all with the bias row last."""
        return self._compute_activations(layers, inputs)

    def _compute_activations(self, layers: list[Array], inputs: Array) -> list[Array]:
        activations = [inputs]
        input_scale, apply_in_place, _ = ACTIVATIONS[self.activation]
        for layer in layers[:-1]:
            outputs = np.empty((len(layer) + 1, inputs.shape[1]))
            outputs[-1] = inputs[-1]
            apply_in_place((input_scale * layer).dot(activations[-1], outputs[:-1]))
            activations.append(outputs)
        return activations

    @override
    def get_coefficient_matrix(self, theta: Array, input_count: int = 3) -> Array:
        return self.get_layer_weights(theta)[-1]

    @override
    def compute_features(self, theta: Array, inputs: Array) -> Array:
        return self.compute_activations(self.get_layer_weights(theta), inputs)[-1]

    @override
    @np.errstate(over="ignore")
    def compute_scores(
        self, theta: Array, inputs: FeatureMatrix, batch: slice = FULL_SLICE
    ) -> Array:
        batches = [batch]
        if batch is FULL_SLICE:
            batches = make_batch_slices(inputs.shape[1], self.batch_size) or batches
        scores = [self.forward(theta, inputs, batch_slice).scores for batch_slice in batches]
        return scores[0] if len(scores) == 1 else np.concatenate(scores, axis=-1)

    @override
    def compute_grid_scores(
        self,
        theta: Array,
        coefficients: Array,
        feature_map: FeatureMap,
        extent: Extent,
        grid_size: tuple[int, int],
    ) -> tuple[Array, ...]:
        xs, ys, inputs = compute_grid_features(feature_map, extent, grid_size)
        scores = coefficients @ self.compute_features(theta, inputs)
        return xs, ys, scores.reshape(-1, len(ys), len(xs))

    @override
    def forward(self, theta: Array, inputs: FeatureMatrix, batch: slice) -> ForwardResult:
        layers = self.get_layer_weights(theta)
        activations = self._compute_activations(layers, np.ascontiguousarray(inputs[:, batch]))
        compute_derivative = ACTIVATIONS[self.activation].compute_derivative

        def backward(score_gradients: Array) -> Array:
            deltas = score_gradients.reshape(self.score_count, -1)
            gradients = []
            for layer, layer_inputs in zip(layers[:0:-1], activations[:0:-1], strict=True):
                gradients.append(deltas.dot(layer_inputs.T))
                deltas = layer.T[:-1].dot(deltas)
                deltas *= compute_derivative(layer_inputs[:-1])
            return np.concatenate([deltas.dot(activations[0].T), *reversed(gradients)], axis=None)

        weights = layers[-1][0] if self.score_count == 1 else layers[-1]
        return ForwardResult(lambda: activations[-1], weights.dot(activations[-1]), backward)
