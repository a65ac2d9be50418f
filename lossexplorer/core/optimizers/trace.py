"""The base class of step traces, and the trace of a jump.

A trace holds only numbers and enums. `lossexplorer.text.step_trace` formats it.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import override

from lossexplorer.core.arrays import Array, IntArray


class JumpTarget(Enum):
    """The destination of a move that is not a step of the method."""

    FINAL_SOLUTION = auto()
    INITIAL_THETA = auto()
    BEST_VISITED = auto()
    MAX_MARGIN_SEPARATOR = auto()
    SEPARATOR = auto()
    RESCALED_THETA = auto()
    LONGER_SEARCH_RESULT = auto()
    REFERENCE_SOLUTION = auto()
    RESTART_POINT = auto()
    MIN_NORM_SOLUTION = auto()


class JumpReason(Enum):
    DEPENDS_ON_INITIAL_THETA = auto()
    WARM_START_DISCARDED = auto()
    UPDATES_DO_NOT_CONVERGE = auto()
    MARGIN_TOO_NARROW = auto()
    OBJECTIVE_TOO_LARGE = auto()
    MINIMIZER_NOT_UNIQUE = auto()
    INFIMUM_NOT_ATTAINED = auto()
    STOPPED_WITH_ERRORS = auto()
    NONCONVEX_LOSS = auto()
    RESTARTS_EXHAUSTED = auto()
    RESTARTS_SUBOPTIMAL = auto()
    SEARCH_SUBOPTIMAL = auto()
    ROUNDOFF_STALL = auto()


@dataclass(frozen=True, eq=False, kw_only=True)
class StepTrace:
    """A record of one step. Each optimizer adds the operands of its update in a subclass."""

    sample_indices: IntArray | None = None  # the examples used; None means all
    uses_gradient: bool = False  # the step used the objective's gradient on `sample_indices`
    smoothing_width: float = 0.0  # applied at each non-differentiable point of the objective

    @property
    def jump_target(self) -> JumpTarget | None:
        """The destination, if the move was a jump."""
        return None


@dataclass(frozen=True, eq=False)
class JumpTrace(StepTrace):
    theta: Array
    target: JumpTarget
    reason: JumpReason | None = None
    restart_number: int = 0  # 1-based, for JumpTarget.RESTART_POINT
    update_count: int = 0  # for JumpReason.MARGIN_TOO_NARROW

    @property
    @override
    def jump_target(self) -> JumpTarget:
        return self.target
