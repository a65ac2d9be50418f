"""Minimizes a hinge loss on many samples by aggregating those that are far from the kink.

By Jensen's inequality, the loss of a mean is at most the mean loss, with equality on one linear
piece. The aggregated J is therefore a lower bound, and its minimizer is exact once both values
agree. Compare aggregate and iterative disaggregate (Park and Klabjan, 2016).
"""

from copy import replace

import numpy as np

from lossexplorer.core.arrays import LARGE_BATCH_SIZE, Array, BoolArray, make_batch_slices
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.solvers.newton import (
    NewtonResult,
    approximate_minimizer,
    minimize_with_newton,
)

# Aggregation saves no time at or below this sample count.
MAX_UNAGGREGATED_SAMPLES = 1000
INITIAL_COUNT_FACTOR = 9  # unaggregated samples per √n_samples, without a warm start
WARM_START_SAMPLE_FACTOR = 6000  # a warm start is used below this × n_parameters² samples

WARM_START_TOLERANCE = 2e-3  # relative to |J|
MIN_INITIAL_SMOOTHING_WIDTH = 4e-4  # in margin units
AGGREGATION_GAP_TOLERANCE = 1e-10  # on J minus the aggregated J
MAX_CANDIDATE_VALUE_RATIO = 1.5  # a candidate with a higher relative J is discarded
QUANTILE_SUBSAMPLE_SIZE = 2000  # samples used to estimate the distance threshold


def is_hinge_like(objective: Objective) -> bool:
    loss = objective.loss
    return loss.is_piecewise_linear and loss.is_convex and len(loss.kinks) == 1


def minimize_hinge(objective: Objective, theta: Array, stop_value: float) -> NewtonResult:
    """Minimize J from `theta`, doubling the unaggregated sample count until the bound is tight."""
    unaggregated_count = int(INITIAL_COUNT_FACTOR * len(objective) ** 0.5)
    if theta.any() and len(objective) < WARM_START_SAMPLE_FACTOR * objective.parameter_count**2:
        # A better initial θ costs a pass, but allows more samples to be aggregated.
        theta = approximate_minimizer(
            objective, theta, stop_value, tolerance=WARM_START_TOLERANCE
        ).theta
        unaggregated_count = int(objective.parameter_count * len(objective) ** 0.5)
    previous_thetas: list[Array] = []
    while (
        len(objective) > MAX_UNAGGREGATED_SAMPLES
        and unaggregated_count < len(objective) // 2
        and theta.any()
    ):
        aggregated, kink_distance = _aggregate_samples(
            objective, theta, unaggregated_count, previous_thetas
        )
        candidate = minimize_with_newton(
            aggregated,
            theta,
            stop_value,
            max_smoothing_width=max(kink_distance, MIN_INITIAL_SMOOTHING_WIDTH),
        ).theta
        value = objective.compute_value(candidate)
        if (
            value < stop_value
            or value - aggregated.compute_value(candidate) < AGGREGATION_GAP_TOLERANCE
        ):
            return NewtonResult(candidate, value, relaxed_objective=aggregated)
        previous_value = objective.compute_value(theta)
        # A much worse θ would prevent nearly all samples from being aggregated.
        if value < MAX_CANDIDATE_VALUE_RATIO * previous_value:
            previous_thetas.append(theta if value < previous_value else candidate)
        theta = candidate if value < previous_value else theta
        unaggregated_count = 2 * unaggregated_count
    return minimize_with_newton(objective, 0 * theta, stop_value)


def _aggregate_samples(
    objective: Objective, theta: Array, unaggregated_count: int, previous_thetas: list[Array]
) -> tuple[Objective, float]:
    """Return the aggregated objective, and the retained samples' distance from the kink.

    About `unaggregated_count` samples are retained, and the rest are replaced by group means. A
    sample is also retained if any of `previous_thetas` puts it on another linear piece.
    """
    subsample = slice(None, None, len(objective) // QUANTILE_SUBSAMPLE_SIZE | 1)
    distances = np.abs(_compute_kink_offsets(objective, theta, subsample)).min(axis=0)
    rank = unaggregated_count * len(distances) // len(objective)
    kink_distance = float(np.partition(distances, rank)[rank])
    near_index_batches = []
    group_sums = np.zeros((1, 1))
    for batch in make_batch_slices(len(objective), LARGE_BATCH_SIZE // objective.score_count):
        offsets = _compute_kink_offsets(objective, theta, batch)
        far_mask = np.abs(offsets).min(axis=0) > kink_distance
        for previous_theta in previous_thetas:
            previous_offsets = _compute_kink_offsets(objective, previous_theta, batch)
            far_mask &= ((previous_offsets < 0) == (offsets < 0)).all(axis=0)
        near_index_batches.append(batch.start + np.flatnonzero(~far_mask))
        group_sums = group_sums + _compute_group_sums(
            objective, batch, offsets < 0, objective.sample_weight[batch] * far_mask
        )
    near_indices = np.concatenate(near_index_batches)
    nonempty_groups = np.flatnonzero(group_sums[0])
    weights = group_sums[0, nonempty_groups]
    group_means = group_sums[1:, nonempty_groups] / group_sums[0, nonempty_groups]
    score_count = objective.score_count
    return replace(
        objective,
        features=np.hstack([objective.features.take(near_indices, axis=1), group_means]),
        targets=np.append(
            objective.targets[near_indices], nonempty_groups % score_count + (score_count == 1)
        ),
        sample_weight=np.append(objective.sample_weight[near_indices], weights),
    ), kink_distance


def _compute_kink_offsets(objective: Objective, theta: Array, batch: slice) -> Array:
    """Return offsets from the kink, shape (n_other_classes, batch_size).

    Their signs identify a sample's linear piece, and their magnitudes give the distance to the next
    piece.
    """
    ((kink, _),) = objective.loss.kinks
    offsets = (
        objective.compute_pairwise_margins(theta, batch).reshape(
            max(objective.score_count - 1, 1), -1
        )
        - kink
    )
    if not objective.loss.strategy.uses_hard_maximum:
        return offsets
    # Only the smallest margin contributes to the loss, so it is compared with the second smallest,
    # and the others with it.
    smallest, second_smallest = np.sort(np.vstack([offsets, 0 * offsets[0]]), axis=0)[:2]
    return np.asarray(offsets - np.where(offsets == smallest, second_smallest, smallest))


def _compute_group_sums(
    objective: Objective, batch: slice, below_kink_mask: BoolArray, weights: Array
) -> Array:
    """Return the total weight (row 0) and the weighted feature sums of each group.

    A group is one linear piece and one class. The shape is (1 + n_features, n_groups).
    """
    features = objective.features[:, batch]
    targets = objective.targets[batch]
    score_count = objective.score_count
    # A sample (x, −1) has the same margin as (−x, +1).
    if score_count == 1:
        piece_weights = np.vstack([below_kink_mask, ~below_kink_mask]) * weights
        signed_weights = piece_weights * targets
        feature_sums = np.vecdot(features[:, None], signed_weights)
        return np.vstack([piece_weights.sum(axis=1), feature_sums])
    piece_indices = (below_kink_mask << np.arange(len(below_kink_mask))[:, None]).sum(axis=0)
    groups = piece_indices * score_count + targets.astype(int)
    rows = (weights, *(features * weights))
    return np.array([np.bincount(groups, row, score_count << len(below_kink_mask)) for row in rows])
