"""The textbook update rules, unmodified, so that a student can verify a step by hand."""

import math
from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.objective.base import Derivatives
from lossexplorer.core.optimizers.base import (
    MethodState,
    OptimizationProblem,
    OptimizerState,
    get_minibatch_indices,
)
from lossexplorer.core.optimizers.trace import StepTrace
from lossexplorer.core.solvers.reference_solver import SolverStatus

DIVERGENCE_FACTOR = 1e12  # a run has diverged once J exceeds this multiple of its initial value
ADAM_EPSILON = 1e-8
RELATIVE_GRADIENT_TOLERANCE = 1e-9  # relative to |J|
ABSOLUTE_GRADIENT_TOLERANCE = 1e-14
STEP_TOLERANCE = 1e-6  # relative to the learning rate
OPTIMALITY_TOLERANCE = 1e-9  # in J


class MomentumState(NamedTuple):
    velocity: Array


class AdamState(NamedTuple):
    first_moment: Array
    second_moment: Array
    update_count: int


type RuleState = MomentumState | AdamState | None


@dataclass(frozen=True, eq=False)
class UpdateRuleState(MethodState):
    initial_value: float  # max(|J|, 1) at the last data change; the baseline for divergence
    rule_state: RuleState

    @classmethod
    def from_buffers(cls, buffers: Sequence[Any]) -> UpdateRuleState | None:
        """Invert `to_buffers`. The number of entries identifies the rule."""
        match buffers:
            case []:
                return None
            case [initial_value, velocity]:
                return cls(initial_value, MomentumState(velocity))
            case [initial_value, first_moment, second_moment, update_count]:
                return cls(initial_value, AdamState(first_moment, second_moment, update_count))
            case _:
                return cls(buffers[0], None)

    def to_buffers(self) -> tuple[Any, ...]:
        """Return the entries of a scene file's `progress.memory`."""
        return (self.initial_value, *(self.rule_state or ()))


class GradientUpdate(NamedTuple):
    direction: Array  # the gradient


class MomentumUpdate(NamedTuple):
    direction: Array  # the new velocity
    gradient: Array
    previous_velocity: Array


class AdamUpdate(NamedTuple):
    direction: Array
    gradient: Array
    previous: AdamState
    current: AdamState
    first_bias_correction: float
    second_bias_correction: float


class NewtonUpdate(NamedTuple):
    direction: Array
    gradient: Array
    hessian: Array


type Update = GradientUpdate | MomentumUpdate | AdamUpdate | NewtonUpdate
type UpdateRule = Callable[[Array, Derivatives, RuleState], tuple[Update, RuleState]]


@dataclass(frozen=True, eq=False)
class UpdateRuleTrace(StepTrace):
    """`next_theta = theta - learning_rate * update.direction`."""

    theta: Array
    learning_rate: float
    update: Update
    next_theta: Array
    uses_log_objective: bool = False  # J overflowed, so the direction is the gradient of ln J


def compute_gradient_descent_update(
    theta: Array, derivatives: Derivatives, state: RuleState
) -> tuple[Update, RuleState]:
    return GradientUpdate(derivatives.gradient), None


def compute_momentum_update(
    theta: Array, derivatives: Derivatives, state: RuleState
) -> tuple[Update, RuleState]:
    """Apply the heavy-ball method (Polyak, 1964), with momentum 0.9."""
    previous_velocity = state.velocity if isinstance(state, MomentumState) else 0 * theta
    gradient = derivatives.gradient
    velocity = 0.9 * previous_velocity + gradient
    return MomentumUpdate(velocity, gradient, previous_velocity), MomentumState(velocity)


def compute_adam_update(
    theta: Array, derivatives: Derivatives, state: RuleState
) -> tuple[Update, RuleState]:
    """Apply Adam (Kingma and Ba, 2015, Algorithm 1), with β₁ = 0.9 and β₂ = 0.999."""
    previous = state if isinstance(state, AdamState) else AdamState(0 * theta, 0 * theta, 0)
    gradient = derivatives.gradient
    first_moment = 0.9 * previous.first_moment + 0.1 * gradient
    second_moment = 0.999 * previous.second_moment + 0.001 * (gradient * gradient)
    current = AdamState(first_moment, second_moment, previous.update_count + 1)
    first_correction = 1 - 0.9**current.update_count
    second_correction = 1 - 0.999**current.update_count
    denominator = np.sqrt(second_moment / second_correction) + ADAM_EPSILON
    direction = (first_moment / first_correction) / denominator
    update = AdamUpdate(direction, gradient, previous, current, first_correction, second_correction)
    return update, current


