"""Exact zero-one loss minimization in 2D, by a rotational sweep around each point.

Any line can be translated until it meets a point without changing its errors. It is therefore
enough to test, through each point, one slope from every interval between the slopes to the other
points. Unlike angles, slopes keep their relative accuracy at any scale of either feature. See de
Berg et al. (2008) for rotational plane sweeps.
"""

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.conditioning import MACHINE_EPSILON
from lossexplorer.core.solvers.zero_one_local_search import (
    compute_weighted_error,
    find_min_error_step,
)

# A batch of this many point pairs fits in the CPU cache.
_PAIRS_PER_BATCH = 32_768
# Slopes within this tolerance are equal: points that are collinear in decimal are not exactly so in
# binary.
_SLOPE_RELATIVE_TOLERANCE = 1e-11
_MAX_SLOPE = 1e100
_SECTOR_COUNT = 128
# Near 1/2 but not a simple fraction, so that a slope between two lattice slopes is not itself a
# lattice slope.
_INTERVAL_SPLIT_FRACTION = 0.4812118250596

_ERROR_TIE_TOLERANCE = 1e-13  # relative to the total sample weight
_INITIAL_ANGLE_OFFSET = 1e-4  # radians


class RotationalSweep:
    """Searches the lines (w₁, w₂, b) with ‖w‖ = 1 that touch no point for the least error.

    `points` has shape (n_samples, 2), and `signs` and `sample_weight` (n_samples,). Intervals no
    wider than the round-off are ignored. `rounding_error` is the error already in each feature,
    which is ε·|shift| / scale after standardization.
    """

    def __init__(
        self, points: Array, signs: Array, sample_weight: Array, rounding_error: Array | float = 0.0
    ) -> None:
        self._points = points
        self._signs = signs
        self._sample_weight = sample_weight
        self._rounding_error = rounding_error
        # Coincident points are merged. The net weight is the decrease in weighted error from
        # predicting +1 instead of −1.
        unique_points, self.first_sample_indices, unique_indices = np.unique(
            points[:, 0] + 1j * points[:, 1], return_index=True, return_inverse=True
        )
        self.net_weight = np.bincount(unique_indices, signs * sample_weight).astype(np.float64)
        self.unique_points = coordinates = np.array([unique_points.real, unique_points.imag])
        self._coordinate_error_bounds = 4 * (
            MACHINE_EPSILON * np.abs(coordinates) + np.reshape(rounding_error, (-1, 1))
        )
        self._aspect_ratio = float(
            np.clip(
                (np.ptp(coordinates[1]) or 1.0) / max(np.ptp(coordinates[0]), 1e-50), 1e-50, 1e50
            )
        )

    def optimize_without_bias(self) -> Array:
        _, normals = _find_best_normals(
            self.unique_points[:, None],
            self._coordinate_error_bounds[:, None],
            self.net_weight,
            self._aspect_ratio,
        )
        return np.append(normals[0], 0.0)

    def optimize_bias(self, normal: Array, pivot: int | None = None) -> tuple[float, Array]:
        """Return the weighted error and the θ of the best line with this `normal`.

        If `pivot`, an index into `unique_points`, is given, the line is adjacent to that point.
        """
        scores = self._points @ normal
        signs = self._signs
        tolerance = (2 * MACHINE_EPSILON * np.abs(self._points) + self._rounding_error) @ np.abs(
            normal
        )
        pivot_score = 0.0
        max_offset = np.inf
        if pivot is not None:
            pivot_score = scores[self.first_sample_indices[pivot]]
            distances = np.abs(scores - pivot_score)
            max_offset = distances.min(where=distances > 4 * tolerance, initial=np.inf)
        bias = (
            find_min_error_step(
                signs * (scores - pivot_score), signs, self._sample_weight, tolerance, max_offset
            )
            - pivot_score
        )
        return compute_weighted_error(signs * (scores + bias), self._sample_weight), np.append(
            normal, bias
        )

    def rotate_about_pivots(
        self, pivots: IntArray, pivot_class_sign: float, best_error: float
    ) -> tuple[float, Array] | None:
        """Return the error and the θ of the best line through `pivots`, if below `best_error`.

        Each pivot is assigned to the class `pivot_class_sign`.
        """
        coordinates = self.unique_points
        error_bounds = self._coordinate_error_bounds
        best_result = None
        class_weight = self._sample_weight[self._signs == pivot_class_sign].sum()
        remaining_pivots = pivots[
            class_weight - self._compute_gain_upper_bound(pivots, pivot_class_sign) < best_error
        ]
        if not len(remaining_pivots):
            return None
        gains, normals = _find_best_normals(
            coordinates[:, None] - coordinates[:, remaining_pivots, None],
            error_bounds[:, None] + error_bounds[:, remaining_pivots, None],
            pivot_class_sign * self.net_weight,
            self._aspect_ratio,
        )
        for gain, normal in zip(gains, normals, strict=True):
            if class_weight - gain < best_error - _ERROR_TIE_TOLERANCE * self._sample_weight.sum():
                error, theta = self.optimize_bias(
                    pivot_class_sign * normal, int(pivots[0]) if len(pivots) == 1 else None
                )
                if error < best_error:
                    best_error = error
                    best_result = (error, theta)
        return best_result

    def _compute_gain_upper_bound(self, pivots: IntArray, pivot_class_sign: float) -> Array:
        """Return an upper bound on the gains from `_find_best_normals`, shape (n_pivots,).

        The points are binned into angular sectors around each pivot, which avoids a sort.
        """
        x_offsets, y_offsets = self.unique_points[:, None] - self.unique_points[:, pivots, None]
        net_weight = pivot_class_sign * self.net_weight
        total_sector_count = len(pivots) * _SECTOR_COUNT
        x_signs = np.copysign(1.0, x_offsets)
        distances = np.abs(x_offsets) * self._aspect_ratio + np.abs(y_offsets)
        # The pseudo-angle increases with the slope, from −1 to 1.
        pseudo_angles = y_offsets * x_signs / (distances + 1e-300)
        sector_offsets = _SECTOR_COUNT * (np.arange(len(pivots))[:, None] + 0.5)
        sectors = (pseudo_angles * (0.499 * _SECTOR_COUNT) + sector_offsets).astype(np.intp).ravel()
        # A point within round-off of the pivot may be counted on either side.
        is_distinct = distances > 8 * self._coordinate_error_bounds.max(axis=1) @ (
            self._aspect_ratio,
            1,
        )
        signed_weights = (net_weight * x_signs * is_distinct).ravel()
        net_sums, absolute_sums = (
            np.bincount(sectors, values, total_sector_count).reshape(-1, _SECTOR_COUNT)
            for values in (signed_weights, np.abs(signed_weights))
        )
        cumulative_weights = net_sums.cumsum(axis=1)
        imbalance = (
            np.abs(cumulative_weights[:, -1:] - 2 * cumulative_weights + net_sums) + absolute_sums
        ).max(axis=1)
        return np.asarray(
            (net_weight.sum() + np.abs(net_weight).sum() - absolute_sums.sum(axis=1) + imbalance)
            / 2
        )


