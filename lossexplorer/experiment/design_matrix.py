"""A scene's samples as feature matrices and objectives."""

import math
from collections.abc import Callable
from copy import replace
from functools import partial
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, make_read_only, select_stratified_indices
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.features.base import FeatureMap
from lossexplorer.core.features.feature_map import LinearFeatureMap
from lossexplorer.core.features.lazy_features import FeatureMatrix
from lossexplorer.core.objective.base import BinaryObjective, Objective
from lossexplorer.core.objective.multiclass import MulticlassObjective
from lossexplorer.experiment.scene import Scene

# Larger feature matrices are computed lazily, to save memory or, for stumps, time.
MAX_STORED_ENTRIES = 6_000_000
MAX_STORED_STUMP_ENTRIES = 200_000
MAX_UNAGGREGATED_POINTS = 1000
_INITIALIZATION_SUBSAMPLE_SIZE = 500
_MIN_INITIAL_ROTATION_DEGREES = 100
_INITIAL_ROTATION_RANGE_DEGREES = 20
_INVERSE_GOLDEN_RATIO = 0.618034  # saved scenes depend on this exact value
_INITIALIZATION_RIDGE = 0.01  # per sample
# The runs of a comparison share their large arrays for as long as any run references them.
_shared_array_cache: WeakValueDictionary[object, Any] = WeakValueDictionary()


class DesignMatrix:
    """The training split or the test split of a scene, in training units."""

    def __init__(self, scene: Scene, data: LabeledDataset) -> None:
        model = scene.model
        settings = scene.settings
        if any(
            count and label not in model.classes for label, count in enumerate(data.class_counts)
        ):
            data = data.without_points(~np.isin(data.labels, model.classes))  # they have no score
        self.data = data
        self.points = _build_linear_features(scene, data)[:2]  # (2, n_samples)
        self._feature_map = model.feature_map
        # Each sample's index into `model.classes`.
        self.class_indices: IntArray = data.labels
        if model.classes != tuple(range(len(model.classes))):
            self.class_indices = np.searchsorted(model.classes, data.labels).astype(np.int8)
        weights = scene.compute_class_weights()
        self.total_weight = float(data.class_counts @ weights[: len(data.class_counts)])
        sample_weight = weights / (self.total_weight or 1.0)
        if settings.class_weight:
            sample_weight = sample_weight[data.labels]
        else:  # a broadcast scalar uses no memory per sample
            sample_weight = np.broadcast_to(sample_weight[0], len(data))
        has_single_score = model.score_count == 1
        is_regularized = not scene.loss.is_scale_invariant
        objective_type = BinaryObjective if has_single_score else MulticlassObjective
        self.objective: Objective = objective_type(
            scene.loss,
            _build_features(scene, data),
            self.class_indices * 2 - 1 if has_single_score else self.class_indices,
            sample_weight,
            model.weight_mask.astype(float),
            settings.l2 if is_regularized else 0.0,
            settings.l1 if is_regularized else 0.0,
            scene.scaler.roundoff_error,
            model=model.score_model,
        )

    def aggregate_duplicates(self) -> Objective:
        """Return an equal objective that merges samples with the same features and label."""
        objective = self.objective
        if not self._feature_map.is_piecewise_constant or len(objective) <= MAX_UNAGGREGATED_POINTS:
            return objective
        cell_indices = self._feature_map.compute_cell_indices(self.points)
        class_count = int(self.class_indices.max()) + 1
        groups = cell_indices * class_count + self.class_indices
        sample_weight = np.bincount(groups, objective.sample_weight).astype(float)
        representatives = np.empty(len(sample_weight), np.intp)
        representatives[groups] = np.arange(len(groups))
        nonempty_groups = sample_weight.nonzero()[0]
        return replace(
            objective.select_subset(representatives[nonempty_groups]),
            sample_weight=sample_weight[nonempty_groups],
        )


def build_test_split(scene: Scene) -> DesignMatrix | None:
    if scene.test_data is None or not scene.is_trainable:
        return None
    split = DesignMatrix(scene, scene.test_data)
    row_count = len(split.data)
    if not row_count:
        return None
    # The test loss is a plain mean: class weights and regularization apply only to training.
    sample_weight = np.broadcast_to(1 / row_count, row_count)
    split.objective = replace(split.objective, sample_weight=sample_weight, l2=0.0, l1=0.0)
    split.total_weight = float(row_count)
    return split


