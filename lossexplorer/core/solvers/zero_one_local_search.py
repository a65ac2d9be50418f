"""A heuristic zero-one minimizer, for problems too large for the rotational sweep.

It makes exact line searches in random directions, as in random coordinate descent (Li and Lin,
2007).
"""

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.conditioning import MACHINE_EPSILON, compute_principal_axes
from lossexplorer.core.features.lazy_features import FeatureMatrix

WORKING_SET_SIZE = 3_000
# The total number of line searches, divided equally among the working sets.
_MAX_LINE_SEARCHES = 240
# The ratio of the sample counts of consecutive bands around the decision boundary.
_BAND_SHRINK_FACTOR = 5

_MIN_RELATIVE_RATE = 1e-100  # a margin with a lower |rate| / |margin| is treated as constant
_ERROR_TIE_TOLERANCE = 1e-13  # relative to the total sample weight
_RANK_TOLERANCE = 1e-13  # relative precision assumed for the features


def compute_weighted_error(margins: Array, sample_weight: Array) -> float:
    """Return the total weight of the samples whose margin is 0 or less."""
    return float(np.sum(sample_weight * (margins <= 0)))


def find_min_error_step(
    margins: Array, rates: Array, sample_weight: Array, tolerance: Array, limit: float = np.inf
) -> float:
    """Return the t within ±`limit` that minimizes the weighted error of `margins + t·rates`.

    All arrays have shape (n_samples,). No changing margin ends within its `tolerance` of 0. Among
    equal errors, the midpoint of the widest interval is returned.
    """
    changing_mask = np.abs(rates) > _MIN_RELATIVE_RATE * np.abs(margins)
    if not changing_mask.any():
        return 0.0
    margins = margins[changing_mask]
    rates = rates[changing_mask]
    sample_weight = sample_weight[changing_mask]
    tolerance = tolerance[changing_mask]
    crossings = -margins / rates
    order = np.argsort(crossings)
    crossings = crossings[order]
    crossing_errors = (tolerance / np.abs(rates))[order]
    gains = np.concatenate([[0.0], np.cumsum(np.copysign(sample_weight, rates)[order])])

    padding = (0.2 * (crossings[-1] - crossings[0]) or 1.0) + 4 * crossing_errors.max()
    interval_lows = np.maximum.accumulate(
        np.append(crossings[0] - padding, crossings + crossing_errors)
    )
    interval_highs = np.minimum.accumulate(
        np.append(crossings - crossing_errors, crossings[-1] + padding)[::-1]
    )[::-1]
    interval_lows = np.maximum(interval_lows, -limit)
    interval_highs = np.minimum(interval_highs, limit)
    interval_widths = interval_highs - interval_lows
    gains[interval_widths <= 0] = -np.inf
    if np.isinf(gains.max()):
        return 0.0
    best_index = np.argmax(
        np.where(
            gains >= gains.max() - _ERROR_TIE_TOLERANCE * sample_weight.sum(),
            interval_widths,
            -np.inf,
        )
    )
    return float(interval_lows[best_index] + interval_highs[best_index]) / 2


