"""Generators for the built-in data sets, each of which illustrates one property of losses."""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass, field
from functools import lru_cache, partial
from string import ascii_uppercase

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.distributions import (
    BetaComponent,
    DataDistribution,
    GaussianComponent,
)
from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS, LabeledDataset
from lossexplorer.core.errors import InputError

MIN_SAMPLE_COUNT = 4
MAX_LABEL_NOISE = 0.5

# A type alias is evaluated lazily, so this does not import numpy.random.
type SamplingFunction = Callable[[int, float, np.random.Generator], tuple[Array, Array]]

# The rows are the unit normal and the unit tangent of the line x₁ + x₂ = 0.
_DIAGONAL_BASIS = np.array([[1.0, 1.0], [-1.0, 1.0]]) / np.sqrt(2)


@dataclass(frozen=True)
class DatasetGenerator:
    """A sampling function, with its default sample count and noise level."""

    name: str
    title: str
    description: str
    # Returns points, shape (n_samples, 2), and their signs, or class indices if `class_count` > 2.
    sampling_function: SamplingFunction = field(repr=False)
    # Maps a noise level to the generating distribution.
    distribution_factory: Callable[[float], DataDistribution] | None = field(
        default=None, repr=False
    )
    default_sample_count: int = 60
    default_noise: float = 0.5
    class_count: int = 2

    def generate_dataset(
        self, sample_count: int | None = None, noise: float | None = None, seed: int = 0
    ) -> LabeledDataset:
        """Sample a data set. For a fixed seed and count, `noise` displaces the same points."""
        sample_count = self.default_sample_count if sample_count is None else sample_count
        noise = self.default_noise if noise is None else noise
        validate_sampling_parameters(sample_count, noise, seed)
        points, targets = self.sampling_function(sample_count, noise, np.random.default_rng(seed))
        if self.class_count > 2:
            return LabeledDataset(
                points, targets.astype(np.int8), tuple(ascii_uppercase[: self.class_count])
            )
        return LabeledDataset(points, (targets > 0).astype(np.int8))


@lru_cache(maxsize=4)  # each distribution caches its quadrature nodes
def get_distribution(name: str, noise: float, label_noise: float = 0.0) -> DataDistribution | None:
    factory = DATASET_GENERATORS[name].distribution_factory
    return replace(factory(noise), label_noise=label_noise) if factory else None


def validate_sampling_parameters(
    sample_count: int, noise: float, seed: int, label_noise: float = 0.0
) -> None:
    if not MIN_SAMPLE_COUNT <= sample_count <= MAX_POINTS:
        raise InputError(
            f"The sample size must be from {MIN_SAMPLE_COUNT} to {MAX_POINTS:,} points, "
            f"got {sample_count:,}."
        )
    if not 0 <= noise <= 1:
        raise InputError(f"Noise must be from 0 to 1, got {noise:g}.")
    if not 0 <= label_noise <= MAX_LABEL_NOISE:
        raise InputError(f"Label noise must be from 0 to {MAX_LABEL_NOISE}, got {label_noise:g}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, got {seed}.")


def _make_alternating_signs(sample_count: int) -> Array:
    return np.where(np.arange(sample_count) % 2, -1.0, 1.0)


def _sample_stratified_uniform(sample_count: int, rng: np.random.Generator) -> Array:
    """Return one uniform sample from each of `sample_count` equal strata of [0, 1).

    Stratification makes the shape of a distribution visible in a small sample.
    """
    return (np.arange(sample_count) + rng.random(sample_count)) / sample_count


def _sample_separated_points(
    signs: Array, min_distance: float, depth: float, rng: np.random.Generator
) -> Array:
    """Return points at least `min_distance` from the x₂ axis, on the side given by `signs`."""
    x_coordinates = signs * (min_distance + depth * rng.beta(1.5, 3.0, len(signs)))
    y_coordinates = 6.0 * (rng.beta(2.5, 2.5, len(signs)) - 0.5)
    return np.column_stack([x_coordinates, y_coordinates])


def _make_separated_component(
    sign: int, mixture_weight: float, min_distance: float, depth: float
) -> BetaComponent:
    origin = np.array([sign * min_distance, -3.0])
    edge_vectors = np.diag([sign * depth, 6.0])
    return BetaComponent(
        int(sign > 0), mixture_weight, origin, edge_vectors, ((1.5, 3.0), (2.5, 2.5))
    )


