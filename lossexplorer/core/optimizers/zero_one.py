"""Direct search on the zero-one loss: each step evaluates candidates and accepts a better one."""

import math
from copy import replace
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.optimizers.base import MethodState, OptimizationProblem, OptimizerState
from lossexplorer.core.optimizers.trace import JumpReason, JumpTarget, JumpTrace, StepTrace
from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.core.solvers.rotational_sweep import RotationalSweep
from lossexplorer.core.solvers.zero_one import can_use_rotational_sweep, normalize_weights
from lossexplorer.core.solvers.zero_one_local_search import WORKING_SET_SIZE, run_line_searches

MAX_PAIRS_PER_STEP = 24_000  # (pivot, point) pairs
LINE_SEARCHES_PER_STEP = 2
IMPROVEMENT_TOLERANCE = 1e-13  # in J


class SearchKind(Enum):
    ROTATION_ABOUT_ORIGIN = auto()
    ROTATION_ABOUT_PIVOTS = auto()
    LINE_SEARCH = auto()


@dataclass(frozen=True, eq=False)
class ZeroOneState(MethodState):
    attempt_count: int  # since the data last changed


@dataclass(frozen=True, eq=False)
class ZeroOneTrace(StepTrace):
    """`sample_indices` holds the pivots of a rotation."""

    search_kind: SearchKind
    previous_value: float
    candidate_value: float
    next_theta: Array
    is_accepted: bool


class SearchCandidate(NamedTuple):
    theta: Array  # the best that the search evaluated
    search_kind: SearchKind
    pivot_indices: IntArray | None = None


def take_zero_one_step(problem: OptimizationProblem, state: OptimizerState) -> OptimizerState:
    objective = problem.objective
    theta = state.theta
    if not state.step and not problem.is_tracking:
        initial_theta = problem.get_initial_theta()
        if not np.array_equal(theta, initial_theta):
            jump = JumpTrace(
                initial_theta, JumpTarget.INITIAL_THETA, JumpReason.WARM_START_DISCARDED
            )
            return state.with_jump(jump, ZeroOneState(0))
    attempt_count = 0
    if state.steps_since_data_change and isinstance(state.method_state, ZeroOneState):
        attempt_count = state.method_state.attempt_count
    value = objective.compute_value(theta)
    if value == 0 and normalize_weights(theta) is theta:
        return replace(state, status=SolverStatus.OPTIMAL)
    if can_use_rotational_sweep(objective):
        candidate = _propose_by_rotation(problem, state, attempt_count, value)
    else:
        candidate = _propose_by_line_search(problem, state, attempt_count)
    if candidate is None:
        return _finish_search(problem, state, value)
    normalized = normalize_weights(candidate.theta)
    candidate_value = value if candidate.theta is theta else objective.compute_value(normalized)
    # A tie is accepted at w = 0, which defines no boundary.
    is_accepted = candidate_value < value - IMPROVEMENT_TOLERANCE or (
        candidate_value <= value and not theta[:-1].any()
    )
    next_theta = normalized if is_accepted else normalize_weights(theta)
    trace = ZeroOneTrace(
        candidate.search_kind,
        value,
        candidate_value,
        next_theta,
        is_accepted=is_accepted,
        sample_indices=candidate.pivot_indices,
    )
    return state.with_step(next_theta, trace, ZeroOneState(attempt_count + 1))


def _propose_by_rotation(
    problem: OptimizationProblem, state: OptimizerState, attempt_count: int, best_value: float
) -> SearchCandidate | None:
    """Rotate a boundary about the next pivots. Return None once every point has been a pivot."""
    objective = problem.objective
    sweep = RotationalSweep(
        objective.features[:2, :].T,
        objective.targets,
        objective.sample_weight,
        objective.rounding_error,
    )
    if not objective.has_bias:
        if attempt_count:
            return None
        return SearchCandidate(sweep.optimize_without_bias(), SearchKind.ROTATION_ABOUT_ORIGIN)
    point_count = len(sweep.net_weight)
    step_count = max(
        min(point_count, 3 * problem.warmup_steps // 2),
        math.ceil(point_count * point_count / MAX_PAIRS_PER_STEP),
    )
    if attempt_count >= step_count:
        return None
    # Order the pivots from the class interiors to their overlap, so that J improves gradually.
    offsets = sweep.unique_points - sweep.unique_points.mean(axis=1, keepdims=True)
    projections = (offsets @ sweep.net_weight) @ offsets
    order = np.argsort(-np.abs(projections), kind="stable")
    group_index = (state.step if problem.is_tracking else attempt_count) % step_count
    group_size, remainder = divmod(point_count, step_count)
    start = group_index * group_size + min(group_index, remainder)
    if group_index < remainder:
        group_size += 1
    pivots = order[start : start + group_size]
    theta = state.theta
    if not theta[:2].any():
        best_value, theta = sweep.optimize_bias(np.array([1.0, 0.0]))
    signs = np.where(sweep.net_weight[pivots] < 0, -1.0, 1.0)
    for sign in sorted(set(signs.tolist())):
        if improvement := sweep.rotate_about_pivots(pivots[signs == sign], sign, best_value):
            best_value, theta = improvement
    pivot_indices = np.sort(sweep.first_sample_indices[pivots])
    return SearchCandidate(theta, SearchKind.ROTATION_ABOUT_PIVOTS, pivot_indices)


def _propose_by_line_search(
    problem: OptimizationProblem, state: OptimizerState, attempt_count: int
) -> SearchCandidate | None:
    """Run line searches on a subsample, for a problem that is too large to enumerate."""
    if attempt_count >= problem.warmup_steps:
        return None
    subsample, _ = problem.objective.get_subsample(WORKING_SET_SIZE)
    rng = np.random.default_rng([problem.seed, state.step])
    signed_features = subsample.features[:, :] * subsample.targets
    theta = run_line_searches(
        signed_features,
        subsample.sample_weight,
        normalize_weights(state.theta),
        np.inf,
        LINE_SEARCHES_PER_STEP,
        rng,
    )
    if subsample.compute_value(theta) >= subsample.compute_value(state.theta):
        theta = state.theta
    return SearchCandidate(theta, SearchKind.LINE_SEARCH)


def _finish_search(
    problem: OptimizationProblem, state: OptimizerState, value: float
) -> OptimizerState:
    reference = problem.get_reference_solution()
    if value <= problem.objective.compute_value(reference.theta) + IMPROVEMENT_TOLERANCE:
        return replace(state, status=reference.status)
    jump = JumpTrace(reference.theta, JumpTarget.LONGER_SEARCH_RESULT, JumpReason.SEARCH_SUBOPTIMAL)
    return state.with_jump(jump, status=reference.status)
