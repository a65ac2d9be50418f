"""AdaBoost (Freund and Schapire, 1997) on decision stumps.

It is greedy coordinate descent on the exponential loss, with an exact line search.
"""

from dataclasses import dataclass

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.optimizers.base import OptimizationProblem, OptimizerState
from lossexplorer.core.optimizers.exact import jump_to_reference_solution
from lossexplorer.core.optimizers.one_vs_rest import take_one_vs_rest_step
from lossexplorer.core.optimizers.trace import StepTrace
from lossexplorer.core.solvers.reference_solver import (
    SEPARABLE_TARGET_MARGIN,
    Solution,
    SolverStatus,
)

MAX_BOOSTING_ROUNDS = 200
MIN_WEIGHTED_ERROR = 1e-16  # keeps the vote finite
PERFECT_STUMP_TOLERANCE = 1e-6  # the weighted error below which a stump may have no errors


@dataclass(frozen=True, eq=False)
class BoostingTrace(StepTrace):
    stump_index: int | None  # None for the constant stump
    weighted_error: float
    vote: float


@dataclass(frozen=True, eq=False)
class PerfectStumpTrace(StepTrace):
    """One stump classifies every example correctly, so its optimal vote is infinite."""


def take_adaboost_step(problem: OptimizationProblem, state: OptimizerState) -> OptimizerState:
    """Take one round; under the tracking schedule, jump to the result of the last round."""
    if problem.is_tracking and not state.steps_since_data_change:
        return jump_to_reference_solution(problem, state)
    return take_one_vs_rest_step(_add_best_stump, problem, state)


def fit_adaboost(objective: Objective, max_rounds: int) -> Solution:
    """Return the ensemble after at most `max_rounds` rounds."""

    def make_zero_theta() -> Array:
        return np.zeros(objective.parameter_count)

    problem = OptimizationProblem(
        objective, lambda: Solution(make_zero_theta(), SolverStatus.STOPPED), make_zero_theta
    )
    state = OptimizerState(make_zero_theta())
    while state.step < max_rounds and not state.status:
        state = take_adaboost_step(problem, state)
    return Solution(state.theta, state.status or SolverStatus.STOPPED)


def _add_best_stump(problem: OptimizationProblem, state: OptimizerState) -> OptimizerState:
    """Take one round on a binary problem. The first round starts from an empty ensemble."""
    objective = problem.objective
    theta = state.theta if state.steps_since_data_change else np.zeros(objective.parameter_count)
    margins = objective.compute_pairwise_margins(theta)
    weights = objective.sample_weight * np.exp(margins.min() - margins)
    edges = objective.features @ (weights * objective.targets) / weights.sum()
    best_index = int(np.abs(edges).argmax())
    sign = float(np.sign(edges[best_index]))
    error = max((1 - abs(float(edges[best_index]))) / 2, MIN_WEIGHTED_ERROR)
    next_theta = theta.copy()
    if error < PERFECT_STUMP_TOLERANCE and _is_perfect_stump(objective, best_index, sign):
        next_theta[best_index] += sign * SEPARABLE_TARGET_MARGIN
        return state.with_step(next_theta, PerfectStumpTrace(), status=SolverStatus.NO_MINIMUM)
    vote = 0.5 * float(np.log((1 - error) / error))
    next_theta[best_index] += sign * vote
    stump_index = None if best_index == objective.parameter_count - 1 else best_index
    return state.with_step(next_theta, BoostingTrace(stump_index, error, vote))


def _is_perfect_stump(objective: Objective, stump_index: int, sign: float) -> bool:
    theta = sign * np.eye(objective.parameter_count)[stump_index]
    return bool((objective.compute_pairwise_margins(theta) > 0).all())
