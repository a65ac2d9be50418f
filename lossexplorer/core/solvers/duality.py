"""Lower bounds on a convex J, computed from θ alone and independent of the solver.

Each term of J lies above its tangents, and therefore above any convex combination of them. If the
gradients of those combinations sum to 0, their sum is a constant lower bound on J. The combination
weights are the dual variables, and J(θ) minus the bound is the duality gap (Boyd and Vandenberghe,
2004, chapter 5).
"""

import math
from collections.abc import Callable
from copy import replace
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, IntArray, select_subsample_indices
from lossexplorer.core.conditioning import MACHINE_EPSILON, compute_principal_axes
from lossexplorer.core.losses.softmax import SoftmaxLabelSmoothingLoss, compute_softmax
from lossexplorer.core.objective.base import Derivatives, Objective
from lossexplorer.core.solvers.hinge_aggregation import is_hinge_like
from lossexplorer.core.solvers.newton import NewtonResult

# Candidate distances from a margin to the point of tangency, in decreasing order.
TANGENT_OFFSETS = np.array(
    [1e6, 30, 10, 1, 0.1, 0.03, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7, 0]
)
MAX_GRADIENT_ELEMENTS = 20_000_000  # limits the size of the arrays of tangent gradients
MAX_PROJECTION_ITERATIONS = 30
# Polynomial features square a small singular value, so one below this threshold may have a
# counterpart that is lost to round-off.
MIN_RELATIVE_SINGULAR_VALUE = 1e-7

INITIAL_MARGIN_COUNT = 400  # margins in the first subsample
SUBSAMPLE_GROWTH_FACTOR = 20  # size of the second subsample relative to the first
MAX_DECREMENT_PRODUCT = 0.99  # limit on Rν in the self-concordance bound
# limit on R·(R + the largest |margin|) in the self-concordance bound
MAX_ROUNDOFF_AMPLIFICATION = 1e10
KINK_DISTANCE_TOLERANCE = 1e-4  # in margin units
GAP_TOLERANCE_FACTOR = 5  # a gap of up to this multiple of the requested tolerance is accepted
ACTIVE_PIECE_TOLERANCE = 0.01  # a piece this close to its term's maximum is active
SIGNIFICANT_DUAL_THRESHOLD = 1e-3  # only larger duals limit the step size
MAX_FULL_STEP_DECREASE = 1.01  # a larger relative decrease of a dual shortens the step
FRACTION_TO_BOUNDARY = 0.9  # relative decrease of the limiting dual in a shortened step
MIN_FEASIBLE_FACTOR = 0.25  # a dual must keep more than this fraction of its value
MIN_SHRINK_FACTOR = 1e-12  # lower clip on the factor for an infeasible dual
MAX_SHRINK_FACTOR = 1e-3  # upper clip on the factor for an infeasible dual
ZERO_DUAL_TOLERANCE = 1e-60  # smaller duals are set to 0


class DualityCertificate(NamedTuple):
    # An upper bound on J(θ) − inf J.
    duality_gap: float
    # Shape (n_parameters, n_directions): directions that change none of the margins on which the
    # bound depends.
    null_space: Array


class _Tangents(NamedTuple):
    """Tangents to the terms of J.

    The gradient arrays have shape (n_tangents, n_terms, n_parameters), and the others
    (n_tangents, n_terms).
    """

    gradients: Array
    # The gradients minus those of any one tangent, computed without cancellation.
    gradient_differences: Array
    # The term's value minus the tangent's value, at θ.
    slack: Array
    # Each column sums to 1.
    dual_variables: Array


def certify_duality_gap(
    objective: Objective, theta: Array, tolerance: float
) -> DualityCertificate | None:
    """Return a certificate whose gap is at most `GAP_TOLERANCE_FACTOR * tolerance`, or None.

    Subsamples of increasing size are tried in turn.
    """
    if objective.loss.is_user_defined and _violates_convexity(objective, theta, tolerance):
        return None
    max_sample_count = MAX_GRADIENT_ELEMENTS // (
        2 * objective.parameter_count * objective.score_count
    )
    initial_sample_count = max(
        INITIAL_MARGIN_COUNT // objective.score_count, 10 * len(objective.features)
    )
    kink_indices = (
        _find_samples_near_kinks(objective, theta)[:max_sample_count]
        if len(objective) > initial_sample_count
        else select_subsample_indices(0, 0)
    )
    for sample_count in (
        initial_sample_count,
        SUBSAMPLE_GROWTH_FACTOR * initial_sample_count,
        max_sample_count,
    ):
        sample_indices = np.union1d(
            select_subsample_indices(len(objective), min(sample_count, max_sample_count)),
            kink_indices,
        )
        certificate = _build_certificate(objective, theta, sample_indices, tolerance)
        if certificate or len(sample_indices) == len(objective):
            break
    return certificate


