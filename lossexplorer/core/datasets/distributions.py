"""The generating distributions of the built-in data sets: P(y | x) and expected error rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, make_batch_slices

# The approximate total over all mixture components.
QUADRATURE_NODE_COUNT = 60_000
ARC_SEGMENT_COUNT = 96
# An arc without noise has no density, so its standard deviation is raised to this value.
MIN_STANDARD_DEVIATION = 1e-3

FloatPair = tuple[float, float]

DENSITY_BATCH_SIZE = 1024  # points in each evaluation of a component's density


class GaussianComponent(NamedTuple):
    """An isotropic Gaussian whose center is distributed on an arc, or fixed if the radius is 0."""

    class_index: int
    mixture_weight: float
    center: FloatPair
    standard_deviation: float
    arc_radius: float = 0.0
    # In radians, counterclockwise from the positive x₁ axis.
    arc_angle: float = 0.0
    # The increase in radius along the arc, which makes it a spiral.
    radius_growth: float = 0.0
    # The exponent applied to the arc position, which concentrates centers toward one end.
    arc_exponent: float = 1.0

    def transform_uniform_samples(self, uniform_samples: Array) -> Array:
        """Map uniform samples, shape (3, n_samples), to points, shape (2, n_samples).

        The Gaussian noise uses the transform of Box and Muller (1958).
        """
        radii = self.standard_deviation * np.sqrt(-2 * np.log1p(-uniform_samples[0]))
        return np.asarray(
            self._compute_arc_centers(uniform_samples[2])
            + radii * _compute_unit_vectors(2 * np.pi * uniform_samples[1])
        )

    def compute_log_density(self, points: Array) -> Array:
        """Return the log density at `points`, shape (2, n_samples), by the midpoint rule."""
        if not self.arc_radius:
            segment_count = 1
        elif self.radius_growth:
            segment_count = ARC_SEGMENT_COUNT * 3
        else:
            segment_count = ARC_SEGMENT_COUNT
        centers = self._compute_arc_centers((np.arange(segment_count) + 0.5) / segment_count)
        variance = max(self.standard_deviation, MIN_STANDARD_DEVIATION) ** 2
        exponents = (centers.T @ points - (centers**2).sum(axis=0)[:, None] / 2) / variance
        max_exponent = exponents.max(axis=0)
        mean_exponential = np.exp((exponents - max_exponent).clip(-50)).mean(axis=0)
        log_scale = max_exponent - (points**2).sum(axis=0) / (2 * variance)
        return np.asarray(log_scale + np.log(mean_exponential / (2 * np.pi * variance)))

    def _compute_arc_centers(self, positions: Array) -> Array:
        positions = positions**self.arc_exponent
        offsets = (self.arc_radius + self.radius_growth * positions) * _compute_unit_vectors(
            self.arc_angle * positions
        )
        return np.asarray(np.array(self.center)[:, None] + offsets)


class BetaComponent(NamedTuple):
    """A rectangle with an independent beta distribution along each edge."""

    class_index: int
    mixture_weight: float
    origin: Array
    # Shape (2, 2), with one edge in each row.
    edge_vectors: Array
    shape_parameters: tuple[FloatPair, FloatPair]

    def transform_uniform_samples(self, uniform_samples: Array) -> Array:
        positions = np.array(
            [*map(_compute_beta_quantiles, self.shape_parameters, uniform_samples, strict=False)]
        )
        return np.asarray(self.origin[:, None] + self.edge_vectors.T @ positions)


@dataclass(frozen=True, eq=False)
class DataDistribution:
    """A mixture distribution over points and labels.

    `points` has shape (2, n_samples). Scores and probabilities have shape (n_classes, n_samples).
    """

    gaussian_components: tuple[GaussianComponent, ...] = ()
    beta_components: tuple[BetaComponent, ...] = ()
    # Beta components leave an empty band between two classes. This (w₁, w₂, b) is its center line.
    separating_hyperplane: tuple[float, float, float] | None = None
    label_noise: float = 0.0

    def compute_class_scores(self, points: Array) -> Array:
        """Return scores that are highest for the most probable class.

        For Gaussian components, a score is the log of mixture weight times density.
        """
        if self.separating_hyperplane:
            return np.outer(
                [-1, 1], self.separating_hyperplane[:2] @ points + self.separating_hyperplane[2]
            )
        scores = np.full(
            (
                1 + max(component.class_index for component in self.gaussian_components),
                points.shape[1],
            ),
            -np.inf,
        )
        for batch in make_batch_slices(points.shape[1], DENSITY_BATCH_SIZE):
            for component in self.gaussian_components:
                class_scores = scores[component.class_index, batch]
                np.logaddexp(
                    class_scores,
                    np.log(component.mixture_weight)
                    + component.compute_log_density(points[:, batch]),
                    class_scores,
                )
        return scores

    def compute_probabilities(self, points: Array) -> Array:
        """Return P(y | x) at `points`, including label noise."""
        scores = self.compute_class_scores(points)
        scores -= scores.max(axis=0)
        noiseless_probabilities = (
            1.0 * (scores == 0) if self.separating_hyperplane else np.exp(scores)
        )
        noiseless_probabilities /= noiseless_probabilities.sum(axis=0)
        flip_probability = self.label_noise
        return np.asarray(
            (1 - flip_probability) * noiseless_probabilities
            + flip_probability * (1 - noiseless_probabilities) / (len(noiseless_probabilities) - 1)
        )

    @cached_property
    def quadrature_nodes(self) -> Array:
        """Equally weighted quasi-Monte Carlo nodes, shape (2, n_nodes)."""
        components: tuple[GaussianComponent | BetaComponent, ...] = (
            *self.gaussian_components,
            *self.beta_components,
        )
        return np.hstack(
            [
                component.transform_uniform_samples(
                    _make_low_discrepancy_points(
                        round(QUADRATURE_NODE_COUNT * component.mixture_weight)
                    )
                )
                for component in components
            ]
        )

    @cached_property
    def bayes_error(self) -> float:
        """The minimum expected error rate of any classifier."""
        return self.compute_error_rate(self._node_probabilities.argmax(axis=0))

    def compute_error_rate(self, predicted_labels: IntArray) -> float:
        """Return the expected error rate, given a predicted label for each quadrature node."""
        return float(
            1 - self._node_probabilities[predicted_labels, np.arange(len(predicted_labels))].mean()
        )

    @cached_property
    def _node_probabilities(self) -> Array:
        return self.compute_probabilities(self.quadrature_nodes)


def _make_low_discrepancy_points(point_count: int) -> Array:
    """Return a Kronecker lattice in the unit cube, shape (3, point_count).

    The irrational strides prevent alignment and clustering of the points.
    """
    strides = (1 / point_count, (5**0.5 - 1) / 2, 2**0.5 - 1)
    return np.asarray(np.outer(strides, np.arange(point_count) + 0.5) % 1)


def _compute_unit_vectors(angles: Array) -> Array:
    return np.array([np.cos(angles), np.sin(angles)])


def _compute_beta_quantiles(shape_parameters: FloatPair, probabilities: Array) -> Array:
    """Return beta quantiles, by interpolating a numerically integrated distribution function."""
    edges = np.linspace(0, 1, 2001)
    midpoints = (edges[1:] + edges[:-1]) / 2
    cumulative_density = np.append(
        0,
        np.cumsum(
            midpoints ** (shape_parameters[0] - 1) * (1 - midpoints) ** (shape_parameters[1] - 1)
        ),
    )
    return np.asarray(np.interp(probabilities, cumulative_density / cumulative_density[-1], edges))