def find_min_error_line(
    points: Array,
    signs: Array,
    sample_weight: Array,
    bias: bool = True,
    rounding_error: Array | float = 0.0,
) -> Array:
    """Return the (w₁, w₂, b) of minimum weighted error for `points`, shape (n_samples, 2)."""
    if len(points) == 0:
        return np.array([1.0, 0.0, 0.0])
    sweep = RotationalSweep(points, signs, sample_weight, rounding_error)
    if not bias:
        return sweep.optimize_without_bias()
    # An optimal line can be translated to meet a point of either class, so pivot on the smaller
    # class.
    pivot_class_sign = (
        1.0
        if np.count_nonzero(sweep.net_weight > 0) <= np.count_nonzero(sweep.net_weight < 0)
        else -1.0
    )
    pivots = np.flatnonzero(pivot_class_sign * sweep.net_weight > 0)
    pivots_per_batch = max(1, _PAIRS_PER_BATCH // len(sweep.net_weight))

    # The initial normal points from one class to the other, rotated slightly to avoid lattice
    # directions.
    class_direction = (points - points.mean(axis=0)).T @ signs
    angle = np.arctan2(class_direction[1], class_direction[0]) + _INITIAL_ANGLE_OFFSET
    best_error, theta = sweep.optimize_bias(np.array([np.cos(angle), np.sin(angle)]))
    for batch_start in range(0, len(pivots), pivots_per_batch):
        raise_if_cancelled()
        improvement = sweep.rotate_about_pivots(
            pivots[batch_start : batch_start + pivots_per_batch], pivot_class_sign, best_error
        )
        if improvement is not None:
            best_error, theta = improvement
    return theta


def _find_best_normals(
    offsets: Array, error_bounds: Array, net_weight: Array, aspect_ratio: float
) -> tuple[Array, Array]:
    """Return, for each pivot, the maximum net weight on one side of a line, and its normal.

    `offsets` and `error_bounds` have shape (2, n_pivots, n_unique_points). The line passes through
    the pivot, which counts as on that side. The results, shapes (n_pivots,) and (n_pivots, 2), are
    sorted by decreasing gain, then by decreasing angular width.
    """
    x_offsets, y_offsets = offsets
    is_vertical = np.abs(x_offsets) <= 2 * error_bounds[0]
    at_pivot = is_vertical & (np.abs(y_offsets) <= 2 * error_bounds[1])
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        slopes = y_offsets / x_offsets
        is_vertical |= np.abs(slopes) > _MAX_SLOPE
        slope_errors = (error_bounds[1] + np.abs(slopes) * error_bounds[0]) / (
            np.abs(x_offsets) - error_bounds[0]
        )
        slope_errors += _SLOPE_RELATIVE_TOLERANCE * np.abs(slopes)
        # The sweep never crosses a point directly above or below the pivot, which only limits the
        # slope.
        slope_limits = (np.abs(y_offsets) - error_bounds[1]) / (np.abs(x_offsets) + error_bounds[0])
        starts = np.where(is_vertical, np.inf, slopes - slope_errors)
        ends = np.where(is_vertical, np.inf, slopes + slope_errors)
    slope_limit = np.min(
        slope_limits, axis=1, where=is_vertical & ~at_pivot, initial=2 * _MAX_SLOPE, keepdims=True
    )
    order = np.argsort(np.where(is_vertical, np.inf, slopes), axis=1)
    order += order.shape[1] * np.arange(len(order))[:, None]  # as flat indices, for `take`
    interval_lows = np.maximum.accumulate(np.hstack([-slope_limit, ends.take(order)]), axis=1)
    interval_highs = np.minimum.accumulate(
        np.hstack([starts.take(order), slope_limit])[:, ::-1], axis=1
    )[:, ::-1]

    # The net weight above the line minus that below it, for each slope interval in increasing
    # order.
    signed_weights = np.where(
        at_pivot, 0.0, net_weight * np.sign(np.where(is_vertical, y_offsets, x_offsets))
    )
    cumulative_weights = np.cumsum(
        np.hstack([np.zeros_like(slope_limit), signed_weights.take(order)]), axis=1
    )
    imbalance = cumulative_weights[:, -1:] - 2 * cumulative_weights
    best_indices = (
        np.arange(len(imbalance)),
        np.argmax(np.where(interval_lows < interval_highs, np.abs(imbalance), -1.0), axis=1),
    )
    imbalance = imbalance[best_indices]
    low = interval_lows[best_indices]
    high = interval_highs[best_indices]
    gains = (net_weight.sum() + at_pivot @ net_weight + np.abs(imbalance)) / 2

    # An interval may be nearly unbounded, so restrict it to slopes on the scale of the data's
    # aspect ratio.
    flattest_slope = np.clip(0.0, low, high)
    span = 4 * (np.abs(flattest_slope) + aspect_ratio)
    low = np.maximum(low, flattest_slope - span)
    high = np.minimum(high, flattest_slope + span)
    slope = low + _INTERVAL_SPLIT_FRACTION * (high - low)
    normals = np.column_stack([-slope, np.ones_like(slope)])
    normals *= (np.copysign(1.0, imbalance) / np.hypot(slope, 1.0))[:, None]
    ranking = np.lexsort([np.arctan(low / aspect_ratio) - np.arctan(high / aspect_ratio), -gains])
    return gains[ranking], normals[ranking]
