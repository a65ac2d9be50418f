"""Linear separability tests and the hard-margin SVM (Boser, Guyon and Vapnik, 1992)."""

from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, select_subsample_indices
from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.conditioning import MACHINE_EPSILON
from lossexplorer.core.objective.base import Objective

# The bias is unpenalized. Scaling its axis by this factor leaves it 1e-6 of a weight's penalty.
BIAS_SCALE = 1e3
MIN_FEASIBLE_MARGIN = 1 - 1e-9
MARGIN_WIDTH_TOLERANCE = 1e-4  # relative to the maximum margin
WORKING_SET_SIZE = 2000

MIN_AXIS_SCALE = 1e-4  # limits the condition number of the basis
BIAS_RESIDUAL_TOLERANCE = 1e-9  # on the dual constraint that the biases cancel
RANK_TOLERANCE = 1e-10  # relative to the largest singular value
MARGIN_CHANGE_TOLERANCE = 1e-10  # relative to the magnitudes of the margin's terms
VIOLATED_MARGIN_THRESHOLD = 0.5  # a smaller margin violates margin ≥ 1 by more than round-off
INDEPENDENCE_TOLERANCE = 1e-22  # on a row's squared residual, relative to its squared norm
DUAL_DIRECTION_TOLERANCE = 1e-12  # smaller entries of the dual direction are treated as 0


class _MinNormResult(NamedTuple):
    theta: Array | None
    # If infeasible, these index margins of which a positive combination is 0 for every θ.
    support_indices: IntArray
    # If feasible, the dual variables of the support vectors, shape (n_support,).
    duals: Array = np.empty(0)


def fit_hard_margin_svm(objective: Objective) -> tuple[Array | None, bool]:
    """Return the θ of minimum ‖w‖ with all margins ≥ 1, and whether it is certified optimal.

    θ is None if no separating hyperplane is found.
    """
    feasible_theta = _solve_min_norm_qp(objective, np.eye(objective.parameter_count)).theta
    if feasible_theta is None:
        return None, False
    weight_mask = objective.penalty_scale > 0
    axis_scales = np.full(objective.parameter_count, BIAS_SCALE)
    penalty_scales = objective.penalty_scale[weight_mask]
    axis_scales[weight_mask] = np.maximum(
        penalty_scales.min(initial=np.inf) / penalty_scales, MIN_AXIS_SCALE
    )
    result = _solve_min_norm_qp(objective, np.diag(axis_scales))
    theta = feasible_theta if result.theta is None else result.theta
    theta = theta / float(objective.compute_pairwise_margins(theta).min())
    return theta, result.theta is not None and _is_certified_max_margin(objective, theta, result)


def _is_certified_max_margin(objective: Objective, theta: Array, result: _MinNormResult) -> bool:
    """Return whether weak duality proves that `theta` has the maximum margin.

    A convex combination of margins in which the biases cancel equals v·w for some v, so the
    geometric margin is at most ‖v‖.
    """
    rows = objective.compute_margin_rows(result.support_indices)
    weight_mask = objective.penalty_scale > 0
    bias_rows = rows[:, ~weight_mask].T
    penalty_scales = objective.penalty_scale[weight_mask]
    duals = np.maximum(result.duals - np.linalg.lstsq(bias_rows, bias_rows @ result.duals)[0], 0)
    mean_row = duals @ rows / duals.sum()
    mean_abs_row = duals @ np.abs(rows) / duals.sum()
    if (np.abs(mean_row[~weight_mask]) > BIAS_RESIDUAL_TOLERANCE).any():
        return False
    margin_upper_bound = np.linalg.norm(
        (np.abs(mean_row) + MACHINE_EPSILON * mean_abs_row)[weight_mask] / penalty_scales
    )
    return bool(
        margin_upper_bound * np.linalg.norm(objective.penalty_scale * theta)
        <= 1 + MARGIN_WIDTH_TOLERANCE
    )


def compute_certified_min_margin(objective: Objective, theta: Array) -> float:
    """Return the minimum of margin minus round-off bound. A positive value proves separation."""
    margins = objective.compute_pairwise_margins(theta).reshape(-1, len(objective))
    return float((margins - objective.compute_margin_error_bound(theta)).min())


def has_recession_direction(objective: Objective, basis: Array) -> bool | None:
    """Return whether a direction in the span of `basis` increases a margin and decreases none.

    This is quasi-complete separation (Albert and Anderson, 1984): θ can diverge along the
    direction. `basis` has shape (n_parameters, n_directions). None means that the candidate
    direction failed verification on all samples.
    """
    while basis.size:
        coefficients = np.random.default_rng(0).normal(size=basis.shape[1:])
        probe_signs = _compute_margin_change_signs(objective, basis @ coefficients)
        if not probe_signs.any():
            break
        result = _solve_min_norm_qp(objective, basis, np.flatnonzero(probe_signs == 0))
        if result.theta is not None:
            signs = _compute_margin_change_signs(objective, result.theta)
            return True if signs.min() >= 0 and signs.max() > 0 else None
        # No conflicting margin can increase unless another decreases, so restrict the basis to
        # their null space.
        _, singular_values, right_vectors = np.linalg.svd(
            objective.compute_margin_rows(result.support_indices) @ basis
        )
        basis = (
            basis
            @ right_vectors[
                max(
                    1, int(np.count_nonzero(singular_values > RANK_TOLERANCE * singular_values[0]))
                ) :
            ].T
        )
    return False