def compute_newton_update(
    theta: Array, derivatives: Derivatives, state: RuleState
) -> tuple[Update, RuleState]:
    """Compute H⁻¹g, using the pseudo-inverse if H is singular."""
    direction = np.linalg.lstsq(derivatives.hessian, derivatives.gradient)[0].astype(float)
    return NewtonUpdate(direction, derivatives.gradient, derivatives.hessian), None


@np.errstate(over="ignore", invalid="ignore")
def take_update_rule_step(
    rule: UpdateRule, problem: OptimizationProblem, state: OptimizerState, derivative_order: int = 1
) -> OptimizerState:
    """Take one step of `rule`, or terminate on convergence or divergence."""
    objective = problem.objective
    theta = state.theta
    full_batch = objective.compute_derivatives(theta, order=derivative_order)
    hessian_sum = full_batch.hessian.sum() if derivative_order == 2 else 0.0
    max_gradient = _compute_max_abs(full_batch.gradient)
    if not math.isfinite(full_batch.value + max_gradient + hessian_sum):
        return _take_log_objective_step(problem, state)

    batch = get_minibatch_indices(len(objective), problem.batch_size, problem.seed, state.step)
    derivatives = full_batch
    if batch is not None:
        minibatch = objective.select_subset(batch)
        derivatives = minibatch.compute_derivatives(theta, order=derivative_order)
    previous = state.method_state
    if not isinstance(previous, UpdateRuleState):
        previous = UpdateRuleState(0.0, None)
    initial_value = previous.initial_value
    if not (state.steps_since_data_change and initial_value):
        initial_value = max(abs(full_batch.value), 1.0)
    update, rule_state = rule(theta, derivatives, previous.rule_state)
    next_theta = theta - problem.learning_rate * update.direction

    gradient_tolerance = RELATIVE_GRADIENT_TOLERANCE * abs(full_batch.value)
    # With an unattained infimum, the gradient becomes arbitrarily small while J still decreases.
    if not objective.loss.has_unattained_infimum:
        gradient_tolerance += ABSOLUTE_GRADIENT_TOLERANCE
    if (
        max_gradient <= gradient_tolerance
        and _compute_max_abs(next_theta - theta) <= STEP_TOLERANCE * problem.learning_rate
    ):
        reference = problem.get_reference_solution()
        reference_value = objective.compute_value(reference.theta)
        is_optimal = full_batch.value <= reference_value + OPTIMALITY_TOLERANCE
        return replace(state, status=reference.status if is_optimal else SolverStatus.STOPPED)

    next_value = objective.compute_derivatives(next_theta, order=derivative_order).value
    if not math.isfinite(next_value + _compute_max_abs(next_theta)):
        return replace(state, status=SolverStatus.DIVERGED)
    status = SolverStatus.DIVERGED if next_value > DIVERGENCE_FACTOR * initial_value else None
    trace = UpdateRuleTrace(
        theta, problem.learning_rate, update, next_theta, sample_indices=batch, uses_gradient=True
    )
    return state.with_step(next_theta, trace, UpdateRuleState(initial_value, rule_state), status)


def _take_log_objective_step(problem: OptimizationProblem, state: OptimizerState) -> OptimizerState:
    """Take a gradient step on ln J, for a θ at which J overflows."""
    update = GradientUpdate(problem.objective.compute_log_gradient(state.theta))
    next_theta = state.theta - problem.learning_rate * update.direction
    if not np.isfinite(next_theta).all():
        return replace(state, status=SolverStatus.DIVERGED)
    trace = UpdateRuleTrace(
        state.theta, problem.learning_rate, update, next_theta, uses_log_objective=True
    )
    return state.with_step(next_theta, trace)


def _compute_max_abs(values: Array) -> float:
    """Return the largest magnitude, or NaN if any is NaN. `max` is 3x slower on short arrays."""
    magnitudes = np.abs(values)
    return float(magnitudes[magnitudes.argmax()])
