"""Newton's method for an ill-conditioned Hessian, as caused by an extreme feature value.

The Hessian is RᵀR for a matrix R with a row for each sample. A QR factorization of R avoids
squaring the condition number (Golub and Van Loan, 2013, chapter 5).
"""

from collections.abc import Callable

import numpy as np

from lossexplorer.core.arrays import BATCH_SIZE, Array, IntArray, make_batch_slices
from lossexplorer.core.conditioning import MACHINE_EPSILON, compute_principal_axes, compute_r_factor
from lossexplorer.core.losses.margin_variants import compute_sigmoid
from lossexplorer.core.losses.softmax import compute_softmax
from lossexplorer.core.objective.base import Objective

MAX_ITERATIONS = 60

RIDGE_EPSILON_MULTIPLE = 30  # square root of the ridge term, in units of ε × feature scale
ABSOLUTE_MARGIN_TOLERANCE = 1e-5  # on a step's change in a margin, without smoothing
RELATIVE_MARGIN_TOLERANCE = 1e-9  # on a step's change in a margin
MAX_LINE_SEARCH_ITERATIONS = 20  # gradient evaluations for each step
CURVATURE_TOLERANCE = 0.2  # the Wolfe constant c₂
MAX_STEP_SIZE = 1e3  # in multiples of the Newton step
BRACKET_TOLERANCE = 0.03  # bracket width, relative to its lower end


def minimize_with_qr(
    objective: Objective, theta: Array, smoothing_width: float, stop_value: float
) -> Array:
    """Iterate from `theta` until the margins converge or J < `stop_value`.

    A small reduction is not a stopping criterion: with an outlier, many tiny reductions can precede
    a large one.
    """
    # A small ridge term stops the weights from growing until round-off dominates the margins.
    feature_scales = np.tile(
        np.median(np.abs(objective.feature_subsample), axis=1), objective.score_count
    )
    ridge_factor = RIDGE_EPSILON_MULTIPLE * MACHINE_EPSILON * feature_scales

    def compute_gradient(theta: Array) -> Array:
        objective_gradient = objective.compute_derivatives(theta, smoothing_width, order=1).gradient
        return np.asarray(objective_gradient + ridge_factor**2 * theta)

    for _ in range(MAX_ITERATIONS):
        factor = compute_hessian_factor(objective, theta, smoothing_width)
        if not np.isfinite(factor).all():
            break
        axes = compute_principal_axes(factor, objective.relative_precision)[0]
        # In the basis `axes` the Hessian is the identity, to which the ridge term is added.
        regularized_factor = np.vstack([np.eye(axes.shape[1]), ridge_factor[:, None] * axes])
        axes = axes @ compute_principal_axes(regularized_factor, MACHINE_EPSILON)[0]
        whitened_gradient = compute_gradient(theta) @ axes
        step = -axes @ whitened_gradient
        step *= _find_step_size(
            compute_gradient, theta, step, float(whitened_gradient @ whitened_gradient)
        )
        theta = theta + step
        margins = objective.compute_pairwise_margins(theta).reshape(-1, len(objective))
        margin_tolerance = (
            (smoothing_width / 30 or ABSOLUTE_MARGIN_TOLERANCE)
            + RELATIVE_MARGIN_TOLERANCE * np.abs(margins)
            + 4 * objective.compute_margin_error_bound(theta)
        )
        if (
            np.abs(objective.compute_pairwise_margins(step)) <= margin_tolerance.ravel()
        ).all() or objective.compute_value(theta) < stop_value:
            break
    return theta


def _find_step_size(
    compute_gradient: Callable[[Array], Array],
    theta: Array,
    step: Array,
    predicted_reduction: float,
) -> float:
    """Search for a step size that satisfies the strong Wolfe curvature condition.

    The derivative resolves reductions that are below the round-off in J. If the search fails,
    return the lower end of the bracket.
    """
    lower = 0.0
    upper = np.inf
    step_size = 1.0
    for _ in range(MAX_LINE_SEARCH_ITERATIONS):
        directional_derivative = compute_gradient(theta + step_size * step) @ step
        if abs(directional_derivative) <= CURVATURE_TOLERANCE * predicted_reduction:
            return step_size
        if directional_derivative < 0:
            lower = step_size
        else:
            upper = step_size
        if lower >= MAX_STEP_SIZE or upper - lower < BRACKET_TOLERANCE * lower:
            break
        if upper == np.inf:
            step_size = 4 * lower
        elif lower:
            step_size = (lower + upper) / 2
        else:
            step_size = upper / 8
    return lower


def compute_hessian_factor(objective: Objective, theta: Array, smoothing_width: float) -> Array:
    """Return R, shape (n_parameters, n_parameters), such that RᵀR approximates the Hessian."""
    factor = np.sqrt(objective.compute_penalty_derivatives(theta, smoothing_width).hessian)
    for batch in make_batch_slices(len(objective), BATCH_SIZE // objective.score_count):
        sample_indices = np.arange(*batch.indices(len(objective)))
        rows = _compute_factor_rows(objective, theta, smoothing_width, sample_indices)
        factor = compute_r_factor(np.vstack([factor, rows]))
    return factor


def _compute_factor_rows(
    objective: Objective, theta: Array, smoothing_width: float, sample_indices: IntArray
) -> Array:
    """Return the rows of the Hessian factor for `sample_indices`, shape (n_rows, n_parameters)."""
    rows = objective.compute_sample_margin_rows(sample_indices)
    strategy = objective.loss.strategy
    margins = rows @ theta
    covariance_rows = rows[:0]
    if strategy.has_single_margin and objective.score_count > 1:
        # The loss is evaluated at a soft minimum of the margins, which contributes curvature.
        temperature = strategy.get_temperature(smoothing_width)
        other_class_weights = compute_softmax(-margins / temperature)
        margins = margins.min(axis=0, keepdims=True) + temperature * np.log(
            other_class_weights.max(axis=0)
        )
        mean_row = (other_class_weights[..., None] * rows).sum(axis=0, keepdims=True)
        loss_derivative = (
            compute_sigmoid(-margins)
            if strategy.uses_logsumexp
            else -[*objective.iter_smoothed_derivatives(margins, smoothing_width)][1]
        )
        covariance_weights = other_class_weights * np.abs(loss_derivative) / temperature
        covariance_rows = np.sqrt(covariance_weights)[..., None] * (rows - mean_row)
        rows = mean_row
    _, derivative, curvature = objective.iter_smoothed_derivatives(margins, smoothing_width)
    # A sample on a linear piece of the loss gets a small curvature, so that steps stay finite.
    curvature = np.abs(curvature) + MACHINE_EPSILON**0.5 * np.abs(derivative) / (
        1 + np.abs(margins)
    )
    rows = np.vstack([np.sqrt(curvature)[..., None] * rows, covariance_rows])
    return np.reshape(
        rows * np.sqrt(objective.sample_weight[sample_indices])[:, None],
        (-1, objective.parameter_count),
    )