def compute_lower_bound(objective: Objective, result: NewtonResult, tolerance: float) -> float:
    """Return a lower bound on J from the by-products of `result`, or −∞.

    This avoids the full-data evaluations that `certify_duality_gap` makes. A finite bound also
    proves that J attains its minimum.
    """
    if result.quadratic_model and objective.is_self_concordant:
        return compute_self_concordance_bound(objective, *result.quadratic_model)
    if result.relaxed_objective and not objective.loss.is_user_defined:
        certificate = certify_duality_gap(result.relaxed_objective, result.theta, tolerance)
        if certificate and not certificate.null_space.size:
            return result.relaxed_objective.compute_value(result.theta) - certificate.duality_gap
    return -np.inf


def compute_self_concordance_bound(
    objective: Objective, theta: Array, quadratic_model: Derivatives
) -> float:
    """Return a lower bound on J from generalized self-concordance (Bach, 2010), or −∞.

    A step that changes no margin by more than t leaves a Hessian of at least e^−t·H. In the norm
    defined by H, let ν be the Newton decrement, and let a unit step change no margin by more than
    R. If Rν < 1, J can decrease by at most ν² / (2 − Rν).
    """
    free_mask = objective.free_parameter_mask
    try:
        inverse_factor = np.linalg.inv(
            np.linalg.cholesky(quadratic_model.hessian[free_mask][:, free_mask])
        )
    except np.linalg.LinAlgError:
        return -np.inf
    whitened_gradient = inverse_factor.dot(quadratic_model.gradient[free_mask])
    parameter_radii = np.zeros(objective.parameter_count)
    parameter_radii[free_mask] = np.sqrt(np.vecdot(inverse_factor.T, inverse_factor.T))
    max_margin_change = _compute_margin_bound(objective, parameter_radii)
    max_abs_margin = _compute_margin_bound(objective, np.abs(theta))
    newton_decrement = math.hypot(*whitened_gradient.tolist())
    # The second condition limits the relative round-off in H and in Rν to about 1e-6.
    if (
        max_margin_change * newton_decrement < MAX_DECREMENT_PRODUCT
        and max_margin_change * (max_margin_change + max_abs_margin) < MAX_ROUNDOFF_AMPLIFICATION
    ):
        return quadratic_model.value - newton_decrement**2 / (
            2 - max_margin_change * newton_decrement
        )
    return -np.inf


def _compute_margin_bound(objective: Objective, abs_theta: Array) -> float:
    """Return a bound on |margin| over all samples, for any θ with |θ| ≤ `abs_theta`."""
    score_bounds = objective.get_coefficient_matrix(abs_theta).dot(objective.max_abs_features)
    # A margin is one score, or the difference of two.
    bound: float = sum(sorted(score_bounds.tolist())[-2:])
    return bound


def _violates_convexity(objective: Objective, theta: Array, tolerance: float) -> bool:
    """Return whether the tangent at a margin m exceeds the loss at −m.

    This detects a user-defined loss that was wrongly inferred to be convex.
    """
    loss = objective.loss
    margins = objective.compute_pairwise_margins(theta)
    tangent_values = loss.compute_value(margins) - 2 * margins * loss.compute_derivative(margins)
    return bool(
        (
            tangent_values - tolerance * (1 + np.abs(tangent_values)) > loss.compute_value(-margins)
        ).any()
    )


def _find_samples_near_kinks(objective: Objective, theta: Array) -> IntArray:
    if not objective.loss.kinks:
        return select_subsample_indices(0, 0)
    margins = objective.compute_pairwise_margins(theta).reshape(-1, len(objective))
    near_masks = [
        np.abs(margins - kink) < KINK_DISTANCE_TOLERANCE for kink, _ in objective.loss.kinks
    ]
    # A tie between the two highest-scoring other classes is also a kink.
    if objective.loss.strategy.uses_hard_maximum and len(margins) > 1:
        near_masks.append(np.diff(np.sort(margins, axis=0)[:2], axis=0) < KINK_DISTANCE_TOLERANCE)
    return np.flatnonzero(np.vstack(near_masks).any(axis=0))


