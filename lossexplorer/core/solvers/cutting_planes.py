"""Kelley's cutting-plane method (Kelley, 1960), the fallback for an ill-conditioned convex J.

Tangents bound the loss from below, and a linear program minimizes that bound in decimal arithmetic.
Each margin takes its worst case under float64 round-off, so the result is also valid in float64.
"""

from decimal import Decimal, localcontext

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray
from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.conditioning import MACHINE_EPSILON
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.softmax import SoftmaxLoss, compute_softmax
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.solvers.simplex import DECIMAL_PRECISION, DualSimplex, to_decimal_array

CUTTING_PLANE_TOLERANCE = 1e-5  # absolute, in units of J
# The tangents of each group of samples are summed, to keep the linear program small.
MAX_CUT_GROUPS = 30
# Size limits, because decimal arithmetic is slow.
MAX_PARAMETER_COUNT = 30
MAX_MATRIX_ELEMENTS = 50_000
MAX_ITERATIONS = 300
# Larger feature values exceed even the decimal precision.
MAX_ABS_FEATURE = 1e40
# The largest |margin| at which a tangent is taken.
MAX_TANGENT_MARGIN = 30.0

COST_PERTURBATION = 1e-50  # scale of the perturbations of the linear program's costs
LOG_OFFSET = 1e-300  # prevents log(0)
PROBABILITY_DECIMALS = 40  # decimal digits kept in a softmax tangent


def can_use_cutting_planes(objective: Objective) -> bool:
    element_count = len(objective) * objective.parameter_count * max(objective.score_count - 1, 1)
    if objective.parameter_count > MAX_PARAMETER_COUNT or element_count > MAX_MATRIX_ELEMENTS:
        return False
    is_supported_loss = not (
        objective.loss.is_user_defined or isinstance(objective.loss, SoftmaxLoss)
    )
    return is_supported_loss and bool(np.abs(objective.features[:, :]).max() < MAX_ABS_FEATURE)


def minimize_with_cutting_planes(
    objective: Objective, upper_bound: float, relative_error: float = 2
) -> Array | None:
    """Return the minimizer of J if each term of a margin has relative error `relative_error`·ε.

    Return None as soon as the minimum is known to be at least `upper_bound`.
    """
    with localcontext(prec=DECIMAL_PRECISION):
        return _run_kelley_method(objective, upper_bound, Decimal(relative_error * MACHINE_EPSILON))


def _run_kelley_method(
    objective: Objective, upper_bound: float, relative_error: Decimal
) -> Array | None:
    # The variables are θ's positive part, its negative part, each group's loss, and the terms of
    # ‖w‖².
    parameter_count = objective.parameter_count
    sample_count = len(objective)
    rows = to_decimal_array(objective.compute_sample_margin_rows(np.arange(sample_count)))
    signed_rows = np.concatenate([rows, -rows], axis=-1)
    lower_rows, upper_rows = (
        signed_rows + sign * relative_error * np.abs(signed_rows) for sign in (-1, 1)
    )
    l2_rows = np.diag(objective.l2_hessian_diagonal)[objective.l2_hessian_diagonal != 0]
    groups = np.array_split(np.arange(sample_count), min(sample_count, MAX_CUT_GROUPS))
    # Distinct perturbations of the costs prevent cycling in the simplex method.
    costs = np.tile(objective.l1 * objective.penalty_scale, 2) + COST_PERTURBATION * np.sqrt(
        np.arange(2 * parameter_count) + 2
    )
    unit_rows = to_decimal_array(np.eye(len(groups) + len(l2_rows)))
    program = DualSimplex(to_decimal_array(np.append(costs, np.ones(len(unit_rows)))))
    best_theta = None
    best_value = upper_bound
    for _ in range(MAX_ITERATIONS):
        raise_if_cancelled()
        split_theta = program.vertex[: 2 * parameter_count]
        nonzero_indices = split_theta.nonzero()[0]
        lower_margins, upper_margins = (
            (bound_rows[..., nonzero_indices] @ split_theta[nonzero_indices]).astype(float)
            for bound_rows in (lower_rows, upper_rows)
        )
        margins = np.where(
            objective.loss.compute_value(upper_margins)
            > objective.loss.compute_value(lower_margins),
            upper_margins,
            lower_margins,
        )
        losses, derivatives, intercepts = (
            term * objective.sample_weight for term in _compute_tangents(objective.loss, margins)
        )
        theta = (split_theta[:parameter_count] - split_theta[parameter_count:]).astype(float)
        value = losses.sum() + objective.compute_penalty_derivatives(theta).value
        if value < best_value:
            best_theta = theta
            best_value = value
        if program.value >= best_value - CUTTING_PLANE_TOLERANCE:
            break
        for group, unit_row, group_loss_bound in zip(
            groups, unit_rows, program.vertex[2 * parameter_count :], strict=False
        ):
            if (
                losses[group].sum()
                > float(group_loss_bound) + CUTTING_PLANE_TOLERANCE / MAX_CUT_GROUPS / 2
            ):
                worst_case_rows = np.where(
                    derivatives[:, group, None] > 0, upper_rows[:, group], lower_rows[:, group]
                )
                gradient = np.tensordot(to_decimal_array(derivatives[:, group]), worst_case_rows)
                program.add_constraint(
                    np.append(-gradient, unit_row), Decimal(intercepts[group].sum())
                )
        for l2_row, unit_row in zip(l2_rows, unit_rows[len(groups) :], strict=True):
            max_abs_weight = MAX_TANGENT_MARGIN / l2_row.max() ** 0.5
            tangent_point = theta.clip(-max_abs_weight, max_abs_weight)
            row = np.append(to_decimal_array(np.outer([-1, 1], l2_row * tangent_point)), unit_row)
            program.add_constraint(row, Decimal(-l2_row @ tangent_point**2 / 2))
    return best_theta


def _compute_tangents(loss: MarginLoss, margins: Array) -> tuple[Array, Array, Array]:
    """Return each sample's loss, and the derivatives and the intercept of a tangent to it.

    `margins` and the derivatives have shape (n_other_classes, n_samples). The losses and the
    intercepts (the tangent's values at margins of 0) have shape (n_samples,).
    """
    if loss.strategy.uses_logsumexp:
        logits = np.vstack([0 * margins[:1], -margins])
        probabilities = compute_softmax(logits)
        entropy = -(probabilities * np.log(probabilities + LOG_OFFSET)).sum(axis=0)
        return np.logaddexp.reduce(logits), -probabilities[1:].round(PROBABILITY_DECIMALS), entropy
    active_mask: BoolArray = np.ones(margins.shape, bool)
    if loss.strategy.uses_hard_maximum:
        active_mask = np.arange(len(margins))[:, None] == margins.argmin(axis=0)
    tangent_margins = margins.clip(-MAX_TANGENT_MARGIN, MAX_TANGENT_MARGIN)
    derivatives = loss.compute_derivative(tangent_margins) * active_mask
    intercepts = loss.compute_value(tangent_margins) - derivatives * tangent_margins
    return (
        loss.compute_value(margins).sum(axis=0, where=active_mask),
        derivatives,
        intercepts.sum(axis=0, where=active_mask),
    )