def _compute_margin_change_signs(objective: Objective, direction: Array) -> Array:
    """Return the sign of each margin's change along `direction`, or 0 if it is round-off."""
    margins = objective.compute_pairwise_margins(direction)
    feature_scales = np.tile(np.abs(objective.feature_subsample).max(axis=1), objective.score_count)
    return np.where(
        np.abs(margins) > MARGIN_CHANGE_TOLERANCE * feature_scales @ np.abs(direction),
        np.sign(margins),
        0.0,
    )


class _ViolatedConstraintFinder:
    """Finds a margin below 1. A cached working set is searched first, as a full pass is slow."""

    def __init__(self, objective: Objective, excluded_indices: IntArray | None) -> None:
        self._objective = objective
        self._excluded_indices = excluded_indices
        self._working_set_indices = np.empty(0, int)
        self._working_set_rows = np.empty((0, objective.parameter_count))

    def __call__(self, theta: Array, support_indices: IntArray) -> tuple[int, float]:
        if (margins := self._working_set_rows @ theta).min(initial=1) < VIOLATED_MARGIN_THRESHOLD:
            min_index = margins.argmin()
            if self._working_set_indices[min_index] not in support_indices:
                return int(self._working_set_indices[min_index]), float(margins[min_index])
        margins = self._objective.compute_pairwise_margins(theta)
        if self._excluded_indices is not None:
            margins[self._excluded_indices] = np.inf
        if len(margins) > 20 * WORKING_SET_SIZE:
            new_indices = np.append(
                select_subsample_indices(len(margins), WORKING_SET_SIZE),
                margins.argpartition(WORKING_SET_SIZE)[:WORKING_SET_SIZE],
            )
            self._working_set_indices = np.union1d(
                self._working_set_indices, new_indices[np.isfinite(margins[new_indices])]
            )
            self._working_set_rows = self._objective.compute_margin_rows(self._working_set_indices)
        return int(margins.argmin()), float(margins.min())


def _solve_min_norm_qp(
    objective: Objective, basis: Array, excluded_indices: IntArray | None = None
) -> _MinNormResult:
    """Minimize ‖u‖ such that θ = `basis` @ u has all margins ≥ 1, except `excluded_indices`.

    This is the dual active-set method of Goldfarb and Idnani (1983): add the most violated
    constraint, and drop any whose dual variable reaches 0. `basis` has shape
    (n_parameters, n_directions).
    """
    coordinates: Array = np.zeros(basis.shape[1])
    support_indices = np.empty(0, int)
    duals = np.empty(0)
    find_violated_constraint = _ViolatedConstraintFinder(objective, excluded_indices)
    for _ in range(300 + 90 * len(coordinates)):
        raise_if_cancelled()
        violated_index, margin = find_violated_constraint(basis @ coordinates, support_indices)
        if margin > MIN_FEASIBLE_MARGIN or violated_index in support_indices:
            return _MinNormResult(
                basis @ coordinates if margin > VIOLATED_MARGIN_THRESHOLD else None,
                support_indices,
                duals,
            )
        support_indices = np.append(support_indices, violated_index)
        duals = np.append(duals, 0.0)
        while True:
            rows = objective.compute_margin_rows(support_indices) @ basis
            active_rows = rows[:-1].T
            new_row = rows[-1]
            dual_direction = np.linalg.lstsq(active_rows, new_row)[0]
            direction = new_row - active_rows @ dual_direction
            squared_norm = float(direction @ direction)
            is_independent = squared_norm > INDEPENDENCE_TOLERANCE * float(
                new_row @ new_row
            ) and len(rows) <= len(new_row)
            full_step_size = (
                (1 - float(new_row @ coordinates)) / squared_norm if is_independent else np.inf
            )
            decreasing_indices = np.flatnonzero(dual_direction > DUAL_DIRECTION_TOLERANCE)
            step_limits = duals[decreasing_indices] / dual_direction[decreasing_indices]
            step_size = min(full_step_size, step_limits.min(initial=np.inf))
            # The constraints are infeasible, or round-off has produced NaN.
            if not np.isfinite(step_size):
                return _MinNormResult(
                    None,
                    support_indices[np.append(dual_direction < -DUAL_DIRECTION_TOLERANCE, True)],
                )
            duals += step_size * np.append(-dual_direction, 1.0)
            if step_size == full_step_size:
                # Solve from scratch, so that round-off does not accumulate over iterations.
                coordinates = np.linalg.lstsq(rows, np.ones(len(rows)))[0].astype(float)
                break
            coordinates = coordinates + step_size * direction * is_independent
            dropped_index = decreasing_indices[step_limits.argmin()]
            support_indices = np.delete(support_indices, dropped_index)
            duals = np.delete(duals, dropped_index)
    return _MinNormResult(None, support_indices)