def run_zero_one_local_search(
    features: FeatureMatrix, signs: Array, sample_weight: Array, initial_theta: Array
) -> Array:
    """Return a θ whose weighted error is at most that of `initial_theta`, deterministically.

    `features` has shape (n_features + 1, n_samples). Its last row is all 1, or all 0 for no bias.
    """
    sample_count = len(signs)
    if sample_count == 0:
        return initial_theta.copy()
    rng = np.random.default_rng(0)
    best_theta = initial_theta.copy()
    best_theta[-1] *= features[-1, 0]
    margins = signs * (best_theta @ features)

    # Subsample all the data first, then successively narrower bands around the decision boundary.
    band_sizes = [sample_count]
    while band_sizes[-1] > WORKING_SET_SIZE:
        band_sizes.append(band_sizes[-1] // _BAND_SHRINK_FACTOR)
    for band_size in band_sizes:
        raise_if_cancelled()
        working_indices = np.arange(sample_count)
        band_width = np.inf
        if band_size < sample_count:
            distances = np.abs(margins)
            band_width = float(np.partition(distances, band_size)[band_size])
            working_indices = np.flatnonzero(distances <= band_width)
        if len(working_indices) > WORKING_SET_SIZE:
            working_indices = np.sort(rng.choice(working_indices, WORKING_SET_SIZE, replace=False))
        signed_features = features[:, working_indices] * signs[working_indices]
        candidate = run_line_searches(
            signed_features,
            sample_weight[working_indices],
            best_theta,
            band_width,
            _MAX_LINE_SEARCHES // len(band_sizes),
            rng,
        )

        # The working set may be unrepresentative, so the step size is selected on all samples.
        margin_changes = signs * (candidate @ features) - margins
        step_size = min(
            (1.0, 0.5, 0.25, 0.0),
            key=lambda fraction: compute_weighted_error(
                margins + fraction * margin_changes, sample_weight
            ),
        )
        best_theta = best_theta + step_size * (candidate - best_theta)
        margins = margins + step_size * margin_changes

    best_theta = _perturb_to_break_ties(
        best_theta / (np.linalg.norm(best_theta[:-1]) or 1.0), features, rng
    )
    if compute_weighted_error(
        signs * (best_theta @ features), sample_weight
    ) > compute_weighted_error(signs * (initial_theta @ features), sample_weight):
        # Round-off canceled the improvement.
        return _perturb_to_break_ties(initial_theta.copy(), features, rng)
    return best_theta


def run_line_searches(
    signed_features: Array,
    sample_weight: Array,
    theta: Array,
    band_width: float,
    search_count: int,
    rng: np.random.Generator,
) -> Array:
    """Return `theta` after exact line searches, each changing no margin by over `band_width`.

    `signed_features` holds y·x for the working set, shape (n_parameters, n_samples).
    """
    # The basis directions change the margins independently.
    basis = compute_principal_axes(signed_features.T, _RANK_TOLERANCE)[0]
    if basis.size == 0:
        return theta
    whitened_features = basis.T @ signed_features
    abs_features = np.abs(signed_features)
    if np.isinf(band_width):
        least_squares = basis @ (whitened_features @ sample_weight) / (sample_weight.mean() or 1.0)
        theta = min(
            theta,
            least_squares,
            key=lambda candidate: compute_weighted_error(
                candidate @ signed_features, sample_weight
            ),
        )
    margins = theta @ signed_features
    error = compute_weighted_error(margins, sample_weight)
    for search_index in range(search_count):
        if error == 0:
            break
        if search_index % 2:
            coefficients = rng.standard_normal(len(whitened_features))
        else:
            # Descend the error count smoothed at a random scale. In high dimensions, a random
            # direction is rarely a descent direction.
            scale = np.abs(margins).mean() * 10 ** rng.uniform(-2, 0) or 1.0
            coefficients = whitened_features @ (
                sample_weight / (1 + np.minimum(np.abs(margins) / scale, 1e9) ** 2) ** 2
            )
        direction = basis @ coefficients
        rates = direction @ signed_features
        if not rates.any():
            continue
        tolerance = 8 * MACHINE_EPSILON * (np.abs(theta) @ abs_features)
        step_size = find_min_error_step(
            margins, rates, sample_weight, tolerance, band_width / np.abs(rates).max()
        )
        trial_theta = theta + step_size * direction
        if np.isinf(band_width):
            # Renormalize, so that long steps do not compound.
            trial_theta /= np.abs(trial_theta @ signed_features).mean() or 1.0
        trial_margins = trial_theta @ signed_features
        trial_error = compute_weighted_error(trial_margins, sample_weight)
        if trial_error <= error:
            theta = trial_theta
            margins = trial_margins
            error = trial_error
    return theta


def _perturb_to_break_ties(
    theta: Array, features: FeatureMatrix, rng: np.random.Generator
) -> Array:
    """Move the boundary off samples on it, which count as errors, without crossing any other."""
    scores = theta @ features
    on_boundary_mask = scores == 0
    if not on_boundary_mask.any():
        return theta
    direction = rng.standard_normal(len(theta))
    direction[-1] *= features[-1, 0]
    rates = np.abs(direction @ features)
    if not rates[on_boundary_mask].any():
        # A sample whose features are all 0 lies on every boundary.
        return theta
    off_boundary_mask = ~on_boundary_mask
    abs_scores = np.abs(scores[off_boundary_mask])
    relative_rates = rates[off_boundary_mask] / abs_scores
    max_relative_rate = np.max(relative_rates, initial=0.0)
    perturbed_theta: Array = theta + direction / (2 * max_relative_rate or 1.0)
    return perturbed_theta / (np.linalg.norm(perturbed_theta[:-1]) or 1.0)