def _sample_overlap(
    sample_count: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    signs = _make_alternating_signs(sample_count)
    points = np.outer(signs, [1.2, 0.9]) + (0.5 + noise) * rng.standard_normal((sample_count, 2))
    # A pair from each class lies on opposite sides of the origin, so that no sample is linearly
    # separable.
    points[2:4] = -0.4 * points[:2]
    return points, signs


def _make_overlap_distribution(noise: float) -> DataDistribution:
    return DataDistribution(
        (
            GaussianComponent(0, 0.5, (-1.2, -0.9), 0.5 + noise),
            GaussianComponent(1, 0.5, (1.2, 0.9), 0.5 + noise),
        )
    )


def _sample_separable(
    sample_count: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    signs = _make_alternating_signs(sample_count)
    points = _sample_separated_points(signs, 0.9 - 0.8 * noise, 2.0 + noise, rng)
    return points @ _DIAGONAL_BASIS, signs


def _make_separable_distribution(noise: float) -> DataDistribution:
    axis_aligned = (
        _make_separated_component(sign, 0.5, 0.9 - 0.8 * noise, 2.0 + noise) for sign in (-1, 1)
    )
    rotated = (
        component._replace(
            origin=component.origin @ _DIAGONAL_BASIS,
            edge_vectors=component.edge_vectors @ _DIAGONAL_BASIS,
        )
        for component in axis_aligned
    )
    return DataDistribution(beta_components=tuple(rotated), separating_hyperplane=(1.0, 1.0, 0.0))


def _sample_outlier(
    sample_count: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    points, signs = _sample_separable(sample_count - 1, noise, rng)
    # The outlier lies on the ray from a −1 point through a +1 point, so that no line classifies all
    # three correctly.
    target_position = np.array([3.6, 2.2])
    positive_points = points[signs > 0][:32]
    negative_points = points[signs < 0][:32]
    rays = positive_points[:, None] - negative_points
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    lengths = np.maximum(np.sum((target_position - positive_points[:, None]) * rays, axis=2), 1.5)
    candidates = (positive_points[:, None] + lengths[..., None] * rays).reshape(-1, 2)
    outlier = candidates[np.argmin(np.linalg.norm(candidates - target_position, axis=1))]
    return np.vstack([points, outlier]), np.append(signs, -1.0)


def _sample_far(sample_count: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
    signs = _make_alternating_signs(sample_count)
    centered_points = _sample_separated_points(signs, 0.4 - 0.3 * noise, 1.2 + 0.6 * noise, rng)
    points = centered_points - [2.2, 0.0]
    far_mask = np.arange(sample_count) % 6 == 2
    offsets = 2.0 * rng.beta(3.0, 3.0, (np.count_nonzero(far_mask), 2)) - 1.0
    points[far_mask] = (0.6 + 0.6 * noise) * offsets + [3.2, -2.2]
    return points, signs


def _make_far_distribution(noise: float) -> DataDistribution:
    min_distance = 0.4 - 0.3 * noise
    depth = 1.2 + 0.6 * noise
    half_extent = 0.6 + 0.6 * noise
    near_components = (
        _make_separated_component(-1, 1 / 2, min_distance, depth),
        _make_separated_component(1, 1 / 3, min_distance, depth),
    )
    far_component = BetaComponent(
        1, 1 / 6, np.array([3.2, -2.2]) - half_extent, 2 * half_extent * np.eye(2), ((3, 3), (3, 3))
    )
    components = (
        *(
            component._replace(origin=component.origin - [2.2, 0.0])
            for component in near_components
        ),
        far_component,
    )
    return DataDistribution(beta_components=components, separating_hyperplane=(1.0, 0.0, 2.2))


def _sample_imbalanced(
    sample_count: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    signs = np.where(np.arange(sample_count) % 10, -1.0, 1.0)
    offsets = (0.5 + noise) * rng.standard_normal((sample_count, 2))
    return np.outer(signs, [0.95, 0.7]) + offsets + [0.3, 0.2], signs


def _make_imbalanced_distribution(noise: float) -> DataDistribution:
    standard_deviation = 0.5 + noise
    return DataDistribution(
        (
            GaussianComponent(0, 0.9, (-0.65, -0.5), standard_deviation),
            GaussianComponent(1, 0.1, (1.25, 0.9), standard_deviation),
        )
    )


def _sample_xor(sample_count: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
    corners = np.array([[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]])
    offsets = (0.2 + noise) * rng.standard_normal((sample_count, 2))
    return 1.8 * corners[np.arange(sample_count) % 4] + offsets, _make_alternating_signs(
        sample_count
    )


def _make_xor_distribution(noise: float) -> DataDistribution:
    corners = [(x, y) for x in (-1.8, 1.8) for y in (-1.8, 1.8)]
    return DataDistribution(
        tuple(GaussianComponent(int(x == y), 0.25, (x, y), 0.2 + noise) for x, y in corners)
    )


def _sample_moons(sample_count: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
    signs = _make_alternating_signs(sample_count)
    angles = np.pi * _sample_stratified_uniform(sample_count, rng)
    arc = 2.2 * np.column_stack([np.cos(angles) - 0.5, np.sin(angles) - 0.25])
    return signs[:, None] * arc + 0.7 * noise * rng.standard_normal((sample_count, 2)), signs


def _make_moons_distribution(noise: float) -> DataDistribution:
    lower = GaussianComponent(0, 0.5, (1.1, 0.55), 0.7 * noise, -2.2, np.pi)
    return DataDistribution(
        (lower, GaussianComponent(1, 0.5, (-1.1, -0.55), 0.7 * noise, 2.2, np.pi))
    )


def _sample_spiral(
    sample_count: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    signs = _make_alternating_signs(sample_count)
    arc_positions = _sample_stratified_uniform(sample_count, rng) ** 0.7
    angles = 2.8 * np.pi * arc_positions
    radii = 0.35 + 3.2 * arc_positions
    arm = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return signs[:, None] * arm + 0.7 * noise * rng.standard_normal((sample_count, 2)), signs


def _make_spiral_distribution(noise: float) -> DataDistribution:
    arm = GaussianComponent(1, 0.5, (0.0, 0.0), 0.7 * noise, 0.35, 2.8 * np.pi, 3.2, 0.7)
    return DataDistribution(
        (arm._replace(class_index=0, arc_radius=-0.35, radius_growth=-3.2), arm)
    )


def _sample_rings(sample_count: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
    signs = _make_alternating_signs(sample_count)
    angles = 2 * np.pi * _sample_stratified_uniform(sample_count, rng)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = np.where(signs > 0, 1.2, 3.0)
    return radii[:, None] * circle + 0.7 * noise * rng.standard_normal((sample_count, 2)), signs


def _make_rings_distribution(noise: float) -> DataDistribution:
    outer = GaussianComponent(0, 0.5, (0.0, 0.0), 0.7 * noise, 3.0, 2 * np.pi)
    return DataDistribution((outer, outer._replace(class_index=1, arc_radius=1.2)))


def _compute_blob_centers(class_count: int, labels: Array) -> Array:
    angles = 2 * np.pi * labels / class_count + 0.4
    return np.asarray(
        (0.35 + 0.3 * class_count) * np.column_stack([np.sin(angles), np.cos(angles)])
    )


def _sample_blobs(
    class_count: int, sample_count: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    labels = np.arange(sample_count, dtype=float) % class_count
    centers = _compute_blob_centers(class_count, labels)
    return centers + (0.3 + noise) * rng.standard_normal((sample_count, 2)), labels


def _make_blobs_distribution(class_count: int, noise: float) -> DataDistribution:
    centers = enumerate(
        _compute_blob_centers(class_count, np.arange(class_count, dtype=float)).tolist()
    )
    return DataDistribution(
        tuple(
            GaussianComponent(label, 1 / class_count, (x, y), 0.3 + noise)
            for label, (x, y) in centers
        )
    )


def _sample_empty(sample_count: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
    return np.empty((0, 2)), np.empty(0)


DATASET_GENERATORS: dict[str, DatasetGenerator] = {
    dataset.name: dataset
    for dataset in (
        DatasetGenerator(
            "overlap",
            "Overlapping clouds",
            "The classes overlap, so every linear boundary misclassifies some points.",
            _sample_overlap,
            _make_overlap_distribution,
        ),
        DatasetGenerator(
            "separable",
            "Separable",
            "Many linear boundaries separate the classes. The losses differ on which to pick.",
            _sample_separable,
            _make_separable_distribution,
        ),
        DatasetGenerator(
            "outlier",
            "Mislabeled outlier",
            "The classes are linearly separable, except for one distant, mislabeled point.",
            _sample_outlier,
            _make_separable_distribution,
        ),
        DatasetGenerator(
            "far",
            "Far but correct",
            "The classes are linearly separable, yet the square loss penalizes the far group.",
            _sample_far,
            _make_far_distribution,
        ),
        DatasetGenerator(
            "imbalanced",
            "Imbalanced",
            "One class is rare, so always predicting the other has high accuracy.",
            _sample_imbalanced,
            _make_imbalanced_distribution,
            default_sample_count=100,
            default_noise=0.7,
        ),
        DatasetGenerator(
            "xor",
            "XOR",
            "Opposite quadrants share a class, which a linear boundary cannot fit.",
            _sample_xor,
            _make_xor_distribution,
            default_noise=0.4,
        ),
        DatasetGenerator(
            "moons",
            "Moons",
            "Two interlocking arcs: a linear boundary fits most points, but not the curve.",
            _sample_moons,
            _make_moons_distribution,
            default_noise=0.25,
        ),
        DatasetGenerator(
            "rings",
            "Rings",
            "One class surrounds the other, so no linear boundary separates them.",
            _sample_rings,
            _make_rings_distribution,
            default_noise=0.25,
        ),
        DatasetGenerator(
            "spiral",
            "Spiral",
            "Two arms wind around each other. Try a network, under Features.",
            _sample_spiral,
            _make_spiral_distribution,
            default_sample_count=200,
            default_noise=0.15,
        ),
        DatasetGenerator(
            "three",
            "Three classes",
            "Three clusters overlap more as the noise grows.",
            partial(_sample_blobs, 3),
            partial(_make_blobs_distribution, 3),
            default_sample_count=75,
            default_noise=0.7,
            class_count=3,
        ),
        DatasetGenerator(
            "five",
            "Five classes",
            "Five clusters in a ring overlap more as the noise grows.",
            partial(_sample_blobs, 5),
            partial(_make_blobs_distribution, 5),
            default_sample_count=100,
            class_count=5,
        ),
        DatasetGenerator(
            "empty", "Empty canvas", "It starts with no points: add your own.", _sample_empty
        ),
    )
}
