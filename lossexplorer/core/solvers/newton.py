"""Newton's method with a backtracking line search (Nocedal and Wright, 2006, chapter 3).

A non-smooth J is minimized by continuation: its kinks are smoothed with decreasing widths. `theta`
has shape (n_parameters,) throughout.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, select_subsample_indices
from lossexplorer.core.objective.base import Derivatives, Objective

SMOOTHING_WIDTHS = [10.0**-power for power in range(10)]
# Subsampling saves no time at or below this sample count.
SUBSAMPLING_THRESHOLD = 2000
# The budget for one minimization, in iterations × samples × parameters.
MAX_OPERATION_COUNT = 1_000_000_000
# The quadratic model of J is trusted only for steps shorter than this.
MAX_TRUSTED_STEP_NORM = 0.01

NEWTON_TOLERANCE = 1e-8  # on the predicted reduction, relative to |J|
SMOOTHING_PER_SAMPLING_ERROR = 33  # smoothing width per unit of sampling error
MIN_APPROXIMATE_SMOOTHING_WIDTH = 0.02  # in margin units
SUBSAMPLE_REDUCTION_FACTOR = 12  # ratio of the sizes of consecutive subsamples
MIN_SUBSAMPLE_SIZE = 300
SUBSAMPLING_THRESHOLD_PER_PARAMETER = 100  # samples; applies as well as SUBSAMPLING_THRESHOLD
MIN_SAMPLES_PER_PARAMETER = 30  # in a subsample
RELATIVE_DAMPING = 1e-13  # added to the Hessian's diagonal, relative to its largest entry
MIN_DAMPING = 1e-100  # for a Hessian of 0
MIN_ITERATION_LIMIT = 12  # applies even if it exceeds MAX_OPERATION_COUNT
MAX_ITERATIONS = 200  # for each smoothing width
RELAXED_TOLERANCE_PER_SAMPLE = 1e-10  # relative to |J|
MAX_RELAXED_TOLERANCE = 1e-5  # relative to |J|
ABSOLUTE_REDUCTION_TOLERANCE = 1e-20  # in units of J
NEGLIGIBLE_REDUCTION = 1e-7  # in units of J
MAX_LINEARIZATION_ERROR_RATIO = 0.9  # 1 − c₁, for the Armijo constant c₁
MAX_BACKTRACK_FACTOR = 0.5  # upper safeguard on the step size's reduction factor
MIN_BACKTRACK_FACTOR = 0.05  # lower safeguard on the same factor
LINE_SEARCH_RELATIVE_TOLERANCE = 1e-15  # a smaller reduction, relative to |J|, is round-off
LINE_SEARCH_ABSOLUTE_TOLERANCE = 1e-300  # ends the line search if J is 0
SMOOTHING_ERROR_TOLERANCE = 1e-11  # final smoothing width × the smallest sample weight
MAX_FINAL_SMOOTHING_WIDTH = 1e-7  # in margin units
EARLY_EXIT_SMOOTHING_WIDTH = 1e-3  # an over-budget problem stops if it fails at this width or more


class NewtonResult(NamedTuple):
    theta: Array
    value: float
    # True if the iteration stopped while J was still decreasing.
    is_unconverged: bool = False
    # The last θ at which J was expanded, and its derivatives there.
    quadratic_model: tuple[Array, Derivatives] | None = None
    # A smaller problem that `theta` minimizes, whose J is a lower bound on the original J.
    relaxed_objective: Objective | None = None


def minimize_with_newton(
    objective: Objective,
    theta: Array,
    stop_value: float = -np.inf,
    max_smoothing_width: float = 1.0,
) -> NewtonResult:
    """Minimize J from `theta`, stopping early once J < `stop_value`.

    For a non-smooth J, the continuation starts at `max_smoothing_width`.
    """
    if objective.is_smooth:
        return _run_newton_iterations(objective, theta, 0.0, stop_value, NEWTON_TOLERANCE)
    return _run_smoothing_continuation(objective, theta, stop_value, max_smoothing_width)


def approximate_minimizer(
    objective: Objective, theta: Array, stop_value: float, tolerance: float = 0.0
) -> NewtonResult:
    """Minimize J to the relative `tolerance`, which defaults to the sampling error."""
    sampling_error = objective.parameter_count / len(objective)
    smoothing_width = (
        0.0
        if objective.is_smooth
        else max(SMOOTHING_PER_SAMPLING_ERROR * sampling_error, MIN_APPROXIMATE_SMOOTHING_WIDTH)
    )
    return _run_newton_iterations(
        objective, theta, smoothing_width, stop_value, tolerance or sampling_error
    )


def build_nested_subsamples(objective: Objective) -> list[Objective]:
    """Return nested subsamples of increasing size, of which the last is `objective`.

    The minimizer of each is a warm start for the next.
    """
    subsamples = [objective]
    while len(subsamples[0]) > max(
        SUBSAMPLING_THRESHOLD, SUBSAMPLING_THRESHOLD_PER_PARAMETER * objective.parameter_count
    ):
        sample_count = len(subsamples[0])
        subsample_size = max(
            sample_count // SUBSAMPLE_REDUCTION_FACTOR,
            MIN_SUBSAMPLE_SIZE,
            MIN_SAMPLES_PER_PARAMETER * objective.parameter_count,
        )
        indices = select_subsample_indices(sample_count, subsample_size)
        subsamples.insert(0, subsamples[0].select_subset(indices))
    return subsamples


def exceeds_operation_budget(objective: Objective) -> bool:
    """Return whether the fallback solvers, with hundreds of QR steps, would take minutes."""
    return (
        len(objective) * max(objective.score_count - 1, 1) * objective.parameter_count**2
        > MAX_OPERATION_COUNT
    )


def compute_newton_step(objective: Objective, derivatives: Derivatives) -> Array:
    """Return −H⁻¹g, with H modified to give a descent direction if singular or indefinite."""
    _, gradient, hessian = derivatives
    damping = max(RELATIVE_DAMPING * np.abs(hessian).max(), MIN_DAMPING)
    if not objective.loss.is_convex:
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        hessian = eigenvectors * np.abs(eigenvalues) @ eigenvectors.T
    step = np.linalg.solve(hessian + damping * np.eye(len(hessian)), -gradient).astype(float)
    # Where J is invariant to a shift of all scores, that component of the step is round-off.
    if objective.score_count > 1:
        coefficients = objective.get_coefficient_matrix(step)
        coefficients -= (
            coefficients.sum(axis=0)
            / len(coefficients)
            * ~objective.free_parameter_mask[-coefficients.shape[1] :]
        )
    return step


def _run_newton_iterations(
    objective: Objective, theta: Array, smoothing_width: float, stop_value: float, tolerance: float
) -> NewtonResult:
    """Iterate until the predicted reduction is at most `tolerance`·|J|, or J < `stop_value`."""
    current = objective.compute_derivatives(theta, smoothing_width)
    max_step_norm = np.inf
    affordable_iterations = MAX_OPERATION_COUNT // (len(objective) * objective.parameter_count)
    for _ in range(min(max(affordable_iterations, MIN_ITERATION_LIMIT), MAX_ITERATIONS)):
        if current.value < stop_value or not math.isfinite(
            current.gradient.dot(current.hessian).sum()
        ):
            break
        step = compute_newton_step(objective, current)
        theta_norm = math.sqrt(theta.dot(theta))
        step_norm = math.sqrt(step.dot(step))
        predicted_reduction = -float(current.gradient.dot(step))
        # On a large data set a pass is slow, and the sampling error in θ far exceeds the
        # optimization error.
        relaxed_tolerance = (
            0.0
            if smoothing_width or step_norm >= MAX_TRUSTED_STEP_NORM
            else min(RELAXED_TOLERANCE_PER_SAMPLE * len(objective), MAX_RELAXED_TOLERANCE)
        )
        if (
            predicted_reduction
            <= max(tolerance, relaxed_tolerance) * abs(current.value) + ABSOLUTE_REDUCTION_TOLERANCE
        ):
            is_step_negligible = (
                predicted_reduction < NEGLIGIBLE_REDUCTION
                and step_norm < 10 * relaxed_tolerance * theta_norm
            )
            # A long step with so small a reduction follows a nearly flat direction, and is
            # unreliable.
            final_theta = (
                theta if is_step_negligible or step_norm >= MAX_TRUSTED_STEP_NORM else theta + step
            )
            return NewtonResult(final_theta, current.value, quadratic_model=(theta, current))
        step_size = initial_step_size = min(1.0, min(max_step_norm, 4 + 4 * theta_norm) / step_norm)
        while True:
            trial = objective.compute_derivatives(theta + step_size * step, smoothing_width)
            linearization_error = trial.value - current.value + step_size * predicted_reduction
            if (
                linearization_error
                < MAX_LINEARIZATION_ERROR_RATIO * step_size * predicted_reduction
            ):
                break
            # Backtrack to the minimizer of the interpolating quadratic, within safeguards.
            interpolated_factor = step_size * predicted_reduction / (2 * linearization_error)
            step_size *= min(MAX_BACKTRACK_FACTOR, max(MIN_BACKTRACK_FACTOR, interpolated_factor))
            min_reduction = (
                LINE_SEARCH_RELATIVE_TOLERANCE * abs(current.value) + LINE_SEARCH_ABSOLUTE_TOLERANCE
            )
            # The negated comparison is also true for NaN.
            if not step_size * predicted_reduction >= min_reduction:
                return NewtonResult(
                    theta,
                    current.value,
                    is_unconverged=step_size * step_norm >= MAX_TRUSTED_STEP_NORM,
                )
        # After backtracking, limit the next step so that it does not overshoot as far.
        max_step_norm = 4 * (
            step_size * step_norm if step_size < initial_step_size else max_step_norm
        )
        theta = theta + step_size * step
        current = trial
    return NewtonResult(theta, current.value, is_unconverged=True)


def _run_smoothing_continuation(
    objective: Objective, theta: Array, stop_value: float, max_smoothing_width: float
) -> NewtonResult:
    """Minimize J at decreasing smoothing widths, with a warm start for each."""
    is_over_budget = exceeds_operation_budget(objective)
    min_sample_weight = float(objective.sample_weight.min())
    # Few samples lie within the last smoothing width, so its effect on J decreases with the sample
    # weight.
    min_width = (
        0.0
        if objective.l1
        else min(SMOOTHING_ERROR_TOLERANCE / min_sample_weight, MAX_FINAL_SMOOTHING_WIDTH)
    )
    widths = [width for width in SMOOTHING_WIDTHS if min_width / 2 < width <= max_smoothing_width]
    for smoothing_width, next_width in pairwise([*widths, 0.0]):
        result = _run_newton_iterations(
            objective, theta, smoothing_width, stop_value, 0.5 * smoothing_width * min_sample_weight
        )
        if result.value < stop_value or (
            result.is_unconverged
            and is_over_budget
            and smoothing_width >= EARLY_EXIT_SMOOTHING_WIDTH
        ):
            # A failure to converge at a large width would only recur at a smaller one.
            return result
        theta = result.theta
        if result.quadratic_model and next_width:
            predicted_theta = _predict_next_minimizer(
                objective, smoothing_width, *result.quadratic_model
            )
            # The prediction is unreliable in nearly flat directions, so J is checked.
            max_value = result.value if objective.loss.is_convex else result.value + smoothing_width
            if objective.compute_derivatives(predicted_theta, next_width).value <= max_value:
                theta = predicted_theta
    return result._replace(is_unconverged=result.is_unconverged and not is_over_budget)


def _predict_next_minimizer(
    objective: Objective, smoothing_width: float, theta: Array, current: Derivatives
) -> Array:
    """Predict the minimizer at `smoothing_width / 10` from the tangent to the solution path.

    Each sample in the smoothed region keeps its loss derivative, so the next minimization need not
    recover it.
    """
    # Extrapolate a finite difference over 0.1% of the width to a decrease of 90%.
    perturbed = objective.compute_derivatives(theta, 0.999 * smoothing_width, order=1)
    gradient_change = 900 * (perturbed.gradient - current.gradient)
    return theta + compute_newton_step(
        objective, current._replace(gradient=current.gradient / 10 + gradient_change)
    )