def _build_certificate(
    objective: Objective, theta: Array, sample_indices: IntArray, tolerance: float
) -> DualityCertificate | None:
    """Return a certificate in which only `sample_indices` have free dual variables, or None.

    Every other sample keeps its tangent at `theta`.
    """
    fixed_gradient = np.zeros(objective.parameter_count)
    subset_weight = float(objective.sample_weight[sample_indices].sum())
    if len(sample_indices) < len(objective):
        sample_weight = objective.sample_weight.copy()
        sample_weight[sample_indices] = 0.0
        fixed_gradient = (
            replace(objective, sample_weight=sample_weight, l2=0.0, l1=0.0)
            .compute_derivatives(theta, order=1)
            .gradient
        )
    groups = [_compute_loss_tangents(objective, theta, sample_indices, tolerance / subset_weight)]
    if objective.is_regularized and objective.penalty_scale.any():
        groups.append(_compute_penalty_tangents(objective, theta, tolerance))
    projection = _project_dual_feasible(objective, groups, fixed_gradient, subset_weight)
    if projection is None:
        return None
    duals, null_space, gradient_error = projection
    duality_gap = float(gradient_error @ np.abs(theta))
    duality_gap += sum(
        float((dual * group.slack).sum()) for dual, group in zip(duals, groups, strict=True)
    )
    if objective.loss.strategy.uses_logsumexp and objective.score_count > 1:
        # The softmax loss has a tangent for every probability vector, and its slack is a
        # Kullback-Leibler divergence.
        ratios = np.divide(
            duals[0], groups[0].dual_variables, np.ones_like(duals[0]), where=duals[0] > 0
        )
        duality_gap += float(
            (duals[0] * np.log(ratios)).sum(axis=0) @ objective.sample_weight[sample_indices]
        )
    return (
        DualityCertificate(duality_gap, null_space)
        if duality_gap <= GAP_TOLERANCE_FACTOR * tolerance
        else None
    )


def _compute_loss_tangents(
    objective: Objective, theta: Array, sample_indices: IntArray, max_slack: float
) -> _Tangents:
    rows = objective.compute_sample_margin_rows(sample_indices)
    sample_weight = objective.sample_weight[sample_indices]
    loss = objective.loss
    if not loss.strategy.has_single_margin or objective.score_count == 1:
        sample_weight = np.tile(sample_weight, len(rows))
        rows = rows.reshape(-1, objective.parameter_count)
        if is_hinge_like(objective):
            ((kink, _),) = loss.kinks
            derivatives = loss.compute_derivative(np.array([[kink - 1], [kink + 1]]))
            return _compute_max_affine_tangents(
                derivatives * (rows @ theta - kink),
                derivatives[..., None] * rows,
                sample_weight,
                max_slack,
            )
        return _compute_bracketing_tangents(
            lambda m: (loss.compute_value(m), loss.compute_derivative(m)),
            rows,
            theta,
            sample_weight,
            max_slack,
        )
    # These losses are a maximum or a log-sum-exp over the classes, so each class gives a tangent.
    rows = np.vstack([0 * rows[:1], -rows])
    piece_values = rows @ theta
    if loss.strategy.uses_logsumexp:
        differences = gradients = rows * sample_weight[:, None]
        # Label smoothing adds the same linear term to every tangent.
        if isinstance(loss, SoftmaxLabelSmoothingLoss):
            gradients = differences - loss.epsilon * differences.mean(axis=0)
        return _Tangents(gradients, differences, 0 * piece_values, compute_softmax(piece_values))
    piece_values[1:] += 1.0
    return _compute_max_affine_tangents(piece_values, rows, sample_weight, max_slack)


