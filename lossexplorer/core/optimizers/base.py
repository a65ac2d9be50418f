"""The optimizer interface: a pure function from a problem and a state to the next state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.optimizers.schedule import DEFAULT_WARMUP_STEPS, StepSchedule
from lossexplorer.core.optimizers.trace import JumpTarget, JumpTrace, StepTrace
from lossexplorer.core.solvers.reference_solver import Solution, SolverStatus

type StepFunction = Callable[[OptimizationProblem, OptimizerState], OptimizerState]


class MethodState:
    """The base class of the record that an optimizer carries from one step to the next."""


@dataclass(frozen=True, eq=False)
class OptimizerState:
    theta: Array  # (n_parameters,)
    step: int = 0  # since the start of the timeline
    steps_since_data_change: int = 0
    method_state: MethodState | None = None
    status: SolverStatus | None = None  # None until the optimizer terminates
    trace: StepTrace | None = None  # of the step that produced this state
    jump_count: int = 0  # the number of steps so far that were jumps

    def with_step(
        self,
        theta: Array,
        trace: StepTrace,
        method_state: MethodState | None = None,
        status: SolverStatus | None = None,
    ) -> OptimizerState:
        """Return the state after a step to `theta`."""
        jump_count = self.jump_count + 1 if trace.jump_target else self.jump_count
        return OptimizerState(
            theta,
            self.step + 1,
            self.steps_since_data_change + 1,
            method_state,
            status,
            trace,
            jump_count,
        )

    def with_jump(
        self,
        jump: JumpTrace,
        method_state: MethodState | None = None,
        status: SolverStatus | None = None,
    ) -> OptimizerState:
        """Return the state after a move to `jump.theta` that is not a step of the method."""
        return self.with_step(jump.theta, jump, method_state, status)


@dataclass(frozen=True, eq=False)
class OptimizationProblem:
    """The inputs of a step, other than the state."""

    objective: Objective
    # No step uses the reference solution: it only determines the final status, or is jumped to.
    get_reference_solution: Callable[[], Solution]
    get_initial_theta: Callable[[], Array]
    learning_rate: float = 0.0
    batch_size: int | None = None
    seed: int = 0
    warmup_steps: int = DEFAULT_WARMUP_STEPS
    schedule: StepSchedule = StepSchedule.STANDARD

    @property
    def is_tracking(self) -> bool:
        return self.schedule is StepSchedule.TRACKING


@dataclass(frozen=True)
class Optimizer:
    """One value of the `optimizer` setting."""

    name: str
    take_step: StepFunction | None = None  # None if `resolve_algorithm` selects it by the loss
    default_learning_rate: float | None = None  # None if it has no learning rate
    supports_minibatches: bool = False
    default_batch_size: int | None = None  # None means the full batch
    requires_hessian: bool = False


def get_separator_target(solution: Solution) -> JumpTarget:
    """Return the target of a jump to a `solution` that separates the classes."""
    return JumpTarget.MAX_MARGIN_SEPARATOR if solution.is_max_margin else JumpTarget.SEPARATOR


def get_minibatch_indices(
    sample_count: int, batch_size: int | None, seed: int, step: int
) -> IntArray | None:
    """Return the sorted indices of the minibatch for `step`, or None for the full batch.

    Each epoch samples without replacement.
    """
    if batch_size is None or batch_size >= sample_count:
        return None
    batches_per_epoch = -(-sample_count // batch_size)
    epoch, batch_index = divmod(step, batches_per_epoch)
    permutation = _get_epoch_permutation(sample_count, seed, epoch)
    start = batch_index * batch_size
    return np.sort(permutation[start : start + batch_size])


@lru_cache(maxsize=2)
def _get_epoch_permutation(sample_count: int, seed: int, epoch: int) -> IntArray:
    return np.random.default_rng([seed, epoch]).permutation(sample_count)
