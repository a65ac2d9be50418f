"""The perceptron (Rosenblatt, 1958), which keeps its best iterate (Gallant's pocket, 1990)."""

import math
from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.optimizers.base import (
    MethodState,
    OptimizationProblem,
    OptimizerState,
    get_separator_target,
)
from lossexplorer.core.optimizers.schedule import DEFAULT_WARMUP_STEPS
from lossexplorer.core.optimizers.trace import JumpReason, JumpTarget, JumpTrace, StepTrace
from lossexplorer.core.solvers.reference_solver import SolverStatus

MAX_NONSEPARABLE_UPDATES = 270  # training continues past this only if the data is separable
MAX_UPDATES_PER_STEP = 4  # up to MAX_NONSEPARABLE_UPDATES
# Limits for separable data with a narrow margin, and the steps over which its updates are spread.
MAX_SEPARABLE_UPDATES = 5000
MAX_MARGIN_EVALUATIONS = 20_000_000
FIXED_RATE_STEP_COUNT = 25
# The change in the scores per update, relative to their norm.
WARMUP_RELATIVE_STEP_SIZE = 0.013
RELATIVE_STEP_SIZE = 0.03
WARMUP_UPDATE_COUNT = 130
# Bounds on the scores that set the learning rate.
MIN_RMS_SCORE = 0.6
MAX_SCORE_NORM = 1e150


@dataclass(frozen=True, eq=False)
class PerceptronState(MethodState):
    update_count: int
    best_theta: Array
    best_weighted_error: float
    learning_rate: float = 0.0


class PerceptronUpdate(NamedTuple):
    """`next_theta = theta + learning_rate * direction`."""

    theta: Array
    learning_rate: float
    direction: Array
    next_theta: Array


@dataclass(frozen=True, eq=False)
class PerceptronTrace(StepTrace):
    """`sample_indices` holds the misclassified example of each update."""

    updates: tuple[PerceptronUpdate, ...]
    has_adaptive_rate: bool
    is_standardized: bool  # each direction was computed in standardized coordinates


def take_perceptron_step(problem: OptimizationProblem, state: OptimizerState) -> OptimizerState:
    """Apply the next updates. After a data change, first return to the initial θ."""
    perceptron = PerceptronState(0, state.theta, math.inf)
    if state.steps_since_data_change and isinstance(state.method_state, PerceptronState):
        perceptron = state.method_state
    elif not problem.is_tracking:
        initial_theta = problem.get_initial_theta()
        if not np.array_equal(state.theta, initial_theta):
            jump = JumpTrace(
                initial_theta, JumpTarget.INITIAL_THETA, JumpReason.DEPENDS_ON_INITIAL_THETA
            )
            return state.with_jump(jump, perceptron)
    if not problem.objective.evaluate(state.theta).error_count:
        return replace(state, status=SolverStatus.OPTIMAL)
    if perceptron.update_count < MAX_NONSEPARABLE_UPDATES:
        update_count = min(
            math.ceil(DEFAULT_WARMUP_STEPS / problem.warmup_steps),
            MAX_UPDATES_PER_STEP,
            MAX_NONSEPARABLE_UPDATES - perceptron.update_count,
        )
        return _apply_updates(problem, state, perceptron, update_count)
    reference = problem.get_reference_solution()
    if reference.status != SolverStatus.OPTIMAL:
        jump = JumpTrace(
            perceptron.best_theta, JumpTarget.BEST_VISITED, JumpReason.UPDATES_DO_NOT_CONVERGE
        )
        return state.with_jump(jump, status=reference.status)
    update_limit = min(MAX_SEPARABLE_UPDATES, MAX_MARGIN_EVALUATIONS // len(problem.objective))
    if perceptron.update_count >= update_limit:
        jump = JumpTrace(
            reference.theta,
            get_separator_target(reference),
            JumpReason.MARGIN_TOO_NARROW,
            update_count=perceptron.update_count,
        )
        return state.with_jump(jump, status=reference.status)
    update_count = math.ceil(update_limit / FIXED_RATE_STEP_COUNT)
    return _apply_updates(problem, state, perceptron, update_count)


def _apply_updates(
    problem: OptimizationProblem,
    state: OptimizerState,
    perceptron: PerceptronState,
    max_updates: int,
) -> OptimizerState:
    """Apply up to `max_updates` updates, each on a random misclassified example."""
    objective = problem.objective
    theta = state.theta
    standardized, inverse_transform = objective.standardized
    selections: list[IntArray] = []
    updates = []
    for _ in range(max_updates):
        misclassified = (objective.evaluate(theta).margins <= 0).nonzero()[0]
        if not len(misclassified):
            break
        weighted_error = float(objective.sample_weight[misclassified].sum())
        if weighted_error < perceptron.best_weighted_error:
            perceptron = replace(perceptron, best_theta=theta, best_weighted_error=weighted_error)
        draw_index = perceptron.update_count
        if problem.is_tracking:
            # Each data change resets `update_count`, which would select the same example again.
            draw_index += state.step
        rng = np.random.default_rng([problem.seed, draw_index])
        selection = misclassified[[rng.integers(len(misclassified))]]
        direction = inverse_transform @ standardized.compute_margin_rows(selection)[0]
        # The convergence theorem needs a fixed rate, so the later updates keep the last one.
        rate = perceptron.learning_rate
        if perceptron.update_count < MAX_NONSEPARABLE_UPDATES:
            in_warmup = perceptron.update_count < WARMUP_UPDATE_COUNT and not problem.is_tracking
            step_size = WARMUP_RELATIVE_STEP_SIZE if in_warmup else RELATIVE_STEP_SIZE
            rate = _compute_learning_rate(objective, theta, direction, step_size)
        perceptron = replace(
            perceptron,
            update_count=perceptron.update_count + 1,
            learning_rate=rate or perceptron.learning_rate,
        )
        next_theta = theta + rate * direction
        selections.append(selection)
        updates.append(PerceptronUpdate(theta, rate, direction, next_theta))
        theta = next_theta
    trace = PerceptronTrace(
        tuple(updates),
        has_adaptive_rate=perceptron.update_count <= MAX_NONSEPARABLE_UPDATES,
        is_standardized=standardized is not objective,
        sample_indices=np.concatenate(selections),
    )
    return state.with_step(theta, trace, perceptron)


def _compute_learning_rate(
    objective: Objective, theta: Array, direction: Array, relative_step_size: float
) -> float:
    """Return the rate that changes the scores by `relative_step_size` of their norm."""
    features = objective.feature_subsample  # (n_features, n_samples)
    score_norm = float(np.linalg.norm(theta @ features))
    change_norm = float(np.linalg.norm(direction @ features))
    # Without the lower bound, w could not pass through 0 and change sign.
    score_norm = max(min(score_norm, MAX_SCORE_NORM), MIN_RMS_SCORE * features.shape[1] ** 0.5)
    return relative_step_size * score_norm / change_norm if change_norm else 0.0
