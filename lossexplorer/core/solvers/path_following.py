"""Regularization paths, computed by continuation with warm starts.

See Friedman, Hastie and Tibshirani (2010) for the same strategy in glmnet.
"""

from collections.abc import Sequence
from copy import replace
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.objective.base import Derivatives, Objective
from lossexplorer.core.solvers.duality import certify_duality_gap
from lossexplorer.core.solvers.hinge_aggregation import is_hinge_like, minimize_hinge
from lossexplorer.core.solvers.newton import (
    MAX_TRUSTED_STEP_NORM,
    compute_newton_step,
    minimize_with_newton,
)
from lossexplorer.core.solvers.reference_solver import solve_objective

# A warm start is so close to the minimizer that wider smoothing would move θ away from it.
MAX_SMOOTHING_WIDTH = 1e-2
# A Newton step that reduces J by less than this fraction is the last, because the remaining error
# is about its square.
RELATIVE_REDUCTION_TOLERANCE = 1e-5
# The residual that smoothing leaves in a zero weight, for features with a scale near 1.
ZERO_WEIGHT_TOLERANCE = 1e-6
PATH_GAP_TOLERANCE = 1e-6  # duality gap, in units of J

NONCONVEX_SMOOTHING_WIDTH = 0.1  # wider smoothing would remove the current local minimum


class PathSolution(NamedTuple):
    theta: Array
    mean_loss: float
    # A nearby θ and the mean loss's derivatives there, reusable for the next strength.
    quadratic_model: tuple[Array, Derivatives] | None = None


@np.errstate(over="ignore", invalid="ignore")  # the line search rejects steps that overflow
def solve_regularization_path(
    objective: Objective, penalty: str, strengths: Sequence[float]
) -> tuple[Array, Array]:
    """Return θ and the mean loss at each of the increasing `strengths` of `penalty`.

    `penalty` is "l2" or "l1". The shapes are (n_strengths, n_parameters) and (n_strengths,). A
    convex loss is followed from the largest strength, where w is near 0. A non-convex loss could
    remain in a local minimum there, so it is followed from the best θ found at the smallest.
    """
    if objective.one_vs_rest_objectives:
        paths = [
            solve_regularization_path(binary_objective, penalty, strengths)
            for binary_objective in objective.one_vs_rest_objectives
        ]
        return np.hstack([path[0] for path in paths]), np.sum([path[1] for path in paths], axis=0)
    standardized, inverse_transform = objective.standardized
    order = slice(None, None, -1 if objective.loss.is_convex else 1)
    solutions: list[PathSolution] = []
    for strength in strengths[order]:
        solutions.append(
            _solve_next_path_point(_with_regularization(standardized, penalty, strength), solutions)
        )
    thetas = np.array([solution.theta for solution in solutions[order]]) @ inverse_transform.T
    losses = [solution.mean_loss for solution in solutions[order]]
    # An extreme feature value can stop the continuation early. The smallest strength is the hardest
    # case, so certify that one.
    weakest_objective = _with_regularization(objective, penalty, strengths[0])
    if objective.loss.is_convex and not certify_duality_gap(
        weakest_objective, thetas[0], PATH_GAP_TOLERANCE
    ):
        reference_solutions = (
            solve_objective(_with_regularization(objective, penalty, strength), thetas[0])
            for strength in strengths
        )
        thetas = np.array([solution.theta for solution in reference_solutions])
        losses = [objective.evaluate(theta).mean_loss for theta in thetas]
    return thetas, np.array(losses)


def _with_regularization(objective: Objective, penalty: str, strength: float) -> Objective:
    return replace(objective, l2=strength) if penalty == "l2" else replace(objective, l1=strength)


def _solve_next_path_point(
    objective: Objective, previous_solutions: list[PathSolution]
) -> PathSolution:
    initial_theta = (
        previous_solutions[-1].theta if previous_solutions else np.zeros(objective.parameter_count)
    )
    if objective.is_smooth and objective.loss.is_convex and len(previous_solutions) > 2:
        if previous_solutions[-1].quadratic_model and (
            solution := _try_single_newton_step(objective, *previous_solutions[-1].quadratic_model)
        ):
            return solution
        # Extrapolate the smooth path quadratically.
        initial_theta = (
            3 * (initial_theta - previous_solutions[-2].theta) + previous_solutions[-3].theta
        )
        if solution := _try_single_newton_step(
            objective, initial_theta, replace(objective, l2=0.0).compute_derivatives(initial_theta)
        ):
            return solution
    theta = _minimize_from_warm_start(objective, initial_theta, is_first=not previous_solutions)
    if objective.l1:
        theta = np.where(np.abs(theta) < ZERO_WEIGHT_TOLERANCE, 0.0, theta)
    return PathSolution(theta, objective.evaluate(theta).mean_loss)


def _try_single_newton_step(
    objective: Objective, theta: Array, loss_derivatives: Derivatives
) -> PathSolution | None:
    """Return the minimizer if one short Newton step from `theta` reaches it, else None."""
    penalty = objective.compute_penalty_derivatives(theta)
    total = Derivatives(
        loss_derivatives.value + penalty.value,
        loss_derivatives.gradient + penalty.gradient,
        loss_derivatives.hessian + penalty.hessian,
    )
    if not np.isfinite(total.hessian).all():
        return None
    step = compute_newton_step(objective, total)
    if not (
        -total.gradient @ step <= RELATIVE_REDUCTION_TOLERANCE * total.value
        and step @ step < MAX_TRUSTED_STEP_NORM**2
    ):
        return None
    mean_loss = loss_derivatives.value + float(
        step @ (loss_derivatives.gradient + loss_derivatives.hessian @ step / 2)
    )
    return PathSolution(theta + step, mean_loss, (theta, loss_derivatives))


def _minimize_from_warm_start(
    objective: Objective, initial_theta: Array, *, is_first: bool
) -> Array:
    if not objective.loss.is_convex:
        if is_first:
            return solve_objective(objective, initial_theta).theta
        return minimize_with_newton(
            objective, initial_theta, max_smoothing_width=NONCONVEX_SMOOTHING_WIDTH
        ).theta
    if is_hinge_like(objective):
        result = minimize_hinge(objective, initial_theta, -np.inf)
    else:
        result = minimize_with_newton(
            objective, initial_theta, max_smoothing_width=MAX_SMOOTHING_WIDTH
        )
    return (
        solve_objective(objective, initial_theta).theta if result.is_unconverged else result.theta
    )