def _compute_max_affine_tangents(
    piece_values: Array, rows: Array, sample_weight: Array, max_slack: float
) -> _Tangents:
    """Return the tangents of terms that are each a maximum of affine pieces.

    `piece_values` has shape (n_pieces, n_terms) and `rows` (n_pieces, n_terms, n_parameters). A
    piece with more slack starts with a smaller dual variable.
    """
    piece_slacks = piece_values.max(axis=0) - piece_values
    dual = (piece_slacks < ACTIVE_PIECE_TOLERANCE) / (piece_slacks + max_slack)
    # A term with one active piece has a fixed dual. All such terms are aggregated into two: the
    # sums of the positive and of the negative gradient entries.
    has_several_pieces = np.count_nonzero(dual, axis=0) != 1
    fixed_gradients = (
        rows[piece_slacks.argmin(axis=0), np.arange(len(sample_weight))].T * sample_weight
    ).compress(~has_several_pieces, 1)
    gradients = np.zeros((len(rows), 2, rows.shape[2]))
    slacks = np.zeros((len(rows), 2))
    gradients[:] = fixed_gradients.clip(min=0).sum(axis=1), fixed_gradients.clip(max=0).sum(axis=1)
    gradients = np.hstack(
        [rows[:, has_several_pieces] * sample_weight[has_several_pieces, None], gradients]
    )
    dual = np.hstack([dual[:, has_several_pieces], np.eye(len(rows), 1).repeat(2, axis=1)])
    slacks = np.hstack([(piece_slacks * sample_weight)[:, has_several_pieces], slacks])
    return _Tangents(gradients, gradients, slacks, dual / dual.sum(axis=0))


def _compute_penalty_tangents(objective: Objective, theta: Array, max_slack: float) -> _Tangents:
    l2 = objective.l2
    l1 = objective.l1
    rows = np.diag(objective.penalty_scale)[objective.penalty_scale != 0]

    def evaluate_penalty(weights: Array) -> tuple[Array, Array]:
        return l2 / 2 * weights**2 + l1 * np.abs(weights), l2 * weights + l1 * np.sign(weights)

    target_derivative = None
    if l1 and objective.loss.strategy.uses_logsumexp:
        # Any change in the softmax duals increases the gap, so the subgradient of a zero weight
        # must cancel the loss gradient.
        loss_gradient = (
            replace(objective, l2=0.0, l1=0.0).compute_derivatives(theta, order=1).gradient
        )
        target_derivative = -(rows @ loss_gradient) / np.vecdot(rows, rows)
    return _compute_bracketing_tangents(
        evaluate_penalty,
        rows,
        theta,
        np.ones(len(rows)),
        max_slack / max(len(rows), 1),
        target_derivative,
    )


def _compute_bracketing_tangents(
    evaluate_term: Callable[[Array], tuple[Array, Array]],
    rows: Array,
    theta: Array,
    sample_weight: Array,
    max_slack: float,
    target_derivative: Array | None = None,
) -> _Tangents:
    """Return the farthest tangent on each side whose slack is at most `max_slack`.

    The terms are `sample_weight * evaluate_term(rows @ theta)`, where `rows` has shape
    (n_terms, n_parameters). The initial duals combine the two tangents to `target_derivative`,
    which defaults to the term's derivative at `theta`.
    """
    offsets = np.multiply.outer(TANGENT_OFFSETS, [-1.0, 1.0])[..., None]
    values, derivatives = evaluate_term(rows @ theta + offsets)
    initial_derivative = derivatives[-1, 0] if target_derivative is None else target_derivative
    slack = np.abs(values[-1] - values + derivatives * offsets)
    offset_indices = (slack <= max_slack).argmax(axis=0)[None]
    derivatives, slack = (
        np.take_along_axis(candidates, offset_indices, axis=0)[0]
        for candidates in (derivatives, slack)
    )
    derivative_range = derivatives[1] - derivatives[0]
    right_dual = np.divide(
        initial_derivative - derivatives[0],
        derivative_range,
        np.zeros_like(initial_derivative),
        where=derivative_range > 0,
    )
    right_dual = np.where((right_dual > 0) & (right_dual < 1), right_dual, 0.5)
    dual = np.array([1 - right_dual, right_dual])
    gradients, differences = (
        np.array([derivatives, derivatives - derivatives[0]]) * sample_weight
    )[..., None] * rows
    return _Tangents(gradients, differences, slack * sample_weight, dual)


