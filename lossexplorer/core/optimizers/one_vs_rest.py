"""Apply a binary optimizer to each one-vs-rest subproblem of a multiclass objective."""

from copy import replace
from dataclasses import dataclass
from typing import override

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.optimizers.base import (
    MethodState,
    OptimizationProblem,
    OptimizerState,
    StepFunction,
)
from lossexplorer.core.optimizers.trace import JumpTarget, StepTrace
from lossexplorer.core.solvers.reference_solver import Solution, combine_statuses


@dataclass(frozen=True, eq=False)
class OneVsRestState(MethodState):
    class_states: tuple[OptimizerState, ...]


@dataclass(frozen=True, eq=False)
class OneVsRestTrace(StepTrace):
    """The step of one class, which represents the steps of all classes."""

    class_index: int
    class_trace: StepTrace

    @property
    @override
    def jump_target(self) -> JumpTarget | None:
        return self.class_trace.jump_target


@np.errstate(over="ignore", invalid="ignore")  # the scores of a very large θ overflow
def take_one_vs_rest_step(
    take_step: StepFunction, problem: OptimizationProblem, state: OptimizerState
) -> OptimizerState:
    """Apply `take_step` to each unfinished subproblem, or to `problem` if it has none."""
    objective = problem.objective
    if not objective.one_vs_rest_objectives:
        return take_step(problem, state)
    if state.steps_since_data_change and isinstance(state.method_state, OneVsRestState):
        old_states = state.method_state.class_states
    else:
        coefficients = objective.get_coefficient_matrix(state.theta)
        old_states = tuple(OptimizerState(row, state.step) for row in coefficients)
    new_states = tuple(
        old if old.status else take_step(_make_class_subproblem(problem, class_index), old)
        for class_index, old in enumerate(old_states)
    )
    statuses = [new.status for new in new_states if new.status]
    status = combine_statuses(statuses) if len(statuses) == len(new_states) else None
    traces = {
        class_index: new.trace
        for class_index, (old, new) in enumerate(zip(old_states, new_states, strict=True))
        if new.step > old.step and new.trace
    }
    if not traces:
        return replace(state, status=status)
    # Prefer a class that jumped, so that the timeline marks the jump.
    class_index = max(traces, key=lambda index: traces[index].jump_target is not None)
    class_trace = traces[class_index]
    trace = OneVsRestTrace(class_index, class_trace, smoothing_width=class_trace.smoothing_width)
    theta = np.concatenate([new.theta for new in new_states])
    return state.with_step(theta, trace, OneVsRestState(new_states), status)


def _make_class_subproblem(problem: OptimizationProblem, class_index: int) -> OptimizationProblem:
    objective = problem.objective

    def get_reference_solution() -> Solution:
        return problem.get_reference_solution().one_vs_rest_solutions[class_index]

    def get_initial_theta() -> Array:
        coefficients = objective.get_coefficient_matrix(problem.get_initial_theta())
        return np.asarray(coefficients[class_index])

    return replace(
        problem,
        objective=objective.one_vs_rest_objectives[class_index],
        get_reference_solution=get_reference_solution,
        get_initial_theta=get_initial_theta,
    )