def compute_initial_theta(scene: Scene, split: DesignMatrix) -> Array:
    """Return the scene's initial θ, or the seeded default.

    A linear model's default is a hyperplane through the mean, rotated by 100° to 120° from the
    direction of the class mean, so that training starts from a visibly poor fit.
    """
    model = scene.model
    seed = scene.settings.seed
    if scene.initial_theta is not None:
        return scene.initial_theta
    random_theta = model.score_model.initialize_parameters(seed, bias=scene.settings.bias)
    if random_theta is not None:
        return random_theta
    if not scene.is_trainable or not scene.algorithm.supports_warm_start:
        return np.zeros(model.parameter_count)
    indices = select_stratified_indices(len(split.data), _INITIALIZATION_SUBSAMPLE_SIZE)
    points = split.points[:, indices]
    class_indices = split.class_indices[indices]
    center = points.sum(axis=1) / len(indices)
    offsets = points - center[:, None]
    std = math.sqrt((offsets * offsets).sum(axis=1).max() / len(indices)) or 1.0
    # A golden-ratio sequence distributes the seeds evenly, without the cost of creating an RNG.
    extra_degrees = _INITIAL_ROTATION_RANGE_DEGREES * (seed * _INVERSE_GOLDEN_RATIO % 1)
    rotation = math.radians(_MIN_INITIAL_ROTATION_DEGREES + extra_degrees) * (-1) ** seed
    hyperplanes = []
    for class_index in range(model.score_count) if model.score_count > 1 else (1,):
        x, y = (offsets @ (class_indices == class_index)).tolist()
        angle = (math.atan2(y, x) if x or y else class_index) + rotation
        w1 = math.cos(angle) / std
        w2 = math.sin(angle) / std
        hyperplanes.append(
            (w1, w2, -(w1 * center[0] + w2 * center[1]) if scene.settings.bias else 0.0)
        )
    coefficients = model.feature_map.transfer_weights(np.array(hyperplanes), LinearFeatureMap())
    if coefficients is None:  # approximate the hyperplanes' scores by ridge regression
        features = split.objective.features[:, indices]
        scores = np.array(hyperplanes) @ np.vstack([points, np.ones(len(indices))])
        gram = features @ features.T + _INITIALIZATION_RIDGE * len(indices) * np.eye(len(features))
        coefficients = np.linalg.solve(gram, features @ scores.T).T.astype(float)
    if scene.loss.strategy.is_joint:  # only differences matter, and reported rows sum to 0
        coefficients = coefficients - coefficients.mean(axis=0)
    return coefficients.ravel()


def _get_or_create_shared[Shared](key: object, create: Callable[[], Shared]) -> Shared:
    if (value := _shared_array_cache.get(key)) is None:
        _shared_array_cache[key] = value = create()
        if isinstance(value, np.ndarray):
            make_read_only(value)
    return cast(Shared, value)


def _build_features(scene: Scene, data: LabeledDataset) -> FeatureMatrix:
    feature_map = scene.model.feature_map
    linear_features = _build_linear_features(scene, data)
    bias = scene.settings.bias
    if feature_map.is_identity:
        return linear_features
    key: tuple[object, ...] = (data, scene.scaler, feature_map, bias)
    if should_store_features(feature_map, len(data)):
        return _get_or_create_shared(key, partial(feature_map, linear_features[:2], bias))
    return _get_or_create_shared(
        key, partial(feature_map.make_lazy_features, linear_features[:2], bias=bias)
    )


def should_store_features(feature_map: FeatureMap, sample_count: int) -> bool:
    """Return whether the feature matrix is small enough to store, rather than compute lazily."""
    limit = MAX_STORED_STUMP_ENTRIES if feature_map.has_fast_lazy_products else MAX_STORED_ENTRIES
    return sample_count * feature_map.output_dimension <= limit


def _build_linear_features(scene: Scene, data: LabeledDataset) -> Array:
    """Return (x₁, x₂, bias) rows, written in place because copying 10⁶ samples is slow."""

    def build_features() -> Array:
        features = np.empty((3, len(data)))
        scene.scaler.transform_transposed(data.points, features[:2])
        features[2] = scene.settings.bias
        return features

    return _get_or_create_shared((data, scene.scaler, scene.settings.bias), build_features)