def _project_dual_feasible(
    objective: Objective, groups: list[_Tangents], fixed_gradient: Array, subset_weight: float
) -> tuple[list[Array], Array, Array] | None:
    """Return duals whose gradients sum to 0, the null space, and the round-off in that sum.

    Each iteration rescales the duals by the minimum-norm change that cancels the residual. The
    result is accepted only if no dual approaches 0, even allowing for round-off in the gradients.
    Return None on failure.
    """
    free_mask = objective.free_parameter_mask
    duals = [group.dual_variables for group in groups]
    for _ in range(MAX_PROJECTION_ITERATIONS):
        residual = fixed_gradient[free_mask]
        gradient_magnitudes = np.abs(fixed_gradient[free_mask])
        differences = []
        factor_blocks = []
        for dual, group, group_weight in zip(duals, groups, (subset_weight, 1.0), strict=False):
            weighted_gradients = dual[..., None] * group.gradients[..., free_mask]
            residual = residual + np.ascontiguousarray(weighted_gradients.sum(axis=0).T).sum(axis=1)
            gradient_magnitudes = (
                gradient_magnitudes + np.abs(weighted_gradients).sum(axis=(0, 1)) / group_weight
            )
            # Centering on the tangent with the largest dual prevents small duals from being lost to
            # cancellation.
            difference = group.gradient_differences[..., free_mask]
            difference = difference - difference[dual.argmax(axis=0), np.arange(dual.shape[1])]
            differences.append(difference - (dual[..., None] * difference).sum(axis=0))
            factor_blocks.append(
                (np.sqrt(dual)[..., None] * differences[-1]).reshape(-1, len(residual))
            )
        factor = np.vstack(factor_blocks)
        if not (np.isfinite(factor).all() and np.isfinite(residual).all()):
            return None
        axes, singular_values, null_space = compute_principal_axes(
            factor[factor.any(axis=1)], objective.relative_precision
        )
        responses = [difference @ axes for difference in differences]
        changes = [-response @ (residual @ axes) for response in responses]
        errors = [
            np.abs(response @ axes.T) @ (MACHINE_EPSILON * gradient_magnitudes)
            for response in responses
        ]
        duals, is_feasible = _rescale_duals(duals, changes, errors)
        if is_feasible:
            break
    # The first term bounds the round-off in the sum, and the second that in the null space.
    residual_scale = gradient_magnitudes + np.linalg.norm(residual @ axes) * np.abs(factor).max(
        axis=0
    )
    if (
        not is_feasible
        or (
            np.abs(residual @ null_space)
            > objective.relative_precision * residual_scale @ np.abs(null_space)
        ).any()
    ):
        return None
    if (
        null_space.size
        and len(objective.features) > 3
        and singular_values.min(initial=1) < MIN_RELATIVE_SINGULAR_VALUE
    ):
        return None
    embedding = np.eye(objective.parameter_count)[:, free_mask]
    return duals, embedding @ null_space, embedding @ (MACHINE_EPSILON * gradient_magnitudes)


def _rescale_duals(
    duals: list[Array], changes: list[Array], errors: list[Array]
) -> tuple[list[Array], bool]:
    """Return the duals after the relative `changes`, and whether all took the full step."""
    max_decrease = -min(
        change[dual > SIGNIFICANT_DUAL_THRESHOLD].min()
        for dual, change in zip(duals, changes, strict=True)
    )
    step_size = (
        1.0 if max_decrease < MAX_FULL_STEP_DECREASE else FRACTION_TO_BOUNDARY / max_decrease
    )
    is_feasible = step_size == 1
    rescaled_duals = []
    for dual, change, error in zip(duals, changes, errors, strict=True):
        min_factor = 1 + step_size * (change - error)
        is_feasible &= bool((min_factor[dual > 0] > MIN_FEASIBLE_FACTOR).all())
        # A dual that would become negative is shrunk instead, so that later iterations can increase
        # it again.
        shrink_factor = np.maximum(
            min_factor, np.clip(np.abs(min_factor), MIN_SHRINK_FACTOR, MAX_SHRINK_FACTOR)
        )
        dual = dual * np.where(
            min_factor > MIN_FEASIBLE_FACTOR, 1 + step_size * change, shrink_factor
        )
        dual[dual < ZERO_DUAL_TOLERANCE] = 0.0
        rescaled_duals.append(dual / dual.sum(axis=0))
    return rescaled_duals, is_feasible
